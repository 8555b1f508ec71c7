import type { Binding } from '../api/binding.js';
import type { AddonCatalog } from '../api/catalog.js';
import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import type { AddonHistory } from '../api/history.js';
import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import type { LapsedLeases } from '../fleet/attendance.js';
import { FleetIndex } from '../fleet/fleet-index.js';
import { Store } from '../kube/store.js';
import { valueAt, type JsonObject } from '../lib/json.js';
import { mergeValues } from '../manifests/template/context.js';
import { UNINSTALL_GUARD } from '../sync/prune/uninstall-verdict.js';
import type { Proposal } from './proposal.js';

/** A management cluster's objects at one moment. */
export interface FleetObjects {
  clusters: Cluster[];
  sets: ResourceSet[];
  bindings: Binding[];
  catalogs: AddonCatalog[];
  namespaces: KubeObject[];
  /** Absent if they were not read. */
  histories?: AddonHistory[];
  /** Absent if the controllers' Leases were not looked at. */
  lapsedLeases?: LapsedLeases;
}

export const NO_OBJECTS: FleetObjects = { clusters: [], sets: [], bindings: [], catalogs: [], namespaces: [] };

/**
 * Indexes the objects as the controller does. A command cannot see the controller's --fleet-namespace, so it honours a
 * `namespaceSelector` unless the set's status rejects it.
 */
export function buildFleetIndex({ clusters, sets, bindings, namespaces, lapsedLeases }: FleetObjects): FleetIndex {
  const fleetWide = sets.filter(
    ({ spec, status }) =>
      spec.namespaceSelector && findCondition(status?.conditions, 'Ready')?.reason !== 'NotFleetNamespace',
  );
  // The user may lack the right to list Namespaces, so each Cluster's namespace gets a placeholder.
  const placeholders = clusters.map(({ metadata }) => ({ metadata: { name: metadata.namespace } }) as KubeObject);
  const allNamespaces = [...placeholders, ...namespaces].map(({ metadata, ...rest }): KubeObject => {
    const labels = { ...metadata.labels, 'kubernetes.io/metadata.name': metadata.name };
    return { ...rest, metadata: { ...metadata, namespace: '', labels } };
  });
  const stores = {
    clusters: new Store(clusters),
    sets: new Store(sets),
    bindings: new Store(bindings),
    namespaces: new Store(allNamespaces),
  };
  const fleet = new FleetIndex(
    stores,
    { fleetNamespaces: [...new Set(fleetWide.map(({ metadata }) => metadata.namespace))] },
    UNINSTALL_GUARD,
  );
  if (lapsedLeases) fleet.lapsedLeases = lapsedLeases;
  return fleet;
}

/** The objects as they would be after applying the proposal's files and deleting the sets in `deleted`. */
export function overlayProposal(
  live: FleetObjects,
  proposal: Proposal,
  deleted: readonly NamespacedName[] = [],
): FleetObjects {
  const sets = new Map(overlay(live.sets, proposal.sets).map((set) => [keyOf(set.metadata), set]));
  for (const name of deleted) {
    const set = sets.get(keyOf(name));
    if (!set) throw new Error(`there is no set ${name.name} in namespace ${name.namespace}`);
    sets.set(keyOf(name), { ...set, metadata: { ...set.metadata, deletionTimestamp: 'now' } });
  }
  // Controllers fill in much of a Cluster's spec, so it is merged rather than replaced.
  const mergedSpec = (stored: Cluster, written: Cluster): unknown =>
    mergeValues([stored.spec as JsonObject, written.spec as JsonObject]);
  return {
    clusters: overlay(live.clusters, proposal.clusters, mergedSpec),
    sets: [...sets.values()],
    bindings: overlay(live.bindings, proposal.bindings),
    catalogs: overlay(live.catalogs, proposal.catalogs),
    namespaces: overlay(live.namespaces, proposal.all('', 'Namespace')),
  };
}

/** The live objects with the proposed ones applied. `specAfterApply` gives the spec of an object that is in both. */
function overlay<T extends KubeObject & { spec?: object }>(
  live: T[],
  proposed: T[],
  specAfterApply = (_stored: T, written: T): unknown => written.spec,
): T[] {
  const objects = new Map(
    live.map((object) => [keyOf({ ...object.metadata, namespace: object.metadata.namespace || '' }), object]),
  );
  for (const written of proposed) {
    const key = keyOf(written.metadata);
    const stored = objects.get(key);
    if (!stored) {
      objects.set(key, written);
      continue;
    }
    const labels = { ...keysOfOthers(stored, 'labels'), ...written.metadata.labels };
    const annotations = { ...keysOfOthers(stored, 'annotations'), ...written.metadata.annotations };
    const metadata = { ...stored.metadata, labels, annotations };
    objects.set(key, { ...stored, metadata, spec: specAfterApply(stored, written) });
  }
  return [...objects.values()];
}

/** The labels or annotations that survive an apply: those from `kubectl label` or a controller, but not from an earlier apply. */
function keysOfOthers({ metadata }: KubeObject, field: 'labels' | 'annotations'): Record<string, string> {
  const { [field]: all = {}, managedFields = [] } = metadata;
  const applies = managedFields.filter(
    ({ manager, operation }) =>
      manager === 'kubectl-client-side-apply' || (operation === 'Apply' && !manager?.startsWith('capi')),
  );
  const isApplied = (key: string): boolean =>
    applies.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', `f:${field}`, `f:${key}`));
  return Object.fromEntries(Object.entries(all).filter(([key]) => !isApplied(key)));
}
