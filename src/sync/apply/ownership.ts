// Decides whether an existing object is the set's own, or was there first and must outlive the set.
import { CORE_MANAGER } from '../../api/core-set.js';
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation, FOUND_MANAGER, hasOutfitterManager, isOutfitterManager } from '../../api/names.js';
import type { ManagedFields, ObjectMeta } from '../../api/object.js';
import type { Ownership } from '../../inventory/delta.js';
import { valueAt } from '../../lib/json.js';

/** The tools that a set may take an object over from. */
export interface PriorManagers {
  /** The object's entry was applied by core, and the set has yet to write it. */
  core: boolean;
  isHelm: (manager: string | undefined) => boolean;
  takeOverFrom: readonly string[];
}

type Live = Pick<ObjectMeta, 'annotations' | 'managedFields'>;
type Known = Pick<InventoryObject, 'uid' | 'hash' | 'foreign' | 'owned'>;

/** These commands of kubectl change an object and never make one. */
const EDITORS = /^kubectl-(annotate|cordon|drain|edit|label|patch|rollout|scale|set|taint|uncordon)$/;

/** Whether the manager's fields are to become the set's. */
export function isPriorManager(manager: string | undefined, { core, isHelm, takeOverFrom }: PriorManagers): boolean {
  if (manager === undefined || manager === FOUND_MANAGER || isOutfitterManager(manager)) return false;
  return (
    (core && manager === CORE_MANAGER) || isHelm(manager) || takeOverFrom.some((prefix) => manager.startsWith(prefix))
  );
}

/**
 * Whether a prior manager created the object. Helm writes no object but its own. The others may only have changed it, as
 * kubectl does to kubeadm's `coredns`, so they must have been its first writer.
 */
export function isTakenOver(live: Live, priorManagers: PriorManagers): boolean {
  const writers = outsiders(live);
  const taken = writers.filter(({ manager }) => isPriorManager(manager, priorManagers));
  const rest = writers.filter((entry) => !taken.includes(entry) && !EDITORS.test(entry.manager ?? ''));
  return taken.some(
    ({ manager = '', time = '' }) =>
      priorManagers.isHelm(manager) ||
      (!EDITORS.test(manager) && rest.every((other) => (other.time ?? '') > time && !isMaker(other))),
  );
}

/**
 * The ownership of an existing object that the set is about to write. `peers` has it as other sets have recorded it.
 * Undefined: nothing new is known.
 */
export function ownershipOf(
  live: Live,
  recorded: Known | undefined,
  peers: readonly Known[],
  priorManagers: PriorManagers,
): Ownership | undefined {
  if (isTakenOver(live, priorManagers)) return 'owned';
  if (recorded?.foreign || isMarkedFound(live)) return 'found';
  if (recorded?.uid !== undefined || recorded?.hash !== undefined) return undefined;
  if (!hasOutfitterManager(live)) return 'found';
  // A set has written it, and would have marked it first if it had found it. Only an inventory from before the `owned` flag leaves that open.
  const written = peers.filter(({ hash }) => hash !== undefined);
  if (written.length === 0 || written.some(({ owned }) => owned)) return 'owned';
  return written.every(({ foreign }) => foreign) ? 'found' : undefined;
}

/**
 * Whether the object was there before the set. Where an inventory has neither flag, it was if it is older than that
 * inventory, which was made at `recordedSince`, and someone else still has fields in it.
 */
export function wasFound(
  { foreign, owned }: Known,
  live: Live & Pick<ObjectMeta, 'creationTimestamp'>,
  recordedSince: string | undefined,
): boolean {
  if (foreign || isMarkedFound(live)) return true;
  return !owned && live.creationTimestamp < (recordedSince ?? '') && outsiders(live).length > 0;
}

export function isMarkedFound({ annotations }: Live): boolean {
  return annotations?.[Annotation.found] !== undefined;
}

/** An entry has only the time of its manager's last write, but whoever made `data`, `spec` or a selector keeps that field. */
function isMaker({ fieldsV1 = {} }: ManagedFields): boolean {
  const made = Object.keys(fieldsV1).filter(
    (key) => key !== 'f:metadata' && key !== 'f:status' && valueAt(fieldsV1, key, '.'),
  );
  return made.length > 0 || valueAt(fieldsV1, 'f:spec', 'f:selector') !== undefined;
}

/** The writers of the object's content that are not Outfitter. */
function outsiders({ managedFields = [] }: Live): ManagedFields[] {
  return managedFields.filter(
    ({ manager, subresource }) => !subresource && manager !== FOUND_MANAGER && !isOutfitterManager(manager),
  );
}
