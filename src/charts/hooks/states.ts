// The states of a run of hooks, and of one hook in it. They follow from the inventory and the live object alone, so a
// controller that is killed at any point goes on where it was. runner.ts takes the step that each state calls for.
import type { Hook, HookRun } from '../../api/inventory.js';
import { Annotation, Label } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { isMarkedToStay, readProtectionMarks } from '../../api/protection.js';
import { isFinished, type HealthResult } from '../../health/checks.js';
import { isJob, kindKey, needsOptIn, type ObjectId } from '../../inventory/objects.js';
import { parseExactJson } from '../../lib/json.js';

export type RunState =
  /** `hook` is the next to succeed. */
  | { name: 'underWay'; hook: Hook }
  /** `hook` has failed. The phase starts over once it is gone, or at `retryAt` if it does not stay in the cluster. */
  | { name: 'failed'; hook: Hook; why: string; retryAt?: string }
  | { name: 'finished' };

export type HookState =
  /** Nothing is in the hook's way: its object is absent, or an earlier run's object may be applied over. */
  | { name: 'due' }
  /** An earlier run's object must be deleted first. */
  | { name: 'leftOver'; uid: string }
  | { name: 'beingDeleted' }
  /** The hook cannot start before a person has acted. */
  | { name: 'blocked'; why: string }
  | { name: 'running' }
  /** The hook has run for longer than `healthTimeout`. */
  | { name: 'overdue' }
  | { name: 'succeeded' }
  | { name: 'failed'; why: string };

export interface HookClock {
  now: number;
  timeoutMs: number;
}

/** What the cluster has under a hook's name, and what its health check says of that. */
export interface LiveHook {
  object: KubeObject;
  health: HealthResult | undefined;
  /** The set has written the object. */
  isOwn: boolean;
}

export function decideRunState({ done, failure }: HookRun, hooks: readonly Hook[]): RunState {
  const hook = hooks[done];
  if (!hook) return { name: 'finished' };
  return failure ? { name: 'failed', hook, ...failure } : { name: 'underWay', hook };
}

export function decideHookState(hook: Hook, run: HookRun, live: LiveHook | undefined, clock: HookClock): HookState {
  if (!live) return { name: 'due' };
  if (!isOfRun(live.object, run)) return stateWhenNameIsTaken(hook, live);
  return isProcess(hook) ? decideProcessState(live, clock) : { name: 'succeeded' };
}

/** The state of a Job or a Pod that was started as a hook. */
export function decideProcessState({ object, health }: LiveHook, { now, timeoutMs }: HookClock): HookState {
  if (isFinished(object)) return { name: 'succeeded' };
  if (health?.final) return { name: 'failed', why: health.why };
  return now - Date.parse(object.metadata.creationTimestamp) > timeoutMs ? { name: 'overdue' } : { name: 'running' };
}

/** The state of a hook whose name is taken by an object that is not of this run. */
function stateWhenNameIsTaken(hook: Hook, { object: { metadata }, isOwn }: LiveHook): HookState {
  // An ordinary object has Outfitter's label, also while it has a hook's content.
  const wasHook = metadata.annotations?.[Annotation.helmHook] !== undefined && !metadata.labels?.[Label.managed];
  if (!wasHook && !isProcess(hook)) return { name: 'succeeded' };
  // As under Helm, a hook replaces the set's own Job, which then stays gone.
  if (!wasHook && !(isOwn && isJob(hook))) return { name: 'blocked', why: 'an object that is no hook has its name' };
  const isDeletable = !needsOptIn(hook) && !isToStay(hook) && !isMarkedToStay(readProtectionMarks(metadata));
  if (!isDeletable && isProcess(hook))
    return {
      name: 'blocked',
      why: `that of an earlier run has the annotation ${Annotation.prune}`,
    };
  // A Job or a Pod cannot run a second time, whatever its policy.
  if (!isDeletable || (hook.keepsEarlier && !isProcess(hook))) return { name: 'due' };
  return metadata.deletionTimestamp ? { name: 'beingDeleted' } : { name: 'leftOver', uid: metadata.uid };
}

/** A Job or a Pod, which has to run to its end. Any other hook has succeeded once it exists. */
export function isProcess(hook: ObjectId): boolean {
  return ['batch/v1/Job', 'v1/Pod'].includes(kindKey(hook));
}

/** A hook's policy may delete its own PersistentVolumeClaim, but never a Namespace, a CRD, a Node or a PersistentVolume. */
export function mayDeleteAfterwards(hook: Hook): boolean {
  return (hook.kind === 'PersistentVolumeClaim' || !needsOptIn(hook)) && !isToStay(hook);
}

function isToStay({ body }: Hook): boolean {
  return isMarkedToStay(readProtectionMarks((parseExactJson(body) as unknown as KubeObject).metadata));
}

/** The value of the annotation by which a hook's object shows its run. */
export function runMark({ id, phase, retries }: HookRun): string {
  return `${id}-${phase}${retries ? `-${retries}` : ''}`;
}

/** Whether the object was made by this try of the run, or a later one: another set that shares the chart may be ahead. */
export function isOfRun({ metadata }: KubeObject, { id, phase, retries = 0 }: HookRun): boolean {
  const mark = metadata.annotations?.[Annotation.hookRun] ?? '';
  const [, run, tries = 0] = /^(.*?-(?:pre|post))(?:-(\d+))?$/.exec(mark) ?? [];
  return run === `${id}-${phase}` && Number(tries) >= retries;
}
