import type { Binding } from '../api/binding.js';
import type { AddonCatalog } from '../api/catalog.js';
import type { Cluster } from '../api/cluster.js';
import { valueAt, type JsonObject } from '../api/json.js';
import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import { FleetIndex } from '../fleet/fleet-index.js';
import { Store } from '../kube/store.js';
import { findCondition } from '../api/conditions.js';
import { mergeValues } from '../render/template/context.js';
import type { Proposal } from './proposal.js';

/** A management cluster's objects at one moment. */
export interface FleetObjects {
  clusters: Cluster[];
  sets: ResourceSet[];
  bindings: Binding[];
  catalogs: AddonCatalog[];
  namespaces: KubeObject[];
}

export const NO_OBJECTS: FleetObjects = { clusters: [], sets: [], bindings: [], catalogs: [], namespaces: [] };

/** The controller's --fleet-namespace is not known here, so a `namespaceSelector` counts unless its set says otherwise. */
export function indexOf({ clusters, sets, bindings, namespaces }: FleetObjects): FleetIndex {
  const wide = sets.filter(
    ({ spec, status }) =>
      spec.namespaceSelector && findCondition(status?.conditions, 'Ready')?.reason !== 'NotFleetNamespace',
  );
  const homes = [
    ...clusters.map(({ metadata }) => ({ metadata: { name: metadata.namespace } }) as KubeObject),
    ...namespaces,
  ].map((home): KubeObject => {
    const labels = { ...home.metadata.labels, 'kubernetes.io/metadata.name': home.metadata.name };
    return { ...home, metadata: { ...home.metadata, namespace: '', labels } };
  });
  const stores = {
    clusters: new Store(clusters),
    sets: new Store(sets),
    bindings: new Store(bindings),
    namespaces: new Store(homes),
  };
  return new FleetIndex(stores, { fleetNamespaces: [...new Set(wide.map(({ metadata }) => metadata.namespace))] });
}

/** The objects as they would be once the files were applied, and those sets deleted. */
export function overlaid(
  live: FleetObjects,
  proposal: Proposal,
  deleted: readonly NamespacedName[] = [],
): FleetObjects {
  const sets = new Map(over(live.sets, proposal.sets).map((set) => [keyOf(set.metadata), set]));
  for (const name of deleted) {
    const set = sets.get(keyOf(name));
    if (!set) throw new Error(`there is no set ${name.name} in namespace ${name.namespace}`);
    sets.set(keyOf(name), { ...set, metadata: { ...set.metadata, deletionTimestamp: 'now' } });
  }
  return {
    // Controllers fill in much of a Cluster's spec.
    clusters: over(live.clusters, proposal.clusters, (a, b) =>
      mergeValues([a.spec as JsonObject, b.spec as JsonObject]),
    ),
    sets: [...sets.values()],
    bindings: over(live.bindings, proposal.bindings),
    catalogs: over(live.catalogs, proposal.catalogs),
    namespaces: over(live.namespaces, proposal.all('', 'Namespace')),
  };
}

function over<T extends KubeObject & { spec?: object }>(
  live: T[],
  proposed: T[],
  specOf = (_live: T, written: T): unknown => written.spec,
): T[] {
  const all = new Map(
    live.map((object) => [keyOf({ ...object.metadata, namespace: object.metadata.namespace || '' }), object]),
  );
  for (const written of proposed) {
    const before = all.get(keyOf(written.metadata));
    const labels = { ...(before && labelsOfOthers(before)), ...written.metadata.labels };
    const annotations = { ...before?.metadata.annotations, ...written.metadata.annotations };
    all.set(
      keyOf(written.metadata),
      before
        ? { ...before, metadata: { ...before.metadata, labels, annotations }, spec: specOf(before, written) }
        : written,
    );
  }
  return [...all.values()];
}

/** An apply removes the labels that an earlier one set, and leaves those from `kubectl label` or a controller. */
function labelsOfOthers({ metadata: { labels = {}, managedFields = [] } }: KubeObject): Record<string, string> {
  const applies = managedFields.filter(
    ({ manager, operation }) =>
      manager === 'kubectl-client-side-apply' || (operation === 'Apply' && !manager?.startsWith('capi')),
  );
  const isApplied = (key: string): boolean =>
    applies.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', 'f:labels', `f:${key}`));
  return Object.fromEntries(Object.entries(labels).filter(([key]) => !isApplied(key)));
}
