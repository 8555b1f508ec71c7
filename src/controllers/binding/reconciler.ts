import { installationOf, type Binding, type Keep } from '../../api/binding.js';
import type { Event } from '../../api/conditions.js';
import { isTearingDown } from '../../api/lifecycle.js';
import { generatedBindingName, hasFinalizer } from '../../api/names.js';
import { isLive } from '../../api/object.js';
import { isProblem, newProblem } from '../../api/reasons.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { staysOnCluster, whyRetained, type BindingRoles, type Pairing, type PairView } from '../../fleet/pairing.js';
import { pauseOf } from '../../fleet/pauses.js';
import { ChangeJournal } from '../../history/journal.js';
import { messageOf } from '../../lib/text.js';
import { ConflictError, earliest, type ReconcileContext, type Result } from '../../runtime/reconcile.js';
import { noteProtections, storeProtections, type KeepRequest } from '../../sync/prune/missed-changes.js';
import type { ClusterTarget } from '../../sync/target.js';
import { BindingFinalizer } from './finalizer.js';
import { generatedBinding, metadataInUse } from './metadata.js';
import { noteLeaving, withTarget, writeReport, type BindingOptions } from './scope.js';
import { idleProblemOf, type BindingReport } from './status.js';
import { BindingSyncer, type Synced } from './syncer.js';

/** Nothing watches a cluster's Services, so a teardown polls. */
const TEARDOWN_POLL_MS = 2000;

/**
 * Reconciles one set on one cluster. The key is that pair and not a binding's name, so that a user's binding can replace
 * a generated one without the two ever running at once.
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

  async reconcile(pair: Pair, context: ReconcileContext): Promise<Result> {
    const { fleet } = this.options.engine;
    this.options.checked.delete(pair);
    if (!fleet.isOurs(pair)) {
      this.forget(pair);
      return {};
    }
    const view = fleet.view(pair);
    const { set, cluster } = view;
    const pairing = fleet.pairingOf(view);
    return staysOnCluster(pairing) && set && cluster
      ? this.reconcileNormal(pair, context, pairing, { ...view, set, cluster })
      : this.reconcileDelete(pair, context, pairing, view);
  }

  /** The set is bound to the cluster: make sure that there is a binding, connect, and sync. */
  private async reconcileNormal(
    pair: Pair,
    context: ReconcileContext,
    pairing: Pairing,
    view: Required<PairView>,
  ): Promise<Result> {
    const { engine, bindings, connections, checked, pacing } = this.options;
    const { set, cluster } = view;
    this.finalizer.forget(pair);
    const pause = pauseOf({ set, cluster, binding: pairing.active }) ?? engine.fleet.whyMirrorWaits(set);

    // Start to connect now, while the binding is written.
    const phase = pause ? undefined : connections.connect(pair, context).phase;
    const deferred = phase && pairing.state === 'NeedsBinding' ? pacing.deferBinding(phase) : undefined;
    if (deferred) return deferred;
    const active = pairing.state === 'NeedsBinding' ? await this.generateBinding(pair, view) : pairing.active;
    const binding =
      active && (await bindings.updateMetadata(active, metadataInUse(active, pair, cluster, view.bindings)));
    // The set may have been deleted before the binding had its finalizer. Nothing would then uninstall what is applied now.
    if (binding !== pairing.active && context.superseded()) return {};
    const deleted = pairing.obsolete.find(hasFinalizer);
    if (binding) this.journal.inherit(pair, binding, pairing.obsolete.concat(this.deleted.get(pairKey(pair)) ?? []));
    if (binding) this.deleted.delete(pairKey(pair));
    else if (deleted) this.deleted.set(pairKey(pair), deleted);
    await this.removeUnusedBindings(pairing);
    if (pause) connections.disconnect(pair);
    if (!binding) return {};

    const subject = { ...context, pair, set, cluster, binding };
    if (pause) {
      const noted = 'departing' in pairing ? await noteLeaving(this.options, binding, set) : binding;
      await this.reportAndKeep({ ...subject, binding: noted }, { outcome: 'paused', message: pause });
      return {};
    }
    const link = connections.connect(pair, context);
    if (link.phase === 'down') {
      await this.reportAndKeep(subject, { outcome: 'notSynced', problem: link.problem });
      checked.set(subject, { left: link.problem, isDown: true });
    }
    if (link.phase !== 'connected') return {};

    const scope = { ...subject, installation: installationOf(binding), connection: link.connection };
    const record = (event: Event): void => this.options.events.record(binding, event);
    const teardown = isTearingDown(cluster) ? set.spec.lifecycle?.teardown : undefined;
    const sync = async (target: ClusterTarget): Promise<Synced> => {
      const synced = await (teardown
        ? this.syncer.tearDown(scope, target, whyRetained(pairing), teardown)
        : this.syncer.sync(scope, target, whyRetained(pairing)));
      if (!synced.report) return synced;
      // The report goes first, since working out what the set protects may take a chart's download, or fail.
      scope.binding = await this.report(scope, synced.report);
      const keep = await storeProtections(engine, scope, target.store, synced.isCurrent ?? false);
      scope.binding = await this.reportKeep(scope.binding, keep);
      return synced;
    };
    const synced = await withTarget(this.options, scope, record, sync).catch(async (error: unknown) => {
      // If it is the management cluster that failed, this report fails too. The queue logs either error and retries.
      const problem = newProblem('InternalError', messageOf(error));
      if (!(error instanceof ConflictError))
        await writeReport(this.options, scope.binding, { outcome: 'notSynced', problem });
      throw error;
    });
    const { retrySoonMs, pollMs } = this.options.settings.timings;
    // The tracker replaces a connection when its certificate is rotated. That is no failure to report.
    if (isProblem(synced) && !link.connection.retired)
      await this.reportAndKeep({ ...scope, connection: undefined }, { outcome: 'notSynced', problem: synced });
    const { result, report, left }: Synced = isProblem(synced)
      ? { result: { maxBackoff: pollMs }, left: synced }
      : synced;
    if ((report ?? teardown) && !context.superseded()) checked.set(subject, { left });
    // Nothing watches the inventory, so it is polled while a second controller writes it too.
    const poll = connections.isContended(pair) ? retrySoonMs : undefined;
    return { ...result, requeueAfter: earliest(result.requeueAfter, poll, teardown && TEARDOWN_POLL_MS) };
  }

  /** The set is no longer bound to the cluster: finalize, then remove the binding. */
  private async reconcileDelete(
    pair: Pair,
    context: ReconcileContext,
    pairing: Pairing,
    view: PairView,
  ): Promise<Result> {
    const { engine, bindings } = this.options;
    const binding = view.bindings.find(hasFinalizer);
    if (binding || pairing.obsolete.length > 0) {
      // Each of the three caches can be a moment behind, so ask the API server before anything is removed.
      const fresh = await engine.fleet.freshView(pair);
      const confirmed = engine.fleet.pairingOf(fresh);
      if (staysOnCluster(confirmed) || confirmed.obsolete.length !== pairing.obsolete.length)
        throw new ConflictError('the cache is behind');
      const { set, cluster } = fresh;
      const unfinished =
        binding &&
        set &&
        isLive(cluster) &&
        (await this.finalizer.finalize({ ...context, pair, set, cluster, binding }));
      if (unfinished) return unfinished;
    }
    this.forget(pair);
    // The binding is deleted last, so that a label which comes back during the uninstall finds it as it was.
    const obsolete = await Promise.all(
      pairing.obsolete.map((one) => (isLive(one) ? bindings.removeFinalizer(one) : Promise.resolve(one))),
    );
    await this.removeUnusedBindings({ ...pairing, obsolete });
    if (pairing.active) {
      const problem = idleProblemOf(pair, view);
      await writeReport(this.options, await bindings.removeFinalizer(pairing.active), {
        outcome: 'notSynced',
        problem,
      });
    }
    return {};
  }

  /** For a cluster that is not synced now. */
  private async reportAndKeep(request: KeepRequest & { pair: Pair }, report: BindingReport): Promise<void> {
    const binding = await this.report(request, report);
    await this.reportKeep(binding, await noteProtections(this.options.engine, { ...request, binding }));
  }

  private async report({ pair, binding }: { pair: Pair; binding: Binding }, report: BindingReport): Promise<Binding> {
    const written = await writeReport(this.options, binding, { ...report, history: this.journal.unwritten(pair) });
    this.journal.written(pair);
    return written;
  }

  private reportKeep(binding: Binding, keep: Keep | undefined): Promise<Binding> {
    return this.options.bindings.updateStatus(binding, { ...binding.status, keep });
  }

  private generateBinding(pair: Pair, { cluster, bindings }: Required<PairView>): Promise<Binding> {
    const { namespace } = pair.cluster;
    const name = generatedBindingName(pair.cluster.name, pair.set);
    if (this.options.engine.fleet.bindings.get({ namespace, name }))
      throw new Error(`AddonBinding ${name} is in the way`);
    const earlier = bindings.concat(this.deleted.get(pairKey(pair)) ?? []);
    return this.options.bindings.create(namespace, generatedBinding(pair, cluster, earlier));
  }

  /** Deletes generated bindings that are no longer needed, and marks duplicates. The cluster is not touched. */
  private async removeUnusedBindings({ active, obsolete, duplicates }: BindingRoles): Promise<void> {
    const { bindings } = this.options;
    for (const binding of obsolete)
      await (isLive(binding) ? bindings.delete(binding) : bindings.removeFinalizer(binding));
    const message = `AddonBinding ${active?.metadata.name} already binds this set to this cluster`;
    const conflict = { outcome: 'notSynced', problem: newProblem('Conflict', message) } as const;
    for (const binding of duplicates)
      await writeReport(this.options, await bindings.removeFinalizer(binding), conflict);
  }

  private forget(pair: Pair): void {
    this.finalizer.forget(pair);
    this.journal.forget(pair);
    this.deleted.delete(pairKey(pair));
    this.options.connections.disconnect(pair);
  }
}
