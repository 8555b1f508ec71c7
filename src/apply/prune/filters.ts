import { stringAt } from '../../api/json.js';
import { Annotation, SYSTEM_NAMESPACES } from '../../api/names.js';
import { describeObject, groupOf, type KubeObject } from '../../api/object.js';
import type { InventoryObject } from '../../api/inventory.js';
import { isAppliedBy } from '../../kube/managed-fields.js';
import { isCrd, isDefinition, isNamespace, type ObjectId } from '../../inventory/objects.js';

type Annotations = Record<string, string> | undefined;

/** Whether the live object is the one that the set wrote. After a write that was cut off, only its fields can tell. */
export function isOurs(recorded: InventoryObject, { metadata }: KubeObject, manager: string): boolean {
  if (recorded.uid === metadata.uid) return true;
  return (recorded.uid === undefined || recorded.pending !== undefined) && isAppliedBy(metadata, manager);
}

/** A misspelt "disabled" must protect too. */
export function isMarkedToStay(annotations: Annotations): boolean {
  return (annotations?.[Annotation.prune] ?? 'enabled') !== 'enabled';
}

/** Why this object is never deleted, if it is not. `found`: it was there before the set. */
export function protectionOf(object: ObjectId, annotations: Annotations, found: boolean): string | undefined {
  if (isMarkedToStay(annotations)) return `it has the annotation ${Annotation.prune}`;
  if (isNamespace(object) && SYSTEM_NAMESPACES.has(object.name)) return 'Kubernetes needs it';
  if (annotations?.[Annotation.prune] === 'enabled') return undefined;
  if (annotations?.[Annotation.helmResourcePolicy] === 'keep') return 'its chart says to keep it';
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

/** The kinds that take data, workloads or other objects with them. */
export function needsOptIn(object: ObjectId): boolean {
  const kinds = ['Node', 'PersistentVolume', 'PersistentVolumeClaim'];
  return isDefinition(object) || (object.apiVersion === 'v1' && kinds.includes(object.kind));
}
