import { isOutfitterManager, Label } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { ignoredPaths, type IgnoreRule } from '../../api/set.js';
import type { PlacedObject } from '../../inventory/objects.js';
import { counterpartOf, valueLike, valuePointers } from '../../inventory/values.js';
import {
  canonicalJson,
  isJsonObject,
  parseExactJson,
  setKey,
  stepsOf,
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
  for (const path of paths) copyLive(wanted, live, stepsOf(path));
  // However wide a path is, the object stays the one that was rendered, and stays labelled for the watch.
  const { managedFields: _managedFields, uid: _uid, ...metadata } = wanted.metadata as JsonObject;
  const labels = { ...(metadata.labels as JsonObject | undefined), [Label.managed]: 'true' };
  return canonicalJson({ ...wanted, apiVersion, kind, metadata: { ...metadata, name, labels, resourceVersion } });
}

function copyLive(wanted: Json | undefined, live: Json | undefined, [step, ...rest]: string[]): void {
  if (Array.isArray(wanted) && Array.isArray(live)) {
    wanted.forEach((item, index) => {
      if (step !== '*' && step !== `${index}`) return;
      const counterpart = counterpartOf(item, index, live);
      // An item that is new in the source has no live values to keep.
      if (counterpart === undefined) return;
      if (rest.length > 0) copyLive(item, counterpart, rest);
      else wanted[index] = counterpart;
    });
  } else if (isJsonObject(wanted) && step !== undefined) {
    for (const key of step === '*' ? Object.keys(wanted) : [step]) {
      const value = valueAt(live, key);
      if (rest.length > 0) copyLive(valueAt(wanted, key), value, rest);
      else if (value === undefined) delete wanted[key];
      else setKey(wanted, key, value);
    }
  }
}

/** The JSON pointers at which an object keeps its live value. Without `live`, those at which it may. */
export function pathsToPreserve(ignoreFields: IgnoreRule[], object: PlacedObject, live?: Json): string[] {
  // A value that someone has removed is put back.
  const inUse = (object.renew ? [] : valuePointers(object)).filter(
    (pointer) => !live || valueLike(parseExactJson(object.body), live, pointer) !== undefined,
  );
  const filled = (object.placeholders ?? []).flatMap(({ pointer, field }) =>
    !live || isSetByController(live, field) ? pointer : [],
  );
  return [...ignoredPaths(ignoreFields, object), ...(object.ignored ?? []), ...inUse, ...filled];
}

/** What a person or another installer puts in a placeholder is drift. */
function isSetByController(live: Json, field: string[]): boolean {
  return ((live as unknown as KubeObject).metadata.managedFields ?? []).some(
    ({ manager = '', fieldsV1 }) =>
      !isOutfitterManager(manager) && !/^(kubectl|helm)\b/.test(manager) && valueAt(fieldsV1, ...field) !== undefined,
  );
}

/** The pointers to the object's generated values that `ignoreFields` covers. Not even a change to the chart replaces those. */
export function ignoredValuePointers(ignoreFields: IgnoreRule[], object: PlacedObject): string[] {
  const rules = [...ignoredPaths(ignoreFields, object), ...(object.ignored ?? [])].map(stepsOf);
  return valuePointers(object).filter((pointer) =>
    rules.some((steps) => steps.every((step, at) => step === '*' || step === stepsOf(pointer)[at])),
  );
}
