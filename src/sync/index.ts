// The one sequence that brings a cluster to what its set wants. The controller runs it, and `diff` runs it as a dry
// run.
import { isProblem, type Problem } from '../api/reasons.js';
import { driftPolicyOf } from '../api/set.js';
import type { DesiredState } from '../inventory/delta.js';
import type { PlacedObject } from '../inventory/objects.js';
import type { Wait } from '../runtime/reconcile.js';
import type { ChangeSet } from '../workload/context.js';
import { recordJobOutcomes } from '../workload/job-outcomes.js';
import type { WatchView } from '../workload/managed-watch.js';
import { recordAddonChecks } from './addon-checks.js';
import { applySet, notApplied, type ApplyResult } from './apply/apply.js';
import { reconcileDrift, type DriftResult } from './drift/reconcile.js';
import type { Engine } from './engine.js';
import { checkGates, classifyChange } from './gates/gates.js';
import { checkTakeovers } from './gates/install-approvals.js';
import { changesOnlySecretValues } from './gates/logins.js';
import { waitToReplace } from './gates/replacements.js';
import { storeNotedProtections } from './prune/missed-changes.js';
import type { PruneWait } from './prune/plan.js';
import { pruneSet } from './prune/prune.js';
import type { Resolved } from './resolve.js';
import type { ClusterTarget } from './target.js';

export interface SyncOptions {
  /** Set when the cluster is no longer selected but its uninstall may not start. Its objects are then only repaired. */
  retained?: Problem;
  /** Picks the objects that are not put back when they go, such as the load balancers that a teardown deletes. */
  isUnwanted?: (content: PlacedObject) => boolean;
  /** Starts to watch the installed objects, once they are written. Without a view, no drift is looked for. */
  watch?: (isApplied: boolean) => Promise<WatchView | undefined>;
}

export interface SyncResult extends ApplyResult, DriftResult {
  changes: ChangeSet;
  /** All that the set wants is in the cluster. */
  isApplied: boolean;
  pruneWait?: PruneWait;
  view?: WatchView;
}

interface ApplyStep {
  result: ApplyResult;
  /** The desired state, if all of it is in the cluster. Nothing is pruned otherwise. */
  inCluster?: DesiredState;
}

/**
 * Applies what `resolve` has found the set to want, repairs drift, and prunes. A repair writes the content that is
 * stored in the cluster, so repairs go on even when the set cannot be rendered or applied.
 */
export async function sync(
  engine: Engine,
  target: ClusterTarget,
  resolved: Resolved,
  { retained, watch, isUnwanted = () => false }: SyncOptions = {},
): Promise<SyncResult> {
  const { scope, assignment } = resolved;
  const earlierChanges = target.changes.length;

  await storeNotedProtections(engine, scope, target.store);
  const { result, inCluster } = await applyIfPossible(engine, target, resolved, retained);
  const isApplied = inCluster !== undefined;
  await recordAddonChecks(engine, scope, target.store, assignment.frozen);

  const view = await watch?.(isApplied);
  await recordJobOutcomes(target);
  const drift = await reconcileDrift(target, driftPolicyOf(scope.set.spec), view, { isApplied, isUnwanted });

  const pruneWait = retained ? undefined : await pruneSet(target, scope, inCluster, assignment);

  const changes = target.changes.slice(earlierChanges);
  return { ...result, ...drift, isApplied, pruneWait, view, changes };
}

/** The desired state, unless there is none or the cluster must stay as it is. */
export function desiredStateToApply(
  { desired, assignment }: Resolved,
  retained: Problem | undefined,
): DesiredState | undefined {
  if (isProblem(desired) || retained || assignment.overstep) return undefined;
  return desired;
}

async function applyIfPossible(
  engine: Engine,
  target: ClusterTarget,
  resolved: Resolved,
  retained: Problem | undefined,
): Promise<ApplyStep> {
  const desired = desiredStateToApply(resolved, retained);
  if (!desired) return { result: notApplied(await explainUnapplied(engine, target, resolved)) };

  const replacementWait = await waitToReplace(target, desired, resolved.assignment);
  if (replacementWait) return { result: notApplied(replacementWait) };

  // A gate only delays a change, so a dry run skips the gates and shows where the change ends.
  const findClosedGate = async (): Promise<Wait | undefined> =>
    target.dryRun ? undefined : checkAllGates(engine, target, resolved);
  const result = await applySet(target, desired, findClosedGate);
  return result.problem ? { result } : { result, inCluster: desired };
}

/** What prevents the set from changing the cluster now, if anything does. An approval is asked for last. */
export async function checkAllGates(
  { gates }: Engine,
  target: ClusterTarget,
  { scope, assignment, revision, desired, takeovers, secrets }: Resolved,
): Promise<Wait | undefined> {
  const { inventory } = target.store;
  const change = assignment.isRollback ? 'rollback' : classifyChange(inventory, revision);
  const isLogin = async (): Promise<boolean> =>
    !isProblem(desired) && changesOnlySecretValues(target.store, desired, secrets);
  const wait = await checkGates(gates, { ...scope, inventory, change }, isLogin);
  if (wait) return wait;
  if (isProblem(desired)) return undefined;
  return checkTakeovers(target, scope, desired, takeovers);
}

/** Why there is nothing to apply. Returns undefined if the only cause is that the binding is retained. */
async function explainUnapplied(engine: Engine, target: ClusterTarget, resolved: Resolved): Promise<Wait | undefined> {
  const { desired, assignment } = resolved;
  const resolveProblem = isProblem(desired) ? desired : undefined;
  const problem = assignment.overstep ?? resolveProblem;

  // A chart may fail for want of what its dependencies bring, so it is rendered again when they are ready.
  const mayLackDependency = problem?.reason === 'RenderFailed' && problem.retry !== undefined;
  if (!mayLackDependency) return problem;
  const gateWait = await checkAllGates(engine, target, resolved);
  return gateWait ?? problem;
}
