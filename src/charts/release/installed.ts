import semver from 'semver';
import { chartKey } from '../../api/chart.js';
import type { Inventory, InventoryRelease, StoredRender } from '../../api/inventory.js';
import { API_VERSION_PATTERN, keyOf, type NamespacedName } from '../../api/object.js';
import { newProblem, type Problem } from '../../api/reasons.js';
import { sameEntry } from '../../api/set.js';
import { Connection } from '../../clusters/connection.js';
import { objectKey } from '../../inventory/objects.js';
import { InventoryStore } from '../../inventory/store.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import type { JsonObject } from '../../lib/json.js';
import { inputOf, type ChartRequest } from '../../manifests/job.js';
import { anyRemains } from '../../workload/finished-jobs.js';
import { catchRefusal } from '../../workload/refusals.js';

/** A workload cluster, as a chart's render reads it. `store` is that of any set on it. */
export interface LiveCluster {
  connection: Connection;
  store: Pick<InventoryStore, 'inventory' | 'readPeers' | 'renders'>;
}

/** A release in one set's inventory. */
export interface RecordedRelease extends InventoryRelease {
  set: NamespacedName;
}

export async function inventoryOn({ store }: LiveCluster, set: NamespacedName): Promise<Inventory | undefined> {
  const isTheSets = (one: Inventory): boolean => keyOf(one.set) === keyOf(set);
  return store.inventory && isTheSets(store.inventory)
    ? store.inventory
    : (await store.readPeers()).inventories.find(isTheSets);
}

/**
 * The same release in the inventories other than `own`, as after a rename or where sets share a chart. It counts while
 * its hooks run or any of its objects remains.
 */
export async function releasesElsewhere(
  { store, connection }: LiveCluster,
  request: ChartRequest,
  own: Inventory | undefined,
): Promise<RecordedRelease[]> {
  const found: RecordedRelease[] = [];
  for (const inventory of [store.inventory ?? [], (await store.readPeers()).inventories].flat()) {
    for (const release of inventory.releases ?? []) {
      const { render, entry, run, objects } = release;
      const isOwn = own && keyOf(own.set) === keyOf(inventory.set) && sameEntry(entry, request.entry);
      const isSame = render
        ? render.name === request.release && render.namespace === request.namespace
        : entry.name === request.entry.name;
      if (isOwn || !isSame || run?.event === 'delete') continue;
      const keys = new Set(objects);
      const recorded = inventory.objects.filter((object) => keys.has(objectKey(object)));
      if ((run && !inventory.released) || (await anyRemains(connection, recorded)))
        found.push({ ...release, set: inventory.set });
    }
  }
  return found;
}

/** Whether the chart and its values are those that the render was made from. */
export function hasSameInput({ source, chart, input }: StoredRender, request: ChartRequest): boolean {
  return source === chartKey(request.ref) && chart === (request.digest ?? chart) && input === inputOf(chart, request);
}

/** Whether rendering again would be an upgrade with nothing new: the chart, the values and what it read of the cluster are the same. */
export async function isCurrentRender(
  render: StoredRender,
  request: ChartRequest,
  connection: Connection,
): Promise<boolean> {
  if (!hasSameInput(render, request)) return false;
  const { kubeVersion, apis = {} } = render;
  // While a control plane is upgraded, old and new API servers answer in turn.
  const [before, now] = [semver.coerce(kubeVersion), semver.coerce(connection.version)];
  if (before && now && semver.gt(now, before)) return false;
  const asked = Object.entries(apis);
  const served = new Set(asked.length > 0 ? await connection.discovery.everything() : []);
  for (const [api, wasServed] of asked) {
    if (request.provided?.includes(api)) {
      if (wasServed) continue;
      return false;
    }
    // A server that has just started lists too little, and an APIService may be down. Asked directly, both answer 503.
    if (served.has(api) !== wasServed && (await connection.discovery.serves(api).catch(ignoring(503))) === !wasServed)
      return false;
  }
  return true;
}

/** Answers a chart's `lookup` as Helm would, with a GET and nothing else. No message names what was asked for. */
export async function lookUp(
  { client, discovery }: Connection,
  args: string[],
): Promise<{ found: JsonObject } | Problem> {
  const [apiVersion = '', kind = '', namespace = '', name = ''] = args;
  const isSegment = (text: string): boolean => /^(?!\.\.?$)[^/%]*$/.test(text);
  if (args.length !== 4 || !API_VERSION_PATTERN.test(apiVersion) || !isSegment(namespace) || !isSegment(name))
    return newProblem(
      'RenderFailed',
      'lookup takes an apiVersion, a kind, a namespace and a name, and one of them is not valid',
    );
  try {
    const served = await discovery.find(apiVersion, kind);
    if (!served) return { found: {} };
    const where = { namespace: (served.namespaced && namespace) || undefined, name: name || undefined };
    const path = pathOf({ apiVersion, plural: served.plural }, where);
    if (name) return { found: served.namespaced && !namespace ? {} : ((await client.get<JsonObject>(path)) ?? {}) };
    const items = (await client.list<JsonObject>(path)).items.map((item) => ({ ...item, apiVersion, kind }));
    return { found: { apiVersion, kind: `${kind}List`, metadata: {}, items } };
  } catch (error) {
    const { code } = catchRefusal(error);
    const message = `the cluster answers the chart's lookup with the status ${code}`;
    return code === 404 ? { found: {} } : { ...newProblem('RenderFailed', message), retry: 'backoff' };
  }
}
