import type { Binding } from '../../api/binding.js';
import { timestamp } from '../../api/conditions.js';
import { bindingsInScope, collectHistory, listBindings } from '../../history/query.js';
import { listNames } from '../../lib/text.js';
import { printData } from '../shared/data-output.js';
import { namespaceInScope } from '../shared/selection.js';
import { withManagement } from '../shared/server.js';
import { detectStyle, print } from '../shared/terminal.js';
import type { HistoryFlags } from './flags.js';
import { historyText } from './text.js';

export function runHistory(sets: string[], flags: HistoryFlags): Promise<void> {
  return withManagement(flags, async (server) => {
    const { cluster: clusters = [], since, output } = flags;
    const names = [...sets, ...clusters];
    const { namespace, where } = namespaceInScope(flags, server, names);
    const fallback = flags.allNamespaces ? [] : fallbackNamespaces(namespace, names);
    const bindings = bindingsInScope(await listBindings(server.client, fallback), { namespace });
    requireBindings(bindings, sets, clusters, where);
    const changes = collectHistory(bindings, { namespace, sets, clusters, since });
    if (output && output !== 'wide') return printData({ changes }, output);
    if (changes.length > 0) return print(historyText(changes, detectStyle(), output === 'wide', Date.now));
    if (bindings.length === 0) return print(`There is no binding ${where}.`);
    print(`No change is recorded${since === undefined ? '' : ` since ${timestamp(new Date(since))}`}.`);
  });
}

/** The namespaces to read if the user may not read all of them. */
function fallbackNamespaces(namespace: string | undefined, names: string[]): string[] {
  if (namespace) return [namespace];
  return names.filter((name) => name.includes('/')).map((name) => name.slice(0, name.indexOf('/')));
}

/** Throws if a named set or Cluster has no binding: a misspelt name must not pass for a quiet night. */
function requireBindings(bindings: Binding[], sets: string[], clusters: string[], where: string): void {
  const noBindingFor = (subject: string, field: 'setName' | 'clusterName'): Error => {
    const known = listNames([...new Set(bindings.map(({ spec }) => spec[field]))]);
    return new Error(`no binding ${where} is for the ${subject}${known && `; there are ${known}`}`);
  };
  const missingSet = sets.find((name) => bindingsInScope(bindings, { sets: [name] }).length === 0);
  if (missingSet) throw noBindingFor(`set ${missingSet}`, 'setName');
  const missingCluster = clusters.find((name) => bindingsInScope(bindings, { clusters: [name] }).length === 0);
  if (missingCluster) throw noBindingFor(`Cluster ${missingCluster}`, 'clusterName');
}
