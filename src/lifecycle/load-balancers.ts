// The objects of a cluster that may have a load balancer in the cloud: Services of that type, Ingresses and Gateways.
import { describeObject, groupKindOf, keyOf, type KubeObject, type ObjectMeta } from '../api/object.js';
import { newProblem } from '../api/reasons.js';
import type { Connection } from '../clusters/connection.js';
import type { PlacedObject } from '../inventory/objects.js';
import { ApiError } from '../kube/errors.js';
import { pathOf, type ResourceType } from '../kube/paths.js';
import { parseJson, stringAt } from '../lib/json.js';
import { firstFew, listNames } from '../lib/text.js';
import type { Wait } from '../runtime/reconcile.js';
import type { ClusterTarget } from '../sync/target.js';
import { inParallel } from '../workload/context.js';
import { catchRefusal } from '../workload/refusals.js';

export interface LoadBalancer extends Pick<
  ObjectMeta,
  'namespace' | 'name' | 'uid' | 'creationTimestamp' | 'deletionTimestamp'
> {
  kind: string;
  type: ResourceType;
  /** A controller removes something before the object goes. */
  hasFinalizer: boolean;
}

/** Which Ingress or Gateway has a cloud's load balancer cannot be told from the object, so all of them count. */
const KINDS = [
  { group: 'gateway.networking.k8s.io', versions: ['v1', 'v1beta1'], kind: 'Gateway', names: ['Gateway', 'Gateways'] },
  { group: 'networking.k8s.io', versions: ['v1'], kind: 'Ingress', names: ['Ingress', 'Ingresses'] },
  { group: '', versions: ['v1'], kind: 'Service', names: ['LoadBalancer Service', 'LoadBalancer Services'] },
] as const;

const SERVICES = { apiVersion: 'v1', plural: 'services' };
const NAMED = 10;

/** Whether a set's object is one that a teardown deletes as a load balancer. */
export function isLoadBalancer(object: PlacedObject): boolean {
  const isListed = KINDS.some(({ group, kind }) => groupKindOf(object) === `${group}/${kind}`);
  return isListed && (object.kind !== 'Service' || stringAt(parseJson(object.body), 'spec', 'type') === 'LoadBalancer');
}

export async function listLoadBalancers(connection: Connection): Promise<LoadBalancer[]> {
  const byKind = KINDS.map(async ({ group, versions, kind }) => {
    const type = kind === 'Service' ? SERVICES : await connection.discovery.findFirst(group, versions, kind);
    return type ? listKind(connection, kind, type) : [];
  });
  return (await Promise.all(byKind)).flat();
}

async function listKind({ client }: Connection, kind: string, type: ResourceType): Promise<LoadBalancer[]> {
  const trim = (object: KubeObject): LoadBalancer[] => {
    if (kind === 'Service' && !hasLoadBalancer(object)) return [];
    const { namespace, name, uid, creationTimestamp, deletionTimestamp, finalizers = [] } = object.metadata;
    const hasFinalizer = finalizers.length > 0;
    return [{ kind, type, namespace, name, uid, creationTimestamp, deletionTimestamp, hasFinalizer }];
  };
  const sizeOf = (trimmed: LoadBalancer[]): number => JSON.stringify(trimmed).length;
  return (await client.list(pathOf(type), { sizeOf }, trim)).items.flat();
}

/** A Service that has changed its type still has the finalizer until its load balancer is gone. */
function hasLoadBalancer(service: KubeObject): boolean {
  const { finalizers = [] } = service.metadata;
  const isCleaning = finalizers.includes('service.kubernetes.io/load-balancer-cleanup');
  return isCleaning || stringAt(service, 'spec', 'type') === 'LoadBalancer';
}

/** Deletes those that are not being deleted yet. Resolves to the cause if any of them could not be deleted. */
export async function deleteLoadBalancers(target: ClusterTarget, all: LoadBalancer[]): Promise<Wait | undefined> {
  const { connection, peers, changes } = target;
  const due = all.filter(({ deletionTimestamp }) => !deletionTimestamp);
  if (due.length === 0) return undefined;
  const stale = await peers.checkStale();
  if (stale) return newProblem('Uninstalling', `Deletion of load balancers delayed: ${stale}`);
  const results = await inParallel(due, (object) =>
    connection.client.delete(pathOf(object.type, object), object.uid).catch(catchRefusal),
  );
  const failures: string[] = [];
  for (const [{ type, kind, namespace, name }, result] of results) {
    const object = { apiVersion: type.apiVersion, kind, namespace, name };
    if (result instanceof ApiError) failures.push(`${describeObject(object)} cannot be deleted: ${result.message}`);
    else if (result) changes.push({ action: 'delete', object });
  }
  return failures.length > 0 ? newProblem('PruneFailed', firstFew(failures)) : undefined;
}

export function waitForLoadBalancers(all: LoadBalancer[]): Wait | undefined {
  const sentences: string[] = [];
  for (const { kind, names } of KINDS) {
    const left = all.filter((object) => object.kind === kind).map(keyOf);
    if (left.length === 0) continue;
    sentences.push(`Waiting for ${left.length} ${names[left.length === 1 ? 0 : 1]} to go: ${listNames(left, NAMED)}`);
  }
  return sentences.length > 0 ? newProblem('Uninstalling', sentences.join('. ')) : undefined;
}
