// The transitions that start, end or redirect a rollout. The controller and the `rollout` command share them.
import { timestamp } from '../api/conditions.js';
import { newProblem, type Problem } from '../api/reasons.js';
import {
  isFullyPromoted,
  isInitialInstall,
  ROLLOUT_FORMAT,
  type RevisionRecord,
  type RolloutState,
  type Turn,
} from '../api/rollout-state.js';
import type { RolloutSpec } from '../api/rollout.js';
import type { Member } from '../fleet/fleet-index.js';

const HISTORY_LENGTH = 10;

/** Adds the set's new revision to the history, and makes it the target. `now` is in epoch milliseconds. */
export function startRollout(
  before: RolloutState | undefined,
  revision: string,
  changes: string[],
  now: number,
  { digest, base }: Pick<RevisionRecord, 'digest' | 'base'> = {},
): RolloutState {
  const state = withTicketsFrom(before ?? emptyState(revision, now), now);
  const earlier = state.history.find((entry) => entry.revision === revision);
  const number = (state.history.at(-1)?.number ?? 0) + 1;
  const time = timestamp(new Date(now));
  const entry = {
    revision,
    digest: digest === revision ? undefined : digest,
    number,
    time,
    base,
    changes,
    result: earlier?.result,
  };
  const history = [...state.history.filter((other) => other !== earlier), entry];
  return startAttempt({ ...state, observed: revision, history }, revision, 'Superseded');
}

function emptyState(revision: string, now: number): RolloutState {
  return {
    format: ROLLOUT_FORMAT,
    observed: revision,
    target: revision,
    coversMirrors: true,
    history: [],
    tickets: { first: now, last: now },
    passed: [],
    turns: {},
    laggards: {},
  };
}

/** Tickets follow the time, since bindings may still echo those of a state that was deleted or replaced by an old copy. */
export function withTicketsFrom(state: RolloutState, time: number): RolloutState {
  return { ...state, tickets: { ...state.tickets, last: Math.max(state.tickets.last, time) } };
}

/** Makes the target the last good revision. Stalled turns stay, so that the status still names the skipped clusters. */
export function completeRollout(state: RolloutState): RolloutState {
  const history = withTargetResult(state, 'Good');
  const turns = turnsThatAre(state, 'stalled');
  const promotion = isInitialInstall(state) ? undefined : state.tickets.last;
  const cleared = { passed: [], approved: undefined, guarded: undefined, askedBy: undefined };
  return { ...state, ...cleared, lastGood: state.target, promotion, history, turns };
}

/** Takes back the promotion of a first revision that has turned out to replace something. */
export function retryThroughWaves(state: RolloutState): RolloutState {
  const retried = startAttempt({ ...state, lastGood: undefined }, state.target, 'Superseded');
  return { ...retried, promotion: retried.tickets.last };
}

/** Halts the rollout. With `Rollback` and a last good revision, every cluster returns to that at once instead. */
export function failRollout(state: RolloutState, failure: string, onFailure: RolloutSpec['onFailure']): RolloutState {
  const failed = { ...state, history: withTargetResult(state, 'Failed') };
  if (onFailure === 'Rollback' && state.lastGood) return { ...startAttempt(failed, state.lastGood, 'Failed'), failure };
  return { ...failed, turns: turnsThatAre(state, 'begun'), failure };
}

export function pauseRollout(state: RolloutState): RolloutState {
  return { ...state, turns: turnsThatAre(state, 'begun'), paused: true };
}

/**
 * Does the first that applies: ends a pause, retries the set's revision after a rollback, or excuses the failing
 * clusters and goes on. With nothing to resume, it returns `state` itself.
 */
export function resumeRollout(state: RolloutState, skippedWave?: string): RolloutState {
  if (state.paused && !skippedWave) return { ...state, paused: undefined };
  if (isFullyPromoted(state)) {
    const hasGoneBack = state.observed !== state.target;
    return hasGoneBack ? startAttempt(state, state.observed, 'Superseded') : state;
  }
  if (!state.failure && !skippedWave) return state;
  return {
    ...state,
    history: withTargetResult(state, undefined),
    passed: skippedWave ? [...state.passed, skippedWave] : state.passed,
    turns: excuseFailingTurns(state),
    paused: undefined,
    failure: undefined,
    askedBy: undefined,
  };
}

function excuseFailingTurns({ turns }: RolloutState): Record<string, Turn> {
  const excused = { ...turns };
  for (const [key, turn] of Object.entries(turns)) {
    if (turn.troubledSince) excused[key] = { ...turn, excused: true };
  }
  return excused;
}

/** Returns to the last good revision at once, or to any other through the waves. Throws if the request is invalid. */
export function undoRollout(state: RolloutState, to?: string): RolloutState {
  const target = chooseUndoTarget(state, to);
  const hasFailed = state.failure && !isFullyPromoted(state);
  const history = withTargetResult(state, hasFailed ? 'Failed' : 'Undone');
  const lastGood = target === findPreviousGood(state) ? target : state.lastGood;
  const undone = startAttempt({ ...state, history, lastGood }, target, 'Undone');
  return lastGood === state.lastGood ? undone : { ...undone, promotion: undone.tickets.last };
}

function chooseUndoTarget(state: RolloutState, to: string | undefined): string {
  const hasGoneBack = isFullyPromoted(state) && state.observed !== state.target;
  if (to === undefined && hasGoneBack) {
    throw new Error(`it has gone back to revision ${state.target} already. To go further, give --to-revision`);
  }
  const target = to === undefined ? findPreviousGood(state) : findRevision(state, to);
  if (!target && to) throw new Error(`revision ${to} is not in its history`);
  if (!target)
    throw new Error(
      'it has no earlier good revision. Correct the set, or give --to-revision if `rollout history` lists another',
    );
  if (target === state.target) throw new Error(`it is at revision ${target} already`);
  return target;
}

/** The latest good revision other than the target. */
function findPreviousGood(state: RolloutState): string | undefined {
  if (!isFullyPromoted(state)) return state.lastGood;
  return state.history.findLast(({ revision, result }) => result === 'Good' && revision !== state.target)?.revision;
}

/** The id of the revision in the history that has this id or number. */
export function findRevision({ history }: RolloutState, idOrNumber: string): string | undefined {
  return history.find(({ revision, number }) => idOrNumber === revision || idOrNumber === `${number}`)?.revision;
}

/** The latest entries of the history, and any older revision that is still running or pinned. */
export function trimHistory(state: RolloutState, pinned: readonly string[]): RevisionRecord[] {
  const inUse = new Set([state.observed, state.target, state.lastGood, ...Object.values(state.laggards), ...pinned]);
  return state.history.filter(
    ({ revision }, index, all) => inUse.has(revision) || index >= all.length - HISTORY_LENGTH,
  );
}

export function notInHistory(revision: string): Problem {
  const message = `Revision ${revision} is not in the set's history, or its Secret is lost. Only a set with a rollout keeps revisions`;
  return newProblem('RevisionNotFound', message);
}

/** Starts from the first wave with a new target. An unfinished attempt goes into the history as `interrupted`. */
export function startAttempt(state: RolloutState, target: string, interrupted: RevisionRecord['result']): RolloutState {
  const history = state.history.map((entry): RevisionRecord => {
    if (entry.revision === target) return { ...entry, result: target === state.lastGood ? 'Good' : undefined };
    return { ...entry, result: entry.result ?? interrupted };
  });
  const first = state.tickets.last + 1;
  const cleared = {
    passed: [],
    approved: undefined,
    guarded: undefined,
    turns: {},
    failure: undefined,
    askedBy: undefined,
  };
  return { ...state, ...cleared, target, history, tickets: { first, last: first } };
}

function withTargetResult({ history, target }: RolloutState, result: RevisionRecord['result']): RevisionRecord[] {
  return history.map((entry) => (entry.revision === target ? { ...entry, result } : entry));
}

function turnsThatAre({ turns }: RolloutState, flag: 'begun' | 'stalled'): Record<string, Turn> {
  return Object.fromEntries(Object.entries(turns).filter(([, turn]) => turn[flag]));
}

export function pinnedRevisions(members: readonly Member[]): string[] {
  return members.map(({ binding }) => binding?.spec.revision).filter((revision) => revision !== undefined);
}
