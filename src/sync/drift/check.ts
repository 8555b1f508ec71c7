// Finds out whether one installed object has drifted from what its set last wrote.
import type { InventoryObject } from '../../api/inventory.js';
import { isOutfitterManager } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { ignoredPaths, type IgnoreRule } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { isNamespace, objectKey, type ObjectId, type PlacedObject } from '../../inventory/objects.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { displacedManagers } from '../../kube/managed-fields.js';
import { differences, digestOf, parseExactJson } from '../../lib/json.js';
import { firstFew, shorten } from '../../lib/text.js';
import { safeRefusal } from '../../manifests/redact.js';
import { objectPath, type ApplyContext, type ApplyPolicy } from '../../workload/context.js';
import { extractObservedMetadata, type ObservedMetadata } from '../../workload/managed-watch.js';
import type { Drift, DriftObservation } from '../../workload/observations.js';
import { catchRefusal } from '../../workload/refusals.js';
import { pathsToPreserve, withLiveValues } from '../apply/ignored-fields.js';
import { differingOwnFields } from './specified-fields.js';

const MAX_PATH = 100;
const MAX_CAUSE = 600;

/** A live object as it was read. `text` is for reading values exactly, since `JSON.parse` rounds large integers. */
interface FetchedObject {
  path: string;
  text: string;
  live: KubeObject;
  observed: ObservedMetadata;
}

/** How a live object compares with a dry run of its stored content. */
type ContentComparison =
  | { state: 'same' }
  | { state: 'different'; description: string }
  | { state: 'notStored' }
  | { state: 'refused'; refusal: ApiError; lastApplied: PlacedObject };

/**
 * A digest of the set's fields in an object, for the inventory's `fields`. The ignored paths are part of it, so that a
 * field which is no longer ignored is checked again.
 */
export function fingerprintFields(
  { manager, ignoreFields }: ApplyPolicy,
  object: ObjectId,
  { fields }: ObservedMetadata,
): string | undefined {
  const ours = fields[manager];
  return ours && digestOf([ours, ignoredPaths(ignoreFields, object)]);
}

/** A digest of everything that the drift check of an object depends on. */
export function digestDriftInputs(
  policy: ApplyPolicy,
  object: ObjectId & { hash?: string },
  observed: ObservedMetadata,
): string {
  const { uid, content, deleting } = observed;
  return digestOf([uid, content, deleting, fingerprintFields(policy, object, observed), object.hash]);
}

/**
 * How an object differs from what the set last wrote, if it does. `watched` is its metadata as the watch has it.
 * Unchanged metadata rules drift out. Otherwise the object is read and compared with a dry run of its stored content,
 * which accounts for defaults. Only the set's own fields count.
 */
export async function detectDrift(
  context: ApplyContext,
  recorded: InventoryObject,
  watched: ObservedMetadata | undefined,
): Promise<Drift | undefined> {
  const { connection, policy } = context;
  const cachedForWatched = watched && cachedCheck(context, recorded, watched);
  if (cachedForWatched) return cachedForWatched.drift;

  const fetched = await fetchObject(connection, recorded);
  if (!fetched) return { kind: 'deleted', description: 'was deleted' };

  const { observed } = fetched;
  const cachedForLive = cachedCheck(context, recorded, observed);
  if (cachedForLive) return cachedForLive.drift;
  if (observed.deleting) return { kind: 'deleting', description: 'is being deleted', uid: observed.uid };

  const comparison = await compareWithStored(context, recorded, fetched);
  if (comparison.state === 'notStored' || comparison.state === 'refused') {
    return judgeByMetadata(policy, recorded, observed, comparison);
  }
  const drift =
    comparison.state === 'different'
      ? describeEdit(policy, recorded, observed, comparison.description)
      : checkMarks(policy, recorded, observed);
  cacheCheck(context, recorded, observed, drift);
  return drift;
}

/** Returns undefined if the object is gone, or its kind is no longer served. */
async function fetchObject(connection: Connection, object: ObjectId): Promise<FetchedObject | undefined> {
  const path = await objectPath(connection, object);
  if (!path) return undefined;
  const text = await connection.client.text('GET', path).catch(ignoring(404));
  if (!text) return undefined;
  const live = JSON.parse(text) as KubeObject;
  return { path, text, live, observed: extractObservedMetadata(live.metadata) };
}

async function compareWithStored(
  context: ApplyContext,
  recorded: InventoryObject,
  { path, text, live, observed }: FetchedObject,
): Promise<ContentComparison> {
  const lastApplied = await context.store.contents.get(objectKey(recorded), recorded.hash);
  if (!lastApplied) return { state: 'notStored' };
  const repaired = await previewApply(context, path, lastApplied, text);
  if (repaired instanceof ApiError) return { state: 'refused', refusal: repaired, lastApplied };

  const { manager } = context.policy;
  // A later write of the set's own may have added fields that the stored content lacks.
  const isNewer = isNewerThanRecorded(context.policy, recorded, observed);
  const paths = (isNewer ? undefined : differingOwnFields(live, repaired, manager)) ?? differingPaths(live, repaired);
  const managers = displacedManagers(live.metadata, repaired.metadata, manager);
  // Sets that share a Namespace may disagree on a label. The last to write wins.
  const isBySharingSets = isNamespace(lastApplied) && managers.length > 0 && managers.every(isOutfitterManager);
  if (paths.length === 0 || isBySharingSets) return { state: 'same' };

  // Kubernetes does not record who removes a field.
  const who = managers.length > 0 ? ` by ${managers.join(', ')}` : '';
  // A key may have come from what the chart looked up, and then no path may be shown.
  const where = lastApplied.lookedUp ? '' : ` (${firstFew(paths.map((pointer) => shorten(pointer, MAX_PATH)))})`;
  return { state: 'different', description: `was changed${who}${where}` };
}

/** When the content cannot be compared, changed metadata counts as drift, unless an ignored field may explain it. */
function judgeByMetadata(
  policy: ApplyPolicy,
  recorded: InventoryObject,
  observed: ObservedMetadata,
  comparison: Extract<ContentComparison, { state: 'notStored' | 'refused' }>,
): Drift | undefined {
  if (isAsRecorded(policy, recorded, observed)) return undefined;
  const isRefused = comparison.state === 'refused';
  const ignored = isRefused
    ? pathsToPreserve(policy.ignoreFields, comparison.lastApplied)
    : ignoredPaths(policy.ignoreFields, recorded);
  if (ignored.length === 0) return { kind: 'changed', description: 'was changed', uid: observed.uid };

  const why = isRefused
    ? `its dry run is refused: ${safeRefusal(comparison.refusal.message, comparison.lastApplied)}`
    : 'its content is not stored';
  const description = `was changed, perhaps only in ignored fields, and ${shorten(why, MAX_CAUSE)}`;
  return { kind: 'unknown', description };
}

function describeEdit(
  policy: ApplyPolicy,
  recorded: InventoryObject,
  observed: ObservedMetadata,
  description: string,
): Drift {
  const isShared = Object.keys(observed.fields).some((manager) => manager !== policy.manager);
  const isNewer = isNewerThanRecorded(policy, recorded, observed);
  return { kind: 'changed', description, uid: observed.uid, isShared, isNewer };
}

/** An object with the right content must still be written if it has another UID, or lacks the set's field manager. */
function checkMarks(
  { manager }: ApplyPolicy,
  recorded: InventoryObject,
  { uid, fields }: ObservedMetadata,
): Drift | undefined {
  const isMarked = uid === recorded.uid && fields[manager] !== undefined;
  return isMarked ? undefined : { kind: 'unmarked', description: '', uid };
}

/** Whether the set has written the object since its inventory was stored, as when that is put back from a backup. */
export function isNewerThanRecorded(
  { manager }: ApplyPolicy,
  { writtenAt, pending }: InventoryObject,
  observed: ObservedMetadata,
): boolean {
  return writtenAt !== undefined && pending === undefined && (observed.writtenAt[manager] ?? '') > writtenAt;
}

/** Whether the object's metadata is what the inventory recorded after the set's last write. */
function isAsRecorded(policy: ApplyPolicy, recorded: InventoryObject, observed: ObservedMetadata): boolean {
  if (recorded.uid !== observed.uid || observed.deleting) return false;
  if (isNewerThanRecorded(policy, recorded, observed)) return false;
  return recorded.fields !== undefined && recorded.fields === fingerprintFields(policy, recorded, observed);
}

/**
 * The last check's result, if it is still valid. With nothing cached, as after a restart, the inventory may rule drift
 * out.
 */
function cachedCheck(
  { cache, policy }: ApplyContext,
  recorded: InventoryObject,
  observed: ObservedMetadata,
): DriftObservation | undefined {
  const key = objectKey(recorded);
  const state = digestDriftInputs(policy, recorded, observed);
  if (!cache.drift.has(key) && isAsRecorded(policy, recorded, observed)) cache.drift.set(key, { state });

  const cached = cache.drift.get(key);
  if (cached?.state !== state) return undefined;
  // "No drift" is valid only for an object whose UID the inventory has.
  return cached.drift || recorded.uid === observed.uid ? cached : undefined;
}

function cacheCheck(
  { cache, policy }: ApplyContext,
  recorded: InventoryObject,
  observed: ObservedMetadata,
  drift: Drift | undefined,
): void {
  const state = digestDriftInputs(policy, recorded, observed);
  const observation = drift
    ? { state, drift }
    : { state, fields: fingerprintFields(policy, recorded, observed), writtenAt: observed.writtenAt[policy.manager] };
  cache.drift.set(objectKey(recorded), observation);
}

/** The object as an apply would leave it, with its ignored fields as `liveText` has them. Nothing is written. */
export function previewApply(
  { connection, policy }: ApplyContext,
  path: string,
  object: PlacedObject,
  liveText: string | undefined,
): Promise<KubeObject | ApiError> {
  const body = bodyToPreview(policy.ignoreFields, object, liveText);
  return connection.client.preview(path, body, policy.manager).catch(catchRefusal);
}

function bodyToPreview(ignoreFields: IgnoreRule[], object: PlacedObject, liveText: string | undefined): string {
  if (!liveText || pathsToPreserve(ignoreFields, object).length === 0) return object.body;
  const live = parseExactJson(liveText);
  return withLiveValues(object.body, live, pathsToPreserve(ignoreFields, object, live));
}

/**
 * Pointers to the fields in which two versions of an object differ, status and bookkeeping aside. They show no values.
 */
export function differingPaths(a: KubeObject, b: KubeObject): string[] {
  return differences(comparableContent(a), comparableContent(b));
}

/** The object without its status, and without the metadata that the API server changes with every write. */
export function comparableContent(object: KubeObject): object {
  const { managedFields: _fields, resourceVersion: _version, generation: _generation, ...metadata } = object.metadata;
  // The server counts a DaemonSet's templates in this annotation.
  const { 'deprecated.daemonset.template.generation': _count, ...annotations } = metadata.annotations ?? {};
  return { ...object, metadata: { ...metadata, annotations }, status: undefined };
}
