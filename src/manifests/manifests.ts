import { Annotation, Label } from '../api/names.js';
import { API_VERSION_PATTERN, describeObject, groupKindOf } from '../api/object.js';
import {
  isJsonObject,
  setKey,
  sha256,
  stringAt,
  valueAt,
  withoutValuesAt,
  type Json,
  type JsonObject,
} from '../lib/json.js';
import { withoutDuplicateKeys } from './duplicate-keys.js';
import { InputError, malformedInput } from './errors.js';
import { bodyOf, type RenderedObject } from './job.js';
import { CRD_CA_BUNDLE, filledInByOthers } from './placeholders.js';
import type { YamlDocument } from './yaml/reader.js';

export interface Manifest {
  object: JsonObject;
  line: number;
}

export type Identity = Pick<RenderedObject, 'apiVersion' | 'kind' | 'name' | 'namespace'>;

export type Sealed = Omit<RenderedObject, 'entry' | 'place' | 'sensitive'>;

/** Set by the server that an object was exported from, and refused by any other. */
const EXPORTED_METADATA = ['resourceVersion', 'uid', 'managedFields', 'selfLink'];

/** The objects in a document, with JSON arrays and kinds such as `List` and `RoleList` flattened. */
export function manifestsOf(document: YamlDocument): Manifest[] {
  const manifests = uncheckedManifestsOf(document);
  for (const { object, line } of manifests) identityOf(object, line);
  return manifests;
}

/** As `manifestsOf`, for objects whose names and types may still hold variables. */
export function uncheckedManifestsOf({ value, line, itemLines }: YamlDocument): Manifest[] {
  const items = Array.isArray(value) ? value : listItems(value);
  if (items) {
    return items.flatMap((item, index) =>
      uncheckedManifestsOf({ value: item, line: itemLines[index] ?? line, itemLines: [] }),
    );
  }
  if (!isJsonObject(value)) throw malformedInput('this is not a Kubernetes object: it must be a map', line);
  return [{ object: value, line }];
}

function listItems(value: Json): Json[] | undefined {
  const kind = stringAt(value, 'kind');
  const items = valueAt(value, 'items');
  if (!kind?.endsWith('List')) return undefined;
  if (items === null || (items === undefined && kind === 'List')) return [];
  if (!Array.isArray(items)) return undefined;
  if (kind === 'List') return items;
  // The server leaves the type off the items of a typed list.
  const type = { apiVersion: valueAt(value, 'apiVersion') ?? null, kind: kind.slice(0, -'List'.length) };
  return items.map((item) => (isJsonObject(item) && item.kind === undefined ? { ...type, ...item } : item));
}

export function identityOf(object: JsonObject, line?: number): Identity {
  const field = (pattern: RegExp, ...path: string[]): string => {
    const value = valueAt(object, ...path) ?? '';
    const name = path.join('.');
    if (value === '') throw malformedInput(`the object has no ${name}`, line);
    if (typeof value !== 'string') throw malformedInput(`${name} must be a string; quote it`, line);
    if (!pattern.test(value)) throw malformedInput(`${name} is not valid`, line);
    return value;
  };
  // Each of these becomes part of a URL.
  const segment = /^(?!\.\.?$)[^/%\p{Cc}\p{Cs}]+$/u;
  const namespace = valueAt(object, 'metadata', 'namespace') ?? '';
  return {
    kind: field(/^[A-Za-z][A-Za-z\d-]*$/, 'kind'),
    apiVersion: field(API_VERSION_PATTERN, 'apiVersion'),
    name: field(segment, 'metadata', 'name'),
    namespace: namespace === '' ? undefined : field(segment, 'metadata', 'namespace'),
  };
}

/** The text to send for an object, with Outfitter's label added. The object itself is not changed. */
export function seal(object: JsonObject): Sealed {
  const identity = identityOf(object);
  const { metadata: written, ...content } = object;
  const { namespace: _namespace, ...metadata } = written as JsonObject;
  for (const key of EXPORTED_METADATA) delete metadata[key];
  const labels = metadata.labels ?? {};
  if (!isJsonObject(labels)) throw malformedInput(`${describeObject(identity)}: metadata.labels must be a map`);
  metadata.labels = { ...labels, [Label.managed]: 'true' };
  const isSecret = identity.apiVersion === 'v1' && identity.kind === 'Secret';
  const sent = isSecret ? withoutStringData(content, identity) : withoutDuplicateKeys(content);
  const body = bodyOf(metadata, sent);
  const sealed: Sealed = { ...identity, body, hash: sha256(body).slice(0, 32), ...filledInByOthers(sent) };
  // With a CA bundle that is no certificate, a CRD is never established. The hash stays that of the source.
  if (sealed.ignored?.includes(CRD_CA_BUNDLE)) sealed.body = bodyOf(metadata, withoutValuesAt(sent, [CRD_CA_BUNDLE]));
  if (isSecret && object.type === 'kubernetes.io/service-account-token') sealed.accountToken = true;
  const ttl = valueAt(object, 'spec', 'ttlSecondsAfterFinished');
  if (identity.apiVersion === 'batch/v1' && identity.kind === 'Job' && typeof ttl === 'number') sealed.expires = true;
  if (stringAt(metadata, 'annotations', Annotation.recreate) === 'enabled') sealed.recreate = true;
  for (const key of [Annotation.prune, Annotation.fluxPrune, Annotation.helmResourcePolicy]) {
    const label = key === Annotation.fluxPrune ? valueAt(metadata, 'labels', key) : undefined;
    const annotation = valueAt(metadata, 'annotations', key);
    const value = annotation === undefined ? label : annotation;
    if (value !== undefined) sealed.policy = { ...sealed.policy, [key]: typeof value === 'string' ? value : '' };
  }
  const defines = definedKind(object);
  return defines ? { ...sealed, defines } : sealed;
}

/** The server keeps a key in `data` after it is dropped from `stringData`, so `stringData` is never sent. */
function withoutStringData({ stringData, ...secret }: JsonObject, identity: Identity): JsonObject {
  if (stringData === undefined || stringData === null) return secret;
  const written = secret.data ?? {};
  if (!isJsonObject(stringData) || !isJsonObject(written)) {
    throw malformedInput(`${describeObject(identity)}: data and stringData must be maps`);
  }
  const data = { ...written };
  for (const [key, value] of Object.entries(stringData)) {
    if (typeof value !== 'string' && value !== null) {
      const computed = { text: key, after: ' must be a string; quote it' };
      const message = `${describeObject(identity)}: stringData.${key}${computed.after}`;
      throw new InputError(message, undefined, { computed, malformed: true });
    }
    setKey(data, key, Buffer.from(value ?? '').toString('base64'));
  }
  return { ...secret, data };
}

/** Undefined unless the object is a CRD. */
export function definedKind(object: JsonObject): RenderedObject['defines'] {
  if (groupKindOf(object) !== 'apiextensions.k8s.io/CustomResourceDefinition') return undefined;
  const { spec } = object;
  const group = stringAt(spec, 'group');
  const kind = stringAt(spec, 'names', 'kind');
  const plural = stringAt(spec, 'names', 'plural');
  const versions = valueAt(spec, 'versions');
  if (!group || !kind || !plural || !Array.isArray(versions)) return undefined;
  const served = versions.filter((version) => valueAt(version, 'served') === true);
  const namespaced = stringAt(spec, 'scope') === 'Namespaced';
  return { group, kind, plural, namespaced, versions: served.flatMap((version) => stringAt(version, 'name') ?? []) };
}
