// Reads what a workload cluster has of a chart's release, and checks a stored render against the cluster.
import semver from 'semver';
import { chartKey } from '../../api/chart.js';
import type { Inventory, InventoryRelease, StoredRender } from '../../api/inventory.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { sameEntry } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { objectKey } from '../../inventory/objects.js';
import type { InventoryStore } from '../../inventory/store.js';
import { ignoring } from '../../kube/errors.js';
import { chartInputDigest, type ChartRequest } from '../../manifests/job.js';
import { anyRemains } from '../../workload/finished-jobs.js';
import type { RecordedRelease } from './render-choice.js';
import type { ServerView } from './server-view.js';

/** A workload cluster, as a chart's render reads it. `store` is that of any set on it. */
export interface LiveCluster {
  connection: Connection;
  store: Pick<InventoryStore, 'inventory' | 'isOf' | 'readPeers' | 'renders' | 'contents'>;
}

export async function readInventory({ store }: LiveCluster, set: NamespacedName): Promise<Inventory | undefined> {
  if (store.isOf(set)) return store.inventory;
  return (await store.readPeers()).inventories.find((inventory) => keyOf(inventory.set) === keyOf(set));
}

/**
 * The same release wherever it is recorded but under the requested entry of `own`, as after a rename or where sets share
 * a chart. Such a release counts while its hooks run or any of its objects remains.
 */
export async function findReleasesElsewhere(
  { store, connection }: LiveCluster,
  request: ChartRequest,
  own: Inventory | undefined,
): Promise<RecordedRelease[]> {
  const inventories = [store.inventory, ...(await store.readPeers()).inventories];
  const releases: RecordedRelease[] = [];
  for (const inventory of inventories.filter((candidate) => candidate !== undefined)) {
    const isOwnInventory = own !== undefined && keyOf(own.set) === keyOf(inventory.set);
    for (const release of inventory.releases ?? []) {
      if (isOwnInventory && sameEntry(release.entry, request.entry)) continue;
      if (!isRequestedRelease(release, request) || release.run?.event === 'delete') continue;
      if (await isStillInCluster(connection, inventory, release)) releases.push({ ...release, set: inventory.set });
    }
  }
  return releases;
}

/** A release from before renders were stored is known only by the name of its entry. */
function isRequestedRelease({ render, entry }: InventoryRelease, request: ChartRequest): boolean {
  if (!render) return entry.name === request.entry.name;
  return render.name === request.release && render.namespace === request.namespace;
}

async function isStillInCluster(
  connection: Connection,
  inventory: Inventory,
  release: InventoryRelease,
): Promise<boolean> {
  if (release.run && !inventory.released) return true;
  const keys = new Set(release.objects);
  const objects = inventory.objects.filter((object) => keys.has(objectKey(object)));
  return anyRemains(connection, objects);
}

/** Whether the chart and its values are those that the render was made from. */
export function hasSameInput({ source, chart, input }: StoredRender, request: ChartRequest): boolean {
  return (
    source === chartKey(request.ref) &&
    chart === (request.digest ?? chart) &&
    input === chartInputDigest(chart, request)
  );
}

/**
 * Whether the chart and its values are the same, and so are the Kubernetes version and the APIs that it read. As under
 * Helm, a change to what the chart looked up gives no new render.
 */
export async function isCurrentRender(
  render: StoredRender,
  request: ChartRequest,
  server: ServerView,
): Promise<boolean> {
  if (!hasSameInput(render, request)) return false;
  if (isNewerVersion(server.version, render.kubeVersion)) return false;
  const asked = Object.entries(render.apis ?? {});
  if (asked.length === 0) return true;
  const listed = new Set(await server.discovery.everything());
  for (const [api, wasServed] of asked) {
    // An API that the set itself provides counts as served.
    const hasChanged = request.provided?.includes(api)
      ? !wasServed
      : listed.has(api) !== wasServed && (await confirmsChange(server, api, wasServed));
    if (hasChanged) return false;
  }
  return true;
}

/** Only a newer version is a change: while a control plane is upgraded, old and new API servers answer in turn. */
function isNewerVersion(current: string, recorded: string | undefined): boolean {
  const now = semver.coerce(current);
  const before = semver.coerce(recorded);
  return now !== null && before !== null && semver.gt(now, before);
}

/** A server that has just started lists too little, and an APIService may be down. Asked directly, both answer 503. */
async function confirmsChange({ discovery }: ServerView, api: string, wasServed: boolean): Promise<boolean> {
  const isServed = await discovery.serves(api).catch(ignoring(503));
  return isServed === !wasServed;
}
