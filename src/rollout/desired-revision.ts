import type { Inventory } from '../api/inventory.js';
import { sameJson } from '../api/json.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { isSettled, type RolloutState } from '../api/rollout-state.js';
import type { RolloutStatus } from '../api/rollout.js';

/** Which revision a cluster is to have now. */
export interface Order {
  revision: string;
  /** Its turn has come. `first` is the attempt's first ticket. */
  turn?: { ticket: number; first: number };
  /** It has yet to get this one. */
  awaited?: string;
}

/** What the cluster has is taken from its inventory, since a status can be lost. */
export function orderFor(state: RolloutState, cluster: string, inventory: Inventory | undefined): Order {
  const { target, lastGood, turns, tickets } = state;
  const turn = turns[cluster];
  if (isSettled(state)) return { revision: target };
  if (turn) return { revision: target, turn: { ticket: turn.ticket, first: tickets.first } };
  const own = inventory?.released && lastGood ? undefined : inventory?.revision;
  const revision = own ?? lastGood ?? target;
  return { revision, awaited: revision === target ? undefined : target };
}

/** Whether the rollout has stopped short of the cluster, which therefore keeps the revision that it has. */
export function isLeftBehind(state: RolloutState, status: RolloutStatus | undefined, cluster: string): boolean {
  const hasStopped = status?.revision === state.target && ['Halted', 'Held', 'Paused'].includes(status.phase);
  return hasStopped && !isSettled(state) && state.turns[cluster] === undefined;
}

/** The clusters whose order may differ between two states. */
export function reordered(before: RolloutState, after: RolloutState): 'all' | string[] {
  const shared = ({ observed, target, lastGood }: RolloutState): unknown => [observed, target, lastGood];
  if (!sameJson(shared(before), shared(after))) return 'all';
  return Object.keys({ ...before.turns, ...after.turns }).filter(
    (key) => before.turns[key]?.ticket !== after.turns[key]?.ticket,
  );
}

/** Whether the target takes a cluster that has this revision back from one that did not prove good. */
export function isReturnFrom(state: RolloutState, revision: string | undefined): boolean {
  const { result } = state.history.find((entry) => entry.revision === revision) ?? {};
  return isSettled(state) && result !== undefined && (result !== 'Good' || state.observed !== state.target);
}

/** `unread`: not known yet. `absent`: the set loop has yet to store a first revision. */
export type Position = RolloutState | Problem | 'unread' | 'absent';

export function isState(position: Position): position is RolloutState {
  return typeof position === 'object' && !isProblem(position);
}
