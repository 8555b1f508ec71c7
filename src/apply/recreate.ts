import { setTimeout as sleep } from 'node:timers/promises';
import { Annotation } from '../api/names.js';
import { describeObject, type KubeObject } from '../api/object.js';
import type { InventoryObject } from '../api/inventory.js';
import { ignoring, type ApiError } from '../kube/errors.js';
import { wasFound, type Origin } from './ownership.js';
import { isDefinition, type PlacedObject } from '../inventory/objects.js';
import { isMarkedToStay, protectionOf } from './prune/filters.js';
import { immutableRefusal, refusal, type ApplyError } from './errors.js';
import type { ApplyContext } from './context.js';

/** An object that the cluster has with another value in an immutable field. */
export interface Stuck {
  path: string;
  object: PlacedObject;
  recorded: InventoryObject | undefined;
  /** What the write has found out, if anything. */
  origin?: Origin;
  error: ApiError;
}

const GONE_MS = 3000;

/** Deletes the object so that it can be made anew, or says why not. With `dryRun` it only finds out. */
export async function clearTheWay(visit: ApplyContext, stuck: Stuck, dryRun: boolean): Promise<ApplyError | undefined> {
  const { client } = visit.connection;
  const { path, object, recorded = {}, origin, error } = stuck;
  const read = (): Promise<KubeObject | undefined> => client.get<KubeObject>(path, { metadata: 'object' });
  const live = await read();
  if (!live) return undefined;
  const found = origin ? origin === 'found' : wasFound(recorded, live.metadata, visit.store.createdAt);
  const advice = obstacleOf(object, live, found);
  if (advice) return immutableRefusal(object, error, advice);
  // An update stops at the immutable field. Only a creation shows whether the new object is good: it gets as far as 409.
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  await client.request('POST', path.slice(0, path.lastIndexOf('/')), { body: object.body, query }).catch(ignoring(409));
  if (dryRun) return undefined;
  if (!live.metadata.deletionTimestamp && (await client.delete(path, live.metadata.uid))) {
    const message = `Deleted ${describeObject(object)} to make it anew, since an immutable field changed`;
    visit.notify({ type: 'Normal', reason: 'Recreating', message });
  }
  for (const deadline = Date.now() + GONE_MS; (await read())?.metadata.uid === live.metadata.uid; await sleep(100)) {
    if (Date.now() > deadline) return refusal(object, 'absent', 'the old object is still being deleted');
  }
  return undefined;
}

function obstacleOf(object: PlacedObject, live: KubeObject, found: boolean): string | undefined {
  if (isDefinition(object)) return `A ${object.kind} is never recreated, since its contents would go too`;
  if (!object.recreate && live.metadata.annotations?.[Annotation.recreate] !== 'enabled') {
    return `To have it deleted and made anew, annotate it ${Annotation.recreate}: enabled`;
  }
  // The source's annotations cannot reach an object whose update is refused, so they count as they are.
  const own = live.metadata.annotations;
  const protection = protectionOf(object, isMarkedToStay(own) ? own : { ...own, ...object.policy }, found);
  return protection && `It is not recreated: ${protection}`;
}
