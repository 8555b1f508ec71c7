import { DEFAULT_LIMITS } from '../../api/limits.js';
import { count } from '../../lib/text.js';
import { addonFolders } from '../../sources/catalog/format.js';
import { readFiles } from '../../workspace/files.js';
import type { CatalogFolder, Finding } from '../../workspace/findings.js';
import { Proposal } from '../../workspace/proposal.js';
import { printData } from '../shared/data-output.js';
import { namedCatalogs, namedSources, noSetIn } from '../shared/inputs.js';
import { programsSignal } from '../shared/signals.js';
import { detectStyle, harmless, print } from '../shared/terminal.js';
import type { LintFlags } from './flags.js';
import { lint, suggestions, type LintFetchSettings } from './lint.js';

const COLOURS = { error: 'red', warning: 'yellow', note: 'cyan' } as const;

export async function runLint(pathArguments: string[], flags: LintFlags): Promise<void> {
  const paths = [...pathArguments, ...(flags.filename ?? [])];
  if (paths.length === 0) throw new Error('give a file or a folder, such as "outfitter lint ."');
  if (!flags.fetch && (flags.registryMirror || flags.caFile))
    throw new Error('--registry-mirror and --ca-file need --fetch');
  const proposal = new Proposal(await readFiles(paths, DEFAULT_LIMITS), flags.namespace || 'default');
  const named = await namedCatalogs(flags.catalog);
  const online = flags.fetch ? fetchSettings(flags) : undefined;
  const results = await lint(proposal, named, DEFAULT_LIMITS, namedSources(flags.source), online);
  const findings = results.filter(({ severity }) => severity !== 'note');
  const checked = describeChecked(proposal, named);
  // A wrong path must not look like a clean result.
  if (checked === '' && findings.length === 0)
    throw new Error(`there is nothing to check: no add-on, and ${noSetIn(proposal)}`);
  if (findings.some(({ severity }) => flags.strict || severity === 'error')) process.exitCode = 1;
  const notes = [...results.filter(({ severity }) => severity === 'note'), ...suggestions(proposal)];
  if (flags.output) printData({ findings, notes: notes.length > 0 ? notes : undefined }, flags.output);
  else printFindings(findings, notes, checked);
}

function fetchSettings({
  registryMirror = [],
  registryMirrorLogin: mirrorLogin,
  caFile,
}: LintFlags): LintFetchSettings {
  return { mirrors: registryMirror, mirrorLogin, authority: caFile, env: process.env, signal: programsSignal() };
}

/** Counts what the files contain, as in "2 sets, 1 add-on". Empty if they contain nothing to check. */
function describeChecked(proposal: Proposal, named: ReadonlyMap<string, CatalogFolder>): string {
  const addons = new Set([...proposal.folders, ...named.values()].flatMap(({ files }) => addonFolders(files.keys())));
  const amounts = {
    set: proposal.sets.length,
    binding: proposal.bindings.length,
    catalog: proposal.catalogs.length,
    'add-on': addons.size,
  };
  return Object.entries(amounts)
    .filter(([, amount]) => amount > 0)
    .map(([noun, amount]) => count(amount, noun))
    .join(', ');
}

function printFindings(findings: Finding[], notes: Finding[], checked: string): void {
  const style = detectStyle();
  for (const { file, line, severity, message } of [...findings, ...notes]) {
    const position = style.paint('bold', `${file}:${line}:`);
    print(`${position} ${style.paint(COLOURS[severity], `${severity}:`)} ${harmless(message)}`);
  }
  const errors = findings.filter(({ severity }) => severity === 'error').length;
  if (findings.length > 0) print(`${count(errors, 'error')}, ${count(findings.length - errors, 'warning')}`);
  else print(`No findings in ${checked}`);
}
