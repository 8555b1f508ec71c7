import type { Cluster } from '../api/cluster.js';
import { normal } from '../api/conditions.js';
import type { Teardown } from '../api/lifecycle.js';
import { isLive, keyOf, relativeName, type NamespacedName } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import type { BoundSet } from '../fleet/fleet-index.js';
import { stringAt } from '../lib/json.js';
import type { Track } from '../runtime/dependencies.js';
import { ConflictError, earliest } from '../runtime/reconcile.js';
import type { CachedWorker, LifecycleCache } from './cache.js';
import type { CheckedBindings } from './checked-bindings.js';
import type { LifecycleContext } from './context.js';
import { HOLDS_SKIPPED, type HoldOutcome } from './hold-conditions.js';
import type { ClusterScope, HoldWriter } from './hold-writer.js';
import { teardownDeadline } from './holds.js';
import {
  armedCondition,
  bypassedCondition,
  decideHeldDeletion,
  decideTeardown,
  heldKinds,
  holdingCondition,
  teardownEndEvent,
  type HeldDeletionView,
  type TeardownExtent,
  type UnfinishedCleanUp,
} from './teardown-states.js';

export interface TeardownHoldOptions extends Pick<
  LifecycleContext,
  'fleet' | 'providers' | 'events' | 'timings' | 'clock'
> {
  cache: LifecycleCache;
  writer: HoldWriter;
  checked: CheckedBindings;
}

/** What this process has seen of one Cluster's deletion. */
interface WatchedDeletion {
  watchedSince: number;
  /** By set, what it had left to do when it was last checked. */
  left: Map<string, string | undefined>;
  /** The Event that ends the teardown has been posted. */
  hasEnded?: true;
}

/**
 * Carries out `lifecycle.teardown`. Cluster API starts to delete at once, so the holds are in place at all times. The
 * Cluster's annotation is written before them and removed after them, so that a new process knows where to look for
 * any.
 */
export class TeardownHold {
  private readonly deletions = new Map<string, WatchedDeletion>();
  /** When each worker was first seen being deleted without its Cluster, by Cluster and UID. */
  private readonly leavingAlone = new Map<string, Map<string, number>>();

  constructor(private readonly options: TeardownHoldOptions) {}

  forget(cluster: NamespacedName): void {
    this.deletions.delete(keyOf(cluster));
    this.leavingAlone.delete(keyOf(cluster));
  }

  /** `holders` are the sets with a teardown that are not paused. */
  async reconcile(scope: ClusterScope, holders: BoundSet[], track: Track): Promise<HoldOutcome> {
    const { cache, writer } = this.options;
    const markedExtent = scope.cluster.metadata.annotations?.[writer.keys.teardown];
    const isMarked = markedExtent !== undefined;
    if (isMarked) await cache.watchWorkers(heldKinds(markedExtent));
    const teardown = decideTeardown(scope.cluster, holders.map(teardownOf), isMarked);
    switch (teardown.state) {
      case 'Skipped':
        await this.callOff(scope, HOLDS_SKIPPED.message);
        return { condition: HOLDS_SKIPPED };
      case 'NotAsked':
        await this.callOff(scope, 'No set holds the deletion any more');
        return {};
      case 'Armed':
        return this.arm(scope, teardown.extent);
      case 'Deleting':
        return this.holdDeletion(scope, holders, track);
      case 'DeletingUnheld':
        await this.liftAll(scope);
        return {};
    }
  }

  /** Lifts the holds on the workers of a Cluster that is gone, as when someone has removed its finalizer. */
  async liftAbandoned(name: NamespacedName): Promise<void> {
    const { fleet, cache, writer } = this.options;
    this.forget(name);
    const held = cache.workers(name).filter((worker) => writer.isHeld(worker));
    if (held.length === 0) return;
    if (await fleet.freshCluster(name)) throw new ConflictError('the cache is behind');
    for (const worker of held) await writer.lift(worker, undefined);
  }

  /** Lifts the holds, and posts an Event if a deletion was waiting for them. */
  private async callOff(scope: ClusterScope, why: string): Promise<void> {
    const { cluster } = scope;
    const checkedSets = this.deletions.get(keyOf(cluster.metadata))?.left.size ?? 0;
    await this.liftAll(scope);
    if (checkedSets > 0) this.options.events.record(cluster, normal('TeardownSkipped', why));
  }

  private async arm(scope: ClusterScope, extent: TeardownExtent): Promise<HoldOutcome> {
    const { cache, writer } = this.options;
    const kinds = heldKinds(extent);
    await cache.watchWorkers(kinds);
    const workers = cache.workers(scope.cluster.metadata);
    const wanted = workers.filter(({ type }) => kinds.includes(type));
    const unwanted = workers.filter(({ type }) => !kinds.includes(type));
    const staying = wanted.filter(({ object }) => isLive(object));
    const leaving = wanted.filter((worker) => !isLive(worker.object) && writer.isHeld(worker));

    for (const worker of unwanted) await writer.lift(worker, scope.cluster);
    await writer.annotate(scope, 'teardown', extent);
    for (const worker of staying) await writer.place(worker, scope.cluster);
    const requeueAfter = await this.liftLeaving(scope.cluster, leaving);
    return { condition: armedCondition(extent, staying.length > 0), requeueAfter };
  }

  /**
   * Lifts the holds on workers that are deleted without their Cluster, since a scale-down or a remediation must go
   * ahead. Each waits a moment, since one `kubectl delete -f` may reach a MachineDeployment before its Cluster.
   * Resolves to the time until the next worker is due.
   */
  private async liftLeaving(cluster: Cluster, leaving: CachedWorker[]): Promise<number | undefined> {
    const { fleet, writer } = this.options;
    const graces = this.timeGraces(cluster, leaving);
    const due = graces.filter(({ remainingMs }) => remainingMs <= 0);
    if (due.length > 0 && !isLive(await fleet.freshCluster(cluster.metadata)))
      throw new ConflictError('the cache is behind');
    for (const { worker } of due) await writer.lift(worker, cluster);
    return earliest(...graces.map(({ remainingMs }) => remainingMs).filter((ms) => ms > 0));
  }

  /** Remembers when each leaving worker was first seen, and returns how much of its grace is left. */
  private timeGraces(cluster: Cluster, leaving: CachedWorker[]): { worker: CachedWorker; remainingMs: number }[] {
    const { timings, clock } = this.options;
    const key = keyOf(cluster.metadata);
    const now = clock();
    const before = this.leavingAlone.get(key);
    const firstSeen = ({ object }: CachedWorker): number => before?.get(object.metadata.uid) ?? now;
    if (leaving.length === 0) this.leavingAlone.delete(key);
    else this.leavingAlone.set(key, new Map(leaving.map((worker) => [worker.object.metadata.uid, firstSeen(worker)])));
    return leaving.map((worker) => ({ worker, remainingMs: firstSeen(worker) + timings.pruneGraceMs - now }));
  }

  private async holdDeletion(scope: ClusterScope, holders: BoundSet[], track: Track): Promise<HoldOutcome> {
    const { fleet, events, timings, clock } = this.options;
    const { cluster } = scope;
    const watched = this.watchedDeletion(cluster);
    const unfinished = holders
      .map((holder) => this.findUnfinished(holder, cluster, watched, track))
      .filter((cleanUp) => cleanUp !== undefined);
    const controlPlane = unfinished.length > 0 ? await this.observeControlPlane(cluster, track) : 'kept';
    const deletion = decideHeldDeletion({ unfinished, controlPlane, isCacheStale: Boolean(fleet.trouble) }, clock());
    switch (deletion.state) {
      case 'Holding':
        return { condition: holdingCondition(deletion.deadline, deletion.causes), requeueAfter: deletion.remainingMs };
      case 'BeingBypassed':
        return { condition: bypassedCondition(deletion.causes), requeueAfter: deletion.remainingMs };
      case 'CacheStale':
        return { requeueAfter: timings.retrySoonMs };
      case 'Done':
      case 'TimedOut':
      case 'Bypassed':
        if (!watched.hasEnded) events.record(cluster, teardownEndEvent(deletion));
        watched.hasEnded = true;
        await this.liftAll(scope);
        return {};
    }
  }

  private watchedDeletion({ metadata }: Cluster): WatchedDeletion {
    const watched = this.deletions.get(keyOf(metadata)) ?? { watchedSince: this.options.clock(), left: new Map() };
    this.deletions.set(keyOf(metadata), watched);
    return watched;
  }

  private findUnfinished(
    holder: BoundSet,
    cluster: Cluster,
    watched: WatchedDeletion,
    track: Track,
  ): UnfinishedCleanUp | undefined {
    const left = this.leftBy(holder, cluster, watched, track);
    if (left === undefined) return undefined;
    const { deletionTimestamp = '', namespace } = cluster.metadata;
    return {
      cause: `ClusterResourceSet ${relativeName(holder.pair.set, namespace)}: ${left}`,
      deadline: teardownDeadline(teardownOf(holder), Date.parse(deletionTimestamp), watched.watchedSince),
    };
  }

  /** What the set has yet to clean up, if anything. While its binding is being reconciled, the last answer stands. */
  private leftBy(
    { pair, set }: BoundSet,
    cluster: Cluster,
    { left }: WatchedDeletion,
    track: Track,
  ): string | undefined {
    const { fleet, checked } = this.options;
    const key = keyOf(pair.set);
    const check = checked.get(pair, set, cluster, track);
    if (!check) return left.has(key) ? left.get(key) : 'It has not been checked yet';
    // A cluster that never came up has nothing in it.
    const neverRan = check.isDown && fleet.bindingsOfCluster(pair.cluster).every(({ status }) => !status?.resources);
    left.set(key, neverRan ? undefined : check.left?.message);
    return left.get(key);
  }

  /** A control plane that cannot be read, or that the Cluster never had, counts as kept. */
  private async observeControlPlane(cluster: Cluster, track: Track): Promise<HeldDeletionView['controlPlane']> {
    if (!cluster.spec?.controlPlaneRef) return 'kept';
    const controlPlane = await this.options.providers.read(cluster, 'controlPlane', track);
    if (isProblem(controlPlane)) return controlPlane.reason === 'WaitingForCluster' ? 'gone' : 'kept';
    return stringAt(controlPlane.object, 'metadata', 'deletionTimestamp') ? 'going' : 'kept';
  }

  private async liftAll(scope: ClusterScope): Promise<void> {
    const { cache, writer } = this.options;
    for (const worker of cache.workers(scope.cluster.metadata)) await writer.lift(worker, scope.cluster);
    await writer.annotate(scope, 'teardown', undefined);
    this.forget(scope.cluster.metadata);
  }
}

function teardownOf({ set }: BoundSet): Teardown {
  return set.spec.lifecycle?.teardown ?? {};
}
