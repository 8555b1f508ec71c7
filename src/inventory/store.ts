// Reads and writes a set's inventory, which is a Secret in the workload cluster.
import { INVENTORY_FORMAT, inventorySchema, type Inventory, type InventoryObject } from '../api/inventory.js';
import { fieldManager, inventoryName, Label, SecretType } from '../api/names.js';
import { keyOf, type DataObject, type KubeObject, type NamespacedName } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { KubeClient } from '../kube/client.js';
import { conflictIfStale } from '../kube/conflicts.js';
import { hasCode } from '../kube/errors.js';
import { packDocument, SecretStore, type SecretFormat, type StoredDocument } from '../kube/secret-store.js';
import { canonicalJson, parseJson, sameJson } from '../lib/json.js';
import { count } from '../lib/text.js';
import type { ReconcileContext } from '../runtime/reconcile.js';
import { PeerInventories } from './claims.js';
import { CONTENTS_SECRET, ContentStore, INLINE_BYTES, type PreparedContents } from './content-store.js';
import { ownerConflict, type ForeignWriteDetector } from './contention.js';
import { InventoryList, type ListedInventory } from './inventory-list.js';
import { listRenderIds, newlyApplied, RenderStore, STORE_NAMESPACE } from './render-store.js';

const INVENTORY_NAME = /^outfitter-.+-[0-9a-f]{10}$/;
const MAX_SECRET_BYTES = 1024 * 1024;

/** What a write adds to an object's part of the inventory: a UID, a digest and a flag. */
const GROWTH_BYTES = { packed: 48, unpacked: 100 };
const RESERVE_BYTES = INLINE_BYTES + 4096;

export const INVENTORY_SECRET: SecretFormat<Inventory> = {
  type: SecretType.inventory,
  key: 'record.json.gz',
  version: INVENTORY_FORMAT,
  maxBytes: 16 * 1024 * 1024,
  decode: (text) => inventorySchema.safeParse(parseJson(text)).data,
  unreadable: (name, cause, isNewer) =>
    newProblem('RecordUnreadable', `${describeInventory(name)} ${cause}${isNewer ? '' : `. ${adviseOnDamage(name)}`}`),
};

/** The inventories that a dry run has "written" to one cluster, by Secret name. A deleted inventory is undefined. */
export type DryRunInventories = Map<string, Inventory | undefined>;

export interface InventoryStoreOptions extends Pick<ReconcileContext, 'track' | 'changed'> {
  set: NamespacedName;
  cluster: NamespacedName;
  /** Whether the set of another inventory is still bound to the cluster. */
  isBound: (peer: Inventory) => boolean;
  foreignWrites: ForeignWriteDetector;
  /** Writes go here instead of to the cluster. */
  dryRun?: DryRunInventories;
}

/** The name of the tracked input that changes with any binding or inventory of a cluster. */
export function clusterPeersInput(cluster: NamespacedName): string {
  return `another set on Cluster ${keyOf(cluster)}`;
}

/** One set's inventory in one cluster. A write throws a ConflictError if someone else has written since the read. */
export class InventoryStore {
  readonly renders: RenderStore;
  private readonly name: string;
  private readonly secrets: SecretStore<Inventory>;
  private readonly others: InventoryList;
  private stored: StoredDocument<Inventory> = {};
  private contentStore: ContentStore;

  private constructor(
    client: KubeClient,
    private readonly options: InventoryStoreOptions,
  ) {
    this.name = inventoryName(options.set);
    this.secrets = new SecretStore(client, INVENTORY_SECRET);
    this.others = new InventoryList(client, INVENTORY_SECRET);
    this.renders = new RenderStore(client, options.set);
    this.contentStore = new ContentStore(client, options.set, undefined, undefined);
  }

  /** An unreadable inventory is never taken for an empty one, and never overwritten. */
  static async open(client: KubeClient, options: InventoryStoreOptions): Promise<InventoryStore | Problem> {
    const store = new InventoryStore(client, options);
    const stored = await store.secrets.read({ namespace: STORE_NAMESPACE, name: store.name });
    if (isProblem(stored)) return stored;
    store.stored = stored;
    store.contentStore = new ContentStore(client, options.set, stored.value?.contents, stored.secret);
    return store;
  }

  /** The inventory as it was last read or saved. There is none if the set has never been on this cluster. */
  get inventory(): Inventory | undefined {
    return this.stored.value;
  }

  isOf(set: NamespacedName): boolean {
    return keyOf(set) === keyOf(this.options.set);
  }

  get contents(): Pick<ContentStore, 'offer' | 'put' | 'get'> {
    return this.contentStore;
  }

  get createdAt(): string | undefined {
    return this.stored.secret?.metadata.creationTimestamp;
  }

  get isDryRun(): boolean {
    return this.options.dryRun !== undefined;
  }

  get blocksDeletes(): boolean {
    return this.options.foreignWrites.blocksDeletes;
  }

  /**
   * A Conflict if the API server belongs to another Cluster. A set with no inventory of this Cluster's there goes by
   * the other sets' inventories, so that a wrong kubeconfig cannot install a new set either.
   */
  async checkOwner(cluster: KubeObject, exists: (cluster: NamespacedName) => boolean): Promise<Problem | undefined> {
    const conflict = await this.findOwnerConflict(cluster, exists);
    // An inventory in another Cluster's API server is no sign of a second controller.
    if (!conflict) this.options.foreignWrites.read(this.stored.secret?.data?.[INVENTORY_SECRET.key] ?? '');
    return conflict;
  }

  /** Reads the other sets' inventories. This set is reconciled again when one of them changes. */
  readPeers(): Promise<PeerInventories> {
    this.options.track(clusterPeersInput(this.options.cluster), 'later');
    return this.listPeers();
  }

  /** A Problem if the inventory would not fit its Secret once its pending objects are written. */
  checkSize(writeAhead: Inventory): Problem | undefined {
    if (willFit(writeAhead)) return undefined;
    const size = `would be over a Secret's 1 MiB with its ${count(writeAhead.objects.length, 'object')}`;
    const message = `${describeInventory(this.name)} ${size}, so none is written. Split the set in two`;
    return newProblem('ApplyFailed', message);
  }

  /** Stores the inventory, and the renders and contents that it names. Writes nothing if nothing changed. */
  async save(changed: Inventory): Promise<void> {
    const before = this.inventory;
    if (this.options.dryRun) return this.pretend({ ...changed, format: INVENTORY_FORMAT });
    const contents = await this.contentStore.prepare(before, changed);
    const inventory: Inventory = { ...changed, format: INVENTORY_FORMAT, contents: contents.ref };
    if (sameJson(inventory, before) && !this.contentStore.differsInline(contents)) {
      await this.contentStore.writeSeparate(contents);
      return this.contentStore.commit(contents);
    }

    const content = packDocument(inventory);
    this.options.foreignWrites.beforeWrite(content);

    // What the inventory names is written before it, and what it no longer names is deleted after it.
    await this.contentStore.writeSeparate(contents);
    await this.renders.writeNamedIn(inventory);
    for (const release of newlyApplied(before, inventory)) await this.renders.markApplied(release);

    await this.write(inventory, content, () => this.writeSecret(content, contents));

    await this.contentStore.commit(contents);
    const renderIds = listRenderIds(inventory);
    const hasUnusedRenders = listRenderIds(before).some((id) => !renderIds.includes(id));
    if (hasUnusedRenders) await this.renders.deleteAllBut(inventory);
  }

  /**
   * Saves the inventory with each object replaced by what `change` returns. An object for which it returns `[]` is
   * removed.
   */
  async update(change: (object: InventoryObject) => InventoryObject | []): Promise<void> {
    if (this.inventory) await this.save({ ...this.inventory, objects: this.inventory.objects.flatMap(change) });
  }

  /**
   * Saves the inventory, if there is one, with these fields changed. With no fields, it saves what `contents` has been
   * given.
   */
  async amend(fields: Partial<Inventory> = {}): Promise<void> {
    if (this.inventory) await this.save({ ...this.inventory, ...fields });
  }

  async delete(): Promise<void> {
    const { secret } = this.stored;
    if (!secret) return;
    if (this.options.dryRun) return this.pretend(undefined);
    this.options.foreignWrites.beforeWrite('');
    await this.renders.deleteAllBut(undefined);
    await this.contentStore.commit({});
    await this.write(undefined, '', () => this.secrets.delete(secret).then(() => undefined));
  }

  private async findOwnerConflict(
    cluster: KubeObject,
    exists: (cluster: NamespacedName) => boolean,
  ): Promise<Problem | undefined> {
    const isThisClusters = (inventory: Inventory): boolean =>
      inventory.cluster !== undefined && keyOf(inventory.cluster) === keyOf(cluster.metadata);
    if (this.inventory) {
      const conflict = ownerConflict(cluster, [this.inventory], exists);
      if (conflict) return conflict;
      if (isThisClusters(this.inventory)) return undefined;
    }
    const { inventories } = await this.listPeers();
    if (inventories.some(isThisClusters)) return undefined;
    return ownerConflict(cluster, inventories, exists);
  }

  /** Stands in for a write in a dry run. */
  private pretend(value: Inventory | undefined): void {
    this.options.dryRun?.set(this.name, value);
    this.stored = { ...this.stored, value };
  }

  private writeSecret(content: string, { inline }: PreparedContents): Promise<DataObject> {
    return this.secrets.write({ namespace: STORE_NAMESPACE, name: this.name }, this.stored.secret, content, {
      labels: { [Label.inventory]: 'true' },
      fieldManager: fieldManager(this.options.set),
      more: inline ? { [CONTENTS_SECRET.key]: inline } : undefined,
    });
  }

  private async write(
    value: Inventory | undefined,
    content: string,
    send: () => Promise<DataObject | undefined>,
  ): Promise<void> {
    const { cluster, foreignWrites, changed } = this.options;
    const secret = await send().catch((error: unknown) => {
      // On a create, 404 is about the namespace.
      if (!this.stored.secret && hasCode(error, 404)) throw error;
      return conflictIfStale(error);
    });
    this.stored = { secret, value };
    if (secret && value) this.others.remember(secret, value);
    foreignWrites.wrote(content);
    changed(clusterPeersInput(cluster));
  }

  private async listPeers(): Promise<PeerInventories> {
    return this.peersAmong(await this.others.allBut(this.name));
  }

  private peersAmong(listed: ListedInventory[]): PeerInventories {
    const { set, isBound, dryRun = [] } = this.options;
    const stored = listed.map(({ name, value }) => [name, value] as const);
    const byName = new Map([...stored, ...dryRun]);
    const inventories: Inventory[] = [];
    const unreadable: string[] = [];
    for (const [name, value] of byName) {
      if (!value || name === this.name) continue;
      // A copy under another name, such as a backup, belongs to no set.
      if (isProblem(value)) {
        if (INVENTORY_NAME.test(name)) unreadable.push(name);
      } else if (inventoryName(value.set) === name) {
        inventories.push(value);
      }
    }
    return new PeerInventories(set, inventories, isBound, unreadable);
  }
}

/** Whether the inventory will be within its limits, both packed and unpacked, once its new objects are written. */
function willFit(writeAhead: Inventory): boolean {
  const unwritten = writeAhead.objects.filter(({ uid }) => uid === undefined).length;
  const unpackedBytes = Buffer.byteLength(canonicalJson(writeAhead));
  if (unpackedBytes + unwritten * GROWTH_BYTES.unpacked > INVENTORY_SECRET.maxBytes) return false;

  const room = MAX_SECRET_BYTES - RESERVE_BYTES - unwritten * GROWTH_BYTES.packed;
  // An inventory that fits even unpacked need not be packed to find that out.
  if (unpackedBytes <= room) return true;
  return Buffer.byteLength(packDocument(writeAhead), 'base64') <= room;
}

function adviseOnDamage(name: string): string {
  const effect = 'the objects and their generated values stay, and ApplyOnce creates those that are missing';
  return `Restore it, or delete it: ${effect}. To delete it, run: kubectl -n ${STORE_NAMESPACE} delete secret ${name}`;
}

function describeInventory(name: string): string {
  return `The inventory in the workload cluster, Secret ${STORE_NAMESPACE}/${name},`;
}
