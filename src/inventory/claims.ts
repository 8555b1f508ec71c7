// Decides which set owns an object that several sets on one cluster want. Each set's inventory has a numbered claim on
// it.
import type { Inventory, InventoryObject } from '../api/inventory.js';
import { fieldManager, isOutfitterManager, ORPHAN_MANAGER } from '../api/names.js';
import { describeObject, keyOf, type NamespacedName, type ObjectMeta } from '../api/object.js';
import { newProblem } from '../api/reasons.js';
import { firstFew } from '../lib/text.js';
import { buildWriteAhead, type Applied } from './commit.js';
import type { Delta } from './delta.js';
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
  /** The other set is still bound to the cluster, and has not dropped the object. */
  live: boolean;
}

/**
 * The inventories of the other sets on a cluster, by object. Of the sets that want an object, the lowest claim owns it.
 */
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
  unknownOwnerOf({ managedFields = [] }: Pick<ObjectMeta, 'managedFields'>, ownManager: string): string | undefined {
    if (this.unreadable.length === 0) return undefined;
    const known = new Set([ownManager, ORPHAN_MANAGER, ...this.inventories.map(({ set }) => fieldManager(set))]);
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
    const owner = this.claimsAhead(object).find(({ live }) => live);
    return owner && wantedHash(owner.object) !== hash ? owner.set : undefined;
  }

  /** A new claim goes behind all others, even those of unbound sets, which may be bound again. */
  claimFor(object: InventoryObject): number {
    const { claim } = object;
    const lastAhead = Math.max(0, ...this.claimsAhead(object).map(claimOf));
    const isAlreadyBehind = lastAhead > 0 && claim !== undefined && claim > lastAhead;
    return isAlreadyBehind ? claim : lastAhead + 1;
  }

  /**
   * The claims that go before this set's, lowest first. A Namespace is always shared, so no claim on it is ahead of
   * another.
   */
  private claimsAhead(object: InventoryObject): PeerObject[] {
    if (isNamespace(object)) return [];
    const { claim = Infinity } = object;
    const isAhead = (peer: PeerObject): boolean =>
      peer.object.claim === claim ? this.winsTie(peer, object) : claimOf(peer) < claim;
    return this.of(object)
      .filter(isAhead)
      .sort((a, b) => claimOf(a) - claimOf(b));
  }

  /**
   * Two claims are equal if one was made while the other's inventory could not be read. The set that has written the
   * object is then ahead. If both or neither have, the first by name is.
   */
  private winsTie(peer: PeerObject, own: InventoryObject): boolean {
    const peerHasWritten = peer.object.hash !== undefined;
    const selfHasWritten = own.hash !== undefined;
    if (peerHasWritten !== selfHasWritten) return peerHasWritten;
    return keyOf(peer.set) < keyOf(this.self);
  }
}

export const NO_PEERS = new PeerInventories({ namespace: '', name: '' }, [], () => false);

export interface Claimed {
  /** The delta, whose `toApply` now also has the shared objects whose owner wants other content. */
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
 * Claims the objects to apply, and finds which of them may be written. ApplyOnce only creates, so it has no conflicts.
 * `finished` has the Jobs that are not to run again.
 */
export function claimObjects(planned: Delta, peers: PeerInventories, finished: ReadonlyMap<string, Applied>): Claimed {
  const canConflict = planned.desired.strategy !== 'ApplyOnce';
  const keysToApply = new Set(planned.toApply.map(objectKey));
  const outranked = canConflict ? findOutranked(planned, keysToApply, peers) : [];
  const delta = { ...planned, toApply: [...planned.toApply, ...outranked] };
  const writeAhead = buildWriteAhead(delta, delta.toApply);
  const recorded = byObjectKey(renewClaims(writeAhead.objects, keysToApply, peers));

  const toWrite: PlacedObject[] = [];
  const ran = new Map<string, Applied>();
  const conflicts: ObjectProblem[] = [];
  for (const object of delta.toApply) {
    const key = objectKey(object);
    const known = recorded.get(key);
    const rival = known && canConflict ? peers.rival(known, object.hash) : undefined;
    const run = finished.get(key);
    if (known && rival) {
      recorded.set(key, { ...known, hash: undefined, fields: undefined });
      conflicts.push(conflictWith(rival, object));
    } else if (run) {
      ran.set(key, { ...run, fields: known?.fields });
    } else {
      toWrite.push(object);
    }
  }
  return { delta, toWrite, ran, conflicts, writeAhead: { ...writeAhead, objects: [...recorded.values()] } };
}

/** The shared objects that this set has no change for, but whose owner now wants other content. */
function findOutranked(
  { base, desired }: Delta,
  keysToApply: ReadonlySet<string>,
  peers: PeerInventories,
): PlacedObject[] {
  const recorded = byObjectKey(base.objects);
  return desired.objects.filter((object) => {
    const known = recorded.get(objectKey(object));
    return known && !keysToApply.has(objectKey(object)) && peers.rival(known, object.hash);
  });
}

/**
 * Claims each object to apply. A claim that was behind another set's is made again too, since that set may have left.
 */
function renewClaims(
  objects: readonly InventoryObject[],
  keysToApply: ReadonlySet<string>,
  peers: PeerInventories,
): InventoryObject[] {
  return objects.map((object) => {
    const needsClaim = keysToApply.has(objectKey(object)) || hasLaterClaim(object);
    return needsClaim ? { ...object, claim: peers.claimFor(object) } : object;
  });
}

function conflictWith(owner: NamespacedName, object: PlacedObject): ObjectProblem {
  const message = `${describeObject(object)} (${object.place}) belongs to ClusterResourceSet ${keyOf(owner)}, which wants other content. Give both sets the same content, or take the object out of one`;
  return { ...newProblem('Conflict', message), object };
}

function wantedHash({ pending, left, hash }: InventoryObject): string | undefined {
  return pending ?? left?.wanted ?? hash;
}

function claimOf({ object }: PeerObject): number {
  return object.claim ?? Infinity;
}
