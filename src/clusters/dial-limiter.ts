import { REDIAL_MS } from '../kube/dial.js';
import { Slots } from '../runtime/slots.js';
import type { DialIntervals, DialPolicy } from './accessor.js';

const CONCURRENCY = 50;
const MAX_SLOT_MS = 1000;
const MIN_RETRY_MS = 400;
const PATIENCE = { initialMs: 400, factor: 1.5, samples: 15, forgetMs: 30_000 };

/** What each unconnected cluster adds to the time between two attempts, once there are many. */
const PER_CLUSTER_MS = 20;

/**
 * Limits the fleet's attempts to connect. A handshake costs milliseconds of CPU, so a thousand at once would time each
 * other out, and a few hundred silent clusters would leave no time for the rest.
 */
export class DialLimiter implements DialPolicy {
  /** The clusters that wait for their first attempt. */
  readonly untried = new Set<object>();
  private readonly slots = new Slots(CONCURRENCY, MAX_SLOT_MS, () => this.patienceMs);
  /** The last attempts that succeeded, oldest first. */
  private successes: { at: number; ms: number }[] = [];
  /** What starts each cluster's waiting attempt. */
  private readonly waiting = new Map<object, () => Promise<void>>();
  /** New and old clusters are counted apart, so that those which are long dead do not slow those that are about to come up. */
  private readonly unconnected = { new: new Set<object>(), old: new Set<object>() };

  /**
   * How long an attempt may be silent before another takes its slot. If even those that succeed are slow, the processor or
   * the network is overloaded, and more attempts at once would only time each other out.
   */
  get patienceMs(): number {
    const recent = this.successes.filter(({ at }) => performance.now() - at < PATIENCE.forgetMs);
    const median = recent.map(({ ms }) => ms).sort((a, b) => a - b)[(recent.length - 1) >> 1];
    return median === undefined ? PATIENCE.initialMs : PATIENCE.factor * median;
  }

  succeeded(ms: number): void {
    this.successes = [...this.successes, { at: performance.now(), ms }].slice(-PATIENCE.samples);
  }

  run<T>(cluster: object, priority: number, isRetry: boolean, attempt: () => Promise<T>): Promise<T> {
    if (!isRetry) this.untried.add(cluster);
    return new Promise((resolve, reject) => {
      this.waiting.set(cluster, () => {
        this.untried.delete(cluster);
        return attempt().then(resolve, reject);
      });
      // A retry goes behind the first attempts of the same priority.
      this.prioritize(cluster, priority - Number(isRetry));
    });
  }

  /** Queues the cluster's waiting attempt once more, if it has one. The attempt runs when either place comes up. */
  prioritize(cluster: object, priority: number): void {
    const start = this.waiting.get(cluster);
    if (!start) return;
    const startUnlessStarted = (): Promise<void> | undefined => {
      if (this.waiting.get(cluster) !== start) return undefined;
      this.waiting.delete(cluster);
      return start();
    };
    this.slots.add(startUnlessStarted, priority);
  }

  intervalsFor(cluster: object, isNew: boolean): DialIntervals {
    this.forget(cluster);
    const shared = this.unconnected[isNew ? 'new' : 'old'].add(cluster).size * PER_CLUSTER_MS;
    return { retryMs: Math.max(MIN_RETRY_MS, shared), redialMs: Math.max(REDIAL_MS, 1.5 * shared, this.patienceMs) };
  }

  forget(cluster: object): void {
    for (const clusters of Object.values(this.unconnected)) clusters.delete(cluster);
  }
}
