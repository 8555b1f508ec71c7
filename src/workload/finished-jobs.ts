// Jobs that have run, and may be gone. job-outcomes.ts stores how they ended.
import type { Inventory, InventoryObject } from '../api/inventory.js';
import type { Connection } from '../clusters/connection.js';
import type { HealthResult } from '../health/checks.js';
import type { Applied } from '../inventory/commit.js';
import { isJob, objectKey, staysGone, type PlacedObject } from '../inventory/objects.js';
import { readLive } from './context.js';

/**
 * The Jobs among `toApply`, by `objectKey`, that an inventory shows to have run with this content, and that are not to
 * run again. A run stops counting once the objects installed beside the Job are gone.
 */
export async function findFinishedJobs(
  connection: Connection,
  toApply: readonly PlacedObject[],
  own: Inventory,
  peers: readonly Inventory[],
): Promise<Map<string, Applied>> {
  const finished = new Map<string, Applied>();
  for (const job of toApply.filter(isJob)) {
    const findRun = ({ objects }: Inventory): InventoryObject | undefined =>
      objects.find((object) => object.hash === job.hash && objectKey(object) === objectKey(job) && staysGone(object));
    for (const inventory of [own, ...peers]) {
      const run = findRun(inventory);
      if (!run?.uid) continue;
      // A Job with no TTL is written while it is there, and again with each upgrade of its chart.
      const isDue = !job.expires && (isUpgraded(job, own) || (await anyRemains(connection, [run])));
      if (isDue || !(await stillCounts(connection, job, inventory))) continue;
      finished.set(objectKey(job), { uid: run.uid, outcome: run.outcome, ttl: run.ttl });
    }
  }
  return finished;
}

function isUpgraded(job: PlacedObject, { objects }: Inventory): boolean {
  const isWritten = objects.some((object) => object.hash !== undefined && objectKey(object) === objectKey(job));
  return job.release !== undefined && isWritten;
}

async function stillCounts(connection: Connection, job: PlacedObject, { objects }: Inventory): Promise<boolean> {
  const beside = objects.filter((object) => object.namespace === job.namespace && object.uid && !staysGone(object));
  return beside.length === 0 || anyRemains(connection, beside);
}

/** The health of a Job that `staysGone`, once it is gone or on its way out. Undefined if it is healthy. */
export function healthOfRemovedJob({ outcome }: InventoryObject): HealthResult | undefined {
  if (outcome?.state !== 'failed') return undefined;
  const advice = 'To run it again, change it in the set, or create it again in the cluster';
  return { why: `${outcome.why}. Its TTL has removed it. ${advice}`, final: true };
}

/** Whether the cluster still has any of these objects, by UID. */
export async function anyRemains(connection: Connection, objects: Inventory['objects']): Promise<boolean> {
  for (const object of objects) {
    const live = await readLive(connection, object, { metadata: 'object' });
    if (live && live.metadata.uid === object.uid) return true;
  }
  return false;
}
