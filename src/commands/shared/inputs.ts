// Turns the files and folders that a command is given into a workspace.
import { statSync } from 'node:fs';
import { CORE_GROUP } from '../../api/core-set.js';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { firstFew } from '../../lib/text.js';
import { sourceNamesOf } from '../../sources/directory/parts.js';
import { describeFinding, readFiles } from '../../workspace/files.js';
import type { CatalogFolder, UserFiles } from '../../workspace/findings.js';
import { NO_OBJECTS } from '../../workspace/fleet-objects.js';
import { Proposal } from '../../workspace/proposal.js';
import { Workspace } from '../../workspace/workspace.js';
import type { RenderingFlags } from './flags.js';
import { mirrorsFor } from './mirrors.js';
import type { ManagementAccess } from './server.js';
import { programsSignal } from './signals.js';
import { warn } from './terminal.js';

/** Reads the folders given with --catalog, by catalog name. */
export async function namedCatalogs(
  folders: RenderingFlags['catalog'] = [],
  rootOf?: (path: string) => string,
  showSecrets?: boolean,
): Promise<Map<string, CatalogFolder>> {
  const named = new Map<string, CatalogFolder>();
  for (const [name, path] of folders) {
    const [folder, second] = (await readFiles([path], DEFAULT_LIMITS, rootOf, showSecrets)).catalogs;
    if (folder?.unbuilt) throw new Error(describeFinding(folder.unbuilt));
    if (!folder || second)
      throw new Error(`${path} must be one folder of add-ons, each in a folder with an addon.yaml`);
    named.set(name, folder);
  }
  return named;
}

/** The checkouts given with --source, by the source's name. */
export function namedSources(folders: RenderingFlags['source'] = []): Map<string, string> {
  const missing = folders.find(([, folder]) => !statSync(folder, { throwIfNoEntry: false })?.isDirectory());
  if (missing) throw new Error(`--source ${missing[0]}: ${missing[1]} is not a folder`);
  return new Map(folders);
}

/** Throws if any file is invalid, so that a partial input is never mistaken for the whole. */
export function validProposal(files: UserFiles, namespace: string): Proposal {
  const proposal = new Proposal(files, namespace);
  if (proposal.findings.length > 0) throw new Error(proposal.findings.map(describeFinding).join('\n'));
  return proposal;
}

type WorkspaceFlags = Pick<
  RenderingFlags,
  'catalog' | 'source' | 'registryMirror' | 'registryMirrorLogin' | 'caFile' | 'showSecrets'
>;

/** The sets that a workspace treats as deleted. */
interface DeletedSets {
  /** The sets named with --delete, which must exist on the management cluster. */
  deleted?: NamespacedName[];
  /** The sets whose files were removed, which need not exist there. */
  removed?: NamespacedName[];
}

/** Overlays the files on the management cluster's objects, if there is a server. The workspace is read-only. */
export async function openWorkspace(
  flags: WorkspaceFlags,
  proposal: Proposal,
  server?: ManagementAccess,
  deletions: DeletedSets = {},
): Promise<Workspace> {
  const workspace = await buildWorkspace(flags, proposal, server, deletions);
  requireUsedSources(workspace, flags.source);
  for (const guess of workspace.checkouts.guesses) warn(`note: ${guess}`);
  return workspace;
}

/** A misspelt name in --source must not look like a change that does nothing. */
function requireUsedSources({ fleet, settings }: Workspace, sources: RenderingFlags['source'] = []): void {
  const catalogs = [...settings.proposal.catalogs, ...settings.live.catalogs];
  const used = [
    ...fleet.sets.all().flatMap(({ spec }) => sourceNamesOf(spec)),
    ...catalogs.map(({ spec }) => spec.sourceRef?.name),
  ].filter((name) => name !== undefined);
  const unused = sources.map(([name]) => name).find((name) => !used.includes(name));
  if (!unused) return;
  const known = firstFew([...new Set(used)]).replaceAll(';', ',');
  throw new Error(`--source ${unused}: no set reads a source of that name${known && `. They read ${known}`}`);
}

async function buildWorkspace(
  flags: WorkspaceFlags,
  proposal: Proposal,
  server: ManagementAccess | undefined,
  { deleted = [], removed = [] }: DeletedSets,
): Promise<Workspace> {
  const client = server?.client.writingOnlyIf(() => false);
  const { showSecrets } = flags;
  const settings = {
    limits: DEFAULT_LIMITS,
    mirrorLogin: flags.registryMirrorLogin,
    authority: flags.caFile,
    env: process.env,
    signal: programsSignal(),
    named: await namedCatalogs(flags.catalog, undefined, showSecrets),
    sources: namedSources(flags.source),
    proposal,
    client,
    deleted,
    showSecrets,
  };
  if (!server || !client)
    return new Workspace({ ...settings, clock: Date.now, live: NO_OBJECTS, mirrors: flags.registryMirror ?? [] });

  const { FleetReader } = await import('../../workspace/fleet-reader.js');
  const namespaces = [...proposal.sets, ...proposal.bindings, ...proposal.clusters].map(
    ({ metadata }) => metadata.namespace,
  );
  const [reader, mirrors] = await Promise.all([
    FleetReader.open(client, [server.namespace, ...namespaces, ...removed.map(({ namespace }) => namespace)], Date.now),
    mirrorsFor(flags.registryMirror, server),
  ]);
  const live = reader.objects;
  const stored = removed.filter((name) => live.sets.some(({ metadata }) => keyOf(metadata) === keyOf(name)));
  return new Workspace({ ...settings, clock: Date.now, deleted: [...deleted, ...stored], live, mirrors });
}

/** The error message for files that contain no set. */
export function noSetIn(proposal: Proposal): string {
  const hasCore = proposal.all(CORE_GROUP, 'ClusterResourceSet').length > 0;
  return `the files contain no Outfitter set${hasCore ? '. "outfitter migrate -f" converts the core sets in them' : ''}`;
}
