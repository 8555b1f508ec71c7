import { describeObject } from '../api/object.js';
import type { InventoryObject } from '../api/inventory.js';
import { ApiError } from '../kube/errors.js';
import { installedObjects } from '../inventory/changes.js';
import { healthOf, hasHealth, type HealthResult } from '../health/checks.js';
import { objectKey } from '../inventory/objects.js';
import { inParallel } from './in-parallel.js';
import type { Sight } from './managed-watch.js';
import { readLive, refusalOnly, type ApplyContext } from './context.js';

/** What is wrong with the set's objects. An object is read only when the watch shows that it changed. */
export async function checkHealth(visit: ApplyContext, sight: Sight): Promise<HealthResult[]> {
  const judged = await inParallel(installedObjects(visit.store.inventory).filter(hasHealth), async (recorded) => {
    const known = visit.memory.health.get(objectKey(recorded));
    return known && known.resourceVersion === sight.of(recorded)?.resourceVersion
      ? known.ailment
      : judge(visit, recorded);
  });
  const ailments = judged.flatMap(([object, ailment]) =>
    ailment ? { ...ailment, why: `${describeObject(object)}: ${ailment.why}` } : [],
  );
  const certain = ailments.filter(({ onlyWithNodes }) => !onlyWithNodes);
  const nodes = certain.length < ailments.length && (await hasNodes(visit).catch(refusalOnly));
  if (nodes instanceof ApiError)
    return [...certain, { why: `The Nodes cannot be read: ${nodes.message}`, unknown: true }];
  return nodes ? ailments : certain;
}

async function judge(
  { connection, memory, store }: ApplyContext,
  recorded: InventoryObject,
): Promise<HealthResult | undefined> {
  const live = await readLive(connection, recorded).catch(refusalOnly);
  if (live instanceof ApiError) return { why: `it cannot be read: ${live.message}`, unknown: true };
  // What ApplyOnce made is the user's to remove.
  if (!live)
    return recorded.expires || store.inventory?.strategy === 'ApplyOnce' ? undefined : { why: 'it does not exist' };
  const ailment = recorded.expires && live.metadata.deletionTimestamp ? undefined : healthOf(recorded, live);
  memory.health.set(objectKey(recorded), { resourceVersion: live.metadata.resourceVersion, ailment });
  return ailment;
}

async function hasNodes({ connection }: ApplyContext): Promise<boolean> {
  const options = { metadata: 'list', query: { limit: '1' } } as const;
  const page = await connection.client.request<{ items: unknown[] | null }>('GET', '/api/v1/nodes', options);
  return (page.items ?? []).length > 0;
}
