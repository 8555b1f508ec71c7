import type { KubeObject } from '../api/object.js';
import { stringAt, valueAt, type Json } from '../lib/json.js';
import { count } from '../lib/text.js';

/** Why an object is not healthy, or is idle. */
export interface HealthResult {
  why: string;
  /** It has failed, so waiting will not help. */
  final?: boolean;
  /** The object could not be read, so it may be healthy. */
  unknown?: boolean;
  /** It is a DaemonSet that its controller has not seen, which does not matter while there are no nodes. */
  onlyWithNodes?: boolean;
  /** It is a DaemonSet that wants no Pod. That is healthy, but is worth a note if there are nodes. */
  idle?: boolean;
  /** It is a claim of this StorageClass that no Pod has used, which does not matter if the class waits for one. */
  unusedClaimOf?: string;
  /** It can become healthy without changing. */
  unwatched?: boolean;
}

/** Returns undefined for a healthy object. `quote` gives a condition's message in a form that is safe to show. */
export type HealthCheck = (
  object: KubeObject,
  quote: (condition: Json | undefined) => string,
) => HealthResult | undefined;

export const NOT_OBSERVED = 'its controller has not seen the change yet';

/** By `group/Kind`. They follow the rules of kstatus, except that a Job must be complete. */
export const BUILT_IN_CHECKS: Record<string, HealthCheck> = {
  'apps/DaemonSet': (object) => {
    if (!isObserved(object)) return { why: NOT_OBSERVED, onlyWithNodes: true };
    const desired = numberAt(object, 'status', 'desiredNumberScheduled');
    if (desired === 0) return { why: 'it wants no pods, because no node fits its selector or tolerations', idle: true };
    const counts = { updated: 'updatedNumberScheduled', ready: 'numberReady', available: 'numberAvailable' };
    return shortOf(object, desired, counts);
  },
  'apps/Deployment': (object, quote) => {
    if (!isObserved(object)) return { why: NOT_OBSERVED };
    const progressing = conditionOf(object, 'Progressing');
    const behind = replicasBehind(object, { updated: 'updatedReplicas', ...RUNNING });
    const failure = conditionWith(object, 'ReplicaFailure', 'True');
    const why = behind && (failure ? `${behind.why}: ${quote(failure)}` : behind.why);
    if (stringAt(progressing, 'reason') !== 'ProgressDeadlineExceeded') return why ? { why } : undefined;
    return { why: `${why ?? 'its rollout has stopped'}, past its progress deadline`, final: true };
  },
  'apps/StatefulSet': (object) => {
    if (!isObserved(object)) return { why: NOT_OBSERVED };
    const held = numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition');
    const toUpdate = updatesOnDelete(object) ? 0 : replicasOf(object) - held;
    return replicasBehind(object, RUNNING) ?? shortOf(object, toUpdate, { updated: 'updatedReplicas' });
  },
  'apps/ReplicaSet': (object) => (isObserved(object) ? replicasBehind(object, RUNNING) : { why: NOT_OBSERVED }),
  'batch/Job': (object, quote) => {
    const failed = conditionWith(object, 'Failed', 'True');
    if (failed) return { why: `it has failed: ${quote(failed)}`, final: true };
    return conditionWith(object, 'Complete', 'True') ? undefined : { why: 'it is not complete' };
  },
  '/Pod': (object) => {
    const phase = stringAt(object, 'status', 'phase') ?? 'Pending';
    if (phase === 'Succeeded' || conditionWith(object, 'Ready', 'True')) return undefined;
    return phase === 'Failed' ? { why: 'it has failed', final: true } : { why: `it is ${phase} and not ready` };
  },
  '/PersistentVolumeClaim': (object) => {
    const phase = stringAt(object, 'status', 'phase') ?? 'Pending';
    const isUnused = phase === 'Pending' && !object.metadata.annotations?.['volume.kubernetes.io/selected-node'];
    const unusedClaimOf = isUnused ? stringAt(object, 'spec', 'storageClassName') : undefined;
    return phase === 'Bound' ? undefined : { why: 'it is not bound', unusedClaimOf };
  },
  'apiregistration.k8s.io/APIService': (object, quote) =>
    conditionWith(object, 'Available', 'True')
      ? undefined
      : { why: `it is not available: ${quote(conditionOf(object, 'Available'))}` },
};

const RUNNING = { ready: 'readyReplicas', available: 'availableReplicas' };

/** For custom resources. One with no status is healthy, since many kinds never get one. */
export const checkConditions: HealthCheck = (object, quote) => {
  const observed = [valueAt(object, 'status'), conditionOf(object, 'Ready')].map((at) =>
    valueAt(at, 'observedGeneration'),
  );
  if (observed.some((seen) => typeof seen === 'number' && seen < (object.metadata.generation ?? 0)))
    return { why: NOT_OBSERVED };
  const stalled = conditionWith(object, 'Stalled', 'True');
  if (stalled) return { why: `it is stalled: ${quote(stalled)}`, final: true };
  const reconciling = conditionWith(object, 'Reconciling', 'True');
  if (reconciling) return { why: `it is reconciling: ${quote(reconciling)}` };
  const main = conditionOf(object, 'Ready') ?? conditionOf(object, 'Available');
  if (!main || stringAt(main, 'status') === 'True') return undefined;
  return { why: `it is not ${stringAt(main, 'type')?.toLowerCase()}: ${quote(main)}` };
};

/** Why a workload is not on its newest Pods, if it is not. It can be healthy with old ones, by OnDelete or a partition. */
export function unfinishedRollout(workload: KubeObject): string | undefined {
  const result = BUILT_IN_CHECKS[`apps/${workload.kind}`]?.(workload, (one) => stringAt(one, 'reason') ?? '');
  if (result && !result.idle) return result.why;
  const [updated, desired] =
    workload.kind === 'DaemonSet'
      ? [numberAt(workload, 'status', 'updatedNumberScheduled'), numberAt(workload, 'status', 'desiredNumberScheduled')]
      : [numberAt(workload, 'status', 'updatedReplicas'), replicasOf(workload)];
  return updated < desired ? `${updated} of ${desired} pods updated` : undefined;
}

/** For a Job or a Pod that is to run to its end. */
export function isFinished(object: KubeObject): boolean {
  return conditionWith(object, 'Complete', 'True') !== undefined || stringAt(object, 'status', 'phase') === 'Succeeded';
}

function replicasBehind(object: KubeObject, counts: Record<string, string>): HealthResult | undefined {
  const extra = numberAt(object, 'status', 'replicas') - replicasOf(object);
  return (
    shortOf(object, replicasOf(object), counts) ?? (extra > 0 ? { why: `${count(extra, 'old pod')} left` } : undefined)
  );
}

/** `counts` maps a word to the field of the status that must reach `desired`. Readiness says most, so it comes first. */
function shortOf(object: KubeObject, desired: number, counts: Record<string, string>): HealthResult | undefined {
  for (const word of ['ready', 'updated', 'available']) {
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

function conditionOf(object: KubeObject, type: string): Json | undefined {
  const conditions = valueAt(object, 'status', 'conditions');
  return Array.isArray(conditions) ? conditions.find((condition) => stringAt(condition, 'type') === type) : undefined;
}

export function conditionWith(object: KubeObject, type: string, status: string): Json | undefined {
  const condition = conditionOf(object, type);
  return stringAt(condition, 'status') === status ? condition : undefined;
}
