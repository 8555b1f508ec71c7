// Where one cluster stands in a rollout, judged from its binding's status and from the times noted in its turn.
import { findCondition } from '../api/conditions.js';
import { durationMs } from '../api/duration.js';
import type { Condition } from '../api/fields.js';
import { Label } from '../api/names.js';
import { isFailure } from '../api/reasons.js';
import { isFullyPromoted, isInitialInstall, type RolloutState, type Turn } from '../api/rollout-state.js';
import type { RolloutSpec } from '../api/rollout.js';
import { healthTimeoutOf, type SetSpec } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { firstFew, shorten } from '../lib/text.js';

/** All that a rollout decision depends on. Times are epoch milliseconds. */
export interface RolloutSnapshot {
  state: RolloutState;
  spec: SetSpec & { rollout: RolloutSpec };
  members: Member[];
  now: number;
  /** When this controller began to reconcile. Downtime before that does not count against a binding. */
  activeSince?: number;
}

/** `updating` also covers a cluster that was healthy and is not at the moment. */
type ReportedPhase = 'waiting' | 'skipped' | 'updating' | 'healthy' | 'failing';

/** A `failing` cluster becomes `failed` after a grace period, and `excused` by `rollout resume`. */
type ClusterPhase = ReportedPhase | 'failed' | 'excused';

/** Long enough to retry a dropped connection, or a request that failed once. */
const FAILURE_GRACE_MS = 3000;

/** Lower bounds on `healthTimeout`. A skip is harmless, but a failure halts the rollout, so a busy shard gets longer. */
const MIN_TIMEOUT_MS = { skip: 15_000, fail: 10 * 60_000 };

const UNREACHABLE_REASONS = ['ClusterUnreachable', 'InvalidKubeconfig', 'WaitingForCluster', 'RecordUnreadable'];
/** One cluster's or one tenant's mistake, which says nothing of the revision. */
const SKIPPED_REASONS = ['RoleConflict', 'OverrideNotAllowed'];
const BLOCKED_REASONS = ['DependencyNotReady', 'WaitingForUpgrade', 'WaitingForWindow', 'WaitingForApproval'];
const PRUNE_PENDING_REASONS = ['Pruning', 'PruneHeld', 'WaitingForApproval'];

export function inPhase(snapshot: RolloutSnapshot, members: readonly Member[], ...phases: ClusterPhase[]): Member[] {
  return members.filter((member) => phases.includes(phaseOf(snapshot, member)));
}

function phaseOf(snapshot: RolloutSnapshot, member: Member): ClusterPhase {
  const phase = reportedPhase(snapshot.state, member);
  if (snapshot.state.turns[member.key]?.excused && (phase === 'failing' || phase === 'updating')) return 'excused';
  return phase === 'failing' && snapshot.now >= failureDeadline(snapshot, member) ? 'failed' : phase;
}

/** The phase by the binding's status, however long it has lasted. */
export function reportedPhase(state: RolloutState, member: Member, turn = state.turns[member.key]): ReportedPhase {
  const { metadata, status } = member.binding ?? {};
  const { reason = '', status: ready } = conditionOf(member, 'Ready') ?? {};
  const isUnreachable = UNREACHABLE_REASONS.includes(reason);
  const stall = stallOf(turn, member);
  if (member.pause || stall === 'blocked' || SKIPPED_REASONS.includes(reason)) return 'skipped';
  const needsNoTurn = isFullyPromoted(state) || isInitialInstall(state);
  const isAboutTarget = needsNoTurn || hasEchoed(member, state.tickets.first);
  const hasTarget = status?.appliedRevision === state.target && status.observedGeneration === metadata?.generation;
  if (stall && !(needsNoTurn && hasTarget)) return turn?.begun ? 'failing' : 'skipped';
  if (!isAboutTarget && !turn?.begun) return isUnreachable ? 'skipped' : turn ? 'updating' : 'waiting';
  if (needsNoTurn && (isUnreachable || reason === 'WaitingForWindow') && !hasTarget) return 'skipped';
  if (isUnreachable || isFailure(reason) || (turn?.unstable && reason === 'Progressing')) return 'failing';
  // A prune can do as much harm as an apply, and comes a moment later, so the cluster is not healthy until it is done.
  return ready === 'True' && hasTarget && isAboutTarget && !pendingPrune(member) ? 'healthy' : 'updating';
}

/** Whether the binding's status was written for this ticket or for a later one. */
export function hasEchoed({ binding }: Member, ticket: number): boolean {
  return (binding?.status?.rollout?.ticket ?? 0) >= ticket;
}

/** When a failing cluster counts as failed. A failure that may clear by itself gets the whole `healthTimeout`. */
export function failureDeadline({ state, spec }: RolloutSnapshot, member: Member): number {
  const { reason = '' } = conditionOf(member, 'Ready') ?? {};
  // `awaiting`: the apply lacks only a kind, a namespace or a webhook, which another set may yet install.
  const mayClear = member.binding?.status?.rollout?.awaiting || ['InternalError', 'CheckFailed'].includes(reason);
  const graceMs = mayClear ? durationMs(healthTimeoutOf(spec)) : FAILURE_GRACE_MS;
  return (state.turns[member.key]?.troubledSince ?? -Infinity) + graceMs;
}

/** When a cluster that has not echoed its ticket counts as silent, and when one that has is issued another. */
export function ticketDeadline({ spec, now, activeSince = 0 }: RolloutSnapshot, turn: Turn): number {
  return Math.max(turn.askedAt ?? now, activeSince) + stallTimeoutMs(spec, turn.begun ? 'fail' : 'skip');
}

/** When a blocked cluster is skipped. */
export function blockDeadline({ spec }: RolloutSnapshot, { blockedSince = Infinity }: Turn): number {
  return blockedSince + stallTimeoutMs(spec, 'skip');
}

function stallTimeoutMs(spec: SetSpec, outcome: keyof typeof MIN_TIMEOUT_MS): number {
  return Math.max(durationMs(healthTimeoutOf(spec)), MIN_TIMEOUT_MS[outcome]);
}

/**
 * Updates the turn's `stalled` flag and its timers. A cluster can stall without failing: its shard does not run, or it
 * waits for another set or for an approval. Neither may hold up the fleet's rollout for ever.
 */
export function detectStall(snapshot: RolloutSnapshot, member: Member, before: Turn): Turn {
  const { now } = snapshot;
  const blockedSince = before.begun && blockingCondition(member) ? (before.blockedSince ?? now) : undefined;
  const turn = { ...before, askedAt: before.askedAt ?? now, blockedSince };
  if (now >= blockDeadline(snapshot, turn)) return { ...turn, stalled: 'blocked' };
  const isSilent = !hasEchoed(member, turn.ticket) && now >= ticketDeadline(snapshot, turn);
  return { ...turn, stalled: isSilent ? 'silent' : undefined };
}

/** The turn's `stalled` flag, unless its cause has cleared since. */
function stallOf(turn: Turn | undefined, member: Member): Turn['stalled'] {
  if (turn?.stalled === 'silent') return hasEchoed(member, turn.ticket) ? undefined : 'silent';
  return turn?.stalled && blockingCondition(member) ? 'blocked' : undefined;
}

/** The condition that shows the binding to be waiting for another set, an upgrade, a window, a prune or an approval, if it is. */
function blockingCondition(member: Member): Condition | undefined {
  const ready = conditionOf(member, 'Ready');
  if (BLOCKED_REASONS.includes(ready?.reason ?? '')) return ready;
  return ready?.status === 'True' ? pendingPrune(member) : undefined;
}

function pendingPrune(member: Member): Condition | undefined {
  const pruned = conditionOf(member, 'Pruned');
  return pruned && PRUNE_PENDING_REASONS.includes(pruned.reason) ? pruned : undefined;
}

function conditionOf({ binding }: Member, type: string): Condition | undefined {
  return findCondition(binding?.status?.conditions, type);
}

/** The first few clusters, each with why it is in its phase, in at most `maxLength` characters. */
export function describeClusters({ turns }: RolloutState, members: readonly Member[], maxLength: number): string {
  const causes = members.map((member) => {
    const shard = member.labels?.[Label.shard];
    const silence = shard ? `the shard ${shard} has not answered. See that it runs` : 'its controller has not answered';
    const { message = 'no report yet' } = blockingCondition(member) ?? conditionOf(member, 'Ready') ?? {};
    const turn = turns[member.key];
    const report = turn?.unstable ? `it does not stay healthy. ${message}` : message;
    const cause = member.pause ?? (stallOf(turn, member) === 'silent' ? silence : report);
    return shorten(`${member.clusterName}: ${cause}`, maxLength);
  });
  return firstFew(causes);
}
