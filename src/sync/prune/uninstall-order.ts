// Uninstalls go in reverse order of `dependsOn`, so a set waits for the sets that depend on it and are being uninstalled
// too. It does not wait for a set that stays, or for a set with which it forms a cycle.
import type { Cluster } from '../../api/cluster.js';
import { isTearingDown } from '../../api/lifecycle.js';
import { hasFinalizer } from '../../api/names.js';
import { keyOf, nameOf, relativeName, type NamespacedName } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import { dependenciesOf, type ResourceSet } from '../../api/set.js';
import type { FleetIndex } from '../../fleet/fleet-index.js';
import { isWanted, type PairView } from '../../fleet/pairing.js';
import { whyPaused } from '../../fleet/pauses.js';
import { currentRoles, includesFoundation } from '../../fleet/roles.js';
import { firstFew } from '../../lib/text.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { requestedDeletionPolicy } from './uninstall-verdict.js';

/** The keys of the sets that must outlast a set on the cluster. */
type ListNeeds = (dependant: ResourceSet) => string[];

/** Says which sets must be uninstalled from the cluster before this set, if any are left. */
export async function waitForDependants(
  { fleet, revisions }: Engine,
  { pair, set, cluster, track }: BindingScope,
  { store }: ClusterTarget,
): Promise<Wait | undefined> {
  const leaving = findLeavingSets(fleet, cluster);
  const roles = new Map<ResourceSet, string[]>();
  for (const other of [set, ...leaving]) {
    roles.set(other, currentRoles(other, await revisions.addonRoles(other, track)));
  }
  const listNeeds = needsAmong(leaving, roles, cluster);
  const neededBySet = findAllNeeds(set, leaving, listNeeds);
  const dependants = leaving
    .filter((other) => listNeeds(other).includes(keyOf(pair.set)) && !neededBySet.has(keyOf(other.metadata)))
    .map(({ metadata }) => keyOf(metadata));
  if (dependants.length === 0) return undefined;

  const { inventories } = await store.readPeers();
  const installed = inventories.filter(({ set: name, released }) => !released && dependants.includes(keyOf(name)));
  if (installed.length === 0) return undefined;
  const names = installed.map(({ set: name }) => `ClusterResourceSet ${relativeName(name, pair.set.namespace)}`);
  return newProblem('Uninstalling', `Waiting for what needs this set to be uninstalled: ${firstFew(names)}`);
}

function findLeavingSets(fleet: FleetIndex, cluster: Cluster): ResourceSet[] {
  const leaving: ResourceSet[] = [];
  for (const pair of fleet.pairsOfCluster(cluster)) {
    const view = fleet.view(pair);
    const { set } = view;
    if (set && isToBeUninstalled(fleet, { ...view, set, cluster })) leaving.push(set);
  }
  return leaving;
}

/** A set needs what its `dependsOn` names. In a teardown it also needs the CNI and the cloud provider, unless it is one. */
function needsAmong(leaving: ResourceSet[], roles: ReadonlyMap<ResourceSet, string[]>, cluster: Cluster): ListNeeds {
  const findProviders = (role: string): NamespacedName[] =>
    leaving.filter((set) => roles.get(set)?.includes(role)).map(nameOf);
  const isFoundation = (set: ResourceSet): boolean => includesFoundation(roles.get(set) ?? []);
  return (dependant) => {
    const foundations = isTearingDown(cluster) && !isFoundation(dependant) ? leaving.filter(isFoundation) : [];
    return [...dependenciesOf(dependant, findProviders), ...foundations.map(nameOf)].map(keyOf);
  };
}

/** The keys of the sets that `set` needs, directly or through other leaving sets. */
function findAllNeeds(set: ResourceSet, leaving: ResourceSet[], listNeeds: ListNeeds): Set<string> {
  const needed = new Set(listNeeds(set));
  // The loop also visits the keys that it adds.
  for (const key of needed) {
    const indirect = leaving.filter(({ metadata }) => keyOf(metadata) === key).flatMap(listNeeds);
    for (const indirectKey of indirect) needed.add(indirectKey);
  }
  return needed;
}

function isToBeUninstalled(fleet: FleetIndex, view: Required<PairView>): boolean {
  const { set, cluster } = view;
  const binding = view.bindings.find(hasFinalizer);
  if (!binding || whyPaused({ set, cluster, binding })) return false;
  if (isTearingDown(cluster)) return set.spec.lifecycle?.teardown?.uninstall ?? false;
  return !isWanted(fleet.pairingOf(view)) && requestedDeletionPolicy(set, cluster, binding) === 'Delete';
}
