// What a diff finds, for one set on one cluster and summed up for each set. The online and the offline diff share it.
import type { PendingApproval } from '../../api/approvals.js';
import type { Inventory } from '../../api/inventory.js';
import { relativeName, type NamespacedName } from '../../api/object.js';
import type { Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { canonicalJson } from '../../lib/json.js';
import { count, listNames } from '../../lib/text.js';
import { groupProblems, type ProblemGroup } from '../../reports/causes.js';
import type { FieldChange } from '../../reports/field-changes.js';
import { checkWindows } from '../../rollout/windows.js';
import { importantFirst } from './order.js';

/** The keys are those of `-o json`. */
export interface ObjectChange {
  /** With `keep`, the object leaves the set and stays in the cluster. With `run`, the object is a hook. */
  action: 'create' | 'update' | 'recreate' | 'delete' | 'keep' | 'run';
  object: string;
  note?: string;
  fields?: FieldChange[];
  /** The controller would not make this change yet. The change awaits approval, or waits for what the note says. */
  held?: true;
  /** What the change waits for, as words that follow "after". Absent if it is made at once. */
  after?: string;
  /** A value that its chart has generated, such as a password, gets a new one. */
  replacesValues?: true;
}

/** Why a cluster has no result, or why a set fails on it. */
type DiffCause = Pick<Problem, 'message'> & { reason: Problem['reason'] | 'NotCompared' };

/** What would happen to one set on one cluster. */
export interface PairDiff {
  pair: Pair;
  changes: ObjectChange[];
  problems: Problem[];
  /** How the cluster changes its layers, and which versions go down. */
  moves?: string[];
  /** Why the prune would await approval, if it would. */
  approvalCause?: string;
  /** The set is new on the cluster, and would change what another set has installed. */
  replaces?: boolean;
  /** What the cluster has of the set. */
  inventory?: Inventory;
  /** What would delay the whole change. */
  note?: string;
  /** Why the cluster could not be compared. */
  unreachable?: DiffCause;
}

type ClusterResult = PairDiff & { cluster: string };

/** A deletion that would await approval. */
interface ForeseenApproval {
  action: 'Uninstall' | 'Prune';
  message: string;
}

/** Changes that are the same on each of the clusters. */
interface ChangeGroup extends Pick<ObjectChange, 'after'> {
  clusters: string[];
  changes: ObjectChange[];
}

/** What would happen to one set across the fleet. The keys are those of `-o json`. */
export interface SetDiff {
  namespace: string;
  name: string;
  /** The base checkout has the set and the files do not. Present only in a diff with a base. */
  removed?: { deletionPolicy: 'Orphan' | 'Delete' };
  /** In an offline diff, the changes to the set's own spec, without values, patches and templates. */
  spec?: FieldChange[];
  /** The clusters that change their layers or value files, or get a lower version. Absent if there are none. */
  moves?: { clusters: string[]; message: string }[];
  /** A sentence for each changed object of `valuesFrom` that a rollout has no say over. */
  ungated?: string[];
  /** A cluster may be in several groups. Those that are changed at once come first. */
  groups: ChangeGroup[];
  /** How the change would reach the clusters, if a rollout has a say. */
  pace?: string;
  /** The deletions that would await approval, or undefined if none would. */
  holds?: ForeseenApproval[];
  unchanged: string[];
  /** What delays or stops the change on a cluster: a pause, a pin, or a Cluster that is only in the files. */
  notes: { cluster: string; note: string }[];
  /** The clusters on which the set cannot be applied. */
  problems: ProblemGroup[];
  /** The clusters that could not be compared. */
  unreachable: ProblemGroup[];
}

export function emptyDiff(pair: Pair): PairDiff {
  return { pair, changes: [], problems: [] };
}

/** The API server accepts an invalid window, and its wave then gets no updates. */
export function withWindowProblem(set: ResourceSet | undefined, diffs: PairDiff[]): PairDiff[] {
  const problem = checkWindows(set?.spec.rollout);
  return problem ? diffs.map((diff) => ({ ...diff, problems: [...diff.problems, problem] })) : diffs;
}

/** Sums up one set's diffs. `uninstall` is the approval that the set's uninstalls would await. */
export function summarizeSet(
  { namespace, name }: NamespacedName,
  uninstall: PendingApproval | undefined,
  diffs: PairDiff[],
): SetDiff {
  const results = diffs
    .map((diff): ClusterResult => ({ ...diff, cluster: relativeName(diff.pair.cluster, namespace) }))
    .sort((a, b) => a.cluster.localeCompare(b.cluster, 'en', { numeric: true }));
  const groupCauses = (pick: (diff: PairDiff) => DiffCause[]): ProblemGroup[] =>
    groupProblems(
      results.flatMap((result) => pick(result).map((cause) => ({ ...cause, cluster: result.cluster, set: name }))),
    );
  const approvals = foreseePruneApprovals(results);
  if (uninstall) approvals.unshift({ action: 'Uninstall', message: uninstall.message });
  const notes: SetDiff['notes'] = [];
  for (const { cluster, note } of results) if (note) notes.push({ cluster, note });
  return {
    namespace,
    name,
    holds: approvals.length > 0 ? approvals : undefined,
    moves: groupMoves(results),
    groups: groupChanges(results),
    unchanged: results.filter(isUnchanged).map(({ cluster }) => cluster),
    notes,
    problems: groupCauses(({ problems }) => problems),
    unreachable: groupCauses(({ unreachable }) => (unreachable ? [unreachable] : [])),
  };
}

function groupMoves(results: ClusterResult[]): SetDiff['moves'] {
  const byMessage = new Map<string, string[]>();
  for (const { cluster, moves = [] } of results.filter((result) => result.moves?.length)) {
    const message = moves.join('; ');
    byMessage.set(message, [...(byMessage.get(message) ?? []), cluster]);
  }
  return byMessage.size > 0 ? [...byMessage].map(([message, clusters]) => ({ clusters, message })) : undefined;
}

function isUnchanged({ changes, problems, unreachable, note }: PairDiff): boolean {
  return changes.length === 0 && problems.length === 0 && !unreachable && !note;
}

/** Lists each change once, with all the clusters that get it. That separates what they share from what is their own. */
function groupChanges(results: ClusterResult[]): ChangeGroup[] {
  const byChange = new Map<string, { change: ObjectChange; clusters: string[] }>();
  for (const { cluster, changes } of results) {
    for (const change of changes) {
      const key = canonicalJson(change);
      const known = byChange.get(key) ?? { change, clusters: [] };
      byChange.set(key, known);
      known.clusters.push(cluster);
    }
  }
  const byClusters = new Map<string, ChangeGroup>();
  for (const { change, clusters } of byChange.values()) {
    const { after } = change;
    const key = `${clusters.join()} ${after}`;
    const group = byClusters.get(key) ?? { clusters, after, changes: [] };
    byClusters.set(key, group);
    group.changes.push(change);
  }
  // A later wave waits for all that an earlier one does, so its gate has the longer text.
  const waitOf = ({ after = '' }: ChangeGroup): number => after.length;
  return [...byClusters.values()]
    .map((group) => ({ ...group, changes: importantFirst(group.changes) }))
    .sort((a, b) => waitOf(a) - waitOf(b) || b.clusters.length - a.clusters.length);
}

function foreseePruneApprovals(results: ClusterResult[]): ForeseenApproval[] {
  const causes = new Set(results.map(({ approvalCause }) => approvalCause).filter((cause) => cause !== undefined));
  return [...causes].map((cause) => {
    const clusters = results.filter(({ approvalCause }) => approvalCause === cause).map(({ cluster }) => cluster);
    return {
      action: 'Prune',
      message: `On ${count(clusters.length, 'cluster')}, since ${cause}: ${listNames(clusters)}`,
    };
  });
}
