import { Annotation } from '../../api/names.js';
import { keyOf, type KubeObject } from '../../api/object.js';
import type { InventoryObject } from '../../api/inventory.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { isKept } from './keep.js';
import { wasFound } from '../ownership.js';
import { isDefinition, objectKey, type ObjectId } from '../../inventory/objects.js';
import { containerProtection, isMarkedToStay, isOurs, protectionOf } from './filters.js';

/** A dropped object, and what the cluster has under its name. */
export interface Candidate {
  recorded: InventoryObject;
  live?: { path: string; object: KubeObject };
}

/** An object that another set renders for the cluster. */
export interface WishedFor {
  set: string;
  object: ObjectId;
}

export interface Surroundings {
  manager: string;
  /** What the set itself still wants. */
  own: InventoryObject[];
  others: PeerInventories;
  wished: WishedFor[];
  /** When the set's inventory was made. */
  recordedSince?: string;
  /** What the source protects, though the cluster may not have heard of it. See `isKept`. */
  keep?: readonly string[];
}

export type Doomed = InventoryObject & { path: string; uid: string; deleting: boolean };

export interface PrunePlan {
  /** Missing, or not the object that the set wrote. */
  gone: InventoryObject[];
  kept: { recorded: InventoryObject; why: string }[];
  doomed: Doomed[];
  /** Objects that another set has yet to take over, or may want. It may need the rest too, so nothing is deleted. */
  awaited: { recorded: InventoryObject; why: string }[];
  /** The keys of the objects that a set wants, or that a user has protected. */
  spared: Set<string>;
}

/** Decides what becomes of each dropped object. Every guard against a wrong delete is called from here. */
export function planPrune(candidates: readonly Candidate[], surroundings: Surroundings): PrunePlan {
  const { manager, own, others, wished, recordedSince } = surroundings;
  const keep = new Set(surroundings.keep);
  const claimed = candidates.filter(({ recorded }) => others.of(recorded).some((other) => other.live));
  const guarded = candidates.filter(
    ({ recorded, live }) => live && (isMarkedToStay(live.object.metadata.annotations) || isKept(keep, recorded)),
  );
  const protection = (recorded: InventoryObject, { metadata }: KubeObject): string | undefined =>
    protectionOf(recorded, metadata.annotations, wasFound(recorded, metadata, recordedSince)) ??
    (isKept(keep, recorded) ? `the source has given it the annotation ${Annotation.prune}` : undefined);
  const spared = [
    ...own,
    ...wished.map(({ object }) => object),
    ...[...claimed, ...guarded].map(({ recorded }) => recorded),
  ];
  const fates: PrunePlan = { gone: [], kept: [], doomed: [], awaited: [], spared: new Set(spared.map(objectKey)) };
  const wishers = new Map(wished.map(({ set, object }) => [objectKey(object), set]));
  const ownUids = new Set(own.map(({ uid }) => uid));
  const unprotected: Required<Candidate>[] = [];
  for (const { recorded, live } of candidates) {
    const claimants = others.of(recorded).filter((other) => other.live);
    const heir = claimants.find(({ object }) => !object.pending && (!live || object.uid === live.object.metadata.uid));
    const wisher = claimants[0] ? keyOf(claimants[0].set) : wishers.get(objectKey(recorded));
    const why = live && (heir ? `ClusterResourceSet ${keyOf(heir.set)} wants it` : protection(recorded, live.object));
    const awaited = { recorded, why: `waits to be taken over by ClusterResourceSet ${wisher}` };
    // The inventory alone shows that a Job which has expired was run, so the next set must read it first.
    if (!live && recorded.expires && wisher && !heir) fates.awaited.push(awaited);
    // Two groups can serve one object, and the set may still want it through the other.
    else if (!live || !isOurs(recorded, live.object, manager) || ownUids.has(live.object.metadata.uid))
      fates.gone.push(recorded);
    else if (why) fates.kept.push({ recorded, why });
    else if (wisher) fates.awaited.push(awaited);
    else unprotected.push({ recorded, live });
  }
  const staying = [
    ...own,
    ...fates.kept.map(({ recorded }) => recorded),
    ...wished.map(({ object }) => object),
    ...others.inventories.flatMap(({ objects }) => objects.filter(({ dropped }) => !dropped)),
  ];
  for (const { recorded, live } of unprotected) {
    const why = containerProtection(recorded, live.object, staying);
    const { uid, deletionTimestamp } = live.object.metadata;
    // What an unreadable inventory lists is not known, so any of it may lie in a Namespace or be of a CRD's kind.
    const doubt = isDefinition(recorded) ? others.doubt : others.doubtAbout(live.object.metadata, manager);
    if (why) fates.kept.push({ recorded, why });
    else if (doubt) fates.awaited.push({ recorded, why: doubt });
    else fates.doomed.push({ ...recorded, path: live.path, uid, deleting: deletionTimestamp !== undefined });
  }
  return fates;
}
