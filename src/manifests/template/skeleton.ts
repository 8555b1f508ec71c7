import { overLimit, type Limits } from '../../api/limits.js';
import { isJsonObject, setKey, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../errors.js';
import type { ScalarStyle } from '../yaml/values.js';
import type { Output } from './helpers.js';

// A template's output is a skeleton: its own text, with a mark where each value goes. The skeleton is parsed as YAML
// before any value is put in, so no value can change the structure, and clusters that differ only in values share a parse.
// The marks are private-use characters, which YAML takes for ordinary letters.

const OPEN = '\ue0f0\ue0f1';

/** How a slot appears in the parsed YAML: as a whole unquoted value, in a block scalar, or in other text. */
export const SlotEnd = { text: '\ue0f2', whole: '\ue0f3', block: '\ue0f4' } as const;

const LINE_END = '\ue0f5';

/** Captures a slot's number and its end. */
export const SLOT = `${OPEN}(\\d+)([\ue0f2-\ue0f4])`;

/** Captures the line of the template that a line of the skeleton came from. */
export const LINE_MARK = `${OPEN}(\\d+)${LINE_END}`;

export function slotMark(index: number): string {
  return `${OPEN}${index}${SlotEnd.text}`;
}

export function lineMark(line: number): string {
  return `${OPEN}${line}${LINE_END}`;
}

export function hasMark(text: string): boolean {
  return text.includes(OPEN);
}

export interface Skeleton {
  text: string;
  /** The line of the template that a line of `text` came from. */
  templateLine: (line: number) => number;
}

const ANY_SLOT = new RegExp(SLOT, 'g');
const ONLY_SLOT = new RegExp(`^${SLOT}$`);
const SLOT_ON_OWN_LINE = new RegExp(`^( *(?:- +)*)${SLOT} *$`);
const ENDING_LINE_MARK = new RegExp(`${LINE_MARK}$`);

/** The YAML to parse. `toYaml` on a line of its own is written out here, aligned with where it starts. */
export function skeletonOf({ marked, slots }: Expansion): Skeleton {
  const lines: string[] = [];
  const sourceLines: number[] = [];
  for (const markedLine of marked.split('\n')) {
    const mark = ENDING_LINE_MARK.exec(markedLine);
    const sourceLine = mark ? Number(mark[1]) : (sourceLines.at(-1) ?? 0) + 1;
    const line = mark ? markedLine.slice(0, mark.index) : markedLine;
    const [, lead = '', index] = SLOT_ON_OWN_LINE.exec(line) ?? [];
    const slot = slots[Number(index)];
    const written = slot?.layout.structure ? aligned(slot.text, lead.length) : undefined;
    for (const part of written === undefined ? [line] : (lead + written).split('\n')) {
      lines.push(part);
      sourceLines.push(sourceLine);
    }
  }
  return { text: lines.join('\n'), templateLine: (line) => sourceLines[line - 1] ?? line };
}

/** The parser's string callback: records on each slot how it was written, which the parsed value no longer shows. */
export function noteSlotStyle(text: string, style: ScalarStyle): string {
  if (!hasMark(text)) return text;
  if (style === 'block') return text.replaceAll(SlotEnd.text, SlotEnd.block);
  return style === 'plain' && ONLY_SLOT.test(text) ? text.replace(SlotEnd.text, SlotEnd.whole) : text;
}

/** Makes a function that puts the values into a parsed skeleton. Parts with no slot are shared, not copied. */
export function slotFiller(slots: readonly Output[], limits: Limits): (value: Json) => Json {
  // An alias can repeat a slot, so the template's own count of its output is not enough.
  let size = 0;
  const take = (index: string | undefined): Output | undefined => {
    const slot = slots[Number(index)];
    size += slot?.text.length ?? 0;
    if (size > limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', limits));
    return slot;
  };
  const fillText = (text: string): string =>
    text.replace(ANY_SLOT, (mark, index: string, end: string, offset: number) => {
      const slot = take(index);
      if (!slot) return mark;
      if (end !== SlotEnd.block) return slot.text;
      // A value's last newline and the one that ends its line in the block are the same newline.
      const own = text[offset + mark.length] === '\n' ? slot.text.replace(/\n$/, '') : slot.text;
      return slot.layout.indent === undefined ? own : aligned(own, offset - text.lastIndexOf('\n', offset) - 1);
    });
  const fill = (value: Json): Json => {
    if (typeof value === 'string') {
      if (!hasMark(value)) return value;
      const [, index, end] = ONLY_SLOT.exec(value) ?? [];
      return end === SlotEnd.whole ? (take(index)?.value ?? value) : fillText(value);
    }
    if (Array.isArray(value)) {
      const items = value.map(fill);
      return items.some((item, index) => item !== value[index]) ? items : value;
    }
    if (!isJsonObject(value)) return value;
    const filled: JsonObject = {};
    let changed = false;
    for (const [key, item] of Object.entries(value)) {
      const [newKey, newItem] = [hasMark(key) ? fillText(key) : key, fill(item)];
      if (Object.hasOwn(filled, newKey)) throw new InputError('a key made from a value repeats another key of its map');
      changed ||= newKey !== key || newItem !== item;
      setKey(filled, newKey, newItem);
    }
    return changed ? filled : value;
  };
  return fill;
}

/** A template's result as plain text, for a template that is not YAML. */
export function plainTextOf({ marked, slots }: Expansion): string {
  return marked
    .replace(new RegExp(LINE_MARK, 'g'), '')
    .replace(ANY_SLOT, (mark, index: string) => slots[Number(index)]?.text ?? mark);
}

function aligned(text: string, column: number): string {
  return text.replace(/\n(?=[^\n])/g, `\n${' '.repeat(column)}`);
}

/** A template's text with marks in it, and what goes in place of each slot mark. */
export interface Expansion {
  marked: string;
  slots: Output[];
}
