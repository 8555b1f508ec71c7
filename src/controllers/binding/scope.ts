// What the steps of a binding's reconcile share.
import type { Binding } from '../../api/binding.js';
import { stampFor, type Event } from '../../api/conditions.js';
import { HOLD_CONDITIONS } from '../../api/lifecycle.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import type { ResourceSet } from '../../api/set.js';
import type { CelPool } from '../../health/cel/pool.js';
import type { EventRecorder } from '../../kube/events.js';
import { onlyStatusChanged } from '../../kube/store.js';
import { sameJson } from '../../lib/json.js';
import type { CheckedBindings } from '../../lifecycle/checked-bindings.js';
import type { ReconcileContext } from '../../runtime/reconcile.js';
import type { Clock, Timings } from '../../runtime/timings.js';
import type { Engine } from '../../sync/engine.js';
import { clusterProblemOf, openTarget } from '../../sync/open.js';
import { keepOnLeaving } from '../../sync/prune/filters.js';
import type { BindingScope } from '../../sync/scope.js';
import type { ClusterTarget } from '../../sync/target.js';
import type { FleetCache } from '../cache/fleet-cache.js';
import type { ObjectClient } from '../object-client.js';
import type { BindingConnections } from './connections.js';
import { eventsOf } from './events.js';
import type { Pacing } from './pacing.js';
import { bindingStatusOf, type BindingReport } from './status.js';

export interface BindingOptions {
  engine: Engine & { fleet: FleetCache };
  bindings: ObjectClient<Binding>;
  connections: BindingConnections;
  cel: CelPool;
  checked: CheckedBindings;
  events: EventRecorder;
  settings: { timings: Timings; clock: Clock; uninstallTimeoutMs: number };
  pacing: Pacing;
}

export type BindingRun = BindingScope & ReconcileContext & { binding: Binding };

/** Opens the cluster for `work`, and posts Events for what that changed, even if the cluster then stops answering. */
export async function withTarget<T>(
  { engine, connections, settings }: BindingOptions,
  scope: BindingRun,
  record: (event: Event) => void,
  work: (target: ClusterTarget) => Promise<T>,
): Promise<T | Problem> {
  const { pruneGraceMs } = settings.timings;
  const options = { ...connections.stateOf(scope.pair, scope.connection), pruneGraceMs };
  try {
    const target = await openTarget(engine, scope, options);
    return isProblem(target) ? target : await work(target).finally(() => eventsOf(target.changes).forEach(record));
  } catch (error) {
    return clusterProblemOf(error, scope.connection);
  }
}

export function writeReport(
  { bindings, settings }: BindingOptions,
  binding: Binding,
  report: BindingReport,
): Promise<Binding> {
  const latest = withLatestStatus(bindings, binding);
  return bindings.updateStatus(latest, bindingStatusOf(latest.status, report, stampFor(latest, settings.clock())));
}

/** The lifecycle controller writes its conditions meanwhile, which is no reason to reconcile again. */
function withLatestStatus({ cache }: ObjectClient<Binding>, binding: Binding): Binding {
  const cached = cache.get(binding.metadata);
  const hasOnlyNewHolds = (after: Binding): boolean =>
    onlyStatusChanged({ before: binding, after }) && sameJson(withoutHolds(after), withoutHolds(binding));
  return cached && hasOnlyNewHolds(cached) ? cached : binding;
}

function withoutHolds({ status }: Binding): object {
  return {
    ...status,
    conditions: status?.conditions?.filter(({ type }) => !HOLD_CONDITIONS.some((hold) => hold === type)) ?? [],
  };
}

/** Remembers a `deletionPolicy` of Orphan for a cluster that cannot be told of it now. */
export function noteLeaving({ bindings }: BindingOptions, binding: Binding, { spec }: ResourceSet): Promise<Binding> {
  const { status } = binding;
  return bindings.updateStatus(binding, { ...status, keep: keepOnLeaving(status?.keep, spec) });
}
