import { count } from '../../api/reasons.js';
import { groupedProblems } from '../../inspect/causes.js';
import type { ObjectChange } from '../../inspect/cluster-diff.js';
import type { SetDiff } from '../../inspect/fleet-diff.js';
import { clusterLines, problemText } from '../problem-text.js';
import { harmless, wrap, type Colour, type Style } from '../terminal.js';

const COLOURS: Record<ObjectChange['action'], Colour> = {
  create: 'green',
  update: 'yellow',
  recreate: 'red',
  delete: 'red',
  keep: 'cyan',
  run: 'cyan',
};

const MAX_VARIANTS = 3;

/** Unless `wide`, a change that varies by cluster is shown once in full, then as differences for a few more. */
export function diffText(sets: readonly SetDiff[], style: Style, wide: boolean): string {
  if (sets.length === 0) return 'The files affect no set on any cluster.';
  const summaries = sets.flatMap((set) => [
    ...wrap(summaryOf(set), style),
    ...wrap(set.pace ?? '', style, 2),
    ...(set.holds ?? []).flatMap(({ action, message }) =>
      wrap(`The ${action.toLowerCase()} would wait for approval. ${message}`, style, 2, 'yellow'),
    ),
  ]);
  return [...sets.flatMap((set) => detailsOf(set, style, wide)), summaries.join('\n')].join('\n\n');
}

function detailsOf({ name, groups, notes, problems, unreachable }: SetDiff, style: Style, wide: boolean): string[] {
  const noted = groupedProblems(
    notes.map(({ cluster, note }) => ({ reason: 'Note', message: note, cluster, set: name })),
  );
  const options = { withSets: true, whole: wide };
  const firsts = new Map<string, { change: ObjectChange; cluster?: string }>();
  const [paragraphs, unshown]: [string[], string[]] = [[], []];
  let variants = 0;
  for (const { clusters, changes } of groups) {
    const models = changes.map(({ action, object }) => (wide ? undefined : firsts.get(`${action} ${object}`)));
    changes.forEach(
      (change, index) =>
        models[index] ?? firsts.set(`${change.action} ${change.object}`, { change, cluster: clusters[0] }),
    );
    if (models.every(Boolean) && ++variants > MAX_VARIANTS) unshown.push(...clusters);
    else {
      const lines = changes.flatMap((change, index) =>
        linesOf(models[index] ? relativeTo(change, models[index]) : change, style),
      );
      const title = style.paint('bold', `Set ${name}, ${count(clusters.length, 'cluster')}`);
      paragraphs.push([title, ...clusterLines(clusters, style, wide), ...lines].join('\n'));
    }
  }
  const more = `Set ${name} changes the same objects in other ways on ${count(new Set(unshown).size, 'more cluster')}. -o wide shows all.`;
  return [
    ...paragraphs,
    ...(unshown.length > 0 ? [wrap(more, style).join('\n')] : []),
    ...problemText(noted, 'cyan', style, options),
    ...problemText([...problems, ...unreachable], 'red', style, options),
  ];
}

/** For an object printed in full, keeps only the lines that differ from the same object on another cluster. */
function relativeTo(change: ObjectChange, model: { change: ObjectChange; cluster?: string }): ObjectChange {
  const { path, lines } = change.fields?.[0] ?? { path: undefined, lines: [] };
  const known = new Set(model.change.fields?.[0]?.lines);
  const own = lines.filter((line) => !known.has(line));
  const lacks = known.size - new Set(lines).size + new Set(own).size;
  if (path !== '' || own.length === 0 || lacks > own.length) return change;
  return { ...change, note: `as on ${model.cluster}, but for these lines`, fields: [{ path, lines: own }] };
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
  return `${name}: ${parts.join(', ') || (notes.length > 0 ? 'no cluster would change now' : 'it selects no cluster')}`;
}
