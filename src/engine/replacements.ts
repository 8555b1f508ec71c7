// A wave guards objects, not a set's name. A renamed set is new on every cluster, and its first revision needs no waves.
// But where that would change what another set has installed, it is an update.
import type { Inventory } from '../api/inventory.js';
import type { Problem } from '../api/reasons.js';
import { diffInventory, type DesiredState } from '../inventory/delta.js';
import { isNamespace } from '../inventory/objects.js';
import type { Assignment } from '../rollout/assignments.js';
import type { ClusterTarget } from './target.js';

/** Why the set may not be installed before the cluster's turn, if it may not. The inventory then notes that. */
export async function waitForOwnWave(
  { store }: ClusterTarget,
  desired: DesiredState,
  { untriedIn: wave }: Assignment,
): Promise<Problem | undefined> {
  const { inventory } = store;
  if (wave === undefined || !isNewOnCluster(inventory)) return undefined;
  if (!inventory?.replaces) {
    const peers = await store.readRecentPeers();
    const changesOthers = desired.objects.some((object) => {
      const written = peers.of(object).flatMap((peer) => peer.object.hash ?? []);
      return !isNamespace(object) && written.length > 0 && !written.includes(object.hash);
    });
    if (!changesOthers) return undefined;
    await store.save({ ...diffInventory(inventory, desired).base, replaces: true });
  }
  const message = `It would change what another set has installed, so it gets revision ${desired.revision} in the wave "${wave}"`;
  return { reason: 'WaitingForRollout', message };
}

function isNewOnCluster(inventory: Inventory | undefined): boolean {
  return inventory?.revision === undefined && !inventory?.objects.length;
}
