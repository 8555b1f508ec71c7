// Of the providers of one role, only one is installed on a cluster.
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { Annotation, inventoryName } from '../../api/names.js';
import { describeObject, keyOf } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { sameEntry } from '../../api/set.js';
import { currentRoles } from '../../fleet/roles.js';
import { runsRole } from '../../fleet/well-known-providers.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { asOrphaned, type DesiredState } from '../../inventory/delta.js';
import { byObjectKey, isDefinition, objectKey, type ObjectId } from '../../inventory/objects.js';
import { isCustomResource } from '../../inventory/stages.js';
import { firstFew } from '../../lib/text.js';
import type { AddonRoles } from '../../revisions/reader.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { Engine } from '../engine.js';
import { readCandidates } from '../prune/delete.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { findOtherProviders, type OtherProvider } from './other-providers.js';

const WORKLOADS = new Set(['DaemonSet', 'Deployment', 'StatefulSet']);
const MAX_NAMED_OBJECTS = 10;

/** The `provides` of the set's inventory. */
export async function rolesToRecord(
  { revisions }: Engine,
  { set, track }: BindingScope,
): Promise<string[] | undefined> {
  const roles = currentRoles(set, await revisions.addonRoles(set, track));
  return roles.length > 0 ? roles : undefined;
}

/** Why the set may not be installed beside what the cluster runs, if it may not. Call it under the cluster's lock. */
export async function checkRoles(
  target: ClusterTarget,
  desired: DesiredState,
  inventories: PeerInventories,
): Promise<Wait | undefined> {
  const { inventory } = target.store;
  const { roles, addons } = await target.peers.exclusiveRoles();
  // ApplyOnce renders no entry that it has applied.
  const applied = desired.strategy === 'ApplyOnce' ? (inventory?.objects ?? []) : [];
  for (const role of roles.filter((candidate) => isFirstInstall(candidate, inventory, desired, addons))) {
    const wait = await checkRole(target, role, [...desired.objects, ...applied], inventories);
    if (wait) return wait;
  }
  return undefined;
}

/**
 * A set that left a cluster while that was unreachable could not mark its inventory as orphaned. If another provider has
 * taken its place since, the inventory is marked now, before anything is repaired from it. The set is then a newcomer.
 */
export async function orphanIfReplaced(
  target: ClusterTarget,
  installation: string | undefined,
): Promise<Problem | undefined> {
  const { store, peers } = target;
  const { inventory } = store;
  if (!inventory || inventory.released || inventory.installation === installation) return undefined;
  const { roles } = await peers.exclusiveRoles(inventory.provides);
  for (const role of roles) {
    const running = await findStillThere(target, findWitnesses(inventory, role));
    if (isProblem(running)) return running;
    if (running.length > 0 || inventory.objects.length === 0) continue;
    const wait = await checkRole(target, role, inventory.objects, await store.readPeers());
    if (wait) await store.save(asOrphaned(inventory));
  }
  return undefined;
}

/**
 * Whether the set is about to bring the role to the cluster. A set that is there already is never disturbed, unless a
 * change gives it its first provider of the role.
 */
export function isFirstInstall(
  role: string,
  inventory: Inventory | undefined,
  desired: Pick<DesiredState, 'objects'>,
  addons: readonly AddonRoles[],
): boolean {
  if (!inventory || inventory.released || !hasInstalled(inventory)) return true;
  if (inventory.entries.some(({ fromCore }) => fromCore)) return false;
  const providers = addons.filter(({ roles }) => roles?.includes(role));
  const provides = (object: ObjectId & Pick<InventoryObject, 'entry'>): boolean =>
    runsRole(object, role) || providers.some(({ entry }) => sameEntry(entry, object.entry));
  return desired.objects.some(provides) && !inventory.objects.some(provides);
}

async function checkRole(
  target: ClusterTarget,
  role: string,
  own: readonly ObjectId[],
  { inventories, unreadable }: PeerInventories,
): Promise<Wait | undefined> {
  const { peers, connection } = target;
  const unknown = peers.setsWithAny([role]).find((set) => unreadable.includes(inventoryName(set)));
  if (unknown) {
    const message = `ClusterResourceSet ${keyOf(unknown)} has the same role, and its inventory cannot be read`;
    return newProblem('RecordUnreadable', message);
  }
  const rivals = inventories.filter(
    (inventory) => peers.providedRoles(inventory).includes(role) && hasInstalled(inventory),
  );
  // The bound sets go first, so that no message advises deleting what one of them has taken over from an orphaned set.
  const bound = rivals.filter((inventory) => !inventory.released && peers.isBound(inventory));
  for (const rival of new Set([...bound, ...rivals])) {
    const wait = await conflictWithSet(target, role, own, rival);
    if (wait) return wait;
  }
  const others = await findOtherProviders(connection, role, own);
  return others.length > 0 ? conflictWithOthers(target, role, others) : undefined;
}

function hasInstalled({ objects, entries }: Inventory): boolean {
  return objects.length > 0 || entries.some(({ fromCore }) => fromCore);
}

/** Why `rival`, another set's inventory with the same role, prevents the install, if it does. */
async function conflictWithSet(
  target: ClusterTarget,
  role: string,
  own: readonly ObjectId[],
  rival: Inventory,
): Promise<Wait | undefined> {
  const witnesses = findWitnesses(rival, role);
  // The new set of a rename renders the same objects, so it is no second provider.
  const ownByKey = byObjectKey(own);
  const others = witnesses.filter((object) => !ownByKey.has(objectKey(object)));
  if (witnesses.length > 0 && others.length === 0) return undefined;

  const standing = target.peers.standingOf(rival);
  if (standing === 'retained') return waitForRivalToLeave(rival, role);
  if (standing === 'bound') return conflictWithBoundSet(target, role, rival);
  if (witnesses.length === 0) return conflictWithUnknownObjects(target, role, rival);

  const left = await findStillThere(target, others);
  if (isProblem(left)) return left;
  if (left.length === 0) return undefined;
  if (standing === 'leaving') return waitForRivalToLeave(rival, role);
  return conflictWithLeftovers(target, role, rival, left);
}

function waitForRivalToLeave(rival: Inventory, role: string): Wait {
  return newProblem('DependencyNotReady', `${describeRival(rival, role)}, and has yet to leave this cluster`);
}

function conflictWithBoundSet(target: ClusterTarget, role: string, rival: Inventory): Wait {
  const advice = target.peers.leavesObjects(rival.set)
    ? 'To switch, first take the cluster out of that set, which deletes nothing'
    : 'To switch, move whatever else the cluster needs from that set to another, since leaving it may uninstall all of it. Then take the cluster out of that set';
  return conflictUnlessShared(target, role, `${describeRival(rival, role)} on this cluster. ${advice}`);
}

function conflictWithUnknownObjects(target: ClusterTarget, role: string, rival: Inventory): Wait {
  const message = `${describeRival(rival, role)} on this cluster, and its objects are not known. To switch, stop the workload that provides ${role}, and then ${adviseSharingForNow(target, role)}`;
  return newProblem('RoleConflict', message);
}

/** The rival has left the cluster, and `left` are its objects that are still there. */
function conflictWithLeftovers(target: ClusterTarget, role: string, rival: Inventory, left: InventoryObject[]): Wait {
  const lead = `${describeRival(rival, role)} on this cluster`;
  const names = firstFew(left.map(describeObject), MAX_NAMED_OBJECTS);
  if (left.every((object) => runsRole(object, role))) {
    return conflictUnlessShared(target, role, `${lead}, and has left its objects there. To switch, delete ${names}`);
  }
  // The set may have brought more than the role, such as a database, and nothing says which object is which.
  const message = `${lead}, and has left ${names}. To switch, delete only the workloads that provide ${role}, and nothing that holds data or serves something else. If any of these stays, then ${adviseSharingForNow(target, role)}`;
  return newProblem('RoleConflict', message);
}

function describeRival({ set }: Inventory, role: string): string {
  return `ClusterResourceSet ${keyOf(set)} provides ${role}`;
}

function adviseSharingForNow(target: ClusterTarget, role: string): string {
  return `annotate the Cluster ${sharingAnnotation(target, role)} until this set is installed`;
}

/** The advice names only the workload: uninstalling its release or its manifest could take CRDs, and data, with it. */
function conflictWithOthers(target: ClusterTarget, role: string, others: readonly OtherProvider[]): Wait {
  const names = firstFew(others.map(describeObject), MAX_NAMED_OBJECTS);
  const message = `This cluster already has ${names}, which provides ${role} and was installed by something else. To keep it, do not give the cluster a second ${role}. To switch, see that its installer will not put it back, and delete only that workload`;
  return conflictUnlessShared(target, role, message);
}

function conflictUnlessShared(target: ClusterTarget, role: string, message: string): Wait {
  const both = `Only if the two are made to run together, annotate the Cluster ${sharingAnnotation(target, role)}`;
  return newProblem('RoleConflict', `${message}. ${both}`);
}

/** The annotation that lets the Cluster share this role, besides those that it shares already. */
function sharingAnnotation({ peers }: ClusterTarget, role: string): string {
  return `${Annotation.sharedRoles}=${[...peers.sharedRoles(), role].join(',')}`;
}

async function findStillThere(
  { connection }: ClusterTarget,
  objects: InventoryObject[],
): Promise<InventoryObject[] | Problem> {
  const candidates = await readCandidates(connection, objects);
  if (isProblem(candidates)) return newProblem('ApplyFailed', candidates.message);
  return candidates.filter(({ live }) => live).map(({ recorded }) => recorded);
}

/**
 * The objects that show a set to fill the role: its well-known workloads of that role, or else all of its workloads and
 * custom resources, or else any of its objects.
 */
function findWitnesses({ objects }: Inventory, role: string): InventoryObject[] {
  const contents = objects.filter((object) => !isDefinition(object));
  const wellKnown = contents.filter((object) => runsRole(object, role));
  const active = contents.filter((object) => WORKLOADS.has(object.kind) || isCustomResource(object));
  if (wellKnown.length > 0) return wellKnown;
  return active.length > 0 ? active : contents;
}
