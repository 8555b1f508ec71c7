import { clusterOfBinding } from '../../api/binding.js';
import { stampFor } from '../../api/conditions.js';
import { finalizersWithOurs, hasFinalizer } from '../../api/names.js';
import { keyOf, nameOf, relativeName, type NamespacedName } from '../../api/object.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Member } from '../../fleet/fleet-index.js';
import { pauseOf } from '../../fleet/pairing.js';
import { deletingSetStatusOf, pausedSetStatusOf, setStatusOf } from '../../fleet/set-status.js';
import { passesFilter } from '../../fleet/shard-filter.js';
import type { RenderPool } from '../../render/pool.js';
import type { Dependencies, Track } from '../../runtime/dependencies.js';
import type { Log } from '../../runtime/log.js';
import { DONE, WorkQueue, type Outcome } from '../../runtime/work-queue.js';
import { sourcesOf, type RevisionReader } from '../../sources/revision.js';
import type { DependsOn } from '../binding/depends-on.js';
import type { FleetCache } from '../cache/fleet-cache.js';
import { retryIfOvertaken, type ObjectClient } from '../object-client.js';
import type { DeletionGuards } from './deletion-guards.js';
import type { Rollouts } from './rollouts.js';

export interface SetReconcilerOptions {
  fleet: FleetCache;
  sets: ObjectClient<ResourceSet>;
  revisions: RevisionReader;
  pool: RenderPool;
  dependsOn: DependsOn;
  rollouts: Rollouts;
  guards: DeletionGuards;
  dependencies: Dependencies;
  log: Log;
}

const CONCURRENCY = 8;

/** Holds a set's finalizer, checks its sources, steers its rollout and sums up its bindings. It never calls a workload cluster. */
export class SetReconciler {
  readonly queue: WorkQueue<NamespacedName>;

  constructor(private readonly parts: SetReconcilerOptions) {
    const run = (name: NamespacedName): Promise<Outcome> => this.reconcile(name).catch(retryIfOvertaken);
    this.queue = new WorkQueue({ keyOf, run, concurrency: CONCURRENCY, log: parts.log });
  }

  private async reconcile(name: NamespacedName): Promise<Outcome> {
    const { fleet, sets, dependencies } = this.parts;
    const track = dependencies.begin(keyOf(name), () => this.queue.add(name));
    const set = fleet.sets.get(name);
    if (!set) await this.parts.guards.forget(name);
    if (!set || !passesFilter(fleet.share, set)) return DONE;
    const pause = pauseOf({ set });
    if (set.metadata.deletionTimestamp) {
      const left = fleet
        .bindingsOfSet(name)
        .filter(hasFinalizer)
        .map((binding) => {
          const cluster = clusterOfBinding(binding);
          return {
            clusterName: relativeName(cluster, name.namespace),
            labels: fleet.clusters.get(cluster)?.metadata.labels,
          };
        });
      await (left.length > 0
        ? sets.updateStatus(set, deletingSetStatusOf(set, left, stampFor(set)))
        : sets.removeFinalizer(set));
    } else if (pause) await sets.updateStatus(set, pausedSetStatusOf(set, pause, stampFor(set)));
    else return this.report(await sets.updateMetadata(set, { finalizers: finalizersWithOurs(set) }), track);
    return DONE;
  }

  private async report(set: ResourceSet, track: Track): Promise<Outcome> {
    const { fleet, sets, revisions, pool, dependsOn, rollouts, guards } = this.parts;
    const revision = await revisions.read(set, track);
    const sources = sourcesOf(revision);
    const fault = isProblem(sources) ? sources : await pool.check(keyOf(set.metadata), sources);
    const members = (): Member[] => fleet.membersOf(nameOf(set));
    const steered = await rollouts.steer(set, fault ? undefined : revision, members, track);
    const problem =
      fault ?? steered.problem ?? dependsOn.cycleThrough(nameOf(set), track) ?? this.unhonouredSelector(set);
    const current = members();
    const { deletions, approvals, ...judgement } = guards.judge(set, current, steered.isPaused ?? false);
    const report = {
      revision: isProblem(sources) ? undefined : revision.id,
      problem,
      members: current,
      rollout: steered.status,
      deletions,
      approvals,
    };
    await sets.updateStatus(set, setStatusOf(set, report, stampFor(set)));
    await judgement.conclude();
    for (const ms of [steered.afterMs, judgement.afterMs]) if (ms !== undefined) this.queue.addAfter(nameOf(set), ms);
    return problem?.retry || problem?.reason === 'SourceUnreadable' || problem?.reason === 'FetchFailed'
      ? { next: 'retry', maxMs: 60_000 }
      : DONE;
  }

  private unhonouredSelector({ metadata: { namespace }, spec }: ResourceSet): Problem | undefined {
    if (!spec.namespaceSelector || this.parts.fleet.isFleetNamespace(namespace)) return undefined;
    const message = `namespaceSelector is not honoured, since ${namespace} is not a --fleet-namespace of the controller. The set serves its own namespace alone`;
    return { reason: 'NotFleetNamespace', message };
  }
}
