import type { Binding } from '../../api/binding.js';
import type { Inventory, InventoryObject } from '../../api/inventory.js';
import { hasFinalizer } from '../../api/names.js';
import { keyOf, nameOf, type KubeObject, type NamespacedName } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { targetNamespaceOf, type ResourceSet } from '../../api/set.js';
import type { LiveCluster } from '../../charts/release/installed.js';
import type { Pair } from '../../fleet/fleet-index.js';
import { isWanted, staysOnCluster, whyRetained } from '../../fleet/pairing.js';
import { sharedRoles } from '../../fleet/role-clashes.js';
import { currentRoles, reportedRoles } from '../../fleet/roles.js';
import { wellKnownRole } from '../../fleet/well-known-providers.js';
import { droppedObjects } from '../../inventory/delta.js';
import type { ObjectId } from '../../inventory/objects.js';
import type { AddonRoles } from '../../revisions/reader.js';
import { setAsAssigned, type Assignment } from '../../rollout/assignments.js';
import { placeOnCluster } from '../../workload/context.js';
import type { Engine } from '../engine.js';
import type { BindingScope } from '../scope.js';
import { checkBuilds } from './lagging-builds.js';
import type { PruneWait, WantedByPeer } from './plan.js';

const NOT_KNOWN_YET = newProblem('Progressing', '');

/** Where another set stands on the cluster. */
type PeerStanding =
  /** The set is meant for the cluster, or may be. */
  | 'bound'
  /** The set is no longer selected, and its uninstall may not start yet. */
  | 'retained'
  /** The set's binding is being finalized. */
  | 'leaving'
  /** The set has left the cluster, though its objects may still be there. */
  | 'gone';

/** Another set that is to be applied to the cluster. */
interface WantedPeer {
  set: ResourceSet;
  binding: Binding | undefined;
}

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
    if (!fleet.covers(set)) return true;
    if (!fleet.reaches(set, cluster.namespace) && fleet.sets.get(set)) return true;
    return [this.scope.pair.cluster, cluster].some((name) => staysOnCluster(fleet.pairing({ set, cluster: name })));
  }

  standingOf(inventory: Inventory): PeerStanding {
    if (inventory.released) return 'gone';
    const { fleet } = this.engine;
    const { bindings, pairing } = fleet.lookUp({ set: inventory.set, cluster: this.scope.pair.cluster });
    if (whyRetained(pairing)) return 'retained';
    if (this.isBound(inventory)) return 'bound';
    return bindings.some(hasFinalizer) ? 'leaving' : 'gone';
  }

  /** Whether the set is known to delete nothing when it leaves a cluster. */
  leavesObjects(name: NamespacedName): boolean {
    const set = this.engine.fleet.sets.get(name);
    return set !== undefined && set.spec.deletionPolicy !== 'Delete';
  }

  /** The roles of an inventory's set. The set itself counts too, since it may have got its roles after it left the cluster. */
  providedRoles({ set: name, provides = [], objects }: Inventory): string[] {
    const set = this.engine.fleet.sets.get(name);
    const declared = set ? reportedRoles(set) : [];
    const recognised = objects.map(wellKnownRole).filter((role) => role !== undefined);
    return [...provides, ...declared, ...recognised];
  }

  setsWithAny(roles: readonly string[]): NamespacedName[] {
    const sets = this.engine.fleet.sets.all();
    return sets.filter((set) => reportedRoles(set).some((role) => roles.includes(role))).map(nameOf);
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
    if (stale !== undefined) return stale;
    // A set that has left meanwhile wants nothing more, so it cannot make a delete wrong.
    const hasNewPeer = this.versionsOfPeers().some((version) => this.considered?.has(version) === false);
    return hasNewPeer || superseded() ? 'an input has changed' : undefined;
  }

  /** A text for each set on the cluster, which changes with its spec and with its binding's. */
  private versionsOfPeers(): string[] {
    const { fleet } = this.engine;
    const versions: string[] = [];
    for (const pair of fleet.pairsOfCluster(this.scope.cluster)) {
      const { set, pairing } = fleet.lookUp(pair);
      if (!staysOnCluster(pairing)) continue;
      versions.push([isWanted(pairing), specVersion(set), specVersion(pairing.active)].join());
    }
    return versions;
  }

  /** Why the objects may have moved to a folder whose build is behind, if they may. `desiredObjects` asks this too. */
  checkCommits(dropped: readonly InventoryObject[] = []): Promise<PruneWait | undefined> {
    return checkBuilds(this.engine, this.scope, dropped);
  }

  /**
   * What the other sets render, whether or not they have written it. A set whose build lags or that cannot be rendered
   * may want anything, so the answer is then a wait.
   */
  async desiredObjects(live: LiveCluster): Promise<WantedByPeer[] | PruneWait> {
    // In a teardown no set takes anything over, so the claims in the inventories say all.
    if (this.scope.cluster.metadata.deletionTimestamp) return [];
    this.considered = new Set(this.versionsOfPeers());
    const lagging = await this.checkCommits(droppedObjects(live.store.inventory));
    if (lagging) return lagging;

    const wanted: WantedByPeer[] = [];
    let inventories: readonly Inventory[] | undefined;
    for (const pair of this.engine.fleet.pairsOfCluster(this.scope.cluster)) {
      const peer = this.findWantedPeer(pair);
      if (!peer) continue;
      inventories ??= (await live.store.readPeers()).inventories;
      const inventory = inventories.find(({ set }) => keyOf(set) === keyOf(pair.set));
      const objects = await this.renderPeer(peer, inventory, live);
      if (isProblem(objects)) return waitForPeer(pair.set, objects);
      for (const object of objects) wanted.push({ set: keyOf(pair.set), object });
    }
    return wanted;
  }

  private findWantedPeer(pair: Pair): WantedPeer | undefined {
    const { set, pairing } = this.engine.fleet.lookUp(pair);
    const isOwn = keyOf(pair.set) === keyOf(this.scope.pair.set);
    return set && isWanted(pairing) && !isOwn ? { set, binding: pairing.active } : undefined;
  }

  /** The objects that another set renders for the cluster, in every revision that it may apply there. */
  private async renderPeer(
    { set, binding }: WantedPeer,
    inventory: Inventory | undefined,
    live: LiveCluster,
  ): Promise<ObjectId[] | Problem> {
    const { renderer, assignments } = this.engine;
    const request = { ...this.scope, set, binding, inventory, live, superseded: () => false };
    const assigned = (await assignments.of(request)) ?? { frozen: NOT_KNOWN_YET };
    const rendered: ObjectId[][] = [];
    for (const assignment of revisionsInPlay(assigned)) {
      const { result = NOT_KNOWN_YET } = await renderer.render({ ...request, ...assignment });
      if (isProblem(result)) return result;
      const namespace = targetNamespaceOf(setAsAssigned(set, assignment).spec);
      const objects = await placeOnCluster(request.connection, result.objects, namespace);
      if (isProblem(objects)) return objects;
      // An object whose kind is not served at the moment may be meant for the target namespace.
      const unscoped = objects.filter((object) => object.plural === undefined && object.namespace === undefined);
      const inTargetNamespace = unscoped.map((object) => ({ ...object, namespace }));
      rendered.push(objects, inTargetNamespace);
    }
    return rendered.flat();
  }
}

function specVersion(object: KubeObject | undefined): string {
  return [object?.metadata.uid, object?.metadata.generation].join();
}

/** A set in a rollout wants both the cluster's present revision and the newest, which an empty assignment stands for. */
function revisionsInPlay(assigned: Assignment): Assignment[] {
  const hasStoredRevision = assigned.frozen && assigned.frozen !== assigned.waiting;
  return hasStoredRevision ? [assigned, {}] : [{}];
}

/** The other set's message is left out, since that set may be another tenant's. */
function waitForPeer(set: NamespacedName, { reason }: Problem): PruneWait {
  const message = `Nothing is deleted while ClusterResourceSet ${keyOf(set)} has ${reason}, since it may want the objects. Its binding says what to correct`;
  return newProblem('PruneHeld', message);
}
