// Of the providers of one role, only one is installed on a cluster.
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { Annotation, inventoryName } from '../../api/names.js';
import { describeObject, keyOf } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { sameEntry } from '../../api/set.js';
import { currentRoles } from '../../fleet/roles.js';
import { runsRole } from '../../fleet/well-known-providers.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { orphaned, type DesiredState } from '../../inventory/delta.js';
import { byObjectKey, isDefinition, objectKey, type ObjectId } from '../../inventory/objects.js';
import { isCustomResource } from '../../inventory/stages.js';
import { firstFew } from '../../lib/text.js';
import type { AddonRoles } from '../../revisions/revision.js';
import type { Wait } from '../../runtime/reconcile.js';
import type { Engine } from '../engine.js';
import { readCandidates } from '../prune/delete.js';
import type { BindingScope } from '../scope.js';
import type { ClusterTarget } from '../target.js';
import { findOtherProviders, type OtherProvider } from './other-providers.js';

const WORKLOADS = new Set(['DaemonSet', 'Deployment', 'StatefulSet']);
const NAMED = 10;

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
    const hold = await checkRole(target, role, [...desired.objects, ...applied], inventories);
    if (hold) return hold;
  }
  return undefined;
}

/**
 * A set that left a cluster while that was unreachable could not mark its inventory as orphaned. If another provider has
 * taken its place since, this does so, before anything is repaired from that inventory. The set is then a newcomer.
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
    const running = await stillThere(target, witnessesOf(inventory, role));
    if (isProblem(running)) return running;
    if (running.length > 0 || inventory.objects.length === 0) continue;
    const hold = await checkRole(target, role, inventory.objects, await store.readPeers());
    if (hold) await store.save(orphaned(inventory));
  }
  return undefined;
}

/** A set that is there already is never disturbed, unless a change gives it its first provider of the role. */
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
  const rivals = inventories.filter((inventory) => peers.rolesOf(inventory).includes(role) && hasInstalled(inventory));
  // The bound sets go first, so that no message advises deleting what one of them has taken over from an orphaned set.
  const bound = rivals.filter((inventory) => !inventory.released && peers.isBound(inventory));
  for (const rival of new Set([...bound, ...rivals])) {
    const hold = await conflictWithSet(target, role, own, rival);
    if (hold) return hold;
  }
  const others = await findOtherProviders(connection, role, own);
  return others.length > 0 ? conflictWithOthers(target, role, others) : undefined;
}

function hasInstalled({ objects, entries }: Inventory): boolean {
  return objects.length > 0 || entries.some(({ fromCore }) => fromCore);
}

async function conflictWithSet(
  target: ClusterTarget,
  role: string,
  own: readonly ObjectId[],
  rival: Inventory,
): Promise<Wait | undefined> {
  const lead = `ClusterResourceSet ${keyOf(rival.set)} provides ${role}`;
  const witnesses = witnessesOf(rival, role);
  // The new set of a rename renders the same objects, so it is no second provider.
  const ownByKey = byObjectKey(own);
  const others = witnesses.filter((object) => !ownByKey.has(objectKey(object)));
  if (witnesses.length > 0 && others.length === 0) return undefined;

  const standing = target.peers.standingOf(rival);
  const waiting: Wait = newProblem('DependencyNotReady', `${lead}, and has yet to leave this cluster`);
  if (standing === 'retained') return waiting;
  if (standing === 'bound') {
    const advice = target.peers.leavesObjects(rival.set)
      ? 'To switch, first take the cluster out of that set, which deletes nothing'
      : 'To switch, move whatever else the cluster needs from that set to another, since leaving it may uninstall all of it. Then take the cluster out of that set';
    return conflict(target, role, `${lead} on this cluster. ${advice}`);
  }
  const whenStopped = `annotate the Cluster ${sharing(target, role)} until this set is installed`;
  if (witnesses.length === 0) {
    const message = `${lead} on this cluster, and its objects are not known. To switch, stop the workload that provides ${role}, and then ${whenStopped}`;
    return newProblem('RoleConflict', message);
  }
  const left = await stillThere(target, others);
  if (isProblem(left)) return left;
  if (left.length === 0) return undefined;
  if (standing === 'leaving') return waiting;
  const names = firstFew(left.map(describeObject), NAMED);
  if (left.every((object) => runsRole(object, role)))
    return conflict(
      target,
      role,
      `${lead} on this cluster, and has left its objects there. To switch, delete ${names}`,
    );
  // The set may have brought more than the role, such as a database, and nothing says which object is which.
  const message = `${lead} on this cluster, and has left ${names}. To switch, delete only the workloads that provide ${role}, and nothing that holds data or serves something else. If any of these stays, then ${whenStopped}`;
  return newProblem('RoleConflict', message);
}

/** The advice names only the workload: uninstalling its release or its manifest could take CRDs, and data, with it. */
function conflictWithOthers(target: ClusterTarget, role: string, others: readonly OtherProvider[]): Wait {
  const names = firstFew(others.map(describeObject), NAMED);
  const message = `This cluster already has ${names}, which provides ${role} and was installed by something else. To keep it, do not give the cluster a second ${role}. To switch, see that its installer will not put it back, and delete only that workload`;
  return conflict(target, role, message);
}

function conflict(target: ClusterTarget, role: string, message: string): Wait {
  const both = `Only if the two are made to run together, annotate the Cluster ${sharing(target, role)}`;
  return newProblem('RoleConflict', `${message}. ${both}`);
}

/** The annotation that lets the Cluster share this role, besides those that it shares already. */
function sharing({ peers }: ClusterTarget, role: string): string {
  return `${Annotation.sharedRoles}=${[...peers.sharedRoles(), role].join(',')}`;
}

async function stillThere(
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
function witnessesOf({ objects }: Inventory, role: string): InventoryObject[] {
  const contents = objects.filter((object) => !isDefinition(object));
  const wellKnown = contents.filter((object) => runsRole(object, role));
  const active = contents.filter((object) => WORKLOADS.has(object.kind) || isCustomResource(object));
  return [wellKnown, active].find((some) => some.length > 0) ?? contents;
}
