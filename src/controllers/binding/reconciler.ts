import type { Binding } from '../../api/binding.js';
import { stampFor } from '../../api/conditions.js';
import { generatedBindingName, hasFinalizer } from '../../api/names.js';
import { isLive, relativeName } from '../../api/object.js';
import { messageOf, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import { keepOnLeaving } from '../../apply/prune/keep.js';
import type { LinkState } from '../../clusters/accessor.js';
import type { ClusterTracker } from '../../clusters/tracker.js';
import type { KeepNotes, KeepRequest } from '../../engine/keep-notes.js';
import { pairKey, type Pair } from '../../fleet/fleet-index.js';
import { pairingOf, pauseOf, type Pairing, type PairView } from '../../fleet/pairing.js';
import { ConflictError, type ReconcileContext, type Result } from '../../runtime/reconcile.js';
import { Priority } from '../../runtime/work-queue.js';
import type { FleetCache } from '../cache/fleet-cache.js';
import type { ObjectClient } from '../object-client.js';
import type { Parting } from './finalize.js';
import { generatedBinding, metadataInUse } from './metadata.js';
import type { Pass } from './scope.js';
import { bindingStatusOf, type BindingReport } from './status.js';
import type { Delivery } from './sync.js';
import type { Visits } from './targets.js';

export interface BindingReconcilerOptions {
  fleet: FleetCache;
  bindings: ObjectClient<Binding>;
  tracker: ClusterTracker;
  visits: Visits;
  delivery: Delivery;
  parting: Parting;
  keepNotes: KeepNotes;
  hasBacklog: () => boolean;
}

/**
 * Looks after one set on one cluster. It is keyed by that pair and not by a binding, so that one binding can take
 * another's place without the two ever working at once.
 */
export class BindingReconciler {
  /** A generated binding that someone has deleted, until the next one, which has its name, can be made. */
  private readonly deleted = new Map<string, Binding>();

  constructor(private readonly parts: BindingReconcilerOptions) {}

  async reconcile(pair: Pair, context: ReconcileContext): Promise<Result> {
    if (!this.parts.fleet.isOurs(pair)) {
      this.forget(pair);
      return {};
    }
    const view = this.parts.fleet.view(pair);
    const { set, cluster } = view;
    const pass = { ...context, pair, wakeIn: (afterMs: number) => context.enqueue('requeue', { afterMs }) };
    const pairing = pairingOf(view);
    const stays = pairing.wanted || pairing.retained;
    return stays && set && cluster
      ? this.keep(pass, pairing, { ...view, set, cluster })
      : this.letGo(pass, pairing, view);
  }

  private async keep(pass: Pass, pairing: Pairing, view: Required<PairView>): Promise<Result> {
    const { set, cluster } = view;
    const { bindings, delivery, parting } = this.parts;
    const { pair } = pass;
    parting.forget(pair);
    const pause = pauseOf({ set, cluster, binding: pairing.active }) ?? this.parts.fleet.holdOnMirror(set);
    // Connecting starts now, beside the writes below.
    const isConnecting = !pause && this.connect(pass).phase === 'connecting';
    // With a backlog, the clusters that answer get their bindings first.
    if (isConnecting && pairing.generate && this.parts.hasBacklog()) return {};
    const active = pairing.generate ? await this.generate(pair, view) : pairing.active;
    const binding =
      active && (await bindings.updateMetadata(active, metadataInUse(active, pair, cluster, view.bindings)));
    // Until the binding had its finalizer, the set could vanish, and what this pass installed would never be uninstalled.
    if (binding !== pairing.active && pass.superseded()) return {};
    const gone = binding ? undefined : pairing.leaving.find(hasFinalizer);
    if (gone) this.deleted.set(pairKey(pair), gone);
    if (binding) this.deleted.delete(pairKey(pair));
    await this.clearAway(pairing);
    if (!binding || pause) {
      if (pause) this.disconnect(pair);
      if (!binding || !pause) return {};
      const noted = pairing.departing ? await this.noteLeaving(binding, set) : binding;
      await this.reportNoting({ ...pass, ...view, binding: noted }, { found: 'paused', message: pause });
      return {};
    }
    const link = this.connect(pass);
    if (link.phase === 'down')
      await this.reportNoting({ ...pass, ...view, binding }, { found: 'nothing', problem: link.problem });
    if (link.phase !== 'connected') return {};
    let latest = binding;
    const tell = async (report: BindingReport): Promise<Binding> => (latest = await this.report(latest, report));
    const errand = { ...pass, set, cluster, binding, connection: link.connection, retained: pairing.retained };
    const { report, outcome, isCurrent } = await delivery.deliver(errand, tell).catch(async (error: unknown) => {
      // If the management cluster is what failed, this may fail too. The queue logs either error and tries again.
      if (!(error instanceof ConflictError))
        await tell({ found: 'nothing', problem: { reason: 'InternalError', message: messageOf(error) } });
      throw error;
    });
    const connection = report?.found === 'record' ? link.connection : undefined;
    if (report) await this.reportNoting({ ...errand, binding: latest, connection }, report, isCurrent);
    return outcome;
  }

  /** The report goes first: working out what must be kept may take a chart's download, or fail. */
  private async reportNoting(request: KeepRequest, report: BindingReport, isCurrent = false): Promise<void> {
    const binding = await this.report(request.binding, report);
    const keep = await this.parts.keepNotes.after({ ...request, binding }, isCurrent);
    await this.parts.bindings.updateStatus(binding, { ...binding.status, keep });
  }

  private noteLeaving(binding: Binding, { spec }: ResourceSet): Promise<Binding> {
    const { status } = binding;
    return this.parts.bindings.updateStatus(binding, { ...status, keep: keepOnLeaving(status?.keep, spec) });
  }

  private async letGo(pass: Pass, pairing: Pairing, view: PairView): Promise<Result> {
    const { fleet, bindings, parting } = this.parts;
    const { pair } = pass;
    const holder = view.bindings.find(hasFinalizer);
    if (holder || pairing.leaving.length > 0) {
      // Three watches can each be a moment behind. Nothing is given up on their word alone.
      const fresh = await fleet.freshView(pair);
      const confirmed = pairingOf(fresh);
      if (confirmed.wanted || confirmed.retained || confirmed.leaving.length !== pairing.leaving.length)
        return { maxBackoff: 10_000 };
      const lingering = holder && (await parting.part(pass, fresh, holder, () => this.connect(pass)));
      if (holder && lingering) {
        const noted = fresh.set ? await this.noteLeaving(holder, fresh.set) : holder;
        if (lingering.problem) await this.report(noted, { found: 'nothing', problem: lingering.problem });
        return lingering.outcome;
      }
    }
    this.forget(pair);
    // A binding outlasts the uninstall, so that a label which comes back meanwhile finds it as it was.
    const leaving = await Promise.all(
      pairing.leaving.map((one) => (isLive(one) ? bindings.removeFinalizer(one) : Promise.resolve(one))),
    );
    await this.clearAway({ ...pairing, leaving });
    if (pairing.active) {
      await this.report(await bindings.removeFinalizer(pairing.active), {
        found: 'nothing',
        problem: absence(pair, view),
      });
    }
    return {};
  }

  private async generate(pair: Pair, { cluster, bindings }: Required<PairView>): Promise<Binding | undefined> {
    const { namespace } = pair.cluster;
    const name = generatedBindingName(pair.cluster.name, pair.set);
    if (this.parts.fleet.bindings.get({ namespace, name })) throw new Error(`AddonBinding ${name} is in the way`);
    return this.parts.bindings.create(
      namespace,
      generatedBinding(pair, cluster, bindings.concat(this.deleted.get(pairKey(pair)) ?? [])),
    );
  }

  /** Ends the bindings that do not speak for the pair. The cluster is not touched. */
  private async clearAway({ active, leaving, duplicates }: Pairing): Promise<void> {
    const { bindings } = this.parts;
    for (const binding of leaving)
      await (isLive(binding) ? bindings.delete(binding) : bindings.removeFinalizer(binding));
    for (const binding of duplicates) {
      const message = `AddonBinding ${active?.metadata.name} already binds this set to this cluster`;
      await this.report(await bindings.removeFinalizer(binding), {
        found: 'nothing',
        problem: { reason: 'Conflict', message },
      });
    }
  }

  private report(binding: Binding, report: BindingReport): Promise<Binding> {
    return this.parts.bindings.updateStatus(binding, bindingStatusOf(binding.status, report, stampFor(binding)));
  }

  private connect({ pair, priority, enqueue }: Pass): LinkState {
    const { fleet, tracker } = this.parts;
    // The Cluster may have moved to another shard during this pass.
    if (!fleet.isOurs(pair)) return { phase: 'connecting' };
    const before = tracker.use(pair.cluster, pairKey(pair), priority, ({ phase }) => {
      // What has begun is finished first, and clusters that answer go before reports on those that do not.
      if (phase === 'down') enqueue('the cluster is down', { priority: Priority.resync + 1 });
      else enqueue('the cluster is connected', { priority: before.phase === 'connecting' ? priority + 1 : undefined });
    });
    return before;
  }

  /** False if the cluster was not being visited. */
  private disconnect(pair: Pair): boolean {
    const wasVisited = this.parts.visits.close(pair);
    this.parts.tracker.release(pair.cluster, pairKey(pair));
    return wasVisited;
  }

  private forget(pair: Pair): void {
    this.parts.parting.forget(pair);
    this.deleted.delete(pairKey(pair));
    if (this.disconnect(pair)) this.parts.delivery.forget(pair);
  }
}

/** Why a binding that stays has nothing to do. */
function absence(pair: Pair, { set, cluster, admitted }: PairView): Problem {
  if (!cluster) return { reason: 'WaitingForCluster', message: `Cluster ${pair.cluster.name} does not exist` };
  if (!isLive(cluster)) return { reason: 'ClusterDeleting', message: `Cluster ${pair.cluster.name} is being deleted` };
  const here = set ? 'is being deleted' : 'does not exist';
  const why = admitted ? here : `does not exist, or does not admit the namespace ${pair.cluster.namespace}`;
  return {
    reason: 'SetNotFound',
    message: `ClusterResourceSet ${relativeName(pair.set, pair.cluster.namespace)} ${why}`,
  };
}
