import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import { keyOf } from '../api/object.js';
import { bindingsInScope, type HistoryScope } from '../history/query.js';
import type { FleetChange, History } from './protocol.js';

const MAX_CHANGES = 200;
const MAX_NAMES = 20;

/** The bindings' changes, with one line for a change that many clusters got. A cluster's own changes are never merged. */
export function fleetHistoryOf(bindings: readonly Binding[], scope: HistoryScope): History {
  const groups = new Map<string, FleetChange>();
  for (const binding of bindingsInScope(bindings, scope)) {
    const [cluster, set] = [keyOf(clusterOfBinding(binding)), keyOf(setOfBinding(binding))];
    const taken = new Set<string>();
    for (const change of (binding.status?.history ?? []).toReversed()) {
      if (Date.parse(change.time) < (scope.since ?? 0)) continue;
      const { reason, message, revision, previousRevision, versions, incomplete } = change;
      let key = JSON.stringify([set, reason, message, revision, previousRevision, versions, incomplete]);
      while (taken.has(key)) key += ' again';
      taken.add(key);
      const known = groups.get(key);
      const clusters = known?.clusters ?? [];
      if (clusters.length < MAX_NAMES) clusters.push(cluster);
      const latest = known && known.time > change.time ? known : change;
      const [mine, theirs] = [change.firstTime ?? change.time, known?.firstTime];
      const firstTime = theirs && theirs < mine ? theirs : mine;
      groups.set(key, { ...latest, firstTime, set, clusters, clusterCount: (known?.clusterCount ?? 0) + 1 });
    }
  }
  const changes = [...groups.values()].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  return { changes: changes.slice(0, MAX_CHANGES), omitted: Math.max(changes.length - MAX_CHANGES, 0) };
}
