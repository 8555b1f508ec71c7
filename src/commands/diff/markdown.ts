// A diff as a pull request's comment. Text from files and clusters goes only into fenced blocks, where nothing is markup
// and nobody is mentioned. The exception is the names of sets, which are validated and go into code spans.
import { count, shorten } from '../../lib/text.js';
import { harmless, wrap, type Style } from '../shared/terminal.js';
import type { ObjectChange } from './cluster-diff.js';
import type { SetDiff } from './fleet-diff.js';
import { ACTIONS, cautionsOf, objectLines, objectsWith, tallyOf } from './summary.js';
import { changesOf, NO_SETS, remarksOf } from './text.js';

export interface MarkdownOptions {
  offline: boolean;
  /** Name the objects, without their fields. */
  summary: boolean;
  /** What the command assumed. */
  notes: string[];
}

/** GitHub takes 65,536 characters. The rest is left for what a pipeline adds. */
export const MAX_BYTES = 60_000;

const MAX_ROWS = 50;
const MAX_LINE = 300;
const BYTES_OF_WARNINGS = 15_000;
const BYTES_OF_NOTES = 3000;
const BYTES_OF_FOOTER = 200;

/** The lines to keep of each object. The first amount with which a set fits is used. */
const LINES_PER_OBJECT = [Infinity, 100, 30, 10, 0];

const PLAIN: Style = { width: 110, paint: (_colour, text) => text };

export function diffMarkdown(sets: readonly SetDiff[], { offline, summary, notes }: MarkdownOptions): string {
  const affected = sets.filter(isAffected).sort((a, b) => Number(warningsOf(b) !== '') - Number(warningsOf(a) !== ''));
  const shown = affected.slice(0, MAX_ROWS);
  const withNamespaces = new Set(sets.map(({ namespace }) => namespace)).size > 1;
  const labelOf = ({ namespace, name }: SetDiff): string =>
    shorten(`${withNamespaces ? `${namespace}/` : ''}${name}`.replace(/[^\w./-]/g, '?'), 100);
  const warnings = affected.flatMap((set) => (warningsOf(set) ? `${labelOf(set)}\n${warningsOf(set)}` : []));
  const opening = [
    '### Outfitter diff',
    sets.length === 0 ? NO_SETS : `${affected.length} of ${count(sets.length, 'set')} affected.`,
    offline && 'This compares two checkouts. No cluster was asked, so drift, refusals and holds are not shown.',
    shown.length > 0 && tableOf(shown, labelOf),
    affected.length > shown.length && `And ${count(affected.length - shown.length, 'more set')}.`,
    warnings.length > 0 && `**Deletions and failures**\n\n${fenced(warnings.join('\n\n'), 'text', BYTES_OF_WARNINGS)}`,
  ].filter((part) => typeof part === 'string');
  const assumed = notes.flatMap((note) => wrap(note, PLAIN)).join('\n');
  const closing = assumed ? [folded('Notes', fenced(assumed, 'text', BYTES_OF_NOTES))] : [];

  // The shortest sets go first, and each leaves what it does not use of its share to the others.
  let room = MAX_BYTES - BYTES_OF_FOOTER - bytesOf([...opening, ...closing].join('\n\n'));
  const whole = new Map(shown.map((set) => [set, bodyOf(set, summary ? undefined : Infinity)]));
  const queue = [...whole].filter(([, text]) => text !== '').sort(([, a], [, b]) => a.length - b.length);
  const sections = new Map<SetDiff, string>();
  let isCut = false;
  for (const [index, [set, full]] of queue.entries()) {
    const title = `<code>${labelOf(set)}</code>`;
    const share = Math.floor(room / (queue.length - index)) - bytesOf(folded(title, '')) - 2;
    let text = full;
    for (const lines of summary ? [] : LINES_PER_OBJECT.slice(1))
      if (bytesOf(fenced(text, 'diff')) > share) text = bodyOf(set, lines);
    const block = fenced(text, 'diff', share);
    isCut ||= block !== fenced(full, 'diff');
    sections.set(set, folded(title, block));
    room -= bytesOf(folded(title, block)) + 2;
  }
  const footer = isCut ? ['This is shortened to fit a comment. `outfitter diff --details` shows all.'] : [];
  return [...opening, ...shown.flatMap((set) => sections.get(set) ?? []), ...closing, ...footer].join('\n\n');
}

function isAffected({ groups, notes, problems, unreachable, removed, spec }: SetDiff): boolean {
  return [groups, notes, problems, unreachable].some(({ length }) => length > 0) || (removed ?? spec) !== undefined;
}

function tableOf(sets: readonly SetDiff[], labelOf: (set: SetDiff) => string): string {
  const actions = ACTIONS.filter((action) => sets.some((set) => objectsWith(set, action).length > 0));
  const rows = [
    ['Set', 'Clusters', ...actions.map((action) => action.replace(/^./, (first) => first.toUpperCase()))],
    ['---', '---', ...actions.map(() => '--:')],
    ...sets.map((set) => [
      `\`${labelOf(set)}\`${set.removed ? ' (removed)' : ''}`,
      tallyOf(set),
      ...actions.map((action) => objectsWith(set, action).length || ''),
    ]),
  ];
  return rows.map((row) => `| ${row.join(' | ')} |`).join('\n');
}

/** What a reviewer must see without unfolding anything. */
function warningsOf(set: SetDiff): string {
  const failures = remarksOf({ ...set, notes: [] }, PLAIN, false).map((paragraph) => paragraph.replace(/^/gm, '  '));
  return [
    ...cautionsOf({ ...set, pace: undefined }, PLAIN),
    ...objectLines(set, PLAIN, ['delete', 'recreate']),
    ...failures,
  ].join('\n');
}

/** With no `linesPerObject`, only the summary. */
function bodyOf(set: SetDiff, linesPerObject: number | undefined): string {
  const notes = [...wrap(set.pace ?? '', PLAIN), ...remarksOf({ ...set, problems: [], unreachable: [] }, PLAIN, false)];
  if (linesPerObject === undefined) return [...notes, ...objectLines(set, PLAIN)].join('\n');
  const groups = set.groups.map((group) => ({
    ...group,
    changes: group.changes.map((one) => cutChange(one, linesPerObject)),
  }));
  // A renderer colours a line only if its sign is in the first column.
  return [...notes, ...changesOf({ ...set, groups }, PLAIN, false)].join('\n\n').replace(/^ {2}(?=[-+]( |$))/gm, '');
}

function cutChange(change: ObjectChange, maxLines: number): ObjectChange {
  const { fields = [] } = change;
  const total = fields.reduce((sum, { lines }) => sum + lines.length, 0);
  if (total <= maxLines) return change;
  let left = maxLines;
  const kept = fields.flatMap(({ path, lines }) => {
    const some = lines.slice(0, left);
    left -= some.length;
    return some.length > 0 ? { path, lines: some } : [];
  });
  return { ...change, fields: [...kept, { path: `... ${count(total - maxLines, 'more line')}`, lines: [] }] };
}

/** A code block that no text can close, cut to `maxBytes`. */
function fenced(text: string, language: string, maxBytes = Infinity): string {
  // Some renderers count a fence's backticks only up to 255.
  const safe = harmless(text).replace(/`{20,}/g, `${'`'.repeat(19)}...`);
  const longest = (safe.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  const lines = safe.split('\n').map((line) => shorten(line, MAX_LINE));
  let room = maxBytes - bytesOf(`${fence}${language}\n... ${lines.length} more lines\n${fence}`);
  const fitsWhole = bytesOf(`${fence}${language}\n${lines.join('\n')}\n${fence}`) <= maxBytes;
  const kept = fitsWhole ? lines : lines.filter((line) => (room -= bytesOf(line) + 1) >= 0);
  const rest = fitsWhole ? [] : [`... ${count(lines.length - kept.length, 'more line')}`];
  return [`${fence}${language}`, ...kept, ...rest, fence].join('\n');
}

function folded(title: string, body: string): string {
  return `<details><summary>${title}</summary>\n\n${body}\n\n</details>`;
}

function bytesOf(text: string): number {
  return Buffer.byteLength(text);
}
