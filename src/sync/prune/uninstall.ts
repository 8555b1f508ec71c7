// The one sequence that takes a set off a cluster. The finalizer, a teardown and `diff` run it.
import type { Binding } from '../../api/binding.js';
import type { InventoryObject } from '../../api/inventory.js';
import { isProblem } from '../../api/reasons.js';
import { droppedObjects, orphaned, uninstalling } from '../../inventory/delta.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { ChangeSet } from '../../workload/context.js';
import { orphanObjects } from '../apply/takeover.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { readCandidates } from './delete.js';
import { objectsToKeep, takeOverNotes } from './missed-changes.js';
import type { PruneWait } from './plan.js';
import { deleteDropped } from './prune.js';
import { waitForDependants } from './uninstall-order.js';

export type UninstallOptions =
  /** `why` continues a sentence, as ", since its namespace is being deleted" does. */
  | { policy: 'Orphan'; why?: string }
  | {
      policy: 'Delete';
      /** The time for it is up, so what cannot be deleted now is left. */
      isOverdue?: boolean;
      /** The keys of objects that stay because they hold data. Unlike a user's annotation, that stops no delete hook. */
      volumes?: readonly string[];
    };

type Outcome =
  /** The cluster has no inventory of the set, or one that is orphaned already. */
  | { outcome: 'nothingThere' }
  | { outcome: 'orphaned'; why: string }
  | { outcome: 'deleted' }
  /** Nothing has been deleted. `queued` waits for another set's uninstall, and `blocked` for the set's source. */
  | { outcome: 'queued' | 'blocked'; wait: Wait }
  | { outcome: 'deleting'; wait: PruneWait }
  | { outcome: 'abandoned'; wait: PruneWait; left: InventoryObject[] };

export type UninstallResult = Outcome & { changes: ChangeSet };

/** Orphans the set's objects, or deletes those that nothing protects and then its inventory. */
export async function uninstall(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  options: UninstallOptions,
): Promise<UninstallResult> {
  const earlier = target.changes.length;
  const outcome =
    options.policy === 'Delete' && mayUninstall(target, scope)
      ? await deleteAll(engine, scope, target, options)
      : await orphanAll(target, options.policy === 'Orphan' ? options.why : undefined);
  return { ...outcome, changes: target.changes.slice(earlier) };
}

/** An inventory that is orphaned, or dates from before the set was last bound, gives no right to delete. */
export function mayUninstall({ store: { inventory } }: ClusterTarget, { installation }: BindingScope): boolean {
  return inventory !== undefined && !inventory.released && inventory.installation === installation;
}

async function deleteAll(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  { isOverdue, volumes }: UninstallOptions & { policy: 'Delete' },
): Promise<Outcome> {
  const { store } = target;
  await takeOverNotes(engine, scope, store);
  const keep = await objectsToKeep(engine, { ...scope, live: target }, store.inventory?.keep?.objects);
  if (isProblem(keep)) {
    const message = `Nothing is deleted while the source, which may annotate objects prune: disabled, has a fault. ${keep.message}`;
    return isOverdue ? orphanAll(target, `. ${message}`) : { outcome: 'blocked', wait: { ...keep, message } };
  }
  // The order only delays an uninstall, and a dry run shows where it ends.
  const queued = target.dryRun ? undefined : await waitForDependants(engine, scope, target);
  if (queued) return { outcome: 'queued', wait: queued };
  if (store.inventory) await store.save(uninstalling(store.inventory));
  const hold = await deleteDropped(target, { keep, volumes });
  if (hold && !isOverdue) return { outcome: 'deleting', wait: hold };
  const left = hold ? await orphanRest(target) : [];
  await store.delete();
  return hold ? { outcome: 'abandoned', wait: hold, left } : { outcome: 'deleted' };
}

async function orphanAll(target: ClusterTarget, why = ''): Promise<Outcome> {
  const { inventory } = target.store;
  if (!inventory || inventory.released) return { outcome: 'nothingThere' };
  await orphanObjects(target, inventory.objects);
  await target.store.save(orphaned(inventory));
  const note = 'the set leaves the cluster, with deletionPolicy Orphan';
  for (const object of uninstalling(inventory).objects) target.changes.push({ action: 'orphan', object, note });
  return { outcome: 'orphaned', why };
}

/** Resolves to the objects that stay in the cluster, or that may if they cannot be read. */
async function orphanRest(target: ClusterTarget): Promise<InventoryObject[]> {
  const dropped = droppedObjects(target.store.inventory);
  const candidates = await readCandidates(target.connection, dropped);
  const left = isProblem(candidates) ? dropped : candidates.flatMap(({ recorded, live }) => (live ? recorded : []));
  await orphanObjects(target, left);
  return left;
}
