import { DEFAULT_LIMITS } from '../../api/limits.js';
import { count } from '../../lib/text.js';
import { addonFolders } from '../../sources/catalog/format.js';
import { readFiles } from '../../workspace/files.js';
import { Proposal } from '../../workspace/proposal.js';
import { printData } from '../shared/data-output.js';
import type { RenderingFlags } from '../shared/flags.js';
import { namedCatalogs, namedSources, noSetIn, programsSignal } from '../shared/inputs.js';
import { harmless, print, styleOf } from '../shared/terminal.js';
import { lint, suggestions } from './lint.js';

export interface Flags extends Partial<
  Pick<RenderingFlags, 'filename' | 'catalog' | 'source' | 'namespace' | 'output' | 'registryMirror' | 'caFile'>
> {
  fetch?: boolean;
  strict?: boolean;
}

const COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const;

export async function runLint(given: string[], flags: Flags): Promise<void> {
  const paths = [...given, ...(flags.filename ?? [])];
  if (paths.length === 0) throw new Error('give a file or a folder, such as "outfitter lint ."');
  const { fetch, registryMirror: mirrors, caFile: authority } = flags;
  if (!fetch && (mirrors ?? authority)) throw new Error('--registry-mirror and --ca-file need --fetch');
  const proposal = new Proposal(await readFiles(paths, DEFAULT_LIMITS), flags.namespace || 'default');
  const named = await namedCatalogs(flags.catalog);
  const online = fetch ? { mirrors: mirrors ?? [], authority, env: process.env, signal: programsSignal() } : undefined;
  const all = await lint(proposal, named, DEFAULT_LIMITS, namedSources(flags.source), online);
  const findings = all.filter(({ severity }) => severity !== 'note');
  const addons = new Set([...proposal.folders, ...named.values()].flatMap(({ files }) => addonFolders(files.keys())));
  const checked = {
    set: proposal.sets.length,
    binding: proposal.bindings.length,
    catalog: proposal.catalogs.length,
    'add-on': addons.size,
  };
  const tally = Object.entries(checked).flatMap(([noun, amount]) => (amount > 0 ? count(amount, noun) : []));
  // A wrong path must not look like a clean result.
  if (tally.length === 0 && findings.length === 0)
    throw new Error(`there is nothing to check: no add-on, and ${noSetIn(proposal)}`);
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  if (errors > 0 || (flags.strict && findings.length > 0)) process.exitCode = 1;
  const notes = [...all.filter(({ severity }) => severity === 'note'), ...suggestions(proposal)];
  if (flags.output) return printData({ findings, notes: notes.length > 0 ? notes : undefined }, flags.output);
  const style = styleOf();
  for (const { file, line, severity, message } of [...findings, ...notes]) {
    const position = style.paint('bold', `${file}:${line}:`);
    print(`${position} ${style.paint(COLOURS[severity], `${severity}:`)} ${harmless(message)}`);
  }
  if (findings.length > 0) print(`${count(errors, 'error')}, ${count(findings.length - errors, 'warning')}`);
  else print(`No findings in ${tally.join(', ')}`);
}
