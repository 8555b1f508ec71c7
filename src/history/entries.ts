// Works out the entries of a binding's `status.history` from what a sync did.
import { HISTORY_LIMITS, type HistoryChange, type VersionChange } from '../api/history.js';
import type { Inventory } from '../api/inventory.js';
import { describeObject, isWorkload } from '../api/object.js';
import { describeEntry, sameEntry, type EntryId } from '../api/set.js';
import type { DesiredState } from '../inventory/delta.js';
import { objectKey } from '../inventory/objects.js';
import { sameJson } from '../lib/json.js';
import { firstFew, namesOf, shorten } from '../lib/text.js';
import { hideValues } from '../manifests/redact.js';
import type { ChangeSet, ChangeSetEntry } from '../workload/context.js';
import type { AppliedInputs, Digests } from './applied-inputs.js';

/** What a cluster has of a set, as its inventory or its binding's status says. */
export interface Installed {
  revision?: string;
  entries: readonly (EntryId & { version?: string; applied?: boolean })[];
}

export interface Sync {
  now: string;
  before: Installed;
  after: Inventory | undefined;
  /** Absent if the set was not applied, as when it cannot be rendered. */
  desired?: Pick<DesiredState, 'revision' | 'entries'>;
  /** All of `desired` is in the cluster. */
  isComplete: boolean;
  /** A new revision counts although nothing was written for it now, as when it only drops objects. */
  hasOtherEffect?: boolean;
  changes: ChangeSet;
  /** Why the cluster was given this revision, if that is not simply the set's newest. */
  assignedBy?: 'rollback' | 'pin';
  inputs?: AppliedInputs;
  /** Those of the last sync that was applied in full, if this process saw it. */
  lastInputs?: AppliedInputs;
  secrets: readonly string[];
}

type Cause = Pick<HistoryChange, 'reason' | 'message'>;

const MAX_TEXT = 512;
const MAX_VERSION = 128;

/** The history after a sync. It is equal to `history` if the sync changed nothing. */
export function historyAfter(history: readonly HistoryChange[], sync: Sync): HistoryChange[] {
  const of = (action: ChangeSetEntry['action']): ChangeSet => sync.changes.filter((one) => one.action === action);
  const all = withPrune(withRepair(withApply(history, sync), of('repair'), sync), of('delete'), sync);
  const kept = new Set([
    ...all.filter(isRepair).slice(-HISTORY_LIMITS.repairs),
    ...all.filter((one) => !isRepair(one)).slice(-HISTORY_LIMITS.changes),
  ]);
  return all.filter((one) => kept.has(one));
}

/** The last change that applied the set, as opposed to a repair or a prune. */
export function lastApply(history: readonly HistoryChange[]): HistoryChange | undefined {
  return history.findLast((one) => !isRepair(one) && one.reason !== 'Prune');
}

function writesIn(changes: ChangeSet): ChangeSet {
  return changes.filter(({ action }) => action === 'create' || action === 'update');
}

/** Workloads come first, since theirs are the changes that restart Pods. */
function objectsOf(changes: ChangeSet, secrets: readonly string[]): Pick<HistoryChange, 'objects' | 'objectCount'> {
  const distinct = [...new Map(changes.map((one) => [objectKey(one.object), one])).values()];
  const objects = distinct
    .sort((a, b) => Number(isWorkload(b.object)) - Number(isWorkload(a.object)))
    .slice(0, HISTORY_LIMITS.objects)
    .map(({ action, object }) => ({ action, object: shorten(hideValues(describeObject(object), secrets), MAX_TEXT) }));
  return { objects: objects.length > 0 ? objects : undefined, objectCount: distinct.length };
}

function isRepair({ reason }: HistoryChange): boolean {
  return reason === 'DriftRepair';
}

/** A change that takes several syncs, for its hooks or after a refusal, stays one entry. */
function withApply(history: readonly HistoryChange[], sync: Sync): readonly HistoryChange[] {
  const { now, before, after, desired, isComplete, changes } = sync;
  if (!desired) return history;
  const revision = isComplete ? after?.revision : desired.revision;
  const last = lastApply(history);
  const begun = last?.incomplete ? last : undefined;
  const recreated = changes.filter(({ action }) => action === 'recreate');
  const written = objectsOf([...writesIn(changes), ...recreated], sync.secrets);
  const incomplete = isComplete ? undefined : true;
  if (begun && begun.revision === revision) {
    const merged = { ...begun, ...withMoreObjects(begun, written), incomplete };
    return sameJson(merged, begun) ? history : repeated(history, begun, merged, now);
  }
  const hasActed = written.objectCount > 0 || changes.some(({ action }) => action === 'run');
  if (!hasActed && !isComplete) return history;
  const from = begun ? partlyAt(before, begun) : before;
  const isNewRevision = from.revision !== revision;
  const versions = versionChanges(from.entries, isComplete ? (after?.entries ?? []) : desired.entries, isComplete);
  // An earlier Outfitter may have recorded no version for an entry, and learning it changes nothing.
  const hasMoved = versions.some((one) => isNewRevision || (one.from && one.to));
  if (!hasActed && !hasMoved && !(isNewRevision && (sync.hasOtherEffect || begun))) return history;
  const isReturn = isNewRevision && (sync.assignedBy === 'rollback' || begun?.previousRevision === revision);
  const { reason, message } = causeOf(sync, { isNewRevision, isReturn, hasMoved });
  const change: HistoryChange = {
    time: now,
    reason,
    message: shorten(message, MAX_TEXT),
    revision,
    previousRevision: isNewRevision && reason !== 'Install' ? from.revision : undefined,
    versions: versions.length > 0 ? versions.slice(0, HISTORY_LIMITS.versions) : undefined,
    ...written,
    incomplete,
  };
  return [...history, change];
}

function causeOf(sync: Sync, is: Record<'isNewRevision' | 'isReturn' | 'hasMoved', boolean>): Cause {
  const { before, inputs, lastInputs } = sync;
  if (before.revision === undefined) return { reason: 'Install', message: 'The set was installed' };
  const changed = (part: 'shared' | 'own'): string[] =>
    inputs && lastInputs ? changedInputs(lastInputs[part], inputs[part]) : [];
  if (is.isNewRevision) {
    const parts = changed('shared');
    const what = parts.length > 0 ? `Changed: ${namesOf(parts)}` : changedEntriesText(sync);
    if (is.isReturn) return { reason: 'Rollback', message: `Returned to an earlier revision. ${what}` };
    return { reason: 'NewRevision', message: sync.assignedBy === 'pin' ? `The binding pins it. ${what}` : what };
  }
  const [upgrade] = (inputs?.kubernetes ?? []).flatMap((to, index) => {
    const from = lastInputs?.kubernetes[index];
    return from && to && from !== to ? `The Kubernetes version went from ${from} to ${to}` : [];
  });
  if (upgrade) return { reason: 'KubernetesUpgrade', message: upgrade };
  // Within one revision, only the Kubernetes version chooses among an add-on's versions.
  if (is.hasMoved) {
    const version = inputs?.kubernetes.find(Boolean) ?? 'at its new version';
    return { reason: 'KubernetesUpgrade', message: `Another add-on version fits Kubernetes ${version}` };
  }
  const own = changed('own');
  // The inputs are those of the last complete sync again, so another revision was tried in between and refused.
  if (lastInputs && own.length === 0 && before.entries.some(({ applied }) => applied === false))
    return { reason: 'Rollback', message: 'A change that could not be applied was reverted' };
  return { reason: 'ClusterInputs', message: own.length > 0 ? `Changed: ${namesOf(own)}` : changedEntriesText(sync) };
}

/** The names of the inputs that were added, changed or removed. */
function changedInputs(before: Digests, after: Digests): string[] {
  return Object.keys({ ...after, ...before }).filter((name) => before[name] !== after[name]);
}

/** For when the inputs from before are unknown, or none of those that are compared has changed. */
function changedEntriesText({ changes, after }: Sync): string {
  const written = new Set(writesIn(changes).map(({ object }) => objectKey(object)));
  const touched = after?.objects.filter((one) => one.dropped ?? written.has(objectKey(one))) ?? [];
  const entries = [...new Set(touched.map(({ entry }) => describeEntry(entry)))];
  return entries.length > 0 ? `Changed: what ${namesOf(entries)} renders` : 'Which input changed is not known';
}

/** What the cluster has, counting a change that was begun and is now given up. */
function partlyAt({ entries }: Installed, { revision, versions = [] }: HistoryChange): Installed {
  const others = entries.filter((entry) => !versions.some((one) => sameEntry(one, entry)));
  return { revision, entries: [...others, ...versions.map(({ kind, name, to }) => ({ kind, name, version: to }))] };
}

/** `isWhole`: an entry that `after` lacks has left the set. */
function versionChanges(before: Installed['entries'], after: Installed['entries'], isWhole: boolean): VersionChange[] {
  const versionIn = (entries: Installed['entries'], entry: EntryId): string | undefined => {
    const version = entries.find((one) => sameEntry(one, entry))?.version;
    return version && shorten(version, MAX_VERSION);
  };
  const left = isWhole ? before.filter((entry) => !after.some((one) => sameEntry(one, entry))) : [];
  return [...after, ...left]
    .map(({ kind, name }) => ({ kind, name }))
    .map((entry) => ({ ...entry, from: versionIn(before, entry), to: versionIn(after, entry) }))
    .filter(({ from, to }) => from !== to);
}

/** The same repair since the last change is counted, and not listed again. */
function withRepair(history: readonly HistoryChange[], repairs: ChangeSet, sync: Sync): readonly HistoryChange[] {
  if (repairs.length === 0) return history;
  const { now, after, secrets } = sync;
  const drift = repairs.map(({ object, note }) => `${describeObject(object)} ${note}`);
  const message = shorten(hideValues(firstFew(drift), secrets), MAX_TEXT);
  const same = history.slice(history.findLastIndex((one) => !isRepair(one)) + 1).find((one) => one.message === message);
  if (same) return repeated(history, same, { ...same, count: (same.count ?? 1) + 1 }, now);
  const { revision } = after ?? {};
  return [...history, { time: now, reason: 'DriftRepair', message, revision, ...objectsOf(repairs, secrets) }];
}

/** A prune deletes in stages, over several syncs. Those of one change are one entry. */
function withPrune(history: readonly HistoryChange[], deleted: ChangeSet, sync: Sync): readonly HistoryChange[] {
  if (deleted.length === 0) return history;
  const { now, after, secrets } = sync;
  const { revision } = after ?? {};
  const objects = objectsOf(deleted, secrets);
  const last = history.findLast((one) => !isRepair(one));
  if (last?.reason === 'Prune' && last.revision === revision)
    return repeated(history, last, { ...last, ...withMoreObjects(last, objects) }, now);
  const message = 'The set no longer renders these objects for this cluster';
  return [...history, { time: now, reason: 'Prune', message, revision, ...objects }];
}

function withMoreObjects(
  { objects: listed = [], objectCount }: HistoryChange,
  more: ReturnType<typeof objectsOf>,
): ReturnType<typeof objectsOf> {
  const fresh = (more.objects ?? []).filter(({ object }) => !listed.some((one) => one.object === object));
  const objects = [...listed, ...fresh].slice(0, HISTORY_LIMITS.objects);
  const again = (more.objects?.length ?? 0) - fresh.length;
  return { objects: objects.length > 0 ? objects : undefined, objectCount: objectCount + more.objectCount - again };
}

/** Replaces `old` with `change`, at the end. */
function repeated(
  history: readonly HistoryChange[],
  old: HistoryChange,
  change: HistoryChange,
  time: string,
): HistoryChange[] {
  return [...history.filter((one) => one !== old), { ...change, time, firstTime: old.firstTime ?? old.time }];
}
