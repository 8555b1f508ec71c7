import { installationOf, type Binding } from '../../api/binding.js';
import { findCondition } from '../../api/conditions.js';
import type { Inventory } from '../../api/inventory.js';
import { hasFinalizer } from '../../api/names.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { checkOverrides } from '../../fleet/overrides.js';
import { isWanted, type PairView } from '../../fleet/pairing.js';
import { whyPaused } from '../../fleet/pauses.js';
import { hasLaterClaim } from '../../inventory/claims.js';
import { ForeignWriteDetector } from '../../inventory/contention.js';
import type { DryRunInventories } from '../../inventory/store.js';
import type { Clock } from '../../runtime/timings.js';
import type { Engine } from '../../sync/engine.js';
import { isNewOnCluster, wouldChangeInstalled } from '../../sync/gates/replacements.js';
import { checkAllGates } from '../../sync/index.js';
import { openTarget } from '../../sync/open.js';
import { resolve } from '../../sync/resolve.js';
import type { BindingScope } from '../../sync/scope.js';
import type { ClusterTarget } from '../../sync/target.js';
import { ClusterState } from '../../workload/cluster-state.js';
import type { Workspace } from '../../workspace/workspace.js';
import { composeNote } from './advice.js';
import { DRY_RUN_CONTEXT, dryRunEngine, pauseNote, repeatUntilSettled } from './dry-run.js';
import { emptyDiff, type PairDiff } from './results.js';
import { advanceSimulation, describeSimulation, type Simulation, type SimulationBase } from './simulation.js';

export interface ClusterDiffOptions {
  showSecrets: boolean;
  clock: Clock;
  /** The Kubernetes version that the files upgrade the cluster to. */
  upgrade?: string;
  /** Gives each cluster the revision that it would have just after the apply. Without it, each gets the newest. */
  assignments?: Engine['assignments'];
  /** Whether the set's uninstall from this binding's cluster would await approval. */
  uninstallAwaitsApproval: (set: ResourceSet, binding: Binding) => boolean;
}

/** A pair either needs a dry run, or its diff is known without one. */
type OpenedPair = Simulation | { kind: 'decided'; diff: PairDiff };

/** Runs the controller's engine as a dry run for several sets on one cluster, so that each sees what the others would do. */
export class ClusterDiff {
  private readonly engine: Engine;
  private readonly state: ClusterState;
  private readonly inventories: DryRunInventories = new Map();

  constructor(
    private readonly workspace: Workspace,
    private readonly connection: Connection,
    private readonly options: ClusterDiffOptions,
  ) {
    this.engine = dryRunEngine(workspace, options.assignments);
    this.state = new ClusterState(connection, options.clock);
  }

  async run(pairs: Pair[]): Promise<PairDiff[]> {
    const opened = await Promise.all(pairs.map((pair) => this.open(pair)));
    const asked = opened.filter(needsDryRun);
    const bystanders = await this.openBystanders(asked, pairs);
    await this.simulate([...asked, ...bystanders]);
    const diffs = await Promise.all(opened.map(async (pair) => (needsDryRun(pair) ? this.describe(pair) : pair.diff)));
    for (const bystander of bystanders) {
      const diff = await this.describeBystander(bystander);
      if (diff) diffs.push(diff);
    }
    return diffs;
  }

  private async open(pair: Pair): Promise<OpenedPair> {
    const view = this.engine.fleet.view(pair);
    const { set, cluster } = view as Required<PairView>;
    const pairing = this.workspace.fleet.pairingOf(view);
    const inUse = view.bindings.find(hasFinalizer);
    const scopeWith = (binding: Binding | undefined): BindingScope => ({
      ...DRY_RUN_CONTEXT,
      pair,
      set,
      cluster,
      binding,
      installation: inUse ? installationOf(inUse) : 'new',
      connection: this.connection,
      upgradedTo: this.options.upgrade,
    });
    return isWanted(pairing) ? this.openSync(scopeWith(pairing.active)) : this.openUninstall(scopeWith(inUse));
  }

  private async openSync(scope: BindingScope): Promise<OpenedPair> {
    const { pair, set, binding } = scope;
    const overstep = checkOverrides(set, binding);
    if (overstep) return decided(pair, { problems: [overstep] });
    if (binding?.spec.revision && !this.options.assignments)
      return decided(pair, { note: `it is pinned to revision ${binding.spec.revision}` });
    const target = await this.openTarget(scope, this.inventories);
    if (isProblem(target)) return decided(pair, { problems: [target] });
    const assignment = await this.engine.assignments.of({ ...scope, inventory: target.store.inventory });
    // A cluster whose revision is not at hand stays as it is.
    if (!assignment || (assignment.frozen && isProblem(assignment.frozen))) return decided(pair);
    const resolved = await resolve(this.engine, scope, target, assignment);
    if (!resolved) return decided(pair);

    const before = target.store.inventory;
    const { desired } = resolved;
    const wait = isProblem(desired) ? undefined : await checkAllGates(this.engine, target, resolved);
    const mayReplace = set.spec.rollout !== undefined && isNewOnCluster(before);
    const replaces = mayReplace && !isProblem(desired) && (await wouldChangeInstalled(target, desired));
    const delay = this.findDelay(scope, wait);
    const readStoredPeers = (): Promise<readonly Inventory[]> => this.readStoredPeers(scope);
    return { kind: 'sync', scope, target, before, resolved, replaces, delay, readStoredPeers };
  }

  /** A target of its own sees nothing of what the dry runs have done. */
  private async readStoredPeers(scope: BindingScope): Promise<readonly Inventory[]> {
    const target = await this.openTarget(scope, new Map());
    return isProblem(target) ? [] : (await target.store.readPeers()).inventories;
  }

  /** A pause or a gate only delays a change, so the change is shown with a note. */
  private findDelay(scope: BindingScope, wait?: { message: string }): SimulationBase['delay'] {
    const paused = pauseNote(scope);
    if (paused) return { note: paused, after: 'its pause has ended' };
    if (wait) return { note: `it waits: ${wait.message}`, after: 'the wait that its note names' };
    const { upgrade } = this.options;
    return upgrade ? { note: `this is as after its upgrade to Kubernetes ${upgrade}` } : undefined;
  }

  private async openUninstall(scope: BindingScope): Promise<OpenedPair> {
    const { pair, set, binding } = scope;
    const awaitsApproval = binding !== undefined && this.options.uninstallAwaitsApproval(set, binding);
    // The other sets must not see the end of an uninstall that awaits approval, so it gets inventories of its own.
    const target = await this.openTarget(scope, awaitsApproval ? new Map() : this.inventories);
    if (isProblem(target)) return decided(pair, { problems: [target] });
    return { kind: 'uninstall', scope, target, awaitsApproval, delay: this.findDelay(scope) };
  }

  private openTarget(scope: BindingScope, dryRun: DryRunInventories): Promise<ClusterTarget | Problem> {
    const foreignWrites = new ForeignWriteDetector(this.options.clock);
    return openTarget(this.engine, scope, { state: this.state, foreignWrites, pruneGraceMs: 0, dryRun });
  }

  /** Opens the other sets whose next step may depend on the asked ones: they share an object, or have a prune pending. */
  private async openBystanders([first]: Simulation[], askedPairs: Pair[]): Promise<Simulation[]> {
    if (!first) return [];
    const { cluster } = first.scope.pair;
    const askedKeys = new Set(askedPairs.map(pairKey));
    const { inventories } = await first.target.store.readPeers();
    const pairs = inventories
      .filter(({ objects }) => objects.some((object) => hasLaterClaim(object) || object.dropped))
      .filter(({ releases }) => !releases?.some(({ run }) => run))
      .map(({ set }) => ({ set, cluster }))
      .filter((pair) => !askedKeys.has(pairKey(pair)) && this.isWantedAndAtRest(pair));
    const opened = await Promise.all(pairs.map((pair) => this.open(pair)));
    return opened.filter(needsDryRun);
  }

  private isWantedAndAtRest(pair: Pair): boolean {
    const view = this.engine.fleet.view(pair);
    const pairing = this.workspace.fleet.pairingOf(view);
    const phase = view.set?.status?.rollout?.phase ?? 'Complete';
    const pause = whyPaused({ set: view.set, cluster: view.cluster, binding: pairing.active });
    return isWanted(pairing) && phase === 'Complete' && !pause;
  }

  private simulate(simulations: Simulation[]): Promise<void> {
    const runRound = async (): Promise<void> => {
      for (const simulation of simulations) await advanceSimulation(this.engine, simulation);
    };
    // A set that is alone has no other set to react to.
    return simulations.length > 1 ? repeatUntilSettled(this.inventories, runRound, { minRounds: 2 }) : runRound();
  }

  private async describe(simulation: Simulation): Promise<PairDiff> {
    const diff = await describeSimulation(this.workspace, simulation, this.options.showSecrets);
    const desired = simulation.kind === 'sync' ? simulation.resolved.desired : undefined;
    if (!desired || isProblem(desired)) return diff;
    return { ...diff, note: composeNote(diff.note, desired, diff.changes.length > 0) };
  }

  /** Of a set that is not in the files, only what the files bring about is shown. Undefined if that is nothing. */
  private async describeBystander(simulation: Simulation): Promise<PairDiff | undefined> {
    const diff = await this.describe(simulation);
    const wasApplied = findCondition(simulation.scope.binding?.status?.conditions, 'Applied')?.status === 'True';
    const problems = diff.problems.filter(({ reason }) => wasApplied && reason === 'Conflict');
    const isAffected = problems.length > 0 || diff.changes.some(({ held }) => !held);
    return isAffected ? { ...diff, problems } : undefined;
  }
}

function needsDryRun(opened: OpenedPair): opened is Simulation {
  return opened.kind !== 'decided';
}

function decided(pair: Pair, result: Partial<PairDiff> = {}): OpenedPair {
  return { kind: 'decided', diff: { ...emptyDiff(pair), ...result } };
}
