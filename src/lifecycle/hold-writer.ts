import type { Cluster } from '../api/cluster.js';
import type { ConditionState } from '../api/conditions.js';
import { holdKeysOf, type HoldKeys } from '../api/lifecycle.js';
import { isAnnotated, type KubeObject } from '../api/object.js';
import { conflictIfStale } from '../kube/conflicts.js';
import { ApiError } from '../kube/errors.js';
import type { Informer } from '../kube/informer.js';
import { pathOf, type ResourceType } from '../kube/paths.js';
import type { Result } from '../runtime/reconcile.js';
import { clusterApiTypeOf } from '../sources/data/provider-objects.js';
import type { Worker } from './cache.js';
import type { LifecycleContext } from './context.js';

/** One reconcile's Cluster. Each write replaces it with the server's answer. */
export interface ClusterScope {
  cluster: Cluster;
}

/** What a kind of hold reports on the bindings of the sets that ask for it. */
export interface HoldOutcome extends Result {
  /** Absent: their conditions stay as they are. */
  state?: ConditionState;
}

/** Puts this controller's holds on Cluster API's objects, and takes them off. Each write names the resourceVersion. */
export class HoldWriter {
  readonly keys: HoldKeys;

  constructor(private readonly context: Pick<LifecycleContext, 'client' | 'fleet'>) {
    this.keys = holdKeysOf(context.fleet.share.watchFilter);
  }

  /** Removes the annotation if `value` is undefined. */
  async annotate(scope: ClusterScope, hold: 'upgrade' | 'teardown', value: string | undefined): Promise<void> {
    const { cluster } = scope;
    const key = this.keys[hold];
    if (cluster.metadata.annotations?.[key] === value) return;
    const type = { apiVersion: cluster.apiVersion, plural: 'clusters' };
    scope.cluster = await this.patch(type, this.context.fleet.clusters, cluster, {
      annotations: { [key]: value ?? null },
    });
  }

  isHeld({ type, object }: Worker): boolean {
    const key = this.keys[type.hold];
    return type.hold === 'machine' ? isAnnotated(object, key) : (object.metadata.finalizers?.includes(key) ?? false);
  }

  async setHeld(worker: Worker, isHeld: boolean, cluster: Cluster | undefined): Promise<void> {
    if (this.isHeld(worker) === isHeld) return;
    const { type, object, cache } = worker;
    const key = this.keys[type.hold];
    const others = object.metadata.finalizers?.filter((name) => name !== key) ?? [];
    const metadata =
      type.hold === 'machine'
        ? { annotations: { [key]: isHeld ? 'outfitter' : null } }
        : { finalizers: isHeld ? [...others, key] : others };
    const served = cluster ? { ...type, ...cluster } : await clusterApiTypeOf(this.context.client, type.kind);
    if (served) await this.patch(served, cache, object, metadata);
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

/** The state of a hold that the management cluster has refused to read or write. Any other error is thrown on. */
export function refusedState(error: unknown): ConditionState {
  if (!(error instanceof ApiError)) throw error;
  if (error.code !== 403) return { status: 'Unknown', reason: 'WriteRefused', message: error.message };
  const message = `Outfitter lacks the rights for this hold. Set the chart's value lifecycle.enabled=true. ${error.message}`;
  return { status: 'False', reason: 'MissingRights', message };
}
