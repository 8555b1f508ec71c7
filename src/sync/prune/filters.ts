// The rules that protect a single object from deletion, and the list of the objects that a source protects.
import type { Keep } from '../../api/binding.js';
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation, SYSTEM_NAMESPACES } from '../../api/names.js';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import { findProtectingMark, isMarkedToStay, type Annotations } from '../../api/protection.js';
import type { SetSpec } from '../../api/set.js';
import { isCrd, isDefinition, isNamespace, needsOptIn, objectKey, type ObjectId } from '../../inventory/objects.js';
import { isAppliedBy } from '../../kube/managed-fields.js';
import { stringAt } from '../../lib/json.js';
import type { RenderedObject } from '../../manifests/job.js';

const MAX_OBJECTS = 5000;

/** Whether the live object is the one that the set wrote. After a write that was cut off, only its fields can tell. */
export function isOurs(recorded: InventoryObject, { metadata }: KubeObject, manager: string): boolean {
  if (recorded.uid === metadata.uid) return true;
  return (recorded.uid === undefined || recorded.pending !== undefined) && isAppliedBy(metadata, manager);
}

/** Why this object is never deleted, if it is not. `isFound` says that it was there before the set. */
export function whyProtected(object: ObjectId, annotations: Annotations, isFound: boolean): string | undefined {
  const mark = findProtectingMark(annotations);
  if (mark) return `it has the annotation ${mark}`;
  if (isNamespace(object) && SYSTEM_NAMESPACES.has(object.name)) return 'Kubernetes needs it';
  if (annotations?.[Annotation.prune] === 'enabled') return undefined;
  if (annotations?.[Annotation.helmResourcePolicy]?.trim().toLowerCase() === 'keep') return 'its chart says to keep it';
  if (needsOptIn(object)) return `a ${object.kind} needs ${Annotation.prune}: enabled`;
  return isFound ? 'it was there before the set' : undefined;
}

/** Why a Namespace or a CRD must stay: deleting it would delete one of `staying`. `live` is the whole object. */
export function containerProtection(
  object: ObjectId,
  live: KubeObject,
  staying: readonly ObjectId[],
): string | undefined {
  if (!isDefinition(object)) return undefined;
  const group = stringAt(live, 'spec', 'group');
  const kind = stringAt(live, 'spec', 'names', 'kind');
  const inside = staying.find((other) =>
    isCrd(object) ? other.kind === kind && groupOf(other.apiVersion) === group : other.namespace === object.name,
  );
  return inside && `${describeObject(inside)} would go with it`;
}

/**
 * Whether the object is among the keys in `keep`. Those are made without discovery, so each key has a namespace, and a
 * cluster-scoped object matches in any namespace.
 */
export function isKept(keep: ReadonlySet<string>, object: ObjectId): boolean {
  if (object.namespace !== undefined) return keep.has(objectKey(object));
  const kindPrefix = objectKey({ ...object, name: '' }).slice(0, -1);
  const nameSuffix = `/${object.name}`;
  return [...keep].some((key) => key.startsWith(kindPrefix) && key.endsWith(nameSuffix));
}

/**
 * The keys of the objects that the source protects, after a render. An object stays on the list when it leaves the
 * source, and leaves the list when it loses its annotation.
 */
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

/** A binding's `status.keep`, which is left out if there is nothing to keep. */
export function buildKeep(dropped: boolean | undefined, objects: string[] = []): Keep | undefined {
  if (!dropped && objects.length === 0) return undefined;
  return { dropped: dropped || undefined, objects: objects.length > 0 ? objects : undefined };
}

/**
 * The `status.keep` of a paused or unreachable cluster that has left the set. Under Orphan the cluster keeps everything,
 * even if the policy changes later.
 */
export function keepOnLeaving(keep: Keep | undefined, { deletionPolicy }: SetSpec): Keep | undefined {
  return deletionPolicy === 'Delete' ? keep : { ...keep, dropped: true, released: true };
}
