// A command's read-only access to workload clusters.
import type { Cluster } from '../api/cluster.js';
import { DEFAULT_LIMITS } from '../api/limits.js';
import type { DataObject } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { LiveCluster } from '../charts/release/installed.js';
import { Connection } from '../clusters/connection.js';
import { KubeconfigSecret } from '../clusters/kubeconfig.js';
import type { Pair } from '../fleet/fleet-index.js';
import { ForeignWriteDetector } from '../inventory/contention.js';
import { InventoryStore } from '../inventory/store.js';
import { FleetBudget } from '../kube/budget.js';
import { fixedCredentials, type KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { Clock } from '../runtime/timings.js';

/** The workload clusters of one management cluster share a budget, as they do in the controller. */
const budgets = new WeakMap<KubeClient, FleetBudget>();

/** A connection to a workload cluster, with the controller's credentials for it, that refuses every write. */
export async function connectReadOnly(
  management: KubeClient,
  cluster: Cluster,
  clock: Clock,
): Promise<Connection | Problem> {
  const get = (name: { namespace: string; name: string }): Promise<DataObject | undefined> =>
    management.get(pathOf(SECRETS, name));
  const config = await new KubeconfigSecret(cluster.metadata, { get, getFresh: get }, clock)
    .read('server')
    .catch(ignoring(403));
  if (!config) return newProblem('CheckFailed', "You may not read the Cluster's kubeconfig Secret");
  if (isProblem(config)) return config;
  const credentials = fixedCredentials(config.authorization);
  const budget = budgets.get(management) ?? new FleetBudget(DEFAULT_LIMITS);
  budgets.set(management, budget);
  const { route, tls, faults } = config;
  const { tunnels } = management.transport;
  const connection = new Connection(route, { tls, faults, tunnels, credentials, budget, mayWrite: () => false });
  const problem = await connection.probe();
  if (!problem) return connection;
  connection.close();
  return problem;
}

/**
 * What rendering a set's charts as the controller would needs from the cluster. Undefined if the set's inventory cannot
 * be read.
 */
export async function openLiveCluster(
  connection: Connection,
  pair: Pair,
  clock: Clock,
): Promise<LiveCluster | undefined> {
  const store = await InventoryStore.open(connection.client, {
    ...pair,
    track: UNTRACKED,
    changed: () => undefined,
    isBound: () => true,
    foreignWrites: new ForeignWriteDetector(clock),
  });
  return isProblem(store) ? undefined : { connection, store };
}
