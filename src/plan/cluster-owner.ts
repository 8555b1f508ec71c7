import { Annotation } from '../api/names.js';
import { keyOf, relativeName, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { InstallRecord } from '../api/record.js';

/** A Conflict if one of the records in an API server belongs to another Cluster, which still exists. */
export function ownerConflict(
  { metadata }: KubeObject,
  records: readonly Pick<InstallRecord, 'cluster'>[],
  exists: (cluster: NamespacedName) => boolean,
): Problem | undefined {
  const replaced = metadata.annotations?.[Annotation.replaces]?.trim();
  const isOther = (owner: NamespacedName): boolean =>
    ![keyOf(metadata), replaced].includes(keyOf(owner)) && relativeName(owner, metadata.namespace) !== replaced;
  const owner = records.flatMap(({ cluster }) => cluster ?? []).find((one) => isOther(one) && exists(one));
  if (!owner) return undefined;
  const name = relativeName(owner, metadata.namespace);
  return {
    reason: 'Conflict',
    message:
      `The kubeconfig leads to the API server of Cluster ${name}, so nothing is written or deleted there. ` +
      `Correct Secret ${metadata.name}-kubeconfig. Or, to take its add-ons from ${name}, annotate this Cluster ${Annotation.replaces}=${name}`,
  };
}

/** For an API server without the record that the binding has seen there. It may be another one. */
export function noRecord({ metadata }: KubeObject): string {
  return `The API server has no record of the set, though it had. Unless the cluster was rebuilt, check Secret ${metadata.name}-kubeconfig`;
}
