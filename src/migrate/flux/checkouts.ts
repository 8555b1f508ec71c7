import { DEFAULT_LIMITS } from '../../api/limits.js';
import type { KubeObject } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import { inputProblem, within } from '../../manifests/errors.js';
import { extractManifests } from '../../manifests/manifests.js';
import { readYaml } from '../../manifests/yaml/reader.js';
import type { Programs } from '../../runtime/program.js';
import { buildDirectory } from '../../sources/directory/build.js';
import { readCheckoutTree } from '../../workspace/checkouts.js';
import type { Build } from './discovery.js';

/** Builds folders of local checkouts, as the controller would. `folders` is keyed by the name of Flux's source. */
export function createCheckoutBuilder(folders: ReadonlyMap<string, string>, programs: Programs): Build {
  return async ({ source, ...spec }) => {
    const folder = folders.get(source);
    if (folder === undefined) return undefined;
    const files = await buildDirectory({ programs, limits: DEFAULT_LIMITS }, readCheckoutTree(folder), spec);
    if (isProblem(files)) return files;
    try {
      const manifests = files.flatMap(({ path, text }) =>
        within(path, () => readYaml(text, DEFAULT_LIMITS).flatMap(extractManifests)),
      );
      return manifests.map(({ object }) => object as unknown as KubeObject);
    } catch (error) {
      return inputProblem(error);
    }
  };
}
