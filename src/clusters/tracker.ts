import type { Limits } from '../api/limits.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { FleetBudget } from '../kube/budget.js';
import { REDIAL_MS } from '../kube/channel.js';
import { Slots } from '../runtime/slots.js';
import { ClusterAccessor, type AccessorOptions, type ConnectionState } from './accessor.js';
import { clusterOfSecret } from './kubeconfig.js';

/** One connection per Cluster, for as long as anyone uses it. */
export class ClusterTracker {
  private readonly accessors = new Map<string, ClusterAccessor>();
  private readonly options: AccessorOptions;
  private stopped = false;

  constructor(options: Omit<AccessorOptions, 'dials' | 'budget'> & { limits: Limits }) {
    this.options = { ...options, dials: new DialLimiter(), budget: new FleetBudget(options.limits) };
    options.secrets.versions.onChange(({ object }) => {
      const cluster = clusterOfSecret(object.metadata);
      if (cluster) this.accessors.get(keyOf(cluster))?.secretChanged();
    });
  }

  /** Returns the current state without waiting. `onChange` is called for each later one, until `release`. */
  use(
    cluster: NamespacedName,
    user: string,
    priority: number,
    onChange: (state: ConnectionState) => void,
  ): ConnectionState {
    if (this.stopped) return { phase: 'connecting' };
    const accessor = this.accessors.get(keyOf(cluster)) ?? new ClusterAccessor(cluster, this.options, priority);
    this.accessors.set(keyOf(cluster), accessor);
    accessor.raisePriority(priority);
    accessor.listeners.set(user, onChange);
    return accessor.state;
  }

  release(cluster: NamespacedName, user: string): void {
    const listeners = this.accessors.get(keyOf(cluster))?.listeners;
    if (listeners?.delete(user) && listeners.size === 0) this.drop(cluster);
  }

  /** Closes the connection even if it has users, which fails the requests that they have under way. */
  drop(cluster: NamespacedName): void {
    this.accessors.get(keyOf(cluster))?.stop();
    this.accessors.delete(keyOf(cluster));
  }

  nudge(cluster: NamespacedName): void {
    this.accessors.get(keyOf(cluster))?.nudge();
  }

  phases(): ConnectionState['phase'][] {
    return [...this.accessors.values()].map(({ state }) => state.phase);
  }

  stop(): void {
    this.stopped = true;
    for (const accessor of this.accessors.values()) accessor.stop();
    this.accessors.clear();
  }
}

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
