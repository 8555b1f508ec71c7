import { stripVTControlCharacters } from 'node:util';

/** Rows as kubectl prints them: columns three spaces apart. A cell may be coloured. */
export function table(rows: string[][]): string {
  const widthOf = (cell = ''): number => stripVTControlCharacters(cell).length;
  const widths = (rows[0] ?? []).map((_cell, column) => Math.max(...rows.map((row) => widthOf(row[column]))));
  const line = (row: string[]): string =>
    row.map((cell, column) => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell))).join('   ');
  return rows.map((row) => line(row).trimEnd()).join('\n');
}

export function widthOfTable(rows: string[][]): number {
  return Math.max(
    ...stripVTControlCharacters(table(rows))
      .split('\n')
      .map((line) => line.length),
  );
}
