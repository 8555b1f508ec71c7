import type { Binding } from '../api/binding.js';
import { CLUSTER_GROUP, type Cluster } from '../api/cluster.js';
import { BINDING_KIND } from '../api/kinds.js';
import { FINALIZER, generatedBindingName, Label, labelValue } from '../api/names.js';
import { groupOf, ownerReferenceTo, type ObjectMeta } from '../api/object.js';
import type { Pair } from './fleet-index.js';
import { finalizersWithOurs } from './own-objects.js';

export function generatedBinding(pair: Pair, cluster: Cluster): object {
  return {
    apiVersion: BINDING_KIND.apiVersion,
    kind: BINDING_KIND.kind,
    metadata: {
      name: generatedBindingName(pair.cluster.name, pair.set),
      labels: { ...labelsFor(pair), [Label.generated]: 'true' },
      ownerReferences: [ownerReferenceTo(cluster)],
      finalizers: [FINALIZER],
    },
    spec: {
      clusterName: pair.cluster.name,
      setName: pair.set.name,
      setNamespace: pair.set.namespace === pair.cluster.namespace ? undefined : pair.set.namespace,
    },
  };
}

/** What a binding in use must have. The set is no owner: an object moves only if all of its owners do. */
export function metadataInUse(binding: Binding, pair: Pair, cluster: Cluster): Partial<ObjectMeta> {
  const { labels, ownerReferences = [] } = binding.metadata;
  const others = ownerReferences.filter(
    ({ apiVersion, kind }) => kind !== 'Cluster' || groupOf(apiVersion) !== CLUSTER_GROUP,
  );
  const owned = ownerReferences.some(
    ({ uid, apiVersion }) => uid === cluster.metadata.uid && apiVersion === cluster.apiVersion,
  );
  return {
    labels: { ...labels, ...labelsFor(pair) },
    ownerReferences: owned ? ownerReferences : [...others, ownerReferenceTo(cluster)],
    finalizers: finalizersWithOurs(binding),
  };
}

function labelsFor({ cluster, set }: Pair): Record<string, string> {
  return { [Label.clusterName]: labelValue(cluster.name), [Label.setName]: labelValue(set.name) };
}
