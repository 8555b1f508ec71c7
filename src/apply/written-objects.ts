import { LRUCache } from 'lru-cache';
import { keyOf, type NamespacedName } from '../api/object.js';
import { byObjectKey, objectKey, type PlacedObject } from '../plan/placement.js';
import type { WrittenAs } from './drift-repair.js';

const CACHE_BYTES = 32 * 1024 * 1024;
const OVERHEAD_BYTES = 512;

/** Recent contents by hash, so that an object can be repaired while its source is broken or its update is held. */
export class WrittenObjects {
  private readonly recent = new LRUCache<string, PlacedObject>({ maxSize: CACHE_BYTES });

  /** `rendered` is what the set wants now, or nothing if it cannot be rendered. */
  lookup(set: NamespacedName, cluster: NamespacedName, rendered: readonly PlacedObject[]): WrittenAs {
    // A record comes from a workload cluster, so a hash in it must not fetch another set's content, nor the keys that
    // were generated for another cluster.
    const keyFor = (hash: string | undefined, generated: boolean): string =>
      `${keyOf(set)}/${hash}/${generated ? keyOf(cluster) : ''}`;
    for (const object of rendered) {
      const key = keyFor(object.hash, object.generated !== undefined);
      const known = this.recent.get(key);
      if (known?.plural === undefined || known.body !== object.body)
        this.recent.set(key, object, { size: object.body.length + OVERHEAD_BYTES });
    }
    const current = byObjectKey(rendered);
    return (recorded) => {
      const wanted = current.get(objectKey(recorded));
      if (wanted?.hash === recorded.hash) return wanted;
      const earlier = this.recent.get(keyFor(recorded.hash, false)) ?? this.recent.get(keyFor(recorded.hash, true));
      return earlier && { ...earlier, namespace: recorded.namespace };
    };
  }
}
