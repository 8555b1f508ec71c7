// A template's output is a skeleton: its own text, with a mark where each value goes. The skeleton is parsed as YAML
// before any value is put in, so no value can change the structure, and clusters that differ only in values share a
// parse. The marks are private-use characters, which YAML takes for ordinary letters.
import { overLimit, type Limits } from '../../api/limits.js';
import { isJsonObject, setKey, type Json, type JsonObject } from '../../lib/json.js';
import { InputError } from '../errors.js';
import type { ScalarStyle } from '../yaml/values.js';
import type { Output } from './helpers.js';

const OPEN = '\ue0f0\ue0f1';

/** How a slot appears in the parsed YAML: as a whole unquoted value, in a block scalar, or in other text. */
const SlotEnd = { text: '\ue0f2', whole: '\ue0f3', block: '\ue0f4' } as const;

const LINE_END = '\ue0f5';

/** Captures a slot's number and its end. */
const SLOT = `${OPEN}(\\d+)([\ue0f2-\ue0f4])`;

/** Captures the line of the template that a line of the skeleton came from. */
const LINE_MARK = `${OPEN}(\\d+)${LINE_END}`;

export function slotMark(index: number): string {
  return `${OPEN}${index}${SlotEnd.text}`;
}

export function lineMark(line: number): string {
  return `${OPEN}${line}${LINE_END}`;
}

function hasMark(text: string): boolean {
  return text.includes(OPEN);
}

/** A template's text with marks in it, and what goes in place of each slot mark. */
export interface Expansion {
  marked: string;
  slots: Output[];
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

/** Makes the YAML to parse. A `toYaml` on a line of its own is written out here, aligned with where it starts. */
export function buildSkeleton({ marked, slots }: Expansion): Skeleton {
  const lines: string[] = [];
  const sourceLines: number[] = [];
  for (const markedLine of marked.split('\n')) {
    const mark = ENDING_LINE_MARK.exec(markedLine);
    const sourceLine = mark ? Number(mark[1]) : (sourceLines.at(-1) ?? 0) + 1;
    const line = mark ? markedLine.slice(0, mark.index) : markedLine;
    const [, lead = '', index] = SLOT_ON_OWN_LINE.exec(line) ?? [];
    const slot = slots[Number(index)];
    const parts = slot?.layout.structure ? (lead + aligned(slot.text, lead.length)).split('\n') : [line];
    for (const part of parts) {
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

/** Puts a template's values into its parsed skeleton. Parts with no slot are shared, not copied. */
export class SlotFiller {
  /** An alias can repeat a slot, so the template's own count of its output is not enough. */
  private size = 0;

  constructor(
    private readonly slots: readonly Output[],
    private readonly limits: Limits,
  ) {}

  fill(value: Json): Json {
    if (typeof value === 'string') return this.fillString(value);
    if (Array.isArray(value)) return this.fillList(value);
    return isJsonObject(value) ? this.fillMap(value) : value;
  }

  /** A slot that is a whole unquoted value gets its value with the type. Any other slot gets its text. */
  private fillString(text: string): Json {
    if (!hasMark(text)) return text;
    const [, index, end] = ONLY_SLOT.exec(text) ?? [];
    if (end !== SlotEnd.whole) return this.fillText(text);
    return this.take(index)?.value ?? text;
  }

  private fillList(list: Json[]): Json[] {
    const items = list.map((item) => this.fill(item));
    return items.some((item, index) => item !== list[index]) ? items : list;
  }

  private fillMap(map: JsonObject): JsonObject {
    const filled: JsonObject = {};
    let changed = false;
    for (const [key, item] of Object.entries(map)) {
      const newKey = hasMark(key) ? this.fillText(key) : key;
      const newItem = this.fill(item);
      if (Object.hasOwn(filled, newKey)) throw new InputError('a key made from a value repeats another key of its map');
      changed ||= newKey !== key || newItem !== item;
      setKey(filled, newKey, newItem);
    }
    return changed ? filled : map;
  }

  private fillText(text: string): string {
    return text.replace(ANY_SLOT, (mark, index: string, end: string, offset: number) => {
      const slot = this.take(index);
      if (!slot) return mark;
      if (end !== SlotEnd.block) return slot.text;
      // A value's last newline and the one that ends its line in the block are the same newline.
      const endsLine = text[offset + mark.length] === '\n';
      const inserted = endsLine ? slot.text.replace(/\n$/, '') : slot.text;
      if (slot.layout.indent === undefined) return inserted;
      const column = offset - text.lastIndexOf('\n', offset) - 1;
      return aligned(inserted, column);
    });
  }

  /** Looks a slot up, and counts its text towards the limit. */
  private take(index: string | undefined): Output | undefined {
    const slot = this.slots[Number(index)];
    this.size += slot?.text.length ?? 0;
    if (this.size > this.limits.maxRenderBytes) throw new InputError(overLimit('maxRenderBytes', this.limits));
    return slot;
  }
}

/** A template's result as plain text, for a template that is not YAML. */
export function toPlainText({ marked, slots }: Expansion): string {
  return marked
    .replace(new RegExp(LINE_MARK, 'g'), '')
    .replace(ANY_SLOT, (mark, index: string) => slots[Number(index)]?.text ?? mark);
}

function aligned(text: string, column: number): string {
  return text.replace(/\n(?=[^\n])/g, `\n${' '.repeat(column)}`);
}
