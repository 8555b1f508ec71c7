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
