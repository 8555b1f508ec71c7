import { DEFAULT_LIMITS } from '../../api/limits.js';
import { keyOf } from '../../api/object.js';
import type { ResourceSet } from '../../api/set.js';
import { findOutdated } from '../../reports/outdated.js';
import { readFiles } from '../../workspace/files.js';
import { printData } from '../shared/data-output.js';
import type { RenderingFlags } from '../shared/flags.js';
import { noSetIn, openWorkspace, proposalOf } from '../shared/inputs.js';
import type { ManagementAccess } from '../shared/server.js';
import { print, styleOf } from '../shared/terminal.js';
import { outdatedText } from './text.js';

export type Flags = Partial<RenderingFlags>;

/** Returns the exit code. */
export async function runOutdated(names: string[], flags: Flags): Promise<number> {
  const { filename = [], output } = flags;
  const files = await readFiles(filename, DEFAULT_LIMITS);
  const check = async (server?: ManagementAccess): Promise<number> => {
    const proposal = proposalOf(files, server?.namespace ?? (flags.namespace || 'default'));
    if (filename.length > 0 && proposal.sets.length === 0) throw new Error(noSetIn(proposal));
    const workspace = await openWorkspace({ ...flags, filename }, proposal, server);
    const namespace = flags.allNamespaces ? undefined : flags.namespace;
    const inScope =
      filename.length > 0
        ? proposal.sets.flatMap(({ metadata }) => workspace.fleet.sets.get(metadata) ?? [])
        : workspace.fleet.sets.all().filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    const where = filename.length > 0 ? 'in the files' : namespace ? `in namespace ${namespace}` : 'that you may read';
    const entries = await findOutdated(workspace, chosen(inScope, names, where));
    if (output && output !== 'wide') printData({ entries }, output);
    else print(outdatedText(entries, styleOf(), output === 'wide'));
    return entries.some(({ problem }) => problem) ? 2 : Number(entries.some(({ outdated }) => outdated));
  };
  if (filename.length > 0 && !(flags.kubeconfig ?? flags.context)) return check();
  return (await import('../shared/server.js')).withManagement(flags, check);
}

/** A misspelt name or namespace must not pass for "up to date". */
function chosen(sets: ResourceSet[], names: string[], where: string): ResourceSet[] {
  const isNamed = ({ metadata }: ResourceSet, name: string): boolean => [metadata.name, keyOf(metadata)].includes(name);
  const missing = names.find((name) => !sets.some((set) => isNamed(set, name)));
  if (missing !== undefined || sets.length === 0)
    throw new Error(`there is no set ${missing ? `${missing} ` : ''}${where}`);
  return names.length > 0 ? sets.filter((set) => names.some((name) => isNamed(set, name))) : sets;
}
