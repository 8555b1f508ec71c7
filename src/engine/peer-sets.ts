import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import type { Inventory } from '../api/inventory.js';
import { targetNamespaceOf } from '../api/set.js';
import type { Neighbours, Wish } from '../apply/context.js';
import { pairingOf } from '../fleet/pairing.js';
import { asOf, type Assignments } from '../rollout/assignments.js';
import type { ClusterRenderer } from './cluster-renderer.js';
import type { BindingScope } from '../controllers/binding/scope.js';
import type { FleetIndex, Pair } from '../fleet/fleet-index.js';

/** The input that changes with any binding or inventory of a cluster. */
export function neighboursOf(cluster: NamespacedName): string {
  return `neighbours/${keyOf(cluster)}`;
}

export interface NeighbourParts {
  fleet: FleetIndex;
  renderer: ClusterRenderer;
  assignments: Pick<Assignments, 'of'>;
}

const UNTOLD: Problem = { reason: 'Progressing', message: '' };

/** The other sets on an errand's cluster. */
export class FleetNeighbours implements Neighbours {
  constructor(
    private readonly parts: NeighbourParts,
    private readonly errand: BindingScope,
    readonly doubt: Neighbours['doubt'],
  ) {}

  follow(): void {
    this.errand.track(neighboursOf(this.errand.pair.cluster));
  }

  /** A set that this controller cannot see, or may not serve there, may be another controller's. So it counts. */
  wantsCluster({ set, cluster = this.errand.pair.cluster }: Inventory): boolean {
    const { fleet } = this.parts;
    if (!fleet.covers(set) || (!fleet.reaches(set, cluster.namespace) && fleet.sets.get(set))) return true;
    return this.isWanted({ set, cluster: this.errand.pair.cluster }) || this.isWanted({ set, cluster });
  }

  async wishes(inventories: readonly Inventory[]): Promise<Wish[] | (Problem & { set: NamespacedName })> {
    const { fleet, renderer, assignments } = this.parts;
    const wishes: Wish[] = [];
    for (const pair of fleet.pairsOfCluster(this.errand.cluster)) {
      const view = fleet.view(pair);
      const { wanted, active: binding } = pairingOf(view);
      const { set } = view;
      if (!set || !wanted || keyOf(pair.set) === keyOf(this.errand.pair.set)) continue;
      const inventory = inventories.find((candidate) => keyOf(candidate.set) === keyOf(pair.set));
      const request = { ...this.errand, set, binding, inventory, superseded: () => false };
      const assigned = (await assignments.of(request)) ?? { frozen: UNTOLD };
      // A set in a rollout wants both what the cluster is to have now and what is on its way.
      for (const one of assigned.frozen && assigned.frozen !== assigned.waiting ? [assigned, {}] : [{}]) {
        const { result = UNTOLD } = await renderer.render({ ...request, ...one });
        if (isProblem(result)) return { set: pair.set, ...result };
        wishes.push({
          set: pair.set,
          targetNamespace: targetNamespaceOf(asOf(set, one).spec),
          objects: result.objects,
        });
      }
    }
    return wishes;
  }

  private isWanted(pair: Pair): boolean {
    const { wanted, retained } = pairingOf(this.parts.fleet.view(pair));
    return wanted || retained !== undefined;
  }
}
