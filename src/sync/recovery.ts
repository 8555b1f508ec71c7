// An inventory can be deleted, or put back from a backup. The Secrets of the renders then still show what the cluster runs.
import { timestamp } from '../api/conditions.js';
import type { AppliedRelease, Inventory } from '../api/inventory.js';
import { hasOutfitterManager } from '../api/names.js';
import { sameEntry } from '../api/set.js';
import {
  desiredRelease,
  isStateful,
  neededForUninstall,
  releaseOf,
  withRelease,
  type DesiredRelease,
} from '../charts/release/releases.js';
import { diffInventory, type DesiredState } from '../inventory/delta.js';
import { isDefinition, type PlacedObject } from '../inventory/objects.js';
import { renderIdsOf } from '../inventory/render-store.js';
import { readLive, type ApplyContext } from '../workload/context.js';

/**
 * Puts the releases back in the inventory that were applied after it was written, so that no hook runs a second time and
 * no value is generated anew. Resolves to whether there were any: the set must then be rendered again.
 */
export async function recoverReleases(context: ApplyContext, desired: DesiredState): Promise<boolean> {
  const { store } = context;
  const known = renderIdsOf(store.inventory);
  const renderedAnew = desired.releases
    .map((release) => desiredRelease(release, desired.objects))
    .filter(
      (release) => isStateful(release) && release.render?.id !== releaseOf(store.inventory, release.entry)?.render?.id,
    );
  if (renderedAnew.length === 0) return false;
  const noted = (await store.renders.listApplied()).filter(({ render }) => !known.includes(render.id));
  let recovered: Inventory | undefined;
  for (const release of renderedAnew) {
    const { serial: knownSerial = 0 } = releaseOf(store.inventory, release.entry) ?? {};
    const [latest, earlier] = noted
      .filter(({ entry, serial = 0 }) => sameEntry(entry, release.entry) && serial > knownSerial)
      .sort((a, b) => (b.serial ?? 0) - (a.serial ?? 0));
    if (!latest) continue;
    const isThere = await hasAnyObject(context, release.objects);
    // With none of its objects left it is installed anew, and only an install's render does for that.
    if (!isThere && latest.render.revision > 1) continue;
    const applied = isThere ? latest : { ...latest, digest: undefined };
    const now = timestamp(new Date(context.cache.now()));
    recovered = withRecovered(recovered ?? diffInventory(store.inventory, desired).base, applied, release, now);
    recovered = withGoodRender(recovered, desired, earlier);
  }
  if (recovered) await store.save(recovered);
  return recovered !== undefined;
}

/** Whether Outfitter has written any of the objects, and it is still there. */
export async function hasAnyObject({ connection }: ApplyContext, objects: readonly PlacedObject[]): Promise<boolean> {
  for (const object of objects.filter((candidate) => !isDefinition(candidate))) {
    const live = await readLive(connection, object, { metadata: 'object' });
    if (live && hasOutfitterManager(live.metadata)) return true;
  }
  return false;
}

/** What the inventory says of the content of the release's objects is out of date, so that is forgotten. */
function withRecovered(inventory: Inventory, applied: AppliedRelease, desired: DesiredRelease, now: string): Inventory {
  const { entry } = applied;
  const release = { ...applied, ...neededForUninstall(desired, releaseOf(inventory, entry)) };
  const others = inventory.entries.filter((other) => !sameEntry(other, entry));
  return {
    ...withRelease(inventory, release),
    entries: [...others, { ...entry, applied: false, lastAppliedTime: now }],
    objects: inventory.objects.map((object) =>
      sameEntry(object.entry, entry)
        ? { ...object, hash: undefined, writtenAt: undefined, renewed: undefined }
        : object,
    ),
  };
}

/** During a rollout, the render before the latest is kept because the last good revision has it. */
function withGoodRender(
  inventory: Inventory,
  { position, revision }: DesiredState,
  earlier?: AppliedRelease,
): Inventory {
  const lastGood = position?.lastGood;
  if (!earlier || lastGood === undefined || lastGood === revision) return inventory;
  const { releases = [], objects = {} } = inventory.good?.revision === lastGood ? inventory.good : {};
  if (releases.some(({ entry }) => sameEntry(entry, earlier.entry))) return inventory;
  const { entry, render } = earlier;
  return { ...inventory, good: { revision: lastGood, releases: [...releases, { entry, render }], objects } };
}
