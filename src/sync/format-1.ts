// Migrates an inventory from format 1, which does not store the content of its objects. That content is made once, from
// whatever can still be rendered.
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
import { placeOnCluster } from '../workload/context.js';
import type { Engine } from './engine.js';
import type { BindingScope } from './scope.js';

/** Stores the content of the installed objects, if the inventory is in format 1. `frozen` is the cluster's revision. */
export async function migrateInventory(
  engine: Engine,
  scope: BindingScope,
  store: InventoryStore,
  frozen: Revision | Problem | undefined,
): Promise<void> {
  const { inventory } = store;
  if (inventory?.format !== 1 || inventory.strategy !== 'Reconcile' || inventory.released) return;
  const request = { ...scope, inventory, live: { connection: scope.connection, store } };

  // The stored renders go first: they have the generated values, and need no source.
  if (inventory.releases?.some(({ render }) => render)) {
    const rendered = await engine.renderer.renderInstalled(request);
    store.contents.offer(await asWritten(scope, inventory, rendered));
  }

  const revision = frozen ?? (await engine.revisions.read(scope.set, scope.track));
  if (!isProblem(revision) && (await lacksAnyContent(store))) {
    const { result } = await engine.renderer.render({ ...request, frozen: withInstalledVersions(revision, inventory) });
    if (result && !isProblem(result)) store.contents.offer(await asWritten(scope, inventory, result.objects));
  }

  await moveValuesToContents(store, inventory);
}

async function lacksAnyContent({ inventory, contents }: InventoryStore): Promise<boolean> {
  const stored = await Promise.all(
    installedObjects(inventory).map((object) => contents.get(objectKey(object), object.hash)),
  );
  return stored.includes(undefined);
}

/** Format 1 has the generated values that `ignoreFields` preserved in `keptValues`. They now belong in the content. */
async function moveValuesToContents(store: InventoryStore, { objects }: Inventory): Promise<void> {
  for (const object of objects) {
    if (!object.keptValues) continue;
    const content = await store.contents.get(objectKey(object), object.hash);
    if (content) store.contents.put(withValues(content, new Map(Object.entries(object.keptValues))));
  }
  await store.update((object) => ({ ...object, keptValues: undefined }));
}

/** The revision with each add-on at the version that the cluster has, even if that no longer fits its Kubernetes. */
function withInstalledVersions(revision: Revision, { entries }: Inventory): Revision {
  const sources = revision.sources.map((source) => {
    if (!('versions' in source)) return source;
    const installedVersion = entries.find((entry) => sameEntry(entry, source.entry))?.version;
    const installed = source.versions.find(({ version }) => version === installedVersion);
    return installed ? { ...source, versions: [{ ...installed, kubernetes: undefined }] } : source;
  });
  return { ...revision, sources };
}

/** The objects in their namespaces, with the stamps for `restartOnChange` that they were written with. */
async function asWritten(
  { connection, set }: BindingScope,
  inventory: Inventory,
  rendered: readonly RenderedObject[],
): Promise<PlacedObject[]> {
  const objects = await placeOnCluster(connection, rendered, targetNamespaceOf(set.spec));
  if (isProblem(objects)) return [];
  const recorded = byObjectKey(inventory.objects);
  return objects.map((object) => {
    const stamp = stampIn(recorded.get(objectKey(object))?.hash);
    return stamp ? withStamp(object, stamp) : object;
  });
}
