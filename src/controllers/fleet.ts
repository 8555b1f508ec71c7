import { clusterOfBinding, setOfBinding, type Binding } from '../api/binding.js';
import { CLUSTER_GROUP, CLUSTER_VERSIONS, type Cluster } from '../api/cluster.js';
import { BINDING_KIND, SET_KIND } from '../api/kinds.js';
import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import type { ResourceSet } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { Informer, withoutManagedFields } from '../kube/informer.js';
import { pathOf, type ResourceType } from '../kube/paths.js';
import type { PairView } from '../plan/pairing.js';
import { selects } from '../plan/selector.js';
import type { Log } from '../runtime/log.js';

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

/** The management cluster's Clusters, sets and bindings, and the indexed ways between them. */
export class Fleet {
  readonly clusters: Informer<Cluster>;
  readonly sets: Informer<ResourceSet>;
  readonly bindings: Informer<Binding>;
  private clusterType: ResourceType = { apiVersion: `${CLUSTER_GROUP}/${CLUSTER_VERSIONS[0]}`, plural: 'clusters' };
  private readonly clustersIn: (namespace: string) => Cluster[];
  private readonly setsIn: (namespace: string) => ResourceSet[];
  private readonly bindingsBy: Record<'pair' | 'set' | 'cluster', (key: string) => Binding[]>;

  constructor(
    private readonly client: KubeClient,
    private readonly namespace: string | undefined,
    log: Log,
  ) {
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
    return this.namespace === undefined || namespace === this.namespace;
  }

  view(pair: Pair): PairView {
    const bindings = this.bindingsBy.pair(pairKey(pair));
    return { set: this.sets.get(pair.set), cluster: this.clusters.get(pair.cluster), bindings };
  }

  /** The set and the Cluster as the server has them now, for a step that must not rest on a cache. */
  async freshView(pair: Pair): Promise<PairView> {
    const [set, cluster] = await Promise.all([
      this.client.get<ResourceSet>(pathOf(SET_KIND, pair.set)),
      this.client.get<Cluster>(pathOf(this.clusterType, pair.cluster)),
    ]);
    return { ...this.view(pair), set, cluster };
  }

  bindingsOfSet(set: NamespacedName): Binding[] {
    return this.bindingsBy.set(keyOf(set));
  }

  /** The set with each cluster that it selects or has a binding for. */
  pairsOfSet(set: NamespacedName): Pair[] {
    const selector = this.sets.get(set)?.spec.clusterSelector;
    const selected = this.clustersIn(set.namespace).filter(({ metadata }) => selects(selector, metadata.labels));
    return distinct([
      ...selected.map((cluster) => ({ set, cluster: nameOf(cluster) })),
      ...this.bindingsOfSet(set).map(pairOfBinding),
    ]);
  }

  /** The Cluster with each set that selects it or has a binding for it. */
  pairsOfCluster(object: Cluster): Pair[] {
    const cluster = nameOf(object);
    const selecting = this.setsIn(cluster.namespace).filter(({ spec }) =>
      selects(spec.clusterSelector, object.metadata.labels),
    );
    const bound = this.bindingsBy.cluster(keyOf(cluster)).map(pairOfBinding);
    return distinct([...selecting.map((set) => ({ cluster, set: nameOf(set) })), ...bound]);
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
