import { CLUSTER_VERSIONS } from '../../api/cluster.js';
import { CORE_GROUP, type CoreBinding, type CoreFlag, type CoreSet } from '../../api/core-set.js';
import { ownerReferenceTo, type KubeObject } from '../../api/object.js';
import { isCoreOwner } from '../../fleet/adoption.js';
import type { KubeClient } from '../../kube/client.js';
import { conflictIfStale } from '../../kube/conflicts.js';
import { Discovery } from '../../kube/discovery.js';
import { Informer, withoutManagedFields } from '../../kube/informer.js';
import { pathOf } from '../../kube/paths.js';
import { sameJson } from '../../lib/json.js';
import type { Log } from '../../runtime/log.js';

const PLURALS = {
  ClusterResourceSet: 'clusterresourcesets',
  ClusterResourceSetBinding: 'clusterresourcesetbindings',
} as const;

/** Core's sets and bindings, in whichever version is served. Where its CRDs are absent there are none. */
export class CoreObjects {
  readonly sets: Informer<CoreSet>;
  readonly bindings: Informer<CoreBinding>;
  readonly bindingsIn: (namespace: string) => CoreBinding[];

  constructor(
    private readonly client: KubeClient,
    namespace: string | undefined,
    log: Log,
  ) {
    const keep = withoutManagedFields;
    const watch = <T extends KubeObject>(kind: keyof typeof PLURALS): Informer<T> => {
      const locate = async (): Promise<string | undefined> => {
        const type = await new Discovery(client).findFirst(CORE_GROUP, CLUSTER_VERSIONS, kind);
        return type && pathOf(type, { namespace });
      };
      return new Informer<T>({ name: `${PLURALS[kind]}.${CORE_GROUP}`, client, log, locate, trim: keep });
    };
    this.sets = watch('ClusterResourceSet');
    this.bindings = watch('ClusterResourceSetBinding');
    this.bindingsIn = this.bindings.index(({ metadata }) => metadata.namespace);
  }

  /** A merge patch, guarded by the resourceVersion. */
  async patchSet(core: CoreSet, patch: { metadata?: object; status?: object }): Promise<CoreSet> {
    const path = pathOfCore(core) + (patch.status ? '/status' : '');
    return this.sets.wrote(core, await this.client.patchIfUnchanged(path, core, patch).catch(conflictIfStale));
  }

  flagsOf({ metadata }: CoreSet, clusterName: string): CoreFlag[] {
    const binding = this.bindings.get({ namespace: metadata.namespace, name: clusterName });
    return binding?.spec?.bindings?.find((one) => one.clusterResourceSetName === metadata.name)?.resources ?? [];
  }

  /** Sets what a cluster's binding says of one set, as core would. With no flags, the set leaves the binding. */
  async writeFlags(core: CoreSet, clusterName: string, resources: CoreFlag[] | undefined): Promise<void> {
    const { namespace, name } = core.metadata;
    const binding = this.bindings.get({ namespace, name: clusterName });
    const before = binding?.spec?.bindings ?? [];
    if (sameJson(before.find((one) => one.clusterResourceSetName === name)?.resources, resources)) return;
    const bindings = before
      .filter((one) => one.clusterResourceSetName !== name)
      .concat(resources ? { clusterResourceSetName: name, resources } : []);
    const others = (binding?.metadata.ownerReferences ?? []).filter(
      (owner) => !isCoreOwner(owner) || owner.name !== name,
    );
    const ownerReferences = resources ? [...others, ownerReferenceTo(core)] : others;
    const spec = { clusterName, bindings };
    const { client } = this;
    if (!binding) {
      const { apiVersion } = core;
      const body = {
        apiVersion,
        kind: 'ClusterResourceSetBinding',
        metadata: { name: clusterName, ownerReferences },
        spec,
      };
      const path = pathOf({ apiVersion, plural: PLURALS.ClusterResourceSetBinding }, { namespace });
      this.bindings.wrote(undefined, await client.request<CoreBinding>('POST', path, { body }).catch(conflictIfStale));
    } else if (bindings.length > 0) {
      const patching = client.patchIfUnchanged(pathOfCore(binding), binding, { metadata: { ownerReferences }, spec });
      this.bindings.wrote(binding, await patching.catch(conflictIfStale));
    } else {
      await client.deleteIfUnchanged(pathOfCore(binding), binding).catch(conflictIfStale);
      this.bindings.gone(binding);
    }
  }
}

function pathOfCore({ apiVersion, kind, metadata }: KubeObject): string {
  return pathOf({ apiVersion, plural: PLURALS[kind as keyof typeof PLURALS] }, metadata);
}
