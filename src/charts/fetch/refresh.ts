// Decides when a chart's repository is asked again, and which archive a set then stores.
import { chartKey, isExactVersion, isPackaged, type ChartRef } from '../../api/chart.js';
import { durationMs } from '../../api/duration.js';
import type { ResourceSet } from '../../api/set.js';
import { answeredAt, describeLowered, isDoubted, isLowerVersion } from '../../api/source-marks.js';
import { listVariants } from '../../api/variants.js';
import { sameJson } from '../../lib/json.js';
import { findStoredArchive } from '../source-kind.js';
import type { Archive } from './archive.js';
import type { EntryArchive } from './stored.js';

const MIN_INTERVAL_MS = 1000;

/** A HelmChart entry of a set, or one chart of an Addon entry. */
export interface ChartEntry {
  entry: string;
  ref: ChartRef;
  isAddon?: true;
}

export function chartEntries({ spec }: ResourceSet): ChartEntry[] {
  const entries: ChartEntry[] = [];
  for (const { entry } of listVariants(spec))
    if (isPackaged(entry.chart)) entries.push({ entry: entry.name, ref: entry.chart });
  return entries;
}

/**
 * How often a chart's repository is asked again. By default that is hourly for a range, and never for an exact version.
 */
export function checkIntervalMs({ interval, version }: ChartRef): number {
  const text = interval ?? (isExactVersion(version) ? undefined : '1h');
  return text ? Math.max(durationMs(text), MIN_INTERVAL_MS) : Infinity;
}

/** The archive to store now that the repository has sent `chart`. A range never moves down by itself. */
export function chooseArchive(
  { entry, ref }: ChartEntry,
  current: EntryArchive | undefined,
  chart: Archive,
  refetchAfter: number | undefined,
  now: number,
): EntryArchive {
  const fetchedAt = answeredAt(now, current?.fetchedAt, refetchAfter);
  const fetched = { ...chart, entry, asked: chartKey(ref), fetchedAt };
  if (!current) return fetched;
  const confirmed = isDoubted(current.fetchedAt, refetchAfter) ? { ...current, fetchedAt } : current;
  if (current.digest === chart.digest) return { ...confirmed, loweredTo: undefined };
  if (isLowerVersion(chart.version, current.version)) return { ...confirmed, loweredTo: chart.version };
  return fetched;
}

export function sameArchives(a: EntryArchive[], b: EntryArchive[]): boolean {
  const summarize = (archives: EntryArchive[]): object[] =>
    archives.map(({ entry, asked, digest, fetchedAt, loweredTo }) => ({ entry, asked, digest, fetchedAt, loweredTo }));
  return sameJson(summarize(a), summarize(b));
}

/** For each chart whose repository has withdrawn the version in use, says what has happened and what to do. */
export function describeWithdrawn(entries: ChartEntry[], stored: Parameters<typeof findStoredArchive>[0]): string[] {
  const messages: string[] = [];
  for (const { entry, ref } of entries) {
    const { version, loweredTo } = findStoredArchive(stored, entry, ref) ?? {};
    if (loweredTo) messages.push(describeLowered(`HelmChart ${entry}`, version, loweredTo));
  }
  return messages;
}
