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

/** Why the target changes nothing on a cluster. */
export type Sameness =
  /** It gives the cluster what the last good revision does, which the cluster runs. The cluster needs no turn. */
  | 'AsLastGood'
  /**
   * The cluster got the same from a revision that did not pass every wave. It needs no approval or window, but it takes its
   * turn, since it must vouch for that content to the later waves.
   */
  | 'AsRunning';

/** All that a rollout decision depends on. Times are epoch milliseconds. */
export interface RolloutSnapshot {
  state: RolloutState;
  spec: SetSpec & { rollout: RolloutSpec };
  members: Member[];
  /** The clusters that the target changes nothing on, by key. */
  unchanged?: ReadonlyMap<string, Sameness>;
  now: number;
  /** The soak of a wave that has none in its spec. */
  defaultSoakMs: number;
  /** When this controller began to reconcile. Downtime before that does not count against a binding. */
  activeSince?: number;
}

/** The phases that a binding's status and its turn show, whatever the time is. */
type ReportedPhase =
  /** The cluster has not had its turn yet. */
  | 'Waiting'
  /** The cluster cannot take the revision now, which says nothing of the revision. The rollout goes on without it. */
  | 'Skipped'
  /** The cluster has its turn and is not healthy at the revision, whether or not it was earlier. */
  | 'Updating'
  /** The cluster has the revision, is Ready, and has finished its prune. */
  | 'Healthy'
  /** The cluster is in trouble, and may yet recover. */
  | 'Failing';

export type ClusterPhase =
  | ReportedPhase
  /** The cluster has been Failing for its whole grace period, and counts toward `maxFailures`. */
  | 'Failed'
  /** `rollout resume` was run while the cluster was Failing. It does not count as Failed, and no wave waits for it. */
  | 'Excused'
  /** The target gives the cluster what the last good revision does. No wave waits for it. */
  | 'Unchanged';

/** What a cluster's binding and its turn say. */
interface ClusterFacts {
  /** The reason of the binding's Ready condition. */
  reason: string;
  isPaused: boolean;
  isUnreachable: boolean;
  /** The cluster cannot take the last good revision either, for the same reason. */
  isOwnFault: boolean;
  /** The cluster has waited too long for another set, an upgrade, a window, a prune or an approval. */
  isBlocked: boolean;
  /** The cluster's ticket has gone unanswered for too long, and the answer matters. */
  isSilent: boolean;
  hasTurn: boolean;
  /** The cluster may have been written to in this attempt. */
  hasBegun: boolean;
  /** The cluster has not begun, and its status is from before this attempt. */
  isUntouched: boolean;
  /** Every cluster gets the target without a turn, and this cluster has yet to. */
  isCatchingUp: boolean;
  /** The cluster has lost its health during the soak for too long. */
  isUnstable: boolean;
  isReadyAtTarget: boolean;
  isPruning: boolean;
}

/** Long enough to retry a dropped connection, or a request that failed once. */
const FAILURE_GRACE_MS = 3000;

const UNREACHABLE_REASONS = ['ClusterUnreachable', 'InvalidKubeconfig', 'WaitingForCluster', 'RecordUnreadable'];
/** One cluster's or one tenant's mistake, which says nothing of the revision. */
const LOCAL_MISTAKE_REASONS = ['RoleConflict', 'OverrideNotAllowed'];
const BLOCKED_REASONS = ['DependencyNotReady', 'WaitingForUpgrade', 'WaitingForWindow', 'WaitingForApproval'];
const PRUNE_PENDING_REASONS = ['Pruning', 'PruneHeld', 'WaitingForApproval'];
const TRANSIENT_FAILURE_REASONS = ['InternalError', 'CheckFailed'];

/** The first rule that applies gives the phase. A cluster to which none applies is Updating. */
const PHASE_RULES: readonly [ReportedPhase, (cluster: ClusterFacts) => boolean][] = [
  // Something other than the revision is in the way.
  ['Skipped', ({ isPaused, isBlocked }) => isPaused || isBlocked],
  ['Skipped', ({ reason, isOwnFault }) => isOwnFault || LOCAL_MISTAKE_REASONS.includes(reason)],

  // Silence counts against the revision only if the cluster may have been written to.
  ['Failing', ({ isSilent, hasBegun }) => isSilent && hasBegun],
  ['Skipped', ({ isSilent }) => isSilent],

  // The status of an untouched cluster is about an earlier revision, so neither its health nor its failure counts.
  ['Skipped', ({ isUntouched, isUnreachable }) => isUntouched && isUnreachable],
  ['Updating', ({ isUntouched, hasTurn }) => isUntouched && hasTurn],
  ['Waiting', ({ isUntouched }) => isUntouched],

  // A cluster that needs no turn gets the target whenever it can.
  ['Skipped', ({ isCatchingUp, isUnreachable }) => isCatchingUp && isUnreachable],
  ['Skipped', ({ isCatchingUp, reason }) => isCatchingUp && reason === 'WaitingForWindow'],

  // From here on the revision may be the cause of any trouble.
  ['Failing', ({ isUnreachable, reason }) => isUnreachable || isFailure(reason)],
  ['Failing', ({ isUnstable, reason }) => isUnstable && reason === 'Progressing'],

  // A prune can do as much harm as an apply, and comes a moment later, so the cluster is not healthy until it is done.
  ['Healthy', ({ isReadyAtTarget, isPruning }) => isReadyAtTarget && !isPruning],
];

export function inPhase(snapshot: RolloutSnapshot, members: readonly Member[], ...phases: ClusterPhase[]): Member[] {
  return members.filter((member) => phases.includes(decidePhase(snapshot, member)));
}

export function decidePhase(snapshot: RolloutSnapshot, member: Member): ClusterPhase {
  const { state, unchanged } = snapshot;
  const turn = state.turns[member.key];
  if (!turn && !isFullyPromoted(state) && unchanged?.get(member.key) === 'AsLastGood') return 'Unchanged';
  const phase = reportedPhase(state, member);
  const isExcused = turn?.excused;
  if (isExcused && (phase === 'Failing' || phase === 'Updating')) return 'Excused';
  if (phase === 'Failing' && snapshot.now >= failureDeadline(snapshot, member)) return 'Failed';
  return phase;
}

/** The phase by the binding's status, however long it has lasted. */
export function reportedPhase(state: RolloutState, member: Member, turn = state.turns[member.key]): ReportedPhase {
  const facts = gatherFacts(state, member, turn);
  const [phase = 'Updating'] = PHASE_RULES.find(([, applies]) => applies(facts)) ?? [];
  return phase;
}

function gatherFacts(state: RolloutState, member: Member, turn: Turn | undefined): ClusterFacts {
  const ready = conditionOf(member, 'Ready');
  const reason = ready?.reason ?? '';
  const stall = currentStall(turn, member);
  const hasBegun = Boolean(turn?.begun);
  const hasTarget = hasApplied(member, state.target);
  const needsNoTurn = isFullyPromoted(state) || isInitialInstall(state);
  const isAboutTarget = needsNoTurn || hasEchoed(member, state.tickets.first);
  return {
    reason,
    isPaused: Boolean(member.pause),
    isUnreachable: UNREACHABLE_REASONS.includes(reason),
    isOwnFault: hasEchoed(member, state.tickets.first) && Boolean(member.binding?.status?.rollout?.isOwnFault),
    isBlocked: stall === 'blocked',
    isSilent: stall === 'silent' && !(needsNoTurn && hasTarget),
    hasTurn: turn !== undefined,
    hasBegun,
    isUntouched: !isAboutTarget && !hasBegun,
    isCatchingUp: needsNoTurn && !hasTarget,
    isUnstable: Boolean(turn?.unstable),
    isReadyAtTarget: ready?.status === 'True' && hasTarget && isAboutTarget,
    isPruning: pendingPrune(member) !== undefined,
  };
}

function hasApplied({ binding }: Member, revision: string): boolean {
  const { metadata, status } = binding ?? {};
  return status?.appliedRevision === revision && status.observedGeneration === metadata?.generation;
}

/** Whether the binding's status was written for this ticket or for a later one. */
export function hasEchoed({ binding }: Member, ticket: number): boolean {
  return (binding?.status?.rollout?.ticket ?? 0) >= ticket;
}

/** Whether the cluster's apply lacks only a kind, a namespace or a webhook, which another set may yet install. */
export function lacksPrerequisite({ binding }: Member): boolean {
  return Boolean(binding?.status?.rollout?.awaiting);
}

/** When a Failing cluster counts as Failed. A failure that may clear by itself gets the whole `healthTimeout`. */
export function failureDeadline({ state, spec }: RolloutSnapshot, member: Member): number {
  const { reason = '' } = conditionOf(member, 'Ready') ?? {};
  const mayClear = lacksPrerequisite(member) || TRANSIENT_FAILURE_REASONS.includes(reason);
  const graceMs = mayClear ? durationMs(healthTimeoutOf(spec)) : FAILURE_GRACE_MS;
  return (state.turns[member.key]?.troubledSince ?? -Infinity) + graceMs;
}

/** The turn's `stalled` flag, unless its cause has cleared since. */
function currentStall(turn: Turn | undefined, member: Member): Turn['stalled'] {
  if (turn?.stalled === 'silent' && !hasEchoed(member, turn.ticket)) return 'silent';
  if (turn?.stalled === 'blocked' && blockingCondition(member)) return 'blocked';
  return undefined;
}

/** The condition that shows the binding to be waiting for another set, an upgrade, a window, a prune or an approval, if it is. */
export function blockingCondition(member: Member): Condition | undefined {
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
  const causes = members.map((member) => `${member.clusterName}: ${explainPhase(member, turns[member.key])}`);
  return firstFew(causes.map((cause) => shorten(cause, maxLength)));
}

function explainPhase(member: Member, turn: Turn | undefined): string {
  if (member.pause !== undefined) return member.pause;
  if (currentStall(turn, member) === 'silent') {
    const shard = member.labels?.[Label.shard];
    return shard ? `the shard ${shard} has not answered. See that it runs` : 'its controller has not answered';
  }
  const { message = 'no report yet' } = blockingCondition(member) ?? conditionOf(member, 'Ready') ?? {};
  return turn?.unstable ? `it does not stay healthy. ${message}` : message;
}
