// A rollback renders a stored revision again, but a chart would then generate new values. So before a cluster leaves a
// good revision, its inventory notes that revision's renders and the objects that have values in use.
import type { Inventory, LastGood, StoredRender } from '../api/inventory.js';
import { sameEntry, type EntryId } from '../api/set.js';
import { objectKey } from './objects.js';

/** How a set's rollout judges the revision that a cluster has. Without a rollout, each one applied in full is good. */
export type RevisionStanding = 'noRollout' | 'good' | 'unproven';

/** The inventory's `good` while a change is under way. */
export function goodDuringChange(inventory: Inventory | undefined, standing: RevisionStanding): LastGood | undefined {
  if (!inventory || inventory.released || inventory.strategy !== 'Reconcile') return undefined;
  const { revision, good } = inventory;
  if (revision === undefined || !isAppliedInFull(inventory)) return good;
  // A revision that has yet to prove itself does not replace one that has.
  if (standing === 'unproven' && good) return good;

  const releases = rendersToReturnTo(inventory, standing);
  if (releases.length === 0) return undefined;
  return { revision, releases, objects: hashesOfObjectsWithValues(inventory) };
}

function isAppliedInFull({ entries, releases = [] }: Inventory): boolean {
  return entries.every(({ applied }) => applied) && releases.every(({ run, previous }) => !run && !previous);
}

/**
 * A rollout returns to each chart's render, as `helm rollback` does, since a new one would be that of an upgrade. Without
 * a rollout, only the renders of charts that have hooks or generated values are needed.
 */
function rendersToReturnTo({ releases = [] }: Inventory, standing: RevisionStanding): LastGood['releases'] {
  const renders: LastGood['releases'] = [];
  for (const { entry, render, stateful } of releases) {
    if (render && (stateful || standing !== 'noRollout')) renders.push({ entry, render });
  }
  return renders;
}

function hashesOfObjectsWithValues({ objects, contents }: Inventory): LastGood['objects'] {
  const withValues = new Set(contents?.withValues);
  const hashes: LastGood['objects'] = {};
  for (const object of objects) {
    const key = objectKey(object);
    if (object.hash !== undefined && !object.dropped && withValues.has(key)) hashes[key] = object.hash;
  }
  return hashes;
}

/** The inventory's `good` once `revision` is applied in full. A rollout may still go back, even after it has ended. */
export function goodAfterChange(
  good: LastGood | undefined,
  revision: string,
  standing: RevisionStanding,
): LastGood | undefined {
  return standing === 'noRollout' || good?.revision === revision ? undefined : good;
}

/** The entry's render in the last good revision, if that is the revision to apply. */
export function findGoodRender(
  inventory: Inventory | undefined,
  revision: string,
  entry: EntryId,
): StoredRender | undefined {
  const releases = inventory?.good?.revision === revision ? inventory.good.releases : [];
  return releases.find((release) => sameEntry(release.entry, entry))?.render;
}
