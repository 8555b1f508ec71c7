import {
  INVENTORY_FORMAT,
  type Inventory,
  type InventoryEntry,
  type InventoryObject,
  type InventoryRelease,
} from '../api/inventory.js';
import type { NamespacedName } from '../api/object.js';
import { sameEntry, type EntryId, type Strategy } from '../api/set.js';
import type { Rendered, RenderedRelease } from '../manifests/job.js';
import { goodAfterChange, goodDuringChange, type RevisionStanding } from './last-good.js';
import { byObjectKey, objectKey, type PlacedObject } from './objects.js';

/** What one set wants on one cluster. */
export interface DesiredState {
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
  /** That of the revision which the cluster has now. Default: `noRollout`. */
  standing?: RevisionStanding;
  /** The sources and `valuesFrom` objects that have no content. */
  emptyInputs?: string[];
  /** For the inventory's fields of these names. */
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

/** `owned`: the set created the object or took it over. `found`: it was there first, and outlives the set. */
export type Ownership = 'owned' | 'found';

/** An object that a write has shown to be in the cluster. */
export interface Applied {
  uid: string;
  fields?: string;
  writtenAt?: string;
  /** Absent: the write showed nothing new about it. */
  ownership?: Ownership;
}

export function isApplied(inventory: Inventory | undefined, entry: EntryId): boolean {
  return inventory?.entries.some((recorded) => recorded.applied && sameEntry(recorded, entry)) ?? false;
}

/** What the set has written to the cluster and still wants there. */
export function installedObjects(inventory: Inventory | undefined): InventoryObject[] {
  if (!inventory || inventory.released) return [];
  const once = inventory.strategy === 'ApplyOnce';
  return inventory.objects.filter(({ hash, dropped, foreign }) => hash !== undefined && !dropped && !(once && foreign));
}

/** The objects that have left the set, and are yet to be pruned or orphaned. */
export function droppedObjects(inventory: Inventory | undefined): InventoryObject[] {
  return inventory?.objects.filter((object) => object.dropped) ?? [];
}

export function diffInventory(inventory: Inventory | undefined, desired: DesiredState): Delta {
  const { set, cluster, installation, strategy, takeOverFrom, provides, sources, position } = desired;
  const once = strategy === 'ApplyOnce';
  const edited = once ? afterOnceEdits(inventory, desired.listed) : afterEdits(inventory, desired);
  const objects = inventory?.installation === installation ? edited : afterOrphaning(edited, once);
  const { revision, entries = [], contents, good, keep } = inventory ?? {};
  const releases = afterMoves(inventory?.releases, desired.releases);
  const identity = { format: INVENTORY_FORMAT, set, cluster, installation } as const;
  const baseline = once ? {} : pruneBaseline(inventory, objects, desired.emptyInputs);
  const base: Inventory = {
    ...identity,
    ...baseline,
    strategy,
    revision,
    takeOverFrom,
    provides,
    entries,
    objects,
    releases,
    contents,
    good,
    keep,
    sources,
    position,
  };
  const recorded = byObjectKey(objects);
  const open = desired.entries.filter((entry) => !once || !isApplied(inventory, entry));
  const toApply = desired.objects.flatMap((object) => {
    const known = recorded.get(objectKey(object));
    const applied = known?.hash !== undefined && known.pending === undefined && !known.dropped;
    if (!once) return applied && known.hash === object.hash && known.claim !== undefined ? [] : [object];
    const entry = object.entries.find((candidate) => open.some((other) => sameEntry(candidate, other)));
    return !entry || (applied && sameEntry(known.entry, entry)) ? [] : [{ ...object, entry }];
  });
  const { standing = 'noRollout' } = desired;
  // A change to the cluster's own inputs is outside the rollout, and leaves what the rollout may go back to.
  const isLeaving = revision !== desired.revision || (toApply.length > 0 && (standing === 'noRollout' || !good));
  return { desired, base: isLeaving ? { ...base, good: goodDuringChange(inventory, standing) } : base, open, toApply };
}

function afterEdits(inventory: Inventory | undefined, desired: DesiredState): InventoryObject[] {
  const rendered = byObjectKey(desired.objects);
  return (inventory?.objects ?? []).flatMap((object) => {
    const hash = rendered.get(objectKey(object))?.hash;
    // The strategy has changed from ApplyOnce, which ignored drift. Apply each object again, and prune none.
    if (inventory?.strategy === 'ApplyOnce') return hash === undefined ? [] : { ...object, pending: hash };
    if (hash === undefined) return dropped(object);
    // A new prefix in takeOverFrom takes effect when the object is written.
    const takesMore = desired.takeOverFrom?.some((prefix) => !inventory?.takeOverFrom?.includes(prefix));
    return takesMore ? { ...object, pending: hash } : object;
  });
}

/** A set that orphaned the cluster and came back may delete only what it has reconciled since. */
function afterOrphaning(objects: InventoryObject[], once: boolean): InventoryObject[] {
  const desired = objects.filter((object) => !object.dropped);
  return once ? desired.map((object) => ({ ...object, claim: undefined })) : desired;
}

/** What a prune is measured against: the state before the first of `objects` was dropped. */
export function pruneBaseline(
  before: Inventory | undefined,
  objects: readonly InventoryObject[],
  emptyInputs: readonly string[] = [],
): Pick<Inventory, 'emptyInputs' | 'sizeBeforeDrop'> {
  const isPruning = objects.some((object) => object.dropped && !object.awaitsWorkload);
  const known = emptyInputs.filter((input) => !isPruning || before?.emptyInputs?.includes(input));
  return {
    emptyInputs: known.length > 0 ? known : undefined,
    sizeBeforeDrop: isPruning ? (before?.sizeBeforeDrop ?? before?.objects.length) : undefined,
  };
}

function afterOnceEdits(inventory: Inventory | undefined, listed: readonly EntryId[]): InventoryObject[] {
  return (inventory?.objects ?? []).flatMap((object) => {
    if (!listed.some((entry) => sameEntry(entry, object.entry))) return dropped(object);
    return object.hash !== undefined && isApplied(inventory, object.entry) ? { ...object, dropped: undefined } : object;
  });
}

/** Only a claim gives the right to delete. An object that the set has none on is forgotten. */
function dropped(object: InventoryObject): InventoryObject[] {
  return object.claim !== undefined || object.dropped ? [{ ...object, claim: undefined, dropped: true }] : [];
}

/** The inventory of a set that is to delete all of its objects. If it is bound again meanwhile, it starts afresh. */
export function uninstalling(inventory: Inventory): Inventory {
  return {
    ...inventory,
    revision: undefined,
    good: undefined,
    entries: [],
    objects: inventory.objects.flatMap(dropped),
  };
}

/** The inventory of a set that leaves its objects behind. */
export function orphaned(inventory: Inventory): Inventory {
  const objects = inventory.objects
    .filter((object) => !object.dropped)
    .map((object) => ({ ...object, claim: undefined }));
  return { ...inventory, released: true, good: undefined, objects };
}

/** The inventory to store before any of `objects` is written, so that a crash forgets nothing. */
export function writeAheadOf({ base, open }: Delta, objects: readonly PlacedObject[]): Inventory {
  const recorded = byObjectKey(base.objects);
  // An object whose kind is not served has no known scope, so it can be neither recorded nor written.
  for (const object of objects.filter(({ plural }) => plural !== undefined)) {
    const { uid, hash, fields, writtenAt, claim, foreign, owned, renewed } = recorded.get(objectKey(object)) ?? {};
    const pending = object.hash;
    recorded.set(objectKey(object), {
      ...recordedFrom(object),
      uid,
      hash,
      pending,
      fields,
      writtenAt,
      claim,
      foreign,
      owned,
      renewed: object.renew || renewed || undefined,
    });
  }
  const touched = entriesIn(objects);
  const entries = upserted(base.entries, open, (entry, known) => ({
    ...known,
    kind: entry.kind,
    name: entry.name,
    applied: (known?.applied ?? false) && !touched(entry),
  }));
  return { ...base, entries, objects: [...recorded.values()] };
}

/** An object's part of the inventory after a write. */
export function withApplied(known: InventoryObject, { uid, fields, writtenAt, ownership }: Applied): InventoryObject {
  const flags = ownership && { foreign: ownership === 'found' || undefined, owned: ownership === 'owned' || undefined };
  return { ...known, uid, fields, writtenAt, ...flags };
}

/** The inventory after the writes. `applied` is by `objectKey`. */
export function commitInventory(
  { desired, base, open, toApply }: Delta,
  writeAhead: Inventory,
  applied: ReadonlyMap<string, Applied>,
  now: string,
): Inventory {
  const once = desired.strategy === 'ApplyOnce';
  const before = byObjectKey(base.objects);
  const committed = writeAhead.objects.map((known) => {
    const result = applied.get(objectKey(known));
    if (!result) return { ...known, renewed: before.get(objectKey(known))?.renewed };
    const object = { ...withApplied(known, result), hash: known.pending, pending: undefined };
    return once && object.foreign ? { ...object, claim: undefined } : object;
  });
  const unwritten = toApply.filter((object) => !applied.has(objectKey(object)));
  const hasUnwritten = entriesIn(unwritten);
  const unfinished = (entry: EntryId): boolean =>
    hasUnwritten(entry) ||
    (writeAhead.releases ?? []).some((release) => release.run && sameEntry(release.entry, entry));
  const rendersSomething = entriesIn(desired.objects);
  const entries = upserted(writeAhead.entries, open, (entry, known) => {
    const held = { kind: entry.kind, name: entry.name, applied: false, ...known };
    // An empty source must not use up the one time that ApplyOnce applies it.
    if (unfinished(entry) || (once && !rendersSomething(entry))) return held;
    const lastAppliedTime = held.applied ? held.lastAppliedTime : now;
    return { ...held, applied: true, version: entry.version, lastAppliedTime };
  });
  const releases = writeAhead.releases?.map((one) => (unfinished(one.entry) ? one : { ...one, previous: undefined }));
  const objects = committed.map((object) => (unfinished(object.entry) ? object : { ...object, renewed: undefined }));
  const written = { ...writeAhead, entries, objects, releases };
  if (unwritten.length > 0 || open.some(unfinished)) return written;
  if (once) {
    // Drop an object that was never created and has since left its source.
    const rest = objects.flatMap((object) => (object.uid === undefined ? dropped(object) : object));
    const { revision } = open.length > 0 ? desired : writeAhead;
    return { ...written, objects: rest, revision };
  }
  const listed = entries.filter((entry) => desired.listed.some((other) => sameEntry(entry, other)));
  const good = goodAfterChange(written.good, desired.revision, desired.standing ?? 'noRollout');
  return { ...written, entries: listed, revision: desired.revision, good };
}

function recordedFrom({
  apiVersion,
  kind,
  namespace,
  name,
  entry,
  expires,
  sensitive,
  anonymous,
}: PlacedObject): InventoryObject {
  const from = { kind: entry.kind, name: entry.name };
  return { apiVersion, kind, namespace, name, entry: from, expires, sensitive: sensitive || undefined, anonymous };
}

/** A test for whether an entry renders any of the objects. */
function entriesIn(objects: readonly PlacedObject[]): (entry: EntryId) => boolean {
  const keys = new Set(objects.flatMap(({ entries }) => entries.map(({ kind, name }) => `${kind}/${name}`)));
  return ({ kind, name }) => keys.has(`${kind}/${name}`);
}

function upserted<T extends EntryId>(
  recorded: readonly InventoryEntry[],
  entries: readonly T[],
  update: (entry: T, known: InventoryEntry | undefined) => InventoryEntry,
): InventoryEntry[] {
  const result = [...recorded];
  for (const entry of entries) {
    const index = result.findIndex((known) => sameEntry(known, entry));
    result[index === -1 ? result.length : index] = update(entry, result[index]);
  }
  return result;
}

export function isFromCore(inventory: Inventory | undefined, { entries }: { entries: EntryId[] }): boolean {
  return (
    inventory?.entries.some((known) => known.fromCore && entries.some((entry) => sameEntry(entry, known))) ?? false
  );
}

/** As for Helm, a release in another namespace is another release. */
export function hasMoved({ render }: InventoryRelease, namespace: string): boolean {
  return render !== undefined && render.namespace !== namespace;
}

/** Gives each release that has moved an entry which the set does not have, so that it is uninstalled like a removed one. */
export function afterMoves(
  releases: Inventory['releases'],
  desired: readonly RenderedRelease[],
): Inventory['releases'] {
  return releases?.map((release) => {
    const { entry, render } = release;
    const isMoved = desired.some((one) => sameEntry(one.entry, entry) && hasMoved(release, one.namespace));
    return isMoved ? { ...release, entry: { ...entry, name: `${entry.name} in ${render?.namespace}` } } : release;
  });
}
