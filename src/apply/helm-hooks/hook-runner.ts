import type { Hook, HookRun } from '../../api/inventory.js';
import { canonicalJson, parseExactJson, type JsonObject } from '../../api/json.js';
import { Annotation } from '../../api/names.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { shorten, type Problem } from '../../api/reasons.js';
import { isFinished } from '../../health/checks.js';
import { kindKey, type ObjectId } from '../../inventory/objects.js';
import { hooksFor } from '../../inventory/releases.js';
import { ApiError } from '../../kube/errors.js';
import { safeRefusal } from '../../render/redact.js';
import { objectPath, type ApplyContext } from '../context.js';
import { catchRefusal } from '../errors.js';
import { isMarkedToStay, needsOptIn } from '../prune/filters.js';

/** Why a hook has not succeeded yet. */
interface Wait {
  why: string;
  failed?: boolean;
  next?: HookRun['next'];
}

const MAX_CAUSE = 600;

/**
 * Runs the hooks of one phase in order until one has to be waited for, and saves each step. It never sleeps.
 * Resolves to undefined when all have succeeded.
 */
export async function runPhase(
  context: ApplyContext,
  start: HookRun,
  all: readonly Hook[],
  save: (run: HookRun) => Promise<void>,
): Promise<Problem | undefined> {
  const hooks = hooksFor(all, start);
  if (context.dryRun) {
    const note = `a ${start.phase}-${start.event} hook`;
    for (const object of hooks.slice(start.done)) context.changes.push({ action: 'run', object, note });
    return undefined;
  }
  const temporary = hooks
    .filter((hook) => hook.deleteOnSuccess && !isGuarded(hook))
    .map(({ apiVersion, kind, namespace, name }) => ({ apiVersion, kind, namespace, name }));
  const noted: HookRun = { ...start, temporary: temporary.length > 0 ? temporary : undefined };
  for (let run = noted, hook = hooks[run.done]; hook; hook = hooks[run.done]) {
    const result = await step(context, hook, run).catch(catchRefusal);
    const wait: Wait | undefined =
      result instanceof ApiError ? { why: safeRefusal(result.message, hook), failed: true, next: run.next } : result;
    run = wait ? { ...run, next: wait.next } : { ...run, done: run.done + 1, next: undefined };
    await save(run);
    if (!wait) continue;
    const message = `The ${run.phase}-${run.event} hook ${describeObject(hook)} (${hook.place}): ${shorten(wait.why, MAX_CAUSE)}`;
    return { reason: wait.failed ? 'HookFailed' : 'Progressing', message };
  }
  // Delete them only now, since a later hook may need an earlier one, such as its ServiceAccount.
  return removeTemporary(context, noted);
}

export async function removeTemporary(context: ApplyContext, run: HookRun): Promise<Problem | undefined> {
  for (const hook of context.dryRun ? [] : (run.temporary?.toReversed() ?? [])) {
    const error = await remove(context, hook, markOf(run)).catch(catchRefusal);
    if (error instanceof ApiError)
      return { reason: 'HookFailed', message: `The hook ${describeObject(hook)} cannot be deleted: ${error.message}` };
  }
  return undefined;
}

async function step(context: ApplyContext, hook: Hook, run: HookRun): Promise<Wait | undefined> {
  const { client } = context.connection;
  const path = await objectPath(context.connection, hook);
  if (!path)
    return {
      why: `the cluster does not serve ${hook.kind} in ${hook.apiVersion}. Install its CRD, or set hooks: Skip`,
    };
  const runs = ['batch/v1/Job', 'v1/Pod'].includes(kindKey(hook));
  let live = await client.get<KubeObject>(path);
  if (!live && run.next === 'started' && hook.expires) return undefined;
  if (live && live.metadata.annotations?.[Annotation.hookRun] !== markOf(run)) {
    const isHook = live.metadata.annotations?.[Annotation.helmHook] !== undefined;
    if (!isHook) return runs ? { why: 'an object that is no hook has its name', failed: true } : undefined;
    if (runs && !isDeletable(hook, live))
      return { why: `that of an earlier run has the annotation ${Annotation.prune}. Delete it yourself`, failed: true };
    if (isDeletable(hook, live)) {
      if (!live.metadata.deletionTimestamp) await client.delete(path, live.metadata.uid);
      if (await client.get(path, { metadata: 'object' }))
        return { why: 'that of an earlier run is still being deleted. If that lasts, remove its finalizers' };
    }
    live = undefined;
  }
  if (!live) {
    await client.apply(path, marked(hook, run), { fieldManager: context.policy.manager, force: 'true' });
    context.changes.push({ action: 'run', object: hook });
    return runs ? { why: 'it is not complete', next: 'started' } : undefined;
  }
  if (!runs || isFinished(live)) return undefined;
  const health = context.policy.healthChecks.check(hook, live);
  // A failed hook stays, whatever its policy: its Pods hold the cause, and deleting it is the way to try again.
  if (health?.final) return { why: `${health.why}. Delete it to have it run again`, failed: true, next: 'failed' };
  const isLate = Date.now() - Date.parse(live.metadata.creationTimestamp) > context.policy.healthTimeoutMs;
  const advice = '. If it needs a network that this chart brings, set hooks: Skip';
  return { why: `it is not complete${isLate ? advice : ''}`, failed: isLate, next: run.next ?? 'started' };
}

async function remove({ connection }: ApplyContext, hook: ObjectId, mark: string): Promise<void> {
  const path = await objectPath(connection, hook);
  const live = path && (await connection.client.get<KubeObject>(path, { metadata: 'object' }));
  if (live && live.metadata.annotations?.[Annotation.hookRun] === mark && !isMarkedToStay(live.metadata.annotations))
    await connection.client.delete(path, live.metadata.uid);
}

function isDeletable(hook: Hook, { metadata }: KubeObject): boolean {
  return !isGuarded(hook) && !isMarkedToStay(metadata.annotations);
}

function isGuarded(hook: Hook): boolean {
  return needsOptIn(hook) || isMarkedToStay((parseExactJson(hook.body) as unknown as KubeObject).metadata.annotations);
}

function markOf({ id, phase }: HookRun): string {
  return `${id}-${phase}`;
}

function marked({ body }: Hook, run: HookRun): string {
  const object = parseExactJson(body) as JsonObject;
  const metadata = object.metadata as JsonObject;
  const annotations = { ...(metadata.annotations as JsonObject), [Annotation.hookRun]: markOf(run) };
  return canonicalJson({ ...object, metadata: { ...metadata, annotations } });
}
