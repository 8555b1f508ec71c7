// Finds and releases lifecycle holds on Cluster API's objects. It needs no controller.
import { clusterOfBinding, type Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { findCondition } from '../../api/conditions.js';
import type { Condition } from '../../api/fields.js';
import { holdKindOf } from '../../api/lifecycle.js';
import { BINDING_KIND, Label } from '../../api/names.js';
import { keyOf, nameOf, type KubeObject, type NamespacedName } from '../../api/object.js';
import type { KubeClient } from '../../kube/client.js';
import { retryOnConflict } from '../../kube/conflicts.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf, type ResourceType } from '../../kube/paths.js';
import { WORKER_KINDS } from '../../lifecycle/holds.js';
import { clusterApiTypeOf, clusterTypeOf } from '../../sources/data/provider-objects.js';

/** An object with holds on it. */
export interface HeldObject extends NamespacedName {
  kind: string;
  type: ResourceType;
  /** Its annotations and finalizers that are holds. */
  keys: string[];
}

export interface ClusterHold extends NamespacedName {
  hold: 'upgrade' | 'teardown';
  /** Absent if it is gone, and has left held workers behind. */
  cluster?: Cluster;
  /** In the order in which to release them. */
  objects: HeldObject[];
  /** What the bindings last said of the hold, by the name of the set. */
  reports: { set: string; condition: Condition }[];
}

/** `counts` chooses among the holds of controllers with different watch filters. */
export async function findHolds(
  client: KubeClient,
  namespace: string | undefined,
  counts: (key: string) => boolean,
): Promise<{ clusters: Cluster[]; holds: ClusterHold[] }> {
  const list = async <T>(type: ResourceType, metadata?: 'list'): Promise<T[]> =>
    (await client.list<T>(pathOf(type, { namespace }), { metadata })).items;
  const clusterType = await clusterTypeOf(client);
  const [clusters, bindings = []] = await Promise.all([
    list<Cluster>(clusterType),
    list<Binding>(BINDING_KIND).catch(ignoring(403, 404)),
  ]);
  const holds = new Map<string, ClusterHold>();
  const add = (owner: NamespacedName, kind: string, type: ResourceType, object: KubeObject): void => {
    const { annotations = {}, finalizers = [] } = object.metadata;
    for (const hold of ['upgrade', 'teardown'] as const) {
      const keys = [...Object.keys(annotations), ...finalizers].filter(
        (key) => holdKindOf(key) && counts(key) && (holdKindOf(key) === 'upgrade') === (hold === 'upgrade'),
      );
      if (keys.length === 0) continue;
      const found = holds.get(`${keyOf(owner)} ${hold}`) ?? { ...owner, hold, objects: [], reports: [] };
      holds.set(`${keyOf(owner)} ${hold}`, found);
      found.objects.push({ ...nameOf(object), kind, type, keys });
      if (kind === 'Cluster') found.cluster = object;
    }
  };
  for (const { kind } of WORKER_KINDS) {
    const type = await clusterApiTypeOf(client, kind);
    for (const worker of type ? await list<KubeObject>(type, 'list') : []) {
      const { namespace: own, labels } = worker.metadata;
      if (type) add({ namespace: own, name: labels?.[Label.clusterName] ?? '' }, kind, type, worker);
    }
  }
  for (const cluster of clusters) {
    add(nameOf(cluster), 'Cluster', clusterType, cluster);
    const unmarked = holds.get(`${keyOf(cluster.metadata)} teardown`);
    if (unmarked) unmarked.cluster = cluster;
  }
  for (const binding of bindings) {
    for (const [hold, type] of Object.entries({ upgrade: 'UpgradeHold', teardown: 'TeardownHold' })) {
      const condition = findCondition(binding.status?.conditions, type);
      if (condition)
        holds
          .get(`${keyOf(clusterOfBinding(binding))} ${hold}`)
          ?.reports.push({ set: binding.spec.setName, condition });
    }
  }
  const sorted = [...holds].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }));
  return { clusters, holds: sorted.map(([, hold]) => hold) };
}

/** Takes the holds off one object. `more` are annotations to set in the same write. */
export function releaseObject(client: KubeClient, held: HeldObject, more: Record<string, string> = {}): Promise<void> {
  const { keys } = held;
  const path = pathOf(held.type, held);
  return retryOnConflict(async () => {
    const object = await client.get<KubeObject>(path, { metadata: 'object' });
    if (!object) return;
    const annotations = { ...Object.fromEntries(keys.map((key) => [key, null])), ...more };
    const finalizers = object.metadata.finalizers?.filter((name) => !keys.includes(name));
    await client.patchIfUnchanged(path, object, { metadata: { annotations, finalizers } }).catch(ignoring(404));
  });
}
