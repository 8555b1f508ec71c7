// Two first installs wait for an approval: one that would lose a Helm release's values, and one on another API server.
import type { Binding, ServerIdentity } from '../../api/binding.js';
import type { HeldInstall } from '../../api/deletion-guard.js';
import { keyOf } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { sameEntry } from '../../api/set.js';
import type { LossyTakeover } from '../../charts/release/helm-storage.js';
import { certificatesIn } from '../../clusters/kubeconfig.js';
import type { DesiredState } from '../../inventory/delta.js';
import type { InventoryStore } from '../../inventory/store.js';
import { digestOf } from '../../lib/json.js';
import { firstFew, namesOf } from '../../lib/text.js';
import { approvalAdvice } from '../approvals.js';
import type { Engine } from '../engine.js';
import { hasAnyObject } from '../recovery.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';

/** `heldInstall` is for the binding's status. */
export type InstallWait = Problem & { heldInstall?: Omit<HeldInstall, 'since'> };

const NAMED_KEYS = 10;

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
    const keys = namesOf(lost, NAMED_KEYS);
    causes.push(
      `the Helm release ${namespace}/${name} has values that the set does not give: ${keys} (see them with: helm get values ${name} -n ${namespace})`,
    );
  }
  return causes.length > 0 ? holdUnlessApproved(scope, 'Takeover', firstFew(causes), takeovers) : undefined;
}

export function serverOf({ cluster, connection: { route } }: BindingScope): ServerIdentity {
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
  const current = serverOf(scope);
  const recordOf = (recorder: Binding | undefined): ServerIdentity | [] => {
    const { server } = recorder?.status ?? {};
    return server?.clusterUID === current.clusterUID ? server : [];
  };
  const own = [binding].flatMap(recordOf);
  const known = own.length > 0 ? own : fleet.bindingsOfCluster(pair.cluster).flatMap(recordOf);
  const former = known.find(({ address, ca }) => address !== current.address || ca !== current.ca);
  if (!former) return undefined;
  const others = own.length > 0 ? [] : (await store.readPeers()).inventories;
  const inventories = [store.inventory ?? [], others].flat();
  if (inventories.some((inventory) => keyOf(inventory.cluster ?? pair.cluster) === keyOf(pair.cluster)))
    return undefined;
  const cause = `the kubeconfig now names ${describeServer(current)}, which has no inventory of what was installed on ${describeServer(former)}`;
  if (cluster.metadata.deletionTimestamp)
    return newProblem('Conflict', `Nothing is written or deleted, since ${cause}. Correct the kubeconfig`);
  return holdUnlessApproved(scope, 'Reinstall', cause, current);
}

function describeServer({ address, ca }: ServerIdentity): string {
  return `${address} (CA ${ca})`;
}

/** An approval covers `subject` on this Cluster, and nothing that it turns into. */
function holdUnlessApproved(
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
