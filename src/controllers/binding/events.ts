// The Kubernetes Events that a binding's reconcile posts.
import type { Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { findCondition, normal, warning, type Event } from '../../api/conditions.js';
import { describeObject, relativeName } from '../../api/object.js';
import { driftPolicyOf, type ResourceSet } from '../../api/set.js';
import { firstFew } from '../../lib/text.js';
import { requestedDeletionPolicy } from '../../sync/prune/uninstall-verdict.js';
import type { UninstallResult } from '../../sync/prune/uninstall.js';
import type { ChangeSet, ChangeSetEntry } from '../../workload/context.js';
import type { Observation } from './status.js';

/** How many objects a message names before it counts the rest. */
const NAMED = { repaired: 5, pruned: 10, logged: 50 };

/** The Events for what a reconcile did. The writes of an apply get theirs from the history. */
export function eventsForChanges(changes: ChangeSet): Event[] {
  const withAction = (action: ChangeSetEntry['action']): ChangeSet =>
    changes.filter((change) => change.action === action);
  return [
    ...withAction('takeOver').map(takeOverEvent),
    ...describeWithNotes(withAction('recreate'), '').map((object) =>
      normal('Recreating', `Deleted ${object} to recreate it, since an immutable field changed`),
    ),
    ...listingEvent('DriftRepaired', 'Put back:', describeWithNotes(withAction('repair'), ' '), NAMED.repaired),
    ...listingEvent('Pruned', 'Deleted', describeWithNotes(withAction('delete'), ''), NAMED.pruned),
    ...listingEvent('PruneSkipped', 'Kept', describeWithNotes(withAction('keep'), ': '), NAMED.pruned),
  ];
}

function takeOverEvent({ object: { namespace, name } }: ChangeSetEntry): Event {
  const message = `Taking over the Helm release ${namespace}/${name}. Do not run helm uninstall: delete its Secrets, labelled owner=helm,name=${name}`;
  return normal('HelmReleaseTakenOver', message);
}

function describeWithNotes(changes: ChangeSet, separator: string): string[] {
  return changes.map(({ object, note }) => describeObject(object) + (note ? separator + note : ''));
}

/** One Event that lists the items, or none if there are no items. */
function listingEvent(reason: string, verb: string, items: string[], shown: number): Event[] {
  return items.length > 0 ? [normal(reason, `${verb} ${firstFew(items, shown)}`)] : [];
}

/**
 * The Events for how a sync ended. What the binding's status says already is not repeated, so a restart posts nothing.
 */
export function eventsAfterSync({ status }: Binding, observation: Observation): Event[] {
  const { spec, drift, pruneWait } = observation;
  const reported = (type: string): string | undefined => findCondition(status?.conditions, type)?.message;
  const events: Event[] = [];
  if (driftPolicyOf(spec) === 'Report' && drift.length > 0 && firstFew(drift) !== reported('Drifted'))
    events.push(warning('DriftDetected', firstFew(drift)));
  if (pruneWait?.reason === 'NothingRendered' && pruneWait.message !== reported('Pruned'))
    events.push(warning(pruneWait.reason, pruneWait.message));
  return events;
}

/** The Event for a binding that is removed although its cluster could not be cleaned up. */
export function gaveUpEvent(
  { set, cluster, binding }: { set: ResourceSet; cluster: Cluster; binding: Binding },
  cause: string,
): Event {
  const entries = firstFew((binding.status?.resources ?? set.spec.resources).map(describeObject), NAMED.pruned);
  const name = relativeName(cluster.metadata, set.metadata.namespace);
  const unbound = `Unbound Cluster ${name} without`;
  if (requestedDeletionPolicy(set, cluster, binding) === 'Delete')
    return warning('UninstallIncomplete', `${unbound} uninstalling; the objects of ${entries} may be left. ${cause}`);
  return warning('ReleaseSkipped', `${unbound} marking its inventory as orphaned; its add-ons stay. ${cause}`);
}

/** The Event for an uninstall, if it has ended. */
export function uninstallEvent(result: UninstallResult): Event | undefined {
  if (result.outcome === 'orphaned') return normal('Released', `Orphaned the add-ons, which stay${result.why}`);
  if (result.outcome === 'deleted') return normal('Uninstalled', 'Uninstalled');
  if (result.outcome !== 'abandoned') return undefined;
  const { left, wait } = result;
  const names = left.length > 0 ? ` and left ${firstFew(left.map(describeObject), NAMED.pruned)}` : '';
  return warning('UninstallIncomplete', `Gave up${names}. ${wait.message}`);
}

/** Lists the first changes for the debug log. */
export function describeChanges(changes: ChangeSet): string[] {
  return changes.slice(0, NAMED.logged).map(({ action, object }) => `${action} ${describeObject(object)}`);
}
