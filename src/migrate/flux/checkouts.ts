import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import { DEFAULT_LIMITS } from '../../api/limits.js';
import type { KubeObject } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { KUSTOMIZATION_NAMES } from '../../api/repository.js';
import { LoadingCache } from '../../lib/cache.js';
import { digestOf } from '../../lib/json.js';
import { inputProblem, within } from '../../manifests/errors.js';
import { extractUncheckedManifests } from '../../manifests/manifests.js';
import { readYaml } from '../../manifests/yaml/reader.js';
import type { Programs } from '../../runtime/program.js';
import { buildDirectory } from '../../sources/directory/build.js';
import type { BuiltFile, DirectoryBuilder } from '../../sources/directory/builder.js';
import { fetchBase, type FetchBase } from '../../sources/directory/remote-bases.js';
import { withSourceIgnore } from '../../sources/remote/ignore-rules.js';
import type { MemoryTree, Tree } from '../../sources/remote/tree.js';
import { findCheckoutRoot, readCheckoutTree } from '../../workspace/checkouts.js';
import { isInstaller } from './api.js';
import type { Build } from './discovery.js';

/** Builds folders of local checkouts, as the controller would. `folders` is keyed by the name of Flux's source. */
export function createCheckoutBuilder(folders: ReadonlyMap<string, string>, programs: Programs): Build {
  const options = { programs, limits: DEFAULT_LIMITS };
  const trees = new Map<string, Tree>();
  const builds = new LoadingCache<KubeObject[] | Problem>(Number.MAX_SAFE_INTEGER);
  const bases = new LoadingCache<MemoryTree | Problem>(Number.MAX_SAFE_INTEGER);
  const fetchOnce: FetchBase = (base) =>
    bases.fetch(`${base.url} ${base.ref}`, () => fetchBase(options, base, undefined));

  return async ({ source, ignore, keys, ...spec }) => {
    const folder = folders.get(source);
    if (folder === undefined) return undefined;
    const treeKey = digestOf([folder, ignore]);
    const tree = trees.get(treeKey) ?? readSource(folder, ignore);
    trees.set(treeKey, tree);
    const builder: DirectoryBuilder = {
      ...options,
      fetchBase: fetchOnce,
      decryption: keys === 'None' ? { state: 'Off' } : { state: 'Placeholders', forAnyKey: keys === 'Any' },
    };
    return builds.fetch(digestOf([treeKey, keys, spec]), async () =>
      parseBuild(await buildDirectory(builder, tree, spec)),
    );
  };
}

/** A cluster's folder may be an overlay, whose own files are only patches. Undefined if it is none, or has none of Flux's installers. */
export async function buildOverlay(folder: string, programs: Programs): Promise<KubeObject[] | Problem | undefined> {
  if (!KUSTOMIZATION_NAMES.some((name) => existsSync(join(folder, name)))) return undefined;
  const root = findCheckoutRoot(folder);
  const build = createCheckoutBuilder(new Map([['', root]]), programs);
  const built = await build({ source: '', path: relative(root, folder), keys: 'Any' });
  return built && (isProblem(built) || built.some(isInstaller)) ? built : undefined;
}

function readSource(folder: string, ignore: string | undefined): Tree {
  const tree = readCheckoutTree(folder);
  return ignore === undefined ? tree : withSourceIgnore(tree, ignore);
}

function parseBuild(files: BuiltFile[] | Problem): KubeObject[] | Problem {
  if (isProblem(files)) return files;
  try {
    // A name or a kind may still be a variable.
    const manifests = files.flatMap(({ path, text }) =>
      within(path, () => readYaml(text, DEFAULT_LIMITS).flatMap(extractUncheckedManifests)),
    );
    return manifests.map(({ object }) => object as unknown as KubeObject);
  } catch (error) {
    return inputProblem(error);
  }
}
