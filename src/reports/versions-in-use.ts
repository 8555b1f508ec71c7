import type { EntryId } from '../api/set.js';
import type { Installation } from './installations.js';
import { matchesQuery, newestFirst, type InstalledVersion, type VersionQuery } from './version-query.js';

/** One version of one add-on or chart, and the clusters that run it. */
export interface VersionInUse extends EntryId, InstalledVersion {
  /** `applied` is false while an update away from this version is unfinished. */
  clusters: (Pick<Installation, 'cluster' | 'set' | 'state'> & { applied: boolean })[];
}

/** The versions that match the query, sorted by name and then newest first. */
export function versionsInUse(installations: readonly Installation[], query: VersionQuery = {}): VersionInUse[] {
  const groups = new Map<string, VersionInUse>();
  for (const { cluster, set, state, resources } of installations) {
    for (const { kind, name, chart, version, applied } of resources) {
      if (version === undefined) continue;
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
