import jsonPatch from 'fast-json-patch';
import { isJsonObject, sameJson, valueAt } from '../api/json.js';
import type { KubeObject } from '../api/object.js';

/** Pointers to the fields in which two versions of an object differ, status and bookkeeping aside. No values. */
export function differingPaths(a: KubeObject, b: KubeObject): string[] {
  return compare(contentOf(a), contentOf(b), '');
}

function contentOf(object: KubeObject): object {
  const { managedFields: _fields, resourceVersion: _version, generation: _generation, ...metadata } = object.metadata;
  // The server counts a DaemonSet's templates in this annotation.
  const { 'deprecated.daemonset.template.generation': _count, ...annotations } = metadata.annotations ?? {};
  return { ...object, metadata: { ...metadata, annotations }, status: undefined };
}

function compare(a: unknown, b: unknown, path: string): string[] {
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length) {
    return a.flatMap((item, index) => compare(item, b[index], `${path}/${index}`));
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return sameJson(a, b) ? [] : [path];
  const keys = Object.keys({ ...a, ...b }).sort();
  return keys.flatMap((key) =>
    compare(valueAt(a, key), valueAt(b, key), `${path}/${jsonPatch.escapePathComponent(key)}`),
  );
}
