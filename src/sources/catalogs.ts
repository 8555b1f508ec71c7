import type { AddonCatalog } from '../api/catalog.js';
import { findCondition } from '../api/conditions.js';
import { Annotation, snapshotName } from '../api/names.js';
import { isAnnotated, keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import { isFailure, isProblem, type Problem } from '../api/reasons.js';
import type { ResourceRef } from '../api/set.js';
import type { Informer } from '../kube/informer.js';
import type { Unreadable } from '../kube/secret-store.js';
import type { Store } from '../kube/store.js';
import type { Catalog } from '../render/job.js';
import type { RenderPool } from '../render/pool.js';
import type { Dependencies, Track } from '../runtime/dependencies.js';
import type { CatalogSnapshots, Snapshot } from './catalog-snapshot.js';
import { dataKey } from './data-objects.js';

/** The commit that a catalog's sets get. */
export interface InUse extends Omit<Snapshot, 'files'> {
  addons: Catalog;
}

type Stored = InUse | Unreadable | undefined;

export interface CatalogParts {
  builtIn: Catalog;
  objects: Informer<AddonCatalog>;
  snapshots: CatalogSnapshots;
  pool: RenderPool;
  dependencies: Dependencies;
}

/** The built-in catalog, and the last good commit of each AddonCatalog. */
export class Catalogs {
  private readonly byUid = new Map<string, Promise<Stored>>();

  constructor(private readonly parts: CatalogParts) {
    parts.objects.onChange(({ object, before, after }) => {
      if (before && before.metadata.uid !== after?.metadata.uid) this.byUid.delete(before.metadata.uid);
      parts.dependencies.changed(inputKey(object.metadata));
    });
  }

  /** For a process that does not fetch every catalog itself: it uses each commit that another has stored. */
  follow(secrets: Store<KubeObject>): void {
    const withSnapshot = this.parts.objects.index(({ metadata }) =>
      keyOf({ ...metadata, name: snapshotName(metadata.name) }),
    );
    secrets.onChange(({ after }) => {
      for (const { metadata } of after ? withSnapshot(keyOf(after.metadata)) : []) {
        this.byUid.delete(metadata.uid);
        this.parts.dependencies.changed(inputKey(metadata));
      }
    });
  }

  /** The catalog that has an entry's add-on. */
  async read(namespace: string, { catalog: name }: ResourceRef, track: Track): Promise<Catalog | Problem> {
    if (name === undefined) return this.parts.builtIn;
    track(inputKey({ namespace, name }));
    const catalog = this.parts.objects.get({ namespace, name });
    if (!catalog)
      return { reason: 'SourceNotFound', message: `AddonCatalog ${name} does not exist in namespace ${namespace}` };
    const stored = await this.stored(catalog);
    if (stored && !isProblem(stored)) return stored.addons;
    track(dataKey({ kind: 'Secret', namespace, name: snapshotName(name) }));
    if (stored) return { reason: stored.reason, message: `AddonCatalog ${name}: ${stored.message}` };
    const ready = findCondition(catalog.status?.conditions, 'Ready');
    if (ready && isFailure(ready.reason))
      return { reason: 'SourceUnreadable', message: `AddonCatalog ${name} has no good commit yet: ${ready.message}` };
    const advice = isAnnotated(catalog, Annotation.paused)
      ? `Remove its annotation ${Annotation.paused}`
      : 'If this lasts, see its status, and that a controller serves it';
    return { reason: 'Progressing', message: `AddonCatalog ${name} has not been fetched yet. ${advice}` };
  }

  /** Undefined if no commit is in use. `read` says why. */
  async inUse(catalog: AddonCatalog): Promise<InUse | undefined> {
    const stored = await this.stored(catalog);
    return stored && isProblem(stored) ? undefined : stored;
  }

  /**
   * Puts a commit to use if it is good. It is stored first, so that a restart never goes back to an older one. After a
   * transient Problem, the same commit should be offered again.
   */
  async offer(catalog: AddonCatalog, snapshot: Snapshot): Promise<Problem | undefined> {
    const stored = await this.stored(catalog);
    if (stored && isProblem(stored) && stored.isNewer)
      return { reason: stored.reason, message: stored.message, retry: 'backoff' };
    const read = await this.parse(catalog, snapshot);
    if (isProblem(read)) return read;
    await this.parts.snapshots.save(catalog, snapshot);
    if (this.parts.objects.get(catalog.metadata)?.metadata.uid !== catalog.metadata.uid) return undefined;
    this.byUid.set(catalog.metadata.uid, Promise.resolve(read));
    this.parts.dependencies.changed(inputKey(catalog.metadata));
    return undefined;
  }

  private stored(catalog: AddonCatalog): Promise<Stored> {
    const { uid } = catalog.metadata;
    const known = this.byUid.get(uid);
    if (known) return known;
    const restoring = this.restore(catalog);
    this.byUid.set(uid, restoring);
    // Only a commit is kept. After `clusterctl move`, the snapshot and its parts arrive later than their catalog.
    const forget = (): boolean => this.byUid.get(uid) === restoring && this.byUid.delete(uid);
    restoring.then((found) => (found && !isProblem(found)) || forget(), forget);
    return restoring;
  }

  private async restore(catalog: AddonCatalog): Promise<Stored> {
    const snapshot = await this.parts.snapshots.read(catalog);
    if (!snapshot || isProblem(snapshot)) return snapshot;
    const read = await this.parse(catalog, snapshot);
    if (!isProblem(read)) return read;
    return {
      reason: 'SourceUnreadable',
      message: `the stored commit ${snapshot.commit.slice(0, 7)} cannot be used: ${read.message}`,
    };
  }

  private async parse({ metadata }: AddonCatalog, { commit, path, files }: Snapshot): Promise<InUse | Problem> {
    const addons = await this.parts.pool.readCatalog(keyOf(metadata), files);
    return isProblem(addons) ? addons : { commit, path, addons };
  }
}

function inputKey(name: NamespacedName): string {
  return `AddonCatalog/${keyOf(name)}`;
}
