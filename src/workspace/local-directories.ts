import type { Limits } from '../api/limits.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry, type ResourceSet } from '../api/set.js';
import { layerMirrors } from '../api/variants.js';
import { LoadingCache } from '../lib/cache.js';
import type { RendererParts } from '../render/cluster-renderer.js';
import type { Renderer } from '../render/renderer.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { DataObjects } from '../sources/data/data-objects.js';
import type { ChartBuilder } from '../sources/directory/chart-folder.js';
import { buildPart, repositoryParts, type RepositoryPart } from '../sources/directory/parts.js';
import { PinnedBases, type FetchBase } from '../sources/directory/remote-bases.js';
import { filesOfBuild, findStoredDirectory, saltFor, type StoredDirectory } from '../sources/directory/stored.js';
import type { Tree } from '../sources/remote/tree.js';
import { digestKeys, readDecryption } from '../sources/sops/decryptor.js';
import { localBuilder, readCheckoutTree, type Checkouts } from './checkouts.js';
import type { CatalogObject } from './local-catalogs.js';
import type { Remote } from './remote.js';

export interface LocalDirectoriesOptions {
  checkouts: Checkouts;
  limits: Limits;
  showSecrets?: boolean;
  renderer: Pick<Renderer, 'check'>;
  findCatalog: (name: NamespacedName) => CatalogObject;
  objects: DataObjects;
  /** There is no management cluster. */
  isOffline: boolean;
  remote: () => Promise<Pick<Remote, 'storedDirectories' | 'treeOf' | 'fetchBase'> & Pick<RendererParts, 'charts'>>;
}

/** A Directory's build, or why it has none. */
type BuildOrFailure = Pick<StoredDirectory, 'build' | 'failure'>;

/**
 * Finds Directory entries and value files for a command: in a local checkout if there is one, else as stored, else by a fetch from Git.
 */
export class LocalDirectories {
  private readonly cache = new LoadingCache<StoredDirectory>(100_000);
  /** The checkouts' trees by root. They are cached because making one runs git. */
  private readonly trees = new Map<string, Tree>();

  constructor(private readonly options: LocalDirectoriesOptions) {}

  read(set: ResourceSet): Promise<StoredDirectory[]> {
    const loading = repositoryParts(set.spec).map((part) => {
      const { name: entry, asked } = part;
      const load = async (): Promise<StoredDirectory> => ({ ...(await this.load(set, part)), entry, asked });
      return this.cache.fetch(`${keyOf(set.metadata)} ${entry} ${asked}`, load);
    });
    return Promise.all(loading);
  }

  private async load(set: ResourceSet, part: RepositoryPart): Promise<BuildOrFailure> {
    const { source } = part;
    const { checkouts, findCatalog } = this.options;
    const { namespace } = set.metadata;
    const root = checkouts.findRoot(namespace, source);
    if (root !== undefined) return this.build(set, this.treeAt(root), part);

    const catalogObject = source.kind === 'AddonCatalog' ? findCatalog({ namespace, name: source.name }) : undefined;
    const remote = await this.options.remote();
    const storedBuild = catalogObject?.isChanged
      ? undefined
      : await readStoredBuild(remote.storedDirectories, set, part);
    if (storedBuild) return { build: storedBuild };

    const tree = catalogObject?.catalog && (await remote.treeOf(catalogObject.catalog));
    if (tree && !isProblem(tree)) return this.build(set, tree, part, tree.commit);
    const cause = tree?.message ?? `${describeEntry(source)} is not at hand`;
    const message = `${part.place}: ${cause}. For a checkout in its place, give --source ${source.name}=FOLDER`;
    return { failure: { reason: 'FetchFailed', message } };
  }

  private treeAt(root: string): Tree {
    const tree = this.trees.get(root) ?? readCheckoutTree(root);
    this.trees.set(root, tree);
    return tree;
  }

  private async createBuilder(set: ResourceSet, { source }: RepositoryPart, commit: string): Promise<ChartBuilder> {
    const { limits, showSecrets, objects, isOffline, remote, findCatalog } = this.options;
    const keys = await readDecryption(objects, set, UNTRACKED);
    // Whoever asks to see secrets may apply them, and must not get placeholders.
    const isBlind =
      isOffline && !showSecrets && keys.state === 'Unreadable' && keys.problem.reason === 'SourceNotFound';
    const name = { namespace: set.metadata.namespace, name: source.name };
    const user = { set: set.metadata, place: 'a dependency', mirrors: layerMirrors(set.spec), track: UNTRACKED };
    const fetchRef: FetchBase = async (base) =>
      (await remote()).fetchBase(base, source.kind === 'AddonCatalog' ? findCatalog(name).catalog : undefined);
    return {
      ...localBuilder(limits),
      showSecrets,
      decryption: isBlind ? { state: 'Placeholders' } : keys,
      fetchBase: new PinnedBases(fetchRef, commit, set.status?.bases ?? []).fetch,
      fetchChart: async (ref) => (await remote()).charts.get(ref, user),
    };
  }

  /** A checkout has no `commit`. It stands for the next one, whose remote bases are not pinned yet. */
  private async build(set: ResourceSet, tree: Tree, part: RepositoryPart, commit = ''): Promise<BuildOrFailure> {
    const { renderer } = this.options;
    const builder = await this.createBuilder(set, part, commit);
    const built = await buildPart(builder, tree, part);
    if (isProblem(built)) {
      const failure: Problem = { ...built, message: `${part.place}: ${built.message}` };
      return { failure };
    }
    const entry = part.kind === 'Directory' ? part.entry : undefined;
    const failure = entry && renderer.check([{ entry, files: filesOfBuild(entry, built) }]);
    if (failure) return { failure };
    // A build with no revision counts as being at the same commit as any other entry.
    return { build: { revision: '', id: '', files: built, salt: saltFor(built, digestKeys(builder.decryption)) } };
  }
}

/** The build that the controller has stored for the entry. There is none to read without a management cluster. */
async function readStoredBuild(
  store: Remote['storedDirectories'],
  set: ResourceSet,
  part: RepositoryPart,
): Promise<StoredDirectory['build']> {
  const stored = (await store?.read(set, UNTRACKED)) ?? [];
  return findStoredDirectory(stored, part)?.build;
}
