import type { AddonCatalog, CatalogStatus } from '../../api/catalog.js';
import { conditionsOf, NOT_PAUSED, pausedVerdicts, stampFor, type ConditionState } from '../../api/conditions.js';
import { durationMs } from '../../api/duration.js';
import { digestOf } from '../../api/json.js';
import { Annotation } from '../../api/names.js';
import { isAnnotated, isLive, keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { count, isProblem, shorten, type Problem } from '../../api/reasons.js';
import { hostOf } from '../../api/urls.js';
import { passesFilter, type ShardFilter } from '../../fleet/shard-filter.js';
import type { Informer } from '../../kube/informer.js';
import { onlyStatusChanged } from '../../kube/store.js';
import { hideValues } from '../../render/redact.js';
import { jitter } from '../../runtime/backoff.js';
import type { Dependencies, Track } from '../../runtime/dependencies.js';
import { FairSlots } from '../../runtime/fair-slots.js';
import type { Log } from '../../runtime/log.js';
import { ProgramError } from '../../runtime/program.js';
import type { Result } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { Catalogs, InUse } from '../../sources/catalogs.js';
import type { DataObjects } from '../../sources/data-objects.js';
import { fetchCatalog, type GitOptions } from '../../sources/git.js';
import { readAccess, secretsOf } from '../../sources/remote-access.js';
import type { ObjectClient } from '../object-client.js';

export interface CatalogReconcilerOptions {
  cache: Informer<AddonCatalog>;
  writer: ObjectClient<AddonCatalog>;
  catalogs: Catalogs;
  objects: DataObjects;
  git: GitOptions;
  share: ShardFilter;
  dependencies: Dependencies;
  log: Log;
}

/** The verdict on the commit that was last looked at, so that it is not fetched again. */
interface Looked {
  source: string;
  tip: string;
  problem?: Problem;
}

const CONCURRENCY = 4;
const MIN_INTERVAL_MS = 1000;
const MAX_RETRY_MS = 60_000;
const MAX_CAUSE = 1000;

/** Follows each AddonCatalog's ref, and puts each good commit to use. */
export class CatalogReconciler {
  readonly queue: WorkQueue<NamespacedName>;
  private readonly looked = new Map<string, Looked>();
  /** The queue does not count a pass that waits for Git, so it does not bound the processes. */
  private readonly fetches = new FairSlots(CONCURRENCY);
  private readonly passes = new Map<string, AbortController>();

  constructor(private readonly parts: CatalogReconcilerOptions) {
    const reconcile = (name: NamespacedName): Promise<Result> => this.pass(name);
    this.queue = new WorkQueue({ name: 'catalog', keyOf, reconcile, concurrency: CONCURRENCY, log: parts.log });
    parts.cache.onChange((change) => onlyStatusChanged(change) || this.changed(nameOf(change.object)));
  }

  /** A catalog that waits in line for a silent server may just have been given another address. */
  private changed(name: NamespacedName): void {
    // In this order, since adding may start the next pass at once.
    this.passes.get(keyOf(name))?.abort();
    this.queue.add(name, 'the catalog or its Secret changed');
  }

  private async pass(name: NamespacedName): Promise<Result> {
    const outdated = new AbortController();
    this.passes.set(keyOf(name), outdated);
    try {
      return await this.reconcile(name, outdated.signal);
    } catch (error) {
      if (error === outdated.signal.reason) return {};
      throw error;
    } finally {
      this.passes.delete(keyOf(name));
    }
  }

  private async reconcile(name: NamespacedName, outdated: AbortSignal): Promise<Result> {
    const { cache, writer, catalogs, dependencies } = this.parts;
    const track = dependencies.begin(`AddonCatalog ${keyOf(name)}`, () => this.changed(name));
    const catalog = cache.get(name);
    if (!isLive(catalog) || !passesFilter(this.parts.share, catalog)) {
      this.looked.delete(keyOf(name));
      return {};
    }
    const paused = isAnnotated(catalog, Annotation.paused);
    const problem = paused ? undefined : await this.refresh(catalog, track, outdated);
    const inUse = await catalogs.inUse(catalog);
    const pause = `AddonCatalog ${name.name} has the annotation ${Annotation.paused}`;
    const verdicts = paused
      ? pausedVerdicts(catalog.status?.conditions, ['Ready'], pause)
      : { Ready: verdictOn(inUse, problem), Paused: NOT_PAUSED };
    await writer.updateStatus(catalog, statusOf(catalog, inUse, verdicts));
    if (paused) return {};
    const intervalMs = Math.max(durationMs(catalog.spec.interval ?? '5m'), MIN_INTERVAL_MS);
    return problem?.retry ? { maxBackoff: Math.min(intervalMs, MAX_RETRY_MS) } : { resyncAfter: jitter(intervalMs) };
  }

  /** Resolves to why the ref's commit is not the one in use, if it is not. */
  private async refresh(catalog: AddonCatalog, track: Track, outdated: AbortSignal): Promise<Problem | undefined> {
    const { catalogs, objects, git } = this.parts;
    const { metadata, spec } = catalog;
    const found = await readAccess(objects, metadata.namespace, spec.git.secretRef, track);
    if (isProblem(found)) return found;
    const source = digestOf([metadata.uid, spec.git]);
    const before = this.looked.get(keyOf(metadata));
    const knownTip = before?.source === source ? before.tip : undefined;
    const party = { namespace: metadata.namespace, host: hostOf(spec.git.url) };
    const fetching = this.fetches.run(party, () => fetchCatalog(git, spec.git, found.access, knownTip), outdated);
    const checkout = await fetching.catch((error: unknown): Problem => {
      if (!(error instanceof ProgramError)) throw error;
      const cause = shorten(explained(hideValues(error.message, secretsOf(found.access))), MAX_CAUSE);
      return { reason: 'FetchFailed', message: `${spec.git.url} cannot be fetched: ${cause}`, retry: 'backoff' };
    });
    if (!checkout || isProblem(checkout)) return checkout ?? before?.problem;
    const { commit, tip, files } = checkout;
    const { path = '' } = spec.git;
    const inUse = await catalogs.inUse(catalog);
    const isInUse = inUse?.commit === commit && inUse.path === path;
    const fault = isInUse
      ? undefined
      : typeof files === 'string'
        ? { message: files, retry: undefined }
        : await catalogs.offer(catalog, { commit, path, files });
    if (fault?.retry) {
      return { reason: 'FetchFailed', message: `Commit ${short(commit)}: ${fault.message}`, retry: 'backoff' };
    }
    const problem: Problem | undefined = fault
      ? { reason: 'InvalidCatalog', message: `Commit ${short(commit)}: ${fault.message}` }
      : undefined;
    this.looked.set(keyOf(metadata), { source, tip, problem });
    return problem;
  }
}

/** Git speaks of its prompt where a user needs to hear of credentials. */
function explained(said: string): string {
  return said.includes('terminal prompts disabled') ? 'it needs a secretRef with a username and a password' : said;
}

function verdictOn(inUse: InUse | undefined, problem: Problem | undefined): ConditionState {
  if (problem) {
    const fallback = inUse
      ? `${problem.message.endsWith('.') ? '' : '.'} Commit ${short(inUse.commit)} stays in use`
      : '';
    return { status: 'False', reason: problem.reason, message: problem.message + fallback };
  }
  const message = `${count(inUse?.addons.size ?? 0, 'add-on')} at commit ${short(inUse?.commit ?? '')}`;
  return { status: 'True', reason: 'Fetched', message };
}

function statusOf(
  catalog: AddonCatalog,
  inUse: InUse | undefined,
  verdicts: Record<string, ConditionState | undefined>,
): CatalogStatus {
  const moment = stampFor(catalog);
  return {
    observedGeneration: moment.generation,
    commit: inUse?.commit,
    addons: inUse && [...inUse.addons].map(([name, all]) => ({ name, versions: all.map(({ version }) => version) })),
    conditions: conditionsOf(catalog.status?.conditions, verdicts, moment),
  };
}

function short(commit: string): string {
  return commit.slice(0, 7);
}
