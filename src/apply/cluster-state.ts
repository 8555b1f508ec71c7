import PQueue from 'p-queue';
import { keyOf, type NamespacedName } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import type { DriftBackoff } from './drift/backoff.js';
import type { HealthResult } from '../health/checks.js';
import type { DriftVerdict } from './drift/check.js';
import { ManagedWatch } from './managed-watch.js';

/** What one set's passes over one cluster remember, by `objectKey`. Losing it costs reads and time, and nothing else. */
export class ObservationCache {
  readonly drift = new Map<string, DriftVerdict>();
  readonly health = new Map<string, { resourceVersion: string; ailment?: HealthResult }>();
  readonly fights = new Map<string, DriftBackoff>();
  private readonly waits = new Map<string, ReadonlyMap<string, number>>();

  /** Milliseconds since the newest of `subjects` joined this wait. Whatever is not named again leaves it. */
  waited(wait: 'prune' | 'conflict', subjects: readonly string[]): number {
    const now = Date.now();
    const since = new Map(subjects.map((subject) => [subject, this.waits.get(wait)?.get(subject) ?? now]));
    this.waits.set(wait, since);
    return now - Math.max(0, ...since.values());
  }

  keepOnly(keys: ReadonlySet<string>): void {
    for (const known of [this.drift, this.health, this.fights]) {
      for (const key of known.keys()) if (!keys.has(key)) known.delete(key);
    }
  }
}

/** What the sets on one cluster share, for as long as one connection lasts. */
export class ClusterState {
  readonly watch: ManagedWatch;
  private readonly turns = new PQueue({ concurrency: 1 });
  private readonly memories = new Map<string, ObservationCache>();

  constructor(readonly connection: Connection) {
    this.watch = new ManagedWatch(connection);
  }

  /** For reading the other sets' inventories and acting on them, so that two sets never do that at once. */
  inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.turns.add(work);
  }

  memoryOf(set: NamespacedName): ObservationCache {
    const memory = this.memories.get(keyOf(set)) ?? new ObservationCache();
    this.memories.set(keyOf(set), memory);
    return memory;
  }

  leave(set: NamespacedName): void {
    this.memories.delete(keyOf(set));
    this.watch.leave(keyOf(set));
  }
}
