import type { Inventory } from '../../api/inventory.js';
import { keyOf } from '../../api/object.js';
import { sameEntry } from '../../api/set.js';
import type { PeerInventories } from '../../inventory/claims.js';
import { listForms, objectKey, type PlacedObject } from '../../inventory/objects.js';
import { appliedRender, releaseOf } from './releases.js';

/**
 * Whether a write replaces the object's values in use. As under `helm upgrade`, a write does that when the chart or its
 * values have changed, which `input` shows. If nothing says what the values in use were made from, they are preserved.
 */
export function renewsValues(
  object: PlacedObject,
  input: string | undefined,
  own: Inventory,
  peers: PeerInventories,
): boolean {
  const writers = findOtherWriters(object, input, peers);
  // A set that shares the chart has made this change already.
  if (writers.some(({ isLive, isSame }) => isLive && isSame)) return false;
  const recorded = own.objects.find((other) => objectKey(other) === objectKey(object));
  if (recorded?.renewed) return true;
  // The object has another of its forms, whose values are not this one's.
  if (listForms(object).some(({ hash }) => hash === recorded?.hash && hash !== object.hash)) return true;
  const entry = recorded?.entry ?? object.entry;
  const wasApplied = own.entries.some((other) => other.lastAppliedTime !== undefined && sameEntry(other, entry));
  // The set is new here, as after a rename.
  if (recorded?.hash === undefined && !wasApplied) return writers.length > 0 && !writers.some(({ isSame }) => isSame);
  const render = appliedRender(releaseOf(own, entry));
  return render !== undefined && render.input !== input;
}

/** Another set that has written the object from a stored render. */
interface OtherWriter {
  isLive: boolean;
  /** Whether that set's render was made from the same chart and values. */
  isSame: boolean;
}

function findOtherWriters(object: PlacedObject, input: string | undefined, peers: PeerInventories): OtherWriter[] {
  const writers: OtherWriter[] = [];
  for (const peer of peers.of(object)) {
    if (peer.object.hash === undefined) continue;
    const inventory = peers.inventories.find(({ set }) => keyOf(set) === keyOf(peer.set));
    const render = appliedRender(releaseOf(inventory, peer.object.entry));
    if (render) writers.push({ isLive: peer.live, isSame: render.input === input });
  }
  return writers;
}
