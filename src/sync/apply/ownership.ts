// Decides whether an existing object is the set's own, or was there first and must outlive the set.
import { CORE_MANAGER } from '../../api/core-set.js';
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation, FOUND_MANAGER, hasOutfitterManager, isOutfitterManager } from '../../api/names.js';
import type { ManagedFields, ObjectMeta } from '../../api/object.js';
import type { Ownership } from '../../inventory/commit.js';
import { valueAt } from '../../lib/json.js';

/** The tools that a set may take an object over from. */
export interface PriorManagers {
  /** The object's entry was applied by core, and the set has yet to write it. */
  core: boolean;
  isHelm: (manager: string | undefined) => boolean;
  takeOverFrom: readonly string[];
}

type LiveMetadata = Pick<ObjectMeta, 'annotations' | 'managedFields'>;
type RecordedOwnership = Pick<InventoryObject, 'uid' | 'hash' | 'foreign' | 'owned'>;

/** These commands of kubectl change an object and never make one. */
const EDITORS = /^kubectl-(annotate|cordon|drain|edit|label|patch|rollout|scale|set|taint|uncordon)$/;

/** Whether the manager's fields are to become the set's. */
export function isPriorManager(manager: string | undefined, { core, isHelm, takeOverFrom }: PriorManagers): boolean {
  if (manager === undefined || manager === FOUND_MANAGER || isOutfitterManager(manager)) return false;
  if (core && manager === CORE_MANAGER) return true;
  return isHelm(manager) || takeOverFrom.some((prefix) => manager.startsWith(prefix));
}

/**
 * Whether a prior manager created the object. Helm writes no object but its own. The others may only have changed it,
 * as kubectl does to kubeadm's `coredns`, so they must have been its first writer.
 */
function isTakenOver(live: LiveMetadata, priorManagers: PriorManagers): boolean {
  const writers = outsiders(live);
  const prior = writers.filter(({ manager }) => isPriorManager(manager, priorManagers));
  const otherCreators = writers.filter((entry) => !prior.includes(entry) && !isEditor(entry));
  const wroteFirst = ({ time = '' }: ManagedFields): boolean =>
    otherCreators.every((other) => (other.time ?? '') > time && !isMaker(other));
  return prior.some((entry) => priorManagers.isHelm(entry.manager) || (!isEditor(entry) && wroteFirst(entry)));
}

/**
 * Decides on the ownership of an existing object that the set is about to write. `peers` is the object as other sets
 * have recorded it. Returns undefined if nothing new is known.
 */
export function decideOwnership(
  live: LiveMetadata,
  recorded: RecordedOwnership | undefined,
  peers: readonly RecordedOwnership[],
  priorManagers: PriorManagers,
): Ownership | undefined {
  if (isTakenOver(live, priorManagers)) return 'owned';
  if (recorded?.foreign || isMarkedFound(live)) return 'found';
  if (recorded?.uid !== undefined || recorded?.hash !== undefined) return undefined;
  if (!hasOutfitterManager(live)) return 'found';
  // A set has written the object, and would have marked it first if it had found it. Only an inventory from before the
  // `owned` flag leaves that open.
  const written = peers.filter(({ hash }) => hash !== undefined);
  if (written.length === 0 || written.some(({ owned }) => owned)) return 'owned';
  return written.every(({ foreign }) => foreign) ? 'found' : undefined;
}

/**
 * Whether the object was there before the set. An early inventory has neither flag. The object then counts as found if
 * it is older than that inventory, which was made at `recordedSince`, and someone else still has fields in it.
 */
export function wasFound(
  { foreign, owned }: RecordedOwnership,
  live: LiveMetadata & Pick<ObjectMeta, 'creationTimestamp'>,
  recordedSince: string | undefined,
): boolean {
  if (foreign || isMarkedFound(live)) return true;
  return !owned && live.creationTimestamp < (recordedSince ?? '') && outsiders(live).length > 0;
}

export function isMarkedFound({ annotations }: LiveMetadata): boolean {
  return annotations?.[Annotation.found] !== undefined;
}

function isEditor({ manager = '' }: ManagedFields): boolean {
  return EDITORS.test(manager);
}

/**
 * Whether the entry's manager made the object. An entry has only the time of its manager's last write, but whoever made
 * `data`, `spec` or a selector still owns that field.
 */
function isMaker({ fieldsV1 = {} }: ManagedFields): boolean {
  const made = Object.keys(fieldsV1).filter(
    (key) => key !== 'f:metadata' && key !== 'f:status' && valueAt(fieldsV1, key, '.'),
  );
  return made.length > 0 || valueAt(fieldsV1, 'f:spec', 'f:selector') !== undefined;
}

/** The writers of the object's content that are not Outfitter. */
function outsiders({ managedFields = [] }: LiveMetadata): ManagedFields[] {
  return managedFields.filter(
    ({ manager, subresource }) => !subresource && manager !== FOUND_MANAGER && !isOutfitterManager(manager),
  );
}
