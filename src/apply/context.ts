import type { KubeObject, NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { Inventory } from '../api/inventory.js';
import type { IgnoreRule } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import type { RequestOptions } from '../kube/client.js';
import { ApiError } from '../kube/errors.js';
import type { Event } from '../kube/events.js';
import { pathOf } from '../kube/paths.js';
import { PeerInventories } from '../inventory/claims.js';
import type { ObjectId } from '../inventory/objects.js';
import type { RenderedObject } from '../render/job.js';
import { readPeerInventories, type InventoryStore } from '../inventory/store.js';
import type { ObservationCache, ClusterState } from './cluster-state.js';

/** What another set renders for the cluster now, whether or not it has written any of it. */
export interface Wish {
  set: NamespacedName;
  targetNamespace: string;
  objects: RenderedObject[];
}

/** What the management cluster knows of the other sets on a cluster. */
export interface Neighbours {
  /** Runs the pass again when one of them, or its inventory, changes. */
  follow(): void;
  wantsCluster(inventory: Inventory): boolean;
  /** Of every other set that wants the cluster, or why one of them cannot be told. */
  wishes(inventories: readonly Inventory[]): Promise<Wish[] | (Problem & { set: NamespacedName })>;
  /** Why what this pass has read of the management cluster may be out of date, if it may. */
  doubt(): Promise<string | undefined>;
}

/** One pass of one set over one connected cluster. */
export interface ApplyContext {
  set: NamespacedName;
  manager: string;
  ignoreFields: IgnoreRule[];
  takeOverFrom: string[];
  healthTimeoutMs: number;
  /** The objects that the source protects, though the cluster may not have heard of it. */
  keep?: readonly string[];
  connection: Connection;
  site: ClusterState;
  memory: ObservationCache;
  store: InventoryStore;
  neighbours: Neighbours;
  notify(notice: Event): void;
  /** Asks for another pass within this time. */
  wakeIn: (ms: number) => void;
}

export async function readOthers({ connection, set, neighbours }: ApplyContext): Promise<PeerInventories> {
  neighbours.follow();
  const { inventories, unreadable } = await readPeerInventories(connection.client, set);
  return new PeerInventories(set, inventories, (inventory) => neighbours.wantsCluster(inventory), unreadable);
}

/** Undefined if the cluster does not serve the object's kind in that version. */
export async function locate({ discovery }: Connection, object: ObjectId): Promise<string | undefined> {
  const served = await discovery.find(object.apiVersion, object.kind);
  // A chart's hook has the release's namespace, also if its kind has none.
  const where = { name: object.name, namespace: served?.namespaced ? object.namespace : undefined };
  return served && pathOf({ apiVersion: object.apiVersion, plural: served.plural }, where);
}

export async function readLive(
  connection: Connection,
  object: ObjectId,
  options?: RequestOptions,
): Promise<KubeObject | undefined> {
  const path = await locate(connection, object);
  return path === undefined ? undefined : connection.client.get<KubeObject>(path, options);
}

/** For `.catch`: a refusal that is about one object becomes a value. Trouble with the whole cluster is thrown on. */
export function refusalOnly(error: unknown): ApiError {
  if (error instanceof ApiError && error.cluster !== 'management' && error.code !== 401) return error;
  throw error;
}
