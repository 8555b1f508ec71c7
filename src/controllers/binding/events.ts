import type { Binding } from '../../api/binding.js';
import type { Cluster } from '../../api/cluster.js';
import { findCondition, normal, warning, type Event } from '../../api/conditions.js';
import { describeVersionChange, type HistoryChange } from '../../api/history.js';
import { describeObject, relativeName } from '../../api/object.js';
import { driftPolicyOf, type ResourceSet } from '../../api/set.js';
import { count, firstFew } from '../../lib/text.js';
import { deletionPolicyOf } from '../../sync/prune/uninstall-verdict.js';
import type { UninstallResult } from '../../sync/prune/uninstall.js';
import type { ChangeSet, ChangeSetEntry } from '../../workload/context.js';
import type { Observation } from './status.js';

const NAMED = { repaired: 5, pruned: 10, logged: 50 };

/** The Events for what a reconcile did, the writes of an apply aside. */
export function eventsOf(changes: ChangeSet): Event[] {
  const of = (action: ChangeSetEntry['action']): ChangeSetEntry[] =>
    changes.filter((change) => change.action === action);
  const listing = (reason: string, verb: string, items: string[], shown: number): Event[] =>
    items.length > 0 ? [normal(reason, `${verb} ${firstFew(items, shown)}`)] : [];
  const named = (action: ChangeSetEntry['action'], separator = ''): string[] =>
    of(action).map(({ object, note }) => describeObject(object) + (note ? separator + note : ''));
  return [
    ...of('takeOver').map(({ object: { namespace, name } }) =>
      normal(
        'HelmReleaseTakenOver',
        `Taking over the Helm release ${namespace}/${name}. Do not run helm uninstall: delete its Secrets, labelled owner=helm,name=${name}`,
      ),
    ),
    ...named('recreate').map((object) =>
      normal('Recreating', `Deleted ${object} to recreate it, since an immutable field changed`),
    ),
    ...listing('DriftRepaired', 'Put back:', named('repair', ' '), NAMED.repaired),
    ...listing('Pruned', 'Deleted', named('delete'), NAMED.pruned),
    ...listing('PruneSkipped', 'Kept', named('keep', ': '), NAMED.pruned),
  ];
}

/** For a change that is now applied in full. */
export function appliedEvent({ revision, versions = [], objects = [], objectCount, message }: HistoryChange): Event {
  const rest = objectCount - objects.length;
  const named = [...objects.map(({ object }) => object), ...(rest > 0 ? [`and ${rest} more`] : [])].join('; ');
  const sentences = [
    `Wrote ${count(objectCount, 'object')} for revision ${revision}${named && `: ${named}`}`,
    versions.map(describeVersionChange).join(', '),
    message,
  ];
  return normal('Applied', sentences.filter(Boolean).join('. '));
}

/** The Events for how a sync ended. What the binding's status says already is not repeated, so a restart posts nothing. */
export function eventsAfterSync({ status }: Binding, observation: Observation): Event[] {
  const { spec, drift, pruneWait: pruneWait } = observation;
  const reported = (type: string): string | undefined => findCondition(status?.conditions, type)?.message;
  const events: Event[] = [];
  if (driftPolicyOf(spec) === 'Report' && drift.length > 0 && firstFew(drift) !== reported('Drifted'))
    events.push(warning('DriftDetected', firstFew(drift)));
  if (pruneWait?.reason === 'NothingRendered' && pruneWait.message !== reported('Pruned'))
    events.push(warning(pruneWait.reason, pruneWait.message));
  return events;
}

/** For a binding that is removed although its cluster could not be cleaned up. */
export function gaveUpEvent(
  { set, cluster, binding }: { set: ResourceSet; cluster: Cluster; binding: Binding },
  cause: string,
): Event {
  const entries = firstFew((binding.status?.resources ?? set.spec.resources).map(describeObject), NAMED.pruned);
  const [reason, skipped] =
    deletionPolicyOf(set, cluster, binding) === 'Delete'
      ? ['UninstallIncomplete', `uninstalling; the objects of ${entries} may be left`]
      : ['ReleaseSkipped', 'marking its inventory as orphaned; its add-ons stay'];
  const name = relativeName(cluster.metadata, set.metadata.namespace);
  return warning(reason, `Unbound Cluster ${name} without ${skipped}. ${cause}`);
}

/** For an uninstall that has ended. */
export function uninstallEvent(result: UninstallResult): Event | undefined {
  if (result.outcome === 'orphaned') return normal('Released', `Orphaned the add-ons, which stay${result.why}`);
  if (result.outcome === 'deleted') return normal('Uninstalled', 'Uninstalled');
  if (result.outcome !== 'abandoned') return undefined;
  const { left, wait: hold } = result;
  const names = left.length > 0 ? ` and left ${firstFew(left.map(describeObject), NAMED.pruned)}` : '';
  return warning('UninstallIncomplete', `Gave up${names}. ${hold.message}`);
}

/** For the debug log. */
export function describeChanges(changes: ChangeSet): string[] {
  return changes.slice(0, NAMED.logged).map(({ action, object }) => `${action} ${describeObject(object)}`);
}
