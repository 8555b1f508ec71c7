// A repository that Outfitter reads holds the workload clusters' manifests beside the management cluster's.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { CLUSTER_GROUP } from '../api/cluster.js';
import { API_VERSION } from '../api/names.js';
import { isProblem } from '../api/reasons.js';
import { stringAt, valueAt } from '../lib/json.js';
import { manifestFolders, withKustomizationsBuilt } from '../sources/catalog/files.js';
import type { Builder } from '../sources/directory/build.js';
import { KUSTOMIZATION_NAMES } from '../sources/directory/staging.js';
import { checkoutTree, checkoutWith, isInside } from './checkouts.js';
import type { CatalogFolder, UserFiles } from './findings.js';

/** Builds the add-ons that are kustomizations, and sets aside the files that are meant for a build. */
export async function withKustomizations(
  files: UserFiles,
  builder: Builder,
  rootOf: (path: string) => string,
): Promise<UserFiles> {
  const entries = files.written
    .filter(({ object }) => object.apiVersion === API_VERSION)
    .flatMap(({ object }) => valueAt(object, 'spec', 'resources') ?? [])
    .filter((entry) => stringAt(entry, 'kind') === 'Directory');
  if (entries.length === 0 && files.catalogs.every((one) => manifestFolders(one.files).length === 0)) return files;
  const roots = files.roots ?? [];
  const directories = entries.flatMap((entry) => {
    const path = stringAt(entry, 'path') ?? '';
    const root = checkoutWith(roots, { path });
    return root === undefined ? [] : join(root, path);
  });
  const roles = new Map<string, ReturnType<typeof roleOf>>();
  for (const { file } of [...files.written, ...files.findings])
    if (!roles.has(file)) roles.set(file, roleOf(file, directories, roots));
  const built = await Promise.all(
    files.catalogs.map((catalog) => builtCatalog(catalog, rootOf(catalog.folder), builder)),
  );
  return {
    roots,
    catalogs: built,
    written: files.written
      .filter(({ file }) => roles.get(file) !== 'workload')
      .map((one) => ({ ...one, mayBePartial: roles.get(one.file) === 'kustomized' })),
    findings: [
      ...files.findings.filter(({ file }) => roles.get(file) === 'own'),
      ...built.flatMap(({ unbuilt }) => unbuilt ?? []),
    ],
  };
}

/** `workload`: it is in a Directory, whose build checks it. `kustomized`: it may be a base or a patch. */
function roleOf(file: string, directories: string[], roots: string[]): 'own' | 'workload' | 'kustomized' {
  if (!existsSync(file)) return 'own';
  const text = readFileSync(file, 'latin1').replaceAll('\0', '');
  if (new RegExp(`apiVersion\\W+[\\w.-]*${CLUSTER_GROUP}/`).test(text)) return 'own';
  if (directories.some((folder) => isInside(folder, file))) return 'workload';
  for (
    let folder = dirname(resolve(file));
    folder !== dirname(folder) && roots.some((root) => isInside(root, folder));
    folder = dirname(folder)
  )
    if (KUSTOMIZATION_NAMES.some((name) => existsSync(join(folder, name)))) return 'kustomized';
  return 'own';
}

async function builtCatalog(catalog: CatalogFolder, root: string, builder: Builder): Promise<CatalogFolder> {
  const { folder, files } = catalog;
  const built = await withKustomizationsBuilt(builder, checkoutTree(root), relative(root, folder), files);
  if (!isProblem(built)) return { folder, files: built };
  const { origin: { file = '', line = 1 } = {}, detail, message } = built;
  // The add-ons stay, with no manifests, so that one mistake is one finding.
  const unbuilt = manifestFolders(files);
  const rest = [...files].filter(([name]) => !unbuilt.some((one) => name.startsWith(`${one}/`)));
  const empty = unbuilt.map((one): [string, Uint8Array] => [`${one}/kustomization.yaml`, new Uint8Array()]);
  const finding = { file: join(folder, file), line, severity: 'error', message: detail ?? message } as const;
  return { folder, files: new Map([...rest, ...empty]), unbuilt: finding };
}
