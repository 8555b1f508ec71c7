import type { Binding } from '../../api/binding.js';
import { findCondition, timestamp, warning } from '../../api/conditions.js';
import { isTearingDown, type Teardown } from '../../api/lifecycle.js';
import { keyOf } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { appliedInputsOf } from '../../history/applied-inputs.js';
import type { ChangeJournal, SyncNotes } from '../../history/journal.js';
import { missingInventory } from '../../inventory/contention.js';
import type { DesiredState } from '../../inventory/delta.js';
import { isLoadBalancer, tearDown } from '../../lifecycle/clean-up.js';
import type { Assignment } from '../../rollout/assignments.js';
import { jitter } from '../../runtime/backoff.js';
import { earliest, type Result } from '../../runtime/reconcile.js';
import { serverOf } from '../../sync/gates/install-approvals.js';
import { checkHealth } from '../../sync/health.js';
import { sync, toBeApplied, type SyncResult } from '../../sync/index.js';
import { resolve, type Resolved } from '../../sync/resolve.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { ChangeSet } from '../../workload/context.js';
import type { WatchView } from '../../workload/managed-watch.js';
import type { ObservationCache } from '../../workload/observations.js';
import { appliedEvent, describeChanges, eventsAfterSync } from './events.js';
import { writeReport, type BindingOptions, type BindingRun } from './scope.js';
import {
  expectsInventory,
  healthDeadline,
  maxBackoffOf,
  withoutSecrets,
  type BindingReport,
  type Observation,
} from './status.js';
import { BATCH_MS, UNWATCHED, watchInstalled } from './watch.js';

export interface Synced {
  result: Result;
  /** The status to write. Absent: leave the status as it is. */
  report?: BindingReport;
  /** The cluster is up to date with the set: nothing is left to apply or prune. */
  isCurrent?: boolean;
  /** In a teardown: what the set has yet to clean up. */
  left?: Problem;
}

/** No Pod starts sooner, so after a first install its watch can wait this long. */
const POD_START_MS = 300;
/** A large fleet is resynced less often, so that it costs at most five reconciles a second. */
const RESYNC_MS_PER_BINDING = 200;

/** Brings a connected cluster to what its set wants, and works out what the binding is to report. */
export class BindingSyncer {
  constructor(
    private readonly options: BindingOptions,
    private readonly journal: ChangeJournal,
  ) {}

  /** The Cluster is being deleted: clean up, and keep the set right until its own uninstall begins. */
  async tearDown(
    scope: BindingRun,
    target: ClusterTarget,
    retained: Problem | undefined,
    teardown: Teardown,
  ): Promise<Synced> {
    const { left, isLeaving } = await tearDown(this.options.engine, scope, target, teardown);
    if (!isLeaving) return { ...(await this.sync(scope, target, retained)), left };
    const problem = newProblem('Uninstalling', left?.message ?? 'Uninstalled');
    return { result: { requeueAfter: left?.requeueAfter }, report: { outcome: 'notSynced', problem }, left };
  }

  /** Syncs and checks health. What that changed goes into the history, even if the cluster stops answering halfway. */
  async sync(scope: BindingRun, target: ClusterTarget, retained: Problem | undefined): Promise<Synced> {
    const { engine, events, settings, pacing } = this.options;
    const { store } = target;
    const opened = store.inventory;
    const earlier = target.changes.length;
    let resolved: Resolved | undefined;
    let isApplied = false;
    try {
      resolved = await this.resolve(scope, target);
      if (!resolved) return { result: {} };
      const { set } = resolved.scope;
      const subscribe = (isAllApplied: boolean): Promise<WatchView | undefined> => {
        isApplied = isAllApplied;
        if (isApplied && pacing.defersWatch(target, set.metadata)) return Promise.resolve(undefined);
        return watchInstalled(target, set, scope.enqueue);
      };
      const isUnwanted = isTearingDown(scope.cluster) ? isLoadBalancer : undefined;
      const result = await sync(engine, target, resolved, { retained, isUnwanted, watch: subscribe });
      return await this.observe(scope, target, resolved, { ...result, retained });
    } finally {
      const change = this.journal.record(scope, opened, {
        ...this.notesOn(scope, resolved, retained),
        isComplete: isApplied,
        now: timestamp(new Date(settings.clock())),
        changes: target.changes.slice(earlier),
        after: store.inventory,
      });
      if (change && (change.objectCount > 0 || change.versions)) events.record(scope.binding, appliedEvent(change));
    }
  }

  /** A rollout or a pin may assign this cluster another revision than the set's newest. Undefined: not known yet. */
  private async resolve(scope: BindingRun, target: ClusterTarget): Promise<Resolved | undefined> {
    const { engine, events } = this.options;
    const { inventory } = target.store;
    const assignment = await engine.assignments.of({ ...scope, inventory });
    if (!assignment) return undefined;
    await this.reportTurn(scope, target.cache, assignment);
    if (!inventory && expectsInventory(scope.binding.status))
      events.record(scope.binding, warning('RecordMissing', missingInventory(scope.cluster)));
    return resolve(engine, scope, target, assignment);
  }

  private notesOn(
    { pair, binding }: BindingRun,
    resolved: Resolved | undefined,
    retained: Problem | undefined,
  ): SyncNotes {
    const desired = resolved && toBeApplied(resolved, retained);
    if (!resolved || !desired) return { secrets: resolved?.secrets ?? [] };
    const { assignment, used, secrets } = resolved;
    const pin = binding.spec.revision ? 'pin' : undefined;
    const inputs = used && appliedInputsOf(used, desired, binding, this.journal.inputsOf(pair));
    return { desired, secrets, inputs, assignedBy: assignment.isRollback ? 'rollback' : pin };
  }

  /** Checks health, and posts the Events for how the sync ended. */
  private async observe(
    scope: BindingRun,
    target: ClusterTarget,
    resolved: Resolved,
    { view = UNWATCHED, changes, ...result }: SyncResult & Pick<Observation, 'retained'>,
  ): Promise<Synced> {
    const { cel, events } = this.options;
    const { pair, binding, superseded } = scope;
    const { assignment, secrets } = resolved;
    const asker = { set: keyOf(pair.set), cluster: keyOf(pair.cluster), superseded };
    const health = await checkHealth(target, view, (task) => cel.evaluate(asker, task));
    const { spec } = resolved.scope.set;
    const { inventory } = target.store;
    const found = { ...result, ...health, spec, inventory, server: serverOf(scope), waiting: assignment.waiting };
    const observation = withoutSecrets(found, secrets);
    scope.debug('plan', () => summaryOf(observation, resolved.desired, changes));
    for (const event of eventsAfterSync(binding, observation)) events.record(binding, event);
    return this.conclude(binding, target.cache, observation, assignment, view);
  }

  /** Works out what a sync reports, and when to reconcile again. */
  private conclude(
    { status }: Binding,
    cache: ObservationCache,
    seen: Observation,
    assignment: Assignment,
    watched: WatchView,
  ): Synced {
    const { timings, clock } = this.options.settings;
    const { problem, unrepaired, pruneWait: pruneWait, unhealthy, retained } = seen;
    const isNewConflict =
      problem?.reason === 'Conflict' && findCondition(status?.conditions, 'Applied')?.reason !== 'Conflict';
    const conflictGrace = timings.conflictGraceMs - cache.waited('conflict', isNewConflict ? ['any'] : []);
    const untilUnhealthy = healthDeadline(status, seen, timestamp(new Date(clock()))) - clock();
    const requeueAfter = earliest(
      ...[problem, unrepaired, pruneWait, assignment].map((hold) => hold?.requeueAfter),
      seen.isOutranked ? 0 : undefined,
      watched === UNWATCHED && unhealthy.length > 0 ? POD_START_MS : undefined,
      conflictGrace > 0 ? conflictGrace : undefined,
      unhealthy.length > 0 && untilUnhealthy > -1000 ? Math.max(untilUnhealthy, 0) + BATCH_MS : undefined,
    );
    const resyncMs = Math.max(timings.resyncMs, this.options.engine.fleet.bindings.size * RESYNC_MS_PER_BINDING);
    // After a healthy first install the watches start at once, but behind the clusters that have nothing yet.
    const resyncAfter =
      watched === UNWATCHED && unhealthy.length === 0
        ? this.options.pacing.watchDelayMs()
        : jitter(watched.whole && !seen.awaitsNodes ? resyncMs : timings.pollMs);
    // A rollout gives an object that waits for its CRD or its webhook as long as it gives health.
    const awaiting = (problem?.reason === 'ApplyFailed' && problem.retry === 'soon') || undefined;
    const turn = assignment.turn && { ticket: assignment.turn.ticket, awaiting };
    return {
      result: { requeueAfter, resyncAfter, maxBackoff: maxBackoffOf(seen, timings) },
      report: conflictGrace > 0 ? undefined : { outcome: 'synced', ...seen, turn },
      isCurrent: !problem && !assignment.behind && !retained && !pruneWait,
    };
  }

  /** A rollout's turn is reported before anything is written, so that a cluster which the update cuts off counts as failed. */
  private async reportTurn(scope: BindingRun, cache: ObservationCache, { turn }: Assignment): Promise<void> {
    const reported = scope.binding.status?.rollout?.ticket ?? 0;
    if (!turn || reported === turn.ticket) return;
    // A new ticket asks for health to be read afresh.
    cache.health.clear();
    if (reported >= turn.first) return;
    const problem = newProblem('Progressing', 'Its turn in the rollout has come');
    scope.binding = await writeReport(this.options, scope.binding, {
      outcome: 'notSynced',
      problem,
      turn: { ticket: turn.first },
    });
  }
}

/** For the debug log. It names objects, and shows no value from them. */
function summaryOf(observation: Observation, rendered: DesiredState | Problem, changes: ChangeSet): object {
  const desired = isProblem(rendered) ? undefined : rendered;
  const { problem, pruneWait: pruneWait, waiting, retained, drift, unhealthy } = observation;
  const holds = [problem, waiting, retained, pruneWait].flatMap((one) => (one ? `${one.reason}: ${one.message}` : []));
  const counts = { objects: desired?.objects.length, drifted: drift.length, unhealthy: unhealthy.length };
  return { revision: desired?.revision, ...counts, changes: describeChanges(changes), holds };
}
