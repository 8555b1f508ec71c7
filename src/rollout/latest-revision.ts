// How a set's latest revision enters its rollout.
import type { RolloutState } from '../api/rollout-state.js';
import { nextMarks, type OldCopy } from '../api/source-marks.js';
import type { Revision } from '../revisions/revision.js';
import type { RolloutSnapshot } from './cluster-phase.js';
import { closeAttempt } from './progress.js';
import { startRollout } from './transitions.js';

/** What a rollout makes of the revision of the set's current spec and sources. */
export type LatestRevision =
  /** The spec or the sources have a problem, which the set reconciler reports. */
  | { state: 'Unreadable' }
  /** The revision is made from an older copy of a source than the rollout has seen, or it cannot be stored. */
  | { state: 'Refused'; revision: Revision; problem: OldCopy }
  /** The rollout has seen this revision already. */
  | { state: 'Observed'; revision: Revision }
  /** `changes` names what differs from the revision `base`. */
  | { state: 'New'; revision: Revision; base?: string; changes: string[] };

/** All that a rollout's decisions go by, besides its state. */
export type RolloutInputs = Omit<RolloutSnapshot, 'state'>;

/** The revision that a new one is compared with. Most clusters run the last good one, whatever was tried since. */
export function baseOfChanges({ lastGood, observed }: RolloutState, revision: string): string {
  return lastGood === undefined || lastGood === revision ? observed : lastGood;
}

/**
 * Starts the rollout of a new revision, and notes how recent its sources are. Undefined if there is nothing to roll
 * out.
 */
export function withLatestRevision(
  known: RolloutState | undefined,
  latest: LatestRevision,
  inputs: RolloutInputs,
): RolloutState | undefined {
  switch (latest.state) {
    case 'Unreadable':
    case 'Refused':
      return known;
    case 'Observed':
      return known && withSourceMarks(known, latest.revision, inputs.now);
    case 'New': {
      const { revision, base, changes } = latest;
      const closed = known && closeAttempt({ ...inputs, state: known });
      const started = startRollout(closed, revision.id, changes, inputs.now, { digest: revision.digest, base });
      return withSourceMarks(started, revision, inputs.now);
    }
  }
}

function withSourceMarks(state: RolloutState, { marks = [] }: Revision, now: number): RolloutState {
  return { ...state, sources: nextMarks(marks, state.sources, now) };
}
