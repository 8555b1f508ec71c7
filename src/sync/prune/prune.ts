// Deletes the objects that have left a set. These guards stand before a delete, in this order:
//
// 1. `decidePrune`: the set prunes, is applied in full, and still renders something.
// 2. `checkCommits`: no build lags behind its repository.
// 3. The grace period is over, and nobody else has changed the set's inventory.
// 4. `planPrune`: the object is the one that the set wrote, no other set wants it, and nothing protects it.
// 5. `checkStale`: no input of the plan has changed meanwhile.
// 6. `checkPrune`: no other set has yet to take an object over, and the prune has any approval that it needs.
// 7. `deleteUnneeded`: no workload and no rollback still needs the object.
//
// An uninstall joins in `deleteDropped`. It has guards 2 to 7, but needs no approval in 6: its own guard has judged it.
import type { InventoryObject } from '../../api/inventory.js';
import { isProblem, newProblem } from '../../api/reasons.js';
import { strategyOf } from '../../api/set.js';
import { forgetReleases } from '../../charts/hooks/phases.js';
import { removedReleases } from '../../charts/release/releases.js';
import { droppedObjects, installedObjects, pruneBaseline, type DesiredState } from '../../inventory/delta.js';
import { objectKey } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import { count, firstFew } from '../../lib/text.js';
import type { Assignment } from '../../rollout/assignments.js';
import type { ChangeSetEntry } from '../../workload/context.js';
import { orphanObjects } from '../apply/takeover.js';
import { approveCommand } from '../approvals.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { checkPrune, decidePrune, waitForApproval, type PruneGuard } from './decide.js';
import { executePrune, readCandidates } from './delete.js';
import { neededCopies, neededForRollback } from './needed-copies.js';
import { planPrune, type PruneInput, type PrunePlan, type PruneWait, type WantedByPeer } from './plan.js';

const DELAYED_RETRY_MS = 1000;

/** Nothing watches the inventories, so an unreadable inventory is polled. */
const UNREADABLE_RETRY_MS = 5000;

interface DeleteOptions extends Pick<PruneInput, 'keep' | 'volumes'>, Pick<Assignment, 'waveOnTrial'> {
  guard?: PruneGuard;
  /** The wait for an approval that the binding's status reports. It stays there while the prune is merely delayed. */
  reported?: PruneWait;
}

/**
 * Deletes or orphans the objects that have left the set. `applied` is absent unless the set is applied in full.
 * Resolves to what is in the way, if anything is.
 */
export async function pruneSet(
  target: ClusterTarget,
  scope: BindingScope,
  applied: DesiredState | undefined,
  { waveOnTrial }: Assignment,
): Promise<PruneWait | undefined> {
  const { store, cache } = target;
  const { spec } = scope.set;
  // Under ApplyOnce the dropped objects stay in the inventory, for `deletionPolicy: Delete`.
  if (strategyOf(spec) === 'ApplyOnce') return undefined;

  const emptyInputs = applied?.emptyInputs ?? [];
  const decision = decidePrune(spec, store.inventory?.keep, applied, store.inventory);
  if (decision.action === 'delete') {
    const wait = await pruneUnderGuard(target, scope, emptyInputs, waveOnTrial);
    if (wait) return wait;
  } else {
    // The grace period starts again.
    cache.waited('prune', []);
    if (decision.action === 'wait') return decision.wait;
    if ('note' in decision) await orphanDropped(target, decision);
  }
  await storeBaseline(store, emptyInputs);
  return undefined;
}

/** Adds the guards that a prune has and an uninstall lacks: the set's `deletionGuard`, and an early look at the builds. */
async function pruneUnderGuard(
  target: ClusterTarget,
  { set, binding }: BindingScope,
  emptyInputs: readonly string[],
  waveOnTrial: string | undefined,
): Promise<PruneWait | undefined> {
  const { inventory } = target.store;
  const keep = inventory?.keep?.objects;
  const approved = set.status?.deletions?.prunes ?? [];
  const guard = { ...set.spec.deletionGuard, emptyInputs, approved, command: approveCommand(set) };
  const heldPrune = binding?.status?.heldPrune;
  const reported = heldPrune && waitForApproval(heldPrune, guard);

  // `desiredObjects` checks the builds too, but only after the grace period, and a prune that deletes nothing ignores
  // that answer. This check prevents the grace period from starting, and the objects from leaving the inventory.
  if (droppedObjects(inventory).length > 0) {
    const laggingBuild = await target.peers.checkCommits();
    if (laggingBuild) return laggingBuild;
  }
  return deleteDropped(target, { keep, guard, reported, waveOnTrial });
}

/** Deletes the dropped objects that nothing protects. Resolves to what is in the way, if anything is. */
export async function deleteDropped(target: ClusterTarget, options: DeleteOptions): Promise<PruneWait | undefined> {
  const { store, cache, peers } = target;
  const dropped = droppedObjects(store.inventory);
  // Asking starts the grace period of newly dropped objects, and forgets that of objects which are back.
  const graceLeft = target.pruneGraceMs - cache.waited('prune', dropped.map(objectKey));
  if (dropped.length === 0 && removedReleases(store.inventory).length === 0) return undefined;
  if (graceLeft > 0) return delay(`Deleting ${count(dropped.length, 'object')}`, graceLeft, options.reported);
  if (store.blocksDeletes) {
    const message = "Nothing is deleted for now, since someone else has changed the set's inventory";
    return { ...newProblem('PruneHeld', message), requeueAfter: DELAYED_RETRY_MS };
  }

  // The other sets are rendered only here, and outside the lock, since that may take a chart's download.
  const wantedByPeers = await peers.desiredObjects(target);
  return target.state.withClusterLock(() => planAndDelete(target, dropped, wantedByPeers, options));
}

/** Runs under the cluster's lock, so that no other set claims an object between the plan and the delete. */
async function planAndDelete(
  target: ClusterTarget,
  dropped: InventoryObject[],
  wantedByPeers: WantedByPeer[] | PruneWait,
  { keep, volumes, guard, reported, waveOnTrial }: DeleteOptions,
): Promise<PruneWait | undefined> {
  const { store, peers, connection } = target;
  const peerProblem = isProblem(wantedByPeers) ? wantedByPeers : undefined;
  const [inventories, candidates] = await Promise.all([store.readPeers(), readCandidates(connection, dropped)]);
  if (isProblem(candidates)) return peerProblem ?? candidates;

  const plan = planPrune(candidates, {
    manager: target.policy.manager,
    own: store.inventory?.objects.filter((object) => !object.dropped) ?? [],
    peers: inventories,
    wantedByPeers: isProblem(wantedByPeers) ? [] : wantedByPeers,
    keep,
    volumes,
    recordedSince: store.createdAt,
  });

  const stale = await peers.checkStale();
  if (stale) return delay(`Prune of ${count(dropped.length, 'object')} delayed: ${stale}`, DELAYED_RETRY_MS, reported);

  const { wait, isApproved } = checkPrune(plan, store.inventory, { peerProblem, guard });
  if (wait) {
    const requeueAfter = inventories.unreadable.length > 0 ? UNREADABLE_RETRY_MS : undefined;
    return { ...wait, plan, requeueAfter };
  }

  await storeApproval(store, isApproved ? plan.delete : []);
  return deleteUnneeded(target, plan, waveOnTrial);
}

/** Carries out a plan, except for what a workload or a rollback may still need. Those objects delay no other deletion. */
async function deleteUnneeded(
  target: ClusterTarget,
  plan: PrunePlan,
  waveOnTrial: string | undefined,
): Promise<PruneWait | undefined> {
  const { store, connection } = target;
  const needed =
    waveOnTrial === undefined
      ? await neededCopies(connection, plan.delete, installedObjects(store.inventory))
      : neededForRollback(plan.delete, waveOnTrial);
  if (needed.length === 0) return executePrune(target, plan);

  const neededKeys = new Set(needed.map(({ key }) => key));
  const isNeeded = (object: InventoryObject): boolean => neededKeys.has(objectKey(object));
  await store.update((object) => (isNeeded(object) ? { ...object, awaitsWorkload: true } : object));
  const later = plan.delete.filter(isNeeded);
  const unneeded = plan.delete.filter((object) => !isNeeded(object));
  const wait = await executePrune(target, { ...plan, delete: unneeded, later });
  if (wait) return wait;

  // A rollout does not wait for these two reasons: it goes by the workloads' health.
  const reason = waveOnTrial === undefined ? 'WaitingForWorkload' : 'WaitingForRollout';
  return {
    ...newProblem(reason, firstFew(needed.map(({ message }) => message))),
    plan: { ...plan, delete: later, protected: [] },
    retry: needed.some(({ isUnknown }) => isUnknown) ? 'backoff' : undefined,
  };
}

function delay(message: string, requeueAfter: number, reported: PruneWait | undefined): PruneWait {
  const wait: PruneWait = reported ?? newProblem('Pruning', message);
  return { ...wait, requeueAfter };
}

/** A prune may take several reconciles, and the rest of it has another digest. So the objects carry the approval. */
async function storeApproval(store: InventoryStore, objects: readonly InventoryObject[]): Promise<void> {
  const approved = new Set(objects.map(objectKey));
  await store.update((object) => (approved.has(objectKey(object)) ? { ...object, approved: true } : object));
}

async function orphanDropped(target: ClusterTarget, change: Omit<ChangeSetEntry, 'object'>): Promise<void> {
  const dropped = droppedObjects(target.store.inventory);
  await orphanObjects(target, dropped);
  await target.store.update((object) => (object.dropped ? [] : object));
  await forgetReleases(target);
  for (const object of dropped) target.changes.push({ ...change, object });
}

/** Stores what the guard compares the next prune with. */
async function storeBaseline(store: InventoryStore, emptyInputs: string[]): Promise<void> {
  const { inventory } = store;
  if (inventory) await store.save({ ...inventory, ...pruneBaseline(inventory, inventory.objects, emptyInputs) });
}
