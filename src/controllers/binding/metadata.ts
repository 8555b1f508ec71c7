// The name, labels, owner, finalizer and installation id that the controller gives a binding.
import { randomUUID } from 'node:crypto';
import { installationOf, type Binding } from '../../api/binding.js';
import { CLUSTER_GROUP, type Cluster } from '../../api/cluster.js';
import {
  Annotation,
  BINDING_KIND,
  FINALIZER,
  finalizersWithOurs,
  generatedBindingName,
  hasFinalizer,
  Label,
  labelValue,
} from '../../api/names.js';
import { groupOf, ownerReferenceTo, type ObjectMeta } from '../../api/object.js';
import type { Pair } from '../../fleet/fleet-index.js';
import type { NewObject } from '../object-client.js';

/** The binding to create for a selected cluster. `earlier` has the pair's other bindings. */
export function generatedBinding(pair: Pair, cluster: Cluster, earlier: readonly Binding[]): NewObject {
  return {
    apiVersion: BINDING_KIND.apiVersion,
    kind: BINDING_KIND.kind,
    metadata: {
      name: generatedBindingName(pair.cluster.name, pair.set),
      labels: { ...labelsFor(pair), [Label.generated]: 'true' },
      annotations: installationAnnotation(earlier),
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

/**
 * The metadata of a binding in use. The set is not an owner, since clusterctl moves an object only with all its owners.
 */
export function metadataInUse(
  binding: Binding,
  pair: Pair,
  cluster: Cluster,
  earlier: readonly Binding[],
): Partial<ObjectMeta> {
  const { labels, annotations, ownerReferences = [] } = binding.metadata;
  const otherOwners = ownerReferences.filter(
    ({ apiVersion, kind }) => kind !== 'Cluster' || groupOf(apiVersion) !== CLUSTER_GROUP,
  );
  const isOwned = ownerReferences.some(
    ({ uid, apiVersion }) => uid === cluster.metadata.uid && apiVersion === cluster.apiVersion,
  );
  const metadata = {
    labels: { ...labels, ...labelsFor(pair) },
    ownerReferences: isOwned ? ownerReferences : [...otherOwners, ownerReferenceTo(cluster)],
    finalizers: finalizersWithOurs(binding),
  };
  const installation = hasFinalizer(binding) ? undefined : installationAnnotation(earlier);
  return installation ? { ...metadata, annotations: { ...annotations, ...installation } } : metadata;
}

/**
 * The installation id lasts for as long as some binding joins the set and the cluster, and unlike a UID it outlasts a
 * move. A set that was unbound from a paused or unreachable cluster could not mark its inventory as orphaned. When the
 * set is bound again, the new id shows that the inventory is from before.
 */
function installationAnnotation(earlier: readonly Binding[]): Record<string, string> | undefined {
  const predecessor = earlier.find(hasFinalizer);
  const id = predecessor ? installationOf(predecessor) : randomUUID().slice(0, 8);
  return id === undefined ? undefined : { [Annotation.installation]: id };
}

function labelsFor({ cluster, set }: Pair): Record<string, string> {
  return { [Label.clusterName]: labelValue(cluster.name), [Label.setName]: labelValue(set.name) };
}
