import type { ChartRef } from '../api/chart.js';
import { canonicalJson, sameJson, sha256, valueAt } from '../api/json.js';
import { firstFew, isProblem, type Problem } from '../api/reasons.js';
import {
  entriesOf,
  sameEntry,
  strategyOf,
  targetNamespaceOf,
  describeEntry,
  type EntryId,
  type ResourceRef,
  type ResourceSet,
  type SetSpec,
} from '../api/set.js';
import { reachableVersions } from '../render/addon-version.js';
import { valuesTemplateOf } from '../render/catalog-format.js';
import type { Source, SourceFile } from '../render/job.js';
import type { Track } from '../runtime/dependencies.js';
import { versionsInRange } from './catalog.js';
import type { Catalogs } from './catalogs.js';
import type { Charts } from './charts.js';
import type { DataObjects } from './data-objects.js';
import { readValuesLayer, type ValuesLayer } from './values.js';

type Unread = Problem & { entry: EntryId };

/** What all of a set's clusters share, as read at one moment. A part that could not be read is there as its Problem. */
export interface Revision {
  id: string;
  spec: SetSpec;
  sources: (Source | Unread)[];
  /** For each item of `valuesFrom`: its layer if it is read `from: Set`. */
  layers: (ValuesLayer | Problem | undefined)[];
  /** If it is stored: its charts as they were downloaded, by `chartKey`. */
  archives?: ReadonlyMap<string, Buffer>;
}

export class RevisionReader {
  constructor(
    private readonly objects: DataObjects,
    private readonly catalogs: Pick<Catalogs, 'read'>,
    private readonly charts: Pick<Charts, 'get'>,
  ) {}

  async read({ metadata: { namespace }, spec }: ResourceSet, track: Track): Promise<Revision> {
    const [sources, layers] = await Promise.all([
      Promise.all(entriesOf(spec).map((resource) => this.source(resource, namespace, targetNamespaceOf(spec), track))),
      Promise.all(
        (spec.valuesFrom ?? []).map(async (source) =>
          source.from === 'Set'
            ? readValuesLayer(this.objects, source, { namespace, name: source.name }, track)
            : undefined,
        ),
      ),
    ]);
    const frozen = [contentOf(spec), sources.map(digestOf), layers];
    return { id: sha256(canonicalJson(frozen)).slice(0, 10), spec, sources, layers };
  }

  /** The revision with every chart that a cluster could come to need. `namespace` is its set's. */
  async withArchives(revision: Revision, namespace: string, track: Track): Promise<Revision | Problem> {
    const archives = new Map<string, Buffer>();
    for (const source of revision.sources) {
      if (isProblem(source)) return source;
      for (const { chart } of 'versions' in source ? reachableVersions(source.versions) : [source]) {
        const found = chart && (await this.charts.get(describeEntry(source.entry), chart.ref, namespace, track));
        if (found && isProblem(found)) return found;
        if (found) archives.set(chartKey(chart.ref), found.downloaded);
      }
    }
    return { ...revision, archives };
  }

  private async source(
    resource: ResourceRef,
    namespace: string,
    targetNamespace: string,
    track: Track,
  ): Promise<Source | Unread> {
    const { kind, name, chart: ref, hooks, valuesTemplate } = resource;
    const entry = { kind, name };
    if (kind === 'Addon') {
      const catalog = await this.catalogs.read(namespace, resource, track);
      const versions = isProblem(catalog) ? catalog : versionsInRange(catalog, name, resource.version ?? '');
      if (isProblem(versions)) return { entry, ...versions };
      // An add-on's chart is fetched when a cluster needs that version.
      return {
        entry,
        versions: versions.map((one) => (hooks && one.chart ? { ...one, chart: { ...one.chart, hooks } } : one)),
      };
    }
    if (kind === 'HelmChart') {
      if (!ref) throw new Error('a HelmChart has a chart');
      const chart = await this.charts.get(describeEntry(entry), ref, namespace, track);
      if (isProblem(chart)) return { entry, ...chart };
      const values = valuesTemplate === undefined ? undefined : valuesTemplateOf(describeEntry(entry), valuesTemplate);
      const release = { release: name, namespace: resource.namespace ?? targetNamespace };
      return { entry, files: [], chart: { ref, ...release, hooks, values, digest: chart.digest } };
    }
    const files = await this.objects.files({ kind, namespace, name }, resource.template ?? false, track);
    return isProblem(files) ? { entry, ...files } : { entry, files };
  }
}

/** The sources of these entries, or of all. If any is unread there are none: a part must not pass for the whole. */
export function sourcesOf(revision: Revision, entries?: readonly EntryId[]): Source[] | Problem {
  const chosen = revision.sources.filter(({ entry }) => entries?.some((other) => sameEntry(entry, other)) ?? true);
  return problemAmong([...chosen, ...revision.layers]) ?? (chosen as Source[]);
}

export function problemAmong(results: readonly (object | undefined)[]): Problem | undefined {
  const problems = results.filter((result) => result !== undefined && isProblem(result));
  const message = firstFew(problems.map((problem) => problem.message));
  const retry = problems.find((problem) => problem.retry)?.retry;
  return problems[0] && { reason: problems[0].reason, message, ...(retry && { retry }) };
}

export function chartKey({ repository, name, version }: ChartRef): string {
  return `${repository} ${name} ${version}`;
}

/** The fields of the spec and the entries that differ, by name. */
export function changesBetween(before: Revision, after: Revision): string[] {
  const [old, current] = [contentOf(before.spec), contentOf(after.spec)];
  const fields = Object.keys({ ...old, ...current }).filter(
    (key) => !sameJson(valueAt(old, key), valueAt(current, key)),
  );
  const stateOf = ({ spec, sources }: Revision, entry: EntryId): unknown => [
    spec.resources.find((other) => sameEntry(entry, other)),
    sources.filter((source) => sameEntry(entry, source.entry)).map(digestOf),
  ];
  const entries = [...after.spec.resources, ...before.spec.resources].filter(
    (entry) => !sameJson(stateOf(before, entry), stateOf(after, entry)),
  );
  const values = sameJson(before.layers, after.layers) ? [] : ['valuesFrom'];
  return [...new Set([...entries.map(describeEntry), ...fields.filter((key) => key !== 'resources'), ...values])];
}

/** Which clusters get it, and when, is no part of what they get. */
function contentOf(spec: SetSpec): object {
  const {
    clusterSelector: _selector,
    namespaceSelector: _namespaces,
    rollout: _rollout,
    deletionGuard: _guard,
    suspend: _suspend,
    ...content
  } = spec;
  return { ...content, strategy: strategyOf(spec) };
}

// A change to what goes into a revision's id would start a rollout of every set when Outfitter is upgraded.
function digestOf(source: Source | Unread): unknown {
  const digests = (files: SourceFile[]): string[][] => files.map(({ place, digest }) => [place, digest]);
  if (isProblem(source)) return null;
  if ('files' in source) return source.chart?.digest ?? digests(source.files);
  return source.versions.map(({ files, chart, ...rest }) => [
    rest,
    digests(files),
    chart && { ...chart, values: chart.values?.digest },
  ]);
}
