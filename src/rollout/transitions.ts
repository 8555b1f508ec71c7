// The steps that change where a rollout is going. The controller and the `rollout` command both take them.
import type { Problem } from '../api/reasons.js';
import { isSettled, ROLLOUT_FORMAT, type HistoryEntry, type RolloutState } from '../api/rollout-state.js';
import { timestamp } from '../api/conditions.js';

const HISTORY_LENGTH = 10;

/** The state once the set has come to another revision. `now` is in milliseconds. */
export function observing(
  before: RolloutState | undefined,
  revision: string,
  changes: string[],
  now: number,
): RolloutState {
  // Bindings may still show the tickets of a state that was deleted.
  const tickets = { first: now, last: now };
  const state = before ?? {
    format: ROLLOUT_FORMAT,
    target: revision,
    history: [],
    tickets,
    passed: [],
    turns: {},
    laggards: {},
  };
  const earlier = state.history.find((entry) => entry.revision === revision);
  const number = (state.history.at(-1)?.number ?? 0) + 1;
  const entry = { revision, number, time: timestamp(new Date(now)), changes, result: earlier?.result };
  const history = [...state.history.filter((other) => other !== earlier), entry];
  return headingFor({ ...state, observed: revision, history }, revision, 'Superseded');
}

export function completed(state: RolloutState): RolloutState {
  const history = withResult(state.history, state.target, 'Good');
  // The status goes on naming the clusters that were passed over.
  const turns = Object.fromEntries(Object.entries(state.turns).filter(([, { stalled }]) => stalled));
  return { ...state, lastGood: state.target, history, passed: [], turns, askedBy: undefined };
}

/** With `goBack`, and a revision to go back to, every cluster returns to it at once. */
export function failed(state: RolloutState, failure: string, goBack: boolean): RolloutState {
  const history = withResult(state.history, state.target, 'Failed');
  if (goBack && state.lastGood) return { ...headingFor({ ...state, history }, state.lastGood, 'Failed'), failure };
  const turns = Object.fromEntries(Object.entries(state.turns).filter(([, { begun }]) => begun));
  return { ...state, history, turns, failure };
}

export function paused(state: RolloutState): RolloutState {
  const turns = Object.fromEntries(Object.entries(state.turns).filter(([, { begun }]) => begun));
  return { ...state, turns, paused: true };
}

/** Lifts a pause, or else goes on in spite of the clusters that have failed, or else tries the set's revision again. */
export function resumed(state: RolloutState, skippedWave?: string): RolloutState | string {
  const passed = skippedWave ? [...state.passed, skippedWave] : state.passed;
  if (state.paused && !skippedWave) return { ...state, paused: undefined };
  if (isSettled(state)) {
    return state.observed === state.target
      ? 'the rollout is complete'
      : headingFor(state, state.observed, 'Superseded');
  }
  if (!state.failure && !skippedWave) return 'the rollout is neither paused nor halted';
  const turns = Object.fromEntries(
    Object.entries(state.turns).map(([key, turn]) => [
      key,
      turn.troubledSince ? { ...turn, excused: true as const } : turn,
    ]),
  );
  const history = withResult(state.history, state.target, undefined);
  return { ...state, history, passed, turns, paused: undefined, failure: undefined, askedBy: undefined };
}

/** Returns to the last good revision at once, or to any other by way of the waves. A string says why not. */
export function undone(state: RolloutState, to?: string): RolloutState | string {
  const isGood = ({ revision, result }: HistoryEntry): boolean => result === 'Good' && revision !== state.target;
  const back = isSettled(state) ? state.history.findLast(isGood)?.revision : state.lastGood;
  if (to === undefined && isSettled(state) && state.observed !== state.target) {
    return `it has gone back to revision ${state.target} already. To go further, give --to-revision`;
  }
  const chosen = to === undefined ? back : entryFor(state, to)?.revision;
  if (!chosen)
    return to ? `revision ${to} is not in its history` : 'it has no earlier good revision. Give --to-revision';
  if (chosen === state.target) return `it is at revision ${chosen} already`;
  const history = withResult(state.history, state.target, state.failure && !isSettled(state) ? 'Failed' : 'Undone');
  return headingFor({ ...state, history, lastGood: chosen === back ? back : state.lastGood }, chosen, 'Undone');
}

/** By its id or its number. */
export function entryFor({ history }: RolloutState, named: string): HistoryEntry | undefined {
  return history.find(({ revision, number }) => named === revision || named === `${number}`);
}

/** The history without the old revisions that nothing needs. */
export function collected(state: RolloutState, pinned: readonly string[]): HistoryEntry[] {
  const needed = new Set([state.observed, state.target, state.lastGood, ...Object.values(state.laggards), ...pinned]);
  return state.history.filter(
    ({ revision }, index, all) => needed.has(revision) || index >= all.length - HISTORY_LENGTH,
  );
}

export function notInHistory(revision: string): Problem {
  const message = `Revision ${revision} is not in the set's history, which only a set with a rollout keeps`;
  return { reason: 'RevisionNotFound', message };
}

/** Starts an attempt. `result` is for the one that it cuts short. */
function headingFor(state: RolloutState, target: string, result: HistoryEntry['result']): RolloutState {
  const history = state.history.map((entry) => {
    if (entry.revision === target)
      return { ...entry, result: target === state.lastGood ? ('Good' as const) : undefined };
    return { ...entry, result: entry.result ?? result };
  });
  const first = state.tickets.last + 1;
  const fresh = { passed: [], turns: {}, failure: undefined, askedBy: undefined };
  return { ...state, ...fresh, target, history, tickets: { first, last: first } };
}

function withResult(history: HistoryEntry[], revision: string, result: HistoryEntry['result']): HistoryEntry[] {
  return history.map((entry) => (entry.revision === revision ? { ...entry, result } : entry));
}
