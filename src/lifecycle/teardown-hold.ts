import type { Cluster } from '../api/cluster.js';
import { normal, timestamp, warning, type ConditionState } from '../api/conditions.js';
import { skipsHolds } from '../api/lifecycle.js';
import { Annotation } from '../api/names.js';
import { isLive, keyOf, relativeName, type NamespacedName } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { stringAt } from '../lib/json.js';
import { firstFew } from '../lib/text.js';
import type { Track } from '../runtime/dependencies.js';
import { ConflictError, earliest } from '../runtime/reconcile.js';
import type { LifecycleCache, Worker } from './cache.js';
import type { CheckedBindings } from './checked-bindings.js';
import type { LifecycleContext } from './context.js';
import type { ClusterScope, HoldOutcome, HoldWriter } from './hold-writer.js';
import { teardownDeadline, WORKER_KINDS } from './holds.js';

export interface TeardownHoldOptions extends Pick<
  LifecycleContext,
  'fleet' | 'providers' | 'events' | 'timings' | 'clock'
> {
  cache: LifecycleCache;
  writer: HoldWriter;
  checked: CheckedBindings;
}

/** The value of the Cluster's annotation: what is kept, and so which kinds may have a hold. */
type Kept = 'control-plane' | 'workers';

/** What this process has seen of one teardown. */
interface Progress {
  watchedSince: number;
  /** What each set had left to do when it was last checked. */
  left: Map<string, string | undefined>;
  hasEnded?: true;
}

/**
 * `lifecycle.teardown`. Cluster API starts to delete at once, so the holds are in place at all times. The Cluster's
 * annotation is written before them and removed after them, so that a new process knows where to look for any.
 */
export class TeardownHold {
  private readonly teardowns = new Map<string, Progress>();
  /** When each worker was first seen being deleted without its Cluster, by Cluster and UID. */
  private readonly leavingAlone = new Map<string, Map<string, number>>();

  constructor(private readonly options: TeardownHoldOptions) {}

  forget(cluster: NamespacedName): void {
    this.teardowns.delete(keyOf(cluster));
    this.leavingAlone.delete(keyOf(cluster));
  }

  /** `holders` are the sets with a teardown that are not paused. */
  async reconcile(scope: ClusterScope, holders: BoundSet[], track: Track): Promise<HoldOutcome> {
    const { cache, writer } = this.options;
    const { cluster } = scope;
    const marked = cluster.metadata.annotations?.[writer.keys.teardown];
    if (marked !== undefined) await cache.watchWorkers(kindsFor(marked));
    if (holders.length === 0 || skipsHolds(cluster)) {
      const wasWaiting = this.teardowns.get(keyOf(cluster.metadata))?.left.size;
      await this.release(scope);
      if (wasWaiting)
        this.options.events.record(
          cluster,
          normal('TeardownSkipped', skipsHolds(cluster) ? SKIPPED.message : 'No set holds the deletion any more'),
        );
      return { state: skipsHolds(cluster) ? SKIPPED : undefined };
    }
    if (!cluster.metadata.deletionTimestamp) return this.arm(scope, holders);
    if (marked !== undefined) return this.wait(scope, holders, track);
    await this.release(scope);
    return {};
  }

  /** For a Cluster that is gone, as when someone has removed its finalizer. */
  async liftAbandoned(name: NamespacedName): Promise<void> {
    const { fleet, cache, writer } = this.options;
    this.forget(name);
    const held = cache.workers(name).filter((worker) => writer.isHeld(worker));
    if (held.length === 0) return;
    if (await fleet.freshCluster(name)) throw new ConflictError('the cache is behind');
    for (const worker of held) await writer.setHeld(worker, false, undefined);
  }

  private async arm(scope: ClusterScope, holders: BoundSet[]): Promise<HoldOutcome> {
    const { cache, writer } = this.options;
    const kept: Kept = holders.some(({ set }) => set.spec.lifecycle?.teardown?.keepWorkers)
      ? 'workers'
      : 'control-plane';
    const isWanted = ({ type }: Worker): boolean => kindsFor(kept).includes(type);
    await cache.watchWorkers(kindsFor(kept));
    const workers = cache.workers(scope.cluster.metadata);
    for (const worker of workers.filter((one) => !isWanted(one))) await writer.setHeld(worker, false, scope.cluster);
    await writer.annotate(scope, 'teardown', kept);
    const staying = workers.filter((one) => isWanted(one) && isLive(one.object));
    for (const worker of staying) await writer.setHeld(worker, true, scope.cluster);
    const leaving = workers.filter((one) => isWanted(one) && !isLive(one.object) && writer.isHeld(one));
    const requeueAfter = await this.releaseLeaving(scope.cluster, leaving);
    if (staying.length === 0) return { state: NO_WORKERS, requeueAfter };
    const what = kept === 'workers' ? 'its control plane and its workers stay' : 'its control plane stays';
    const message = `When the Cluster is deleted, ${what} until this set has cleaned up`;
    return { state: { status: 'True', reason: 'Armed', message }, requeueAfter };
  }

  /**
   * A scale-down or a remediation must go ahead. It waits a moment, since one `kubectl delete -f` may reach a
   * MachineDeployment before its Cluster. Resolves to the time until the next one is due.
   */
  private async releaseLeaving(cluster: Cluster, leaving: Worker[]): Promise<number | undefined> {
    const { fleet, writer, timings, clock } = this.options;
    const key = keyOf(cluster.metadata);
    const before = this.leavingAlone.get(key);
    const since = new Map(
      leaving.map(({ object: { metadata } }) => [metadata.uid, before?.get(metadata.uid) ?? clock()]),
    );
    if (since.size > 0) this.leavingAlone.set(key, since);
    else this.leavingAlone.delete(key);
    const waits = leaving.map((worker) => ({
      worker,
      ms: (since.get(worker.object.metadata.uid) ?? 0) + timings.pruneGraceMs - clock(),
    }));
    const due = waits.filter(({ ms }) => ms <= 0);
    if (due.length > 0 && !isLive(await fleet.freshCluster(cluster.metadata)))
      throw new ConflictError('the cache is behind');
    for (const { worker } of due) await writer.setHeld(worker, false, cluster);
    return earliest(...waits.map(({ ms }) => (ms > 0 ? ms : undefined)));
  }

  private async wait(scope: ClusterScope, holders: BoundSet[], track: Track): Promise<HoldOutcome> {
    const { fleet, events, timings, clock } = this.options;
    const { cluster } = scope;
    const { deletionTimestamp = '', namespace } = cluster.metadata;
    const progress: Progress = this.teardowns.get(keyOf(cluster.metadata)) ?? {
      watchedSince: clock(),
      left: new Map(),
    };
    this.teardowns.set(keyOf(cluster.metadata), progress);
    const unfinished = holders.flatMap((holder) => {
      const left = this.leftBy(holder, cluster, progress, track);
      if (left === undefined) return [];
      const { teardown = {} } = holder.set.spec.lifecycle ?? {};
      return {
        cause: `ClusterResourceSet ${relativeName(holder.pair.set, namespace)}: ${left}`,
        deadline: teardownDeadline(teardown, Date.parse(deletionTimestamp), progress.watchedSince),
      };
    });
    const causes = firstFew(unfinished.map(({ cause }) => cause));
    const deadline = Math.max(0, ...unfinished.map((one) => one.deadline));
    const controlPlane = unfinished.length > 0 ? await this.controlPlaneOf(cluster, track) : 'kept';
    if (deadline > clock() && controlPlane !== 'gone') {
      const message = `The Cluster's deletion is held until ${timestamp(new Date(deadline))} at most. ${causes}`;
      const state: ConditionState =
        controlPlane === 'kept'
          ? { status: 'True', reason: 'Holding', message }
          : { status: 'False', reason: 'Bypassed', message: `${BYPASSED}. ${causes}` };
      return { state, requeueAfter: deadline - clock() };
    }
    if (unfinished.length === 0 && fleet.trouble) return { requeueAfter: timings.retrySoonMs };
    if (!progress.hasEnded) {
      const cutShort =
        controlPlane === 'kept'
          ? warning('TeardownTimedOut', `The timeout has passed, and the deletion goes on. ${causes}`)
          : warning('TeardownBypassed', `${BYPASSED}. ${causes}`);
      events.record(cluster, unfinished.length > 0 ? cutShort : normal('TeardownDone', 'Nothing is left to clean up'));
      progress.hasEnded = true;
    }
    await this.release(scope);
    return {};
  }

  /** A control plane that cannot be read, or that the Cluster never had, counts as kept. */
  private async controlPlaneOf(cluster: Cluster, track: Track): Promise<'kept' | 'going' | 'gone'> {
    if (!cluster.spec?.controlPlaneRef) return 'kept';
    const found = await this.options.providers.read(cluster, 'controlPlane', track);
    if (isProblem(found)) return found.reason === 'WaitingForCluster' ? 'gone' : 'kept';
    return stringAt(found.object, 'metadata', 'deletionTimestamp') ? 'going' : 'kept';
  }

  /** What the set has yet to clean up, if anything. */
  private leftBy({ pair, set }: BoundSet, cluster: Cluster, { left }: Progress, track: Track): string | undefined {
    const { fleet, checked } = this.options;
    const key = keyOf(pair.set);
    const check = checked.get(pair, set, cluster, track);
    if (!check) return left.has(key) ? left.get(key) : 'It has not been checked yet';
    // A cluster that never came up has nothing in it.
    const neverRan = check.isDown && fleet.bindingsOfCluster(pair.cluster).every(({ status }) => !status?.resources);
    left.set(key, neverRan ? undefined : check.left?.message);
    return left.get(key);
  }

  private async release(scope: ClusterScope): Promise<void> {
    const { cache, writer } = this.options;
    for (const worker of cache.workers(scope.cluster.metadata)) await writer.setHeld(worker, false, scope.cluster);
    await writer.annotate(scope, 'teardown', undefined);
    this.forget(scope.cluster.metadata);
  }
}

const SKIPPED: ConditionState = {
  status: 'False',
  reason: 'Skipped',
  message: `The Cluster has the annotation ${Annotation.skipHolds}`,
};

const BYPASSED = 'The control plane was deleted around the hold, as by a foreground deletion of the Cluster';

const NO_WORKERS: ConditionState = {
  status: 'False',
  reason: 'NoWorkers',
  message: 'The Cluster has no MachineDeployment or MachinePool to hold, so a teardown would race with its deletion',
};

export function kindsFor(kept: string): (typeof WORKER_KINDS)[number][] {
  return WORKER_KINDS.filter(({ hold }) => hold === 'teardown' || kept === 'workers');
}
