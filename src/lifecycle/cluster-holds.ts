// The way into this folder for the lifecycle controller: both holds and the AddonsReady condition of one Cluster.
import type { Cluster } from '../api/cluster.js';
import { warning } from '../api/conditions.js';
import { skipsHolds } from '../api/lifecycle.js';
import { hasFinalizer } from '../api/names.js';
import type { NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { isWanted } from '../fleet/pairing.js';
import { whyPaused } from '../fleet/pauses.js';
import { clusterPeersInput } from '../inventory/store.js';
import type { Track } from '../runtime/dependencies.js';
import { earliest, type ReconcileResult } from '../runtime/reconcile.js';
import type { DependsOn } from '../sync/gates/depends-on.js';
import { reconcileAddonsReady } from './addons-ready.js';
import { LifecycleCache } from './cache.js';
import type { CheckedBindings } from './checked-bindings.js';
import type { LifecycleContext } from './context.js';
import type { HoldOutcome, HoldReport } from './hold-conditions.js';
import { HoldWriter, refusedCondition } from './hold-writer.js';
import { TeardownHold } from './teardown-hold.js';
import { heldKinds, widestExtent } from './teardown-states.js';
import { UpgradeHold } from './upgrade-hold.js';

export interface ClusterHoldsOptions extends LifecycleContext {
  dependsOn: DependsOn;
  checked: CheckedBindings;
}

/** Writes a report into the status of the Cluster's bindings. */
type ReportWriter = (report: HoldReport) => Promise<void>;

/** A set with `lifecycle`. It is not wanted if it has yet to leave the cluster. */
type SetWithHolds = BoundSet & { isWanted: boolean };

export class ClusterHolds {
  private readonly cache: LifecycleCache;
  private readonly upgrade: UpgradeHold;
  private readonly teardown: TeardownHold;

  /** `onWorker` is called with the Cluster whose worker has changed. */
  constructor(
    private readonly options: ClusterHoldsOptions,
    onWorker: (cluster: NamespacedName) => void,
    signal: AbortSignal,
  ) {
    this.cache = new LifecycleCache(options, onWorker, signal);
    const parts = { ...options, cache: this.cache, writer: new HoldWriter(options) };
    this.upgrade = new UpgradeHold(parts);
    this.teardown = new TeardownHold(parts);
  }

  /**
   * Starts to watch the workers that a set may hold, since those of a Cluster that went while no controller ran may
   * still be held.
   */
  watchWorkersFor({ spec }: ResourceSet): void {
    const teardown = spec.lifecycle?.teardown;
    // A reconcile reports any failure.
    if (teardown) this.cache.watchWorkers(heldKinds(widestExtent([teardown]))).catch(() => undefined);
  }

  async reconcile(name: NamespacedName, track: Track, writeReport: ReportWriter): Promise<ReconcileResult> {
    const { fleet } = this.options;
    const cluster = fleet.clusters.get(name);
    // A paused Cluster may be in the middle of a move, so its holds stay as they are.
    const isPaused = cluster !== undefined && whyPaused({ cluster }) !== undefined && !skipsHolds(cluster);
    if (!fleet.worksOn(name) || isPaused) {
      this.forget(name);
      return {};
    }
    if (cluster) return this.reconcileExisting(cluster, track, writeReport);
    this.forget(name);
    await this.teardown.liftAbandoned(name);
    await writeReport({ sets: [], conditions: {} });
    return {};
  }

  private async reconcileExisting(cluster: Cluster, track: Track, writeReport: ReportWriter): Promise<ReconcileResult> {
    const sets = this.setsWithHolds(cluster);
    if (sets.length > 0) track(clusterPeersInput(cluster.metadata));
    const upgradeHolders = sets.filter(({ set, isWanted }) => isWanted && set.spec.lifecycle?.holdUpgrade);
    const teardownHolders = sets.filter((bound) => bound.set.spec.lifecycle?.teardown && !whyPaused(bound));

    const scope = { cluster };
    const upgrade = await this.unlessRefused(this.upgrade.reconcile(scope, upgradeHolders, track));
    const teardown = await this.unlessRefused(this.teardown.reconcile(scope, teardownHolders, track));
    await writeReport({ sets, conditions: { UpgradeHold: upgrade.condition, TeardownHold: teardown.condition } });
    const addonsReady = await this.updateAddonsReady(scope.cluster, track);

    const soonest = (key: keyof ReconcileResult): number | undefined =>
      earliest(upgrade[key], teardown[key], addonsReady[key]);
    return {
      requeueAfter: soonest('requeueAfter'),
      maxBackoff: soonest('maxBackoff'),
      resyncAfter: soonest('resyncAfter'),
    };
  }

  /** No binding has a condition for AddonsReady, so a refusal is told in an Event on the Cluster. */
  private async updateAddonsReady(cluster: Cluster, track: Track): Promise<ReconcileResult> {
    const { client, fleet, clock, dependsOn, events } = this.options;
    const updating = reconcileAddonsReady({ client, fleet, clock, dependsOn, cache: this.cache }, cluster, track);
    const { condition: refusal, ...result } = await this.unlessRefused(updating.then(() => ({})));
    if (refusal) events.record(cluster, warning(refusal.reason, `AddonsReady is not set. ${refusal.message}`));
    return result;
  }

  /** Turns a refusal by the management cluster into a condition and a retry. */
  private unlessRefused(reconciling: Promise<HoldOutcome>): Promise<HoldOutcome> {
    const maxBackoff = this.options.timings.retryBackoffMs;
    return reconciling.catch((error: unknown) => ({ condition: refusedCondition(error), maxBackoff }));
  }

  /** This controller's sets with `lifecycle` that are bound to the Cluster, or have yet to leave it. */
  private setsWithHolds(cluster: Cluster): SetWithHolds[] {
    const { fleet } = this.options;
    const sets: SetWithHolds[] = [];
    for (const pair of fleet.pairsOfCluster(cluster)) {
      const view = fleet.view(pair);
      const { set } = view;
      if (!set?.spec.lifecycle || !fleet.isOurs(pair)) continue;
      const pairing = fleet.pairingOf(view);
      const installed = view.bindings.find(hasFinalizer);
      if (isWanted(pairing)) sets.push({ pair, set, binding: pairing.active, isWanted: true });
      else if (installed) sets.push({ pair, set, binding: installed, isWanted: false });
    }
    return sets;
  }

  private forget(cluster: NamespacedName): void {
    this.upgrade.forget(cluster);
    this.teardown.forget(cluster);
  }
}
