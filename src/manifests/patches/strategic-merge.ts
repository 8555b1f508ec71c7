// Strategic merge patches as kustomize applies them, down to the order of list items. docs/templates.md lists the differences.
import { isJsonObject, setKey, valueAt, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../errors.js';
import { resolvePlain } from '../yaml/values.js';
import { mergeSchemaOf, type MergeSchema } from './merge-keys.js';

type Directive = 'merge' | 'replace' | 'delete';

/** Undefined if the patch deletes the object. The object keeps its type, name and namespace. Neither argument is changed. */
export function strategicMerge(object: JsonObject, patch: JsonObject): JsonObject | undefined {
  const { apiVersion = null, kind = null } = object;
  const result = mergeMap(object, patch, mergeSchemaOf(object) ?? {}, 'merge');
  if (!result) return undefined;
  const { name: _name, namespace: _namespace, ...metadata } = (result.metadata ?? {}) as JsonObject;
  if (!isJsonObject(result.metadata ?? {})) throw new InputError('merge.metadata must be a map');
  for (const key of ['name', 'namespace']) {
    const kept = valueAt(object, 'metadata', key);
    if (kept !== undefined) metadata[key] = kept;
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

/** Undefined removes the field. `path` is the place in the patch, so a message holds nothing of the object. */
function mergeValue(
  old: Json | undefined,
  patch: Json,
  schema: MergeSchema | undefined,
  path: string,
): Json | undefined {
  if (patch === null) return undefined;
  if (old !== undefined && old !== null && shapeOf(old) !== shapeOf(patch))
    throw new InputError(`${path} is ${shapeOf(patch)}, but the object has ${shapeOf(old)} there`);
  if (Array.isArray(patch)) return mergeList((old ?? []) as Json[], patch, schema ?? {}, path);
  // kustomize keeps the quotes of the value that it replaces, so 5 over "3" is "5".
  if (!isJsonObject(patch)) return typeof old === 'string' && resolvePlain(old) !== old ? String(patch) : patch;
  // A custom resource may hold a whole object of a built-in kind.
  return mergeMap((old ?? {}) as JsonObject, patch, schema ?? mergeSchemaOf(old) ?? mergeSchemaOf(patch) ?? {}, path);
}

function mergeMap(old: JsonObject, patch: JsonObject, { fields }: MergeSchema, path: string): JsonObject | undefined {
  const directive = directiveOf(patch, path);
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
  const directive = directiveOf(patch.find(isListDirective), path);
  if (directive === 'delete') return undefined;
  const kept = directive === 'replace' ? [] : old;
  if (schema.keys?.length) return mergeItems(kept, patch, schema, path);
  const items = patch.filter((item) => !isListDirective(item));
  if (schema.keys) return [...new Set([...items, ...kept])];
  if (patch.some((item) => ['merge', 'delete'].includes(valueAt(item, '$patch') as string)))
    throw new InputError(
      `${path} has no merge key, so it can only be replaced whole; use operations to change one item`,
    );
  return items.map((item) => (isJsonObject(item) ? withoutDirective(item) : item));
}

/** The patch's items come first. In a list with two keys, such as ports with protocols, only its new items do. */
function mergeItems(old: Json[], patch: Json[], schema: MergeSchema, path: string): Json[] {
  const [key = '', second] = schema.keys ?? [];
  const keepsOrder = second !== undefined && [...old, ...patch].some((item) => valueAt(item, second) !== undefined);
  const first: Json[] = [];
  let rest = old;
  for (const [index, item] of patch.entries()) {
    if (isListDirective(item)) continue;
    if (!isJsonObject(item) || (item[key] ?? null) === null)
      throw new InputError(`${path}[${index}] needs ${key}, which the list is merged by`);
    const matches = matchesOf(item, rest, key, second);
    // Of two items with one key, the last is the one that counts in a Pod.
    const match = matches.at(-1);
    const merged = mergeMap(match ?? {}, item, schema, `${path}[${index}]`);
    const inPlace = merged && match && keepsOrder ? [merged] : [];
    if (merged && inPlace.length === 0) first.push(merged);
    rest = rest.flatMap((one) => (one === match ? inPlace : matches.includes(one as JsonObject) ? [] : [one]));
  }
  return [...first, ...rest];
}

/** An item that leaves out the second key matches the default, or else the first item that has its first key. */
function matchesOf(item: JsonObject, list: Json[], key: string, second: string | undefined): JsonObject[] {
  const candidates = list.filter(isJsonObject).filter((one) => scalarText(one[key]) === scalarText(item[key]));
  if (second === undefined) return candidates;
  const secondOf = (one: JsonObject): Json | undefined => one[second] ?? (second === 'protocol' ? 'TCP' : undefined);
  const exact = candidates.filter((one) => secondOf(one) === secondOf(item));
  return exact.length > 0 || item[second] !== undefined ? exact : candidates.slice(0, 1);
}

function directiveOf(patch: Json | undefined, path: string): Directive {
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

function shapeOf(value: Json): string {
  if (Array.isArray(value)) return 'a list';
  return isJsonObject(value) ? 'a map' : 'a single value';
}
