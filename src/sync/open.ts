// Before a sync: opens a workload cluster for one set, and makes sure that it is the right cluster.
import { durationMs } from '../api/duration.js';
import { fieldManager } from '../api/names.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { healthTimeoutOf, type ResourceSet } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import { HealthRegistry } from '../health/registry.js';
import { ContentionError, type ForeignWriteDetector } from '../inventory/contention.js';
import { InventoryStore, type DryRunInventories } from '../inventory/store.js';
import { ApiError, RequestError } from '../kube/errors.js';
import type { ClusterState } from '../workload/cluster-state.js';
import type { ApplyPolicy } from '../workload/context.js';
import type { Engine } from './engine.js';
import { checkServer } from './gates/install-approvals.js';
import { orphanIfReplaced } from './gates/roles.js';
import { PeerSets } from './prune/peer-sets.js';
import type { BindingScope } from './scope.js';
import type { ClusterTarget } from './target.js';

/** The parts of a target that outlast one reconcile. */
export interface TargetOptions {
  state: ClusterState;
  foreignWrites: ForeignWriteDetector;
  pruneGraceMs: number;
  dryRun?: DryRunInventories;
}

/** The name of the tracked input that changes when a Cluster is deleted. */
export function clusterExistenceInput(cluster: NamespacedName): string {
  return `Cluster ${keyOf(cluster)}`;
}

/** Reads the set's inventory, and checks that the API server is this Cluster's. */
export async function openTarget(
  engine: Engine,
  scope: BindingScope,
  options: TargetOptions,
): Promise<ClusterTarget | Problem> {
  const { state, pruneGraceMs, dryRun } = options;
  const peers = new PeerSets(engine, scope);
  const store = await openInventory(scope, peers, options);
  if (isProblem(store)) return store;

  const wrongServer = await checkServerIdentity(engine, scope, store);
  if (wrongServer) {
    state.forget(scope.pair.set);
    return wrongServer;
  }

  const target: ClusterTarget = {
    connection: scope.connection,
    policy: buildApplyPolicy(scope.set),
    store,
    cache: state.cacheOf(scope.pair.set),
    changes: [],
    dryRun: dryRun !== undefined,
    state,
    peers,
    pruneGraceMs,
  };
  const problem = await orphanIfReplaced(target, scope.installation);
  return problem ?? target;
}

function openInventory(
  { pair, connection, track, changed }: BindingScope,
  peers: PeerSets,
  { foreignWrites, dryRun }: TargetOptions,
): Promise<InventoryStore | Problem> {
  return InventoryStore.open(connection.client, {
    set: pair.set,
    cluster: pair.cluster,
    track,
    changed,
    isBound: (inventory) => peers.isBound(inventory),
    foreignWrites,
    dryRun,
  });
}

/**
 * Returns a Problem if the kubeconfig leads to another Cluster's API server, or to one that the set may not use yet.
 */
async function checkServerIdentity(
  engine: Engine,
  scope: BindingScope,
  store: InventoryStore,
): Promise<Problem | undefined> {
  const clusterExists = (owner: NamespacedName): boolean => {
    scope.track(clusterExistenceInput(owner));
    return engine.fleet.clusters.get(owner) !== undefined;
  };
  const otherOwner = await store.checkOwner(scope.cluster, clusterExists);
  if (otherOwner) return otherOwner;
  return checkServer(engine, scope, store);
}

export function buildApplyPolicy({ metadata, spec }: ResourceSet): ApplyPolicy {
  return {
    manager: fieldManager(metadata),
    ignoreFields: spec.ignoreFields ?? [],
    takeOverFrom: spec.takeOverFrom ?? [],
    healthChecks: new HealthRegistry(spec.healthChecks),
    healthTimeoutMs: durationMs(healthTimeoutOf(spec)),
  };
}

/** The Problem for a failure of the workload cluster as a whole. Any other error is thrown on. */
export function toClusterProblem(error: unknown, connection: Connection): Problem {
  if (error instanceof ContentionError) return newProblem('Conflict', error.message);
  if (!(error instanceof RequestError) || error.cluster === 'management') throw error;
  const isRefusal = error instanceof ApiError && error.code !== 401;
  if (isRefusal) return newProblem('ApplyFailed', `The workload cluster refused a request: ${error.message}`);
  return connection.describeFailure(error);
}
