import type { Binding, Keep } from '../../api/binding.js';
import type { Event } from '../../api/conditions.js';
import type { Teardown } from '../../api/lifecycle.js';
import { generatedBindingName, hasFinalizer } from '../../api/names.js';
import { isLive } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { staysOnCluster, whyRetained, type BindingRoles, type Pairing, type PairView } from '../../fleet/pairing.js';
import { whyPaused } from '../../fleet/pauses.js';
import { ChangeJournal } from '../../history/journal.js';
import { messageOf } from '../../lib/text.js';
import { TEARDOWN_POLL_MS, teardownUnderWay } from '../../lifecycle/clean-up.js';
import { ConflictError, earliest, type ReconcileContext, type ReconcileResult } from '../../runtime/reconcile.js';
import { noteProtections, storeProtections } from '../../sync/prune/missed-changes.js';
import type { ClusterTarget } from '../../sync/target.js';
import { BindingFinalizer } from './finalizer.js';
import { generatedBinding, metadataInUse } from './metadata.js';
import {
  connectedRun,
  noteLeaving,
  withTarget,
  writeReport,
  type BindingOptions,
  type BindingRun,
  type BindingSubject,
} from './scope.js';
import { explainIdleBinding, type BindingReport } from './status.js';
import { BindingSyncer, type Synced } from './syncer.js';

/**
 * Reconciles one set on one cluster. The key is that pair and not a binding's name, so that a user's binding can
 * replace a generated one without the two ever running at once.
 */
export class BindingReconciler {
  /** A generated binding that someone has deleted, until its replacement of the same name can be created. */
  private readonly deleted = new Map<string, Binding>();
  private readonly journal = new ChangeJournal();
  private readonly syncer: BindingSyncer;
  private readonly finalizer: BindingFinalizer;

  constructor(private readonly options: BindingOptions) {
    this.syncer = new BindingSyncer(options, this.journal);
    this.finalizer = new BindingFinalizer(options);
  }

  async reconcile(pair: Pair, context: ReconcileContext): Promise<ReconcileResult> {
    const { fleet } = this.options.engine;
    this.options.checked.delete(pair);
    if (!fleet.isOurs(pair)) {
      this.forget(pair);
      return {};
    }
    const view = fleet.view(pair);
    const { set, cluster } = view;
    const pairing = fleet.pairingOf(view);
    if (!set || !cluster) return this.reconcileDelete(pair, context, pairing, view);
    switch (pairing.state) {
      case 'NeedsBinding':
      case 'Bound':
      case 'LeavingWhenResumed':
      case 'Retained':
      case 'RetainedForTeardown':
        return this.reconcileNormal(pair, context, pairing, { ...view, set, cluster });
      case 'Leaving':
      case 'Unbound':
        return this.reconcileDelete(pair, context, pairing, view);
    }
  }

  /** The set stays on the cluster: make sure that there is a binding, connect, and sync. */
  private async reconcileNormal(
    pair: Pair,
    context: ReconcileContext,
    pairing: Pairing,
    view: Required<PairView>,
  ): Promise<ReconcileResult> {
    const { engine, connections } = this.options;
    const { set, cluster } = view;
    this.finalizer.forget(pair);
    const pause = whyPaused({ set, cluster, binding: pairing.active }) ?? engine.fleet.whyMirrorWaits(set);

    const deferred = pause ? undefined : this.startConnecting(pair, context, pairing);
    if (deferred) return deferred;

    const binding = await this.ensureBinding(pair, pairing, view);
    // The set may have been deleted before the binding had its finalizer. Nothing would then uninstall what is applied
    // now.
    if (binding !== pairing.active && context.superseded()) return {};
    this.rememberDeleted(pair, binding, pairing.obsolete);
    await this.removeUnusedBindings(pairing);
    if (pause) connections.disconnect(pair);
    if (!binding) return {};

    const subject = { ...context, pair, set, cluster, binding };
    if (pause) return this.reportPaused(subject, pairing, pause);
    const link = connections.connect(pair, context);
    switch (link.phase) {
      case 'connecting':
        return {};
      case 'down':
        return this.reportUnreachable(subject, link.problem);
      case 'connected':
        return this.reconcileConnected(connectedRun(subject, link.connection), whyRetained(pairing));
    }
  }

  /** The set is to leave the cluster, or has left it: finalize, then remove the binding. */
  private async reconcileDelete(
    pair: Pair,
    context: ReconcileContext,
    pairing: Pairing,
    view: PairView,
  ): Promise<ReconcileResult> {
    const binding = view.bindings.find(hasFinalizer);
    if (binding || pairing.obsolete.length > 0) {
      const { set, cluster } = await this.confirmUnbound(pair, pairing);
      if (binding && set && isLive(cluster)) {
        const finalized = await this.finalizer.finalize({ ...context, pair, set, cluster, binding });
        if (finalized.outcome === 'waiting') return finalized.result;
      }
    }
    this.forget(pair);
    // The binding is deleted last, so that a label which comes back during the uninstall finds it as it was.
    const obsolete = await this.removeFinalizersOfLive(pairing.obsolete);
    await this.removeUnusedBindings({ ...pairing, obsolete });
    if (pairing.active) await this.setAside(pairing.active, explainIdleBinding(pair, view));
    return {};
  }

  /**
   * Lets the connection be made while the binding is written. Returns a result if the pacing puts a new binding off.
   */
  private startConnecting(pair: Pair, context: ReconcileContext, { state }: Pairing): ReconcileResult | undefined {
    const { connections, pacing } = this.options;
    const { phase } = connections.connect(pair, context);
    return state === 'NeedsBinding' ? pacing.deferBinding(phase) : undefined;
  }

  /**
   * The binding in use, with its labels, owner and finalizer. Undefined if there is none and none may be generated yet.
   */
  private async ensureBinding(pair: Pair, pairing: Pairing, view: Required<PairView>): Promise<Binding | undefined> {
    const active = pairing.state === 'NeedsBinding' ? await this.generateBinding(pair, view) : pairing.active;
    if (!active) return undefined;
    return this.options.bindings.updateMetadata(active, metadataInUse(active, pair, view.cluster, view.bindings));
  }

  private generateBinding(pair: Pair, { cluster, bindings }: Required<PairView>): Promise<Binding> {
    const { namespace } = pair.cluster;
    const name = generatedBindingName(pair.cluster.name, pair.set);
    if (this.options.engine.fleet.bindings.get({ namespace, name }))
      throw new Error(`AddonBinding ${name} is in the way`);
    return this.options.bindings.create(namespace, generatedBinding(pair, cluster, this.withDeleted(pair, bindings)));
  }

  private rememberDeleted(pair: Pair, binding: Binding | undefined, obsolete: Binding[]): void {
    if (binding) {
      this.deleted.delete(pairKey(pair));
      return;
    }
    const deleted = obsolete.find(hasFinalizer);
    if (deleted) this.deleted.set(pairKey(pair), deleted);
  }

  private withDeleted(pair: Pair, bindings: Binding[]): Binding[] {
    const deleted = this.deleted.get(pairKey(pair));
    return deleted ? [...bindings, deleted] : bindings;
  }

  private async reportPaused(subject: BindingSubject, { state }: Pairing, message: string): Promise<ReconcileResult> {
    const isDeparting = state === 'LeavingWhenResumed' || state === 'Retained';
    const binding = isDeparting ? await noteLeaving(this.options, subject.binding, subject.set) : subject.binding;
    await this.reportWithoutCluster({ ...subject, binding }, { outcome: 'paused', message });
    return {};
  }

  private async reportUnreachable(subject: BindingSubject, problem: Problem): Promise<ReconcileResult> {
    await this.reportWithoutCluster(subject, { outcome: 'notSynced', problem });
    this.options.checked.set(subject, { left: problem, isDown: true });
    return {};
  }

  /** Syncs, tells the lifecycle holds how that ended, and works out when to come back. */
  private async reconcileConnected(run: BindingRun, retained: Problem | undefined): Promise<ReconcileResult> {
    const { connections, checked, settings } = this.options;
    const teardown = teardownUnderWay(run.set, run.cluster);
    const outcome = await this.openAndSync(run, retained, teardown);
    const { result, report, left } = isProblem(outcome) ? await this.reportClusterFailure(run, outcome) : outcome;

    const isConfirmed = report !== undefined || teardown !== undefined;
    if (isConfirmed && !run.superseded()) checked.set(run, { left });

    // Nothing watches the inventory, so it is polled while a second controller writes it too.
    const inventoryPoll = connections.isContended(run.pair) ? settings.timings.retrySoonMs : undefined;
    const teardownPoll = teardown ? TEARDOWN_POLL_MS : undefined;
    return { ...result, requeueAfter: earliest(result.requeueAfter, inventoryPoll, teardownPoll) };
  }

  /** Resolves to a Problem if the cluster cannot be opened, or stops answering. */
  private async openAndSync(
    run: BindingRun,
    retained: Problem | undefined,
    teardown: Teardown | undefined,
  ): Promise<Synced | Problem> {
    const { binding } = run;
    const record = (event: Event): void => this.options.events.record(binding, event);
    try {
      return await withTarget(this.options, run, record, async (target) => {
        const synced = teardown
          ? await this.syncer.tearDown(run, target, retained, teardown)
          : await this.syncer.sync(run, target, retained);
        await this.reportSynced(run, target, synced);
        return synced;
      });
    } catch (error) {
      if (error instanceof ConflictError) throw error;
      // If it is the management cluster that failed, this report fails too. The queue logs either error and retries.
      const problem = newProblem('InternalError', messageOf(error));
      await writeReport(this.options, run.binding, { outcome: 'notSynced', problem });
      throw error;
    }
  }

  private async reportSynced(run: BindingRun, { store }: ClusterTarget, synced: Synced): Promise<void> {
    const { report, isCurrent = false } = synced;
    if (!report) return;
    // The report goes first, since working out what the set protects may take a chart's download, or fail.
    run.binding = await this.reportWithHistory(run, report);
    const keep = await storeProtections(this.options.engine, run, store, isCurrent);
    run.binding = await this.reportKeep(run.binding, keep);
  }

  private async reportClusterFailure(run: BindingRun, problem: Problem): Promise<Synced> {
    const { connection, ...subject } = run;
    // The tracker replaces a connection when its certificate is rotated, which is no failure to report.
    if (!connection.retired) await this.reportWithoutCluster(subject, { outcome: 'notSynced', problem });
    return { result: { maxBackoff: this.options.settings.timings.pollMs }, left: problem };
  }

  /** Reports on a cluster that is not synced now. What the set protects is noted in the binding's status meanwhile. */
  private async reportWithoutCluster(subject: BindingSubject, report: BindingReport): Promise<void> {
    const binding = await this.reportWithHistory(subject, report);
    const keep = await noteProtections(this.options.engine, { ...subject, binding });
    await this.reportKeep(binding, keep);
  }

  private async reportWithHistory({ pair, binding }: BindingSubject, report: BindingReport): Promise<Binding> {
    const written = await writeReport(this.options, binding, { ...report, history: this.journal.unwritten(pair) });
    this.journal.written(pair);
    return written;
  }

  private reportKeep(binding: Binding, keep: Keep | undefined): Promise<Binding> {
    return this.options.bindings.updateStatus(binding, { ...binding.status, keep });
  }

  /** Each of the three caches can be a moment behind, so the API server is asked before anything is removed. */
  private async confirmUnbound(pair: Pair, cached: Pairing): Promise<PairView> {
    const { fleet } = this.options.engine;
    const view = await fleet.freshView(pair);
    const confirmed = fleet.pairingOf(view);
    if (staysOnCluster(confirmed) || confirmed.obsolete.length !== cached.obsolete.length)
      throw new ConflictError('the cache is behind');
    return view;
  }

  /** The bindings that are being deleted already are returned as they are. */
  private removeFinalizersOfLive(obsolete: Binding[]): Promise<Binding[]> {
    const { bindings } = this.options;
    return Promise.all(
      obsolete.map(async (binding) => (isLive(binding) ? bindings.removeFinalizer(binding) : binding)),
    );
  }

  /** Deletes generated bindings that are no longer needed, and marks duplicates. The cluster is not touched. */
  private async removeUnusedBindings({ active, obsolete, duplicates }: BindingRoles): Promise<void> {
    const { bindings } = this.options;
    for (const binding of obsolete) {
      if (isLive(binding)) await bindings.delete(binding);
      else await bindings.removeFinalizer(binding);
    }
    const message = `AddonBinding ${active?.metadata.name} already binds this set to this cluster`;
    for (const binding of duplicates) await this.setAside(binding, newProblem('Conflict', message));
  }

  /** Takes the finalizer off a user's binding that has nothing to do, and says why in its status. */
  private async setAside(binding: Binding, problem: Problem): Promise<void> {
    const withoutFinalizer = await this.options.bindings.removeFinalizer(binding);
    await writeReport(this.options, withoutFinalizer, { outcome: 'notSynced', problem });
  }

  private forget(pair: Pair): void {
    this.finalizer.forget(pair);
    this.journal.forget(pair);
    this.deleted.delete(pairKey(pair));
    this.options.connections.disconnect(pair);
  }
}
