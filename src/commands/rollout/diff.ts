import { diffStoredRevisions, type PartChange } from '../../reports/revision-diff.js';
import { printData } from '../shared/data-output.js';
import type { ServerFlags } from '../shared/flags.js';
import { readSet, withManagement } from '../shared/server.js';
import { harmless, print, styleOf, type Colour, type Style } from '../shared/terminal.js';

export interface Flags extends ServerFlags {
  output?: string;
}

const COLOURS: Record<string, Colour> = { '+': 'green', '-': 'red', '@': 'cyan' };

export function runDiff(name: string, wanted: { from?: string; to?: string }, flags: Flags): Promise<void> {
  return withManagement(flags, async (server) => {
    const diff = await diffStoredRevisions(server.client, await readSet(server, name), wanted);
    if (flags.output) return printData(diff, flags.output);
    const { from, to, changes } = diff;
    const title = `Set ${name}, from revision ${from.number} (${from.revision}) to ${to.number} (${to.revision})`;
    const parts = changes.map((change) => textOf(change, styleOf()));
    print([title, ...(parts.length > 0 ? parts : ['Nothing differs.'])].join('\n\n'));
  });
}

function textOf({ part, action, fields }: PartChange, style: Style): string {
  return [
    style.paint('bold', harmless(`${part}: ${action}`)),
    ...fields.flatMap(({ path, lines }) => [
      ...(path ? [harmless(`  ${path}`)] : []),
      ...lines.map((line) => style.paint(COLOURS[line.charAt(0)], harmless(`  ${line}`.trimEnd()))),
    ]),
  ].join('\n');
}
