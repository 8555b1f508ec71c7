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

/** Reads what the cluster has under the name of each dropped object. */
export async function readCandidates(
  connection: Connection,
  dropped: InventoryObject[],
): Promise<PruneCandidate[] | PruneWait> {
  for (const { apiVersion } of dropped) connection.discovery.forget(apiVersion);
  const results = await inParallel(dropped, (recorded) => readCandidate(connection, recorded).catch(catchRefusal));
  return failureAmong(results, 'read') ?? results.map(([, candidate]) => candidate as PruneCandidate);
}

/** Carries out a plan, with the delete hooks of the charts that have left the set. Undefined: it is finished. */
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

/** The version in the inventory may have been retired since, while the object lives on under another. */
async function readCandidate(connection: Connection, recorded: InventoryObject): Promise<PruneCandidate> {
  let path = await objectPath(connection, recorded);
  const group = groupOf(recorded.apiVersion);
  for (const version of path || !group ? [] : await connection.discovery.versions(group)) {
    path ??= await objectPath(connection, { ...recorded, apiVersion: `${group}/${version}` });
  }
  if (!path) return { recorded };
  const object = await connection.client.get<KubeObject>(path, { metadata: isCrd(recorded) ? undefined : 'object' });
  return { recorded, live: object && { path, object } };
}

/** In reverse order. A stage waits for the one before it, since an operator must outlive the finalizers that it holds. */
async function deleteInStages(context: ApplyContext, plan: PrunePlan): Promise<PruneWait | undefined> {
  const kept = plan.protected.map(({ recorded }) => recorded);
  const done = new Set([...plan.gone, ...kept].map(objectKey));
  await orphanObjects(context, kept);
  let hold: PruneWait | undefined;
  for (const stage of inStages(plan.delete).reverse()) {
    const results = await inParallel(stage, (object) => deleteObject(context, object).catch(catchRefusal));
    for (const [object, left] of results) if (!left) done.add(objectKey(object));
    const terminating = results.flatMap(([object, left]) =>
      !left || left instanceof ApiError ? [] : { object, left },
    );
    hold = failureAmong(results, 'deleted') ?? waitForFinalizers(context, terminating);
    if (hold) break;
  }
  for (const { recorded, why } of plan.protected) context.changes.push({ action: 'keep', object: recorded, note: why });
  await context.store.update((object) => (done.has(objectKey(object)) ? [] : object));
  return hold;
}

/** Resolves to the object if a finalizer keeps it. */
async function deleteObject(
  { connection: { client }, changes, dryRun }: ApplyContext,
  object: Deletion,
): Promise<KubeObject | undefined> {
  if (dryRun || (!object.deleting && (await client.delete(object.path, object.uid))))
    changes.push({ action: 'delete', object });
  const left = dryRun ? undefined : await client.get<KubeObject>(object.path, { metadata: 'object' });
  return left?.metadata.uid === object.uid ? left : undefined;
}

/** Finalizers get as long as `healthTimeout`. */
function waitForFinalizers(
  { policy, cache }: ApplyContext,
  terminating: { object: Deletion; left: KubeObject }[],
): PruneWait | undefined {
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
  const failures = results.flatMap(([object, result]) =>
    result instanceof ApiError ? `${describeObject(object)} cannot be ${verb}: ${result.message}` : [],
  );
  return failures.length > 0 ? newProblem('PruneFailed', firstFew(failures)) : undefined;
}
