import type { InventoryObject } from '../../api/inventory.js';
import { keyOf } from '../../api/object.js';
import { driftPolicyOf, type ResourceSet } from '../../api/set.js';
import { installedObjects } from '../../inventory/delta.js';
import { objectKey } from '../../inventory/objects.js';
import type { ReconcileContext } from '../../runtime/reconcile.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { WatchView } from '../../workload/managed-watch.js';

/** A Pod's status changes in bursts, so watch events are batched for this long. */
export const BATCH_MS = 50;

export const UNWATCHED: WatchView = { of: () => undefined, whole: false };

/** Watches the set's installed objects for drift and health. A change to one of them reconciles the binding again. */
export function watchInstalled(
  { store, cache, policy }: ClusterTarget,
  { metadata, spec }: ResourceSet,
  enqueue: ReconcileContext['enqueue'],
): Promise<WatchView> {
  const installed = installedObjects(store.inventory);
  const hasHealthCheck = (object: InventoryObject): boolean => policy.healthChecks.has(object, store.inventory);
  const watched = driftPolicyOf(spec) === 'Ignore' ? installed.filter(hasHealthCheck) : installed;
  cache.forgetAllBut(new Set(watched.map(objectKey)));
  return cache.watch.subscribe(keyOf(metadata), watched, wakeBy(enqueue));
}

/** The watch outlasts the reconcile. Its callback is made here, so that it closes over nothing else of the reconcile. */
function wakeBy(enqueue: ReconcileContext['enqueue']): () => void {
  return () => enqueue('an installed object changed', { afterMs: BATCH_MS });
}
