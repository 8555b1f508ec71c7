import { durationMs } from '../api/duration.js';
import { fieldManager } from '../api/names.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { healthTimeoutOf, type ResourceSet } from '../api/set.js';
import { Connection } from '../clusters/connection.js';
import { HealthRegistry } from '../health/registry.js';
import { ContentionError, ForeignWriteDetector } from '../inventory/contention.js';
import { InventoryStore, type DryRunInventories } from '../inventory/store.js';
import { ApiError, RequestError } from '../kube/errors.js';
import { ClusterState } from '../workload/cluster-state.js';
import type { ApplyPolicy } from '../workload/context.js';
import type { Engine } from './engine.js';
import { checkServer } from './gates/install-approvals.js';
import { orphanIfReplaced } from './gates/roles.js';
import { PeerSets } from './prune/peer-sets.js';
import type { BindingScope } from './scope.js';
import type { ClusterTarget } from './target.js';

/** What outlasts one reconcile. */
export interface TargetOptions {
  state: ClusterState;
  foreignWrites: ForeignWriteDetector;
  pruneGraceMs: number;
  dryRun?: DryRunInventories;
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
  const access = { track, changed, isBound, foreignWrites, dryRun };
  const store = await InventoryStore.open(connection.client, { ...pair, ...access });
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
  return (await orphanIfReplaced(target, scope.installation)) ?? target;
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
  if (error instanceof ContentionError) return newProblem('Conflict', error.message);
  if (!(error instanceof RequestError) || error.cluster === 'management') throw error;
  return error instanceof ApiError && error.code !== 401
    ? newProblem('ApplyFailed', `The workload cluster refused a request: ${error.message}`)
    : connection.problemOf(error);
}
