import type { Binding } from '../../api/binding.js';
import { findCondition } from '../../api/conditions.js';
import type { FleetIndex, Pair } from '../../fleet/fleet-index.js';
import { Priority } from '../../runtime/work-queue.js';

/** A cluster this young counts as new even if it has some add-ons, since its CNI may not be among them. */
const YOUNG_MS = 60_000;

/**
 * A new cluster cannot work without its CNI, so it goes first. Then come changes, and last the bindings that are
 * only checked because the controller has started.
 */
export function priorityOf(fleet: FleetIndex, pair: Pair, atStart: boolean): number {
  const hasHadAny = fleet.bindingsOfCluster(pair.cluster).some(hasInstalled);
  const { set, cluster, bindings } = fleet.view(pair);
  const { status } = bindings[0] ?? {};
  const isYoung = Date.now() - Date.parse(cluster?.metadata.creationTimestamp ?? '') < YOUNG_MS;
  if (cluster && !bindings.some(hasInstalled) && (!hasHadAny || isYoung)) return Priority.urgent;
  if (!atStart) return Priority.change;
  const isSettled =
    findCondition(status?.conditions, 'Ready')?.status === 'True' &&
    status?.appliedRevision === set?.status?.revision &&
    set?.status?.observedGeneration === set?.metadata.generation;
  return isSettled ? Priority.resync : Priority.change;
}

function hasInstalled({ status }: Binding): boolean {
  return status?.appliedRevision !== undefined || (status?.resources?.some(({ applied }) => applied) ?? false);
}
