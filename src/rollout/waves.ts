import { findCondition } from '../api/conditions.js';
import { durationMs } from '../api/duration.js';
import { isFailure } from '../api/reasons.js';
import { isSettled, type RolloutState } from '../api/rollout-state.js';
import { LAST_WAVE, type RolloutSpec } from '../api/rollout.js';
import { healthTimeoutOf, type SetSpec } from '../api/set.js';
import type { Member } from '../fleet/fleet-index.js';
import { selects } from '../fleet/selector.js';
import { blockOn, silenceOf, stallOf, type Timing } from './stalls.js';

/**
 * Where a cluster stands with the target. `troubled`: it is failing, but not yet for long enough to count.
 * `updating` also covers a cluster that was healthy and is not at the moment.
 */
export type Standing = 'waiting' | 'skipped' | 'updating' | 'healthy' | 'troubled' | 'failed' | 'excused';

export interface Wave {
  name: string;
  soakMs: number;
  /** It has a selector, so it is meant to have clusters. */
  chosen: boolean;
  /** By name. Pinned clusters are in no wave. */
  members: Member[];
}

/** A set's rollout at one moment. */
export interface Course extends Timing {
  state: RolloutState;
  spec: SetSpec & { rollout: RolloutSpec };
  members: Member[];
}

/** Time enough for a connection that was merely cut, or a request that failed once, to be tried again. */
const GRACE_MS = 3000;

const OUT_OF_REACH = ['ClusterUnreachable', 'InvalidKubeconfig', 'WaitingForCluster', 'RecordUnreadable'];

export function waveNameOf({ waves = [] }: RolloutSpec, labels: Record<string, string> | undefined): string {
  return waves.find(({ clusterSelector }) => !clusterSelector || selects(clusterSelector, labels))?.name ?? LAST_WAVE;
}

export function wavesOf({ spec: { rollout }, members }: Pick<Course, 'spec' | 'members'>): Wave[] {
  const given = rollout.waves ?? [];
  const all = given.some(({ clusterSelector }) => !clusterSelector) ? given : [...given, { name: LAST_WAVE }];
  const free = members.filter(({ binding }) => !binding?.spec.revision).sort((a, b) => (a.key < b.key ? -1 : 1));
  return all.map(({ name, soak = '0s', clusterSelector }) => ({
    name,
    soakMs: durationMs(soak),
    chosen: clusterSelector !== undefined,
    members: free.filter(({ labels }) => waveNameOf(rollout, labels) === name),
  }));
}

/** Whether the binding's status was written during this attempt, and so is about the target. */
export function hasReported({ tickets }: RolloutState, { binding }: Member): boolean {
  return (binding?.status?.rollout?.ticket ?? 0) >= tickets.first;
}

/** What the binding says, with no regard to how long it has said so. */
export function signOf(
  state: RolloutState,
  member: Member,
): 'waiting' | 'skipped' | 'updating' | 'healthy' | 'troubled' {
  const { metadata, status } = member.binding ?? {};
  const { reason = '', status: ready } = findCondition(status?.conditions, 'Ready') ?? {};
  const turn = state.turns[member.key];
  const isLost = OUT_OF_REACH.includes(reason);
  const stall = stallOf(turn, member);
  if (member.pause || stall === 'blocked') return 'skipped';
  const needsNoTurn = isSettled(state) || !(state.lastGood || state.replaces);
  const hasTarget = status?.appliedRevision === state.target && status.observedGeneration === metadata?.generation;
  if (stall && !(needsNoTurn && hasTarget)) return turn?.begun ? 'troubled' : 'skipped';
  if (!needsNoTurn && !turn?.begun && !hasReported(state, member))
    return isLost ? 'skipped' : turn ? 'updating' : 'waiting';
  if (needsNoTurn && isLost && !hasTarget) return 'skipped';
  if (isLost || isFailure(reason)) return 'troubled';
  // What a revision takes away can do as much harm as what it brings, and is deleted a moment later.
  const isPruning = ['Pruning', 'PruneHeld', 'WaitingForApproval'].includes(
    findCondition(status?.conditions, 'Pruned')?.reason ?? '',
  );
  const isFresh = needsNoTurn || hasReported(state, member);
  return ready === 'True' && hasTarget && isFresh && !isPruning ? 'healthy' : 'updating';
}

export function standingOf(course: Course, member: Member): Standing {
  const sign = signOf(course.state, member);
  const turn = course.state.turns[member.key];
  if (turn?.excused && (sign === 'troubled' || sign === 'updating')) return 'excused';
  return sign === 'troubled' && course.now >= failsAt(course, member) ? 'failed' : sign;
}

/** When a troubled cluster comes to count as failed. What may pass by itself gets as long as health does. */
export function failsAt({ state, spec }: Course, { key, binding }: Member): number {
  const status = binding?.status;
  const { reason = '' } = findCondition(status?.conditions, 'Ready') ?? {};
  const mayPass = status?.rollout?.awaiting || ['InternalError', 'CheckFailed'].includes(reason);
  return (state.turns[key]?.troubledSince ?? -Infinity) + (mayPass ? durationMs(healthTimeoutOf(spec)) : GRACE_MS);
}

export function having(course: Course, members: readonly Member[], ...standings: Standing[]): Member[] {
  return members.filter((member) => standings.includes(standingOf(course, member)));
}

/** Each cluster with what its binding says. */
export function causesOf({ turns }: RolloutState, members: readonly Member[]): string[] {
  return members.map((member) => {
    const { key, clusterName, binding, pause } = member;
    const said = blockOn(member) ?? findCondition(binding?.status?.conditions, 'Ready');
    const silence = stallOf(turns[key], member) === 'silent' ? silenceOf(member) : undefined;
    return `${clusterName}: ${pause ?? silence ?? said?.message ?? 'no report yet'}`;
  });
}
