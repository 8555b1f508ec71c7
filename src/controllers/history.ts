import { clusterOfBinding, type Binding } from '../api/binding.js';
import type { AddonHistory, SetHistory } from '../api/history.js';
import { Annotation, HISTORY_KIND } from '../api/names.js';
import { isLive, keyOf, nameOf, ownerReferenceTo, type KubeObject, type NamespacedName } from '../api/object.js';
import { whyPaused } from '../fleet/pauses.js';
import { fitHistories, historiesIn, mergeHistories } from '../history/merge.js';
import { conflictIfStale } from '../kube/conflicts.js';
import { pathOf } from '../kube/paths.js';
import { onlyStatusChanged, type StoreEvent } from '../kube/store.js';
import { digestOf, sameJson } from '../lib/json.js';
import { KeyedQueue } from '../runtime/keyed-queue.js';
import type { ReconcileResult } from '../runtime/reconcile.js';
import { WorkQueue } from '../runtime/work-queue.js';
import type { ManagerParts } from './context.js';

const CONCURRENCY = 2;

/**
 * Copies the bindings' histories to their Cluster's AddonHistory, which outlives them and moves with the Cluster.
 * Only the metadata of those is cached. It has a digest of what was copied last, so a restart reads none of them.
 */
export class HistoryReconciler {
  readonly queue: WorkQueue<NamespacedName>;
  /** By Cluster: the changes that no binding has any more, until they are stored. */
  private readonly unbound = new Map<string, SetHistory[]>();
  private readonly writes = new KeyedQueue();

  constructor(private readonly options: ManagerParts<'client' | 'fleet' | 'timings' | 'log'>) {
    const { fleet, log } = options;
    const reconcile = (cluster: NamespacedName): Promise<ReconcileResult> =>
      this.writes.add(keyOf(cluster), () => this.reconcile(cluster));
    this.queue = new WorkQueue({ name: 'history', keyOf, reconcile, concurrency: CONCURRENCY, log });
    fleet.bindings.onChange((change) => this.bindingChanged(change));
    fleet.clusters.onChange((change) => {
      if (change.before && !onlyStatusChanged(change)) this.copyLater(nameOf(change.object));
    });
    fleet.histories.onChange(({ object, after }) => {
      if (!after) this.copyLater(nameOf(object));
    });
  }

  /** Stores the history of a binding that is about to go. If that fails it is tried again later, and holds up nothing. */
  async store(cluster: NamespacedName, history: SetHistory): Promise<void> {
    this.remember(cluster, [history]);
    await this.writes.add(keyOf(cluster), () => this.reconcile(cluster)).catch(() => this.queue.add(cluster, 'retry'));
  }

  private bindingChanged({ object, before, after }: StoreEvent<Binding>): void {
    if (sameJson(before?.status?.history, after?.status?.history)) return;
    const cluster = clusterOfBinding(object);
    const isLost = before?.status?.history !== undefined && after?.status?.history === undefined;
    if (!isLost) return this.copyLater(cluster);
    this.remember(cluster, historiesIn([before]));
    this.queue.add(cluster, 'a binding or its status is gone');
  }

  private remember(cluster: NamespacedName, histories: SetHistory[]): void {
    this.unbound.set(keyOf(cluster), mergeHistories([...(this.unbound.get(keyOf(cluster)) ?? []), ...histories]));
  }

  private copyLater(cluster: NamespacedName): void {
    this.queue.addAfter(cluster, 'a history may have changed', this.options.timings.historyDelayMs);
  }

  private async reconcile(name: NamespacedName): Promise<ReconcileResult> {
    const { fleet } = this.options;
    const cluster = fleet.clusters.get(name);
    const unbound = this.unbound.get(keyOf(name));
    if (isLive(cluster) && fleet.worksOn(name)) {
      // `clusterctl move` pauses a Cluster, and must not find a new object in its way.
      if (whyPaused({ cluster })) return {};
      await this.copy(cluster, unbound ?? []);
    }
    if (this.unbound.get(keyOf(name)) === unbound) this.unbound.delete(keyOf(name));
    return {};
  }

  private async copy(cluster: KubeObject, unbound: SetHistory[]): Promise<void> {
    const { client, fleet } = this.options;
    const { namespace, name } = cluster.metadata;
    const bound = mergeHistories(historiesIn(fleet.bindingsOfCluster({ namespace, name })));
    const digest = digestOf(bound);
    const cached = fleet.histories.get({ namespace, name });
    const isCopied = bound.length === 0 || cached?.metadata.annotations?.[Annotation.historyDigest] === digest;
    if (isCopied && unbound.length === 0) return;

    const path = pathOf(HISTORY_KIND, { namespace, name });
    const stored = cached && (await client.get<AddonHistory>(path));
    const sets = fitHistories(mergeHistories([...(stored?.spec.sets ?? []), ...unbound, ...bound]));
    const metadata = {
      annotations: { [Annotation.historyDigest]: digest },
      ownerReferences: [ownerReferenceTo(cluster)],
    };
    const { apiVersion, kind } = HISTORY_KIND;
    const writing = stored
      ? client.patchIfUnchanged<KubeObject>(path, stored, { metadata, spec: { sets } }, { metadata: 'object' })
      : client.request<KubeObject>('POST', pathOf(HISTORY_KIND, { namespace }), {
          body: { apiVersion, kind, metadata: { name, ...metadata }, spec: { sets } },
          metadata: 'object',
        });
    fleet.histories.wrote(stored, await writing.catch(conflictIfStale));
  }
}
