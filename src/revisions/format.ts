// The format in which a revision is stored, so that a cluster can stay on it or go back to it after its sources have changed.
import * as z from 'zod';
import { addonRules } from '../api/addon.js';
import { chartOptions, chartRef } from '../api/chart.js';
import { customCheck } from '../api/health-checks.js';
import { substitute } from '../api/repository.js';
import { ignoreRule, setSpec } from '../api/set.js';
import { exactJson, parseExactJson, sha256, type JsonObject } from '../lib/json.js';
import type { Content, Source, SourceFile } from '../manifests/job.js';
import { toFoundValueFiles, type FoundValueFiles } from '../sources/directory/value-files.js';
import type { Revision } from './revision.js';

export const REVISION_FORMAT = 1;

const map = z.custom<JsonObject>((value) => typeof value === 'object' && value !== null);

// Digests are keys of caches that all tenants share, so a stored digest is never trusted.
const file = z
  .object({ place: z.string(), text: z.string(), template: z.boolean(), isSecret: z.literal(true).optional() })
  .transform((read) => ({ ...read, digest: sha256(read.text) }));

/** What stands for the address of a chart from a folder. It is no URL, so nothing is ever fetched from it. */
const folderRef = z.object({ repository: z.string().regex(/^\w+ /), name: z.string(), version: z.string() });

const chart = z.object({
  ref: z.union([chartRef, folderRef]),
  release: z.string().regex(/^[a-z0-9][-.a-z0-9]*$/),
  namespace: z.string(),
  ...chartOptions.shape,
  values: file.optional(),
  digest: z.string().optional(),
});

const identity = { entry: z.object({ kind: z.string(), name: z.string() }), variant: z.string().optional() };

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
      z.object({ ...identity, versions: z.array(version), valuesTemplate: file.optional() }),
      z.object({ ...identity, files: z.array(file), chart: chart.optional(), substitute: substitute.optional() }),
    ]),
  ),
  /** The items of `valuesFrom`. Null where one is read for each cluster. */
  layers: z.array(z.object({ values: map, secrets: z.array(z.string()) }).nullable()),
  /** For each item of `valueFiles`, pairs of a path and that file's values. */
  valueFiles: z.array(z.array(z.tuple([z.string(), map]))).default([]),
  /** The same, with the decrypted values of each encrypted file. */
  valueFileSecrets: z.array(z.array(z.tuple([z.string(), z.array(z.string())]))).default([]),
  mirrors: z.array(z.object({ from: z.string(), to: z.string() })).optional(),
  /** Pairs of a `chartKey` and that chart as it was downloaded, in base64. */
  archives: z.array(z.tuple([z.string(), z.string()])),
});

/** The revision must have no part that is a Problem. */
export function encodeRevision(revision: Revision): string {
  const { id, spec, sources, valuesFrom, valueFiles, mirrors, archives = new Map() } = revision;
  const encoded = [...archives].map(([key, bytes]: [string, Buffer]) => [key, bytes.toString('base64')]);
  const bareSources = (sources as Source[]).map((source) =>
    'versions' in source
      ? {
          ...source,
          versions: source.versions.map(withoutOrigins),
          valuesTemplate: source.valuesTemplate && withoutOrigin(source.valuesTemplate),
        }
      : withoutOrigins(source),
  );
  return exactJson({
    format: REVISION_FORMAT,
    id,
    spec,
    sources: bareSources,
    layers: valuesFrom,
    valueFiles: (valueFiles as FoundValueFiles[]).map(({ byPath }) => [...byPath]),
    valueFileSecrets: (valueFiles as FoundValueFiles[]).map(({ secrets }) => [...secrets]),
    mirrors,
    archives: encoded,
  });
}

function withoutOrigins(content: Content): Content {
  const { files, chart } = content;
  return {
    ...content,
    files: files.map(withoutOrigin),
    chart: chart?.values ? { ...chart, values: withoutOrigin(chart.values) } : chart,
  };
}

function withoutOrigin({ origin: _origin, ...rest }: SourceFile): SourceFile {
  return rest;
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
  const valuesFrom = data.layers.map((read) => read ?? undefined);
  const valueFiles = data.valueFiles.map((files, index) => toFoundValueFiles(files, data.valueFileSecrets[index]));
  return {
    id: data.id,
    spec: data.spec,
    sources: data.sources,
    valuesFrom,
    valueFiles,
    mirrors: data.mirrors,
    archives,
  };
}
