import jsonPatch from 'fast-json-patch';
import { isJsonObject, sameJson, valueAt } from './json.js';

export function stepsOf(pointer: string): string[] {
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
