import { keyOf, nameOf } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import type { FleetIndex } from '../../fleet/fleet-index.js';
import { findRivalSet } from '../../fleet/role-clashes.js';
import { FOUNDATION_ROLES, reportedRoles } from '../../fleet/roles.js';
import { sameJson } from '../../lib/json.js';
import type { Remark } from './remarks.js';

/** Warnings about a set's roles, and about its dependencies on roles. */
export function roleWarnings(fleet: FleetIndex, set: ResourceSet): Remark[] {
  const unprovided = unprovidedRoles(fleet, set);
  const clash = findClash(fleet, set);
  if (!clash) return unprovided;
  const message = `${clash.rival.metadata.name} also provides ${clash.role} on the same clusters, so only one of the two is installed`;
  const field = set.spec.provides?.includes(clash.role) ? 'provides' : 'resources';
  return [{ path: ['spec', field], message }, ...unprovided];
}

/** Looks for a rival on the set's Clusters in the files, or else among the sets that have the same selectors. */
function findClash(fleet: FleetIndex, set: ResourceSet): ReturnType<typeof findRivalSet> {
  const clusters = fleet
    .membersOf(nameOf(set))
    .map(({ key }) => fleet.clusters.all().find(({ metadata }) => keyOf(metadata) === key))
    .filter((cluster) => cluster !== undefined);
  if (clusters.length === 0) return findRivalSet(set, setsWithSameSelectors(fleet, set));
  for (const cluster of clusters) {
    const neighbours = fleet.setsOn(cluster).map((placed) => placed.set);
    const clash = findRivalSet(set, neighbours, cluster);
    if (clash) return clash;
  }
  return undefined;
}

function setsWithSameSelectors(fleet: FleetIndex, set: ResourceSet): ResourceSet[] {
  if (!set.spec.clusterSelector) return [];
  const selectorsOf = ({ metadata, spec }: ResourceSet): unknown[] => [
    metadata.namespace,
    spec.clusterSelector,
    spec.namespaceSelector,
  ];
  return fleet.sets.all().filter((other) => sameJson(selectorsOf(other), selectorsOf(set)));
}

function unprovidedRoles(fleet: FleetIndex, set: ResourceSet): Remark[] {
  const remarks: Remark[] = [];
  for (const [index, { provides: role }] of (set.spec.dependsOn ?? []).entries()) {
    // The sets of Outfitter's Helm chart have the foundation roles, and are seldom in the files.
    if (!role || FOUNDATION_ROLES.includes(role)) continue;
    if (fleet.sets.all().some((other) => reportedRoles(other).includes(role))) continue;
    remarks.push({ path: ['spec', 'dependsOn', index], message: `no set in the files provides ${role}` });
  }
  return remarks;
}

/** The sets in the files with a role, if there is only one: with several, it depends on the cluster which one counts. */
export function findSoleProvider(fleet: FleetIndex, role: string): ResourceSet[] {
  const providers = fleet.sets.all().filter((set) => reportedRoles(set).includes(role));
  return providers.length === 1 ? providers : [];
}
