// Outfitter stores copies of what repositories sent: chart archives, builds of folders, and catalogs. A restore can put
// an old copy back. So whatever uses a copy stores a mark of it, and accepts no older copy until the source has
// answered again.
import semver from 'semver';
import * as z from 'zod';
import { sameJson } from '../lib/json.js';
import { basePin } from './base-pins.js';
import { newProblem, type Problem } from './reasons.js';

export const sourceMark = z.object({
  entry: z.string().describe('The entry of resources.'),
  asked: z.string().describe('A digest of what the entry asks for. Marks are compared only while that is the same.'),
  content: z.string().describe('A digest of the content.'),
  fetchedAt: z.int().meta({ format: 'int64', description: 'When the source sent it, in epoch milliseconds.' }),
  version: z.string().optional().describe("The chart's version, if the entry gives a range."),
  bases: z.array(basePin).optional().describe("The commits of a folder's remote bases."),
});

export type SourceMark = z.infer<typeof sourceMark>;

/** The mark of what was just read. Without `fetchedAt` it came from the source itself, and not from a stored copy. */
export interface ReadMark extends Omit<SourceMark, 'fetchedAt'> {
  fetchedAt?: number;
  /** Present if the entry is as a layer has changed it. See `EntryVariant`. */
  variant?: string;
}

/**
 * The problem of an old copy. With `refetchAfter`, the sources must be asked again unless they have answered after that
 * time.
 */
export type OldCopy = Problem & { refetchAfter?: number };

/** The `fetchedAt` of a copy that was stored with no time. It is earlier than that of any mark. */
export const UNKNOWN_TIME = 0;

/** Returns a problem if what was just read must not replace what is in use: it is an older copy, or a lower version. */
export function checkNotOlder(read: readonly ReadMark[], inUse: readonly SourceMark[] = []): OldCopy | undefined {
  for (const mark of read) {
    const running = findCounterpart(mark, inUse);
    if (!running || running.content === mark.content) continue;
    if (mark.fetchedAt !== undefined && mark.fetchedAt < running.fetchedAt) {
      const message = `The stored copy of ${mark.entry} is older than the one in use, so nothing changes until its source has answered`;
      return { ...newProblem('WaitingForSource', message), refetchAfter: running.fetchedAt };
    }
    if (isLowerVersion(mark.version, running.version))
      return newProblem('WaitingForSource', describeLowered(mark.entry, running.version, mark.version));
  }
  return undefined;
}

/**
 * The marks to store once what was read is in use. The mark of unchanged content is preserved, so nothing is rewritten.
 * Only a later commit's remote bases replace it, since those must be known even if they gave the same content.
 */
export function nextMarks(
  read: readonly ReadMark[],
  inUse: readonly SourceMark[] | undefined,
  now: number,
): SourceMark[] | undefined {
  const marks = read.map(({ variant: _variant, ...mark }): SourceMark => {
    const running = findCounterpart(mark, inUse ?? []);
    const fetchedAt = Math.max(mark.fetchedAt ?? now, UNKNOWN_TIME + 1);
    if (running?.content !== mark.content) return { ...mark, fetchedAt };
    const hasLaterBases = fetchedAt >= running.fetchedAt && !sameJson(mark.bases, running.bases);
    return hasLaterBases ? { ...mark, fetchedAt } : running;
  });
  return marks.length > 0 ? marks : undefined;
}

/** The newest of the marks for each thing that is asked for. */
export function newestMarks(marks: readonly SourceMark[]): SourceMark[] | undefined {
  const sorted = marks.toSorted((a, b) => b.fetchedAt - a.fetchedAt);
  const newest = sorted.filter((mark) => findCounterpart(mark, sorted) === mark);
  return newest.length > 0 ? newest : undefined;
}

export function isLowerVersion(version: string | undefined, other: string | undefined): boolean {
  const parsed = semver.parse(version, true);
  const parsedOther = semver.parse(other, true);
  return parsed !== null && parsedOther !== null && semver.lt(parsed, parsedOther);
}

export function describeLowered(entry: string, inUse: string | undefined, highest: string | undefined): string {
  return `${entry} stays at ${inUse}, although the highest version in its range is now ${highest}. To go down, give the entry that version`;
}

/** Whether a copy is too old for something that waits with this `refetchAfter`. */
export function isDoubted(fetchedAt: number | undefined, refetchAfter: number | undefined): boolean {
  return refetchAfter !== undefined && (fetchedAt ?? UNKNOWN_TIME) <= refetchAfter;
}

/**
 * The `fetchedAt` for an answer that has just come. It is after each `earlier` time, even if the clock has been set
 * back.
 */
export function answeredAt(now: number, ...earlier: (number | undefined)[]): number {
  return Math.max(now, ...earlier.map((time) => (time ?? UNKNOWN_TIME) + 1));
}

function findCounterpart({ entry, asked }: ReadMark, marks: readonly SourceMark[]): SourceMark | undefined {
  return marks.find((other) => other.entry === entry && other.asked === asked);
}
