// Decides whether a set prunes at all, and whether a planned prune may go ahead. It reads nothing.
import type { HeldPrune } from '../../api/deletion-guard.js';
import type { Inventory, MissedProtections } from '../../api/inventory.js';
import { describeObject } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import type { SetSpec } from '../../api/set.js';
import { removedReleases } from '../../charts/release/releases.js';
import { droppedObjects, type DesiredState } from '../../inventory/delta.js';
import { staysGone } from '../../inventory/objects.js';
import { count, firstFew } from '../../lib/text.js';
import { describeNewlyEmpty, pruneToApprove, type PruneLimits, type PrunePlan, type PruneWait } from './plan.js';

/** What becomes of the objects that have left the set. */
export type PruneDecision =
  { action: 'none' | 'delete' } | { action: 'orphan' | 'keep'; note: string } | { action: 'wait'; wait: PruneWait };

/** What a prune needs in order to go ahead without asking. An uninstall has none: it is judged for the whole fleet. */
export interface PruneGuard extends PruneLimits {
  /** The digests of the prunes that someone has approved. */
  approved: readonly string[];
  /** The command that approves a prune. */
  command: string;
}

/**
 * `missed` is what the states of the set that this cluster never got protect from deletion. `applied` is the desired
 * state, and is given only if all of it is in the cluster.
 */
export function decidePrune(
  spec: SetSpec,
  missed: MissedProtections | undefined,
  applied: DesiredState | undefined,
  inventory: Inventory | undefined,
): PruneDecision {
  if (!applied) {
    return { action: 'wait', wait: newProblem('PruneHeld', 'Nothing is pruned until the set is applied in full') };
  }
  if (!spec.prune) return { action: 'orphan', note: 'the set does not prune' };
  if (missed?.dropped) return { action: 'keep', note: 'prune was off while this cluster was behind' };
  if (applied.objects.length > 0) return { action: 'delete' };
  if (droppedObjects(inventory).length === 0) return { action: 'none' };
  return { action: 'wait', wait: waitForObjects(inventory, applied.emptyInputs ?? []) };
}

/** A prune never empties a cluster: a set that renders nothing waits until it renders something again. */
function waitForObjects(inventory: Inventory | undefined, emptyInputs: string[]): PruneWait {
  const earlierObjects = count(droppedObjects(inventory).length, 'earlier object');
  const emptied = describeNewlyEmpty(inventory, emptyInputs);
  const advice = emptied
    ? `. ${emptied}: restore that. Or delete the set, whose deletionPolicy then decides on the objects`
    : '';
  const message = `The set renders no objects for this cluster, so its ${earlierObjects} will not be pruned or repaired${advice}`;
  return { ...newProblem('NothingRendered', message), isMistake: emptied !== undefined };
}

/**
 * Returns a `wait` if a planned prune may not go ahead, and `isApproved` if it needed an approval and has it.
 * `peerProblem` is given when it is unknown what another set wants.
 */
export function checkPrune(
  prune: PrunePlan,
  inventory: Inventory | undefined,
  { peerProblem, guard }: { peerProblem?: PruneWait; guard?: PruneGuard },
): { wait?: PruneWait; isApproved?: boolean } {
  if (peerProblem && !isHarmless(prune, inventory)) return { wait: peerProblem };

  const awaited = prune.awaited.map(({ recorded, why }) => `${describeObject(recorded)} ${why}`);
  if (awaited.length > 0) return { wait: newProblem('PruneHeld', firstFew(awaited)) };

  if (!guard || !inventory) return {};
  const toApprove = pruneToApprove(inventory, prune.delete, guard);
  if (!toApprove) return {};
  if (guard.approved.includes(toApprove.digest)) return { isApproved: true };
  return { wait: waitForApproval(toApprove, guard) };
}

export function waitForApproval(toApprove: Omit<HeldPrune, 'since'>, { command }: PruneGuard): PruneWait {
  const message = `Held, since ${toApprove.cause}. Undo the change, or run: ${command}. It would delete ${toApprove.objects}`;
  return { ...newProblem('WaitingForApproval', message), toApprove };
}

/** Whether a prune is safe whatever another set wants: it deletes nothing, runs no hook, and forgets no removed Job. */
function isHarmless(prune: PrunePlan, inventory: Inventory | undefined): boolean {
  const runsHooks = removedReleases(inventory).some(({ run }) => run?.event === 'delete');
  const forgetsJob = prune.gone.some((object) => staysGone(object) && object.hash !== undefined);
  return prune.delete.length === 0 && !runsHooks && !forgetsJob;
}
