// When a set goes to many clusters at once, their first installs go ahead of the work that can wait. Pacing only orders
// work: with none, every reconcile ends in the same state. docs/dev/benchmarks.md has what it gains.
import { keyOf, type NamespacedName } from '../../api/object.js';
import type { ConnectionState } from '../../clusters/accessor.js';
import { installedObjects } from '../../inventory/delta.js';
import type { ReconcileResult } from '../../runtime/reconcile.js';
import type { ClusterTarget } from '../../sync/target.js';

export interface Pacing {
  /** When to come back, if the pair's binding should not be generated yet. */
  deferBinding(connection: ConnectionState['phase']): ReconcileResult | undefined;
  /** Whether this sync may report before it watches the set's objects. */
  defersWatch(target: ClusterTarget, set: NamespacedName): boolean;
  /** How long a deferred watch waits, if the set is healthy. */
  watchDelayMs(): number;
}

export interface Backlog {
  /** The reconciles of bindings that wait in the queue. */
  queuedBindings(): number;
  /** The clusters that wait for their first attempt to connect. */
  untriedClusters(): number;
}

/** About the processor time that it takes to connect to a cluster and install a small set. */
const FIRST_INSTALL_MS = 30;

export class FirstInstallsFirst implements Pacing {
  constructor(
    private readonly backlog: Backlog,
    private readonly maxDelayMs: number,
  ) {}

  /** Clusters that answer get their bindings first. A pair is reconciled again when its connection is made or fails. */
  deferBinding(connection: ConnectionState['phase']): ReconcileResult | undefined {
    const untilAllTried = this.untilAllTried();
    if (connection === 'connecting' && (this.backlog.queuedBindings() > 0 || untilAllTried > 0)) return {};
    if (connection === 'down' && untilAllTried > 0) return { resyncAfter: untilAllTried };
    return undefined;
  }

  /** Objects that this sync has just created cannot have drifted. */
  defersWatch({ store, cache, changes }: ClusterTarget, set: NamespacedName): boolean {
    const created = changes.filter(({ action }) => action === 'create').length;
    const hasCreatedAll = created > 0 && created === installedObjects(store.inventory).length;
    return hasCreatedAll && !cache.watch.isSubscribed(keyOf(set));
  }

  watchDelayMs(): number {
    return 1 + this.untilAllTried();
  }

  private untilAllTried(): number {
    return Math.min(this.backlog.untriedClusters() * FIRST_INSTALL_MS, this.maxDelayMs);
  }
}
