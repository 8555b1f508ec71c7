// Copies of Outfitter's own Secrets, which are put back as they were. Nothing here reads what is in them.
import { ignoring } from '../../../../src/kube/errors.js';

export const isOutfitters = ({ metadata }) => metadata.name.startsWith('outfitter-');

/** What a backup tool keeps of these Secrets. They are in order of type and age, since their names differ from run to run. */
export function backUp(secrets) {
  const byType = secrets.toSorted(
    (a, b) => a.type.localeCompare(b.type) || a.metadata.resourceVersion - b.metadata.resourceVersion,
  );
  return byType.map(({ metadata: { name, namespace, labels, annotations, ownerReferences }, type, data }) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace, labels, annotations, ownerReferences },
    type,
    data,
  }));
}

/** Replaces each Secret, or creates it if it has gone. Secrets that were made since the backup stay. */
export async function restore(server, secrets) {
  for (const body of secrets) {
    const { name, namespace } = body.metadata;
    const replace = async () => server.client.request('PUT', await server.path('Secret', name, namespace), { body });
    const create = async () =>
      server.client.request('POST', await server.path('Secret', undefined, namespace), { body });
    // The controller may create or delete the Secret at the same moment.
    let restored;
    while (!restored) restored = (await replace().catch(ignoring(404, 409))) ?? (await create().catch(ignoring(409)));
  }
}
