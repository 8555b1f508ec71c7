import PQueue from 'p-queue';
import { keyOf, type NamespacedName } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import type { Clock } from '../runtime/timings.js';
import { ManagedWatch } from './managed-watch.js';
import { ObservationCache } from './observations.js';

/** What the sets on one cluster share, for as long as one connection lasts. */
export class ClusterState {
  readonly watch: ManagedWatch;
  private readonly lock = new PQueue({ concurrency: 1 });
  private readonly caches = new Map<string, ObservationCache>();

  constructor(
    connection: Connection,
    private readonly clock: Clock,
  ) {
    this.watch = new ManagedWatch(connection, clock);
  }

  /** Runs work that reads the other sets' inventories and acts on them, which two sets must never do at once. */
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
