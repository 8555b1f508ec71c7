import type { Approval } from '../../api/approvals.js';
import type { Binding } from '../../api/binding.js';
import { clusterConditions, MACHINE_CONDITIONS, type Cluster } from '../../api/cluster.js';
import type { AdoptionMode } from '../../api/core-set.js';
import { ADDONS_READY } from '../../api/lifecycle.js';
import {
  Annotation,
  APPROVAL_KIND,
  BINDING_KIND,
  GROUP,
  HISTORY_KIND,
  NOTIFIER_KIND,
  SET_KIND,
} from '../../api/names.js';
import type { Notifier } from '../../api/notifier.js';
import { isAnnotated, isLive, type KubeObject, type NamespacedName } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { isMirror } from '../../fleet/adoption.js';
import { FleetIndex, type Pair, type WatchScope } from '../../fleet/fleet-index.js';
import type { PairView } from '../../fleet/pairing.js';
import { isInShard, passesWatchFilter, type ShardFilter } from '../../fleet/shard-filter.js';
import type { KubeClient } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { createInformer, Informer, withoutManagedFields } from '../../kube/informer.js';
import { CRDS, NAMESPACES, pathOf, type ResourceType } from '../../kube/paths.js';
import { sameJson } from '../../lib/json.js';
import { messageOf } from '../../lib/text.js';
import type { Log } from '../../runtime/log.js';
import { discoverClusterType } from '../../sources/data/provider-objects.js';
import { UNINSTALL_GUARD } from '../../sync/prune/uninstall-verdict.js';
import { CoreObjects } from './core-objects.js';
import { isStub, trimForeignBinding, trimForeignCluster } from './foreign-objects.js';

export interface ControllerShare extends WatchScope, ShardFilter {
  adoption: AdoptionMode;
}

type AnyInformer = Pick<Informer<KubeObject>, 'run' | 'synced' | 'trouble'>;

interface Informers {
  clusters: Informer<Cluster>;
  sets: Informer<ResourceSet>;
  bindings: Informer<Binding>;
  namespaces?: Informer<KubeObject>;
}

/** The management cluster's Clusters, sets and bindings, cached and watched. */
export class FleetCache extends FleetIndex<Informers> {
  /** Core's objects are not watched if no core set is ever adopted. */
  readonly core: CoreObjects | undefined;
  /** A shard watches no approvals and no notifiers. */
  readonly approvals: Informer<Approval> | undefined;
  readonly notifiers: Informer<Notifier> | undefined;
  /** Only their metadata. */
  readonly histories: Informer<KubeObject>;

  constructor(
    private readonly client: KubeClient,
    readonly share: ControllerShare,
    private readonly sourceInformers: AnyInformer[],
    log: Log,
  ) {
    super(informersFor(client, share, log), share, UNINSTALL_GUARD);
    if (share.adoption !== 'none') this.core = new CoreObjects(client, share.namespace, log);
    const source = { client, namespace: share.namespace, log };
    this.histories = watchIfServed(source, HISTORY_KIND, true);
    if (share.shard) return;
    this.approvals = watchIfServed(source, APPROVAL_KIND);
    this.notifiers = watchIfServed(source, NOTIFIER_KIND);
  }

  /** All informers on the management cluster. */
  get informers(): AnyInformer[] {
    const { clusters, sets, bindings, namespaces, approvals, notifiers, histories, core } = this;
    const own = [sets, bindings, approvals, notifiers, histories];
    const all = [clusters, namespaces, ...own, core?.sets, core?.bindings, ...this.sourceInformers];
    return all.filter((informer) => informer !== undefined);
  }

  /** Why one of the caches may be out of date, if one may. */
  get trouble(): string | undefined {
    return this.informers.map(({ trouble }) => trouble).find(Boolean);
  }

  override async checkStale(pair: Pair, set: ResourceSet, cluster: Cluster): Promise<string | undefined> {
    if (this.trouble) return 'a watch on the management cluster is failing';
    const fresh = await this.freshView(pair);
    const isSame = sameJson([set, cluster].map(fingerprint), [fresh.set, fresh.cluster].map(fingerprint));
    return isSame && fresh.admitted === this.view(pair).admitted ? undefined : 'the cache is behind';
  }

  /** Whether the pair is this controller's to work on. The caches contain the other pairs too. */
  isOurs({ cluster, set }: Pair): boolean {
    return this.worksOn(cluster) && passesWatchFilter(this.share, this.sets.get(set));
  }

  /** Whether the Cluster is this controller's. One that comes from another shard is, once its bindings are cached whole. */
  worksOn(cluster: NamespacedName): boolean {
    if (!isInShard(this.share, this.clusters.get(cluster))) return false;
    return !this.share.shard || !this.bindingsOfCluster(cluster).some(isStub);
  }

  /** A mirror set must not write while its core set is unpaused, since core would write the same objects. */
  whyMirrorWaits(set: ResourceSet): string | undefined {
    if (!isMirror(set) || isAnnotated(this.core?.sets.get(set.metadata), Annotation.paused)) return undefined;
    return `The core set ${set.metadata.name}, which this mirrors, is not paused`;
  }

  /** The set, the Cluster and its Namespace as the server has them now, for a step that must not trust a cache. */
  async freshView(pair: Pair): Promise<PairView> {
    const { namespace } = pair.cluster;
    const crossesNamespaces = namespace !== pair.set.namespace;
    const isReached = this.reaches(pair.set, namespace);
    const [set, cluster, namespaceObject] = await Promise.all([
      isReached ? this.client.get<ResourceSet>(pathOf(SET_KIND, pair.set)) : undefined,
      this.freshCluster(pair.cluster),
      isReached && crossesNamespaces ? this.client.get<KubeObject>(pathOf(NAMESPACES, { name: namespace })) : undefined,
    ]);
    return this.viewOf(pair, set, cluster, namespaceObject);
  }

  /**
   * The CRD or the namespace whose deletion is the reason that one of these objects is being deleted, if there is one.
   */
  async findCascadingDeletion(
    objects: readonly (ResourceSet | Binding)[],
  ): Promise<{ name: string } | Problem | undefined> {
    for (const { kind, metadata } of objects.filter((object) => object.metadata.deletionTimestamp)) {
      const crd = `${(kind === SET_KIND.kind ? SET_KIND : BINDING_KIND).plural}.${GROUP}`;
      const { namespace } = metadata;
      try {
        if (await this.isGoing(pathOf(CRDS, { name: crd }))) return { name: `the CRD ${crd}` };
        if (await this.isGoing(pathOf(NAMESPACES, { name: namespace }))) return { name: `the namespace ${namespace}` };
      } catch (error) {
        const message = `It is not known whether its CRD or its namespace is being deleted: ${messageOf(error)}`;
        return newProblem('InternalError', message);
      }
    }
    return undefined;
  }

  /** Whether the server says that the object is being deleted, or is gone. */
  private async isGoing(path: string): Promise<boolean> {
    return !isLive(await this.client.get<KubeObject>(path, { metadata: 'object' }));
  }

  async freshCluster(cluster: NamespacedName): Promise<Cluster | undefined> {
    const apiVersion = this.clusters.get(cluster)?.apiVersion;
    const fresh = apiVersion
      ? await this.client.get<Cluster>(pathOf({ apiVersion, plural: 'clusters' }, cluster))
      : undefined;
    // A version that is no longer served answers 404 too.
    return fresh ?? this.client.get<Cluster>(pathOf(await discoverClusterType(this.client), cluster));
  }
}

/** A kind has no objects until its CRD is installed, so an upgrade may bring the CRD after the controller. */
function watchIfServed<T extends KubeObject>(
  source: { client: KubeClient; namespace?: string; log: Log },
  type: ResourceType & { kind: string },
  metadataOnly = false,
): Informer<T> {
  const locate = async (): Promise<string | undefined> =>
    (await new Discovery(source.client).find(type.apiVersion, type.kind)) &&
    pathOf(type, { namespace: source.namespace });
  return createInformer(source, type, { locate, metadataOnly });
}

function informersFor(client: KubeClient, share: ControllerShare, log: Log): Informers {
  const { namespace, fleetNamespaces } = share;
  const source = { client, namespace, log };
  const clusters = new Informer<Cluster>({
    ...source,
    name: 'clusters',
    // Asked before each list, so that an upgrade of Cluster API needs no restart.
    locate: async () => pathOf(await discoverClusterType(client), { namespace }),
    trim: (cluster) => trimForeignCluster(share, trimCluster(cluster)),
  });
  const bindings = createInformer<Binding>(source, BINDING_KIND, {
    // How a shard trims a binding depends on its Cluster.
    locate: async () => {
      if (share.shard) await clusters.synced;
      return pathOf(BINDING_KIND, { namespace });
    },
    trim: (binding) => trimForeignBinding(share, clusters, withoutManagedFields(binding)),
  });
  const trimNamespace = (object: KubeObject): KubeObject =>
    withoutManagedFields({ ...object, metadata: { ...object.metadata, namespace: '' } });
  const namespaces =
    fleetNamespaces.length > 0
      ? createInformer({ client, log }, NAMESPACES, { metadataOnly: true, trim: trimNamespace })
      : undefined;
  return {
    clusters,
    sets: createInformer(source, SET_KIND),
    bindings,
    namespaces,
  };
}

/** Of a Cluster's status, only the condition that Outfitter writes is cached, and whether its Machines are ready. */
function trimCluster(cluster: Cluster): Cluster {
  const { apiVersion, kind, metadata, spec } = cluster;
  const { conditions, statusWith } = clusterConditions(cluster);
  const own = conditions.filter(({ type }) => type === ADDONS_READY);
  const ofMachines = conditions
    .filter(({ type }) => MACHINE_CONDITIONS.includes(type))
    .map((condition) => ({ ...condition, message: '' }));
  const trimmed: Cluster = { apiVersion, kind, metadata, spec };
  if (own.length + ofMachines.length > 0) trimmed.status = statusWith([...own, ...ofMachines]);
  return withoutManagedFields(trimmed);
}

/** A value that changes with everything in the object but its status. */
function fingerprint(object: KubeObject | undefined): unknown {
  const { uid, generation, labels, annotations, deletionTimestamp } = object?.metadata ?? {};
  return [uid, generation, labels, annotations, deletionTimestamp];
}
