import type { NamespacedName } from '../api/object.js';
import { RECORD_FORMAT, type InstallRecord, type RecordedEntry, type RecordedObject } from '../api/record.js';
import { sameEntry, type EntryId, type Strategy } from '../api/set.js';
import type { Rendered } from '../render/job.js';
import { objectKey, type PlacedObject } from './placement.js';

/** What one set wants on one cluster. */
export interface Wanted {
  set: NamespacedName;
  strategy: Strategy;
  revision: string;
  entries: Rendered['entries'];
  objects: PlacedObject[];
}

export interface Changes {
  wanted: Wanted;
  /** The entries that this pass is about. */
  open: Rendered['entries'];
  toWrite: PlacedObject[];
  /** The record to store before any object is written, so that a crash forgets nothing. */
  intent: InstallRecord;
}

/** An object that is known to be in the cluster now. `foreign`: it was there already, and was left alone. */
export interface Landed {
  uid: string;
  foreign: boolean;
}

export function isApplied(record: InstallRecord | undefined, entry: EntryId): boolean {
  return record?.entries.some((recorded) => recorded.applied && sameEntry(recorded, entry)) ?? false;
}

export function planChanges(record: InstallRecord | undefined, wanted: Wanted): Changes {
  const recorded = byKey(record?.objects ?? []);
  const once = wanted.strategy === 'ApplyOnce';
  const open = wanted.entries.filter((entry) => !once || !isApplied(record, entry));
  // Nobody looked after the objects while the set only created them, or while it had let go.
  const trusted = record?.strategy === 'Reconcile' && !record.released;
  const toWrite = wanted.objects.flatMap((object) => {
    const known = recorded.get(objectKey(object));
    if (!once) return trusted && known?.hash === object.hash ? [] : [object];
    const entry = object.entries.find((candidate) => open.some((other) => sameEntry(candidate, other)));
    return !entry || (known?.hash !== undefined && sameEntry(known.entry, entry)) ? [] : [{ ...object, entry }];
  });
  for (const object of toWrite) {
    // Until its kind is known, so is neither its scope nor its identity. It will not be written either.
    if (object.plural === undefined) continue;
    const { uid, foreign } = recorded.get(objectKey(object)) ?? {};
    recorded.set(objectKey(object), { ...recordedFrom(object), uid, foreign });
  }
  const touched = entriesIn(toWrite);
  const entries = upserted(record?.entries ?? [], open, (entry, known) => ({
    ...known,
    kind: entry.kind,
    name: entry.name,
    applied: (known?.applied ?? false) && !touched(entry),
  }));
  const { set, strategy } = wanted;
  const objects = [...recorded.values()];
  const intent: InstallRecord = { format: RECORD_FORMAT, set, strategy, revision: record?.revision, entries, objects };
  return { wanted, open, toWrite, intent };
}

/** The record after the writes. `landed` is by `objectKey`. */
export function settleChanges(changes: Changes, landed: ReadonlyMap<string, Landed>, now: string): InstallRecord {
  const { wanted, open, toWrite, intent } = changes;
  const recorded = byKey(intent.objects);
  for (const object of toWrite) {
    const result = landed.get(objectKey(object));
    if (!result) continue;
    const known = recorded.get(objectKey(object));
    const foreign = known?.uid === result.uid ? known.foreign : result.foreign || undefined;
    recorded.set(objectKey(object), { ...recordedFrom(object), uid: result.uid, hash: object.hash, foreign });
  }
  const unwritten = toWrite.filter((object) => !landed.has(objectKey(object)));
  const unfinished = entriesIn(unwritten);
  const rendersSomething = entriesIn(wanted.objects);
  const once = wanted.strategy === 'ApplyOnce';
  const entries = upserted(intent.entries, open, (entry, known) => {
    const held = { kind: entry.kind, name: entry.name, applied: false, ...known };
    // An empty source must not use up the one time that ApplyOnce applies it.
    if (unfinished(entry) || (once && !rendersSomething(entry))) return held;
    return {
      ...held,
      applied: true,
      version: entry.version,
      lastAppliedTime: held.applied ? held.lastAppliedTime : now,
    };
  });
  const settled = { ...intent, entries, objects: [...recorded.values()] };
  if (unwritten.length > 0) return settled;
  const created = { ...settled, objects: settled.objects.filter(({ uid }) => uid !== undefined) };
  return { ...(once ? created : onlyWanted(settled, wanted)), revision: wanted.revision };
}

/** What the set no longer renders stays in the cluster, and stops being the set's. */
function onlyWanted(record: InstallRecord, wanted: Wanted): InstallRecord {
  const keys = new Set(wanted.objects.map(objectKey));
  return {
    ...record,
    entries: record.entries.filter((entry) => wanted.entries.some((other) => sameEntry(entry, other))),
    objects: record.objects.filter((object) => keys.has(objectKey(object))),
  };
}

function recordedFrom({ apiVersion, kind, namespace, name, entry }: PlacedObject): RecordedObject {
  return { apiVersion, kind, namespace, name, entry: { kind: entry.kind, name: entry.name } };
}

function byKey(objects: readonly RecordedObject[]): Map<string, RecordedObject> {
  return new Map(objects.map((object) => [objectKey(object), object]));
}

/** A test for whether an entry renders any of the objects. */
function entriesIn(objects: readonly PlacedObject[]): (entry: EntryId) => boolean {
  const keys = new Set(objects.flatMap(({ entries }) => entries.map(({ kind, name }) => `${kind}/${name}`)));
  return ({ kind, name }) => keys.has(`${kind}/${name}`);
}

function upserted<T extends EntryId>(
  recorded: readonly RecordedEntry[],
  entries: readonly T[],
  update: (entry: T, known: RecordedEntry | undefined) => RecordedEntry,
): RecordedEntry[] {
  const result = [...recorded];
  for (const entry of entries) {
    const index = result.findIndex((known) => sameEntry(known, entry));
    result[index === -1 ? result.length : index] = update(entry, result[index]);
  }
  return result;
}
