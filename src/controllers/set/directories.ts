import { availableParallelism } from 'node:os';
import { normal, warning, type Event } from '../../api/conditions.js';
import { keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { shortRevision, type SourceRef } from '../../api/repository.js';
import { describeEntry, entriesOf, type ResourceRef, type ResourceSet } from '../../api/set.js';
import { answeredAt, isDoubted } from '../../api/source-marks.js';
import { LoadingCache } from '../../lib/cache.js';
import { digestOf, sameJson } from '../../lib/json.js';
import type { Track } from '../../runtime/dependencies.js';
import { FairSlots, RUN_RULES } from '../../runtime/fair-slots.js';
import type { ReconcileContext, ReconcileResult } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import { buildDirectory, type BuiltFile } from '../../sources/directory/build.js';
import type { RepositoryHead } from '../../sources/directory/repositories.js';
import {
  digestOfDirectoryEntry,
  filesOfBuild,
  findStoredDirectory,
  type StoredDirectory,
} from '../../sources/directory/stored.js';
import type { ManagerParts } from '../context.js';
import { concernsSources, shouldFetchSources } from './refetches.js';

type SetDirectoriesOptions = ManagerParts<
  'fleet' | 'repositories' | 'directories' | 'git' | 'pool' | 'events' | 'dependencies' | 'clock' | 'log'
>;

/** A Directory entry, with what is stored of it. */
type FolderEntry = { entry: ResourceRef; stored: StoredDirectory };

/** The builds that a set has stored, or why they cannot be read. */
type StoredBuilds = Parameters<typeof findStoredDirectory>[0];

interface RefreshedBuilds {
  stored: StoredDirectory[];
  /** Something has failed that may pass with no change to any input, so it is to be retried. */
  mayPass: boolean;
}

const CONCURRENCY = 8;
const MAX_RETRY_MS = 60_000;
const BUILDS = { bytes: 64 * 1024 * 1024, ttl: 30_000 };

/** Builds each set's Directory entries once for each commit, and stores the last good builds. */
export class SetDirectories {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly slots = new FairSlots(Math.min(Math.max(availableParallelism(), 2), 4), RUN_RULES);
  /** Recent builds are cached, so that sets with the same folder share a run of kustomize. */
  private readonly builds = new LoadingCache<BuiltFile[] | Problem>(BUILDS.bytes, (files) =>
    isProblem(files) ? false : { ttl: BUILDS.ttl, size: files.reduce((sum, { text }) => sum + text.length, 1) },
  );

  constructor(private readonly options: SetDirectoriesOptions) {
    const { fleet, dependencies, log } = options;
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'directory', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    fleet.sets.onChange((change) => {
      if (concernsSources(change)) this.queue.add(nameOf(change.object), 'the set changed');
    });
  }

  private async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<ReconcileResult> {
    const { fleet, directories } = this.options;
    const set = fleet.sets.get(name);
    if (!set || !shouldFetchSources(fleet.share, set)) return {};
    if (directoryEntries(set).length === 0 && !directories.exists(set)) return {};
    const cached = await directories.read(set, track);
    const fromCached = await this.refreshAll(set, cached, track);
    if (sameJson(cached, fromCached.stored)) return scheduleRetry(cached, fromCached);

    // An older copy must never replace a newer build, so what is about to be written starts from the server's.
    const fresh = await directories.readFresh(set);
    const refreshed = sameJson(fresh, cached) ? fromCached : await this.refreshAll(set, fresh, track);
    const mayOverwrite = !isProblem(fresh) || !(fresh.isNewer ?? fresh.retry);
    if (mayOverwrite && !sameJson(fresh, refreshed.stored)) await this.store(set, fresh, refreshed.stored);
    return scheduleRetry(fresh, refreshed);
  }

  private async store(set: ResourceSet, before: StoredBuilds, after: StoredDirectory[]): Promise<void> {
    const { directories, events } = this.options;
    await directories.write(set, after);
    for (const event of eventsForBuilds(readableBuilds(before), after)) events.record(set, event);
  }

  private async refreshAll(set: ResourceSet, before: StoredBuilds, track: Track): Promise<RefreshedBuilds> {
    const groups = groupByRepository(directoryEntries(set), before);
    const results = await Promise.all(groups.map(({ source, items }) => this.refresh(set, source, items, track)));
    const after = results.flatMap(({ stored }) => stored);
    return {
      stored: [...after, ...buildsToFallBackOn(readableBuilds(before), after)],
      mayPass: results.some(({ mayPass }) => mayPass),
    };
  }

  /**
   * The entries of one repository move to a commit together or not at all, since a commit may move an object between
   * them.
   */
  private async refresh(
    set: ResourceSet,
    source: SourceRef,
    items: FolderEntry[],
    track: Track,
  ): Promise<RefreshedBuilds> {
    const head = await this.options.repositories.headOf(set.metadata.namespace, source, track);
    if (isProblem(head)) return withFailure(items, head);
    const hasFailedForGood = items.some(({ stored }) => stored.failure?.id === attemptId(head, items));
    if (hasFailedForGood) return { stored: items.map(({ stored }) => stored), mayPass: false };

    const builds = await Promise.all(items.map((item) => this.filesAt(head, set, item)));
    const problems = builds.map((build) => (isProblem(build) ? build : undefined));
    const firstProblem = problems.find(Boolean);
    if (firstProblem) return withFailure(items, firstProblem, head, problems);

    const { revision, id } = head;
    const built = items.map(({ stored }, index) => ({
      entry: stored.entry,
      asked: stored.asked,
      build: {
        revision,
        id,
        files: builds[index] as BuiltFile[],
        fetchedAt: stampBuild(set, head, stored, this.options.clock()),
      },
    }));
    return { stored: built, mayPass: false };
  }

  private async filesAt(
    head: RepositoryHead,
    set: ResourceSet,
    { entry, stored }: FolderEntry,
  ): Promise<BuiltFile[] | Problem> {
    const { git, pool } = this.options;
    const { metadata } = set;
    if (stored.build && isUpToDate(set, head, stored)) return stored.build.files;
    const tree = await head.open();
    if (isProblem(tree)) return tree;
    const shared = await this.builds.fetch(`${metadata.namespace} ${head.id} ${stored.asked}`, () =>
      this.slots.run({ set: keyOf(metadata) }, () => buildDirectory(git, tree, entry)),
    );
    const at = `at ${shortRevision(head.revision)}`;
    if (isProblem(shared)) return { ...shared, message: `${describeEntry(entry)} ${at}: ${shared.message}` };
    const files = [...shared];
    const fault = await pool.check(keyOf(metadata), [{ entry, files: filesOfBuild(entry, files) }]);
    return fault ? { ...fault, message: `${fault.message} (${at})` } : files;
  }
}

function scheduleRetry(before: StoredBuilds, { mayPass }: RefreshedBuilds): ReconcileResult {
  return { maxBackoff: mayPass || isProblem(before) ? MAX_RETRY_MS : undefined };
}

export function directoryEntries({ spec }: ResourceSet): ResourceRef[] {
  return entriesOf(spec).filter(({ sourceRef }) => sourceRef);
}

function readableBuilds(stored: StoredBuilds): readonly StoredDirectory[] {
  return isProblem(stored) ? [] : stored;
}

function groupByRepository(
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
function buildsToFallBackOn(before: readonly StoredDirectory[], after: StoredDirectory[]): StoredDirectory[] {
  const unbuilt = after.filter(({ build }) => !build);
  return before.filter(
    (old) => old.build && unbuilt.some(({ entry, asked }) => entry === old.entry && asked !== old.asked),
  );
}

/** Notes a failure on one repository's entries. `own` has each entry's own problem, and the others get `first`. */
function withFailure(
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
function stampBuild(set: ResourceSet, head: RepositoryHead, stored: StoredDirectory, now: number): number | undefined {
  const { build } = stored;
  if (isUpToDate(set, head, stored)) return build?.fetchedAt;
  return head.fetchedAt ?? answeredAt(now, build?.fetchedAt, set.status?.refetchAfter);
}

/** The Events for the entries that had a build and have a new one or a new failure. Each message is posted once. */
function eventsForBuilds(before: readonly StoredDirectory[], after: StoredDirectory[]): Event[] {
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

function isUpToDate({ status }: ResourceSet, head: RepositoryHead, { build }: StoredDirectory): boolean {
  return build?.id === head.id && !isDoubted(build.fetchedAt, status?.refetchAfter);
}

/**
 * Identifies an attempt to build these entries from this content. An attempt that has failed for good is not repeated.
 */
function attemptId({ id }: RepositoryHead, items: FolderEntry[]): string {
  return digestOf([id, items.map(({ stored }) => [stored.entry, stored.asked])]);
}
