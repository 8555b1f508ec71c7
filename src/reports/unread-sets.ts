// A tenant can read the bindings of a fleet-wide set, but not the set.
import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import { findCondition } from '../api/conditions.js';
import { hasFinalizer } from '../api/names.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import type { FleetObjects } from '../workspace/fleet-objects.js';

export interface UnreadSet {
  set: NamespacedName;
  /** The binding in use on each cluster, by the Cluster's `namespace/name`. */
  bindings: Map<string, Binding>;
}

/** The sets of other namespaces that are known only from their bindings. */
export function findUnreadSets({ sets, bindings }: FleetObjects): UnreadSet[] {
  const readKeys = new Set(sets.map(({ metadata }) => keyOf(metadata)));
  const unread = new Map<string, UnreadSet>();
  for (const binding of bindings) {
    const set = setOfBinding(binding);
    const isGone = findCondition(binding.status?.conditions, 'Ready')?.reason === 'SetNotFound';
    if (isGone || readKeys.has(keyOf(set)) || set.namespace === binding.metadata.namespace) continue;
    const unreadSet = unread.get(keyOf(set)) ?? { set, bindings: new Map<string, Binding>() };
    unread.set(keyOf(set), unreadSet);
    const cluster = keyOf(clusterOfBinding(binding));
    // Of several bindings for one cluster, the one in use has the finalizer.
    if (hasFinalizer(binding) || !unreadSet.bindings.has(cluster)) unreadSet.bindings.set(cluster, binding);
  }
  return [...unread.values()];
}
