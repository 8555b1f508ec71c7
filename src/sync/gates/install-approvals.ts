// Two kinds of first install await an approval: a takeover that would lose a Helm release's values, and an install on
// another API server than the Cluster had before.
import type { HeldInstall } from '../../api/approvals.js';
import type { Binding, ServerIdentity } from '../../api/binding.js';
import { keyOf } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { sameEntry } from '../../api/set.js';
import type { LossyTakeover } from '../../charts/release/helm-storage.js';
import { certificatesIn } from '../../clusters/kubeconfig.js';
import type { DesiredState } from '../../inventory/delta.js';
import type { InventoryStore } from '../../inventory/store.js';
import { digestOf } from '../../lib/json.js';
import { firstFew, listNames } from '../../lib/text.js';
import { approvalAdvice } from '../approvals.js';
import type { Engine } from '../engine.js';
import { hasAnyObject } from '../recovery.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';

/** `heldInstall` is for the binding's status. */
export type InstallWait = Problem & { heldInstall?: Omit<HeldInstall, 'since'> };

const NAMED_KEYS = 10;

/** Why the set may not take over these Helm releases yet, if it would lose values that they were installed with. */
export async function checkTakeovers(
  target: ClusterTarget,
  scope: BindingScope,
  { objects, strategy }: DesiredState,
  takeovers: readonly LossyTakeover[] = [],
): Promise<InstallWait | undefined> {
  // ApplyOnce changes no object that exists.
  if (strategy === 'ApplyOnce') return undefined;
  const causes: string[] = [];
  for (const { entry, namespace, name, lost } of takeovers) {
    // Helm's record outlasts a takeover, and shows again when an inventory is lost.
    const own = objects.filter((object) => sameEntry(object.entry, entry));
    if (await hasAnyObject(target, own)) continue;
    const keys = listNames(lost, NAMED_KEYS);
    causes.push(
      `the Helm release ${namespace}/${name} has values that the set does not give: ${keys} (see them with: helm get values ${name} -n ${namespace})`,
    );
  }
  return causes.length > 0 ? waitUnlessApproved(scope, 'Takeover', firstFew(causes), takeovers) : undefined;
}

export function identifyServer({ cluster, connection: { route } }: BindingScope): ServerIdentity {
  const ca = digestOf(certificatesIn(route.ca ?? '')).slice(0, 10);
  return { address: route.server, ca, clusterUID: cluster.metadata.uid };
}

/**
 * Why nothing may be done on this API server, if the Cluster's add-ons are on another. A set that is new to the Cluster
 * goes by the other sets' bindings and inventories.
 */
export async function checkServer(
  { fleet }: Engine,
  scope: BindingScope,
  store: InventoryStore,
): Promise<InstallWait | undefined> {
  const { pair, cluster, binding } = scope;
  const current = identifyServer(scope);
  const ownServers = findReportedServers([binding], current.clusterUID);
  const isNewToCluster = ownServers.length === 0;
  const knownServers = isNewToCluster
    ? findReportedServers(fleet.bindingsOfCluster(pair.cluster), current.clusterUID)
    : ownServers;
  const former = knownServers.find(({ address, ca }) => address !== current.address || ca !== current.ca);
  if (!former) return undefined;

  // A server that has an inventory for this Cluster is the same cluster, under a new address or CA.
  const peerInventories = isNewToCluster ? (await store.readPeers()).inventories : [];
  const inventories = [store.inventory, ...peerInventories].filter((inventory) => inventory !== undefined);
  const isSameCluster = inventories.some(
    (inventory) => keyOf(inventory.cluster ?? pair.cluster) === keyOf(pair.cluster),
  );
  if (isSameCluster) return undefined;

  const cause = `the kubeconfig now names ${describeServer(current)}, which has no inventory of what was installed on ${describeServer(former)}`;
  if (cluster.metadata.deletionTimestamp) {
    return newProblem('Conflict', `Nothing is written or deleted, since ${cause}. Correct the kubeconfig`);
  }
  return waitUnlessApproved(scope, 'Reinstall', cause, current);
}

/** The servers that these bindings report for this Cluster, and not for an earlier Cluster of its name. */
function findReportedServers(bindings: readonly (Binding | undefined)[], clusterUID: string): ServerIdentity[] {
  return bindings
    .map((binding) => binding?.status?.server)
    .filter((server) => server !== undefined)
    .filter((server) => server.clusterUID === clusterUID);
}

function describeServer({ address, ca }: ServerIdentity): string {
  return `${address} (CA ${ca})`;
}

/** An approval covers exactly `subject` on this Cluster. If the subject changes, it needs a new approval. */
function waitUnlessApproved(
  { set, cluster }: BindingScope,
  action: HeldInstall['action'],
  cause: string,
  subject: unknown,
): InstallWait | undefined {
  const digest = digestOf([action, cluster.metadata.uid, subject]).slice(0, 10);
  if (set.status?.deletions?.installs?.includes(digest)) return undefined;
  const message = `Nothing is installed, since ${cause}. ${approvalAdvice(set, [{ action }])}`;
  return { ...newProblem('WaitingForApproval', message), heldInstall: { action, digest, cause } };
}
