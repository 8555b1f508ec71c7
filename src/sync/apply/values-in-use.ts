// Preserves the values that charts generate or look up, such as passwords, through everything but a change to the
// chart.
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import { sameEntry, type EntryId } from '../../api/set.js';
import { releaseOf } from '../../charts/release/releases.js';
import { renewsValues } from '../../charts/release/renewal.js';
import type { PeerInventories } from '../../inventory/claims.js';
import type { Delta, DesiredState } from '../../inventory/delta.js';
import { findGoodRender } from '../../inventory/last-good.js';
import { byObjectKey, objectKey, type PlacedObject } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import { generatesMore, hasValues, sharedPointers, withValuesFrom } from '../../inventory/values.js';
import { parseExactJson } from '../../lib/json.js';
import type { RenderedRelease } from '../../manifests/job.js';
import { inParallel, objectPath, readLive, type ApplyContext } from '../../workload/context.js';
import { extractObservedMetadata, type ObservedMetadata, type WatchView } from '../../workload/managed-watch.js';
import { catchRefusal } from '../../workload/refusals.js';
import { isNewerThanRecorded } from '../drift/check.js';
import { ignoredValuePointers } from './ignored-fields.js';

/**
 * The objects to apply, each with the values that it is to have. Those that replace the live ones are marked `renew`.
 */
export async function withValuesToWrite(
  context: ApplyContext,
  { desired, base, toApply }: Delta,
  peers: PeerInventories,
): Promise<PlacedObject[]> {
  if (desired.strategy === 'ApplyOnce') return toApply;
  const { store, policy } = context;
  const recorded = byObjectKey(base.objects);
  const renewing = toApply.filter(
    (object) => hasValues(object) && renewsValues(object, findChartInput(desired, object), base, peers),
  );
  const recordedRenewing = renewing
    .map((object) => recorded.get(objectKey(object)))
    .filter((object) => object !== undefined);
  const writtenSince = await entriesWrittenSince(context, recordedRenewing);

  const prepare = async (object: PlacedObject): Promise<PlacedObject> => {
    if (!hasValues(object)) return object;
    const current = await store.contents.get(objectKey(object), recorded.get(objectKey(object))?.hash);
    const lastGood = await lastGoodContent(store, desired, object);
    const renews = renewing.includes(object) && !writtenSince.some((entry) => sameEntry(entry, object.entry));
    if (!renews) return copyValues(object, current ?? lastGood);

    // A rollback brings back the last good revision's values. Values that `ignoreFields` covers stay as they are now.
    const renewed = copyValues(object, lastGood);
    const ignored = ignoredValuePointers(policy.ignoreFields, object);
    return { ...copyValues(renewed, current, ignored), renew: true };
  };
  return Promise.all(toApply.map(prepare));
}

/**
 * The entries of which the cluster has something newer than the inventory. Nothing shows what their values were made
 * from, so those are not renewed.
 */
async function entriesWrittenSince(
  { connection, policy }: ApplyContext,
  objects: InventoryObject[],
): Promise<EntryId[]> {
  const results = await inParallel(objects, async (object) => {
    const live = await readLive(connection, object, { metadata: 'object' });
    return live !== undefined && isNewerThanRecorded(policy, object, extractObservedMetadata(live.metadata));
  });
  return results.filter(([, isNewer]) => isNewer).map(([object]) => object.entry);
}

/**
 * Whether a release was rendered again although its chart and values are the same, as for a new API, and the result
 * does not fit the values in use. A new certificate, say, would be signed by a CA that is never written.
 */
export async function cannotPreserveValues(
  store: InventoryStore,
  desired: DesiredState,
  release: RenderedRelease,
): Promise<boolean> {
  const { inventory } = store;
  if (release.render?.attempt?.isRetry || !isNewRenderOfSameInput(inventory, desired.revision, release)) return false;

  const objects = desired.objects.filter((object) => sameEntry(object.entry, release.entry));
  if (objects.some(({ randomName }) => randomName) || (await losesHookContent(store, objects))) return true;

  const hasValuesInUse = objectsWithValues(inventory).some((object) => sameEntry(object.entry, release.entry));
  return hasValuesInUse && generatesNewValues(store, desired, objects);
}

/** Whether the inventory has renders of the same chart and values, and this render is none of them. */
function isNewRenderOfSameInput(
  inventory: Inventory | undefined,
  revision: string,
  { entry, input, render }: RenderedRelease,
): boolean {
  const recorded = releaseOf(inventory, entry);
  const known = [recorded?.render, recorded?.previous, findGoodRender(inventory, revision, entry)];
  const ofSameInput = known.filter((other) => other?.input === input);
  return ofSameInput.length > 0 && !ofSameInput.some((other) => other?.id === render?.id);
}

/** Whether an object that an install hook has filled in would be a placeholder again, as it is after `helm upgrade`. */
async function losesHookContent(store: InventoryStore, objects: readonly PlacedObject[]): Promise<boolean> {
  const recorded = byObjectKey(store.inventory?.objects ?? []);
  const isFromHook = (content?: PlacedObject): boolean => content?.body.includes(`"${Annotation.helmHook}":`) ?? false;
  for (const object of objects.filter((candidate) => candidate.forms && !isFromHook(candidate))) {
    const key = objectKey(object);
    if (isFromHook(await store.contents.get(key, recorded.get(key)?.hash))) return true;
  }
  return false;
}

/** Whether any of the objects has a generated value that its stored content lacks. */
async function generatesNewValues(
  store: InventoryStore,
  desired: DesiredState,
  objects: readonly PlacedObject[],
): Promise<boolean> {
  const recorded = byObjectKey(store.inventory?.objects ?? []);
  for (const object of objects.filter(({ generated }) => generated)) {
    const hash = recorded.get(objectKey(object))?.hash;
    const lastGood = await lastGoodContent(store, desired, object);
    const stored = lastGood ?? (await store.contents.get(objectKey(object), hash));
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
  const describeState = (observed: ObservedMetadata): string =>
    `${observed.uid} ${observed.content} ${store.inventory?.contents?.id}`;
  const mayHaveChanged = (object: InventoryObject): boolean => {
    const observed = view?.of(object);
    // An object that a whole view does not show is gone or has lost its label, and is not read.
    if (!observed) return !view?.whole;
    return describeState(observed) !== cache.values.get(objectKey(object));
  };
  // The write of an object that is both renewed and pending was cut off, so its values may be those of either render.
  const settled = objectsWithValues(store.inventory).filter(({ renewed, pending }) => !(renewed && pending));
  const due = settled.filter(mayHaveChanged).map((object) => ({ object, observed: view?.of(object) }));
  if (due.length === 0) return;

  const results = await inParallel(due, ({ object }) => storeLiveValues(context, object).catch(catchRefusal));
  await store.amend();

  for (const [{ object, observed }, refusal] of results) {
    const isUnchangedSinceRead = observed !== undefined && observed === view?.of(object);
    if (!refusal && isUnchangedSinceRead) cache.values.set(objectKey(object), describeState(observed));
  }
}

async function storeLiveValues({ connection, store }: ApplyContext, recorded: InventoryObject): Promise<void> {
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

/**
 * The object as it ran in the last good revision, if the cluster is returning to that with the same chart and values.
 */
async function lastGoodContent(
  { inventory, contents }: InventoryStore,
  desired: DesiredState,
  object: PlacedObject,
): Promise<PlacedObject | undefined> {
  const render = findGoodRender(inventory, desired.revision, object.entry);
  if (!render || render.input !== findChartInput(desired, object)) return undefined;
  return contents.get(objectKey(object), inventory?.good?.objects[objectKey(object)]);
}

/** The digest of the chart and values that the object was rendered from. */
function findChartInput({ releases }: DesiredState, { entry }: PlacedObject): string | undefined {
  return releases.find((release) => sameEntry(release.entry, entry))?.input;
}

function copyValues(object: PlacedObject, source: PlacedObject | undefined, pointers?: string[]): PlacedObject {
  return source ? withValuesFrom(object, parseExactJson(source.body), pointers) : object;
}
