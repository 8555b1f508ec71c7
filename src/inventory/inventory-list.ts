// Lists the inventories on a cluster. Every set that installs something asks for the others', so a cluster with many sets
// would send each inventory many times. Instead the list has only metadata, and each version is read once.
import type { Inventory } from '../api/inventory.js';
import { Label } from '../api/names.js';
import type { DataObject, KubeObject } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import type { KubeClient } from '../kube/client.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { decodeSecret, type SecretFormat, type UnreadableDocument } from '../kube/secret-store.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../lib/cache.js';
import { STORE_NAMESPACE } from './render-store.js';

export interface ListedInventory {
  /** The name of its Secret. */
  name: string;
  value: Inventory | UnreadableDocument;
}

interface KnownInventory {
  version: string;
  value: Inventory;
  /** The unpacked size. */
  bytes: number;
}

/** The unpacked size of all other inventories on one cluster together. Those past it count as damaged. */
const MAX_PEER_BYTES = 48 * 1024 * 1024;
/** With more unknown inventories than this, one list of them all is read. */
const MAX_SINGLE_READS = 4;
const KNOWN_MS = 30_000;

const PATH = pathOf(SECRETS, { namespace: STORE_NAMESPACE });

/** By connection, since a server that was restored from a backup gives out the same versions again. */
const knownByClient = new WeakMap<KubeClient, LoadingCache<KnownInventory>>();

export class InventoryList {
  private readonly known: LoadingCache<KnownInventory>;

  constructor(
    private readonly client: KubeClient,
    private readonly format: SecretFormat<Inventory>,
  ) {
    this.known =
      knownByClient.get(client) ?? new LoadingCache(IN_MEMORY_BOUND, ({ bytes }) => ({ size: bytes, ttl: KNOWN_MS }));
    knownByClient.set(client, this.known);
  }

  /** Notes what a Secret contains, so that it need not be read while it has this version. */
  remember(secret: KubeObject, value: Inventory, bytes = JSON.stringify(value).length): void {
    this.known.set(secret.metadata.name, { version: versionOf(secret), value, bytes });
  }

  async allBut(ownName: string): Promise<ListedInventory[]> {
    const query = { labelSelector: Label.inventory, fieldSelector: `metadata.name!=${ownName}` };
    const { items: listed } = await this.client.list<KubeObject>(PATH, { query, metadata: 'list' });
    const found = listed.map((secret) => ({ name: secret.metadata.name, known: this.recall(secret) }));
    const budget = { bytes: MAX_PEER_BYTES };
    if (found.filter(({ known }) => !known).length > MAX_SINGLE_READS) {
      const { items } = await this.client.list<DataObject>(PATH, { query });
      return items.map((secret) => this.decode(secret, budget));
    }

    const inventories: ListedInventory[] = [];
    for (const { name, known } of found) {
      if (known && known.bytes <= budget.bytes) {
        budget.bytes -= known.bytes;
        inventories.push({ name, value: known.value });
        continue;
      }
      const secret = await this.client.get<DataObject>(pathOf(SECRETS, { namespace: STORE_NAMESPACE, name }));
      if (secret) inventories.push(this.decode(secret, budget));
    }
    return inventories;
  }

  private recall(secret: KubeObject): KnownInventory | undefined {
    const known = this.known.get(secret.metadata.name);
    return known?.version === versionOf(secret) ? known : undefined;
  }

  private decode(secret: DataObject, budget: { bytes: number }): ListedInventory {
    const before = budget.bytes;
    const value = decodeSecret(this.format, secret, budget);
    if (!isProblem(value)) this.remember(secret, value, before - budget.bytes);
    return { name: secret.metadata.name, value };
  }
}

function versionOf({ metadata }: KubeObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}
