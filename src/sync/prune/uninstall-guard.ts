// Decides, for each cluster that is to lose a set, whether its uninstall awaits an approval, waits for its wave, or is
// allowed. The answer goes into the set's `status.deletions`, as the lists `held`, `waiting` and `allowed`. An uninstall
// is *cleared* once it needs no approval or has one, and from then on it waits at most for its wave.
import type { PendingApproval } from '../../api/approvals.js';
import { timestamp } from '../../api/conditions.js';
import type { DeletionGuard, DeletionsStatus, Selectors } from '../../api/deletion-guard.js';
import { resolveAmount, type LabelSelector } from '../../api/fields.js';
import { formatSelector } from '../../api/selector.js';
import { describeEntry, entriesOf, type SetSpec } from '../../api/set.js';
import { digestOf, sameJson } from '../../lib/json.js';
import { count, listNames } from '../../lib/text.js';
import { byClusterName, sortedIds, type Departure } from './departures.js';
import { selectorsOf } from './uninstall-verdict.js';
import { allowByWave, type UninstallWaveInput } from './uninstall-waves.js';

export interface GuardInput extends UninstallWaveInput {
  setUid: string;
  /** The set is a CNI or a cloud provider, or may be. */
  isFoundation?: boolean;
  /** The ids of the departures that a deleted CRD or namespace causes. Those orphan, so they need no approval. */
  cascading?: ReadonlySet<string>;
  /** The ids named by AddonApprovals that have not been used yet. */
  approved: ReadonlySet<string>;
  /** Clusters are still leaving, so the size of the change is not known yet. */
  isUnderWay: boolean;
}

export interface GuardResult {
  status: DeletionsStatus;
  pending?: PendingApproval;
  /** The approval that this result uses up. */
  used?: PendingApproval;
}

/** Whether some of the uninstalls need an approval, and whether they have it. */
type ApprovalState =
  /** No uninstall needs an approval. */
  | { state: 'NotNeeded' }
  /** These uninstalls await one approval, which covers them all. */
  | { state: 'Pending'; departures: Departure[]; approval: PendingApproval; since: string }
  /** An unused AddonApproval names that approval's id, so these uninstalls are cleared now. */
  | { state: 'Granted'; departures: Departure[]; approval: PendingApproval };

type RecentUninstalls = NonNullable<DeletionsStatus['recent']>;

/** `maxClusters` counts the uninstalls within this window. */
const WINDOW_MS = 10 * 60_000;
const MAX_EDITS = 20;
const MAX_LOSSES = 3;

export function guardUninstalls(input: GuardInput): GuardResult {
  if (input.spec.deletionPolicy !== 'Delete') return { status: {} };
  const { clearedEarlier, undecided } = splitByEarlierVerdict(input);
  const recent = findRecentUninstalls(input);

  const approval = decideApproval(input, undecided, recent);
  const clearedNow = clearWithoutApproval(input, undecided, approval);
  const approvedNow = approval.state === 'Granted' ? approval.departures : [];
  const { allowed, queue } = allowByWave(input, [...clearedEarlier, ...clearedNow, ...approvedNow]);

  return {
    status: {
      ...recordSelectors(input, allowed),
      ...recordPending(approval),
      allowed: nonEmpty([...allowed].sort()),
      ...queue,
      recent: nonEmpty(addToRecent(input, recent, clearedNow)),
    },
    pending: approval.state === 'Pending' ? approval.approval : undefined,
    used: approval.state === 'Granted' ? approval.approval : undefined,
  };
}

/** An uninstall that has been cleared once is not judged again. */
function splitByEarlierVerdict(input: GuardInput): { clearedEarlier: Departure[]; undecided: Departure[] } {
  const { before, departures } = input;
  const clearedIds = new Set([...(before?.waiting ?? []), ...(before?.allowed ?? [])]);
  return {
    clearedEarlier: departures.filter(({ id }) => clearedIds.has(id)),
    undecided: departures.filter(({ id }) => !clearedIds.has(id)),
  };
}

function findRecentUninstalls({ before, now }: GuardInput): RecentUninstalls {
  return (before?.recent ?? []).filter(({ time }) => now - Date.parse(time) < WINDOW_MS);
}

function decideApproval(input: GuardInput, undecided: Departure[], recent: RecentUninstalls): ApprovalState {
  const { before, now } = input;
  const guarded = undecided.filter((departure) => countsTowardLimit(input, departure) || departure.bySelector);
  const cause = checkSelectorEdit(input, guarded) ?? checkMaxClusters(input, guarded, recent);
  // The need for an approval never expires, or reverting a mistake cluster by cluster would uninstall from the last few.
  const pendingIds = new Set(before?.held);
  const departures = cause === undefined ? guarded.filter(({ id }) => pendingIds.has(id)) : guarded;
  if (departures.length === 0) return { state: 'NotNeeded' };

  const since = before?.heldSince ?? timestamp(new Date(now));
  const approval = describeApproval(input, departures, since, cause);
  if (input.approved.has(approval.id)) return { state: 'Granted', departures, approval };
  return { state: 'Pending', departures, approval, since };
}

/** While clusters are still leaving, the uninstalls that count toward the limit stay undecided. */
function clearWithoutApproval(input: GuardInput, undecided: Departure[], approval: ApprovalState): Departure[] {
  const needingApproval = new Set(approval.state === 'NotNeeded' ? [] : approval.departures);
  const isTooEarly = (departure: Departure): boolean => input.isUnderWay && countsTowardLimit(input, departure);
  return undecided.filter((departure) => !needingApproval.has(departure) && !isTooEarly(departure));
}

function addToRecent(input: GuardInput, recent: RecentUninstalls, clearedNow: Departure[]): RecentUninstalls {
  const clusters = clearedNow.filter((departure) => countsTowardLimit(input, departure)).length;
  return clusters > 0 ? [...recent, { time: timestamp(new Date(input.now)), clusters }] : recent;
}

function recordPending(approval: ApprovalState): Pick<DeletionsStatus, 'held' | 'heldSince'> {
  return approval.state === 'Pending' ? { held: sortedIds(approval.departures), heldSince: approval.since } : {};
}

/** The number or share of clusters that may lose the set within the window, if there is a limit. */
function effectiveMaxClusters({ spec, isFoundation }: GuardInput): DeletionGuard['maxClusters'] {
  return spec.deletionGuard?.maxClusters ?? (isFoundation ? 1 : undefined);
}

/** Deleting a set or a written binding is taken as meant, except for a CNI or a cloud provider. */
function countsTowardLimit(input: GuardInput, { id, byDeletion }: Departure): boolean {
  if (!byDeletion) return effectiveMaxClusters(input) !== undefined;
  return input.isFoundation === true && !input.cascading?.has(id);
}

/**
 * The current selectors count as settled once every uninstall that an edit has caused is allowed. Until then every edit
 * is remembered, since a cluster may have got the set under one edit, and lose it by the next.
 */
function recordSelectors(
  { spec, before = {}, departures }: GuardInput,
  allowed: ReadonlySet<string>,
): Pick<DeletionsStatus, 'selectors' | 'edits'> {
  const current = selectorsOf(spec);
  const areEditsDone = departures.every(({ id, bySelector }) => !bySelector || allowed.has(id));
  if (areEditsDone) return { selectors: current };
  const earlierEdits = (before.edits ?? []).filter((edit) => !sameJson(edit, current));
  return { selectors: before.selectors, edits: [...earlierEdits, current].slice(-MAX_EDITS) };
}

/** Says so if an edit leaves the selectors with none of several clusters. That needs an approval whatever the limit is. */
function checkSelectorEdit({ departures, staying }: GuardInput, guarded: Departure[]): string | undefined {
  const deselected = departures.filter(({ bySelector }) => bySelector);
  const takesAll = deselected.length >= 2 && staying.selected === 0;
  if (!takesAll || !guarded.some(({ bySelector }) => bySelector)) return undefined;
  return 'A selector edit takes the set off all of its clusters';
}

/** Why `maxClusters` does not let these uninstalls go ahead without an approval, if it does not. */
function checkMaxClusters(input: GuardInput, guarded: Departure[], recent: RecentUninstalls): string | undefined {
  const { spec, before, staying } = input;
  const max = effectiveMaxClusters(input);
  if (max === undefined) return undefined;
  const recentCount = recent.reduce((sum, { clusters }) => sum + clusters, 0);
  const leaving = guarded.length + recentCount;
  const limit = Math.max(Math.floor(resolveAmount(max, staying.all + leaving)), 1);
  if (leaving > limit) return describeLimit(spec, recentCount);

  // Without the status, these may be the rest of a change that awaited approval, or follow others that have just left.
  // With a limit of 100% no number is too many, so a lost status needs no approval.
  const isStatusLost = before?.selectors === undefined;
  if (isStatusLost && max !== '100%') return "The set's status was lost, so it is not known how many others have left";
  return undefined;
}

function describeLimit({ deletionGuard }: SetSpec, recentCount: number): string {
  const rule =
    deletionGuard?.maxClusters === undefined
      ? 'Only one cluster in ten minutes may lose a CNI or a cloud provider without an approval'
      : `deletionGuard.maxClusters is ${deletionGuard.maxClusters}`;
  return recentCount > 0 ? `${rule}, and ${count(recentCount, 'other')} left in the last ten minutes` : rule;
}

function describeApproval(
  { setUid, spec, before, departures, staying }: GuardInput,
  covered: Departure[],
  since: string,
  cause = 'It is what remains of a larger change that was held',
): PendingApproval {
  const names = listNames(covered.map(({ clusterName }) => clusterName).sort());
  const total = count(staying.all + departures.length, 'cluster');
  const stopsMatching = covered.length === 1 ? 'no longer matches' : 'no longer match';
  const change = covered.some(({ byDeletion }) => byDeletion) ? 'would lose the set' : stopsMatching;
  const edits = covered.some(({ bySelector }) => bySelector) ? describeSelectorEdits(before?.selectors, spec) : [];
  return {
    id: digestOf([setUid, since, sortedIds(covered)]).slice(0, 10),
    action: 'Uninstall',
    message: [`${covered.length} of ${total} ${change}: ${names}`, cause, describeLoss(spec, covered), ...edits].join(
      '. ',
    ),
  };
}

function describeSelectorEdits(before: Selectors | undefined, after: Selectors): string[] {
  const show = (selector: LabelSelector | undefined): string => (selector ? `"${formatSelector(selector)}"` : 'absent');
  return (['clusterSelector', 'namespaceSelector'] as const)
    .filter((field) => before && !sameJson(before[field], after[field]))
    .map(
      (field) =>
        `The ${field} was ${show(before?.[field])} and is now ${show(after[field])}. Putting it back keeps the objects`,
    );
}

/** Names the objects, once for the clusters that are alike. Until a binding has reported them, it names the entries that they come from. */
function describeLoss(spec: SetSpec, departures: Departure[]): string {
  const byObjects = new Map<string, string>();
  for (const { clusterName, objects } of departures.toSorted(byClusterName))
    if (objects !== undefined && !byObjects.has(objects))
      byObjects.set(objects, `On ${clusterName} it deletes up to ${objects}`);
  const losses = [...byObjects.values()];
  const more = losses.length > MAX_LOSSES ? '. Other clusters differ from these: see "outfitter diff"' : '';
  if (losses.length > 0) return losses.slice(0, MAX_LOSSES).join('. ') + more;
  return `It deletes the objects of ${listNames(entriesOf(spec).map(describeEntry))}`;
}

function nonEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}
