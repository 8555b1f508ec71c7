import { describeObject, groupOf } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import { sameEntry, type EntryId } from '../api/set.js';
import type { ServedKind } from '../kube/paths.js';
import type { RenderedObject } from '../manifests/job.js';

/** A rendered object whose scope is resolved for one cluster. Its `namespace` is the one that it will have. */
export interface PlacedObject extends RenderedObject {
  /** Absent if neither the cluster nor a CRD of the set knows the kind. */
  plural?: string;
  /** Every entry that renders it. */
  entries: EntryId[];
  /** Its generated values are to replace the live ones. */
  renew?: boolean;
}

/** Why one object is not applied. */
export interface ObjectProblem extends Problem {
  object: PlacedObject;
  /** The API server answered 404, as it does for a kind that it does not serve yet. */
  isKindMissing?: boolean;
}

export interface ObjectId {
  apiVersion: string;
  kind: string;
  name: string;
  namespace?: string;
}

/** A map key that is the same for every version of a kind. */
export function objectKey({ apiVersion, kind, namespace = '', name }: ObjectId): string {
  return `${groupOf(apiVersion)}/${kind}/${namespace}/${name}`;
}

export function isNamespace({ apiVersion, kind }: Pick<ObjectId, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'v1' && kind === 'Namespace';
}

export function isCrd({ apiVersion, kind }: Pick<ObjectId, 'apiVersion' | 'kind'>): boolean {
  return groupOf(apiVersion) === 'apiextensions.k8s.io' && kind === 'CustomResourceDefinition';
}

/** A Namespace or a CRD: other objects need it first, and are deleted with it. */
export function isDefinition(object: Pick<ObjectId, 'apiVersion' | 'kind'>): boolean {
  return isNamespace(object) || isCrd(object);
}

export function byObjectKey<T extends ObjectId>(objects: readonly T[]): Map<string, T> {
  return new Map(objects.map((object) => [objectKey(object), object]));
}

export function kindKey({ apiVersion, kind }: Pick<ObjectId, 'apiVersion' | 'kind'>): string {
  return `${apiVersion}/${kind}`;
}

/** Resolves each object's namespace, and merges identical duplicates. `served` is by `kindKey`. */
export function placeObjects(
  objects: readonly RenderedObject[],
  served: ReadonlyMap<string, ServedKind>,
  targetNamespace: string,
): PlacedObject[] | Problem {
  const scopes = new Map([...definedKinds(objects), ...served]);
  const placed = new Map<string, PlacedObject>();
  for (const object of objects) {
    const scope = scopes.get(kindKey(object));
    const namespace = scope ? (scope.namespaced ? (object.namespace ?? targetNamespace) : undefined) : object.namespace;
    const candidate = { ...object, namespace, plural: scope?.plural, entries: [object.entry] };
    const earlier = placed.get(objectKey(candidate));
    if (!earlier) placed.set(objectKey(candidate), candidate);
    else if (earlier.hash !== object.hash) {
      const message = `${describeObject(candidate)} is defined twice with different content (${earlier.place}; ${object.place})`;
      return newProblem('RenderFailed', message);
    } else if (!earlier.entries.some((entry) => sameEntry(entry, object.entry))) earlier.entries.push(object.entry);
  }
  return [...placed.values()];
}

function definedKinds(objects: readonly RenderedObject[]): [string, ServedKind][] {
  return objects.flatMap(({ defines }) =>
    (defines?.versions ?? []).flatMap((version): [string, ServedKind][] =>
      defines ? [[kindKey({ apiVersion: `${defines.group}/${version}`, kind: defines.kind }), defines]] : [],
    ),
  );
}

/** The kinds that take data, workloads or other objects with them. */
export function needsOptIn(object: ObjectId): boolean {
  const kinds = ['Node', 'PersistentVolume', 'PersistentVolumeClaim'];
  return isDefinition(object) || (object.apiVersion === 'v1' && kinds.includes(object.kind));
}
