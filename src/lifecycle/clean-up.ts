// `lifecycle.teardown`: what one set cleans up in a cluster that is being deleted.
import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { InventoryObject } from '../api/inventory.js';
import { isTearingDown, type Teardown } from '../api/lifecycle.js';
import type { KubeObject } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import { whyPaused } from '../fleet/pauses.js';
import { isFoundationSet } from '../fleet/roles.js';
import { isNamespace, objectKey, type PlacedObject } from '../inventory/objects.js';
import { pathOf } from '../kube/paths.js';
import type { Wait } from '../runtime/reconcile.js';
import type { Engine } from '../sync/engine.js';
import { ownsInventory, uninstall } from '../sync/prune/uninstall.js';
import type { BindingScope } from '../sync/scope.js';
import type { ClusterTarget } from '../sync/target.js';
import {
  deleteLoadBalancers,
  isLoadBalancer,
  listLoadBalancers,
  waitForLoadBalancers,
  type LoadBalancer,
} from './load-balancers.js';

export interface TeardownProgress {
  /** What is left to clean up, if anything is. */
  left?: Wait;
  /** The uninstall has begun, so the set is neither applied nor repaired again. */
  isLeaving: boolean;
}

const CLAIMS = { apiVersion: 'v1', plural: 'persistentvolumeclaims' };
/** How far the clocks of the management cluster and a workload cluster may differ. */
const CLOCK_SKEW_MS = 60_000;

/** Nothing watches a cluster's load balancers, so a teardown polls. */
export const TEARDOWN_POLL_MS = 2000;

/** The set's teardown, if it has one and the Cluster's deletion is being held. */
export function teardownUnderWay(set: ResourceSet, cluster: Cluster): Teardown | undefined {
  return isTearingDown(cluster) ? set.spec.lifecycle?.teardown : undefined;
}

/** During a teardown, picks the objects that no set puts back: the load balancers, which a teardown deletes. */
export function unwantedInTeardown(cluster: Cluster): ((object: PlacedObject) => boolean) | undefined {
  return isTearingDown(cluster) ? isLoadBalancer : undefined;
}

/**
 * Takes the next step of a teardown: first the load balancers go, then the set's own objects. Everything is read from
 * the cluster, so it can go on after any interruption.
 */
export async function cleanUpCluster(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  { deleteLoadBalancers: deletes = false, uninstall: asksToUninstall = false }: Teardown,
): Promise<TeardownProgress> {
  const uninstalls = asksToUninstall && ownsInventory(target, scope);
  const hasUninstallBegun = target.store.inventory?.entries.length === 0;
  const balancersWait = await removeLoadBalancers(engine, scope, target, deletes);
  // Any set's uninstall waits for the load balancers, but only the set that deletes them is unfinished meanwhile.
  const balancersLeft = deletes ? balancersWait : undefined;
  if (!uninstalls) return { left: balancersLeft, isLeaving: asksToUninstall };
  if (balancersWait && !hasUninstallBegun) return { left: balancersWait, isLeaving: false };

  const volumes = await findVolumeOwners(target);
  const result = await uninstall(engine, scope, target, { policy: 'Delete', volumes });
  if (result.outcome === 'queued' || result.outcome === 'sourceUnreadable')
    return { left: result.wait, isLeaving: hasUninstallBegun };
  return { left: result.outcome === 'deleting' ? result.wait : balancersLeft, isLeaving: true };
}

/** Deletes the load balancers if this set `deletes` them. Resolves to a wait while any that it awaits is left. */
async function removeLoadBalancers(
  { fleet }: Engine,
  { set, cluster }: BindingScope,
  target: ClusterTarget,
  deletes: boolean,
): Promise<Wait | undefined> {
  const anySetDeletes = fleet
    .setsOn(cluster)
    .some((bound) => bound.set.spec.lifecycle?.teardown?.deleteLoadBalancers && !whyPaused(bound));
  const all = anySetDeletes ? await listLoadBalancers(target.connection) : [];
  const refusal = deletes ? await deleteLoadBalancers(target, all) : undefined;
  if (refusal) return refusal;

  // Something in the cluster may make the objects again, and may be this very set. A foundation set may be what removes
  // the cloud's load balancers, so it waits for the new ones too, unless they have nothing to clean up.
  const awaitsNewOnes = deletes || isFoundationSet(set);
  const deletedAt = Date.parse(cluster.metadata.deletionTimestamp ?? '');
  const isAwaited = ({ kind, creationTimestamp, hasFinalizer }: LoadBalancer): boolean => {
    const isNew = Date.parse(creationTimestamp) >= deletedAt + CLOCK_SKEW_MS;
    return !isNew || (awaitsNewOnes && (kind === 'Service' || hasFinalizer));
  };
  return waitForLoadBalancers(all.filter(isAwaited));
}

/** The keys of the set's objects that are volumes or would take one with them, even if annotated `prune: enabled`. */
async function findVolumeOwners({ connection, store }: ClusterTarget): Promise<string[]> {
  const trim = ({ metadata }: KubeObject): { namespace: string; owners: string[] } => ({
    namespace: metadata.namespace,
    owners: metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
  });
  const { items: claims } = await connection.client.list(pathOf(CLAIMS), { metadata: 'list' }, trim);
  const takesVolumeAlong = (object: InventoryObject): boolean =>
    object.kind.startsWith('PersistentVolume') ||
    claims.some(({ namespace, owners }) =>
      isNamespace(object) ? namespace === object.name : owners.includes(object.uid ?? ''),
    );
  return (store.inventory?.objects ?? []).filter(takesVolumeAlong).map(objectKey);
}
