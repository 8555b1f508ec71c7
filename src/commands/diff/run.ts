import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf } from '../../api/object.js';
import { readFiles } from '../../workspace/files.js';
import type { Workspace } from '../../workspace/workspace.js';
import { printData } from '../shared/data-output.js';
import type { RenderingFlags } from '../shared/flags.js';
import { chooserOf, noSetIn, openWorkspace, programsSignal, proposalOf, requireClusters } from '../shared/inputs.js';
import { withManagement } from '../shared/server.js';
import { print, startProgress, styleOf, warn } from '../shared/terminal.js';
import { diffFleet, type DiffOptions, type SetDiff } from './fleet-diff.js';
import { diffMarkdown } from './markdown.js';
import { openCheckouts, otherRemovals, readCheckouts, removedSets } from './offline/checkouts.js';
import { diffText, type Depth } from './text.js';

export interface Flags extends RenderingFlags {
  delete?: string[];
  base?: string;
  offline?: boolean;
  summary?: boolean;
  details?: boolean;
  set?: string[];
  kubernetesVersion?: string;
  skipUnreachable?: boolean;
  concurrency: number;
}

type Options = Omit<DiffOptions, 'client'> & { note: (text: string) => void };

/** Returns the exit code. */
export async function runDiff(flags: Flags): Promise<number> {
  const { output, showSecrets = false, concurrency } = flags;
  if (showSecrets && output === 'markdown')
    throw new Error('-o markdown is for publishing, so it cannot be used with --show-secrets');
  if (flags.kubernetesVersion && !flags.offline) throw new Error('--kubernetes-version needs --offline');
  const [progress, notes] = [startProgress(), new Set<string>()];
  const options: Options = {
    chooses: chooserOf(flags),
    showSecrets,
    concurrency,
    progress: (done, total) => progress.show(`Compared ${done} of ${total} clusters`),
    note: (text) => notes.add(text),
  };
  const all = await (flags.offline ? diffOffline : diffOnline)(flags, options).finally(() => {
    progress.end();
    notes.forEach((text) => warn(`note: ${text}`));
  });
  const sets = chosenSets(all, flags.set);
  const { offline = false, summary = false } = flags;
  if (output === 'markdown') print(diffMarkdown(sets, { offline, summary, notes: [...notes] }));
  else if (output && output !== 'wide') printData({ sets: summary ? sets.map(withoutFields) : sets }, output);
  else print(diffText(sets, styleOf(), depthOf(flags)));
  const fails = sets.some((set) => set.problems.length > 0 || (set.unreachable.length > 0 && !flags.skipUnreachable));
  return fails ? 2 : Number(sets.some(({ groups, removed, spec }) => groups.length > 0 || removed || spec));
}

async function diffOnline(flags: Flags, options: Options): Promise<SetDiff[]> {
  const { base } = flags;
  const files = await readFiles(base ? [] : flags.filename, DEFAULT_LIMITS, undefined, flags.showSecrets);
  return withManagement(flags, async (server) => {
    const { namespace, client } = server;
    const both = base ? await readCheckouts(flags, base, namespace, options.note) : undefined;
    const proposal = both?.after ?? proposalOf(files, namespace);
    const removed = both ? removedSets(both) : [];
    const given = [files.written, proposal.everything, proposal.folders, removed].some(({ length }) => length > 0);
    if (!given && !flags.delete && !flags.catalog && !flags.source) throw new Error(noSetIn(proposal));
    for (const object of both ? otherRemovals(both) : [])
      options.note(`The file of ${object} is removed. Only --offline shows what deleting it does`);
    const deleted = flags.delete?.map((name) => ({ namespace, name }));
    const workspace = await openWorkspace(flags, proposal, server, deleted, removed);
    requireClusters(flags.cluster, workspace.fleet.clusters.all(), 'on the management cluster');
    requireUsedFolders(workspace, flags);
    return diffFleet(workspace, { ...options, client, removed });
  });
}

async function diffOffline(flags: Flags, options: Options): Promise<SetDiff[]> {
  if (!flags.base) throw new Error('--offline needs --base, a checkout from before the change');
  const both = await readCheckouts(flags, flags.base, flags.namespace || 'default', options.note);
  if (both.before.sets.length + both.after.sets.length === 0) throw new Error(noSetIn(both.after));
  const clusters = [...both.before.clusters, ...both.after.clusters];
  requireClusters(flags.cluster, clusters, 'in the files');
  if (flags.selector && !clusters.some(options.chooses)) throw new Error('no Cluster in the files has those labels');
  const [base, head] = await openCheckouts(flags, both, options.note, programsSignal());
  const { diffCheckouts } = await import('./offline/diff.js');
  const { kubernetesVersion, cluster, selector } = flags;
  return diffCheckouts(base, head, { ...options, kubernetesVersion, withSample: !cluster && !selector });
}

function requireUsedFolders({ catalogs, settings: { proposal } }: Workspace, flags: Flags): void {
  const unused = proposal.folders.find((folder) => !catalogs.isUsed(folder));
  if (unused && !flags.catalog)
    throw new Error(`no set is known to use the add-ons in ${unused.folder}. Give --catalog NAME=${unused.folder}`);
}

function chosenSets(sets: SetDiff[], names: string[] | undefined): SetDiff[] {
  const isNamed = (set: SetDiff, name: string): boolean => [set.name, keyOf(set)].includes(name);
  const missing = names?.find((name) => !sets.some((set) => isNamed(set, name)));
  if (missing) throw new Error(`--set ${missing}: the files affect no set of that name`);
  return sets.filter((set) => names?.some((name) => isNamed(set, name)) ?? true);
}

function depthOf({ summary, details, set, output }: Flags): Depth {
  if (summary) return 'summary';
  if (output === 'wide') return 'wide';
  return (details ?? set) ? 'details' : 'auto';
}

function withoutFields(set: SetDiff): SetDiff {
  const groups = set.groups.map(({ clusters, changes }) => ({
    clusters,
    changes: changes.map((change) => ({ ...change, fields: undefined })),
  }));
  return { ...set, groups };
}
