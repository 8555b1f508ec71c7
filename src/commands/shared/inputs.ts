import { statSync } from 'node:fs';
import type { Cluster } from '../../api/cluster.js';
import { CORE_GROUP } from '../../api/core-set.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { admits } from '../../api/selector.js';
import { firstFew } from '../../lib/text.js';
import { describeFinding, readFiles } from '../../workspace/files.js';
import type { CatalogFolder, UserFiles } from '../../workspace/findings.js';
import { NO_OBJECTS } from '../../workspace/fleet-objects.js';
import { Proposal } from '../../workspace/proposal.js';
import { Workspace } from '../../workspace/workspace.js';
import type { RenderingFlags, ServerFlags } from './flags.js';
import { mirrorsFor } from './mirrors.js';
import type { ManagementAccess } from './server.js';
import { stopSignal } from './signals.js';
import { warn } from './terminal.js';

const MAX_LISTED_CLUSTERS = 10;

/** Reads the folders given with --catalog, by catalog name. */
export async function namedCatalogs(
  given: RenderingFlags['catalog'] = [],
  rootOf?: (path: string) => string,
  showSecrets?: boolean,
): Promise<Map<string, CatalogFolder>> {
  const named = new Map<string, CatalogFolder>();
  for (const [name, path] of given) {
    const [folder, second] = (await readFiles([path], DEFAULT_LIMITS, rootOf, showSecrets)).catalogs;
    if (folder?.unbuilt) throw new Error(describeFinding(folder.unbuilt));
    if (!folder || second)
      throw new Error(`${path} must be one folder of add-ons, each in a folder with an addon.yaml`);
    named.set(name, folder);
  }
  return named;
}

/** The checkouts given with --source, by the source's name. */
export function namedSources(given: RenderingFlags['source'] = []): Map<string, string> {
  const missing = given.find(([, folder]) => !statSync(folder, { throwIfNoEntry: false })?.isDirectory());
  if (missing) throw new Error(`--source ${missing[0]}: ${missing[1]} is not a folder`);
  return new Map(given);
}

/** Throws if any file is invalid, so that a partial input is never mistaken for the whole. */
export function proposalOf(files: UserFiles, namespace: string): Proposal {
  const proposal = new Proposal(files, namespace);
  if (proposal.findings.length > 0) throw new Error(proposal.findings.map(describeFinding).join('\n'));
  return proposal;
}

/**
 * Overlays the files on the management cluster's objects, if there is a server. The workspace is read-only.
 * The sets in `deleted` must exist there, and those in `removed` need not.
 */
export async function openWorkspace(
  flags: RenderingFlags,
  proposal: Proposal,
  server?: ManagementAccess,
  deleted?: NamespacedName[],
  removed?: NamespacedName[],
): Promise<Workspace> {
  const workspace = await workspaceOf(flags, proposal, server, deleted, removed);
  const { fleet, checkouts, settings } = workspace;
  const used = [
    ...fleet.sets
      .all()
      .flatMap(({ spec }) => spec.resources.map(({ sourceRef, catalog }) => sourceRef?.name ?? catalog)),
    ...[...proposal.catalogs, ...settings.live.catalogs].map(({ spec }) => spec.sourceRef?.name),
  ];
  // A misspelt name must not look like a change that does nothing.
  const [unused] = flags.source?.find(([name]) => !used.includes(name)) ?? [];
  const known = firstFew([...new Set(used.flatMap((name) => name ?? []))]).replaceAll(';', ',');
  if (unused)
    throw new Error(`--source ${unused}: no set reads a source of that name${known && `. They read ${known}`}`);
  for (const guess of checkouts.guesses) warn(`note: ${guess}`);
  return workspace;
}

async function workspaceOf(
  flags: RenderingFlags,
  proposal: Proposal,
  server?: ManagementAccess,
  deleted: NamespacedName[] = [],
  removed: NamespacedName[] = [],
): Promise<Workspace> {
  const client = server?.client.writingOnlyIf(() => false);
  const { caFile: authority, showSecrets } = flags;
  const programs = { limits: DEFAULT_LIMITS, authority, env: process.env, signal: programsSignal() };
  const local = {
    named: await namedCatalogs(flags.catalog, undefined, showSecrets),
    sources: namedSources(flags.source),
  };
  const settings = { ...programs, ...local, proposal, client, deleted, showSecrets };
  if (!server || !client) return new Workspace({ ...settings, live: NO_OBJECTS, mirrors: flags.registryMirror ?? [] });
  const { FleetReader } = await import('../../workspace/fleet-reader.js');
  const namespaces = [...proposal.sets, ...proposal.bindings, ...proposal.clusters].map(
    ({ metadata }) => metadata.namespace,
  );
  const [reader, mirrors] = await Promise.all([
    FleetReader.open(client, [server.namespace, ...namespaces, ...removed.map(({ namespace }) => namespace)]),
    mirrorsFor(flags.registryMirror, server),
  ]);
  const live = reader.objects;
  const stored = removed.filter((name) => live.sets.some(({ metadata }) => keyOf(metadata) === keyOf(name)));
  return new Workspace({ ...settings, deleted: [...deleted, ...stored], live, mirrors });
}

export function chooserOf(flags: Pick<RenderingFlags, 'cluster' | 'selector'>): (cluster: Cluster) => boolean {
  const { cluster: names, selector } = flags;
  return ({ metadata }) =>
    (!names || names.includes(metadata.name) || names.includes(keyOf(metadata))) &&
    (!selector || admits(selector, metadata.labels));
}

/** The namespace that a command reads, or none for all. A name that is written as namespace/name needs no -n. */
export function namespaceInScope(
  { allNamespaces }: ServerFlags,
  server: ManagementAccess,
  names: readonly string[] = [],
): { namespace: string | undefined; where: string } {
  const namespace = allNamespaces || names.some((name) => name.includes('/')) ? undefined : server.namespace;
  return { namespace, where: namespace ? `in namespace ${namespace}` : 'in any namespace' };
}

/** Throws if --cluster names a Cluster that does not exist. */
export function requireClusters(names: string[] | undefined, clusters: Cluster[], where: string): void {
  const missing = names?.find((name) => !clusters.some(chooserOf({ cluster: [name] })));
  const all = clusters.map(({ metadata }) => metadata.name);
  const known = firstFew(all, MAX_LISTED_CLUSTERS).replaceAll(';', ',');
  if (missing) throw new Error(`there is no Cluster ${missing} ${where}${known && `; there are ${known}`}`);
}

/** The error message for files that contain no set. */
export function noSetIn(proposal: Proposal): string {
  const hasCore = proposal.all(CORE_GROUP, 'ClusterResourceSet').length > 0;
  return `the files contain no Outfitter set${hasCore ? '. "outfitter migrate -f" converts the core sets in them' : ''}`;
}

/** Stops helm and git on Ctrl-C, which does not reach them: they run in their own process groups. */
export function programsSignal(): AbortSignal {
  const signal = stopSignal();
  signal.addEventListener('abort', () => setTimeout(() => process.exit(signal.reason as number), 100));
  return signal;
}
