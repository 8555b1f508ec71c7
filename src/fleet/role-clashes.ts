import type { Cluster } from '../api/cluster.js';
import { Annotation } from '../api/names.js';
import type { ResourceSet } from '../api/set.js';
import { rolesOf } from './roles.js';

/** The roles of which the Cluster asks for several providers. */
export function sharedRoles({ metadata }: Cluster): string[] {
  return (metadata.annotations?.[Annotation.sharedRoles] ?? '').split(/[\s,]+/).filter(Boolean);
}

/** The first other set with one of this set's roles. With a Cluster, the roles that it shares do not count. */
export function rivalOf(
  set: ResourceSet,
  others: readonly ResourceSet[],
  cluster?: Cluster,
): { rival: ResourceSet; role: string } | undefined {
  const roles = rolesOf(set).filter((role) => !cluster || !sharedRoles(cluster).includes(role));
  const [first] = others
    .filter((other) => other !== set)
    .flatMap((rival) => roles.filter((role) => rolesOf(rival).includes(role)).map((role) => ({ rival, role })));
  return first;
}
