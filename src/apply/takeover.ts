import { Annotation, fieldManager, FOUND_MANAGER, isOutfitterManager } from '../api/names.js';
import { keyOf, type KubeObject } from '../api/object.js';
import type { Inventory, InventoryObject } from '../api/inventory.js';
import { isFromCore } from '../fleet/adoption.js';
import { PeerInventories } from '../inventory/claims.js';
import { handedTo } from '../kube/managed-fields.js';
import { isMarkedFound, isPredecessor, originOf, type Origin, type Predecessors } from './ownership.js';
import { isNamespace, objectKey, type PlacedObject } from '../inventory/objects.js';
import { needsOptIn } from './prune/filters.js';
import { setManagedFields } from './field-ownership.js';
import { helmManagersOf } from './helm-hooks/helm-release.js';
import { readOthers, type ApplyContext } from './context.js';

/** The object may belong to a set whose inventory cannot be read. The message follows the object's identity. */
export class OwnerUnknown extends Error {}

export function predecessorsOf(
  { store, takeOverFrom }: { store: { inventory: Inventory | undefined }; takeOverFrom: string[] },
  object: PlacedObject,
  recorded: InventoryObject | undefined,
  live: KubeObject,
): Predecessors {
  const core = recorded?.hash === undefined && isFromCore(store.inventory, object);
  return { core, isHelm: helmManagersOf(live, object.release), takeOverFrom };
}

/** Prepares existing objects for a set's writes, during one pass. */
export class Takeover {
  /** By `objectKey`. It is worked out once, since taking the fields over removes the evidence. */
  readonly origins = new Map<string, Origin | undefined>();
  private others: Promise<PeerInventories> | undefined;

  constructor(private readonly visit: ApplyContext) {}

  /**
   * Gives the set the fields of other sets and of its predecessors. Without this, a field that only they wanted would
   * stay for ever, and two containers would merge. Resolves to the object's new metadata. Throws an OwnerUnknown.
   */
  async takeFields(
    path: string,
    object: PlacedObject,
    recorded: InventoryObject | undefined,
    live: KubeObject,
  ): Promise<KubeObject> {
    const { visit } = this;
    const hasSets = !isNamespace(object) && handedTo(visit.manager, live.metadata, isOutfitterManager) !== undefined;
    const others = hasSets
      ? await (this.others ??= readOthers(visit))
      : new PeerInventories(visit.set, [], () => false);
    const doubt = others.doubtAbout(live.metadata, visit.manager);
    if (doubt) throw new OwnerUnknown(`it ${doubt}`);
    // An inventory may have become readable since the claim was made.
    const rival = recorded && recorded.hash === undefined ? others.rival(recorded, object.hash) : undefined;
    if (rival) throw new OwnerUnknown(`it belongs to ClusterResourceSet ${keyOf(rival)}`);
    const predecessors = predecessorsOf(visit, object, recorded, live);
    const key = objectKey(object);
    const mentions = others.of(object).map((mention) => mention.object);
    if (!this.origins.has(key)) this.origins.set(key, originOf(live.metadata, recorded, mentions, predecessors));
    if (isNamespace(object)) return live;
    const marked = this.origins.get(key) === 'found' ? await this.markFound(path, object, live) : live;
    const sharers = new Set<string | undefined>(others.sharers(object, object.hash).map(fieldManager));
    const isEarlier = (other: string | undefined): boolean =>
      isPredecessor(other, predecessors) ||
      (isOutfitterManager(other) && !sharers.has(other)) ||
      (other === FOUND_MANAGER && this.origins.get(key) === 'owned');
    const managedFields = handedTo(visit.manager, marked.metadata, isEarlier);
    return managedFields ? setManagedFields(visit.connection.client, path, marked, managedFields) : marked;
  }

  /**
   * Annotates a found object before the set has any field in it, since afterwards nothing shows that it was there first.
   * Unlike the inventory, that outlasts a crash, a renamed set, and a set that drops the object and wants it again.
   */
  private async markFound(path: string, object: PlacedObject, live: KubeObject): Promise<KubeObject> {
    if (isMarkedFound(live.metadata) || needsOptIn(object)) return live;
    const metadata = { resourceVersion: live.metadata.resourceVersion, annotations: { [Annotation.found]: 'true' } };
    const options = { metadata: 'object', query: { fieldManager: FOUND_MANAGER } } as const;
    return this.visit.connection.client.mergePatch(path, { metadata }, options);
  }
}
