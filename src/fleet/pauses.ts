import type { Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { Annotation } from '../api/names.js';
import { isAnnotated } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';

/** Why the pair is paused, if it is. A binding counts only if the set's `overrides` let it be suspended. */
export function whyPaused(
  objects: { set?: ResourceSet; cluster?: Cluster; binding?: Binding },
  overrides = objects.set?.spec.overrides,
): string | undefined {
  const { set, cluster } = objects;
  const binding = overrides?.suspend === false ? undefined : objects.binding;
  if (cluster?.spec?.paused || isAnnotated(cluster, Annotation.paused))
    return `Cluster ${cluster?.metadata.name} is paused`;
  return describeSuspension('ClusterResourceSet', set) ?? describeSuspension('AddonBinding', binding);
}

function describeSuspension(kind: string, object: ResourceSet | Binding | undefined): string | undefined {
  if (object?.spec.suspend) return `${kind} ${object.metadata.name} is suspended`;
  if (!isAnnotated(object, Annotation.paused)) return undefined;
  return `${kind} ${object?.metadata.name} has the annotation ${Annotation.paused}`;
}
