// A repository that Outfitter reads contains the workload clusters' manifests beside the management cluster's. This
// module tells them apart.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { CLUSTER_GROUP } from '../api/cluster.js';
import { API_VERSION } from '../api/names.js';
import { isProblem } from '../api/reasons.js';
import { KUSTOMIZATION_NAMES } from '../api/repository.js';
import { stringAt, valueAt } from '../lib/json.js';
import { manifestFolders, withKustomizationsBuilt } from '../sources/catalog/files.js';
import type { CatalogFiles } from '../sources/catalog/format.js';
import type { DirectoryBuilder } from '../sources/directory/builder.js';
import { findCheckoutWith, isInside, readCheckoutTree } from './checkouts.js';
import type { CatalogFolder, FileObject, Finding, UserFiles } from './findings.js';

/**
 * What a user's file is for.
 * - `management`: its objects are for the management cluster.
 * - `workload`: it is in a Directory entry's folder, whose build checks it.
 * - `kustomized`: it is part of a kustomization, so it may be a base or a patch.
 */
type FilePurpose = 'management' | 'workload' | 'kustomized';

const HAS_MANAGEMENT_OBJECT = new RegExp(`apiVersion\\W+[\\w.-]*${CLUSTER_GROUP}/`);

/** Builds the add-ons that are kustomizations, and sets aside the files that are meant for a build. */
export async function withKustomizations(
  files: UserFiles,
  builder: DirectoryBuilder,
  rootOf: (path: string) => string,
): Promise<UserFiles> {
  const paths = directoryPaths(files.written);
  const hasKustomizedAddons = files.catalogs.some((catalog) => manifestFolders(catalog.files).length > 0);
  if (paths.length === 0 && !hasKustomizedAddons) return files;

  const roots = files.roots ?? [];
  const directories = findInCheckouts(paths, roots);
  const purposes = new Map<string, FilePurpose>();
  for (const { file } of [...files.written, ...files.findings]) {
    if (!purposes.has(file)) purposes.set(file, classifyFile(file, directories, roots));
  }
  const catalogs = await Promise.all(
    files.catalogs.map((catalog) => buildCatalog(catalog, rootOf(catalog.folder), builder)),
  );
  return {
    roots,
    catalogs,
    written: files.written
      .filter(({ file, isBuilt }) => isBuilt ?? purposes.get(file) !== 'workload')
      .map((written) => ({
        ...written,
        mayBePartial: !written.isBuilt && purposes.get(written.file) === 'kustomized',
      })),
    findings: [
      ...files.findings.filter(({ file }) => purposes.get(file) === 'management'),
      ...catalogs.map(({ unbuilt }) => unbuilt).filter((finding) => finding !== undefined),
    ],
  };
}

/** The `path` of each Directory and each chart's folder in the files' sets and their layers. The sets have not been validated yet. */
function directoryPaths(written: FileObject[]): string[] {
  const specs = written.filter(({ object }) => object.apiVersion === API_VERSION).map(({ object }) => object.spec);
  const entries = specs.flatMap((spec) => valueAt(spec, 'resources') ?? []);
  const folders = [
    ...entries.filter((entry) => stringAt(entry, 'kind') === 'Directory'),
    ...entries.map((entry) => valueAt(entry, 'chart')).filter((chart) => valueAt(chart, 'sourceRef')),
  ];
  const ofLayers = specs
    .flatMap((spec) => valueAt(spec, 'layers') ?? [])
    .flatMap((layer) => Object.values(valueAt(layer, 'entries') ?? {}) as unknown[]);
  return [
    ...folders.map((entry) => stringAt(entry, 'path') ?? ''),
    ...ofLayers.flatMap((entry) => stringAt(entry, 'path') ?? []),
  ];
}

/** The local folder for each of the paths that one of the checkouts has. */
function findInCheckouts(paths: string[], roots: string[]): string[] {
  const folders: string[] = [];
  for (const path of paths) {
    const root = findCheckoutWith(roots, { path });
    if (root !== undefined) folders.push(join(root, path));
  }
  return folders;
}

function classifyFile(file: string, directories: string[], roots: string[]): FilePurpose {
  if (!existsSync(file)) return 'management';
  const text = readFileSync(file, 'latin1').replaceAll('\0', '');
  if (HAS_MANAGEMENT_OBJECT.test(text)) return 'management';
  if (directories.some((folder) => isInside(folder, file))) return 'workload';
  return isUnderKustomization(file, roots) ? 'kustomized' : 'management';
}

/** Whether the file's folder, or one above it within the checkouts, has a kustomization. */
function isUnderKustomization(file: string, roots: string[]): boolean {
  const isInCheckout = (folder: string): boolean =>
    folder !== dirname(folder) && roots.some((root) => isInside(root, folder));
  for (let folder = dirname(resolve(file)); isInCheckout(folder); folder = dirname(folder)) {
    if (KUSTOMIZATION_NAMES.some((name) => existsSync(join(folder, name)))) return true;
  }
  return false;
}

async function buildCatalog(
  { folder, files }: CatalogFolder,
  root: string,
  builder: DirectoryBuilder,
): Promise<CatalogFolder> {
  const built = await withKustomizationsBuilt(builder, readCheckoutTree(root), relative(root, folder), files);
  if (!isProblem(built)) return { folder, files: built };
  const { origin: { file = '', line = 1 } = {}, detail, message } = built;
  const finding: Finding = { file: join(folder, file), line, severity: 'error', message: detail ?? message };
  return { folder, files: withEmptyKustomizations(files), unbuilt: finding };
}

/** After a failed build the add-ons stay in the catalog, with no manifests, so that one mistake is one finding. */
function withEmptyKustomizations(files: CatalogFiles): CatalogFiles {
  const folders = manifestFolders(files);
  const otherFiles = [...files].filter(([name]) => !folders.some((folder) => name.startsWith(`${folder}/`)));
  const emptyFiles = folders.map((folder): [string, Uint8Array] => [`${folder}/kustomization.yaml`, new Uint8Array()]);
  return new Map([...otherFiles, ...emptyFiles]);
}
