// A wave guards objects, not a set's name. A renamed set is new on every cluster, and its first revision needs no waves.
// But where that would change what another set has installed, or what it takes over from Helm or another tool, it is an update.
import type { Inventory } from '../../api/inventory.js';
import { GROUP, hasOutfitterManager, Label } from '../../api/names.js';
import { describeObject, keyOf, type KubeObject, type NamespacedName } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { helmManagerTest } from '../../charts/release/helm-storage.js';
import type { PeerInventories } from '../../inventory/claims.js';
import type { DesiredState } from '../../inventory/delta.js';
import { isNamespace, type PlacedObject } from '../../inventory/objects.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import type { Assignment } from '../../rollout/assignments.js';
import { inParallel, objectPath } from '../../workload/context.js';
import { isPriorManager } from '../apply/ownership.js';
import { differingPaths, previewApply } from '../drift/check.js';
import type { ClusterTarget } from '../target.js';
import { changesHelmRelease } from './helm-takeovers.js';

/** `replaces` is for the binding's status, which tells the rollout that it needs its waves. */
export type ReplacementWait = Problem & { replaces?: true };

/** Why a set whose first revision has passed no wave may not be installed yet, if it may not. */
export async function waitToReplace(
  target: ClusterTarget,
  desired: DesiredState,
  { firstRevisionWave: wave, turn }: Assignment,
): Promise<ReplacementWait | undefined> {
  const { store } = target;
  if (wave === undefined || !isNewOnCluster(store.inventory)) return undefined;
  if (!turn && (await wouldChangeInstalled(target, desired))) {
    const message = `It would change what another set has installed, or what it takes over, so it gets revision ${desired.revision} in the wave "${wave}"`;
    return { ...newProblem('WaitingForRollout', message), replaces: true };
  }
  // A Conflict would halt the rollout, though the set that it replaces may be deleted a moment later.
  const contested = findFirstContested(desired.objects, await store.readPeers());
  if (!contested) return undefined;
  const { object, owner } = contested;
  const command = `kubectl -n ${owner.namespace} delete clusterresourcesets.${GROUP} ${owner.name}`;
  const message = `It would change ${describeObject(object)} of ClusterResourceSet ${keyOf(owner)}, and waits until that set has given it up. If this set replaces that one, run: ${command}`;
  return { ...newProblem('DependencyNotReady', message), replaces: true };
}

/** The first object that a bound set has written with other content, and that set. */
function findFirstContested(
  objects: readonly PlacedObject[],
  peers: PeerInventories,
): { object: PlacedObject; owner: NamespacedName } | undefined {
  for (const object of objects.filter((candidate) => !isNamespace(candidate))) {
    const owner = peers
      .of(object)
      .find(({ live, object: { hash } }) => live && hash !== undefined && hash !== object.hash);
    if (owner) return { object, owner: owner.set };
  }
  return undefined;
}

export function isNewOnCluster(inventory: Inventory | undefined): boolean {
  return inventory?.revision === undefined && !inventory?.objects.length;
}

/** Whether applying the set would change an object that any set has installed, or that it takes over. */
export async function wouldChangeInstalled(target: ClusterTarget, desired: DesiredState): Promise<boolean> {
  if (await changesHelmRelease(target, desired)) return true;
  const { objects } = desired;
  const peers = await target.store.readPeers();
  const candidates = objects.filter((object) => !isNamespace(object) && object.plural !== undefined);
  const results = await inParallel(candidates, (object) => changesObject(target, peers, object));
  return results.some(([, changes]) => changes);
}

async function changesObject(target: ClusterTarget, peers: PeerInventories, object: PlacedObject): Promise<boolean> {
  const written = peers
    .of(object)
    .map((peer) => peer.object.hash)
    .filter((hash) => hash !== undefined);
  if (written.length > 0) return !written.includes(object.hash);
  // The inventory of a set that is gone may be gone too.
  const path = await objectPath(target.connection, object);
  if (!path) return false;
  const text = await target.connection.client.text('GET', path).catch(ignoring(404));
  if (!text) return false;
  const live = JSON.parse(text) as KubeObject;
  if (!hasOutfitterManager(live.metadata) && !isTakenOver(target, object, live)) return false;
  const merged = await previewApply(target, path, object, text);
  return merged instanceof ApiError || differingPaths(withOwnLabel(live), merged).length > 0;
}

function isTakenOver({ policy }: ClusterTarget, object: PlacedObject, live: KubeObject): boolean {
  const priorManagers = {
    core: false,
    isHelm: helmManagerTest(live, object.release),
    takeOverFrom: policy.takeOverFrom,
  };
  return (live.metadata.managedFields ?? []).some(({ manager }) => isPriorManager(manager, priorManagers));
}

/** Every write adds Outfitter's label, which changes nothing that runs. */
function withOwnLabel(live: KubeObject): KubeObject {
  return { ...live, metadata: { ...live.metadata, labels: { ...live.metadata.labels, [Label.managed]: 'true' } } };
}
