import { availableParallelism } from 'node:os';
import { normal, warning } from '../../api/conditions.js';
import { isLive, keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { shortRevision, type SourceRef } from '../../api/repository.js';
import { describeEntry, entriesOf, type ResourceRef, type ResourceSet } from '../../api/set.js';
import { answeredAt, isDoubted } from '../../api/source-marks.js';
import { pauseOf } from '../../fleet/pauses.js';
import { passesFilter } from '../../fleet/shard-filter.js';
import { LoadingCache } from '../../lib/cache.js';
import { digestOf, sameJson } from '../../lib/json.js';
import type { Track } from '../../runtime/dependencies.js';
import { FairSlots, RUN_RULES } from '../../runtime/fair-slots.js';
import type { ReconcileContext, Result } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import { buildDirectory, type BuiltFile } from '../../sources/directory/build.js';
import type { Head } from '../../sources/directory/repositories.js';
import { askedBy, filesOfBuild, storedDirectory, type StoredDirectory } from '../../sources/directory/stored.js';
import type { Needs } from '../context.js';
import { concernsSources } from './refetches.js';

type Options = Needs<
  'fleet' | 'repositories' | 'directories' | 'git' | 'pool' | 'events' | 'dependencies' | 'clock' | 'log'
>;

/** An entry, with what is stored of it. */
type Item = { entry: ResourceRef; stored: StoredDirectory };

type Refreshed = { stored: StoredDirectory[]; mayPass?: boolean };

const CONCURRENCY = 8;
const MAX_RETRY_MS = 60_000;
const BUILDS = { bytes: 64 * 1024 * 1024, ttl: 30_000 };

/** Builds each set's Directory entries once for each commit, and stores the last good builds. */
export class SetDirectories {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly slots = new FairSlots(Math.min(Math.max(availableParallelism(), 2), 4), RUN_RULES);
  /** So that sets with the same folder share a run of kustomize. */
  private readonly builds = new LoadingCache<BuiltFile[] | Problem>(BUILDS.bytes, (files) =>
    isProblem(files) ? false : { ttl: BUILDS.ttl, size: files.reduce((sum, { text }) => sum + text.length, 1) },
  );

  constructor(private readonly options: Options) {
    const { fleet, dependencies, log } = options;
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'directory', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    fleet.sets.onChange(
      (change) => concernsSources(change) && this.queue.add(nameOf(change.object), 'the set changed'),
    );
  }

  private async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<Result> {
    const { fleet, directories } = this.options;
    const set = fleet.sets.get(name);
    if (!isLive(set) || !passesFilter(fleet.share, set) || pauseOf({ set })) return {};
    const entries = entriesOf(set.spec).filter(({ sourceRef }) => sourceRef);
    if (entries.length === 0 && !directories.exists(set)) return {};
    const cached = await directories.read(set, track);
    let result = await this.refreshAll(set, entries, cached, track);
    // An older copy must never replace a newer build, so what is about to be written starts from the server's.
    const before = result.isChanged ? await directories.readFresh(set) : cached;
    if (result.isChanged && !sameJson(before, cached)) result = await this.refreshAll(set, entries, before, track);
    if (result.isChanged && !(isProblem(before) && (before.isNewer ?? before.retry))) {
      await directories.write(set, result.after);
      this.recordEvents(set, isProblem(before) ? [] : before, result.after);
    }
    return { maxBackoff: result.mayPass || isProblem(before) ? MAX_RETRY_MS : undefined };
  }

  private async refreshAll(
    set: ResourceSet,
    entries: ResourceRef[],
    before: Parameters<typeof storedDirectory>[0],
    track: Track,
  ): Promise<{ after: StoredDirectory[]; isChanged: boolean; mayPass: boolean }> {
    const bySource = new Map<string, { source: SourceRef; items: Item[] }>();
    for (const entry of entries) {
      const source = entry.sourceRef as SourceRef;
      const group = bySource.get(describeEntry(source)) ?? { source, items: [] };
      bySource.set(describeEntry(source), group);
      group.items.push({
        entry,
        stored: storedDirectory(before, entry) ?? { entry: entry.name, asked: askedBy(entry) },
      });
    }
    const results = await Promise.all(
      [...bySource.values()].map(({ source, items }) => this.refresh(set, source, items, track)),
    );
    const after = results.flatMap(({ stored }) => stored);
    // An entry whose path was mistyped gets its build back when that is undone, also while the repository is down.
    const earlier = (isProblem(before) ? [] : before).filter(
      (old) => old.build && after.some((one) => one.entry === old.entry && one.asked !== old.asked && !one.build),
    );
    const all = [...after, ...earlier];
    return { after: all, isChanged: !sameJson(before, all), mayPass: results.some(({ mayPass }) => mayPass) };
  }

  /** The entries of one repository move to a commit together or not at all, since it may move an object between them. */
  private async refresh(set: ResourceSet, source: SourceRef, items: Item[], track: Track): Promise<Refreshed> {
    const head = await this.options.repositories.headOf(set.metadata.namespace, source, track);
    const failed = (first: Problem, at?: Head, own: (Problem | undefined)[] = []): Refreshed => ({
      stored: items.map(({ stored }, index) => {
        const { reason, message } = own[index] ?? first;
        // An entry that is at that commit already, or that only waits for news, has not failed.
        const isFine = stored.build && (reason === 'Progressing' || stored.build.id === at?.id);
        const failure = {
          reason,
          message,
          revision: at?.revision,
          id: first.retry ? undefined : at && attemptOf(at, items),
        };
        return isFine ? stored : { ...stored, failure };
      }),
      mayPass: first.retry !== undefined,
    });
    if (isProblem(head)) return failed(head);
    if (items.some(({ stored }) => stored.failure?.id === attemptOf(head, items)))
      return { stored: items.map(({ stored }) => stored) };
    const builds = await Promise.all(items.map((item) => this.filesAt(head, set, item)));
    const problems = builds.map((one) => (isProblem(one) ? one : undefined));
    const problem = problems.find(Boolean);
    if (problem) return failed(problem, head, problems);
    const { revision, id } = head;
    return {
      stored: items.map(({ stored }, index) => ({
        entry: stored.entry,
        asked: stored.asked,
        build: { revision, id, files: builds[index] as BuiltFile[], fetchedAt: this.fetchedAt(set, head, stored) },
      })),
    };
  }

  /** A Flux source has no time of its own. It has answered when its artifact has been downloaded. */
  private fetchedAt(set: ResourceSet, head: Head, stored: StoredDirectory): number | undefined {
    const { build } = stored;
    if (isUpToDate(set, head, stored)) return build?.fetchedAt;
    return head.fetchedAt ?? answeredAt(this.options.clock(), build?.fetchedAt, set.status?.refetchAfter);
  }

  private async filesAt(head: Head, set: ResourceSet, { entry, stored }: Item): Promise<BuiltFile[] | Problem> {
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

  private recordEvents(set: ResourceSet, before: StoredDirectory[], after: StoredDirectory[]): void {
    const events = after.flatMap(({ entry, asked, build, failure }) => {
      const old = before.find((one) => one.entry === entry && one.asked === asked);
      if (!build || !old?.build) return [];
      if (failure) return failure.message === old.failure?.message ? [] : warning(failure.reason, failure.message);
      const message = `Directory ${entry} has changed at ${shortRevision(build.revision)}`;
      return sameJson(old.build.files, build.files) ? [] : normal('DirectoryChanged', message);
    });
    for (const event of new Map(events.map((one) => [one.message, one])).values())
      this.options.events.record(set, event);
  }
}

function isUpToDate({ status }: ResourceSet, head: Head, { build }: StoredDirectory): boolean {
  return build?.id === head.id && !isDoubted(build.fetchedAt, status?.refetchAfter);
}

/** Identifies a try of these entries at this content. If it failed for good, it is not repeated. */
function attemptOf({ id }: Head, items: Item[]): string {
  return digestOf([id, items.map(({ stored }) => [stored.entry, stored.asked])]);
}
