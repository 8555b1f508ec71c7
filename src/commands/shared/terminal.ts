import { stripVTControlCharacters } from 'node:util';
import { shorten } from '../../lib/text.js';

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;

const PROGRESS_INTERVAL_MS = 5000;

export type Colour = keyof typeof CODES;

/** The width and colours of an output stream. */
export interface Style {
  width: number;
  paint(colour: Colour | undefined, text: string): string;
}

/** Output is coloured only on a terminal, and never with NO_COLOR. */
export function detectStyle(stream: NodeJS.WriteStream = process.stdout, env = process.env): Style {
  const isColoured = stream.isTTY && !env.NO_COLOR && env.TERM !== 'dumb';
  return {
    width: Math.max((stream.isTTY && stream.columns) || Number(env.COLUMNS) || 80, 40),
    paint: (colour, text) => (isColoured && colour && text !== '' ? `\x1b[${CODES[colour]}m${text}\x1b[0m` : text),
  };
}

/** Replaces control characters: a message can come from a workload cluster, and must not control the terminal. */
export function harmless(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, '?');
}

export function print(text: string): void {
  process.stdout.write(text.endsWith('\n') ? text : `${text}\n`);
}

export function warn(text: string): void {
  process.stderr.write(`${harmless(text)}\n`);
}

/** Wraps text to the width, indented by `indent` spaces. A word longer than a line is split. */
export function wrap(text: string, style: Style, indent = 0, colour?: Colour): string[] {
  const room = style.width - indent;
  const lines =
    harmless(text)
      .replace(/\s+/g, ' ')
      .match(new RegExp(`\\S(.{0,${room - 1}}(?= |$)|\\S{${room - 1}})`, 'g')) ?? [];
  return lines.map((line) => style.paint(colour, ' '.repeat(indent) + line.trimEnd()));
}

interface ProgressLine {
  show(text: string): void;
  end(): void;
}

/** Shows progress on standard error: in place on a terminal, and otherwise every five seconds. */
export function startProgress(): ProgressLine {
  const { stderr } = process;
  let shownAt = performance.now();
  return {
    show(text) {
      if (stderr.isTTY) stderr.write(`\r\x1b[K${text}`);
      else if (performance.now() - shownAt > PROGRESS_INTERVAL_MS) {
        shownAt = performance.now();
        warn(text);
      }
    },
    end() {
      if (stderr.isTTY) stderr.write('\r\x1b[K');
    },
  };
}

/** Rows as kubectl prints them: columns three spaces apart. A cell may be coloured. */
export function table(rows: string[][]): string {
  const widthOf = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_cell, column) => Math.max(...rows.map((row) => widthOf(row[column]))));
  const line = (row: string[]): string =>
    row.map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell))).join('   ');
  return rows.map((row) => line(row).trimEnd()).join('\n');
}

export function widthOfTable(rows: string[][]): number {
  const lines = stripVTControlCharacters(table(rows)).split('\n');
  return Math.max(...lines.map((line) => line.length));
}

/** A table whose last column is cut to fit the terminal. */
export function fittedTable(rows: string[][], { width }: Style): string {
  const room = Math.max(width - widthOfTable(rows.map((row) => row.slice(0, -1))) - 3, 20);
  return table(rows.map((row) => [...row.slice(0, -1), shorten(row.at(-1) ?? '', room)]));
}
