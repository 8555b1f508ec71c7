// The one sequence that takes a set off a cluster. The finalizer, a teardown and `diff` run it.
//
// Outside a teardown, a set's objects are deleted from a cluster only if all of this is so:
//
// 1. Nothing joins the set and the Cluster any more: `decidePairing` in fleet/pairing.ts.
// 2. The uninstall needs no permission, or has it for this cluster: uninstall-verdict.ts reads what uninstall-guard.ts gives.
// 3. The API server confirms both: `reconcileDelete` in controllers/binding/reconciler.ts.
// 4. The set still exists, the Cluster is not being deleted, and nothing is paused or being moved: finalizer-states.ts.
// 5. The policy is Delete: `requestedDeletionPolicy` in uninstall-verdict.ts.
// 6. The set or binding does not go merely because its CRD or namespace does: `chooseUninstall`.
// 7. The cluster's inventory is that of this installation: `ownsInventory`.
// 8. The source can say which objects it protects, and the sets that need this set have gone first: `deleteAll`.
// 9. The object passes the guards of a prune, which prune.ts lists.
//
// The uninstall waits for 1 to 3, and a cluster that is deselected during a pause waits for its end. Otherwise, without 4
// the binding goes and nothing is touched, for good. Without 5, 6 or 7 the objects are orphaned. It waits for 8 and 9, but
// finalizer-states.ts gives up and leaves the objects if that takes too long or the cluster is unreachable.
//
// A teardown with `uninstall` starts at 7: see lifecycle/clean-up.ts.
import type { Binding } from '../../api/binding.js';
import type { InventoryObject } from '../../api/inventory.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { asOrphaned, asUninstalling, droppedObjects } from '../../inventory/delta.js';
import type { InventoryStore } from '../../inventory/store.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { ChangeSet } from '../../workload/context.js';
import { orphanObjects } from '../apply/takeover.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { readCandidates } from './delete.js';
import { objectsToKeep, storeNotedProtections } from './missed-changes.js';
import type { PruneWait } from './plan.js';
import { deleteDropped } from './prune.js';
import type { CascadeFinder } from './set-guards.js';
import { waitForDependants } from './uninstall-order.js';

export type UninstallOptions =
  /** `why` continues a sentence, as ", since its namespace is being deleted" does. */
  | { policy: 'Orphan'; why?: string }
  | {
      policy: 'Delete';
      /** The time for the uninstall is up, so what cannot be deleted now is left. */
      isOverdue?: boolean;
      /** The keys of objects that stay because they contain data. Unlike a user's annotation, that stops no delete hook. */
      volumes?: readonly string[];
    };

type UninstallOutcome =
  /** The cluster has no inventory of the set, or its inventory is orphaned already. */
  | { outcome: 'nothingThere' }
  /** The objects stay in the cluster, and no set has them any more. */
  | { outcome: 'orphaned'; why: string }
  /** The objects that nothing protects are gone, and so is the inventory. */
  | { outcome: 'deleted' }
  /** Nothing has been deleted. `queued` waits for another set's uninstall, and `sourceUnreadable` for the set's source. */
  | { outcome: 'queued' | 'sourceUnreadable'; wait: Wait }
  /** The objects are marked as dropped, and some of them are still there. */
  | { outcome: 'deleting'; wait: PruneWait }
  /** The time ran out, so the objects in `left` have been orphaned and the inventory is gone. */
  | { outcome: 'abandoned'; wait: PruneWait; left: InventoryObject[] };

export type UninstallResult = UninstallOutcome & { changes: ChangeSet };

/** Orphans the set's objects, or deletes those that nothing protects and then its inventory. */
export async function uninstall(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  options: UninstallOptions,
): Promise<UninstallResult> {
  const earlierChanges = target.changes.length;
  const outcome = await deleteOrOrphan(engine, scope, target, options);
  return { ...outcome, changes: target.changes.slice(earlierChanges) };
}

function deleteOrOrphan(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  options: UninstallOptions,
): Promise<UninstallOutcome> {
  if (options.policy === 'Orphan') return orphanAll(target, options.why);
  if (!ownsInventory(target, scope)) return orphanAll(target);
  return deleteAll(engine, scope, target, options);
}

/** A set or a binding that goes only because its CRD or its namespace is being deleted leaves its add-ons in place. */
export async function chooseUninstall(
  fleet: CascadeFinder,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  { deletes, isOverdue }: { deletes: boolean; isOverdue: boolean },
): Promise<UninstallOptions | Problem> {
  if (!deletes || !ownsInventory(target, scope)) return { policy: 'Orphan' };
  const cascade = await fleet.findCascadingDeletion([scope.set, scope.binding]);
  if (!cascade) return { policy: 'Delete', isOverdue };
  if (isProblem(cascade)) return cascade;
  return { policy: 'Orphan', why: `, since ${cascade.name} is being deleted` };
}

/** An inventory that is orphaned, or dates from before the set was last bound, gives no right to delete. */
export function ownsInventory({ store: { inventory } }: ClusterTarget, { installation }: BindingScope): boolean {
  return inventory !== undefined && !inventory.released && inventory.installation === installation;
}

async function deleteAll(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  { isOverdue, volumes }: UninstallOptions & { policy: 'Delete' },
): Promise<UninstallOutcome> {
  const { store } = target;
  const keep = await findObjectsToKeep(engine, scope, target);
  if (isProblem(keep)) {
    const message = `Nothing is deleted while the source, which may annotate objects prune: disabled, has a fault. ${keep.message}`;
    return isOverdue ? orphanAll(target, `. ${message}`) : { outcome: 'sourceUnreadable', wait: { ...keep, message } };
  }

  // The order only delays an uninstall, and a dry run shows where it ends.
  const dependants = target.dryRun ? undefined : await waitForDependants(engine, scope, target);
  if (dependants) return { outcome: 'queued', wait: dependants };

  await dropEveryObject(store);
  const wait = await deleteDropped(target, { keep, volumes });
  if (wait) return isOverdue ? abandon(target, wait) : { outcome: 'deleting', wait };

  await store.delete();
  return { outcome: 'deleted' };
}

/** The keys of the objects that the source protects now, or did in a state of the set that the cluster has missed. */
async function findObjectsToKeep(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
): Promise<string[] | Problem> {
  const { store } = target;
  await storeNotedProtections(engine, scope, store);
  return objectsToKeep(engine, { ...scope, live: target }, store.inventory?.keep?.objects, 'thorough');
}

/** From here on, an uninstall is a prune of everything. */
async function dropEveryObject(store: InventoryStore): Promise<void> {
  if (store.inventory) await store.save(asUninstalling(store.inventory));
}

async function orphanAll(target: ClusterTarget, why = ''): Promise<UninstallOutcome> {
  const { inventory } = target.store;
  if (!inventory || inventory.released) return { outcome: 'nothingThere' };
  await orphanObjects(target, inventory.objects);
  await target.store.save(asOrphaned(inventory));
  const note = 'the set leaves the cluster, with deletionPolicy Orphan';
  for (const object of asUninstalling(inventory).objects) target.changes.push({ action: 'orphan', object, note });
  return { outcome: 'orphaned', why };
}

/** Gives up on the objects that are still there. If the objects cannot be read, all of them count as still there. */
async function abandon(target: ClusterTarget, wait: PruneWait): Promise<UninstallOutcome> {
  const dropped = droppedObjects(target.store.inventory);
  const candidates = await readCandidates(target.connection, dropped);
  const left = isProblem(candidates) ? dropped : candidates.filter(({ live }) => live).map(({ recorded }) => recorded);
  await orphanObjects(target, left);
  await target.store.delete();
  return { outcome: 'abandoned', wait, left };
}
