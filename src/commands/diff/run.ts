import { DEFAULT_LIMITS } from '../../api/limits.js';
import { readFiles } from '../../workspace/files.js';
import type { Workspace } from '../../workspace/workspace.js';
import { printData } from '../shared/data-output.js';
import { noSetIn, openWorkspace, validProposal } from '../shared/inputs.js';
import { answersTo, clusterFilter, requireClusters } from '../shared/selection.js';
import { withManagement } from '../shared/server.js';
import { programsSignal } from '../shared/signals.js';
import { detectStyle, print, startProgress, warn } from '../shared/terminal.js';
import type { DiffFlags } from './flags.js';
import { diffFleet, type DiffOptions } from './fleet-diff.js';
import { diffMarkdown } from './markdown.js';
import { openCheckouts, otherRemovals, readCheckouts, removedSets } from './offline/checkouts.js';
import type { SetDiff } from './results.js';
import { diffText, type Depth } from './text.js';

type RunOptions = DiffOptions & { note: (text: string) => void };

/** Returns the exit code. */
export async function runDiff(flags: DiffFlags): Promise<number> {
  const { showSecrets = false, concurrency } = flags;
  if (showSecrets && flags.output === 'markdown')
    throw new Error('-o markdown is for publishing, so it cannot be used with --show-secrets');
  if (flags.kubernetesVersion && !flags.offline) throw new Error('--kubernetes-version needs --offline');
  const progress = startProgress();
  const notes = new Set<string>();
  const options: RunOptions = {
    chooses: clusterFilter(flags),
    showSecrets,
    concurrency,
    clock: Date.now,
    progress: (done, total) => progress.show(`Compared ${done} of ${total} clusters`),
    note: (text) => notes.add(text),
  };
  const comparing = flags.offline ? diffOffline(flags, options) : diffOnline(flags, options);
  const affected = await comparing.finally(() => {
    progress.end();
    for (const text of notes) warn(`note: ${text}`);
  });
  const sets = chooseSets(affected, flags.set);
  printDiff(sets, [...notes], flags);
  return exitCodeFor(sets, flags);
}

function printDiff(sets: SetDiff[], notes: string[], flags: DiffFlags): void {
  const { output, offline = false, summary = false } = flags;
  if (output === 'markdown') print(diffMarkdown(sets, { offline, summary, notes }));
  else if (output && output !== 'wide') printData({ sets: summary ? sets.map(withoutFields) : sets }, output);
  else print(diffText(sets, detectStyle(), chooseDepth(flags)));
}

function exitCodeFor(sets: SetDiff[], { skipUnreachable }: DiffFlags): number {
  if (sets.some(({ problems }) => problems.length > 0)) return 2;
  if (!skipUnreachable && sets.some(({ unreachable }) => unreachable.length > 0)) return 2;
  return sets.some(({ groups, removed, spec }) => groups.length > 0 || removed || spec) ? 1 : 0;
}

async function diffOnline(flags: DiffFlags, options: RunOptions): Promise<SetDiff[]> {
  const { base } = flags;
  // With --base the files are read later, as one of the two checkouts.
  const files = await readFiles(base ? [] : flags.filename, DEFAULT_LIMITS, undefined, flags.showSecrets);
  return withManagement(flags, async (server) => {
    const { namespace, client } = server;
    const checkouts = base ? await readCheckouts(flags, base, namespace, options.note) : undefined;
    const proposal = checkouts?.after ?? validProposal(files, namespace);
    const removed = checkouts ? removedSets(checkouts) : [];
    const hasContent = [files.written, proposal.everything, proposal.folders, removed].some(({ length }) => length > 0);
    if (!hasContent && !flags.delete && !flags.catalog && !flags.source) throw new Error(noSetIn(proposal));
    for (const object of checkouts ? otherRemovals(checkouts) : [])
      options.note(`The file of ${object} is removed. Only --offline shows what deleting it does`);
    const deleted = flags.delete?.map((name) => ({ namespace, name }));
    const workspace = await openWorkspace(flags, proposal, server, { deleted, removed });
    requireClusters(flags.cluster, workspace.fleet.clusters.all(), 'on the management cluster');
    requireUsedFolders(workspace, flags);
    return diffFleet(workspace, { ...options, client, removed });
  });
}

async function diffOffline(flags: DiffFlags, options: RunOptions): Promise<SetDiff[]> {
  if (!flags.base) throw new Error('--offline needs --base, a checkout from before the change');
  const checkouts = await readCheckouts(flags, flags.base, flags.namespace || 'default', options.note);
  if (checkouts.before.sets.length + checkouts.after.sets.length === 0) throw new Error(noSetIn(checkouts.after));
  const clusters = [...checkouts.before.clusters, ...checkouts.after.clusters];
  requireClusters(flags.cluster, clusters, 'in the files');
  if (flags.selector && !clusters.some(options.chooses)) throw new Error('no Cluster in the files has those labels');
  const [base, head] = await openCheckouts(flags, checkouts, options.note, programsSignal());
  const { diffCheckouts } = await import('./offline/diff.js');
  const { kubernetesVersion, cluster, selector } = flags;
  return diffCheckouts(base, head, { ...options, kubernetesVersion, withSample: !cluster && !selector });
}

function requireUsedFolders({ catalogs, settings: { proposal } }: Workspace, flags: DiffFlags): void {
  const unused = proposal.folders.find((folder) => !catalogs.isUsed(folder));
  if (unused && !flags.catalog)
    throw new Error(`no set is known to use the add-ons in ${unused.folder}. Give --catalog NAME=${unused.folder}`);
}

function chooseSets(sets: SetDiff[], names: string[] | undefined): SetDiff[] {
  if (!names) return sets;
  const missing = names.find((name) => !sets.some((set) => answersTo(set, name)));
  if (missing) throw new Error(`--set ${missing}: the files affect no set of that name`);
  return sets.filter((set) => names.some((name) => answersTo(set, name)));
}

function chooseDepth({ summary, details, set, output }: DiffFlags): Depth {
  if (summary) return 'summary';
  if (output === 'wide') return 'wide';
  return details || set ? 'details' : 'auto';
}

function withoutFields(set: SetDiff): SetDiff {
  const groups = set.groups.map((group) => ({
    ...group,
    changes: group.changes.map((change) => ({ ...change, fields: undefined })),
  }));
  return { ...set, groups };
}
