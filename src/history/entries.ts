// Works out the entries of a binding's `status.history` from what a sync did.
import { HISTORY_LIMITS, type HistoryChange, type VersionChange } from '../api/history.js';
import type { Inventory } from '../api/inventory.js';
import { describeObject, isWorkload } from '../api/object.js';
import { describeEntry, sameEntry, type EntryId } from '../api/set.js';
import type { DesiredState } from '../inventory/delta.js';
import { objectKey } from '../inventory/objects.js';
import { sameJson } from '../lib/json.js';
import { firstFew, listNames, shorten } from '../lib/text.js';
import { hideValues } from '../manifests/redact.js';
import type { ChangeSet, ChangeSetEntry } from '../workload/context.js';
import type { AppliedInputs } from './applied-inputs.js';

/** What a cluster has of a set, as its inventory or its binding's status says. */
export interface InstalledRevision {
  revision?: string;
  entries: readonly (EntryId & { version?: string; applied?: boolean })[];
}

/** What one sync found, set out to do and did. */
export interface SyncFacts {
  now: string;
  before: InstalledRevision;
  after: Inventory | undefined;
  /** What the sync set out to apply. There is none if the set was not applied, as when it cannot be rendered. */
  desired?: Pick<DesiredState, 'revision' | 'entries'>;
  /** All of `desired` is in the cluster. */
  isComplete: boolean;
  /** A new revision counts although nothing was written for it now, as when it only drops objects. */
  hasOtherEffect?: boolean;
  changes: ChangeSet;
  /** Why the cluster was given this revision, if that is not simply the set's newest. */
  assignedBy?: 'rollback' | 'pin';
  inputs?: AppliedInputs;
  /** The inputs of the last sync that was applied in full, if this process saw it. */
  lastInputs?: AppliedInputs;
  secrets: readonly string[];
}

type ChangeCause = Pick<HistoryChange, 'reason' | 'message'>;

type ListedObjects = Pick<HistoryChange, 'objects' | 'objectCount'>;

/** How a sync has moved a cluster between revisions and versions. */
interface Movement {
  fromRevision: string | undefined;
  isNewRevision: boolean;
  /** The new revision is one that the cluster had before. */
  isReturn: boolean;
  versions: VersionChange[];
  /** An add-on or a chart has moved to another version. */
  hasMoved: boolean;
}

const MAX_TEXT = 512;
const MAX_VERSION = 128;

/** The history after a sync. It is equal to `history` if the sync changed nothing. */
export function historyAfter(history: readonly HistoryChange[], sync: SyncFacts): HistoryChange[] {
  const applied = withApply(history, sync);
  const repaired = withRepair(applied, withAction(sync.changes, 'repair'), sync);
  const pruned = withPrune(repaired, withAction(sync.changes, 'delete'), sync);
  return withinLimits(pruned);
}

/** Repairs have a limit of their own, so that they never push the other changes out. */
export function withinLimits(history: readonly HistoryChange[], maxChanges = HISTORY_LIMITS.changes): HistoryChange[] {
  const recent = new Set([
    ...history.filter(isRepair).slice(-HISTORY_LIMITS.repairs),
    ...history.filter((change) => !isRepair(change)).slice(-maxChanges),
  ]);
  return history.filter((change) => recent.has(change));
}

function withAction(changes: ChangeSet, action: ChangeSetEntry['action']): ChangeSet {
  return changes.filter((change) => change.action === action);
}

/** The last change that applied the set, as opposed to a repair or a prune. */
export function lastApply(history: readonly HistoryChange[]): HistoryChange | undefined {
  return history.findLast((change) => !isRepair(change) && change.reason !== 'Prune');
}

function writesIn(changes: ChangeSet): ChangeSet {
  return changes.filter(({ action }) => action === 'create' || action === 'update');
}

/** Workloads come first, since theirs are the changes that restart Pods. */
function listObjects(changes: ChangeSet, secrets: readonly string[]): ListedObjects {
  const distinct = [...new Map(changes.map((change) => [objectKey(change.object), change])).values()];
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
function withApply(history: readonly HistoryChange[], sync: SyncFacts): readonly HistoryChange[] {
  const { now, after, desired, isComplete, changes } = sync;
  if (!desired) return history;
  const revision = isComplete ? after?.revision : desired.revision;
  const last = lastApply(history);
  const begun = last?.incomplete ? last : undefined;
  const written = listObjects([...writesIn(changes), ...withAction(changes, 'recreate')], sync.secrets);
  const incomplete = isComplete ? undefined : true;
  if (begun && begun.revision === revision) {
    const merged = { ...begun, ...withMoreObjects(begun, written), incomplete };
    return sameJson(merged, begun) ? history : repeated(history, begun, merged, now);
  }

  const movement = findMovement(sync, revision, begun);
  const hasActed = written.objectCount > 0 || withAction(changes, 'run').length > 0;
  if (!hasActed && !countsWithoutWrites(sync, movement, begun)) return withoutUndoneDrop(history, revision);
  return [...history, { ...describeChange(sync, revision, movement), ...written, incomplete }];
}

/** A revision that only dropped objects has changed nothing, if the one before it returns before they are pruned. */
function withoutUndoneDrop(history: readonly HistoryChange[], revision: string | undefined): readonly HistoryChange[] {
  const last = history.findLast((change) => !isRepair(change));
  const isUndone = last?.objectCount === 0 && !last.versions && !last.incomplete && last.previousRevision === revision;
  return isUndone && revision !== undefined ? history.filter((change) => change !== last) : history;
}

/** `begun` is an earlier change that was never completed, and that this sync gives up. */
function findMovement(sync: SyncFacts, revision: string | undefined, begun: HistoryChange | undefined): Movement {
  const { before, after, desired, isComplete, assignedBy } = sync;
  const from = begun ? partlyAt(before, begun) : before;
  const to = isComplete ? after : desired;
  const isNewRevision = from.revision !== revision;
  const versions = versionChanges(from.entries, to?.entries ?? [], isComplete);
  return {
    fromRevision: from.revision,
    isNewRevision,
    isReturn: isNewRevision && (assignedBy === 'rollback' || begun?.previousRevision === revision),
    versions,
    // An earlier Outfitter may have recorded no version for an entry, and learning it changes nothing.
    hasMoved: versions.some((version) => isNewRevision || (version.from && version.to)),
  };
}

/** Whether a sync that wrote no object and ran no hook is a change all the same. */
function countsWithoutWrites(sync: SyncFacts, movement: Movement, begun: HistoryChange | undefined): boolean {
  if (!sync.isComplete) return false;
  if (movement.hasMoved) return true;
  return movement.isNewRevision && (sync.hasOtherEffect === true || begun !== undefined);
}

function describeChange(
  sync: SyncFacts,
  revision: string | undefined,
  movement: Movement,
): Omit<HistoryChange, keyof ListedObjects> {
  const { fromRevision, isNewRevision, versions } = movement;
  const { reason, message } = explainChange(sync, movement);
  return {
    time: sync.now,
    reason,
    message: shorten(message, MAX_TEXT),
    revision,
    previousRevision: isNewRevision && reason !== 'Install' ? fromRevision : undefined,
    versions: versions.length > 0 ? versions.slice(0, HISTORY_LIMITS.versions) : undefined,
  };
}

function explainChange(sync: SyncFacts, { isNewRevision, isReturn, hasMoved }: Movement): ChangeCause {
  if (sync.before.revision === undefined) return { reason: 'Install', message: 'The set was installed' };
  if (isNewRevision) return explainNewRevision(sync, isReturn);
  return explainKubernetesUpgrade(sync, hasMoved) ?? explainClusterInputs(sync);
}

function explainNewRevision(sync: SyncFacts, isReturn: boolean): ChangeCause {
  const what = describeChangedInputs(sync, 'shared');
  if (isReturn) return { reason: 'Rollback', message: `Returned to an earlier revision. ${what}` };
  return { reason: 'NewRevision', message: sync.assignedBy === 'pin' ? `The binding pins it. ${what}` : what };
}

function explainKubernetesUpgrade({ inputs, lastInputs }: SyncFacts, hasMoved: boolean): ChangeCause | undefined {
  const versions = inputs?.kubernetes ?? [];
  for (const [index, to] of versions.entries()) {
    const from = lastInputs?.kubernetes[index];
    if (from && to && from !== to)
      return { reason: 'KubernetesUpgrade', message: `The Kubernetes version went from ${from} to ${to}` };
  }
  // Within one revision, only the Kubernetes version chooses among an add-on's versions.
  if (!hasMoved) return undefined;
  const version = versions.find(Boolean) ?? 'at its new version';
  return { reason: 'KubernetesUpgrade', message: `Another add-on version fits Kubernetes ${version}` };
}

function explainClusterInputs(sync: SyncFacts): ChangeCause {
  const hasSameInputs = sync.lastInputs !== undefined && changedInputs(sync, 'own').length === 0;
  // The inputs are those of the last complete sync again, so another revision was tried in between and refused.
  if (hasSameInputs && sync.before.entries.some(({ applied }) => applied === false))
    return { reason: 'Rollback', message: 'A change that could not be applied was reverted' };
  return { reason: 'ClusterInputs', message: describeChangedInputs(sync, 'own') };
}

function describeChangedInputs(sync: SyncFacts, part: 'shared' | 'own'): string {
  const names = changedInputs(sync, part);
  return names.length > 0 ? `Changed: ${listNames(names)}` : describeChangedEntries(sync);
}

/** The names of the inputs that were added, changed or removed. */
function changedInputs({ inputs, lastInputs }: SyncFacts, part: 'shared' | 'own'): string[] {
  if (!inputs || !lastInputs) return [];
  const before = lastInputs[part];
  const after = inputs[part];
  return Object.keys({ ...after, ...before }).filter((name) => before[name] !== after[name]);
}

/**
 * Names the entries whose objects changed. It serves when the earlier inputs are unknown, or none of them has changed.
 */
function describeChangedEntries({ changes, after }: SyncFacts): string {
  const written = new Set(writesIn(changes).map(({ object }) => objectKey(object)));
  const touched = after?.objects.filter((object) => object.dropped ?? written.has(objectKey(object))) ?? [];
  const entries = [...new Set(touched.map(({ entry }) => describeEntry(entry)))];
  return entries.length > 0 ? `Changed: what ${listNames(entries)} renders` : 'Which input changed is not known';
}

/** What the cluster has, counting a change that was begun and is now given up. */
function partlyAt({ entries }: InstalledRevision, { revision, versions = [] }: HistoryChange): InstalledRevision {
  const others = entries.filter((entry) => !versions.some((version) => sameEntry(version, entry)));
  return { revision, entries: [...others, ...versions.map(({ kind, name, to }) => ({ kind, name, version: to }))] };
}

/** If `isWhole`, `after` lists all of the set's entries, so an entry that it lacks has left the set. */
function versionChanges(
  before: InstalledRevision['entries'],
  after: InstalledRevision['entries'],
  isWhole: boolean,
): VersionChange[] {
  const versionIn = (entries: InstalledRevision['entries'], entry: EntryId): string | undefined => {
    const version = entries.find((other) => sameEntry(other, entry))?.version;
    return version && shorten(version, MAX_VERSION);
  };
  const left = isWhole ? before.filter((entry) => !after.some((other) => sameEntry(other, entry))) : [];
  return [...after, ...left]
    .map(({ kind, name }) => ({ kind, name }))
    .map((entry) => ({ ...entry, from: versionIn(before, entry), to: versionIn(after, entry) }))
    .filter(({ from, to }) => from !== to);
}

/** The same repair since the last change is counted, and not listed again. */
function withRepair(history: readonly HistoryChange[], repairs: ChangeSet, sync: SyncFacts): readonly HistoryChange[] {
  if (repairs.length === 0) return history;
  const { now, after, secrets } = sync;
  const drift = repairs.map(({ object, note }) => `${describeObject(object)} ${note}`);
  const message = shorten(hideValues(firstFew(drift), secrets), MAX_TEXT);
  const latestRepairs = history.slice(history.findLastIndex((change) => !isRepair(change)) + 1);
  const same = latestRepairs.find((change) => change.message === message);
  if (same) return repeated(history, same, { ...same, count: (same.count ?? 1) + 1 }, now);
  const { revision } = after ?? {};
  return [...history, { time: now, reason: 'DriftRepair', message, revision, ...listObjects(repairs, secrets) }];
}

/** A prune deletes in stages, over several syncs. The deletions that one change causes are one entry. */
function withPrune(history: readonly HistoryChange[], deleted: ChangeSet, sync: SyncFacts): readonly HistoryChange[] {
  if (deleted.length === 0) return history;
  const { now, after, secrets } = sync;
  const { revision } = after ?? {};
  const objects = listObjects(deleted, secrets);
  const last = history.findLast((change) => !isRepair(change));
  if (last?.reason === 'Prune' && last.revision === revision)
    return repeated(history, last, { ...last, ...withMoreObjects(last, objects) }, now);
  const message = 'The set no longer renders these objects for this cluster';
  return [...history, { time: now, reason: 'Prune', message, revision, ...objects }];
}

/** The entry for a set that has left a cluster. `changes` has what its uninstall has done. */
export function uninstallEntry(
  changes: ChangeSet,
  message: string,
  revision: string | undefined,
  now: string,
): HistoryChange {
  const objects = listObjects(withAction(changes, 'delete'), []);
  return { time: now, reason: 'Uninstall', message: shorten(message, MAX_TEXT), revision, ...objects };
}

function withMoreObjects({ objects: listed = [], objectCount }: HistoryChange, more: ListedObjects): ListedObjects {
  const fresh = (more.objects ?? []).filter(({ object }) => !listed.some((other) => other.object === object));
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
  return [...history.filter((other) => other !== old), { ...change, time, firstTime: old.firstTime ?? old.time }];
}
