import { durationMs } from '../api/duration.js';
import { sameJson } from '../api/json.js';
import { fieldManager } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { healthTimeoutOf, type SetSpec } from '../api/set.js';
import { RecordStore } from '../apply/record-store.js';
import { Site } from '../apply/site.js';
import type { Visit } from '../apply/visit.js';
import type { Connection } from '../clusters/connection.js';
import type { EventRecorder } from '../kube/events.js';
import type { Dependencies } from '../runtime/dependencies.js';
import { managementFault, type Errand } from './errand.js';
import { pairKey, type Pair } from './fleet-index.js';
import type { Fleet } from './fleet.js';
import { FleetNeighbours, neighboursOf, type NeighbourParts } from './neighbours.js';

export interface VisitParts extends NeighbourParts {
  fleet: Fleet;
  /** Why a cache of the management cluster may be out of date, if one may. */
  cacheTrouble: () => string | undefined;
  dependencies: Dependencies;
  events: EventRecorder;
}

/** Opens a set's way into a cluster, and keeps what must last from one pass to the next. */
export class Visits {
  private readonly sites = new WeakMap<Connection, Site>();
  private readonly lastSites = new Map<string, Site>();

  constructor(private readonly parts: VisitParts) {}

  /** Events are about `subject`. */
  async open(errand: Errand, subject: KubeObject): Promise<Visit | Problem> {
    const { pair, connection, wakeIn } = errand;
    const { dependencies, events } = this.parts;
    const site = this.sites.get(connection) ?? new Site(connection);
    this.sites.set(connection, site);
    this.lastSites.set(pairKey(pair), site);
    const onWrite = (): void => dependencies.changed(neighboursOf(pair.cluster), pairKey(pair));
    const store = await RecordStore.open(connection.client, pair.set, onWrite);
    if (isProblem(store)) return store;
    return {
      set: pair.set,
      manager: fieldManager(pair.set),
      ...termsOf(errand.set.spec),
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
    return this.lastSites.delete(pairKey(pair));
  }

  private async doubt({ pair, set, cluster, superseded }: Errand): Promise<string | undefined> {
    const { fleet, cacheTrouble } = this.parts;
    if (cacheTrouble()) return 'the watches on the management cluster work again';
    const fresh = await fleet.freshView(pair).catch(managementFault);
    const same = sameJson([intentOf(set), intentOf(cluster)], [intentOf(fresh.set), intentOf(fresh.cluster)]);
    return same && fresh.admitted === fleet.view(pair).admitted && !superseded()
      ? undefined
      : 'a newer change has been read';
  }
}

export function termsOf(spec: SetSpec): Pick<Visit, 'ignoreFields' | 'healthTimeoutMs'> {
  return { ignoreFields: spec.ignoreFields ?? [], healthTimeoutMs: durationMs(healthTimeoutOf(spec)) };
}

function intentOf(object: KubeObject | undefined): unknown {
  const { uid, generation, labels, annotations, deletionTimestamp } = object?.metadata ?? {};
  return [uid, generation, labels, annotations, deletionTimestamp];
}
