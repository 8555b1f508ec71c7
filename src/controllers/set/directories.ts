import { availableParallelism } from 'node:os';
import { mergePins, type BasePin } from '../../api/base-pins.js';
import { keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { shortRevision, type SourceRef } from '../../api/repository.js';
import type { ResourceSet } from '../../api/set.js';
import { layerMirrors } from '../../api/variants.js';
import { packFolder } from '../../charts/fetch/folder-archive.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../../lib/cache.js';
import { digestOf, sameJson } from '../../lib/json.js';
import type { Track } from '../../runtime/dependencies.js';
import { FairSlots, RUN_RULES } from '../../runtime/fair-slots.js';
import type { ReconcileContext, ReconcileResult } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { BuiltFile } from '../../sources/directory/builder.js';
import type { ChartBuilder } from '../../sources/directory/chart-folder.js';
import { buildPart, repositoryParts, type RepositoryPart } from '../../sources/directory/parts.js';
import {
  attemptId,
  buildsToFallBackOn,
  eventsForBuilds,
  groupByRepository,
  isUpToDate,
  pinsFor,
  readableBuilds,
  stampBuild,
  withFailure,
  type Attempt,
  type FolderEntry,
  type RefreshedBuilds,
  type StoredBuilds,
} from '../../sources/directory/refresh.js';
import { PinnedBases } from '../../sources/directory/remote-bases.js';
import { filesOfBuild, saltFor, type StoredDirectory } from '../../sources/directory/stored.js';
import type { Tree } from '../../sources/remote/tree.js';
import { digestKeys, readDecryption } from '../../sources/sops/decryptor.js';
import type { ManagerParts } from '../context.js';
import { concernsSources, shouldFetchSources } from './refetches.js';

type SetDirectoriesOptions = ManagerParts<
  | 'fleet'
  | 'repositories'
  | 'directories'
  | 'objects'
  | 'charts'
  | 'git'
  | 'pool'
  | 'events'
  | 'dependencies'
  | 'clock'
  | 'log'
>;

interface BuiltPart {
  files: BuiltFile[];
  bases?: BasePin[];
}

const CONCURRENCY = 8;
const MAX_RETRY_MS = 60_000;
const BUILD_MS = 30_000;

/** Builds each set's Directory entries, charts in folders and value files once for each commit, and stores the last good builds. */
export class SetDirectories {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly slots = new FairSlots(Math.min(Math.max(availableParallelism(), 2), 4), RUN_RULES);
  /** Recent builds are cached, so that sets with the same folder share a run of kustomize. */
  private readonly builds = new LoadingCache<BuiltPart | Problem>(IN_MEMORY_BOUND, (built) =>
    isProblem(built) ? false : { ttl: BUILD_MS, size: built.files.reduce((sum, { text }) => sum + text.length, 1) },
  );

  constructor(private readonly options: SetDirectoriesOptions) {
    const { fleet, dependencies, log } = options;
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'directory', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    fleet.sets.onChange((change) => {
      const hasOtherPins = !sameJson(change.before?.status?.bases, change.after?.status?.bases);
      if (concernsSources(change) || hasOtherPins) this.queue.add(nameOf(change.object), 'the set changed');
    });
  }

  private async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<ReconcileResult> {
    const { fleet, directories } = this.options;
    const set = fleet.sets.get(name);
    if (!set || !shouldFetchSources(fleet.share, set)) return {};
    if (repositoryParts(set.spec).length === 0 && !directories.exists(set)) return {};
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
    for (const event of eventsForBuilds(repositoryParts(set.spec), before, after)) events.record(set, event);
  }

  private async refreshAll(set: ResourceSet, before: StoredBuilds, track: Track): Promise<RefreshedBuilds> {
    const groups = groupByRepository(repositoryParts(set.spec), before);
    const results = await Promise.all(
      groups.map(({ source, items }) => this.refresh(set, source, items, before, track)),
    );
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
    before: StoredBuilds,
    track: Track,
  ): Promise<RefreshedBuilds> {
    const { repositories, objects, charts, git } = this.options;
    const newest = await repositories.headOf(set.metadata.namespace, source, track);
    if (isProblem(newest)) return withFailure(items, newest);
    const decryption = await readDecryption(objects, set, track);
    const head = { ...newest, keys: digestKeys(decryption), pins: pinsFor(set, before, newest.revision) };
    const hasFailedForGood = items.some(({ stored }) => stored.failure?.id === attemptId(head, items));
    if (hasFailedForGood) return { stored: items.map(({ stored }) => stored), mayPass: false };

    const user = { set: set.metadata, place: 'a dependency', mirrors: layerMirrors(set.spec), track };
    const builder: ChartBuilder = {
      ...git,
      decryption,
      fetchChart: (ref) => charts.get(ref, user),
    };
    const builds = await Promise.all(items.map((item) => this.buildAt(head, set, item, builder)));
    const problems = builds.map((build) => (isProblem(build) ? build : undefined));
    const firstProblem = problems.find(Boolean);
    if (firstProblem) return withFailure(items, firstProblem, head, problems);

    const { revision, id, fetchFailure } = head;
    const built = items.map(({ stored }, index) => ({
      entry: stored.entry,
      asked: stored.asked,
      build: {
        revision,
        id,
        ...(builds[index] as BuiltPart),
        salt: saltFor((builds[index] as BuiltPart).files, head.keys),
        fetchedAt: stampBuild(set, head, stored, this.options.clock()),
      },
      failure: fetchFailure && { reason: fetchFailure.reason, message: fetchFailure.message },
    }));
    return { stored: built, mayPass: false };
  }

  private async buildAt(
    head: Attempt,
    set: ResourceSet,
    { part, stored }: FolderEntry,
    builder: ChartBuilder,
  ): Promise<BuiltPart | Problem> {
    const { charts, pool } = this.options;
    const { metadata } = set;
    if (stored.build && isUpToDate(set, head, stored)) return { files: stored.build.files, bases: stored.build.bases };
    const tree = await head.open();
    if (isProblem(tree)) return tree;
    const key = digestOf([metadata.namespace, head.id, head.revision, head.keys, head.pins, stored.asked]);
    const shared = await this.builds.fetch(key, () =>
      this.slots.run({ set: keyOf(metadata) }, () => buildWithPins(builder, head, tree, part)),
    );
    const at = `at ${shortRevision(head.revision)}`;
    if (isProblem(shared)) return { ...shared, message: `${part.place} ${at}: ${shared.message}` };
    const files = [...shared.files];
    if (part.kind === 'ValueFile') return { files };
    if (part.kind === 'Chart') {
      const chart = await charts.restore(`${part.place} ${at}`, packFolder(files));
      return isProblem(chart) ? chart : { files };
    }
    const { entry } = part;
    const fault = await pool.check(keyOf(metadata), [{ entry, files: filesOfBuild(entry, files) }]);
    return fault ? { ...fault, message: `${fault.message} (${at})` } : { files, bases: shared.bases };
  }
}

async function buildWithPins(
  builder: ChartBuilder,
  head: Attempt,
  tree: Tree,
  part: RepositoryPart,
): Promise<BuiltPart | Problem> {
  const bases = new PinnedBases(head.fetchBase, head.revision, head.pins);
  const files = await buildPart({ ...builder, fetchBase: bases.fetch }, tree, part);
  return isProblem(files) ? files : { files, bases: mergePins([{ bases: bases.used }]) };
}

function scheduleRetry(before: StoredBuilds, { mayPass }: RefreshedBuilds): ReconcileResult {
  return { maxBackoff: mayPass || isProblem(before) ? MAX_RETRY_MS : undefined };
}
