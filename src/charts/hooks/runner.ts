// Runs the hooks of one phase of a release. states.ts says what state a hook is in, and this takes the step for that state.
import { timestamp } from '../../api/conditions.js';
import type { Hook, HookRun } from '../../api/inventory.js';
import { Annotation, Label } from '../../api/names.js';
import { describeObject, type KubeObject } from '../../api/object.js';
import { isMarkedToStay, readProtectionMarks } from '../../api/protection.js';
import { isProblem, newProblem, type Problem, type ProblemReason } from '../../api/reasons.js';
import type { ObjectId } from '../../inventory/objects.js';
import { ApiError } from '../../kube/errors.js';
import { isAppliedBy } from '../../kube/managed-fields.js';
import { canonicalJson, parseExactJson, parseJson, valueAt, withoutValuesAt, type JsonObject } from '../../lib/json.js';
import { shorten } from '../../lib/text.js';
import { safeRefusal } from '../../manifests/redact.js';
import { deleteCommand, finalizerAdvice } from '../../workload/commands.js';
import { objectPath, readLive, type ApplyContext } from '../../workload/context.js';
import { catchRefusal } from '../../workload/refusals.js';
import { hooksFor } from '../release/releases.js';
import {
  decideHookState,
  decideProcessState,
  decideRunState,
  isOfRun,
  isProcess,
  mayDeleteAfterwards,
  runMark,
  type HookClock,
  type HookState,
  type LiveHook,
} from './states.js';
import { recordWait } from './waits.js';

type Save = (run: HookRun) => Promise<void>;

/** Where a hook is once every step has been taken that needs no waiting. */
type Reached = Exclude<HookState, { name: 'due' | 'leftOver' }> | { name: 'unserved' };

const MAX_CAUSE = 600;
const FIRST_RETRY_MS = 5000;
const MAX_RETRY_MS = 3_600_000;

/**
 * Runs the hooks of one phase in order until one has to be waited for, and saves each step. Nothing sleeps.
 * Resolves to undefined when all have succeeded. A hook that `isUnwritten` is a form of an ordinary object, which the sync writes.
 */
export async function runPhase(
  context: ApplyContext,
  start: HookRun,
  all: readonly Hook[],
  save: Save,
  isUnwritten: (hook: Hook) => boolean = () => false,
): Promise<Problem | undefined> {
  const hooks = hooksFor(all, start);
  if (context.dryRun) {
    const note = `a ${start.phase}-${start.event} hook`;
    const remaining = start.failure ? hooks : hooks.slice(start.done);
    for (const object of remaining) context.changes.push({ action: 'run', object, note });
    return undefined;
  }
  const temporary = hooks.filter((hook) => hook.deleteOnSuccess && mayDeleteAfterwards(hook)).map(identityOf);
  let run: HookRun = { ...start, temporary: temporary.length > 0 ? temporary : undefined };
  for (;;) {
    const state = decideRunState(run, hooks);
    // Temporary hooks are deleted only now, since a later hook may need an earlier one, such as its ServiceAccount.
    if (state.name === 'finished') return removeTemporary(context, run);
    if (isUnwritten(state.hook)) return hookProblem(run, state.hook, 'it is not written yet', 'Progressing');
    const next =
      state.name === 'failed'
        ? await startOver(context, run, hooks.slice(0, run.done), state.hook, save)
        : await runNext(context, run, state.hook, save);
    if (isProblem(next)) return next;
    run = next;
  }
}

/**
 * Why a run may not be replaced by that of a newer change yet: it has started a Job or a Pod, which is left to end. A
 * Job or Pod that has run for `healthTimeout` is not waited for.
 */
export async function waitForStarted(context: ApplyContext, run: HookRun): Promise<Problem | undefined> {
  const { current, phase, event } = run;
  if (!current || context.dryRun) return undefined;
  const live = await readHook(context, current);
  if (!live || !isOfRun(live.object, run) || live.object.metadata.deletionTimestamp) return undefined;
  if (decideProcessState(live, clockOf(context)).name !== 'running') return undefined;
  const message = `The ${phase}-${event} hook ${describeObject(current)} of an earlier change is still running. To go on without it, run: ${deleteCommand(current)}`;
  return { ...newProblem('Progressing', message), retry: 'soon' };
}

/** Resolves to the run once its next hook has succeeded or failed, or to what it waits for. */
async function runNext(context: ApplyContext, before: HookRun, hook: Hook, save: Save): Promise<HookRun | Problem> {
  const run = isProcess(hook) ? { ...before, current: identityOf(hook) } : before;
  // Saved first, since a hook whose run was never saved would be taken for an earlier run's, and be deleted.
  await save(run);
  const reached = await advanceHook(context, hook, run).catch(catchRefusal);
  if (reached instanceof ApiError) {
    return hookProblem(
      run,
      hook,
      safeRefusal(reached.message, hook),
      'HookFailed',
      `Correct that, or ${skipAdvice(run)}`,
    );
  }
  if (reached.name === 'unserved' || reached.name === 'beingDeleted') {
    return waitToStart(context, run, hook, reached.name, save);
  }
  if (reached.name !== 'succeeded' && reached.name !== 'failed') return describeWait(reached, run, hook);
  const outcome =
    reached.name === 'succeeded'
      ? { done: run.done + 1 }
      : { failure: { why: reached.why, retryAt: chooseRetryTime(context, hook, run) } };
  const after = { ...run, ...outcome, current: undefined, waitingSince: undefined };
  await save(after);
  await startTtl(context, hook);
  return after;
}

async function advanceHook(context: ApplyContext, hook: Hook, run: HookRun): Promise<Reached> {
  const { client } = context.connection;
  const path = await objectPath(context.connection, hook);
  if (!path) return { name: 'unserved' };
  const observe = async (): Promise<HookState> =>
    decideHookState(hook, run, await readHook(context, hook), clockOf(context));
  let state = await observe();
  if (state.name === 'leftOver') {
    await client.delete(path, state.uid);
    state = await observe();
  }
  if (state.name === 'leftOver') return { name: 'beingDeleted' };
  if (state.name !== 'due') return state;
  await client.apply(path, bodyFor(hook, run), { fieldManager: context.policy.manager, force: 'true' });
  context.changes.push({ action: 'run', object: hook });
  return isProcess(hook) ? { name: 'running' } : { name: 'succeeded' };
}

/** A hook that cannot start is progressing for `healthTimeout`, and has then failed. It starts as soon as it can. */
async function waitToStart(
  context: ApplyContext,
  run: HookRun,
  hook: Hook,
  obstacle: 'unserved' | 'beingDeleted',
  save: Save,
): Promise<Problem> {
  const reason = await recordWait(context, run, save);
  if (obstacle === 'beingDeleted') {
    return hookProblem(run, hook, 'that of an earlier run is still being deleted', reason, finalizerAdvice(hook));
  }
  const why = `the cluster does not serve ${hook.kind} in ${hook.apiVersion}`;
  return hookProblem(run, hook, why, reason, `Install its CRD, or ${skipAdvice(run)}`);
}

function describeWait(
  state: Extract<Reached, { name: 'running' | 'overdue' | 'blocked' }>,
  run: HookRun,
  hook: Hook,
): Problem {
  switch (state.name) {
    case 'running':
      return hookProblem(run, hook, 'it is not complete', 'Progressing');
    case 'overdue': {
      const advice = `If it needs a network that this chart brings, ${skipAdvice(run)}. To run it again: ${deleteCommand(hook)}`;
      return hookProblem(run, hook, 'it is not complete', 'HookFailed', advice);
    }
    case 'blocked':
      return hookProblem(run, hook, state.why, 'HookFailed', `Delete it yourself: ${deleteCommand(hook)}`);
  }
}

async function readHook({ connection, policy }: ApplyContext, hook: ObjectId): Promise<LiveHook | undefined> {
  const object = await readLive(connection, hook);
  if (!object) return undefined;
  const health = isProcess(hook) ? policy.healthChecks.check(hook, object) : undefined;
  return { object, health, isOwn: isAppliedBy(object.metadata, policy.manager) };
}

function clockOf({ cache, policy }: ApplyContext): HookClock {
  return { now: cache.now(), timeoutMs: policy.healthTimeoutMs };
}

function identityOf({ apiVersion, kind, namespace, name, anonymous }: Hook): NonNullable<HookRun['current']> {
  return { apiVersion, kind, namespace, name, anonymous };
}

export function removeTemporary(context: ApplyContext, run: HookRun): Promise<Problem | undefined> {
  return removeAll(context, run, context.dryRun ? [] : (run.temporary ?? []));
}

/**
 * Carries out the delete policies, as Helm does when a hook fails. Once it is time, the phase starts over as when Helm is
 * run again: the earlier hooks may have been deleted.
 */
async function startOver(
  context: ApplyContext,
  run: HookRun,
  earlier: Hook[],
  hook: Hook,
  save: Save,
): Promise<HookRun | Problem> {
  const { why = '', retryAt } = run.failure ?? {};
  const unwanted = earlier.filter(({ deleteOnSuccess }) => deleteOnSuccess);
  if (hook.deleteOnFailure) unwanted.push(hook);
  const problem = await removeAll(context, run, unwanted.filter(mayDeleteAfterwards));
  const isDue = await isRetryDue(context, hook, retryAt);
  if (problem) return problem;
  if (!isDue) {
    const advice = retryAt ? `It runs again at ${retryAt}` : `Delete it to have it run again: ${deleteCommand(hook)}`;
    return hookProblem(run, hook, why, 'HookFailed', advice);
  }
  const again = { ...run, done: 0, failure: undefined, retries: (run.retries ?? 0) + 1 };
  await save(again);
  return again;
}

/** A failed hook runs again at its `retryAt`. If it has none, it runs again once someone has deleted it. */
async function isRetryDue(
  { cache, connection }: ApplyContext,
  hook: Hook,
  retryAt: string | undefined,
): Promise<boolean> {
  if (retryAt) return cache.now() >= Date.parse(retryAt);
  return !(await readLive(connection, hook, { metadata: 'object' }));
}

/** A failed hook that stays in the cluster waits for a person. A hook that does not stay is run again with back-off. */
function chooseRetryTime({ cache }: ApplyContext, hook: Hook, { retries = 0 }: HookRun): string | undefined {
  const staysInCluster = !hook.expires && !(hook.deleteOnFailure && mayDeleteAfterwards(hook));
  if (staysInCluster) return undefined;
  const delayMs = Math.min(FIRST_RETRY_MS * 4 ** retries, MAX_RETRY_MS);
  return timestamp(new Date(cache.now() + delayMs));
}

function hookProblem(
  { phase, event }: HookRun,
  hook: Hook,
  why: string,
  reason: ProblemReason,
  advice?: string,
): Problem {
  const message = `The ${phase}-${event} hook ${describeObject(hook)} (${hook.place}): ${shorten(why, MAX_CAUSE)}`;
  return newProblem(reason, advice ? `${message}. ${advice}` : message);
}

/** How to go on without the hook. Delete hooks are stored in the inventory, so `hooks: Skip` comes too late for them. */
function skipAdvice({ event }: HookRun): string {
  return event === 'delete'
    ? "leave the chart's objects with prune: false or deletionPolicy: Orphan"
    : 'set hooks: Skip';
}

/** Deletes the objects that this run made for the hooks, the last hook's first. */
async function removeAll(
  { connection }: ApplyContext,
  run: HookRun,
  hooks: NonNullable<HookRun['temporary']>,
): Promise<Problem | undefined> {
  const remove = async (hook: ObjectId): Promise<void> => {
    const path = await objectPath(connection, hook);
    const live = path && (await connection.client.get<KubeObject>(path, { metadata: 'object' }));
    if (!live || live.metadata.annotations?.[Annotation.hookRun] !== runMark(run)) return;
    if (!isMarkedToStay(readProtectionMarks(live.metadata))) await connection.client.delete(path, live.metadata.uid);
  };
  for (const hook of hooks.toReversed()) {
    const error = await remove(hook).catch(catchRefusal);
    if (error instanceof ApiError) {
      const cause = hook.anonymous ? `the status is ${error.code}` : error.message;
      return newProblem('HookFailed', `The hook ${describeObject(hook)} cannot be deleted: ${cause}`);
    }
  }
  return undefined;
}

/** A Job has no TTL until its outcome is saved. Otherwise it could be gone before anyone has seen that it failed. */
function bodyFor({ body, expires }: Hook, run: HookRun): string {
  const object = withoutValuesAt(parseExactJson(body) as JsonObject, expires ? ['/spec/ttlSecondsAfterFinished'] : []);
  const metadata = object.metadata as JsonObject;
  const annotations = { ...(metadata.annotations as JsonObject), [Annotation.hookRun]: runMark(run) };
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
