import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import type { HistoryChange } from '../api/history.js';
import { keyOf } from '../api/object.js';
import { bindingsInScope, type HistoryScope } from '../history/query.js';
import type { FleetChange, FleetHistory } from './protocol.js';

const MAX_CHANGES = 200;
const MAX_NAMES = 20;

/**
 * The bindings' changes, with one line for a change that many clusters got. A cluster's own changes are never merged.
 */
export function mergeHistories(bindings: readonly Binding[], scope: HistoryScope): FleetHistory {
  const merged = new Map<string, FleetChange>();
  for (const binding of bindingsInScope(bindings, scope)) {
    const cluster = keyOf(clusterOfBinding(binding));
    const set = keyOf(setOfBinding(binding));
    for (const [key, change] of changesByKey(set, binding.status?.history ?? [], scope.since)) {
      merged.set(key, addCluster(merged.get(key), change, set, cluster));
    }
  }
  const changes = [...merged.values()].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  return { changes: changes.slice(0, MAX_CHANGES), omitted: Math.max(changes.length - MAX_CHANGES, 0) };
}

/**
 * One binding's changes, newest first, each under a key that the same change has on other clusters. A change that the
 * binding had several times gets a different key each time.
 */
function changesByKey(set: string, history: HistoryChange[], since = 0): Map<string, HistoryChange> {
  const changes = new Map<string, HistoryChange>();
  for (const change of history.toReversed()) {
    if (Date.parse(change.time) < since) continue;
    const { reason, message, revision, previousRevision, versions, incomplete } = change;
    let key = JSON.stringify([set, reason, message, revision, previousRevision, versions, incomplete]);
    while (changes.has(key)) key += ' again';
    changes.set(key, change);
  }
  return changes;
}

/** Adds one cluster's change to the line for that change, which has the latest's details and the earliest's time. */
function addCluster(line: FleetChange | undefined, change: HistoryChange, set: string, cluster: string): FleetChange {
  const ownFirstTime = change.firstTime ?? change.time;
  if (!line) return { ...change, firstTime: ownFirstTime, set, clusters: [cluster], clusterCount: 1 };
  const latest = line.time > change.time ? line : change;
  return {
    ...latest,
    firstTime: line.firstTime && line.firstTime < ownFirstTime ? line.firstTime : ownFirstTime,
    set,
    clusters: line.clusters.length < MAX_NAMES ? [...line.clusters, cluster] : line.clusters,
    clusterCount: line.clusterCount + 1,
  };
}
