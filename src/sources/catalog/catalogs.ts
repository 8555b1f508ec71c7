import type { AddonCatalog } from '../../api/catalog.js';
import { findCondition } from '../../api/conditions.js';
import { Annotation } from '../../api/names.js';
import { isAnnotated, keyOf, type KubeObject, type NamespacedName } from '../../api/object.js';
import { isFailure, isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { shortRevision } from '../../api/repository.js';
import type { ResourceRef } from '../../api/set.js';
import type { Informer } from '../../kube/informer.js';
import type { UnreadableDocument } from '../../kube/secret-store.js';
import type { Store } from '../../kube/store.js';
import { LoadingCache } from '../../lib/cache.js';
import type { Catalog } from '../../manifests/job.js';
import type { Dependencies, Track } from '../../runtime/dependencies.js';
import { dataKey } from '../data/data-objects.js';
import type { CatalogFiles } from './format.js';
import { snapshotSecretName, type CatalogSnapshot, type CatalogSnapshots } from './snapshot.js';

/** The commit that a catalog's sets get. */
export interface CommitInUse extends Omit<CatalogSnapshot, 'files'> {
  addons: Catalog;
}

/** A catalog's stored commit. Undefined if it has none. */
type StoredCommit = CommitInUse | UnreadableDocument | undefined;

export interface CatalogsOptions {
  builtIn: Catalog;
  objects: Informer<AddonCatalog>;
  snapshots: CatalogSnapshots;
  /** Reads a catalog's files on a worker thread. */
  pool: { readCatalog(owner: string, files: CatalogFiles): Promise<Catalog | Problem> };
  dependencies: Dependencies;
}

/** The built-in catalog, and the last good commit of each AddonCatalog. */
export class Catalogs {
  /** Only a good commit is cached, since after `clusterctl move` the snapshot and its parts arrive later than their catalog. */
  private readonly byUid = new LoadingCache<StoredCommit>(
    10_000,
    (stored) => stored !== undefined && !isProblem(stored) && {},
  );

  constructor(private readonly options: CatalogsOptions) {
    options.objects.onChange(({ object, before, after }) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.byUid.delete(before.metadata.uid);
      options.dependencies.changed(catalogKey(object.metadata));
    });
  }

  /** Uses each commit that another process stores. This is for a process that does not fetch every catalog itself. */
  follow(secrets: Store<KubeObject>): void {
    const withSnapshot = this.options.objects.index((catalog) => keyOf(snapshotSecretName(catalog)));
    secrets.onChange(({ after }) => {
      if (!after) return;
      for (const { metadata } of withSnapshot(keyOf(after.metadata))) {
        this.byUid.delete(metadata.uid);
        this.options.dependencies.changed(catalogKey(metadata));
      }
    });
  }

  /** The catalog that has an entry's add-on. */
  async read(namespace: string, { catalog: name }: ResourceRef, track: Track): Promise<Catalog | Problem> {
    if (name === undefined) return this.options.builtIn;
    track(catalogKey({ namespace, name }));
    const catalog = this.options.objects.get({ namespace, name });
    if (!catalog) return newProblem('SourceNotFound', `AddonCatalog ${name} does not exist in namespace ${namespace}`);
    const stored = await this.stored(catalog);
    if (stored && !isProblem(stored)) return stored.addons;
    track(dataKey({ kind: 'Secret', ...snapshotSecretName(catalog) }));
    if (stored) return newProblem(stored.reason, `AddonCatalog ${name}: ${stored.message}`);
    return whyNoCommit(catalog);
  }

  /** When the commit in use was fetched, if the entry's catalog has one. */
  async fetchedAt(namespace: string, { catalog: name }: ResourceRef): Promise<number | undefined> {
    const catalog = name === undefined ? undefined : this.options.objects.get({ namespace, name });
    return catalog && (await this.inUse(catalog))?.fetchedAt;
  }

  async commitOf(name: NamespacedName, track: Track): Promise<string | undefined> {
    track(catalogKey(name));
    const catalog = this.options.objects.get(name);
    return catalog && (await this.inUse(catalog))?.commit;
  }

  /** Undefined if no commit is in use. `read` says why. */
  async inUse(catalog: AddonCatalog): Promise<CommitInUse | undefined> {
    const stored = await this.stored(catalog);
    return stored && isProblem(stored) ? undefined : stored;
  }

  /**
   * Starts using a commit if it is valid. The commit is stored first, so that a restart never goes back to an older one. After a
   * Problem with `retry`, the same commit should be offered again.
   */
  async offer(catalog: AddonCatalog, snapshot: CatalogSnapshot): Promise<Problem | undefined> {
    const stored = await this.stored(catalog);
    if (stored && isProblem(stored) && stored.isNewer)
      return { ...newProblem(stored.reason, stored.message), retry: 'backoff' };
    // A repository may serve Directory entries alone, but one that loses all of its add-ons is a mistake.
    const mayHaveHadAddons = stored !== undefined && (isProblem(stored) || stored.addons.size > 0);
    if (snapshot.files.size === 0 && mayHaveHadAddons)
      return newProblem('InvalidCatalog', 'no folder in it has an addon.yaml');
    const read = await this.parse(catalog, snapshot);
    if (isProblem(read)) return read;
    await this.options.snapshots.save(catalog, snapshot);
    const isGoneOrReplaced = this.options.objects.get(catalog.metadata)?.metadata.uid !== catalog.metadata.uid;
    if (isGoneOrReplaced) return undefined;
    this.byUid.set(catalog.metadata.uid, read);
    this.options.dependencies.changed(catalogKey(catalog.metadata));
    return undefined;
  }

  private stored(catalog: AddonCatalog): Promise<StoredCommit> {
    return this.byUid.fetch(catalog.metadata.uid, () => this.restore(catalog));
  }

  private async restore(catalog: AddonCatalog): Promise<StoredCommit> {
    const snapshot = await this.options.snapshots.read(catalog);
    if (!snapshot || isProblem(snapshot)) return snapshot;
    const read = await this.parse(catalog, snapshot);
    if (!isProblem(read)) return read;
    return newProblem(
      'SourceUnreadable',
      `the stored commit ${shortRevision(snapshot.commit)} cannot be used: ${read.message}`,
    );
  }

  private async parse(
    { metadata }: AddonCatalog,
    { files, ...snapshot }: CatalogSnapshot,
  ): Promise<CommitInUse | Problem> {
    const addons = files.size > 0 ? await this.options.pool.readCatalog(keyOf(metadata), files) : new Map();
    return isProblem(addons) ? addons : { ...snapshot, addons };
  }
}

function whyNoCommit(catalog: AddonCatalog): Problem {
  const { name } = catalog.metadata;
  const ready = findCondition(catalog.status?.conditions, 'Ready');
  if (ready && isFailure(ready.reason))
    return newProblem('SourceUnreadable', `AddonCatalog ${name} has no good commit yet: ${ready.message}`);
  const advice = isAnnotated(catalog, Annotation.paused)
    ? `Remove its annotation ${Annotation.paused}`
    : 'If this lasts, see its status, and that a controller serves it';
  return newProblem('Progressing', `AddonCatalog ${name} has not been fetched yet. ${advice}`);
}

/** The catalog's key in the dependency tracker. */
export function catalogKey(name: NamespacedName): string {
  return `AddonCatalog/${keyOf(name)}`;
}
