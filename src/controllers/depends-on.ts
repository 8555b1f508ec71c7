import { keyOf, relativeName, type NamespacedName } from '../api/object.js';
import { firstFew, shorten, type Problem } from '../api/reasons.js';
import { dependenciesOf } from '../api/set.js';
import { dependencyCycle } from '../plan/dependency-cycle.js';
import { pairingOf } from '../plan/pairing.js';
import { obstacleOf } from '../plan/set-status.js';
import type { Track } from '../runtime/dependencies.js';
import type { RevisionReader } from '../sources/revision.js';
import { managementFault, type Errand } from './errand.js';
import type { Fleet } from './fleet.js';
import { neighboursOf } from './neighbours.js';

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
  async hold({ pair, set, track }: Errand): Promise<Problem | undefined> {
    const dependsOn = dependenciesOf(set);
    const cycle = this.cycleThrough(pair.set, track);
    if (cycle || dependsOn.length === 0) return cycle;
    track(neighboursOf(pair.cluster));
    const waits = await Promise.all(
      dependsOn.map(async (name) => {
        const wait = await this.waitFor(name, pair.cluster, track);
        return wait ? [`ClusterResourceSet ${relativeName(name, pair.set.namespace)} ${wait}`] : [];
      }),
    ).catch(managementFault);
    return waits.flat().length > 0 ? { reason: 'DependencyNotReady', message: firstFew(waits.flat()) } : undefined;
  }

  /** Ready at an older revision does not count: one commit may upgrade both sets. */
  private async waitFor(name: NamespacedName, cluster: NamespacedName, track: Track): Promise<string | undefined> {
    const view = this.fleet.view({ set: name, cluster });
    const { wanted, active: binding } = pairingOf(view);
    if (!view.set) return 'does not exist';
    if (!wanted) return 'is not bound to this cluster';
    const revision = await this.revisions.read(view.set, track);
    const obstacle = obstacleOf({ clusterName: cluster.name, binding }, view.set, revision.id);
    return obstacle && `is not ready: ${shorten(obstacle.message, MAX_CAUSE)}`;
  }
}
