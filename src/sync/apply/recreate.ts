// An object whose immutable field changes can only be deleted and created again. Users must ask for that by annotation.
import { setTimeout as sleep } from 'node:timers/promises';
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { isMarkedToStay, readProtectionMarks } from '../../api/protection.js';
import type { Ownership } from '../../inventory/commit.js';
import { isDefinition, type PlacedObject } from '../../inventory/objects.js';
import type { KubeClient } from '../../kube/client.js';
import { ignoring, type ApiError } from '../../kube/errors.js';
import { finalizerAdvice } from '../../workload/commands.js';
import type { ApplyContext } from '../../workload/context.js';
import { notYet, refused, type ApplyError } from '../../workload/refusals.js';
import { whyProtected } from '../prune/filters.js';
import { wasFound } from './ownership.js';

/** An update that was refused because it changes an immutable field. */
export interface ImmutableChange {
  path: string;
  object: PlacedObject;
  recorded: InventoryObject | undefined;
  /** The ownership is known if the write has already looked at the live object. */
  ownership?: Ownership;
  error: ApiError;
}

/** How long a write waits for the old object to go, and how often it looks meanwhile. */
const GONE_MS = 3000;
const POLL_MS = 100;

/** Deletes the object so that it can be recreated, or says why it may not be. With `dryRun` it only checks. */
export async function deleteForRecreate(
  context: ApplyContext,
  change: ImmutableChange,
  { dryRun }: { dryRun: boolean },
): Promise<ApplyError | undefined> {
  const { client } = context.connection;
  const { path, object, recorded = {}, ownership, error } = change;
  const live = await readMetadata(client, path);
  if (!live) return undefined;

  const isFound = ownership ? ownership === 'found' : wasFound(recorded, live.metadata, context.store.createdAt);
  const obstacle = findObstacle(object, live, isFound);
  if (obstacle) {
    return { ...refused(object, `${nameImmutableFields(error)} is immutable`, obstacle), refusal: { of: 'content' } };
  }

  await validateCreate(client, path, object);
  if (dryRun) return undefined;

  const { uid, deletionTimestamp } = live.metadata;
  if (!deletionTimestamp) {
    const isDeleted = await client.delete(path, uid);
    if (isDeleted) context.changes.push({ action: 'recreate', object });
  }
  const isGone = await waitUntilGone(client, path, uid);
  return isGone ? undefined : notYet(object, 'the old object is still being deleted', finalizerAdvice(object));
}

/** Why the object may not be recreated, as advice for the user. Returns undefined if it may be. */
function findObstacle(object: PlacedObject, live: KubeObject, isFound: boolean): string | undefined {
  if (isDefinition(object)) return `A ${object.kind} is never recreated, since its contents would go too`;
  if (!object.recreate && live.metadata.annotations?.[Annotation.recreate] !== 'enabled') {
    return `To have it deleted and made anew, annotate it ${Annotation.recreate}: enabled`;
  }
  // The source's annotations cannot be written while the update is refused, so read them from the source.
  const liveMarks = readProtectionMarks(live.metadata);
  const marks = isMarkedToStay(liveMarks) ? liveMarks : { ...liveMarks, ...object.policy };
  const protection = whyProtected(object, marks, isFound);
  return protection && `It is not recreated: ${protection}`;
}

/** Names only the fields, because the server's message repeats each whole value, such as a Job's template. */
function nameImmutableFields({ causes }: ApiError): string {
  const fields = new Set(causes.map(({ field }) => field ?? 'a field'));
  return [...fields].join(', ');
}

/**
 * Throws if the new object would be refused. An update stops at the immutable field, whereas a dry-run create validates
 * the whole object before it fails with 409.
 */
async function validateCreate(client: KubeClient, path: string, { body }: PlacedObject): Promise<void> {
  const collection = path.slice(0, path.lastIndexOf('/'));
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  await client.request('POST', collection, { body, query }).catch(ignoring(409));
}

/** Resolves to false if the object with this UID is still there when the time is up. */
async function waitUntilGone(client: KubeClient, path: string, uid: string): Promise<boolean> {
  const deadline = performance.now() + GONE_MS;
  for (;;) {
    const live = await readMetadata(client, path);
    if (live?.metadata.uid !== uid) return true;
    if (performance.now() > deadline) return false;
    await sleep(POLL_MS);
  }
}

function readMetadata(client: KubeClient, path: string): Promise<KubeObject | undefined> {
  return client.get<KubeObject>(path, { metadata: 'object' });
}
