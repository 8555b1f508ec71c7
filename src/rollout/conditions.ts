// What a rollout's phase makes of its set's Ready condition.
import type { ConditionState } from '../api/conditions.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { RolloutStatus } from '../api/rollout.js';

const STOP_REASONS: Partial<Record<RolloutStatus['phase'], Problem['reason']>> = {
  Held: 'RolloutHeld',
  Halted: 'RolloutHalted',
  RolledBack: 'RolledBack',
  Undone: 'RolledBack',
};

const WAIT_REASONS: typeof STOP_REASONS = { Paused: 'WaitingForRollout', WaitingForWindow: 'WaitingForWindow' };

export function whyStopped({ phase, message }: RolloutStatus): Problem | undefined {
  const reason = STOP_REASONS[phase];
  return reason && newProblem(reason, message);
}

/** The rollout of a first revision has no wave and does not count, since what its clusters report says more. */
export function isUnderWay({ phase, wave }: RolloutStatus): boolean {
  return phase !== 'Complete' && wave !== undefined;
}

export function rolloutCondition({ phase, message }: RolloutStatus): ConditionState {
  return { status: 'False', reason: WAIT_REASONS[phase] ?? 'Progressing', message };
}
