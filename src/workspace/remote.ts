import { catalogPathOf, type AddonCatalog } from '../api/catalog.js';
import { keyOf } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { Charts } from '../charts/fetch/downloads.js';
import { StoredCharts } from '../charts/fetch/stored.js';
import { Helm } from '../charts/helm/helm.js';
import type { KubeClient } from '../kube/client.js';
import { LoadingCache } from '../lib/cache.js';
import { digestOf } from '../lib/json.js';
import { Dependencies, UNTRACKED } from '../runtime/dependencies.js';
import { Programs } from '../runtime/program.js';
import { readCatalogFiles } from '../sources/catalog/files.js';
import type { CatalogFiles } from '../sources/catalog/format.js';
import { CatalogSnapshots } from '../sources/catalog/snapshot.js';
import type { DataObjects } from '../sources/data/data-objects.js';
import { providersReadOnce, type ProviderObjects } from '../sources/data/provider-objects.js';
import { fetchBase, type RemoteBase } from '../sources/directory/remote-bases.js';
import { StoredDirectories } from '../sources/directory/stored.js';
import { readAccess, type FetchSettings } from '../sources/remote/access.js';
import { fetchCommit } from '../sources/remote/git.js';
import type { MemoryTree } from '../sources/remote/tree.js';

export interface RemoteSettings extends FetchSettings {
  /** The management cluster's client. Absent if the command works on files alone. */
  client?: KubeClient;
  signal: AbortSignal;
  showSecrets?: boolean;
}

/**
 * The sources that need Git, Helm or a server. A command imports this only when it needs one, so that it starts fast.
 */
export class Remote {
  readonly charts: Charts;
  readonly helm: Helm;
  readonly providers: ProviderObjects | undefined;
  readonly storedCharts: StoredCharts | undefined;
  readonly storedDirectories: StoredDirectories | undefined;
  private readonly programs: Programs;
  private readonly trees = new LoadingCache<MemoryTree | Problem>(100);

  constructor(
    private readonly settings: RemoteSettings,
    private readonly objects: DataObjects,
  ) {
    const { client, env, limits, signal } = settings;
    const dependencies = new Dependencies();
    this.programs = new Programs(env, limits, signal);
    this.charts = new Charts({ ...settings, programs: this.programs, objects, dependencies });
    this.helm = new Helm(this.programs, settings.showSecrets);
    this.storedCharts = client && new StoredCharts(client);
    this.storedDirectories = client && new StoredDirectories(client);
    this.providers = client && providersReadOnce(client);
  }

  /**
   * The files at the catalog's ref. With `preferStored`, those of the commit that the controller has stored, if any.
   */
  async catalogFiles(catalog: AddonCatalog, preferStored: boolean): Promise<{ files: CatalogFiles } | Problem> {
    const { client, limits, showSecrets } = this.settings;
    const { metadata } = catalog;
    const failure = (cause: string): Problem =>
      newProblem(
        'FetchFailed',
        `AddonCatalog ${metadata.name}: ${cause}. For a folder in its place, give --catalog ${metadata.name}=FOLDER`,
      );
    const snapshot = preferStored && client ? await new CatalogSnapshots(client).read(catalog) : undefined;
    if (snapshot) return isProblem(snapshot) ? { ...failure(snapshot.message), reason: snapshot.reason } : snapshot;
    const tree = await this.treeOf(catalog);
    if (isProblem(tree)) return failure(tree.message);
    const files = await readCatalogFiles(
      { programs: this.programs, limits, showSecrets },
      tree,
      catalogPathOf(catalog),
    );
    return isProblem(files) ? failure(files.message) : { files };
  }

  /** A base that the catalog's repository names. Where the catalog's login is not at hand, the base is tried without. */
  readonly fetchBase = (base: RemoteBase, catalog: AddonCatalog | undefined): Promise<MemoryTree | Problem> =>
    this.trees.fetch(digestOf([catalog && keyOf(catalog.metadata), base.url, base.ref]), async () => {
      const { limits, authority, showSecrets } = this.settings;
      const source = catalog?.spec.git;
      const login = source && (await readAccess(this.objects, catalog.metadata.namespace, source.secretRef, UNTRACKED));
      const referrer = source && login && !isProblem(login) ? { source, ...login } : undefined;
      return fetchBase({ programs: this.programs, limits, authority, showSecrets }, base, referrer);
    });

  /** The catalog's whole repository, at its ref. */
  readonly treeOf = ({ metadata, spec: { git } }: AddonCatalog): Promise<MemoryTree | Problem> =>
    this.trees.fetch(keyOf(metadata), async () => {
      const { limits, authority, showSecrets } = this.settings;
      if (!git) return newProblem('FetchFailed', "Flux's artifacts can be fetched only from inside the cluster");
      const login = await readAccess(this.objects, metadata.namespace, git.secretRef, UNTRACKED);
      if (isProblem(login)) return login;
      const fetcher = { programs: this.programs, limits, authority, showSecrets };
      const checkout = await fetchCommit(fetcher, git, login.access, () => () => true);
      return isProblem(checkout) ? checkout : checkout.tree;
    });
}
