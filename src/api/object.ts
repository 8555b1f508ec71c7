import type { V1OwnerReference } from '@kubernetes/client-node';
import { stringAt, type JsonObject } from '../lib/json.js';

export interface NamespacedName {
  namespace: string;
  name: string;
}

/** Metadata as the server sends it. `namespace` is absent on cluster-scoped objects, which no reconciler caches. */
export interface ObjectMeta extends NamespacedName {
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  generation?: number;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: V1OwnerReference[];
  managedFields?: ManagedFields[];
}

/** The fields that one manager owns. */
export interface ManagedFields {
  manager?: string;
  operation?: string;
  subresource?: string;
  /** When the manager last changed the object. */
  time?: string;
  fieldsV1?: JsonObject;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

/** A ConfigMap or a Secret. */
export interface DataObject extends KubeObject {
  type?: string;
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

/** `namespace/name`, which is unambiguous since neither part can contain a slash. */
export function keyOf({ namespace, name }: NamespacedName): string {
  return `${namespace}/${name}`;
}

/** A name for messages: it omits the namespace if that is `from`. */
export function relativeName(name: NamespacedName, from: string): string {
  return name.namespace === from ? name.name : keyOf(name);
}

export const API_VERSION_PATTERN = /^([a-z\d][a-z\d.-]*\/)?[a-z][a-z\d-]*$/;

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
}

/** `group/Kind`, such as `apps/Deployment` or `/Secret`. */
export function groupKindOf(object: object): string {
  return `${groupOf(stringAt(object, 'apiVersion') ?? '')}/${stringAt(object, 'kind')}`;
}

/** An object as messages name it: `DaemonSet kube-system/proxy`. */
export function describeObject(object: { kind: string; name: string; namespace?: string; anonymous?: true }): string {
  if (object.anonymous) return `${object.kind} [hidden]`;
  return `${object.kind} ${object.namespace ? `${object.namespace}/` : ''}${object.name}`;
}

export function ownerReferenceTo({ apiVersion, kind, metadata: { name, uid } }: KubeObject): V1OwnerReference {
  return { apiVersion, kind, name, uid };
}

/** Whether the object exists and is not being deleted. */
export function isLive<T extends KubeObject>(object: T | undefined): object is T {
  return object !== undefined && object.metadata.deletionTimestamp === undefined;
}

export function isAnnotated(object: KubeObject | undefined, annotation: string): boolean {
  return object?.metadata.annotations?.[annotation] !== undefined;
}

export function nameOf({ metadata: { namespace, name } }: KubeObject): NamespacedName {
  return { namespace, name };
}

/**
 * Whether the object is a Deployment, a DaemonSet or a StatefulSet, which replace their Pods when the template changes.
 */
export function isWorkload({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return groupOf(apiVersion) === 'apps' && ['Deployment', 'DaemonSet', 'StatefulSet'].includes(kind);
}

/** A ConfigMap or a Secret. */
export function isConfig({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'v1' && (kind === 'ConfigMap' || kind === 'Secret');
}

/**
 * A misspelt kind, such as `secrets`, counts too. No cluster accepts such an object, but its data must not be shown.
 */
export function isSecretKind(kind: unknown): boolean {
  return typeof kind === 'string' && /^secrets?$/i.test(kind);
}

/** Whether a label or an annotation switches off what `key` stands for. Flux takes its switches as either. */
export function isDisabledBy(object: unknown, key: string): boolean {
  return ['labels', 'annotations'].some((map) => stringAt(object, 'metadata', map, key) === 'disabled');
}
