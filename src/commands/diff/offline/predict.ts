// Runs the controller's engine on an assumed cluster: it installs what the base renders, and then goes to the head.
import type { Binding } from '../../../api/binding.js';
import type { Inventory } from '../../../api/inventory.js';
import { keyOf, nameOf, type NamespacedName } from '../../../api/object.js';
import { isProblem, type Problem } from '../../../api/reasons.js';
import { entriesOf, type ResourceSet } from '../../../api/set.js';
import { ForeignWriteDetector } from '../../../inventory/contention.js';
import type { DesiredState } from '../../../inventory/delta.js';
import { byObjectKey, objectKey } from '../../../inventory/objects.js';
import { withStamp } from '../../../inventory/restart-stamps.js';
import { InventoryStore, type DryRunInventories } from '../../../inventory/store.js';
import type { Clock } from '../../../runtime/timings.js';
import { describeEmptyInputs } from '../../../sources/data/empty-inputs.js';
import type { Engine } from '../../../sync/engine.js';
import { sync } from '../../../sync/index.js';
import { buildApplyPolicy } from '../../../sync/open.js';
import { PeerSets } from '../../../sync/prune/peer-sets.js';
import type { PruneWait, WantedByPeer } from '../../../sync/prune/plan.js';
import { uninstall } from '../../../sync/prune/uninstall.js';
import type { BindingScope } from '../../../sync/scope.js';
import type { ClusterTarget } from '../../../sync/target.js';
import { ClusterState } from '../../../workload/cluster-state.js';
import type { ChangeSet } from '../../../workload/context.js';
import { ASSUMED_VERSION } from '../../../workspace/preview.js';
import type { Workspace } from '../../../workspace/workspace.js';
import { DRY_RUN_CONTEXT, dryRunEngine, repeatUntilSettled, waitingDeletions } from '../dry-run.js';
import { AssumedCluster } from './assumed-cluster.js';
import type { OfflineRender, Placement } from './render.js';

/** A set as one checkout renders it for one cluster. */
export interface RenderedSide extends Placement {
  workspace: Workspace;
  render: OfflineRender;
}

/** One set on one cluster, before and after the change. A checkout that does not put the set there has no side. */
export interface Transition {
  before?: RenderedSide;
  after?: RenderedSide;
}

export interface Prediction {
  changes: ChangeSet;
  /** What would become of the objects whose prune waits. */
  waiting: ChangeSet;
  problem?: Problem;
  pruneWait?: PruneWait;
}

type StepResult = Pick<Prediction, 'problem' | 'pruneWait'>;

const CONTEXT = { ...DRY_RUN_CONTEXT, installation: undefined };

/** What the controller would do for each of the sets on one cluster. */
export async function predict(transitions: readonly Transition[], clock: Clock): Promise<Map<Transition, Prediction>> {
  const run = new OfflineRun(clock);
  const faultsInBase = await run.install(transitions.map(({ before }) => before).filter((side) => side !== undefined));
  run.bound = transitions.map(({ after }) => after).filter((side) => side !== undefined);
  const results = new Map<Transition, StepResult>();
  await repeatUntilSettled(run.inventories, async () => {
    for (const transition of transitions) {
      const { before, after } = transition;
      if (after) results.set(transition, await run.sync(after));
      else if (before) results.set(transition, await run.uninstall(before));
    }
  });
  const predictions = new Map<Transition, Prediction>();
  for (const [transition, { problem, pruneWait }] of results) {
    const side = transition.after ?? transition.before;
    if (!side) continue;
    const { changes, store } = await run.targetFor(side);
    const waiting = waitingDeletions(store.inventory, pruneWait);
    const isNewFault = problem !== undefined && !faultsInBase.includes(problem.message);
    predictions.set(transition, { changes, waiting, pruneWait, problem: isNewFault ? problem : undefined });
  }
  return predictions;
}

class OfflineRun {
  /** The sets that are on the cluster at this point of the run. */
  bound: readonly RenderedSide[] = [];
  private readonly connection = new AssumedCluster(ASSUMED_VERSION);
  private readonly clusterState: ClusterState;
  readonly inventories: DryRunInventories = new Map();
  private readonly targets = new Map<string, ClusterTarget>();

  constructor(private readonly clock: Clock) {
    this.clusterState = new ClusterState(this.connection, clock);
  }

  /** Gives the cluster these sets. Resolves to the messages of what could not be installed. */
  async install(sides: readonly RenderedSide[]): Promise<string[]> {
    this.bound = sides;
    const faults: string[] = [];
    for (const side of sides) {
      const { problem } = await this.sync(side);
      if (problem) faults.push(problem.message);
      const { store, changes } = await this.targetFor(side);
      const recorded = byObjectKey(store.inventory?.objects ?? []);
      for (const { preview } of changes.splice(0)) {
        const uid = preview && recorded.get(objectKey(preview.desired))?.uid;
        if (preview && uid) await this.connection.add(preview.desired, uid);
      }
    }
    return faults;
  }

  async sync(side: RenderedSide): Promise<StepResult> {
    const scope = this.scopeFor(side);
    const desired = desiredBy(side);
    const resolved = { scope, assignment: {}, desired, revision: desired.revision, secrets: [] };
    return sync(dryRunEngine(side.workspace), await this.targetFor(side), resolved);
  }

  async uninstall(side: RenderedSide): Promise<StepResult> {
    const policy = side.set.spec.deletionPolicy ?? 'Orphan';
    const result = await uninstall(dryRunEngine(side.workspace), this.scopeFor(side), await this.targetFor(side), {
      policy,
    });
    if (result.outcome === 'sourceUnreadable') return { problem: result.wait };
    return { pruneWait: result.outcome === 'deleting' ? result.wait : undefined };
  }

  async targetFor(side: RenderedSide): Promise<ClusterTarget> {
    const { connection, clusterState: state } = this;
    const scope = this.scopeFor(side);
    const known = this.targets.get(keyOf(scope.pair.set));
    if (known) return known;
    const peers = new AssumedPeers(dryRunEngine(side.workspace), scope, () => this.bound);
    const store = await InventoryStore.open(connection.client, {
      ...CONTEXT,
      ...scope.pair,
      isBound: (inventory) => peers.isBound(inventory),
      foreignWrites: new ForeignWriteDetector(this.clock),
      dryRun: this.inventories,
    });
    if (isProblem(store)) throw new Error(store.message);
    const policy = buildApplyPolicy(side.set);
    const cache = state.cacheOf(scope.pair.set);
    const target = { connection, policy, store, cache, changes: [], dryRun: true, state, peers, pruneGraceMs: 0 };
    this.targets.set(keyOf(scope.pair.set), target);
    return target;
  }

  /** ApplyOnce is run as Reconcile, so that a review shows what the clusters that come later would get. */
  private scopeFor({ set, cluster, binding }: RenderedSide): BindingScope & { binding: Binding } {
    const pair = { set: nameOf(set), cluster: nameOf(cluster) };
    const reconciled: ResourceSet = { ...set, spec: { ...set.spec, strategy: 'Reconcile' }, status: undefined };
    const spec = { ...binding?.spec, clusterName: pair.cluster.name, setName: pair.set.name };
    const generated = { ...cluster, spec, status: { resources: [] } };
    return { ...CONTEXT, pair, set: reconciled, cluster, binding: generated, connection: this.connection };
  }
}

function desiredBy({ set, cluster, render }: RenderedSide): DesiredState {
  const { objects, entries, releases, revision, empty } = render;
  return {
    set: nameOf(set),
    cluster: nameOf(cluster),
    strategy: 'Reconcile',
    revision,
    listed: entriesOf(set.spec),
    entries,
    releases,
    emptyInputs: describeEmptyInputs(empty),
    objects: objects.map((object) => ({
      ...(object.configDigest ? withStamp(object, object.configDigest) : object),
      plural: object.kind,
    })),
  };
}

/** The other sets are those of the run, and nothing about them can be out of date. `lint` checks their roles. */
class AssumedPeers extends PeerSets {
  private readonly own: NamespacedName;

  constructor(
    engine: Engine,
    scope: BindingScope,
    private readonly bound: () => readonly RenderedSide[],
  ) {
    super(engine, scope);
    this.own = scope.pair.set;
  }

  override isBound({ set }: Inventory): boolean {
    return this.bound().some((side) => keyOf(side.set.metadata) === keyOf(set));
  }

  override desiredObjects(): Promise<WantedByPeer[]> {
    const others = this.bound().filter(({ set }) => keyOf(set.metadata) !== keyOf(this.own));
    return Promise.resolve(
      others.flatMap(({ set, render }) => render.objects.map((object) => ({ set: keyOf(set.metadata), object }))),
    );
  }

  override exclusiveRoles(): ReturnType<PeerSets['exclusiveRoles']> {
    return Promise.resolve({ roles: [], addons: [] });
  }

  override checkCommits(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  override checkStale(): Promise<undefined> {
    return Promise.resolve(undefined);
  }
}
