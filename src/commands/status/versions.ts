import { count, listNames } from '../../lib/text.js';
import type { Installation } from '../../reports/installations.js';
import { parseVersionQuery, type VersionQuery } from '../../reports/version-query.js';
import { versionsInUse, type VersionInUse } from '../../reports/versions-in-use.js';
import { printData } from '../shared/data-output.js';
import { detectStyle, print, wrap, type Style } from '../shared/terminal.js';

/** Commander gives `true` for --version with no value. */
export function readVersionFlag(flag: string | true): VersionQuery {
  const query = flag === true ? {} : parseVersionQuery(flag);
  if (query) return query;
  throw new Error(`--version ${flag} is not NAME, VERSION or NAME@VERSION, such as cilium@1.16 or "cilium<1.17"`);
}

export function printVersions(
  installations: readonly Installation[],
  query: VersionQuery,
  { output, where }: { output?: string; where: string },
): void {
  const versions = versionsInUse(installations, query);
  if (output && output !== 'wide') return printData({ versions }, output);
  const style = detectStyle();
  if (versions.length > 0) return print(versions.map((version) => versionText(version, style)).join('\n\n'));
  const ofName = versionsInUse(installations, { name: query.name });
  const others = ofName.length > 0 ? ofName : versionsInUse(installations);
  const asked = [query.name, query.range].filter(Boolean).join(' ') || 'an add-on or a chart';
  const inUse = listNames(
    others.map(({ name, version }) => `${name} ${version}`),
    20,
  );
  print(wrap(`No cluster ${where} runs ${asked}.${inUse && ` In use: ${inUse}.`}`, style).join('\n'));
}

function versionText({ kind, name, chart, version, clusters }: VersionInUse, style: Style): string {
  const sets = [...new Set(clusters.map(({ set }) => set))];
  const names = new Set(clusters.map(nameWithState));
  const total = count(new Set(clusters.map(({ cluster }) => cluster)).size, 'cluster');
  const title = `${kind} ${name}${chart ? ` (chart ${chart})` : ''} ${version}: ${total}, set ${listNames(sets)}`;
  return [...wrap(title, style, 0, 'bold'), ...wrap([...names].join(', '), style, 2)].join('\n');
}

function nameWithState({ cluster, state, applied }: VersionInUse['clusters'][number]): string {
  if (!applied && state !== 'failed') return `${cluster} (updating)`;
  return state === 'ready' ? cluster : `${cluster} (${state})`;
}
