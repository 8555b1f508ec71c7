import { revisionName, SecretType } from '../api/names.js';
import type { NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { MAX_MULTIPART_BYTES, SecretStore } from '../kube/secret-store.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../lib/cache.js';
import { withCorrections } from '../revisions/corrections.js';
import { decodeRevision, encodeRevision, REVISION_FORMAT } from '../revisions/format.js';
import type { Revision } from '../revisions/revision.js';
import type { Track } from '../runtime/dependencies.js';
import { dataKey } from '../sources/data/data-objects.js';
import { notInHistory } from './transitions.js';

type LoadedRevision = { revision: Revision; size?: number } | Problem;

export type StoredRevisions = Pick<RevisionStore, 'load' | 'has' | 'save' | 'delete'>;

const ADVICE =
  "Restore it, or delete it. The set's current revision is then stored anew. An earlier one stays on the clusters that run it, but no other can get it";

/** The revisions of sets that have a rollout. Each is complete: rendering it needs no source, catalog or chart repository. */
export class RevisionStore {
  private readonly cache = new LoadingCache<LoadedRevision>(
    IN_MEMORY_BOUND,
    (loaded) => !isProblem(loaded) && { size: loaded.size },
  );

  constructor(private readonly client: KubeClient) {}

  async load(set: ResourceSet, id: string, track: Track): Promise<Revision | Problem> {
    const key = cacheKey(set, id);
    // After `clusterctl move`, the Secret arrives later than its set.
    if (!this.cache.get(key)) track(dataKey({ kind: 'Secret', ...secretOf(set, id) }));
    const loaded = await this.cache.fetch(key, () => this.read(set, id));
    return isProblem(loaded) ? loaded : loaded.revision;
  }

  /** Whether the revision can be read. This always asks the server, whereas `load` may answer from memory. */
  async has(set: ResourceSet, id: string): Promise<boolean> {
    const loaded = await this.read(set, id);
    if (!isProblem(loaded)) this.cache.set(cacheKey(set, id), loaded);
    return !isProblem(loaded);
  }

  save(set: ResourceSet, revision: Revision): Promise<void> {
    this.cache.delete(cacheKey(set, revision.id));
    return this.openStore(revision.id).writeParts(secretOf(set, revision.id), encodeRevision(revision), { owner: set });
  }

  delete(set: ResourceSet, id: string): Promise<void> {
    this.cache.delete(cacheKey(set, id));
    return this.openStore(id).deleteParts(secretOf(set, id));
  }

  private async read(set: ResourceSet, id: string): Promise<LoadedRevision> {
    const stored = await this.openStore(id).read(secretOf(set, id), set);
    if (isProblem(stored)) return stored;
    return stored.value ? { revision: await withCorrections(stored.value), size: stored.bytes } : notInHistory(id);
  }

  private openStore(id: string): SecretStore<Revision> {
    return new SecretStore(this.client, {
      type: SecretType.revision,
      key: 'revision.json.gz',
      version: REVISION_FORMAT,
      maxBytes: MAX_MULTIPART_BYTES,
      multipart: true,
      decode: decodeRevision,
      unreadable: (name, cause) =>
        newProblem('RolloutUnreadable', `Revision ${id}, in Secret ${name}, ${cause}. ${ADVICE}`),
    });
  }
}

function secretOf({ metadata: { namespace, name } }: ResourceSet, id: string): NamespacedName {
  return { namespace, name: revisionName(name, id) };
}

function cacheKey({ metadata }: ResourceSet, id: string): string {
  return `${metadata.uid}/${id}`;
}
