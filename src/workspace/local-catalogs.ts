import { basename, resolve } from 'node:path';
import { catalogPathOf, type AddonCatalog } from '../api/catalog.js';
import type { Limits } from '../api/limits.js';
import { GROUP } from '../api/names.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { ResourceRef, ResourceSet } from '../api/set.js';
import { LoadingCache } from '../lib/cache.js';
import { sameJson } from '../lib/json.js';
import type { Catalog } from '../manifests/job.js';
import type { Renderer } from '../render/renderer.js';
import { BUILT_IN_CATALOG, loadCatalog } from '../sources/catalog/built-in.js';
import { readCatalogFiles } from '../sources/catalog/files.js';
import type { CatalogFiles } from '../sources/catalog/format.js';
import { localBuilder, readCheckoutTree, type Checkouts } from './checkouts.js';
import type { CatalogFolder } from './findings.js';
import type { FleetObjects } from './fleet-objects.js';
import type { Proposal } from './proposal.js';
import type { Remote } from './remote.js';

export interface LocalCatalogsOptions {
  proposal: Proposal;
  live: FleetObjects;
  /** Folders that the user has given for catalogs, by the catalog's name. */
  named: ReadonlyMap<string, CatalogFolder>;
  renderer: Renderer;
  checkouts: Checkouts;
  limits: Limits;
  showSecrets?: boolean;
  remote: () => Promise<Pick<Remote, 'catalogFiles'>>;
}

export interface CatalogObject {
  /** Absent if neither the files nor the management cluster have the AddonCatalog. */
  catalog?: AddonCatalog;
  /**
   * Whether the files create the AddonCatalog or point it elsewhere, so that what the controller has stored does not
   * apply.
   */
  isChanged: boolean;
}

/** Finds catalogs for a command: a local folder if there is one, else the stored commit, else a fetch from Git. */
export class LocalCatalogs {
  private readonly cache = new LoadingCache<Catalog | Problem>(10_000);

  constructor(private readonly options: LocalCatalogsOptions) {}

  read(namespace: string, { catalog: name, name: addon }: ResourceRef): Promise<Catalog | Problem> {
    if (name === undefined) return this.cache.fetch(addon, () => loadCatalog(BUILT_IN_CATALOG, addon));
    return this.cache.fetch(keyOf({ namespace, name }), () => this.load({ namespace, name }));
  }

  /** The folder that stands for a catalog: the one from --catalog, or else the only one in the files that fits. */
  findFolder(name: NamespacedName): CatalogFolder | undefined {
    return this.options.named.get(name.name) ?? this.guessFolder(name);
  }

  /** Whether the folder stands for a catalog that some set names. */
  isUsed(folder: CatalogFolder): boolean {
    return this.relevantSets().some(({ metadata: { namespace }, spec }) =>
      spec.resources.some(({ catalog: name }) => name !== undefined && this.findFolder({ namespace, name }) === folder),
    );
  }

  /** The AddonCatalog as it is stored, unless the files point it elsewhere or it is new. */
  findObject(name: NamespacedName): CatalogObject {
    const { written, stored } = this.findObjects(name);
    const withoutInterval = ({ spec }: AddonCatalog): object => ({ ...spec, interval: undefined });
    const isUnchanged = stored && (!written || sameJson(withoutInterval(written), withoutInterval(stored)));
    return isUnchanged ? { catalog: stored, isChanged: false } : { catalog: written, isChanged: true };
  }

  /**
   * A folder fits a catalog by the catalog's name, or else by its `path`, or else because the sets use no other
   * catalog. If several folders fit equally well, none is chosen.
   */
  private guessFolder(name: NamespacedName): CatalogFolder | undefined {
    const { folders } = this.options.proposal;
    const sets = this.relevantSets();
    const isOfAnotherTeam = sets.length > 0 && !sets.some(({ metadata }) => metadata.namespace === name.namespace);
    if (isOfAnotherTeam) return undefined;

    const foldersCalled = (wanted: string): CatalogFolder[] =>
      folders.filter(({ folder }) => basename(resolve(folder)) === wanted);
    const { written, stored } = this.findObjects(name);
    const catalog = written ?? stored;
    const usedNames = sets.flatMap(({ spec }) => spec.resources.map((entry) => entry.catalog));
    const isOnlyCatalog = new Set(usedNames.filter((used) => used !== undefined)).size <= 1;

    const byName = foldersCalled(name.name);
    const byPath = foldersCalled(basename(catalog ? catalogPathOf(catalog) : ''));
    const bestFits = [byName, byPath, isOnlyCatalog ? folders : []].find((fits) => fits.length > 0);
    return bestFits?.length === 1 ? bestFits[0] : undefined;
  }

  /**
   * The sets that use a catalog. If any of them are in the command's or the files' namespaces, only those count, since
   * different teams give their catalogs the same names.
   */
  private relevantSets(): ResourceSet[] {
    const { proposal, live } = this.options;
    const writtenIn = [...proposal.sets, ...proposal.catalogs].map(({ metadata }) => metadata.namespace);
    const ownNamespaces = new Set([proposal.namespace, ...writtenIn]);
    const sets = [...live.sets, ...proposal.sets].filter(({ spec }) => spec.resources.some(({ catalog }) => catalog));
    const ownSets = sets.filter(({ metadata }) => ownNamespaces.has(metadata.namespace));
    return ownSets.length > 0 ? ownSets : sets;
  }

  private async load(name: NamespacedName): Promise<Catalog | Problem> {
    const files = await this.findFiles(name);
    return isProblem(files) ? files : this.options.renderer.catalog(files);
  }

  private async findFiles(name: NamespacedName): Promise<CatalogFiles | Problem> {
    const { checkouts, limits, showSecrets } = this.options;
    const folder = this.findFolder(name);
    if (folder) return folder.files;

    const { catalog, isChanged } = this.findObject(name);
    const root = checkouts.findRoot(
      name.namespace,
      catalog?.spec.sourceRef ?? { kind: 'AddonCatalog', name: name.name },
    );
    if (root !== undefined) {
      const builder = { ...localBuilder(limits), showSecrets };
      return readCatalogFiles(builder, readCheckoutTree(root), catalog && catalogPathOf(catalog));
    }
    if (!catalog) {
      const message = `AddonCatalog ${name.name} is not in namespace ${name.namespace}. For a folder, give --catalog ${name.name}=FOLDER`;
      return newProblem('SourceNotFound', message);
    }
    const remote = await this.options.remote();
    const fetched = await remote.catalogFiles(catalog, !isChanged);
    return isProblem(fetched) ? fetched : fetched.files;
  }

  private findObjects(name: NamespacedName): { written?: AddonCatalog; stored?: AddonCatalog } {
    const { proposal, live } = this.options;
    const stored = live.catalogs.find(({ metadata }) => keyOf(metadata) === keyOf(name));
    return { written: proposal.find<AddonCatalog>(GROUP, 'AddonCatalog', name), stored };
  }
}
