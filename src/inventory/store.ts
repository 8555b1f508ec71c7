import { canonicalJson, sameJson } from '../api/json.js';
import { fieldManager, Label, inventoryName, SecretType } from '../api/names.js';
import type { DataObject, NamespacedName } from '../api/object.js';
import { count, type Problem } from '../api/reasons.js';
import { inventorySchema, INVENTORY_FORMAT, type Inventory, type InventoryObject } from '../api/inventory.js';
import { MAX_UNPACKED_BYTES, opened, packed, unpacked } from '../api/stored.js';
import type { KubeClient } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { pathOf, SECRETS } from '../kube/paths.js';
import { ForeignWriteDetector } from './foreign-writes.js';

const NAMESPACE = 'kube-system';
const KEY = 'record.json.gz';
const RECORD_NAME = /^outfitter-.+-[0-9a-f]{10}$/;
const MAX_SECRET_BYTES = 1024 * 1024;

/** What a write adds to an object's part of the inventory: a UID, a digest and a flag. */
const GROWTH_BYTES = { packed: 48, unpacked: 100 };
const RESERVE_BYTES = 4096;

/** Unpacked, for all the other inventories of one cluster together. */
const OTHER_RECORDS_BYTES = 48 * 1024 * 1024;

/** Someone else wrote the inventory since it was read. */
export class RecordOvertaken extends Error {}

/** One set's inventory in one cluster. */
export class InventoryStore {
  private constructor(
    private readonly client: KubeClient,
    private readonly set: NamespacedName,
    private secret: DataObject | undefined,
    private current: Inventory | undefined,
    private readonly onWrite: () => void,
    readonly writers: ForeignWriteDetector,
  ) {}

  /** An inventory that cannot be read is never taken for an empty one, and never overwritten. */
  static async open(
    client: KubeClient,
    set: NamespacedName,
    onWrite: () => void,
    writers = new ForeignWriteDetector(),
  ): Promise<InventoryStore | Problem> {
    const secret = await client.get<DataObject>(pathOf(SECRETS, { namespace: NAMESPACE, name: inventoryName(set) }));
    const inventory = secret && decodeInventory(secret);
    if (typeof inventory === 'string')
      return { reason: 'RecordUnreadable', message: `${describeInventory(set)} ${inventory}` };
    return new InventoryStore(client, set, secret, inventory, onWrite, writers);
  }

  /** Undefined if the set has never been on this cluster. */
  get inventory(): Inventory | undefined {
    return this.current;
  }

  get createdAt(): string | undefined {
    return this.secret?.metadata.creationTimestamp;
  }

  /** For once it is known to be this Cluster's: an inventory in another Cluster's API server is no rival's doing. */
  noteRead(): void {
    this.writers.read(this.content);
  }

  /** Why the inventory would not fit its Secret once its pending objects are written, if it would not. */
  overflowOf(intent: Inventory): Problem | undefined {
    const unwritten = intent.objects.filter(({ uid }) => uid === undefined).length;
    const text = canonicalJson(intent);
    const growth = unwritten * GROWTH_BYTES.packed + RESERVE_BYTES;
    const fits =
      Buffer.byteLength(text) + unwritten * GROWTH_BYTES.unpacked <= MAX_UNPACKED_BYTES &&
      (Buffer.byteLength(text) + growth <= MAX_SECRET_BYTES ||
        Buffer.byteLength(packed(intent), 'base64') + growth <= MAX_SECRET_BYTES);
    const size = `would be over a Secret's 1 MiB with its ${count(intent.objects.length, 'object')}`;
    const message = `${describeInventory(this.set)} ${size}, so none is written. Split the set in two`;
    return fits ? undefined : { reason: 'ApplyFailed', message };
  }

  /** Writes nothing if nothing changed. */
  async save(inventory: Inventory): Promise<void> {
    if (sameJson(inventory, this.current)) return;
    const [name, content] = [inventoryName(this.set), packed(inventory)];
    const body = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: this.secret?.metadata ?? { name, labels: { [Label.inventory]: 'true' } },
      type: SecretType.inventory,
      data: { [KEY]: content },
    };
    const path = pathOf(SECRETS, { namespace: NAMESPACE, name: this.secret && name });
    const options = { body, metadata: 'object', query: { fieldManager: fieldManager(this.set) } } as const;
    await this.write(inventory, content, () =>
      this.client.request<DataObject>(this.secret ? 'PUT' : 'POST', path, options),
    );
  }

  /** Saves the inventory with each object replaced by what `change` makes of it. */
  async update(change: (object: InventoryObject) => InventoryObject | []): Promise<void> {
    if (this.current) await this.save({ ...this.current, objects: this.current.objects.flatMap(change) });
  }

  async delete(): Promise<void> {
    if (!this.secret) return;
    const { metadata } = this.secret;
    const body = { preconditions: { resourceVersion: metadata.resourceVersion } };
    await this.write(undefined, '', () =>
      this.client.request('DELETE', pathOf(SECRETS, metadata), { body }).then(() => undefined),
    );
  }

  private get content(): string {
    return this.secret?.data?.[KEY] ?? '';
  }

  private async write(
    inventory: Inventory | undefined,
    content: string,
    send: () => Promise<DataObject | undefined>,
  ): Promise<void> {
    this.writers.beforeWrite(content);
    try {
      this.secret = await send();
      this.current = inventory;
    } catch (error) {
      throw hasCode(error, 409) || (this.secret && hasCode(error, 404)) ? new RecordOvertaken() : error;
    }
    this.writers.wrote(content);
    this.onWrite();
  }
}

/** The inventories of the other sets, and the names of the Secrets that should hold one and cannot be read. */
export async function readPeerInventories(
  client: KubeClient,
  set: NamespacedName,
): Promise<{ inventories: Inventory[]; unreadable: string[] }> {
  const query = { labelSelector: Label.inventory, fieldSelector: `metadata.name!=${inventoryName(set)}` };
  const { items } = await client.list<DataObject>(pathOf(SECRETS, { namespace: NAMESPACE }), { query });
  const budget = { bytes: OTHER_RECORDS_BYTES };
  const decoded = items.map((secret) => ({ name: secret.metadata.name, inventory: decodeInventory(secret, budget) }));
  // A copy under another name, such as a backup, speaks for no set.
  return {
    inventories: decoded.flatMap(({ name, inventory }) =>
      typeof inventory !== 'string' && inventoryName(inventory.set) === name ? inventory : [],
    ),
    unreadable: decoded.flatMap(({ name, inventory }) =>
      typeof inventory === 'string' && RECORD_NAME.test(name) ? name : [],
    ),
  };
}

function describeInventory(set: NamespacedName): string {
  return `The inventory in the workload cluster, Secret ${NAMESPACE}/${inventoryName(set)},`;
}

/** The inventory, or what is wrong with it. */
export function decodeInventory(secret: DataObject, budget?: { bytes: number }): Inventory | string {
  return opened(
    unpacked(secret.data?.[KEY], budget),
    inventorySchema,
    INVENTORY_FORMAT,
    'Restore it, or delete it to start afresh',
  );
}
