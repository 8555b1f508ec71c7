// A diff as a pull request's comment. Text from files and clusters goes only into fenced blocks, where nothing is markup
// and nobody is mentioned. The exception is the names of sets, which are validated and go into code spans.
import { count, shorten } from '../../lib/text.js';
import type { FieldChange } from '../../reports/field-changes.js';
import { harmless, wrap, type Style } from '../shared/terminal.js';
import type { ObjectChange, SetDiff } from './results.js';
import { ACTIONS, cautionLines, moveLines, objectLines, objectsWith, tallyText } from './summary.js';
import { changeParagraphs, NO_SETS, remarkParagraphs } from './text.js';

interface MarkdownOptions {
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

/** Ever lower limits on the lines that are shown of each object. The first with which a set fits is used. */
const LINES_PER_OBJECT = [100, 30, 10, 0];

const PLAIN: Style = { width: 110, paint: (_colour, text) => text };

type SetLabeller = (set: SetDiff) => string;

export function diffMarkdown(sets: readonly SetDiff[], { offline, summary, notes }: MarkdownOptions): string {
  const hasWarnings = (set: SetDiff): boolean => warningsText(set) !== '';
  const unsorted = sets.filter(isAffected);
  const affected = [...unsorted.filter(hasWarnings), ...unsorted.filter((set) => !hasWarnings(set))];
  const withNamespaces = new Set(sets.map(({ namespace }) => namespace)).size > 1;
  const labelOf: SetLabeller = ({ namespace, name }) =>
    shorten(`${withNamespaces ? `${namespace}/` : ''}${name}`.replace(/[^\w./-]/g, '?'), 100);

  const opening = [
    '### Outfitter diff',
    sets.length === 0 ? NO_SETS : `${affected.length} of ${count(sets.length, 'set')} affected.`,
  ];
  if (offline)
    opening.push('This compares two checkouts. No cluster was asked, so drift, refusals and holds are not shown.');
  opening.push(...overviewParagraphs(affected, labelOf));
  const assumed = notes.flatMap((note) => wrap(note, PLAIN)).join('\n');
  const closing = assumed ? [folded('Notes', fenced(assumed, 'text', BYTES_OF_NOTES))] : [];

  const room = MAX_BYTES - BYTES_OF_FOOTER - bytesOf([...opening, ...closing].join('\n\n'));
  const { sections, isCut } = fitSections(affected.slice(0, MAX_ROWS), room, labelOf, summary);
  if (isCut) closing.push('This is shortened to fit a comment. `outfitter diff --details` shows all.');
  return [...opening, ...sections, ...closing].join('\n\n');
}

/** The table of sets, and the warnings of all sets, also of those that the table has no room for. */
function overviewParagraphs(affected: SetDiff[], labelOf: SetLabeller): string[] {
  const paragraphs: string[] = [];
  const moves = affected.flatMap((set) => moveLines(set, PLAIN)).join('\n');
  if (moves) paragraphs.push('**Layers and downgrades**', fenced(moves, 'text', BYTES_OF_NOTES));
  if (affected.length > 0) paragraphs.push(overviewTable(affected.slice(0, MAX_ROWS), labelOf));
  if (affected.length > MAX_ROWS) paragraphs.push(`And ${count(affected.length - MAX_ROWS, 'more set')}.`);
  const warnings = affected.filter(warningsText).map((set) => `${labelOf(set)}\n${warningsText(set)}`);
  if (warnings.length > 0)
    paragraphs.push('**Deletions and failures**', fenced(warnings.join('\n\n'), 'text', BYTES_OF_WARNINGS));
  return paragraphs;
}

/** A folded section for each set that has details, in at most `maxBytes` together. */
function fitSections(
  sets: SetDiff[],
  maxBytes: number,
  labelOf: SetLabeller,
  summary: boolean,
): { sections: string[]; isCut: boolean } {
  // The shortest sets go first, and each leaves what it does not use of its share to the others.
  const queue = sets
    .map((set) => ({ set, whole: summary ? summaryBody(set) : detailedBody(set, Infinity) }))
    .filter(({ whole }) => whole !== '')
    .sort((a, b) => a.whole.length - b.whole.length);
  const bySet = new Map<SetDiff, string>();
  let room = maxBytes;
  let isCut = false;
  for (const [index, { set, whole }] of queue.entries()) {
    const title = `<code>${labelOf(set)}</code>`;
    const share = Math.floor(room / (queue.length - index)) - bytesOf(folded(title, '')) - 2;
    const block = fenced(summary ? whole : shrinkBody(set, whole, share), 'diff', share);
    if (block !== fenced(whole, 'diff')) isCut = true;
    const section = folded(title, block);
    bySet.set(set, section);
    room -= bytesOf(section) + 2;
  }
  return { sections: sets.map((set) => bySet.get(set)).filter((section) => section !== undefined), isCut };
}

/** Shows fewer and fewer lines of each object, until the body fits or shows none. */
function shrinkBody(set: SetDiff, whole: string, maxBytes: number): string {
  let body = whole;
  for (const linesPerObject of LINES_PER_OBJECT) {
    if (bytesOf(fenced(body, 'diff')) <= maxBytes) break;
    body = detailedBody(set, linesPerObject);
  }
  return body;
}

function isAffected({ groups, notes, problems, unreachable, removed, spec, moves }: SetDiff): boolean {
  return (
    [groups, notes, problems, unreachable].some(({ length }) => length > 0) || (removed ?? spec ?? moves) !== undefined
  );
}

function overviewTable(sets: readonly SetDiff[], labelOf: SetLabeller): string {
  const actions = ACTIONS.filter((action) => sets.some((set) => objectsWith(set, action).length > 0));
  const rows = [
    ['Set', 'Clusters', ...actions.map((action) => action.replace(/^./, (first) => first.toUpperCase()))],
    ['---', '---', ...actions.map(() => '--:')],
    ...sets.map((set) => [
      `\`${labelOf(set)}\`${set.removed ? ' (removed)' : ''}`,
      tallyText(set),
      ...actions.map((action) => objectsWith(set, action).length || ''),
    ]),
  ];
  return rows.map((row) => `| ${row.join(' | ')} |`).join('\n');
}

/** What a reviewer must see without unfolding anything. */
function warningsText(set: SetDiff): string {
  const failures = remarkParagraphs({ ...set, notes: [] }, PLAIN, false).map((paragraph) =>
    paragraph.replace(/^/gm, '  '),
  );
  return [
    ...cautionLines({ ...set, pace: undefined }, PLAIN),
    ...objectLines(set, PLAIN, ['delete', 'recreate']),
    ...failures,
  ].join('\n');
}

function summaryBody(set: SetDiff): string {
  return [...paceAndNotes(set), ...objectLines(set, PLAIN)].join('\n');
}

function detailedBody(set: SetDiff, linesPerObject: number): string {
  const groups = set.groups.map((group) => ({
    ...group,
    changes: group.changes.map((change) => cutChange(change, linesPerObject)),
  }));
  const body = [...paceAndNotes(set), ...changeParagraphs({ ...set, groups }, PLAIN, false)].join('\n\n');
  // A renderer colours a line only if its sign is in the first column.
  return body.replace(/^ {2}(?=[-+]( |$))/gm, '');
}

function paceAndNotes(set: SetDiff): string[] {
  return [...wrap(set.pace ?? '', PLAIN), ...remarkParagraphs({ ...set, problems: [], unreachable: [] }, PLAIN, false)];
}

function cutChange(change: ObjectChange, maxLines: number): ObjectChange {
  const { fields = [] } = change;
  const total = fields.reduce((sum, { lines }) => sum + lines.length, 0);
  if (total <= maxLines) return change;
  const shown: FieldChange[] = [];
  let left = maxLines;
  for (const field of fields) {
    const lines = field.lines.slice(0, left);
    left -= lines.length;
    if (lines.length > 0) shown.push({ path: field.path, lines });
  }
  return { ...change, fields: [...shown, { path: `... ${count(total - maxLines, 'more line')}`, lines: [] }] };
}

/** A code block that no text can close, cut to `maxBytes`. */
function fenced(text: string, language: string, maxBytes = Infinity): string {
  // Some renderers count a fence's backticks only up to 255.
  const safe = harmless(text).replace(/`{20,}/g, `${'`'.repeat(19)}...`);
  const longest = (safe.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length), 2);
  const fence = '`'.repeat(longest + 1);
  const enclose = (content: string[]): string => [`${fence}${language}`, ...content, fence].join('\n');
  const lines = safe.split('\n').map((line) => shorten(line, MAX_LINE));
  const whole = enclose(lines);
  if (bytesOf(whole) <= maxBytes) return whole;

  const shown: string[] = [];
  let room = maxBytes - bytesOf(enclose([`... ${lines.length} more lines`]));
  for (const line of lines) {
    room -= bytesOf(line) + 1;
    if (room < 0) break;
    shown.push(line);
  }
  return enclose([...shown, `... ${count(lines.length - shown.length, 'more line')}`]);
}

function folded(title: string, body: string): string {
  return `<details><summary>${title}</summary>\n\n${body}\n\n</details>`;
}

function bytesOf(text: string): number {
  return Buffer.byteLength(text);
}
