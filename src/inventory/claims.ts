import type { Inventory, InventoryObject } from '../api/inventory.js';
import { fieldManager, isOutfitterManager, ORPHAN_MANAGER } from '../api/names.js';
import { describeObject, keyOf, type NamespacedName, type ObjectMeta } from '../api/object.js';
import { newProblem } from '../api/reasons.js';
import { firstFew } from '../lib/text.js';
import { writeAheadOf, type Applied, type Delta } from './delta.js';
import {
  byObjectKey,
  isNamespace,
  objectKey,
  type ObjectId,
  type ObjectProblem,
  type PlacedObject,
} from './objects.js';

/** An object as another set's inventory has it. */
export interface PeerObject {
  set: NamespacedName;
  object: InventoryObject;
  /** That set is still bound to the cluster, and has not dropped the object. */
  live: boolean;
}

/** The inventories of the other sets on a cluster, by object. Of the sets that want an object, the lowest claim owns it. */
export class PeerInventories {
  private readonly peerObjects = new Map<string, PeerObject[]>();

  constructor(
    private readonly self: NamespacedName,
    readonly inventories: readonly Inventory[],
    isBound: (inventory: Inventory) => boolean,
    /** The names of the Secrets whose inventories cannot be read. */
    readonly unreadable: readonly string[] = [],
  ) {
    for (const inventory of inventories) {
      const live = !inventory.released && isBound(inventory);
      for (const object of inventory.objects) {
        const peer = { set: inventory.set, object, live: live && !object.dropped };
        const known = this.of(object);
        known.push(peer);
        this.peerObjects.set(objectKey(object), known);
      }
    }
  }

  of(object: ObjectId): PeerObject[] {
    return this.peerObjects.get(objectKey(object)) ?? [];
  }

  /** Why the object must be left alone, if one of its field managers may be a set whose inventory is unreadable. */
  unknownOwnerOf({ managedFields = [] }: Pick<ObjectMeta, 'managedFields'>, own: string): string | undefined {
    if (this.unreadable.length === 0) return undefined;
    const known = new Set([own, ORPHAN_MANAGER, ...this.inventories.map(({ set }) => fieldManager(set))]);
    const isUnknown = managedFields.some(({ manager = '' }) => isOutfitterManager(manager) && !known.has(manager));
    return isUnknown ? this.unknownOwner : undefined;
  }

  /** Names the unreadable inventories, in words that follow an object's name. */
  get unknownOwner(): string | undefined {
    const names = firstFew(this.unreadable.map((name) => `kube-system/${name}`));
    const advice = "That set's binding says how to mend it";
    return names ? `may be needed by a set whose inventory cannot be read (Secret ${names}). ${advice}` : undefined;
  }

  /** The bound sets that want the same content. */
  sharers(object: ObjectId, hash: string): NamespacedName[] {
    const sharing = this.of(object).filter((other) => other.live && wantedHash(other.object) === hash);
    return sharing.map(({ set }) => set);
  }

  /** The set that owns the object ahead of this claim and wants other content, if there is one. */
  rival(object: InventoryObject, hash: string): NamespacedName | undefined {
    const [owner] = this.ahead(object).filter(({ live }) => live);
    return owner && wantedHash(owner.object) !== hash ? owner.set : undefined;
  }

  /** A new claim goes behind all others, even those of unbound sets, which may be bound again. */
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
  private ahead(object: InventoryObject): PeerObject[] {
    const { claim = Infinity, hash } = object;
    const winsTie = ({ set, object: other }: PeerObject): boolean =>
      other.claim === claim &&
      ((hash === undefined) === (other.hash === undefined) ? keyOf(set) < keyOf(this.self) : hash === undefined);
    const earlier = this.of(object).filter((other) => claimOf(other) < claim || winsTie(other));
    return isNamespace(object) ? [] : earlier.sort((a, b) => claimOf(a) - claimOf(b));
  }
}

export const NO_PEERS = new PeerInventories({ namespace: '', name: '' }, [], () => false);

export interface Claimed {
  /** Its `toApply` also has the shared objects whose owner now wants other content. */
  delta: Delta;
  writeAhead: Inventory;
  toWrite: PlacedObject[];
  /** Jobs that have run with this content and may have been removed since, by `objectKey`. They are not sent. */
  ran: Map<string, Applied>;
  /** The objects that another set owns with other content. */
  conflicts: ObjectProblem[];
}

/** Whether another set's claim may be ahead of this one. */
export function hasLaterClaim({ claim = 1 }: InventoryObject): boolean {
  return claim > 1;
}

/**
 * Claims the objects to apply, and finds which of them may be written. ApplyOnce only creates, so it has no conflicts. `finished` has the
 * UIDs of Jobs that are not to run again.
 */
export function claimObjects(planned: Delta, peers: PeerInventories, finished: ReadonlyMap<string, string>): Claimed {
  const once = planned.desired.strategy === 'ApplyOnce';
  const before = byObjectKey(planned.base.objects);
  const keysToApply = new Set(planned.toApply.map(objectKey));
  const outranked = planned.desired.objects.filter((object) => {
    const known = before.get(objectKey(object));
    return !once && known && !keysToApply.has(objectKey(object)) && peers.rival(known, object.hash);
  });
  const delta = { ...planned, toApply: [...planned.toApply, ...outranked] };
  const writeAhead = writeAheadOf(delta, delta.toApply);
  const recorded = byObjectKey(writeAhead.objects);
  for (const [key, known] of recorded) {
    if (keysToApply.has(key) || hasLaterClaim(known)) recorded.set(key, { ...known, claim: peers.claimFor(known) });
  }
  const claimed: Omit<Claimed, 'writeAhead'> = { delta, toWrite: [], ran: new Map(), conflicts: [] };
  for (const object of delta.toApply) {
    const key = objectKey(object);
    const known = recorded.get(key);
    const rival = known && !once ? peers.rival(known, object.hash) : undefined;
    const uid = finished.get(key);
    if (known && rival) {
      recorded.set(key, { ...known, hash: undefined, fields: undefined });
      const message = `${describeObject(object)} (${object.place}) belongs to ClusterResourceSet ${keyOf(rival)}, which wants other content`;
      claimed.conflicts.push({ ...newProblem('Conflict', message), object });
    } else if (uid) claimed.ran.set(key, { uid, fields: known?.fields });
    else claimed.toWrite.push(object);
  }
  return { ...claimed, writeAhead: { ...writeAhead, objects: [...recorded.values()] } };
}

function wantedHash({ pending, hash }: InventoryObject): string | undefined {
  return pending ?? hash;
}

function claimOf({ object }: PeerObject): number {
  return object.claim ?? Infinity;
}
