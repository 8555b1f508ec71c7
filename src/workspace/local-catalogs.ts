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
import { catalogFilesOf } from '../sources/catalog/files.js';
import { Checkouts, checkoutTree, localBuilder } from './checkouts.js';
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

/** Finds catalogs for a command: a local folder if there is one, else the stored commit, else a fetch from Git. */
export class LocalCatalogs {
  private readonly cache = new LoadingCache<Catalog | Problem>(10_000);

  constructor(private readonly options: LocalCatalogsOptions) {}

  read(namespace: string, { catalog: name, name: addon }: ResourceRef): Promise<Catalog | Problem> {
    if (name === undefined) return this.cache.fetch(addon, () => loadCatalog(BUILT_IN_CATALOG, addon));
    return this.cache.fetch(keyOf({ namespace, name }), () => this.load({ namespace, name }));
  }

  /** The folder that stands for a catalog: by --catalog, by its name or its `path`, or because it is the only one. */
  folderOf(name: NamespacedName): CatalogFolder | undefined {
    const { proposal, named } = this.options;
    const { written, stored } = this.objectsOf(name);
    const known = written ?? stored;
    const path = basename(known ? catalogPathOf(known) : '');
    const withName = (wanted: string): CatalogFolder[] =>
      proposal.folders.filter(({ folder }) => basename(resolve(folder)) === wanted);
    const sets = this.relevantSets();
    if (sets.length > 0 && !sets.some(({ metadata }) => metadata.namespace === name.namespace))
      return named.get(name.name);
    const used = new Set(sets.flatMap(({ spec }) => spec.resources.flatMap(({ catalog }) => catalog ?? [])));
    const fitting = [withName(name.name), withName(path), used.size <= 1 ? proposal.folders : []].find(
      (some) => some.length > 0,
    );
    return named.get(name.name) ?? (fitting?.length === 1 ? fitting[0] : undefined);
  }

  /** Whether the folder stands for a catalog that some set names. */
  isUsed(folder: CatalogFolder): boolean {
    return this.relevantSets().some(({ metadata: { namespace }, spec }) =>
      spec.resources.some(({ catalog: name }) => name !== undefined && this.folderOf({ namespace, name }) === folder),
    );
  }

  /** The sets that use a catalog. Those in the command's or the files' namespaces win: catalog names recur across teams. */
  private relevantSets(): ResourceSet[] {
    const { proposal, live } = this.options;
    const written = [...proposal.sets, ...proposal.catalogs].map(({ metadata }) => metadata.namespace);
    const all = [...live.sets, ...proposal.sets].filter(({ spec }) => spec.resources.some(({ catalog }) => catalog));
    const near = all.filter(({ metadata }) => [proposal.namespace, ...written].includes(metadata.namespace));
    return near.length > 0 ? near : all;
  }

  private async load(name: NamespacedName): Promise<Catalog | Problem> {
    const { checkouts, limits, showSecrets, renderer, remote } = this.options;
    const { catalog, isChanged } = this.objectOf(name);
    const folder = this.folderOf(name);
    const root = checkouts.rootOf(name.namespace, catalog?.spec.sourceRef ?? { ...name, kind: 'AddonCatalog' });
    if (!folder && root !== undefined) {
      const builder = { ...localBuilder(limits), showSecrets };
      const files = await catalogFilesOf(builder, checkoutTree(root), catalog && catalogPathOf(catalog));
      return isProblem(files) ? files : renderer.catalog(files);
    }
    if (!folder && !catalog) {
      const message = `AddonCatalog ${name.name} is not in namespace ${name.namespace}. For a folder, give --catalog ${name.name}=FOLDER`;
      return newProblem('SourceNotFound', message);
    }
    const found = folder ?? (await (await remote()).catalogFiles(catalog as AddonCatalog, !isChanged));
    return isProblem(found) ? found : renderer.catalog(found.files);
  }

  /** The AddonCatalog as it is stored, unless the files point it elsewhere or it is new. */
  objectOf(name: NamespacedName): { catalog?: AddonCatalog; isChanged: boolean } {
    const { written, stored } = this.objectsOf(name);
    const sourceOf = ({ spec }: AddonCatalog): object => ({ ...spec, interval: undefined });
    const isSame = stored && (!written || sameJson(sourceOf(written), sourceOf(stored)));
    return { catalog: isSame ? stored : written, isChanged: !isSame };
  }

  private objectsOf(name: NamespacedName): { written?: AddonCatalog; stored?: AddonCatalog } {
    const { proposal, live } = this.options;
    const stored = live.catalogs.find(({ metadata }) => keyOf(metadata) === keyOf(name));
    return { written: proposal.find<AddonCatalog>(GROUP, 'AddonCatalog', name), stored };
  }
}
