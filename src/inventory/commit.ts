// The inventory is stored twice around a set's writes. The write-ahead names every object that may be written, so that
// a crash forgets none. The commit then records what was written.
import type { Inventory, InventoryEntry, InventoryObject, JobOutcome } from '../api/inventory.js';
import { sameEntry, type EntryId } from '../api/set.js';
import { dropOrForget, type Delta } from './delta.js';
import { goodAfterChange } from './last-good.js';
import { byObjectKey, objectKey, type PlacedObject } from './objects.js';

/** `owned`: the set created the object or took it over. `found`: it was there first, and outlives the set. */
export type Ownership = 'owned' | 'found';

/** An object that a write has shown to be in the cluster. */
export interface Applied {
  uid: string;
  fields?: string;
  writtenAt?: string;
  /** The ownership is given only if the write showed something new about it. */
  ownership?: Ownership;
  /** For a Job that was written: the TTL that it is yet to get. */
  ttl?: number;
  /** For a Job that has run before, and was not written: how it ended. */
  outcome?: JobOutcome;
}

type EntryTest = (entry: EntryId) => boolean;

/** The inventory to store before any of `objects` is written. */
export function buildWriteAhead({ desired, base, open }: Delta, objects: readonly PlacedObject[]): Inventory {
  const recorded = byObjectKey(base.objects);
  // An object whose kind is not served has no known scope, so it can be neither recorded nor written.
  for (const object of objects.filter(({ plural }) => plural !== undefined)) {
    recorded.set(objectKey(object), asPending(object, recorded.get(objectKey(object))));
  }
  const isTouched = rendersAnyOf(objects);
  const entries = upsertEntries(base.entries, open, (entry, known) => ({
    ...known,
    kind: entry.kind,
    name: entry.name,
    applied: (known?.applied ?? false) && !isTouched(entry),
  }));
  const leavesRevision = objects.length > 0 && base.revision !== undefined && base.revision !== desired.revision;
  const isBetweenRevisions = leavesRevision || base.isBetweenRevisions;
  return { ...base, isBetweenRevisions, entries, objects: [...recorded.values()] };
}

/** The inventory's record of an object that is about to be written. What is known of its last write is preserved. */
function asPending(object: PlacedObject, known: InventoryObject | undefined): InventoryObject {
  return {
    apiVersion: object.apiVersion,
    kind: object.kind,
    namespace: object.namespace,
    name: object.name,
    entry: { kind: object.entry.kind, name: object.entry.name },
    expires: object.expires,
    // The cluster has the earlier values until the write has succeeded.
    sensitive: object.sensitive || known?.sensitive,
    anonymous: object.anonymous,
    uid: known?.uid,
    hash: known?.hash,
    pending: object.hash,
    fields: known?.fields,
    writtenAt: known?.writtenAt,
    outcome: known?.outcome,
    ttl: known?.ttl,
    claim: known?.claim,
    foreign: known?.foreign,
    owned: known?.owned,
    renewed: object.renew ? true : known?.renewed,
  };
}

/** An object's part of the inventory after a write. */
export function withApplied(known: InventoryObject, applied: Applied): InventoryObject {
  const { uid, fields, writtenAt, ownership, ttl, outcome } = applied;
  const written = { ...known, uid, fields, writtenAt, ttl, outcome };
  if (ownership === 'found') return { ...written, foreign: true, owned: undefined };
  if (ownership === 'owned') return { ...written, foreign: undefined, owned: true };
  return written;
}

/** The inventory after the writes. `applied` is by `objectKey`. */
export function commitInventory(
  delta: Delta,
  writeAhead: Inventory,
  applied: ReadonlyMap<string, Applied>,
  now: string,
): Inventory {
  const left = byObjectKey(writeAhead.objects.filter((object) => object.left));
  const unwritten = delta.toApply.filter((object) => !applied.has(objectKey(object)) && !left.has(objectKey(object)));
  const isUnfinished = findUnfinishedEntries(writeAhead, unwritten);
  const entries = commitEntries(delta, writeAhead.entries, isUnfinished, now);

  // `renewed`, `previous` and `attempt` describe a change to a chart, so they end when its entry is finished.
  const objects = commitObjects(delta, writeAhead.objects, applied).map((object) =>
    isUnfinished(object.entry) ? object : { ...object, renewed: undefined },
  );
  const releases = writeAhead.releases?.map((release) => {
    if (isUnfinished(release.entry)) return release;
    return { ...release, render: release.render && { ...release.render, attempt: undefined }, previous: undefined };
  });
  const committed = { ...writeAhead, entries, objects, releases };

  const isComplete = unwritten.length === 0 && !delta.open.some(isUnfinished);
  if (!isComplete) return committed;
  return delta.desired.strategy === 'ApplyOnce'
    ? completeApplyOnce(delta, committed)
    : completeReconcile(delta, committed);
}

/** An entry is unfinished while one of its objects is not written, or its chart's hooks are running. */
function findUnfinishedEntries({ releases = [] }: Inventory, unwritten: readonly PlacedObject[]): EntryTest {
  const hasUnwritten = rendersAnyOf(unwritten);
  return (entry) => hasUnwritten(entry) || releases.some((release) => release.run && sameEntry(release.entry, entry));
}

/** Each object that was written gets the hash that was pending. */
function commitObjects(
  { desired, base }: Delta,
  objects: readonly InventoryObject[],
  applied: ReadonlyMap<string, Applied>,
): InventoryObject[] {
  const before = byObjectKey(base.objects);
  const wanted = byObjectKey(desired.objects);
  return objects.map((known) => {
    const result = applied.get(objectKey(known));
    if (!result) return { ...known, renewed: before.get(objectKey(known))?.renewed };
    const sensitive = (wanted.get(objectKey(known)) ?? known).sensitive || undefined;
    const object = { ...withApplied(known, result), hash: known.pending, pending: undefined, sensitive };
    const wasLeftAlone = desired.strategy === 'ApplyOnce' && object.foreign;
    return wasLeftAlone ? { ...object, claim: undefined } : object;
  });
}

/** Each open entry that is finished is marked as applied. */
function commitEntries(
  { desired, open }: Delta,
  entries: readonly InventoryEntry[],
  isUnfinished: EntryTest,
  now: string,
): InventoryEntry[] {
  const rendersSomething = rendersAnyOf(desired.objects);
  return upsertEntries(entries, open, (entry, known) => {
    const recorded = { kind: entry.kind, name: entry.name, applied: false, ...known };
    if (isUnfinished(entry)) return recorded;
    // An empty source must not use up the one time that ApplyOnce applies it.
    if (desired.strategy === 'ApplyOnce' && !rendersSomething(entry)) return recorded;
    const lastAppliedTime = recorded.applied ? recorded.lastAppliedTime : now;
    return { ...recorded, applied: true, version: entry.version, lastAppliedTime };
  });
}

/** The inventory once ApplyOnce has applied every open entry. The revision changes only if there was one. */
function completeApplyOnce({ desired, open }: Delta, inventory: Inventory): Inventory {
  // An object that still has no UID was never created, and has since left its source.
  const objects = inventory.objects
    .map((object) => (object.uid === undefined ? dropOrForget(object) : object))
    .filter((object) => object !== undefined);
  const revision = open.length > 0 ? desired.revision : inventory.revision;
  return { ...inventory, objects, revision, isBetweenRevisions: undefined };
}

/** The inventory once Reconcile has applied the revision in full. The entries that have left the set are forgotten. */
function completeReconcile({ desired }: Delta, inventory: Inventory): Inventory {
  const entries = inventory.entries.filter((entry) => desired.listed.some((other) => sameEntry(entry, other)));
  const good = goodAfterChange(inventory.good, desired.revision, desired.standing ?? 'noRollout');
  return { ...inventory, entries, revision: desired.revision, isBetweenRevisions: undefined, good };
}

/** A test for whether an entry renders any of the objects. */
function rendersAnyOf(objects: readonly PlacedObject[]): EntryTest {
  const keys = new Set(objects.flatMap(({ entries }) => entries.map(({ kind, name }) => `${kind}/${name}`)));
  return ({ kind, name }) => keys.has(`${kind}/${name}`);
}

/** The recorded entries, with what `update` returns for each of `entries` put in its place, or else appended. */
function upsertEntries<T extends EntryId>(
  recorded: readonly InventoryEntry[],
  entries: readonly T[],
  update: (entry: T, known: InventoryEntry | undefined) => InventoryEntry,
): InventoryEntry[] {
  const result = [...recorded];
  for (const entry of entries) {
    const index = result.findIndex((known) => sameEntry(known, entry));
    if (index === -1) result.push(update(entry, undefined));
    else result[index] = update(entry, result[index]);
  }
  return result;
}
