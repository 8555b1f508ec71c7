import type { DeletionGuard, HeldPrune } from '../../api/deletion-guard.js';
import { amountOf } from '../../api/fields.js';
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import { describeObject, keyOf, type KubeObject } from '../../api/object.js';
import { isMarkedToStay, marksOf } from '../../api/protection.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { isDefinition, objectKey, type ObjectId } from '../../inventory/objects.js';
import { digestOf } from '../../lib/json.js';
import { count, firstFew } from '../../lib/text.js';
import type { Wait } from '../../runtime/reconcile.js';
import { wasFound } from '../apply/ownership.js';
import { containerProtection, isKept, isOurs, protectionOf } from './filters.js';

/** A dropped object, and what the cluster has under its name. */
export interface PruneCandidate {
  recorded: InventoryObject;
  live?: { path: string; object: KubeObject };
}

/** An object that another set renders for the cluster. */
export interface WantedByPeer {
  set: string;
  object: ObjectId;
}

export interface PruneInput {
  manager: string;
  /** What the set itself still wants. */
  own: InventoryObject[];
  peers: PeerInventories;
  wantedByPeers: WantedByPeer[];
  /** When the set's inventory was made. */
  recordedSince?: string;
  /** The objects that the source protects, even if the live ones lack the annotation. See `isKept`. */
  keep?: readonly string[];
  /** In a teardown: the keys of the objects that are volumes, or would take one with them. */
  volumes?: readonly string[];
}

export type Deletion = InventoryObject & { path: string; uid: string; deleting: boolean };

export interface PrunePlan {
  /** Missing, or not the object that the set wrote. */
  gone: InventoryObject[];
  protected: { recorded: InventoryObject; why: string }[];
  delete: Deletion[];
  /** To be deleted too, once nothing needs them. */
  later?: Deletion[];
  /** Objects that another set has yet to take over, or may want. That set may need the rest too, so nothing is deleted. */
  awaited: { recorded: InventoryObject; why: string }[];
  /** The keys of the objects that a set wants, or that a user has protected. */
  spared: Set<string>;
}

/** Why a set's dropped objects are not all gone. */
export interface PruneWait extends Wait {
  reason:
    | 'Pruning'
    | 'NothingRendered'
    | 'WaitingForRollout'
    | 'PruneHeld'
    | 'PruneFailed'
    | 'WaitingForApproval'
    | 'WaitingForWorkload';
  /** With WaitingForApproval. */
  toApprove?: Omit<HeldPrune, 'since'>;
  /** With NothingRendered: an input has become empty. Unlike a template that is switched off, that is seldom meant. */
  isMistake?: boolean;
  /** What is to happen once the hold ends, if that was worked out. */
  plan?: PrunePlan;
}

/** What decides whether a prune needs an approval. */
export interface PruneLimits extends Pick<DeletionGuard, 'maxObjects'> {
  /** The sources and `valuesFrom` objects that have no content now. */
  emptyInputs: readonly string[];
}

const NAMED = 10;

/** Decides what becomes of each dropped object. Every guard against a wrong delete is called from here. */
export function planPrune(candidates: readonly PruneCandidate[], input: PruneInput): PrunePlan {
  const { manager, own, peers, wantedByPeers, recordedSince } = input;
  const keep = new Set(input.keep);
  const claimed = candidates.filter(({ recorded }) => peers.of(recorded).some((other) => other.live));
  const guarded = candidates.filter(
    ({ recorded, live }) => live && (isMarkedToStay(marksOf(live.object.metadata)) || isKept(keep, recorded)),
  );
  const protection = (recorded: InventoryObject, { metadata }: KubeObject): string | undefined =>
    protectionOf(recorded, marksOf(metadata), wasFound(recorded, metadata, recordedSince)) ??
    (isKept(keep, recorded) ? `the source has given it the annotation ${Annotation.prune}` : undefined) ??
    (input.volumes?.includes(objectKey(recorded)) ? 'a teardown deletes no volume' : undefined);
  const spared = [
    ...own,
    ...wantedByPeers.map(({ object }) => object),
    ...[...claimed, ...guarded].map(({ recorded }) => recorded),
  ];
  const plan: PrunePlan = { gone: [], protected: [], delete: [], awaited: [], spared: new Set(spared.map(objectKey)) };
  const wantedBy = new Map(wantedByPeers.map(({ set, object }) => [objectKey(object), set]));
  const ownUids = new Set(own.map(({ uid }) => uid));
  const unprotected: Required<PruneCandidate>[] = [];
  for (const { recorded, live } of candidates) {
    const claimants = peers.of(recorded).filter((other) => other.live);
    const newOwner = claimants.find(
      ({ object }) => !object.pending && (!live || object.uid === live.object.metadata.uid),
    );
    const nextOwner = claimants[0] ? keyOf(claimants[0].set) : wantedBy.get(objectKey(recorded));
    const why =
      live && (newOwner ? `ClusterResourceSet ${keyOf(newOwner.set)} wants it` : protection(recorded, live.object));
    const awaited = { recorded, why: `waits to be taken over by ClusterResourceSet ${nextOwner}` };
    // Only this inventory shows that an expired Job has run, so the next owner must read it first.
    if (!live && recorded.expires && nextOwner && !newOwner) plan.awaited.push(awaited);
    // Two groups can serve one object, and the set may still want it through the other.
    else if (!live || !isOurs(recorded, live.object, manager) || ownUids.has(live.object.metadata.uid))
      plan.gone.push(recorded);
    else if (why) plan.protected.push({ recorded, why });
    else if (nextOwner) plan.awaited.push(awaited);
    else unprotected.push({ recorded, live });
  }
  const staying = [
    ...own,
    ...plan.protected.map(({ recorded }) => recorded),
    ...wantedByPeers.map(({ object }) => object),
    ...peers.inventories.flatMap(({ objects }) => objects.filter(({ dropped }) => !dropped)),
  ];
  for (const { recorded, live } of unprotected) {
    const why = containerProtection(recorded, live.object, staying);
    const { uid, deletionTimestamp } = live.object.metadata;
    // What an unreadable inventory lists is not known, so any of it may lie in a Namespace or be of a CRD's kind.
    const unknownOwner = isDefinition(recorded)
      ? peers.unknownOwner
      : peers.unknownOwnerOf(live.object.metadata, manager);
    if (why) plan.protected.push({ recorded, why });
    else if (unknownOwner) plan.awaited.push({ recorded, why: unknownOwner });
    else plan.delete.push({ ...recorded, path: live.path, uid, deleting: deletionTimestamp !== undefined });
  }
  return plan;
}

/** The hold on deleting `objects`, if that needs an approval which it does not have. */
export function pruneToApprove(
  inventory: Inventory,
  objects: readonly InventoryObject[],
  { maxObjects, emptyInputs }: PruneLimits,
): Omit<HeldPrune, 'since'> | undefined {
  const open = objects.filter(({ approved, awaitsWorkload }) => !approved && !awaitsWorkload);
  if (open.length === 0) return undefined;
  const emptied = newlyEmpty(inventory, emptyInputs);
  const size = inventory.sizeBeforeDrop ?? inventory.objects.length;
  const isOver = maxObjects !== undefined && open.length > amountOf(maxObjects, size);
  const unsure = inventory.keep?.unsure && "the binding's status was lost while the cluster was behind its set";
  if (!emptied && !isOver && !unsure) return undefined;
  return {
    digest: digestOf(open.map(({ uid }) => uid ?? '').sort()),
    cause: emptied ?? unsure ?? `deletionGuard.maxObjects is ${maxObjects}`,
    objects: `${open.length} of ${count(size, 'object')}: ${firstFew(open.map(describeObject), NAMED)}`,
  };
}

/** Says which inputs had content before the inventory's objects were dropped and have none now, if any. */
export function newlyEmpty(inventory: Inventory | undefined, emptyInputs: readonly string[]): string | undefined {
  const emptied = emptyInputs.filter((input) => !inventory?.emptyInputs?.includes(input));
  if (emptied.length === 0) return undefined;
  return `${emptied.join(' and ')} ${emptied.length > 1 ? 'have' : 'has'} become empty`;
}
