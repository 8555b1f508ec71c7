// Says which sets are on which clusters, from the Clusters, sets and bindings in the caches or in a snapshot.
import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { isLive, keyOf, nameOf, relativeName, type KubeObject, type NamespacedName } from '../api/object.js';
import type { Problem } from '../api/reasons.js';
import { admits, selects } from '../api/selector.js';
import type { ResourceSet } from '../api/set.js';
import type { Store } from '../kube/store.js';
import { whyBindingIsUnattended, type LapsedLeases } from './attendance.js';
import {
  decidePairing,
  isWanted,
  staysOnCluster,
  whyRetained,
  type Pairing,
  type PairView,
  type UninstallGuard,
} from './pairing.js';
import { whyPaused } from './pauses.js';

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
  /** The only namespace that is watched. Without it, all are. */
  namespace?: string;
  /** The namespaces whose sets may serve other namespaces. */
  fleetNamespaces: string[];
}

export interface FleetStores {
  clusters: Store<Cluster>;
  sets: Store<ResourceSet>;
  bindings: Store<Binding>;
  /**
   * The Namespaces, keyed with the namespace "". They are here only if there is a fleet namespace, since nothing else
   * needs the right to list them.
   */
  namespaces?: Store<KubeObject>;
}

/** Clusters, sets and bindings, with indexes from each to the others. */
export class FleetIndex<S extends FleetStores = FleetStores> {
  readonly clusters: S['clusters'];
  readonly sets: S['sets'];
  readonly bindings: S['bindings'];
  readonly namespaces: S['namespaces'];
  readonly clustersIn: (namespace: string) => Cluster[];
  readonly setsIn: (namespace: string) => ResourceSet[];
  /** Empty until someone probes the Leases. */
  lapsedLeases: LapsedLeases = new Set();
  private readonly bindingsBy: Record<'pair' | 'set' | 'cluster', (key: string) => Binding[]>;

  constructor(
    stores: S,
    private readonly scope: WatchScope,
    private readonly guard: UninstallGuard,
  ) {
    this.clusters = stores.clusters;
    this.sets = stores.sets;
    this.bindings = stores.bindings;
    this.namespaces = stores.namespaces;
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

  /** The objects of a pair. A `set` that is given stands in for the cached set. */
  view(pair: Pair, set = this.sets.get(pair.set)): PairView {
    return this.viewOf(pair, set, this.clusters.get(pair.cluster), this.namespaceOf(pair.cluster));
  }

  pairingOf(view: PairView): Pairing {
    return decidePairing(view, this.guard);
  }

  pairing(pair: Pair): Pairing {
    return this.pairingOf(this.view(pair));
  }

  /** The objects of a pair, together with its pairing. A `set` that is given stands in for the cached set. */
  lookUp(pair: Pair, set?: ResourceSet): PairView & { pairing: Pairing } {
    const view = this.view(pair, set);
    return { ...view, pairing: this.pairingOf(view) };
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

  /** The set with each cluster that it has a binding for. */
  boundPairsOfSet(set: NamespacedName): Pair[] {
    return distinct(this.bindingsOfSet(set).map(pairOfBinding));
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

  /** The sets that are bound to the Cluster, or are retained on it. */
  setsOn(cluster: Cluster): BoundSet[] {
    const sets: BoundSet[] = [];
    for (const pair of this.pairsOfCluster(cluster)) {
      const { set, pairing } = this.lookUp(pair);
      if (set && staysOnCluster(pairing)) sets.push({ pair, set, binding: pairing.active });
    }
    return sets;
  }

  /** The clusters that the set is meant for, and with `withRetained` also those that are retained or in their teardown. */
  membersOf(name: NamespacedName, withRetained = false): Member[] {
    const members: Member[] = [];
    for (const pair of this.pairsOfSet(name)) {
      const { set, cluster, pairing } = this.lookUp(pair);
      const binding = pairing.active;
      // A cluster that is being torn down loses its nodes, which must not count against a rollout.
      const isMember = withRetained ? staysOnCluster(pairing) : isWanted(pairing) && isLive(cluster);
      if (!isMember) continue;
      members.push({
        key: keyOf(pair.cluster),
        clusterName: relativeName(pair.cluster, name.namespace),
        cluster,
        labels: cluster?.metadata.labels,
        binding,
        pause: whyPaused({ cluster, binding }, set?.spec.overrides),
        retained: whyRetained(pairing),
        unattended: whyBindingIsUnattended({ binding, set, cluster }, this.lapsedLeases),
      });
    }
    return members;
  }

  /**
   * Outside the fleet namespaces a set does not exist for other namespaces. So a controller that was started without
   * its --fleet-namespace takes the sets there for missing, and uninstalls nothing.
   */
  protected viewOf(pair: Pair, namedSet?: ResourceSet, cluster?: Cluster, clusterNamespace?: KubeObject): PairView {
    const set = this.reaches(pair.set, pair.cluster.namespace) ? namedSet : undefined;
    const admitted =
      pair.set.namespace === pair.cluster.namespace ||
      (clusterNamespace !== undefined && admits(set?.spec.namespaceSelector, clusterNamespace.metadata.labels));
    return { set, cluster, admitted, bindings: this.bindingsBy.pair(pairKey(pair)) };
  }

  namespaceOf({ namespace }: NamespacedName): KubeObject | undefined {
    return this.namespaces?.get({ namespace: '', name: namespace });
  }
}

function distinct(pairs: Pair[]): Pair[] {
  return [...new Map(pairs.map((pair) => [pairKey(pair), pair])).values()];
}

export interface BoundSet {
  pair: Pair;
  set: ResourceSet;
  /** The binding is absent if it has yet to be generated. */
  binding?: Binding;
}

/** A cluster that the set is meant for. */
export interface Member {
  /** The Cluster's `namespace/name`. */
  key: string;
  /** The Cluster's name as the set's messages give it. */
  clusterName: string;
  cluster?: Cluster;
  labels?: Record<string, string>;
  binding?: Binding;
  /** Why the Cluster or the binding is paused, if either is. */
  pause?: string;
  /** Why the cluster still has the set, if the set no longer selects it. */
  retained?: Problem;
  /** Why no controller keeps the binding's status up, if none does. */
  unattended?: string;
}
