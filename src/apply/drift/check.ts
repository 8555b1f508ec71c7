import { digestOf, parseExactJson } from '../../api/json.js';
import { isOutfitterManager } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { firstFew, shorten } from '../../api/reasons.js';
import type { InventoryObject } from '../../api/inventory.js';
import { ignoredPaths } from '../../api/set.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { differingPaths } from './difference.js';
import { keepingLive } from '../ignored-fields.js';
import { displacedManagers } from '../../kube/managed-fields.js';
import { isNamespace, objectKey, type ObjectId, type PlacedObject } from '../../inventory/objects.js';
import { safeRefusal } from '../../render/redact.js';
import { observedMetadataOf, type ObservedMetadata } from '../managed-watch.js';
import { locate, refusalOnly, type ApplyContext } from '../context.js';

export interface Drift {
  /** `unmarked`: the content is right, but the object is another, or lacks the set's fields. */
  kind: 'deleted' | 'deleting' | 'changed' | 'unmarked' | 'unknown';
  /** It follows the object's identity in a message. */
  words: string;
  /** Of the live object. */
  uid?: string;
  /** Another set has fields in the live object. */
  isShared?: boolean;
}

export interface DriftVerdict {
  /** The state of the object that it is about. */
  state: string;
  drift?: Drift;
  /** The fingerprint of an object that a dry run has found right. */
  fields?: string;
}

const MAX_PATH = 100;
const MAX_CAUSE = 600;

/** The pointers at which an object keeps its live value. */
export function pathsToKeep({ ignoreFields }: ApplyContext, object: PlacedObject): string[] {
  const generated = object.renew ? [] : (object.generated ?? []);
  return [...ignoredPaths(ignoreFields, object), ...(object.ignored ?? []), ...generated];
}

/** For the inventory's `fields`. The ignored paths are part of it, so that a field which leaves them is looked at again. */
export function fingerprintOf(visit: ApplyContext, object: ObjectId, { fields }: ObservedMetadata): string | undefined {
  const ours = fields[visit.manager];
  return ours && digestOf([ours, ignoredPaths(visit.ignoreFields, object)]);
}

/** All that a verdict on an object rests on. */
export function stateOf(visit: ApplyContext, object: ObjectId & { hash?: string }, sighting: ObservedMetadata): string {
  const { uid, content, deleting } = sighting;
  return digestOf([uid, content, deleting, fingerprintOf(visit, object, sighting), object.hash]);
}

/**
 * How an object differs from what the set last wrote, which is `written` if that is still at hand. Metadata is enough to
 * clear an object. One that it does not clear is read, and compared with a dry run, which knows about defaults.
 */
export async function driftOf(
  visit: ApplyContext,
  recorded: InventoryObject,
  written: PlacedObject | undefined,
  seen: ObservedMetadata | undefined,
): Promise<Drift | undefined> {
  const known = seen && recall(visit, recorded, seen);
  if (known) return known.drift;
  const path = await locate(visit.connection, recorded);
  const text = path && (await visit.connection.client.text('GET', path).catch(ignoring(404)));
  if (!text) return { kind: 'deleted', words: 'was deleted' };
  const live = JSON.parse(text) as KubeObject;
  const sighting = observedMetadataOf(live.metadata);
  const { uid } = sighting;
  const current = recall(visit, recorded, sighting);
  if (current) return current.drift;
  if (sighting.deleting) return { kind: 'deleting', words: 'is being deleted', uid };
  const compared = written && (await compare(visit, { path, text, live }, written));
  if (!compared || compared instanceof ApiError) {
    if (asRecorded(visit, recorded, sighting)) return undefined;
    const ignored = written ? pathsToKeep(visit, written) : ignoredPaths(visit.ignoreFields, recorded);
    if (ignored.length === 0) return { kind: 'changed', words: 'was changed', uid };
    const why =
      written && compared
        ? `its dry run is refused: ${safeRefusal(compared.message, written)}`
        : 'the set cannot be rendered';
    return { kind: 'unknown', words: `was changed, perhaps only in ignored fields, and ${shorten(why, MAX_CAUSE)}` };
  }
  const isMarked = uid === recorded.uid && sighting.fields[visit.manager] !== undefined;
  const { words } = compared;
  const drift: Drift | undefined = words
    ? { kind: 'changed', words, uid, isShared: Object.keys(sighting.fields).some((one) => one !== visit.manager) }
    : isMarked
      ? undefined
      : { kind: 'unmarked', words: '', uid };
  const fields = drift ? undefined : fingerprintOf(visit, recorded, sighting);
  visit.memory.drift.set(objectKey(recorded), { state: stateOf(visit, recorded, sighting), drift, fields });
  return drift;
}

/** The verdict, if none need be worked out. With no memory of the object, as after a restart, the inventory gives it. */
function recall(visit: ApplyContext, recorded: InventoryObject, sighting: ObservedMetadata): DriftVerdict | undefined {
  const verdicts = visit.memory.drift;
  const key = objectKey(recorded);
  const state = stateOf(visit, recorded, sighting);
  if (!verdicts.has(key) && asRecorded(visit, recorded, sighting)) verdicts.set(key, { state });
  const verdict = verdicts.get(key);
  return verdict?.state === state && (verdict.drift || recorded.uid === sighting.uid) ? verdict : undefined;
}

function asRecorded(visit: ApplyContext, recorded: InventoryObject, sighting: ObservedMetadata): boolean {
  const fields = fingerprintOf(visit, recorded, sighting);
  return recorded.uid === sighting.uid && !sighting.deleting && fields !== undefined && fields === recorded.fields;
}

/** An empty result means no drift. */
async function compare(
  visit: ApplyContext,
  { path, text, live }: { path: string; text: string; live: KubeObject },
  written: PlacedObject,
): Promise<{ words?: string } | ApiError> {
  const kept = pathsToKeep(visit, written);
  const body = kept.length > 0 ? keepingLive(written.body, parseExactJson(text), kept) : written.body;
  const repaired = await visit.connection.client.preview(path, body, visit.manager).catch(refusalOnly);
  if (repaired instanceof ApiError) return repaired;
  const paths = differingPaths(live, repaired);
  const managers = displacedManagers(live.metadata, repaired.metadata, visit.manager);
  // Sets that share a Namespace may disagree on a label. The last to write has its way.
  const bySets = isNamespace(written) && managers.length > 0 && managers.every(isOutfitterManager);
  if (paths.length === 0 || bySets) return {};
  // Kubernetes does not record who removes a field.
  const who = managers.length > 0 ? ` by ${managers.join(', ')}` : '';
  return { words: `was changed${who} (${firstFew(paths.map((one) => shorten(one, MAX_PATH)))})` };
}
