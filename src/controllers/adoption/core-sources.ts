import type { CoreSet } from '../../api/core-set.js';
import { Label } from '../../api/names.js';
import type { KubeObject, NamespacedName } from '../../api/object.js';
import { isCoreOwner } from '../../fleet/adoption.js';
import type { KubeClient } from '../../kube/client.js';
import { conflictIfStale } from '../../kube/conflicts.js';
import { ignoring } from '../../kube/errors.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../../kube/paths.js';
import type { Sources } from '../sources.js';

/**
 * Core makes a set the owner of its sources, so that deleting the set deletes them. This class removes those owners.
 */
export class CoreSources {
  /** `onOwned` is told of each core set that some source has as its owner. */
  constructor(
    private readonly client: KubeClient,
    { secrets, configMaps }: Pick<Sources, 'secrets' | 'configMaps'>,
    onOwned: (core: NamespacedName) => void,
  ) {
    for (const { versions } of [secrets, configMaps]) {
      versions.onChange(({ after }) => {
        if (!after) return;
        const { namespace, ownerReferences = [] } = after.metadata;
        for (const { name } of ownerReferences.filter(isCoreOwner)) onOwned({ namespace, name });
      });
    }
  }

  /**
   * Removes the core set from its sources' owners. The server is asked, which also finds sources that it no longer
   * lists.
   */
  async disown({ metadata: { namespace, uid } }: CoreSet): Promise<void> {
    for (const type of [CONFIG_MAPS, SECRETS]) {
      const { items } = await this.client.list<KubeObject>(pathOf(type, { namespace }), { metadata: 'list' });
      for (const source of items) {
        const { metadata } = source;
        const ownerReferences = metadata.ownerReferences?.filter((owner) => owner.uid !== uid);
        if (ownerReferences?.length === metadata.ownerReferences?.length) continue;
        // It was the owner that made clusterctl move the source, so the label takes its place.
        const patch = { metadata: { ownerReferences, labels: { [Label.move]: '' } } };
        await this.client
          .patchIfUnchanged(pathOf(type, metadata), source, patch, { metadata: 'object' })
          .catch(ignoring(404))
          .catch(conflictIfStale);
      }
    }
  }
}
