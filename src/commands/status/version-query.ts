import semver from 'semver';
import { keyOf } from '../../api/object.js';
import { sameEntry, type EntryId, type ResourceSet } from '../../api/set.js';
import type { Installation } from '../../reports/fleet-report.js';

/** What `status --version` asks for. A query without a name or a range matches every name or version. */
export interface VersionQuery {
  /** An add-on, a HelmChart entry or its chart. */
  name?: string;
  /** A version or a range. `1.16` is every 1.16.x. */
  range?: string;
}

/** One version of one add-on or chart, and the clusters that run it. */
export interface VersionInUse extends EntryId {
  /** The chart's name, if it is not the entry's. */
  chart?: string;
  version: string;
  /** `applied` is false while an update away from this version is unfinished. */
  clusters: (Pick<Installation, 'cluster' | 'set' | 'state'> & { applied: boolean })[];
}

/** Reads `cilium`, `1.16.3`, `cilium@1.16`, `cilium=1.16`, `cilium:1.16` or `cilium<1.16`. Undefined for anything else. */
export function parseVersionQuery(query: string): VersionQuery | undefined {
  const text = query.trim();
  if (/^(v?\d|[<>=~^*])/.test(text) && semver.validRange(text)) return { range: text };
  const [, name, rest] = /^(?!v?\d+\.)(\w[\w.-]*)(?:(?:\s*(?:@|==?|:)\s*|\s+|(?=[<>~^]))(.+))?$/.exec(text) ?? [];
  return name && (rest === undefined || semver.validRange(rest)) ? { name, range: rest } : undefined;
}

/** The versions that match the query, sorted by name and then newest first. `sets` give the names of the charts. */
export function versionsInUse(
  installations: readonly Installation[],
  sets: readonly ResourceSet[],
  query: VersionQuery = {},
): VersionInUse[] {
  // An installation names its set with or without the namespace.
  const specs = new Map(
    sets.flatMap(({ metadata, spec }) => [metadata.name, keyOf(metadata)].map((key) => [key, spec])),
  );
  const groups = new Map<string, VersionInUse>();
  for (const { cluster, set, state, resources } of installations) {
    for (const { kind, name, version, applied } of resources) {
      if (version === undefined) continue;
      const chartName = specs.get(set)?.resources.find((entry) => sameEntry(entry, { kind, name }))?.chart?.name;
      const chart = chartName === name ? undefined : chartName;
      const key = [kind, name, chart, version].join(' ');
      const group = groups.get(key) ?? { kind, name, chart, version, clusters: [] };
      groups.set(key, group);
      group.clusters.push({ cluster, set, state, applied });
    }
  }
  return [...groups.values()]
    .filter((group) => matchesQuery(group, query))
    .sort((a, b) => a.name.localeCompare(b.name) || newestFirst(a.version, b.version));
}

function matchesQuery(inUse: VersionInUse, { name, range }: VersionQuery): boolean {
  if (name !== undefined && name !== inUse.name && name !== inUse.chart) return false;
  return !range || semver.satisfies(inUse.version, range, { includePrerelease: true });
}

function newestFirst(a: string, b: string): number {
  return semver.valid(a) && semver.valid(b) ? semver.rcompare(a, b) : b.localeCompare(a);
}
