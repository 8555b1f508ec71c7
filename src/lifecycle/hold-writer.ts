import type { Cluster } from '../api/cluster.js';
import type { ConditionState } from '../api/conditions.js';
import { buildHoldKeys, type HoldKeys } from '../api/lifecycle.js';
import { isAnnotated, type KubeObject } from '../api/object.js';
import { conflictIfStale } from '../kube/conflicts.js';
import { ApiError } from '../kube/errors.js';
import type { Informer } from '../kube/informer.js';
import { pathOf, type ResourceType } from '../kube/paths.js';
import { discoverClusterApiType } from '../sources/data/provider-objects.js';
import type { CachedWorker } from './cache.js';
import type { LifecycleContext } from './context.js';

/** One reconcile's Cluster. Each write replaces it with the server's answer. */
export interface ClusterScope {
  cluster: Cluster;
}

/** Puts this controller's holds on Cluster API's objects, and lifts them. Each write names the resourceVersion. */
export class HoldWriter {
  readonly keys: HoldKeys;

  constructor(private readonly context: Pick<LifecycleContext, 'client' | 'fleet'>) {
    this.keys = buildHoldKeys(context.fleet.share.watchFilter);
  }

  /** Sets a hold's annotation on the Cluster, or removes it if `value` is undefined. */
  async annotate(scope: ClusterScope, hold: 'upgrade' | 'teardown', value: string | undefined): Promise<void> {
    const { cluster } = scope;
    const key = this.keys[hold];
    if (cluster.metadata.annotations?.[key] === value) return;
    const type = { apiVersion: cluster.apiVersion, plural: 'clusters' };
    scope.cluster = await this.patch(type, this.context.fleet.clusters, cluster, {
      annotations: { [key]: value ?? null },
    });
  }

  isHeld({ type, object }: CachedWorker): boolean {
    const key = this.keys[type.hold];
    return type.hold === 'machine' ? isAnnotated(object, key) : (object.metadata.finalizers?.includes(key) ?? false);
  }

  place(worker: CachedWorker, cluster: Cluster): Promise<void> {
    return this.setHeld(worker, true, cluster);
  }

  /** `cluster` gives the API version to write in. If the Cluster is gone, the server is asked for that. */
  lift(worker: CachedWorker, cluster: Cluster | undefined): Promise<void> {
    return this.setHeld(worker, false, cluster);
  }

  private async setHeld(worker: CachedWorker, isHeld: boolean, cluster: Cluster | undefined): Promise<void> {
    if (this.isHeld(worker) === isHeld) return;
    const { type, object, cache } = worker;
    const metadata = this.holdPatch(worker, isHeld);
    const served = cluster ? { ...type, ...cluster } : await discoverClusterApiType(this.context.client, type.kind);
    if (served) await this.patch(served, cache, object, metadata);
  }

  /** The hold is an annotation on a Machine, and a finalizer on the other kinds. */
  private holdPatch({ type, object }: CachedWorker, isHeld: boolean): object {
    const key = this.keys[type.hold];
    if (type.hold === 'machine') return { annotations: { [key]: isHeld ? 'outfitter' : null } };
    const others = object.metadata.finalizers?.filter((name) => name !== key) ?? [];
    return { finalizers: isHeld ? [...others, key] : others };
  }

  private async patch<T extends KubeObject>(
    type: ResourceType,
    cache: Informer<T>,
    object: T,
    metadata: object,
  ): Promise<T> {
    const patching = this.context.client.patchIfUnchanged(pathOf(type, object.metadata), object, { metadata });
    return cache.wrote(object, await patching.catch(conflictIfStale));
  }
}

/** The condition for a hold that the management cluster has refused to read or write. Any other error is rethrown. */
export function refusedCondition(error: unknown): ConditionState {
  if (!(error instanceof ApiError)) throw error;
  if (error.code !== 403) return { status: 'Unknown', reason: 'WriteRefused', message: error.message };
  const message = `Outfitter lacks the rights for this hold. Set the chart's value lifecycle.enabled=true. ${error.message}`;
  return { status: 'False', reason: 'MissingRights', message };
}
