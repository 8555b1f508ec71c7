import { setTimeout as sleep } from 'node:timers/promises';
import type { InventoryObject } from '../../api/inventory.js';
import { Annotation } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { isMarkedToStay, marksOf } from '../../api/protection.js';
import type { Ownership } from '../../inventory/delta.js';
import { isDefinition, type PlacedObject } from '../../inventory/objects.js';
import { ignoring, type ApiError } from '../../kube/errors.js';
import type { ApplyContext } from '../../workload/context.js';
import { notYet, refused, type ApplyError } from '../../workload/refusals.js';
import { protectionOf } from '../prune/filters.js';
import { wasFound } from './ownership.js';

/** An update that was refused because it changes an immutable field. */
export interface ImmutableChange {
  path: string;
  object: PlacedObject;
  recorded: InventoryObject | undefined;
  /** Known if the write has already looked at the live object. */
  ownership?: Ownership;
  error: ApiError;
}

const GONE_MS = 3000;

/** Deletes the object so that it can be recreated, or says why it may not be. With `dryRun` it only checks. */
export async function deleteForRecreate(
  context: ApplyContext,
  change: ImmutableChange,
  dryRun: boolean,
): Promise<ApplyError | undefined> {
  const { client } = context.connection;
  const { path, object, recorded = {}, ownership, error } = change;
  const read = (): Promise<KubeObject | undefined> => client.get<KubeObject>(path, { metadata: 'object' });
  const live = await read();
  if (!live) return undefined;
  const found = ownership ? ownership === 'found' : wasFound(recorded, live.metadata, context.store.createdAt);
  const advice = obstacleOf(object, live, found);
  // Name only the fields: the server's message repeats each whole value, such as a Job's template.
  const fields = [...new Set(error.causes.map(({ field }) => field ?? 'a field'))];
  if (advice) return refused(object, `${fields.join(', ')} is immutable`, advice);
  // An update stops at the immutable field. A dry-run create validates the whole object before it fails with 409.
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  await client.request('POST', path.slice(0, path.lastIndexOf('/')), { body: object.body, query }).catch(ignoring(409));
  if (dryRun) return undefined;
  if (!live.metadata.deletionTimestamp && (await client.delete(path, live.metadata.uid)))
    context.changes.push({ action: 'recreate', object });
  for (const deadline = Date.now() + GONE_MS; (await read())?.metadata.uid === live.metadata.uid; await sleep(100)) {
    if (Date.now() > deadline) return notYet(object, 'the old object is still being deleted');
  }
  return undefined;
}

function obstacleOf(object: PlacedObject, live: KubeObject, found: boolean): string | undefined {
  if (isDefinition(object)) return `A ${object.kind} is never recreated, since its contents would go too`;
  if (!object.recreate && live.metadata.annotations?.[Annotation.recreate] !== 'enabled') {
    return `To have it deleted and made anew, annotate it ${Annotation.recreate}: enabled`;
  }
  // The source's annotations cannot be written while the update is refused, so read them from the source.
  const own = marksOf(live.metadata);
  const protection = protectionOf(object, isMarkedToStay(own) ? own : { ...own, ...object.policy }, found);
  return protection && `It is not recreated: ${protection}`;
}
