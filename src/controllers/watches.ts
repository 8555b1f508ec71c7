// Maps each change in the management cluster to the reconciles that it causes, and ranks those of bindings.
import type { Approval } from '../api/approvals.js';
import type { Binding } from '../api/binding.js';
import { hasUnreadyMachines, machinesInput, type Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import type { CoreSet } from '../api/core-set.js';
import { nameOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import type { ClusterTracker } from '../clusters/tracker.js';
import { pairOfBinding, type FleetIndex, type Pair } from '../fleet/fleet-index.js';
import { findOwnFault } from '../fleet/member-state.js';
import { isWanted } from '../fleet/pairing.js';
import { reportedRoles } from '../fleet/roles.js';
import { isInShard } from '../fleet/shard-filter.js';
import { clusterPeersInput } from '../inventory/store.js';
import { onlyStatusChanged, type StoreEvent } from '../kube/store.js';
import { sameJson } from '../lib/json.js';
import type { Dependencies } from '../runtime/dependencies.js';
import { Priority, type WorkQueue } from '../runtime/work-queue.js';
import { setOfApproval } from '../sync/approvals.js';
import { bindingInput, providersInput, setProgressInput, setSpecInput } from '../sync/gates/depends-on.js';
import { clusterExistenceInput } from '../sync/open.js';
import type { FleetCache } from './cache/fleet-cache.js';

export interface Queues {
  pairs: WorkQueue<Pair>;
  /** A shard has no queue of sets. */
  sets?: WorkQueue<NamespacedName>;
}

/** A set's status sums up all of its bindings, so their changes are batched, and for longer in a large fleet. */
const BATCH_MS = 200;
const BATCH_MS_PER_BINDING = 0.6;
const MAX_BATCH_MS = 3000;

/** A cluster this young counts as new even if it has some add-ons, since its CNI may not be among them. */
const YOUNG_MS = 60_000;

export function setUpWatches(
  fleet: FleetCache,
  tracker: ClusterTracker,
  dependencies: Dependencies,
  queues: Queues,
): void {
  const router = new ChangeRouter(fleet, tracker, dependencies, queues);
  fleet.clusters.onChange((change) => router.clusterChanged(change));
  fleet.namespaces?.onChange((change) => router.namespaceChanged(change));
  fleet.sets.onChange((change) => router.setChanged(change));
  fleet.approvals?.onChange((change) => router.approvalChanged(change));
  fleet.core?.sets.onChange((change) => router.coreSetChanged(change));
  fleet.bindings.onChange((change) => router.bindingChanged(change));
}

class ChangeRouter {
  constructor(
    private readonly fleet: FleetCache,
    private readonly tracker: ClusterTracker,
    private readonly dependencies: Dependencies,
    private readonly queues: Queues,
  ) {}

  clusterChanged(change: StoreEvent<Cluster>): void {
    const { object, before, after } = change;
    // Another shard is about to start on this Cluster, so nothing more may be sent to it.
    if (!isInShard(this.fleet.share, object)) this.tracker.drop(object.metadata);
    this.tracker.nudge(object.metadata);
    if (!after) this.dependencies.changed(clusterExistenceInput(object.metadata));
    if (hasUnreadyMachines(before) !== hasUnreadyMachines(after))
      this.dependencies.changed(machinesInput(object.metadata));
    if (onlyStatusChanged(change)) return;
    if (before) this.enqueueCluster(before);
    if (after) this.enqueueCluster(after);
  }

  namespaceChanged({ object, before, after }: StoreEvent<KubeObject>): void {
    if (sameJson(before?.metadata.labels, after?.metadata.labels)) return;
    for (const cluster of this.fleet.clustersIn(object.metadata.name)) this.enqueueCluster(cluster);
  }

  setChanged(change: StoreEvent<ResourceSet>): void {
    const name = nameOf(change.object);
    if (!change.own) this.queues.sets?.add(name, 'the set changed');
    if (hasNewProgress(change)) this.dependencies.changed(setProgressInput(name));
    if (hasNewDeletions(change)) this.enqueueGuardedPairs(name);
    // A revision's id can depend on the one in the status.
    if (hasLostRevision(change)) this.enqueuePairs(name, "the set's status lost its revision");
    const hasNewSpec = !onlyStatusChanged(change);
    if (hasNewSpec || hasNewRoles(change)) this.wakeReadersOfSet(name, hasNewSpec);
  }

  approvalChanged({ after }: StoreEvent<Approval>): void {
    if (after && !after.status) this.queues.sets?.add(setOfApproval(after), 'an AddonApproval was created');
  }

  coreSetChanged(change: StoreEvent<CoreSet>): void {
    if (!onlyStatusChanged(change)) this.enqueuePairs(nameOf(change.object), 'the core set changed');
  }

  bindingChanged(change: StoreEvent<Binding>): void {
    const { pairs } = this.queues;
    const { before, after, own } = change;
    if (own && onlyHistoryChanged(change)) return;
    for (const pair of [before, after].filter((binding) => binding !== undefined).map(pairOfBinding)) {
      if (!own) pairs.add(pair, 'the binding changed');
      this.wakePeers(pair, pairs.readerOf(pair));
      this.enqueueSetInBatch(pair.set);
    }
  }

  private wakeReadersOfSet(set: NamespacedName, hasNewSpec: boolean): void {
    const { pairs } = this.queues;
    this.dependencies.changed(setSpecInput(set));
    for (const pair of this.fleet.pairsOfSet(set)) {
      // A binding reads its own set's roles from the catalogs, and those of the other sets from their status.
      if (hasNewSpec) pairs.add(pair, 'the set changed');
      this.wakePeers(pair, hasNewSpec ? undefined : pairs.readerOf(pair));
    }
  }

  /** Wakes those on the cluster that have read about this set. `by` is the reader that knows of the change. */
  private wakePeers(pair: Pair, by: string | undefined): void {
    const set = this.fleet.sets.get(pair.set);
    const ofRoles = (set ? reportedRoles(set) : []).map((role) => providersInput(role, pair.cluster));
    for (const input of [clusterPeersInput(pair.cluster), bindingInput(pair), ...ofRoles])
      this.dependencies.changed(input, by);
  }

  /** Enqueues the pairs whose prune, install or uninstall may be waiting for the set's deletion guard. */
  private enqueueGuardedPairs(set: NamespacedName): void {
    for (const binding of this.fleet.bindingsOfSet(set)) {
      const pair = pairOfBinding(binding);
      if (binding.status?.heldPrune || binding.status?.heldInstall || !isWanted(this.fleet.pairing(pair)))
        this.queues.pairs.add(pair, "the set's status.deletions changed");
    }
  }

  private enqueuePairs(set: NamespacedName, cause: string): void {
    for (const pair of this.fleet.pairsOfSet(set)) this.queues.pairs.add(pair, cause);
  }

  private enqueueCluster(cluster: Cluster): void {
    for (const pair of this.fleet.pairsOfCluster(cluster)) {
      this.queues.pairs.add(pair, 'the Cluster or its Namespace changed');
      this.enqueueSetInBatch(pair.set);
    }
  }

  private enqueueSetInBatch(set: NamespacedName): void {
    const fleetSize = Math.max(this.fleet.bindings.size, this.fleet.clusters.size);
    const delayMs = Math.min(Math.max(BATCH_MS, fleetSize * BATCH_MS_PER_BINDING), MAX_BATCH_MS);
    this.queues.sets?.addAfter(set, 'a binding or a Cluster changed', delayMs);
  }
}

/** Whether the set's rollout is in another phase, or the set has another fault of its own. */
function hasNewProgress({ object, before, after }: StoreEvent<ResourceSet>): boolean {
  if (before?.status?.rollout?.phase !== after?.status?.rollout?.phase) return true;
  return findOwnFault(before ?? {})?.reason !== findOwnFault(object)?.reason;
}

function hasNewDeletions({ before, after }: StoreEvent<ResourceSet>): boolean {
  return !sameJson(before?.status?.deletions, after?.status?.deletions);
}

function hasLostRevision({ before, after }: StoreEvent<ResourceSet>): boolean {
  return before?.status?.revision !== undefined && after !== undefined && after.status?.revision === undefined;
}

function hasNewRoles({ before, after }: StoreEvent<ResourceSet>): boolean {
  return !sameJson(before?.status?.inheritedRoles ?? [], after?.status?.inheritedRoles ?? []);
}

/** No reconcile depends on a binding's history. */
function onlyHistoryChanged(change: StoreEvent<Binding>): boolean {
  const withoutHistory = (binding: Binding | undefined): object => ({ ...binding?.status, history: undefined });
  return onlyStatusChanged(change) && sameJson(withoutHistory(change.before), withoutHistory(change.after));
}

/**
 * A new cluster cannot work without its CNI, so it goes first. Then come changes, and last the bindings that are
 * only checked because the controller has started.
 */
export function rankPair(fleet: FleetIndex, pair: Pair, atStart: boolean, now: number): number {
  const { set, cluster, bindings } = fleet.view(pair);
  if (cluster && !bindings.some(hasInstalled) && isNewCluster(fleet, cluster, now)) return Priority.urgent;
  return atStart && isSettled(set, bindings[0]) ? Priority.resync : Priority.change;
}

function isNewCluster(fleet: FleetIndex, cluster: Cluster, now: number): boolean {
  const isYoung = now - Date.parse(cluster.metadata.creationTimestamp) < YOUNG_MS;
  return isYoung || !fleet.bindingsOfCluster(nameOf(cluster)).some(hasInstalled);
}

/** Whether the binding is Ready at the revision of the set's current spec. */
function isSettled(set: ResourceSet | undefined, binding: Binding | undefined): boolean {
  const { conditions, appliedRevision } = binding?.status ?? {};
  const { revision, observedGeneration } = set?.status ?? {};
  const isReady = findCondition(conditions, 'Ready')?.status === 'True';
  return isReady && appliedRevision === revision && observedGeneration === set?.metadata.generation;
}

function hasInstalled({ status }: Binding): boolean {
  return status?.appliedRevision !== undefined || (status?.resources?.some(({ applied }) => applied) ?? false);
}
