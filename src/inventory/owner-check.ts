import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { Inventory } from '../api/inventory.js';
import type { KubeClient } from '../kube/client.js';
import { ownerConflict } from './owner.js';
import { readPeerInventories } from './store.js';

/**
 * A Conflict if the API server is another Cluster's. A set that has no inventory of this Cluster's there goes by the other
 * sets' inventories, so that a wrong kubeconfig brings no new set to a cluster either.
 */
export async function checkOwner(
  client: KubeClient,
  { set, inventory }: { set: NamespacedName; inventory: Inventory | undefined },
  cluster: KubeObject,
  exists: (cluster: NamespacedName) => boolean,
): Promise<Problem | undefined> {
  const isOurs = (one: Inventory): boolean =>
    one.cluster !== undefined && keyOf(one.cluster) === keyOf(cluster.metadata);
  const conflict = inventory && ownerConflict(cluster, [inventory], exists);
  if (conflict || (inventory && isOurs(inventory))) return conflict;
  const { inventories } = await readPeerInventories(client, set);
  return inventories.some(isOurs) ? undefined : ownerConflict(cluster, inventories, exists);
}
