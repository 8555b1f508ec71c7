import semver from 'semver';
import { keyOf } from '../../api/object.js';
import { sameEntry, type EntryId, type ResourceSet } from '../../api/set.js';
import type { Installation } from '../../reports/fleet-report.js';

/** An absent part matches everything. */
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

/** By name, and then the newest first. `sets` give the names of the charts. */
export function versionsInUse(
  installations: readonly Installation[],
  sets: readonly ResourceSet[],
  { name, range }: VersionQuery = {},
): VersionInUse[] {
  const specs = new Map(
    sets.flatMap(({ metadata, spec }) => [metadata.name, keyOf(metadata)].map((key) => [key, spec])),
  );
  const found = new Map<string, VersionInUse>();
  for (const { cluster, set, state, resources } of installations) {
    for (const { version, applied, ...entry } of resources) {
      if (version === undefined || (range && !semver.satisfies(version, range, { includePrerelease: true }))) continue;
      const chartName = specs.get(set)?.resources.find((one) => sameEntry(one, entry))?.chart?.name;
      if (name !== undefined && name !== entry.name && name !== chartName) continue;
      const chart = chartName === entry.name ? undefined : chartName;
      const key = [entry.kind, entry.name, chart, version].join(' ');
      const group = found.get(key) ?? { kind: entry.kind, name: entry.name, chart, version, clusters: [] };
      found.set(key, group);
      group.clusters.push({ cluster, set, state, applied });
    }
  }
  const newestFirst = (a: string, b: string): number =>
    semver.valid(a) && semver.valid(b) ? semver.rcompare(a, b) : b.localeCompare(a);
  return [...found.values()].sort((a, b) => a.name.localeCompare(b.name) || newestFirst(a.version, b.version));
}
