import { isTearingDown } from '../../api/lifecycle.js';
import { hasFinalizer } from '../../api/names.js';
import { keyOf, nameOf, relativeName, type NamespacedName } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import { dependenciesOf, type ResourceSet } from '../../api/set.js';
import { FleetIndex } from '../../fleet/fleet-index.js';
import { isWanted, type PairView } from '../../fleet/pairing.js';
import { pauseOf } from '../../fleet/pauses.js';
import { currentRoles, includesFoundation } from '../../fleet/roles.js';
import { firstFew } from '../../lib/text.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { deletionPolicyOf } from './uninstall-verdict.js';

/**
 * Uninstalls go in reverse order of `dependsOn`, so a set waits for those that depend on it and are being uninstalled too.
 * One that stays does not hold it up, and neither does a cycle.
 */
export async function waitForDependants(
  { fleet, revisions }: Engine,
  { pair, set, cluster, track }: BindingScope,
  { store }: ClusterTarget,
): Promise<Wait | undefined> {
  const leaving = fleet.pairsOfCluster(cluster).flatMap((other) => {
    const view = fleet.view(other);
    return view.set && isToBeUninstalled(fleet, { ...view, set: view.set, cluster }) ? view.set : [];
  });
  const roles = new Map<ResourceSet, string[]>();
  for (const other of [set, ...leaving])
    roles.set(other, currentRoles(other, await revisions.addonRoles(other, track)));
  const providersOf = (role: string): NamespacedName[] =>
    leaving.filter((other) => roles.get(other)?.includes(role)).map(nameOf);
  const isFoundation = (other: ResourceSet): boolean => includesFoundation(roles.get(other) ?? []);
  const needsOf = (dependant: ResourceSet): string[] => {
    const foundations = isTearingDown(cluster) && !isFoundation(dependant) ? leaving.filter(isFoundation) : [];
    return [...dependenciesOf(dependant, providersOf), ...foundations.map(nameOf)].map(keyOf);
  };
  const needed = new Set(needsOf(set));
  for (const key of needed)
    for (const other of leaving.filter(({ metadata }) => keyOf(metadata) === key).flatMap(needsOf)) needed.add(other);
  const dependants = leaving
    .filter((other) => needsOf(other).includes(keyOf(pair.set)) && !needed.has(keyOf(other.metadata)))
    .map(({ metadata }) => keyOf(metadata));
  if (dependants.length === 0) return undefined;
  const { inventories } = await store.readPeers();
  const left = inventories.filter(({ set: name, released }) => !released && dependants.includes(keyOf(name)));
  const names = left.map(({ set: name }) => `ClusterResourceSet ${relativeName(name, pair.set.namespace)}`);
  if (names.length === 0) return undefined;
  return newProblem('Uninstalling', `Waiting for what needs this set to be uninstalled: ${firstFew(names)}`);
}

function isToBeUninstalled(fleet: FleetIndex, view: Required<PairView>): boolean {
  const { set, cluster } = view;
  const binding = view.bindings.find(hasFinalizer);
  if (!binding || pauseOf({ set, cluster, binding })) return false;
  if (isTearingDown(cluster)) return set.spec.lifecycle?.teardown?.uninstall ?? false;
  return !isWanted(fleet.pairingOf(view)) && deletionPolicyOf(set, cluster, binding) === 'Delete';
}
