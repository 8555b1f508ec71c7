// An inventory can be deleted, or put back from a backup. The Secrets of the renders then still show what the cluster
// runs.
import { timestamp } from '../api/conditions.js';
import type { AppliedRelease, Inventory } from '../api/inventory.js';
import { hasOutfitterManager } from '../api/names.js';
import { sameEntry, type EntryId } from '../api/set.js';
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
import { listRenderIds } from '../inventory/render-store.js';
import { readLive, type ApplyContext } from '../workload/context.js';

/**
 * Puts the releases back in the inventory that were applied after it was written, so that no hook runs a second time
 * and no value is generated anew. Resolves to whether there were any: the set must then be rendered again.
 */
export async function recoverReleases(context: ApplyContext, desired: DesiredState): Promise<boolean> {
  const { store } = context;
  const renderedAnew = findRenderedAnew(store.inventory, desired);
  if (renderedAnew.length === 0) return false;

  const knownIds = listRenderIds(store.inventory);
  const noted = await store.renders.listApplied();
  const lost = noted.filter(({ render }) => !knownIds.includes(render.id));

  let recovered: Inventory | undefined;
  for (const release of renderedAnew) {
    const [latest, earlier] = newerThanRecorded(lost, store.inventory, release.entry);
    if (!latest) continue;
    const isInstalled = await hasAnyObject(context, release.objects);
    // A release with none of its objects left is installed anew, and the render of an upgrade does not do for that.
    if (!isInstalled && latest.render.revision > 1) continue;

    const applied = isInstalled ? latest : { ...latest, digest: undefined };
    const now = timestamp(new Date(context.cache.now()));
    recovered ??= diffInventory(store.inventory, desired).base;
    recovered = withRecovered(recovered, applied, release, now);
    const { lastGood } = desired.position ?? {};
    if (earlier && lastGood && (lastGood !== desired.revision || isGoingBackTo(earlier, latest, release)))
      recovered = withGoodRender(recovered, lastGood, earlier);
  }
  if (!recovered) return false;
  await store.save(recovered);
  return true;
}

/** The releases that have hooks or generated values, and another render than the one in the inventory. */
function findRenderedAnew(inventory: Inventory | undefined, desired: DesiredState): DesiredRelease[] {
  return desired.releases
    .map((release) => desiredRelease(release, desired.objects))
    .filter((release) => isStateful(release) && release.render?.id !== releaseOf(inventory, release.entry)?.render?.id);
}

/** The entry's renders that were applied after the one in the inventory, newest first. */
function newerThanRecorded(
  applied: readonly AppliedRelease[],
  inventory: Inventory | undefined,
  entry: EntryId,
): AppliedRelease[] {
  const recordedSerial = releaseOf(inventory, entry)?.serial ?? 0;
  return applied
    .filter((release) => sameEntry(release.entry, entry) && (release.serial ?? 0) > recordedSerial)
    .sort((a, b) => (b.serial ?? 0) - (a.serial ?? 0));
}

/** Whether the cluster still has any of the objects, as Outfitter wrote it. Namespaces and CRDs do not count. */
export async function hasAnyObject({ connection }: ApplyContext, objects: readonly PlacedObject[]): Promise<boolean> {
  for (const object of objects.filter((candidate) => !isDefinition(candidate))) {
    const live = await readLive(connection, object, { metadata: 'object' });
    if (live && hasOutfitterManager(live.metadata)) return true;
  }
  return false;
}

/** Puts one release back. The inventory's hashes of that release's objects are out of date, so they are forgotten. */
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

/** Whether the cluster has the `latest` render, and is to get the chart and values of the `earlier` one again. */
function isGoingBackTo(earlier: AppliedRelease, latest: AppliedRelease, { input }: DesiredRelease): boolean {
  return earlier.render.input === input && latest.render.input !== input;
}

/** During a rollout or its rollback, the last good revision has the render before the latest, so that is recorded too. */
function withGoodRender(inventory: Inventory, lastGood: string, earlier: AppliedRelease): Inventory {
  const { releases = [], objects = {} } = inventory.good?.revision === lastGood ? inventory.good : {};
  if (releases.some(({ entry }) => sameEntry(entry, earlier.entry))) return inventory;
  const { entry, render } = earlier;
  return { ...inventory, good: { revision: lastGood, releases: [...releases, { entry, render }], objects } };
}
