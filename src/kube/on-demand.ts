import { LRUCache } from 'lru-cache';
import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Log } from '../runtime/log.js';
import type { KubeClient } from './client.js';
import { Informer, withoutManagedFields } from './informer.js';
import { pathOf, type ResourceType } from './paths.js';

const CACHE_BYTES = 64 * 1024 * 1024;

export interface OnDemandOptions {
  client: KubeClient;
  type: ResourceType;
  /** Absent: all namespaces. */
  namespace?: string;
  log: Log;
}

/** A collection that is watched as metadata. An object is read only when asked for, and once per resourceVersion. */
export class OnDemand<T extends KubeObject> {
  readonly versions: Informer<KubeObject>;
  private readonly cache = new LRUCache<string, T>({ maxSize: CACHE_BYTES });
  private readonly reading = new Map<string, Promise<T | undefined>>();

  constructor(private readonly options: OnDemandOptions) {
    const { client, type, namespace, log } = options;
    this.versions = new Informer<KubeObject>({
      name: type.plural,
      client,
      log,
      locate: () => pathOf(type, { namespace }),
      metadataOnly: true,
      // Annotations go: kubectl keeps a copy of a Secret's data in one. Owners matter only to the adoption of core sets.
      keep: ({ metadata: { namespace, name, uid, resourceVersion, ownerReferences: owners } }) => {
        const ownerReferences = owners?.some(({ kind }) => kind === 'ClusterResourceSet') ? owners : undefined;
        return { metadata: { namespace, name, uid, resourceVersion, ownerReferences } } as KubeObject;
      },
    });
    this.versions.onChange(({ object, after }) => after ?? this.cache.delete(keyOf(object.metadata)));
  }

  /** An object that the watch has not shown is asked for all the same, since the watch may be a moment behind. */
  async get(name: NamespacedName): Promise<T | undefined> {
    const version = this.versions.get(name)?.metadata.resourceVersion;
    const cached = this.cache.get(keyOf(name));
    if (cached && cached.metadata.resourceVersion === version) return cached;
    const key = `${keyOf(name)}@${version}`;
    const answer = this.reading.get(key) ?? this.getFresh(name).finally(() => this.reading.delete(key));
    this.reading.set(key, answer);
    return answer;
  }

  async getFresh(name: NamespacedName): Promise<T | undefined> {
    const found = await this.options.client.get<T>(pathOf(this.options.type, name));
    const object = found && withoutManagedFields(found);
    if (object) this.cache.set(keyOf(name), object, { size: JSON.stringify(object).length });
    else this.cache.delete(keyOf(name));
    return object;
  }
}
