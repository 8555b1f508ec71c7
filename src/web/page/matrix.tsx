import type { RefObject, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Cell, ClusterRow, SetView } from '../protocol.js';
import { cellsOf, shownState, worstState } from './filters.js';
import type { Fleet } from './live.js';
import { Icon, LongName } from './parts.js';
import { clusterHref, setHref } from './route.js';

/** The same height is in app.css. Only the rows in view are in the document, so each must have exactly this height. */
const ROW_HEIGHT = 28;
const SPARE_ROWS = 8;
const NEAREST = { block: 'nearest', inline: 'nearest' } as const;

/** Row -1 is the header, and column 0 has the clusters' names. */
interface GridPosition {
  row: number;
  column: number;
}

/** The cell that the keyboard is on, by name, so that it stays there while rows and columns move. */
interface Cursor {
  /** A cluster's key, or empty for the header. */
  cluster: string;
  /** Empty for the column of names. */
  set: string;
}

/** Where the user is in the matrix. It is stored in the browser's history, so that Back returns to the same rows. */
interface GridPlace {
  /** The index of the first row in view. */
  top: number;
  cursor?: Cursor;
}

interface MatrixProps {
  /** A text that changes with the filters. When it does, the matrix starts from the top, or from where Back left it. */
  view: string;
  fleet: Fleet;
  rows: ClusterRow[];
  sets: SetView[];
}

/** Gives the one cell that the Tab key stops at its `tabIndex` of 0. The cursor goes to whichever cell gets the focus. */
type TabStop = (row: number, column: number) => { tabIndex: number; onFocus: () => void };

const START: GridPlace = { top: 0 };

/** Clusters by sets. The matrix is one stop for the Tab key, and the arrow keys move within it. */
export function Matrix({ view, fleet, rows, sets }: MatrixProps): VNode {
  const grid = useRef<HTMLDivElement>(null);
  const rowsPerPage = Math.ceil(useHeight(grid) / ROW_HEIGHT);
  const { place, setTop, setCursor, moveCursor } = usePlace(grid, view);
  const clamp = ({ row, column }: GridPosition): GridPosition => ({
    row: Math.max(Math.min(row, rows.length - 1), -1),
    column: Math.max(Math.min(column, sets.length), 0),
  });
  const cursor = locateCursor(place.cursor, rows, sets);
  const nameCell = ({ row, column }: GridPosition): Cursor => ({
    cluster: rows[row]?.key ?? '',
    set: sets[column - 1]?.name ?? '',
  });
  const longestName = rows.reduce((most, { key }) => Math.max(most, fleet.nameOf(key).length), 0);

  const onKeyDown = (event: KeyboardEvent): void => {
    const move = moveForKey(event.key, cursor, rowsPerPage, rows.length);
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    moveCursor(nameCell(clamp({ ...cursor, ...move })));
  };
  const tabStop: TabStop = (row, column) => ({
    tabIndex: cursor.row === row && cursor.column === column ? 0 : -1,
    onFocus: () => setCursor(nameCell({ row, column })),
  });

  return (
    <div
      class="matrix"
      role="grid"
      aria-label="Clusters by sets"
      aria-rowcount={rows.length + 1}
      ref={grid}
      style={{ '--sets': String(sets.length), '--longest': String(longestName) }}
      onScroll={({ currentTarget }) => setTop(Math.floor(currentTarget.scrollTop / ROW_HEIGHT))}
      onKeyDown={onKeyDown}
      onClick={() => history.replaceState(place, '')}
    >
      <HeaderRow sets={sets} tabStop={tabStop} />
      <div class="rows" role="rowgroup" style={{ height: `${rows.length * ROW_HEIGHT}px` }}>
        {indexesToRender(place.top, rowsPerPage, rows.length, cursor.row).map((index) => {
          const row = rows[index];
          if (!row) return null;
          return <BodyRow key={row.key} fleet={fleet} row={row} index={index} sets={sets} tabStop={tabStop} />;
        })}
      </div>
    </div>
  );
}

/** A cursor whose cluster or set is not shown goes to the first. */
function locateCursor(cursor: Cursor | undefined, rows: ClusterRow[], sets: SetView[]): GridPosition {
  const row =
    cursor?.cluster === ''
      ? -1
      : Math.max(
          rows.findIndex(({ key }) => key === cursor?.cluster),
          0,
        );
  return { row, column: sets.findIndex(({ name }) => name === cursor?.set) + 1 };
}

/** The grid's height in pixels. Until it has been measured, the window's height stands in. */
function useHeight(grid: RefObject<HTMLDivElement | null>): number {
  const [height, setHeight] = useState(innerHeight);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => setHeight(grid.current?.clientHeight ?? 0));
    if (grid.current) observer.observe(grid.current);
    return () => observer.disconnect();
  }, []);
  return height;
}

/**
 * The user's place in the grid. A new `view` restores the place from the browser's history. `moveCursor` moves the
 * focus too.
 */
function usePlace(
  grid: RefObject<HTMLDivElement | null>,
  view: string,
): { place: GridPlace; setTop: (top: number) => void } & Record<'setCursor' | 'moveCursor', (to: Cursor) => void> {
  const stored = (history.state as GridPlace | null) ?? START;
  const [top, setTop] = useState(stored.top);
  const [cursor, setCursor] = useState(stored.cursor);
  const hasMoved = useRef(false);
  const focusCursor = (): HTMLElement | null | undefined => {
    const link = grid.current?.querySelector<HTMLElement>('[tabindex="0"]');
    link?.focus({ preventScroll: true });
    return link;
  };
  useLayoutEffect(() => {
    setTop(stored.top);
    setCursor(stored.cursor);
    grid.current?.scrollTo({ top: stored.top * ROW_HEIGHT });
  }, [view]);
  // After Back. This runs once the new view has taken the focus.
  useEffect(() => {
    if (stored.cursor) focusCursor()?.scrollIntoView(NEAREST);
  }, []);
  // A row that is moved in the document loses the focus.
  const hadFocus = grid.current?.contains(document.activeElement) ?? false;
  useLayoutEffect(() => {
    if (hasMoved.current) focusCursor()?.scrollIntoView(NEAREST);
    else if (hadFocus && !grid.current?.contains(document.activeElement)) focusCursor();
    hasMoved.current = false;
  });
  const moveCursor = (to: Cursor): void => {
    hasMoved.current = true;
    setCursor(to);
  };
  return { place: { top, cursor }, setTop, setCursor, moveCursor };
}

/** Where a key takes the cursor, which may be beyond the grid's edge. Undefined for a key that does not move it. */
function moveForKey(
  key: string,
  { row, column }: GridPosition,
  rowsPerPage: number,
  rowCount: number,
): Partial<GridPosition> | undefined {
  const moves: Partial<Record<string, Partial<GridPosition>>> = {
    ArrowUp: { row: row - 1 },
    ArrowDown: { row: row + 1 },
    ArrowLeft: { column: column - 1 },
    ArrowRight: { column: column + 1 },
    PageUp: { row: Math.max(row - rowsPerPage + 3, 0) },
    PageDown: { row: row + rowsPerPage - 3 },
    Home: { row: 0 },
    End: { row: rowCount },
  };
  return moves[key];
}

/**
 * The rows in view and a few around them. The cursor's row is always included, so that scrolling does not take the
 * focus away.
 */
function indexesToRender(top: number, rowsPerPage: number, rowCount: number, cursorRow: number): number[] {
  const first = Math.max(Math.min(top, rowCount - rowsPerPage) - SPARE_ROWS, 0);
  const inView = Array.from({ length: rowsPerPage + 2 * SPARE_ROWS }, (_, offset) => first + offset);
  return [...new Set([...inView, cursorRow])].sort((a, b) => a - b);
}

/** A set's title has its namespace only if another set has the same name. */
function HeaderRow({ sets, tabStop }: { sets: SetView[]; tabStop: TabStop }): VNode {
  const shortNames = sets.map(({ name }) => name.slice(name.indexOf('/') + 1));
  const isUnique = (name: string): boolean => shortNames.indexOf(name) === shortNames.lastIndexOf(name);
  const titles = shortNames.map((name, index) => (isUnique(name) ? name : sets[index]?.name));
  return (
    <div class="row head" role="row" aria-rowindex={1}>
      <div role="columnheader">
        <span {...tabStop(-1, 0)}>Cluster</span>
      </div>
      {sets.map((set, index) => (
        <div key={set.name} role="columnheader">
          <a href={setHref(set.name)} title={set.name} {...tabStop(-1, index + 1)}>
            <b>
              <LongName name={titles[index] ?? ''} />
            </b>
            <small>{describeReadiness(set)}</small>
          </a>
        </div>
      ))}
    </div>
  );
}

function BodyRow(props: { fleet: Fleet; row: ClusterRow; index: number; sets: SetView[]; tabStop: TabStop }): VNode {
  const { fleet, row, index, sets, tabStop } = props;
  return (
    <div class="row" role="row" aria-rowindex={index + 2} style={{ top: `${index * ROW_HEIGHT}px` }}>
      <div role="rowheader">
        <a href={clusterHref(row.key)} title={row.key} {...tabStop(index, 0)}>
          <Icon tone={worstState(cellsOf(row)) ?? 'none'} />
          <LongName name={fleet.nameOf(row.key)} />
          <small>{row.kubernetes}</small>
        </a>
      </div>
      {sets.map(({ name }, column) => (
        <div key={name} role="gridcell">
          <CellLink href={clusterHref(row.key, { set: name })} cell={row.cells[name]} {...tabStop(index, column + 1)} />
        </div>
      ))}
    </div>
  );
}

function CellLink({ cell, ...link }: { cell?: Cell; href: string } & ReturnType<TabStop>): VNode {
  if (!cell) return <a {...link} class="none" aria-label="not selected" title="Not selected. Open to see why" />;
  const { reason, message, versions, pinned, drift } = cell;
  const tone = shownState(cell);
  const text = cellText(cell);
  const details = [`${reason}: ${message}`, drift, ...versions.map(({ name, version }) => `${name} ${version}`)];
  return (
    <a {...link} class={tone} aria-label={`${tone}, ${text}`} title={details.filter(Boolean).join('\n')}>
      <Icon tone={tone} />
      <span>{text}</span>
      {pinned && <small>pinned</small>}
    </a>
  );
}

/** Why the set has failed, or else the installed version or revision. */
function cellText({ state, reason, versions, revision }: Cell): string {
  if (state === 'failed') return reason.replace(/^Cluster/, '');
  const [first, ...others] = versions;
  if (!first) return revision?.slice(0, 7) ?? reason;
  return others.length > 0 ? `${first.version} +${others.length}` : first.version;
}

function describeReadiness({ ready, waiting, failed, paused }: SetView): string {
  return `${ready}/${ready + waiting + failed + paused} ready`;
}
