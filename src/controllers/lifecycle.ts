import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { conditionsOf, findCondition, stampFor, warning, type ConditionState } from '../api/conditions.js';
import { holdConditionsIn, holdConditionsOf, skipsHolds, type HoldCondition } from '../api/lifecycle.js';
import { hasFinalizer } from '../api/names.js';
import { keyOf, nameOf, type NamespacedName } from '../api/object.js';
import { pairOfBinding, type BoundSet } from '../fleet/fleet-index.js';
import { isWanted } from '../fleet/pairing.js';
import { pauseOf } from '../fleet/pauses.js';
import { isInShard } from '../fleet/shard-filter.js';
import { peersOf } from '../inventory/store.js';
import { onlyStatusChanged } from '../kube/store.js';
import { sameJson } from '../lib/json.js';
import { reconcileAddonsReady, type AddonsReadyOptions } from '../lifecycle/addons-ready.js';
import { LifecycleCache } from '../lifecycle/cache.js';
import { HoldWriter, refusedState, type HoldOutcome } from '../lifecycle/hold-writer.js';
import { kindsFor, TeardownHold } from '../lifecycle/teardown-hold.js';
import { UpgradeHold, type UpgradeHoldOptions } from '../lifecycle/upgrade-hold.js';
import { earliest, type ReconcileContext, type Result } from '../runtime/reconcile.js';
import { WorkQueue } from '../runtime/work-queue.js';
import type { ManagerContext } from './context.js';
import type { ObjectClient } from './object-client.js';

export interface LifecycleOptions extends ManagerContext, Pick<UpgradeHoldOptions, 'dependsOn' | 'checked'> {
  bindings: ObjectClient<Binding>;
}

const CONCURRENCY = 8;

/** Keeps one Cluster's holds and its AddonsReady condition, and tells each binding what protection it has. */
export class LifecycleReconciler {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly parts: LifecycleOptions & AddonsReadyOptions;
  private readonly upgrade: UpgradeHold;
  private readonly teardown: TeardownHold;

  constructor(options: LifecycleOptions) {
    const { dependencies, log, signal } = options;
    const parts = { ...options, cache: new LifecycleCache(options, signal), writer: new HoldWriter(options) };
    this.parts = parts;
    this.upgrade = new UpgradeHold(parts);
    this.teardown = new TeardownHold(parts);
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'lifecycle', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    this.watch();
  }

  private watch(): void {
    const { fleet, cache } = this.parts;
    cache.onWorker = (cluster) => this.queue.add(cluster, 'a worker changed');
    fleet.clusters.onChange((change) => {
      if (!onlyStatusChanged(change) || !sameJson(change.before?.status, change.after?.status))
        this.queue.add(nameOf(change.object), 'the Cluster changed');
    });
    fleet.sets.onChange((change) => {
      if (!change.after?.spec.lifecycle || onlyStatusChanged(change)) return;
      const { teardown } = change.after.spec.lifecycle;
      // The workers of a Cluster that went while no controller ran may still be held. A reconcile reports any failure.
      if (teardown)
        cache.watchWorkers(kindsFor(teardown.keepWorkers ? 'workers' : 'control-plane')).catch(() => undefined);
      for (const { cluster } of fleet.pairsOfSet(nameOf(change.object))) this.queue.add(cluster, 'a set changed');
    });
    fleet.bindings.onChange(({ object, before }) => {
      const { set, cluster } = pairOfBinding(object);
      const isNew = !before && fleet.sets.get(set)?.spec.lifecycle;
      if (isNew || (!before && holdConditionsIn(object.status?.conditions).length > 0))
        this.queue.add(cluster, 'a binding was created');
    });
  }

  private async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<Result> {
    const { fleet, events, timings } = this.parts;
    const cluster = fleet.clusters.get(name);
    const isOurs = isInShard(fleet.share, cluster);
    // A paused Cluster may be in the middle of a move, and keeps its holds as they are.
    const isPaused = cluster && pauseOf({ cluster }) !== undefined && !skipsHolds(cluster);
    if (!cluster || !isOurs || isPaused) for (const hold of [this.upgrade, this.teardown]) hold.forget(name);
    if (!isOurs || isPaused) return {};
    if (!cluster) {
      await this.teardown.liftAbandoned(name);
      await this.report(name, [], {});
      return {};
    }
    const sets = this.setsWithHolds(cluster);
    if (sets.length > 0) track(peersOf(name));
    const scope = { cluster };
    const refused = (error: unknown): HoldOutcome => ({
      state: refusedState(error),
      maxBackoff: timings.retryBackoffMs,
    });
    const upgraders = sets.filter(({ set, isWanted }) => isWanted && set.spec.lifecycle?.holdUpgrade);
    const cleaners = sets.filter((one) => one.set.spec.lifecycle?.teardown && !pauseOf(one));
    const upgrade = await this.upgrade.reconcile(scope, upgraders, track).catch(refused);
    const teardown = await this.teardown.reconcile(scope, cleaners, track).catch(refused);
    await this.report(name, sets, { UpgradeHold: upgrade.state, TeardownHold: teardown.state });
    const gate: HoldOutcome = await reconcileAddonsReady(this.parts, scope.cluster, track).then(() => ({}), refused);
    if (gate.state) events.record(cluster, warning(gate.state.reason, `AddonsReady is not set. ${gate.state.message}`));
    const soonest = (key: keyof Result): number | undefined => earliest(upgrade[key], teardown[key], gate[key]);
    return {
      requeueAfter: soonest('requeueAfter'),
      maxBackoff: soonest('maxBackoff'),
      resyncAfter: soonest('resyncAfter'),
    };
  }

  /** This controller's sets with `lifecycle` that are bound to the Cluster, or have yet to leave it. */
  private setsWithHolds(cluster: Cluster): (BoundSet & { isWanted: boolean })[] {
    const { fleet } = this.parts;
    return fleet.pairsOfCluster(cluster).flatMap((pair) => {
      const view = fleet.view(pair);
      if (!view.set?.spec.lifecycle || !fleet.isOurs(pair)) return [];
      const pairing = fleet.pairingOf(view);
      const wanted = isWanted(pairing);
      const binding = view.bindings.find(hasFinalizer);
      return wanted || binding
        ? { pair, set: view.set, binding: wanted ? pairing.active : binding, isWanted: wanted }
        : [];
    });
  }

  private async report(
    cluster: NamespacedName,
    sets: BoundSet[],
    states: Partial<Record<HoldCondition, ConditionState>>,
  ): Promise<void> {
    const { fleet, bindings, events, clock } = this.parts;
    for (const binding of fleet.bindingsOfCluster(cluster).filter((one) => fleet.isOurs(pairOfBinding(one)))) {
      const { status } = binding;
      const holder = sets.find((one) => one.binding?.metadata.uid === binding.metadata.uid);
      const own = holdConditionsOf(holder?.set.spec.lifecycle).map((type): [string, ConditionState | undefined] => {
        const pause = type === 'TeardownHold' && holder && pauseOf(holder);
        return [type, pause ? { status: 'False', reason: 'Paused', message: pause } : states[type]];
      });
      // The binding's first report wakes this reconcile.
      if (!status?.conditions) continue;
      const before = holdConditionsIn(status.conditions);
      const after = conditionsOf(before, Object.fromEntries(own), stampFor(binding, clock()));
      if (sameJson(before, after)) continue;
      const conditions = [...status.conditions.filter((one) => !before.includes(one)), ...after];
      await bindings.updateStatus(binding, { ...status, conditions });
      const lacking = after.find(
        ({ type, reason }) => reason === 'MissingRights' && findCondition(before, type)?.reason !== reason,
      );
      if (lacking) events.record(binding, warning(lacking.reason, lacking.message));
    }
  }
}
