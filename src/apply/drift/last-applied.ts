import { LRUCache } from 'lru-cache';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../inventory/objects.js';
import type { LastAppliedOf } from './repair.js';

const CACHE_BYTES = 32 * 1024 * 1024;
const OVERHEAD_BYTES = 512;

interface Content {
  object: PlacedObject;
  /** The one set and cluster that use this content, if no other does. */
  onlyFor?: string;
}

/** Recent contents by hash, so that an object can be repaired while its source is broken or its update is held. */
export class LastApplied {
  private readonly recent = new LRUCache<string, Content>({ maxSize: CACHE_BYTES });

  /** `rendered` is what the set wants now, or nothing if it cannot be rendered. */
  lookup(set: NamespacedName, cluster: NamespacedName, rendered: readonly PlacedObject[]): LastAppliedOf {
    // An inventory comes from a workload cluster, so a hash in it must not fetch another set's content, nor the keys that
    // were generated for another cluster.
    const keyFor = (hash: string | undefined, generated: boolean): string =>
      `${keyOf(set)}/${hash}/${generated ? keyOf(cluster) : ''}`;
    const user = userOf(set, cluster);
    for (const object of rendered) {
      const key = keyFor(object.hash, object.generated !== undefined);
      const known = this.recent.get(key);
      const onlyFor = !known || known.onlyFor === user ? user : undefined;
      if (known?.object.plural !== undefined && known.object.body === object.body) known.onlyFor = onlyFor;
      else this.recent.set(key, { object, onlyFor }, { size: object.body.length + OVERHEAD_BYTES });
    }
    const current = byObjectKey(rendered);
    return (recorded) => {
      const wanted = current.get(objectKey(recorded));
      if (wanted?.hash === recorded.hash) return wanted;
      const earlier = this.recent.get(keyFor(recorded.hash, false)) ?? this.recent.get(keyFor(recorded.hash, true));
      return earlier && { ...earlier.object, namespace: recorded.namespace };
    };
  }

  forget(set: NamespacedName, cluster: NamespacedName): void {
    const user = userOf(set, cluster);
    const own: string[] = [];
    this.recent.forEach(({ onlyFor }, key) => onlyFor === user && own.push(key));
    for (const key of own) this.recent.delete(key);
  }
}

function userOf(set: NamespacedName, cluster: NamespacedName): string {
  return `${keyOf(set)} ${keyOf(cluster)}`;
}
