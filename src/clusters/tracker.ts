import type { Limits } from '../api/limits.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { FleetBudget } from '../kube/budget.js';
import { ClusterAccessor, type AccessorOptions, type ConnectionState } from './accessor.js';
import { DialLimiter } from './dial-limiter.js';
import { clusterOfSecret } from './kubeconfig.js';

/** One connection per Cluster, for as long as anyone uses it. */
export class ClusterTracker {
  private readonly accessors = new Map<string, ClusterAccessor>();
  private readonly options: AccessorOptions;
  private readonly dials = new DialLimiter();
  private stopped = false;

  constructor(options: Omit<AccessorOptions, 'dials' | 'budget'> & { limits: Limits }) {
    this.options = { ...options, dials: this.dials, budget: new FleetBudget(options.limits) };
    options.secrets.versions.onChange(({ object }) => {
      const cluster = clusterOfSecret(object.metadata);
      if (cluster) this.accessors.get(keyOf(cluster))?.secretChanged();
    });
  }

  /** Returns the current state without waiting. `onChange` is called for each later one, until `stopUsing`. */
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

  stopUsing(cluster: NamespacedName, user: string): void {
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

  /** The clusters that wait for their first attempt to connect. */
  get waiting(): number {
    return this.dials.untried.size;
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
