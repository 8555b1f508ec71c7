import type { PendingApproval } from '../../api/deletion-guard.js';
import { count, namesOf, shorten } from '../../lib/text.js';
import type { FleetReport, Installation, SetSummary, State } from '../../reports/fleet-report.js';
import { problemText } from '../shared/problem-text.js';
import { table, widthOfTable, wrap, type Colour, type Style } from '../shared/terminal.js';

const COLOURS: Record<State, Colour> = { ready: 'green', waiting: 'yellow', failed: 'red', paused: 'cyan' };

/** A larger fleet gets a row for each cluster only with -o wide. */
const MAX_ROWS = 12;
const MIN_VERSION_WIDTH = 16;

/** A summary, then the problems grouped by cause. Unless `wide`, its length does not grow with the fleet. */
export function statusText(report: FleetReport, style: Style, wide: boolean): string {
  const options = { withSets: true, whole: wide };
  const grid = gridOf(report, style);
  const showsGrid = grid.length > 1 && (wide || (grid.length <= MAX_ROWS + 1 && widthOfTable(grid) <= style.width));
  const ofSets = report.sets.flatMap((set) => setParagraphs(set, style));
  // A set's own problem is repeated on each of its bindings: show it once.
  const failures = report.failures.filter(
    ({ message }) => !report.sets.some(({ problem }) => problem?.message === message),
  );
  // The set's paragraph already shows a held deletion.
  const waits = report.waits.filter(({ reason }) => wide || reason !== 'WaitingForApproval');
  return [
    wrap(headline(report), style, 0, 'bold').join('\n'),
    setTable(report, style, wide),
    ...(showsGrid ? [table(grid)] : []),
    ...unreadNotes(report.sets).map((note) => wrap(note, style, 0, 'dim').join('\n')),
    ...ofSets,
    ...report.catalogs
      .filter(({ ready }) => !ready)
      .map(({ name, message }) => paragraph(`Catalog ${name}`, message, 'red', style)),
    ...problemText(failures, 'red', style, options),
    ...problemText(
      [...report.drift, ...waits, ...(report.holds ?? []), ...(report.roles ?? [])],
      'yellow',
      style,
      options,
    ),
  ].join('\n\n');
}

/** For --cluster: each set on the cluster in detail, and why the other sets do not apply to it. */
export function clusterText({ installations, otherSets, sets }: FleetReport, style: Style): string {
  const clusters = new Set([...installations, ...otherSets].map(({ cluster }) => cluster));
  return [...clusters]
    .flatMap((name) => {
      const own = installations.filter(({ cluster }) => cluster === name);
      const others = otherSets
        .filter(({ cluster }) => cluster === name)
        .flatMap(({ set, why }) => wrap(`${set}: ${why}`, style, 2));
      const behind = own.filter(({ state }) => state !== 'ready');
      const explains = ({ name: set, problem }: SetSummary): boolean =>
        behind.some((one) => one.set === set && one.message !== problem?.message);
      return [
        style.paint('bold', `Cluster ${name}: ${own.length - behind.length} of ${count(own.length, 'set')} ready`),
        ...own.map((one) => installationText(one, style)),
        ...sets.filter(explains).flatMap((set) => setParagraphs(set, style)),
        ...(others.length > 0 ? [['Not for this cluster', ...others].join('\n')] : []),
      ];
    })
    .join('\n\n');
}

function installationText(installation: Installation, style: Style): string {
  const { set, state, reason, message, pinned, drift, holds = [], resources } = installation;
  const entries = resources.map(
    ({ kind, name, version, applied }) =>
      `${kind} ${name}${version ? ` ${version}` : ''}${applied ? '' : ' (not applied)'}`,
  );
  return [
    style.paint(COLOURS[state], `${set}: ${state === 'ready' ? 'Ready' : reason}${pinned ? ', pinned' : ''}`),
    ...[message, drift && `Drift: ${drift}`].flatMap((text) => wrap(text ?? '', style, 2)),
    ...holds.flatMap((hold) => wrap(`${hold.type} ${hold.reason}: ${hold.message}`, style, 2)),
    ...wrap(entries.join(', '), style, 2, 'dim'),
  ].join('\n');
}

/** What the user lacks the rights to see. */
function unreadNotes(sets: SetSummary[]): string[] {
  const unread = sets.flatMap((set) => (set.unread ? set.name : []));
  return [
    ...(unread.length > 0 ? [`You may not read ${namesOf(unread)}, so this is what the bindings here report.`] : []),
    ...sets.flatMap(({ name, unreadClusters }) =>
      unreadClusters
        ? `${name} has ${count(unreadClusters, 'cluster')} in namespaces that you may not read. Only its READY and FAILED count those.`
        : [],
    ),
  ];
}

function headline({ installations, sets }: FleetReport): string {
  const clustersIn = (states: State[]): number =>
    new Set(installations.filter(({ state }) => states.includes(state)).map(({ cluster }) => cluster)).size;
  // A cluster counts under the worst state among its sets.
  const worstFirst: State[] = ['failed', 'waiting', 'paused', 'ready'];
  const [failed = 0, waiting = 0, paused = 0, all = 0] = worstFirst.map((_, at) =>
    clustersIn(worstFirst.slice(0, at + 1)),
  );
  const tallies = { failed, waiting: waiting - failed, paused: paused - waiting };
  const behind = Object.entries(tallies).flatMap(([word, amount]) => (amount > 0 ? `, ${amount} ${word}` : []));
  return `${count(sets.length, 'set')} on ${count(all, 'cluster')}: ${all - paused} ready${behind.join('')}`;
}

function setTable({ sets, installations }: FleetReport, style: Style, wide: boolean): string {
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
  const versions = sets.map(({ name }) => shorten(versionsOf(installations.filter(({ set }) => set === name)), room));
  return table([[...header, 'VERSIONS'], ...fitted.map((row, index) => [...row, versions[index] ?? ''])]);
}

/** Lists versions, most common first, with counts if there are several. */
function versionsOf(installations: Installation[]): string {
  const tally = new Map<string, number>();
  for (const version of installations.map(versionOf).filter(Boolean)) tally.set(version, (tally.get(version) ?? 0) + 1);
  const sorted = [...tally].sort((a, b) => b[1] - a[1]);
  return sorted.map(([version, amount]) => (tally.size > 1 ? `${version} (${amount})` : version)).join(', ') || '-';
}

/** The versions of the set's add-ons and charts, or its revision if it has none. */
function versionOf({ resources, revision = '' }: Installation): string {
  return resources.flatMap(({ version }) => version ?? []).join('+') || revision;
}

function gridOf({ installations, sets }: FleetReport, style: Style): string[][] {
  const cells = new Map(installations.map((one) => [`${one.cluster} ${one.set}`, one]));
  const cell = (one: Installation | undefined): string =>
    one ? style.paint(COLOURS[one.state], one.state === 'ready' ? versionOf(one) || 'ready' : one.reason) : '-';
  const used = sets.filter(({ name }) => installations.some(({ set }) => set === name));
  const clusters = [...new Set(installations.map(({ cluster }) => cluster))];
  return [
    ['CLUSTER', ...used.map(({ name }) => name)],
    ...clusters.map((cluster) => [cluster, ...used.map(({ name }) => cell(cells.get(`${cluster} ${name}`)))]),
  ];
}

const APPROVAL_ADVICE: Record<PendingApproval['action'], string> = {
  Wave: 'To approve it:',
  Prune: 'If that is a mistake, undo the change. Otherwise:',
  Uninstall: 'If that is a mistake, undo the change. Otherwise:',
  Takeover: 'Give the set those values. To lose them instead:',
  Reinstall: 'If that is a mistake, correct the kubeconfig. Otherwise:',
};

function setParagraphs({ name, problem, stale, rollout, approvals = [] }: SetSummary, style: Style): string[] {
  const isMoving = rollout && rollout.phase !== 'Complete' && rollout.message !== problem?.message;
  const colour = problem?.reason === 'Progressing' ? 'yellow' : 'red';
  return [
    ...(problem ? [paragraph(`Set ${name}: ${problem.reason}`, problem.message, colour, style)] : []),
    ...(stale ? [paragraph(`Set ${name}: ${stale.reason}`, stale.message, 'red', style)] : []),
    ...(isMoving ? [paragraph(`Rollout of ${name}: ${rollout.phase}`, rollout.message, 'yellow', style)] : []),
    ...approvals.map(({ id, action, message, command }) =>
      [
        paragraph(`Set ${name}: ${action} ${id} waits for approval`, message, 'yellow', style),
        `  ${APPROVAL_ADVICE[action]}`,
        `    ${command}`,
      ].join('\n'),
    ),
  ];
}

function paragraph(title: string, message: string, colour: Colour, style: Style): string {
  return [...wrap(title, style, 0, colour), ...wrap(message, style, 2)].join('\n');
}
