import type { HeldPrune } from '../../api/deletion-guard.js';
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import { keyOf, type KubeObject } from '../../api/object.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { isDefinition, objectKey, type ObjectId } from '../../inventory/objects.js';
import type { Hold } from '../../runtime/reconcile.js';
import { wasFound } from '../ownership.js';
import { containerProtection, isMarkedToStay, isOurs, protectionOf } from './filters.js';
import { isKept } from './keep.js';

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
}

export type Deletion = InventoryObject & { path: string; uid: string; deleting: boolean };

export interface PrunePlan {
  /** Missing, or not the object that the set wrote. */
  gone: InventoryObject[];
  protected: { recorded: InventoryObject; why: string }[];
  delete: Deletion[];
  /** Objects that another set has yet to take over, or may want. That set may need the rest too, so nothing is deleted. */
  awaited: { recorded: InventoryObject; why: string }[];
  /** The keys of the objects that a set wants, or that a user has protected. */
  spared: Set<string>;
}

/** Why a set's dropped objects are not all gone. */
export interface PruneHold extends Hold {
  reason: 'Pruning' | 'NothingRendered' | 'PruneHeld' | 'PruneFailed' | 'WaitingForApproval';
  /** With WaitingForApproval. */
  held?: Omit<HeldPrune, 'since'>;
  /** With NothingRendered: an input has become empty. Unlike a template that is switched off, that is seldom meant. */
  isMistake?: boolean;
  /** What is to happen once the hold ends, if that was worked out. */
  plan?: PrunePlan;
}

/** Decides what becomes of each dropped object. Every guard against a wrong delete is called from here. */
export function planPrune(candidates: readonly PruneCandidate[], input: PruneInput): PrunePlan {
  const { manager, own, peers, wantedByPeers, recordedSince } = input;
  const keep = new Set(input.keep);
  const claimed = candidates.filter(({ recorded }) => peers.of(recorded).some((other) => other.live));
  const guarded = candidates.filter(
    ({ recorded, live }) => live && (isMarkedToStay(live.object.metadata.annotations) || isKept(keep, recorded)),
  );
  const protection = (recorded: InventoryObject, { metadata }: KubeObject): string | undefined =>
    protectionOf(recorded, metadata.annotations, wasFound(recorded, metadata, recordedSince)) ??
    (isKept(keep, recorded) ? `the source has given it the annotation ${Annotation.prune}` : undefined);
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
