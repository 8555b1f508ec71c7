// A cluster that is paused, unreachable, ahead of its wave or under ApplyOnce misses some states of its set. What those
// states protect from deletion is noted in the binding's status until the cluster has caught up.
import type { Keep } from '../../api/binding.js';
import type { SetSpec } from '../../api/set.js';
import { objectKey, type ObjectId } from '../../inventory/objects.js';
import type { RenderedObject } from '../../render/job.js';
import { isMarkedToStay } from './filters.js';

const MAX_OBJECTS = 5000;

/** `keep` is made without discovery, so each key has a namespace. A cluster-scoped object matches in any namespace. */
export function isKept(keep: ReadonlySet<string>, object: ObjectId): boolean {
  if (object.namespace !== undefined) return keep.has(objectKey(object));
  const [kind, name] = [objectKey({ ...object, name: '' }).slice(0, -1), `/${object.name}`];
  return [...keep].some((key) => key.startsWith(kind) && key.endsWith(name));
}

/** The list after a render. An object stays on it when it leaves the source, and leaves it when its annotation does. */
export function keptAfter(
  before: readonly string[] = [],
  rendered: readonly RenderedObject[],
  targetNamespace: string,
): string[] {
  const kept = new Set(before);
  for (const object of rendered) {
    const key = objectKey({ ...object, namespace: object.namespace ?? targetNamespace });
    if (isMarkedToStay(object.policy)) kept.add(key);
    else kept.delete(key);
  }
  return [...kept].slice(-MAX_OBJECTS);
}

export function keepOf(dropped: boolean | undefined, objects: string[] = []): Keep | undefined {
  if (!dropped && objects.length === 0) return undefined;
  return { dropped: dropped || undefined, objects: objects.length > 0 ? objects : undefined };
}

/** For a paused or unreachable cluster that has left the set. Under Orphan it keeps everything, even if the policy changes. */
export function keepOnLeaving(keep: Keep | undefined, { deletionPolicy }: SetSpec): Keep | undefined {
  return deletionPolicy === 'Delete' ? keep : { ...keep, dropped: true, released: true };
}
