import { stringAt, valueAt, type Json } from '../api/json.js';
import { groupOf, type KubeObject } from '../api/object.js';
import { count, shorten } from '../api/reasons.js';
import type { ObjectId } from '../inventory/objects.js';
import { isCustomResource } from '../inventory/stages.js';

/** What is wrong with an object. */
export interface HealthResult {
  why: string;
  /** Waiting will not mend it. */
  final?: boolean;
  /** The object could not be read, so it may be healthy. */
  unknown?: boolean;
  /** It is a DaemonSet that its controller has not seen, which does not matter while there are no nodes. */
  onlyWithNodes?: boolean;
}

type Judge = (object: KubeObject, said: (condition: Json | undefined) => string) => HealthResult | undefined;

const UNSEEN = 'its controller has not seen the change yet';
const MAX_QUOTE = 200;

// These follow the rules of kstatus, except that a Job must be complete.
const JUDGES: Record<string, Judge> = {
  'apps/DaemonSet': (object) => {
    if (!isObserved(object)) return { why: UNSEEN, onlyWithNodes: true };
    const counts = { updated: 'updatedNumberScheduled', ready: 'numberReady', available: 'numberAvailable' };
    return shortOf(object, numberAt(object, 'status', 'desiredNumberScheduled'), counts);
  },
  'apps/Deployment': (object, said) => {
    if (!isObserved(object)) return { why: UNSEEN };
    const progressing = conditionOf(object, 'Progressing');
    const behind = replicasBehind(object, { updated: 'updatedReplicas', ...RUNNING });
    const failure = having(object, 'ReplicaFailure', 'True');
    const why = behind && (failure ? `${behind.why}: ${said(failure)}` : behind.why);
    if (stringAt(progressing, 'reason') !== 'ProgressDeadlineExceeded') return why ? { why } : undefined;
    return { why: `${why ?? 'its rollout has stopped'}, past its progress deadline`, final: true };
  },
  'apps/StatefulSet': (object) => {
    if (!isObserved(object)) return { why: UNSEEN };
    const held = numberAt(object, 'spec', 'updateStrategy', 'rollingUpdate', 'partition');
    const toUpdate = updatesOnDelete(object) ? 0 : replicasOf(object) - held;
    return replicasBehind(object, RUNNING) ?? shortOf(object, toUpdate, { updated: 'updatedReplicas' });
  },
  'apps/ReplicaSet': (object) => (isObserved(object) ? replicasBehind(object, RUNNING) : { why: UNSEEN }),
  'batch/Job': (object, said) => {
    const failed = having(object, 'Failed', 'True');
    if (failed) return { why: `it has failed: ${said(failed)}`, final: true };
    return having(object, 'Complete', 'True') ? undefined : { why: 'it is not complete' };
  },
  '/Pod': (object) => {
    const phase = stringAt(object, 'status', 'phase') ?? 'Pending';
    if (phase === 'Succeeded' || having(object, 'Ready', 'True')) return undefined;
    return phase === 'Failed' ? { why: 'it has failed', final: true } : { why: `it is ${phase} and not ready` };
  },
  '/PersistentVolumeClaim': (object) =>
    stringAt(object, 'status', 'phase') === 'Bound' ? undefined : { why: 'it is not bound' },
  'apiregistration.k8s.io/APIService': (object, said) =>
    having(object, 'Available', 'True')
      ? undefined
      : { why: `it is not available: ${said(conditionOf(object, 'Available'))}` },
};

const RUNNING = { ready: 'readyReplicas', available: 'availableReplicas' };

/** One with no status at all is healthy: many kinds never get one. */
const judgeByConditions: Judge = (object, said) => {
  const observed = [valueAt(object, 'status'), conditionOf(object, 'Ready')].map((at) =>
    valueAt(at, 'observedGeneration'),
  );
  if (observed.some((seen) => typeof seen === 'number' && seen < (object.metadata.generation ?? 0)))
    return { why: UNSEEN };
  const stalled = having(object, 'Stalled', 'True');
  if (stalled) return { why: `it is stalled: ${said(stalled)}`, final: true };
  const reconciling = having(object, 'Reconciling', 'True');
  if (reconciling) return { why: `it is reconciling: ${said(reconciling)}` };
  const main = conditionOf(object, 'Ready') ?? conditionOf(object, 'Available');
  if (!main || stringAt(main, 'status') === 'True') return undefined;
  return { why: `it is not ${stringAt(main, 'type')?.toLowerCase()}: ${said(main)}` };
};

/** Objects of other kinds are healthy by being there. */
export function hasHealth(object: ObjectId): boolean {
  return judgeOf(object) !== undefined;
}

/** Undefined if the object is healthy. A `sensitive` object's conditions are not quoted: they may repeat its values. */
export function healthOf(id: ObjectId & { sensitive?: boolean }, object: KubeObject): HealthResult | undefined {
  if (object.metadata.deletionTimestamp) return { why: 'it is being deleted' };
  return judgeOf(id)?.(object, (condition) => {
    const message = id.sensitive ? undefined : stringAt(condition, 'message');
    return shorten(message ?? stringAt(condition, 'reason') ?? 'no reason is given', MAX_QUOTE);
  });
}

/** For a Job or a Pod that is to run to its end. */
export function isFinished(object: KubeObject): boolean {
  return having(object, 'Complete', 'True') !== undefined || stringAt(object, 'status', 'phase') === 'Succeeded';
}

function judgeOf(object: ObjectId): Judge | undefined {
  const known = JUDGES[`${groupOf(object.apiVersion)}/${object.kind}`];
  return known ?? (isCustomResource(object) ? judgeByConditions : undefined);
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

function having(object: KubeObject, type: string, status: string): Json | undefined {
  const condition = conditionOf(object, type);
  return stringAt(condition, 'status') === status ? condition : undefined;
}
