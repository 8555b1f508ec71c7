import type { ConnectionState } from '../../clusters/accessor.js';
import type { Connection } from '../../clusters/connection.js';
import type { ClusterTracker } from '../../clusters/tracker.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { ForeignWriteDetector } from '../../inventory/contention.js';
import type { ReconcileContext } from '../../runtime/reconcile.js';
import type { Clock } from '../../runtime/timings.js';
import { Priority } from '../../runtime/work-queue.js';
import type { TargetOptions } from '../../sync/open.js';
import { ClusterState } from '../../workload/cluster-state.js';
import type { FleetCache } from '../cache/fleet-cache.js';

/** Gives each pair its cluster's connection, and remembers the state that must outlast one reconcile. */
export class BindingConnections {
  private readonly states = new WeakMap<Connection, ClusterState>();
  /** By `pairKey`. */
  private readonly inUse = new Map<string, Pick<TargetOptions, 'state' | 'foreignWrites'>>();

  constructor(
    private readonly fleet: FleetCache,
    private readonly tracker: ClusterTracker,
    private readonly clock: Clock,
  ) {}

  /**
   * Returns without waiting for the connection. The pair is reconciled again when the state of the connection changes.
   */
  connect(pair: Pair, { priority, enqueue }: ReconcileContext): ConnectionState {
    // The Cluster may have moved to another shard during this reconcile.
    if (!this.fleet.isOurs(pair)) return { phase: 'connecting' };
    const before = this.tracker.use(pair.cluster, pairKey(pair), priority, ({ phase }) => {
      // Work that has begun goes first, and clusters that answer go before reports on those that do not.
      if (phase === 'down') enqueue('the cluster is unreachable', { priority: Priority.resync + 1 });
      else enqueue('the cluster is connected', { priority: before.phase === 'connecting' ? priority + 1 : undefined });
    });
    return before;
  }

  stateFor(pair: Pair, connection: Connection): Pick<TargetOptions, 'state' | 'foreignWrites'> {
    const state = this.states.get(connection) ?? new ClusterState(connection, this.clock);
    this.states.set(connection, state);
    const foreignWrites = this.inUse.get(pairKey(pair))?.foreignWrites ?? new ForeignWriteDetector(this.clock);
    this.inUse.set(pairKey(pair), { state, foreignWrites });
    return { state, foreignWrites };
  }

  /** Whether a second controller is writing the pair's inventory too. */
  isContended(pair: Pair): boolean {
    return this.inUse.get(pairKey(pair))?.foreignWrites.isContended ?? false;
  }

  /** Ends the pair's watches and its use of the connection. */
  disconnect(pair: Pair): void {
    this.inUse.get(pairKey(pair))?.state.forget(pair.set);
    this.inUse.delete(pairKey(pair));
    this.tracker.stopUsing(pair.cluster, pairKey(pair));
  }
}
