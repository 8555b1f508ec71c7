// Turns one sync, finished or cut short, into an entry of the journal and an Event.
import type { Binding } from '../api/binding.js';
import { normal, timestamp, type Event } from '../api/conditions.js';
import { describeVersionChange, type HistoryChange } from '../api/history.js';
import type { Inventory } from '../api/inventory.js';
import type { Problem } from '../api/reasons.js';
import type { Pair } from '../fleet/fleet-index.js';
import { count } from '../lib/text.js';
import type { Assignment } from '../rollout/assignments.js';
import { desiredStateToApply } from '../sync/index.js';
import type { Resolved } from '../sync/resolve.js';
import type { ClusterTarget } from '../sync/target.js';
import { digestInputs, type AppliedInputs } from './applied-inputs.js';
import type { ChangeJournal, SyncNotes } from './journal.js';

/** How far a sync has come. The caller fills it in along the way, so that a sync which throws is recorded too. */
export interface SyncProgress {
  /** The inventory as the sync found it. */
  readonly opened: Inventory | undefined;
  /** How many of the target's changes were made before this sync. */
  readonly earlierChanges: number;
  /** Why the set is only repaired, if it is retained. */
  readonly retained: Problem | undefined;
  resolved?: Resolved;
  /** All that the set wants is in the cluster. */
  isApplied: boolean;
}

export function beginSync({ store, changes }: ClusterTarget, retained: Problem | undefined): SyncProgress {
  return { opened: store.inventory, earlierChanges: changes.length, retained, isApplied: false };
}

/** Returns the Event to post if the sync completed a change that wrote objects or changed versions. */
export function recordSync(
  journal: ChangeJournal,
  subject: { pair: Pair; binding: Binding },
  target: ClusterTarget,
  progress: SyncProgress,
  now: number,
): Event | undefined {
  const change = journal.record(subject, progress.opened, {
    ...takeNotes(subject.binding, progress, journal.inputsOf(subject.pair)),
    isComplete: progress.isApplied,
    now: timestamp(new Date(now)),
    changes: target.changes.slice(progress.earlierChanges),
    after: target.store.inventory,
  });
  return change && (change.objectCount > 0 || change.versions) ? appliedEvent(change) : undefined;
}

function takeNotes(
  binding: Binding,
  { resolved, retained }: SyncProgress,
  lastInputs: AppliedInputs | undefined,
): SyncNotes {
  if (!resolved) return { secrets: [] };
  const { assignment, used, secrets } = resolved;
  const desired = desiredStateToApply(resolved, retained);
  if (!desired) return { secrets };
  const inputs = used && digestInputs(used, desired, binding, lastInputs);
  return { desired, secrets, inputs, assignedBy: whyAssigned(assignment, binding) };
}

function whyAssigned({ isRollback }: Assignment, { spec }: Binding): SyncNotes['assignedBy'] {
  if (isRollback) return 'rollback';
  return spec.revision ? 'pin' : undefined;
}

function appliedEvent({ revision, versions = [], objects = [], objectCount, message }: HistoryChange): Event {
  const names = objects.map(({ object }) => object);
  if (objectCount > objects.length) names.push(`and ${objectCount - objects.length} more`);
  const list = names.join('; ');
  const sentences = [
    `Wrote ${count(objectCount, 'object')} for revision ${revision}${list && `: ${list}`}`,
    versions.map(describeVersionChange).join(', '),
    message,
  ];
  return normal('Applied', sentences.filter(Boolean).join('. '));
}
