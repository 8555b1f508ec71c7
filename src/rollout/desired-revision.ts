// How the binding reconciler reads a rollout's state: which revision a cluster should have now.
import type { Inventory } from '../api/inventory.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { isFullyPromoted, type RolloutState } from '../api/rollout-state.js';
import type { RolloutStatus } from '../api/rollout.js';
import { sameJson } from '../lib/json.js';
import type { Revision } from '../revisions/revision.js';
import { positionOf } from './rebuild.js';

export interface RevisionOrder {
  /** The revision that the cluster should have now. */
  revision: string;
  /** The ticket to echo and the first ticket of the attempt, once the cluster's turn has come. */
  turn?: { ticket: number; first: number };
  /** The target revision, while the cluster still waits for its turn. */
  awaited?: string;
}

export function decideRevisionOrder(
  state: RolloutState,
  cluster: string,
  inventory: Inventory | undefined,
): RevisionOrder {
  const { target, turns, tickets } = state;
  const turn = turns[cluster];
  if (isFullyPromoted(state)) return { revision: target };
  if (turn) return { revision: target, turn: { ticket: turn.ticket, first: tickets.first } };
  const revision = revisionWhileWaiting(state, inventory);
  return { revision, awaited: revision === target ? undefined : target };
}

/** A cluster that waits for its turn stays at the revision in its inventory, which unlike a status cannot be lost. */
function revisionWhileWaiting(state: RolloutState, inventory: Inventory | undefined): string {
  const { target, lastGood } = state;
  if (lastGood && (inventory?.released || isOutdated(state, inventory))) return lastGood;
  return inventory?.revision ?? lastGood ?? target;
}

/** Whether the cluster has missed the last good revision, because it was skipped or its inventory is old. */
function isOutdated(
  { history, lastGood, target, promotion = 0 }: RolloutState,
  inventory: Inventory | undefined,
): boolean {
  const { revision, position } = inventory ?? {};
  if (revision === target || lastGood === undefined) return false;
  const indexOf = (id: string | undefined): number => history.findIndex((entry) => entry.revision === id);
  if (indexOf(revision) >= 0) return indexOf(revision) < indexOf(lastGood);
  // A state that was rebuilt has a short history.
  return position !== undefined && position.lastGood !== lastGood && (position.promotion ?? 0) < promotion;
}

/** The id that the rollout has for a revision that was just read. */
export function idInRollout(state: RolloutState | undefined, { id, digest }: Pick<Revision, 'id' | 'digest'>): string {
  return state?.history.find((entry) => (entry.digest ?? entry.revision) === digest)?.revision ?? id;
}

/** Whether the rollout stopped before it reached the cluster, which therefore stays at the revision that it has. */
export function isLeftBehind(state: RolloutState, status: RolloutStatus | undefined, cluster: string): boolean {
  const hasStopped = status?.revision === state.target && ['Halted', 'Held', 'Paused'].includes(status.phase);
  return hasStopped && !isFullyPromoted(state) && state.turns[cluster] === undefined;
}

/** The clusters for which `decideRevisionOrder` may differ between two states, and whose bindings must be reconciled. */
export function findReorderedClusters(before: RolloutState, after: RolloutState): 'all' | string[] {
  if (!sameJson([positionOf(before), before.approved], [positionOf(after), after.approved])) return 'all';
  // What a wave's clusters have dropped is pruned once it has passed.
  const hasWavePassed = after.passed.length > before.passed.length;
  return Object.keys({ ...before.turns, ...after.turns }).filter(
    (key) => hasWavePassed || before.turns[key]?.ticket !== after.turns[key]?.ticket,
  );
}

/** Whether the revision has passed every wave, and has not been undone since. */
export function isGood({ history }: RolloutState, revision: string | undefined): boolean {
  return history.some((entry) => entry.revision === revision && entry.result === 'Good');
}

/** Whether applying the target to a cluster that has `revision` is a rollback. */
export function isReturnFrom(state: RolloutState, revision: string | undefined): boolean {
  const { result } = state.history.find((entry) => entry.revision === revision) ?? {};
  if (!isFullyPromoted(state) || result === undefined) return false;
  const hasGoneBack = state.observed !== state.target;
  return result !== 'Good' || hasGoneBack;
}

/** What the cache has of a set's rollout. */
export type CachedRollout =
  | RolloutState
  /** The stored state cannot be read. */
  | Problem
  /** The state has not been read yet. */
  | 'unread'
  /** The set reconciler has not stored a state yet. */
  | 'absent';

export function isRolloutState(position: CachedRollout): position is RolloutState {
  return typeof position === 'object' && !isProblem(position);
}
