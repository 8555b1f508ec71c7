import type { InventoryObject } from '../../api/inventory.js';
import { isOutfitterManager } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { ignoredPaths } from '../../api/set.js';
import { isNamespace, objectKey, type ObjectId, type PlacedObject } from '../../inventory/objects.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { displacedManagers } from '../../kube/managed-fields.js';
import { differences, digestOf, parseExactJson } from '../../lib/json.js';
import { firstFew, shorten } from '../../lib/text.js';
import { safeRefusal } from '../../manifests/redact.js';
import { objectPath, type ApplyContext } from '../../workload/context.js';
import { observedMetadataOf, type ObservedMetadata } from '../../workload/managed-watch.js';
import type { Drift, DriftObservation } from '../../workload/observations.js';
import { catchRefusal } from '../../workload/refusals.js';
import { pathsToPreserve, withLiveValues } from '../apply/ignored-fields.js';

const MAX_PATH = 100;
const MAX_CAUSE = 600;

/** For the inventory's `fields`. The ignored paths are part of it, so that a field which is no longer ignored is checked again. */
export function fingerprintOf(
  context: ApplyContext,
  object: ObjectId,
  { fields }: ObservedMetadata,
): string | undefined {
  const ours = fields[context.policy.manager];
  return ours && digestOf([ours, ignoredPaths(context.policy.ignoreFields, object)]);
}

/** A digest of everything that the drift check of an object depends on. */
export function stateOf(
  context: ApplyContext,
  object: ObjectId & { hash?: string },
  observed: ObservedMetadata,
): string {
  const { uid, content, deleting } = observed;
  return digestOf([uid, content, deleting, fingerprintOf(context, object, observed), object.hash]);
}

/**
 * How an object differs from what the set last wrote. Unchanged metadata rules drift out. Otherwise the object is read
 * and compared with a dry run of its stored content, which accounts for defaults.
 */
export async function driftOf(
  context: ApplyContext,
  recorded: InventoryObject,
  seen: ObservedMetadata | undefined,
): Promise<Drift | undefined> {
  const known = seen && cachedDrift(context, recorded, seen);
  if (known) return known.drift;
  const path = await objectPath(context.connection, recorded);
  const text = path && (await context.connection.client.text('GET', path).catch(ignoring(404)));
  if (!text) return { kind: 'deleted', description: 'was deleted' };
  const live = JSON.parse(text) as KubeObject;
  const observed = observedMetadataOf(live.metadata);
  const { uid } = observed;
  const current = cachedDrift(context, recorded, observed);
  if (current) return current.drift;
  if (observed.deleting) return { kind: 'deleting', description: 'is being deleted', uid };
  const lastApplied = await context.store.contents.get(objectKey(recorded), recorded.hash);
  const compared = lastApplied && (await compare(context, { path, text, live }, lastApplied));
  if (!compared || compared instanceof ApiError) {
    if (asRecorded(context, recorded, observed)) return undefined;
    const ignored = lastApplied
      ? pathsToPreserve(context.policy.ignoreFields, lastApplied)
      : ignoredPaths(context.policy.ignoreFields, recorded);
    if (ignored.length === 0) return { kind: 'changed', description: 'was changed', uid };
    const why =
      lastApplied && compared
        ? `its dry run is refused: ${safeRefusal(compared.message, lastApplied)}`
        : 'its content is not stored';
    return {
      kind: 'unknown',
      description: `was changed, perhaps only in ignored fields, and ${shorten(why, MAX_CAUSE)}`,
    };
  }
  const isMarked = uid === recorded.uid && observed.fields[context.policy.manager] !== undefined;
  const { description } = compared;
  const isShared = Object.keys(observed.fields).some((one) => one !== context.policy.manager);
  const unmarked = isMarked ? undefined : ({ kind: 'unmarked', description: '', uid } as const);
  const isNewer = isNewerThanRecorded(context, recorded, observed);
  const drift: Drift | undefined = description ? { kind: 'changed', description, uid, isShared, isNewer } : unmarked;
  const record = {
    fields: fingerprintOf(context, recorded, observed),
    writtenAt: observed.writtenAt[context.policy.manager],
  };
  context.cache.drift.set(objectKey(recorded), {
    state: stateOf(context, recorded, observed),
    ...(drift ? { drift } : record),
  });
  return drift;
}

/** Whether the set has written the object since its inventory was stored, as when that is put back from a backup. */
export function isNewerThanRecorded(
  { policy }: ApplyContext,
  { writtenAt, pending }: InventoryObject,
  observed: ObservedMetadata,
): boolean {
  return writtenAt !== undefined && pending === undefined && (observed.writtenAt[policy.manager] ?? '') > writtenAt;
}

function asRecorded(context: ApplyContext, recorded: InventoryObject, observed: ObservedMetadata): boolean {
  if (recorded.uid !== observed.uid || observed.deleting || isNewerThanRecorded(context, recorded, observed))
    return false;
  return recorded.fields !== undefined && recorded.fields === fingerprintOf(context, recorded, observed);
}

/** The last check's result, if it still holds. With nothing cached, as after a restart, the inventory may rule drift out. */
function cachedDrift(
  context: ApplyContext,
  recorded: InventoryObject,
  observed: ObservedMetadata,
): DriftObservation | undefined {
  const { drift } = context.cache;
  const [key, state] = [objectKey(recorded), stateOf(context, recorded, observed)];
  if (!drift.has(key) && asRecorded(context, recorded, observed)) drift.set(key, { state });
  const cached = drift.get(key);
  return cached?.state === state && (cached.drift || recorded.uid === observed.uid) ? cached : undefined;
}

/** An empty result means no drift. */
async function compare(
  context: ApplyContext,
  { path, text, live }: { path: string; text: string; live: KubeObject },
  lastApplied: PlacedObject,
): Promise<{ description?: string } | ApiError> {
  const repaired = await previewApply(context, path, lastApplied, text);
  if (repaired instanceof ApiError) return repaired;
  const paths = differingPaths(live, repaired);
  const managers = displacedManagers(live.metadata, repaired.metadata, context.policy.manager);
  // Sets that share a Namespace may disagree on a label. The last to write wins.
  const bySets = isNamespace(lastApplied) && managers.length > 0 && managers.every(isOutfitterManager);
  if (paths.length === 0 || bySets) return {};
  // Kubernetes does not record who removes a field.
  const who = managers.length > 0 ? ` by ${managers.join(', ')}` : '';
  // A key may have come from what the chart looked up.
  if (lastApplied.lookedUp) return { description: `was changed${who}` };
  return { description: `was changed${who} (${firstFew(paths.map((one) => shorten(one, MAX_PATH)))})` };
}

/** The object as an apply would leave it, with its ignored fields as `liveText` has them. Nothing is written. */
export function previewApply(
  { connection, policy }: ApplyContext,
  path: string,
  object: PlacedObject,
  liveText: string | undefined,
): Promise<KubeObject | ApiError> {
  const live =
    liveText && pathsToPreserve(policy.ignoreFields, object).length > 0 ? parseExactJson(liveText) : undefined;
  const body = live
    ? withLiveValues(object.body, live, pathsToPreserve(policy.ignoreFields, object, live))
    : object.body;
  return connection.client.preview(path, body, policy.manager).catch(catchRefusal);
}

/** Pointers to the fields in which two versions of an object differ, status and bookkeeping aside. No values. */
export function differingPaths(a: KubeObject, b: KubeObject): string[] {
  return differences(contentOf(a), contentOf(b));
}

export function contentOf(object: KubeObject): object {
  const { managedFields: _fields, resourceVersion: _version, generation: _generation, ...metadata } = object.metadata;
  // The server counts a DaemonSet's templates in this annotation.
  const { 'deprecated.daemonset.template.generation': _count, ...annotations } = metadata.annotations ?? {};
  return { ...object, metadata: { ...metadata, annotations }, status: undefined };
}
