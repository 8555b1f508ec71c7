import { LRUCache } from 'lru-cache';
import { chartKey, isExactVersion, type ChartRef } from '../../api/chart.js';
import { normal, warning } from '../../api/conditions.js';
import { durationMs } from '../../api/duration.js';
import { isLive, keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { entriesOf, type ResourceSet } from '../../api/set.js';
import { answeredAt, isDoubted, isLowerVersion } from '../../api/source-marks.js';
import type { Archive } from '../../charts/fetch/archive.js';
import type { EntryArchive } from '../../charts/fetch/stored.js';
import { storedFor } from '../../charts/source-kind.js';
import { pauseOf } from '../../fleet/pauses.js';
import { passesFilter } from '../../fleet/shard-filter.js';
import { upTo } from '../../lib/cache.js';
import { sameJson } from '../../lib/json.js';
import type { Track } from '../../runtime/dependencies.js';
import type { ReconcileContext, Result } from '../../runtime/reconcile.js';
import { WorkQueue } from '../../runtime/work-queue.js';
import type { Needs } from '../context.js';
import { concernsSources } from './refetches.js';

const CONCURRENCY = 8;
const MIN_INTERVAL_MS = 1000;
const MAX_RETRY_MS = 60_000;

type Options = Needs<'fleet' | 'charts' | 'storedCharts' | 'events' | 'dependencies' | 'clock' | 'log'>;

/** Stores the archives of each set's HelmChart entries, and looks for new versions in their ranges. */
export class SetCharts {
  readonly queue: WorkQueue<NamespacedName>;
  /** By the set's UID and the entry: when its repository last answered, and the failure that was last reported. */
  private readonly checks = new LRUCache<string, { at: number; failure?: string }>(upTo(100_000));

  constructor(private readonly options: Options) {
    const { fleet, dependencies, log } = options;
    const reconcile = this.reconcile.bind(this);
    this.queue = new WorkQueue({ name: 'archive', keyOf, reconcile, concurrency: CONCURRENCY, dependencies, log });
    fleet.sets.onChange(
      (change) => concernsSources(change) && this.queue.add(nameOf(change.object), 'the set changed'),
    );
  }

  private async reconcile(name: NamespacedName, { track }: ReconcileContext): Promise<Result> {
    const { fleet, storedCharts, clock } = this.options;
    const set = fleet.sets.get(name);
    if (!isLive(set) || !passesFilter(fleet.share, set) || pauseOf({ set })) return {};
    const entries = entriesOf(set.spec).flatMap(({ name: entry, chart }) => (chart ? { entry, chart } : []));
    if (entries.length === 0 && !storedCharts.exists(set)) return {};
    const stored = await storedCharts.read(set, track);
    if (isProblem(stored) && stored.isNewer) return {};
    const before = isProblem(stored) ? [] : stored;
    const results = await Promise.all(
      entries.map(({ entry, chart }) => this.refresh(set, entry, chart, before, track)),
    );
    const after = results.flatMap(({ archive }) => archive ?? []);
    const summary = (all: EntryArchive[]): unknown[] =>
      all.map(({ entry, asked, digest, fetchedAt, loweredTo }) => ({ entry, asked, digest, fetchedAt, loweredTo }));
    if (!sameJson(summary(before), summary(after))) await storedCharts.write(set, after);
    const due = Math.min(...results.map(({ dueAt }) => dueAt).filter((time) => time > clock()));
    const maxBackoff = results.some(({ failed }) => failed) ? MAX_RETRY_MS : undefined;
    return { requeueAfter: due === Infinity ? undefined : due - clock(), maxBackoff };
  }

  /** The archive to keep for an entry. If its repository fails, that is the one which it had. */
  private async refresh(
    set: ResourceSet,
    entry: string,
    ref: ChartRef,
    all: EntryArchive[],
    track: Track,
  ): Promise<{ archive?: EntryArchive; dueAt: number; failed?: true }> {
    const { charts, events, clock } = this.options;
    const key = `${set.metadata.uid} ${entry}`;
    const current = storedFor(all, entry, ref);
    const interval = ref.interval ?? (isExactVersion(ref.version) ? undefined : '1h');
    const intervalMs = interval ? Math.max(durationMs(interval), MIN_INTERVAL_MS) : Infinity;
    const { at = 0, failure } = this.checks.get(key) ?? {};
    if (current && clock() < at + intervalMs && !isDoubted(current.fetchedAt, set.status?.refetchAfter))
      return { archive: current, dueAt: Math.max(at + intervalMs, clock() + 50) };
    const chart = await charts.get(
      ref,
      { set: set.metadata, place: `HelmChart ${entry}`, track },
      current !== undefined,
    );
    if (!isProblem(chart)) {
      this.checks.set(key, { at: clock() });
      return { archive: this.afterAnswer(set, entry, ref, current, chart), dueAt: clock() + intervalMs };
    }
    // With nothing stored, the set's own status has the failure.
    if (current && chart.message !== failure)
      events.record(set, warning('FetchFailed', `${chart.message}. Version ${current.version} stays in use`));
    this.checks.set(key, { at, failure: chart.message });
    return { archive: all.find((one) => one.entry === entry), dueAt: Infinity, failed: true };
  }

  /** The archive to keep now that the repository has sent `chart`. A range never moves down by itself. */
  private afterAnswer(
    set: ResourceSet,
    entry: string,
    ref: ChartRef,
    current: EntryArchive | undefined,
    chart: Archive,
  ): EntryArchive {
    const { events, clock } = this.options;
    const { refetchAfter } = set.status ?? {};
    const now = answeredAt(clock(), current?.fetchedAt, refetchAfter);
    const fetched = { ...chart, entry, asked: chartKey(ref), fetchedAt: now };
    if (!current) return fetched;
    const kept = { ...current, fetchedAt: isDoubted(current.fetchedAt, refetchAfter) ? now : current.fetchedAt };
    if (current.digest === chart.digest) return { ...kept, loweredTo: undefined };
    if (isLowerVersion(chart.version, current.version)) return { ...kept, loweredTo: chart.version };
    const message = `HelmChart ${entry}: ${ref.name} ${chart.version} replaces ${current.version}`;
    events.record(set, normal('NewChartVersion', message));
    return fetched;
  }
}
