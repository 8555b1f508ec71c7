import { sameJson } from '../api/json.js';
import { keyOf, type KubeObject, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { InstallRecord } from '../api/record.js';
import { targetNamespaceOf } from '../api/set.js';
import type { Neighbours, Wish } from '../apply/visit.js';
import { pairingOf } from '../plan/pairing.js';
import type { ClusterRenderer } from './cluster-renderer.js';
import { managementFault, type Errand } from './errand.js';
import type { Fleet, Pair } from './fleet.js';

/** The input that changes with any binding or record of a cluster. */
export function neighboursOf(cluster: NamespacedName): string {
  return `neighbours/${keyOf(cluster)}`;
}

export interface NeighbourParts {
  fleet: Fleet;
  renderer: ClusterRenderer;
  /** Why a cache of the management cluster may be out of date, if one may. */
  cacheTrouble: () => string | undefined;
}

/** The other sets on an errand's cluster. */
export class FleetNeighbours implements Neighbours {
  constructor(
    private readonly parts: NeighbourParts,
    private readonly errand: Errand,
  ) {}

  follow(): void {
    this.errand.track(neighboursOf(this.errand.pair.cluster));
  }

  /** A set that this controller cannot see, or may not serve there, may be another controller's. So it counts. */
  wantsCluster({ set, cluster = this.errand.pair.cluster }: InstallRecord): boolean {
    const { fleet } = this.parts;
    if (!fleet.covers(set) || (!fleet.reaches(set, cluster.namespace) && fleet.sets.get(set))) return true;
    return this.isWanted({ set, cluster: this.errand.pair.cluster }) || this.isWanted({ set, cluster });
  }

  async wishes(records: readonly InstallRecord[]): Promise<Wish[] | (Problem & { set: NamespacedName })> {
    const { fleet, renderer } = this.parts;
    const wishes: Wish[] = [];
    for (const pair of fleet.pairsOfCluster(this.errand.cluster)) {
      const view = fleet.view(pair);
      const { wanted, active: binding } = pairingOf(view);
      const { set } = view;
      if (!set || !wanted || keyOf(pair.set) === keyOf(this.errand.pair.set)) continue;
      const record = records.find((candidate) => keyOf(candidate.set) === keyOf(pair.set));
      const { result } = await renderer.render({ ...this.errand, set, binding, record, superseded: () => false });
      if (!result || isProblem(result)) return { set: pair.set, reason: 'Progressing', message: '', ...result };
      wishes.push({ set: pair.set, targetNamespace: targetNamespaceOf(set.spec), objects: result.objects });
    }
    return wishes;
  }

  async doubt(): Promise<string | undefined> {
    const { pair, set, cluster, superseded } = this.errand;
    if (this.parts.cacheTrouble()) return 'the watches on the management cluster work again';
    const fresh = await this.parts.fleet.freshView(pair).catch(managementFault);
    const same = sameJson([intentOf(set), intentOf(cluster)], [intentOf(fresh.set), intentOf(fresh.cluster)]);
    return same && fresh.admitted === this.parts.fleet.view(pair).admitted && !superseded()
      ? undefined
      : 'a newer change has been read';
  }

  private isWanted(pair: Pair): boolean {
    return pairingOf(this.parts.fleet.view(pair)).wanted;
  }
}

function intentOf(object: KubeObject | undefined): unknown {
  const { uid, generation, labels, annotations, deletionTimestamp } = object?.metadata ?? {};
  return [uid, generation, labels, annotations, deletionTimestamp];
}
