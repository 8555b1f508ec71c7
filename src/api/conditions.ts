import { shorten } from '../lib/text.js';
import type { Condition } from './fields.js';
import type { KubeObject } from './object.js';

export type ConditionState = Pick<Condition, 'status' | 'reason' | 'message'>;

export interface ConditionStamp {
  generation: number | undefined;
  /** RFC 3339, in whole seconds. */
  now: string;
}

const MAX_MESSAGE = 2048;

export function findCondition(conditions: readonly Condition[] | undefined, type: string): Condition | undefined {
  return conditions?.find((condition) => condition.type === type);
}

/** Makes a condition of each type from its state. Where the state is undefined, the condition stays as it was. */
export function buildConditions(
  previous: readonly Condition[] | undefined,
  states: Record<string, ConditionState | undefined>,
  { generation, now }: ConditionStamp,
): Condition[] {
  const nextCondition = (type: string, state: ConditionState | undefined): Condition | undefined => {
    const before = findCondition(previous, type);
    if (!state) return before;
    return {
      type,
      status: state.status,
      reason: state.reason,
      message: shorten(state.message, MAX_MESSAGE),
      lastTransitionTime: before?.status === state.status ? before.lastTransitionTime : now,
      observedGeneration: generation,
    };
  };
  return Object.entries(states)
    .map(([type, state]) => nextCondition(type, state))
    .filter((condition) => condition !== undefined);
}

export const NOT_PAUSED: ConditionState = { status: 'False', reason: 'NotPaused', message: '' };

/**
 * The condition states of a paused object. A condition of one of these types stays as it is if it exists, and is
 * otherwise false.
 */
export function pausedConditionStates(
  previous: readonly Condition[] | undefined,
  types: readonly string[],
  message: string,
): Record<string, ConditionState | undefined> {
  const untried: ConditionState = { status: 'False', reason: 'Paused', message };
  return {
    ...Object.fromEntries(types.map((type) => [type, findCondition(previous, type) ? undefined : untried])),
    Paused: { status: 'True', reason: 'Paused', message },
  };
}

export function timestamp(date: Date): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z');
}

export interface Event {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

export const normal = (reason: string, message: string): Event => ({ type: 'Normal', reason, message });
export const warning = (reason: string, message: string): Event => ({ type: 'Warning', reason, message });

export function stampFor({ metadata }: KubeObject, now: number): ConditionStamp {
  return { generation: metadata.generation, now: timestamp(new Date(now)) };
}
