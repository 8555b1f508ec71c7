// What a message tells people to do about an action that waits for approval.
import type { Approval, PendingApproval } from '../api/approvals.js';
import { normal, warning, type ConditionState, type Event } from '../api/conditions.js';
import { isLive, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';

/** What to do about actions that await an approval. A deletion may be a mistake, whereas a wave is meant to wait. */
export function approvalAdvice(
  set: ResourceSet,
  actions: readonly (Pick<PendingApproval, 'action'> & { id?: string })[],
): string {
  const [first] = actions;
  const command = approveCommand(set);
  if (first?.action === 'Wave' && actions.length === 1) return `To approve it, run: ${command} --id ${first.id}`;
  if (first?.action === 'Takeover') return `Give the set those values, or to lose them run: ${command}`;
  if (first?.action === 'Reinstall') return `Correct the kubeconfig, or to install there run: ${command}`;
  return deletionAdvice(set);
}

/** A set's deletion cannot be undone, but its policy can still be changed. */
export function deletionAdvice(set: ResourceSet): string {
  return isLive(set)
    ? `Undo the change, or run: ${approveCommand(set)}`
    : `To keep the objects, give the set deletionPolicy: Orphan. To delete them, run: ${approveCommand(set)}`;
}

export function approveCommand({ metadata: { namespace, name } }: ResourceSet): string {
  return `outfitter approve ${name} -n ${namespace}`;
}

export function setOfApproval({ metadata, spec }: Approval): NamespacedName {
  return { namespace: metadata.namespace, name: spec.setName };
}

/** The Events for the actions that newly await approval, and for those that have been approved. */
export function approvalEvents(set: ResourceSet, pending: PendingApproval[], used: PendingApproval[]): Event[] {
  const unreported = pending.filter((action) => !isReported(set, action));
  return [
    ...unreported.map((action) => waitingEvent(set, action)),
    ...used.map(({ id, message }) => normal('Approved', `${id}: ${message}`)),
  ];
}

/** A deletion's id changes with each cluster that joins it, so only a wave is recognised by its id. */
function isReported({ status }: ResourceSet, { id, action }: PendingApproval): boolean {
  const reported = status?.approvals ?? [];
  return reported.some((other) => (action === 'Wave' ? other.id === id : other.action === action));
}

function waitingEvent(set: ResourceSet, pending: PendingApproval): Event {
  const message = `${pending.message}. ${approvalAdvice(set, [pending])}`;
  return pending.action === 'Wave' ? normal('WaitingForApproval', message) : warning('WaitingForApproval', message);
}

export function spentCondition({ spec }: Approval, used: PendingApproval[]): ConditionState {
  const message = used.find(({ id }) => id === spec.id)?.message;
  if (message) return { status: 'True', reason: 'Used', message };
  return { status: 'False', reason: 'NothingHeld', message: "No action had this id. See the set's status.approvals" };
}
