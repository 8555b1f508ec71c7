// Which clusters are to lose a set, and why. The uninstall guard judges them together.
import { leavesObjectsBehind, type Binding } from '../../api/binding.js';
import type { Selectors } from '../../api/deletion-guard.js';
import { isLive, relativeName, type KubeObject } from '../../api/object.js';
import { admits, selects } from '../../api/selector.js';
import type { ResourceSet } from '../../api/set.js';
import type { FleetIndex, Pair } from '../../fleet/fleet-index.js';
import { isGenerated, isWanted } from '../../fleet/pairing.js';
import { whyPaused } from '../../fleet/pauses.js';
import { sameJson } from '../../lib/json.js';
import { bindingId, selectorsOf } from './uninstall-verdict.js';

/** A cluster that has the set and is to lose it. */
export interface Departure {
  /** The `bindingId` of the cluster's binding. */
  id: string;
  clusterName: string;
  labels?: Record<string, string>;
  paused: boolean;
  /** The cluster matches selectors from before an edit, so it leaves by that edit and not by a change of its labels. */
  bySelector: boolean;
  /** The set, or the cluster's written binding, is being deleted. */
  byDeletion?: boolean;
  /** What would be deleted there, if its binding has reported that. */
  objects?: string;
}

export interface Departures {
  departures: Departure[];
  /** How many clusters stay with the set, and how many of those match its selectors both before and after an edit. */
  staying: { all: number; selected: number };
}

/** The set's selectors as they are now, and as they were before the edits that are still being judged. */
interface SelectorHistory {
  current: Selectors;
  /** The latest selectors under which no cluster was leaving. They are absent if the set's status has been lost. */
  settled?: Selectors;
  earlier: Selectors[];
}

/** How selectors apply to one cluster. */
interface ClusterMatcher {
  isAdmitted: (selectors: Selectors) => boolean;
  matches: (selectors: Selectors) => boolean;
}

/** The clusters that have the set: those that are to lose it, and counts of the rest. */
export function findDepartures(fleet: FleetIndex, set: ResourceSet): Departures {
  const history = selectorHistory(set);
  const departures: Departure[] = [];
  const staying = { all: 0, selected: 0 };
  for (const pair of fleet.boundPairsOfSet(set.metadata)) {
    const { cluster, pairing } = fleet.lookUp(pair, set);
    const labels = cluster?.metadata.labels;
    const matcher = matcherFor(pair, labels, fleet.namespaceOf(pair.cluster));
    if ('departing' in pairing) {
      const { departing } = pairing;
      if (leavesObjectsBehind(departing)) continue;
      const byDeletion = leavesByDeletion(set, departing);
      departures.push({
        id: bindingId(departing),
        clusterName: relativeName(pair.cluster, pair.set.namespace),
        labels,
        paused: whyPaused({ cluster, binding: departing }, set.spec.overrides) !== undefined,
        bySelector: !byDeletion && leavesByEdit(history, matcher),
        byDeletion,
        objects: departing.status?.heldUninstall?.objects,
      });
    } else if (isWanted(pairing)) {
      staying.all++;
      if (isUntouchedByEdit(history, matcher)) staying.selected++;
    }
  }
  return { departures, staying };
}

export function sortedIds(departures: readonly Departure[]): string[] {
  return departures.map(({ id }) => id).sort();
}

export function byClusterName(a: { clusterName: string }, b: { clusterName: string }): number {
  return a.clusterName < b.clusterName ? -1 : 1;
}

function selectorHistory({ spec, status }: ResourceSet): SelectorHistory {
  const { selectors: settled, edits = [] } = status?.deletions ?? {};
  const current = selectorsOf(spec);
  const otherEdits = edits.filter((edit) => !sameJson(edit, current));
  return { current, settled, earlier: [settled ?? current, ...otherEdits] };
}

function matcherFor(pair: Pair, labels: Departure['labels'], namespace: KubeObject | undefined): ClusterMatcher {
  const isAdmitted = ({ namespaceSelector }: Selectors): boolean =>
    pair.set.namespace === pair.cluster.namespace || admits(namespaceSelector, namespace?.metadata.labels);
  return { isAdmitted, matches: (selectors) => isAdmitted(selectors) && selects(selectors.clusterSelector, labels) };
}

/** Whether an edit of the set's selectors takes the set off the cluster. With the earlier selectors unknown, that is assumed. */
function leavesByEdit(
  { current, settled, earlier }: SelectorHistory,
  { isAdmitted, matches }: ClusterMatcher,
): boolean {
  if (!settled) return true;
  // A written binding needs no cluster selector, so its cluster leaves when its namespace is no longer admitted.
  const hasLostAdmission = (selectors: Selectors): boolean => isAdmitted(selectors) && !isAdmitted(current);
  return earlier.some((selectors) => matches(selectors) || hasLostAdmission(selectors));
}

/**
 * Whether the selectors choose a staying cluster both before and after an edit. A cluster that stays only by its written
 * binding must not make a mistyped cluster selector look like a narrower one.
 */
function isUntouchedByEdit({ current, settled }: SelectorHistory, { isAdmitted, matches }: ClusterMatcher): boolean {
  if (!settled) return matches(current);
  if (!isAdmitted(settled)) return false;
  return sameJson(settled.clusterSelector, current.clusterSelector) || (matches(settled) && matches(current));
}

/** Whether the cluster leaves because the set or a written binding is being deleted, and not by a selector or a label. */
function leavesByDeletion(set: ResourceSet, departing: Binding): boolean {
  return !isLive(set) || (!isLive(departing) && !isGenerated(departing));
}
