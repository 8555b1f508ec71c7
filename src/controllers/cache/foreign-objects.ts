// A shard needs little of other shards' clusters: that they exist, and which sets they have. Most of a fleet's bytes are
// in its Clusters' specs and its bindings' statuses, so a shard keeps those only for its own clusters.
import { clusterOfBinding, type Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { isInShard, type ShardFilter } from '../../fleet/shard-filter.js';
import type { Store } from '../../kube/store.js';

const stubs = new WeakSet<Binding>();

/** The unsharded controller sums up and rolls out for all clusters, so none is foreign to it. */
function isForeign(filter: ShardFilter, cluster: Cluster | undefined): boolean {
  return filter.shard !== undefined && cluster !== undefined && !isInShard(filter, cluster);
}

/** The label that gives a Cluster to this shard comes with the whole object. */
export function trimForeignCluster(filter: ShardFilter, cluster: Cluster): Cluster {
  if (!isForeign(filter, cluster)) return cluster;
  const { apiVersion, kind, metadata } = cluster;
  return { apiVersion, kind, metadata: { ...metadata, annotations: undefined, ownerReferences: undefined } };
}

export function trimForeignBinding(filter: ShardFilter, clusters: Store<Cluster>, binding: Binding): Binding {
  if (!isForeign(filter, clusters.get(clusterOfBinding(binding)))) return binding;
  const stub = { ...binding, status: undefined };
  stubs.add(stub);
  return stub;
}

/** Whether the binding was cached without its status. Nothing may be decided on it. */
export function isStub(binding: Binding): boolean {
  return stubs.has(binding);
}
