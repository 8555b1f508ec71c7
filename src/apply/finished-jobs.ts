import type { InstallRecord } from '../api/record.js';
import type { Connection } from '../clusters/connection.js';
import { objectKey, type PlacedObject } from '../plan/placement.js';
import { readLive } from './visit.js';

/**
 * The UIDs, by `objectKey`, of the Jobs among `due` that a record shows to have run with this content. Their TTL removes
 * them, so only a record can tell. A run counts no longer once the installation that it was part of has been removed.
 */
export async function finishedJobs(
  connection: Connection,
  due: readonly PlacedObject[],
  records: readonly Pick<InstallRecord, 'objects'>[],
): Promise<Map<string, string>> {
  const finished = new Map<string, string>();
  for (const job of due.filter(({ expires }) => expires)) {
    for (const { objects } of records) {
      const run = objects.find((object) => object.hash === job.hash && objectKey(object) === objectKey(job));
      const beside = objects.filter(({ namespace, uid, expires }) => namespace === job.namespace && uid && !expires);
      if (run?.uid && (beside.length === 0 || (await anyRemains(connection, beside))))
        finished.set(objectKey(job), run.uid);
    }
  }
  return finished;
}

/** Whether the cluster still has any of these very objects. */
export async function anyRemains(connection: Connection, objects: InstallRecord['objects']): Promise<boolean> {
  for (const object of objects) {
    const live = await readLive(connection, object, { metadata: 'object' });
    if (live && live.metadata.uid === object.uid) return true;
  }
  return false;
}
