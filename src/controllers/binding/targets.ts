import { durationMs } from '../../api/duration.js';
import { sameJson } from '../../api/json.js';
import { fieldManager } from '../../api/names.js';
import { keyOf, type KubeObject, type NamespacedName } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { healthTimeoutOf, type SetSpec } from '../../api/set.js';
import { ClusterState } from '../../apply/cluster-state.js';
import type { ApplyContext } from '../../apply/context.js';
import type { Connection } from '../../clusters/connection.js';
import { FleetNeighbours, neighboursOf, type NeighbourParts } from '../../engine/peer-sets.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { ForeignWriteDetector } from '../../inventory/foreign-writes.js';
import { checkOwner } from '../../inventory/owner-check.js';
import { InventoryStore } from '../../inventory/store.js';
import type { EventRecorder } from '../../kube/events.js';
import type { Dependencies } from '../../runtime/dependencies.js';
import type { FleetCache } from '../cache/fleet-cache.js';
import type { BindingScope } from './scope.js';

export interface VisitParts extends NeighbourParts {
  fleet: FleetCache;
  /** Why a cache of the management cluster may be out of date, if one may. */
  cacheTrouble: () => string | undefined;
  dependencies: Dependencies;
  events: EventRecorder;
}

const CONTENDED_POLL_MS = 5000;

/** The input that changes when a Cluster is gone. */
export function existenceOf(cluster: NamespacedName): string {
  return `cluster/${keyOf(cluster)}`;
}

/** Opens a set's way into a cluster, and keeps what must last from one pass to the next. */
export class Visits {
  private readonly sites = new WeakMap<Connection, ClusterState>();
  private readonly lastSites = new Map<string, ClusterState>();
  private readonly writers = new Map<string, ForeignWriteDetector>();

  constructor(private readonly parts: VisitParts) {}

  /** Events are about `subject`. */
  async open(errand: BindingScope, subject: KubeObject): Promise<ApplyContext | Problem> {
    const { pair, connection, wakeIn } = errand;
    const { fleet, events } = this.parts;
    const site = this.sites.get(connection) ?? new ClusterState(connection);
    this.sites.set(connection, site);
    this.lastSites.set(pairKey(pair), site);
    const onWrite = (): void => errand.changed(neighboursOf(pair.cluster));
    const writers = this.writers.get(pairKey(pair)) ?? new ForeignWriteDetector();
    this.writers.set(pairKey(pair), writers);
    const store = await InventoryStore.open(connection.client, pair.set, onWrite, writers);
    if (isProblem(store)) return store;
    const exists = (owner: NamespacedName): boolean => {
      errand.track(existenceOf(owner));
      return fleet.clusters.get(owner) !== undefined;
    };
    const conflict = await checkOwner(
      connection.client,
      { ...pair, inventory: store.inventory },
      errand.cluster,
      exists,
    );
    if (conflict) {
      site.leave(pair.set);
      return conflict;
    }
    store.noteRead();
    if (writers.isContended) wakeIn(CONTENDED_POLL_MS);
    return {
      set: pair.set,
      manager: fieldManager(pair.set),
      ...termsOf(errand.set.spec),
      keep: errand.binding.status?.keep?.objects,
      connection,
      site,
      memory: site.memoryOf(pair.set),
      store,
      neighbours: new FleetNeighbours(this.parts, errand, () => this.doubt(errand)),
      notify: (notice) => events.record(subject, notice),
      wakeIn,
    };
  }

  /** Ends the pair's watches. False if it has had no visit. */
  close(pair: Pair): boolean {
    this.lastSites.get(pairKey(pair))?.leave(pair.set);
    this.writers.delete(pairKey(pair));
    return this.lastSites.delete(pairKey(pair));
  }

  private async doubt({ pair, set, cluster, superseded }: BindingScope): Promise<string | undefined> {
    const { fleet, cacheTrouble } = this.parts;
    if (cacheTrouble()) return 'the watches on the management cluster work again';
    const fresh = await fleet.freshView(pair);
    const same = sameJson([intentOf(set), intentOf(cluster)], [intentOf(fresh.set), intentOf(fresh.cluster)]);
    return same && fresh.admitted === fleet.view(pair).admitted && !superseded()
      ? undefined
      : 'a newer change has been read';
  }
}

export function termsOf(spec: SetSpec): Pick<ApplyContext, 'ignoreFields' | 'takeOverFrom' | 'healthTimeoutMs'> {
  const { ignoreFields = [], takeOverFrom = [] } = spec;
  return { ignoreFields, takeOverFrom, healthTimeoutMs: durationMs(healthTimeoutOf(spec)) };
}

function intentOf(object: KubeObject | undefined): unknown {
  const { uid, generation, labels, annotations, deletionTimestamp } = object?.metadata ?? {};
  return [uid, generation, labels, annotations, deletionTimestamp];
}
