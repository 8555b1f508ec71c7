import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../lib/cache.js';
import type { Log } from '../runtime/log.js';
import type { KubeClient } from './client.js';
import { createInformer, withoutManagedFields, type Informer } from './informer.js';
import { pathOf, type ResourceType } from './paths.js';

export interface OnDemandOptions {
  client: KubeClient;
  type: ResourceType;
  /** Without a namespace, all namespaces are watched. */
  namespace?: string;
  log: Log;
}

/** A collection that is watched as metadata. An object is read only when asked for, and once per resourceVersion. */
export class OnDemand<T extends KubeObject> {
  readonly versions: Informer<KubeObject>;
  /** Keyed by resourceVersion, so a read that began before a change is never served after it. */
  private readonly cache = new LoadingCache<T | undefined>(IN_MEMORY_BOUND, (object) =>
    object ? { size: JSON.stringify(object).length } : false,
  );

  constructor(private readonly options: OnDemandOptions) {
    this.versions = createInformer(options, options.type, {
      metadataOnly: true,
      // Annotations are dropped: kubectl stores a copy of a Secret's data in one. Only adoption needs owners.
      trim: ({ metadata: { namespace, name, uid, resourceVersion, ownerReferences: owners } }) => {
        const ownerReferences = owners?.some(({ kind }) => kind === 'ClusterResourceSet') ? owners : undefined;
        return { metadata: { namespace, name, uid, resourceVersion, ownerReferences } } as KubeObject;
      },
    });
    this.versions.onChange(({ object, before }) => this.cache.delete(cacheKey(object.metadata, before)));
  }

  /** An object that the watch has not shown is asked for all the same, since the watch may be a moment behind. */
  get(name: NamespacedName): Promise<T | undefined> {
    return this.cache.fetch(cacheKey(name, this.versions.get(name)), () => this.getFresh(name));
  }

  /** Reads from the server. From then on `get` does not go back to an older version, though the watch still shows it. */
  async getFresh(name: NamespacedName): Promise<T | undefined> {
    const shown = this.versions.get(name)?.metadata.resourceVersion;
    const reply = await this.options.client.get<T>(pathOf(this.options.type, name));
    const object = reply && withoutManagedFields(reply);
    if (!object || object.metadata.resourceVersion !== shown)
      this.cache.delete(cacheKey(name, this.versions.get(name)));
    if (object) this.cache.set(cacheKey(name, object), object);
    return object;
  }
}

function cacheKey(name: NamespacedName, object: KubeObject | undefined): string {
  return `${keyOf(name)}@${object?.metadata.resourceVersion}`;
}
