// Searches and filters the matrix's rows.
import type { Cell, ClusterRow, Overview } from '../protocol.js';

export const STATES = ['failed', 'waiting', 'drifted', 'paused', 'ready'] as const;

export type ShownState = (typeof STATES)[number];

/** The parameters in the fleet page's address. */
export type Filters = Partial<
  Record<'q' | 'state' | 'set' | 'wave' | 'addon' | 'version' | 'revision' | 'cause', string>
>;

export const byName = new Intl.Collator('en', { numeric: true }).compare;

export function shownState({ state, drift }: Cell): ShownState {
  return state === 'ready' && drift ? 'drifted' : state;
}

/** The worst state among the cells. Undefined if there are none. */
export function worstState(cells: readonly Cell[]): ShownState | undefined {
  return STATES.find((state) => cells.some((cell) => shownState(cell) === state));
}

/** The row's cells, or only that of `set`. */
export function cellsOf({ cells }: ClusterRow, set?: string): Cell[] {
  return Object.entries(cells)
    .filter(([name]) => !set || name === set)
    .map(([, cell]) => cell);
}

/** A cluster is ready if all of its sets are, and is in any other state if one of its sets is. */
export function isInState(cells: readonly Cell[], state: string): boolean {
  if (state === 'ready') return worstState(cells) === state;
  return cells.some((cell) => (state === 'drifted' ? cell.drift : cell.state === state));
}

/** The rows that pass all filters but `state`. Those with a failure come first. */
export function filterRows(rows: Iterable<ClusterRow>, causes: Overview['causes'], filters: Filters): ClusterRow[] {
  const { q = '', set, wave, addon, version, revision, cause } = filters;
  const terms = q
    .toLowerCase()
    .split(/[\s,]+/)
    .filter(Boolean);
  const affected = new Set(causes.filter(({ id }) => id === cause).flatMap(({ clusters }) => clusters));
  const fits = (cell: Cell): boolean =>
    (!wave || cell.wave === wave) &&
    (!revision || cell.revision === revision) &&
    (!addon ||
      cell.versions.some((installed) => installed.name === addon && (!version || installed.version === version)));
  const hasCellFilter = Boolean(set ?? wave ?? addon ?? revision);
  const passes = (row: ClusterRow): boolean =>
    (!cause || affected.has(row.key)) &&
    (!hasCellFilter || cellsOf(row, set).some(fits)) &&
    terms.every((term) => matchesTerm(row, term));
  return [...rows]
    .filter(passes)
    .map((row) => ({ row, rank: isInState(cellsOf(row, set), 'failed') ? 0 : 1 }))
    .sort((a, b) => a.rank - b.rank || byName(a.row.key, b.row.key))
    .map(({ row }) => row);
}

/**
 * `a=b` and `a!=b` test a label, and `addon@1.2` the version of one add-on. Any other term may be anywhere in the row.
 */
function matchesTerm({ key, labels, kubernetes, cells }: ClusterRow, term: string): boolean {
  const pairs = Object.entries(labels).map(([name, value]) => `${name}=${value}`.toLowerCase());
  if (term.includes('=')) {
    const hasLabel = pairs.includes(term.replace(/[!=]=/, '='));
    return term.includes('!=') ? !hasLabel : hasLabel;
  }
  const versions = Object.values(cells).flatMap((cell) => cell.versions);
  const [addon, wanted] = term.split('@');
  if (wanted !== undefined)
    return versions.some(({ name, version }) => name.toLowerCase() === addon && isWithin(version, wanted));
  const ofCells = Object.entries(cells).flatMap(([set, { reason, revision }]) => [set, reason, revision]);
  const texts = [key, kubernetes, ...pairs, ...ofCells, ...versions.flatMap(({ name, version }) => [name, version])];
  return texts.some((text) => text?.toLowerCase().includes(term));
}

/** Whether a version starts with the prefix, part by part: 1.2 stands for 1.2.3, and not for 1.20.0. */
function isWithin(version: string, prefix: string): boolean {
  const parts = (text: string): string[] => text.toLowerCase().replace(/^v/, '').split('.').filter(Boolean);
  return parts(prefix).every((part, index) => parts(version)[index] === part);
}
