// Finds two sets that would fill the same role on one cluster.
import type { Cluster } from '../api/cluster.js';
import { Annotation } from '../api/names.js';
import type { ResourceSet } from '../api/set.js';
import { reportedRoles } from './roles.js';

/** The roles of which the Cluster asks for several providers. */
export function sharedRoles({ metadata }: Cluster): string[] {
  return (metadata.annotations?.[Annotation.sharedRoles] ?? '').split(/[\s,]+/).filter(Boolean);
}

/** The first other set with one of this set's roles. With a Cluster, the roles that it shares do not count. */
export function findRivalSet(
  set: ResourceSet,
  others: readonly ResourceSet[],
  cluster?: Cluster,
): { rival: ResourceSet; role: string } | undefined {
  const shared = cluster ? sharedRoles(cluster) : [];
  const exclusive = reportedRoles(set).filter((role) => !shared.includes(role));
  for (const rival of others.filter((other) => other !== set)) {
    const role = exclusive.find((candidate) => reportedRoles(rival).includes(candidate));
    if (role !== undefined) return { rival, role };
  }
  return undefined;
}
