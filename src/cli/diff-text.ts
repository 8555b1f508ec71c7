import { count } from '../api/reasons.js';
import { groupedProblems } from '../inspect/causes.js';
import type { ObjectChange } from '../inspect/cluster-diff.js';
import type { SetDiff } from '../inspect/fleet-diff.js';
import { problemText } from './problem-text.js';
import { harmless, someNames, wrap, type Colour, type Style } from './terminal.js';

const COLOURS: Record<ObjectChange['action'], Colour> = {
  create: 'green',
  update: 'yellow',
  recreate: 'red',
  delete: 'red',
  keep: 'cyan',
  run: 'cyan',
};

export function diffText(sets: readonly SetDiff[], style: Style): string {
  if (sets.length === 0) return 'No set on any cluster reads what is in the files.';
  return [
    ...sets.flatMap((set) => detailsOf(set, style)),
    sets.flatMap((set) => wrap(summaryOf(set), style)).join('\n'),
  ].join('\n\n');
}

function detailsOf({ name, groups, notes, problems, unreachable }: SetDiff, style: Style): string[] {
  const noted = groupedProblems(
    notes.map(({ cluster, note }) => ({ reason: 'Note', message: note, cluster, set: name })),
  );
  const options = { withSets: true, whole: true };
  return [
    ...groups.map(({ clusters, changes }) =>
      [
        style.paint('bold', `Set ${name} on ${count(clusters.length, 'cluster')}`),
        ...someNames(clusters, style, 2).map((line) => style.paint('dim', line)),
        ...changes.flatMap((change) => linesOf(change, style)),
      ].join('\n'),
    ),
    ...problemText(noted, 'cyan', style, options),
    ...problemText([...problems, ...unreachable], 'red', style, options),
  ];
}

function linesOf({ action, object, note, fields = [] }: ObjectChange, style: Style): string[] {
  return [
    style.paint(COLOURS[action], harmless(`${action} ${object}`)),
    ...(note ? wrap(`(${note})`, style, 2) : []),
    ...fields.flatMap(({ path, lines }) => [
      ...(path ? [harmless(`  ${path}`)] : []),
      ...lines.map((line) => style.paint(line.startsWith('+') ? 'green' : 'red', harmless(`  ${line}`.trimEnd()))),
    ]),
  ];
}

function summaryOf({ name, groups, unchanged, problems, unreachable, notes }: SetDiff): string {
  const clustersOf = (some: readonly { clusters: string[] }[]): number =>
    new Set(some.flatMap(({ clusters }) => clusters)).size;
  const deleting = groups.filter(({ changes }) =>
    changes.some(({ action }) => action === 'delete' || action === 'recreate'),
  );
  const tallies = {
    'would change': clustersOf(groups),
    'would have objects deleted': clustersOf(deleting),
    unchanged: unchanged.length,
    'would fail': clustersOf(problems),
    unreachable: clustersOf(unreachable),
  };
  const parts = Object.entries(tallies)
    .filter(([, amount]) => amount > 0)
    .map(([words, amount], index) => `${index === 0 ? count(amount, 'cluster') : amount} ${words}`);
  return `${name}: ${parts.join(', ') || (notes.length > 0 ? 'no cluster would change now' : 'it is for no cluster')}`;
}
