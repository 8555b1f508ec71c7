import type { InventoryObject } from '../api/inventory.js';
import { describeObject } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import type { Evaluate } from '../health/cel/pool.js';
import type { HealthResult } from '../health/checks.js';
import { healthOf } from '../health/custom.js';
import { installedObjects } from '../inventory/delta.js';
import { objectKey } from '../inventory/objects.js';
import { ApiError } from '../kube/errors.js';
import { sameJson, stringAt, type JsonObject } from '../lib/json.js';
import { inParallel, readLive, type ApplyContext } from '../workload/context.js';
import type { WatchView } from '../workload/managed-watch.js';
import { catchRefusal } from '../workload/refusals.js';

/** Each text opens with its object's name. */
export interface SetHealth {
  unhealthy: HealthResult[];
  /** The DaemonSets that want no Pod although the cluster has nodes. They are healthy. */
  idle: string[];
  /** A DaemonSet wants no Pod and no node was found. It does not change when a node joins that it does not fit. */
  awaitsNodes?: boolean;
}

/** An object is read only when the watch shows that it changed, and the Nodes only when a result depends on them. */
export async function checkHealth(context: ApplyContext, view: WatchView, evaluate: Evaluate): Promise<SetHealth> {
  const { store, cache, policy } = context;
  const checked = installedObjects(store.inventory).filter((object) =>
    policy.healthChecks.has(object, store.inventory),
  );
  const results = await inParallel(checked, async (object) => {
    const known = cache.health.get(objectKey(object));
    const isCurrent =
      known &&
      known.resourceVersion === view.of(object)?.resourceVersion &&
      sameJson(known.custom, policy.healthChecks.customOf(object, store.inventory));
    return isCurrent ? known.result : check(context, object, evaluate);
  });
  const found = results.flatMap(([object, result]) =>
    result ? { ...result, why: `${describeObject(object)}: ${result.why}` } : [],
  );
  const idle = found.filter((result) => result.idle).map(({ why }) => why);
  const unhealthy = found.filter((result) => !result.idle);
  const certain = unhealthy.filter(({ onlyWithNodes }) => !onlyWithNodes);
  if (certain.length === found.length) return { unhealthy, idle };
  const nodes = await hasNodes(context).catch(catchRefusal);
  if (nodes === true) return { unhealthy, idle };
  // An idle DaemonSet is healthy with or without nodes, so only its note is lost.
  if (nodes instanceof ApiError && certain.length < unhealthy.length)
    certain.push({ why: `The Nodes cannot be read: ${nodes.message}`, unknown: true });
  return { unhealthy: certain, idle: [], awaitsNodes: idle.length > 0 };
}

async function check(
  context: ApplyContext,
  object: InventoryObject,
  evaluate: Evaluate,
): Promise<HealthResult | undefined> {
  const { connection, cache, store, policy } = context;
  const live = await readLive(connection, object).catch(catchRefusal);
  if (live instanceof ApiError) return { why: `it cannot be read: ${live.message}`, unknown: true };
  // Users may delete what ApplyOnce created.
  if (!live)
    return object.expires || store.inventory?.strategy === 'ApplyOnce' ? undefined : { why: 'it does not exist' };
  const { resourceVersion, deletionTimestamp } = live.metadata;
  const custom = policy.healthChecks.customOf(object, store.inventory);
  if (custom && !deletionTimestamp) {
    const sensitive = object.sensitive ?? object.kind === 'Secret';
    const verdict = await evaluate({ check: custom, object: live as unknown as JsonObject, sensitive });
    const result = healthOf(custom, verdict);
    if (!isProblem(verdict)) cache.health.set(objectKey(object), { resourceVersion, custom, result });
    return result;
  }
  const result = object.expires && deletionTimestamp ? undefined : policy.healthChecks.check(object, live);
  const storageClass = { apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass', name: result?.unusedClaimOf ?? '' };
  const found = storageClass.name ? await readLive(connection, storageClass).catch(catchRefusal) : undefined;
  if (found instanceof ApiError) return { why: `its StorageClass cannot be read: ${found.message}`, unknown: true };
  // No watch shows that the class has been created, so this is polled.
  if (storageClass.name && !found)
    return { why: 'it is not bound, and its StorageClass does not exist', unwatched: true };
  const verdict = stringAt(found, 'volumeBindingMode') === 'WaitForFirstConsumer' ? undefined : result;
  cache.health.set(objectKey(object), { resourceVersion, custom, result: verdict });
  return verdict;
}

async function hasNodes({ connection }: ApplyContext): Promise<boolean> {
  const options = { metadata: 'list', query: { limit: '1' } } as const;
  const page = await connection.client.request<{ items: unknown[] | null }>('GET', '/api/v1/nodes', options);
  return (page.items ?? []).length > 0;
}
