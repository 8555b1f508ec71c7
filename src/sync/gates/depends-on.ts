// The gate for `spec.dependsOn`: a set waits until the sets that it depends on are Ready on the cluster.
import { isUnhealthy, type Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { findCondition } from '../../api/conditions.js';
import { keyOf, relativeName, type NamespacedName } from '../../api/object.js';
import { isFailure, isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { RolloutState } from '../../api/rollout-state.js';
import { dependenciesOf, type ResourceSet, type SetSpec } from '../../api/set.js';
import { pairKey, type BoundSet, type FleetIndex, type Pair } from '../../fleet/fleet-index.js';
import { findOwnFault, judgeMember } from '../../fleet/member-state.js';
import { staysOnCluster, whyRetained } from '../../fleet/pairing.js';
import { reportedRoles } from '../../fleet/roles.js';
import { clusterPeersInput } from '../../inventory/store.js';
import { firstFew, shorten } from '../../lib/text.js';
import type { RevisionReader } from '../../revisions/reader.js';
import { selectSources, type Revision } from '../../revisions/revision.js';
import type { RolloutPositions } from '../../rollout/assignments.js';
import { idInRollout, isLeftBehind, isRolloutState, type CachedRollout } from '../../rollout/desired-revision.js';
import { UNTRACKED, type Track } from '../../runtime/dependencies.js';
import { findDependencyCycle } from './dependency-cycle.js';
import type { Gate, GateInput } from './gates.js';

const MAX_CAUSE_LENGTH = 300;

/** The input that changes with a set's spec. */
export function setSpecInput(set: NamespacedName): string {
  return `ClusterResourceSet ${keyOf(set)}`;
}

/** The input that changes with the phase of a set's rollout, and with the set's own fault. */
export function setProgressInput(set: NamespacedName): string {
  return `the progress of ClusterResourceSet ${keyOf(set)}`;
}

/** The input that changes with a set's binding on a cluster. */
export function bindingInput(pair: Pair): string {
  return `the binding of ${pairKey(pair)}`;
}

/** The input that changes with each set on a cluster that has the role, and with its binding there. */
export function providersInput(role: string, cluster: NamespacedName): string {
  return `a provider of ${role} on Cluster ${keyOf(cluster)}`;
}

type FindProviders = (role: string) => NamespacedName[];

export class DependsOn {
  constructor(
    private readonly fleet: FleetIndex,
    private readonly revisions: RevisionReader,
    private readonly rollouts: RolloutPositions,
  ) {}

  /** The cycle by which `start` depends on itself, if there is one. Without a cluster, dependencies on roles are left out. */
  cycleThrough(start: NamespacedName, track: Track, cluster?: Cluster): Problem | undefined {
    const { namespace } = cluster?.metadata ?? start;
    const nameFor = (set: NamespacedName): string => relativeName(set, start.namespace);
    const setsByName = new Map([[start.name, start]]);
    const findProviders = cluster ? this.providersOn(cluster, track) : () => [];
    return findDependencyCycle(start.name, (name) => {
      const current = setsByName.get(name) ?? start;
      if (current !== start) track(setSpecInput(current));
      const dependencies = this.listDependencies(current, namespace, findProviders);
      for (const dependency of dependencies) {
        if (!setsByName.has(nameFor(dependency))) setsByName.set(nameFor(dependency), dependency);
      }
      return dependencies.map(nameFor);
    });
  }

  /** Makes a set wait until its dependencies are Ready on the cluster. A rollback does not wait. */
  readonly gate: Gate = async (input) => {
    const { pair, set, cluster, track, change } = input;
    const { dependsOn = [] } = set.spec;
    if (change === 'rollback') return undefined;
    // Only a cycle makes this set follow its dependencies' own dependencies. A new cycle reaches it through their bindings.
    if (this.cycleThrough(pair.set, UNTRACKED, cluster)) return this.cycleThrough(pair.set, track, cluster);
    const causes = (await Promise.all(dependsOn.map((dependency) => this.explainUnmet(dependency, input)))).flat();
    if (causes.length === 0) return undefined;
    // Only a dependency can end this wait. Otherwise each step of each set would wake all that still wait.
    track(clusterPeersInput(pair.cluster), 'never');
    return newProblem('DependencyNotReady', firstFew(causes));
  };

  /**
   * Why the set is not Ready on the cluster, in words that follow its name. With `isUpgrade` it must be Ready at the
   * revision that the cluster is meant to have, since one commit may upgrade both it and what waits for it.
   * With `needs: 'Applied'` its health does not count.
   */
  async waitFor(
    name: NamespacedName,
    cluster: NamespacedName,
    isUpgrade: boolean,
    track: Track,
    needs: 'Ready' | 'Applied' = 'Ready',
  ): Promise<string | undefined> {
    track(setSpecInput(name));
    track(bindingInput({ set: name, cluster }));
    const { set, pairing } = this.fleet.lookUp({ set: name, cluster });
    if (!set) return 'does not exist';
    if (!staysOnCluster(pairing)) return 'is not bound to this cluster';
    const binding = pairing.active;
    const isWorking = isAppliedAndHealthy(binding);
    if (isWorking && whyRetained(pairing)) return undefined;

    const latest = await this.revisions.read(set, track);
    let revision = latest.id;
    if (set.spec.rollout) {
      track(setProgressInput(name));
      const state = settledRollout(set, latest, this.rollouts.positionOf(set, cluster, track));
      const staysBehind = state !== undefined && isLeftBehind(state, set.status?.rollout, keyOf(cluster));
      // A new cluster has the last good revision, and must not wait for a rollout to get the rest of its add-ons.
      if (isWorking && (!isUpgrade || staysBehind)) return undefined;
      if (state) revision = state.target;
    }
    const { obstacle, applied } = judgeMember({ clusterName: cluster.name, binding }, set, revision);
    if (applied && needs === 'Applied') return undefined;
    if (obstacle?.reason === 'DependencyNotReady')
      return `is not ready: it waits for ${this.describeAwaited(name, cluster)}`;
    return obstacle && `is not ready: ${shorten(obstacle.message, MAX_CAUSE_LENGTH)}`;
  }

  /**
   * The nearest set that has failed on the cluster, of all that `start` depends on. One that is merely under way is not
   * named, or each step at the head of a chain would change the message of every set in it.
   */
  private describeAwaited(start: NamespacedName, cluster: NamespacedName): string {
    const object = this.fleet.clusters.get(cluster);
    const findProviders = object ? this.providersOn(object, UNTRACKED) : () => [];
    const reached = new Map([[keyOf(start), start]]);
    // The loop also visits the sets that it adds. A change in one of them comes here through the bindings in between.
    for (const set of reached.values()) {
      const ready = findCondition(this.fleet.pairing({ set, cluster }).active?.status?.conditions, 'Ready');
      if (ready && isFailure(ready.reason))
        return `${relativeName(set, start.namespace)}, which has failed: ${shorten(ready.message, MAX_CAUSE_LENGTH)}`;
      if (ready?.reason !== 'DependencyNotReady') continue;
      for (const next of this.listDependencies(set, cluster.namespace, findProviders)) reached.set(keyOf(next), next);
    }
    return 'another set';
  }

  /** Why one item of the set's `dependsOn` is not met. The list is empty if it is. */
  private async explainUnmet(
    dependency: NonNullable<SetSpec['dependsOn']>[number],
    { pair, set, cluster, binding, track, change }: GateInput,
  ): Promise<string[]> {
    // The dependency may lack its health because this set does, and then only this update can end the wait.
    const needs = change === 'update' && isUnhealthy(binding) ? 'Applied' : 'Ready';
    const withOnlyThis = { ...set, spec: { ...set.spec, dependsOn: [dependency] } };
    const candidates = dependenciesOf(withOnlyThis, this.providersOn(cluster, track));
    if (candidates.length === 0) return [`No other set provides ${dependency.provides} on this cluster`];
    const answers = await Promise.all(
      candidates.map(async (name) => {
        const cause = await this.waitFor(name, pair.cluster, change === 'update', track, needs);
        return cause && `ClusterResourceSet ${relativeName(name, pair.set.namespace)} ${cause}`;
      }),
    );
    // Of several sets with one role, a single Ready set is enough.
    const causes = answers.filter((answer) => answer !== undefined);
    return causes.length === candidates.length ? causes : [];
  }

  /** The sets that a set depends on directly. A set that may not serve `namespace` counts as missing. */
  private listDependencies(name: NamespacedName, namespace: string, findProviders: FindProviders): NamespacedName[] {
    const set = this.fleet.reaches(name, namespace) ? this.fleet.sets.get(name) : undefined;
    return set ? dependenciesOf(set, findProviders) : [];
  }

  private providersOn(cluster: Cluster, track: Track): FindProviders {
    let sets: BoundSet[] | undefined;
    return (role) => {
      track(providersInput(role, cluster.metadata));
      sets ??= this.fleet.setsOn(cluster);
      return sets.filter(({ set }) => reportedRoles(set).includes(role)).map(({ pair }) => pair.set);
    };
  }
}

function isAppliedAndHealthy(binding: Binding | undefined): boolean {
  return ['Applied', 'Healthy'].every((type) => findCondition(binding?.status?.conditions, type)?.status === 'True');
}

/**
 * The state of the set's rollout, unless a newer target is on its way. That is so while the rollout has yet to see the
 * `latest` revision, except in a set with a fault, which rolls nothing new out.
 */
function settledRollout(set: ResourceSet, latest: Revision, position: CachedRollout): RolloutState | undefined {
  if (!isRolloutState(position)) return undefined;
  const latestId = idInRollout(position, latest);
  const hasOwnFault = set.status?.revision === latestId && findOwnFault(set) !== undefined;
  const isFaulty = isProblem(selectSources(latest)) || hasOwnFault;
  return position.observed === latestId || isFaulty ? position : undefined;
}
