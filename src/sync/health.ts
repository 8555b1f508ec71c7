// Checks the health of the objects that a set has installed on one cluster. The rules for each kind are in health/.
import type { CustomCheck } from '../api/health-checks.js';
import type { Inventory, InventoryObject } from '../api/inventory.js';
import { describeObject, isLive, isWorkload, type KubeObject } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import type { Connection } from '../clusters/connection.js';
import { FOUNDATION_ROLES } from '../fleet/roles.js';
import type { Evaluate } from '../health/cel/pool.js';
import type { HealthResult } from '../health/checks.js';
import { interpretVerdict } from '../health/custom.js';
import { findNodeWaits, type NodeWait } from '../health/nodes.js';
import type { HealthRegistry } from '../health/registry.js';
import { installedObjects } from '../inventory/delta.js';
import { objectKey, staysGone } from '../inventory/objects.js';
import { ApiError } from '../kube/errors.js';
import { sameJson, stringAt, type JsonObject } from '../lib/json.js';
import { inParallel, readLive, type ApplyContext } from '../workload/context.js';
import { healthOfRemovedJob } from '../workload/finished-jobs.js';
import type { WatchView } from '../workload/managed-watch.js';
import type { HealthObservation } from '../workload/observations.js';
import { catchRefusal } from '../workload/refusals.js';

/** Each text in it opens with the name of the object that it is about. */
export interface SetHealth {
  unhealthy: HealthResult[];
  /** The DaemonSets that want no Pod although the cluster has nodes. They are healthy. */
  idle: string[];
  /**
   * A DaemonSet wants no Pod, and no node was found. If a node joins that it does not fit, the DaemonSet does not
   * change, so no watch would tell.
   */
  awaitsNodes?: boolean;
}

/** The health of the set's own objects, and whether that has shown the cluster to have no Nodes. */
type ObjectHealth = SetHealth & { hasNoNodes?: boolean };

const NODES = '/api/v1/nodes';

/**
 * An object is read only when the watch shows that it changed. Nodes are not watched, and are read only when the result
 * depends on them: for a CNI or a cloud provider, once its own objects are healthy.
 */
export async function checkHealth(context: ApplyContext, view: WatchView, evaluate: Evaluate): Promise<SetHealth> {
  const { hasNoNodes, ...health } = await checkObjects(context, view, evaluate);
  const roles = rolesToFulfil(context.store.inventory);
  if (roles.length === 0 || hasNoNodes || health.unhealthy.length > 0) return health;
  return { ...health, unhealthy: await checkOutcome(context, roles, health.idle) };
}

/** The roles of an installed set that the cluster's Nodes depend on. */
export function rolesToFulfil(inventory: Inventory | undefined): string[] {
  if (installedObjects(inventory).length === 0) return [];
  return (inventory?.provides ?? []).filter((role) => FOUNDATION_ROLES.includes(role));
}

async function checkObjects(context: ApplyContext, view: WatchView, evaluate: Evaluate): Promise<ObjectHealth> {
  const results = await checkInstalledObjects(context, view, evaluate);
  const idle = results.filter((result) => result.idle).map(({ why }) => why);
  const unhealthy = results.filter((result) => !result.idle);
  const dependsOnNodes = results.some((result) => result.idle || result.onlyWithNodes);
  if (!dependsOnNodes) return { unhealthy, idle };

  const nodes = await hasNodes(context).catch(catchRefusal);
  if (nodes === true) return { unhealthy, idle };

  const unhealthyWithoutNodes = unhealthy.filter(({ onlyWithNodes }) => !onlyWithNodes);
  // An idle DaemonSet is healthy with or without nodes, so if the Nodes cannot be read only its note is lost.
  if (nodes instanceof ApiError && unhealthyWithoutNodes.length < unhealthy.length)
    unhealthyWithoutNodes.push(nodesUnreadable(nodes));
  return { unhealthy: unhealthyWithoutNodes, idle: [], awaitsNodes: idle.length > 0, hasNoNodes: nodes === false };
}

/** Why a CNI or a cloud provider does not work although its objects are healthy. `idle` is as in `SetHealth`. */
async function checkOutcome(context: ApplyContext, roles: string[], idle: string[]): Promise<HealthResult[]> {
  const workloads = installedObjects(context.store.inventory).filter(isWorkload);
  const runsNowhere = idle.length > 0 && idle.length === workloads.length;
  if (runsNowhere) return idle.map((why) => ({ why: `${why}, so the set runs nowhere` }));

  const waits = await listNodeWaits(context.connection).catch(catchRefusal);
  if (waits instanceof ApiError) return [nodesUnreadable(waits)];
  return waits.filter(({ role }) => roles.includes(role)).map(({ why, since }) => ({ why, since, unwatched: true }));
}

async function listNodeWaits({ client }: Connection): Promise<NodeWait[]> {
  const sizeOf = (waits: NodeWait[]): number => JSON.stringify(waits).length;
  const { items } = await client.list(NODES, { sizeOf }, findNodeWaits);
  return items.flat();
}

function nodesUnreadable({ message }: ApiError): HealthResult {
  return { why: `The Nodes cannot be read: ${message}`, unknown: true };
}

/** Returns a result for each object that is unhealthy or idle. */
async function checkInstalledObjects(
  context: ApplyContext,
  view: WatchView,
  evaluate: Evaluate,
): Promise<HealthResult[]> {
  const { store, policy } = context;
  const withChecks = installedObjects(store.inventory).filter((object) =>
    policy.healthChecks.has(object, store.inventory),
  );
  const checked = await inParallel(withChecks, async (object) => {
    const cached = cachedHealth(context, view, object);
    const result = cached ? cached.result : await checkObject(context, object, evaluate);
    return result && { ...result, why: `${describeObject(object)}: ${result.why}` };
  });
  return checked.map(([, result]) => result).filter((result) => result !== undefined);
}

/** The last check of the object, if neither the object nor its custom check has changed since. */
function cachedHealth(
  { store, cache, policy }: ApplyContext,
  view: WatchView,
  object: InventoryObject,
): HealthObservation | undefined {
  const cached = cache.health.get(objectKey(object));
  if (!cached || cached.resourceVersion !== view.of(object)?.resourceVersion) return undefined;
  return sameJson(cached.custom, policy.healthChecks.customOf(object, store.inventory)) ? cached : undefined;
}

/** A check's result, which is undefined for a healthy object. */
interface CheckedObject {
  result: HealthResult | undefined;
  /** The result will be the same until the object changes. */
  isCacheable: boolean;
}

/** Reads and checks one object. Returns undefined if it is healthy. */
async function checkObject(
  { connection, cache, store, policy }: ApplyContext,
  object: InventoryObject,
  evaluate: Evaluate,
): Promise<HealthResult | undefined> {
  const live = await readLive(connection, object).catch(catchRefusal);
  if (live instanceof ApiError) return { why: `it cannot be read: ${live.message}`, unknown: true };
  if (staysGone(object) && !isLive(live)) return healthOfRemovedJob(object);
  // Users may delete what ApplyOnce created.
  if (!live) return store.inventory?.strategy === 'ApplyOnce' ? undefined : { why: 'it does not exist' };

  const { resourceVersion, deletionTimestamp } = live.metadata;
  const custom = policy.healthChecks.customOf(object, store.inventory);
  const { result, isCacheable } =
    custom && !deletionTimestamp
      ? await runCustomCheck(custom, object, live, evaluate)
      : await runBuiltInCheck(connection, policy.healthChecks, object, live);
  if (isCacheable) cache.health.set(objectKey(object), { resourceVersion, custom, result });
  return result;
}

async function runCustomCheck(
  check: CustomCheck,
  object: InventoryObject,
  live: KubeObject,
  evaluate: Evaluate,
): Promise<CheckedObject> {
  const sensitive = object.sensitive ?? object.kind === 'Secret';
  const verdict = await evaluate({ check, object: live as unknown as JsonObject, sensitive });
  return { result: interpretVerdict(check, verdict), isCacheable: !isProblem(verdict) };
}

async function runBuiltInCheck(
  connection: Connection,
  registry: HealthRegistry,
  object: InventoryObject,
  live: KubeObject,
): Promise<CheckedObject> {
  const result = registry.check(object, live);
  if (result?.unusedClaimOf) return checkUnusedClaim(connection, result.unusedClaimOf, result);
  return { result, isCacheable: true };
}

/** A PersistentVolumeClaim that no Pod has used is healthy although unbound, if its StorageClass waits for a Pod. */
async function checkUnusedClaim(
  connection: Connection,
  className: string,
  unbound: HealthResult,
): Promise<CheckedObject> {
  const id = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', name: className };
  const storageClass = await readLive(connection, id).catch(catchRefusal);
  if (storageClass instanceof ApiError) {
    const why = `its StorageClass cannot be read: ${storageClass.message}`;
    return { result: { why, unknown: true }, isCacheable: false };
  }
  if (!storageClass) {
    // No watch shows that the class has been created, so this is polled.
    const why = 'it is not bound, and its StorageClass does not exist';
    return { result: { why, unwatched: true }, isCacheable: false };
  }
  const waitsForPod = stringAt(storageClass, 'volumeBindingMode') === 'WaitForFirstConsumer';
  return { result: waitsForPod ? undefined : unbound, isCacheable: true };
}

async function hasNodes({ connection }: ApplyContext): Promise<boolean> {
  const options = { metadata: 'list', query: { limit: '1' } } as const;
  const page = await connection.client.request<{ items: unknown[] | null }>('GET', NODES, options);
  return (page.items ?? []).length > 0;
}
