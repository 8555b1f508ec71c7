// How objects are identified, and how a rendered object gets its namespace on one cluster.
import type { InventoryObject } from '../api/inventory.js';
import { describeObject, groupOf } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import { sameEntry, type EntryId } from '../api/set.js';
import type { ServedKind } from '../kube/paths.js';
import type { RenderedObject } from '../manifests/job.js';

/** A rendered object whose scope is resolved for one cluster. Its `namespace` is the one that it will have. */
export interface PlacedObject extends RenderedObject {
  /** The plural is unknown if neither the cluster nor a CRD of the set has the kind. */
  plural?: string;
  /** Every entry that renders the object. */
  entries: EntryId[];
  /** The object's generated values are to replace the live ones. */
  renew?: boolean;
  /** Present if hooks of its chart have the object's name. The object itself is then one of these forms. */
  forms?: ObjectForms;
  /** The object is in the form of a hook whose turn has come, so it waits for no other hook. */
  isHooksTurn?: boolean;
}

/** The contents that one object has in turn. See charts/hooks/namesakes.ts. */
export interface ObjectForms {
  ordinary: PlacedObject;
  hooks: PlacedObject[];
  /** The form that it has once the hooks have run. */
  final: PlacedObject;
  takesTurns: boolean;
}

export function listForms({ forms }: PlacedObject): PlacedObject[] {
  return forms ? [forms.ordinary, ...forms.hooks] : [];
}

/** Who has refused an object. Only a refusal `of` its content or a stored version cannot depend on other objects. */
export type Refusal =
  | { of: 'content' }
  /** A CRD lacks a version in which objects may be stored. */
  | { of: 'storedVersion' }
  /** `text` is the webhook's own. It is only searched, since it may repeat a secret. */
  | { of: 'webhook'; webhook: string; text: string }
  | { of: 'policy'; policy: string; binding?: string }
  /** One of the API server's own admission plugins, such as that for quotas. */
  | { of: 'plugin' }
  /** Another Service has the port or the address. */
  | { of: 'allocation' };

/** Why one object is not applied. */
export interface ObjectProblem extends Problem {
  object: PlacedObject;
  /** The API server answered 404, as it does for a kind that it does not serve yet. */
  isKindMissing?: boolean;
  /** Present if the cluster has judged the object, and not merely failed to answer. */
  refusal?: Refusal;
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

export function isJob({ apiVersion, kind }: Pick<ObjectId, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'batch/v1' && kind === 'Job';
}

/** Whether the object is a Job that is not put back when it goes, since that would run it again. */
export function staysGone({ expires, outcome }: Pick<InventoryObject, 'expires' | 'outcome'>): boolean {
  return Boolean(expires) || outcome?.state === 'complete';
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
    const namespace = resolveNamespace(object, scope, targetNamespace);
    const candidate = { ...object, namespace, plural: scope?.plural, entries: [object.entry] };
    const earlier = placed.get(objectKey(candidate));
    if (!earlier) {
      placed.set(objectKey(candidate), candidate);
      continue;
    }
    if (earlier.hash !== object.hash) {
      const message = `${describeObject(candidate)} is defined twice with different content (${earlier.place}; ${object.place})`;
      return newProblem('RenderFailed', message);
    }
    if (!earlier.entries.some((entry) => sameEntry(entry, object.entry))) earlier.entries.push(object.entry);
  }
  return [...placed.values()];
}

/** An object of an unknown kind has the namespace that it was rendered with, if any. */
function resolveNamespace(
  { namespace }: RenderedObject,
  scope: ServedKind | undefined,
  targetNamespace: string,
): string | undefined {
  if (!scope) return namespace;
  if (!scope.namespaced) return undefined;
  return namespace ?? targetNamespace;
}

/** The kinds that the CRDs among the objects define, by `kindKey`. */
function definedKinds(objects: readonly RenderedObject[]): Map<string, ServedKind> {
  const kinds = new Map<string, ServedKind>();
  for (const { defines } of objects) {
    if (!defines) continue;
    for (const version of defines.versions) {
      kinds.set(kindKey({ apiVersion: `${defines.group}/${version}`, kind: defines.kind }), defines);
    }
  }
  return kinds;
}

/**
 * Whether deleting the object would take data, workloads or other objects with it, so that a user must ask for that.
 */
export function needsOptIn(object: ObjectId): boolean {
  const kinds = ['Node', 'PersistentVolume', 'PersistentVolumeClaim'];
  return isDefinition(object) || (object.apiVersion === 'v1' && kinds.includes(object.kind));
}
