import type { Cluster } from '../api/cluster.js';
import type { NamespacedName } from '../api/object.js';
import type { Charts } from '../charts/fetch/downloads.js';
import type { FleetIndex, Pair, WatchScope } from '../fleet/fleet-index.js';
import type { ShardFilter } from '../fleet/shard-filter.js';
import type { KubeClient } from '../kube/client.js';
import type { EventRecorder } from '../kube/events.js';
import type { Informer } from '../kube/informer.js';
import type { RevisionReader } from '../revisions/reader.js';
import type { RevisionStore } from '../rollout/revision-store.js';
import type { Dependencies } from '../runtime/dependencies.js';
import type { Log } from '../runtime/log.js';
import type { Clock, Timings } from '../runtime/timings.js';
import type { ProviderObjects } from '../sources/data/provider-objects.js';

/** The cached Clusters, sets and bindings, as the lifecycle holds use them. */
export interface WatchedFleet extends FleetIndex {
  clusters: Informer<Cluster>;
  share: WatchScope & ShardFilter;
  /** Why one of the caches may be out of date, if one may. */
  trouble: string | undefined;
  /** Whether the Cluster is this controller's to work on. */
  worksOn(cluster: NamespacedName): boolean;
  /** Whether the pair is this controller's to work on. */
  isOurs(pair: Pair): boolean;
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
