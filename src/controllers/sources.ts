import type { AddonCatalog } from '../api/catalog.js';
import { CATALOG_KIND } from '../api/names.js';
import type { DataObject } from '../api/object.js';
import { Charts } from '../charts/fetch/downloads.js';
import { StoredCharts } from '../charts/fetch/stored.js';
import { Helm } from '../charts/helm/helm.js';
import type { KubeClient } from '../kube/client.js';
import { createInformer, type Informer } from '../kube/informer.js';
import { OnDemand } from '../kube/on-demand.js';
import { CONFIG_MAPS, SECRETS } from '../kube/paths.js';
import { RenderPool } from '../render/pool.js';
import { RevisionReader } from '../revisions/reader.js';
import type { Dependencies } from '../runtime/dependencies.js';
import type { Log } from '../runtime/log.js';
import { Programs } from '../runtime/program.js';
import { BUILT_IN_CATALOG, loadCatalog } from '../sources/catalog/built-in.js';
import { Catalogs } from '../sources/catalog/catalogs.js';
import { CatalogSnapshots } from '../sources/catalog/snapshot.js';
import { dataKey, DataObjects } from '../sources/data/data-objects.js';
import { ProviderObjects } from '../sources/data/provider-objects.js';
import { Repositories } from '../sources/directory/repositories.js';
import { RepositoryStates } from '../sources/directory/repository-states.js';
import { StoredDirectories } from '../sources/directory/stored.js';
import type { FetchOptions, FetchSettings } from '../sources/remote/access.js';

export interface SourceSettings extends FetchSettings {
  /** The client for the management cluster. The controller closes it when it stops. */
  client: KubeClient;
  /** The one namespace to watch. The default is all of them. */
  namespace?: string;
  log: Log;
}

/** Everything that a set is rendered from. The caller must run the informers among them. */
export interface Sources {
  secrets: OnDemand<DataObject>;
  configMaps: OnDemand<DataObject>;
  catalogObjects: Informer<AddonCatalog>;
  objects: DataObjects;
  providers: ProviderObjects;
  catalogs: Catalogs;
  git: FetchOptions;
  charts: Charts;
  storedCharts: StoredCharts;
  repositories: Repositories;
  directories: StoredDirectories;
  helm: Helm;
  revisions: RevisionReader;
  pool: RenderPool;
}

/** `onUse` sees each ConfigMap and Secret that is referred to. */
export async function openSources(
  { client, namespace, limits, mirrors, mirrorLogin, authority, env, log }: SourceSettings,
  dependencies: Dependencies,
  onUse: (object: DataObject) => void,
  signal: AbortSignal,
): Promise<Sources> {
  const secrets = new OnDemand<DataObject>({ client, type: SECRETS, namespace, log });
  const configMaps = new OnDemand<DataObject>({ client, type: CONFIG_MAPS, namespace, log });
  const catalogObjects = createInformer<AddonCatalog>({ client, namespace, log }, CATALOG_KIND);
  const collections = { Secret: secrets, ConfigMap: configMaps };
  for (const kind of ['ConfigMap', 'Secret'] as const) {
    collections[kind].versions.onChange(({ object }) => dependencies.changed(dataKey({ kind, ...object.metadata })));
  }
  const objects = new DataObjects(collections, onUse);
  const builtIn = await loadCatalog(BUILT_IN_CATALOG);
  const pool = new RenderPool(limits);
  const git = { programs: new Programs(env, limits, signal), limits, authority };
  const snapshots = new CatalogSnapshots(client);
  const catalogs = new Catalogs({ builtIn, objects: catalogObjects, snapshots, pool, dependencies });
  const charts = new Charts({ ...git, objects, dependencies, mirrors, mirrorLogin });
  const providers = new ProviderObjects({ client, namespace, dependencies, log, signal });
  const helm = new Helm(git.programs);
  const repositories = new Repositories({ client, namespace, catalogObjects, objects, git, dependencies, log });
  const storedCharts = new StoredCharts(client, secrets.versions);
  const directories = new StoredDirectories(client, secrets.versions);
  const readers = { objects, catalogs, charts, storedCharts, directories };
  const repositoryStates = new RepositoryStates(catalogObjects, repositories);
  const revisions = new RevisionReader({ ...readers, repositoryStates }, mirrors);
  return { ...readers, secrets, configMaps, catalogObjects, providers, repositories, git, helm, revisions, pool };
}
