import { timestamp } from '../../api/conditions.js';
import { collectHistory, listPairHistories, type HistoryObjects, type HistoryScope } from '../../history/query.js';
import { listNames } from '../../lib/text.js';
import { readHistories } from '../../workspace/fleet-reader.js';
import { printData } from '../shared/data-output.js';
import { answersTo, namespaceInScope } from '../shared/selection.js';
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
    const objects = await readHistories(server.client, fallback);
    requireNames(objects, { namespace, sets, clusters }, where);
    const changes = collectHistory(objects, { namespace, sets, clusters, since });
    if (output && output !== 'wide') return printData({ changes }, output);
    if (changes.length > 0) return print(historyText(changes, detectStyle(), output === 'wide', Date.now));
    if (listPairHistories(objects, { namespace }).length === 0) return print(`There is no binding ${where}.`);
    print(`No change is recorded${since === undefined ? '' : ` since ${timestamp(new Date(since))}`}.`);
  });
}

/** The namespaces to read if the user may not read all of them. */
function fallbackNamespaces(namespace: string | undefined, names: string[]): string[] {
  if (namespace) return [namespace];
  return names.filter((name) => name.includes('/')).map((name) => name.slice(0, name.indexOf('/')));
}

/** Throws if nothing is known of a named set or Cluster: a misspelt name must not pass for a quiet night. */
function requireNames(objects: HistoryObjects, { namespace, sets, clusters }: HistoryScope, where: string): void {
  const pairs = listPairHistories(objects, { namespace });
  const check = (names: readonly string[] | undefined, noun: string, field: 'set' | 'cluster'): void => {
    const missing = names?.find((name) => !pairs.some((pair) => answersTo(pair[field], name)));
    if (!missing) return;
    const known = listNames([...new Set(pairs.map((pair) => pair[field].name))]);
    throw new Error(`no binding ${where} is for the ${noun} ${missing}${known && `; there are ${known}`}`);
  };
  check(sets, 'set', 'set');
  check(clusters, 'Cluster', 'cluster');
}
