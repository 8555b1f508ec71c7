import PQueue from 'p-queue';
import type { CustomCheck } from '../api/health-checks.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import type { HealthResult } from '../health/checks.js';
import { WriteCounter } from '../kube/write-counter.js';
import type { Clock } from '../runtime/timings.js';
import type { DriftBackoff } from './drift/backoff.js';
import type { DriftObservation } from './drift/check.js';
import { ManagedWatch } from './managed-watch.js';

/** What one set's reconciles of one cluster remember, by `objectKey`. Losing it costs only reads and time. */
export class ObservationCache {
  readonly drift = new Map<string, DriftObservation>();
  /** A result holds for one version of the object, and for the custom check that gave it, if any. */
  readonly health = new Map<string, { resourceVersion: string; custom?: CustomCheck; result?: HealthResult }>();
  /** The state of the object, and of the stored contents, when its values in use were last compared with those. */
  readonly values = new Map<string, string>();
  readonly backoffs = new Map<string, DriftBackoff>();
  private readonly waits = new Map<string, ReadonlyMap<string, number>>();

  constructor(
    readonly watch: ManagedWatch,
    readonly now: Clock,
  ) {}

  /** Milliseconds since the newest of `keys` was first given for this wait. A key that is not given again is forgotten. */
  waited(wait: 'prune' | 'conflict' | 'establish', keys: readonly string[]): number {
    const now = this.now();
    const since = new Map(keys.map((key) => [key, this.waits.get(wait)?.get(key) ?? now]));
    this.waits.set(wait, since);
    return now - Math.max(0, ...since.values());
  }

  keepOnly(keys: ReadonlySet<string>): void {
    for (const known of [this.drift, this.health, this.values, this.backoffs]) {
      for (const key of known.keys()) if (!keys.has(key)) known.delete(key);
    }
  }
}

/** What the sets on one cluster share, for as long as one connection lasts. */
export class ClusterState {
  readonly watch: ManagedWatch;
  readonly inventoryWrites = new WriteCounter();
  private readonly lock = new PQueue({ concurrency: 1 });
  private readonly caches = new Map<string, ObservationCache>();

  constructor(
    connection: Connection,
    private readonly clock: Clock,
  ) {
    this.watch = new ManagedWatch(connection);
  }

  /** For reading the other sets' inventories and acting on them, which two sets must never do at once. */
  withClusterLock<T>(work: () => Promise<T>): Promise<T> {
    return this.lock.add(work);
  }

  cacheOf(set: NamespacedName): ObservationCache {
    const cache = this.caches.get(keyOf(set)) ?? new ObservationCache(this.watch, this.clock);
    this.caches.set(keyOf(set), cache);
    return cache;
  }

  forget(set: NamespacedName): void {
    this.caches.delete(keyOf(set));
    this.watch.unsubscribe(keyOf(set));
  }
}
