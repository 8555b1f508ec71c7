// Decides which builds of its Directory entries a set stores after a commit or a failure.
import { normal, warning, type Event } from '../../api/conditions.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { shortRevision, type SourceRef } from '../../api/repository.js';
import { describeEntry, entriesOf, type ResourceRef, type ResourceSet } from '../../api/set.js';
import { answeredAt, isDoubted } from '../../api/source-marks.js';
import { digestOf, sameJson } from '../../lib/json.js';
import type { RepositoryHead } from './repositories.js';
import { digestOfDirectoryEntry, findStoredDirectory, type StoredDirectory } from './stored.js';

/** A Directory entry, with what is stored of it. */
export type FolderEntry = { entry: ResourceRef; stored: StoredDirectory };

/** The builds that a set has stored, or why they cannot be read. */
export type StoredBuilds = Parameters<typeof findStoredDirectory>[0];

export interface RefreshedBuilds {
  stored: StoredDirectory[];
  /** Something has failed that may pass with no change to any input, so it is to be retried. */
  mayPass: boolean;
}

export function directoryEntries({ spec }: ResourceSet): ResourceRef[] {
  return entriesOf(spec).filter(({ sourceRef }) => sourceRef);
}

export function readableBuilds(stored: StoredBuilds): readonly StoredDirectory[] {
  return isProblem(stored) ? [] : stored;
}

export function groupByRepository(
  entries: ResourceRef[],
  before: StoredBuilds,
): { source: SourceRef; items: FolderEntry[] }[] {
  const groups = new Map<string, { source: SourceRef; items: FolderEntry[] }>();
  for (const entry of entries) {
    const source = entry.sourceRef as SourceRef;
    const group = groups.get(describeEntry(source)) ?? { source, items: [] };
    groups.set(describeEntry(source), group);
    const stored = findStoredDirectory(before, entry) ?? { entry: entry.name, asked: digestOfDirectoryEntry(entry) };
    group.items.push({ entry, stored });
  }
  return [...groups.values()];
}

/**
 * An entry whose path was mistyped gets its earlier build back when that is undone, also while the repository is down.
 */
export function buildsToFallBackOn(before: readonly StoredDirectory[], after: StoredDirectory[]): StoredDirectory[] {
  const unbuilt = after.filter(({ build }) => !build);
  return before.filter(
    (old) => old.build && unbuilt.some(({ entry, asked }) => entry === old.entry && asked !== old.asked),
  );
}

/** Notes a failure on one repository's entries. `own` has each entry's own problem, and the others get `first`. */
export function withFailure(
  items: FolderEntry[],
  first: Problem,
  head?: RepositoryHead,
  own: (Problem | undefined)[] = [],
): RefreshedBuilds {
  const id = head && !first.retry ? attemptId(head, items) : undefined;
  const noted = items.map(({ stored }, index) => {
    const { reason, message } = own[index] ?? first;
    // An entry that is at that commit already, or that only waits for news, has not failed.
    const isFine = stored.build && (reason === 'Progressing' || stored.build.id === head?.id);
    return isFine ? stored : { ...stored, failure: { reason, message, revision: head?.revision, id } };
  });
  return { stored: noted, mayPass: first.retry !== undefined };
}

/**
 * A build's `fetchedAt`. A Flux source has no time of its own, so it counts as answering when its artifact is
 * downloaded.
 */
export function stampBuild(
  set: ResourceSet,
  head: RepositoryHead,
  stored: StoredDirectory,
  now: number,
): number | undefined {
  const { build } = stored;
  if (isUpToDate(set, head, stored)) return build?.fetchedAt;
  return head.fetchedAt ?? answeredAt(now, build?.fetchedAt, set.status?.refetchAfter);
}

/** The Events for the entries that had a build and have a new one or a new failure. Each message is posted once. */
export function eventsForBuilds(before: readonly StoredDirectory[], after: StoredDirectory[]): Event[] {
  const byMessage = new Map<string, Event>();
  for (const directory of after) {
    const old = before.find(({ entry, asked }) => entry === directory.entry && asked === directory.asked);
    const event = old && eventForBuild(old, directory);
    if (event) byMessage.set(event.message, event);
  }
  return [...byMessage.values()];
}

function eventForBuild(old: StoredDirectory, { entry, build, failure }: StoredDirectory): Event | undefined {
  if (!build || !old.build) return undefined;
  if (failure) return failure.message === old.failure?.message ? undefined : warning(failure.reason, failure.message);
  if (sameJson(old.build.files, build.files)) return undefined;
  return normal('DirectoryChanged', `Directory ${entry} has changed at ${shortRevision(build.revision)}`);
}

export function isUpToDate({ status }: ResourceSet, head: RepositoryHead, { build }: StoredDirectory): boolean {
  return build?.id === head.id && !isDoubted(build.fetchedAt, status?.refetchAfter);
}

/**
 * Identifies an attempt to build these entries from this content. An attempt that has failed for good is not repeated.
 */
export function attemptId({ id }: RepositoryHead, items: FolderEntry[]): string {
  return digestOf([id, items.map(({ stored }) => [stored.entry, stored.asked])]);
}
