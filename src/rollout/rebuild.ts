// A rollout's Secret can be deleted, or put back from a backup. Each cluster stores where the rollout stood, takes no
// order from a state that is behind that, and reports it. The state is then rebuilt from those reports.
import { timestamp } from '../api/conditions.js';
import type { RevisionRecord, RolloutState } from '../api/rollout-state.js';
import type { RolloutPosition } from '../api/rollout.js';
import { checkNotOlder, newestMarks } from '../api/source-marks.js';
import { startAttempt, withTicketsFrom } from './transitions.js';

export function positionOf({ observed, target, lastGood, promotion, tickets, sources }: RolloutState): RolloutPosition {
  return { observed, target, lastGood, attempt: tickets.first, promotion, sources };
}

/** Whether a cluster has seen something of the rollout that the state lacks. */
export function isAheadOfState(position: RolloutPosition, state: RolloutState): boolean {
  return hasLaterTarget(position, state) || hasLaterGood(position, state);
}

function hasLaterTarget({ attempt, sources }: RolloutPosition, state: RolloutState): boolean {
  return attempt > state.tickets.first || checkNotOlder(state.sources ?? [], sources)?.refetchAfter !== undefined;
}

/** A state that was started anew knows of no promotion, so any other good revision is news to it. */
function hasLaterGood({ lastGood, promotion = 0 }: RolloutPosition, state: RolloutState): boolean {
  if (state.promotion !== undefined) return promotion > state.promotion;
  return promotion > 0 || (lastGood !== undefined && lastGood !== state.lastGood);
}

/**
 * The state with what the clusters know, or `state` itself if no cluster is ahead of it. An unfinished rollout starts
 * again from its first wave, and needs its approvals again. `stored` has the ids of the revisions that can be loaded.
 */
export function rebuildRollout(
  state: RolloutState,
  positions: readonly RolloutPosition[],
  stored: ReadonlySet<string>,
  now: number,
): RolloutState {
  const ahead = positions.filter((position) => isAheadOfState(position, state));
  if (ahead.length === 0) return state;

  const latest = findLatestAttempt(ahead, state) ?? state;
  const { observed, target } = latest;
  const { lastGood, promotion } = recoverLastGood(ahead, state, stored);
  const rebuilt = {
    ...withTicketsFrom(state, Math.max(now, ...ahead.map(({ attempt }) => attempt))),
    observed,
    sources: newestMarks([state, ...ahead].flatMap(({ sources = [] }) => sources)),
    lastGood,
    promotion,
    replaces: true as const,
    history: withEntries(state.history, [lastGood, target, observed], lastGood, now),
  };
  const hadGoneBack = target !== observed && target === latest.lastGood;
  return startAttempt(rebuilt, hadGoneBack ? (lastGood ?? observed) : target, 'Superseded');
}

function findLatestAttempt(positions: readonly RolloutPosition[], state: RolloutState): RolloutPosition | undefined {
  return positions.filter((position) => hasLaterTarget(position, state)).sort((a, b) => b.attempt - a.attempt)[0];
}

/** The latest promotion that a cluster or the state knows of. */
function recoverLastGood(
  positions: readonly RolloutPosition[],
  state: RolloutState,
  stored: ReadonlySet<string>,
): Pick<RolloutState, 'lastGood' | 'promotion'> {
  const [latest] = positions
    .filter((position) => hasLaterGood(position, state))
    .sort((a, b) => (b.promotion ?? 0) - (a.promotion ?? 0) || b.attempt - a.attempt);
  const { lastGood } = latest ?? state;
  // A new cluster and an undo get `lastGood`, so that must be a revision which can be loaded.
  const isLoadable = lastGood !== undefined && stored.has(lastGood);
  return {
    lastGood: isLoadable ? lastGood : undefined,
    promotion: latest ? Math.max(latest.promotion ?? 0, 1) : state.promotion,
  };
}

/** The history with these revisions at its end. */
function withEntries(
  history: readonly RevisionRecord[],
  revisions: (string | undefined)[],
  lastGood: string | undefined,
  now: number,
): RevisionRecord[] {
  const last = [...new Set(revisions)].filter((revision) => revision !== undefined);
  const next = (history.at(-1)?.number ?? 0) + 1;
  const entries = last.map((revision, index): RevisionRecord => {
    const known = history.find((entry) => entry.revision === revision);
    const entry = { revision, time: timestamp(new Date(now)), changes: [], ...known, number: next + index };
    return revision === lastGood ? { ...entry, result: 'Good' } : entry;
  });
  return [...history.filter(({ revision }) => !last.includes(revision)), ...entries];
}
