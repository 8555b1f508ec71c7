import type { KubeObject, NamespacedName } from '../../api/object.js';
import { isProblem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { KubeClient } from '../../kube/client.js';
import { ignoring } from '../../kube/errors.js';
import { SecretStore, type SecretFormat, type UnreadableDocument } from '../../kube/secret-store.js';
import type { Store } from '../../kube/store.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../../lib/cache.js';
import type { Track } from '../../runtime/dependencies.js';
import { dataKey } from './data-objects.js';

/** How a list with an item for each entry of a set is stored. */
export interface SetSecretFormat<Item, Document extends object> {
  secret: SecretFormat<Document>;
  nameOf(setName: string): string;
  itemsOf(document: Document): Item[];
  encode(items: readonly Item[]): object;
  bytesOf(item: Item): number;
}

/** What has been fetched for each set, in a Secret that the set owns. So a restart needs no repository, and all shards agree. */
export class SetSecrets<Item, Document extends object> {
  private readonly store: SecretStore<Document>;
  private readonly cache = new LoadingCache<Item[] | UnreadableDocument>(IN_MEMORY_BOUND, (all) =>
    isProblem(all) ? { ttl: 5000 } : { size: all.reduce((sum, item) => sum + this.format.bytesOf(item), 1024) },
  );

  /** Without `secrets`, as in a command, each set's Secret is read once. */
  constructor(
    private readonly format: SetSecretFormat<Item, Document>,
    client: KubeClient,
    private readonly secrets?: Store<KubeObject>,
  ) {
    this.store = new SecretStore(client, format.secret);
  }

  exists(set: ResourceSet): boolean {
    return !this.secrets || this.secrets.get(this.secretOf(set)) !== undefined;
  }

  async read(set: ResourceSet, track: Track): Promise<Item[] | UnreadableDocument> {
    const name = this.secretOf(set);
    track(dataKey({ kind: 'Secret', ...name }));
    if (!this.exists(set)) return [];
    const key = `${set.metadata.uid} ${this.secrets?.get(name)?.metadata.resourceVersion}`;
    return this.cache.fetch(key, () => this.readFresh(set));
  }

  /** Reads from the server, since the watch may not have shown the last write yet. */
  async readFresh(set: ResourceSet): Promise<Item[] | UnreadableDocument> {
    const stored = await this.store.read(this.secretOf(set), set).catch(ignoring(403));
    if (!stored) return [];
    if (isProblem(stored)) return stored;
    return stored.value ? this.format.itemsOf(stored.value) : [];
  }

  write(set: ResourceSet, items: readonly Item[]): Promise<void> {
    if (items.length === 0) return this.store.deleteParts(this.secretOf(set));
    const text = JSON.stringify({ format: this.format.secret.version, ...this.format.encode(items) });
    return this.store.writeParts(this.secretOf(set), text, { owner: set });
  }

  private secretOf({ metadata: { namespace, name } }: ResourceSet): NamespacedName {
    return { namespace, name: this.format.nameOf(name) };
  }
}
