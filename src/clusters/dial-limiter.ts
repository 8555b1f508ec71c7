import { REDIAL_MS } from '../kube/dial.js';
import { Slots } from '../runtime/slots.js';

const CONCURRENCY = 50;
const MAX_HOLD_MS = 1000;
const MIN_RETRY_MS = 400;

/** What each unconnected cluster adds to the time between two attempts, once there are many. */
const PER_CLUSTER_MS = 20;

/**
 * Limits the fleet's attempts to connect. A handshake costs milliseconds of CPU, so a thousand at once would time each
 * other out, and a few hundred silent clusters would leave no time for the rest.
 */
export class DialLimiter {
  private readonly slots = new Slots(CONCURRENCY, MAX_HOLD_MS);
  /** What starts each cluster's waiting attempt. */
  private readonly waiting = new Map<object, () => Promise<void>>();
  /** Counted apart, so that clusters which are long dead do not slow those that are about to come up. */
  private readonly unconnected = { new: new Set<object>(), old: new Set<object>() };

  run<T>(cluster: object, priority: number, attempt: () => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      this.waiting.set(cluster, () => attempt().then(resolve, reject));
      this.prioritize(cluster, priority);
    });
  }

  /** Queues the cluster's waiting attempt once more, if it has one. It runs when either place comes up. */
  prioritize(cluster: object, priority: number): void {
    const start = this.waiting.get(cluster);
    if (!start) return;
    this.slots.add(
      () => (this.waiting.get(cluster) === start && this.waiting.delete(cluster) ? start() : undefined),
      priority,
    );
  }

  /** Counts a cluster as unconnected, and returns the intervals that it should keep. */
  intervalsFor(cluster: object, isNew: boolean): { retryMs: number; redialMs: number } {
    this.forget(cluster);
    const shared = this.unconnected[isNew ? 'new' : 'old'].add(cluster).size * PER_CLUSTER_MS;
    return { retryMs: Math.max(MIN_RETRY_MS, shared), redialMs: Math.max(REDIAL_MS, 1.5 * shared) };
  }

  forget(cluster: object): void {
    for (const clusters of Object.values(this.unconnected)) clusters.delete(cluster);
  }
}
