import type { Binding } from '../api/binding.js';
import { Annotation } from '../api/names.js';
import type { NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { RecordStore } from '../apply/record-store.js';
import type { Connection } from '../clusters/connection.js';
import type { LinkState } from '../clusters/link.js';
import type { EventRecorder } from '../kube/events.js';
import { isAnnotated, isLive, pauseOf, type PairView } from '../plan/pairing.js';
import type { Outcome } from '../runtime/work-queue.js';
import { clusterFault } from './delivery.js';
import { nameOf } from './fleet.js';

/** How long a cluster that does not answer holds up a deletion. */
const PATIENCE_MS = 10_000;

/** Lets go of a cluster that a set no longer wants. The add-ons stay, and the record is marked released. */
export class Parting {
  constructor(private readonly events: EventRecorder) {}

  /** Resolves to when to come back, or to undefined once the binding may go. */
  async part({ set, cluster }: PairView, binding: Binding, connect: () => LinkState): Promise<Outcome | undefined> {
    if (!set || !isLive(cluster) || pauseOf({ set, cluster, binding })) return undefined;
    if ([set, cluster, binding].some((object) => isAnnotated(object, Annotation.deleteForMove))) return undefined;
    const link = connect();
    if (link.phase === 'connecting') return { next: 'recheck', afterMs: PATIENCE_MS };
    const problem = link.phase === 'down' ? link.problem : await release(link.connection, nameOf(set));
    if (!problem) {
      const message = `Let go of Cluster ${cluster.metadata.name}; its add-ons stay`;
      this.events.record(set, { type: 'Normal', reason: 'Released', message });
      return undefined;
    }
    if (binding.status?.resources === undefined) return undefined;
    const since = binding.metadata.deletionTimestamp ?? set.metadata.deletionTimestamp ?? '';
    if (Date.now() - Date.parse(since) < PATIENCE_MS) return { next: 'retry', maxMs: 1000 };
    const message = `Let go of Cluster ${cluster.metadata.name} without marking its record released; its add-ons stay. ${problem.message}`;
    this.events.record(set, { type: 'Warning', reason: 'ReleaseSkipped', message });
    return undefined;
  }
}

async function release(connection: Connection, set: NamespacedName): Promise<Problem | undefined> {
  try {
    const store = await RecordStore.open(connection.client, set);
    if (isProblem(store)) return store;
    if (store.record) await store.save({ ...store.record, released: true });
    return undefined;
  } catch (error) {
    return clusterFault(error, connection);
  }
}
