import { catalogPathOf, type AddonCatalog } from '../api/catalog.js';
import { stampFor } from '../api/conditions.js';
import { durationMs } from '../api/duration.js';
import { Annotation } from '../api/names.js';
import { isAnnotated, isLive, keyOf, nameOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { shortRevision } from '../api/repository.js';
import { isDoubted } from '../api/source-marks.js';
import { passesWatchFilter } from '../fleet/shard-filter.js';
import { onlyStatusChanged } from '../kube/store.js';
import { digestOf } from '../lib/json.js';
import { hostOf } from '../lib/urls.js';
import { jitter } from '../runtime/backoff.js';
import type { Track } from '../runtime/dependencies.js';
import { DOWNLOAD_RULES, FairSlots } from '../runtime/fair-slots.js';
import type { ReconcileResult } from '../runtime/reconcile.js';
import { WorkQueue } from '../runtime/work-queue.js';
import { readCatalogFiles, wantedForCatalog } from '../sources/catalog/files.js';
import { buildCatalogStatus, stampCommit, type CatalogReport, type LastFetch } from '../sources/catalog/status.js';
import { readAccess } from '../sources/remote/access.js';
import { fetchCommit, type Checkout } from '../sources/remote/git.js';
import type { ManagerParts } from './context.js';
import type { ObjectClient } from './object-client.js';
import { asksForRefetch, catalogsReadBy, refetchAfterFor } from './set/refetches.js';

type CatalogOptions = ManagerParts<
  'catalogObjects' | 'catalogs' | 'repositories' | 'objects' | 'git' | 'fleet' | 'dependencies' | 'clock' | 'log'
>;

const CONCURRENCY = 4;
const MIN_INTERVAL_MS = 1000;
const MAX_RETRY_MS = 60_000;

/** Follows each AddonCatalog's ref, and starts using each valid commit. */
export class CatalogReconciler {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly lastFetches = new Map<string, LastFetch>();
  /** A reconcile that waits for Git gives up its slot in the queue, so Git's processes need their own limit. */
  private readonly fetches = new FairSlots(CONCURRENCY, DOWNLOAD_RULES);
  private readonly running = new Map<string, AbortController>();

  constructor(
    private readonly options: CatalogOptions,
    private readonly writer: ObjectClient<AddonCatalog>,
  ) {
    const reconcile = (name: NamespacedName): Promise<ReconcileResult> => this.reconcileUntilChanged(name);
    this.queue = new WorkQueue({ name: 'catalog', keyOf, reconcile, concurrency: CONCURRENCY, log: options.log });
    options.catalogObjects.onChange((change) => {
      if (!onlyStatusChanged(change)) this.changed(nameOf(change.object));
    });
    options.fleet.sets.onChange((change) => {
      if (!asksForRefetch(change)) return;
      const { namespace } = change.object.metadata;
      for (const name of catalogsReadBy(change.object))
        this.queue.add({ namespace, name }, 'a set has found an old copy');
    });
  }

  /** Cancels a wait for a download slot, since the change may have replaced the URL of a silent server. */
  private changed(name: NamespacedName): void {
    // Abort first, since `add` may start the next reconcile at once.
    this.running.get(keyOf(name))?.abort();
    this.queue.add(name, 'the catalog or its Secret changed');
  }

  private async reconcileUntilChanged(name: NamespacedName): Promise<ReconcileResult> {
    const outdated = new AbortController();
    this.running.set(keyOf(name), outdated);
    try {
      return await this.reconcile(name, outdated.signal);
    } catch (error) {
      if (error === outdated.signal.reason) return {};
      throw error;
    } finally {
      this.running.delete(keyOf(name));
    }
  }

  private async reconcile(name: NamespacedName, outdated: AbortSignal): Promise<ReconcileResult> {
    const { catalogObjects, fleet, dependencies } = this.options;
    const track = dependencies.begin(`AddonCatalog ${keyOf(name)}`, () => this.changed(name));
    const catalog = catalogObjects.get(name);
    if (!isLive(catalog) || !passesWatchFilter(fleet.share, catalog)) {
      this.lastFetches.delete(keyOf(name));
      return {};
    }
    if (isAnnotated(catalog, Annotation.paused)) {
      await this.report(catalog, { outcome: 'paused' });
      return {};
    }
    const problem = (await this.refresh(catalog, track, outdated)) ?? (await this.findFluxFailure(catalog, track));
    await this.report(catalog, { outcome: 'refreshed', problem });
    const intervalMs = Math.max(durationMs(catalog.spec.interval ?? '5m'), MIN_INTERVAL_MS);
    return problem?.retry ? { maxBackoff: Math.min(intervalMs, MAX_RETRY_MS) } : { resyncAfter: jitter(intervalMs) };
  }

  /** Why the catalog's Flux source has only an old artifact, if it has. */
  private async findFluxFailure({ metadata, spec }: AddonCatalog, track: Track): Promise<Problem | undefined> {
    if (!spec.sourceRef) return undefined;
    const head = await this.options.repositories.headOf(metadata.namespace, spec.sourceRef, track);
    return isProblem(head) ? head : head.fetchFailure;
  }

  private async report(catalog: AddonCatalog, report: CatalogReport): Promise<void> {
    const { catalogs, clock } = this.options;
    const inUse = await catalogs.inUse(catalog);
    const status = buildCatalogStatus(catalog, report, inUse, this.lastFetchOf(catalog), stampFor(catalog, clock()));
    await this.writer.updateStatus(catalog, status);
  }

  /** Resolves to why the ref's commit is not the one in use, if it is not. */
  private async refresh(catalog: AddonCatalog, track: Track, outdated: AbortSignal): Promise<Problem | undefined> {
    const { fleet, catalogs, clock } = this.options;
    const refetchAfter = refetchAfterFor(catalog, fleet.sets.all());
    const last = this.lastFetchOf(catalog);
    const copies = [last, await catalogs.inUse(catalog)];
    const mustRefetch = copies.some((copy) => copy && isDoubted(copy.fetchedAt, refetchAfter));
    const checkout = await this.fetch(catalog, mustRefetch ? undefined : last, track, outdated);
    if (isProblem(checkout)) return checkout;
    // The tip has not moved, so the last fetch has come back.
    if (!('tree' in checkout)) return checkout.problem;
    const { tip, commit } = checkout;
    const before = last ?? { commit: catalog.status?.latestCommit, fetchedAt: catalog.status?.fetchedAt };
    const fetchedAt = stampCommit(commit, before, refetchAfter, clock());
    const problem = await this.use(catalog, checkout, fetchedAt, refetchAfter);
    // After a failure that may pass, the same tip is fetched again.
    this.lastFetches.set(keyOf(catalog.metadata), {
      source: digestSource(catalog),
      tip: problem?.retry ? '' : tip,
      commit,
      fetchedAt,
      problem,
    });
    return problem;
  }

  private lastFetchOf(catalog: AddonCatalog): LastFetch | undefined {
    const last = this.lastFetches.get(keyOf(catalog.metadata));
    return last?.source === digestSource(catalog) ? last : undefined;
  }

  /** Resolves to `known` if the repository's tip is still that one. */
  private async fetch(
    { metadata: { namespace }, spec }: AddonCatalog,
    known: LastFetch | undefined,
    track: Track,
    outdated: AbortSignal,
  ): Promise<Checkout | LastFetch | Problem> {
    const { objects, repositories, git } = this.options;
    const { git: source, sourceRef } = spec;
    if (source) {
      const login = await readAccess(objects, namespace, source.secretRef, track);
      if (isProblem(login)) return login;
      const work = (): ReturnType<typeof this.fetch> =>
        fetchCommit(git, source, login.access, wantedForCatalog(source.path), known);
      return this.fetches.run({ namespace, host: hostOf(source.url) }, work, outdated);
    }
    if (!sourceRef) throw new Error('a catalog has git or a sourceRef');
    const head = await repositories.headOf(namespace, sourceRef, track);
    if (isProblem(head)) return head;
    const tip = `${head.revision} ${head.id}`;
    if (known?.tip === tip) return known;
    const tree = await head.open();
    return isProblem(tree) ? tree : { commit: head.revision, tip, tree };
  }

  /** Starts to use the commit, if it is valid. */
  private async use(
    catalog: AddonCatalog,
    { commit, tree }: Checkout,
    fetchedAt: number,
    refetchAfter: number | undefined,
  ): Promise<Problem | undefined> {
    const { catalogs, git } = this.options;
    const path = catalogPathOf(catalog);
    const inUse = await catalogs.inUse(catalog);
    // One revision of a Flux source can have other files, as after a change to its `ignore`.
    const isSame = inUse?.commit === commit && inUse.path === path && catalog.spec.git !== undefined;
    if (isSame && !isDoubted(inUse.fetchedAt, refetchAfter)) return undefined;
    const files = await readCatalogFiles(git, tree, path);
    const problem = isProblem(files) ? files : await catalogs.offer(catalog, { commit, path, files, fetchedAt });
    if (!problem) return undefined;
    const message = `Commit ${shortRevision(commit)}: ${problem.message}`;
    return problem.retry
      ? { ...newProblem('FetchFailed', message), retry: 'backoff' }
      : newProblem('InvalidCatalog', message);
  }
}

function digestSource({ metadata, spec }: AddonCatalog): string {
  return digestOf([metadata.uid, { ...spec, interval: undefined }]);
}
