import { count, listNames, shorten } from '../../lib/text.js';
import type { FleetReport, SetSummary } from '../../reports/fleet-report.js';
import type { Installation, InstallationState } from '../../reports/installations.js';
import { problemText } from '../shared/problem-text.js';
import { fittedTable, harmless, table, widthOfTable, wrap, type Colour, type Style } from '../shared/terminal.js';
import { paragraph, setParagraphs } from './set-text.js';

const COLOURS: Record<InstallationState, Colour> = { ready: 'green', waiting: 'yellow', failed: 'red', paused: 'cyan' };

const BADNESS: Record<InstallationState, number> = { ready: 0, paused: 1, waiting: 2, failed: 3 };

/** A larger fleet gets a row for each cluster only with -o wide. */
const MAX_ROWS = 12;
const MAX_SETS = 30;
const MIN_VERSION_WIDTH = 16;

/** A summary, then the problems grouped by cause. Unless `wide`, its length does not grow with the fleet. */
export function statusText(report: FleetReport, style: Style, wide: boolean): string {
  const overview = [wrap(headline(report), style, 0, 'bold').join('\n'), setTable(report, style, wide)];
  const grid = buildGrid(report, style);
  const showsGrid = grid.length > 1 && (wide || (grid.length <= MAX_ROWS + 1 && widthOfTable(grid) <= style.width));
  if (showsGrid) overview.push(table(grid));
  overview.push(...layerTable(report.sets, style, wide));
  const brokenCatalogs = report.catalogs.filter(({ ready }) => !ready);
  return [
    ...overview,
    ...unattendedParagraphs(report, style),
    ...unreadNotes(report.sets).map((note) => wrap(note, style, 0, 'dim').join('\n')),
    ...setParagraphs(report.sets, style, wide),
    ...brokenCatalogs.map(({ name, message }) => paragraph(`Catalog ${name}`, message, 'red', style)),
    ...causeParagraphs(report, style, wide),
  ].join('\n\n');
}

/** A controller that has stopped is named once, however many sets it had. */
function unattendedParagraphs({ stopped = [], sets }: FleetReport, style: Style): string[] {
  const paragraphs = stopped.map((message) => paragraph('A controller has stopped', message, 'red', style));
  for (const { name, unattended } of sets) {
    if (unattended && !stopped.includes(unattended))
      paragraphs.push(paragraph(`Set ${name}: NoController`, unattended, 'red', style));
  }
  return paragraphs;
}

function causeParagraphs(report: FleetReport, style: Style, wide: boolean): string[] {
  const { sets, drift, stopped = [], holds = [], roles = [], strays = [] } = report;
  // A set's own problem is repeated on each of its bindings: show it once.
  const failures = report.failures.filter(({ message }) => !sets.some(({ problem }) => problem?.message === message));
  // Paragraphs above already show a deletion that awaits approval, and a controller that has stopped.
  const waits = report.waits.filter(
    ({ reason, message }) => wide || !(reason === 'WaitingForApproval' || stopped.includes(message)),
  );
  const options = { withSets: true, whole: wide };
  return [
    ...problemText(failures, 'red', style, options),
    ...problemText([...strays, ...drift, ...waits, ...holds, ...roles], 'yellow', style, options),
  ];
}

/** For --cluster: each set on the cluster in detail, and why the other sets do not apply to it. */
export function clusterText(report: FleetReport, style: Style): string {
  const clusters = new Set([...report.installations, ...report.otherSets].map(({ cluster }) => cluster));
  return [...clusters].flatMap((name) => clusterParagraphs(name, report, style)).join('\n\n');
}

function clusterParagraphs(
  name: string,
  { installations, otherSets, sets, strays = [] }: FleetReport,
  style: Style,
): string[] {
  const own = installations.filter(({ cluster }) => cluster === name);
  const behind = own.filter(({ state }) => state !== 'ready');
  // A set's own paragraphs are shown if they may say more than its installation's message does.
  const addsDetail = (summary: SetSummary): boolean =>
    behind.some(({ set, message }) => set === summary.name && message !== summary.problem?.message);
  const paragraphs = [
    style.paint('bold', `Cluster ${name}: ${own.length - behind.length} of ${count(own.length, 'set')} ready`),
    ...own.map((installation) => installationText(installation, style)),
    ...setParagraphs(sets.filter(addsDetail), style, true),
    ...problemText(
      strays.filter(({ clusters }) => clusters.includes(name)),
      'yellow',
      style,
      { whole: true },
    ),
  ];
  const others = otherSets
    .filter(({ cluster }) => cluster === name)
    .flatMap(({ set, why }) => wrap(`${set}: ${why}`, style, 2));
  if (others.length > 0) paragraphs.push(['Not for this cluster', ...others].join('\n'));
  return paragraphs;
}

function installationText(installation: Installation, style: Style): string {
  const { set, state, reason, message, pinned, drift, holds = [], resources, layers, valueFiles } = installation;
  const entries = resources.map(
    ({ kind, name, version, applied }) =>
      `${kind} ${name}${version ? ` ${version}` : ''}${applied ? '' : ' (not applied)'}`,
  );
  return [
    style.paint(COLOURS[state], `${set}: ${state === 'ready' ? 'Ready' : reason}${pinned ? ', pinned' : ''}`),
    ...[message, drift && `Drift: ${drift}`].flatMap((text) => wrap(text ?? '', style, 2)),
    ...holds.flatMap((hold) => wrap(`${hold.type} ${hold.reason}: ${hold.message}`, style, 2)),
    ...wrap(entries.join(', '), style, 2, 'dim'),
    ...wrap(layers ? `Layers: ${layers.join(', ')}` : '', style, 2, 'dim'),
    ...wrap(valueFiles ? `Value files: ${valueFiles.join(', ')}` : '', style, 2, 'dim'),
  ].join('\n');
}

/** Notes on what the user lacks the rights to see. */
function unreadNotes(sets: SetSummary[]): string[] {
  const notes: string[] = [];
  const unread = sets.filter((set) => set.unread).map(({ name }) => name);
  if (unread.length > 0) notes.push(`You may not read ${listNames(unread)}, so this is what the bindings here report.`);
  for (const { name, unreadClusters } of sets) {
    if (!unreadClusters) continue;
    notes.push(
      `${name} has ${count(unreadClusters, 'cluster')} in namespaces that you may not read. Only its READY and FAILED count those.`,
    );
  }
  return notes;
}

/** A cluster counts under the worst state among its sets. */
function headline({ installations, sets }: FleetReport): string {
  const worstStates = new Map<string, InstallationState>();
  for (const { cluster, state } of installations) {
    const worst = worstStates.get(cluster) ?? state;
    worstStates.set(cluster, BADNESS[state] > BADNESS[worst] ? state : worst);
  }
  const clustersIn = (state: InstallationState): number =>
    [...worstStates.values()].filter((worst) => worst === state).length;
  const behind = (['failed', 'waiting', 'paused'] as const).filter((state) => clustersIn(state) > 0);
  const tallies = (['ready', ...behind] as const).map((state) => `${clustersIn(state)} ${state}`);
  return `${count(sets.length, 'set')} on ${count(worstStates.size, 'cluster')}: ${tallies.join(', ')}`;
}

/** Many sets are listed with the worst first, and only with `wide` in full. */
function setTable(report: FleetReport, style: Style, wide: boolean): string {
  if (report.sets.length <= MAX_SETS) return tableOfSets(report, style, wide);
  const worstFirst = report.sets.toSorted((a, b) => rankSet(b) - rankSet(a));
  if (wide) return tableOfSets({ ...report, sets: worstFirst }, style, wide);
  const rest = worstFirst.slice(MAX_SETS);
  const unready = rest.filter((set) => rankSet(set) > 0).length;
  const more = `And ${count(rest.length, 'more set')}, ${unready > 0 ? `${unready} of them not ready` : 'all ready'}. -o wide shows all.`;
  return `${tableOfSets({ ...report, sets: worstFirst.slice(0, MAX_SETS) }, style, wide)}\n${more}`;
}

function rankSet({ failed, problem, stale, approvals, waiting, paused }: SetSummary): number {
  if (failed > 0 || stale || (problem && problem.reason !== 'Progressing')) return 3;
  if (approvals) return 2;
  return waiting + paused > 0 ? 1 : 0;
}

function tableOfSets({ sets, installations }: FleetReport, style: Style, wide: boolean): string {
  const rows = sets.map(({ name, ready, waiting, failed, paused }) => [
    name,
    `${ready}/${ready + waiting + failed + paused}`,
    style.paint(failed > 0 ? 'red' : undefined, `${failed}`),
  ]);
  const header = ['SET', 'READY', 'FAILED'];
  const excess = wide ? 0 : Math.max(widthOfTable([header, ...rows]) + 3 + MIN_VERSION_WIDTH - style.width, 0);
  const nameWidth = Math.max(...sets.map(({ name }) => name.length)) - excess;
  const fitted = rows.map(([name = '', ...rest]) => [shorten(name, Math.max(nameWidth, 8)), ...rest]);
  const room = wide ? Infinity : style.width - widthOfTable([header, ...fitted]) - 3;
  const versions = sets.map(({ name }) =>
    shorten(describeVersions(installations.filter(({ set }) => set === name)), room),
  );
  return table([[...header, 'VERSIONS'], ...fitted.map((row, index) => [...row, versions[index] ?? ''])]);
}

/** The layers that give a version or a path. With `wide`, or for a single set, all layers. */
function layerTable(sets: SetSummary[], style: Style, wide: boolean): string[] {
  const rows = sets.flatMap(({ name: set, layers = [] }) =>
    layers
      .filter(({ entries }) => wide || sets.length === 1 || entries.length > 0)
      .map(({ name, clusters, entries, fields }) => {
        const gives = [...entries.map((entry) => `${entry.name} ${entry.wanted}`), ...fields];
        return [set, name, `${clusters}`, harmless(gives.join(', ')) || '-'];
      }),
  );
  if (rows.length === 0) return [];
  const header = ['SET', 'LAYER', 'CLUSTERS', 'GIVES'];
  if (wide) return [table([header, ...rows])];
  const more = rows.length > MAX_ROWS ? `\nAnd ${count(rows.length - MAX_ROWS, 'more layer')}. -o wide shows all.` : '';
  return [fittedTable([header, ...rows.slice(0, MAX_ROWS)], style) + more];
}

/** Lists versions, most common first, with counts if there are several. */
function describeVersions(installations: Installation[]): string {
  const tally = new Map<string, number>();
  for (const version of installations.map(installedVersion).filter(Boolean))
    tally.set(version, (tally.get(version) ?? 0) + 1);
  const sorted = [...tally].sort((a, b) => b[1] - a[1]);
  return sorted.map(([version, amount]) => (tally.size > 1 ? `${version} (${amount})` : version)).join(', ') || '-';
}

/** The versions of the set's add-ons and charts, or its revision if it has none. */
function installedVersion({ resources, revision = '' }: Installation): string {
  const versions = resources.map(({ version }) => version).filter((version) => version !== undefined);
  return versions.join('+') || revision;
}

/** A row for each cluster and a column for each set, under a row of headings. */
function buildGrid({ installations, sets }: FleetReport, style: Style): string[][] {
  const byCell = new Map(
    installations.map((installation) => [`${installation.cluster} ${installation.set}`, installation]),
  );
  const columns = sets.map(({ name }) => name).filter((name) => installations.some(({ set }) => set === name));
  const clusters = [...new Set(installations.map(({ cluster }) => cluster))];
  const rows = clusters.map((cluster) => [
    cluster,
    ...columns.map((set) => gridCell(byCell.get(`${cluster} ${set}`), style)),
  ]);
  return [['CLUSTER', ...columns], ...rows];
}

function gridCell(installation: Installation | undefined, style: Style): string {
  if (!installation) return '-';
  const { state, reason } = installation;
  return style.paint(COLOURS[state], state === 'ready' ? installedVersion(installation) || 'ready' : reason);
}
