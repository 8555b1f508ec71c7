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
const MAX_NAMED_OBJECTS = 5;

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
  const deletesNothing = set.spec.deletionPolicy !== 'Delete' || leavesObjectsBehind(binding);
  if (deletesNothing || !needsPermission(set)) return undefined;

  const { held, waiting, allowed } = set.status?.deletions ?? {};
  const id = bindingId(binding);
  if (allowed?.includes(id)) return undefined;
  const lead = isLive(set) ? 'The set no longer selects this cluster' : 'The set is being deleted';
  if (held?.includes(id)) {
    return newProblem('WaitingForApproval', `${lead}, and its uninstall is held. ${deletionAdvice(set)}`);
  }
  if (waiting?.includes(id)) return newProblem('WaitingForRollout', `${lead}, and is uninstalled when its wave comes`);
  return newProblem('Uninstalling', `${lead}. The main controller has yet to allow the uninstall`);
}

/** An uninstall must be listed as allowed if the set may have a limit, or if an edit of its selectors is not settled. */
function needsPermission(set: ResourceSet): boolean {
  const { selectors, edits } = set.status?.deletions ?? {};
  const mayHaveLimit = set.spec.deletionGuard?.maxClusters !== undefined || mayBeFoundationSet(set);
  const areSelectorsSettled = !edits && sameJson(selectors, selectorsOf(set.spec));
  return mayHaveLimit || !areSelectorsSettled;
}

/** A binding's `status.heldUninstall`: the most that an uninstall would delete, with the workloads first. */
export function describeRetainedObjects(inventory: Inventory | undefined): HeldUninstall | undefined {
  const own = inventory?.objects.filter(({ foreign }) => !foreign) ?? [];
  if (own.length === 0) return undefined;
  const workloads = own.filter(({ apiVersion }) => groupOf(apiVersion) === 'apps');
  const names = [...new Set([...workloads, ...own])].map(describeObject);
  return { objects: `${count(own.length, 'object')}: ${firstFew(names, MAX_NAMED_OBJECTS)}` };
}

/** The policy that the set asks for on this cluster. uninstall.ts lists what may still turn Delete into Orphan. */
export function requestedDeletionPolicy(set: ResourceSet, cluster: Cluster, binding: Binding): 'Orphan' | 'Delete' {
  if (!isOwnedBy(binding, cluster) || leavesObjectsBehind(binding)) return 'Orphan';
  return set.spec.deletionPolicy ?? 'Orphan';
}
