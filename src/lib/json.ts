// Reads JSON values, and makes their canonical text and digests. Stored hashes are made of that text, so it must not
// change.
import { hash, randomUUID } from 'node:crypto';
import jsonPatch from 'fast-json-patch';

/** A bigint stands for an int64 that a double cannot represent, such as a CRD's `maximum`. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;

export interface JsonObject {
  [key: string]: Json;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Sets an own key, even one named `__proto__`. */
export function setKey(object: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The value at a path of own keys, or undefined. */
export function valueAt(value: unknown, ...path: string[]): Json | undefined {
  let current = value;
  for (const key of path) current = isJsonObject(current) && Object.hasOwn(current, key) ? current[key] : undefined;
  return current as Json | undefined;
}

/** The string at a path of own keys. Undefined if the value there is not a string, or is empty. */
export function stringAt(value: unknown, ...path: string[]): string | undefined {
  const text = valueAt(value, ...path);
  return typeof text === 'string' && text !== '' ? text : undefined;
}

/** A copy that shares nothing. `structuredClone` would leave two aliases of one YAML anchor tied together. */
export function copyJson(value: Json): Json {
  if (Array.isArray(value)) return value.map(copyJson);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copyJson(item)]));
}

/** Escapes the characters that a YAML parser rejects or folds in quoted text. An apply's body is parsed as YAML. */
export function escapeForYaml(text: string): string {
  return text.replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** JSON with sorted keys, so that equal content gives equal text. It is valid YAML too. */
export function canonicalJson(value: unknown): string {
  return escapeForYaml(sortedJson(value));
}

function sortedJson(value: unknown): string {
  if (typeof value === 'bigint') return value.toString();
  if (Array.isArray(value)) return `[${value.map(sortedJson).join(',')}]`;
  if (!isJsonObject(value)) return JSON.stringify(value ?? null);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.sort().map((key) => `${JSON.stringify(key)}:${sortedJson(value[key])}`);
  return `{${members.join(',')}}`;
}

const STRING_OR_LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;

/** `JSON.parse`, with a bigint for each integer that a double would round. */
export function parseExactJson(text: string): Json {
  const mark = randomUUID();
  const marked = text.replace(STRING_OR_LONG_INTEGER, (token) => (token.startsWith('"') ? token : `"${mark}${token}"`));
  if (marked.length === text.length) return JSON.parse(text) as Json;
  return JSON.parse(marked, (_key, value: unknown) =>
    typeof value === 'string' && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  ) as Json;
}

/** The counterpart of `parseExactJson`. The order of keys is preserved, since a template's `#each` shows it. */
export function exactJson(value: unknown, indent?: number): string {
  const mark = randomUUID();
  const text = JSON.stringify(
    value,
    (_key, item: unknown) => (typeof item === 'bigint' ? `${mark}${item}` : item),
    indent,
  );
  return text.replace(new RegExp(`"${mark}(-?\\d+)"`, 'g'), '$1');
}

/** Returns undefined for invalid JSON, since `JSON.parse`'s error would quote text that may be secret. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Whether the two have the same canonical JSON. A key whose value is undefined is absent. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b))
    return a.length === b.length && a.every((item, index) => sameJson(item, b[index]));
  if (!isJsonObject(a) || !isJsonObject(b)) return sortedJson(a) === sortedJson(b);
  const hasSameValue = (key: string): boolean => {
    const first = Object.hasOwn(a, key) ? a[key] : undefined;
    const second = Object.hasOwn(b, key) ? b[key] : undefined;
    return first === second || (first !== undefined && second !== undefined && sameJson(first, second));
  };
  return (
    Object.keys(a).every(hasSameValue) && Object.keys(b).every((key) => Object.hasOwn(a, key) || hasSameValue(key))
  );
}

export function sha256(content: string | Uint8Array): string {
  return hash('sha256', content, 'hex');
}

/** A short digest of a value's content. */
export function digestOf(value: unknown): string {
  return hash('sha256', sortedJson(value), 'buffer').toString('hex', 0, 8);
}

/** Every key, at any depth. */
export function collectKeys(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap(collectKeys);
  return isJsonObject(value) ? Object.entries(value).flatMap(([key, item]) => [key, ...collectKeys(item)]) : [];
}

/** Splits a JSON pointer into its keys. */
export function splitPointer(pointer: string): string[] {
  return pointer.split('/').slice(1).map(jsonPatch.unescapePathComponent);
}

/** Pointers to the places where two values differ. Lists of different lengths differ as a whole. */
export function differences(a: unknown, b: unknown, pointer = ''): string[] {
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
    return a.flatMap((item, index) => differences(item, b[index], `${pointer}/${index}`));
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return sameJson(a, b) ? [] : [pointer];
  return Object.keys({ ...a, ...b })
    .sort()
    .flatMap((key) =>
      differences(valueAt(a, key), valueAt(b, key), `${pointer}/${jsonPatch.escapePathComponent(key)}`),
    );
}

/** The value at a JSON pointer, by own keys only. */
export function ownValueAt(document: Json, pointer: string): Json | undefined {
  let current: Json | undefined = document;
  for (const key of splitPointer(pointer)) {
    if (Array.isArray(current)) current = /^\d+$/.test(key) ? current[Number(key)] : undefined;
    else current = valueAt(current, key);
  }
  return current;
}

/**
 * A copy without the values at the pointers. An item of a list becomes null, so that the others stay in their places.
 */
export function withoutValuesAt(object: JsonObject, pointers: readonly string[]): JsonObject {
  const copy = copyJson(object) as JsonObject;
  for (const pointer of pointers) {
    const last = splitPointer(pointer).at(-1) ?? '';
    const parent = ownValueAt(copy, pointer.slice(0, pointer.lastIndexOf('/')));
    if (Array.isArray(parent)) parent[Number(last)] = null;
    else if (isJsonObject(parent)) delete parent[last];
  }
  return copy;
}
