import type { Cluster } from '../api/cluster.js';
import { normal, warning, type ConditionState, type Event } from '../api/conditions.js';
import { durationText } from '../api/duration.js';
import { upgradeSteps, versionsOfControlPlane } from '../api/kubernetes-versions.js';
import { skipsHolds, skipsUpgradeTo } from '../api/lifecycle.js';
import { Annotation } from '../api/names.js';
import { isLive, keyOf, relativeName, type NamespacedName } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { pauseOf } from '../fleet/pauses.js';
import { firstFew } from '../lib/text.js';
import type { Track } from '../runtime/dependencies.js';
import type { DependsOn } from '../sync/gates/depends-on.js';
import type { LifecycleCache } from './cache.js';
import type { CheckedBindings } from './checked-bindings.js';
import type { LifecycleContext } from './context.js';
import type { ClusterScope, HoldOutcome, HoldWriter } from './hold-writer.js';
import { isUpgradePending } from './holds.js';
import { describeKept, versionGaps } from './version-gaps.js';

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
interface Pending {
  target: string;
  /** Since when no set has been in its way. */
  clearSince?: number;
  /** The last Event's reason. */
  told?: string;
}

const HOLD = 'outfitter';

/**
 * `lifecycle.holdUpgrade`. Cluster API looks for the hold the moment that the version changes, so it is on the Cluster at
 * all times, and is taken off only to let one upgrade start.
 */
export class UpgradeHold {
  private readonly pending = new Map<string, Pending>();

  constructor(private readonly options: UpgradeHoldOptions) {}

  forget(cluster: NamespacedName): void {
    this.pending.delete(keyOf(cluster));
  }

  async reconcile(scope: ClusterScope, holders: BoundSet[], track: Track): Promise<HoldOutcome> {
    const { cache, writer } = this.options;
    const { cluster } = scope;
    const unprotected = whyUnprotected(cluster);
    if (holders.length === 0 || !isLive(cluster) || unprotected) {
      await writer.annotate(scope, 'upgrade', undefined);
      this.end(
        cluster,
        isLive(cluster) && normal('UpgradeReleased', unprotected?.message ?? 'No set holds the upgrade any more'),
      );
      return { state: unprotected };
    }
    const outcome = await this.hold(scope, holders, track);
    const state = outcome.state && underGate(outcome.state, await cache.honoursUpgradeHolds(track));
    return { ...outcome, state };
  }

  private async hold(scope: ClusterScope, holders: BoundSet[], track: Track): Promise<HoldOutcome> {
    const { fleet, providers, writer, events, timings, clock } = this.options;
    const { cluster } = scope;
    const target = cluster.spec?.topology?.version ?? '';
    const settle = async (isHeld: boolean, reason: string, message: string): Promise<HoldOutcome> => {
      await writer.annotate(scope, 'upgrade', isHeld ? HOLD : undefined);
      return { state: { status: 'True', reason, message } };
    };
    const found = await providers.read(cluster, 'controlPlane', track);
    const isSkipped = skipsUpgradeTo(cluster, target);
    const skipped = `The upgrade to ${target} is let go by the annotation ${Annotation.skipHolds}`;
    if (isProblem(found) && found.reason !== 'WaitingForCluster') {
      const message = `It is not known whether an upgrade is due, so any is held. ${found.message}`;
      return { ...(await settle(!isSkipped, 'Holding', message)), maxBackoff: timings.retryBackoffMs };
    }
    const versions = versionsOfControlPlane(isProblem(found) ? undefined : found.object);
    if (!isUpgradePending(cluster, versions)) {
      const bypassed = `The upgrade to ${target} has started although it was held. Someone removed the hold, as kubectl replace does, or Cluster API ignores it`;
      const hasStarted = this.pending.get(keyOf(cluster.metadata))?.target === target;
      this.end(
        cluster,
        hasStarted && (isSkipped ? normal('UpgradeReleased', skipped) : warning('UpgradeHoldBypassed', bypassed)),
      );
      const armed = await settle(true, 'Armed', 'A Kubernetes upgrade will wait for this set');
      return { ...armed, maxBackoff: isProblem(found) ? timings.pollMs : undefined };
    }
    if (isSkipped) return settle(false, 'Released', skipped);

    const known = this.pending.get(keyOf(cluster.metadata));
    const pending = known?.target === target ? known : { target };
    this.pending.set(keyOf(cluster.metadata), pending);
    const tell = (make: typeof normal, reason: string, message: string): void => {
      if (pending.told !== reason) events.record(cluster, make(reason, message));
      pending.told = reason;
    };
    const steps = upgradeSteps(versions.running ?? versions.desired ?? '', target);
    const obstacles = (await Promise.all(holders.map((one) => this.obstaclesOf(one, steps, track)))).flat();
    if (obstacles.length > 0) {
      pending.clearSince = undefined;
      const message = `The upgrade to ${target} is held. ${firstFew(obstacles)}`;
      const held = await settle(true, 'Holding', message);
      tell(warning, 'UpgradeHeld', message);
      return held;
    }
    // A status that is about to be checked again neither lets the upgrade go nor takes that back.
    if (holders.some(({ pair, set }) => !this.options.checked.get(pair, set, cluster, track))) return {};
    if (fleet.trouble) return { requeueAfter: timings.retrySoonMs };
    const requeueAfter = (pending.clearSince ??= clock()) + timings.upgradeSettleMs - clock();
    if (requeueAfter > 0) {
      const message = `The upgrade to ${target} starts once its sets have been Ready for ${durationText(timings.upgradeSettleMs)}`;
      return { ...(await settle(true, 'Holding', message)), requeueAfter };
    }
    const message = `The sets are ready for the upgrade to ${target}`;
    const released = await settle(false, 'Released', message);
    tell(normal, 'UpgradeReleased', message);
    return released;
  }

  /** Forgets the Cluster's pending upgrade. The Event is posted if the last one said that it is held. */
  private end(cluster: Cluster, event: Event | false): void {
    if (event && this.pending.get(keyOf(cluster.metadata))?.told === 'UpgradeHeld')
      this.options.events.record(cluster, event);
    this.forget(cluster.metadata);
  }

  private async obstaclesOf(holder: BoundSet, steps: string[], track: Track): Promise<string[]> {
    const { revisions, charts, store, dependsOn } = this.options;
    const { pair, set, binding } = holder;
    const pause = pauseOf({ set, binding });
    if (pause) return [pause];
    const live = await revisions.read(set, track);
    const applied = binding?.status?.appliedRevision ?? live.id;
    const wait = await dependsOn.waitFor(pair.set, pair.cluster, true, track);
    // A pin or a stopped rollout leaves the cluster on a stored revision.
    const stored = wait || applied === live.id ? live : await store.load(set, applied, track);
    const gaps = await versionGaps(charts, isProblem(stored) ? live : stored, steps, binding?.status?.resources);
    const name = `ClusterResourceSet ${relativeName(pair.set, pair.cluster.namespace)}`;
    const kept = stored === live ? '' : ` ${describeKept(applied, binding)}`;
    return [...gaps.map((gap) => `${name}${kept}, ${gap}`), ...(wait ? [`${name} ${wait}`] : [])];
  }
}

function whyUnprotected(cluster: Cluster): ConditionState | undefined {
  if (skipsHolds(cluster))
    return { status: 'False', reason: 'Skipped', message: `The Cluster has the annotation ${Annotation.skipHolds}` };
  if (cluster.spec?.topology) return undefined;
  const message =
    'Cluster API cannot hold the upgrade of a Cluster with no ClusterClass. Run "outfitter upgrade check" first';
  return { status: 'False', reason: 'NoClusterClass', message };
}

/** Without its RuntimeSDK gate, Cluster API ignores the hold and says nothing. */
function underGate(state: ConditionState, isOn: boolean | undefined): ConditionState {
  if (isOn) return state;
  if (isOn === false)
    return {
      status: 'False',
      reason: 'RuntimeSDKOff',
      message: 'Cluster API ignores upgrade holds, since its feature gate RuntimeSDK is off',
    };
  const doubt = "The hold needs Cluster API's feature gate RuntimeSDK, and no Deployment was found that shows it";
  return { status: 'Unknown', reason: state.reason, message: `${state.message}. ${doubt}` };
}
