import type { AddonCatalog } from '../../api/catalog.js';
import { isProblem } from '../../api/reasons.js';
import type { SourceRef } from '../../api/repository.js';
import type { Store } from '../../kube/store.js';
import type { Track } from '../../runtime/dependencies.js';
import type { Repositories } from './repositories.js';

export interface RepositoryState {
  /** A text that is the same for all sources that follow one ref of one repository. */
  identity: string;
  /** The newest commit that the source has seen, whether or not anything could be built from it. */
  head?: string;
}

export function identityByName(namespace: string, { kind, name }: SourceRef): string {
  return `${kind} ${namespace}/${name}`;
}

/** Says which sources are the same repository, and how far each has got. Nothing is fetched for that. */
export class RepositoryStates {
  constructor(
    private readonly catalogs: Store<AddonCatalog>,
    private readonly repositories: Pick<Repositories, 'headOf'>,
  ) {}

  async read(namespace: string, source: SourceRef, track: Track): Promise<RepositoryState> {
    const head = await this.repositories.headOf(namespace, source, track);
    return { identity: this.identify(namespace, source), head: isProblem(head) ? undefined : head.revision };
  }

  private identify(namespace: string, source: SourceRef): string {
    const catalog = source.kind === 'AddonCatalog' ? this.catalogs.get({ namespace, name: source.name }) : undefined;
    const { git, sourceRef = source } = catalog?.spec ?? {};
    if (!git) return identityByName(namespace, sourceRef);
    return `${git.url.replace(/(\.git)?\/*$/, '')} ${git.ref ?? ''}`;
  }
}
