import type { Inventory } from '../api/inventory.js';
import type { Connection } from '../clusters/connection.js';
import { objectKey, type PlacedObject } from '../inventory/objects.js';
import { readLive } from './context.js';

/**
 * The UIDs, by `objectKey`, of the Jobs among `toApply` that an inventory shows to have run with this content. Their
 * TTL removes them, so only an inventory can tell. A run stops counting once the objects installed beside the Job are
 * gone.
 */
export async function findFinishedJobs(
  connection: Connection,
  toApply: readonly PlacedObject[],
  inventories: readonly Pick<Inventory, 'objects'>[],
): Promise<Map<string, string>> {
  const finished = new Map<string, string>();
  for (const job of toApply.filter(({ expires }) => expires)) {
    for (const { objects } of inventories) {
      const run = objects.find((object) => object.hash === job.hash && objectKey(object) === objectKey(job));
      if (!run?.uid) continue;
      const beside = objects.filter(({ namespace, uid, expires }) => namespace === job.namespace && uid && !expires);
      const stillCounts = beside.length === 0 || (await anyRemains(connection, beside));
      if (stillCounts) finished.set(objectKey(job), run.uid);
    }
  }
  return finished;
}

/** Whether the cluster still has any of these objects, by UID. */
export async function anyRemains(connection: Connection, objects: Inventory['objects']): Promise<boolean> {
  for (const object of objects) {
    const live = await readLive(connection, object, { metadata: 'object' });
    if (live && live.metadata.uid === object.uid) return true;
  }
  return false;
}
