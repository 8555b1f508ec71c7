// The format in which a revision is stored, so that a cluster can stay on it or go back to it after its sources have changed.
import * as z from 'zod';
import { addonRules } from '../api/addon.js';
import { chartOptions, chartRef } from '../api/chart.js';
import { customCheck } from '../api/health-checks.js';
import { substitute } from '../api/repository.js';
import { ignoreRule, setSpec } from '../api/set.js';
import { exactJson, parseExactJson, sha256, type JsonObject } from '../lib/json.js';
import type { Content, Source, SourceFile } from '../manifests/job.js';
import type { Revision } from './revision.js';

export const REVISION_FORMAT = 1;

const map = z.custom<JsonObject>((value) => typeof value === 'object' && value !== null);

// Digests are keys of caches that all tenants share, so a stored digest is never trusted.
const file = z
  .object({ place: z.string(), text: z.string(), template: z.boolean() })
  .transform((read) => ({ ...read, digest: sha256(read.text) }));

const chart = z.object({
  ref: chartRef,
  release: z.string().regex(/^[a-z0-9][-.a-z0-9]*$/),
  namespace: z.string(),
  ...chartOptions.shape,
  values: file.optional(),
  digest: z.string().optional(),
});

const entry = z.object({ kind: z.string(), name: z.string() });

const version = z.object({
  version: z.string(),
  kubernetes: z.string().optional(),
  values: map,
  valuesSchema: map.optional(),
  files: z.array(file),
  chart: chart.optional(),
  ignoreFields: z.array(ignoreRule).optional(),
  substitute: substitute.optional(),
  healthChecks: z.array(customCheck).optional(),
  ...addonRules.shape,
});

const stored = z.object({
  format: z.literal(REVISION_FORMAT),
  id: z.string(),
  spec: setSpec,
  sources: z.array(
    z.union([
      z.object({ entry, versions: z.array(version) }),
      z.object({ entry, files: z.array(file), chart: chart.optional(), substitute: substitute.optional() }),
    ]),
  ),
  /** Null where the item of `valuesFrom` is read for each cluster. */
  layers: z.array(z.object({ values: map, secrets: z.array(z.string()) }).nullable()),
  /** Pairs of a `chartKey` and that chart as it was downloaded, in base64. */
  archives: z.array(z.tuple([z.string(), z.string()])),
});

/** The revision must have no part that is a Problem. */
export function encodeRevision({ id, spec, sources, layers, archives = new Map() }: Revision): string {
  const encoded = [...archives].map(([key, bytes]: [string, Buffer]) => [key, bytes.toString('base64')]);
  const bareSources = (sources as Source[]).map((source) =>
    'versions' in source ? { ...source, versions: source.versions.map(withoutOrigins) } : withoutOrigins(source),
  );
  return exactJson({ format: REVISION_FORMAT, id, spec, sources: bareSources, layers, archives: encoded });
}

function withoutOrigins(content: Content): Content {
  const { files, chart } = content;
  const bare = ({ origin: _origin, ...rest }: SourceFile): SourceFile => rest;
  return {
    ...content,
    files: files.map(bare),
    chart: chart?.values ? { ...chart, values: bare(chart.values) } : chart,
  };
}

/** Undefined if the text is damaged or has another format. */
export function decodeRevision(text: string): Revision | undefined {
  let content: unknown;
  try {
    content = parseExactJson(text);
  } catch {
    return undefined;
  }
  const { data } = stored.safeParse(content);
  if (!data) return undefined;
  const archives = new Map(data.archives.map(([key, bytes]) => [key, Buffer.from(bytes, 'base64')]));
  const layers = data.layers.map((layer) => layer ?? undefined);
  return { id: data.id, spec: data.spec, sources: data.sources, layers, archives };
}
