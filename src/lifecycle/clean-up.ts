// `lifecycle.teardown`: what one set cleans up in a cluster that is being deleted.
import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { InventoryObject } from '../api/inventory.js';
import { isTearingDown, type Teardown } from '../api/lifecycle.js';
import { describeObject, keyOf, type KubeObject, type ObjectMeta } from '../api/object.js';
import { newProblem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import { whyPaused } from '../fleet/pauses.js';
import { isFoundationSet } from '../fleet/roles.js';
import { isNamespace, objectKey, type PlacedObject } from '../inventory/objects.js';
import { ApiError } from '../kube/errors.js';
import { pathOf } from '../kube/paths.js';
import { parseJson, stringAt } from '../lib/json.js';
import { count, firstFew, listNames } from '../lib/text.js';
import type { Wait } from '../runtime/reconcile.js';
import type { Engine } from '../sync/engine.js';
import { ownsInventory, uninstall } from '../sync/prune/uninstall.js';
import type { BindingScope } from '../sync/scope.js';
import type { ClusterTarget } from '../sync/target.js';
import { inParallel } from '../workload/context.js';
import { catchRefusal } from '../workload/refusals.js';

export interface TeardownProgress {
  /** What is left to clean up, if anything is. */
  left?: Wait;
  /** The uninstall has begun, so the set is neither applied nor repaired again. */
  isLeaving: boolean;
}

type LoadBalancer = Pick<ObjectMeta, 'namespace' | 'name' | 'uid' | 'creationTimestamp' | 'deletionTimestamp'>;

const SERVICES = { apiVersion: 'v1', plural: 'services' };
const CLAIMS = { apiVersion: 'v1', plural: 'persistentvolumeclaims' };
const NAMED = 10;
/** How far the clocks of the management cluster and a workload cluster may differ. */
const CLOCK_SKEW_MS = 60_000;

/** Nothing watches a cluster's Services, so a teardown polls. */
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
  { deleteLoadBalancers = false, uninstall: asksToUninstall = false }: Teardown,
): Promise<TeardownProgress> {
  const uninstalls = asksToUninstall && ownsInventory(target, scope);
  const hasUninstallBegun = target.store.inventory?.entries.length === 0;
  const servicesWait = await removeLoadBalancers(engine, scope, target, deleteLoadBalancers);
  // Any set's uninstall waits for the Services, but only the set that deletes them is unfinished while they are there.
  const servicesLeft = deleteLoadBalancers ? servicesWait : undefined;
  if (!uninstalls) return { left: servicesLeft, isLeaving: asksToUninstall };
  if (servicesWait && !hasUninstallBegun) return { left: servicesWait, isLeaving: false };

  const volumes = await findVolumeOwners(target);
  const result = await uninstall(engine, scope, target, { policy: 'Delete', volumes });
  if (result.outcome === 'queued' || result.outcome === 'sourceUnreadable')
    return { left: result.wait, isLeaving: hasUninstallBegun };
  return { left: result.outcome === 'deleting' ? result.wait : servicesLeft, isLeaving: true };
}

/**
 * Deletes the LoadBalancer Services if this set `deletes` them. Resolves to a wait while any that it awaits is left.
 */
async function removeLoadBalancers(
  { fleet }: Engine,
  { set, cluster }: BindingScope,
  target: ClusterTarget,
  deletes: boolean,
): Promise<Wait | undefined> {
  const anySetDeletes = fleet
    .setsOn(cluster)
    .some((bound) => bound.set.spec.lifecycle?.teardown?.deleteLoadBalancers && !whyPaused(bound));
  const services = anySetDeletes ? await listLoadBalancers(target) : [];
  const refusal = deletes ? await deleteServices(target, services) : undefined;
  if (refusal) return refusal;
  // A foundation set may be what removes the cloud's load balancers, so it waits for all of them.
  if (deletes || isFoundationSet(set)) return waitForServices(services);
  // Another set may be what recreates their Services, so it does not wait for those newer than the Cluster's deletion.
  const deletedAt = Date.parse(cluster.metadata.deletionTimestamp ?? '');
  return waitForServices(
    services.filter(({ creationTimestamp }) => Date.parse(creationTimestamp) < deletedAt + CLOCK_SKEW_MS),
  );
}

function isLoadBalancer({ apiVersion, kind, body }: PlacedObject): boolean {
  return apiVersion === 'v1' && kind === 'Service' && stringAt(parseJson(body), 'spec', 'type') === 'LoadBalancer';
}

async function listLoadBalancers({ connection }: ClusterTarget): Promise<LoadBalancer[]> {
  const trim = (service: KubeObject): LoadBalancer[] => {
    const { namespace, name, uid, creationTimestamp, deletionTimestamp, finalizers } = service.metadata;
    // A Service that has changed its type still has this finalizer until its load balancer is gone.
    const hasLoadBalancer =
      stringAt(service, 'spec', 'type') === 'LoadBalancer' ||
      finalizers?.includes('service.kubernetes.io/load-balancer-cleanup');
    return hasLoadBalancer ? [{ namespace, name, uid, creationTimestamp, deletionTimestamp }] : [];
  };
  const sizeOf = (trimmed: LoadBalancer[]): number => JSON.stringify(trimmed).length;
  return (await connection.client.list(pathOf(SERVICES), { sizeOf }, trim)).items.flat();
}

/** Deletes the Services that are not being deleted yet. Resolves to the cause if any of them could not be deleted. */
async function deleteServices(target: ClusterTarget, services: LoadBalancer[]): Promise<Wait | undefined> {
  const { connection, peers, changes } = target;
  const due = services.filter(({ deletionTimestamp }) => !deletionTimestamp);
  if (due.length === 0) return undefined;
  const stale = await peers.checkStale();
  if (stale) return newProblem('Uninstalling', `Deletion of LoadBalancer Services delayed: ${stale}`);
  const results = await inParallel(due, (service) =>
    connection.client.delete(pathOf(SERVICES, service), service.uid).catch(catchRefusal),
  );
  const failures: string[] = [];
  for (const [{ namespace, name }, result] of results) {
    const object = { apiVersion: 'v1', kind: 'Service', namespace, name };
    if (result instanceof ApiError) failures.push(`${describeObject(object)} cannot be deleted: ${result.message}`);
    else if (result) changes.push({ action: 'delete', object });
  }
  return failures.length > 0 ? newProblem('PruneFailed', firstFew(failures)) : undefined;
}

function waitForServices(services: LoadBalancer[]): Wait | undefined {
  if (services.length === 0) return undefined;
  const message = `Waiting for ${count(services.length, 'LoadBalancer Service')} to go: ${listNames(services.map(keyOf), NAMED)}`;
  return newProblem('Uninstalling', message);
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
