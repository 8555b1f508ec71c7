// How a binding reads its set's `status.deletions`. A guarded uninstall waits until the set's reconciler lists it as
// allowed, so a stale or lost status deletes nothing.
import { leavesObjectsBehind, type Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import type { HeldUninstall, Selectors } from '../../api/deletion-guard.js';
import type { Inventory } from '../../api/inventory.js';
import { describeObject, groupOf, isLive } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet, SetSpec } from '../../api/set.js';
import { isOwnedBy, type UninstallGuard } from '../../fleet/pairing.js';
import { mayBeFoundationSet } from '../../fleet/roles.js';
import { sameJson } from '../../lib/json.js';
import { count, firstFew } from '../../lib/text.js';
import { deletionAdvice } from '../approvals.js';

/** Enough of a UID to tell the bindings of one set apart. */
const UID_LENGTH = 13;
const NAMED = 5;

export function bindingId({ metadata }: Binding): string {
  return metadata.uid.slice(0, UID_LENGTH);
}

export function selectorsOf({ clusterSelector, namespaceSelector }: SetSpec): Selectors {
  return { clusterSelector, namespaceSelector };
}

export const UNINSTALL_GUARD: UninstallGuard = {
  // The deletion of any other set is taken as meant.
  judgesDeletionOf: (set) => set.spec.deletionPolicy === 'Delete' && mayBeFoundationSet(set),
  check: checkUninstall,
};

/** Why the set is not uninstalled yet from a cluster that it is to leave, if it is not. */
export function checkUninstall(set: ResourceSet, binding: Binding): Problem | undefined {
  const { spec, status } = set;
  if (spec.deletionPolicy !== 'Delete' || leavesObjectsBehind(binding)) return undefined;
  const { selectors, edits, held, waiting, allowed } = status?.deletions ?? {};
  const mayHaveLimit = spec.deletionGuard?.maxClusters !== undefined || mayBeFoundationSet(set);
  const isUnguarded = !mayHaveLimit && !edits && sameJson(selectors, selectorsOf(spec));
  const id = bindingId(binding);
  if (isUnguarded || allowed?.includes(id)) return undefined;
  const lead = isLive(set) ? 'The set no longer selects this cluster' : 'The set is being deleted';
  if (held?.includes(id)) {
    const message = `${lead}, and its uninstall is held. ${deletionAdvice(set)}`;
    return newProblem('WaitingForApproval', message);
  }
  return waiting?.includes(id)
    ? newProblem('WaitingForRollout', `${lead}, and is uninstalled when its wave comes`)
    : newProblem('Uninstalling', `${lead}. The main controller has yet to allow the uninstall`);
}

/** A binding's `status.heldUninstall`: the most that an uninstall would delete, with the workloads first. */
export function heldUninstallOf(inventory: Inventory | undefined): HeldUninstall | undefined {
  const own = inventory?.objects.filter(({ foreign }) => !foreign) ?? [];
  if (own.length === 0) return undefined;
  const workloads = own.filter(({ apiVersion }) => groupOf(apiVersion) === 'apps');
  const names = [...new Set([...workloads, ...own])].map(describeObject);
  return { objects: `${count(own.length, 'object')}: ${firstFew(names, NAMED)}` };
}

/** What becomes of a set's objects when its binding goes. */
export function deletionPolicyOf(set: ResourceSet, cluster: Cluster, binding: Binding): 'Orphan' | 'Delete' {
  return (isOwnedBy(binding, cluster) && !leavesObjectsBehind(binding) && set.spec.deletionPolicy) || 'Orphan';
}
