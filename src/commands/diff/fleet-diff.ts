import PQueue from 'p-queue';
import type { Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import type { PendingApproval } from '../../api/deletion-guard.js';
import { GROUP } from '../../api/names.js';
import { keyOf, nameOf, relativeName, type KubeObject, type NamespacedName } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { isData, type ResourceSet } from '../../api/set.js';
import { pairKey, type FleetIndex, type Pair } from '../../fleet/fleet-index.js';
import { isWanted, staysOnCluster } from '../../fleet/pairing.js';
import { isFoundationSet } from '../../fleet/roles.js';
import type { KubeClient } from '../../kube/client.js';
import { canonicalJson, sameJson } from '../../lib/json.js';
import { count, namesOf } from '../../lib/text.js';
import { asUpgraded, upgradeInFiles } from '../../reports/as-upgraded.js';
import { groupedProblems, type ProblemGroup } from '../../reports/causes.js';
import type { FieldChange } from '../../reports/field-changes.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';
import { wavesOf } from '../../rollout/waves.js';
import { windowProblemOf } from '../../rollout/windows.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { clusterProblemOf } from '../../sync/open.js';
import { findDepartures } from '../../sync/prune/departures.js';
import { guardUninstalls, type GuardResult } from '../../sync/prune/uninstall-guard.js';
import { bindingId } from '../../sync/prune/uninstall-verdict.js';
import { connectReadOnly } from '../../workspace/connect.js';
import { indexOf } from '../../workspace/fleet-objects.js';
import type { Workspace } from '../../workspace/workspace.js';
import { ClusterDiff, type ClusterDiffOptions, type ObjectChange, type PairDiff } from './cluster-diff.js';

export interface DiffOptions {
  client: KubeClient;
  chooses: (cluster: Cluster) => boolean;
  showSecrets: boolean;
  concurrency: number;
  /** The deleted sets whose files were removed. */
  removed?: NamespacedName[];
  progress: (done: number, total: number) => void;
}

export interface SetDiff {
  namespace: string;
  name: string;
  /** The base checkout has the set and the files do not. Present only in a diff with a base. */
  removed?: { deletionPolicy: 'Orphan' | 'Delete' };
  /** In an offline diff, the changes to the set's own spec, without values, patches and templates. */
  spec?: FieldChange[];
  /** The same changes on each of the clusters. A cluster may be in several groups. */
  groups: { clusters: string[]; changes: ObjectChange[] }[];
  /** How the change would reach them, if a rollout has a say. */
  pace?: string;
  /** The deletions that would wait for an approval. Absent if none would. */
  holds?: ForeseenHold[];
  unchanged: string[];
  /** What delays or stops the change there: a pause, a pin, or a Cluster that is only in the files. */
  notes: { cluster: string; note: string }[];
  /** The set cannot be applied there. */
  problems: ProblemGroup[];
  /** Nothing is known of these. */
  unreachable: ProblemGroup[];
}

type Cause = Pick<Problem, 'message'> & { reason: Problem['reason'] | 'NotCompared' };

export type Outcome = PairDiff & { unreachable?: Cause };

/** A deletion that would wait for an approval. */
export interface ForeseenHold {
  action: 'Uninstall' | 'Prune';
  message: string;
}

/** What the files would do to each cluster that they bear on. It writes nothing. */
export async function diffFleet(workspace: Workspace, options: DiffOptions): Promise<SetDiff[]> {
  await workspace.inheritRoles();
  const before = indexOf(workspace.settings.live);
  const work = workspace.fleet.clusters
    .all()
    .filter(options.chooses)
    .map((cluster) => ({ cluster, pairs: concerned(workspace, before, cluster) }))
    .filter(({ pairs }) => pairs.length > 0);
  const guarded = new Map(
    workspace.fleet.sets.all().map((set) => [keyOf(set.metadata), guardOf(workspace.fleet, set)]),
  );
  const isUninstallHeld = (set: ResourceSet, binding: Binding): boolean =>
    guarded.get(keyOf(set.metadata))?.status.held?.includes(bindingId(binding)) ?? false;
  let done = 0;
  const queue = new PQueue({ concurrency: options.concurrency });
  queue.on('completed', () => options.progress(++done, work.length));
  const comparing = work.map(({ cluster, pairs }) =>
    queue.add(() => diffCluster(workspace, cluster, pairs, { ...options, isUninstallHeld })),
  );
  const outcomes = (await Promise.all(comparing)).flat();
  const { removed = [] } = options;
  const names = [...workspace.settings.proposal.sets.map(nameOf), ...removed, ...outcomes.map(({ pair }) => pair.set)];
  const sets = [...new Map(names.map((name) => [keyOf(name), name]))].sort(([a], [b]) => a.localeCompare(b));
  const diffs = sets.map(async ([key, set]) => {
    const own = outcomes.filter(({ pair }) => keyOf(pair.set) === key);
    const diff = summarize(set, guarded.get(key)?.pending, withWindowProblem(workspace.fleet.sets.get(set), own));
    if (removed.some((name) => keyOf(name) === key))
      return { ...diff, removed: { deletionPolicy: before.sets.get(set)?.spec.deletionPolicy ?? 'Orphan' } };
    const replaces = own.some((outcome) => outcome.replaces);
    const pace = diff.groups.length > 0 ? await paceOf(workspace, diff, before.sets.get(set), replaces) : undefined;
    return { ...diff, pace };
  });
  return Promise.all(diffs);
}

async function paceOf(
  { fleet, parts }: Workspace,
  name: NamespacedName,
  live: ResourceSet | undefined,
  replaces: boolean,
): Promise<string | undefined> {
  const set = fleet.sets.get(name);
  const { rollout, revision } = set?.status ?? {};
  if (!set?.spec.rollout) return rollout && 'The files take its rollout away, so all clusters get this at once';
  const { id } = await parts.revisions.read(set, UNTRACKED);
  if (id === revision && rollout && rollout.phase !== 'Complete') {
    const effect = sameJson(live?.spec.rollout, set.spec.rollout)
      ? 'Applying it again does not move that'
      : 'The files change spec.rollout, which counts at once and may release the clusters that wait';
    return `It has revision ${id} already, and its rollout is ${rollout.phase}. ${effect}`;
  }
  const members = fleet.membersOf(name);
  const isInstalled = members.some(({ binding }) => binding?.status?.appliedRevision);
  const isFirst = !rollout?.lastGoodRevision && !isInstalled && !replaces;
  if (isFirst || id === revision || id === rollout?.lastGoodRevision)
    return 'This needs no waves, so all clusters get it at once';
  const waves = wavesOf({ spec: { ...set.spec, rollout: set.spec.rollout }, members });
  return `Revision ${id} goes by the waves ${waves.map((wave) => `${wave.name} (${wave.members.length})`).join(', ')}`;
}

/** The pairs that are wanted before or after, and have an input among the files. */
function concerned(workspace: Workspace, before: FleetIndex, cluster: Cluster): Pair[] {
  const { fleet } = workspace;
  const { proposal } = workspace.settings;
  const isWritten = (object: KubeObject | undefined, group = GROUP): boolean =>
    object !== undefined && proposal.find(group, object.kind, object.metadata) !== undefined;
  const old = before.clusters.get(cluster.metadata);
  const pairs = new Map(
    [...fleet.pairsOfCluster(cluster), ...(old ? before.pairsOfCluster(old) : [])].map((pair) => [pairKey(pair), pair]),
  );
  return [...pairs.values()].filter((pair) => {
    const view = fleet.view(pair);
    const earlier = before.pairing(pair);
    const is = isWanted(fleet.pairingOf(view));
    // An uninstall that is held already stays so unless the files undo it.
    const was = isWanted(earlier) || (staysOnCluster(earlier) && isWritten(view.set));
    if (!view.set || was !== is) return view.set !== undefined;
    return (
      is &&
      (isWritten(cluster, 'cluster.x-k8s.io') ||
        [view.set, ...view.bindings].some((one) => isWritten(one)) ||
        readsFiles(workspace, view.set, cluster))
    );
  });
}

function readsFiles(
  { catalogs, checkouts, settings: { proposal } }: Workspace,
  { metadata: { namespace }, spec }: ResourceSet,
  cluster: Cluster,
): boolean {
  const hasSource = spec.resources.some((entry) => {
    const { kind, name = '' } = SOURCE_KINDS[entry.kind].sourceRef(entry) ?? {};
    const source = { namespace, name };
    if (kind && !isData(entry) && checkouts.rootOf(namespace, { kind, name }) !== undefined) return true;
    if (kind !== 'AddonCatalog') return kind && proposal.find('', kind, source);
    return catalogs.folderOf(source) ?? proposal.find(GROUP, kind, source);
  });
  const hasValues = spec.valuesFrom?.some(({ kind, name, from }) => {
    const home = from === 'Set' ? namespace : cluster.metadata.namespace;
    return proposal
      .all('', kind)
      .some(({ metadata }) => metadata.namespace === home && (name.includes('{{') || metadata.name === name));
  });
  const refs = [cluster.spec?.infrastructureRef, cluster.spec?.controlPlaneRef];
  return (
    hasSource ||
    hasValues ||
    refs.some((ref) => ref && proposal.hasAny(ref.kind, { namespace: cluster.metadata.namespace, name: ref.name }))
  );
}

async function diffCluster(
  workspace: Workspace,
  cluster: Cluster,
  pairs: Pair[],
  options: DiffOptions & ClusterDiffOptions,
): Promise<Outcome[]> {
  const unknown = (more: Partial<Outcome>): Outcome[] =>
    pairs.map((pair) => ({ pair, changes: [], problems: [], ...more }));
  if (cluster.metadata.resourceVersion === '')
    return unknown({ note: 'it does not exist yet. "outfitter render" shows what it would get' });
  const connection = await connectReadOnly(options.client, cluster);
  if (isProblem(connection)) return unknown({ unreachable: connection });
  return upgradeInFiles(workspace, cluster, connection)
    .then((upgrade) => {
      const seen = upgrade ? asUpgraded(connection, upgrade) : connection;
      return new ClusterDiff(workspace, seen, { ...options, upgrade }).run(pairs);
    })
    .catch((error: unknown) => unknown({ unreachable: clusterProblemOf(error, connection) }))
    .finally(() => connection.close());
}

/** The API server accepts an invalid window, and its wave then gets no updates. */
export function withWindowProblem(set: ResourceSet | undefined, outcomes: Outcome[]): Outcome[] {
  const problem = windowProblemOf(set?.spec.rollout);
  return problem ? outcomes.map((one) => ({ ...one, problems: [...one.problems, problem] })) : outcomes;
}

/** A change is listed once, with all the clusters that get it. That separates what they share from what is their own. */
export function summarize(
  { namespace, name }: NamespacedName,
  uninstall: PendingApproval | undefined,
  unsorted: Outcome[],
): SetDiff {
  const outcomes = unsorted
    .map((one) => ({ ...one, cluster: relativeName(one.pair.cluster, namespace) }))
    .sort((a, b) => a.cluster.localeCompare(b.cluster, 'en', { numeric: true }));
  const byChange = new Map<string, { change: ObjectChange; clusters: string[] }>();
  for (const { cluster, changes } of outcomes) {
    for (const change of changes) {
      const known = byChange.get(canonicalJson(change)) ?? { change, clusters: [] };
      byChange.set(canonicalJson(change), known);
      known.clusters.push(cluster);
    }
  }
  const groups = new Map<string, SetDiff['groups'][number]>();
  for (const { change, clusters } of byChange.values()) {
    groups.set(clusters.join(), { clusters, changes: [...(groups.get(clusters.join())?.changes ?? []), change] });
  }
  const grouped = (pick: (outcome: Outcome) => Cause[]): ProblemGroup[] =>
    groupedProblems(
      outcomes.flatMap((one) => pick(one).map((problem) => ({ ...problem, cluster: one.cluster, set: name }))),
    );
  const holds = foreseenHolds(uninstall, outcomes);
  return {
    namespace,
    name,
    holds: holds.length > 0 ? holds : undefined,
    groups: [...groups.values()].sort((a, b) => b.clusters.length - a.clusters.length),
    unchanged: outcomes
      .filter((one) => one.changes.length + one.problems.length === 0 && !one.unreachable && !one.note)
      .map(({ cluster }) => cluster),
    notes: outcomes.flatMap(({ cluster, note }) => (note ? { cluster, note } : [])),
    problems: grouped(({ problems }) => problems),
    unreachable: grouped(({ unreachable }) => (unreachable ? [unreachable] : [])),
  };
}

/** What the set's reconciler would decide about its uninstalls. `fleet` is as the files would leave it. */
export function guardOf(fleet: FleetIndex, set: ResourceSet): GuardResult | undefined {
  if (set.spec.deletionPolicy !== 'Delete') return undefined;
  const { metadata, spec, status } = set;
  const atRest = { approved: new Set<string>(), isUnderWay: false, isRolloutPaused: false, now: Date.now() };
  const ofSet = { setUid: metadata.uid, spec, before: status?.deletions, isFoundation: isFoundationSet(set) };
  return guardUninstalls({ ...findDepartures(fleet, set), ...atRest, ...ofSet });
}

/** `prunes` has each cluster whose prune would be held, with the cause. */
export function foreseenHolds(
  uninstall: PendingApproval | undefined,
  prunes: readonly { cluster: string; held?: string }[],
): ForeseenHold[] {
  const held = [...new Set(prunes.flatMap((one) => one.held ?? []))].map((cause): ForeseenHold => {
    const clusters = prunes.filter((one) => one.held === cause).map(({ cluster }) => cluster);
    return {
      action: 'Prune',
      message: `On ${count(clusters.length, 'cluster')}, since ${cause}: ${namesOf(clusters)}`,
    };
  });
  return uninstall ? [{ action: 'Uninstall', message: uninstall.message }, ...held] : held;
}
