import { randomUUID } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { providerGroupOf, type Cluster, type ProviderRole } from '../api/cluster.js';
import { keyOf, type DataObject, type KubeObject, type NamespacedName } from '../api/object.js';
import { newProblem, type Problem } from '../api/reasons.js';
import type { FleetIndex } from '../fleet/fleet-index.js';
import { nextInheritedRoles } from '../fleet/roles.js';
import type { KubeClient } from '../kube/client.js';
import { ignoring } from '../kube/errors.js';
import { CONFIG_MAPS, pathOf, SECRETS } from '../kube/paths.js';
import type { JsonObject } from '../lib/json.js';
import { mergeValues } from '../manifests/template/context.js';
import { ClusterRenderer, type RendererParts } from '../render/cluster-renderer.js';
import { Renderer } from '../render/renderer.js';
import { RevisionReader } from '../revisions/revision.js';
import type { SourceReaders } from '../revisions/source-kinds.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import { DataObjects, type DataKind } from '../sources/data/data-objects.js';
import { Checkouts } from './checkouts.js';
import type { CatalogFolder } from './findings.js';
import { indexOf, overlaid, type FleetObjects } from './fleet-objects.js';
import { LocalCatalogs } from './local-catalogs.js';
import { LocalDirectories } from './local-directories.js';
import type { Proposal } from './proposal.js';
import type { Remote, RemoteSettings } from './remote.js';

export interface WorkspaceSettings extends RemoteSettings {
  proposal: Proposal;
  /** What the management cluster has, if it is read. */
  live: FleetObjects;
  named: ReadonlyMap<string, CatalogFolder>;
  /** Checkouts that the user has given for repositories, by the source's name. */
  sources?: ReadonlyMap<string, string>;
  /** Sets to treat as deleted. */
  deleted?: NamespacedName[];
  /** Replaces the real Remote, for a command that must fetch nothing. */
  remote?: Pick<Remote, 'catalogFiles' | 'treeOf' | 'providers' | 'storedCharts' | 'storedDirectories'> &
    Pick<RendererParts, 'charts' | 'helm'>;
}

/** A user's files laid over the management cluster, with the controller's own renderer. */
export class Workspace {
  readonly fleet: FleetIndex;
  readonly catalogs: LocalCatalogs;
  readonly checkouts: Checkouts;
  readonly parts: RendererParts;
  readonly renderer: ClusterRenderer;
  /** Runs render jobs on this thread, where the controller uses a pool. */
  readonly jobRenderer: Renderer;
  private readonly stored = new Map<string, Promise<DataObject | undefined>>();

  constructor(readonly settings: WorkspaceSettings) {
    const { proposal, live, limits, mirrors, client } = settings;
    const collections = {
      ConfigMap: { get: (name: NamespacedName) => this.data('ConfigMap', name) },
      Secret: { get: (name: NamespacedName) => this.data('Secret', name) },
    };
    const notInFiles = (namespace: string): string => `of namespace ${namespace} is not in the files`;
    const objects = new DataObjects(collections, undefined, client ? undefined : notInFiles);
    let loading: Promise<NonNullable<WorkspaceSettings['remote']>> | undefined;
    const remote = async (): NonNullable<typeof loading> =>
      settings.remote ?? (loading ??= import('./remote.js').then(({ Remote }) => new Remote(settings, objects)));
    const charts: RendererParts['charts'] = {
      get: async (...args) => (await remote()).charts.get(...args),
      restore: async (...args) => (await remote()).charts.restore(...args),
    };
    const storedCharts: SourceReaders['storedCharts'] = {
      read: async (...args) => (client && (await remote()).storedCharts?.read(...args)) ?? [],
    };
    this.fleet = indexOf(overlaid(live, proposal, settings.deleted));
    this.jobRenderer = new Renderer({ limits, now: () => performance.now() }, mirrors);
    const checkouts = new Checkouts(settings.sources ?? new Map(), proposal, this.fleet.sets.all());
    this.checkouts = checkouts;
    this.catalogs = new LocalCatalogs({ ...settings, checkouts, renderer: this.jobRenderer, remote });
    const directories = new LocalDirectories({
      checkouts,
      limits,
      showSecrets: settings.showSecrets,
      remote,
      renderer: this.jobRenderer,
      catalogOf: (name) => this.catalogs.objectOf(name),
    });
    this.parts = {
      objects,
      charts,
      showSecrets: settings.showSecrets,
      helm: { render: async (...args) => (await remote()).helm.render(...args) },
      revisions: new RevisionReader({ objects, catalogs: this.catalogs, charts, storedCharts, directories }),
      pool: { render: (_set, job) => Promise.resolve(this.jobRenderer.render(job)) },
      providers: {
        read: async (cluster, role) => this.provider(cluster, role, client && (await remote()).providers),
      },
    };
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

  /** A ConfigMap or Secret from the files, or else from the management cluster. */
  async data(kind: DataKind, name: NamespacedName): Promise<DataObject | undefined> {
    const { proposal, client } = this.settings;
    const written = proposal.find<DataObject>('', kind, name);
    if (!client || (written && kind !== 'Secret')) return written;
    const key = `${kind}/${keyOf(name)}`;
    const reading =
      this.stored.get(key) ??
      (written
        ? withLiveUid(client, written)
        : client.get<DataObject>(pathOf(kind === 'Secret' ? SECRETS : CONFIG_MAPS, name)));
    this.stored.set(key, reading);
    return reading;
  }

  private async provider(
    cluster: Cluster,
    role: ProviderRole,
    server: Remote['providers'],
  ): Promise<{ object: JsonObject | null } | Problem> {
    const ref = cluster.spec?.[`${role}Ref`];
    const name = { namespace: cluster.metadata.namespace, name: ref?.name ?? '' };
    const written = ref && this.settings.proposal.find<KubeObject>(providerGroupOf(ref, role), ref.kind, name);
    const stored = await server?.read(cluster, role, UNTRACKED);
    const live = stored && 'object' in stored ? stored.object : null;
    if (written) return { object: mergeValues([live ?? {}, written as unknown as JsonObject]) };
    if (stored || !ref) return stored ?? { object: null };
    const message = `The Cluster's ${role}, ${ref.kind} ${ref.name}, is not in the files`;
    return newProblem('WaitingForCluster', message);
  }
}

/** A Secret's UID salts its set's revision. One that is yet to be made gets a random salt, so no plain digest is printed. */
async function withLiveUid(client: KubeClient, written: DataObject): Promise<DataObject> {
  const path = pathOf(SECRETS, written.metadata);
  const live = await client.get<KubeObject>(path, { metadata: 'object' }).catch(ignoring(403));
  return { ...written, metadata: { ...written.metadata, uid: live?.metadata.uid ?? randomUUID() } };
}
