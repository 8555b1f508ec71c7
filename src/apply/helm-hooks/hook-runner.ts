import { timestamp } from '../../api/conditions.js';
import type { Hook, HookRun } from '../../api/inventory.js';
import { canonicalJson, parseExactJson, parseJson, valueAt, withoutValuesAt, type JsonObject } from '../../api/json.js';
import { Annotation, Label } from '../../api/names.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { shorten, type Problem, type ProblemReason } from '../../api/reasons.js';
import { isFinished } from '../../health/checks.js';
import { kindKey, type ObjectId } from '../../inventory/objects.js';
import { hooksFor } from '../../inventory/releases.js';
import { ApiError } from '../../kube/errors.js';
import { safeRefusal } from '../../render/redact.js';
import { objectPath, readLive, type ApplyContext } from '../context.js';
import { catchRefusal } from '../errors.js';
import { isMarkedToStay, needsOptIn } from '../prune/filters.js';

/** Why a hook has not succeeded yet. */
interface Wait {
  why: string;
  /** `ended`: its Job or Pod has failed. `stuck`: it cannot start, or is overdue. */
  failure?: 'ended' | 'stuck';
  next?: HookRun['next'];
}

const MAX_CAUSE = 600;
const FIRST_RETRY_MS = 5000;
const MAX_RETRY_MS = 3_600_000;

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
    for (const object of hooks.slice(start.failure ? 0 : start.done))
      context.changes.push({ action: 'run', object, note });
    return undefined;
  }
  const temporary = hooks
    .filter((hook) => hook.deleteOnSuccess && mayDeleteAfterwards(hook))
    .map(({ apiVersion, kind, namespace, name, anonymous }) => ({ apiVersion, kind, namespace, name, anonymous }));
  let run: HookRun = { ...start, temporary: temporary.length > 0 ? temporary : undefined };
  for (let hook = hooks[run.done]; hook; hook = hooks[run.done]) {
    if (run.failure) {
      const problem = await afterFailure(context, run, hooks.slice(0, run.done), hook);
      if (problem) return problem;
      // As when Helm is run again, the phase starts over: the earlier hooks may have been deleted.
      run = { ...run, done: 0, next: undefined, failure: undefined, retries: (run.retries ?? 0) + 1 };
      await save(run);
      continue;
    }
    const result = await step(context, hook, run).catch(catchRefusal);
    const wait: Wait | undefined =
      result instanceof ApiError
        ? { why: safeRefusal(result.message, hook), failure: 'stuck', next: run.next }
        : result;
    const failure = wait?.failure === 'ended' ? { why: wait.why, retryAt: retryTimeOf(context, hook, run) } : undefined;
    run = wait ? { ...run, next: wait.next, failure } : { ...run, done: run.done + 1, next: undefined };
    await save(run);
    if (!wait || failure) await startTtl(context, hook);
    else return hookProblem(run, hook, wait.why, wait.failure ? 'HookFailed' : 'Progressing');
  }
  // Delete them only now, since a later hook may need an earlier one, such as its ServiceAccount.
  return removeTemporary(context, run);
}

export function removeTemporary(context: ApplyContext, run: HookRun): Promise<Problem | undefined> {
  return removeAll(context, run, context.dryRun ? [] : (run.temporary ?? []));
}

/** Carries out the delete policies, as Helm does when a hook fails. Undefined once the phase may start again. */
async function afterFailure(
  context: ApplyContext,
  run: HookRun,
  earlier: Hook[],
  hook: Hook,
): Promise<Problem | undefined> {
  const { why = '', retryAt } = run.failure ?? {};
  const unwanted = [
    ...earlier.filter(({ deleteOnSuccess }) => deleteOnSuccess),
    ...(hook.deleteOnFailure ? [hook] : []),
  ];
  const problem = await removeAll(context, run, unwanted.filter(mayDeleteAfterwards));
  const isDue = retryAt
    ? context.cache.now() >= Date.parse(retryAt)
    : !(await readLive(context.connection, hook, { metadata: 'object' }));
  const advice = retryAt ? `It runs again at ${retryAt}` : 'Delete it to have it run again';
  return problem ?? (isDue ? undefined : hookProblem(run, hook, `${why}. ${advice}`, 'HookFailed'));
}

/** A failed hook that stays in the cluster waits for a person. One that does not stay is run again with back-off. */
function retryTimeOf({ cache }: ApplyContext, hook: Hook, { retries = 0 }: HookRun): string | undefined {
  const stays = !hook.expires && !(hook.deleteOnFailure && mayDeleteAfterwards(hook));
  return stays ? undefined : timestamp(new Date(cache.now() + Math.min(FIRST_RETRY_MS * 4 ** retries, MAX_RETRY_MS)));
}

function hookProblem({ phase, event }: HookRun, hook: Hook, why: string, reason: ProblemReason): Problem {
  return {
    reason,
    message: `The ${phase}-${event} hook ${describeObject(hook)} (${hook.place}): ${shorten(why, MAX_CAUSE)}`,
  };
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
  if (live && !isOfRun(live, run)) {
    const isHook = live.metadata.annotations?.[Annotation.helmHook] !== undefined;
    if (!isHook) return runs ? { why: 'an object that is no hook has its name', failure: 'stuck' } : undefined;
    const isDeletable = !needsOptIn(hook) && !isToStay(hook) && !isMarkedToStay(live.metadata.annotations);
    if (runs && !isDeletable)
      return {
        why: `that of an earlier run has the annotation ${Annotation.prune}. Delete it yourself`,
        failure: 'stuck',
      };
    // A Job or a Pod cannot run a second time, whatever its policy.
    if (isDeletable && (runs || !hook.keepsEarlier)) {
      if (!live.metadata.deletionTimestamp) await client.delete(path, live.metadata.uid);
      if (await client.get(path, { metadata: 'object' }))
        return { why: 'that of an earlier run is still being deleted. If that lasts, remove its finalizers' };
    }
    live = undefined;
  }
  if (!live) {
    await client.apply(path, bodyFor(hook, run), { fieldManager: context.policy.manager, force: 'true' });
    context.changes.push({ action: 'run', object: hook });
    return runs ? { why: 'it is not complete', next: 'started' } : undefined;
  }
  if (!runs || isFinished(live)) return undefined;
  const health = context.policy.healthChecks.check(hook, live);
  if (health?.final) return { why: health.why, failure: 'ended', next: 'failed' };
  const isLate = Date.now() - Date.parse(live.metadata.creationTimestamp) > context.policy.healthTimeoutMs;
  const advice = '. If it needs a network that this chart brings, set hooks: Skip';
  return {
    why: `it is not complete${isLate ? advice : ''}`,
    failure: isLate ? 'stuck' : undefined,
    next: run.next ?? 'started',
  };
}

/** The last goes first. */
async function removeAll(
  { connection }: ApplyContext,
  run: HookRun,
  hooks: NonNullable<HookRun['temporary']>,
): Promise<Problem | undefined> {
  const remove = async (hook: ObjectId): Promise<void> => {
    const path = await objectPath(connection, hook);
    const live = path && (await connection.client.get<KubeObject>(path, { metadata: 'object' }));
    if (!live || live.metadata.annotations?.[Annotation.hookRun] !== markOf(run)) return;
    if (!isMarkedToStay(live.metadata.annotations)) await connection.client.delete(path, live.metadata.uid);
  };
  for (const hook of hooks.toReversed()) {
    const error = await remove(hook).catch(catchRefusal);
    if (error instanceof ApiError) {
      const cause = hook.anonymous ? `the status is ${error.code}` : error.message;
      return { reason: 'HookFailed', message: `The hook ${describeObject(hook)} cannot be deleted: ${cause}` };
    }
  }
  return undefined;
}

/** A chart may ask for its own scratch volume to go. No policy deletes a Namespace, a CRD, a Node or a volume. */
function mayDeleteAfterwards(hook: Hook): boolean {
  return (hook.kind === 'PersistentVolumeClaim' || !needsOptIn(hook)) && !isToStay(hook);
}

function isToStay({ body }: Hook): boolean {
  return isMarkedToStay((parseExactJson(body) as unknown as KubeObject).metadata.annotations);
}

function markOf({ id, phase, retries }: HookRun): string {
  return `${id}-${phase}${retries ? `-${retries}` : ''}`;
}

/** Sets that share a chart share the run, and another of them may be a try ahead. */
function isOfRun({ metadata }: KubeObject, { id, phase, retries = 0 }: HookRun): boolean {
  const [, run, tries = 0] =
    /^(.*?-(?:pre|post))(?:-(\d+))?$/.exec(metadata.annotations?.[Annotation.hookRun] ?? '') ?? [];
  return run === `${id}-${phase}` && Number(tries) >= retries;
}

/** A Job has no TTL until its outcome is saved. Otherwise it could be gone before anyone has seen that it failed. */
function bodyFor({ body, expires }: Hook, run: HookRun): string {
  const object = withoutValuesAt(parseExactJson(body) as JsonObject, expires ? ['/spec/ttlSecondsAfterFinished'] : []);
  const metadata = object.metadata as JsonObject;
  const annotations = { ...(metadata.annotations as JsonObject), [Annotation.hookRun]: markOf(run) };
  // No hook is watched, and a Job takes its template's labels only if it has none of its own.
  const { [Label.managed]: _managed, ...labels } = metadata.labels as JsonObject;
  return canonicalJson({
    ...object,
    metadata: { ...metadata, annotations, labels: Object.keys(labels).length > 0 ? labels : undefined },
  });
}

async function startTtl({ connection, policy }: ApplyContext, hook: Hook): Promise<void> {
  const path = hook.expires && (await objectPath(connection, hook));
  if (!path) return;
  const spec = { ttlSecondsAfterFinished: valueAt(parseJson(hook.body), 'spec', 'ttlSecondsAfterFinished') };
  const options = { metadata: 'object', query: { fieldManager: policy.manager } } as const;
  await connection.client.mergePatch(path, { spec }, options).catch(catchRefusal);
}
