import type { AddonCatalog } from '../api/catalog.js';
import type { Limits } from '../api/limits.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { SourceRef } from '../api/repository.js';
import { describeEntry, entriesOf, type ResourceRef, type ResourceSet } from '../api/set.js';
import { LoadingCache } from '../lib/cache.js';
import { Renderer } from '../render/renderer.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import { buildDirectory } from '../sources/directory/build.js';
import { askedBy, filesOfBuild, storedDirectory, type StoredDirectory } from '../sources/directory/stored.js';
import type { Tree } from '../sources/remote/tree.js';
import { checkoutTree, localBuilder, type Checkouts } from './checkouts.js';
import type { Remote } from './remote.js';

export interface LocalDirectoriesOptions {
  checkouts: Checkouts;
  limits: Limits;
  showSecrets?: boolean;
  renderer: Pick<Renderer, 'check'>;
  /** The AddonCatalog of that name, and whether the files change where it points. */
  catalogOf: (name: NamespacedName) => { catalog?: AddonCatalog; isChanged: boolean };
  remote: () => Promise<Pick<Remote, 'storedDirectories' | 'treeOf'>>;
}

/** Finds Directory entries for a command: in a local checkout if there is one, else as stored, else by a fetch from Git. */
export class LocalDirectories {
  private readonly cache = new LoadingCache<StoredDirectory>(100_000);
  /** By root. Making one runs git. */
  private readonly trees = new Map<string, Tree>();

  constructor(private readonly options: LocalDirectoriesOptions) {}

  read(set: ResourceSet): Promise<StoredDirectory[]> {
    const entries = entriesOf(set.spec).flatMap((entry) => (entry.sourceRef ? { entry, source: entry.sourceRef } : []));
    const loading = entries.map(({ entry, source }) => {
      const identity = { entry: entry.name, asked: askedBy(entry) };
      const load = async (): Promise<StoredDirectory> => ({ ...(await this.load(set, entry, source)), ...identity });
      return this.cache.fetch(`${keyOf(set.metadata)} ${entry.name} ${identity.asked}`, load);
    });
    return Promise.all(loading);
  }

  private async load(
    set: ResourceSet,
    entry: ResourceRef,
    source: SourceRef,
  ): Promise<Pick<StoredDirectory, 'build' | 'failure'>> {
    const { checkouts, catalogOf, remote } = this.options;
    const { namespace } = set.metadata;
    const root = checkouts.rootOf(namespace, source);
    if (root !== undefined) return this.build(this.treeAt(root), entry);
    const { catalog, isChanged } =
      source.kind === 'AddonCatalog' ? catalogOf({ ...source, namespace }) : { isChanged: false };
    const { storedDirectories, treeOf } = await remote();
    const stored = isChanged
      ? undefined
      : storedDirectory((await storedDirectories?.read(set, UNTRACKED)) ?? [], entry);
    if (stored?.build) return { build: stored.build };
    const tree = catalog && (await treeOf(catalog));
    if (tree && !isProblem(tree)) return this.build(tree, entry);
    const cause = tree?.message ?? `${describeEntry(source)} is not at hand`;
    const message = `${describeEntry(entry)}: ${cause}. For a checkout in its place, give --source ${source.name}=FOLDER`;
    return { failure: { reason: 'FetchFailed', message } };
  }

  private treeAt(root: string): Tree {
    const tree = this.trees.get(root) ?? checkoutTree(root);
    this.trees.set(root, tree);
    return tree;
  }

  private async build(tree: Tree, entry: ResourceRef): Promise<Pick<StoredDirectory, 'build'> | { failure: Problem }> {
    const { limits, showSecrets } = this.options;
    const files = await buildDirectory({ ...localBuilder(limits), showSecrets }, tree, entry);
    if (!isProblem(files)) {
      const failure = this.options.renderer.check([{ entry, files: filesOfBuild(entry, files) }]);
      // With no revision, it counts as being at the same commit as any other entry.
      return failure ? { failure } : { build: { revision: '', id: '', files } };
    }
    const origin = { ...files.origin, entry: { kind: entry.kind, name: entry.name } };
    return { failure: { ...files, origin, message: `${describeEntry(entry)}: ${files.message}` } };
  }
}
