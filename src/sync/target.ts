import type { ClusterState } from '../workload/cluster-state.js';
import type { ApplyContext } from '../workload/context.js';
import type { PeerSets } from './prune/peer-sets.js';

/** A workload cluster, opened for one set. */
export interface ClusterTarget extends ApplyContext {
  state: ClusterState;
  peers: PeerSets;
  pruneGraceMs: number;
}
