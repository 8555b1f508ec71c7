import { basename, resolve } from 'node:path';
import type { AddonCatalog } from '../api/catalog.js';
import { sameJson } from '../api/json.js';
import { GROUP } from '../api/names.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { ResourceRef, ResourceSet } from '../api/set.js';
import type { Catalog } from '../render/job.js';
import type { Renderer } from '../render/renderer.js';
import { BUILT_IN_CATALOG, loadCatalog } from '../sources/catalog.js';
import type { CatalogFolder } from './files.js';
import type { FleetObjects } from './fleet-objects.js';
import type { Proposal } from './proposal.js';
import type { Remote } from './remote.js';

export interface CatalogChoice {
  proposal: Proposal;
  live: FleetObjects;
  /** Folders that the user has given for catalogs, by the catalog's name. */
  named: ReadonlyMap<string, CatalogFolder>;
  renderer: Renderer;
  remote: () => Promise<Pick<Remote, 'catalogFiles'>>;
}

/** Catalogs for a command: a folder among the files, else the commit in use, else what a new or edited one would fetch. */
export class LocalCatalogs {
  private readonly known = new Map<string, Promise<Catalog | Problem>>();

  constructor(private readonly choice: CatalogChoice) {}

  read(namespace: string, { catalog: name, name: addon }: ResourceRef): Promise<Catalog | Problem> {
    const key = name === undefined ? addon : keyOf({ namespace, name });
    const reading =
      this.known.get(key) ??
      (name === undefined ? loadCatalog(BUILT_IN_CATALOG, addon) : this.load({ namespace, name }));
    this.known.set(key, reading);
    return reading;
  }

  /** The folder that stands for a catalog: by --catalog, by its name or its `path`, or since there is no other. */
  folderOf(name: NamespacedName): CatalogFolder | undefined {
    const { proposal, named } = this.choice;
    const { written, stored } = this.objectsOf(name);
    const path = basename((written ?? stored)?.spec.git.path ?? '');
    const withName = (wanted: string): CatalogFolder[] =>
      proposal.folders.filter(({ folder }) => basename(resolve(folder)) === wanted);
    const sets = this.setsConcerned();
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
    return this.setsConcerned().some(({ metadata: { namespace }, spec }) =>
      spec.resources.some(({ catalog: name }) => name !== undefined && this.folderOf({ namespace, name }) === folder),
    );
  }

  /** Those with a catalog in the command's and the files' namespaces, or else anywhere. Other teams have an `addons` too. */
  private setsConcerned(): ResourceSet[] {
    const { proposal, live } = this.choice;
    const written = [...proposal.sets, ...proposal.catalogs].map(({ metadata }) => metadata.namespace);
    const all = [...live.sets, ...proposal.sets].filter(({ spec }) => spec.resources.some(({ catalog }) => catalog));
    const near = all.filter(({ metadata }) => [proposal.namespace, ...written].includes(metadata.namespace));
    return near.length > 0 ? near : all;
  }

  private async load(name: NamespacedName): Promise<Catalog | Problem> {
    const { written, stored } = this.objectsOf(name);
    const folder = this.folderOf(name);
    const catalog = stored && (!written || sameJson(written.spec.git, stored.spec.git)) ? stored : written;
    if (!folder && !catalog) {
      const message = `AddonCatalog ${name.name} is not in namespace ${name.namespace}. For a folder, give --catalog ${name.name}=FOLDER`;
      return { reason: 'SourceNotFound', message };
    }
    const found =
      folder ?? (await (await this.choice.remote()).catalogFiles(catalog as AddonCatalog, catalog === stored));
    return isProblem(found) ? found : this.choice.renderer.catalog(found.files);
  }

  private objectsOf(name: NamespacedName): { written?: AddonCatalog; stored?: AddonCatalog } {
    const { proposal, live } = this.choice;
    const stored = live.catalogs.find(({ metadata }) => keyOf(metadata) === keyOf(name));
    return { written: proposal.find<AddonCatalog>(GROUP, 'AddonCatalog', name), stored };
  }
}
