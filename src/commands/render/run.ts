import type { Cluster } from '../../api/cluster.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { describeSelectorMismatch } from '../../api/selector.js';
import type { ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { isWanted } from '../../fleet/pairing.js';
import { messageOf } from '../../lib/text.js';
import { displayYaml } from '../../manifests/yaml/writer.js';
import { describeFinding, readFiles } from '../../workspace/files.js';
import { renderPreview, type Preview } from '../../workspace/preview.js';
import type { Proposal } from '../../workspace/proposal.js';
import type { Workspace } from '../../workspace/workspace.js';
import { asKubernetesList, printData } from '../shared/data-output.js';
import { noSetIn, openWorkspace, validProposal } from '../shared/inputs.js';
import { locate } from '../shared/locator.js';
import { answersTo, clusterFilter, isOnlyInFiles, requireClusters } from '../shared/selection.js';
import { harmless, print, startProgress, warn } from '../shared/terminal.js';
import type { RenderFlags } from './flags.js';

type ClusterPreview = Preview & { cluster: string };

/** A cluster, and the sets to render for it. */
interface ClusterWork {
  cluster: Cluster;
  pairs: Pair[];
}

export async function runRender(flags: RenderFlags): Promise<void> {
  const files = await readFiles(flags.filename, DEFAULT_LIMITS, undefined, flags.showSecrets);
  const proposal = validProposal(files, flags.namespace || 'default');
  if (!needsServer(proposal, flags)) return renderAndPrint(await openWorkspace(flags, proposal), flags);
  const { withManagement } = await import('../shared/server.js');
  let isConnected = false;
  try {
    await withManagement(flags, async (server) => {
      const workspace = await openWorkspace(flags, validProposal(files, server.namespace), server);
      isConnected = true;
      await renderAndPrint(workspace, flags);
    });
  } catch (error) {
    if (isConnected || flags.kubeconfig || flags.context) throw error;
    // The user did not ask for a server, so the error says what the files lack.
    if (proposal.clusters.length > 0) requireClusters(flags.cluster, proposal.clusters, 'in the files');
    throw new Error(`the files hold no Cluster, so the management cluster is needed, but: ${messageOf(error)}`);
  }
}

function needsServer({ clusters }: Proposal, flags: RenderFlags): boolean {
  if ((flags.kubeconfig ?? flags.context) || clusters.length === 0) return true;
  const isInFiles = (name: string): boolean => clusters.some(({ metadata }) => answersTo(metadata, name));
  return !(flags.cluster ?? []).every(isInFiles);
}

async function renderAndPrint(workspace: Workspace, flags: RenderFlags): Promise<void> {
  const work = chooseWork(workspace, flags);
  const progress = startProgress();
  const results: (ClusterPreview | Problem)[] = [];
  const notes = new Set<string>();
  for (const [index, clusterWork] of work.entries()) {
    if (work.length > 1) progress.show(`Rendering for cluster ${index + 1} of ${work.length}`);
    results.push(...(await renderForCluster(workspace, clusterWork, flags, (note) => notes.add(note))));
  }
  progress.end();
  for (const note of notes) warn(`note: ${note}`);

  const failures = results.filter(isProblem);
  // Print nothing if any part failed, so that a partial render is never piped to kubectl.
  if (failures.length > 0) throw new Error(failures.map(({ message }) => message).join('\n'));
  const previews = results.filter((result): result is ClusterPreview => !isProblem(result));
  if (flags.output === 'json')
    printData(asKubernetesList(previews.flatMap(({ objects }) => objects.map(({ object }) => object))), 'json');
  else print(previews.map(asYaml).join('') || '# The sets render no objects');
}

/** Throws, with the cause, if there is nothing to render. */
function chooseWork(workspace: Workspace, flags: RenderFlags): ClusterWork[] {
  const { fleet, settings } = workspace;
  requireClusters(flags.cluster, fleet.clusters.all(), 'in the files or on the management cluster');
  const setsInFiles = settings.proposal.sets.map(({ metadata }) => keyOf(metadata));
  const isChosen = ({ set }: Pair): boolean => {
    if (flags.set) return flags.set.includes(set.name);
    return setsInFiles.length === 0 || setsInFiles.includes(keyOf(set));
  };
  const clusters = fleet.clusters.all().filter(clusterFilter(flags));
  const work = clusters
    .map((cluster) => ({
      cluster,
      pairs: fleet.pairsOfCluster(cluster).filter((pair) => isChosen(pair) && isWanted(fleet.pairing(pair))),
    }))
    .filter(({ pairs }) => pairs.length > 0);
  if (work.length === 0) throw new Error(explainNothingToRender(workspace, clusters, flags));
  return work;
}

async function renderForCluster(
  workspace: Workspace,
  { cluster, pairs }: ClusterWork,
  flags: RenderFlags,
  note: (message: string) => void,
): Promise<(ClusterPreview | Problem)[]> {
  const connection = await tryToConnect(workspace, cluster, note);
  const options = { connection, note, kubernetesVersion: flags.kubernetesVersion, showSecrets: !!flags.showSecrets };
  const { name } = cluster.metadata;
  const rendering = pairs.map(async (pair): Promise<ClusterPreview | Problem> => {
    const view = workspace.fleet.view(pair);
    const { active } = workspace.fleet.pairingOf(view);
    const pin = active?.spec.revision;
    if (pin) note(`${name} is pinned to revision ${pin} of ${pair.set.name}. This is what it gets without the pin`);
    const result = await renderPreview(workspace, pair, options);
    if (!isProblem(result)) return { ...result, cluster: name };
    const located = view.set && locate(workspace, view.set, active, result);
    const message = located ? describeFinding(located) : result.message;
    return newProblem(result.reason, `${message} (set ${pair.set.name} on ${name})`);
  });
  return Promise.all(rendering).finally(() => connection?.close());
}

/** Without a connection, the render assumes which APIs the cluster serves. */
async function tryToConnect(
  workspace: Workspace,
  cluster: Cluster,
  note: (message: string) => void,
): Promise<Connection | undefined> {
  const { client } = workspace.settings;
  if (!client || isOnlyInFiles(cluster)) return undefined;
  const { connectReadOnly } = await import('../../workspace/connect.js');
  const connection = await connectReadOnly(client, cluster, workspace.clock);
  if (!isProblem(connection)) return connection;
  note(`The APIs of Cluster ${cluster.metadata.name} are assumed. ${connection.message}`);
  return undefined;
}

function explainNothingToRender({ fleet, settings }: Workspace, clusters: Cluster[], flags: RenderFlags): string {
  const { proposal } = settings;
  const candidates = proposal.sets.length > 0 && !flags.set ? proposal.sets : fleet.sets.all();
  const sets = candidates.filter(({ metadata }) => !flags.set || flags.set.includes(metadata.name));
  if (sets.length === 0) return flags.set ? `there is no set ${flags.set.join(' or ')}` : noSetIn(proposal);
  const [first] = clusters;
  if (!first && flags.selector) return 'no Cluster has those labels';
  if (!first) return 'there is no Cluster in the files or on the management cluster';
  const subject = clusters.length > 1 ? 'any of the Clusters' : `Cluster ${first.metadata.name}`;
  const causes = sets.map((set) => `  ${set.metadata.name}: ${first.metadata.name} ${whyNotSelected(set, first)}`);
  return [`no set is for ${subject}`, ...causes].join('\n');
}

function whyNotSelected({ metadata, spec }: ResourceSet, cluster: Cluster): string {
  const { namespace, labels } = cluster.metadata;
  const isElsewhere = metadata.namespace !== namespace && !spec.namespaceSelector;
  const mismatch = spec.clusterSelector
    ? describeSelectorMismatch(spec.clusterSelector, labels)
    : 'has no binding to it';
  return isElsewhere || !mismatch ? `is in namespace ${namespace}, which the set does not serve` : mismatch;
}

function asYaml({ set, cluster, objects }: ClusterPreview): string {
  const documents = objects.map(({ place, hook, object }) => {
    const hookNote = hook ? ` (a hook: ${hook})` : '';
    const comment = harmless(`# Set ${set.name} on ${cluster}: ${place}${hookNote}`).replaceAll('\n', ' ');
    return `---\n${comment}\n${displayYaml(object)}`;
  });
  return documents.join('');
}
