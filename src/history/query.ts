// Reads the history of a fleet, for `outfitter history` and the web view.
import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import type { AddonHistory, HistoryChange, SetHistory } from '../api/history.js';
import { keyOf, nameOf, relativeName, type NamespacedName } from '../api/object.js';
import { canonicalJson } from '../lib/json.js';
import { mergeHistories } from './merge.js';

export interface HistoryScope {
  /** The sets in this namespace, and any set on a cluster in it. The default is all namespaces. */
  namespace?: string;
  /** Sets and clusters are named as NAME or NAMESPACE/NAME. A missing or empty list means all of them. */
  sets?: readonly string[];
  clusters?: readonly string[];
  /** In epoch milliseconds. Earlier changes are left out. */
  since?: number;
  /** Name everything `namespace/name`, also where the name alone would do. */
  qualified?: boolean;
}

/** What a history is read from. It needs no set and no Cluster. */
export interface HistoryObjects {
  bindings: readonly Binding[];
  histories?: readonly AddonHistory[];
}

/** One change that one set made to one cluster. */
export interface ClusterChange extends HistoryChange {
  cluster: string;
  set: string;
}

/** The same change on one or more clusters, oldest first. */
export type SharedChange = [ClusterChange, ...ClusterChange[]];

interface PairHistory {
  cluster: NamespacedName;
  set: NamespacedName;
  changes: HistoryChange[];
}

/** The same change on several clusters is one, while no more than this lies between one and the next. */
const GROUP_GAP_MS = 10 * 60_000;

const compareNames = new Intl.Collator('en', { numeric: true }).compare;

/** Each set on each cluster in scope that has a binding or a history. */
export function listPairHistories({ bindings, histories = [] }: HistoryObjects, scope: HistoryScope): PairHistory[] {
  const byPair = new Map<string, { cluster: NamespacedName; parts: SetHistory[] }>();
  const add = (cluster: NamespacedName, part: SetHistory): void => {
    if (!isInScope(cluster, part, scope)) return;
    const key = `${keyOf(cluster)} ${keyOf(part)}`;
    byPair.set(key, { cluster, parts: [...(byPair.get(key)?.parts ?? []), part] });
  };
  for (const history of histories) for (const part of history.spec.sets) add(nameOf(history), part);
  for (const binding of bindings)
    add(clusterOfBinding(binding), { ...setOfBinding(binding), changes: binding.status?.history ?? [] });
  return [...byPair.values()].flatMap(({ cluster, parts }) =>
    mergeHistories(parts).map(({ changes, ...set }) => ({ cluster, set, changes })),
  );
}

function isInScope(cluster: NamespacedName, set: NamespacedName, { namespace, sets, clusters }: HistoryScope): boolean {
  const isAmong = (names: readonly string[] | undefined, name: NamespacedName): boolean =>
    !names?.length || names.includes(name.name) || names.includes(keyOf(name));
  const isHere = namespace === undefined || namespace === set.namespace || namespace === cluster.namespace;
  return isHere && isAmong(sets, set) && isAmong(clusters, cluster);
}

/** The changes in scope, oldest first. */
export function collectHistory(objects: HistoryObjects, scope: HistoryScope): ClusterChange[] {
  const pairs = listPairHistories(objects, scope);
  const namespaces = new Set(pairs.flatMap(({ cluster, set }) => [cluster.namespace, set.namespace]));
  const displayName = (name: NamespacedName): string => {
    if (scope.qualified) return keyOf(name);
    return namespaces.size > 1 ? relativeName(name, scope.namespace ?? '') : name.name;
  };
  return pairs
    .flatMap(({ cluster, set, changes }) =>
      changes.map((change) => ({ cluster: displayName(cluster), set: displayName(set), ...change })),
    )
    .filter(({ time }) => Date.parse(time) >= (scope.since ?? 0))
    .sort(
      (a, b) =>
        Date.parse(a.time) - Date.parse(b.time) || compareNames(a.cluster, b.cluster) || compareNames(a.set, b.set),
    );
}

/** Joins the changes that differ only in their cluster and their time. `changes` must be oldest first. */
export function groupAcrossClusters(changes: readonly ClusterChange[]): SharedChange[] {
  const groups: SharedChange[] = [];
  const latestByContent = new Map<string, { group: SharedChange; index: number; time: string }>();
  const latestIndexByCluster = new Map<string, number>();
  for (const change of changes) {
    const { cluster, time, firstTime: _firstTime, ...content } = change;
    const key = canonicalJson(content);
    const latest = latestByContent.get(key);
    const isSoonAfter = latest && Date.parse(time) - Date.parse(latest.time) <= GROUP_GAP_MS;
    // A change joins no group that is before its cluster's previous one, so each cluster's changes stay in order.
    if (isSoonAfter && latest.index > (latestIndexByCluster.get(cluster) ?? -1)) {
      latest.group.push(change);
      latest.time = time;
      latestIndexByCluster.set(cluster, latest.index);
    } else {
      const group: SharedChange = [change];
      latestByContent.set(key, { group, index: groups.length, time });
      latestIndexByCluster.set(cluster, groups.length);
      groups.push(group);
    }
  }
  return groups;
}
