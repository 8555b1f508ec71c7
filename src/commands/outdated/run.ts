import { DEFAULT_LIMITS } from '../../api/limits.js';
import type { ResourceSet } from '../../api/set.js';
import { findOutdated } from '../../reports/outdated.js';
import { readFiles } from '../../workspace/files.js';
import type { Workspace } from '../../workspace/workspace.js';
import { printData } from '../shared/data-output.js';
import { noSetIn, openWorkspace, validProposal } from '../shared/inputs.js';
import { answersTo } from '../shared/selection.js';
import type { ManagementAccess } from '../shared/server.js';
import { detectStyle, print } from '../shared/terminal.js';
import type { OutdatedFlags } from './flags.js';
import { outdatedText } from './text.js';

/** Returns the exit code. */
export async function runOutdated(names: string[], flags: OutdatedFlags): Promise<number> {
  const { filename = [], output } = flags;
  const hasFiles = filename.length > 0;
  const files = await readFiles(filename, DEFAULT_LIMITS);
  const check = async (server?: ManagementAccess): Promise<number> => {
    const proposal = validProposal(files, server?.namespace ?? (flags.namespace || 'default'));
    if (hasFiles && proposal.sets.length === 0) throw new Error(noSetIn(proposal));
    const workspace = await openWorkspace(flags, proposal, server);
    const candidates = hasFiles ? setsInFiles(workspace) : setsOnServer(workspace, flags);
    const entries = await findOutdated(workspace, chooseSets(candidates, names));
    if (output && output !== 'wide') printData({ entries }, output);
    else print(outdatedText(entries, detectStyle(), output === 'wide'));
    if (entries.some(({ problem }) => problem)) return 2;
    return entries.some(({ outdated }) => outdated) ? 1 : 0;
  };
  if (hasFiles && !(flags.kubeconfig ?? flags.context)) return check();
  return (await import('../shared/server.js')).withManagement(flags, check);
}

interface CandidateSets {
  sets: ResourceSet[];
  /** Where the sets were looked for, as words for a message. */
  where: string;
}

function setsInFiles({ fleet, settings }: Workspace): CandidateSets {
  const sets = settings.proposal.sets
    .map(({ metadata }) => fleet.sets.get(metadata))
    .filter((set) => set !== undefined);
  return { sets, where: 'in the files' };
}

function setsOnServer({ fleet }: Workspace, { allNamespaces, namespace }: OutdatedFlags): CandidateSets {
  const sets = fleet.sets.all();
  if (allNamespaces || !namespace) return { sets, where: 'that you may read' };
  return { sets: sets.filter(({ metadata }) => metadata.namespace === namespace), where: `in namespace ${namespace}` };
}

/** A misspelt name or namespace must not pass for "up to date". */
function chooseSets({ sets, where }: CandidateSets, names: string[]): ResourceSet[] {
  const missing = names.find((name) => !sets.some(({ metadata }) => answersTo(metadata, name)));
  if (missing) throw new Error(`there is no set ${missing} ${where}`);
  if (missing === '' || sets.length === 0) throw new Error(`there is no set ${where}`);
  if (names.length === 0) return sets;
  return sets.filter(({ metadata }) => names.some((name) => answersTo(metadata, name)));
}
