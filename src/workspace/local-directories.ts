import type { Limits } from '../api/limits.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { SourceRef } from '../api/repository.js';
import { describeEntry, entriesOf, type ResourceRef, type ResourceSet } from '../api/set.js';
import { LoadingCache } from '../lib/cache.js';
import type { Renderer } from '../render/renderer.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import { buildDirectory } from '../sources/directory/build.js';
import {
  digestOfDirectoryEntry,
  filesOfBuild,
  findStoredDirectory,
  type StoredDirectory,
} from '../sources/directory/stored.js';
import type { Tree } from '../sources/remote/tree.js';
import { localBuilder, readCheckoutTree, type Checkouts } from './checkouts.js';
import type { CatalogObject } from './local-catalogs.js';
import type { Remote } from './remote.js';

export interface LocalDirectoriesOptions {
  checkouts: Checkouts;
  limits: Limits;
  showSecrets?: boolean;
  renderer: Pick<Renderer, 'check'>;
  findCatalog: (name: NamespacedName) => CatalogObject;
  remote: () => Promise<Pick<Remote, 'storedDirectories' | 'treeOf'>>;
}

/** A Directory's build, or why it has none. */
type BuildOrFailure = Pick<StoredDirectory, 'build' | 'failure'>;

/**
 * Finds Directory entries for a command: in a local checkout if there is one, else as stored, else by a fetch from Git.
 */
export class LocalDirectories {
  private readonly cache = new LoadingCache<StoredDirectory>(100_000);
  /** The checkouts' trees by root. They are cached because making one runs git. */
  private readonly trees = new Map<string, Tree>();

  constructor(private readonly options: LocalDirectoriesOptions) {}

  read(set: ResourceSet): Promise<StoredDirectory[]> {
    const loading: Promise<StoredDirectory>[] = [];
    for (const entry of entriesOf(set.spec)) {
      const source = entry.sourceRef;
      if (!source) continue;
      const asked = digestOfDirectoryEntry(entry);
      const load = async (): Promise<StoredDirectory> => ({
        ...(await this.load(set, entry, source)),
        entry: entry.name,
        asked,
      });
      loading.push(this.cache.fetch(`${keyOf(set.metadata)} ${entry.name} ${asked}`, load));
    }
    return Promise.all(loading);
  }

  private async load(set: ResourceSet, entry: ResourceRef, source: SourceRef): Promise<BuildOrFailure> {
    const { checkouts, findCatalog } = this.options;
    const { namespace } = set.metadata;
    const root = checkouts.findRoot(namespace, source);
    if (root !== undefined) return this.build(this.treeAt(root), entry);

    const catalogObject = source.kind === 'AddonCatalog' ? findCatalog({ namespace, name: source.name }) : undefined;
    const remote = await this.options.remote();
    const storedBuild = catalogObject?.isChanged
      ? undefined
      : await readStoredBuild(remote.storedDirectories, set, entry);
    if (storedBuild) return { build: storedBuild };

    const tree = catalogObject?.catalog && (await remote.treeOf(catalogObject.catalog));
    if (tree && !isProblem(tree)) return this.build(tree, entry);
    const cause = tree?.message ?? `${describeEntry(source)} is not at hand`;
    const message = `${describeEntry(entry)}: ${cause}. For a checkout in its place, give --source ${source.name}=FOLDER`;
    return { failure: { reason: 'FetchFailed', message } };
  }

  private treeAt(root: string): Tree {
    const tree = this.trees.get(root) ?? readCheckoutTree(root);
    this.trees.set(root, tree);
    return tree;
  }

  private async build(tree: Tree, entry: ResourceRef): Promise<BuildOrFailure> {
    const { limits, showSecrets, renderer } = this.options;
    const built = await buildDirectory({ ...localBuilder(limits), showSecrets }, tree, entry);
    if (isProblem(built)) {
      const origin = { ...built.origin, entry: { kind: entry.kind, name: entry.name } };
      const failure: Problem = { ...built, origin, message: `${describeEntry(entry)}: ${built.message}` };
      return { failure };
    }
    const failure = renderer.check([{ entry, files: filesOfBuild(entry, built) }]);
    if (failure) return { failure };
    // A build with no revision counts as being at the same commit as any other entry.
    return { build: { revision: '', id: '', files: built } };
  }
}

/** The build that the controller has stored for the entry. There is none to read without a management cluster. */
async function readStoredBuild(
  store: Remote['storedDirectories'],
  set: ResourceSet,
  entry: ResourceRef,
): Promise<StoredDirectory['build']> {
  const stored = (await store?.read(set, UNTRACKED)) ?? [];
  return findStoredDirectory(stored, entry)?.build;
}
