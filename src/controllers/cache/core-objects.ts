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

/** The part of a core binding that Outfitter writes. */
type BindingContent = { metadata: object; spec: object };

/**
 * Cluster API's own (core) sets and bindings, in whichever version is served. Where their CRDs are absent there are
 * none.
 */
export class CoreObjects {
  readonly sets: Informer<CoreSet>;
  readonly bindings: Informer<CoreBinding>;
  readonly bindingsIn: (namespace: string) => CoreBinding[];

  constructor(
    private readonly client: KubeClient,
    namespace: string | undefined,
    log: Log,
  ) {
    const watch = <T extends KubeObject>(kind: keyof typeof PLURALS): Informer<T> => {
      const locate = async (): Promise<string | undefined> => {
        const type = await new Discovery(client).findFirst(CORE_GROUP, CLUSTER_VERSIONS, kind);
        return type && pathOf(type, { namespace });
      };
      return new Informer<T>({
        name: `${PLURALS[kind]}.${CORE_GROUP}`,
        client,
        log,
        locate,
        trim: withoutManagedFields,
      });
    };
    this.sets = watch('ClusterResourceSet');
    this.bindings = watch('ClusterResourceSetBinding');
    this.bindingsIn = this.bindings.index(({ metadata }) => metadata.namespace);
  }

  /** Sends a merge patch, guarded by the resourceVersion. */
  async patchSet(core: CoreSet, patch: { metadata?: object; status?: object }): Promise<CoreSet> {
    const path = pathOfCore(core) + (patch.status ? '/status' : '');
    return this.sets.wrote(core, await this.client.patchIfUnchanged(path, core, patch).catch(conflictIfStale));
  }

  flagsOf({ metadata }: CoreSet, clusterName: string): CoreFlag[] {
    const binding = this.bindings.get({ namespace: metadata.namespace, name: clusterName });
    return binding?.spec?.bindings?.find((entry) => entry.clusterResourceSetName === metadata.name)?.resources ?? [];
  }

  /** Sets what a cluster's binding says of one set, as core would. With no flags, the set leaves the binding. */
  async writeFlags(core: CoreSet, clusterName: string, resources: CoreFlag[] | undefined): Promise<void> {
    const { namespace, name } = core.metadata;
    const binding = this.bindings.get({ namespace, name: clusterName });
    const before = binding?.spec?.bindings ?? [];
    if (sameJson(before.find((entry) => entry.clusterResourceSetName === name)?.resources, resources)) return;
    const bindings = before.filter((entry) => entry.clusterResourceSetName !== name);
    const ownerReferences = (binding?.metadata.ownerReferences ?? []).filter(
      (owner) => !isCoreOwner(owner) || owner.name !== name,
    );
    if (resources) {
      bindings.push({ clusterResourceSetName: name, resources });
      ownerReferences.push(ownerReferenceTo(core));
    }
    const content = { metadata: { ownerReferences }, spec: { clusterName, bindings } };
    if (!binding) await this.createBinding(core, clusterName, content);
    else if (bindings.length > 0) await this.patchBinding(binding, content);
    else await this.deleteBinding(binding);
  }

  private async createBinding({ apiVersion, metadata }: CoreSet, name: string, content: BindingContent): Promise<void> {
    const body = {
      apiVersion,
      kind: 'ClusterResourceSetBinding',
      metadata: { name, ...content.metadata },
      spec: content.spec,
    };
    const path = pathOf({ apiVersion, plural: PLURALS.ClusterResourceSetBinding }, { namespace: metadata.namespace });
    const created = await this.client.request<CoreBinding>('POST', path, { body }).catch(conflictIfStale);
    this.bindings.wrote(undefined, created);
  }

  private async patchBinding(binding: CoreBinding, content: BindingContent): Promise<void> {
    const patched = await this.client.patchIfUnchanged(pathOfCore(binding), binding, content).catch(conflictIfStale);
    this.bindings.wrote(binding, patched);
  }

  private async deleteBinding(binding: CoreBinding): Promise<void> {
    await this.client.deleteIfUnchanged(pathOfCore(binding), binding).catch(conflictIfStale);
    this.bindings.gone(binding);
  }
}

function pathOfCore({ apiVersion, kind, metadata }: KubeObject): string {
  return pathOf({ apiVersion, plural: PLURALS[kind as keyof typeof PLURALS] }, metadata);
}
