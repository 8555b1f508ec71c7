import { keyOf, nameOf } from '../../api/object.js';
import { messageOf } from '../../lib/text.js';
import { reportOn, type FleetReport } from '../../reports/fleet-report.js';
import { unreadSetsOf } from '../../reports/unread-sets.js';
import { FleetReader } from '../../workspace/fleet-reader.js';
import { printData } from '../shared/data-output.js';
import type { RenderingFlags, ServerFlags } from '../shared/flags.js';
import { chooserOf, namespaceInScope, requireClusters } from '../shared/inputs.js';
import { lookUntil, withManagement } from '../shared/server.js';
import { print, startProgress, styleOf } from '../shared/terminal.js';
import { clusterText, statusText } from './text.js';
import { printVersions, queryOf } from './versions.js';

export interface Flags extends ServerFlags, Pick<RenderingFlags, 'cluster' | 'selector' | 'output'> {
  watch?: boolean;
  wait?: boolean;
  timeout?: number;
  version?: string | true;
}

export function runStatus(sets: string[], flags: Flags): Promise<void> {
  const query = flags.version === undefined ? undefined : queryOf(flags.version);
  return withManagement(flags, async (server) => {
    const { namespace, ...asked } = namespaceInScope(flags, server, [...sets, ...(flags.cluster ?? [])]);
    const reader = await FleetReader.open(server.client, flags.allNamespaces ? [] : [server.namespace]);
    const { isPartial } = reader;
    const where = isPartial ? `in namespace ${server.namespace}` : asked.where;
    const scope = {
      namespace,
      isPartial,
      sets,
      explain: flags.cluster !== undefined,
      chooses: (flags.cluster ?? flags.selector) && chooserOf(flags),
    };
    const { clusters } = reader.objects;
    const known = [...reader.objects.sets.map(nameOf), ...unreadSetsOf(reader.objects).map(({ set }) => set)];
    const inScope = clusters.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    requireClusters(flags.cluster, inScope, where);
    const missing = sets.find((name) => !known.some((set) => [set.name, keyOf(set)].includes(name)));
    const advice = query ? '. Name an add-on or a chart in the flag, as in --version cilium@1.16' : '';
    if (missing)
      throw new Error(`there is no set ${missing}${isPartial ? ` ${where}, or on its clusters` : ''}${advice}`);
    if (query)
      return printVersions(reportOn(reader.objects, scope).installations, reader.objects.sets, query, {
        ...flags,
        where,
      });
    const progress = startProgress();
    const format = flags.output === 'wide' ? undefined : flags.output;
    let shown = '';
    const show = (report: FleetReport): void => {
      progress.end();
      const text = format ? JSON.stringify(report) : textOf(report, flags, where);
      if (text === shown) return;
      if (format) {
        if (shown && format === 'yaml') print('---');
        printData(report, format);
      } else print(!flags.watch ? text : process.stdout.isTTY ? `\x1b[H\x1b[2J${text}` : `${text}\n\n`);
      shown = text;
    };
    const check = (): boolean => {
      const report = reportOn(reader.objects, scope);
      // With nothing in scope, a misspelt label or namespace would pass for success.
      const isDone = flags.wait ? report.ready && report.sets.length > 0 : !flags.watch;
      const ready = report.installations.filter(({ state }) => state === 'ready');
      if (isDone || flags.watch) show(report);
      else progress.show(`Waiting: ${ready.length} of ${report.installations.length} ready${staleNote(report)}`);
      return isDone;
    };
    await lookUntil(check, (...args) => reader.follow(...args), flags.timeout).catch((error: unknown) => {
      const report = reportOn(reader.objects, scope);
      show(report);
      throw new Error(messageOf(error) + staleNote(report));
    });
  });
}

function staleNote({ sets }: FleetReport): string {
  const stale = sets.find((set) => set.stale);
  return stale ? `, and set ${stale.name} cannot use its repository's newest commit` : '';
}

function textOf(report: FleetReport, flags: Flags, where: string): string {
  if (flags.cluster && report.sets.length + report.otherSets.length > 0) return clusterText(report, styleOf());
  if (report.sets.length > 0) return statusText(report, styleOf(), flags.output === 'wide');
  return `There is no set ${(flags.selector ?? flags.cluster) ? 'for those clusters ' : ''}${where}.`;
}
