import { nameOf } from '../../api/object.js';
import { messageOf } from '../../lib/text.js';
import { buildFleetReport, type FleetReport, type ReportScope } from '../../reports/fleet-report.js';
import { findUnreadSets } from '../../reports/unread-sets.js';
import type { FleetObjects } from '../../workspace/fleet-objects.js';
import { FleetReader } from '../../workspace/fleet-reader.js';
import { printData } from '../shared/data-output.js';
import { answersTo, clusterFilter, namespaceInScope, requireClusters } from '../shared/selection.js';
import { lookUntil, withManagement } from '../shared/server.js';
import { detectStyle, print, startProgress } from '../shared/terminal.js';
import type { StatusFlags } from './flags.js';
import { clusterText, statusText } from './text.js';
import { printVersions, readVersionFlag } from './versions.js';

const CLEAR_SCREEN = '\x1b[H\x1b[2J';

export function runStatus(sets: string[], flags: StatusFlags): Promise<void> {
  const query = flags.version === undefined ? undefined : readVersionFlag(flags.version);
  return withManagement(flags, async (server) => {
    const asked = namespaceInScope(flags, server, [...sets, ...(flags.cluster ?? [])]);
    const reader = await FleetReader.open(server.client, flags.allNamespaces ? [] : [server.namespace], Date.now, {
      leases: true,
    });
    const { isPartial } = reader;
    const { namespace } = asked;
    const where = isPartial ? `in namespace ${server.namespace}` : asked.where;
    const clusters = reader.objects.clusters.filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    requireClusters(flags.cluster, clusters, where);
    const missing = findMissingSet(reader.objects, sets);
    if (missing) {
      const advice = query ? '. Name an add-on or a chart in the flag, as in --version cilium@1.16' : '';
      throw new Error(`there is no set ${missing}${isPartial ? ` ${where}, or on its clusters` : ''}${advice}`);
    }

    const chooses = flags.cluster || flags.selector ? clusterFilter(flags) : undefined;
    const scope = { namespace, isPartial, sets, explain: flags.cluster !== undefined, chooses };
    if (!query) return followStatus(reader, scope, flags, where);
    const { installations } = buildFleetReport(reader.objects, scope);
    printVersions(installations, query, { output: flags.output, where });
  });
}

function findMissingSet(objects: FleetObjects, names: string[]): string | undefined {
  const known = [...objects.sets.map(nameOf), ...findUnreadSets(objects).map(({ set }) => set)];
  return names.find((name) => !known.some((set) => answersTo(set, name)));
}

/** Prints the status once, or after each change with --watch, or when everything is ready with --wait. */
async function followStatus(reader: FleetReader, scope: ReportScope, flags: StatusFlags, where: string): Promise<void> {
  const progress = startProgress();
  const printer = new ReportPrinter(flags, where);
  const show = (report: FleetReport): void => {
    progress.end();
    printer.printIfChanged(report);
  };
  const check = (): boolean => {
    const report = buildFleetReport(reader.objects, scope);
    // With nothing in scope, a misspelt label or namespace would pass for success.
    const isDone = flags.wait ? report.ready && report.sets.length > 0 : !flags.watch;
    if (isDone || flags.watch) show(report);
    else progress.show(waitingText(report));
    return isDone;
  };
  try {
    await lookUntil(check, (signal, onChange) => reader.follow(signal, onChange), Date.now, flags.timeout);
  } catch (error) {
    const report = buildFleetReport(reader.objects, scope);
    show(report);
    throw new Error(messageOf(error) + staleNote(report));
  }
}

class ReportPrinter {
  private previous = '';

  constructor(
    private readonly flags: StatusFlags,
    private readonly where: string,
  ) {}

  printIfChanged(report: FleetReport): void {
    const { output } = this.flags;
    const isData = output === 'json' || output === 'yaml';
    const text = isData ? JSON.stringify(report) : reportText(report, this.flags, this.where);
    if (text === this.previous) return;
    if (output === 'yaml' && this.previous) print('---');
    if (isData) printData(report, output);
    else this.printText(text);
    this.previous = text;
  }

  private printText(text: string): void {
    if (!this.flags.watch) print(text);
    else if (process.stdout.isTTY) print(CLEAR_SCREEN + text);
    else print(`${text}\n\n`);
  }
}

function waitingText(report: FleetReport): string {
  const ready = report.installations.filter(({ state }) => state === 'ready');
  return `Waiting: ${ready.length} of ${report.installations.length} ready${staleNote(report)}`;
}

function staleNote({ sets }: FleetReport): string {
  const stale = sets.find((set) => set.stale);
  return stale ? `, and set ${stale.name} cannot use its repository's newest commit` : '';
}

function reportText(report: FleetReport, flags: StatusFlags, where: string): string {
  if (flags.cluster && report.sets.length + report.otherSets.length > 0) return clusterText(report, detectStyle());
  if (report.sets.length > 0 || report.strays) return statusText(report, detectStyle(), flags.output === 'wide');
  return `There is no set ${(flags.selector ?? flags.cluster) ? 'for those clusters ' : ''}${where}.`;
}
