// Follows the server's stream of updates, and puts the fleet together from them.
import { useEffect, useState } from 'preact/hooks';
import type { Clock } from '../../runtime/timings.js';
import type { ClusterRow, FleetUpdate, Overview } from '../protocol.js';
import { call } from './requests.js';

export interface Fleet
  extends Overview, Pick<FleetUpdate, 'source' | 'commandFlags' | 'scope' | 'fault' | 'currentAt'> {
  /** A row is the same object until it changes. */
  rows: ReadonlyMap<string, ClusterRow>;
  /** False until the server has been able to read the fleet. */
  isKnown: boolean;
  /** An object's name, without the namespace if all objects are in the same one. */
  nameOf: (key: string) => string;
}

export interface LiveState {
  link: 'connecting' | 'open' | 'lost' | 'refused';
  fleet?: Fleet;
  /** When the fleet was last known to be current. */
  currentAt?: number;
}

const RETRY_MS = 1500;
/** The server sends a line every five seconds. */
const SILENCE_MS = 15_000;

/**
 * Follows the server's stream. A hidden tab closes its stream, since a browser has only six connections for all tabs.
 */
export function useLive(token: string, clock: Clock): LiveState {
  const [live, setLive] = useState<LiveState>({ link: 'connecting' });
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = (): void => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', update);
    return () => document.removeEventListener('visibilitychange', update);
  }, []);
  useEffect(() => {
    const ending = new AbortController();
    const report = (change: Partial<LiveState>): void => setLive((before) => ({ ...before, ...change }));
    report({ link: 'connecting' });
    if (isVisible) void follow(ending.signal, clock, report);
    return () => ending.abort();
  }, [token, isVisible]);
  return live;
}

/** Reads the stream, and opens it again whenever it ends. `report` gets the fields that have changed. */
async function follow(signal: AbortSignal, clock: Clock, report: (change: Partial<LiveState>) => void): Promise<void> {
  let currentAt: number | undefined;
  while (!signal.aborted) {
    let fleet: Fleet | undefined;
    const link = await readStream(signal, (line) => {
      if (line) fleet = applyUpdate(fleet, JSON.parse(line) as FleetUpdate);
      currentAt = fleet?.fault ? (currentAt ?? fleet.currentAt) : clock();
      if (line) report({ link: 'open', fleet, currentAt });
    });
    report({ ...(!signal.aborted && { link }), ...(currentAt && { currentAt }) });
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** Calls `onLine` for each line of the stream. Resolves to why the stream has ended. */
async function readStream(signal: AbortSignal, onLine: (line: string) => void): Promise<'lost' | 'refused'> {
  const silence = new AbortController();
  let timer = setTimeout(() => silence.abort(), SILENCE_MS);
  try {
    const response = await call('fleet', { signal: AbortSignal.any([signal, silence.signal]) });
    if (response.status === 401) return 'refused';
    const reader = response.ok ? response.body?.pipeThrough(new TextDecoderStream()).getReader() : undefined;
    let unfinishedLine = '';
    for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
      clearTimeout(timer);
      timer = setTimeout(() => silence.abort(), SILENCE_MS);
      const lines = chunk.value.split('\n');
      lines[0] = unfinishedLine + lines[0];
      unfinishedLine = lines.pop() ?? '';
      lines.forEach(onLine);
    }
    return 'lost';
  } catch {
    return 'lost';
  } finally {
    clearTimeout(timer);
  }
}

function applyUpdate(before: Fleet | undefined, { overview, rows, removed, ...header }: FleetUpdate): Fleet {
  const allRows = new Map(before?.rows);
  for (const key of removed) allRows.delete(key);
  for (const row of rows) allRows.set(row.key, row);
  const { sets = [], causes = [], affected = {}, catalogs = [], stopped } = overview ?? before ?? {};
  const namespaces = new Set([...allRows.keys(), ...sets.map(({ name }) => name)].map((key) => key.split('/')[0]));
  const nameOf = (key: string): string => (namespaces.size > 1 ? key : key.slice(key.indexOf('/') + 1));
  const isKnown = overview !== undefined || (before?.isKnown ?? false);
  return { ...header, sets, causes, affected, catalogs, stopped, rows: allRows, isKnown, nameOf };
}
