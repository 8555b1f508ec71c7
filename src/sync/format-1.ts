// An inventory in format 1 has no contents beside it. They are made once, from whatever can still be rendered.
import type { Inventory } from '../api/inventory.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { sameEntry, targetNamespaceOf } from '../api/set.js';
import { installedObjects } from '../inventory/delta.js';
import { byObjectKey, objectKey, type PlacedObject } from '../inventory/objects.js';
import { stampIn, withStamp } from '../inventory/restart-stamps.js';
import type { InventoryStore } from '../inventory/store.js';
import { withValues } from '../inventory/values.js';
import type { RenderedObject } from '../manifests/job.js';
import type { Revision } from '../revisions/revision.js';
import { resolveScope } from '../workload/context.js';
import type { Engine } from './engine.js';
import type { BindingScope } from './scope.js';

/** Stores the content of the installed objects, if the inventory is in format 1. `frozen` is the cluster's revision. */
export async function migrateInventory(
  engine: Engine,
  scope: BindingScope,
  store: InventoryStore,
  frozen: Revision | Problem | undefined,
): Promise<void> {
  const { inventory, contents } = store;
  if (inventory?.format !== 1 || inventory.strategy !== 'Reconcile' || inventory.released) return;
  const request = { ...scope, inventory, live: { connection: scope.connection, store } };
  // The stored renders go first: they have the generated values, and need no source.
  if (inventory.releases?.some(({ render }) => render))
    contents.offer(await asWritten(scope, inventory, await engine.renderer.renderInstalled(request)));
  const revision = frozen ?? (await engine.revisions.read(scope.set, scope.track));
  if (!isProblem(revision) && (await lacksAny(store))) {
    const { result } = await engine.renderer.render({ ...request, frozen: withInstalledVersions(revision, inventory) });
    if (result && !isProblem(result)) contents.offer(await asWritten(scope, inventory, result.objects));
  }
  for (const { keptValues, ...object } of inventory.objects) {
    const content = keptValues && (await contents.get(objectKey(object), object.hash));
    if (content) contents.put(withValues(content, new Map(Object.entries(keptValues))));
  }
  await store.update((object) => ({ ...object, keptValues: undefined }));
}

async function lacksAny({ inventory, contents }: InventoryStore): Promise<boolean> {
  const found = await Promise.all(
    installedObjects(inventory).map((object) => contents.get(objectKey(object), object.hash)),
  );
  return found.includes(undefined);
}

/** The revision with each add-on at the version that the cluster has, even if that no longer fits its Kubernetes. */
function withInstalledVersions(revision: Revision, { entries }: Inventory): Revision {
  const sources = revision.sources.map((source) => {
    const installed = entries.find((entry) => sameEntry(entry, source.entry))?.version;
    const kept = 'versions' in source && source.versions.find(({ version }) => version === installed);
    return kept ? { ...source, versions: [{ ...kept, kubernetes: undefined }] } : source;
  });
  return { ...revision, sources };
}

/** The objects in their namespaces, with the stamps for `restartOnChange` that they were written with. */
async function asWritten(
  { connection, set }: BindingScope,
  inventory: Inventory,
  rendered: readonly RenderedObject[],
): Promise<PlacedObject[]> {
  const objects = await resolveScope(connection, rendered, targetNamespaceOf(set.spec));
  if (isProblem(objects)) return [];
  const recorded = byObjectKey(inventory.objects);
  return objects.map((object) => {
    const stamp = stampIn(recorded.get(objectKey(object))?.hash);
    return stamp ? withStamp(object, stamp) : object;
  });
}
