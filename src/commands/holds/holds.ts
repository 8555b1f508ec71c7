// Finds and lifts lifecycle holds on Cluster API's objects, without a running controller.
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
import { discoverClusterApiType, discoverClusterType } from '../../sources/data/provider-objects.js';

/** An object with holds on it. */
export interface HeldObject extends NamespacedName {
  kind: string;
  type: ResourceType;
  /** The object's annotations and finalizers that are holds. */
  keys: string[];
}

export interface ClusterHold extends NamespacedName {
  hold: 'upgrade' | 'teardown';
  /** Undefined if the Cluster is gone, and has left held workers behind. */
  cluster?: Cluster;
  /** The held objects, in the order in which to lift their holds: the workers, then the Cluster. */
  objects: HeldObject[];
  /** What the bindings last said of the hold, by the name of the set. */
  reports: { set: string; condition: Condition }[];
  /** Why a set's new revision waits for the upgrade, if one does. */
  waitingRevision?: string;
}

const HOLD_CONDITIONS = [
  ['upgrade', 'UpgradeHold'],
  ['teardown', 'TeardownHold'],
] as const;

/** `isCounted` chooses among the holds of controllers with different watch filters. */
export async function findHolds(
  client: KubeClient,
  namespace: string | undefined,
  isCounted: (key: string) => boolean,
): Promise<{ clusters: Cluster[]; holds: ClusterHold[] }> {
  const list = async <T>(type: ResourceType, metadata?: 'list'): Promise<T[]> =>
    (await client.list<T>(pathOf(type, { namespace }), { metadata })).items;
  const clusterType = await discoverClusterType(client);
  const [clusters, bindings = []] = await Promise.all([
    list<Cluster>(clusterType),
    list<Binding>(BINDING_KIND).catch(ignoring(403, 404)),
  ]);
  const collector = new HoldCollector(isCounted);
  for (const { kind } of WORKER_KINDS) {
    const type = await discoverClusterApiType(client, kind);
    if (!type) continue;
    for (const worker of await list<KubeObject>(type, 'list')) collector.addWorker(worker, kind, type);
  }
  for (const cluster of clusters) collector.addCluster(cluster, clusterType);
  const clustersByKey = new Map(clusters.map((cluster) => [keyOf(cluster.metadata), cluster]));
  for (const binding of bindings) {
    const cluster = clustersByKey.get(keyOf(clusterOfBinding(binding)));
    if (cluster) collector.addWaitingRevision(binding, cluster, clusterType);
  }
  for (const binding of bindings) collector.addReports(binding);
  return { clusters, holds: collector.sorted() };
}

/** Gathers the held objects into one upgrade hold and one teardown hold for each Cluster. */
class HoldCollector {
  private readonly holds = new Map<string, ClusterHold>();

  constructor(private readonly isCounted: (key: string) => boolean) {}

  addWorker(worker: KubeObject, kind: string, type: ResourceType): void {
    const { namespace, labels } = worker.metadata;
    this.addObject({ namespace, name: labels?.[Label.clusterName] ?? '' }, worker, kind, type);
  }

  addCluster(cluster: Cluster, type: ResourceType): void {
    for (const hold of this.addObject(nameOf(cluster), cluster, 'Cluster', type)) hold.cluster = cluster;
    // A teardown hold may be on the workers alone.
    const teardown = this.holds.get(holdId(cluster.metadata, 'teardown'));
    if (teardown) teardown.cluster = cluster;
  }

  /** A revision waits for an upgrade under way even on a Cluster that has no ClusterClass, and so has no annotation. */
  addWaitingRevision({ status }: Binding, cluster: Cluster, type: ResourceType): void {
    const applied = findCondition(status?.conditions, 'Applied');
    if (applied?.reason !== 'WaitingForUpgrade') return;
    const name = nameOf(cluster);
    const objects = [{ ...name, kind: 'Cluster', type, keys: [] }];
    const hold = this.holds.get(holdId(name, 'upgrade')) ?? { ...name, hold: 'upgrade', cluster, objects, reports: [] };
    this.holds.set(holdId(name, 'upgrade'), { ...hold, waitingRevision: applied.message });
  }

  addReports(binding: Binding): void {
    for (const [hold, conditionType] of HOLD_CONDITIONS) {
      const condition = findCondition(binding.status?.conditions, conditionType);
      if (!condition) continue;
      this.holds.get(holdId(clusterOfBinding(binding), hold))?.reports.push({ set: binding.spec.setName, condition });
    }
  }

  sorted(): ClusterHold[] {
    return [...this.holds].sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true })).map(([, hold]) => hold);
  }

  /** Returns the holds that the object is a part of. */
  private addObject(owner: NamespacedName, object: KubeObject, kind: string, type: ResourceType): ClusterHold[] {
    const { annotations = {}, finalizers = [] } = object.metadata;
    const holdKeys = [...Object.keys(annotations), ...finalizers].filter(
      (key) => holdKindOf(key) && this.isCounted(key),
    );
    const joined: ClusterHold[] = [];
    for (const [hold] of HOLD_CONDITIONS) {
      const keys = holdKeys.filter((key) => hold === (holdKindOf(key) === 'upgrade' ? 'upgrade' : 'teardown'));
      if (keys.length === 0) continue;
      const clusterHold = this.holds.get(holdId(owner, hold)) ?? { ...owner, hold, objects: [], reports: [] };
      this.holds.set(holdId(owner, hold), clusterHold);
      clusterHold.objects.push({ ...nameOf(object), kind, type, keys });
      joined.push(clusterHold);
    }
    return joined;
  }
}

function holdId(cluster: NamespacedName, hold: ClusterHold['hold']): string {
  return `${keyOf(cluster)} ${hold}`;
}

/** Takes the holds off one object. `more` are annotations to set in the same write. */
export function liftHolds(client: KubeClient, held: HeldObject, more: Record<string, string> = {}): Promise<void> {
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
