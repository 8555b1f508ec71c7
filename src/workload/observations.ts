// What one set's reconciles remember of its objects on one cluster.
import type { CustomCheck } from '../api/health-checks.js';
import type { HealthResult } from '../health/checks.js';
import type { Clock } from '../runtime/timings.js';
import { ManagedWatch } from './managed-watch.js';

export interface Drift {
  /** `unmarked`: the content is right, but the object has another UID or lacks the set's field manager. */
  kind: 'deleted' | 'deleting' | 'changed' | 'unmarked' | 'unknown';
  /** It follows the object's name in a message. */
  description: string;
  /** The live object's UID. */
  uid?: string;
  /** Another set has fields in the live object. */
  isShared?: boolean;
  /** The set has written the object since the inventory was stored. */
  isNewer?: boolean;
}

export interface DriftObservation {
  /** The `stateOf` the object when it was checked. */
  state: string;
  drift?: Drift;
  /** For the inventory, of an object in which a dry run found no drift. */
  fields?: string;
  writtenAt?: string;
}

/** The history of one object's repairs. Times are in milliseconds. */
export interface DriftBackoff {
  /** How many repairs in a row were undone. */
  strikes: number;
  repairedAt: number;
  /** The last drift, in words, and the longest that one of those repairs lasted. */
  change: string;
  lastedMs: number;
  /** When the drift that is there now may be repaired. */
  due?: number;
}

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

  forgetAllBut(keys: ReadonlySet<string>): void {
    for (const known of [this.drift, this.health, this.values, this.backoffs]) {
      for (const key of known.keys()) if (!keys.has(key)) known.delete(key);
    }
  }
}
