import { keyOf, relativeName, type NamespacedName } from '../api/object.js';
import { firstFew, shorten, type Problem } from '../api/reasons.js';
import { dependenciesOf } from '../api/set.js';
import { findCondition } from '../plan/conditions.js';
import { dependencyCycle } from '../plan/dependency-cycle.js';
import { pairingOf } from '../plan/pairing.js';
import { obstacleOf } from '../plan/set-status.js';
import type { Track } from '../runtime/dependencies.js';
import type { RevisionReader } from '../sources/revision.js';
import { managementFault, type Errand } from './errand.js';
import type { Fleet } from './fleet.js';
import { neighboursOf } from './neighbours.js';
import { isState, type RolloutFeed } from './rollout-feed.js';

const MAX_CAUSE = 300;

/** The input that changes with a set's spec. */
export function specOf(set: NamespacedName): string {
  return `set/${keyOf(set)}`;
}

/** Answers for `dependsOn`. */
export class DependsOn {
  constructor(
    private readonly fleet: Fleet,
    private readonly revisions: RevisionReader,
    private readonly feed: RolloutFeed,
  ) {}

  cycleThrough(start: NamespacedName, track: Track): Problem | undefined {
    const { fleet } = this;
    const nameFor = (set: NamespacedName): string => relativeName(set, start.namespace);
    const named = new Map([[start.name, start]]);
    return dependencyCycle(start.name, (name) => {
      const other = named.get(name) ?? start;
      if (other !== start) track(specOf(other));
      const set = fleet.reaches(other, start.namespace) ? fleet.sets.get(other) : undefined;
      const dependencies = set ? dependenciesOf(set) : [];
      for (const dependency of dependencies)
        if (!named.has(nameFor(dependency))) named.set(nameFor(dependency), dependency);
      return dependencies.map(nameFor);
    });
  }

  /** Why the set may not be installed or upgraded on the cluster now, if it may not. */
  async hold({ pair, set, track }: Errand, isUpgrade: boolean): Promise<Problem | undefined> {
    const dependsOn = dependenciesOf(set);
    const cycle = this.cycleThrough(pair.set, track);
    if (cycle || dependsOn.length === 0) return cycle;
    track(neighboursOf(pair.cluster));
    const waits = await Promise.all(
      dependsOn.map(async (name) => {
        const wait = await this.waitFor(name, pair.cluster, isUpgrade, track);
        return wait ? [`ClusterResourceSet ${relativeName(name, pair.set.namespace)} ${wait}`] : [];
      }),
    ).catch(managementFault);
    return waits.flat().length > 0 ? { reason: 'DependencyNotReady', message: firstFew(waits.flat()) } : undefined;
  }

  /** Ready at an older revision does not count: one commit may upgrade both sets. */
  private async waitFor(
    name: NamespacedName,
    cluster: NamespacedName,
    isUpgrade: boolean,
    track: Track,
  ): Promise<string | undefined> {
    const view = this.fleet.view({ set: name, cluster });
    const { wanted, active: binding } = pairingOf(view);
    if (!view.set) return 'does not exist';
    if (!wanted) return 'is not bound to this cluster';
    let { id: revision } = await this.revisions.read(view.set, track);
    if (view.set.spec.rollout) {
      const position = this.feed.positionOf(view.set, cluster, track);
      // A new cluster has the last good revision, and must not wait for a rollout to get the rest of its add-ons.
      const holds = (type: string): boolean => findCondition(binding?.status?.conditions, type)?.status === 'True';
      if (!isUpgrade && holds('Applied') && holds('Healthy')) return undefined;
      if (isState(position) && position.observed === revision) revision = position.target;
    }
    const obstacle = obstacleOf({ clusterName: cluster.name, binding }, view.set, revision);
    return obstacle && `is not ready: ${shorten(obstacle.message, MAX_CAUSE)}`;
  }
}
