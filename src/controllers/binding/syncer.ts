import type { Binding, BindingStatus } from '../../api/binding.js';
import { hasUnreadyMachines, machinesInput } from '../../api/cluster.js';
import { findCondition, timestamp, warning } from '../../api/conditions.js';
import type { InventoryObject } from '../../api/inventory.js';
import type { Teardown } from '../../api/lifecycle.js';
import { keyOf } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { driftPolicyOf, type ResourceSet } from '../../api/set.js';
import type { ChangeJournal } from '../../history/journal.js';
import { beginSync, recordSync, type SyncProgress } from '../../history/record-sync.js';
import { describeMissingInventory } from '../../inventory/contention.js';
import { installedObjects, type DesiredState } from '../../inventory/delta.js';
import { describeLeftObjects } from '../../inventory/left-objects.js';
import { objectKey } from '../../inventory/objects.js';
import { cleanUpCluster, unwantedInTeardown } from '../../lifecycle/clean-up.js';
import type { Assignment } from '../../rollout/assignments.js';
import { jitter } from '../../runtime/backoff.js';
import { earliest, type ReconcileContext, type ReconcileResult } from '../../runtime/reconcile.js';
import { identifyServer } from '../../sync/gates/install-approvals.js';
import { checkHealth, rolesToFulfil } from '../../sync/health.js';
import { sync, type SyncResult } from '../../sync/index.js';
import { resolve, type Resolved } from '../../sync/resolve.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { ChangeSet } from '../../workload/context.js';
import type { WatchView } from '../../workload/managed-watch.js';
import type { ObservationCache } from '../../workload/observations.js';
import { describeChanges, eventsAfterSync } from './events.js';
import { writeReport, type BindingOptions, type BindingRun } from './scope.js';
import {
  chooseMaxBackoff,
  expectsInventory,
  healthDeadline,
  withoutSecrets,
  type BindingReport,
  type Observation,
} from './status.js';
import { answerTurn } from './turn.js';

export interface Synced {
  result: ReconcileResult;
  /** The status to write. Without one, the binding's status stays as it is. */
  report?: BindingReport;
  /** The cluster is up to date with the set: nothing is left to apply or prune. */
  isCurrent?: boolean;
  /** In a teardown, what the set has yet to clean up. */
  left?: Problem;
}

/** No Pod starts sooner than this, so after a first install the watch on it can wait this long. */
const POD_START_MS = 300;
/** A large fleet is resynced less often, so that it costs at most five reconciles a second. */
const RESYNC_MS_PER_BINDING = 200;
/** Conditions are stamped in whole seconds, so a deadline can pass this long before a status shows it. */
const STAMP_PRECISION_MS = 1000;
/** A Pod's status changes in bursts, so watch events are batched for this long. */
const BATCH_MS = 50;

const UNWATCHED: WatchView = { of: () => undefined, whole: false };

/** Brings a connected cluster to what its set wants, and works out what the binding is to report. */
export class BindingSyncer {
  constructor(
    private readonly options: BindingOptions,
    private readonly journal: ChangeJournal,
  ) {}

  /** Cleans up a cluster that is being deleted. The set is still synced until its own uninstall begins. */
  async tearDown(
    run: BindingRun,
    target: ClusterTarget,
    retained: Problem | undefined,
    teardown: Teardown,
  ): Promise<Synced> {
    const { left, isLeaving } = await cleanUpCluster(this.options.engine, run, target, teardown);
    if (!isLeaving) return { ...(await this.sync(run, target, retained)), left };
    const problem = newProblem('Uninstalling', left?.message ?? 'Uninstalled');
    return { result: { requeueAfter: left?.requeueAfter }, report: { outcome: 'notSynced', problem }, left };
  }

  /** Syncs and checks health. What that changed goes into the history, even if the cluster stops answering halfway. */
  async sync(run: BindingRun, target: ClusterTarget, retained: Problem | undefined): Promise<Synced> {
    const progress = beginSync(target, retained);
    try {
      const resolved = await this.resolve(run, target);
      if (!resolved) return { result: {} };
      progress.resolved = resolved;
      const before = target.store.inventory;
      const result = await this.applyAndWatch(run, target, resolved, progress);
      const observation = await this.observe(run, target, resolved, result, retained);
      this.announce(run, observation, resolved, result.changes);
      const turn = await answerTurn(this.options, run, target, { resolved, result, before });
      return this.conclude(
        run.binding,
        target.cache,
        { ...observation, turn },
        resolved.assignment,
        result.view ?? UNWATCHED,
      );
    } finally {
      this.recordHistory(run, target, progress);
    }
  }

  /**
   * Renders the revision that is assigned to this cluster, which under a rollout or a pin need not be the set's newest.
   * Undefined if the assignment is not known yet, or if an input changed meanwhile.
   */
  private async resolve(run: BindingRun, target: ClusterTarget): Promise<Resolved | undefined> {
    const { engine, events } = this.options;
    const { inventory } = target.store;
    const assignment = await engine.assignments.of({ ...run, inventory });
    if (!assignment) return undefined;
    await this.reportTurn(run, target.cache, assignment);
    if (!inventory && expectsInventory(run.binding.status))
      events.record(run.binding, warning('RecordMissing', describeMissingInventory(run.cluster)));
    return resolve(engine, run, target, assignment);
  }

  /**
   * A rollout's turn is reported before anything is written, so that a cluster which the update cuts off counts as
   * failed.
   */
  private async reportTurn(run: BindingRun, cache: ObservationCache, { turn }: Assignment): Promise<void> {
    const reported = run.binding.status?.rollout?.ticket ?? 0;
    if (!turn || reported === turn.ticket) return;
    // A new ticket asks for health to be read afresh.
    cache.health.clear();
    if (reported >= turn.first) return;
    const problem = newProblem('Progressing', 'Its turn in the rollout has come');
    run.binding = await writeReport(this.options, run.binding, {
      outcome: 'notSynced',
      problem,
      turn: { ticket: turn.first },
    });
  }

  /** Applies, watches the installed objects, repairs drift and prunes. `progress` learns as soon as all is applied. */
  private applyAndWatch(
    run: BindingRun,
    target: ClusterTarget,
    resolved: Resolved,
    progress: SyncProgress,
  ): Promise<SyncResult> {
    const { engine, pacing } = this.options;
    const { set } = resolved.scope;
    const watch = (isApplied: boolean): Promise<WatchView | undefined> => {
      progress.isApplied = isApplied;
      if (isApplied && pacing.defersWatch(target, set.metadata)) return Promise.resolve(undefined);
      return watchInstalled(target, set, run.enqueue);
    };
    const isUnwanted = unwantedInTeardown(run.cluster);
    return sync(engine, target, resolved, { retained: progress.retained, isUnwanted, watch });
  }

  /** Checks health, and gathers all that the status is made from. */
  private async observe(
    run: BindingRun,
    target: ClusterTarget,
    { scope, assignment, secrets, desired }: Resolved,
    { view = UNWATCHED, changes: _changes, ...result }: SyncResult,
    retained: Problem | undefined,
  ): Promise<Observation> {
    const { pair, superseded } = run;
    const asker = { set: keyOf(pair.set), cluster: keyOf(pair.cluster), superseded };
    const health = await checkHealth(target, view, (task) => this.options.cel.evaluate(asker, task));
    const rendered = isProblem(desired) ? undefined : desired;
    const observation = {
      ...result,
      ...health,
      awaitsNodes: this.expectsNodes(run, target) || health.awaitsNodes,
      leftAsIs: describeLeftObjects(target.store.inventory),
      notes: rendered?.notes,
      unmetPrerequisites: rendered?.unmetPrerequisites,
      retained,
      spec: scope.set.spec,
      inventory: target.store.inventory,
      server: identifyServer(run),
      waiting: assignment.waiting,
      sameAs: assignment.sameAs,
    };
    return withoutSecrets(observation, secrets);
  }

  /**
   * Whether a Node may be about to join that depends on the set. Nodes are not watched, so they are polled for as long
   * as Cluster API reports a Machine that is not ready.
   */
  private expectsNodes({ pair, track }: BindingRun, { store }: ClusterTarget): boolean {
    if (rolesToFulfil(store.inventory).length === 0) return false;
    track(machinesInput(pair.cluster));
    return hasUnreadyMachines(this.options.engine.fleet.clusters.get(pair.cluster));
  }

  /** Logs how the sync ended, and posts the Events for that. */
  private announce(run: BindingRun, observation: Observation, { desired }: Resolved, changes: ChangeSet): void {
    run.debug('plan', () => summarizeForLog(observation, desired, changes));
    for (const event of eventsAfterSync(run.binding, observation)) this.options.events.record(run.binding, event);
  }

  /** Works out what a sync reports, and when to reconcile again. */
  private conclude(
    { status }: Binding,
    cache: ObservationCache,
    observation: Observation & Pick<BindingReport, 'turn'>,
    assignment: Assignment,
    view: WatchView,
  ): Synced {
    const { problem, unrepaired, pruneWait, unhealthy, retained } = observation;
    const conflictGraceMs = this.conflictGraceLeft(status, cache, problem);
    const requeueAfter = earliest(
      problem?.requeueAfter,
      unrepaired?.requeueAfter,
      pruneWait?.requeueAfter,
      assignment.requeueAfter,
      observation.isOutranked ? 0 : undefined,
      view === UNWATCHED && unhealthy.length > 0 ? POD_START_MS : undefined,
      conflictGraceMs,
      this.untilHealthDeadline(status, observation),
    );
    const resyncAfter = this.resyncDelay(observation, view);
    const maxBackoff = chooseMaxBackoff(observation, this.options.settings.timings);
    const report: BindingReport = { outcome: 'synced', ...observation };
    return {
      result: { requeueAfter, resyncAfter, maxBackoff },
      report: conflictGraceMs === undefined ? report : undefined,
      isCurrent: !problem && !assignment.behind && !retained && !pruneWait,
    };
  }

  /** How much longer a new Conflict goes unreported, if it does. */
  private conflictGraceLeft(
    status: BindingStatus | undefined,
    cache: ObservationCache,
    problem: Problem | undefined,
  ): number | undefined {
    const isReported = findCondition(status?.conditions, 'Applied')?.reason === 'Conflict';
    const isNewConflict = problem?.reason === 'Conflict' && !isReported;
    const waitedMs = cache.waited('conflict', isNewConflict ? ['any'] : []);
    const leftMs = this.options.settings.timings.conflictGraceMs - waitedMs;
    return leftMs > 0 ? leftMs : undefined;
  }

  /** The time until Progressing turns to Unhealthy, if that is still to come. */
  private untilHealthDeadline(status: BindingStatus | undefined, observation: Observation): number | undefined {
    if (observation.unhealthy.length === 0) return undefined;
    const now = this.options.settings.clock();
    const leftMs = healthDeadline(status, observation, timestamp(new Date(now))) - now;
    return leftMs > -STAMP_PRECISION_MS ? Math.max(leftMs, 0) + BATCH_MS : undefined;
  }

  private resyncDelay({ unhealthy, awaitsNodes }: Observation, view: WatchView): number {
    const { engine, pacing, settings } = this.options;
    // After a healthy first install the watches start at once, but behind the clusters that have nothing yet.
    if (view === UNWATCHED && unhealthy.length === 0) return pacing.watchDelayMs();
    if (!view.whole || awaitsNodes) return jitter(settings.timings.pollMs);
    return jitter(Math.max(settings.timings.resyncMs, engine.fleet.bindings.size * RESYNC_MS_PER_BINDING));
  }

  private recordHistory(run: BindingRun, target: ClusterTarget, progress: SyncProgress): void {
    const { events, settings } = this.options;
    const event = recordSync(this.journal, run, target, progress, settings.clock());
    if (event) events.record(run.binding, event);
  }
}

/** Watches the set's installed objects for drift and health. A change to one of them reconciles the binding again. */
function watchInstalled(
  { store, cache, policy }: ClusterTarget,
  { metadata, spec }: ResourceSet,
  enqueue: ReconcileContext['enqueue'],
): Promise<WatchView> {
  const installed = installedObjects(store.inventory);
  const hasHealthCheck = (object: InventoryObject): boolean => policy.healthChecks.has(object, store.inventory);
  const watched = driftPolicyOf(spec) === 'Ignore' ? installed.filter(hasHealthCheck) : installed;
  cache.forgetAllBut(new Set(watched.map(objectKey)));
  return cache.watch.subscribe(keyOf(metadata), watched, wakeBy(enqueue));
}

/**
 * The watch outlasts the reconcile. Its callback is made here, so that it closes over nothing else of the reconcile.
 */
function wakeBy(enqueue: ReconcileContext['enqueue']): () => void {
  return () => enqueue('an installed object changed', { afterMs: BATCH_MS });
}

/** The fields of the debug log's line on a sync. They name objects, and show no value from them. */
function summarizeForLog(observation: Observation, rendered: DesiredState | Problem, changes: ChangeSet): object {
  const desired = isProblem(rendered) ? undefined : rendered;
  const { problem, pruneWait, waiting, retained, drift, unhealthy } = observation;
  const waits = [problem, waiting, retained, pruneWait].filter((wait) => wait !== undefined);
  return {
    revision: desired?.revision,
    objects: desired?.objects.length,
    drifted: drift.length,
    unhealthy: unhealthy.length,
    changes: describeChanges(changes),
    // The log's key is published.
    holds: waits.map(({ reason, message }) => `${reason}: ${message}`),
  };
}
