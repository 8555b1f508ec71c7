// What the steps of a binding's reconcile share.
import { installationOf, type Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { stampFor, type Event } from '../../api/conditions.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { Connection } from '../../clusters/connection.js';
import type { Pair } from '../../fleet/fleet-index.js';
import type { CelPool } from '../../health/cel/pool.js';
import type { EventRecorder } from '../../kube/events.js';
import { onlyStatusChanged } from '../../kube/store.js';
import type { CheckedBindings } from '../../lifecycle/checked-bindings.js';
import { differOnlyInHolds } from '../../lifecycle/hold-conditions.js';
import type { RevisionStore } from '../../rollout/revision-store.js';
import type { ReconcileContext } from '../../runtime/reconcile.js';
import type { Clock, Timings } from '../../runtime/timings.js';
import type { Engine } from '../../sync/engine.js';
import { openTarget, toClusterProblem } from '../../sync/open.js';
import { keepOnLeaving } from '../../sync/prune/filters.js';
import type { BindingScope } from '../../sync/scope.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { FleetCache } from '../cache/fleet-cache.js';
import type { HistoryReconciler } from '../history.js';
import type { ObjectClient } from '../object-client.js';
import type { BindingConnections } from './connections.js';
import { eventsForChanges } from './events.js';
import type { Pacing } from './pacing.js';
import { buildBindingStatus, type BindingReport } from './status.js';

export interface BindingOptions {
  engine: Engine & { fleet: FleetCache };
  revisionStore: RevisionStore;
  bindings: ObjectClient<Binding>;
  connections: BindingConnections;
  cel: CelPool;
  checked: CheckedBindings;
  events: EventRecorder;
  histories: Pick<HistoryReconciler, 'store'>;
  settings: { timings: Timings; clock: Clock; uninstallTimeoutMs: number };
  pacing: Pacing;
}

/** One reconcile of a binding whose set and Cluster both exist. */
export interface BindingSubject extends ReconcileContext {
  pair: Pair;
  set: ResourceSet;
  cluster: Cluster;
  binding: Binding;
}

/** The same reconcile once its cluster is connected. Each status write replaces `binding` with the server's answer. */
export type BindingRun = BindingScope & BindingSubject;

export function connectedRun(subject: BindingSubject, connection: Connection): BindingRun {
  return { ...subject, installation: installationOf(subject.binding), connection };
}

/** Opens the cluster for `work`, and posts Events for what that changed, even if the cluster then stops answering. */
export async function withTarget<T>(
  { engine, connections, settings }: BindingOptions,
  run: BindingRun,
  record: (event: Event) => void,
  work: (target: ClusterTarget) => Promise<T>,
): Promise<T | Problem> {
  const { pruneGraceMs } = settings.timings;
  const options = { ...connections.stateFor(run.pair, run.connection), pruneGraceMs };
  try {
    const target = await openTarget(engine, run, options);
    if (isProblem(target)) return target;
    return await work(target).finally(() => eventsForChanges(target.changes).forEach(record));
  } catch (error) {
    return toClusterProblem(error, run.connection);
  }
}

export function writeReport(
  { bindings, settings }: BindingOptions,
  binding: Binding,
  report: BindingReport,
): Promise<Binding> {
  const latest = withLatestStatus(bindings, binding);
  return bindings.updateStatus(latest, buildBindingStatus(latest.status, report, stampFor(latest, settings.clock())));
}

/**
 * Picks up the conditions that the lifecycle controller has written meanwhile, so that they cause no write conflict.
 */
function withLatestStatus({ cache }: ObjectClient<Binding>, binding: Binding): Binding {
  const cached = cache.get(binding.metadata);
  if (!cached || !onlyStatusChanged({ before: binding, after: cached })) return binding;
  return differOnlyInHolds(cached.status, binding.status) ? cached : binding;
}

/** Remembers a `deletionPolicy` of Orphan for a cluster that cannot be told of it now. */
export function noteLeaving({ bindings }: BindingOptions, binding: Binding, { spec }: ResourceSet): Promise<Binding> {
  const { status } = binding;
  return bindings.updateStatus(binding, { ...status, keep: keepOnLeaving(status?.keep, spec) });
}
