// The states of `lifecycle.holdUpgrade`, and what each one means for the Cluster. upgrade-hold.ts observes and acts.
import type { Cluster } from '../api/cluster.js';
import { normal, warning, type ConditionState, type Event } from '../api/conditions.js';
import { durationText } from '../api/duration.js';
import { upgradeSteps, versionsOfControlPlane } from '../api/kubernetes-versions.js';
import { skipsHolds, skipsUpgradeTo } from '../api/lifecycle.js';
import { Annotation } from '../api/names.js';
import { isLive } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { firstFew } from '../lib/text.js';
import type { Timings } from '../runtime/timings.js';
import { HOLDS_SKIPPED, type HoldOutcome } from './hold-conditions.js';
import { isUpgradePending } from './holds.js';

/** The states in which the Cluster has no upgrade hold at all. */
export type UpgradeUnheld =
  /** The Cluster has opted out of holds, or Cluster API cannot hold its upgrades. */
  | { state: 'Unprotected'; condition: ConditionState }
  /** No set asks for the hold, or the Cluster is being deleted. */
  | { state: 'NotAsked' };

/** The states of a hold that some set asks for. */
export type UpgradeState =
  /** The control plane cannot be read, so it is not known whether an upgrade is due. */
  | { state: 'ControlPlaneUnreadable'; problem: Problem; isSkipped: boolean }
  /** No upgrade is due, or one has started already. The hold is in place for the next. */
  | { state: 'Armed'; hasControlPlane: boolean }
  /** An annotation on the Cluster lets this upgrade go. */
  | { state: 'Skipped' }
  | DueUpgradeState;

/** The states of an upgrade that has been asked for and has not started. */
export type DueUpgradeState =
  /** A set is not Ready, or has no version for a step of the upgrade. */
  | { state: 'Blocked'; obstacles: string[] }
  /** A binding's status is about to be checked again. It neither lets the upgrade go nor takes that back. */
  | { state: 'Rechecking' }
  /** A watch on the management cluster is failing, so the sets' readiness may be out of date. */
  | { state: 'CacheStale' }
  /** Nothing is in the way, but not yet for `upgradeSettleMs`. */
  | { state: 'Settling'; clearSince: number; remainingMs: number }
  | { state: 'Lifted'; clearSince: number };

/** An upgrade is due, so the sets decide. `steps` are the Kubernetes versions that it passes through. */
export interface UpgradeDue {
  state: 'Due';
  steps: string[];
}

/** What the sets that hold a due upgrade say of it. */
export interface UpgradeReadiness {
  obstacles: string[];
  /** This process has confirmed the status of each of their bindings. */
  isChecked: boolean;
  isCacheStale: boolean;
  /** Since when no set has been in the way, if none was at the last look. */
  clearSince: number | undefined;
}

/** What a state means: what becomes of the hold's annotation, and what the bindings report. */
export interface UpgradePlan {
  hold: 'place' | 'lift' | 'leave';
  outcome: HoldOutcome;
}

export function targetVersionOf(cluster: Cluster): string {
  return cluster.spec?.topology?.version ?? '';
}

export function decideUpgradeProtection(cluster: Cluster, isAsked: boolean): UpgradeUnheld | { state: 'Protected' } {
  if (skipsHolds(cluster)) return { state: 'Unprotected', condition: HOLDS_SKIPPED };
  if (!cluster.spec?.topology) return { state: 'Unprotected', condition: NO_CLUSTER_CLASS };
  return isAsked && isLive(cluster) ? { state: 'Protected' } : { state: 'NotAsked' };
}

/** The Problem WaitingForCluster means that the control plane does not exist yet, so that no upgrade can be due. */
export function decideWhetherDue(
  cluster: Cluster,
  controlPlane: { object: unknown } | Problem,
): UpgradeState | UpgradeDue {
  const target = targetVersionOf(cluster);
  const isSkipped = skipsUpgradeTo(cluster, target);
  if (isProblem(controlPlane)) {
    if (controlPlane.reason === 'WaitingForCluster') return { state: 'Armed', hasControlPlane: false };
    return { state: 'ControlPlaneUnreadable', problem: controlPlane, isSkipped };
  }
  const versions = versionsOfControlPlane(controlPlane.object);
  if (!isUpgradePending(cluster, versions)) return { state: 'Armed', hasControlPlane: true };
  if (isSkipped) return { state: 'Skipped' };
  return { state: 'Due', steps: upgradeSteps(versions.running ?? versions.desired ?? '', target) };
}

export function decideDueUpgrade(readiness: UpgradeReadiness, settleMs: number, now: number): DueUpgradeState {
  const { obstacles, isChecked, isCacheStale, clearSince = now } = readiness;
  if (obstacles.length > 0) return { state: 'Blocked', obstacles };
  if (!isChecked) return { state: 'Rechecking' };
  if (isCacheStale) return { state: 'CacheStale' };
  const remainingMs = clearSince + settleMs - now;
  return remainingMs > 0 ? { state: 'Settling', clearSince, remainingMs } : { state: 'Lifted', clearSince };
}

export function planUpgradeHold(upgrade: UpgradeState, target: string, timings: Timings): UpgradePlan {
  switch (upgrade.state) {
    case 'ControlPlaneUnreadable': {
      const message = `It is not known whether an upgrade is due, so any is held. ${upgrade.problem.message}`;
      const outcome = { condition: inForce('Holding', message), maxBackoff: timings.retryBackoffMs };
      return { hold: upgrade.isSkipped ? 'lift' : 'place', outcome };
    }
    case 'Armed': {
      const condition = inForce('Armed', 'A Kubernetes upgrade will wait for this set');
      return {
        hold: 'place',
        outcome: { condition, maxBackoff: upgrade.hasControlPlane ? undefined : timings.pollMs },
      };
    }
    case 'Skipped':
      return { hold: 'lift', outcome: { condition: inForce('Released', describeSkip(target)) } };
    case 'Blocked': {
      const message = `The upgrade to ${target} is held. ${firstFew(upgrade.obstacles)}. "outfitter holds release" lets it go regardless`;
      return { hold: 'place', outcome: { condition: inForce('Holding', message) } };
    }
    case 'Rechecking':
      return { hold: 'leave', outcome: {} };
    case 'CacheStale':
      return { hold: 'leave', outcome: { requeueAfter: timings.retrySoonMs } };
    case 'Settling': {
      const message = `The upgrade to ${target} starts once its sets have been Ready for ${durationText(timings.upgradeSettleMs)}`;
      return { hold: 'place', outcome: { condition: inForce('Holding', message), requeueAfter: upgrade.remainingMs } };
    }
    case 'Lifted': {
      const message = `The sets are ready for the upgrade to ${target}`;
      return { hold: 'lift', outcome: { condition: inForce('Released', message) } };
    }
  }
}

/** The Event for an upgrade that has started while it was held. */
export function startedWhileHeldEvent(cluster: Cluster): Event {
  const target = targetVersionOf(cluster);
  if (skipsUpgradeTo(cluster, target)) return normal('UpgradeReleased', describeSkip(target));
  const message = `The upgrade to ${target} has started although it was held. Someone removed the hold, as kubectl replace does, or Cluster API ignores it`;
  return warning('UpgradeHoldBypassed', message);
}

/** Without its feature gate RuntimeSDK, Cluster API ignores the hold and says nothing, so the condition has to. */
export function underRuntimeSdk(condition: ConditionState, isOn: boolean | undefined): ConditionState {
  if (isOn) return condition;
  if (isOn === false) return RUNTIME_SDK_OFF;
  const doubt = "The hold needs Cluster API's feature gate RuntimeSDK, and no Deployment was found that shows it";
  return { status: 'Unknown', reason: condition.reason, message: `${condition.message}. ${doubt}` };
}

function inForce(reason: string, message: string): ConditionState {
  return { status: 'True', reason, message };
}

function describeSkip(target: string): string {
  return `The upgrade to ${target} is let go by the annotation ${Annotation.skipHolds}`;
}

const NO_CLUSTER_CLASS: ConditionState = {
  status: 'False',
  reason: 'NoClusterClass',
  message: 'Cluster API cannot hold the upgrade of a Cluster with no ClusterClass. Run "outfitter upgrade check" first',
};

const RUNTIME_SDK_OFF: ConditionState = {
  status: 'False',
  reason: 'RuntimeSDKOff',
  message: 'Cluster API ignores upgrade holds, since its feature gate RuntimeSDK is off',
};
