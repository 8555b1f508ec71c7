import type { AddonCatalog, GitSource } from '../../api/catalog.js';
import { findCondition } from '../../api/conditions.js';
import type { Condition } from '../../api/fields.js';
import { Annotation } from '../../api/names.js';
import { isAnnotated, keyOf, type KubeObject } from '../../api/object.js';
import { isFailure, isProblem, newProblem, type Problem } from '../../api/reasons.js';
import {
  FLUX_SOURCE_GROUP,
  FLUX_VERSIONS,
  shortRevision,
  type FluxSourceRef,
  type SourceRef,
} from '../../api/repository.js';
import { UNKNOWN_TIME } from '../../api/source-marks.js';
import type { KubeClient } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { ApiError } from '../../kube/errors.js';
import { OptionalInformers } from '../../kube/optional-informers.js';
import { pathOf } from '../../kube/paths.js';
import type { Store } from '../../kube/store.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../../lib/cache.js';
import { shorten } from '../../lib/text.js';
import { hostOf } from '../../lib/urls.js';
import { inputProblem } from '../../manifests/errors.js';
import type { Dependencies, Track } from '../../runtime/dependencies.js';
import { DOWNLOAD_RULES, FairSlots } from '../../runtime/fair-slots.js';
import type { Log } from '../../runtime/log.js';
import { catalogKey } from '../catalog/catalogs.js';
import type { DataObjects } from '../data/data-objects.js';
import { readAccess, type FetchOptions } from '../remote/access.js';
import { fetchCommit, type Wanted } from '../remote/git.js';
import type { MemoryTree } from '../remote/tree.js';
import { downloadArtifact, type FluxArtifact } from './artifact.js';
import { fetchBase, type FetchBase, type RemoteBase } from './remote-bases.js';

/** The newest content of a repository. */
export interface RepositoryHead {
  /** A commit, or one of Flux's revisions. */
  revision: string;
  /** An id that changes with the content. */
  id: string;
  /** When a Git repository gave that commit as its newest. */
  fetchedAt?: number;
  /** Why newer content cannot be fetched, if the last attempt has failed. This content can still be used. */
  fetchFailure?: Problem;
  open(): Promise<MemoryTree | Problem>;
  /** Fetches a remote base that this repository names. */
  fetchBase: FetchBase;
}

export interface RepositoriesOptions {
  client: KubeClient;
  namespace?: string;
  catalogObjects: Store<AddonCatalog>;
  objects: DataObjects;
  git: FetchOptions;
  dependencies: Dependencies;
  log: Log;
}

export type FluxSource = KubeObject & { status?: { artifact?: Partial<FluxArtifact>; conditions?: Condition[] } };

const EVERY_FILE: Wanted = () => () => true;
const CONCURRENCY = 4;
const REFUSAL_MS = 5000;

/** A tree is cached just long enough for all sets to build from it. */
const TREE_MS = 30_000;

/** The repositories that Directory entries and catalogs read. Flux's kinds are watched only once one is named. */
export class Repositories {
  private readonly flux: OptionalInformers;
  private readonly unserved = new Set<string>();
  private readonly trees: LoadingCache<MemoryTree | Problem>;
  private readonly downloads = new FairSlots(CONCURRENCY, DOWNLOAD_RULES);

  constructor(private readonly options: RepositoriesOptions) {
    const { programs } = options.git;
    this.flux = new OptionalInformers(programs.signal, REFUSAL_MS);
    this.trees = new LoadingCache(
      IN_MEMORY_BOUND,
      (tree) => !isProblem(tree) && { size: tree.bytes + 1, ttl: TREE_MS },
    );
  }

  /** A Problem with the reason Progressing means that there is no news yet, and is no failure. */
  async headOf(namespace: string, { kind, name }: SourceRef, track: Track): Promise<RepositoryHead | Problem> {
    if (kind !== 'AddonCatalog') return this.headOfFlux(namespace, { kind, name }, track);
    track(catalogKey({ namespace, name }));
    const catalog = this.options.catalogObjects.get({ namespace, name });
    if (!catalog) return newProblem('SourceNotFound', `AddonCatalog ${name} does not exist in namespace ${namespace}`);
    if (isAnnotated(catalog, Annotation.paused))
      return newProblem('Progressing', `AddonCatalog ${name} has the annotation ${Annotation.paused}`);
    const { sourceRef } = catalog.spec;
    return sourceRef ? this.headOfFlux(namespace, sourceRef, track) : this.headOfGit(catalog, track);
  }

  /** The catalog's controller polls the repository, and the commit in its status is fetched only when it is opened. */
  private headOfGit(catalog: AddonCatalog, track: Track): RepositoryHead | Problem {
    const { metadata, spec, status } = catalog;
    const { git } = spec;
    const commit = status?.observedGeneration === metadata.generation ? status?.latestCommit : undefined;
    if (!git || !commit) return notFetched(catalog);
    const open = (): Promise<MemoryTree | Problem> =>
      this.download(`${metadata.uid} ${commit}`, metadata.namespace, git.url, () =>
        this.fetchTree(metadata.namespace, { ...git, ref: commit }, track),
      );
    const fetchedAt = status?.fetchedAt ?? UNKNOWN_TIME;
    return {
      revision: commit,
      id: commit,
      fetchedAt,
      fetchFailure: catalogFailure(catalog),
      open,
      fetchBase: (base) => this.downloadBase(catalog, commit, base, git, track),
    };
  }

  /**
   * Each `revision` of the repository asks anew where the base's ref is. `git` is absent for one of Flux's sources, whose
   * login is Flux's alone.
   */
  private downloadBase(
    { metadata: { uid, namespace } }: KubeObject,
    revision: string,
    base: RemoteBase,
    git: GitSource | undefined,
    track: Track,
  ): Promise<MemoryTree | Problem> {
    return this.download(`${uid} ${revision} ${base.url} ${base.ref}`, namespace, base.url, async () => {
      const secret = await readAccess(this.options.objects, namespace, git?.secretRef, track);
      if (isProblem(secret)) return { ...secret, retry: 'backoff' };
      return fetchBase(this.options.git, base, git && { source: git, access: secret.access });
    });
  }

  private async fetchTree(namespace: string, source: GitSource, track: Track): Promise<MemoryTree | Problem> {
    const secret = await readAccess(this.options.objects, namespace, source.secretRef, track);
    if (isProblem(secret)) return { ...secret, retry: 'backoff' };
    const checkout = await fetchCommit(this.options.git, source, secret.access, EVERY_FILE);
    return isProblem(checkout) ? checkout : checkout.tree;
  }

  private async headOfFlux(
    namespace: string,
    { kind, name }: FluxSourceRef,
    track: Track,
  ): Promise<RepositoryHead | Problem> {
    const described = `${kind} ${name}`;
    track(`${kind} ${keyOf({ namespace, name })}`);
    const cache = await this.watch(kind);
    if (cache instanceof ApiError) {
      const message = `${described} cannot be read. Set the chart's value flux.enabled=true. ${cache.message}`;
      return { ...newProblem('SourceUnreadable', message), retry: 'backoff' };
    }
    const source: FluxSource | undefined = cache.get({ namespace, name });
    if (!source) {
      const why = this.unserved.has(kind)
        ? ": Flux's source-controller is not installed"
        : ` in namespace ${namespace}`;
      return newProblem('SourceNotFound', `${described} does not exist${why}`);
    }
    const { url, digest, revision, size } = source.status?.artifact ?? {};
    if (!url || !digest || !revision) return noArtifact(described, source);
    const open = (): Promise<MemoryTree | Problem> =>
      this.download(`${source.metadata.uid} ${digest}`, namespace, url, () =>
        this.fetchArtifact(described, { url, digest, revision, size }),
      );
    return {
      revision,
      id: digest,
      fetchFailure: fluxFailure(described, source),
      open,
      fetchBase: (base) => this.downloadBase(source, revision, base, undefined, track),
    };
  }

  private async fetchArtifact(described: string, artifact: FluxArtifact): Promise<MemoryTree | Problem> {
    try {
      return await downloadArtifact(this.options.git, artifact);
    } catch (error) {
      const { message, retry } = inputProblem(error);
      const subject = `The artifact of ${described} at ${shortRevision(artifact.revision)}`;
      return { ...newProblem('FetchFailed', `${subject}: ${message}`), retry };
    }
  }

  private download(
    key: string,
    namespace: string,
    url: string,
    work: () => Promise<MemoryTree | Problem>,
  ): Promise<MemoryTree | Problem> {
    return this.trees.fetch(key, () => this.downloads.run({ namespace, host: hostOf(url) }, work));
  }

  private watch(kind: string): ReturnType<OptionalInformers['open']> {
    const { client, namespace, dependencies, log } = this.options;
    const locate = async (): Promise<string | undefined> => {
      const type = await new Discovery(client).findFirst(FLUX_SOURCE_GROUP, FLUX_VERSIONS, kind);
      if (type) this.unserved.delete(kind);
      else this.unserved.add(kind);
      return type && pathOf(type, { namespace });
    };
    return this.flux.open({ name: kind, client, log, locate, trim: trimFluxSource }, (informer) =>
      informer.onChange(({ object }) => dependencies.changed(`${kind} ${keyOf(object.metadata)}`)),
    );
  }
}

/** Only the identity and the status of a Flux source are cached. */
function trimFluxSource({ metadata: { namespace, name, uid, resourceVersion }, status }: FluxSource): KubeObject {
  return { metadata: { namespace, name, uid, resourceVersion }, status } as FluxSource;
}

/** A Flux source serves its last artifact while its fetches fail. */
function fluxFailure(described: string, { status }: FluxSource): Problem | undefined {
  const ready = findCondition(status?.conditions, 'Ready');
  if (ready?.status !== 'False') return undefined;
  return newProblem('FetchFailed', `${described} is not ready: ${shorten(ready.message, 500)}`);
}

/** A commit whose add-ons are invalid has been fetched, and its folders can be built. */
function catalogFailure({ metadata, status }: AddonCatalog): Problem | undefined {
  const ready = findCondition(status?.conditions, 'Ready');
  if (!ready || !isFailure(ready.reason) || ready.reason === 'InvalidCatalog') return undefined;
  return newProblem('FetchFailed', `AddonCatalog ${metadata.name}: ${ready.message}`);
}

function noArtifact(described: string, { status }: FluxSource): Problem {
  const ready = findCondition(status?.conditions, 'Ready');
  return ready?.status === 'False'
    ? newProblem('FetchFailed', `${described} has no artifact: ${shorten(ready.message, 500)}`)
    : newProblem('Progressing', `${described} has no artifact yet`);
}

function notFetched({ metadata, status }: AddonCatalog): Problem {
  const ready = findCondition(status?.conditions, 'Ready');
  return ready && isFailure(ready.reason) && status?.observedGeneration === metadata.generation
    ? newProblem('FetchFailed', `AddonCatalog ${metadata.name}: ${ready.message}`)
    : newProblem('Progressing', `AddonCatalog ${metadata.name} has not been fetched yet`);
}
