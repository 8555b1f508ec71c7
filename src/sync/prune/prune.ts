import type { InventoryObject } from '../../api/inventory.js';
import { isProblem, newProblem } from '../../api/reasons.js';
import { strategyOf } from '../../api/set.js';
import { forgetReleases } from '../../charts/hooks/phases.js';
import { removedReleases } from '../../charts/release/releases.js';
import { droppedObjects, installedObjects, pruneBaseline, type DesiredState } from '../../inventory/delta.js';
import { objectKey } from '../../inventory/objects.js';
import { count, firstFew } from '../../lib/text.js';
import type { Assignment } from '../../rollout/assignments.js';
import type { ChangeSetEntry } from '../../workload/context.js';
import { checkPrune, decidePrune, waitForApproval, type PruneGuard } from '../apply/plan.js';
import { orphanObjects } from '../apply/takeover.js';
import { approveCommand } from '../approvals.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { executePrune, readCandidates } from './delete.js';
import { neededCopies, neededForRollback } from './needed-copies.js';
import { planPrune, type PruneInput, type PrunePlan, type PruneWait } from './plan.js';

const DELAYED_RETRY_MS = 1000;

/** Nothing watches the inventories, so one that cannot be read is polled. */
const UNREADABLE_RETRY_MS = 5000;

/**
 * Deletes or orphans the objects that have left the set. `applied` is absent unless the set is applied in full.
 * Resolves to what is in the way, if anything is.
 */
export async function pruneSet(
  target: ClusterTarget,
  { set, binding }: BindingScope,
  applied: DesiredState | undefined,
  { waveOnTrial }: Assignment,
): Promise<PruneWait | undefined> {
  const { store, cache } = target;
  // ApplyOnce keeps dropped objects in the inventory, for `deletionPolicy: Delete`.
  if (strategyOf(set.spec) === 'ApplyOnce') return undefined;
  const { heldPrune } = binding?.status ?? {};
  const { keep } = store.inventory ?? {};
  const emptyInputs = applied?.emptyInputs ?? [];
  const decision = decidePrune(set.spec, keep, applied, store.inventory);
  if (decision.action === 'delete') {
    const approved = set.status?.deletions?.prunes ?? [];
    const guard = { ...set.spec.deletionGuard, emptyInputs, approved, command: approveCommand(set) };
    const reported = heldPrune && waitForApproval(heldPrune, guard);
    const split = droppedObjects(store.inventory).length > 0 ? await target.peers.checkCommits() : undefined;
    const hold = split ?? (await deleteDropped(target, { keep: keep?.objects, guard, reported, waveOnTrial }));
    if (hold) return hold;
  } else {
    // The grace period starts again.
    cache.waited('prune', []);
    if (decision.action === 'hold') return decision.wait;
    if ('note' in decision) await orphanDropped(target, decision);
  }
  const { inventory } = store;
  if (inventory) await store.save({ ...inventory, ...pruneBaseline(inventory, inventory.objects, emptyInputs) });
  return undefined;
}

async function orphanDropped(target: ClusterTarget, change: Omit<ChangeSetEntry, 'object'>): Promise<void> {
  const dropped = droppedObjects(target.store.inventory);
  await orphanObjects(target, dropped);
  await target.store.update((object) => (object.dropped ? [] : object));
  await forgetReleases(target);
  for (const object of dropped) target.changes.push({ ...change, object });
}

interface DeleteOptions extends Pick<PruneInput, 'keep' | 'volumes'>, Pick<Assignment, 'waveOnTrial'> {
  guard?: PruneGuard;
  /** The hold in the binding's status. It stays there while the prune is merely delayed. */
  reported?: PruneWait;
}

/** Deletes the dropped objects that nothing protects. Resolves to what is in the way, if anything is. */
export async function deleteDropped(
  target: ClusterTarget,
  { keep, volumes, guard, reported, waveOnTrial }: DeleteOptions,
): Promise<PruneWait | undefined> {
  const { store, cache, peers, connection } = target;
  const dropped = droppedObjects(store.inventory);
  const amount = count(dropped.length, 'object');
  const delayed = (message: string, requeueAfter: number): PruneWait => ({
    ...(reported ?? newProblem('Pruning', message)),
    requeueAfter,
  });
  const graceLeft = target.pruneGraceMs - cache.waited('prune', dropped.map(objectKey));
  if (dropped.length === 0 && removedReleases(store.inventory).length === 0) return undefined;
  if (graceLeft > 0) return delayed(`Deleting ${amount}`, graceLeft);
  if (store.blocksDeletes) {
    const message = "Nothing is deleted for now, since someone else has changed the set's inventory";
    return { ...newProblem('PruneHeld', message), requeueAfter: DELAYED_RETRY_MS };
  }

  // The other sets are rendered only here, and outside the lock, since that may take a chart's download.
  const wanted = await peers.desiredObjects(target);
  const [wantedByPeers, peerProblem] = isProblem(wanted) ? [[], wanted] : [wanted];
  return target.state.withClusterLock(async () => {
    const [inventories, candidates] = await Promise.all([store.readPeers(), readCandidates(connection, dropped)]);
    if (isProblem(candidates)) return peerProblem ?? candidates;
    const planned = planPrune(candidates, {
      manager: target.policy.manager,
      own: store.inventory?.objects.filter((object) => !object.dropped) ?? [],
      peers: inventories,
      wantedByPeers,
      keep,
      volumes,
      recordedSince: store.createdAt,
    });
    const stale = await peers.checkStale();
    if (stale) return delayed(`Prune of ${amount} delayed: ${stale}`, DELAYED_RETRY_MS);
    const { wait: hold, isApproved } = checkPrune(planned, store.inventory, { peerProblem, guard });
    const requeueAfter = inventories.unreadable.length > 0 ? UNREADABLE_RETRY_MS : undefined;
    if (hold) return { ...hold, plan: planned, requeueAfter };
    // Store the approval, since a prune may take several reconciles and the rest of it has another digest.
    const approved = new Set(isApproved ? planned.delete.map(objectKey) : []);
    await store.update((object) => (approved.has(objectKey(object)) ? { ...object, approved: true } : object));
    return deleteUnneeded(target, planned, waveOnTrial);
  });
}

/** Carries out a plan, except for what a workload or a rollback may still need. That holds up no other deletion. */
async function deleteUnneeded(
  target: ClusterTarget,
  planned: PrunePlan,
  waveOnTrial: string | undefined,
): Promise<PruneWait | undefined> {
  const { store, connection } = target;
  const needed =
    waveOnTrial === undefined
      ? await neededCopies(connection, planned.delete, installedObjects(store.inventory))
      : neededForRollback(planned.delete, waveOnTrial);
  if (needed.length === 0) return executePrune(target, planned);
  const keys = new Set(needed.map(({ key }) => key));
  const isNeeded = (object: InventoryObject): boolean => keys.has(objectKey(object));
  await store.update((object) => (isNeeded(object) ? { ...object, awaitsWorkload: true } : object));
  const later = planned.delete.filter(isNeeded);
  const hold = await executePrune(target, {
    ...planned,
    delete: planned.delete.filter((object) => !isNeeded(object)),
    later,
  });
  // A rollout does not wait for these reasons: it goes by the workloads' health.
  return (
    hold ?? {
      ...newProblem(
        waveOnTrial === undefined ? 'WaitingForWorkload' : 'WaitingForRollout',
        firstFew(needed.map(({ message }) => message)),
      ),
      plan: { ...planned, delete: later, protected: [] },
      retry: needed.some(({ isUnknown }) => isUnknown) ? 'backoff' : undefined,
    }
  );
}
