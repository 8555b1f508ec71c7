import type { Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import type { Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { RecordContended } from '../../inventory/foreign-writes.js';
import { ApiError, RequestError, TransportError } from '../../kube/errors.js';
import type { Track } from '../../runtime/dependencies.js';
import type { ReconcileContext } from '../../runtime/reconcile.js';

/** One run of the binding loop. */
export interface Pass extends ReconcileContext {
  pair: Pair;
  priority: number;
  track: Track;
  /** An input has changed, so another pass is sure to follow. */
  superseded: () => boolean;
  /** Asks for another pass within this time. */
  wakeIn: (ms: number) => void;
}

/** A pass that has all that it needs to work on the cluster. */
export interface BindingScope extends Pass {
  set: ResourceSet;
  cluster: Cluster;
  binding: Binding;
  connection: Connection;
  /** Why the set, which no longer selects the cluster, is not uninstalled yet. It only repairs meanwhile. */
  retained?: Problem;
}

/** For an error from a workload cluster that is not about one object. */
export function clusterFault(error: unknown, connection: Connection): Problem {
  if (error instanceof RequestError && error.cluster === 'management') throw error;
  if (error instanceof RecordContended) return error.problem;
  if (error instanceof ApiError && error.code !== 401) {
    return { reason: 'ApplyFailed', message: `The workload cluster refused a request: ${error.message}` };
  }
  if (error instanceof ApiError || error instanceof TransportError) return connection.problemOf(error);
  throw error;
}
