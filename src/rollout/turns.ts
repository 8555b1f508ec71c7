// Notes in each cluster's turn what its binding reports and since when, because a status can be lost and does not say
// how long it has been true. Times are epoch milliseconds.
import { findCondition } from '../api/conditions.js';
import { durationMs } from '../api/duration.js';
import type { Turn } from '../api/rollout-state.js';
import { healthTimeoutOf, type SetSpec } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import {
  blockingCondition,
  failureDeadline,
  hasEchoed,
  reportedPhase,
  type ClusterPhase,
  type RolloutSnapshot,
} from './cluster-phase.js';
import type { Wave } from './waves.js';

/** Lower bounds on `healthTimeout`. A skip is harmless, but a failure halts the rollout, so a busy shard gets longer. */
const MIN_TIMEOUT_MS = { skip: 15_000, fail: 10 * 60_000 };

/** The reasons of `Ready` that tell whether the objects are healthy. Any other reason starts a relapse's count again. */
const HEALTH_REASONS = ['Applied', 'Progressing', 'Unhealthy'];

/** How long a cluster of this wave must stay healthy. A cluster that does not say otherwise may have new Pods. */
export function soakMsOf({ defaultSoakMs }: RolloutSnapshot, { soakMs }: Wave, { binding }: Member): number {
  return soakMs ?? (binding?.status?.rollout?.sparesWorkloads ? 0 : defaultSoakMs);
}

/** The cluster's turn, updated from its binding's status. Undefined if it has none, or is skipped before it began. */
export function updateTurn(snapshot: RolloutSnapshot, member: Member, soakMs: number): Turn | undefined {
  const { state, now } = snapshot;
  const stored = state.turns[member.key];
  const hasBegun = stored?.begun ?? hasEchoed(member, state.tickets.first);
  const turn = stored && updateTimers(snapshot, member, noteBeginning(stored, hasBegun, now));
  const phase = reportedPhase(state, member, turn);
  if (hasBegun)
    return noteHealth({ ticket: state.tickets.first, askedAt: now, ...turn, begun: true }, phase, soakMs, now);
  // A silent cluster still has its turn, so that it can begin when its shard starts.
  const losesTurn = phase === 'Skipped' && !turn?.stalled;
  return losesTurn ? undefined : turn;
}

/** A cluster that begins late gets its full timeout from then. */
function noteBeginning(turn: Turn, hasBegun: boolean, now: number): Turn {
  const beginsNow = hasBegun && !turn.begun;
  return { ...turn, begun: hasBegun || undefined, askedAt: beginsNow ? now : turn.askedAt };
}

function updateTimers(snapshot: RolloutSnapshot, member: Member, turn: Turn): Turn {
  return detectRelapse(snapshot, member, detectStall(snapshot, member, turn));
}

/** Notes since when the cluster has been healthy or failing, and whether it has soaked. */
function noteHealth(turn: Turn, phase: ClusterPhase, soakMs: number, now: number): Turn {
  const healthySince = phase === 'Healthy' ? (turn.healthySince ?? now) : undefined;
  const troubledSince = phase === 'Failing' ? (turn.troubledSince ?? now) : undefined;
  // Each cluster soaks on its own: in a large wave some node is always joining, so all are never healthy at once.
  const hasSoaked = turn.soaked ?? (healthySince !== undefined && now - healthySince >= soakMs);
  const hasRecovered = healthySince && !turn.relapsedAt;
  return {
    ...turn,
    healthySince,
    troubledSince,
    soaked: hasSoaked && !troubledSince ? true : undefined,
    excused: hasRecovered ? undefined : turn.excused,
  };
}

/**
 * Updates the turn's `stalled` flag and its timers. A cluster can stall without failing: its shard does not run, or it
 * waits for another set or for an approval. Neither may delay the fleet's rollout for ever.
 */
function detectStall(snapshot: RolloutSnapshot, member: Member, before: Turn): Turn {
  const { now } = snapshot;
  const blockedSince = before.begun && blockingCondition(member) ? (before.blockedSince ?? now) : undefined;
  const turn = { ...before, askedAt: before.askedAt ?? now, blockedSince };
  if (now >= blockDeadline(snapshot, turn)) return { ...turn, stalled: 'blocked' };
  const isSilent = !hasEchoed(member, turn.ticket) && now >= ticketDeadline(snapshot, turn);
  return { ...turn, stalled: isSilent ? 'silent' : undefined };
}

/**
 * Updates the turn's `relapsedAt` and `unstable`. Its `healthySince` must still be that of the previous status.
 *
 * A Pod in a crash loop is ready for a moment after each restart. That restarts both the binding's health timeout and
 * the soak, so neither would ever end. A rollout therefore adds up the time for which a soaking cluster is unhealthy.
 */
function detectRelapse(snapshot: RolloutSnapshot, member: Member, before: Turn): Turn {
  const { reason = '' } = findCondition(member.binding?.status?.conditions, 'Ready') ?? {};
  if (before.soaked || member.pause || !HEALTH_REASONS.includes(reason)) {
    return { ...before, relapsedAt: undefined, unstable: undefined };
  }
  const turn = { ...before, relapsedAt: findRelapseStart(snapshot, before, reason === 'Applied') };
  const isUnstable = reason === 'Progressing' && snapshot.now >= relapseDeadline(snapshot, turn);
  return { ...turn, unstable: isUnstable || undefined };
}

/** The time from which a cluster counts as having been unhealthy, if it has lost its health during the soak. */
function findRelapseStart(
  { now, activeSince = 0 }: RolloutSnapshot,
  { relapsedAt, healthySince }: Turn,
  isHealthy: boolean,
): number | undefined {
  const start = relapsedAt && Math.max(relapsedAt, activeSince);
  if (isHealthy || !healthySince) return start;
  // Healthy time does not count, and makes up for as much unhealthy time. So nodes that join never add up to a failure.
  // The start moves by twice the healthy time: once so that it does not count, and once as that credit.
  const healthyMs = now - healthySince;
  return Math.min((start ?? now) + 2 * healthyMs, now);
}

/** Every time at which the cluster's turn or phase may change although its binding does not. Some may be infinite. */
export function turnDeadlines(snapshot: RolloutSnapshot, member: Member, soakMs: number): number[] {
  const turn = snapshot.state.turns[member.key];
  if (!turn) return [];
  const soakEnd = (turn.healthySince ?? Infinity) + soakMs;
  return [
    soakEnd,
    failureDeadline(snapshot, member),
    relapseDeadline(snapshot, turn),
    ticketDeadline(snapshot, turn),
    blockDeadline(snapshot, turn),
  ];
}

/** When a cluster that has not echoed its ticket counts as silent, and when a cluster that has is issued another. */
export function ticketDeadline({ spec, now, activeSince = 0 }: RolloutSnapshot, turn: Turn): number {
  return Math.max(turn.askedAt ?? now, activeSince) + stallTimeoutMs(spec, turn.begun ? 'fail' : 'skip');
}

/** When a blocked cluster is skipped. */
function blockDeadline({ spec }: RolloutSnapshot, { blockedSince = Infinity }: Turn): number {
  return blockedSince + stallTimeoutMs(spec, 'skip');
}

/** When a cluster that has relapsed becomes unstable, unless it is healthy by then. */
function relapseDeadline({ spec }: RolloutSnapshot, { relapsedAt = Infinity }: Turn): number {
  return relapsedAt + durationMs(healthTimeoutOf(spec));
}

function stallTimeoutMs(spec: SetSpec, outcome: keyof typeof MIN_TIMEOUT_MS): number {
  return Math.max(durationMs(healthTimeoutOf(spec)), MIN_TIMEOUT_MS[outcome]);
}
