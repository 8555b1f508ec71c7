// Reads the history of many bindings, for `outfitter history` and the web page.
import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import type { HistoryChange } from '../api/history.js';
import { BINDING_KIND } from '../api/names.js';
import { keyOf, relativeName, type NamespacedName } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { pathOf } from '../kube/paths.js';

export interface HistoryScope {
  /** The sets in this namespace, and any set on a cluster in it. The default is all namespaces. */
  namespace?: string;
  /** Sets and clusters are named as NAME or NAMESPACE/NAME. A missing or empty list means all of them. */
  sets?: readonly string[];
  clusters?: readonly string[];
  /** In epoch milliseconds. Earlier changes are left out. */
  since?: number;
}

/** One change that one set made to one cluster. */
export interface ClusterChange extends HistoryChange {
  cluster: string;
  set: string;
}

/** The changes that the bindings in scope have stored, oldest first. It needs no set and no Cluster. */
export function collectHistory(bindings: readonly Binding[], scope: HistoryScope): ClusterChange[] {
  const chosen = bindingsInScope(bindings, scope);
  const namespaces = new Set(
    chosen.flatMap((binding) => [binding.metadata.namespace, setOfBinding(binding).namespace]),
  );
  const displayName = (name: NamespacedName): string =>
    namespaces.size > 1 ? relativeName(name, scope.namespace ?? '') : name.name;
  const byName = new Intl.Collator('en', { numeric: true });
  return chosen
    .flatMap((binding) => {
      const names = { cluster: displayName(clusterOfBinding(binding)), set: displayName(setOfBinding(binding)) };
      return (binding.status?.history ?? []).map((change) => ({ ...names, ...change }));
    })
    .filter(({ time }) => Date.parse(time) >= (scope.since ?? 0))
    .sort(
      (a, b) =>
        Date.parse(a.time) - Date.parse(b.time) || byName.compare(a.cluster, b.cluster) || byName.compare(a.set, b.set),
    );
}

export function bindingsInScope(bindings: readonly Binding[], { namespace, sets, clusters }: HistoryScope): Binding[] {
  const isAmong = (names: readonly string[] | undefined, name: NamespacedName): boolean =>
    !names?.length || names.includes(name.name) || names.includes(keyOf(name));
  return bindings.filter((binding) => {
    const set = setOfBinding(binding);
    const cluster = clusterOfBinding(binding);
    const isHere = namespace === undefined || namespace === set.namespace || namespace === cluster.namespace;
    return isHere && isAmong(sets, set) && isAmong(clusters, cluster);
  });
}

/**
 * A fleet-wide set's bindings are in its clusters' namespaces, so all namespaces are listed. If that is refused, only
 * `namespaces` are.
 */
export async function listBindings(client: KubeClient, namespaces: readonly string[]): Promise<Binding[]> {
  const list = async (namespace?: string): Promise<Binding[]> =>
    (await client.list<Binding>(pathOf(BINDING_KIND, { namespace }))).items;
  return list().catch(async (error: unknown) => {
    if (hasCode(error, 404)) throw new Error(`Outfitter is not installed: the server has no ${BINDING_KIND.plural}`);
    if (!hasCode(error, 403) || namespaces.length === 0) throw error;
    return (await Promise.all([...new Set(namespaces)].map(list))).flat();
  });
}
