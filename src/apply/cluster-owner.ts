import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { InstallRecord } from '../api/record.js';
import type { KubeClient } from '../kube/client.js';
import { ownerConflict } from '../plan/cluster-owner.js';
import { readOtherRecords } from './record-store.js';

/**
 * A Conflict if the API server is another Cluster's. A set that has no record of this Cluster's there goes by the other
 * sets' records, so that a wrong kubeconfig brings no new set to a cluster either.
 */
export async function checkOwner(
  client: KubeClient,
  { set, record }: { set: NamespacedName; record: InstallRecord | undefined },
  cluster: KubeObject,
  exists: (cluster: NamespacedName) => boolean,
): Promise<Problem | undefined> {
  const isOurs = (one: InstallRecord): boolean =>
    one.cluster !== undefined && keyOf(one.cluster) === keyOf(cluster.metadata);
  const conflict = record && ownerConflict(cluster, [record], exists);
  if (conflict || (record && isOurs(record))) return conflict;
  const { records } = await readOtherRecords(client, set);
  return records.some(isOurs) ? undefined : ownerConflict(cluster, records, exists);
}
