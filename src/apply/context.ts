import type { KubeObject } from '../api/object.js';
import type { IgnoreRule } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import type { HealthRegistry } from '../health/registry.js';
import type { ObjectId } from '../inventory/objects.js';
import type { InventoryStore } from '../inventory/store.js';
import type { RequestOptions } from '../kube/client.js';
import { pathOf } from '../kube/paths.js';
import type { ChangeSet } from './change-set.js';
import type { ObservationCache } from './cluster-state.js';

/** The parts of a set's spec that say how its objects are written and checked. */
export interface ApplyPolicy {
  /** The set's field manager. */
  manager: string;
  ignoreFields: IgnoreRule[];
  takeOverFrom: string[];
  healthChecks: HealthRegistry;
  healthTimeoutMs: number;
}

/** One set on one connected cluster, for the length of one reconcile. */
export interface ApplyContext {
  connection: Connection;
  policy: ApplyPolicy;
  store: InventoryStore;
  cache: ObservationCache;
  /** Each step appends to it, so it is complete even if the cluster stops answering halfway. */
  changes: ChangeSet;
  /** Nothing is written or deleted. */
  dryRun: boolean;
}

/** The object's URL path. Undefined if the cluster does not serve its kind in that version. */
export async function objectPath({ discovery }: Connection, object: ObjectId): Promise<string | undefined> {
  const served = await discovery.find(object.apiVersion, object.kind);
  // A chart's hook has the release's namespace even if its kind is cluster-scoped.
  const where = { name: object.name, namespace: served?.namespaced ? object.namespace : undefined };
  return served && pathOf({ apiVersion: object.apiVersion, plural: served.plural }, where);
}

export async function readLive(
  connection: Connection,
  object: ObjectId,
  options?: RequestOptions,
): Promise<KubeObject | undefined> {
  const path = await objectPath(connection, object);
  return path === undefined ? undefined : connection.client.get<KubeObject>(path, options);
}
