// What a message tells people to do about an action that waits for approval.
import type { PendingApproval } from '../api/deletion-guard.js';
import { isLive } from '../api/object.js';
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
