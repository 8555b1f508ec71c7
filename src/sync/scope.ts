import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { ResourceSet } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import type { Pair } from '../fleet/fleet-index.js';
import type { ReconcileContext } from '../runtime/reconcile.js';

/** The objects of one reconcile of one set on one connected cluster. */
export interface BindingScope extends Pick<ReconcileContext, 'track' | 'changed' | 'superseded'> {
  pair: Pair;
  set: ResourceSet;
  cluster: Cluster;
  /** A diff has no binding if the controller has yet to generate it. */
  binding?: Binding;
  /** The binding's `installation` annotation. */
  installation: string | undefined;
  connection: Connection;
  /** In the diff of a Kubernetes upgrade: the version that every set is rendered for. */
  upgradedTo?: string;
}
