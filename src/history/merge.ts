// Joins what a cluster's AddonHistory has stored with what its bindings report. Its writer and its readers share this.
import { setOfBinding, type Binding } from '../api/binding.js';
import type { HistoryChange, SetHistory } from '../api/history.js';
import { keyOf } from '../api/object.js';
import { withinLimits } from './entries.js';

const MAX_CHANGES_OF_SET = 20;
/** A third of what an object may take. */
const MAX_BYTES = 500_000;

export function historiesIn(bindings: readonly Binding[]): SetHistory[] {
  return bindings.flatMap((binding) => {
    const changes = binding.status?.history;
    return changes?.length ? { ...setOfBinding(binding), changes } : [];
  });
}

/** One history for each set, sorted by set. Of a change that is in several, the one that was repeated last counts. */
export function mergeHistories(histories: readonly SetHistory[]): SetHistory[] {
  const bySet = new Map<string, SetHistory>();
  for (const history of histories) {
    const earlier = bySet.get(keyOf(history))?.changes ?? [];
    bySet.set(keyOf(history), { ...history, changes: mergeChanges(earlier, history.changes) });
  }
  return [...bySet.values()].sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
}

/** Times are in whole seconds, so the changes of one second stay in the order in which they are given. */
function mergeChanges(earlier: readonly HistoryChange[], later: readonly HistoryChange[]): HistoryChange[] {
  const updated = earlier.map(
    (change) => later.find((other) => isSameChange(other, change) && other.time >= change.time) ?? change,
  );
  const added = later.filter((change) => !earlier.some((other) => isSameChange(other, change)));
  return [...updated, ...added].sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

/** A change in several steps, or a repair that is repeated, gets a later time and more objects. */
function isSameChange(a: HistoryChange, b: HistoryChange): boolean {
  const beganTogether = (a.firstTime ?? a.time) === (b.firstTime ?? b.time);
  return beganTogether && a.reason === b.reason && a.revision === b.revision && a.message === b.message;
}

/** The histories without their oldest changes, so that they fit into one object. */
export function fitHistories(histories: readonly SetHistory[]): SetHistory[] {
  const limited = histories.map((history) => ({
    ...history,
    changes: withinLimits(history.changes, MAX_CHANGES_OF_SET),
  }));
  const newestFirst = limited.flatMap(({ changes }) => changes).sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const fitting = new Set<HistoryChange>();
  let bytes = 0;
  for (const change of newestFirst) {
    bytes += Buffer.byteLength(JSON.stringify(change));
    if (bytes <= MAX_BYTES) fitting.add(change);
  }
  return limited
    .map((history) => ({ ...history, changes: history.changes.filter((change) => fitting.has(change)) }))
    .filter(({ changes }) => changes.length > 0);
}
