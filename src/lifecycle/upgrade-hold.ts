import type { Cluster } from '../api/cluster.js';
import { normal, warning, type Event } from '../api/conditions.js';
import { isLive, keyOf, relativeName, type NamespacedName } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { whyPaused } from '../fleet/pauses.js';
import { forCluster } from '../revisions/cluster-revision.js';
import type { Track } from '../runtime/dependencies.js';
import type { DependsOn } from '../sync/gates/depends-on.js';
import type { LifecycleCache } from './cache.js';
import type { CheckedBindings } from './checked-bindings.js';
import type { LifecycleContext } from './context.js';
import type { HoldOutcome } from './hold-conditions.js';
import type { ClusterScope, HoldWriter } from './hold-writer.js';
import {
  decideDueUpgrade,
  decideUpgradeProtection,
  decideWhetherDue,
  planUpgradeHold,
  startedWhileHeldEvent,
  targetVersionOf,
  underRuntimeSdk,
  type UpgradeState,
  type UpgradeUnheld,
} from './upgrade-states.js';
import { describeOlderRevision, findVersionGaps } from './version-gaps.js';

export interface UpgradeHoldOptions extends Pick<
  LifecycleContext,
  'fleet' | 'providers' | 'revisions' | 'charts' | 'store' | 'events' | 'timings' | 'clock'
> {
  cache: LifecycleCache;
  writer: HoldWriter;
  dependsOn: DependsOn;
  checked: CheckedBindings;
}

/** What this process has seen of an upgrade that is waiting to start. */
interface PendingUpgrade {
  target: string;
  /** Since when no set has been in its way. */
  clearSince?: number;
  /** The reason of the last Event that was posted for it. */
  lastEvent?: string;
}

/** The value of the hold's annotation. */
const HOLD = 'outfitter';

/**
 * Carries out `lifecycle.holdUpgrade`. Cluster API looks for the hold the moment that the version changes, so the hold
 * is on the Cluster at all times, and is lifted only to let one upgrade start.
 */
export class UpgradeHold {
  private readonly pending = new Map<string, PendingUpgrade>();

  constructor(private readonly options: UpgradeHoldOptions) {}

  forget(cluster: NamespacedName): void {
    this.pending.delete(keyOf(cluster));
  }

  /** `holders` are the sets that ask for the hold. */
  async reconcile(scope: ClusterScope, holders: BoundSet[], track: Track): Promise<HoldOutcome> {
    const { cache, writer, timings } = this.options;
    const { cluster } = scope;
    const protection = decideUpgradeProtection(cluster, holders.length > 0);
    if (protection.state !== 'Protected') return this.removeHold(scope, protection);

    const upgrade = await this.observe(cluster, holders, track);
    this.remember(cluster, upgrade);
    const { hold, outcome } = planUpgradeHold(upgrade, targetVersionOf(cluster), timings);
    if (hold !== 'leave') await writer.annotate(scope, 'upgrade', hold === 'place' ? HOLD : undefined);
    if (!outcome.condition) return outcome;

    const { message } = outcome.condition;
    if (upgrade.state === 'Blocked') this.announce(cluster, warning('UpgradeHeld', message));
    if (upgrade.state === 'Lifted') this.announce(cluster, normal('UpgradeReleased', message));
    return { ...outcome, condition: underRuntimeSdk(outcome.condition, await cache.honoursUpgradeHolds(track)) };
  }

  private async removeHold(scope: ClusterScope, unheld: UpgradeUnheld): Promise<HoldOutcome> {
    const { writer, events } = this.options;
    const { cluster } = scope;
    const condition = unheld.state === 'Unprotected' ? unheld.condition : undefined;
    await writer.annotate(scope, 'upgrade', undefined);
    if (isLive(cluster) && this.announcedAsHeld(cluster))
      events.record(cluster, normal('UpgradeReleased', condition?.message ?? 'No set holds the upgrade any more'));
    this.forget(cluster.metadata);
    return { condition };
  }

  /** Reads the control plane and, only if an upgrade is due, the sets. */
  private async observe(cluster: Cluster, holders: BoundSet[], track: Track): Promise<UpgradeState> {
    const { fleet, providers, checked, timings, clock } = this.options;
    const upgrade = decideWhetherDue(cluster, await providers.read(cluster, 'controlPlane', track));
    if (upgrade.state !== 'Due') return upgrade;

    const { clearSince } = this.pendingUpgrade(cluster);
    const bySet = await Promise.all(holders.map((holder) => this.findObstacles(holder, cluster, upgrade.steps, track)));
    const obstacles = bySet.flat();
    // The checks are tracked, and need not wake this reconcile while something else is in the way.
    const isChecked =
      obstacles.length === 0 && holders.every(({ pair, set }) => checked.get(pair, set, cluster, track));
    const readiness = { obstacles, isChecked, isCacheStale: Boolean(fleet.trouble), clearSince };
    return decideDueUpgrade(readiness, timings.upgradeSettleMs, clock());
  }

  /** Why one set is not ready for the upgrade, each cause in words. */
  private async findObstacles(
    { pair, set, binding }: BoundSet,
    cluster: Cluster,
    steps: string[],
    track: Track,
  ): Promise<string[]> {
    const { revisions, charts, store, dependsOn } = this.options;
    const pause = whyPaused({ set, binding });
    if (pause) return [pause];
    const newest = await revisions.read(set, track);
    const appliedId = binding?.status?.appliedRevision ?? newest.id;
    const wait = await dependsOn.waitFor(pair.set, pair.cluster, true, track);
    // A pin or a stopped rollout leaves the cluster on a stored revision.
    const inUse = wait || appliedId === newest.id ? newest : await store.load(set, appliedId, track);
    const own = forCluster(isProblem(inUse) ? newest : inUse, cluster);
    const gaps = await findVersionGaps(charts, own, steps, binding?.status?.resources);
    const name = `ClusterResourceSet ${relativeName(pair.set, pair.cluster.namespace)}`;
    const atRevision = inUse === newest ? '' : ` ${describeOlderRevision(appliedId, binding)}`;
    const obstacles = gaps.map((gap) => `${name}${atRevision}, ${gap}`);
    return wait ? [...obstacles, `${name} ${wait}`] : obstacles;
  }

  /** Starts or stops the settling time, and forgets an upgrade that is no longer due. */
  private remember(cluster: Cluster, upgrade: UpgradeState): void {
    if (upgrade.state === 'Blocked') this.pendingUpgrade(cluster).clearSince = undefined;
    if (upgrade.state === 'Settling' || upgrade.state === 'Lifted')
      this.pendingUpgrade(cluster).clearSince = upgrade.clearSince;
    if (upgrade.state !== 'Armed') return;
    const hasStarted = this.pending.get(keyOf(cluster.metadata))?.target === targetVersionOf(cluster);
    if (hasStarted && this.announcedAsHeld(cluster))
      this.options.events.record(cluster, startedWhileHeldEvent(cluster));
    this.forget(cluster.metadata);
  }

  /** What is remembered of the upgrade that is due. A new target version starts afresh. */
  private pendingUpgrade(cluster: Cluster): PendingUpgrade {
    const target = targetVersionOf(cluster);
    const known = this.pending.get(keyOf(cluster.metadata));
    const pending = known?.target === target ? known : { target };
    this.pending.set(keyOf(cluster.metadata), pending);
    return pending;
  }

  /** Posts an Event on the due upgrade, unless the last one had the same reason. */
  private announce(cluster: Cluster, event: Event): void {
    const pending = this.pendingUpgrade(cluster);
    if (pending.lastEvent !== event.reason) this.options.events.record(cluster, event);
    pending.lastEvent = event.reason;
  }

  private announcedAsHeld({ metadata }: Cluster): boolean {
    return this.pending.get(keyOf(metadata))?.lastEvent === 'UpgradeHeld';
  }
}
