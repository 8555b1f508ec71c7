// How a binding reads its set's `status.deletions`. A guarded uninstall waits until the set's reconciler lists it as
// allowed, so a stale or lost status deletes nothing.
import { isReleased, type Binding } from '../api/binding.js';
import type { HeldUninstall, PendingApproval, Selectors } from '../api/deletion-guard.js';
import type { Inventory } from '../api/inventory.js';
import { sameJson } from '../api/json.js';
import { describeObject, groupOf, isLive } from '../api/object.js';
import { count, firstFew, type Problem } from '../api/reasons.js';
import type { ResourceSet, SetSpec } from '../api/set.js';
import { mayBeFoundationSet } from './roles.js';

/** Enough of a UID to tell the bindings of one set apart. */
const UID_LENGTH = 13;
const NAMED = 5;

export function bindingId({ metadata }: Binding): string {
  return metadata.uid.slice(0, UID_LENGTH);
}

export function selectorsOf({ clusterSelector, namespaceSelector }: SetSpec): Selectors {
  return { clusterSelector, namespaceSelector };
}

/** What to do about held actions. A deletion may be a mistake, whereas a wave is meant to wait. */
export function approvalAdvice(
  set: ResourceSet,
  [first, second]: readonly (Pick<PendingApproval, 'action'> & { id?: string })[],
): string {
  const command = approveCommand(set);
  if (first?.action === 'Wave' && !second) return `To approve it, run: ${command} --id ${first.id}`;
  if (first?.action === 'Takeover') return `Give the set those values, or to lose them run: ${command}`;
  if (first?.action === 'Reinstall') return `Correct the kubeconfig, or to install there run: ${command}`;
  return deletionAdvice(set);
}

/** A set's deletion cannot be undone, but its policy can still be changed. */
function deletionAdvice(set: ResourceSet): string {
  return isLive(set)
    ? `Undo the change, or run: ${approveCommand(set)}`
    : `To keep the objects, give the set deletionPolicy: Orphan. To delete them, run: ${approveCommand(set)}`;
}

export function approveCommand({ metadata: { namespace, name } }: ResourceSet): string {
  return `outfitter approve ${name} -n ${namespace}`;
}

/** Why the set is not uninstalled yet from a cluster that it is to leave, if it is not. */
export function uninstallHold(set: ResourceSet, binding: Binding): Problem | undefined {
  const { spec, status } = set;
  if (spec.deletionPolicy !== 'Delete' || isReleased(binding)) return undefined;
  const { selectors, edits, held, waiting, allowed } = status?.deletions ?? {};
  const mayHaveLimit = spec.deletionGuard?.maxClusters !== undefined || mayBeFoundationSet(set);
  const isUnguarded = !mayHaveLimit && !edits && sameJson(selectors, selectorsOf(spec));
  const id = bindingId(binding);
  if (isUnguarded || allowed?.includes(id)) return undefined;
  const lead = isLive(set) ? 'The set no longer selects this cluster' : 'The set is being deleted';
  if (held?.includes(id)) {
    const message = `${lead}, and its uninstall is held. ${deletionAdvice(set)}`;
    return { reason: 'WaitingForApproval', message };
  }
  return waiting?.includes(id)
    ? { reason: 'WaitingForRollout', message: `${lead}, and is uninstalled when its wave comes` }
    : { reason: 'Uninstalling', message: `${lead}. The main controller has yet to allow the uninstall` };
}

/** A binding's `status.heldUninstall`: the most that an uninstall would delete, with the workloads first. */
export function heldUninstallOf(inventory: Inventory | undefined): HeldUninstall | undefined {
  const own = inventory?.objects.filter(({ foreign }) => !foreign) ?? [];
  if (own.length === 0) return undefined;
  const workloads = own.filter(({ apiVersion }) => groupOf(apiVersion) === 'apps');
  const names = [...new Set([...workloads, ...own])].map(describeObject);
  return { objects: `${count(own.length, 'object')}: ${firstFew(names, NAMED)}` };
}

/** A cluster that has the set and is to lose it. */
export interface Departure {
  /** Its `bindingId`. */
  id: string;
  clusterName: string;
  labels?: Record<string, string>;
  paused: boolean;
  /** It matches selectors from before an edit. */
  bySelector: boolean;
  /** The set, or the cluster's written binding, is being deleted. */
  byDeletion?: boolean;
  /** What would be deleted there, if its binding has reported that. */
  objects?: string;
}

export interface Departures {
  departures: Departure[];
  /** The clusters that keep the set, and how many of those match its selectors both before and after an edit. */
  staying: { all: number; selected: number };
}
