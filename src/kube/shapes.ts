// Checks that a reply has the shape that its TypeScript type claims. Each throws a ReplyError.
import { isJsonObject, parseJson, type Json, type JsonObject } from '../lib/json.js';
import { ReplyError } from './errors.js';

type ShapeTest = (value: Json) => boolean;

/** Names from discovery, UIDs and versions are cached. No real server sends one anywhere near this long. */
const MAX_NAME = 512;

const EVENT_TYPES = new Set<Json | undefined>(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK', 'ERROR']);

const isString: ShapeTest = (value) => typeof value === 'string';
const isStringMap: ShapeTest = (value) => isJsonObject(value) && Object.values(value).every(isString);
const isManagedFields: ShapeTest = (entry) => isJsonObject(entry) && isName(entry.manager ?? '');

const METADATA = Object.entries<ShapeTest>({
  name: isString,
  namespace: isString,
  uid: isName,
  resourceVersion: isName,
  continue: isString,
  generation: (value) => typeof value === 'number',
  deletionTimestamp: isName,
  labels: isStringMap,
  annotations: isStringMap,
  finalizers: (value) => Array.isArray(value) && value.every(isString),
  ownerReferences: (value) => Array.isArray(value) && value.every(isJsonObject),
  managedFields: (value) => Array.isArray(value) && value.every(isManagedFields),
});

export function isName(value: unknown): value is string {
  return typeof value === 'string' && value.length <= MAX_NAME;
}

export function malformed(subject: string, cause: string): ReplyError {
  return new ReplyError(`${subject} is malformed: ${cause}`);
}

export function parseObject(text: string, subject: string): JsonObject {
  const value = parseJson(text);
  if (!isJsonObject(value)) throw malformed(subject, 'it is not a JSON object');
  return value;
}

/** Returns the object's metadata. */
export function checkMetadata(object: Json | undefined, subject: string): JsonObject {
  const metadata = isJsonObject(object) ? object.metadata : undefined;
  if (!isJsonObject(metadata)) throw malformed(subject, 'it has no metadata');
  for (const [field, isValid] of METADATA) {
    const value = metadata[field];
    if (value !== undefined && !isValid(value)) throw malformed(subject, `metadata.${field} is not valid`);
  }
  return metadata;
}

export function checkNamed(object: Json | undefined, subject: string): void {
  if (!checkMetadata(object, subject).name) throw malformed(subject, 'it has no name');
}

/** Go writes an empty array as null. A missing array is an error, and is never taken for an empty one. */
export function arrayAt(parent: unknown, field: string, subject: string): Json[] {
  const value = isJsonObject(parent) ? parent[field] : undefined;
  if (value === null || Array.isArray(value)) return value ?? [];
  throw malformed(subject, `it has no ${field}`);
}

export function parseEvent(line: string): JsonObject {
  const subject = 'a watch event';
  const event = parseObject(line, subject);
  const { type, object } = event;
  if (!EVENT_TYPES.has(type)) throw malformed(subject, 'it has no known type');
  if (!isJsonObject(object)) throw malformed(subject, 'it has no object');
  if (type === 'ERROR') return event;
  const { name, resourceVersion } = checkMetadata(object, subject);
  if (!resourceVersion || !(name || type === 'BOOKMARK')) throw malformed(subject, 'it has no name or version');
  return event;
}
