import type { HeldPrune } from '../api/deletion-guard.js';
import { describeObject } from '../api/object.js';
import { count, firstFew, type Problem } from '../api/reasons.js';
import { strategyOf } from '../api/set.js';
import { deleteDropped, droppedObjects, releaseDropped, type PruneGate } from '../apply/prune/delete.js';
import type { ApplyContext } from '../apply/context.js';
import type { PruneHold } from '../controllers/binding/status.js';
import { pruneBaseline } from '../inventory/changes.js';
import { objectKey, type PlacedObject } from '../inventory/objects.js';
import { newlyEmpty, pruneToApprove } from '../apply/prune/approval.js';
import { approveCommand } from '../fleet/uninstall-holds.js';
import type { BindingScope } from '../controllers/binding/scope.js';

/** What the pass has applied. */
export interface PruneBasis {
  problem?: Problem;
  objects: PlacedObject[];
  emptyInputs: string[];
}

/** Deletes or lets go of what the set no longer renders. Resolves to what stands in the way, if anything does. */
export async function prune(
  errand: BindingScope,
  visit: ApplyContext,
  basis: PruneBasis,
): Promise<PruneHold | undefined> {
  // ApplyOnce keeps what it dropped in the inventory, for `deletionPolicy: Delete`.
  if (strategyOf(errand.set.spec) === 'ApplyOnce') return undefined;
  const hold = await dealWithDropped(errand, visit, basis);
  const { inventory } = visit.store;
  if (inventory && !hold)
    await visit.store.save({ ...inventory, ...pruneBaseline(inventory, inventory.objects, basis.emptyInputs) });
  return hold;
}

async function dealWithDropped(
  errand: BindingScope,
  visit: ApplyContext,
  basis: PruneBasis,
): Promise<PruneHold | undefined> {
  const { problem, objects, emptyInputs } = basis;
  const { set, binding } = errand;
  if (!problem && !set.spec.prune) return releaseDropped(visit).then(() => undefined);
  if (!problem && binding.status?.keep?.dropped) return keepDropped(visit).then(() => undefined);
  if (!problem && objects.length > 0) return deleteDropped(visit, gateFor(errand, visit, emptyInputs));
  visit.memory.waited('prune', []);
  if (problem) return { reason: 'PruneHeld', message: 'Nothing is pruned until the set is applied in full' };
  const left = droppedObjects(visit).length;
  if (left === 0) return undefined;
  const message = `The set renders no objects for this cluster, so its ${count(left, 'earlier object')} will not be pruned or repaired`;
  const emptied = newlyEmpty(visit.store.inventory, emptyInputs);
  return emptied
    ? { reason: 'NothingRendered', message: `${message}. ${emptied}: restore that, or delete the set`, isMistake: true }
    : { reason: 'NothingRendered', message };
}

async function keepDropped(visit: ApplyContext): Promise<void> {
  const names = droppedObjects(visit).map(describeObject);
  await releaseDropped(visit);
  const message = `Kept ${firstFew(names, 10)}: prune was off at some time while this cluster was behind`;
  if (names.length > 0) visit.notify({ type: 'Normal', reason: 'PruneSkipped', message });
}

function gateFor({ set, binding }: BindingScope, { store }: ApplyContext, emptyInputs: string[]): PruneGate {
  const isApproved = ({ digest }: Pick<HeldPrune, 'digest'>): boolean =>
    set.status?.deletions?.prunes?.includes(digest) ?? false;
  const holdOf = (held: Omit<HeldPrune, 'since'>): PruneHold => ({
    reason: 'WaitingForApproval',
    message: `Held, since ${held.cause}. Undo the change, or run: ${approveCommand(set)}. It would delete ${held.objects}`,
    held,
  });
  const before = binding.status?.heldPrune;
  return {
    standing: before && holdOf(before),
    async check(doomed) {
      const held =
        store.inventory && pruneToApprove(store.inventory, doomed, { ...set.spec.deletionGuard, emptyInputs });
      if (!held || !isApproved(held)) return held && holdOf(held);
      // A prune may take several passes, and what is left of it has another digest.
      const keys = new Set(doomed.map(objectKey));
      await store.update((object) => (keys.has(objectKey(object)) ? { ...object, approved: true } : object));
      return undefined;
    },
  };
}
