import type { Reporter } from '../api/reporter.js';
import type { ClusterTracker } from '../clusters/tracker.js';
import type { CelPool } from '../health/cel/pool.js';
import type { KubeClient } from '../kube/client.js';
import type { EventRecorder } from '../kube/events.js';
import type { RevisionStore } from '../rollout/revision-store.js';
import type { Dependencies } from '../runtime/dependencies.js';
import type { Log } from '../runtime/log.js';
import type { Clock, Timings } from '../runtime/timings.js';
import type { FleetCache } from './cache/fleet-cache.js';
import type { Sources } from './sources.js';

/** What the manager shares between its controllers. Each picks the parts that it needs. */
export interface ManagerContext extends Sources {
  client: KubeClient;
  fleet: FleetCache;
  tracker: ClusterTracker;
  events: EventRecorder;
  dependencies: Dependencies;
  cel: CelPool;
  store: RevisionStore;
  /** This controller, as the statuses that it writes name it. */
  reporter: Reporter;
  timings: Timings;
  clock: Clock;
  log: Log;
  /** Aborts when the manager stops. */
  signal: AbortSignal;
}

export type ManagerParts<K extends keyof ManagerContext> = Pick<ManagerContext, K>;
