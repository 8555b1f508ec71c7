// The states of `lifecycle.teardown`, and what each one reports. teardown-hold.ts observes and acts.
import type { Cluster } from '../api/cluster.js';
import { normal, timestamp, warning, type ConditionState, type Event } from '../api/conditions.js';
import { skipsHolds, type Teardown } from '../api/lifecycle.js';
import { firstFew } from '../lib/text.js';
import { WORKER_KINDS, type WorkerKind } from './holds.js';

/** What a teardown keeps running, and so which kinds may have a hold. It is the value of the Cluster's annotation. */
export type TeardownExtent = 'control-plane' | 'workers';

export type TeardownState =
  /** The Cluster has opted out of holds. */
  | { state: 'Skipped' }
  | { state: 'NotAsked' }
  /** The Cluster is not being deleted. The holds are in place for when it is. */
  | { state: 'Armed'; extent: TeardownExtent }
  /** The Cluster is being deleted with its holds in place. `decideHeldDeletion` says how far that has come. */
  | { state: 'Deleting' }
  /** The Cluster is being deleted, and either was never armed or has had its holds lifted. */
  | { state: 'DeletingUnheld' };

/** The states in which the holds on a deleted Cluster are lifted. */
export type TeardownEnding =
  | { state: 'Done' }
  | { state: 'TimedOut'; causes: string }
  /** The control plane was deleted around the hold, so that the clean-up can no longer finish. */
  | { state: 'Bypassed'; causes: string };

export type HeldDeletionState =
  | TeardownEnding
  /** A set has yet to clean up, and has time left. */
  | { state: 'Holding'; causes: string; deadline: number; remainingMs: number }
  /** The control plane is being deleted around the hold. The clean-up goes on for as long as it is there. */
  | { state: 'BeingBypassed'; causes: string; remainingMs: number }
  /** Nothing seems to be left, but a watch on the management cluster is failing. */
  | { state: 'CacheStale' };

/** A set that has yet to clean up. */
export interface UnfinishedCleanUp {
  cause: string;
  deadline: number;
}

export interface HeldDeletionView {
  unfinished: UnfinishedCleanUp[];
  controlPlane: 'kept' | 'going' | 'gone';
  isCacheStale: boolean;
}

const BYPASSED = 'The control plane was deleted around the hold, as by a foreground deletion of the Cluster';

const NO_WORKERS: ConditionState = {
  status: 'False',
  reason: 'NoWorkers',
  message: 'The Cluster has no MachineDeployment or MachinePool to hold, so a teardown would race with its deletion',
};

/**
 * `teardowns` are those of the sets that ask for the hold. `isMarked` is true if the Cluster has the hold's annotation.
 */
export function decideTeardown(cluster: Cluster, teardowns: readonly Teardown[], isMarked: boolean): TeardownState {
  if (skipsHolds(cluster)) return { state: 'Skipped' };
  if (teardowns.length === 0) return { state: 'NotAsked' };
  if (!cluster.metadata.deletionTimestamp) return { state: 'Armed', extent: widestExtent(teardowns) };
  return isMarked ? { state: 'Deleting' } : { state: 'DeletingUnheld' };
}

export function decideHeldDeletion(view: HeldDeletionView, now: number): HeldDeletionState {
  const { unfinished, controlPlane, isCacheStale } = view;
  if (unfinished.length === 0) return isCacheStale ? { state: 'CacheStale' } : { state: 'Done' };
  const causes = firstFew(unfinished.map(({ cause }) => cause));
  const deadline = Math.max(...unfinished.map((cleanUp) => cleanUp.deadline));
  const remainingMs = deadline - now;
  switch (controlPlane) {
    case 'kept':
      return remainingMs > 0 ? { state: 'Holding', causes, deadline, remainingMs } : { state: 'TimedOut', causes };
    case 'going':
      return remainingMs > 0 ? { state: 'BeingBypassed', causes, remainingMs } : { state: 'Bypassed', causes };
    case 'gone':
      return { state: 'Bypassed', causes };
  }
}

export function widestExtent(teardowns: readonly Teardown[]): TeardownExtent {
  return teardowns.some(({ keepWorkers }) => keepWorkers) ? 'workers' : 'control-plane';
}

/** The kinds that may have a hold. `extent` can be any text, since it may be read from an annotation. */
export function heldKinds(extent: string): WorkerKind[] {
  return WORKER_KINDS.filter(({ hold }) => hold === 'teardown' || extent === 'workers');
}

export function armedCondition(extent: TeardownExtent, hasWorkers: boolean): ConditionState {
  if (!hasWorkers) return NO_WORKERS;
  const what = extent === 'workers' ? 'its control plane and its workers stay' : 'its control plane stays';
  const message = `When the Cluster is deleted, ${what} until this set has cleaned up`;
  return { status: 'True', reason: 'Armed', message };
}

export function holdingCondition(deadline: number, causes: string): ConditionState {
  const message = `The Cluster's deletion is held until ${timestamp(new Date(deadline))} at most. ${causes}`;
  return { status: 'True', reason: 'Holding', message };
}

export function bypassedCondition(causes: string): ConditionState {
  return { status: 'False', reason: 'Bypassed', message: `${BYPASSED}. ${causes}` };
}

export function teardownEndEvent(ending: TeardownEnding): Event {
  switch (ending.state) {
    case 'Done':
      return normal('TeardownDone', 'Nothing is left to clean up');
    case 'TimedOut':
      return warning('TeardownTimedOut', `The timeout has passed, and the deletion goes on. ${ending.causes}`);
    case 'Bypassed':
      return warning('TeardownBypassed', `${BYPASSED}. ${ending.causes}`);
  }
}
