// What a binding tells the rollout of its turn.
import type { Inventory } from '../../api/inventory.js';
import { isWorkload } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { TurnStatus } from '../../api/rollout.js';
import type { ObjectId } from '../../inventory/objects.js';
import { isCustomResource } from '../../inventory/stages.js';
import { sameJson } from '../../lib/json.js';
import type { Rendered } from '../../manifests/job.js';
import { setAsAssigned } from '../../rollout/assignments.js';
import type { SyncResult } from '../../sync/index.js';
import type { Resolved } from '../../sync/resolve.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { BindingOptions, BindingRun } from './scope.js';

/** What one sync has shown of the update to `revision`. */
export interface UpdateFacts extends Pick<SyncResult, 'isApplied' | 'changes'> {
  revision: string;
  /** The inventory before and after the sync. */
  before: Inventory | undefined;
  after: Inventory | undefined;
  /** An earlier status of this attempt says that no workload was changed. */
  wasSpared: boolean;
}

type RenderOutcome = Problem | Pick<Rendered, 'unmetPrerequisites'>;

/** The binding's answer to a rollout's turn, if it has one. `before` is the inventory that the sync began with. */
export async function answerTurn(
  options: BindingOptions,
  run: BindingRun,
  target: ClusterTarget,
  { resolved, result, before }: { resolved: Resolved; result: SyncResult; before: Inventory | undefined },
): Promise<TurnStatus | undefined> {
  const { turn } = resolved.assignment;
  if (!turn) return undefined;
  const { problem, isApplied, changes } = result;
  const reported = run.binding.status?.rollout;
  const wasSpared = Boolean(reported?.sparesWorkloads) && (reported?.ticket ?? 0) >= turn.first;
  const facts = { revision: resolved.revision, isApplied, changes, before, after: target.store.inventory, wasSpared };
  // A rollout gives an object that waits for its CRD or its webhook as long as it gives health.
  const isAwaiting = problem?.reason === 'ApplyFailed' && problem.retry === 'soon';
  return {
    ticket: turn.ticket,
    awaiting: isAwaiting || undefined,
    sparesWorkloads: sparesWorkloads(facts) || undefined,
    isOwnFault: (await failsAtLastGood(options, run, target, resolved)) || undefined,
  };
}

/**
 * Whether the update is known to have changed no workload. That takes a sync which saw all of it, so an update that was
 * interrupted, or whose status is lost, counts as having changed one.
 */
export function sparesWorkloads({ revision, isApplied, changes, before, after, wasSpared }: UpdateFacts): boolean {
  if (!isApplied) return false;
  if (!after?.objects.some(mayRunPods)) return true;
  const written = changes.filter(({ action }) => ['create', 'update', 'recreate'].includes(action));
  if (written.some(({ object }) => mayRunPods(object))) return false;
  const hadNotBegun = before?.revision !== revision && Boolean(before?.entries.every(({ applied }) => applied));
  return wasSpared || hadNotBegun;
}

/** A custom resource counts, since its operator may run Pods for it. */
function mayRunPods(object: ObjectId): boolean {
  return isWorkload(object) || ['Pod', 'ReplicaSet'].includes(object.kind) || isCustomResource(object);
}

/**
 * Whether the render has a fault that the last good revision has here too, as when the cluster has lost its own
 * `valuesFrom`. That says nothing of the new revision.
 */
async function failsAtLastGood(
  { engine, revisionStore }: BindingOptions,
  run: BindingRun,
  { store }: ClusterTarget,
  { desired, assignment }: Resolved,
): Promise<boolean> {
  const fault = faultOf(desired);
  const lastGood = assignment.position?.lastGood;
  if (fault === undefined || lastGood === undefined) return false;
  const frozen = await revisionStore.load(run.set, lastGood, run.track);
  if (isProblem(frozen)) return false;

  const set = setAsAssigned(run.set, { frozen });
  const live = { connection: run.connection, store };
  const { result } = await engine.renderer.render({ ...run, set, frozen, live, inventory: store.inventory });
  return result !== undefined && sameJson(faultOf(result), fault);
}

function faultOf(outcome: RenderOutcome): string | string[] | undefined {
  if (isProblem(outcome)) return outcome.reason;
  return outcome.unmetPrerequisites?.length ? outcome.unmetPrerequisites : undefined;
}
