// An object that cannot go back to earlier content is left as it is, so that the rest of the set can. Its `hash` stays
// that of what the cluster has, which repairs write, and `left` has the content that it was refused.
import type { Inventory } from '../api/inventory.js';
import { installedObjects, type Delta } from './delta.js';
import { objectKey, type ObjectProblem } from './objects.js';

/**
 * Whether a rollback is taking the cluster back from another revision, of which it has all or a part. A rollout also
 * calls it a rollback when the cluster never left, and a refused change to its own inputs must not pass as one.
 */
export function isGoingBack({ desired, base }: Delta): boolean {
  return Boolean(desired.isRollback) && (base.revision !== desired.revision || base.isBetweenRevisions === true);
}

/** The inventory with each of these objects no longer pending, but left. */
export function withLeftObjects(inventory: Inventory, refusals: readonly ObjectProblem[]): Inventory {
  const byKey = new Map(refusals.map((refusal) => [objectKey(refusal.object), refusal]));
  const objects = inventory.objects.map((object) => {
    const refusal = byKey.get(objectKey(object));
    if (!refusal) return object;
    return { ...object, pending: undefined, left: { wanted: refusal.object.hash, why: refusal.message } };
  });
  return { ...inventory, objects };
}

/** A sentence for each object that could not go back. */
export function describeLeftObjects(inventory: Inventory | undefined): string[] {
  return installedObjects(inventory)
    .map(({ left }) => left)
    .filter((left) => left !== undefined)
    .map(({ why }) => `What cannot go back is left as it is: ${why}`);
}
