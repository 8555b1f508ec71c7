// Keeps the values that charts generate or look up, such as passwords, through everything but a change to the chart.
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { sameEntry, type EntryId } from '../../api/set.js';
import { releaseOf } from '../../charts/release/releases.js';
import { renewsValues } from '../../charts/release/renewal.js';
import type { PeerInventories } from '../../inventory/claims.js';
import type { Delta, DesiredState } from '../../inventory/delta.js';
import { goodRender } from '../../inventory/last-good.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import { generatesMore, hasValues, sharedPointers, withValuesFrom } from '../../inventory/values.js';
import { parseExactJson } from '../../lib/json.js';
import type { RenderedRelease } from '../../manifests/job.js';
import { inParallel, objectPath, readLive, type ApplyContext } from '../../workload/context.js';
import { observedMetadataOf, type WatchView } from '../../workload/managed-watch.js';
import { catchRefusal } from '../../workload/refusals.js';
import { isNewerThanRecorded } from '../drift/check.js';
import { ignoredValuePointers } from './ignored-fields.js';

/** The objects to apply, each with the values that it is to have. Those that replace the live ones are marked `renew`. */
export async function withValuesToWrite(
  context: ApplyContext,
  { desired, base, toApply }: Delta,
  peers: PeerInventories,
): Promise<PlacedObject[]> {
  if (desired.strategy === 'ApplyOnce') return toApply;
  const { store, policy } = context;
  const recorded = byObjectKey(base.objects);
  const renewing = toApply.filter(
    (object) => hasValues(object) && renewsValues(object, inputOf(desired, object), base, peers),
  );
  const unknown = await entriesWrittenSince(
    context,
    renewing.flatMap((object) => recorded.get(objectKey(object)) ?? []),
  );
  const prepare = async (object: PlacedObject): Promise<PlacedObject> => {
    const current = await store.contents.get(objectKey(object), recorded.get(objectKey(object))?.hash);
    const lastGood = await lastGoodContent(store, desired, object);
    const renews = renewing.includes(object) && !unknown.some((entry) => sameEntry(entry, object.entry));
    if (!renews) return withValuesOf(object, current ?? lastGood);
    const ignored = ignoredValuePointers(policy.ignoreFields, object);
    return { ...withValuesOf(withValuesOf(object, lastGood), current, ignored), renew: true };
  };
  return Promise.all(toApply.map(async (object) => (hasValues(object) ? prepare(object) : object)));
}

/** The entries of which the cluster has something newer than the inventory. It is not known what their values were made from. */
async function entriesWrittenSince(context: ApplyContext, objects: InventoryObject[]): Promise<EntryId[]> {
  const results = await inParallel(objects, async (object) => {
    const live = await readLive(context.connection, object, { metadata: 'object' });
    return live !== undefined && isNewerThanRecorded(context, object, observedMetadataOf(live.metadata));
  });
  return results.flatMap(([{ entry }, isNewer]) => (isNewer ? entry : []));
}

/**
 * Whether a release was rendered again although its chart and values are the same, as for a new API, and the result does
 * not fit the values in use. A new certificate, say, would be signed by a CA that is never written.
 */
export async function cannotPreserveValues(
  store: InventoryStore,
  desired: DesiredState,
  { entry, input, render }: RenderedRelease,
): Promise<boolean> {
  const { inventory } = store;
  const release = releaseOf(inventory, entry);
  const known = [release?.render, release?.previous, goodRender(inventory, desired.revision, entry)];
  const earlier = known.filter((other) => other?.input === input);
  if (earlier.length === 0 || earlier.some((other) => other?.id === render?.id)) return false;
  const objects = desired.objects.filter((object) => sameEntry(object.entry, entry));
  if (objects.some(({ randomName }) => randomName)) return true;
  if (!objectsWithValues(inventory).some((object) => sameEntry(object.entry, entry))) return false;
  const recorded = byObjectKey(inventory?.objects ?? []);
  for (const object of objects.filter(({ generated }) => generated)) {
    const hash = recorded.get(objectKey(object))?.hash;
    const stored =
      (await lastGoodContent(store, desired, object)) ?? (await store.contents.get(objectKey(object), hash));
    const isOnlyLive = hash !== undefined && stored === undefined;
    if (!isOnlyLive && generatesMore(object, stored)) return true;
  }
  return false;
}

/**
 * Stores what users have made of the values, so that a repair or a rollback brings back the ones in use. With `view`,
 * only the objects that have changed since the last call are read.
 */
export async function storeValuesInUse(context: ApplyContext, view?: WatchView): Promise<void> {
  const { store, cache } = context;
  const stateOf = (object: InventoryObject): string | undefined => {
    const observed = view?.of(object);
    return observed && `${observed.uid} ${observed.content} ${store.inventory?.contents?.id}`;
  };
  const isDue = (object: InventoryObject): boolean => {
    const state = stateOf(object);
    return state === undefined ? !view?.whole : state !== cache.values.get(objectKey(object));
  };
  // The write of an object that is both renewed and pending was cut off, so its values may be those of either render.
  const settled = objectsWithValues(store.inventory).filter(({ renewed, pending }) => !(renewed && pending));
  const due = settled.filter(isDue).map((object) => ({ object, observed: view?.of(object) }));
  if (due.length === 0) return;
  const results = await inParallel(due, ({ object }) => storeValuesOf(context, object).catch(catchRefusal));
  await store.amend();
  for (const [{ object, observed }, refusal] of results) {
    const state = !refusal && observed === view?.of(object) ? stateOf(object) : undefined;
    if (state) cache.values.set(objectKey(object), state);
  }
}

async function storeValuesOf({ connection, store }: ApplyContext, recorded: InventoryObject): Promise<void> {
  const key = objectKey(recorded);
  const path = await objectPath(connection, recorded);
  const text = path && (await connection.client.text('GET', path));
  const stored = await store.contents.get(key, recorded.hash);
  if (!text || !stored) return;
  const live = parseExactJson(text);
  const inUse = withValuesFrom(stored, live);
  if (inUse === stored) return;
  // A value that the last good revision had too has not been replaced since, so a rollback must not undo its edit.
  const lastGood = await store.contents.get(key, store.inventory?.good?.objects[key]);
  if (lastGood) store.contents.put(withValuesFrom(lastGood, live, sharedPointers(lastGood, stored)));
  store.contents.put(inUse);
}

function objectsWithValues(inventory: Inventory | undefined): InventoryObject[] {
  const keys = new Set(inventory?.contents?.withValues);
  return (inventory?.objects ?? []).filter((object) => object.hash !== undefined && keys.has(objectKey(object)));
}

/** The object as it ran in the last good revision, if the cluster is returning to that with the same chart and values. */
async function lastGoodContent(
  { inventory, contents }: InventoryStore,
  desired: DesiredState,
  object: PlacedObject,
): Promise<PlacedObject | undefined> {
  const render = goodRender(inventory, desired.revision, object.entry);
  if (!render || render.input !== inputOf(desired, object)) return undefined;
  return contents.get(objectKey(object), inventory?.good?.objects[objectKey(object)]);
}

function inputOf({ releases }: DesiredState, { entry }: PlacedObject): string | undefined {
  return releases.find((release) => sameEntry(release.entry, entry))?.input;
}

function withValuesOf(object: PlacedObject, source: PlacedObject | undefined, pointers?: string[]): PlacedObject {
  return source ? withValuesFrom(object, parseExactJson(source.body), pointers) : object;
}
