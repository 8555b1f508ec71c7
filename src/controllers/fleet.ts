import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import { CLUSTER_GROUP, CLUSTER_VERSIONS, type Cluster } from '../api/cluster.js';
import type { AdoptionMode } from '../api/core-set.js';
import { BINDING_KIND, SET_KIND } from '../api/kinds.js';
import { Annotation } from '../api/names.js';
import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { Informer, withoutManagedFields } from '../kube/informer.js';
import { pathOf, type ResourceType } from '../kube/paths.js';
import { isMirror } from '../plan/adoption.js';
import { isAnnotated, type PairView } from '../plan/pairing.js';
import { admits, selects } from '../plan/selector.js';
import type { Log } from '../runtime/log.js';
import { CoreObjects } from './core-objects.js';

/** The unit of work: one set on one cluster, whichever binding stands for it. */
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

export function nameOf({ metadata: { namespace, name } }: KubeObject): NamespacedName {
  return { namespace, name };
}

export interface Scope {
  /** Absent: all namespaces. */
  namespace?: string;
  /** Those whose sets may serve other namespaces. */
  fleetNamespaces: string[];
  adoption: AdoptionMode;
}

const NAMESPACES = { apiVersion: 'v1', plural: 'namespaces' };

/** The management cluster's Clusters, sets and bindings, and the indexed ways between them. */
export class Fleet {
  readonly clusters: Informer<Cluster>;
  readonly sets: Informer<ResourceSet>;
  readonly bindings: Informer<Binding>;
  /** Only if there is a fleet namespace, since nothing else needs the right to list them. */
  readonly namespaces: Informer<KubeObject> | undefined;
  /** Absent if no core set is ever adopted. */
  readonly core: CoreObjects | undefined;
  readonly clustersIn: (namespace: string) => Cluster[];
  private clusterType: ResourceType = { apiVersion: `${CLUSTER_GROUP}/${CLUSTER_VERSIONS[0]}`, plural: 'clusters' };
  private readonly setsIn: (namespace: string) => ResourceSet[];
  private readonly bindingsBy: Record<'pair' | 'set' | 'cluster', (key: string) => Binding[]>;

  constructor(
    private readonly client: KubeClient,
    private readonly scope: Scope,
    log: Log,
  ) {
    const { namespace, fleetNamespaces } = scope;
    const ours = <T extends KubeObject>(type: ResourceType): Informer<T> =>
      new Informer<T>({
        name: type.plural,
        client,
        log,
        locate: () => pathOf(type, { namespace }),
        keep: withoutManagedFields,
      });
    this.sets = ours(SET_KIND);
    this.bindings = ours(BINDING_KIND);
    this.clusters = new Informer<Cluster>({
      name: 'clusters',
      client,
      log,
      locate: async () => pathOf(await this.discoverClusters(), { namespace }),
      keep: ({ apiVersion, kind, metadata, spec }) => withoutManagedFields({ apiVersion, kind, metadata, spec }),
    });
    if (fleetNamespaces.length > 0) {
      this.namespaces = new Informer<KubeObject>({
        name: NAMESPACES.plural,
        client,
        log,
        locate: () => pathOf(NAMESPACES),
        metadataOnly: true,
        keep: (object) => withoutManagedFields({ ...object, metadata: { ...object.metadata, namespace: '' } }),
      });
    }
    if (scope.adoption !== 'none') this.core = new CoreObjects(client, namespace, log);
    this.clustersIn = this.clusters.index(({ metadata }) => metadata.namespace);
    this.setsIn = this.sets.index(({ metadata }) => metadata.namespace);
    this.bindingsBy = {
      pair: this.bindings.index((binding) => pairKey(pairOfBinding(binding))),
      set: this.bindings.index((binding) => keyOf(setOfBinding(binding))),
      cluster: this.bindings.index((binding) => keyOf(clusterOfBinding(binding))),
    };
  }

  get informers(): Pick<Informer<KubeObject>, 'run' | 'synced' | 'trouble'>[] {
    const all = [this.clusters, this.sets, this.bindings, this.namespaces, this.core?.sets, this.core?.bindings];
    return all.filter((informer) => informer !== undefined);
  }

  /** Why a mirror must not write, if it must not: core would be at work on the same objects. */
  holdOnMirror(set: ResourceSet): string | undefined {
    if (!isMirror(set) || isAnnotated(this.core?.sets.get(set.metadata), Annotation.paused)) return undefined;
    return `The core set ${set.metadata.name}, which this mirrors, is not paused`;
  }

  /** Whether an object of this name would be in the caches. */
  covers({ namespace }: NamespacedName): boolean {
    return this.scope.namespace === undefined || namespace === this.scope.namespace;
  }

  /** Whether a set of this name may have to do with another namespace at all. */
  reaches(set: NamespacedName, namespace: string): boolean {
    return set.namespace === namespace || this.isFleetNamespace(set.namespace);
  }

  isFleetNamespace(namespace: string): boolean {
    return this.scope.fleetNamespaces.includes(namespace);
  }

  view(pair: Pair): PairView {
    return this.viewOf(pair, this.sets.get(pair.set), this.clusters.get(pair.cluster), this.home(pair.cluster));
  }

  /** The set, the Cluster and its Namespace as the server has them now, for a step that must not rest on a cache. */
  async freshView(pair: Pair): Promise<PairView> {
    const { namespace } = pair.cluster;
    const crosses = namespace !== pair.set.namespace;
    const reached = this.reaches(pair.set, namespace);
    const [set, cluster, home] = await Promise.all([
      reached ? this.client.get<ResourceSet>(pathOf(SET_KIND, pair.set)) : undefined,
      this.client.get<Cluster>(pathOf(this.clusterType, pair.cluster)),
      reached && crosses ? this.client.get<KubeObject>(pathOf(NAMESPACES, { name: namespace })) : undefined,
    ]);
    return this.viewOf(pair, set, cluster, home);
  }

  bindingsOfSet(set: NamespacedName): Binding[] {
    return this.bindingsBy.set(keyOf(set));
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
    const bound = this.bindingsBy.cluster(keyOf(cluster)).map(pairOfBinding);
    return distinct([...selecting.map((set) => ({ cluster, set: nameOf(set) })), ...bound]);
  }

  /**
   * Outside the fleet namespaces a set does not exist for other namespaces. So a controller that was started without
   * its --fleet-namespace takes the sets there for missing, and uninstalls nothing.
   */
  private viewOf(pair: Pair, found?: ResourceSet, cluster?: Cluster, home?: KubeObject): PairView {
    const set = this.reaches(pair.set, pair.cluster.namespace) ? found : undefined;
    const admitted =
      pair.set.namespace === pair.cluster.namespace ||
      (home !== undefined && admits(set?.spec.namespaceSelector, home.metadata.labels));
    return { set, cluster, admitted, bindings: this.bindingsBy.pair(pairKey(pair)) };
  }

  private home({ namespace }: NamespacedName): KubeObject | undefined {
    return this.namespaces?.get({ namespace: '', name: namespace });
  }

  /** Asked before each list, so that an upgrade of Cluster API needs no restart. */
  private async discoverClusters(): Promise<ResourceType> {
    const served = await new Discovery(this.client).versions(CLUSTER_GROUP);
    const version = CLUSTER_VERSIONS.find((candidate) => served.includes(candidate));
    if (!version)
      throw new Error(`Cluster API is not installed: ${CLUSTER_GROUP} has no ${CLUSTER_VERSIONS.join(' or ')}`);
    return (this.clusterType = { apiVersion: `${CLUSTER_GROUP}/${version}`, plural: 'clusters' });
  }
}

function distinct(pairs: Pair[]): Pair[] {
  return [...new Map(pairs.map((pair) => [pairKey(pair), pair])).values()];
}
