// Preserves live values through an apply: ignored fields, values in use, and placeholders that a controller has filled.
import { isOutfitterManager, Label } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { ignoredPaths, type IgnoreRule } from '../../api/set.js';
import type { PlacedObject } from '../../inventory/objects.js';
import { findCounterpart, valueLike, valuePointers } from '../../inventory/values.js';
import {
  canonicalJson,
  isJsonObject,
  parseExactJson,
  setKey,
  splitPointer,
  valueAt,
  type Json,
  type JsonObject,
} from '../../lib/json.js';

/**
 * The body with the live value at each path, since leaving a field out of an apply would reset it. With a
 * `resourceVersion`, the apply fails rather than put back a value that has changed since.
 */
export function withLiveValues(body: string, live: Json, paths: readonly string[], resourceVersion?: string): string {
  const wanted = parseExactJson(body) as JsonObject;
  const { apiVersion, kind } = wanted;
  const name = valueAt(wanted, 'metadata', 'name');
  for (const path of paths) copyLive(wanted, live, splitPointer(path));
  // However wide a path is, the object stays the one that was rendered, and stays labelled for the watch.
  const { managedFields: _managedFields, uid: _uid, ...metadata } = wanted.metadata as JsonObject;
  const labels = { ...(metadata.labels as JsonObject | undefined), [Label.managed]: 'true' };
  return canonicalJson({ ...wanted, apiVersion, kind, metadata: { ...metadata, name, labels, resourceVersion } });
}

/** Copies the live value at a path into `wanted`. The step `*` stands for every item or key. */
function copyLive(wanted: Json | undefined, live: Json | undefined, [step, ...rest]: string[]): void {
  if (step === undefined) return;
  if (Array.isArray(wanted) && Array.isArray(live)) copyLiveItems(wanted, live, step, rest);
  else if (isJsonObject(wanted)) copyLiveKeys(wanted, live, step, rest);
}

function copyLiveItems(wanted: Json[], live: Json[], step: string, rest: string[]): void {
  for (const [index, item] of wanted.entries()) {
    if (step !== '*' && step !== `${index}`) continue;
    const counterpart = findCounterpart(item, index, live);
    // An item that is new in the source has no live values to preserve.
    if (counterpart === undefined) continue;
    if (rest.length > 0) copyLive(item, counterpart, rest);
    else wanted[index] = counterpart;
  }
}

function copyLiveKeys(wanted: JsonObject, live: Json | undefined, step: string, rest: string[]): void {
  const keys = step === '*' ? Object.keys(wanted) : [step];
  for (const key of keys) {
    const value = valueAt(live, key);
    if (rest.length > 0) copyLive(valueAt(wanted, key), value, rest);
    else if (value === undefined) delete wanted[key];
    else setKey(wanted, key, value);
  }
}

/** The JSON pointers at which a write preserves the live value. Without `live`, every pointer at which it might. */
export function pathsToPreserve(ignoreFields: IgnoreRule[], object: PlacedObject, live?: Json): string[] {
  return [
    ...allIgnoredPaths(ignoreFields, object),
    ...pointersInUse(object, live),
    ...filledPlaceholders(object, live),
  ];
}

/** The paths that the set ignores in the object, and those that came with the object itself. */
function allIgnoredPaths(ignoreFields: IgnoreRule[], object: PlacedObject): string[] {
  return [...ignoredPaths(ignoreFields, object), ...(object.ignored ?? [])];
}

/**
 * The pointers to the object's values in use. A value that someone has removed is not among them, so it is put back.
 */
function pointersInUse(object: PlacedObject, live: Json | undefined): string[] {
  if (object.renew) return [];
  const pointers = valuePointers(object);
  if (!live || pointers.length === 0) return pointers;
  const wanted = parseExactJson(object.body);
  return pointers.filter((pointer) => valueLike(wanted, live, pointer) !== undefined);
}

function filledPlaceholders({ placeholders = [] }: PlacedObject, live: Json | undefined): string[] {
  return placeholders.filter(({ field }) => !live || isSetByController(live, field)).map(({ pointer }) => pointer);
}

/** Only a controller may fill a placeholder. What a person or another installer puts there is drift. */
function isSetByController(live: Json, field: string[]): boolean {
  const { managedFields = [] } = (live as unknown as KubeObject).metadata;
  const isController = (manager: string): boolean => !isOutfitterManager(manager) && !/^(kubectl|helm)\b/.test(manager);
  return managedFields.some(
    ({ manager = '', fieldsV1 }) => isController(manager) && valueAt(fieldsV1, ...field) !== undefined,
  );
}

/**
 * The pointers to the object's generated values that `ignoreFields` covers. Not even a change to the chart replaces
 * those.
 */
export function ignoredValuePointers(ignoreFields: IgnoreRule[], object: PlacedObject): string[] {
  const rules = allIgnoredPaths(ignoreFields, object).map(splitPointer);
  return valuePointers(object).filter((pointer) => {
    const steps = splitPointer(pointer);
    return rules.some((rule) => rule.every((step, index) => step === '*' || step === steps[index]));
  });
}
