import { RELEASED_MANAGER } from '../api/names.js';
import type { KubeObject, ManagedFields } from '../api/object.js';
import { isNamespace, type ObjectId } from '../inventory/objects.js';
import type { KubeClient } from '../kube/client.js';
import { retryOnConflict } from '../kube/conflicts.js';
import { handedTo } from '../kube/managed-fields.js';
import { locate, refusalOnly, type ApplyContext } from './context.js';
import { inParallel } from './in-parallel.js';

export function setManagedFields(
  client: KubeClient,
  path: string,
  { metadata: { resourceVersion } }: KubeObject,
  managedFields: ManagedFields[],
): Promise<KubeObject> {
  return client.mergePatch(path, { metadata: { resourceVersion, managedFields } }, { metadata: 'object' });
}

/**
 * Takes the set's name off objects that stay; an empty apply would wipe them. An object that refuses is left as it is,
 * since a later owner takes the fields over under either name. Nobody takes over a Namespace's, so those keep theirs.
 */
export async function releaseObjects(
  { connection, manager }: ApplyContext,
  objects: readonly ObjectId[],
): Promise<void> {
  const { client } = connection;
  const release = async (object: ObjectId): Promise<void> => {
    const path = await locate(connection, object);
    const live = path && (await client.get<KubeObject>(path, { metadata: 'object' }));
    const managedFields = live && handedTo(RELEASED_MANAGER, live.metadata, (other) => other === manager);
    if (managedFields) await setManagedFields(client, path, live, managedFields);
  };
  await inParallel(
    objects.filter((object) => !isNamespace(object)),
    (object) => retryOnConflict(() => release(object)).catch(refusalOnly),
  );
}
