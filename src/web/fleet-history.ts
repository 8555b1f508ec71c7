import {
  collectHistory,
  groupAcrossClusters,
  type HistoryObjects,
  type HistoryScope,
  type SharedChange,
} from '../history/query.js';
import type { FleetChange, FleetHistory } from './protocol.js';

const MAX_CHANGES = 200;
const MAX_NAMES = 20;

/** What `outfitter history` prints, newest first. */
export function buildFleetHistory(objects: HistoryObjects, scope: HistoryScope): FleetHistory {
  const groups = groupAcrossClusters(collectHistory(objects, { ...scope, qualified: true }));
  return {
    changes: groups.slice(-MAX_CHANGES).reverse().map(toLine),
    omitted: Math.max(groups.length - MAX_CHANGES, 0),
  };
}

function toLine(group: SharedChange): FleetChange {
  const { cluster: _cluster, ...first } = group[0];
  return {
    ...first,
    time: group.at(-1)?.time ?? first.time,
    firstTime: first.firstTime ?? first.time,
    clusters: group.slice(0, MAX_NAMES).map(({ cluster }) => cluster),
    clusterCount: group.length,
  };
}
