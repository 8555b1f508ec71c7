import { count } from '../../lib/text.js';
import { groupProblems } from '../../reports/causes.js';
import type { FieldChange } from '../../reports/field-changes.js';
import { clusterLines, problemText } from '../shared/problem-text.js';
import { harmless, wrap, type Style } from '../shared/terminal.js';
import type { ObjectChange, SetDiff } from './results.js';
import { COLOURS, headlineLines, moveLines, objectLines } from './summary.js';

const MAX_VARIANTS = 3;

/** A diff with more lines than this is printed as a summary, unless its details are asked for. */
const MAX_LINES = 500;

export const NO_SETS = 'The files affect no set on any cluster.';

/** `auto` gives the details of a short diff, and the summary of a long one. */
export type Depth = 'summary' | 'auto' | 'details' | 'wide';

export function diffText(sets: readonly SetDiff[], style: Style, depth: Depth): string {
  if (sets.length === 0) return NO_SETS;
  const moves = sets.flatMap((set) => moveLines(set, style)).join('\n');
  return [moves, changesText(sets, style, depth)].filter(Boolean).join('\n\n');
}

function changesText(sets: readonly SetDiff[], style: Style, depth: Depth): string {
  const summary = (): string =>
    [
      sets.flatMap((set) => [...headlineLines(set, style), ...objectLines(set, style)]).join('\n'),
      ...sets.flatMap((set) => remarkParagraphs(set, style, false)),
    ].join('\n\n');
  if (depth === 'summary') return summary();
  const wide = depth === 'wide';
  const details = sets.flatMap((set) => [...changeParagraphs(set, style, wide), ...remarkParagraphs(set, style, wide)]);
  const headlines = sets.flatMap((set) => headlineLines(set, style)).join('\n');
  const lines = details.reduce((sum, paragraph) => sum + paragraph.split('\n').length, 0);
  if (lines <= MAX_LINES) return [...details, headlines].join('\n\n');
  if (depth !== 'auto') return [headlines, ...details].join('\n\n');
  const hint = `The details have ${lines.toLocaleString('en')} lines. --details shows them, and --set NAME those of one set.`;
  return `${summary()}\n\n${wrap(hint, style).join('\n')}`;
}

/** The notes and the failures, a paragraph for each cause. */
export function remarkParagraphs(
  { name, notes, problems, unreachable }: SetDiff,
  style: Style,
  whole: boolean,
): string[] {
  const noted = groupProblems(
    notes.map(({ cluster, note }) => ({ reason: 'Note', message: note, cluster, set: name })),
  );
  const options = { withSets: true, whole };
  return [
    ...problemText(noted, 'cyan', style, options),
    ...problemText([...problems, ...unreachable], 'red', style, options),
  ];
}

/** The first change of an object that was printed, with which its variants on other clusters are compared. */
interface ModelChange {
  change: ObjectChange;
  cluster?: string;
}

/** Unless `wide`, a change that varies by cluster is shown once in full, then as differences for a few more. */
export function changeParagraphs({ name, groups, spec }: SetDiff, style: Style, wide: boolean): string[] {
  const paragraphs: string[] = [];
  if (spec) paragraphs.push([style.paint('bold', `Set ${name}, its spec`), ...fieldLines(spec, style)].join('\n'));
  const models = new Map<string, ModelChange>();
  const modelKey = ({ action, object, after }: ObjectChange): string => `${action} ${object} ${after}`;
  const omittedClusters = new Set<string>();
  let variants = 0;
  const now = groups.some(({ after }) => after) ? ', now' : '';
  for (const { clusters, after, changes } of groups) {
    const compared = changes.map((change) => ({ change, model: wide ? undefined : models.get(modelKey(change)) }));
    for (const { change, model } of compared)
      if (!model) models.set(modelKey(change), { change, cluster: clusters[0] });
    const isVariant = compared.every(({ model }) => model);
    if (isVariant) variants++;
    if (isVariant && variants > MAX_VARIANTS) {
      for (const cluster of clusters) omittedClusters.add(cluster);
      continue;
    }
    const title = wrap(
      `Set ${name}, ${count(clusters.length, 'cluster')}${after ? `, after ${after}` : now}`,
      style,
      0,
      'bold',
    );
    const lines = compared.flatMap(({ change, model }) =>
      changeLines(model ? relativeTo(change, model) : change, style),
    );
    paragraphs.push([...title, ...clusterLines(clusters, style, wide), ...lines].join('\n'));
  }
  if (omittedClusters.size > 0) {
    const more = `Set ${name} changes the same objects in other ways on ${count(omittedClusters.size, 'more cluster')}. -o wide shows all.`;
    paragraphs.push(wrap(more, style).join('\n'));
  }
  return paragraphs;
}

/** Reduces an object that is printed in full to the lines that differ from the same object on another cluster. */
function relativeTo(change: ObjectChange, model: ModelChange): ObjectChange {
  const [field] = change.fields ?? [];
  // A whole object is one field, with an empty path.
  if (field?.path !== '') return change;
  const modelLines = new Set(model.change.fields?.[0]?.lines);
  const lines = new Set(field.lines);
  const added = field.lines.filter((line) => !modelLines.has(line));
  const lacking = [...modelLines].filter((line) => !lines.has(line));
  if (added.length === 0 || lacking.length > added.length) return change;
  return { ...change, note: `as on ${model.cluster}, but for these lines`, fields: [{ path: '', lines: added }] };
}

function changeLines({ action, object, note, fields = [] }: ObjectChange, style: Style): string[] {
  const title = style.paint(COLOURS[action], harmless(`${action} ${object}`));
  const noteLines = note ? wrap(`(${note})`, style, 2) : [];
  return [title, ...noteLines, ...fieldLines(fields, style)];
}

function fieldLines(fields: readonly FieldChange[], style: Style): string[] {
  return fields.flatMap(({ path, lines }) => {
    const painted = lines.map((line) =>
      style.paint(line.startsWith('+') ? 'green' : 'red', harmless(`  ${line}`.trimEnd())),
    );
    return path ? [harmless(`  ${path}`), ...painted] : painted;
  });
}
