// The online diff: finds the sets and clusters that the files bear on, and runs a ClusterDiff on each cluster.
import type { Binding } from '../../api/binding.js';
import { providerGroupOf, type Cluster } from '../../api/cluster.js';
import { compareVersions, versionsOfControlPlane, withV } from '../../api/kubernetes-versions.js';
import { isLive, keyOf, nameOf, type DataObject, type NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { pairKey, type FleetIndex, type Pair } from '../../fleet/fleet-index.js';
import { isWanted } from '../../fleet/pairing.js';
import { isFoundationSet } from '../../fleet/roles.js';
import type { KubeClient } from '../../kube/client.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../../kube/paths.js';
import { sameJson, stringAt, valueAt } from '../../lib/json.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import type { Clock } from '../../runtime/timings.js';
import { toClusterProblem } from '../../sync/open.js';
import { findDepartures } from '../../sync/prune/departures.js';
import { guardUninstalls, type GuardResult } from '../../sync/prune/uninstall-guard.js';
import { bindingId } from '../../sync/prune/uninstall-verdict.js';
import { connectReadOnly } from '../../workspace/connect.js';
import { buildFleetIndex } from '../../workspace/fleet-objects.js';
import type { Proposal } from '../../workspace/proposal.js';
import type { Workspace } from '../../workspace/workspace.js';
import { forEachCluster, type QueueOptions } from '../shared/each-cluster.js';
import { isOnlyInFiles } from '../shared/selection.js';
import { affectedPairs } from './affected.js';
import { ClusterDiff, type ClusterDiffOptions } from './cluster-diff.js';
import { ForeseenRollouts } from './foreseen-rollouts.js';
import { inTwoParts, withLaterDeletions } from './parts.js';
import { emptyDiff, summarizeSet, withWindowProblem, type PairDiff, type SetDiff } from './results.js';
import { describeUngated } from './ungated.js';

export interface DiffOptions extends QueueOptions {
  chooses: (cluster: Cluster) => boolean;
  showSecrets: boolean;
  clock: Clock;
}

interface FleetDiffOptions extends DiffOptions {
  client: KubeClient;
  /** The deleted sets whose files were removed. */
  removed: NamespacedName[];
}

/** Runs the dry runs on the chosen clusters. */
type Comparison = (
  chosen: (cluster: Cluster) => boolean,
  assignments?: ClusterDiffOptions['assignments'],
) => Promise<PairDiff[]>;

/** What the files would do to each cluster that they bear on. Nothing is written. */
export async function diffFleet(workspace: Workspace, options: FleetDiffOptions): Promise<SetDiff[]> {
  const { client, removed, showSecrets, clock } = options;
  await workspace.inheritRoles();
  const { fleet, settings } = workspace;
  const before = buildFleetIndex(settings.live);
  const work = fleet.clusters
    .all()
    .filter(options.chooses)
    .map((cluster) => ({ cluster, pairs: affectedPairs(workspace, before, cluster) }))
    .filter(({ pairs }) => pairs.length > 0);
  const guards = new Map(fleet.sets.all().map((set) => [keyOf(set.metadata), foreseeGuard(fleet, set, clock())]));
  const uninstallAwaitsApproval = (set: ResourceSet, binding: Binding): boolean =>
    guards.get(keyOf(set.metadata))?.status.held?.includes(bindingId(binding)) ?? false;
  const compare: Comparison = async (chosen, assignments) => {
    const byCluster = await forEachCluster(
      work.filter(({ cluster }) => chosen(cluster)),
      options,
      ({ cluster, pairs }) =>
        diffCluster(workspace, client, cluster, pairs, { showSecrets, clock, uninstallAwaitsApproval, assignments }),
    );
    return byCluster.flat();
  };
  const rollouts = new ForeseenRollouts(workspace, client);
  const pairDiffs = await withGates(fleet, await compare(() => true), rollouts, compare);

  const readLive = (kind: string, name: NamespacedName): Promise<DataObject | undefined> =>
    client.get<DataObject>(pathOf(kind === 'Secret' ? SECRETS : CONFIG_MAPS, name));
  const diffSet = async (name: NamespacedName): Promise<SetDiff> => {
    const key = keyOf(name);
    const live = before.sets.get(name);
    const own = pairDiffs.filter(({ pair }) => keyOf(pair.set) === key);
    const diff = summarizeSet(name, guards.get(key)?.pending, withWindowProblem(fleet.sets.get(name), own));
    if (removed.map(keyOf).includes(key))
      return { ...diff, removed: { deletionPolicy: live?.spec.deletionPolicy ?? 'Orphan' } };
    const pace = describePace(fleet.sets.get(name), live, diff, rollouts);
    return { ...diff, pace, ungated: await describeUngated(workspace, fleet.sets.get(name), readLive) };
  };
  const names = [...settings.proposal.sets.map(nameOf), ...removed, ...pairDiffs.map(({ pair }) => pair.set)];
  const distinct = [...new Map(names.map((name) => [keyOf(name), name])).values()];
  return Promise.all(distinct.sort((a, b) => keyOf(a).localeCompare(keyOf(b))).map(diffSet));
}

/**
 * Marks the changes that wait for a rollout. A cluster that waits is compared once more, at the revision that it stays at,
 * since a change to its own inputs does not wait.
 */
async function withGates(
  fleet: FleetIndex,
  eventual: PairDiff[],
  rollouts: ForeseenRollouts,
  compare: Comparison,
): Promise<PairDiff[]> {
  for (const set of fleet.sets.all().filter(isLive)) {
    const own = eventual.filter(({ pair }) => keyOf(pair.set) === keyOf(set.metadata));
    if (own.length > 0) await rollouts.foresee(set, own);
  }
  const marked = new Map<PairDiff, PairDiff>();
  const gates = new Map<PairDiff, string>();
  for (const diff of eventual) {
    const { set, cluster, pairing } = fleet.lookUp(diff.pair);
    if (!set || !cluster || !isWanted(pairing) || diff.unreachable || !rollouts.of(set)) continue;
    const request = { set, cluster, binding: pairing.active, inventory: diff.inventory, track: UNTRACKED };
    const { frozen, waveOnTrial } = (await rollouts.assignments.of(request)) ?? {};
    const isHeld = frozen && (isProblem(frozen) || frozen.id !== rollouts.of(set)?.revision);
    if (isHeld) gates.set(diff, rollouts.describeGate(set, keyOf(cluster.metadata)));
    else if (waveOnTrial) marked.set(diff, withLaterDeletions(diff, `the wave ${waveOnTrial} has passed`));
  }
  const held = new Set([...gates.keys()].map(({ pair }) => keyOf(pair.cluster)));
  const immediate = await compare(({ metadata }) => held.has(keyOf(metadata)), rollouts.assignments);
  const byPair = new Map(immediate.map((diff) => [pairKey(diff.pair), diff]));
  for (const [diff, gate] of gates) marked.set(diff, inTwoParts(diff, byPair.get(pairKey(diff.pair)), gate));
  return eventual.map((diff) => marked.get(diff) ?? diff);
}

/** What the set's reconciler would decide about its uninstalls. `fleet` is as the files would leave it. */
function foreseeGuard(fleet: FleetIndex, set: ResourceSet, now: number): GuardResult | undefined {
  const { metadata, spec, status } = set;
  if (spec.deletionPolicy !== 'Delete') return undefined;
  return guardUninstalls({
    ...findDepartures(fleet, set),
    approved: new Set<string>(),
    isUnderWay: false,
    isRolloutPaused: false,
    now,
    setUid: metadata.uid,
    spec,
    before: status?.deletions,
    isFoundation: isFoundationSet(set),
  });
}

async function diffCluster(
  workspace: Workspace,
  client: KubeClient,
  cluster: Cluster,
  pairs: Pair[],
  options: ClusterDiffOptions,
): Promise<PairDiff[]> {
  const notCompared = (why: Pick<PairDiff, 'note' | 'unreachable'>): PairDiff[] =>
    pairs.map((pair) => ({ ...emptyDiff(pair), ...why }));
  if (isOnlyInFiles(cluster))
    return notCompared({ note: 'it does not exist yet. "outfitter render" shows what it would get' });
  const connection = await connectReadOnly(client, cluster, workspace.clock);
  if (isProblem(connection)) return notCompared({ unreachable: connection });
  try {
    const upgrade = await findUpgradeInFiles(workspace, cluster, connection);
    return await new ClusterDiff(workspace, connection, { ...options, upgrade }).run(pairs);
  } catch (error) {
    return notCompared({ unreachable: toClusterProblem(error, connection) });
  } finally {
    connection.close();
  }
}

/** How the change would reach the clusters, if a rollout has a say. `live` is the set as the server has it. */
function describePace(
  set: ResourceSet | undefined,
  live: ResourceSet | undefined,
  { groups }: SetDiff,
  rollouts: ForeseenRollouts,
): string | undefined {
  if (!set || groups.length === 0) return undefined;
  const { rollout, revision } = set.status ?? {};
  if (!set.spec.rollout) return rollout && 'The files take its rollout away, so all clusters get this at once';
  const id = rollouts.of(set)?.revision;
  const waves = rollouts.describeWaves(set);
  if (id !== revision && waves) return `Revision ${id} goes by the waves ${waves}`;
  if (id === revision && rollout && rollout.phase !== 'Complete')
    return `It has revision ${id} already, and its rollout is ${rollout.phase}. ${effectOnRollout(live, set)}`;
  return groups.some(({ after }) => after) ? undefined : 'This needs no waves, so all clusters get it at once';
}

function effectOnRollout(live: ResourceSet | undefined, proposed: ResourceSet): string {
  return sameJson(live?.spec.rollout, proposed.spec.rollout)
    ? 'Applying it again does not move that'
    : 'The files change spec.rollout, which counts at once and may release the clusters that wait';
}

/** The Kubernetes version that the files give a Cluster or its control plane, if that is newer than what it runs. */
async function findUpgradeInFiles(
  { parts, settings }: Workspace,
  cluster: Cluster,
  connection: Pick<Connection, 'version'>,
): Promise<string | undefined> {
  const target = versionInFiles(settings.proposal, cluster);
  if (!target) return undefined;
  const controlPlane = await parts.providers.read(cluster, 'controlPlane', UNTRACKED);
  const { running = connection.version } = versionsOfControlPlane(valueAt(controlPlane, 'object'));
  return compareVersions(target, running) > 0 ? withV(target) : undefined;
}

function versionInFiles(proposal: Proposal, { metadata, spec }: Cluster): string | undefined {
  const writtenCluster = proposal.clusters.find((written) => keyOf(written.metadata) === keyOf(metadata));
  const ref = spec?.controlPlaneRef;
  const writtenControlPlane =
    ref &&
    proposal.find(providerGroupOf(ref, 'controlPlane'), ref.kind, { namespace: metadata.namespace, name: ref.name });
  return writtenCluster?.spec?.topology?.version ?? stringAt(writtenControlPlane, 'spec', 'version');
}
