import type { CoreSet } from '../../api/core-set.js';
import { Label } from '../../api/names.js';
import type { KubeObject, NamespacedName } from '../../api/object.js';
import { isCoreOwner } from '../../fleet/adoption.js';
import type { KubeClient } from '../../kube/client.js';
import { conflictIfStale } from '../../kube/conflicts.js';
import { ignoring } from '../../kube/errors.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../../kube/paths.js';
import type { Sources } from '../sources.js';

/** Core makes a set the owner of its sources, so that deleting the set deletes them. This undoes that. */
export class CoreSources {
  /** `onOwned` is told of each core set that some source has as its owner. */
  constructor(
    private readonly client: KubeClient,
    { secrets, configMaps }: Pick<Sources, 'secrets' | 'configMaps'>,
    onOwned: (core: NamespacedName) => void,
  ) {
    for (const { versions } of [secrets, configMaps]) {
      versions.onChange(({ after }) => {
        for (const { name } of after?.metadata.ownerReferences?.filter(isCoreOwner) ?? []) {
          if (after) onOwned({ namespace: after.metadata.namespace, name });
        }
      });
    }
  }

  /** It asks the server, and also finds those that the set no longer lists. */
  async disown({ metadata: { namespace, uid } }: CoreSet): Promise<void> {
    for (const type of [CONFIG_MAPS, SECRETS]) {
      const { items } = await this.client.list<KubeObject>(pathOf(type, { namespace }), { metadata: 'list' });
      for (const source of items) {
        const { metadata } = source;
        const ownerReferences = metadata.ownerReferences?.filter((owner) => owner.uid !== uid);
        if (ownerReferences?.length === metadata.ownerReferences?.length) continue;
        // The owner is what made clusterctl move it.
        const patch = { metadata: { ownerReferences, labels: { [Label.move]: '' } } };
        await this.client
          .patchIfUnchanged(pathOf(type, metadata), source, patch, { metadata: 'object' })
          .catch(ignoring(404))
          .catch(conflictIfStale);
      }
    }
  }
}
