import type { Cluster } from '../../api/cluster.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { mismatchOf } from '../../api/selector.js';
import type { Connection } from '../../clusters/connection.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { isWanted } from '../../fleet/pairing.js';
import { messageOf } from '../../lib/text.js';
import { displayYaml } from '../../manifests/yaml/writer.js';
import { describeFinding, readFiles } from '../../workspace/files.js';
import { preview, type Preview } from '../../workspace/preview.js';
import type { Workspace } from '../../workspace/workspace.js';
import { listOf, printData } from '../shared/data-output.js';
import type { RenderingFlags } from '../shared/flags.js';
import { chooserOf, noSetIn, openWorkspace, proposalOf, requireClusters } from '../shared/inputs.js';
import { locate } from '../shared/locator.js';
import { harmless, print, startProgress, warn } from '../shared/terminal.js';

export interface Flags extends RenderingFlags {
  set?: string[];
  kubernetesVersion?: string;
}

type Shown = Preview & { cluster: string };

export async function runRender(flags: Flags): Promise<void> {
  const files = await readFiles(flags.filename, DEFAULT_LIMITS, undefined, flags.showSecrets);
  const proposal = proposalOf(files, flags.namespace || 'default');
  const holdsAll = flags.cluster?.every((name) => proposal.clusters.some(chooserOf({ cluster: [name] }))) ?? true;
  if (proposal.clusters.length > 0 && holdsAll && !(flags.kubeconfig ?? flags.context))
    return show(await openWorkspace(flags, proposal), flags);
  const { withManagement } = await import('../shared/server.js');
  let isConnected = false;
  await withManagement(flags, async (server) => {
    const workspace = await openWorkspace(flags, proposalOf(files, server.namespace), server);
    isConnected = true;
    await show(workspace, flags);
  }).catch((error: unknown) => {
    if (isConnected || flags.kubeconfig || flags.context) throw error;
    if (proposal.clusters.length > 0) requireClusters(flags.cluster, proposal.clusters, 'in the files');
    throw new Error(`the files hold no Cluster, so the management cluster is needed, but: ${messageOf(error)}`);
  });
}

async function show(workspace: Workspace, flags: Flags): Promise<void> {
  const { fleet, settings } = workspace;
  requireClusters(flags.cluster, fleet.clusters.all(), 'in the files or on the management cluster');
  const inFiles = settings.proposal.sets.map(({ metadata }) => keyOf(metadata));
  const isChosen = ({ set }: Pair): boolean =>
    flags.set?.includes(set.name) ?? (inFiles.length === 0 || inFiles.includes(keyOf(set)));
  const clusters = fleet.clusters.all().filter(chooserOf(flags));
  const work = clusters
    .map((cluster) => ({
      cluster,
      pairs: fleet.pairsOfCluster(cluster).filter((pair) => isChosen(pair) && isWanted(fleet.pairing(pair))),
    }))
    .filter(({ pairs }) => pairs.length > 0);
  if (work.length === 0) throw new Error(nothingToRender(workspace, clusters, flags));
  const progress = startProgress();
  const results: (Shown | Problem)[] = [];
  const notes = new Set<string>();
  for (const [index, { cluster, pairs }] of work.entries()) {
    if (work.length > 1) progress.show(`Rendering for cluster ${index + 1} of ${work.length}`);
    results.push(...(await forCluster(workspace, cluster, pairs, flags, (note) => notes.add(note))));
  }
  progress.end();
  notes.forEach((note) => warn(`note: ${note}`));
  const failures = results.filter(isProblem);
  // Print nothing if any part failed, so that a partial render is never piped to kubectl.
  if (failures.length > 0) throw new Error(failures.map(({ message }) => message).join('\n'));
  const previews = results.filter((result): result is Shown => !isProblem(result));
  if (flags.output === 'json')
    printData(listOf(previews.flatMap(({ objects }) => objects.map(({ object }) => object))), 'json');
  else print(previews.map(asYaml).join('') || '# The sets render no objects');
}

async function forCluster(
  workspace: Workspace,
  cluster: Cluster,
  pairs: Pair[],
  flags: Flags,
  note: (message: string) => void,
): Promise<(Shown | Problem)[]> {
  const connection = await connectionTo(workspace, cluster, note);
  const options = { connection, note, kubernetesVersion: flags.kubernetesVersion, showSecrets: !!flags.showSecrets };
  const { name } = cluster.metadata;
  const rendering = pairs.map(async (pair): Promise<Shown | Problem> => {
    const view = workspace.fleet.view(pair);
    const { active } = workspace.fleet.pairingOf(view);
    const pin = active?.spec.revision;
    if (pin) note(`${name} is pinned to revision ${pin} of ${pair.set.name}. This is what it gets without the pin`);
    const result = await preview(workspace, pair, options);
    if (!isProblem(result)) return { ...result, cluster: name };
    const at = view.set && locate(workspace, view.set, active, result);
    const said = at ? describeFinding(at) : result.message;
    return newProblem(result.reason, `${said} (set ${pair.set.name} on ${name})`);
  });
  return Promise.all(rendering).finally(() => connection?.close());
}

async function connectionTo(
  { settings: { client } }: Workspace,
  cluster: Cluster,
  note: (message: string) => void,
): Promise<Connection | undefined> {
  if (!client || cluster.metadata.resourceVersion === '') return undefined;
  const found = await (await import('../../workspace/connect.js')).connectReadOnly(client, cluster);
  if (!isProblem(found)) return found;
  note(`The APIs of Cluster ${cluster.metadata.name} are assumed. ${found.message}`);
  return undefined;
}

function nothingToRender(
  { fleet, settings: { proposal } }: Workspace,
  [cluster, second]: Cluster[],
  flags: Flags,
): string {
  const sets = (proposal.sets.length > 0 && !flags.set ? proposal.sets : fleet.sets.all()).filter(
    ({ metadata }) => flags.set?.includes(metadata.name) ?? true,
  );
  if (sets.length === 0) return flags.set ? `there is no set ${flags.set.join(' or ')}` : noSetIn(proposal);
  if (!cluster && flags.selector) return 'no Cluster has those labels';
  if (!cluster) return 'there is no Cluster in the files or on the management cluster';
  const causes = sets.map(({ metadata, spec }) => {
    const elsewhere = metadata.namespace !== cluster.metadata.namespace && !spec.namespaceSelector;
    const mismatch = spec.clusterSelector
      ? mismatchOf(spec.clusterSelector, cluster.metadata.labels)
      : 'has no binding to it';
    return `\n  ${metadata.name}: ${cluster.metadata.name} ${elsewhere || !mismatch ? `is in namespace ${cluster.metadata.namespace}, which the set does not serve` : mismatch}`;
  });
  return `no set is for ${second ? 'any of the Clusters' : `Cluster ${cluster.metadata.name}`}${causes.join('')}`;
}

function asYaml({ set, cluster, objects }: Shown): string {
  const comment = (place: string, hook?: string): string =>
    harmless(`# Set ${set.name} on ${cluster}: ${place}${hook ? ` (a hook: ${hook})` : ''}`).replaceAll('\n', ' ');
  return objects.map(({ place, hook, object }) => `---\n${comment(place, hook)}\n${displayYaml(object)}`).join('');
}
