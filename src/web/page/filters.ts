// Searches and filters the matrix's rows.
import { matchesQuery, parseVersionQuery } from '../../reports/version-query.js';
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
export function filterRows(
  rows: Iterable<ClusterRow>,
  affectedByCause: Overview['affected'],
  filters: Filters,
): ClusterRow[] {
  const { q = '', set, wave, addon, version, revision, cause } = filters;
  const terms = splitTerms(q);
  const affected = new Set(Object.entries(affectedByCause).find(([id]) => id === cause)?.[1]);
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

/** A term of the search that looks like a question about versions, and cannot be read as one. */
export function findUnreadableTerm(search: string): string | undefined {
  return splitTerms(search).find((term) => isAboutVersions(term) && !parseVersionQuery(term));
}

function splitTerms(search: string): string[] {
  return search.split(/[\s,]+/).filter(Boolean);
}

function isAboutVersions(term: string): boolean {
  return /[@<>~^]/.test(term);
}

/** `addon@1.2` is read as `status --version` reads it. `a=b` and `a!=b` test a label. Any other term may be anywhere in the row. */
function matchesTerm({ key, labels, kubernetes, cells }: ClusterRow, written: string): boolean {
  const versions = Object.values(cells).flatMap((cell) => cell.versions);
  if (isAboutVersions(written)) {
    const query = parseVersionQuery(written);
    return query !== undefined && versions.some((installed) => matchesQuery(installed, query));
  }
  const term = written.toLowerCase();
  const pairs = Object.entries(labels).map(([name, value]) => `${name}=${value}`.toLowerCase());
  if (term.includes('=')) {
    const hasLabel = pairs.includes(term.replace(/[!=]=/, '='));
    return term.includes('!=') ? !hasLabel : hasLabel;
  }
  const ofCells = Object.entries(cells).flatMap(([set, { reason, revision }]) => [set, reason, revision]);
  const texts = [
    key,
    kubernetes,
    ...pairs,
    ...ofCells,
    ...versions.flatMap(({ name, chart, version }) => [name, chart, version]),
  ];
  return texts.some((text) => text?.toLowerCase().includes(term));
}
