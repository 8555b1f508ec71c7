// A Job may be removed once it has ended: by its TTL, by a chart's hook or by a person. So its outcome is stored in the
// inventory, and its TTL starts only after that. finished-jobs.ts has what follows from an outcome.
import type { InventoryObject, JobOutcome } from '../api/inventory.js';
import type { KubeObject } from '../api/object.js';
import { conditionWith, isFinished } from '../health/checks.js';
import { installedObjects } from '../inventory/delta.js';
import { isJob, objectKey, type PlacedObject } from '../inventory/objects.js';
import { ApiError } from '../kube/errors.js';
import { parseExactJson, valueAt, type JsonObject } from '../lib/json.js';
import { serializeBody } from '../manifests/job.js';
import { inParallel, objectPath, readLive, type ApplyContext } from './context.js';
import { catchRefusal } from './refusals.js';

/** A running Job has at least this TTL. It outlasts an outage of the controller, and still clears an orphaned Job away. */
const TTL_UNTIL_SEEN_SECONDS = 7 * 24 * 3600;

/** The object as it is written, and the TTL that it is to get once its outcome is stored, if that is another. */
export function withLongTtl(object: PlacedObject): { sent: PlacedObject; ttl?: number } {
  if (!object.expires) return { sent: object };
  const { metadata, ...content } = parseExactJson(object.body) as JsonObject;
  const ttl = Number(valueAt(content, 'spec', 'ttlSecondsAfterFinished'));
  // A negative TTL is sent as it is, for the API server to refuse.
  if (ttl < 0 || ttl >= TTL_UNTIL_SEEN_SECONDS) return { sent: object };
  const spec = { ...(content.spec as JsonObject), ttlSecondsAfterFinished: TTL_UNTIL_SEEN_SECONDS };
  return { sent: { ...object, body: serializeBody(metadata as JsonObject, { ...content, spec }) }, ttl };
}

/**
 * Stores the outcome of each Job that has ended, and then starts its TTL. `removedByHooks` has the keys of the objects
 * of a chart whose hooks have just run: one of its Jobs that is gone now was removed by them.
 */
export async function recordJobOutcomes(context: ApplyContext, removedByHooks: readonly string[] = []): Promise<void> {
  const { store, connection, dryRun } = context;
  const open = installedObjects(store.inventory).filter(
    (object) =>
      isJob(object) && object.uid !== undefined && (object.outcome?.state !== 'complete' || object.ttl !== undefined),
  );
  if (open.length === 0 || dryRun) return;

  const observed = new Map<string, Partial<InventoryObject>>();
  for (const [job, live] of await inParallel(open, (job) => readLive(connection, job).catch(catchRefusal))) {
    if (live instanceof ApiError) continue;
    const mayHaveBeenRemoved = Boolean(job.expires) || removedByHooks.includes(objectKey(job));
    observed.set(objectKey(job), { outcome: decideOutcome(context, job, live, mayHaveBeenRemoved) });
  }
  await store.update((object) => ({ ...object, ...observed.get(objectKey(object)) }));
  await startTtls(context);
}

function decideOutcome(
  context: ApplyContext,
  job: InventoryObject,
  live: KubeObject | undefined,
  mayHaveBeenRemoved: boolean,
): JobOutcome | undefined {
  // Someone may create a Job again that has failed and gone, and the outcome is then that one's.
  const isRerun = job.expires && job.outcome?.state === 'failed';
  if (live && (live.metadata.uid === job.uid || isRerun)) return readOutcome(context, job, live) ?? job.outcome;
  return job.outcome ?? (mayHaveBeenRemoved ? { state: 'complete' } : undefined);
}

function readOutcome({ policy }: ApplyContext, job: InventoryObject, live: KubeObject): JobOutcome | undefined {
  if (isFinished(live)) return { state: 'complete' };
  if (!conditionWith(live, 'Failed', 'True')) return undefined;
  const staying = { ...live, metadata: { ...live.metadata, deletionTimestamp: undefined } };
  return { state: 'failed', why: policy.healthChecks.check(job, staying)?.why ?? 'it has failed' };
}

/** Gives each Job that has an outcome its own TTL. One that is refused is tried again in the next sync. */
async function startTtls({ store, connection, policy }: ApplyContext): Promise<void> {
  const start = async (job: InventoryObject): Promise<boolean> => {
    const path = await objectPath(connection, job);
    const patch = { metadata: { uid: job.uid }, spec: { ttlSecondsAfterFinished: job.ttl } };
    const options = { metadata: 'object', query: { fieldManager: policy.manager } } as const;
    const reply = path && (await connection.client.mergePatch(path, patch, options).catch(catchRefusal));
    // 404, 409 and 422 say that this Job is gone, whether or not another has its name.
    return !(reply instanceof ApiError) || [404, 409, 422].includes(reply.code);
  };
  const due = installedObjects(store.inventory).filter(({ outcome, ttl }) => outcome && ttl !== undefined);
  if (due.length === 0) return;
  const started = (await inParallel(due, start)).filter(([, isDone]) => isDone).map(([job]) => objectKey(job));
  await store.update((object) => (started.includes(objectKey(object)) ? { ...object, ttl: undefined } : object));
}
