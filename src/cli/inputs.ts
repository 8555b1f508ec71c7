import type { Cluster } from '../api/cluster.js';
import { CORE_GROUP } from '../api/core-set.js';
import { DEFAULT_LIMITS } from '../api/limits.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { firstFew } from '../api/reasons.js';
import { describeFinding, readFiles, type CatalogFolder, type Files } from '../inspect/files.js';
import { NO_OBJECTS } from '../inspect/fleet-objects.js';
import { Proposal } from '../inspect/proposal.js';
import { Workspace } from '../inspect/workspace.js';
import { admits } from '../fleet/selector.js';
import { mirror } from './flag-values.js';
import type { Server } from './server.js';
import type { RenderingFlags } from './shared-flags.js';
import { stopSignal } from './signals.js';

const LISTED = 10;

/** The folders that --catalog names. */
export async function namedCatalogs(given: RenderingFlags['catalog'] = []): Promise<Map<string, CatalogFolder>> {
  const named = new Map<string, CatalogFolder>();
  for (const [name, path] of given) {
    const [folder, second] = (await readFiles([path], DEFAULT_LIMITS)).catalogs;
    if (!folder || second)
      throw new Error(`${path} must be one folder of add-ons, each in a folder with an addon.yaml`);
    named.set(name, folder);
  }
  return named;
}

/** Throws if any of the files has a fault: a part of them must not pass for the whole. */
export function proposalOf(files: Files, namespace: string): Proposal {
  const proposal = new Proposal(files, namespace);
  if (proposal.findings.length > 0) throw new Error(proposal.findings.map(describeFinding).join('\n'));
  return proposal;
}

/** The files over the management cluster, or by themselves. Nothing can be written through it. */
export async function openWorkspace(
  flags: RenderingFlags,
  proposal: Proposal,
  server?: Server,
  deleted?: NamespacedName[],
): Promise<Workspace> {
  const client = server?.client.writingOnlyIf(() => false);
  const settings = {
    proposal,
    client,
    deleted,
    named: await namedCatalogs(flags.catalog),
    limits: DEFAULT_LIMITS,
    authority: flags.caFile,
    env: process.env,
    signal: programsSignal(),
    showSecrets: flags.showSecrets,
  };
  if (!server || !client) return new Workspace({ ...settings, live: NO_OBJECTS, mirrors: flags.registryMirror ?? [] });
  const { controllerFlag, FleetReader } = await import('../inspect/fleet-reader.js');
  const namespaces = [...proposal.sets, ...proposal.bindings, ...proposal.clusters].map(
    ({ metadata }) => metadata.namespace,
  );
  const [reader, mirrors] = await Promise.all([
    FleetReader.open(client, [server.namespace, ...namespaces]),
    flags.registryMirror ?? controllerFlag(client, '--registry-mirror').then((values) => values.map(mirror)),
  ]);
  return new Workspace({ ...settings, live: reader.objects, mirrors });
}

export function chooserOf({
  cluster: names,
  selector,
}: Pick<RenderingFlags, 'cluster' | 'selector'>): (cluster: Cluster) => boolean {
  return ({ metadata }) =>
    (!names || names.includes(metadata.name) || names.includes(keyOf(metadata))) &&
    (!selector || admits(selector, metadata.labels));
}

/** Throws if --cluster names one that is not there. */
export function requireClusters(names: string[] | undefined, clusters: Cluster[], where: string): void {
  const missing = names?.find((name) => !clusters.some(chooserOf({ cluster: [name] })));
  const known = firstFew(
    clusters.map(({ metadata }) => metadata.name),
    LISTED,
  ).replaceAll(';', ',');
  if (missing) throw new Error(`there is no Cluster ${missing} ${where}${known && `; there are ${known}`}`);
}

/** Why files that were meant to hold a set may hold none. */
export function noSetIn(proposal: Proposal): string {
  const hasCore = proposal.all(CORE_GROUP, 'ClusterResourceSet').length > 0;
  return `the files have no set of Outfitter's${hasCore ? '. "outfitter migrate -f" converts the core sets in them' : ''}`;
}

/** Helm and Git run in process groups of their own, which a Ctrl-C does not reach. */
function programsSignal(): AbortSignal {
  const signal = stopSignal();
  signal.addEventListener('abort', () => setTimeout(() => process.exit(signal.reason as number), 100));
  return signal;
}
