import { Annotation } from '../api/names.js';
import { keyOf, relativeName, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { Inventory } from '../api/inventory.js';

/** A Conflict if one of the inventories in an API server belongs to another Cluster, which still exists. */
export function ownerConflict(
  { metadata }: KubeObject,
  inventories: readonly Pick<Inventory, 'cluster'>[],
  exists: (cluster: NamespacedName) => boolean,
): Problem | undefined {
  const replaced = metadata.annotations?.[Annotation.replaces]?.trim();
  const isOther = (owner: NamespacedName): boolean =>
    ![keyOf(metadata), replaced].includes(keyOf(owner)) && relativeName(owner, metadata.namespace) !== replaced;
  const owner = inventories.flatMap(({ cluster }) => cluster ?? []).find((one) => isOther(one) && exists(one));
  if (!owner) return undefined;
  const name = relativeName(owner, metadata.namespace);
  return {
    reason: 'Conflict',
    message:
      `The kubeconfig leads to the API server of Cluster ${name}, so nothing is written or deleted there. ` +
      `Correct Secret ${metadata.name}-kubeconfig. Or, to take its add-ons from ${name}, annotate this Cluster ${Annotation.replaces}=${name}`,
  };
}

/** The inventory that the binding reported is gone, so the kubeconfig may lead to another API server. */
export function missingInventory({ metadata }: KubeObject): string {
  return `The API server has no inventory of the set, though it had. Unless the cluster was rebuilt, check Secret ${metadata.name}-kubeconfig`;
}
