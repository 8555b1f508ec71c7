import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import { nameOf, type NamespacedName } from '../api/object.js';
import type { ClusterTracker } from '../clusters/tracker.js';
import { pairOfBinding, type FleetIndex, type Pair } from '../fleet/fleet-index.js';
import { ownFaultOf } from '../fleet/member-state.js';
import { isWanted } from '../fleet/pairing.js';
import { isInShard } from '../fleet/shard-filter.js';
import { peersOf } from '../inventory/store.js';
import { onlyStatusChanged } from '../kube/store.js';
import { sameJson } from '../lib/json.js';
import type { Dependencies } from '../runtime/dependencies.js';
import { Priority, type WorkQueue } from '../runtime/work-queue.js';
import { progressOf, specOf } from '../sync/gates/depends-on.js';
import { existenceOf } from '../sync/open.js';
import type { FleetCache } from './cache/fleet-cache.js';
import { setOfApproval } from './set/deletion-guards.js';

export interface Queues {
  pairs: WorkQueue<Pair>;
  /** Absent in a shard. */
  sets?: WorkQueue<NamespacedName>;
}

/** A set's status sums up all of its bindings, so their changes are batched, and for longer in a large fleet. */
const BATCH_MS = 200;
const BATCH_MS_PER_BINDING = 0.6;
const MAX_BATCH_MS = 3000;

/** A cluster this young counts as new even if it has some add-ons, since its CNI may not be among them. */
const YOUNG_MS = 60_000;

/** Maps each change in the management cluster to the reconciles that it causes. */
export function setUpWatches(
  fleet: FleetCache,
  tracker: ClusterTracker,
  dependencies: Dependencies,
  { pairs, sets }: Queues,
): void {
  const enqueueSet = (set: NamespacedName): void =>
    sets?.addAfter(
      set,
      'a binding or a Cluster changed',
      Math.min(
        Math.max(BATCH_MS, Math.max(fleet.bindings.size, fleet.clusters.size) * BATCH_MS_PER_BINDING),
        MAX_BATCH_MS,
      ),
    );
  const enqueueCluster = (cluster: Cluster | undefined): void => {
    for (const pair of cluster ? fleet.pairsOfCluster(cluster) : []) {
      pairs.add(pair, 'the Cluster or its Namespace changed');
      enqueueSet(pair.set);
    }
  };
  fleet.clusters.onChange((change) => {
    // Another shard is about to start on it, so nothing more may be sent.
    if (!isInShard(fleet.share, change.object)) tracker.drop(change.object.metadata);
    tracker.nudge(change.object.metadata);
    if (!change.after) dependencies.changed(existenceOf(change.object.metadata));
    if (!onlyStatusChanged(change)) [change.before, change.after].forEach(enqueueCluster);
  });
  fleet.namespaces?.onChange(({ object, before, after }) => {
    if (!sameJson(before?.metadata.labels, after?.metadata.labels))
      fleet.clustersIn(object.metadata.name).forEach(enqueueCluster);
  });
  fleet.sets.onChange((change) => {
    const name = nameOf(change.object);
    if (!change.own) sets?.add(name, 'the set changed');
    const [before, after] = [change.before?.status, change.after?.status];
    if (
      before?.rollout?.phase !== after?.rollout?.phase ||
      ownFaultOf(change.before ?? {})?.reason !== ownFaultOf(change.object)?.reason
    )
      dependencies.changed(progressOf(name));
    if (!sameJson(before?.deletions, after?.deletions)) {
      for (const binding of fleet.bindingsOfSet(name)) {
        const pair = pairOfBinding(binding);
        if (binding.status?.heldPrune || binding.status?.heldInstall || !isWanted(fleet.pairing(pair)))
          pairs.add(pair, "the set's status.deletions changed");
      }
    }
    // A revision's id can depend on the one in the status.
    if (before?.revision !== undefined && change.after && after?.revision === undefined)
      for (const pair of fleet.pairsOfSet(name)) pairs.add(pair, "the set's status lost its revision");
    const hasNewSpec = !onlyStatusChanged(change);
    if (!hasNewSpec && sameJson(before?.inheritedRoles ?? [], after?.inheritedRoles ?? [])) return;
    dependencies.changed(specOf(name));
    for (const pair of fleet.pairsOfSet(name)) {
      // A binding reads its own set's roles from the catalogs, and those of the other sets from their status.
      if (hasNewSpec) pairs.add(pair, 'the set changed');
      dependencies.changed(peersOf(pair.cluster), hasNewSpec ? undefined : pairs.readerOf(pair));
    }
  });
  fleet.approvals?.onChange(
    ({ after }) => after && !after.status && sets?.add(setOfApproval(after), 'an AddonApproval was created'),
  );
  fleet.core?.sets.onChange((change) => {
    if (!onlyStatusChanged(change))
      for (const pair of fleet.pairsOfSet(nameOf(change.object))) pairs.add(pair, 'the core set changed');
  });
  fleet.bindings.onChange((change) => {
    const { before, after, own } = change;
    // No reconcile depends on a binding's history.
    const [old, current] = [before, after].map((one) => ({ ...one?.status, history: undefined }));
    if (own && onlyStatusChanged(change) && sameJson(old, current)) return;
    for (const pair of [before, after].flatMap((binding) => (binding ? pairOfBinding(binding) : []))) {
      if (!own) pairs.add(pair, 'the binding changed');
      dependencies.changed(peersOf(pair.cluster), pairs.readerOf(pair));
      enqueueSet(pair.set);
    }
  });
}

/**
 * A new cluster cannot work without its CNI, so it goes first. Then come changes, and last the bindings that are
 * only checked because the controller has started.
 */
export function priorityOf(fleet: FleetIndex, pair: Pair, atStart: boolean): number {
  const hasHadAny = fleet.bindingsOfCluster(pair.cluster).some(hasInstalled);
  const { set, cluster, bindings } = fleet.view(pair);
  const { status } = bindings[0] ?? {};
  const isYoung = Date.now() - Date.parse(cluster?.metadata.creationTimestamp ?? '') < YOUNG_MS;
  if (cluster && !bindings.some(hasInstalled) && (!hasHadAny || isYoung)) return Priority.urgent;
  if (!atStart) return Priority.change;
  const isSettled =
    findCondition(status?.conditions, 'Ready')?.status === 'True' &&
    status?.appliedRevision === set?.status?.revision &&
    set?.status?.observedGeneration === set?.metadata.generation;
  return isSettled ? Priority.resync : Priority.change;
}

function hasInstalled({ status }: Binding): boolean {
  return status?.appliedRevision !== undefined || (status?.resources?.some(({ applied }) => applied) ?? false);
}
