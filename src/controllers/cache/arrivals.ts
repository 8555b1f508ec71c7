import { clusterOfBinding, type Binding } from '../../api/binding.js';
import { BINDING_KIND } from '../../api/names.js';
import { keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isInShard } from '../../fleet/shard-filter.js';
import { pathOf } from '../../kube/paths.js';
import type { ReconcileResult } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { ManagerParts } from '../context.js';
import { isStub } from './foreign-objects.js';

const CONCURRENCY = 8;

/** Reads the whole bindings of a Cluster that has come from another shard, and then lets the work on it begin. */
export function followArrivals({
  client,
  fleet,
  log,
}: ManagerParts<'client' | 'fleet' | 'log'>): WorkQueue<NamespacedName> {
  const stubsOf = (cluster: NamespacedName): Binding[] =>
    isInShard(fleet.share, fleet.clusters.get(cluster)) ? fleet.bindingsOfCluster(cluster).filter(isStub) : [];

  const reconcile = async (cluster: NamespacedName): Promise<ReconcileResult> => {
    for (const stub of stubsOf(cluster)) {
      const binding = await client.get<Binding>(pathOf(BINDING_KIND, stub.metadata));
      if (binding) fleet.bindings.reload(stub, binding);
      else fleet.bindings.gone(stub);
    }
    if (fleet.worksOn(cluster)) fleet.clusters.announce(cluster);
    return {};
  };

  const queue = new WorkQueue({ name: 'arrival', keyOf, reconcile, concurrency: CONCURRENCY, log });
  const check = (cluster: NamespacedName): void => {
    if (stubsOf(cluster).length > 0) queue.add(cluster, 'the Cluster has come to this shard');
  };
  fleet.clusters.onChange(({ object }) => check(nameOf(object)));
  fleet.bindings.onChange(({ object }) => isStub(object) && check(clusterOfBinding(object)));
  return queue;
}
