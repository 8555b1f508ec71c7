import { timestamp, warning, type Event } from '../../api/conditions.js';
import { relativeName } from '../../api/object.js';
import { isProblem, newProblem } from '../../api/reasons.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { uninstallEntry } from '../../history/entries.js';
import { describeMissingInventory } from '../../inventory/contention.js';
import { ConflictError, type ReconcileResult } from '../../runtime/reconcile.js';
import {
  decideAfterAttempt,
  decideBeforeAttempt,
  decideBeforeConnecting,
  startTimers,
  timersAfterAttempt,
  viewForFinalizer,
  type FinalizerState,
  type FinalizerTimers,
  type RemovalAttempt,
} from '../../sync/prune/finalizer-states.js';
import { chooseUninstall, uninstall, type UninstallResult } from '../../sync/prune/uninstall.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { ChangeSet } from '../../workload/context.js';
import { describeChanges, gaveUpEvent, uninstallEvent } from './events.js';
import {
  connectedRun,
  noteLeaving,
  withTarget,
  writeReport,
  type BindingOptions,
  type BindingRun,
  type BindingSubject,
} from './scope.js';
import { expectsInventory } from './status.js';

/** Whether the binding may go now, and otherwise when to try again. */
export type Finalized = { outcome: 'finished' } | { outcome: 'waiting'; result: ReconcileResult };

const FINISHED: Finalized = { outcome: 'finished' };
const FINALIZE_BACKOFF_MS = 1000;

/** Takes a set off a cluster that it is no longer bound to, as its `deletionPolicy` says. */
export class BindingFinalizer {
  /** By `pairKey`. */
  private readonly timers = new Map<string, FinalizerTimers>();
  /** By `pairKey`: what an uninstall has done so far, and how it ended. It takes several reconciles. */
  private readonly removals = new Map<string, { changes: ChangeSet; ending?: string }>();

  constructor(private readonly options: BindingOptions) {}

  forget(pair: Pair): void {
    this.timers.delete(pairKey(pair));
    this.removals.delete(pairKey(pair));
  }

  /** Orphans or uninstalls the add-ons, within the timeouts. */
  async finalize(subject: BindingSubject): Promise<Finalized> {
    return this.conclude(subject, await this.advance(subject));
  }

  /** Goes as far as it can in this reconcile, and returns the state that it has reached. */
  private async advance(subject: BindingSubject): Promise<FinalizerState> {
    const { connections, settings } = this.options;
    const { timings, clock, uninstallTimeoutMs } = settings;
    const { pair, set, cluster, binding } = subject;
    const limits = { ...timings, uninstallTimeoutMs };
    const view = viewForFinalizer(set, cluster, binding);

    const first = decideBeforeConnecting(view);
    if (first.state !== 'NeedsCluster') return first;
    const link = connections.connect(pair, subject);
    if (link.phase === 'connecting') return { state: 'Connecting' };

    const timersBefore = this.timers.get(pairKey(pair)) ?? startTimers(clock());
    this.timers.set(pairKey(pair), timersBefore);
    const next = decideBeforeAttempt(view, timersBefore, limits, clock());
    if (next.state !== 'Removing') return next;

    const { isOverdue } = next;
    const attempt: RemovalAttempt =
      link.phase === 'down'
        ? { outcome: 'unfinished', wait: link.problem }
        : await this.attemptRemoval(connectedRun(subject, link.connection), view.deletes, isOverdue);
    const timers = timersAfterAttempt(timersBefore, attempt, clock());
    this.timers.set(pairKey(pair), timers);
    return decideAfterAttempt(view, { ...attempt, isOverdue }, timers, limits, clock());
  }

  /** Posts the Event or writes the status that a state calls for. */
  private async conclude(subject: BindingSubject, reached: FinalizerState): Promise<Finalized> {
    const { events, settings } = this.options;
    const { set, binding } = subject;
    switch (reached.state) {
      case 'Moved':
      case 'NothingToOrphan':
        return FINISHED;
      case 'Removed':
        return this.recordEnding(subject, this.removals.get(pairKey(subject.pair))?.ending);
      case 'Paused':
        if (reached.skipsUninstall) events.record(set, gaveUpEvent(subject, reached.cause));
        return FINISHED;
      case 'GaveUp': {
        const event = gaveUpEvent(subject, reached.cause);
        events.record(set, event);
        return this.recordEnding(subject, event.message);
      }
      case 'Connecting':
        await noteLeaving(this.options, binding, set);
        return { outcome: 'waiting', result: { resyncAfter: settings.timings.orphanUnreachableMs } };
      case 'AwaitingTeardown':
        return { outcome: 'waiting', result: { requeueAfter: reached.remainingMs } };
      case 'Retrying': {
        const { wait } = reached;
        const noted = await noteLeaving(this.options, binding, set);
        await writeReport(this.options, noted, { outcome: 'notSynced', problem: wait });
        return { outcome: 'waiting', result: { maxBackoff: FINALIZE_BACKOFF_MS, requeueAfter: wait.requeueAfter } };
      }
    }
  }

  /** Adds the uninstall to the cluster's history. There is no `ending` if the cluster had nothing of the set. */
  private async recordEnding(
    { pair, binding: { status } }: BindingSubject,
    ending: string | undefined,
  ): Promise<Finalized> {
    const { histories, settings } = this.options;
    if (ending === undefined) return FINISHED;
    const { changes = [] } = this.removals.get(pairKey(pair)) ?? {};
    const entry = uninstallEntry(changes, ending, status?.appliedRevision, timestamp(new Date(settings.clock())));
    await histories.store(pair.cluster, { ...pair.set, changes: [...(status?.history ?? []), entry] });
    this.removals.delete(pairKey(pair));
    return FINISHED;
  }

  /** Opens the cluster and carries out the `deletionPolicy`. */
  private async attemptRemoval(run: BindingRun, deletes: boolean, isOverdue: boolean): Promise<RemovalAttempt> {
    const record = (event: Event): void => this.recordOnSet(run, event);
    try {
      const attempt = await withTarget(this.options, run, record, (target) =>
        this.removeAddons(run, target, deletes, isOverdue),
      );
      return isProblem(attempt) ? { outcome: 'unfinished', wait: attempt } : attempt;
    } catch (error) {
      if (!(error instanceof ConflictError)) throw error;
      return { outcome: 'unfinished', wait: newProblem('Uninstalling', 'The inventory was changed meanwhile') };
    }
  }

  private async removeAddons(
    run: BindingRun,
    target: ClusterTarget,
    deletes: boolean,
    isOverdue: boolean,
  ): Promise<RemovalAttempt> {
    if (deletes && !target.store.inventory && expectsInventory(run.binding.status))
      this.recordOnSet(
        run,
        warning('UninstallIncomplete', `Nothing was deleted. ${describeMissingInventory(run.cluster)}`),
      );
    const policy = await chooseUninstall(this.options.engine.fleet, run, target, { deletes, isOverdue });
    if (isProblem(policy)) return { outcome: 'unfinished', wait: policy };
    const result = await uninstall(this.options.engine, run, target, policy);
    run.debug('plan', () => ({ changes: describeChanges(result.changes), uninstall: result.outcome }));
    const event = uninstallEvent(result);
    if (event) this.recordOnSet(run, event);
    const earlier = this.removals.get(pairKey(run.pair))?.changes ?? [];
    this.removals.set(pairKey(run.pair), { changes: [...earlier, ...result.changes], ending: event?.message });
    return toRemovalAttempt(result);
  }

  /** The Events go on the set, since the binding is about to be deleted. */
  private recordOnSet({ pair, set }: BindingRun, event: Event): void {
    const message = `Cluster ${relativeName(pair.cluster, pair.set.namespace)}: ${event.message}`;
    this.options.events.record(set, { ...event, message });
  }
}

function toRemovalAttempt(result: UninstallResult): RemovalAttempt {
  if (result.outcome === 'queued') return { outcome: 'queued', wait: result.wait };
  if (result.outcome !== 'sourceUnreadable' && result.outcome !== 'deleting') return { outcome: 'removed' };
  const { message, requeueAfter } = result.wait;
  return { outcome: 'unfinished', wait: { ...newProblem('Uninstalling', message), requeueAfter } };
}
