// What every step of a sync is given for its work on a workload cluster, and the reads that those steps share.
import PQueue from 'p-queue';
import type { KubeObject } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { IgnoreRule } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import type { HealthRegistry } from '../health/registry.js';
import { kindKey, placeObjects, type ObjectId, type PlacedObject } from '../inventory/objects.js';
import type { InventoryStore } from '../inventory/store.js';
import type { RequestOptions } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { pathOf, type ServedKind } from '../kube/paths.js';
import type { RenderedObject } from '../manifests/job.js';
import type { ObservationCache } from './observations.js';

/** What was done to one object, or in a dry run what would be. */
export interface ChangeSetEntry {
  /**
   * `run` is for a hook, and `takeOver` for a Helm release. `keep` and `orphan` both leave an object that has left the
   * set in the cluster: `keep` because something protects it, and `orphan` because the set does not delete.
   */
  action: 'create' | 'update' | 'recreate' | 'repair' | 'run' | 'takeOver' | 'delete' | 'keep' | 'orphan';
  object: ObjectId;
  /** Why, or what else a user should know. */
  note?: string;
  /** In a dry run: a value that the object's chart has generated gets a new one. */
  replacesValues?: true;
  /** Only a dry run gives a preview. It has `live` and `merged` if the API server could preview an update. */
  preview?: { desired: PlacedObject; live?: KubeObject; merged?: KubeObject };
}

/** The changes, in the order in which they happened. */
export type ChangeSet = ChangeSetEntry[];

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
  /** Each step appends its changes here, so the list is complete even if the cluster stops answering halfway. */
  changes: ChangeSet;
  /** Nothing is written or deleted. */
  dryRun: boolean;
}

const PARALLEL_REQUESTS = 16;

/** The object's URL path. Returns undefined if the cluster does not serve its kind in that version. */
export async function objectPath({ discovery }: Connection, object: ObjectId): Promise<string | undefined> {
  const served = await discovery.find(object.apiVersion, object.kind);
  if (!served) return undefined;
  // A chart's hook has the release's namespace even if its kind is cluster-scoped.
  const namespace = served.namespaced ? object.namespace : undefined;
  return pathOf({ apiVersion: object.apiVersion, plural: served.plural }, { name: object.name, namespace });
}

export async function readLive(
  connection: Connection,
  object: ObjectId,
  options?: RequestOptions,
): Promise<KubeObject | undefined> {
  const path = await objectPath(connection, object);
  return path === undefined ? undefined : connection.client.get<KubeObject>(path, options);
}

/** Asks the cluster which kinds are namespaced, and resolves each object's namespace. */
export async function placeOnCluster(
  { discovery }: Connection,
  objects: readonly RenderedObject[],
  targetNamespace: string,
): Promise<PlacedObject[] | Problem> {
  const served = new Map<string, ServedKind>();
  const samples = new Map(objects.map((object) => [kindKey(object), object]));
  await Promise.all(
    [...samples].map(async ([key, { apiVersion, kind }]) => {
      // An APIService whose backend is down answers 503. Its kinds wait, and the rest go ahead.
      const scope = await discovery.find(apiVersion, kind).catch(ignoring(503));
      if (scope) served.set(key, scope);
    }),
  );
  return placeObjects(objects, served, targetNamespace);
}

/**
 * Runs `work` on a few items at a time, and returns each item with its result. After an error nothing more starts, and
 * the error is thrown once the running work has ended.
 */
export async function inParallel<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<[T, R][]> {
  const tasks = items.map((item) => async (): Promise<[T, R]> => [item, await work(item)]);
  if (tasks.length <= PARALLEL_REQUESTS) {
    const running = tasks.map((task) => task());
    return Promise.all(running).finally(() => Promise.allSettled(running));
  }
  const queue = new PQueue({ concurrency: PARALLEL_REQUESTS });
  try {
    return await queue.addAll(tasks);
  } finally {
    queue.clear();
    await queue.onIdle();
  }
}
