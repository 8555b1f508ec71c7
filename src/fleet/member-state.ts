// What the statuses of a set and of its bindings say about each of the set's clusters.
import type { Binding } from '../api/binding.js';
import { findCondition, type ConditionState } from '../api/conditions.js';
import { Label } from '../api/names.js';
import { isFailure } from '../api/reasons.js';
import { entriesOf, sameEntry, strategyOf, type ResourceSet } from '../api/set.js';
import type { Member } from './fleet-index.js';

type ReportingMember = Pick<Member, 'clusterName' | 'binding' | 'pause' | 'labels' | 'unattended'>;

export interface MemberState {
  clusterName: string;
  /** Why the member is not ready, if it is not. */
  obstacle?: Pick<ConditionState, 'reason' | 'message'>;
  applied: boolean;
}

/** The fault of the set itself or of its rollout, if Ready names one and does not merely sum up the clusters. */
export function findOwnFault(set: Pick<ResourceSet, 'status'>): Pick<ConditionState, 'reason' | 'message'> | undefined {
  const obstacle = findOwnObstacle(set);
  return obstacle && isFailure(obstacle.reason) ? obstacle : undefined;
}

/** The set's own fault, or its wait for a source. Its clusters may all be ready meanwhile, and show neither. */
export function findOwnObstacle({
  status,
}: Pick<ResourceSet, 'status'>): Pick<ConditionState, 'reason' | 'message'> | undefined {
  const { reason = '', message = '' } = findCondition(status?.conditions, 'Ready') ?? {};
  // What is the set's own is in both conditions. A summary of the clusters is worded for each.
  const isOwn = message === findCondition(status?.conditions, 'ResourcesApplied')?.message;
  return isOwn && (isFailure(reason) || reason === 'WaitingForSource') ? { reason, message } : undefined;
}

/** Why a cluster does not have the set Ready at this revision, if it does not. */
export function findMemberObstacle(
  member: ReportingMember,
  set: ResourceSet,
  revision: string | undefined,
): MemberState['obstacle'] {
  return judgeMember(member, set, revision).obstacle;
}

export function judgeMember(member: ReportingMember, set: ResourceSet, revision: string | undefined): MemberState {
  const { clusterName, binding } = member;
  const isUpToDate = binding !== undefined && isCurrent(binding, set, binding.spec.revision ?? revision);
  const applied = findCondition(binding?.status?.conditions, 'Applied');
  return {
    clusterName,
    obstacle: withAttendance(explainUnready(member, isUpToDate), member.unattended),
    applied: isUpToDate && applied?.status === 'True',
  };
}

/** A status that nobody keeps up is not known to be true. A failure still counts, since nobody mends it either. */
export function withAttendance(
  obstacle: MemberState['obstacle'],
  unattended: string | undefined,
): MemberState['obstacle'] {
  if (unattended === undefined) return obstacle;
  if (!obstacle || !isFailure(obstacle.reason)) return { reason: 'NoController', message: unattended };
  return { reason: obstacle.reason, message: `${unattended}. Its last report: ${obstacle.message}` };
}

/** A binding that is not Ready says why itself. A binding that is Ready counts only if its report is up to date. */
function explainUnready({ binding, pause, labels }: ReportingMember, isUpToDate: boolean): MemberState['obstacle'] {
  const ready = findCondition(binding?.status?.conditions, 'Ready');
  if (ready && ready.status !== 'True') return ready;
  if (ready && isUpToDate) return undefined;
  if (pause) return { reason: 'Paused', message: pause };
  const shard = labels?.[Label.shard];
  return { reason: 'Progressing', message: shard ? `Not applied yet by the shard ${shard}` : 'Not applied yet' };
}

/** Whether the binding's report is about what the set asks for now. */
function isCurrent({ metadata, status }: Binding, { spec }: ResourceSet, revision: string | undefined): boolean {
  if (!status || status.observedGeneration !== metadata.generation) return false;
  if (strategyOf(spec) === 'Reconcile')
    return revision !== undefined && [status.appliedRevision, status.sameAs].includes(revision);
  return entriesOf(spec).every((entry) => status.resources?.some((reported) => sameEntry(reported, entry)));
}
