import { LRUCache } from 'lru-cache';
import { chartKey } from '../../api/chart.js';
import { normal, warning } from '../../api/conditions.js';
import { keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { describeEntry, type ResourceSet } from '../../api/set.js';
import { isDoubted } from '../../api/source-marks.js';
import { layerMirrors, listVariants } from '../../api/variants.js';
import {
  chartEntries,
  checkIntervalMs,
  chooseArchive,
  sameArchives,
  type ChartEntry,
} from '../../charts/fetch/refresh.js';
import type { EntryArchive } from '../../charts/fetch/stored.js';
import { findStoredArchive } from '../../charts/source-kind.js';
import { upTo } from '../../lib/cache.js';
import type { Track } from '../../runtime/dependencies.js';
import type { ReconcileContext, ReconcileResult } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import { versionsOfEntry } from '../../sources/catalog/extra-versions.js';
import { reachableVersions } from '../../sources/catalog/versions.js';
import type { ManagerParts } from '../context.js';
import { concernsSources, shouldFetchSources } from './refetches.js';

const CONCURRENCY = 8;
const MAX_RETRY_MS = 60_000;

type SetArchivesOptions = ManagerParts<
  'fleet' | 'catalogs' | 'charts' | 'storedCharts' | 'events' | 'dependencies' | 'clock' | 'log'
>;

type RefreshedChart =
  /** `dueAt` is when to ask the repository again. */
  | { outcome: 'current'; archive: EntryArchive; dueAt: number }
  /** The repository has failed. The entry's stored archive, if it has one, stays in use. */
  | { outcome: 'failed'; archive: EntryArchive | undefined };

/** Stores the archives of each set's charts, its add-ons' included, and looks for new versions in their ranges. */
export class SetArchives {
  readonly queue: WorkQueue<NamespacedName>;
  /** By the set's UID, the entry and its chart: when its repository last answered, and the failure that was last reported. */
  private readonly checks = new LRUCache<string, { at: number; failure?: string }>(upTo(100_000));

  constructor(private readonly options: SetArchivesOptions) {
    const { fleet, dependencies, log } = options;
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'archive', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    fleet.sets.onChange((change) => {
      if (concernsSources(change)) this.queue.add(nameOf(change.object), 'the set changed');
    });
  }

  private async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<ReconcileResult> {
    const { fleet, storedCharts, clock } = this.options;
    const set = fleet.sets.get(name);
    if (!set || !shouldFetchSources(fleet.share, set)) return {};
    const addons = await this.findAddonCharts(set, track);
    const entries = [...chartEntries(set), ...addons.charts];
    if (entries.length === 0 && !storedCharts.exists(set)) return {};
    const stored = await storedCharts.read(set, track);
    if (isProblem(stored) && stored.isNewer) return {};

    const before = isProblem(stored) ? [] : stored;
    const results = await Promise.all(entries.map((entry) => this.refresh(set, entry, before, track)));
    const refreshed = results.map(({ archive }) => archive).filter((archive) => archive !== undefined);
    // An entry whose version was mistyped gets its archive back when that is undone, also while the repository is down.
    const unfetched = entries.filter(({ isAddon }, index) => !isAddon && !results[index]?.archive);
    const inDoubt = [...addons.unreadable, ...unfetched.map(({ entry }) => entry)];
    const isReplaced = (old: EntryArchive): boolean =>
      refreshed.some(({ entry, asked }) => entry === old.entry && asked === old.asked);
    const after = [...refreshed, ...before.filter((old) => inDoubt.includes(old.entry) && !isReplaced(old))];
    if (!sameArchives(before, after)) await storedCharts.write(set, after);
    return scheduleChecks(results, clock());
  }

  /**
   * The charts that some cluster can get from the set's add-ons. They are stored under a name such as `Addon cilium`, which
   * no HelmChart can have. `unreadable` has those names for the add-ons whose catalog cannot say.
   */
  private async findAddonCharts(
    set: ResourceSet,
    track: Track,
  ): Promise<{ charts: ChartEntry[]; unreadable: string[] }> {
    const charts = new Map<string, ChartEntry>();
    const unreadable: string[] = [];
    for (const { entry: addon } of listVariants(set.spec)) {
      if (addon.kind !== 'Addon') continue;
      const entry = describeEntry(addon);
      const catalog = await this.options.catalogs.read(set.metadata.namespace, addon, track);
      const versions = isProblem(catalog) ? catalog : versionsOfEntry(catalog, addon);
      if (isProblem(versions)) {
        unreadable.push(entry);
        continue;
      }
      const refs = reachableVersions(versions).flatMap(({ chart }) => chart?.ref ?? []);
      for (const ref of refs) charts.set(`${entry} ${chartKey(ref)}`, { entry, ref, isAddon: true });
    }
    return { charts: [...charts.values()], unreadable };
  }

  /** Asks an entry's repository for its chart, if that is due. */
  private async refresh(
    set: ResourceSet,
    { entry, ref, isAddon }: ChartEntry,
    stored: EntryArchive[],
    track: Track,
  ): Promise<RefreshedChart> {
    const { charts, events, clock } = this.options;
    const refetchAfter = set.status?.refetchAfter;
    const key = `${set.metadata.uid} ${entry} ${chartKey(ref)}`;
    const current = findStoredArchive(stored, entry, ref);
    // An add-on names an exact version, so its chart is not asked for again, not even after a restart.
    if (isAddon && current) return { outcome: 'current', archive: current, dueAt: Infinity };
    const intervalMs = checkIntervalMs(ref);
    const { at = 0, failure } = this.checks.get(key) ?? {};
    if (current && clock() < at + intervalMs && !isDoubted(current.fetchedAt, refetchAfter))
      return { outcome: 'current', archive: current, dueAt: Math.max(at + intervalMs, clock() + 50) };

    const place = isAddon ? entry : `HelmChart ${entry}`;
    const asker = { set: set.metadata, place, mirrors: layerMirrors(set.spec), track };
    const chart = await charts.get(ref, asker, current !== undefined);
    if (isProblem(chart)) {
      // With nothing stored, the set's own status has the failure.
      if (current && chart.message !== failure)
        events.record(set, warning('FetchFailed', `${chart.message}. Version ${current.version} stays in use`));
      this.checks.set(key, { at, failure: chart.message });
      return { outcome: 'failed', archive: current };
    }
    this.checks.set(key, { at: clock() });
    const archive = chooseArchive({ entry, ref }, current, chart, refetchAfter, clock());
    if (current && archive.digest !== current.digest) {
      const message = `HelmChart ${entry}: ${ref.name} ${chart.version} replaces ${current.version}`;
      events.record(set, normal('NewChartVersion', message));
    }
    return { outcome: 'current', archive, dueAt: clock() + intervalMs };
  }
}

function scheduleChecks(results: RefreshedChart[], now: number): ReconcileResult {
  const dueTimes = results.filter((result) => result.outcome === 'current').map(({ dueAt }) => dueAt);
  const next = Math.min(...dueTimes.filter((time) => time > now));
  const hasFailed = results.some(({ outcome }) => outcome === 'failed');
  return { requeueAfter: next === Infinity ? undefined : next - now, maxBackoff: hasFailed ? MAX_RETRY_MS : undefined };
}
