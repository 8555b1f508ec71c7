import type { Cluster } from '../api/cluster.js';
import type { NamespacedName } from '../api/object.js';
import { Charts } from '../charts/fetch/downloads.js';
import { FleetIndex, type WatchScope } from '../fleet/fleet-index.js';
import type { ShardFilter } from '../fleet/shard-filter.js';
import { KubeClient } from '../kube/client.js';
import { EventRecorder } from '../kube/events.js';
import { Informer } from '../kube/informer.js';
import { RevisionReader } from '../revisions/revision.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { Dependencies } from '../runtime/dependencies.js';
import type { Log } from '../runtime/log.js';
import type { Clock, Timings } from '../runtime/timings.js';
import { ProviderObjects } from '../sources/data/provider-objects.js';

/** The cached Clusters, sets and bindings, as the lifecycle holds use them. */
export interface WatchedFleet extends FleetIndex {
  clusters: Informer<Cluster>;
  share: WatchScope & ShardFilter;
  /** Why one of the caches may be out of date, if one may. */
  trouble: string | undefined;
  /** The Cluster as the API server has it now. */
  freshCluster(cluster: NamespacedName): Promise<Cluster | undefined>;
}

/** What the controller gives the lifecycle holds. */
export interface LifecycleContext {
  client: KubeClient;
  fleet: WatchedFleet;
  providers: ProviderObjects;
  revisions: RevisionReader;
  store: RevisionStore;
  charts: Charts;
  events: EventRecorder;
  dependencies: Dependencies;
  timings: Timings;
  clock: Clock;
  log: Log;
}
