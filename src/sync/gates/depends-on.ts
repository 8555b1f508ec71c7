import type { Cluster } from '../../api/cluster.js';
import { findCondition } from '../../api/conditions.js';
import { keyOf, relativeName, type NamespacedName } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { dependenciesOf } from '../../api/set.js';
import type { FleetIndex } from '../../fleet/fleet-index.js';
import { obstacleOf, ownFaultOf } from '../../fleet/member-state.js';
import { staysOnCluster, whyRetained } from '../../fleet/pairing.js';
import { rolesOf } from '../../fleet/roles.js';
import { peersOf } from '../../inventory/store.js';
import { firstFew, shorten } from '../../lib/text.js';
import { sourcesOf, type RevisionReader } from '../../revisions/revision.js';
import type { RolloutPositions } from '../../rollout/assignments.js';
import { idInRollout, isLeftBehind, isState } from '../../rollout/desired-revision.js';
import type { Track } from '../../runtime/dependencies.js';
import { dependencyCycle } from './dependency-cycle.js';
import type { Gate } from './gates.js';

const MAX_CAUSE = 300;

/** The input that changes with a set's spec. */
export function specOf(set: NamespacedName): string {
  return `ClusterResourceSet ${keyOf(set)}`;
}

/** The input that changes with the phase of a set's rollout, and with the set's own fault. */
export function progressOf(set: NamespacedName): string {
  return `the progress of ClusterResourceSet ${keyOf(set)}`;
}

/** `spec.dependsOn`. */
export class DependsOn {
  constructor(
    private readonly fleet: FleetIndex,
    private readonly revisions: RevisionReader,
    private readonly rollouts: RolloutPositions,
  ) {}

  /** Without a cluster, dependencies on roles are left out. */
  cycleThrough(start: NamespacedName, track: Track, cluster?: Cluster): Problem | undefined {
    const { fleet } = this;
    const nameFor = (set: NamespacedName): string => relativeName(set, start.namespace);
    const named = new Map([[start.name, start]]);
    return dependencyCycle(start.name, (name) => {
      const other = named.get(name) ?? start;
      if (other !== start) track(specOf(other));
      const set = fleet.reaches(other, (cluster?.metadata ?? start).namespace) ? fleet.sets.get(other) : undefined;
      const dependencies = set ? dependenciesOf(set, (role) => (cluster ? this.providersOf(role, cluster) : [])) : [];
      for (const dependency of dependencies)
        if (!named.has(nameFor(dependency))) named.set(nameFor(dependency), dependency);
      return dependencies.map(nameFor);
    });
  }

  /** Holds a set until its dependencies are Ready on the cluster. A rollback does not wait. */
  readonly gate: Gate = async ({ pair, set, cluster, track, change }) => {
    const { dependsOn = [] } = set.spec;
    if (change === 'rollback') return undefined;
    const cycle = this.cycleThrough(pair.set, track, cluster);
    if (dependsOn.length > 0) track(peersOf(pair.cluster));
    if (cycle || dependsOn.length === 0) return cycle;
    const waiting = dependsOn.map(async (dependency) => {
      const one = { ...set, spec: { ...set.spec, dependsOn: [dependency] } };
      const candidates = dependenciesOf(one, (role) => this.providersOf(role, cluster));
      if (candidates.length === 0) return `No other set provides ${dependency.provides} on this cluster`;
      const waits = candidates.map(async (name) => {
        const wait = await this.waitFor(name, pair.cluster, change === 'update', track);
        return wait && `ClusterResourceSet ${relativeName(name, pair.set.namespace)} ${wait}`;
      });
      // Of several sets with one role, one is enough.
      const causes = await Promise.all(waits);
      return causes.includes(undefined) ? [] : (causes as string[]);
    });
    const waits = (await Promise.all(waiting)).flat();
    return waits.length > 0 ? newProblem('DependencyNotReady', firstFew(waits)) : undefined;
  };

  private providersOf(role: string, cluster: Cluster): NamespacedName[] {
    return this.fleet.setsOn(cluster).flatMap(({ pair, set }) => (rolesOf(set).includes(role) ? pair.set : []));
  }

  /**
   * Why the set is not Ready on the cluster, in words that follow its name. With `isUpgrade` it must be Ready at the
   * revision that the cluster is meant to have, since one commit may upgrade both it and what waits for it.
   */
  async waitFor(
    name: NamespacedName,
    cluster: NamespacedName,
    isUpgrade: boolean,
    track: Track,
  ): Promise<string | undefined> {
    const view = this.fleet.view({ set: name, cluster });
    const pairing = this.fleet.pairingOf(view);
    const binding = pairing.active;
    const { set } = view;
    if (!set) return 'does not exist';
    if (!staysOnCluster(pairing)) return 'is not bound to this cluster';
    const holds = (type: string): boolean => findCondition(binding?.status?.conditions, type)?.status === 'True';
    if (holds('Applied') && holds('Healthy') && whyRetained(pairing)) return undefined;
    const live = await this.revisions.read(set, track);
    let revision = live.id;
    if (set.spec.rollout) {
      track(progressOf(name));
      const position = this.rollouts.positionOf(set, cluster, track);
      // A set with a fault rolls nothing new out. Otherwise a revision that the rollout has yet to see is on its way.
      const latest = idInRollout(isState(position) ? position : undefined, live);
      const isFaulty = isProblem(sourcesOf(live)) || (set.status?.revision === latest && ownFaultOf(set) !== undefined);
      const isSeen = isState(position) && (position.observed === latest || isFaulty);
      const staysBehind = isSeen && isLeftBehind(position, set.status?.rollout, keyOf(cluster));
      // A new cluster has the last good revision, and must not wait for a rollout to get the rest of its add-ons.
      if ((!isUpgrade || staysBehind) && holds('Applied') && holds('Healthy')) return undefined;
      if (isSeen) revision = position.target;
    }
    const obstacle = obstacleOf({ clusterName: cluster.name, binding }, set, revision);
    return obstacle && `is not ready: ${shorten(obstacle.message, MAX_CAUSE)}`;
  }
}
