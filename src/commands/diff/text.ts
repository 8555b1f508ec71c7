import { count } from '../../lib/text.js';
import { groupedProblems } from '../../reports/causes.js';
import type { FieldChange } from '../../reports/field-changes.js';
import { clusterLines, problemText } from '../shared/problem-text.js';
import { harmless, wrap, type Style } from '../shared/terminal.js';
import type { ObjectChange } from './cluster-diff.js';
import type { SetDiff } from './fleet-diff.js';
import { COLOURS, headlineOf, objectLines } from './summary.js';

const MAX_VARIANTS = 3;

/** A diff with more lines than this is printed as a summary, unless its details are asked for. */
const MAX_LINES = 500;

export const NO_SETS = 'The files affect no set on any cluster.';

/** `auto` gives the details of a short diff, and the summary of a long one. */
export type Depth = 'summary' | 'auto' | 'details' | 'wide';

export function diffText(sets: readonly SetDiff[], style: Style, depth: Depth): string {
  if (sets.length === 0) return NO_SETS;
  const summary = (): string =>
    [
      sets.flatMap((set) => [...headlineOf(set, style), ...objectLines(set, style)]).join('\n'),
      ...sets.flatMap((set) => remarksOf(set, style, false)),
    ].join('\n\n');
  if (depth === 'summary') return summary();
  const wide = depth === 'wide';
  const details = sets.flatMap((set) => [...changesOf(set, style, wide), ...remarksOf(set, style, wide)]);
  const headlines = sets.flatMap((set) => headlineOf(set, style)).join('\n');
  const lines = details.reduce((sum, paragraph) => sum + paragraph.split('\n').length, 0);
  if (lines <= MAX_LINES) return [...details, headlines].join('\n\n');
  if (depth !== 'auto') return [headlines, ...details].join('\n\n');
  const hint = `The details have ${lines.toLocaleString('en')} lines. --details shows them, and --set NAME those of one set.`;
  return `${summary()}\n\n${wrap(hint, style).join('\n')}`;
}

/** The notes and the failures, a paragraph for each cause. */
export function remarksOf({ name, notes, problems, unreachable }: SetDiff, style: Style, whole: boolean): string[] {
  const noted = groupedProblems(
    notes.map(({ cluster, note }) => ({ reason: 'Note', message: note, cluster, set: name })),
  );
  const options = { withSets: true, whole };
  return [
    ...problemText(noted, 'cyan', style, options),
    ...problemText([...problems, ...unreachable], 'red', style, options),
  ];
}

/** Unless `wide`, a change that varies by cluster is shown once in full, then as differences for a few more. */
export function changesOf({ name, groups, spec }: SetDiff, style: Style, wide: boolean): string[] {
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
    ...(spec ? [[style.paint('bold', `Set ${name}, its spec`), ...fieldLines(spec, style)].join('\n')] : []),
    ...paragraphs,
    ...(unshown.length > 0 ? [wrap(more, style).join('\n')] : []),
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
    ...fieldLines(fields, style),
  ];
}

function fieldLines(fields: readonly FieldChange[], style: Style): string[] {
  return fields.flatMap(({ path, lines }) => [
    ...(path ? [harmless(`  ${path}`)] : []),
    ...lines.map((line) => style.paint(line.startsWith('+') ? 'green' : 'red', harmless(`  ${line}`.trimEnd()))),
  ]);
}
