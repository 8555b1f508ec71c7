// Decides whether an object in a cluster may have secret values, whatever the set that is compared renders.
import type { Inventory } from '../../api/inventory.js';
import { fieldManager, isOutfitterManager } from '../../api/names.js';
import type { ManagedFields, ObjectMeta } from '../../api/object.js';
import { objectKey, type ObjectId } from '../../inventory/objects.js';

/**
 * Any set may have written a secret, and only its inventory can say that it did not. So orphaned fields count as
 * secret: nothing shows which set left them. `inventories` are the cluster's as they are stored, before any dry run.
 */
export function mayHaveSecrets(
  object: ObjectId,
  { managedFields = [] }: Pick<ObjectMeta, 'managedFields'>,
  inventories: readonly Inventory[],
): boolean {
  const writes = managedFields.filter(({ manager }) => isOutfitterManager(manager));
  return writes.some((write) => !isKnownPublic(object, write, inventories));
}

function isKnownPublic(object: ObjectId, write: ManagedFields, inventories: readonly Inventory[]): boolean {
  const inventory = inventories.find(({ set }) => fieldManager(set) === write.manager);
  const recorded = inventory?.objects.find((other) => objectKey(other) === objectKey(object));
  // With no hash, the set may have taken over another's fields and not yet replaced their values.
  if (recorded?.hash === undefined || recorded.sensitive) return false;
  const isOldCopy = recorded.writtenAt !== undefined && (write.time ?? '') > recorded.writtenAt;
  return !isOldCopy;
}
