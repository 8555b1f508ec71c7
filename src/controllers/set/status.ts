// Builds a set's status, which sums up its bindings, its rollout and its deletion guard.
import type { PendingApproval } from '../../api/approvals.js';
import { nextPins } from '../../api/base-pins.js';
import {
  buildConditions,
  findCondition,
  NOT_PAUSED,
  pausedConditionStates,
  timestamp,
  type ConditionStamp,
  type ConditionState,
} from '../../api/conditions.js';
import type { DeletionsStatus } from '../../api/deletion-guard.js';
import { Label } from '../../api/names.js';
import { isFailure, type Problem } from '../../api/reasons.js';
import type { RolloutStatus } from '../../api/rollout.js';
import type { ResourceSet, SetStatus } from '../../api/set.js';
import type { Member } from '../../fleet/fleet-index.js';
import { judgeMember, type MemberState } from '../../fleet/member-state.js';
import { count, firstFew, listNames, shorten } from '../../lib/text.js';
import { protectedCondition } from '../../lifecycle/holds.js';
import { isUnderWay, rolloutCondition, whyStopped } from '../../rollout/conditions.js';
import { directoriesCondition, directoryStatuses, type DirectoryState } from '../../sources/directory/status.js';
import { approvalAdvice } from '../../sync/approvals.js';

export interface SetReport {
  /** There is no revision if a source could not be read. */
  revision?: string;
  /** A fault in the set or its sources, which no cluster is needed to find. */
  problem?: Problem;
  members: Member[];
  rollout?: RolloutStatus;
  deletions?: DeletionsStatus;
  approvals?: PendingApproval[];
  directories?: DirectoryState[];
  inheritedRoles?: string[];
  /** For each chart whose repository has withdrawn the version in use: what has happened, and what to do. */
  withdrawn?: string[];
  refetchAfter?: number;
}

type GuardReport = Pick<SetReport, 'deletions' | 'approvals'>;

const MAX_CAUSE = 500;
/** This leaves room in a condition's message for the command. */
const MAX_ACTIONS = 1500;

export function buildSetStatus(set: ResourceSet, report: SetReport, stamp: ConditionStamp): SetStatus {
  const { revision, members, rollout, deletions, approvals = [], directories = [] } = report;
  const memberStates = members
    .map((member) => judgeMember(member, set, rollout?.revision ?? revision))
    .sort((a, b) => (a.clusterName < b.clusterName ? -1 : 1));
  const states = {
    ...fleetConditions(set, report, memberStates),
    Paused: NOT_PAUSED,
    ...optionalConditions(set, report),
  };
  return {
    observedGeneration: stamp.generation,
    revision,
    clusters: countClusters(report, memberStates),
    directories: directoryStatuses(directories),
    bases: nextPins(
      set.status,
      directories.map(({ build }) => build),
      members.map(({ binding }) => binding?.status),
    ),
    inheritedRoles: report.inheritedRoles,
    refetchAfter: report.refetchAfter,
    rollout,
    approvals: approvals.length > 0 ? approvals : undefined,
    deletions,
    conditions: buildConditions(set.status?.conditions, states, stamp),
  };
}

/** A fault in the set or a stopped rollout comes before all that the clusters report. */
function fleetConditions(
  set: ResourceSet,
  report: SetReport,
  members: MemberState[],
): Record<'Ready' | 'ResourcesApplied', ConditionState> {
  const problem = report.problem ?? (report.rollout && whyStopped(report.rollout));
  if (problem) {
    const failed: ConditionState = { status: 'False', reason: problem.reason, message: problem.message };
    return { Ready: failed, ResourcesApplied: failed };
  }
  const notApplied = members.filter(({ applied }) => !applied);
  return {
    Ready: readyCondition(set, report, members),
    ResourcesApplied: fleetCondition(notApplied, members.length, 'Applied'),
  };
}

function readyCondition(set: ResourceSet, report: SetReport, members: MemberState[]): ConditionState {
  const guarded = guardCondition(set, report);
  if (guarded) return guarded;
  if (report.rollout && isUnderWay(report.rollout)) return rolloutCondition(report.rollout);
  const notReady = members.filter(({ obstacle }) => obstacle);
  return fleetCondition(notReady, members.length, 'Ready');
}

/** The conditions that only some sets have. */
function optionalConditions({ spec }: ResourceSet, report: SetReport): Record<string, ConditionState> {
  const { members, directories = [], withdrawn = [] } = report;
  const states: Record<string, ConditionState> = {};
  const protection = protectedCondition(spec, members);
  if (protection) states.Protected = protection;
  if (directories.length > 0) states.DirectoriesCurrent = directoriesCondition(directories);
  if (withdrawn.length > 0) states.ChartsCurrent = withdrawnCondition(withdrawn);
  return states;
}

function countClusters({ revision, members }: SetReport, states: MemberState[]): SetStatus['clusters'] {
  return {
    matched: members.length,
    updated: members.filter(({ binding }) => revision && binding?.status?.appliedRevision === revision).length,
    ready: states.filter(({ obstacle }) => !obstacle).length,
    failed: states.filter(hasFailed).length,
    drifted: members.filter(hasDrifted).length || undefined,
  };
}

export function buildPausedSetStatus({ status }: ResourceSet, message: string, stamp: ConditionStamp): SetStatus {
  const states = pausedConditionStates(status?.conditions, ['Ready', 'ResourcesApplied'], message);
  return {
    ...status,
    observedGeneration: stamp.generation,
    conditions: buildConditions(status?.conditions, states, stamp),
  };
}

/** The status while the rollout waits for further edits. It must not look finished, but the edit has yet to be observed. */
export function buildEditedSetStatus({ status = {} }: ResourceSet, now: number): SetStatus {
  const message = 'A new revision starts in a moment, once its edits have ended';
  const Ready: ConditionState = { status: 'False', reason: 'Progressing', message };
  const unchanged = Object.fromEntries((status.conditions ?? []).map(({ type }) => [type, undefined]));
  const deletions = (status.approvals ?? []).filter(({ action }) => action !== 'Wave');
  const stamp = { generation: status.observedGeneration, now: timestamp(new Date(now)) };
  return {
    ...status,
    rollout: status.rollout && { ...status.rollout, phase: 'Progressing', rollingBack: undefined, message },
    approvals: deletions.length > 0 ? deletions : undefined,
    conditions: buildConditions(status.conditions, { ...unchanged, Ready }, stamp),
  };
}

/** The status of a set that is being deleted, and has yet to leave these clusters. */
export function buildDeletingSetStatus(
  set: ResourceSet,
  left: readonly Pick<Member, 'clusterName' | 'labels'>[],
  stamp: ConditionStamp,
  { deletions, approvals = [] }: GuardReport = {},
): SetStatus {
  const { status } = set;
  const shardLabels = left.map(({ labels }) => labels?.[Label.shard]).filter((shard) => shard !== undefined);
  const shards = [...new Set(shardLabels)].sort();
  const advice = shards.length > 0 ? `. If that lasts, see that the shard ${shards.join(' and the shard ')} runs` : '';
  const names = listNames(left.map(({ clusterName }) => clusterName).sort());
  const Ready: ConditionState = guardCondition(set, { approvals }) ?? {
    status: 'False',
    reason: 'Uninstalling',
    message: `The set is being deleted, and has yet to leave ${names}${advice}`,
  };
  const conditions = buildConditions(
    status?.conditions,
    { Ready, ResourcesApplied: undefined, Paused: undefined },
    stamp,
  );
  return {
    ...status,
    observedGeneration: stamp.generation,
    approvals: approvals.length > 0 ? approvals : undefined,
    deletions,
    conditions,
  };
}

/** The condition Ready while an action awaits approval or uninstalls wait for their wave. */
function guardCondition(set: ResourceSet, { approvals = [], deletions = {} }: GuardReport): ConditionState | undefined {
  if (approvals.length > 0) {
    const actions = firstFew(
      approvals.map(({ message }) => shorten(message, MAX_ACTIONS / Math.min(approvals.length, 3))),
    );
    const message = `${actions}. ${approvalAdvice(set, approvals)}`;
    return { status: 'False', reason: 'WaitingForApproval', message };
  }
  const { waiting, soakUntil, wave } = deletions;
  if (!waiting) return undefined;
  const when = soakUntil ? `, after the wave ${wave} has soaked until ${soakUntil}` : ', unless the rollout is paused';
  const message = `The set no longer selects ${count(waiting.length, 'cluster')} that it is uninstalled from wave by wave${when}`;
  return { status: 'False', reason: 'WaitingForRollout', message };
}

function withdrawnCondition(causes: readonly string[]): ConditionState {
  return { status: 'False', reason: 'VersionWithdrawn', message: firstFew(causes) };
}

function hasDrifted({ binding }: Member): boolean {
  return findCondition(binding?.status?.conditions, 'Drifted')?.status === 'True';
}

function hasFailed({ obstacle }: MemberState): boolean {
  return obstacle !== undefined && isFailure(obstacle.reason);
}

function fleetCondition(behind: MemberState[], total: number, done: string): ConditionState {
  if (total === 0) return { status: 'True', reason: 'NoClusters', message: 'No cluster is selected or bound' };
  const word = done.toLowerCase();
  const worstFirst = [...behind.filter(hasFailed), ...behind.filter((member) => !hasFailed(member))];
  const [worst] = worstFirst;
  if (!worst) return { status: 'True', reason: done, message: `${total} of ${count(total, 'cluster')} ${word}` };
  const causes = worstFirst.map(
    ({ clusterName, obstacle }) => `${clusterName}: ${shorten(obstacle?.message ?? '', MAX_CAUSE)}`,
  );
  const message = `${behind.length} of ${count(total, 'cluster')} not ${word}. ${firstFew(causes)}`;
  const isUnknown = behind.every(({ obstacle }) => obstacle?.reason === 'NoController');
  return { status: isUnknown ? 'Unknown' : 'False', reason: worst.obstacle?.reason ?? 'Progressing', message };
}
