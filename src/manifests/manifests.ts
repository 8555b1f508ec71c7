// Finds the Kubernetes objects in parsed YAML, checks their identity, and makes the text that is sent for each.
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
import { serializeBody, type RenderedObject } from './job.js';
import { CRD_CA_BUNDLE, filledInByOthers } from './placeholders.js';
import type { YamlDocument } from './yaml/reader.js';

export interface Manifest {
  object: JsonObject;
  line: number;
}

export type Identity = Pick<RenderedObject, 'apiVersion' | 'kind' | 'name' | 'namespace'>;

export type Sealed = Omit<RenderedObject, 'entry' | 'place' | 'sensitive'>;

/** The metadata that an exported object has from its old API server, and that any other server refuses. */
const EXPORTED_METADATA = ['resourceVersion', 'uid', 'managedFields', 'selfLink'];

/** The objects in a document, with JSON arrays and kinds such as `List` and `RoleList` flattened. */
export function extractManifests(document: YamlDocument): Manifest[] {
  const manifests = extractUncheckedManifests(document);
  for (const { object, line } of manifests) readObjectIdentity(object, line);
  return manifests;
}

/** Like `extractManifests`, but without checking names and types, which may still contain variables. */
export function extractUncheckedManifests({ value, line, itemLines }: YamlDocument): Manifest[] {
  const items = Array.isArray(value) ? value : listItems(value);
  if (items) {
    return items.flatMap((item, index) =>
      extractUncheckedManifests({ value: item, line: itemLines[index] ?? line, itemLines: [] }),
    );
  }
  if (!isJsonObject(value)) throw malformedInput('this is not a Kubernetes object: it must be a map', line);
  return [{ object: value, line }];
}

/** The items of a `List` or of a typed list such as `RoleList`. Undefined for any other value. */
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

/** Reads an object's type, name and namespace. Throws if one that is needed is missing, or if any is not valid. */
export function readObjectIdentity(object: JsonObject, line?: number): Identity {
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

/** Makes the text to send for an object, and notes what a sync must know about it. The object is not changed. */
export function seal(object: JsonObject): Sealed {
  const identity = readObjectIdentity(object);
  const { metadata: writtenMetadata, ...writtenContent } = object;
  const metadata = prepareMetadata(writtenMetadata as JsonObject, identity);
  const isSecret = identity.apiVersion === 'v1' && identity.kind === 'Secret';
  const content = isSecret ? withoutStringData(writtenContent, identity) : withoutDuplicateKeys(writtenContent);

  const body = serializeBody(metadata, content);
  const sealed: Sealed = { ...identity, body, hash: sha256(body).slice(0, 32), ...filledInByOthers(content) };
  // A CRD whose CA bundle is no certificate is never established, so such a bundle is not sent. The hash covers it.
  if (sealed.ignored?.includes(CRD_CA_BUNDLE)) {
    sealed.body = serializeBody(metadata, withoutValuesAt(content, [CRD_CA_BUNDLE]));
  }

  if (isSecret && object.type === 'kubernetes.io/service-account-token') sealed.accountToken = true;
  if (isExpiringJob(object, identity)) sealed.expires = true;
  if (stringAt(metadata, 'annotations', Annotation.recreate) === 'enabled') sealed.recreate = true;
  const policy = readDeletionPolicy(metadata);
  if (Object.keys(policy).length > 0) sealed.policy = policy;
  const defines = definedKind(object);
  if (defines) sealed.defines = defines;
  return sealed;
}

/** The metadata to send: with Outfitter's label, and without the namespace or what another server has set. */
function prepareMetadata(written: JsonObject, identity: Identity): JsonObject {
  const { namespace: _namespace, ...metadata } = written;
  for (const key of EXPORTED_METADATA) delete metadata[key];
  const labels = metadata.labels ?? {};
  if (!isJsonObject(labels)) throw malformedInput(`${describeObject(identity)}: metadata.labels must be a map`);
  metadata.labels = { ...labels, [Label.managed]: 'true' };
  return metadata;
}

function isExpiringJob(object: JsonObject, { apiVersion, kind }: Identity): boolean {
  const ttl = valueAt(object, 'spec', 'ttlSecondsAfterFinished');
  return apiVersion === 'batch/v1' && kind === 'Job' && typeof ttl === 'number';
}

/** The annotations that allow or forbid an object's deletion. Flux's may also be given as a label. */
function readDeletionPolicy(metadata: JsonObject): Record<string, string> {
  const policy: Record<string, string> = {};
  for (const key of [Annotation.prune, Annotation.fluxPrune, Annotation.helmResourcePolicy]) {
    let value = valueAt(metadata, 'annotations', key);
    if (value === undefined && key === Annotation.fluxPrune) value = valueAt(metadata, 'labels', key);
    if (value !== undefined) policy[key] = typeof value === 'string' ? value : '';
  }
  return policy;
}

/**
 * Moves a Secret's `stringData` into `data`. If `stringData` were sent, a key that is later dropped from it would
 * remain in `data` on the server.
 */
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

/** The kind that a CRD defines. Undefined for any other object, and for an incomplete CRD. */
export function definedKind(object: JsonObject): RenderedObject['defines'] {
  if (groupKindOf(object) !== 'apiextensions.k8s.io/CustomResourceDefinition') return undefined;
  const { spec } = object;
  const group = stringAt(spec, 'group');
  const kind = stringAt(spec, 'names', 'kind');
  const plural = stringAt(spec, 'names', 'plural');
  const versions = valueAt(spec, 'versions');
  if (!group || !kind || !plural || !Array.isArray(versions)) return undefined;
  const served = versions
    .filter((version) => valueAt(version, 'served') === true)
    .map((version) => stringAt(version, 'name'))
    .filter((name) => name !== undefined);
  const namespaced = stringAt(spec, 'scope') === 'Namespaced';
  return { group, kind, plural, namespaced, versions: served };
}
