import { randomUUID } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { providerGroupOf, type Cluster, type ProviderRole } from '../api/cluster.js';
import { keyOf, type DataObject, type KubeObject, type NamespacedName } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import type { Chart } from '../charts/fetch/archive.js';
import type { FleetIndex } from '../fleet/fleet-index.js';
import { nextInheritedRoles } from '../fleet/roles.js';
import type { KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../kube/paths.js';
import type { JsonObject } from '../lib/json.js';
import { mergeValues } from '../manifests/template/context.js';
import { ClusterRenderer, type RendererParts } from '../render/cluster-renderer.js';
import { Renderer } from '../render/renderer.js';
import { RevisionReader } from '../revisions/reader.js';
import type { Revision } from '../revisions/revision.js';
import type { SourceReaders } from '../revisions/source-kinds.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { Clock } from '../runtime/timings.js';
import { DataObjects, type DataKind } from '../sources/data/data-objects.js';
import { Checkouts } from './checkouts.js';
import type { CatalogFolder } from './findings.js';
import { buildFleetIndex, overlayProposal, type FleetObjects } from './fleet-objects.js';
import { LocalCatalogs } from './local-catalogs.js';
import { evaluateHere } from './local-cel.js';
import { LocalDirectories } from './local-directories.js';
import type { Proposal } from './proposal.js';
import type { Remote, RemoteSettings } from './remote.js';

export interface WorkspaceSettings extends RemoteSettings {
  proposal: Proposal;
  /** The management cluster's objects. Empty if the command works on files alone. */
  live: FleetObjects;
  /** Folders that the user has given for catalogs, by the catalog's name. */
  named: ReadonlyMap<string, CatalogFolder>;
  /** Checkouts that the user has given for repositories, by the source's name. */
  sources?: ReadonlyMap<string, string>;
  /** Sets to treat as deleted. */
  deleted?: NamespacedName[];
  /** Replaces the real Remote, for a command that must fetch nothing. */
  remote?: RemoteSources;
  clock: Clock;
}

type RemoteSources = Pick<
  Remote,
  'catalogFiles' | 'treeOf' | 'fetchBase' | 'providers' | 'storedCharts' | 'storedDirectories'
> &
  Pick<RendererParts, 'charts' | 'helm'>;

/** Stands in for charts where their content does not matter, so that none is downloaded. */
export const UNFETCHED_CHARTS: RendererParts['charts'] = {
  get: ({ version }) => Promise.resolve({ digest: '', version, downloaded: Buffer.alloc(0) } as Chart),
  restore: () => Promise.resolve({ digest: '', name: '', version: '' } as Chart),
};

/** A user's files laid over the management cluster, with the controller's own renderer. */
export class Workspace {
  readonly fleet: FleetIndex;
  readonly catalogs: LocalCatalogs;
  readonly checkouts: Checkouts;
  readonly parts: RendererParts;
  readonly renderer: ClusterRenderer;
  /** Runs render jobs on this thread, where the controller uses a pool. */
  readonly jobRenderer: Renderer;
  readonly clock: Clock;
  private readonly dataObjects: DataObjects;
  private readonly directories: LocalDirectories;
  /** The ConfigMaps and Secrets that have been requested from the management cluster, by kind and name. */
  private readonly dataRequests = new Map<string, Promise<DataObject | undefined>>();
  private loadingRemote: Promise<RemoteSources> | undefined;

  constructor(readonly settings: WorkspaceSettings) {
    const { proposal, live, named, limits, showSecrets } = settings;
    this.clock = settings.clock;
    this.dataObjects = this.createDataObjects();
    this.fleet = buildFleetIndex(overlayProposal(live, proposal, settings.deleted));
    this.jobRenderer = new Renderer({ limits, now: () => performance.now() });
    this.checkouts = new Checkouts(settings.sources ?? new Map(), proposal, this.fleet.sets.all());
    const shared = {
      limits,
      showSecrets,
      checkouts: this.checkouts,
      renderer: this.jobRenderer,
      remote: () => this.remote(),
    };
    this.catalogs = new LocalCatalogs({ ...shared, proposal, live, named });
    this.directories = new LocalDirectories({
      ...shared,
      objects: this.dataObjects,
      isOffline: !settings.client,
      findCatalog: (name) => this.catalogs.findObject(name),
    });
    this.parts = this.createRendererParts();
    this.renderer = new ClusterRenderer(this.parts);
  }

  /** Gives each set in the files the `status.inheritedRoles` that the controller would give it. */
  async inheritRoles(): Promise<void> {
    for (const { metadata } of this.settings.proposal.sets) {
      const set = this.fleet.sets.get(metadata);
      if (!set) continue;
      const addons = await this.parts.revisions.addonRoles(set, UNTRACKED);
      const inheritedRoles = nextInheritedRoles(set, addons, this.fleet.bindingsOfSet(metadata), undefined);
      if (inheritedRoles) set.status = { ...set.status, inheritedRoles };
    }
  }

  /** The set's revision, with no chart's archive. Its id is not the real one. */
  readWithoutCharts(set: ResourceSet): Promise<Revision> {
    const { dataObjects: objects, catalogs, directories } = this;
    const storedCharts = { read: () => Promise.resolve([]) };
    return new RevisionReader({ objects, catalogs, directories, storedCharts, charts: UNFETCHED_CHARTS }).read(
      set,
      UNTRACKED,
    );
  }

  /** A ConfigMap or Secret from the files, or else from the management cluster. */
  async data(kind: DataKind, name: NamespacedName): Promise<DataObject | undefined> {
    const { proposal, client } = this.settings;
    const written = proposal.find<DataObject>('', kind, name);
    if (!client || (written && kind !== 'Secret')) return written;
    const key = `${kind}/${keyOf(name)}`;
    let request = this.dataRequests.get(key);
    if (!request) {
      const type = kind === 'Secret' ? SECRETS : CONFIG_MAPS;
      request = written ? withLiveUid(client, written) : client.get<DataObject>(pathOf(type, name));
      this.dataRequests.set(key, request);
    }
    return request;
  }

  private createDataObjects(): DataObjects {
    const collections = {
      ConfigMap: { get: (name: NamespacedName) => this.data('ConfigMap', name) },
      Secret: { get: (name: NamespacedName) => this.data('Secret', name) },
    };
    const notInFiles = (namespace: string): string => `of namespace ${namespace} is not in the files`;
    return new DataObjects(collections, undefined, this.settings.client ? undefined : notInFiles);
  }

  /** Each part that needs the Remote loads it on its first use. */
  private createRendererParts(): RendererParts {
    const { client, mirrors, showSecrets } = this.settings;
    const { dataObjects: objects, directories } = this;
    const charts: RendererParts['charts'] = {
      get: async (...args) => (await this.remote()).charts.get(...args),
      restore: async (...args) => (await this.remote()).charts.restore(...args),
    };
    const storedCharts: SourceReaders['storedCharts'] = {
      read: async (...args) => {
        if (!client) return [];
        return (await this.remote()).storedCharts?.read(...args) ?? [];
      },
    };
    return {
      objects,
      charts,
      showSecrets,
      helm: { render: async (...args) => (await this.remote()).helm.render(...args) },
      revisions: new RevisionReader({ objects, catalogs: this.catalogs, charts, storedCharts, directories }, mirrors),
      pool: { render: (_set, job) => Promise.resolve(this.jobRenderer.render(job)) },
      cel: { evaluate: (_asker, task) => evaluateHere(task, this.settings.limits) },
      providers: { read: (cluster, role) => this.readProvider(cluster, role) },
    };
  }

  private async remote(): Promise<RemoteSources> {
    if (this.settings.remote) return this.settings.remote;
    this.loadingRemote ??= import('./remote.js').then(({ Remote }) => new Remote(this.settings, this.dataObjects));
    return this.loadingRemote;
  }

  /** A Cluster's infrastructure or control plane object: that in the files, merged over the management cluster's. */
  private async readProvider(cluster: Cluster, role: ProviderRole): Promise<{ object: JsonObject | null } | Problem> {
    const { client, proposal } = this.settings;
    const providers = client && (await this.remote()).providers;
    const stored = await providers?.read(cluster, role, UNTRACKED);
    const ref = cluster.spec?.[`${role}Ref`];
    if (!ref) return stored ?? { object: null };

    const name = { namespace: cluster.metadata.namespace, name: ref.name ?? '' };
    const written = proposal.find<KubeObject>(providerGroupOf(ref, role), ref.kind, name);
    if (written) {
      const live = stored && 'object' in stored ? stored.object : null;
      return { object: mergeValues([live ?? {}, written as unknown as JsonObject]) };
    }
    if (stored) return stored;
    return newProblem('WaitingForCluster', `The Cluster's ${role}, ${ref.kind} ${ref.name}, is not in the files`);
  }
}

/**
 * Gives a Secret from the files the UID that it has on the management cluster, since the UID salts its set's revision.
 * A Secret that does not exist yet gets a random UID, so that no unsalted digest is printed.
 */
async function withLiveUid(client: KubeClient, written: DataObject): Promise<DataObject> {
  const path = pathOf(SECRETS, written.metadata);
  const live = await client.get<KubeObject>(path, { metadata: 'object' }).catch(ignoring(403));
  return { ...written, metadata: { ...written.metadata, uid: live?.metadata.uid ?? randomUUID() } };
}
