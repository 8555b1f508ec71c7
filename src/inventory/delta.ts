// Compares a set's inventory with what the set wants. commit.ts has what becomes of the inventory around the writes.
import { INVENTORY_FORMAT, type Inventory, type InventoryObject, type InventoryRelease } from '../api/inventory.js';
import type { NamespacedName } from '../api/object.js';
import { sameEntry, type EntryId, type Strategy } from '../api/set.js';
import type { Rendered, RenderedRelease } from '../manifests/job.js';
import { goodDuringChange, type RevisionStanding } from './last-good.js';
import { byObjectKey, objectKey, type PlacedObject } from './objects.js';

/** What one set wants on one cluster. */
export interface DesiredState extends Pick<Rendered, 'notes' | 'unmetPrerequisites'> {
  set: NamespacedName;
  cluster: NamespacedName;
  /** The binding's `installation` annotation. */
  installation?: string;
  strategy: Strategy;
  revision: string;
  takeOverFrom?: string[];
  provides?: string[];
  /** The cluster goes back to the last good revision, so its charts run their rollback hooks. */
  isRollback?: boolean;
  /** How the rollout judges the revision that the cluster has now. Default: `noRollout`. */
  standing?: RevisionStanding;
  /** The sources and `valuesFrom` objects that have no content. */
  emptyInputs?: string[];
  /** `selection`, `sources` and `position` are stored in the inventory as they are. */
  selection?: Inventory['selection'];
  sources?: Inventory['sources'];
  position?: Inventory['position'];
  /** Every entry of `spec.resources`. */
  listed: EntryId[];
  /** The entries that were rendered. ApplyOnce renders only those that it has not applied yet. */
  entries: Rendered['entries'];
  objects: PlacedObject[];
  releases: Rendered['releases'];
}

/** How the inventory differs from the desired state. */
export interface Delta {
  desired: DesiredState;
  /** The inventory, with what the set no longer wants marked as dropped. */
  base: Inventory;
  /** The entries to apply: all of them, or under ApplyOnce those not applied yet. */
  open: Rendered['entries'];
  /** The objects that are new or changed, or whose last write did not finish. */
  toApply: PlacedObject[];
}

export function isEntryApplied(inventory: Inventory | undefined, entry: EntryId): boolean {
  return inventory?.entries.some((recorded) => recorded.applied && sameEntry(recorded, entry)) ?? false;
}

/** Whether the core controller applied any of the entries, before its set was adopted. */
export function isFromCore(inventory: Inventory | undefined, { entries }: { entries: EntryId[] }): boolean {
  if (!inventory) return false;
  return inventory.entries.some((known) => known.fromCore && entries.some((entry) => sameEntry(entry, known)));
}

/** What the set has written to the cluster and still wants there. */
export function installedObjects(inventory: Inventory | undefined): InventoryObject[] {
  if (!inventory || inventory.released) return [];
  const written = inventory.objects.filter(({ hash, dropped }) => hash !== undefined && !dropped);
  // ApplyOnce does not write to an object that it finds.
  return inventory.strategy === 'ApplyOnce' ? written.filter(({ foreign }) => !foreign) : written;
}

/** The objects that have left the set, and are yet to be pruned or orphaned. */
export function droppedObjects(inventory: Inventory | undefined): InventoryObject[] {
  return inventory?.objects.filter((object) => object.dropped) ?? [];
}

export function diffInventory(inventory: Inventory | undefined, desired: DesiredState): Delta {
  const isOnce = desired.strategy === 'ApplyOnce';
  const base = buildBase(inventory, desired);
  const open = desired.entries.filter((entry) => !isOnce || !isEntryApplied(inventory, entry));
  const toApply = isOnce ? objectsToCreate(base, desired.objects, open) : objectsToReconcile(base, desired);

  const { standing = 'noRollout' } = desired;
  // A change to the cluster's own inputs is outside the rollout, and leaves alone what the rollout may go back to.
  const hasRollbackTarget = standing !== 'noRollout' && base.good !== undefined;
  const leavesRevision = base.revision !== desired.revision || (toApply.length > 0 && !hasRollbackTarget);
  if (!leavesRevision) return { desired, base, open, toApply };
  return { desired, base: { ...base, good: goodDuringChange(inventory, standing) }, open, toApply };
}

/** The inventory with the set's present settings, and with what the set no longer wants marked as dropped. */
function buildBase(inventory: Inventory | undefined, desired: DesiredState): Inventory {
  const isOnce = desired.strategy === 'ApplyOnce';
  const edited = isOnce ? afterOnceEdits(inventory, desired.listed) : afterEdits(inventory, desired);
  const wasUnbound = inventory?.installation !== desired.installation;
  const objects = wasUnbound ? afterOrphaning(edited, desired.strategy) : edited;
  const baseline = isOnce ? {} : pruneBaseline(inventory, objects, desired.emptyInputs);
  return {
    format: INVENTORY_FORMAT,
    set: desired.set,
    cluster: desired.cluster,
    installation: desired.installation,
    ...baseline,
    strategy: desired.strategy,
    revision: inventory?.revision,
    isBetweenRevisions: inventory?.isBetweenRevisions,
    takeOverFrom: desired.takeOverFrom,
    provides: desired.provides,
    entries: inventory?.entries ?? [],
    objects,
    releases: retireMovedReleases(inventory?.releases, desired.releases),
    contents: inventory?.contents,
    good: inventory?.good,
    keep: inventory?.keep,
    selection: desired.selection,
    sources: desired.sources,
    position: desired.position,
  };
}

/**
 * Under Reconcile, an object is written unless the set has a claim on it, and has written this very content or has left
 * the object for not taking it.
 */
function objectsToReconcile(base: Inventory, { objects, releases }: DesiredState): PlacedObject[] {
  const upgraded = releases.filter((release) => hasNewInput(base, release));
  const recorded = byObjectKey(base.objects);
  return objects.filter((object) => {
    const known = recorded.get(objectKey(object));
    if (!known || !isWritten(known) || known.claim === undefined) return true;
    // `helm upgrade` creates a Job again that has been deleted, so each upgrade sends the Jobs that may have been.
    const mayBeDeletedJob = object.release !== undefined && known.outcome?.state === 'complete' && !known.expires;
    if (mayBeDeletedJob && upgraded.some(({ entry }) => sameEntry(entry, object.entry))) return true;
    return (known.left?.wanted ?? known.hash) !== object.hash;
  });
}

/** Whether the release's chart or values are not those of its recorded render. */
function hasNewInput({ releases = [] }: Inventory, { entry, input }: RenderedRelease): boolean {
  const render = releases.find((release) => sameEntry(release.entry, entry))?.render;
  return render !== undefined && render.input !== input;
}

/** Under ApplyOnce, an object is written for the first open entry that renders it, unless that entry has written it. */
function objectsToCreate(base: Inventory, objects: readonly PlacedObject[], open: readonly EntryId[]): PlacedObject[] {
  const recorded = byObjectKey(base.objects);
  const toCreate: PlacedObject[] = [];
  for (const object of objects) {
    const entry = object.entries.find((candidate) => open.some((other) => sameEntry(candidate, other)));
    if (!entry) continue;
    const known = recorded.get(objectKey(object));
    const isCreated = known && isWritten(known) && sameEntry(known.entry, entry);
    if (!isCreated) toCreate.push({ ...object, entry });
  }
  return toCreate;
}

/** Whether the object's last write has finished, and the object has not been dropped since. */
function isWritten({ hash, pending, dropped }: InventoryObject): boolean {
  return hash !== undefined && pending === undefined && !dropped;
}

/** The inventory's objects under Reconcile. Those that the set no longer renders are dropped. */
function afterEdits(inventory: Inventory | undefined, desired: DesiredState): InventoryObject[] {
  if (!inventory) return [];
  const rendered = byObjectKey(desired.objects);
  // ApplyOnce ignored drift. So after a change from that strategy, each object is applied again and none is pruned.
  const wasOnce = inventory.strategy === 'ApplyOnce';
  // A new prefix in takeOverFrom takes effect when the object is written.
  const takesOverMore = desired.takeOverFrom?.some((prefix) => !inventory.takeOverFrom?.includes(prefix));
  return inventory.objects
    .map((object) => {
      const hash = rendered.get(objectKey(object))?.hash;
      if (hash === undefined) return wasOnce ? undefined : dropOrForget(object);
      return wasOnce || takesOverMore ? { ...object, pending: hash } : object;
    })
    .filter((object) => object !== undefined);
}

/** The inventory's objects under ApplyOnce. They are dropped when their entry leaves the set, and come back with it. */
function afterOnceEdits(inventory: Inventory | undefined, listed: readonly EntryId[]): InventoryObject[] {
  if (!inventory) return [];
  return inventory.objects
    .map((object) => {
      const isListed = listed.some((entry) => sameEntry(entry, object.entry));
      if (!isListed) return dropOrForget(object);
      const wasApplied = object.hash !== undefined && isEntryApplied(inventory, object.entry);
      return wasApplied ? { ...object, dropped: undefined } : object;
    })
    .filter((object) => object !== undefined);
}

/** A set that orphaned the cluster and came back may delete only what it has reconciled since. */
function afterOrphaning(objects: InventoryObject[], strategy: Strategy): InventoryObject[] {
  const wanted = objects.filter((object) => !object.dropped);
  return strategy === 'ApplyOnce' ? wanted.map((object) => ({ ...object, claim: undefined })) : wanted;
}

/**
 * Marks an object as dropped. Only a claim gives the right to delete, so an object with none is forgotten: the result
 * is undefined.
 */
export function dropOrForget(object: InventoryObject): InventoryObject | undefined {
  const mayDelete = object.claim !== undefined || object.dropped;
  return mayDelete ? { ...object, claim: undefined, dropped: true } : undefined;
}

/** What a prune is measured against: the state before the first of `objects` was dropped. */
export function pruneBaseline(
  before: Inventory | undefined,
  objects: readonly InventoryObject[],
  emptyInputs: readonly string[] = [],
): Pick<Inventory, 'emptyInputs' | 'sizeBeforeDrop'> {
  const isPruning = objects.some((object) => object.dropped && !object.awaitsWorkload);
  const alreadyEmpty = emptyInputs.filter((input) => !isPruning || before?.emptyInputs?.includes(input));
  return {
    emptyInputs: alreadyEmpty.length > 0 ? alreadyEmpty : undefined,
    sizeBeforeDrop: isPruning ? (before?.sizeBeforeDrop ?? before?.objects.length) : undefined,
  };
}

/** The inventory of a set that is to delete all of its objects. If it is bound again meanwhile, it starts afresh. */
export function asUninstalling(inventory: Inventory): Inventory {
  const objects = inventory.objects.map(dropOrForget).filter((object) => object !== undefined);
  return { ...inventory, revision: undefined, good: undefined, entries: [], objects };
}

/** The inventory of a set that leaves its objects behind. */
export function asOrphaned(inventory: Inventory): Inventory {
  const objects = inventory.objects
    .filter((object) => !object.dropped)
    .map((object) => ({ ...object, claim: undefined }));
  return { ...inventory, released: true, good: undefined, objects };
}

/** As for Helm, a release in another namespace is another release. */
export function hasMoved({ render }: InventoryRelease, namespace: string): boolean {
  return render !== undefined && render.namespace !== namespace;
}

/**
 * When a chart moves to another namespace, its old release must be uninstalled and a new one installed. But the
 * inventory has one release for each entry, and uninstalls only a release whose entry has left the set. So the old
 * release is retired: it is filed under an entry that the set does not have, which also frees the real entry for the
 * new release.
 */
function retireMovedReleases(
  releases: Inventory['releases'],
  desired: readonly RenderedRelease[],
): Inventory['releases'] {
  return releases?.map((release) => {
    const wanted = desired.filter(({ entry }) => sameEntry(entry, release.entry));
    const isMoved = wanted.some(({ namespace }) => hasMoved(release, namespace));
    return isMoved ? { ...release, entry: retiredEntry(release) } : release;
  });
}

/**
 * The entry of a retired release, such as `cilium in kube-system`. Inventories store this name, so its spelling must
 * stay.
 */
function retiredEntry({ entry, render }: InventoryRelease): EntryId {
  return { ...entry, name: `${entry.name} in ${render?.namespace}` };
}
