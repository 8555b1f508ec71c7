import type { Binding } from '../api/binding.js';
import { stampFor } from '../api/conditions.js';
import { findHoldConditions } from '../api/lifecycle.js';
import { keyOf, nameOf, type NamespacedName } from '../api/object.js';
import { pairOfBinding } from '../fleet/fleet-index.js';
import { onlyStatusChanged } from '../kube/store.js';
import { sameJson } from '../lib/json.js';
import { ClusterHolds, type ClusterHoldsOptions } from '../lifecycle/cluster-holds.js';
import { updateHoldConditions, type HoldReport } from '../lifecycle/hold-conditions.js';
import type { ReconcileContext, ReconcileResult } from '../runtime/reconcile.js';
import { WorkQueue } from '../runtime/work-queue.js';
import type { ManagerContext } from './context.js';
import type { ObjectClient } from './object-client.js';

export interface LifecycleOptions extends ClusterHoldsOptions, Pick<ManagerContext, 'signal'> {
  bindings: ObjectClient<Binding>;
}

const CONCURRENCY = 8;

/** Reconciles one Cluster's holds and its AddonsReady condition, and tells each binding what protection it has. */
export class LifecycleReconciler {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly holds: ClusterHolds;

  constructor(private readonly options: LifecycleOptions) {
    const { dependencies, log, signal } = options;
    this.holds = new ClusterHolds(options, (cluster) => this.queue.add(cluster, 'a worker changed'), signal);
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'lifecycle', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    this.watch();
  }

  private watch(): void {
    const { fleet } = this.options;
    fleet.clusters.onChange((change) => {
      if (!onlyStatusChanged(change) || !sameJson(change.before?.status, change.after?.status))
        this.queue.add(nameOf(change.object), 'the Cluster changed');
    });
    fleet.sets.onChange((change) => {
      if (!change.after?.spec.lifecycle || onlyStatusChanged(change)) return;
      this.holds.watchWorkersFor(change.after);
      for (const { cluster } of fleet.pairsOfSet(nameOf(change.object))) this.queue.add(cluster, 'a set changed');
    });
    fleet.bindings.onChange(({ object, before }) => {
      if (before) return;
      const { set, cluster } = pairOfBinding(object);
      if (fleet.sets.get(set)?.spec.lifecycle || findHoldConditions(object.status?.conditions).length > 0)
        this.queue.add(cluster, 'a binding was created');
    });
  }

  private reconcile(cluster: NamespacedName, { track }: ReconcileContext): Promise<ReconcileResult> {
    return this.holds.reconcile(cluster, track, (report) => this.writeConditions(cluster, report));
  }

  private async writeConditions(cluster: NamespacedName, report: HoldReport): Promise<void> {
    const { fleet, bindings, events, clock } = this.options;
    const ours = fleet.bindingsOfCluster(cluster).filter((binding) => fleet.isOurs(pairOfBinding(binding)));
    for (const binding of ours) {
      const update = updateHoldConditions(binding, report, stampFor(binding, clock()));
      if (!update) continue;
      await bindings.updateStatus(binding, { ...binding.status, conditions: update.conditions });
      if (update.event) events.record(binding, update.event);
    }
  }
}
