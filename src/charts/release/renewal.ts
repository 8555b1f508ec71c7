import type { Inventory } from '../../api/inventory.js';
import { keyOf } from '../../api/object.js';
import { sameEntry } from '../../api/set.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { objectKey, type PlacedObject } from '../../inventory/objects.js';
import { appliedRender, releaseOf } from './releases.js';

/**
 * Whether a write replaces the object's values in use. As under `helm upgrade`, it does when the chart or its values
 * have changed, which `input` shows. If nothing says what the values in use were made from, they stay.
 */
export function renewsValues(
  object: PlacedObject,
  input: string | undefined,
  own: Inventory,
  peers: PeerInventories,
): boolean {
  const writers = peers.of(object).flatMap((peer) => {
    const inventory = peers.inventories.find(({ set }) => keyOf(set) === keyOf(peer.set));
    const render = peer.object.hash === undefined ? undefined : appliedRender(releaseOf(inventory, peer.object.entry));
    return render ? { isLive: peer.live, isSame: render.input === input } : [];
  });
  // A set that shares the chart has made this change already.
  if (writers.some(({ isLive, isSame }) => isLive && isSame)) return false;
  const recorded = own.objects.find((other) => objectKey(other) === objectKey(object));
  if (recorded?.renewed) return true;
  const entry = recorded?.entry ?? object.entry;
  const wasApplied = own.entries.some((other) => other.lastAppliedTime !== undefined && sameEntry(other, entry));
  // The set is new here, as after a rename.
  if (recorded?.hash === undefined && !wasApplied) return writers.length > 0 && !writers.some(({ isSame }) => isSame);
  const render = appliedRender(releaseOf(own, entry));
  return render !== undefined && render.input !== input;
}
