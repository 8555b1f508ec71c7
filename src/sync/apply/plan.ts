// Step 2 of a sync: decides what is written and what is pruned. It reads nothing, so `outfitter diff` gets the same answers.
import type { HeldPrune } from '../../api/deletion-guard.js';
import type { Inventory, Missed } from '../../api/inventory.js';
import { describeObject } from '../../api/object.js';
import { newProblem } from '../../api/reasons.js';
import type { SetSpec } from '../../api/set.js';
import {
  beginRelease,
  keysWaitingForHooks,
  releaseOf,
  removedReleases,
  withRelease,
  withRender,
  type DesiredRelease,
  type ObservedRelease,
} from '../../charts/release/releases.js';
import { claimObjects, type Claimed, type PeerInventories } from '../../inventory/claims.js';
import { droppedObjects, type Delta, type DesiredState } from '../../inventory/delta.js';
import { objectKey } from '../../inventory/objects.js';
import { count, firstFew } from '../../lib/text.js';
import { newlyEmpty, pruneToApprove, type PruneLimits, type PrunePlan, type PruneWait } from '../prune/plan.js';

/** What must be read from the cluster, beside the set's own inventory, before its writes can be planned. */
export interface ObservedState {
  peers: PeerInventories;
  releases: ObservedRelease[];
  /** The UIDs of the Jobs that have run and must not run again, by `objectKey`. */
  finishedJobs: ReadonlyMap<string, string>;
}

export interface Plan extends Claimed {
  releases: DesiredRelease[];
  /** Every object is tried with a dry run before any is written. */
  dryRunFirst: boolean;
}

/** What becomes of the objects that have left the set. */
export type PruneDecision =
  { action: 'none' | 'delete' } | { action: 'orphan' | 'keep'; note: string } | { action: 'hold'; wait: PruneWait };

/** What a prune needs in order to go ahead without asking. An uninstall has none: it is judged for the whole fleet. */
export interface PruneGuard extends PruneLimits {
  /** The digests of the held prunes that someone has approved. */
  approved: readonly string[];
  /** The command that approves one. */
  command: string;
}

export function plan(delta: Delta, releases: DesiredRelease[], observed: ObservedState): Plan {
  const { peers, finishedJobs } = observed;
  let { base } = delta;
  for (const { desired, prior, runId } of observed.releases) {
    const release = beginRelease(desired, releaseOf(delta.base, desired.entry), prior, runId, delta.desired.isRollback);
    // Sets that share a chart share the run of its hooks, or each would delete the other's.
    const runs = peers.inventories.map((peer) => releaseOf(peer, desired.entry)?.run);
    const shared = runs.find((run) => run?.digest === desired.digest);
    base = withRelease(base, release.run && shared ? { ...release, run: shared } : release);
  }
  for (const desired of releases) {
    const release = releaseOf(base, desired.entry);
    if (release) base = withRelease(base, withRender(release, releaseOf(delta.base, desired.entry), desired));
  }
  const claimed = claimObjects({ ...delta, base }, peers, finishedJobs);
  const withheld = keysWaitingForHooks(base, releases);
  const toWrite = claimed.toWrite.filter((object) => !withheld.has(objectKey(object)));
  const isUpdate =
    base.objects.some(({ hash }) => hash !== undefined) || toWrite.some((object) => peers.of(object).length > 0);
  // The write of a single object is its own check.
  const dryRunFirst = isUpdate && delta.desired.strategy === 'Reconcile' && toWrite.length > 1;
  return { ...claimed, toWrite, releases, dryRunFirst };
}

/** `applied` is absent unless all of the desired state is in the cluster. */
export function decidePrune(
  spec: SetSpec,
  keep: Missed | undefined,
  applied: DesiredState | undefined,
  inventory: Inventory | undefined,
): PruneDecision {
  const unapplied = newProblem('PruneHeld', 'Nothing is pruned until the set is applied in full');
  if (!applied) return { action: 'hold', wait: unapplied };
  if (!spec.prune) return { action: 'orphan', note: 'the set does not prune' };
  if (keep?.dropped) return { action: 'keep', note: 'prune was off while this cluster was behind' };
  if (applied.objects.length > 0) return { action: 'delete' };
  const left = droppedObjects(inventory).length;
  if (left === 0) return { action: 'none' };
  const emptied = newlyEmpty(inventory, applied.emptyInputs ?? []);
  const advice = emptied
    ? `. ${emptied}: restore that. Or delete the set, whose deletionPolicy then decides on the objects`
    : '';
  const message = `The set renders no objects for this cluster, so its ${count(left, 'earlier object')} will not be pruned or repaired${advice}`;
  return { action: 'hold', wait: { ...newProblem('NothingRendered', message), isMistake: emptied !== undefined } };
}

/**
 * Why a planned prune may not go ahead, if it may not. `peerProblem`: what another set wants is unknown. `isApproved`:
 * the prune needed an approval, and has it.
 */
export function checkPrune(
  prune: PrunePlan,
  inventory: Inventory | undefined,
  { peerProblem, guard }: { peerProblem?: PruneWait; guard?: PruneGuard },
): { wait?: PruneWait; isApproved?: boolean } {
  if (peerProblem && !isHarmless(prune, inventory)) return { wait: peerProblem };
  const awaited = prune.awaited.map(({ recorded, why }) => `${describeObject(recorded)} ${why}`);
  if (awaited.length > 0) return { wait: newProblem('PruneHeld', firstFew(awaited)) };
  const held = guard && inventory && pruneToApprove(inventory, prune.delete, guard);
  if (!guard || !held) return {};
  return guard.approved.includes(held.digest) ? { isApproved: true } : { wait: waitForApproval(held, guard) };
}

export function waitForApproval(held: Omit<HeldPrune, 'since'>, { command }: PruneGuard): PruneWait {
  const message = `Held, since ${held.cause}. Undo the change, or run: ${command}. It would delete ${held.objects}`;
  return { ...newProblem('WaitingForApproval', message), toApprove: held };
}

/** Safe whatever another set wants: nothing is deleted, no delete hook runs, and no expired Job is forgotten. */
function isHarmless(prune: PrunePlan, inventory: Inventory | undefined): boolean {
  const runsHooks = removedReleases(inventory).some(({ run }) => run?.event === 'delete');
  const forgetsJob = prune.gone.some(({ expires, hash }) => expires && hash !== undefined);
  return prune.delete.length === 0 && !runsHooks && !forgetsJob;
}
