// What a set's status and its bindings' say of each of its clusters.
import type { Binding } from '../api/binding.js';
import { findCondition, type ConditionState } from '../api/conditions.js';
import { Label } from '../api/names.js';
import { isFailure } from '../api/reasons.js';
import { entriesOf, sameEntry, strategyOf, type ResourceSet } from '../api/set.js';
import type { Member } from './fleet-index.js';

type ReportingMember = Pick<Member, 'clusterName' | 'binding' | 'pause' | 'labels'>;

export interface MemberState {
  clusterName: string;
  /** Why the member is not ready, if it is not. */
  obstacle?: Pick<ConditionState, 'reason' | 'message'>;
  applied: boolean;
}

/** The fault of the set itself or of its rollout, if Ready names one and does not merely sum up the clusters. */
export function ownFaultOf({
  status,
}: Pick<ResourceSet, 'status'>): Pick<ConditionState, 'reason' | 'message'> | undefined {
  const { reason = '', message = '' } = findCondition(status?.conditions, 'Ready') ?? {};
  // A fault of the set is in both conditions. A summary of the clusters is worded for each.
  const isOwn = isFailure(reason) && message === findCondition(status?.conditions, 'ResourcesApplied')?.message;
  return isOwn ? { reason, message } : undefined;
}

/** Why a cluster does not have the set Ready at this revision, if it does not. */
export function obstacleOf(
  member: ReportingMember,
  set: ResourceSet,
  revision: string | undefined,
): MemberState['obstacle'] {
  return memberStateOf(member, set, revision).obstacle;
}

export function memberStateOf(
  { clusterName, binding, pause, labels }: ReportingMember,
  set: ResourceSet,
  revision: string | undefined,
): MemberState {
  const ready = findCondition(binding?.status?.conditions, 'Ready');
  const applied = findCondition(binding?.status?.conditions, 'Applied');
  const current = binding !== undefined && isCurrent(binding, set, binding.spec.revision ?? revision);
  const shard = labels?.[Label.shard];
  const message = `Not applied yet${shard ? ` by the shard ${shard}` : ''}`;
  const behind = pause ? { reason: 'Paused', message: pause } : { reason: 'Progressing', message };
  const obstacle = ready && ready.status !== 'True' ? ready : current && ready ? undefined : behind;
  return { clusterName, obstacle, applied: current && applied?.status === 'True' };
}

/** Whether the binding's report is about what the set asks for now. */
function isCurrent({ metadata, status }: Binding, { spec }: ResourceSet, revision: string | undefined): boolean {
  if (!status || status.observedGeneration !== metadata.generation) return false;
  if (strategyOf(spec) === 'Reconcile') return revision !== undefined && status.appliedRevision === revision;
  return entriesOf(spec).every((entry) => status.resources?.some((reported) => sameEntry(reported, entry)));
}
