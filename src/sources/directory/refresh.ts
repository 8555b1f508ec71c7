// Decides which builds of its Directory entries a set stores after a commit or a failure.
import { isContradicted, mergePins, type BasePin } from '../../api/base-pins.js';
import { normal, warning, type Event } from '../../api/conditions.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { shortRevision, type SourceRef } from '../../api/repository.js';
import { describeEntry, type ResourceSet } from '../../api/set.js';
import { answeredAt, isDoubted } from '../../api/source-marks.js';
import { digestOf, sameJson } from '../../lib/json.js';
import type { RepositoryPart } from './parts.js';
import type { RepositoryHead } from './repositories.js';
import { findStoredDirectory, type StoredDirectory } from './stored.js';

/** A part of a repository, with what is stored of it. */
export type FolderEntry = { part: RepositoryPart; stored: StoredDirectory };

/** A repository's newest content, and what else decides its build. */
export interface Attempt extends RepositoryHead {
  /** A digest of the set's keys, if it has any. */
  keys?: string;
  /** The pins from earlier builds of this revision. */
  pins: BasePin[];
}

/** The builds that a set has stored, or why they cannot be read. */
export type StoredBuilds = Parameters<typeof findStoredDirectory>[0];

export interface RefreshedBuilds {
  stored: StoredDirectory[];
  /** Something has failed that may pass with no change to any input, so it is to be retried. */
  mayPass: boolean;
}

export function readableBuilds(stored: StoredBuilds): readonly StoredDirectory[] {
  return isProblem(stored) ? [] : stored;
}

/** The pins for a build of `revision`. The status goes first, since it outlasts the builds and follows the clusters. */
export function pinsFor({ status }: ResourceSet, before: StoredBuilds, revision: string): BasePin[] {
  const pins = mergePins([status, ...readableBuilds(before).map(({ build }) => build)]) ?? [];
  return pins.filter((pin) => pin.revision === revision);
}

export function groupByRepository(
  parts: RepositoryPart[],
  before: StoredBuilds,
): { source: SourceRef; items: FolderEntry[] }[] {
  const groups = new Map<string, { source: SourceRef; items: FolderEntry[] }>();
  for (const part of parts) {
    const { source } = part;
    const group = groups.get(describeEntry(source)) ?? { source, items: [] };
    groups.set(describeEntry(source), group);
    const stored = findStoredDirectory(before, part) ?? { entry: part.name, asked: part.asked };
    group.items.push({ part, stored });
  }
  return [...groups.values()];
}

/**
 * An entry whose path was mistyped gets its earlier build back when that is undone, also while the repository is down.
 */
export function buildsToFallBackOn(before: readonly StoredDirectory[], after: StoredDirectory[]): StoredDirectory[] {
  const unbuilt = after.filter(({ build }) => !build);
  const isStillAsked = (old: StoredDirectory): boolean =>
    after.some(({ entry, asked }) => entry === old.entry && asked === old.asked);
  return before.filter((old) => old.build && !isStillAsked(old) && unbuilt.some(({ entry }) => entry === old.entry));
}

/** Notes a failure on one repository's entries. `own` has each entry's own problem, and the others get `first`. */
export function withFailure(
  items: FolderEntry[],
  first: Problem,
  head?: Attempt,
  own: (Problem | undefined)[] = [],
): RefreshedBuilds {
  const id = head && !first.retry ? attemptId(head, items) : undefined;
  const noted = items.map(({ stored }, index) => {
    const { reason, message } = own[index] ?? first;
    // An entry that is at that commit already, or that only waits for news, has not failed.
    const isFine = stored.build && (reason === 'Progressing' || (head && isBuiltFrom(head, stored)));
    return isFine ? stored : { ...stored, failure: { reason, message, revision: head?.revision, id } };
  });
  return { stored: noted, mayPass: first.retry !== undefined };
}

/**
 * A build's `fetchedAt`. A Flux source has no time of its own, so it counts as answering when its artifact is
 * downloaded.
 */
export function stampBuild(set: ResourceSet, head: Attempt, stored: StoredDirectory, now: number): number | undefined {
  const { build } = stored;
  if (isUpToDate(set, head, stored)) return build?.fetchedAt;
  return head.fetchedAt ?? answeredAt(now, build?.fetchedAt, set.status?.refetchAfter);
}

/** The Events for the entries that had a build and have a new one or a new failure. Each message is posted once. */
export function eventsForBuilds(parts: RepositoryPart[], before: StoredBuilds, after: StoredDirectory[]): Event[] {
  const byMessage = new Map<string, Event>();
  for (const part of parts) {
    const old = findStoredDirectory(before, part);
    const current = findStoredDirectory(after, part);
    const event = old && current && eventForBuild(part, old, current);
    if (event) byMessage.set(event.message, event);
  }
  return [...byMessage.values()];
}

function eventForBuild(
  { place }: RepositoryPart,
  old: StoredDirectory,
  { build, failure }: StoredDirectory,
): Event | undefined {
  if (!build || !old.build) return undefined;
  if (failure) return failure.message === old.failure?.message ? undefined : warning(failure.reason, failure.message);
  if (sameJson(old.build.files, build.files)) return undefined;
  return normal('DirectoryChanged', `${place} has changed at ${shortRevision(build.revision)}`);
}

export function isUpToDate({ status }: ResourceSet, head: Attempt, stored: StoredDirectory): boolean {
  return isBuiltFrom(head, stored) && !isDoubted(stored.build?.fetchedAt, status?.refetchAfter);
}

/** What was decrypted is tried again with new keys, so that a wrong one shows before the next commit needs it. */
function isBuiltFrom({ id, revision, keys, pins }: Attempt, { build }: StoredDirectory): boolean {
  if (build?.id !== id) return false;
  const hasOtherBases = build.bases?.some((pin) => pin.revision !== revision || isContradicted(pin, pins));
  return !hasOtherBases && (build.salt === undefined || build.salt === keys);
}

/**
 * Identifies an attempt to build these entries from this content. An attempt that has failed for good is not repeated.
 */
export function attemptId({ id, keys, pins }: Attempt, items: FolderEntry[]): string {
  return digestOf([id, items.map(({ stored }) => [stored.entry, stored.asked]), keys, ...pins]);
}
