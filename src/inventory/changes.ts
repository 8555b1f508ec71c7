import type { NamespacedName } from '../api/object.js';
import { INVENTORY_FORMAT, type Inventory, type InventoryEntry, type InventoryObject } from '../api/inventory.js';
import { entriesOf, sameEntry, strategyOf, type EntryId, type SetSpec, type Strategy } from '../api/set.js';
import type { Rendered } from '../render/job.js';
import type { Origin } from '../apply/ownership.js';
import { byObjectKey, objectKey, type PlacedObject } from './objects.js';

/** What one set wants on one cluster. */
export interface DesiredState {
  set: NamespacedName;
  cluster: NamespacedName;
  /** The binding's annotation of this name. */
  installation?: string;
  strategy: Strategy;
  revision: string;
  takeOverFrom?: string[];
  /** The sources and `valuesFrom` objects that have no content. */
  emptyInputs?: string[];
  /** All that the spec lists. */
  listed: EntryId[];
  /** Those that were rendered. ApplyOnce renders only what it has yet to apply. */
  entries: Rendered['entries'];
  objects: PlacedObject[];
  releases: Rendered['releases'];
}

export interface Changes {
  wanted: DesiredState;
  /** The inventory, with what the set no longer wants marked as dropped. */
  base: Inventory;
  /** The entries that this pass is about. */
  open: Rendered['entries'];
  /** The objects that the cluster does not have as they are wanted. */
  due: PlacedObject[];
}

/** An object that is known to be in the cluster now. */
export interface Applied {
  uid: string;
  fields?: string;
  /** Absent: the write showed nothing new about it. */
  origin?: Origin;
}

/** The part of `DesiredState` that is the spec's. */
export function wantedBy(spec: SetSpec): Pick<DesiredState, 'strategy' | 'listed' | 'takeOverFrom'> {
  return { strategy: strategyOf(spec), listed: entriesOf(spec), takeOverFrom: spec.takeOverFrom };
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

export function planChanges(inventory: Inventory | undefined, wanted: DesiredState): Changes {
  const { set, cluster, installation, strategy, takeOverFrom } = wanted;
  const once = strategy === 'ApplyOnce';
  const edited = once ? afterOnceEdits(inventory, wanted.listed) : afterEdits(inventory, wanted);
  const objects = inventory?.installation === installation ? edited : afterLettingGo(edited, once);
  const { revision, entries = [], releases } = inventory ?? {};
  const identity = { format: INVENTORY_FORMAT, set, cluster, installation } as const;
  const baseline = once ? {} : pruneBaseline(inventory, objects, wanted.emptyInputs);
  const base: Inventory = {
    ...identity,
    ...baseline,
    strategy,
    revision,
    takeOverFrom,
    entries,
    objects,
    releases,
  };
  const recorded = byObjectKey(objects);
  const open = wanted.entries.filter((entry) => !once || !isApplied(inventory, entry));
  const due = wanted.objects.flatMap((object) => {
    const known = recorded.get(objectKey(object));
    const landed = known?.hash !== undefined && known.pending === undefined && !known.dropped;
    if (!once) return landed && known.hash === object.hash && known.claim !== undefined ? [] : [object];
    const entry = object.entries.find((candidate) => open.some((other) => sameEntry(candidate, other)));
    return !entry || (landed && sameEntry(known.entry, entry)) ? [] : [{ ...object, entry }];
  });
  return { wanted, base, open, due };
}

function afterEdits(inventory: Inventory | undefined, wanted: DesiredState): InventoryObject[] {
  const rendered = byObjectKey(wanted.objects);
  return (inventory?.objects ?? []).flatMap((object) => {
    const hash = rendered.get(objectKey(object))?.hash;
    // Nobody looked after the objects while the set only created them. Each is sent again, and none is pruned.
    if (inventory?.strategy === 'ApplyOnce') return hash === undefined ? [] : { ...object, pending: hash };
    if (hash === undefined) return dropped(object);
    // Fields are taken over when an object is written.
    const takesMore = wanted.takeOverFrom?.some((prefix) => !inventory?.takeOverFrom?.includes(prefix));
    return takesMore ? { ...object, pending: hash } : object;
  });
}

/** A set that has let go of the cluster may delete only what Reconcile has looked after since. */
function afterLettingGo(objects: InventoryObject[], once: boolean): InventoryObject[] {
  const wanted = objects.filter((object) => !object.dropped);
  return once ? wanted.map((object) => ({ ...object, claim: undefined })) : wanted;
}

/** What a prune is measured against: the state before the first of `objects` was dropped. */
export function pruneBaseline(
  before: Inventory | undefined,
  objects: readonly InventoryObject[],
  emptyInputs: readonly string[] = [],
): Pick<Inventory, 'emptyInputs' | 'sizeBeforeDrop'> {
  const isPruning = objects.some((object) => object.dropped);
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

/** The inventory of a set that is to delete all of its objects. Should it come back meanwhile, it starts afresh. */
export function uninstalling(inventory: Inventory): Inventory {
  return { ...inventory, revision: undefined, entries: [], objects: inventory.objects.flatMap(dropped) };
}

/** The inventory of a set that leaves its objects behind. */
export function released(inventory: Inventory): Inventory {
  const objects = inventory.objects
    .filter((object) => !object.dropped)
    .map((object) => ({ ...object, claim: undefined }));
  return { ...inventory, released: true, objects };
}

/** The inventory to store before any of `due` is written, so that a crash forgets nothing. */
export function intentOf({ base, open }: Changes, due: readonly PlacedObject[]): Inventory {
  const recorded = byObjectKey(base.objects);
  // Until an object's kind is known, so is neither its scope nor its identity. It will not be written either.
  for (const object of due.filter(({ plural }) => plural !== undefined)) {
    const { uid, hash, fields, claim, foreign, owned } = recorded.get(objectKey(object)) ?? {};
    const pending = object.hash;
    recorded.set(objectKey(object), { ...recordedFrom(object), uid, hash, pending, fields, claim, foreign, owned });
  }
  const touched = entriesIn(due);
  const entries = upserted(base.entries, open, (entry, known) => ({
    ...known,
    kind: entry.kind,
    name: entry.name,
    applied: (known?.applied ?? false) && !touched(entry),
  }));
  return { ...base, entries, objects: [...recorded.values()] };
}

/** An object's part of the inventory after a write. */
export function withApplied(known: InventoryObject, { uid, fields, origin }: Applied): InventoryObject {
  const flags = origin && { foreign: origin === 'found' || undefined, owned: origin === 'owned' || undefined };
  return { ...known, uid, fields, ...flags };
}

/** The inventory after the writes. `landed` is by `objectKey`. */
export function settle(
  { wanted, open, due }: Changes,
  intent: Inventory,
  landed: ReadonlyMap<string, Applied>,
  now: string,
): Inventory {
  const once = wanted.strategy === 'ApplyOnce';
  const objects = intent.objects.map((known) => {
    const landing = landed.get(objectKey(known));
    if (!landing) return known;
    const object = { ...withApplied(known, landing), hash: known.pending, pending: undefined };
    return once && object.foreign ? { ...object, claim: undefined } : object;
  });
  const unwritten = due.filter((object) => !landed.has(objectKey(object)));
  const hasUnwritten = entriesIn(unwritten);
  const unfinished = (entry: EntryId): boolean =>
    hasUnwritten(entry) || (intent.releases ?? []).some((release) => release.run && sameEntry(release.entry, entry));
  const rendersSomething = entriesIn(wanted.objects);
  const entries = upserted(intent.entries, open, (entry, known) => {
    const held = { kind: entry.kind, name: entry.name, applied: false, ...known };
    // An empty source must not use up the one time that ApplyOnce applies it.
    if (unfinished(entry) || (once && !rendersSomething(entry))) return held;
    const lastAppliedTime = held.applied ? held.lastAppliedTime : now;
    return { ...held, applied: true, version: entry.version, lastAppliedTime };
  });
  if (unwritten.length > 0 || open.some(unfinished)) return { ...intent, entries, objects };
  if (once) {
    // What was never created, and has since left its source, is wanted no longer.
    const rest = objects.flatMap((object) => (object.uid === undefined ? dropped(object) : object));
    return { ...intent, entries, objects: rest, revision: open.length > 0 ? wanted.revision : intent.revision };
  }
  const listed = entries.filter((entry) => wanted.listed.some((other) => sameEntry(entry, other)));
  return { ...intent, entries: listed, objects, revision: wanted.revision };
}

function recordedFrom({ apiVersion, kind, namespace, name, entry, expires, sensitive }: PlacedObject): InventoryObject {
  const from = { kind: entry.kind, name: entry.name };
  return { apiVersion, kind, namespace, name, entry: from, expires, sensitive: sensitive || undefined };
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
