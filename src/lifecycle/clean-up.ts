// `lifecycle.teardown`: what one set cleans up in a cluster that is being deleted.
import type { Binding } from '../api/binding.js';
import type { InventoryObject } from '../api/inventory.js';
import type { Teardown } from '../api/lifecycle.js';
import { describeObject, keyOf, type KubeObject, type ObjectMeta } from '../api/object.js';
import { newProblem } from '../api/reasons.js';
import { pauseOf } from '../fleet/pauses.js';
import { isFoundationSet } from '../fleet/roles.js';
import { isNamespace, objectKey, type PlacedObject } from '../inventory/objects.js';
import { ApiError } from '../kube/errors.js';
import { pathOf } from '../kube/paths.js';
import { parseJson, stringAt } from '../lib/json.js';
import { count, firstFew, namesOf } from '../lib/text.js';
import type { Wait } from '../runtime/reconcile.js';
import type { Engine } from '../sync/engine.js';
import { mayUninstall, uninstall } from '../sync/prune/uninstall.js';
import type { BindingScope } from '../sync/scope.js';
import type { ClusterTarget } from '../sync/target.js';
import { inParallel } from '../workload/context.js';
import { catchRefusal } from '../workload/refusals.js';

export interface TeardownProgress {
  /** What is left to clean up. Absent: nothing. */
  left?: Wait;
  /** The uninstall has begun, so the set is neither applied nor repaired again. */
  isLeaving: boolean;
}

type LoadBalancer = Pick<ObjectMeta, 'namespace' | 'name' | 'uid' | 'creationTimestamp' | 'deletionTimestamp'>;

const SERVICES = { apiVersion: 'v1', plural: 'services' };
const CLAIMS = { apiVersion: 'v1', plural: 'persistentvolumeclaims' };
const NAMED = 10;
/** Between the management cluster and a workload cluster. */
const CLOCK_SKEW_MS = 60_000;

/** Takes the next step. Everything is read from the cluster, so it can go on after any interruption. */
export async function tearDown(
  engine: Engine,
  scope: BindingScope & { binding: Binding },
  target: ClusterTarget,
  { deleteLoadBalancers, uninstall: uninstalls = false }: Teardown,
): Promise<TeardownProgress> {
  const { set, cluster } = scope;
  const owns = uninstalls && mayUninstall(target, scope);
  const isLeaving = uninstalls && (!owns || target.store.inventory?.entries.length === 0);
  const deleter = engine.fleet
    .setsOn(cluster)
    .some((one) => one.set.spec.lifecycle?.teardown?.deleteLoadBalancers && !pauseOf(one));
  const services = deleter ? await listLoadBalancers(target) : [];
  const refused = deleteLoadBalancers ? await deleteServices(target, services) : undefined;
  // This set may be what removes the cloud's load balancers. Or it may be what recreates their Services, so those that
  // are newer than the Cluster's deletion do not hold up every uninstall.
  const deletedAt = Date.parse(cluster.metadata.deletionTimestamp ?? '');
  const awaited =
    deleteLoadBalancers || isFoundationSet(set)
      ? services
      : services.filter(({ creationTimestamp }) => Date.parse(creationTimestamp) < deletedAt + CLOCK_SKEW_MS);
  const waiting = refused ?? waitForServices(awaited);
  if (!owns) return { left: deleteLoadBalancers ? waiting : undefined, isLeaving };
  if (waiting && !isLeaving) return { left: waiting, isLeaving };
  const result = await uninstall(engine, scope, target, { policy: 'Delete', volumes: await holdersOfVolumes(target) });
  if (result.outcome === 'queued' || result.outcome === 'blocked') return { left: result.wait, isLeaving };
  const left = result.outcome === 'deleting' ? result.wait : undefined;
  return { left: left ?? (deleteLoadBalancers ? waiting : undefined), isLeaving: true };
}

/** A teardown deletes these, so no set puts one back. */
export function isLoadBalancer({ apiVersion, kind, body }: PlacedObject): boolean {
  return apiVersion === 'v1' && kind === 'Service' && stringAt(parseJson(body), 'spec', 'type') === 'LoadBalancer';
}

async function listLoadBalancers({ connection }: ClusterTarget): Promise<LoadBalancer[]> {
  const keep = (service: KubeObject): LoadBalancer[] => {
    const { namespace, name, uid, creationTimestamp, deletionTimestamp, finalizers } = service.metadata;
    // A Service that has changed its type keeps this finalizer until its load balancer is gone.
    const hasOne =
      stringAt(service, 'spec', 'type') === 'LoadBalancer' ||
      finalizers?.includes('service.kubernetes.io/load-balancer-cleanup');
    return hasOne ? [{ namespace, name, uid, creationTimestamp, deletionTimestamp }] : [];
  };
  const sizeOf = (kept: LoadBalancer[]): number => JSON.stringify(kept).length;
  return (await connection.client.list(pathOf(SERVICES), { sizeOf }, keep)).items.flat();
}

/** Resolves to why some were not deleted, if any was not. */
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
  const message = `Waiting for ${count(services.length, 'LoadBalancer Service')} to go: ${namesOf(services.map(keyOf), NAMED)}`;
  return newProblem('Uninstalling', message);
}

/** The keys of the set's objects that are volumes or would take one with them, even if annotated `prune: enabled`. */
async function holdersOfVolumes({ connection, store }: ClusterTarget): Promise<string[]> {
  const keep = ({ metadata }: KubeObject): { namespace: string; owners: string[] } => ({
    namespace: metadata.namespace,
    owners: metadata.ownerReferences?.map(({ uid }) => uid) ?? [],
  });
  const { items: claims } = await connection.client.list(pathOf(CLAIMS), { metadata: 'list' }, keep);
  const holds = (object: InventoryObject): boolean =>
    object.kind.startsWith('PersistentVolume') ||
    claims.some(({ namespace, owners }) =>
      isNamespace(object) ? namespace === object.name : owners.includes(object.uid ?? ''),
    );
  return (store.inventory?.objects ?? []).filter(holds).map(objectKey);
}
