import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { hasFinalizer } from '../../api/names.js';
import { keyOf, nameOf, type NamespacedName } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { targetNamespaceOf } from '../../api/set.js';
import type { LiveCluster } from '../../charts/release/installed.js';
import { isWanted, staysOnCluster, whyRetained } from '../../fleet/pairing.js';
import { sharedRoles } from '../../fleet/role-clashes.js';
import { currentRoles, rolesOf } from '../../fleet/roles.js';
import { wellKnownRole } from '../../fleet/well-known-providers.js';
import { droppedObjects } from '../../inventory/delta.js';
import type { AddonRoles } from '../../revisions/revision.js';
import { asOf } from '../../rollout/assignments.js';
import { resolveScope } from '../../workload/context.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import { checkBuilds } from './lagging-builds.js';
import type { PruneWait, WantedByPeer } from './plan.js';

const NOT_KNOWN_YET = newProblem('Progressing', '');

/**
 * Where another set stands on the cluster. `retained`: it is no longer selected, and its uninstall may not start yet.
 * `leaving`: its binding is being finalized.
 */
export type PeerStanding = 'bound' | 'retained' | 'leaving' | 'gone';

/** What the management cluster says of the other sets on one cluster. */
export class PeerSets {
  /** The `versionsOfPeers` that `desiredObjects` went by. */
  private considered: Set<string> | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly scope: BindingScope,
  ) {}

  /** A set that this controller cannot see, or may not serve there, may be another controller's, so it counts as bound. */
  isBound({ set, cluster = this.scope.pair.cluster }: Inventory): boolean {
    const { fleet } = this.engine;
    if (!fleet.covers(set) || (!fleet.reaches(set, cluster.namespace) && fleet.sets.get(set))) return true;
    return [this.scope.pair.cluster, cluster].some((name) => staysOnCluster(fleet.pairing({ set, cluster: name })));
  }

  standingOf(inventory: Inventory): PeerStanding {
    if (inventory.released) return 'gone';
    const view = this.engine.fleet.view({ set: inventory.set, cluster: this.scope.pair.cluster });
    if (whyRetained(this.engine.fleet.pairingOf(view))) return 'retained';
    if (this.isBound(inventory)) return 'bound';
    return view.bindings.some(hasFinalizer) ? 'leaving' : 'gone';
  }

  /** Whether the set is known to delete nothing when it leaves a cluster. */
  leavesObjects(name: NamespacedName): boolean {
    const set = this.engine.fleet.sets.get(name);
    return set !== undefined && set.spec.deletionPolicy !== 'Delete';
  }

  /** The set counts beside its inventory, since it may have got its roles after it left the cluster. */
  rolesOf({ set: name, provides = [], objects }: Inventory): string[] {
    const set = this.engine.fleet.sets.get(name);
    return [...provides, ...(set ? rolesOf(set) : []), ...objects.flatMap((object) => wellKnownRole(object) ?? [])];
  }

  setsWithAny(roles: readonly string[]): NamespacedName[] {
    const sets = this.engine.fleet.sets.all();
    return sets.filter((set) => rolesOf(set).some((role) => roles.includes(role))).map(nameOf);
  }

  /** The roles of which the Cluster asks for several providers. */
  sharedRoles(): string[] {
    return sharedRoles(this.scope.cluster);
  }

  /** This set's roles and those in `recorded`, less those that the Cluster shares, and the add-ons that bring them. */
  async exclusiveRoles(recorded: readonly string[] = []): Promise<{ roles: string[]; addons: AddonRoles[] }> {
    const { set, track } = this.scope;
    const addons = await this.engine.revisions.addonRoles(set, track);
    const roles = new Set([...currentRoles(set, addons), ...recorded]);
    return { roles: [...roles].filter((role) => !this.sharedRoles().includes(role)), addons };
  }

  /** Why the set, the Cluster or the other sets that this reconcile has read may be out of date, if they may. */
  async checkStale(): Promise<string | undefined> {
    const { pair, set, cluster, superseded } = this.scope;
    const stale = await this.engine.fleet.checkStale(pair, set, cluster);
    // A set that has left meanwhile wants nothing more, so it cannot make a delete wrong.
    const hasNewPeer = this.versionsOfPeers().some((version) => this.considered?.has(version) === false);
    return stale ?? (hasNewPeer || superseded() ? 'an input has changed' : undefined);
  }

  /** A text for each set on the cluster, which changes with its spec and with its binding's. */
  private versionsOfPeers(): string[] {
    const { fleet } = this.engine;
    return fleet.pairsOfCluster(this.scope.cluster).flatMap((pair) => {
      const view = fleet.view(pair);
      const pairing = fleet.pairingOf(view);
      const versions = [view.set, pairing.active].map((one) => [one?.metadata.uid, one?.metadata.generation]);
      return staysOnCluster(pairing) ? [isWanted(pairing), ...versions].join() : [];
    });
  }

  /** Why the objects may have moved to a folder whose build is behind, if they may. `desiredObjects` asks this too. */
  checkCommits(dropped: readonly InventoryObject[] = []): Promise<PruneWait | undefined> {
    return checkBuilds(this.engine, this.scope, dropped);
  }

  /** What the other sets render, written yet or not. One that lags or cannot be rendered may want anything: a hold. */
  async desiredObjects(live: LiveCluster): Promise<WantedByPeer[] | PruneWait> {
    // In a teardown no set takes anything over, so the claims in the inventories say all.
    if (this.scope.cluster.metadata.deletionTimestamp) return [];
    this.considered = new Set(this.versionsOfPeers());
    const lagging = await this.checkCommits(droppedObjects(live.store.inventory));
    if (lagging) return lagging;
    const { fleet, renderer, assignments } = this.engine;
    const wanted: WantedByPeer[] = [];
    let inventories: readonly Inventory[] | undefined;
    for (const pair of fleet.pairsOfCluster(this.scope.cluster)) {
      const view = fleet.view(pair);
      const pairing = fleet.pairingOf(view);
      const binding = pairing.active;
      const { set } = view;
      if (!set || !isWanted(pairing) || keyOf(pair.set) === keyOf(this.scope.pair.set)) continue;
      inventories ??= (await live.store.readPeers()).inventories;
      const inventory = inventories.find((candidate) => keyOf(candidate.set) === keyOf(pair.set));
      const request = { ...this.scope, set, binding, inventory, live, superseded: () => false };
      const assigned = (await assignments.of(request)) ?? { frozen: NOT_KNOWN_YET };
      // A set in a rollout wants both the cluster's present revision and the one that is on its way.
      for (const one of assigned.frozen && assigned.frozen !== assigned.waiting ? [assigned, {}] : [{}]) {
        const { result = NOT_KNOWN_YET } = await renderer.render({ ...request, ...one });
        const namespace = targetNamespaceOf(asOf(set, one).spec);
        const objects = isProblem(result) ? result : await resolveScope(request.connection, result.objects, namespace);
        if (isProblem(objects)) return heldBy(pair.set, objects);
        // An object whose kind is not served at the moment may be meant for the target namespace.
        const unscoped = objects.filter((object) => object.plural === undefined && object.namespace === undefined);
        for (const object of [...objects, ...unscoped.map((other) => ({ ...other, namespace }))])
          wanted.push({ set: keyOf(pair.set), object });
      }
    }
    return wanted;
  }
}

/** The other set's message is left out, since that set may be another tenant's. */
function heldBy(set: NamespacedName, { reason }: Problem): PruneWait {
  const message = `Nothing is deleted while ClusterResourceSet ${keyOf(set)} has ${reason}, since it may want the objects. Its binding says what to correct`;
  return newProblem('PruneHeld', message);
}
