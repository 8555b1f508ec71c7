import type { DeletionGuard, HeldPrune } from '../../api/deletion-guard.js';
import { amountOf } from '../../api/fields.js';
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { digestOf } from '../../api/json.js';
import { describeObject } from '../../api/object.js';
import { count, firstFew } from '../../api/reasons.js';

/** What decides whether a prune needs an approval. */
export interface PruneLimits extends Pick<DeletionGuard, 'maxObjects'> {
  /** The sources and `valuesFrom` objects that have no content now. */
  emptyInputs: readonly string[];
}

const NAMED = 10;

/** The hold on deleting `objects`, if that needs an approval which it does not have. */
export function pruneToApprove(
  inventory: Inventory,
  objects: readonly InventoryObject[],
  { maxObjects, emptyInputs }: PruneLimits,
): Omit<HeldPrune, 'since'> | undefined {
  const open = objects.filter(({ approved }) => !approved);
  if (open.length === 0) return undefined;
  const emptied = newlyEmpty(inventory, emptyInputs);
  const size = inventory.sizeBeforeDrop ?? inventory.objects.length;
  const isOver = maxObjects !== undefined && open.length > amountOf(maxObjects, size);
  if (!emptied && !isOver) return undefined;
  return {
    digest: digestOf(open.map(({ uid }) => uid ?? '').sort()),
    cause: emptied ?? `deletionGuard.maxObjects is ${maxObjects}`,
    objects: `${open.length} of ${count(size, 'object')}: ${firstFew(open.map(describeObject), NAMED)}`,
  };
}

/** Says which inputs had content before the inventory's objects were dropped and have none now, if any. */
export function newlyEmpty(inventory: Inventory | undefined, emptyInputs: readonly string[]): string | undefined {
  const emptied = emptyInputs.filter((input) => !inventory?.emptyInputs?.includes(input));
  if (emptied.length === 0) return undefined;
  return `${emptied.join(' and ')} ${emptied.length > 1 ? 'have' : 'has'} become empty`;
}
