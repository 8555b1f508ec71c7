// The online diff: finds the sets and clusters that the files bear on, and runs a ClusterDiff on each cluster.
import type { Binding } from '../../api/binding.js';
import { CLUSTER_GROUP, providerGroupOf, type Cluster } from '../../api/cluster.js';
import { compareVersions, versionsOfControlPlane, withV } from '../../api/kubernetes-versions.js';
import { GROUP } from '../../api/names.js';
import { keyOf, nameOf, type DataObject, type KubeObject, type NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { isData, type ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { pairKey, type FleetIndex, type Pair } from '../../fleet/fleet-index.js';
import { isWanted, staysOnCluster } from '../../fleet/pairing.js';
import { isFoundationSet } from '../../fleet/roles.js';
import type { KubeClient } from '../../kube/client.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../../kube/paths.js';
import { sameJson, stringAt, valueAt } from '../../lib/json.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';
import { buildWaves } from '../../rollout/waves.js';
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
import { ClusterDiff, type ClusterDiffOptions } from './cluster-diff.js';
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
  const byCluster = await forEachCluster(work, options, ({ cluster, pairs }) =>
    diffCluster(workspace, client, cluster, pairs, { showSecrets, clock, uninstallAwaitsApproval }),
  );
  const pairDiffs = byCluster.flat();

  const readLive = (kind: string, name: NamespacedName): Promise<DataObject | undefined> =>
    client.get<DataObject>(pathOf(kind === 'Secret' ? SECRETS : CONFIG_MAPS, name));
  const diffSet = async (name: NamespacedName): Promise<SetDiff> => {
    const key = keyOf(name);
    const live = before.sets.get(name);
    const own = pairDiffs.filter(({ pair }) => keyOf(pair.set) === key);
    const diff = summarizeSet(name, guards.get(key)?.pending, withWindowProblem(fleet.sets.get(name), own));
    if (removed.map(keyOf).includes(key))
      return { ...diff, removed: { deletionPolicy: live?.spec.deletionPolicy ?? 'Orphan' } };
    const replaces = own.some((pairDiff) => pairDiff.replaces);
    const pace = diff.groups.length > 0 ? await describePace(workspace, name, live, replaces) : undefined;
    return { ...diff, pace, ungated: await describeUngated(workspace, fleet.sets.get(name), readLive) };
  };
  const names = [...settings.proposal.sets.map(nameOf), ...removed, ...pairDiffs.map(({ pair }) => pair.set)];
  const distinct = [...new Map(names.map((name) => [keyOf(name), name])).values()];
  return Promise.all(distinct.sort((a, b) => keyOf(a).localeCompare(keyOf(b))).map(diffSet));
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
async function describePace(
  { fleet, parts }: Workspace,
  name: NamespacedName,
  live: ResourceSet | undefined,
  replaces: boolean,
): Promise<string | undefined> {
  const set = fleet.sets.get(name);
  if (!set) return undefined;
  const { rollout, revision } = set.status ?? {};
  if (!set.spec.rollout) return rollout && 'The files take its rollout away, so all clusters get this at once';
  const { id } = await parts.revisions.read(set, UNTRACKED);
  if (id === revision && rollout && rollout.phase !== 'Complete')
    return `It has revision ${id} already, and its rollout is ${rollout.phase}. ${effectOnRollout(live, set)}`;

  const members = fleet.membersOf(name);
  const lastGood = rollout?.lastGoodRevision;
  const isInstalled = members.some(({ binding }) => binding?.status?.appliedRevision);
  const isFirstInstall = !lastGood && !isInstalled && !replaces;
  if (isFirstInstall || id === revision || id === lastGood)
    return 'This needs no waves, so all clusters get it at once';
  const waves = buildWaves({ spec: { ...set.spec, rollout: set.spec.rollout }, members });
  return `Revision ${id} goes by the waves ${waves.map((wave) => `${wave.name} (${wave.members.length})`).join(', ')}`;
}

function effectOnRollout(live: ResourceSet | undefined, proposed: ResourceSet): string {
  return sameJson(live?.spec.rollout, proposed.spec.rollout)
    ? 'Applying it again does not move that'
    : 'The files change spec.rollout, which counts at once and may release the clusters that wait';
}

/** The pairs that the files add or take away, and the wanted pairs that have an input among the files. */
function affectedPairs(workspace: Workspace, before: FleetIndex, cluster: Cluster): Pair[] {
  const old = before.clusters.get(cluster.metadata);
  const earlierPairs = old ? before.pairsOfCluster(old) : [];
  const pairs = new Map(
    [...workspace.fleet.pairsOfCluster(cluster), ...earlierPairs].map((pair) => [pairKey(pair), pair]),
  );
  return [...pairs.values()].filter((pair) => isAffected(workspace, before, cluster, pair));
}

function isAffected(workspace: Workspace, before: FleetIndex, cluster: Cluster, pair: Pair): boolean {
  const { fleet, settings } = workspace;
  const isInFiles = (object: KubeObject, group = GROUP): boolean =>
    settings.proposal.find(group, object.kind, object.metadata) !== undefined;
  const view = fleet.view(pair);
  const { set, bindings } = view;
  if (!set) return false;
  const earlier = before.pairing(pair);
  // An uninstall that is retained already stays so unless the files undo it.
  const wasWanted = isWanted(earlier) || (staysOnCluster(earlier) && isInFiles(set));
  if (!isWanted(fleet.pairingOf(view))) return wasWanted;
  if (!wasWanted) return true;
  return (
    isInFiles(cluster, CLUSTER_GROUP) ||
    [set, ...bindings].some((object) => isInFiles(object)) ||
    set.spec.resources.some((entry) => hasLocalSource(workspace, set.metadata.namespace, entry)) ||
    (set.spec.valueFiles ?? []).some(
      ({ sourceRef }) => workspace.checkouts.findRoot(set.metadata.namespace, sourceRef) !== undefined,
    ) ||
    hasValuesInFiles(settings.proposal, set, cluster) ||
    hasProviderInFiles(settings.proposal, cluster)
  );
}

function hasLocalSource(
  { catalogs, checkouts, settings: { proposal } }: Workspace,
  namespace: string,
  entry: ResourceSet['spec']['resources'][number],
): boolean {
  const { kind, name = '' } = SOURCE_KINDS[entry.kind].sourceRef(entry) ?? {};
  if (!kind) return false;
  if (!isData(entry) && checkouts.findRoot(namespace, { kind, name }) !== undefined) return true;
  const source = { namespace, name };
  if (kind !== 'AddonCatalog') return proposal.find('', kind, source) !== undefined;
  return catalogs.findFolder(source) !== undefined || proposal.find(GROUP, kind, source) !== undefined;
}

function hasValuesInFiles(proposal: Proposal, set: ResourceSet, cluster: Cluster): boolean {
  return (set.spec.valuesFrom ?? []).some(({ kind, name, from }) => {
    const { namespace } = from === 'Set' ? set.metadata : cluster.metadata;
    // A name that is a template may stand for any object of the kind.
    const mayBeMeant = (candidate: string): boolean => name.includes('{{') || candidate === name;
    return proposal.all('', kind).some(({ metadata }) => metadata.namespace === namespace && mayBeMeant(metadata.name));
  });
}

function hasProviderInFiles(proposal: Proposal, { metadata: { namespace }, spec }: Cluster): boolean {
  const refs = [spec?.infrastructureRef, spec?.controlPlaneRef];
  return refs.some((ref) => ref && proposal.hasAny(ref.kind, { namespace, name: ref.name }));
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
