// The one sequence that brings a cluster to what its set wants. The controller runs it, and `diff` runs it as a dry run.
import { isProblem, type Problem } from '../api/reasons.js';
import { driftPolicyOf } from '../api/set.js';
import type { DesiredState } from '../inventory/delta.js';
import type { PlacedObject } from '../inventory/objects.js';
import type { Wait } from '../runtime/reconcile.js';
import type { ChangeSet } from '../workload/context.js';
import type { WatchView } from '../workload/managed-watch.js';
import { recordAddonChecks } from './addon-checks.js';
import { applySet, type ApplyResult } from './apply/apply.js';
import { reconcileDrift, type DriftResult } from './drift/reconcile.js';
import type { Engine } from './engine.js';
import { changeOf, checkGates } from './gates/gates.js';
import { checkTakeovers } from './gates/install-approvals.js';
import { waitToReplace } from './gates/replacements.js';
import { takeOverNotes } from './prune/missed-changes.js';
import type { PruneWait } from './prune/plan.js';
import { pruneSet } from './prune/prune.js';
import type { Resolved } from './resolve.js';
import type { ClusterTarget } from './target.js';

export interface SyncOptions {
  /** The cluster is no longer selected, and its uninstall is held. Its objects are only repaired. */
  retained?: Problem;
  /** Objects that are not put back when they go, such as the load balancers that a teardown deletes. */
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

/**
 * Applies what `resolve` has found the set to want, repairs drift, and prunes. A repair writes what the cluster stores, so
 * it goes on whatever keeps the set from being rendered or applied.
 */
export async function sync(
  engine: Engine,
  target: ClusterTarget,
  resolved: Resolved,
  { retained, watch, isUnwanted = () => false }: SyncOptions = {},
): Promise<SyncResult> {
  const { scope, assignment } = resolved;
  const earlier = target.changes.length;
  await takeOverNotes(engine, scope, target.store);
  const desired = toBeApplied(resolved, retained);
  const applied = desired
    ? await apply(engine, target, resolved, desired)
    : await explainUnapplied(engine, target, resolved);
  const isApplied = desired !== undefined && !applied.problem;
  await recordAddonChecks(engine, scope, target.store, assignment.frozen);

  const view = await watch?.(isApplied);
  const drift = view
    ? await reconcileDrift(target, driftPolicyOf(scope.set.spec), view, { isApplied, isUnwanted })
    : { drift: [] };

  const pruneWait = retained ? undefined : await pruneSet(target, scope, isApplied ? desired : undefined, assignment);
  return { ...applied, ...drift, isApplied, pruneWait: pruneWait, view, changes: target.changes.slice(earlier) };
}

/** The desired state, unless there is none or the cluster is to keep what it has. */
export function toBeApplied(
  { desired, assignment }: Resolved,
  retained: Problem | undefined,
): DesiredState | undefined {
  return isProblem(desired) || retained || assignment.overstep ? undefined : desired;
}

async function apply(
  engine: Engine,
  target: ClusterTarget,
  resolved: Resolved,
  desired: DesiredState,
): Promise<ApplyResult> {
  const waiting = await waitToReplace(target, desired, resolved.assignment);
  if (waiting) return { problem: waiting, failures: [] };
  // A gate only delays a change, and a dry run shows where that ends.
  return applySet(target, desired, async () => (target.dryRun ? undefined : checkAllGates(engine, target, resolved)));
}

/** What keeps the set from changing the cluster now, if anything does. An approval is asked for last. */
export async function checkAllGates(
  { gates }: Engine,
  target: ClusterTarget,
  { scope, assignment, revision, desired, takeovers }: Resolved,
): Promise<Wait | undefined> {
  const { inventory } = target.store;
  const change = assignment.isRollback ? 'rollback' : changeOf(inventory, revision);
  const hold = await checkGates(gates, { ...scope, inventory, change });
  return hold ?? (isProblem(desired) ? undefined : checkTakeovers(target, scope, desired, takeovers));
}

async function explainUnapplied(engine: Engine, target: ClusterTarget, resolved: Resolved): Promise<ApplyResult> {
  const { desired, assignment } = resolved;
  const problem = assignment.overstep ?? (isProblem(desired) ? desired : undefined);
  // A chart may fail for want of what its dependencies bring, so it is rendered again when they are ready.
  const mayLackDependency = problem?.reason === 'RenderFailed' && problem.retry !== undefined;
  const hold = mayLackDependency ? await checkAllGates(engine, target, resolved) : undefined;
  return { problem: hold ?? problem, failures: [] };
}
