import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { durationMs } from '../api/duration.js';
import { fieldManager } from '../api/names.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { healthTimeoutOf, type ResourceSet } from '../api/set.js';
import type { ClusterState } from '../apply/cluster-state.js';
import type { ApplyContext, ApplyPolicy } from '../apply/context.js';
import type { Connection } from '../clusters/connection.js';
import type { FleetIndex, Pair } from '../fleet/fleet-index.js';
import { HealthRegistry } from '../health/registry.js';
import { ContentionError, type ForeignWriteDetector } from '../inventory/contention.js';
import { InventoryStore, type DryRunInventories } from '../inventory/store.js';
import { ApiError, RequestError } from '../kube/errors.js';
import type { Assignments } from '../rollout/assignments.js';
import type { ReconcileContext } from '../runtime/reconcile.js';
import type { RevisionReader } from '../sources/revision.js';
import type { ClusterRenderer } from './cluster-renderer.js';
import type { Gate } from './gates.js';
import { checkServer } from './held-installs.js';
import { PeerSets } from './peer-sets.js';
import { releaseIfReplaced } from './roles.js';

/** What the controller and `outfitter diff` each give the engine. */
export interface Engine {
  fleet: FleetIndex;
  renderer: ClusterRenderer;
  revisions: RevisionReader;
  assignments: Pick<Assignments, 'of'>;
  gates: readonly Gate[];
}

/** The objects of one reconcile of one set on one connected cluster. */
export interface BindingScope extends Pick<ReconcileContext, 'track' | 'changed' | 'superseded'> {
  pair: Pair;
  set: ResourceSet;
  cluster: Cluster;
  /** Absent in a diff, if it has yet to be generated. */
  binding?: Binding;
  /** The binding's `installation` annotation. */
  installation: string | undefined;
  connection: Connection;
}

/** What outlasts one reconcile. */
export interface TargetOptions {
  state: ClusterState;
  foreignWrites: ForeignWriteDetector;
  pruneGraceMs: number;
  dryRun?: DryRunInventories;
}

/** A workload cluster, opened for one set. */
export interface ClusterTarget extends ApplyContext {
  state: ClusterState;
  peers: PeerSets;
  pruneGraceMs: number;
}

/** The input that changes when a Cluster is deleted. */
export function existenceOf(cluster: NamespacedName): string {
  return `Cluster ${keyOf(cluster)}`;
}

/** Reads the set's inventory, and checks that the API server is this Cluster's. */
export async function openTarget(
  engine: Engine,
  scope: BindingScope,
  options: TargetOptions,
): Promise<ClusterTarget | Problem> {
  const { pair, connection, track, changed } = scope;
  const { state, foreignWrites, pruneGraceMs, dryRun } = options;
  const peers = new PeerSets(engine, scope);
  const isBound = peers.isBound.bind(peers);
  const access = { track, changed, isBound, foreignWrites, writes: state.inventoryWrites, dryRun };
  const isLikelyNew = scope.binding?.status?.resources === undefined;
  const store = await InventoryStore.open(connection.client, { ...pair, ...access, isLikelyNew });
  if (isProblem(store)) return store;
  const exists = (owner: NamespacedName): boolean => {
    track(existenceOf(owner));
    return engine.fleet.clusters.get(owner) !== undefined;
  };
  const conflict = (await store.checkOwner(scope.cluster, exists)) ?? (await checkServer(engine, scope, store));
  if (conflict) {
    state.forget(pair.set);
    return conflict;
  }
  const [policy, cache] = [policyOf(scope.set), state.cacheOf(pair.set)];
  const target = {
    connection,
    policy,
    store,
    cache,
    changes: [],
    dryRun: dryRun !== undefined,
    state,
    peers,
    pruneGraceMs,
  };
  return (await releaseIfReplaced(target, scope.installation)) ?? target;
}

export function policyOf({ metadata, spec }: ResourceSet): ApplyPolicy {
  return {
    manager: fieldManager(metadata),
    ignoreFields: spec.ignoreFields ?? [],
    takeOverFrom: spec.takeOverFrom ?? [],
    healthChecks: new HealthRegistry(spec.healthChecks),
    healthTimeoutMs: durationMs(healthTimeoutOf(spec)),
  };
}

/** The Problem for a failure of the workload cluster as a whole. Any other error is thrown on. */
export function clusterProblemOf(error: unknown, connection: Connection): Problem {
  if (error instanceof ContentionError) return { reason: 'Conflict', message: error.message };
  if (!(error instanceof RequestError) || error.cluster === 'management') throw error;
  return error instanceof ApiError && error.code !== 401
    ? { reason: 'ApplyFailed', message: `The workload cluster refused a request: ${error.message}` }
    : connection.problemOf(error);
}
