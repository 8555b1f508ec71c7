import { differences } from '../../api/json-pointers.js';
import type { KubeObject } from '../../api/object.js';

/** Pointers to the fields in which two versions of an object differ, status and bookkeeping aside. No values. */
export function differingPaths(a: KubeObject, b: KubeObject): string[] {
  return differences(contentOf(a), contentOf(b));
}

export function contentOf(object: KubeObject): object {
  const { managedFields: _fields, resourceVersion: _version, generation: _generation, ...metadata } = object.metadata;
  // The server counts a DaemonSet's templates in this annotation.
  const { 'deprecated.daemonset.template.generation': _count, ...annotations } = metadata.annotations ?? {};
  return { ...object, metadata: { ...metadata, annotations }, status: undefined };
}
