import type { Limits } from '../api/limits.js';
import { keyOf, type DataObject, type NamespacedName } from '../api/object.js';
import { FleetBudget } from '../kube/budget.js';
import type { OnDemand } from '../kube/on-demand.js';
import type { Log } from '../runtime/log.js';
import { Dialling } from './dialling.js';
import { clusterOfSecret, KubeconfigSecret } from './kubeconfig-secret.js';
import { ClusterLink, type LinkState } from './link.js';
import type { SelfHosting } from './self-hosting.js';

export interface TrackerOptions {
  secrets: OnDemand<DataObject>;
  selfHosting: SelfHosting;
  limits: Limits;
  /** Asked before each write to any cluster. */
  mayWrite: () => boolean;
  log: Log;
}

type Wake = (state: LinkState) => void;

interface Tracked {
  link: ClusterLink;
  /** Each user's wake-up call. */
  users: Map<string, Wake>;
}

/** One connection per Cluster, for as long as anyone uses it. */
export class ClusterTracker {
  private readonly tracked = new Map<string, Tracked>();
  private readonly dialling = new Dialling();
  private readonly budget: FleetBudget;
  private stopped = false;

  constructor(private readonly options: TrackerOptions) {
    this.budget = new FleetBudget(options.limits);
    options.secrets.versions.onChange(({ object }) => {
      const cluster = clusterOfSecret(object.metadata);
      if (cluster) this.tracked.get(keyOf(cluster))?.link.secretChanged();
    });
  }

  /** Answers at once. `wake` is called when there is news of the cluster, until `release`. */
  use(cluster: NamespacedName, user: string, priority: number, wake: Wake): LinkState {
    if (this.stopped) return { phase: 'connecting' };
    const tracked = this.tracked.get(keyOf(cluster)) ?? this.track(cluster, priority);
    tracked.link.hurry(priority);
    tracked.users.set(user, wake);
    return tracked.link.state;
  }

  release(cluster: NamespacedName, user: string): void {
    const tracked = this.tracked.get(keyOf(cluster));
    if (tracked?.users.delete(user) && tracked.users.size === 0) this.drop(cluster);
  }

  /** Ends the connection under its users, and with it the requests that they have under way. */
  drop(cluster: NamespacedName): void {
    this.tracked.get(keyOf(cluster))?.link.stop();
    this.tracked.delete(keyOf(cluster));
  }

  nudge(cluster: NamespacedName): void {
    this.tracked.get(keyOf(cluster))?.link.nudge();
  }

  phases(): LinkState['phase'][] {
    return [...this.tracked.values()].map(({ link }) => link.state.phase);
  }

  stop(): void {
    this.stopped = true;
    for (const { link } of this.tracked.values()) link.stop();
    this.tracked.clear();
  }

  private track(cluster: NamespacedName, priority: number): Tracked {
    const { secrets, ...shared } = this.options;
    const users = new Map<string, Wake>();
    const onNews = (): void => users.forEach((wake) => wake(link.state));
    const secret = new KubeconfigSecret(cluster, secrets);
    const link: ClusterLink = new ClusterLink(
      { ...shared, dialling: this.dialling, budget: this.budget, cluster, secret, onNews },
      priority,
    );
    this.tracked.set(keyOf(cluster), { link, users });
    return { link, users };
  }
}
