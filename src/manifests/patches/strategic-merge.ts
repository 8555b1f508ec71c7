// Strategic merge patches as kustomize applies them, down to the order of list items. docs/reference/templates.md lists
// the differences.
import { isJsonObject, setKey, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../errors.js';
import { resolvePlain } from '../yaml/values.js';
import { findMergeSchema, type MergeSchema } from './merge-keys.js';

type Directive = 'merge' | 'replace' | 'delete';

/**
 * Returns the patched object, or undefined if the patch deletes it. The object's type, name and namespace are
 * preserved. Neither argument is changed.
 */
export function strategicMerge(object: JsonObject, patch: JsonObject): JsonObject | undefined {
  const { apiVersion = null, kind = null } = object;
  const result = mergeMap(object, patch, findMergeSchema(object) ?? {}, 'merge');
  if (!result) return undefined;
  const { name: _name, namespace: _namespace, ...metadata } = (result.metadata ?? {}) as JsonObject;
  if (!isJsonObject(result.metadata ?? {})) throw new InputError('merge.metadata must be a map');
  for (const key of ['name', 'namespace']) {
    const original = valueAt(object, 'metadata', key);
    if (original !== undefined) metadata[key] = original;
  }
  for (const key of ['labels', 'annotations']) {
    const texts = metadata[key];
    if (isJsonObject(texts)) metadata[key] = withStrings(texts);
  }
  return { ...result, apiVersion, kind, metadata };
}

function withStrings(texts: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(texts).map(([key, value]) => [key, scalarText(value) ?? value]));
}

/**
 * Returns the merged value, or undefined to remove the field. `path` is the place in the patch, so that a message shows
 * nothing of the object.
 */
function mergeValue(
  old: Json | undefined,
  patch: Json,
  schema: MergeSchema | undefined,
  path: string,
): Json | undefined {
  if (patch === null) return undefined;
  checkSameShape(old, patch, path);
  if (Array.isArray(patch)) return mergeList((old ?? []) as Json[], patch, schema ?? {}, path);
  if (!isJsonObject(patch)) return needsQuotes(old) ? String(patch) : patch;
  // A custom resource may contain a whole object of a built-in kind.
  const mapSchema = schema ?? findMergeSchema(old) ?? findMergeSchema(patch) ?? {};
  return mergeMap((old ?? {}) as JsonObject, patch, mapSchema, path);
}

function checkSameShape(old: Json | undefined, patch: Json, path: string): void {
  if (old === undefined || old === null || describeShape(old) === describeShape(patch)) return;
  throw new InputError(`${path} is ${describeShape(patch)}, but the object has ${describeShape(old)} there`);
}

/** kustomize preserves the quotes of a value that it replaces, so 5 over "3" is "5". */
function needsQuotes(value: Json | undefined): boolean {
  return typeof value === 'string' && resolvePlain(value) !== value;
}

function mergeMap(old: JsonObject, patch: JsonObject, { fields }: MergeSchema, path: string): JsonObject | undefined {
  const directive = readDirective(patch, path);
  if (directive === 'delete') return undefined;
  const result = directive === 'replace' ? {} : { ...old };
  for (const [key, value] of Object.entries(patch)) {
    if (key === '$patch') continue;
    if (/^\$(retainKeys$|setElementOrder\/|deleteFromPrimitiveList\/)/.test(key))
      throw new InputError(`${path}.${key} is not supported, as in kustomize; use $patch or null`);
    const schema = fields && Object.hasOwn(fields, key) ? fields[key] : undefined;
    const merged = mergeValue(valueAt(result, key), value, schema, `${path}.${key}`);
    if (merged === undefined) delete result[key];
    else setKey(result, key, merged);
  }
  return result;
}

function mergeList(old: Json[], patch: Json[], schema: MergeSchema, path: string): Json[] | undefined {
  const directive = readDirective(patch.find(isListDirective), path);
  if (directive === 'delete') return undefined;
  const base = directive === 'replace' ? [] : old;
  if (schema.keys?.length) return mergeItems(base, patch, schema, path);
  const items = patch.filter((item) => !isListDirective(item));
  if (schema.keys) return [...new Set([...items, ...base])];
  if (patch.some((item) => ['merge', 'delete'].includes(valueAt(item, '$patch') as string)))
    throw new InputError(
      `${path} has no merge key, so it can only be replaced whole; use operations to change one item`,
    );
  return items.map((item) => (isJsonObject(item) ? withoutDirective(item) : item));
}

/**
 * Merges a list of maps by its keys. The patch's items come first in the result. In a list that uses two keys, such as
 * ports with protocols, only the patch's new items come first, and the others stay in their places.
 */
function mergeItems(old: Json[], patch: Json[], schema: MergeSchema, path: string): Json[] {
  const [key = '', secondKey] = schema.keys ?? [];
  const usesSecondKey =
    secondKey !== undefined && [...old, ...patch].some((item) => valueAt(item, secondKey) !== undefined);
  const front: Json[] = [];
  let rest = old;
  for (const [index, item] of patch.entries()) {
    if (isListDirective(item)) continue;
    const itemPath = `${path}[${index}]`;
    if (!hasKey(item, key)) throw new InputError(`${itemPath} needs ${key}, which the list is merged by`);

    const matches = findMatches(item, rest, key, secondKey);
    // Of two items with one key, the last is the one that counts in a Pod.
    const match = matches.at(-1);
    const merged = mergeMap(match ?? {}, item, schema, itemPath);
    if (merged && match && usesSecondKey) rest = rest.map((other) => (other === match ? merged : other));
    else if (merged) front.push(merged);
    rest = rest.filter((other) => !matches.includes(other as JsonObject));
  }
  return [...front, ...rest];
}

function hasKey(item: Json, key: string): item is JsonObject {
  return isJsonObject(item) && item[key] !== undefined && item[key] !== null;
}

/**
 * The items of the list that have the keys of a patch's item. If that item leaves out the second key, it matches the
 * key's default, or else the first item that has its first key.
 */
function findMatches(item: JsonObject, list: Json[], key: string, secondKey: string | undefined): JsonObject[] {
  const candidates = list.filter(isJsonObject).filter((other) => scalarText(other[key]) === scalarText(item[key]));
  if (secondKey === undefined) return candidates;

  const fallback = secondKey === 'protocol' ? 'TCP' : undefined;
  const wanted = item[secondKey] ?? fallback;
  const exact = candidates.filter((other) => (other[secondKey] ?? fallback) === wanted);
  if (exact.length > 0 || item[secondKey] !== undefined) return exact;
  return candidates.slice(0, 1);
}

function readDirective(patch: Json | undefined, path: string): Directive {
  const directive = valueAt(patch, '$patch') ?? 'merge';
  if (directive === 'merge' || directive === 'replace' || directive === 'delete') return directive;
  throw new InputError(`${path}: $patch must be delete, replace or merge`);
}

/** An item with nothing but `$patch` applies to its whole list. */
function isListDirective(item: Json): boolean {
  return isJsonObject(item) && Object.keys(item).join() === '$patch';
}

function withoutDirective({ $patch: _directive, ...rest }: JsonObject): JsonObject {
  return rest;
}

function scalarText(value: Json | undefined): string | undefined {
  return typeof value === 'object' ? undefined : value?.toString();
}

function describeShape(value: Json): string {
  if (Array.isArray(value)) return 'a list';
  return isJsonObject(value) ? 'a map' : 'a single value';
}
