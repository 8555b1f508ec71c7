import { fieldManager, isOutfitterManager, RELEASED_MANAGER } from '../api/names.js';
import { describeObject, keyOf, type NamespacedName, type ObjectMeta } from '../api/object.js';
import { firstFew } from '../api/reasons.js';
import type { Inventory, InventoryObject } from '../api/inventory.js';
import { intentOf, type Changes, type Applied } from './changes.js';
import { renewingOnly } from './generated.js';
import { byObjectKey, isNamespace, objectKey, type ObjectId, type PlacedObject } from './objects.js';

/** An object as another set's inventory has it. */
export interface Mention {
  set: NamespacedName;
  object: InventoryObject;
  /** That set still wants the cluster, and its inventory still wants the object. */
  live: boolean;
}

/** What the other sets on a cluster have recorded, by object. */
export class PeerInventories {
  private readonly mentions = new Map<string, Mention[]>();

  constructor(
    private readonly self: NamespacedName,
    readonly inventories: readonly Inventory[],
    wantsCluster: (inventory: Inventory) => boolean,
    /** The names of the Secrets whose inventories cannot be read. */
    readonly unreadable: readonly string[] = [],
  ) {
    for (const inventory of inventories) {
      const live = !inventory.released && wantsCluster(inventory);
      for (const object of inventory.objects) {
        const mention = { set: inventory.set, object, live: live && !object.dropped };
        const known = this.of(object);
        known.push(mention);
        this.mentions.set(objectKey(object), known);
      }
    }
  }

  of(object: ObjectId): Mention[] {
    return this.mentions.get(objectKey(object)) ?? [];
  }

  /** Why nothing may be done to an object that these managers have written, if one may be of an unreadable inventory. */
  doubtAbout({ managedFields = [] }: Pick<ObjectMeta, 'managedFields'>, own: string): string | undefined {
    if (this.unreadable.length === 0) return undefined;
    const known = new Set([own, RELEASED_MANAGER, ...this.inventories.map(({ set }) => fieldManager(set))]);
    const isUnknown = managedFields.some(({ manager = '' }) => isOutfitterManager(manager) && !known.has(manager));
    return isUnknown ? this.doubt : undefined;
  }

  /** What cannot be read, and what to do about that. It follows an object's identity. */
  get doubt(): string | undefined {
    const names = firstFew(this.unreadable.map((name) => `kube-system/${name}`));
    const advice = 'Restore or delete that Secret, or upgrade Outfitter';
    return names ? `may be needed by a set whose inventory cannot be read (Secret ${names}). ${advice}` : undefined;
  }

  /** The live sets that want this very content. */
  sharers(object: ObjectId, hash: string): NamespacedName[] {
    const sharing = this.of(object).filter((other) => other.live && wantedHash(other.object) === hash);
    return sharing.map(({ set }) => set);
  }

  /** The set that owns the object ahead of this claim and wants other content, if there is one. */
  rival(object: InventoryObject, hash: string): NamespacedName | undefined {
    const [owner] = this.ahead(object).filter(({ live }) => live);
    return owner && wantedHash(owner.object) !== hash ? owner.set : undefined;
  }

  /** A new claim goes behind all others, live or not, since a set that is gone may come back. */
  claimFor(object: InventoryObject): number {
    const ahead = this.ahead(object);
    const last = Math.max(0, ...ahead.map(claimOf));
    return last > 0 && object.claim !== undefined && object.claim > last ? object.claim : last + 1;
  }

  /**
   * A Namespace is always shared, so no claim on it is ahead of another. Two claims are equal if one was made while the
   * other's inventory could not be read. The set that has written the object is then ahead. If both or neither have, the
   * first by name is.
   */
  private ahead(object: InventoryObject): Mention[] {
    const { claim = Infinity, hash } = object;
    const winsTie = ({ set, object: other }: Mention): boolean =>
      other.claim === claim &&
      ((hash === undefined) === (other.hash === undefined) ? keyOf(set) < keyOf(this.self) : hash === undefined);
    const earlier = this.of(object).filter((other) => claimOf(other) < claim || winsTie(other));
    return isNamespace(object) ? [] : earlier.sort((a, b) => claimOf(a) - claimOf(b));
  }
}

export interface Claimed {
  /** With the objects that a rival has come to own among those that are due. */
  changes: Changes;
  intent: Inventory;
  toWrite: PlacedObject[];
  /** Jobs that have run with this content and may have been removed since, by `objectKey`. They are not sent. */
  ran: Map<string, Applied>;
  /** In words, by `objectKey`. */
  conflicts: Map<string, string>;
}

/** Whether another set's claim may be ahead of this one. */
export function isSecond({ claim = 1 }: InventoryObject): boolean {
  return claim > 1;
}

/**
 * Claims what is due, and finds what may be written. ApplyOnce only creates, so it has no conflicts. `finished` has the
 * UIDs of Jobs that are not to run again.
 */
export function claimObjects(
  planned: Changes,
  others: PeerInventories,
  finished: ReadonlyMap<string, string>,
): Claimed {
  const once = planned.wanted.strategy === 'ApplyOnce';
  const before = byObjectKey(planned.base.objects);
  const dueKeys = new Set(planned.due.map(objectKey));
  const outranked = planned.wanted.objects.filter((object) => {
    const known = before.get(objectKey(object));
    return !once && known && !dueKeys.has(objectKey(object)) && others.rival(known, object.hash);
  });
  // Generated values that some inventory shows in the cluster, as after a rename, are as good as new ones.
  const isThere = (object: PlacedObject): boolean =>
    [before.get(objectKey(object)), ...others.of(object).map((other) => other.object)].some(
      (known) => known?.hash === object.hash,
    );
  const fresh = once ? [] : planned.due.filter((object) => object.generated && !isThere(object));
  const changes = { ...planned, due: renewingOnly(fresh, [...planned.due, ...outranked], planned.wanted.objects) };
  const intent = intentOf(changes, changes.due);
  const recorded = byObjectKey(intent.objects);
  for (const [key, known] of recorded) {
    if (dueKeys.has(key) || isSecond(known)) recorded.set(key, { ...known, claim: others.claimFor(known) });
  }
  const claimed: Omit<Claimed, 'intent'> = { changes, toWrite: [], ran: new Map(), conflicts: new Map() };
  for (const object of changes.due) {
    const key = objectKey(object);
    const known = recorded.get(key);
    const rival = known && !once ? others.rival(known, object.hash) : undefined;
    const uid = finished.get(key);
    if (known && rival) {
      recorded.set(key, { ...known, hash: undefined, fields: undefined });
      claimed.conflicts.set(
        key,
        `${describeObject(object)} (${object.place}) belongs to ClusterResourceSet ${keyOf(rival)}, which wants other content`,
      );
    } else if (uid) claimed.ran.set(key, { uid, fields: known?.fields });
    else claimed.toWrite.push(object);
  }
  return { ...claimed, intent: { ...intent, objects: [...recorded.values()] } };
}

function wantedHash({ pending, hash }: InventoryObject): string | undefined {
  return pending ?? hash;
}

function claimOf({ object }: Mention): number {
  return object.claim ?? Infinity;
}
