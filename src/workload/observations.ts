// What one set's reconciles remember of its objects on one cluster.
import type { CustomCheck } from '../api/health-checks.js';
import type { HealthResult } from '../health/checks.js';
import type { Clock } from '../runtime/timings.js';
import type { ManagedWatch } from './managed-watch.js';

export interface Drift {
  /** `unmarked`: the content is right, but the object has another UID or lacks the set's field manager. */
  kind: 'deleted' | 'deleting' | 'changed' | 'unmarked' | 'unknown';
  /** The words that follow the object's name in a message. */
  description: string;
  /** The live object's UID. */
  uid?: string;
  /** Another set has fields in the live object. */
  isShared?: boolean;
  /** The set has written the object since the inventory was stored. */
  isNewer?: boolean;
}

export interface DriftObservation {
  /** What `digestDriftInputs` gave when the object was checked. */
  state: string;
  drift?: Drift;
  /** If a dry run found no drift, `fields` and `writtenAt` are the values for the inventory to store. */
  fields?: string;
  writtenAt?: string;
}

/** A health result, which is valid for one version of the object, and for the custom check that gave it, if any. */
export interface HealthObservation {
  resourceVersion: string;
  custom?: CustomCheck;
  /** A healthy object has no result. */
  result?: HealthResult;
}

/** The history of one object's repairs. Times are in milliseconds. */
export interface DriftBackoff {
  /** How many repairs in a row were undone. */
  strikes: number;
  repairedAt: number;
  /** The last drift, in words. */
  change: string;
  /** The longest that one of the undone repairs lasted. */
  lastedMs: number;
  /** When the drift that is there now may be repaired. */
  due?: number;
}

/** What one set's reconciles of one cluster remember, by `objectKey`. Losing it costs only reads and time. */
export class ObservationCache {
  readonly drift = new Map<string, DriftObservation>();
  readonly health = new Map<string, HealthObservation>();
  /** The state of the object, and of the stored contents, when its values in use were last compared with those. */
  readonly values = new Map<string, string>();
  readonly backoffs = new Map<string, DriftBackoff>();
  private readonly waits = new Map<string, ReadonlyMap<string, number>>();

  constructor(
    readonly watch: ManagedWatch,
    readonly now: Clock,
  ) {}

  /**
   * Milliseconds since the newest of `keys` was first given for this wait. A key that is not given again is forgotten.
   */
  waited(wait: 'prune' | 'conflict' | 'establish' | 'deletion', keys: readonly string[]): number {
    const now = this.now();
    const since = new Map(keys.map((key) => [key, this.waits.get(wait)?.get(key) ?? now]));
    if (since.size > 0) this.waits.set(wait, since);
    else this.waits.delete(wait);
    return now - Math.max(0, ...since.values());
  }

  forgetAllBut(keys: ReadonlySet<string>): void {
    for (const known of [this.drift, this.health, this.values, this.backoffs]) {
      for (const key of known.keys()) if (!keys.has(key)) known.delete(key);
    }
  }
}
