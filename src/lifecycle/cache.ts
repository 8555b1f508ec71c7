import { setTimeout as sleep } from 'node:timers/promises';
import type { AvailabilityGate } from '../api/cluster.js';
import { holdKindOf } from '../api/lifecycle.js';
import { Label } from '../api/names.js';
import { keyOf, type KubeObject, type NamespacedName, type ObjectMeta } from '../api/object.js';
import { ApiError, ignoring } from '../kube/errors.js';
import type { Informer, InformerOptions } from '../kube/informer.js';
import { OptionalInformers } from '../kube/optional-informers.js';
import { pathOf } from '../kube/paths.js';
import { stringAt, valueAt } from '../lib/json.js';
import type { Track } from '../runtime/dependencies.js';
import { discoverClusterApiType } from '../sources/data/provider-objects.js';
import type { LifecycleContext } from './context.js';
import { clusterKeyOf, hasRuntimeSdk, WORKER_KINDS, type WorkerKind } from './holds.js';

/** A MachineDeployment, a MachinePool or a worker Machine, as its metadata. */
export interface CachedWorker {
  type: WorkerKind;
  object: KubeObject;
  cache: Informer<KubeObject>;
}

type ClusterClass = KubeObject & { spec?: { availabilityGates?: AvailabilityGate[] } };

type WatchedKind = Pick<InformerOptions<KubeObject>, 'trim' | 'metadataOnly' | 'labelSelector'>;

const DEPLOYMENTS = { apiVersion: 'apps/v1', plural: 'deployments' };
const RUNTIME_SDK = "Cluster API's feature gate RuntimeSDK";

/** Cluster API's objects that lifecycle holds need. A kind is watched from the first time that it is needed. */
export class LifecycleCache {
  private readonly informers: OptionalInformers;
  private runtimeSdk: Promise<boolean | undefined> | undefined;
  private readonly workerIndexes = new Map<WorkerKind, (cluster: string) => CachedWorker[]>();

  /** `onWorker` is called with the Cluster whose worker has changed. */
  constructor(
    private readonly context: Pick<LifecycleContext, 'client' | 'fleet' | 'dependencies' | 'timings' | 'log'>,
    private readonly onWorker: (cluster: NamespacedName) => void,
    private readonly signal: AbortSignal,
  ) {
    this.informers = new OptionalInformers(signal, context.timings.retrySoonMs);
  }

  /** Resolves once these kinds are cached. Throws the server's 403 if one may not be listed. */
  async watchWorkers(types: readonly WorkerKind[]): Promise<void> {
    for (const type of types) {
      const { kind, labelSelector } = type;
      const cache = await this.open(kind, { metadataOnly: true, labelSelector, trim: trimWorker }, (informer) => {
        informer.onChange(({ object: { metadata } }) =>
          this.onWorker({ namespace: metadata.namespace, name: metadata.labels?.[Label.clusterName] ?? '' }),
        );
        const byCluster = informer.index(clusterKeyOf);
        this.workerIndexes.set(type, (key) => byCluster(key).map((object) => ({ type, object, cache: informer })));
      });
      if (cache instanceof ApiError) throw cache;
    }
  }

  /** The Cluster's workers, of the kinds that are watched. */
  workers(cluster: NamespacedName): CachedWorker[] {
    return WORKER_KINDS.flatMap((type) => this.workerIndexes.get(type)?.(keyOf(cluster)) ?? []);
  }

  /** A ClusterClass's availability gates. Undefined if ClusterClasses may not be read. */
  async gatesOfClass(name: NamespacedName, track: Track): Promise<AvailabilityGate[] | undefined> {
    const inputKey = (clusterClass: NamespacedName): string => `ClusterClass ${keyOf(clusterClass)}`;
    track(inputKey(name));
    const cache = await this.open('ClusterClass', { trim: trimClass }, (informer) =>
      informer.onChange(({ object }) => this.context.dependencies.changed(inputKey(object.metadata))),
    );
    if (cache instanceof ApiError) return undefined;
    const clusterClass: ClusterClass | undefined = cache.get(name);
    return clusterClass?.spec?.availabilityGates ?? [];
  }

  /** Whether Cluster API's manager has its RuntimeSDK gate on. Undefined if its Deployment cannot be read. */
  honoursUpgradeHolds(track: Track): Promise<boolean | undefined> {
    track(RUNTIME_SDK);
    if (this.runtimeSdk) return this.runtimeSdk;
    this.runtimeSdk = this.readRuntimeSdk().catch(() => undefined);
    void this.pollRuntimeSdk();
    return this.runtimeSdk;
  }

  /** Reads the feature gate again and again, once for all Clusters. If a read fails, the last answer stands. */
  private async pollRuntimeSdk(): Promise<void> {
    const { timings, dependencies } = this.context;
    while (await sleep(timings.pollMs, true, { signal: this.signal }).catch(() => false)) {
      const before = await this.runtimeSdk;
      const after = await this.readRuntimeSdk().catch(() => before);
      this.runtimeSdk = Promise.resolve(after);
      if (after !== before) dependencies.changed(RUNTIME_SDK);
    }
  }

  private async readRuntimeSdk(): Promise<boolean | undefined> {
    const query = { labelSelector: 'cluster.x-k8s.io/provider=cluster-api' };
    const deployments = await this.context.client.list(pathOf(DEPLOYMENTS), { query }).catch(ignoring(403));
    const managers = (deployments?.items ?? [])
      .flatMap(containersOf)
      .filter((container) => stringAt(container, 'name') === 'manager');
    return managers.length > 0 ? hasRuntimeSdk(managers.flatMap(commandLineOf)) : undefined;
  }

  private open(
    kind: string,
    watched: WatchedKind,
    prepare: (informer: Informer<KubeObject>) => void,
  ): Promise<Informer<KubeObject> | ApiError> {
    const { client, fleet, log } = this.context;
    const locate = async (): Promise<string | undefined> => {
      const type = await discoverClusterApiType(client, kind);
      return type && pathOf(type, { namespace: fleet.share.namespace });
    };
    return this.informers.open({ name: kind, client, log, locate, ...watched }, prepare);
  }
}

function containersOf(deployment: unknown): unknown[] {
  return (valueAt(deployment, 'spec', 'template', 'spec', 'containers') ?? []) as unknown[];
}

function commandLineOf(container: unknown): string[] {
  const { command = [], args = [] } = container as { command?: string[]; args?: string[] };
  return [...command, ...args];
}

/** Only what the holds need is cached, since a large fleet has a hundred thousand Machines. */
function trimWorker({ metadata }: KubeObject): KubeObject {
  const { namespace, name, uid, resourceVersion, deletionTimestamp, finalizers } = metadata;
  const labels = { [Label.clusterName]: metadata.labels?.[Label.clusterName] ?? '' };
  const annotations = Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => holdKindOf(key)));
  const trimmed = { namespace, name, uid, resourceVersion, deletionTimestamp, finalizers, labels, annotations };
  return { metadata: trimmed as Partial<ObjectMeta> } as KubeObject;
}

function trimClass({ metadata: { namespace, name, uid, resourceVersion }, spec }: ClusterClass): ClusterClass {
  const metadata = { namespace, name, uid, resourceVersion };
  return { metadata, spec: { availabilityGates: spec?.availabilityGates } } as ClusterClass;
}
