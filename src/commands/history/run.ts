import { timestamp } from '../../api/conditions.js';
import { bindingsInScope, historyOf, listBindings } from '../../history/query.js';
import { namesOf } from '../../lib/text.js';
import { printData } from '../shared/data-output.js';
import type { RenderingFlags, ServerFlags } from '../shared/flags.js';
import { namespaceInScope } from '../shared/inputs.js';
import { withManagement } from '../shared/server.js';
import { print, styleOf } from '../shared/terminal.js';
import { historyText } from './text.js';

export interface Flags extends ServerFlags, Pick<RenderingFlags, 'cluster' | 'output'> {
  since?: number;
}

export function runHistory(sets: string[], flags: Flags): Promise<void> {
  return withManagement(flags, async (server) => {
    const { cluster: clusters = [], since, output } = flags;
    const { namespace, where } = namespaceInScope(flags, server, [...sets, ...clusters]);
    const named = [...sets, ...clusters].flatMap((name) => (name.includes('/') ? name.split('/', 1) : []));
    const fallback = flags.allNamespaces ? [] : namespace ? [namespace] : named;
    const bindings = bindingsInScope(await listBindings(server.client, fallback), { namespace });
    // A misspelt name must not pass for a quiet night.
    for (const [noun, key, field, names] of [
      ['set', 'sets', 'setName', sets],
      ['Cluster', 'clusters', 'clusterName', clusters],
    ] as const) {
      const missing = names.find((name) => bindingsInScope(bindings, { [key]: [name] }).length === 0);
      const known = namesOf([...new Set(bindings.map(({ spec }) => spec[field]))]);
      if (missing)
        throw new Error(`no binding ${where} is for the ${noun} ${missing}${known && `; there are ${known}`}`);
    }
    const changes = historyOf(bindings, { namespace, sets, clusters, since });
    if (output && output !== 'wide') return printData({ changes }, output);
    if (changes.length > 0) return print(historyText(changes, styleOf(), output === 'wide'));
    if (bindings.length === 0) return print(`There is no binding ${where}.`);
    print(`No change is recorded${since === undefined ? '' : ` since ${timestamp(new Date(since))}`}.`);
  });
}
