import { CLUSTER_GROUP, CLUSTER_VERSIONS } from '../api/cluster.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import type { ResourceType } from '../kube/paths.js';

/** The best version of Cluster that the management cluster serves. */
export async function clusterTypeOf(client: KubeClient): Promise<ResourceType> {
  const served = await new Discovery(client).versions(CLUSTER_GROUP);
  const version = CLUSTER_VERSIONS.find((candidate) => served.includes(candidate));
  if (!version)
    throw new Error(`Cluster API is not installed: ${CLUSTER_GROUP} has no ${CLUSTER_VERSIONS.join(' or ')}`);
  return { apiVersion: `${CLUSTER_GROUP}/${version}`, plural: 'clusters' };
}
