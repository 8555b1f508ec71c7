import { LRUCache } from 'lru-cache';
import { revisionName, SecretType } from '../api/names.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import type { KubeClient } from '../kube/client.js';
import { notInHistory } from './transitions.js';
import type { Track } from '../runtime/dependencies.js';
import { dataKey } from '../sources/data-objects.js';
import { OwnedSecrets, type Unreadable } from '../sources/owned-secrets.js';
import { decodeRevision, encodeRevision } from '../sources/revision-format.js';
import type { Revision } from '../sources/revision.js';

const CACHE_BYTES = 128 * 1024 * 1024;
const ADVICE = "Restore it, or delete it: the set's current revision is stored anew, and an earlier one is lost";

/** The revisions of sets that have a rollout, whole: no source, catalog or chart repository is needed to render one. */
export class RevisionStore {
  private readonly secrets: OwnedSecrets;
  private readonly cache = new LRUCache<string, Revision>({ maxSize: CACHE_BYTES });
  private readonly loading = new Map<string, Promise<Revision | Problem>>();

  constructor(client: KubeClient) {
    this.secrets = new OwnedSecrets(client, SecretType.revision, 'revision.json.gz');
  }

  async load(set: ResourceSet, id: string, track: Track): Promise<Revision | Problem> {
    const key = cacheKey(set, id);
    const known = this.cache.get(key);
    if (known) return known;
    // After `clusterctl move`, it arrives later than its set.
    track(dataKey({ kind: 'Secret', namespace: set.metadata.namespace, name: revisionName(set.metadata.name, id) }));
    const reading = this.loading.get(key) ?? this.read(set, id).finally(() => this.loading.delete(key));
    this.loading.set(key, reading);
    return reading;
  }

  /** Asks the server, where `load` may answer from memory. */
  async has(set: ResourceSet, id: string): Promise<boolean> {
    return !isProblem(await this.read(set, id));
  }

  save(set: ResourceSet, revision: Revision): Promise<void> {
    return this.secrets.save(set, revisionName(set.metadata.name, revision.id), encodeRevision(revision));
  }

  delete(set: ResourceSet, id: string): Promise<void> {
    this.cache.delete(cacheKey(set, id));
    return this.secrets.delete(set, revisionName(set.metadata.name, id));
  }

  private async read(set: ResourceSet, id: string): Promise<Revision | Problem> {
    const name = revisionName(set.metadata.name, id);
    const text = await this.secrets.load(set, name);
    if (text === undefined) return notInHistory(id);
    const unreadable = ({ fault, ...rest }: Unreadable): Problem => ({
      reason: 'RolloutUnreadable',
      message: `Revision ${id}, in Secret ${name}, ${fault}. ${ADVICE}`,
      ...rest,
    });
    if (typeof text !== 'string') return unreadable(text);
    const revision = decodeRevision(text);
    if (typeof revision === 'string') return unreadable({ fault: revision });
    this.cache.set(cacheKey(set, id), revision, { size: text.length });
    return revision;
  }
}

function cacheKey({ metadata }: ResourceSet, id: string): string {
  return `${metadata.uid}/${id}`;
}
