// Decides what becomes of each object that has left a set, and whether deleting those objects needs an approval.
import type { DeletionGuard, HeldPrune } from '../../api/deletion-guard.js';
import { resolveAmount } from '../../api/fields.js';
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import { describeObject, keyOf, type KubeObject } from '../../api/object.js';
import { isMarkedToStay, readProtectionMarks } from '../../api/protection.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { isDefinition, objectKey, staysGone, type ObjectId } from '../../inventory/objects.js';
import { digestOf } from '../../lib/json.js';
import { count, firstFew } from '../../lib/text.js';
import type { Wait } from '../../runtime/reconcile.js';
import { wasFound } from '../apply/ownership.js';
import { containerProtection, isKept, isOurs, whyProtected } from './filters.js';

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
  /** Objects that are missing, or are not the ones that the set wrote. */
  gone: InventoryObject[];
  protected: { recorded: InventoryObject; why: string }[];
  delete: Deletion[];
  /** Objects that are to be deleted too, once nothing needs them. */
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
  /** With WaitingForApproval: the prune that awaits the approval. */
  toApprove?: Omit<HeldPrune, 'since'>;
  /** With NothingRendered: an input has become empty. Unlike a template that is switched off, that is seldom meant. */
  isMistake?: boolean;
  /** What is to happen once the wait ends, if that was worked out. */
  plan?: PrunePlan;
}

/** What decides whether a prune needs an approval. */
export interface PruneLimits extends Pick<DeletionGuard, 'maxObjects'> {
  /** The sources and `valuesFrom` objects that have no content now. */
  emptyInputs: readonly string[];
}

/** What becomes of one dropped object. */
type Fate =
  /** The set has nothing left to delete, so the object only leaves the inventory. */
  | { fate: 'gone' }
  /** The object stays in the cluster, and leaves the inventory. */
  | { fate: 'protected'; why: string }
  /** Another set has yet to take the object over, or may want it. */
  | { fate: 'awaited'; why: string }
  /** Nothing speaks against deleting the object. */
  | { fate: 'unprotected'; live: LiveObject };

type LiveObject = NonNullable<PruneCandidate['live']>;

/** A `PruneInput`, indexed for questions about single objects. */
interface IndexedInput extends PruneInput {
  keptKeys: ReadonlySet<string>;
  ownUids: ReadonlySet<string | undefined>;
  /** By `objectKey`, the other set that renders the object. */
  wantedBy: ReadonlyMap<string, string>;
}

const MAX_NAMED_OBJECTS = 10;

/** Decides what becomes of each dropped object. Every guard on a single object is called from here. */
export function planPrune(candidates: readonly PruneCandidate[], input: PruneInput): PrunePlan {
  const indexed = indexInput(input);
  const plan: PrunePlan = { gone: [], protected: [], delete: [], awaited: [], spared: findSpared(candidates, indexed) };

  const unprotected: Required<PruneCandidate>[] = [];
  for (const candidate of candidates) {
    const { recorded } = candidate;
    const verdict = judgeAlone(candidate, indexed);
    if (verdict.fate === 'gone') plan.gone.push(recorded);
    else if (verdict.fate === 'unprotected') unprotected.push({ recorded, live: verdict.live });
    else plan[verdict.fate].push({ recorded, why: verdict.why });
  }

  // A Namespace or a CRD takes other objects with it, so it can be judged only once it is known which objects stay.
  const staying = findStaying(plan.protected, input);
  for (const { recorded, live } of unprotected) {
    const verdict = judgeBesideOthers(recorded, live, staying, input);
    if (verdict.fate === 'unprotected') plan.delete.push(toDeletion(recorded, live));
    else plan[verdict.fate].push({ recorded, why: verdict.why });
  }
  return plan;
}

function indexInput(input: PruneInput): IndexedInput {
  return {
    ...input,
    keptKeys: new Set(input.keep),
    ownUids: new Set(input.own.map(({ uid }) => uid)),
    wantedBy: new Map(input.wantedByPeers.map(({ set, object }) => [objectKey(object), set])),
  };
}

/** The guards that need to know nothing of the other dropped objects. The first that applies decides. */
function judgeAlone(candidate: PruneCandidate, input: IndexedInput): Fate {
  const { recorded, live } = candidate;
  const { newOwner, nextOwner } = findSuccessors(candidate, input);
  if (!live) {
    // Only this inventory shows that a removed Job has run, so the next owner must read it first.
    return staysGone(recorded) && nextOwner && !newOwner ? waitForTakeover(nextOwner) : { fate: 'gone' };
  }
  if (!isOurs(recorded, live.object, input.manager)) return { fate: 'gone' };
  // Two groups can serve one object, and the set may still want it through the other.
  if (input.ownUids.has(live.object.metadata.uid)) return { fate: 'gone' };
  if (newOwner) return { fate: 'protected', why: `ClusterResourceSet ${newOwner} wants it` };
  const why = findProtection(recorded, live.object, input);
  if (why) return { fate: 'protected', why };
  if (nextOwner) return waitForTakeover(nextOwner);
  return { fate: 'unprotected', live };
}

/** The guards against deleting, along with this object, something that stays or that belongs to an unknown set. */
function judgeBesideOthers(
  recorded: InventoryObject,
  live: LiveObject,
  staying: readonly ObjectId[],
  { peers, manager }: PruneInput,
): Exclude<Fate, { fate: 'gone' }> {
  const why = containerProtection(recorded, live.object, staying);
  if (why) return { fate: 'protected', why };
  // What an unreadable inventory lists is not known, so any of it may lie in a Namespace or be of a CRD's kind.
  const unknownOwner = isDefinition(recorded)
    ? peers.unknownOwner
    : peers.unknownOwnerOf(live.object.metadata, manager);
  if (unknownOwner) return { fate: 'awaited', why: unknownOwner };
  return { fate: 'unprotected', live };
}

/** `newOwner` is a set that has written the object already. `nextOwner` is the first set that claims or renders it. */
function findSuccessors(
  { recorded, live }: PruneCandidate,
  { peers, wantedBy }: IndexedInput,
): { newOwner?: string; nextOwner?: string } {
  const claims = peers.of(recorded).filter((claim) => claim.live);
  const written = claims.find(({ object }) => !object.pending && (!live || object.uid === live.object.metadata.uid));
  const [firstClaim] = claims;
  return {
    newOwner: written && keyOf(written.set),
    nextOwner: firstClaim ? keyOf(firstClaim.set) : wantedBy.get(objectKey(recorded)),
  };
}

function waitForTakeover(nextOwner: string): Fate {
  return { fate: 'awaited', why: `waits to be taken over by ClusterResourceSet ${nextOwner}` };
}

/** Why the object must not be deleted even if no set wants it, if that is so. */
function findProtection(
  recorded: InventoryObject,
  { metadata }: KubeObject,
  { recordedSince, keptKeys, volumes }: IndexedInput,
): string | undefined {
  const why = whyProtected(recorded, readProtectionMarks(metadata), wasFound(recorded, metadata, recordedSince));
  if (why) return why;
  if (isKept(keptKeys, recorded)) return `the source has given it the annotation ${Annotation.prune}`;
  if (volumes?.includes(objectKey(recorded))) return 'a teardown deletes no volume';
  return undefined;
}

function findSpared(
  candidates: readonly PruneCandidate[],
  { own, peers, wantedByPeers, keptKeys }: IndexedInput,
): PrunePlan['spared'] {
  const claimed = candidates.filter(({ recorded }) => peers.of(recorded).some((claim) => claim.live));
  const annotated = candidates.filter(
    ({ recorded, live }) =>
      live && (isMarkedToStay(readProtectionMarks(live.object.metadata)) || isKept(keptKeys, recorded)),
  );
  const spared = [
    ...own,
    ...wantedByPeers.map(({ object }) => object),
    ...[...claimed, ...annotated].map(({ recorded }) => recorded),
  ];
  return new Set(spared.map(objectKey));
}

/** The objects of any set that stay in the cluster after this prune. */
function findStaying(protectedObjects: PrunePlan['protected'], { own, peers, wantedByPeers }: PruneInput): ObjectId[] {
  return [
    ...own,
    ...protectedObjects.map(({ recorded }) => recorded),
    ...wantedByPeers.map(({ object }) => object),
    ...peers.inventories.flatMap(({ objects }) => objects.filter(({ dropped }) => !dropped)),
  ];
}

function toDeletion(recorded: InventoryObject, { path, object }: LiveObject): Deletion {
  const { uid, deletionTimestamp } = object.metadata;
  return { ...recorded, path, uid, deleting: deletionTimestamp !== undefined };
}

/** Describes the deletion of `objects` for an approver, if it needs an approval which it does not have. */
export function pruneToApprove(
  inventory: Inventory,
  objects: readonly InventoryObject[],
  limits: PruneLimits,
): Omit<HeldPrune, 'since'> | undefined {
  const unapproved = objects.filter(({ approved, awaitsWorkload }) => !approved && !awaitsWorkload);
  if (unapproved.length === 0) return undefined;
  const size = inventory.sizeBeforeDrop ?? inventory.objects.length;
  const cause = whyApprovalIsNeeded(inventory, unapproved.length, size, limits);
  if (!cause) return undefined;
  const names = firstFew(unapproved.map(describeObject), MAX_NAMED_OBJECTS);
  return {
    digest: digestOf(unapproved.map(({ uid }) => uid ?? '').sort()),
    cause,
    objects: `${unapproved.length} of ${count(size, 'object')}: ${names}`,
  };
}

/** Why deleting `amount` of the set's `size` objects needs an approval, if it does. */
function whyApprovalIsNeeded(
  inventory: Inventory,
  amount: number,
  size: number,
  { maxObjects, emptyInputs }: PruneLimits,
): string | undefined {
  const emptied = describeNewlyEmpty(inventory, emptyInputs);
  if (emptied) return emptied;
  if (inventory.keep?.unsure) return "the binding's status was lost while the cluster was behind its set";
  const isOverLimit = maxObjects !== undefined && amount > resolveAmount(maxObjects, size);
  return isOverLimit ? `deletionGuard.maxObjects is ${maxObjects}` : undefined;
}

/** Says which inputs had content before the inventory's objects were dropped and have none now, if any. */
export function describeNewlyEmpty(
  inventory: Inventory | undefined,
  emptyInputs: readonly string[],
): string | undefined {
  const emptied = emptyInputs.filter((input) => !inventory?.emptyInputs?.includes(input));
  if (emptied.length === 0) return undefined;
  return `${emptied.join(' and ')} ${emptied.length > 1 ? 'have' : 'has'} become empty`;
}
