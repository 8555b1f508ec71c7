// The requests of a prune: reading the dropped objects, and deleting those that the plan names.
import type { InventoryObject } from '../../api/inventory.js';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { runPostDeleteHooks, runPreDeleteHooks } from '../../charts/hooks/phases.js';
import type { Connection } from '../../clusters/connection.js';
import { isCrd, objectKey, type ObjectId } from '../../inventory/objects.js';
import { inStages } from '../../inventory/stages.js';
import { ApiError } from '../../kube/errors.js';
import { firstFew } from '../../lib/text.js';
import { inParallel, objectPath, type ApplyContext } from '../../workload/context.js';
import { catchRefusal } from '../../workload/refusals.js';
import { orphanObjects } from '../apply/takeover.js';
import type { Deletion, PruneCandidate, PrunePlan, PruneWait } from './plan.js';

/** An object that has been deleted, and what is left of it until its finalizers are done. */
interface TerminatingObject {
  object: Deletion;
  left: KubeObject;
}

/** Reads what the cluster has under the name of each dropped object. */
export async function readCandidates(
  connection: Connection,
  dropped: InventoryObject[],
): Promise<PruneCandidate[] | PruneWait> {
  for (const { apiVersion } of dropped) connection.discovery.forget(apiVersion);
  const results = await inParallel(dropped, (recorded) => readCandidate(connection, recorded).catch(catchRefusal));
  return failureAmong(results, 'read') ?? results.map(([, candidate]) => candidate as PruneCandidate);
}

/** Carries out a plan, with the delete hooks of the charts that have left the set. Resolves to undefined once it is done. */
export async function executePrune(context: ApplyContext, plan: PrunePlan): Promise<PruneWait | undefined> {
  const toDelete = new Set([...plan.delete, ...(plan.later ?? [])].map(objectKey));
  const beforeDelete = await runPreDeleteHooks(context, { toDelete, spared: plan.spared });
  if (beforeDelete) return waitForHook(beforeDelete);
  const undeleted = await deleteInStages(context, plan);
  if (undeleted) return undeleted;
  const afterDelete = await runPostDeleteHooks(context);
  return afterDelete && waitForHook(afterDelete);
}

function waitForHook({ reason, message }: Problem): PruneWait {
  return newProblem(reason === 'HookFailed' ? 'PruneFailed' : 'Pruning', message);
}

async function readCandidate(connection: Connection, recorded: InventoryObject): Promise<PruneCandidate> {
  const path = await findServedPath(connection, recorded);
  if (!path) return { recorded };
  const object = await connection.client.get<KubeObject>(path, { metadata: isCrd(recorded) ? undefined : 'object' });
  return { recorded, live: object && { path, object } };
}

/** The API version in the inventory may have been retired since, while the object lives on under another. */
async function findServedPath(connection: Connection, recorded: InventoryObject): Promise<string | undefined> {
  const recordedPath = await objectPath(connection, recorded);
  const group = groupOf(recorded.apiVersion);
  if (recordedPath || !group) return recordedPath;
  for (const version of await connection.discovery.versions(group)) {
    const path = await objectPath(connection, { ...recorded, apiVersion: `${group}/${version}` });
    if (path) return path;
  }
  return undefined;
}

/**
 * Deletes in the reverse order of an apply. A stage waits until the previous stage is gone, since an operator must
 * outlive the objects that have its finalizers.
 */
async function deleteInStages(context: ApplyContext, plan: PrunePlan): Promise<PruneWait | undefined> {
  const kept = plan.protected.map(({ recorded }) => recorded);
  const done = new Set([...plan.gone, ...kept].map(objectKey));
  await orphanObjects(context, kept);

  let wait: PruneWait | undefined;
  for (const stage of inStages(plan.delete).reverse()) {
    const result = await deleteStage(context, stage);
    for (const object of result.deleted) done.add(objectKey(object));
    wait = result.wait;
    if (wait) break;
  }

  for (const { recorded, why } of plan.protected) context.changes.push({ action: 'keep', object: recorded, note: why });
  await context.store.update((object) => (done.has(objectKey(object)) ? [] : object));
  return wait;
}

/** Resolves to the objects that are gone now, and to why the others are not. */
async function deleteStage(
  context: ApplyContext,
  stage: Deletion[],
): Promise<{ deleted: Deletion[]; wait: PruneWait | undefined }> {
  const results = await inParallel(stage, (object) => deleteObject(context, object).catch(catchRefusal));
  const deleted: Deletion[] = [];
  const terminating: TerminatingObject[] = [];
  for (const [object, left] of results) {
    if (!left) deleted.push(object);
    else if (!(left instanceof ApiError)) terminating.push({ object, left });
  }
  return { deleted, wait: failureAmong(results, 'deleted') ?? waitForFinalizers(context, terminating) };
}

/** Resolves to the live object if it is still there, as it is while it has a finalizer. */
async function deleteObject(
  { connection: { client }, changes, dryRun }: ApplyContext,
  object: Deletion,
): Promise<KubeObject | undefined> {
  if (dryRun) {
    changes.push({ action: 'delete', object });
    return undefined;
  }
  if (!object.deleting) {
    const wasDeleted = await client.delete(object.path, object.uid);
    if (wasDeleted) changes.push({ action: 'delete', object });
  }
  const left = await client.get<KubeObject>(object.path, { metadata: 'object' });
  return left?.metadata.uid === object.uid ? left : undefined;
}

/** Finalizers get as long as `healthTimeout`. */
function waitForFinalizers({ policy, cache }: ApplyContext, terminating: TerminatingObject[]): PruneWait | undefined {
  if (terminating.length === 0) return undefined;
  const message = `Waiting for the finalizers of ${firstFew(terminating.map(({ object }) => describeObject(object)))}`;
  const isLate = terminating.some(
    ({ left }) => cache.now() - Date.parse(left.metadata.deletionTimestamp ?? '') > policy.healthTimeoutMs,
  );
  const advice =
    'Start the controller that holds them. Removing them instead leaves behind whatever it would have cleaned up';
  return isLate ? newProblem('PruneFailed', `${message}. ${advice}`) : newProblem('Pruning', message);
}

function failureAmong(results: [ObjectId, unknown][], verb: string): PruneWait | undefined {
  const failures: string[] = [];
  for (const [object, result] of results) {
    if (result instanceof ApiError) failures.push(`${describeObject(object)} cannot be ${verb}: ${result.message}`);
  }
  return failures.length > 0 ? newProblem('PruneFailed', firstFew(failures)) : undefined;
}
