import { clusterOfBinding, isReleased, setOfBinding, type Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import type { Selectors } from '../api/deletion-guard.js';
import { sameJson } from '../api/json.js';
import { isLive, keyOf, nameOf, relativeName, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import type { Store } from '../kube/store.js';
import { leavesByDeletion, pairingOf, pauseOf, type PairView } from './pairing.js';
import { admits, selects } from '../api/selector.js';
import { bindingId, selectorsOf, type Departure, type Departures } from './uninstall-holds.js';

/** The unit of work: one set on one cluster, whichever binding represents it. */
export interface Pair {
  cluster: NamespacedName;
  set: NamespacedName;
}

export function pairKey({ cluster, set }: Pair): string {
  return `${keyOf(set)} on ${keyOf(cluster)}`;
}

export function pairOfBinding(binding: Binding): Pair {
  return { cluster: clusterOfBinding(binding), set: setOfBinding(binding) };
}

export interface WatchScope {
  /** Absent: all namespaces. */
  namespace?: string;
  /** The namespaces whose sets may serve other namespaces. */
  fleetNamespaces: string[];
}

export interface FleetStores {
  clusters: Store<Cluster>;
  sets: Store<ResourceSet>;
  bindings: Store<Binding>;
  /** Keyed with the namespace "". Present only with a fleet namespace, since nothing else needs the right to list them. */
  namespaces?: Store<KubeObject>;
}

/** Clusters, sets and bindings, with indexes from each to the others. */
export class FleetIndex<S extends FleetStores = FleetStores> {
  readonly clusters: S['clusters'];
  readonly sets: S['sets'];
  readonly bindings: S['bindings'];
  readonly namespaces: S['namespaces'];
  readonly clustersIn: (namespace: string) => Cluster[];
  private readonly setsIn: (namespace: string) => ResourceSet[];
  private readonly bindingsBy: Record<'pair' | 'set' | 'cluster', (key: string) => Binding[]>;

  constructor(
    stores: S,
    private readonly scope: WatchScope,
  ) {
    ({ clusters: this.clusters, sets: this.sets, bindings: this.bindings, namespaces: this.namespaces } = stores);
    this.clustersIn = this.clusters.index(({ metadata }) => metadata.namespace);
    this.setsIn = this.sets.index(({ metadata }) => metadata.namespace);
    this.bindingsBy = {
      pair: this.bindings.index((binding) => pairKey(pairOfBinding(binding))),
      set: this.bindings.index((binding) => keyOf(setOfBinding(binding))),
      cluster: this.bindings.index((binding) => keyOf(clusterOfBinding(binding))),
    };
  }

  /** Whether an object of this name would be in the caches. */
  covers({ namespace }: NamespacedName): boolean {
    return this.scope.namespace === undefined || namespace === this.scope.namespace;
  }

  /** Whether a set of this name may serve the namespace at all. */
  reaches(set: NamespacedName, namespace: string): boolean {
    return set.namespace === namespace || this.isFleetNamespace(set.namespace);
  }

  isFleetNamespace(namespace: string): boolean {
    return this.scope.fleetNamespaces.includes(namespace);
  }

  view(pair: Pair): PairView {
    const { set, cluster } = pair;
    return this.viewOf(pair, this.sets.get(set), this.clusters.get(cluster), this.clusterNamespace(cluster));
  }

  /** Why the set and the Cluster may have changed since they were read, if they may. A snapshot is taken as it is. */
  checkStale(_pair: Pair, _set: ResourceSet, _cluster: Cluster): Promise<string | undefined> {
    return Promise.resolve(undefined);
  }

  bindingsOfSet(set: NamespacedName): Binding[] {
    return this.bindingsBy.set(keyOf(set));
  }

  bindingsOfCluster(cluster: NamespacedName): Binding[] {
    return this.bindingsBy.cluster(keyOf(cluster));
  }

  /** The set with each cluster that it selects or has a binding for. */
  pairsOfSet(set: NamespacedName): Pair[] {
    const spec = this.sets.get(set)?.spec;
    const isWide = spec?.namespaceSelector && this.isFleetNamespace(set.namespace);
    const candidates = isWide ? this.clusters.all() : this.clustersIn(set.namespace);
    const selected = candidates.filter(({ metadata }) => selects(spec?.clusterSelector, metadata.labels));
    return distinct([
      ...selected.map((cluster) => ({ set, cluster: nameOf(cluster) })),
      ...this.bindingsOfSet(set).map(pairOfBinding),
    ]);
  }

  /** The Cluster with each set whose cluster selector matches it, or that has a binding for it. */
  pairsOfCluster(object: Cluster): Pair[] {
    const cluster = nameOf(object);
    const wide = this.scope.fleetNamespaces.flatMap(this.setsIn).filter(({ spec }) => spec.namespaceSelector);
    const selecting = [...this.setsIn(cluster.namespace), ...wide].filter(({ spec }) =>
      selects(spec.clusterSelector, object.metadata.labels),
    );
    const bound = this.bindingsOfCluster(cluster).map(pairOfBinding);
    return distinct([...selecting.map((set) => ({ cluster, set: nameOf(set) })), ...bound]);
  }

  /** The sets that are bound to the Cluster, or whose uninstall from it is held. */
  setsOn(cluster: Cluster): BoundSet[] {
    return this.pairsOfCluster(cluster).flatMap((pair) => {
      const view = this.view(pair);
      const { wanted, retained, active: binding } = pairingOf(view);
      return view.set && (wanted || retained) ? { pair, set: view.set, binding } : [];
    });
  }

  /** The clusters that the set is meant for, and with `withRetained` those whose uninstall or deletion is held. */
  membersOf(set: NamespacedName, withRetained = false): Member[] {
    const members: Member[] = [];
    for (const pair of this.pairsOfSet(set)) {
      const view = this.view(pair);
      const { wanted, retained, active: binding } = pairingOf(view);
      const { cluster } = view;
      // A cluster that is being torn down loses its nodes, which must not count against a rollout.
      if (withRetained ? !wanted && !retained : !wanted || !isLive(cluster)) continue;
      const [key, clusterName] = [keyOf(pair.cluster), relativeName(pair.cluster, set.namespace)];
      const pause = pauseOf({ cluster, binding }, view.set?.spec.overrides);
      members.push({ key, clusterName, labels: cluster?.metadata.labels, binding, pause, retained });
    }
    return members;
  }

  /** The clusters that have the set: those that are to lose it, and counts of the rest. */
  departuresOf(set: ResourceSet): Departures {
    const { selectors: settled, edits = [] } = set.status?.deletions ?? {};
    const now = selectorsOf(set.spec);
    const earlier = [settled ?? now, ...edits.filter((edit) => !sameJson(edit, now))];
    const result = { departures: [] as Departure[], staying: { all: 0, selected: 0 } };
    for (const pair of distinct(this.bindingsOfSet(set.metadata).map(pairOfBinding))) {
      const view = this.viewOf(pair, set, this.clusters.get(pair.cluster), this.clusterNamespace(pair.cluster));
      const { wanted, departing } = pairingOf(view);
      const { labels } = view.cluster?.metadata ?? {};
      const isAdmitted = ({ namespaceSelector }: Selectors): boolean =>
        pair.set.namespace === pair.cluster.namespace ||
        admits(namespaceSelector, this.clusterNamespace(pair.cluster)?.metadata.labels);
      const matches = (given: Selectors): boolean => isAdmitted(given) && selects(given.clusterSelector, labels);
      if (isReleased(departing)) continue;
      if (departing) {
        // A written binding needs no cluster selector. With the earlier selectors unknown, an edit is assumed.
        const isEdit = !settled || earlier.some((one) => matches(one) || (isAdmitted(one) && !isAdmitted(now)));
        const paused = pauseOf({ cluster: view.cluster, binding: departing }, set.spec.overrides) !== undefined;
        const clusterName = relativeName(pair.cluster, pair.set.namespace);
        const byDeletion = leavesByDeletion(set, departing);
        const cause = { bySelector: isEdit && !byDeletion, byDeletion };
        const objects = departing.status?.heldUninstall?.objects;
        result.departures.push({ id: bindingId(departing), clusterName, labels, paused, ...cause, objects });
      } else if (wanted) {
        result.staying.all++;
        // A written binding must not make a mistyped cluster selector look like a narrower one.
        const isUntouched = (one: Selectors): boolean =>
          isAdmitted(one) &&
          (sameJson(one.clusterSelector, now.clusterSelector)
            ? settled !== undefined || matches(now)
            : matches(one) && matches(now));
        if (isUntouched(settled ?? now)) result.staying.selected++;
      }
    }
    return result;
  }

  /**
   * Outside the fleet namespaces a set does not exist for other namespaces. So a controller that was started without
   * its --fleet-namespace takes the sets there for missing, and uninstalls nothing.
   */
  protected viewOf(pair: Pair, found?: ResourceSet, cluster?: Cluster, clusterNamespace?: KubeObject): PairView {
    const set = this.reaches(pair.set, pair.cluster.namespace) ? found : undefined;
    const admitted =
      pair.set.namespace === pair.cluster.namespace ||
      (clusterNamespace !== undefined && admits(set?.spec.namespaceSelector, clusterNamespace.metadata.labels));
    return { set, cluster, admitted, bindings: this.bindingsBy.pair(pairKey(pair)) };
  }

  private clusterNamespace({ namespace }: NamespacedName): KubeObject | undefined {
    return this.namespaces?.get({ namespace: '', name: namespace });
  }
}

function distinct(pairs: Pair[]): Pair[] {
  return [...new Map(pairs.map((pair) => [pairKey(pair), pair])).values()];
}

export interface BoundSet {
  pair: Pair;
  set: ResourceSet;
  /** Absent if it has yet to be generated. */
  binding?: Binding;
}

/** A cluster that the set is meant for. */
export interface Member {
  /** The Cluster's `namespace/name`. */
  key: string;
  /** As the set's messages name it. */
  clusterName: string;
  labels?: Record<string, string>;
  binding?: Binding;
  /** What pauses it, if anything does. */
  pause?: string;
  /** Why it still has the set, if that no longer selects it. */
  retained?: Problem;
}
