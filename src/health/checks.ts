// The built-in rules for whether an object is healthy.
import type { KubeObject } from '../api/object.js';
import { stringAt, valueAt, type Json } from '../lib/json.js';
import { count } from '../lib/text.js';

/** Why an object is not healthy, or is idle. */
export interface HealthResult {
  why: string;
  /** The object has failed, so waiting will not help. */
  final?: boolean;
  /** The object could not be read, so it may be healthy. */
  unknown?: boolean;
  /** The object is a DaemonSet that its controller has not seen, which does not matter while there are no nodes. */
  onlyWithNodes?: boolean;
  /** The object is a DaemonSet that wants no Pod. It is healthy, but worth a note if there are nodes. */
  idle?: boolean;
  /**
   * The object is a claim of this StorageClass that no Pod has used, which does not matter if the class waits for a
   * Pod.
   */
  unusedClaimOf?: string;
  /** The object can become healthy without changing, so no watch would tell. */
  unwatched?: boolean;
  /** Since when the object has been like this, if it says so itself. It then gets its own `healthTimeout`. */
  since?: string;
}

/** Gives a condition's message in a form that is safe to show. */
type Quote = (condition: Json | undefined) => string;

/** Returns undefined for a healthy object. */
export type HealthCheck = (object: KubeObject, quote: Quote) => HealthResult | undefined;

/** The fields of a workload's status that count its Pods, by the word that a message has for each. */
type PodCounts = Partial<Record<'ready' | 'updated' | 'available', string>>;

export const NOT_OBSERVED = 'its controller has not seen the change yet';

const RUNNING: PodCounts = { ready: 'readyReplicas', available: 'availableReplicas' };

/** The checks, by `group/Kind`. They follow the rules of kstatus, except that a Job must be complete. */
export const BUILT_IN_CHECKS: Record<string, HealthCheck> = {
  'apps/DaemonSet': checkDaemonSet,
  'apps/Deployment': checkDeployment,
  'apps/StatefulSet': checkStatefulSet,
  'apps/ReplicaSet': checkReplicaSet,
  'batch/Job': checkJob,
  '/Pod': checkPod,
  '/PersistentVolumeClaim': checkVolumeClaim,
  'apiregistration.k8s.io/APIService': checkApiService,
};

function checkDaemonSet(object: KubeObject): HealthResult | undefined {
  if (!isObserved(object)) return { why: NOT_OBSERVED, onlyWithNodes: true };
  const desired = numberAt(object, 'status', 'desiredNumberScheduled');
  if (desired === 0) return { why: 'it wants no pods, because no node fits its selector or tolerations', idle: true };
  const counts = { updated: 'updatedNumberScheduled', ready: 'numberReady', available: 'numberAvailable' };
  return checkPodCounts(object, desired, counts);
}

function checkDeployment(object: KubeObject, quote: Quote): HealthResult | undefined {
  if (!isObserved(object)) return { why: NOT_OBSERVED };
  let why = checkReplicas(object, { updated: 'updatedReplicas', ...RUNNING })?.why;
  const failure = conditionWith(object, 'ReplicaFailure', 'True');
  if (why && failure) why += `: ${quote(failure)}`;

  const isPastDeadline = stringAt(findCondition(object, 'Progressing'), 'reason') === 'ProgressDeadlineExceeded';
  if (isPastDeadline) return { why: `${why ?? 'its rollout has stopped'}, past its progress deadline`, final: true };
  return why ? { why } : undefined;
}

function checkStatefulSet(object: KubeObject): HealthResult | undefined {
  if (!isObserved(object)) return { why: NOT_OBSERVED };
  const partition = numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition');
  const toUpdate = updatesOnDelete(object) ? 0 : replicasOf(object) - partition;
  return checkReplicas(object, RUNNING) ?? checkPodCounts(object, toUpdate, { updated: 'updatedReplicas' });
}

function checkReplicaSet(object: KubeObject): HealthResult | undefined {
  if (!isObserved(object)) return { why: NOT_OBSERVED };
  return checkReplicas(object, RUNNING);
}

function checkJob(object: KubeObject, quote: Quote): HealthResult | undefined {
  const failed = conditionWith(object, 'Failed', 'True');
  if (failed) return { why: `it has failed: ${quote(failed)}`, final: true };
  return conditionWith(object, 'Complete', 'True') ? undefined : { why: 'it is not complete' };
}

function checkPod(object: KubeObject): HealthResult | undefined {
  const phase = stringAt(object, 'status', 'phase') ?? 'Pending';
  if (phase === 'Succeeded' || conditionWith(object, 'Ready', 'True')) return undefined;
  return phase === 'Failed' ? { why: 'it has failed', final: true } : { why: `it is ${phase} and not ready` };
}

function checkVolumeClaim(object: KubeObject): HealthResult | undefined {
  const phase = stringAt(object, 'status', 'phase') ?? 'Pending';
  if (phase === 'Bound') return undefined;
  const isUnused = phase === 'Pending' && !object.metadata.annotations?.['volume.kubernetes.io/selected-node'];
  const unusedClaimOf = isUnused ? stringAt(object, 'spec', 'storageClassName') : undefined;
  return { why: 'it is not bound', unusedClaimOf };
}

function checkApiService(object: KubeObject, quote: Quote): HealthResult | undefined {
  if (conditionWith(object, 'Available', 'True')) return undefined;
  return { why: `it is not available: ${quote(findCondition(object, 'Available'))}` };
}

/** The check for custom resources. A resource with no status is healthy, since many kinds never get a status. */
export function checkConditions(object: KubeObject, quote: Quote): HealthResult | undefined {
  const ready = findCondition(object, 'Ready');
  const isStale = (part: Json | undefined): boolean => {
    const observed = valueAt(part, 'observedGeneration');
    return typeof observed === 'number' && observed < (object.metadata.generation ?? 0);
  };
  if (isStale(valueAt(object, 'status')) || isStale(ready)) return { why: NOT_OBSERVED };

  const stalled = conditionWith(object, 'Stalled', 'True');
  if (stalled) return { why: `it is stalled: ${quote(stalled)}`, final: true };
  const reconciling = conditionWith(object, 'Reconciling', 'True');
  if (reconciling) return { why: `it is reconciling: ${quote(reconciling)}` };

  const main = ready ?? findCondition(object, 'Available');
  if (!main || stringAt(main, 'status') === 'True') return undefined;
  return { why: `it is not ${stringAt(main, 'type')?.toLowerCase()}: ${quote(main)}` };
}

/**
 * Why a workload is not on its newest Pods, if it is not. It can be healthy with old ones, by OnDelete or a partition.
 */
export function describeUnfinishedRollout(workload: KubeObject): string | undefined {
  const check = BUILT_IN_CHECKS[`apps/${workload.kind}`];
  const result = check?.(workload, (condition) => stringAt(condition, 'reason') ?? '');
  if (result && !result.idle) return result.why;

  const isDaemonSet = workload.kind === 'DaemonSet';
  const updated = numberAt(workload, 'status', isDaemonSet ? 'updatedNumberScheduled' : 'updatedReplicas');
  const desired = isDaemonSet ? numberAt(workload, 'status', 'desiredNumberScheduled') : replicasOf(workload);
  return updated < desired ? `${updated} of ${desired} pods updated` : undefined;
}

/** Whether a Job or a Pod has run to its end, and succeeded. */
export function isFinished(object: KubeObject): boolean {
  return conditionWith(object, 'Complete', 'True') !== undefined || stringAt(object, 'status', 'phase') === 'Succeeded';
}

/** A workload must have as many Pods as `spec.replicas`, and no old ones beside them. */
function checkReplicas(object: KubeObject, counts: PodCounts): HealthResult | undefined {
  const tooFew = checkPodCounts(object, replicasOf(object), counts);
  if (tooFew) return tooFew;
  const extra = numberAt(object, 'status', 'replicas') - replicasOf(object);
  return extra > 0 ? { why: `${count(extra, 'old pod')} left` } : undefined;
}

/** Reports the first of the counts that has not reached `desired`. Readiness says most, so it comes first. */
function checkPodCounts(object: KubeObject, desired: number, counts: PodCounts): HealthResult | undefined {
  for (const word of ['ready', 'updated', 'available'] as const) {
    const field = counts[word];
    // With OnDelete, old pods stay until someone deletes them.
    if (!field || (word === 'updated' && updatesOnDelete(object))) continue;
    const reached = numberAt(object, 'status', field);
    if (reached < desired) return { why: `${reached} of ${desired} pods ${word}` };
  }
  return undefined;
}

function updatesOnDelete(object: KubeObject): boolean {
  return stringAt(object, 'spec', 'updateStrategy', 'type') === 'OnDelete';
}

function isObserved(object: KubeObject): boolean {
  return numberAt(object, 'status', 'observedGeneration') >= (object.metadata.generation ?? 0);
}

function replicasOf(object: KubeObject): number {
  return numberAt(object, 'spec', 'replicas');
}

function numberAt(object: KubeObject, ...path: string[]): number {
  const value = valueAt(object, ...path);
  return typeof value === 'number' ? value : 0;
}

function findCondition(object: KubeObject, type: string): Json | undefined {
  const conditions = valueAt(object, 'status', 'conditions');
  return Array.isArray(conditions) ? conditions.find((condition) => stringAt(condition, 'type') === type) : undefined;
}

export function conditionWith(object: KubeObject, type: string, status: string): Json | undefined {
  const condition = findCondition(object, type);
  return stringAt(condition, 'status') === status ? condition : undefined;
}
