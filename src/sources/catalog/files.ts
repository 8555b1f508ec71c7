// The files of a catalog, from a repository's tree.
import { posix } from 'node:path';
import { overLimit, type Limits } from '../../api/limits.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { buildDirectory } from '../directory/build.js';
import type { DirectoryBuilder } from '../directory/builder.js';
import type { Wanted } from '../remote/git.js';
import { IN_LFS, isLfsPointer, pathsUnder, type Tree } from '../remote/tree.js';
import { addonFolders, type CatalogFiles } from './format.js';

const MAX_FILES = 20_000;

/** A kustomization in a folder beside addon.yaml, which is where a version's manifests are. */
const KUSTOMIZATION = /^([^/]+\/[^/]+)\/(kustomization\.ya?ml|Kustomization)$/;

const ADDON_FILE = /^[^/]+\/(addon\.yaml|values\.yaml\.hbs)$/;
const MANIFEST = /^([^/]+\/[^/]+)(\/[^./][^/]*)+\.(ya?ml|json)(\.hbs)?$/;

function normalizeFolder(path = ''): string {
  return path
    .split('/')
    .filter((step) => step !== '' && step !== '.')
    .join('/');
}

/** A catalog needs only its add-ons' folders, unless an add-on has a kustomization, whose bases may be anywhere. */
export function wantedForCatalog(catalogPath: string | undefined): Wanted {
  const root = normalizeFolder(catalogPath);
  const prefix = root === '' ? '' : `${root}/`;
  return (paths) => {
    const inside = paths.filter((path) => path.startsWith(prefix)).map((path) => path.slice(prefix.length));
    const addons = new Set(addonFolders(inside));
    const isInAddon = (path: string): boolean => addons.has(path.split('/')[0] ?? '');
    if (inside.some((path) => isInAddon(path) && KUSTOMIZATION.test(path))) return () => true;
    return (path) => path.startsWith(prefix) && isInAddon(path.slice(prefix.length));
  };
}

/** The add-ons' files, with each kustomization built. Empty if the repository's root has no add-on. */
export async function readCatalogFiles(
  builder: DirectoryBuilder,
  tree: Tree,
  path = '',
): Promise<CatalogFiles | Problem> {
  const root = normalizeFolder(path);
  if (root.split('/').includes('..') || tree.kindOf(root) !== 'folder')
    return invalid(`${path} is not a folder of the repository`);
  const files = readAddons(tree, root, builder.limits);
  if (isProblem(files)) return files;
  // A repository for Directory entries alone needs no path.
  if (root && files.size === 0) return invalid('no folder in it has an addon.yaml');
  const built = await withKustomizationsBuilt(builder, tree, root, files);
  if (isProblem(built)) return built;
  const inLfs = [...built].find(([name, content]) => isLfsPointer(content) && isUsed(built, name));
  return inLfs ? invalid(`${inLfs[0]}: ${IN_LFS}`) : built;
}

/** Replaces each folder of manifests that has a kustomization by one file, with what kustomize makes of it. */
export async function withKustomizationsBuilt(
  builder: DirectoryBuilder,
  tree: Tree,
  root: string,
  files: CatalogFiles,
): Promise<CatalogFiles | Problem> {
  const result = new Map(files);
  for (const folder of manifestFolders(files)) {
    const built = await buildDirectory(builder, tree, { path: posix.join(root, folder) });
    if (isProblem(built)) {
      const { file, line } = built.origin ?? {};
      return { ...built, origin: { file: posix.relative(`/${root}`, `/${file ?? posix.join(root, folder)}`), line } };
    }
    for (const name of files.keys()) if (name.startsWith(`${folder}/`)) result.delete(name);
    result.set(`${folder}/kustomization.yaml`, Buffer.from(built.map(({ text }) => text).join('')));
  }
  return result;
}

/** The folders with a kustomization that addon.yaml may name. Any other is a base or a component, and is not built alone. */
export function manifestFolders(files: CatalogFiles): string[] {
  const folders = [...files.keys()]
    .map((name) => KUSTOMIZATION.exec(name)?.[1])
    .filter((folder) => folder !== undefined);
  return [...new Set(folders)].filter((folder) => mayBeNamed(files, folder));
}

/** Whether `addon/folder` is the default folder of manifests, or one that its addon.yaml names. */
function mayBeNamed(files: CatalogFiles, folder: string): boolean {
  const [addon, name = ''] = folder.split('/');
  const text = Buffer.from(files.get(`${addon}/addon.yaml`) ?? [])
    .toString('latin1')
    .replaceAll('\0', '');
  const named = [...text.matchAll(/templates["']?\s*:\s*["']?([\w.-]+)/g)].map(([, written]) => written);
  return name === 'templates' || named.includes(name);
}

/** Whether an add-on is made from this file, and does not only have it in its folder. */
function isUsed(files: CatalogFiles, path: string): boolean {
  const [, folder] = MANIFEST.exec(path) ?? [];
  return folder === undefined ? ADDON_FILE.test(path) : mayBeNamed(files, folder);
}

function readAddons(tree: Tree, root: string, limits: Limits): CatalogFiles | Problem {
  const names = tree.list(root);
  const kindOf = (name: string): ReturnType<Tree['kindOf']> => tree.kindOf(posix.join(root, name));
  const addons = names.filter((name) => kindOf(name) === 'folder' && kindOf(`${name}/addon.yaml`));
  const paths = addons
    .flatMap((name) => pathsUnder(tree, posix.join(root, name)))
    .map((path) => posix.relative(`/${root}`, `/${path}`));
  // A link at the top whose name could be an add-on's is checked too.
  const suspects = addons.length > 0 ? names.filter((name) => !name.includes('.')) : [];
  const link = [...suspects, ...paths].find((name) => kindOf(name) === 'link' || kindOf(name) === 'submodule');
  if (link) return invalid(`${link} is a symbolic link or a submodule, which a catalog may not have`);
  if (paths.length > MAX_FILES) return invalid(`it has more than ${MAX_FILES} files`);
  if (paths.some((name) => kindOf(name) === 'unread')) return invalid(overLimit('maxSourceBytes', limits));
  return new Map(paths.map((name) => [name, tree.read(posix.join(root, name))]));
}

function invalid(message: string): Problem {
  return newProblem('InvalidCatalog', message);
}
