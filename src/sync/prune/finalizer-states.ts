// The states of a binding's finalizer. They are decided at three points: before the cluster is dialled, before an
// attempt to remove the add-ons, and after that attempt. finalizer.ts observes and acts.
import type { Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { Annotation } from '../../api/names.js';
import { isAnnotated } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import { whyPaused } from '../../fleet/pauses.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { Timings } from '../../runtime/timings.js';
import { requestedDeletionPolicy } from './uninstall-verdict.js';

/** What an attempt to uninstall or orphan the add-ons came to. */
export type RemovalAttempt =
  | { outcome: 'removed' }
  /** The uninstall waits for that of another set, which has a timeout of its own. */
  | { outcome: 'queued'; wait: Wait }
  /** The reason of `wait` is Uninstalling if the cluster answered. */
  | { outcome: 'unfinished'; wait: Wait };

/** The states in which the binding may go. */
export type FinalizerEnding =
  /** `clusterctl move` is deleting the objects here, and another management cluster takes over. */
  | { state: 'Moved' }
  /** The cluster may not be touched. `skipsUninstall` is true if its add-ons would have been deleted otherwise. */
  | { state: 'Paused'; cause: string; skipsUninstall: boolean }
  /** The add-ons have been uninstalled or orphaned. */
  | { state: 'Removed' }
  /** The cluster does not answer, but it never reported an install and nothing is to be deleted. */
  | { state: 'NothingToOrphan' }
  /** The uninstall has timed out, or the cluster has been unreachable for too long. */
  | { state: 'GaveUp'; cause: string };

/** The states in which the binding stays for another reconcile. */
export type FinalizerWait =
  | { state: 'Connecting' }
  /** One `kubectl delete -f` may delete the Cluster a moment after the set, and its teardown then needs the binding. */
  | { state: 'AwaitingTeardown'; remainingMs: number }
  /** The last attempt did not finish, and there is time for another. */
  | { state: 'Retrying'; wait: Wait };

export type FinalizerState = FinalizerEnding | FinalizerWait;

/** What the finalizer's decisions need to know of a set, a Cluster and their binding. */
export interface FinalizerView {
  isMoving: boolean;
  pause: string | undefined;
  /** The deletion policy is Delete, and not Orphan. */
  deletes: boolean;
  wasInstalled: boolean;
  hasTeardown: boolean;
}

/** These count from this process's first attempt, so that the controller's own downtime uses up no timeout. */
export interface FinalizerTimers {
  firstTriedAt: number;
  /** When the uninstall's timeout began. It begins anew for as long as the uninstall is queued. */
  startedAt: number;
  /** When the cluster last answered. */
  answeredAt: number;
}

export interface FinalizerLimits extends Pick<Timings, 'pruneGraceMs' | 'orphanUnreachableMs' | 'deleteUnreachableMs'> {
  uninstallTimeoutMs: number;
}

/** The add-ons are to be removed now. An overdue uninstall gets this one last attempt. */
export interface Removing {
  state: 'Removing';
  isOverdue: boolean;
}

export function viewForFinalizer(set: ResourceSet, cluster: Cluster, binding: Binding): FinalizerView {
  return {
    isMoving: [set, cluster, binding].some((object) => isAnnotated(object, Annotation.deleteForMove)),
    pause: whyPaused({ set, cluster, binding }),
    deletes: requestedDeletionPolicy(set, cluster, binding) === 'Delete',
    wasInstalled: binding.status?.resources !== undefined,
    hasTeardown: set.spec.lifecycle?.teardown !== undefined,
  };
}

export function startTimers(now: number): FinalizerTimers {
  return { firstTriedAt: now, startedAt: now, answeredAt: now };
}

/** A move or a pause lets the binding go without a look at the cluster. */
export function decideBeforeConnecting(view: FinalizerView): FinalizerEnding | { state: 'NeedsCluster' } {
  if (view.isMoving) return { state: 'Moved' };
  if (view.pause) return { state: 'Paused', cause: view.pause, skipsUninstall: view.deletes && view.wasInstalled };
  return { state: 'NeedsCluster' };
}

export function decideBeforeAttempt(
  view: FinalizerView,
  timers: FinalizerTimers,
  limits: FinalizerLimits,
  now: number,
): FinalizerWait | Removing {
  const remainingMs = timers.firstTriedAt + limits.pruneGraceMs - now;
  if (view.hasTeardown && remainingMs > 0) return { state: 'AwaitingTeardown', remainingMs };
  return { state: 'Removing', isOverdue: now - timers.startedAt >= limits.uninstallTimeoutMs };
}

export function timersAfterAttempt(timers: FinalizerTimers, attempt: RemovalAttempt, now: number): FinalizerTimers {
  if (attempt.outcome === 'removed') return timers;
  return {
    firstTriedAt: timers.firstTriedAt,
    startedAt: attempt.outcome === 'queued' ? now : timers.startedAt,
    answeredAt: hasAnswered(attempt.wait) ? now : timers.answeredAt,
  };
}

/** `timers` must come from `timersAfterAttempt`. `isOverdue` is what was decided before the attempt. */
export function decideAfterAttempt(
  view: FinalizerView,
  attempt: RemovalAttempt & Pick<Removing, 'isOverdue'>,
  timers: FinalizerTimers,
  limits: FinalizerLimits,
  now: number,
): FinalizerState {
  if (attempt.outcome === 'removed') return { state: 'Removed' };
  const { wait } = attempt;
  if (!hasAnswered(wait) && !view.wasInstalled && !view.deletes) return { state: 'NothingToOrphan' };
  const hasTimedOut = attempt.isOverdue && attempt.outcome !== 'queued';
  const unreachableLimitMs = view.deletes ? limits.deleteUnreachableMs : limits.orphanUnreachableMs;
  const isUnreachable = now - timers.answeredAt >= unreachableLimitMs;
  return hasTimedOut || isUnreachable ? { state: 'GaveUp', cause: wait.message } : { state: 'Retrying', wait };
}

function hasAnswered({ reason }: Wait): boolean {
  return reason === 'Uninstalling';
}
