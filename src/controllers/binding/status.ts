// Builds a binding's status from what a reconcile has to report.
import { mergePins } from '../../api/base-pins.js';
import type { BindingStatus, ResourceStatus, ServerIdentity } from '../../api/binding.js';
import {
  buildConditions,
  findCondition,
  NOT_PAUSED,
  pausedConditionStates,
  type ConditionStamp,
  type ConditionState,
} from '../../api/conditions.js';
import { durationMs } from '../../api/duration.js';
import type { HistoryChange } from '../../api/history.js';
import { marksInUse, type Inventory } from '../../api/inventory.js';
import { isLive, relativeName } from '../../api/object.js';
import { newProblem, retryOf, type Problem } from '../../api/reasons.js';
import type { TurnStatus } from '../../api/rollout.js';
import {
  describeEntry,
  driftPolicyOf,
  entriesOf,
  healthTimeoutOf,
  sameEntry,
  type EntryId,
  type SetSpec,
} from '../../api/set.js';
import type { OldCopy } from '../../api/source-marks.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { clusterDeleting, type PairView } from '../../fleet/pairing.js';
import type { HealthResult } from '../../health/checks.js';
import { installedObjects } from '../../inventory/delta.js';
import { count, firstFew, listNames } from '../../lib/text.js';
import { UNCHANGED_HOLDS } from '../../lifecycle/hold-conditions.js';
import type { Rendered } from '../../manifests/job.js';
import { hideValues, redactProblem } from '../../manifests/redact.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { Timings } from '../../runtime/timings.js';
import type { DriftResult } from '../../sync/drift/reconcile.js';
import type { InstallWait } from '../../sync/gates/install-approvals.js';
import type { ReplacementWait } from '../../sync/gates/replacements.js';
import type { PruneWait } from '../../sync/prune/plan.js';
import { describeRetainedObjects } from '../../sync/prune/uninstall-verdict.js';

/** What a reconcile saw in a cluster that answered. */
export interface Observation extends DriftResult, Pick<Rendered, 'notes' | 'unmetPrerequisites'> {
  spec: SetSpec;
  inventory: Inventory | undefined;
  server?: ServerIdentity;
  /** Why the set is not applied in full. */
  problem?: Wait & ReplacementWait;
  /** Each `why` opens with its object's name. */
  unhealthy: HealthResult[];
  /** Notes on the DaemonSets that want no Pod. */
  idle?: string[];
  /** A Node may join that changes the set's health, and no watch would tell. */
  awaitsNodes?: boolean;
  pruneWait?: PruneWait;
  /** A sentence for each object that a rollback could not take back. */
  leftAsIs?: string[];
  /** The cluster has all of one revision, but a newer one is being rolled out. */
  waiting?: Problem;
  sameAs?: string;
  /** The cluster is no longer selected, and its uninstall may not start yet. */
  retained?: Problem;
}

/** What one reconcile has to report in a binding's status. */
export type BindingReport = { turn?: TurnStatus; history?: HistoryChange[] } & (
  | { outcome: 'paused'; message: string }
  /** The cluster was not looked at, or did not answer. */
  | { outcome: 'notSynced'; problem: Problem }
  | ({ outcome: 'synced' } & Observation)
);

type ConditionStates = Record<string, ConditionState | undefined>;

/** `buildConditions` leaves a condition as it is if its state is undefined. */
const UNCHANGED = { Healthy: undefined, Drifted: undefined, Pruned: undefined };

const MAX_LEFT = 5;

export function buildBindingStatus(
  previous: BindingStatus = {},
  report: BindingReport,
  stamp: ConditionStamp,
): BindingStatus {
  const problem: (InstallWait & OldCopy) | undefined = report.outcome === 'paused' ? undefined : report.problem;
  const observed = report.outcome === 'synced' ? observedFields(previous, report, stamp.now) : {};
  return {
    ...previous,
    ...observed,
    observedGeneration: stamp.generation,
    rollout: report.turn ?? (previous.rollout && { ticket: previous.rollout.ticket }),
    refetchAfter: problem?.refetchAfter,
    heldInstall: withWaitingSince(previous.heldInstall, problem?.heldInstall, stamp.now),
    history: report.history ?? previous.history,
    conditions: buildConditions(
      previous.conditions,
      { ...decideConditions(previous, report, stamp), ...UNCHANGED_HOLDS },
      stamp,
    ),
  };
}

/** The fields that only a look at the cluster changes. */
function observedFields(previous: BindingStatus, observation: Observation, now: string): BindingStatus {
  const { inventory, spec, problem, pruneWait, retained, server, leftAsIs = [] } = observation;
  return {
    appliedRevision: inventory?.revision,
    sameAs: observation.sameAs,
    resources: resourceStatuses(inventory, entriesOf(spec)),
    selection: inventory?.selection,
    position: inventory?.released ? undefined : inventory?.position,
    bases: mergePins(marksInUse(inventory)),
    replaces: problem?.replaces,
    leftAsIs: leftAsIs.length > 0 ? leftAsIs.slice(0, MAX_LEFT) : undefined,
    server: inventory && server,
    heldPrune: withWaitingSince(previous.heldPrune, pruneWait?.toApprove, now),
    heldUninstall: retained && describeRetainedObjects(inventory),
  };
}

/** Whether the set was applied and has not been uninstalled since, so that the cluster should have its inventory. */
export function expectsInventory({ appliedRevision, conditions }: BindingStatus = {}): boolean {
  const reason = findCondition(conditions, 'Applied')?.reason;
  return appliedRevision !== undefined && reason !== 'Uninstalling' && reason !== 'SetNotFound';
}

/** Adds to an action that awaits approval the time since when that same action has waited. */
function withWaitingSince<Action extends { digest: string }>(
  before: { digest: string; since: string } | undefined,
  action: Action | undefined,
  now: string,
): (Action & { since: string }) | undefined {
  return action && { ...action, since: before?.digest === action.digest ? before.since : now };
}

/**
 * When Progressing turns to Unhealthy, in milliseconds. The wait starts when health is lost, and with each upgrade. A
 * Node has a wait of its own, so that Nodes which join one after another never add up to a failure.
 */
export function healthDeadline(
  previous: BindingStatus | undefined,
  { spec, inventory, unhealthy }: Observation,
  now: string,
): number {
  const before = findCondition(previous?.conditions, 'Healthy');
  const applied = (inventory?.entries ?? []).map((entry) => entry.lastAppliedTime).filter((time) => time !== undefined);
  const starts = [before?.status === 'False' ? before.lastTransitionTime : now, ...applied].map(Date.parse);
  const ownStarts = unhealthy.map(({ since }) => Date.parse(since ?? '') || 0);
  const longestWaiting = ownStarts.length > 0 ? Math.min(...ownStarts) : 0;
  return Math.max(...starts, longestWaiting) + durationMs(healthTimeoutOf(spec));
}

function decideConditions(previous: BindingStatus, report: BindingReport, stamp: ConditionStamp): ConditionStates {
  switch (report.outcome) {
    case 'paused':
      return pausedConditions(previous, report.message);
    case 'notSynced':
      return notSyncedConditions(previous, report.problem);
    case 'synced':
      return syncedConditions(previous, report, stamp);
  }
}

function pausedConditions(previous: BindingStatus, message: string): ConditionStates {
  const { Paused, ...others } = pausedConditionStates(previous.conditions, ['Ready', 'Applied'], message);
  return { ...others, ...UNCHANGED, Paused };
}

function notSyncedConditions(previous: BindingStatus, problem: Problem): ConditionStates {
  const unknown: ConditionState = { status: 'Unknown', ...problem };
  const wasApplied = (findCondition(previous.conditions, 'Applied')?.status ?? 'False') !== 'False';
  // Reported drift stays reported. "No drift" becomes Unknown.
  const drifted = findCondition(previous.conditions, 'Drifted');
  return {
    Ready: failing(problem),
    Applied: wasApplied ? unknown : failing(problem),
    Healthy: unknown,
    Drifted: drifted && drifted.status !== 'True' ? unknown : undefined,
    Pruned: undefined,
    Paused: NOT_PAUSED,
  };
}

function syncedConditions(previous: BindingStatus, observation: Observation, stamp: ConditionStamp): ConditionStates {
  const { spec, inventory, problem, pruneWait, notes = [], leftAsIs = [] } = observation;
  const remarks = leftAsIs.length > 0 ? [firstFew(leftAsIs), ...notes] : notes;
  const Applied: ConditionState = problem
    ? failing(problem)
    : { status: 'True', reason: 'Applied', message: [describeApplied(inventory), ...remarks].join('. ') };
  const Healthy = healthCondition(previous, observation, stamp);
  const states: ConditionStates = { Ready: readyCondition(observation, Applied, Healthy), Applied, Healthy };
  if (driftPolicyOf(spec) !== 'Ignore') states.Drifted = driftCondition(observation);
  if (spec.prune) states.Pruned = pruneWait ? failing(pruneWait) : { status: 'True', reason: 'Pruned', message: '' };
  return { ...states, Paused: NOT_PAUSED };
}

/** Ready shows the first of these that applies: a failure, a check that could not be made, a rollout's wait. */
function readyCondition(observation: Observation, applied: ConditionState, healthy: ConditionState): ConditionState {
  const { retained, problem, unrepaired, pruneWait, unchecked, waiting, unmetPrerequisites = [] } = observation;
  if (retained) return failing(retained);
  if (problem) return failing(problem);
  if (unrepaired) return failing(unrepaired);
  // A missing prerequisite is the likely cause of any lack of health.
  if (unmetPrerequisites.length > 0)
    return failing({ reason: 'PrerequisiteMissing', message: firstFew(unmetPrerequisites) });
  if (healthy.status === 'False') return failing(healthy);
  if (pruneWait?.reason === 'PruneFailed' || pruneWait?.isMistake) return failing(pruneWait);
  if (healthy.status === 'Unknown') return healthy;
  const checkFailed = uncheckedCondition(unchecked);
  if (checkFailed) return checkFailed;
  return waiting ? failing(waiting) : applied;
}

function healthCondition(previous: BindingStatus, observation: Observation, { now }: ConditionStamp): ConditionState {
  const { inventory, problem } = observation;
  const unhealthy = observation.unhealthy.filter(({ unknown }) => !unknown);
  if (unhealthy.length === 0) {
    // The health of a part of a first install says nothing of the set's.
    const hasWholeRevision = inventory?.revision !== undefined && installedObjects(inventory).length > 0;
    if (problem && !hasWholeRevision) return { status: 'Unknown', ...problem };
    const unchecked = uncheckedCondition(observation.unhealthy.map(({ why }) => why));
    return unchecked ?? { status: 'True', reason: 'Healthy', message: firstFew(observation.idle ?? []) };
  }
  const failed = unhealthy.filter(({ final }) => final);
  const progressing = unhealthy.filter(({ final }) => !final);
  const hasFailed = failed.length > 0 || Date.parse(now) >= healthDeadline(previous, observation, now);
  const message = firstFew([...failed, ...progressing].map(({ why }) => why));
  return failing({ reason: hasFailed ? 'Unhealthy' : 'Progressing', message });
}

function uncheckedCondition(causes: readonly string[] = []): ConditionState | undefined {
  return causes.length > 0 ? { status: 'Unknown', reason: 'CheckFailed', message: firstFew(causes) } : undefined;
}

function driftCondition({ drift, unchecked }: Observation): ConditionState {
  if (drift.length === 0) return uncheckedCondition(unchecked) ?? { status: 'False', reason: 'NoDrift', message: '' };
  return { status: 'True', reason: 'Drifted', message: firstFew(drift) };
}

function failing({ reason, message }: Pick<ConditionState, 'reason' | 'message'>): ConditionState {
  return { status: 'False', reason, message };
}

function describeApplied(inventory: Inventory | undefined): string {
  const objects = inventory?.objects.filter(({ dropped }) => !dropped) ?? [];
  if (objects.length === 0 && inventory?.entries.some(({ fromCore }) => fromCore))
    return 'Applied by the core controller';
  if (objects.length === 0) return 'The set renders no objects for this cluster';
  const foreign = inventory?.strategy === 'ApplyOnce' ? objects.filter((object) => object.foreign).length : 0;
  const applied = `Applied ${count(objects.length - foreign, 'object')} at revision ${inventory?.revision}`;
  const whole = foreign === 0 ? applied : `${applied}, and left ${foreign} alone that existed already`;
  const deferred = (inventory?.releases ?? [])
    .filter(({ render }) => render?.deferred)
    .map(({ entry }) => describeEntry(entry));
  if (deferred.length === 0) return whole;
  return `${whole}. For ${listNames(deferred)}, the cluster's new APIs or Kubernetes version take effect with the next change to the chart or its values, since they would replace generated values`;
}

function resourceStatuses(inventory: Inventory | undefined, entries: EntryId[]): ResourceStatus[] {
  return entries.map(({ kind, name }) => {
    const known = inventory?.entries.find((entry) => sameEntry(entry, { kind, name }));
    const { applied = false, version, lastAppliedTime } = known ?? {};
    return { kind, name, version, applied, lastAppliedTime };
  });
}

export function withoutSecrets(observation: Observation, secrets: readonly string[]): Observation {
  const hidden = <T extends Problem>(problem: T | undefined): T | undefined =>
    problem && { ...problem, ...redactProblem(problem, (text) => hideValues(text, secrets)) };
  const { problem, unrepaired, pruneWait } = observation;
  const unchecked = observation.unchecked?.map((cause) => hideValues(cause, secrets));
  return {
    ...observation,
    unchecked,
    leftAsIs: observation.leftAsIs?.map((sentence) => hideValues(sentence, secrets)),
    problem: hidden(problem),
    unrepaired: hidden(unrepaired),
    pruneWait: hidden(pruneWait),
  };
}

/** The longest back-off for a retry. Undefined if all is well, or if a watch will show when the problem is gone. */
export function chooseMaxBackoff(observation: Observation, timings: Timings): number | undefined {
  const { problem, unrepaired, pruneWait, unchecked = [], unhealthy } = observation;
  const retries = [problem, unrepaired, pruneWait].map((wait) => wait && retryOf(wait));
  if (retries.includes('soon')) return timings.retrySoonMs;
  if (unchecked.length > 0 || unhealthy.some(({ unknown, unwatched }) => unknown ?? unwatched)) return timings.pollMs;
  return retries.includes('backoff') ? timings.retryBackoffMs : undefined;
}

/** Why a user-written binding has nothing to do. */
export function explainIdleBinding(pair: Pair, { set, cluster, admitted }: PairView): Problem {
  if (!cluster) return newProblem('WaitingForCluster', `Cluster ${pair.cluster.name} does not exist`);
  if (!isLive(cluster)) return clusterDeleting(cluster);
  const name = `ClusterResourceSet ${relativeName(pair.set, pair.cluster.namespace)}`;
  if (!admitted)
    return newProblem(
      'SetNotFound',
      `${name} does not exist, or does not admit the namespace ${pair.cluster.namespace}`,
    );
  return newProblem('SetNotFound', set ? `${name} is being deleted` : `${name} does not exist`);
}
