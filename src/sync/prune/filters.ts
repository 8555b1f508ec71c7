import type { Keep } from '../../api/binding.js';
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation, SYSTEM_NAMESPACES } from '../../api/names.js';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import { isMarkedToStay, markOf, type Annotations } from '../../api/protection.js';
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

/** Why this object is never deleted, if it is not. `found`: it was there before the set. */
export function protectionOf(object: ObjectId, annotations: Annotations, found: boolean): string | undefined {
  const mark = markOf(annotations);
  if (mark) return `it has the annotation ${mark}`;
  if (isNamespace(object) && SYSTEM_NAMESPACES.has(object.name)) return 'Kubernetes needs it';
  if (annotations?.[Annotation.prune] === 'enabled') return undefined;
  if (annotations?.[Annotation.helmResourcePolicy]?.trim().toLowerCase() === 'keep') return 'its chart says to keep it';
  if (needsOptIn(object)) return `a ${object.kind} needs ${Annotation.prune}: enabled`;
  return found ? 'it was there before the set' : undefined;
}

/** Why a Namespace or a CRD must stay: deleting it would delete one of `staying`. `live` is the whole object. */
export function containerProtection(
  object: ObjectId,
  live: KubeObject,
  staying: readonly ObjectId[],
): string | undefined {
  if (!isDefinition(object)) return undefined;
  const [group, kind] = [stringAt(live, 'spec', 'group'), stringAt(live, 'spec', 'names', 'kind')];
  const inside = staying.find((other) =>
    isCrd(object) ? other.kind === kind && groupOf(other.apiVersion) === group : other.namespace === object.name,
  );
  return inside && `${describeObject(inside)} would go with it`;
}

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
