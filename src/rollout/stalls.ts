// A cluster can keep its turn without failing: its shard does not run, or it waits for another set or for a person.
// Neither may hold the fleet's rollout for ever.
import { findCondition } from '../api/conditions.js';
import { durationMs } from '../api/duration.js';
import type { Condition } from '../api/fields.js';
import { Label } from '../api/names.js';
import type { Turn } from '../api/rollout-state.js';
import { healthTimeoutOf, type SetSpec } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';

/** Times are in milliseconds. */
export interface Timing {
  spec: SetSpec;
  now: number;
  /** When this controller began to work. The time before it uses up nobody's patience. */
  workingSince?: number;
}

/** To be skipped does no harm. To fail halts the rollout, so a cluster behind a long queue gets more time. */
const LEAST_MS = { toSkip: 15_000, toFail: 10 * 60_000 };

/** The condition that says what else the binding waits for, if it does. */
export function blockOn({ binding }: Member): Condition | undefined {
  const [ready, pruned] = ['Ready', 'Pruned'].map((type) => findCondition(binding?.status?.conditions, type));
  if (ready?.reason === 'DependencyNotReady') return ready;
  return ready?.status === 'True' && ['Pruning', 'PruneHeld', 'WaitingForApproval'].includes(pruned?.reason ?? '')
    ? pruned
    : undefined;
}

export function hasAnswered({ ticket }: Turn, { binding }: Member): boolean {
  return (binding?.status?.rollout?.ticket ?? 0) >= ticket;
}

/** The turn's flag, if its cause is still there. */
export function stallOf(turn: Turn | undefined, member: Member): Turn['stalled'] {
  if (turn?.stalled === 'silent') return hasAnswered(turn, member) ? undefined : 'silent';
  return turn?.stalled && blockOn(member) ? 'blocked' : undefined;
}

export function silenceOf({ labels }: Member): string {
  const shard = labels?.[Label.shard];
  return shard ? `the shard ${shard} has not answered. See that it runs` : 'its controller has not answered';
}

/** When an unanswered ticket makes the cluster silent, and when an answered one is followed by another. */
export function answerDueAt(turn: Turn, clock: Timing): number {
  const askedAt = Math.max(turn.askedAt ?? clock.now, clock.workingSince ?? 0);
  return askedAt + patience(clock, turn.begun ? LEAST_MS.toFail : LEAST_MS.toSkip);
}

export function blockEndsAt({ blockedSince = Infinity }: Turn, clock: Timing): number {
  return blockedSince + patience(clock, LEAST_MS.toSkip);
}

/** The turn with its times and its flag brought up to date. */
export function timed(before: Turn, member: Member, clock: Timing): Turn {
  const { now } = clock;
  const isBlocked = before.begun && blockOn(member);
  const turn = {
    ...before,
    askedAt: before.askedAt ?? now,
    blockedSince: isBlocked ? (before.blockedSince ?? now) : undefined,
  };
  if (now >= blockEndsAt(turn, clock)) return { ...turn, stalled: 'blocked' };
  return { ...turn, stalled: !hasAnswered(turn, member) && now >= answerDueAt(turn, clock) ? 'silent' : undefined };
}

function patience({ spec }: Timing, leastMs: number): number {
  return Math.max(durationMs(healthTimeoutOf(spec)), leastMs);
}
