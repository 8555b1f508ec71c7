import { stringAt } from '../api/json.js';
import { Annotation, SYSTEM_NAMESPACES } from '../api/names.js';
import { describeObject, groupOf, type KubeObject } from '../api/object.js';
import type { RecordedObject } from '../api/record.js';
import { isAppliedBy } from './managed-fields.js';
import { isCrd, isDefinition, isNamespace, type ObjectId } from './placement.js';

/** Whether the live object is the one that the set wrote. After a write that was cut off, only its fields can tell. */
export function isOurs(recorded: RecordedObject, { metadata }: KubeObject, manager: string): boolean {
  if (recorded.uid === metadata.uid) return true;
  return (recorded.uid === undefined || recorded.pending !== undefined) && isAppliedBy(metadata, manager);
}

/** A misspelt "disabled" must protect too. */
export function isMarkedToStay({ metadata }: Pick<KubeObject, 'metadata'>): boolean {
  return (metadata.annotations?.[Annotation.prune] ?? 'enabled') !== 'enabled';
}

/** Why this object is never deleted, if it is not. */
export function protectionOf(object: ObjectId & { foreign?: boolean }, { metadata }: KubeObject): string | undefined {
  const choice = metadata.annotations?.[Annotation.prune];
  if (object.foreign) return 'it was there before the set';
  if (isMarkedToStay({ metadata })) return `it has the annotation ${Annotation.prune}`;
  if (choice === undefined && metadata.annotations?.['helm.sh/resource-policy'] === 'keep')
    return 'its chart says to keep it';
  if (isNamespace(object) && SYSTEM_NAMESPACES.has(object.name)) return 'Kubernetes needs it';
  if (choice === undefined && holdsData(object)) return `a ${object.kind} needs ${Annotation.prune}: enabled`;
  return undefined;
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

function holdsData(object: ObjectId): boolean {
  const isVolume = object.apiVersion === 'v1' && ['PersistentVolume', 'PersistentVolumeClaim'].includes(object.kind);
  return isVolume || isDefinition(object);
}
