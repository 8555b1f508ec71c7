import type { AddonCatalog } from '../../api/catalog.js';
import { conditionsOf, NOT_PAUSED, pausedVerdicts, type ConditionState } from '../../api/conditions.js';
import { durationMs } from '../../api/duration.js';
import { digestOf } from '../../api/json.js';
import { Annotation } from '../../api/names.js';
import { isAnnotated, isLive, keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { count, isProblem, type Problem } from '../../api/reasons.js';
import { hostOf } from '../../api/urls.js';
import { passesFilter } from '../../fleet/shard-filter.js';
import { onlyStatusChanged } from '../../kube/store.js';
import { jitter } from '../../runtime/backoff.js';
import type { Track } from '../../runtime/dependencies.js';
import { DOWNLOAD_RULES, FairSlots } from '../../runtime/fair-slots.js';
import type { Result } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { InUse } from '../../sources/catalogs.js';
import { fetchCatalog, type Checkout } from '../../sources/git.js';
import { readAccess } from '../../sources/remote-access.js';
import type { Needs } from '../context.js';
import { stampFor, type ObjectClient } from '../object-client.js';

type Options = Needs<'catalogObjects' | 'catalogs' | 'objects' | 'git' | 'fleet' | 'dependencies' | 'log'>;

/** The result for the commit that was fetched last, so that it is not fetched again. */
interface LastFetch {
  source: string;
  tip: string;
  problem?: Problem;
}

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
    private readonly options: Options,
    private readonly writer: ObjectClient<AddonCatalog>,
  ) {
    const reconcile = (name: NamespacedName): Promise<Result> => this.reconcileUntilChanged(name);
    this.queue = new WorkQueue({ name: 'catalog', keyOf, reconcile, concurrency: CONCURRENCY, log: options.log });
    options.catalogObjects.onChange((change) => onlyStatusChanged(change) || this.changed(nameOf(change.object)));
  }

  /** Cancels a wait for a download slot, since the change may have replaced the URL of a silent server. */
  private changed(name: NamespacedName): void {
    // Abort first, since `add` may start the next reconcile at once.
    this.running.get(keyOf(name))?.abort();
    this.queue.add(name, 'the catalog or its Secret changed');
  }

  private async reconcileUntilChanged(name: NamespacedName): Promise<Result> {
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

  private async reconcile(name: NamespacedName, outdated: AbortSignal): Promise<Result> {
    const { catalogObjects, fleet, catalogs, dependencies } = this.options;
    const track = dependencies.begin(`AddonCatalog ${keyOf(name)}`, () => this.changed(name));
    const catalog = catalogObjects.get(name);
    if (!isLive(catalog) || !passesFilter(fleet.share, catalog)) {
      this.lastFetches.delete(keyOf(name));
      return {};
    }
    const paused = isAnnotated(catalog, Annotation.paused);
    const problem = paused ? undefined : await this.refresh(catalog, track, outdated);
    const inUse = await catalogs.inUse(catalog);
    const pause = `AddonCatalog ${name.name} has the annotation ${Annotation.paused}`;
    const conditions = paused
      ? pausedVerdicts(catalog.status?.conditions, ['Ready'], pause)
      : { Ready: readyCondition(inUse, problem), Paused: NOT_PAUSED };
    await this.writer.updateStatus(catalog, {
      observedGeneration: catalog.metadata.generation,
      commit: inUse?.commit,
      addons: inUse && [...inUse.addons].map(([name, all]) => ({ name, versions: all.map(({ version }) => version) })),
      conditions: conditionsOf(catalog.status?.conditions, conditions, stampFor(catalog)),
    });
    if (paused) return {};
    const intervalMs = Math.max(durationMs(catalog.spec.interval ?? '5m'), MIN_INTERVAL_MS);
    return problem?.retry ? { maxBackoff: Math.min(intervalMs, MAX_RETRY_MS) } : { resyncAfter: jitter(intervalMs) };
  }

  /** Resolves to why the ref's commit is not the one in use, if it is not. */
  private async refresh(catalog: AddonCatalog, track: Track, outdated: AbortSignal): Promise<Problem | undefined> {
    const { objects, git } = this.options;
    const { metadata, spec } = catalog;
    const found = await readAccess(objects, metadata.namespace, spec.git.secretRef, track);
    if (isProblem(found)) return found;
    const source = digestOf([metadata.uid, spec.git]);
    const before = this.lastFetches.get(keyOf(metadata));
    const known = before?.source === source ? before : undefined;
    const download = { namespace: metadata.namespace, host: hostOf(spec.git.url) };
    const checkout = await this.fetches.run(download, () => fetchCatalog(git, spec.git, found.access, known), outdated);
    if (isProblem(checkout)) return checkout;
    if (!('files' in checkout)) return checkout.problem;
    const problem = await this.use(catalog, checkout);
    if (!problem?.retry) this.lastFetches.set(keyOf(metadata), { source, tip: checkout.tip, problem });
    return problem;
  }

  private async use(catalog: AddonCatalog, { commit, files }: Checkout): Promise<Problem | undefined> {
    const { catalogs } = this.options;
    const { path = '' } = catalog.spec.git;
    const inUse = await catalogs.inUse(catalog);
    if (inUse?.commit === commit && inUse.path === path) return undefined;
    const problem = isProblem(files) ? files : await catalogs.offer(catalog, { commit, path, files });
    if (!problem) return undefined;
    const message = `Commit ${short(commit)}: ${problem.message}`;
    return problem.retry ? { reason: 'FetchFailed', message, retry: 'backoff' } : { reason: 'InvalidCatalog', message };
  }
}

function readyCondition(inUse: InUse | undefined, problem: Problem | undefined): ConditionState {
  if (problem) {
    const stop = problem.message.endsWith('.') ? '' : '.';
    const fallback = inUse ? `${stop} Commit ${short(inUse.commit)} stays in use` : '';
    return { status: 'False', reason: problem.reason, message: problem.message + fallback };
  }
  const message = `${count(inUse?.addons.size ?? 0, 'add-on')} at commit ${short(inUse?.commit ?? '')}`;
  return { status: 'True', reason: 'Fetched', message };
}

function short(commit: string): string {
  return commit.slice(0, 7);
}
