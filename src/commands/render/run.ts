import type { Cluster } from '../../api/cluster.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { isWanted } from '../../fleet/pairing.js';
import { displayYaml } from '../../manifests/yaml/writer.js';
import { describeFinding, readFiles } from '../../workspace/files.js';
import { renderPreview, type Preview } from '../../workspace/preview.js';
import type { Workspace } from '../../workspace/workspace.js';
import { asKubernetesList, printData } from '../shared/data-output.js';
import { noSetIn } from '../shared/inputs.js';
import { locate } from '../shared/locator.js';
import { tryToConnect, whyNotSelected, withWorkspace } from '../shared/previews.js';
import { clusterFilter, requireClusters } from '../shared/selection.js';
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
  await withWorkspace(files, flags, (workspace) => renderAndPrint(workspace, flags));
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

function asYaml({ set, cluster, objects }: ClusterPreview): string {
  const documents = objects.map(({ place, hook, object }) => {
    const hookNote = hook ? ` (a hook: ${hook})` : '';
    const comment = harmless(`# Set ${set.name} on ${cluster}: ${place}${hookNote}`).replaceAll('\n', ' ');
    return `---\n${comment}\n${displayYaml(object)}`;
  });
  return documents.join('');
}
