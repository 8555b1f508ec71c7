import type { Binding, ResourceStatus } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import type { PendingApproval } from '../api/deletion-guard.js';
import type { Condition } from '../api/fields.js';
import { holdConditionsIn } from '../api/lifecycle.js';
import { Annotation } from '../api/names.js';
import { isLive, keyOf, nameOf, relativeName, type KubeObject, type NamespacedName } from '../api/object.js';
import { isFailure } from '../api/reasons.js';
import type { RolloutStatus } from '../api/rollout.js';
import { mismatchOf } from '../api/selector.js';
import type { ResourceSet } from '../api/set.js';
import type { FleetIndex } from '../fleet/fleet-index.js';
import { obstacleOf, ownFaultOf } from '../fleet/member-state.js';
import { pauseOf } from '../fleet/pauses.js';
import { rivalOf } from '../fleet/role-clashes.js';
import { approveCommand } from '../sync/approvals.js';
import { indexOf, type FleetObjects } from '../workspace/fleet-objects.js';
import { groupedProblems, type ProblemGroup } from './causes.js';
import { unreadSetsOf, type UnreadSet } from './unread-sets.js';

export interface ReportScope {
  /** Report the sets in this namespace, and any set on a cluster in it. Absent: all namespaces. */
  namespace?: string;
  /** Set names. Empty: all sets. */
  sets: string[];
  /** Filters the clusters. Absent: all clusters, and also the sets that have no cluster. */
  chooses?: (cluster: Cluster) => boolean;
  /** Explain for each cluster why the other sets do not select it. */
  explain: boolean;
  /** The objects are those of some namespaces only, so a fleet-wide set may have other clusters too. */
  isPartial?: boolean;
  /** Name everything `namespace/name`, also where the name alone would do. */
  qualified?: boolean;
}

export type State = 'ready' | 'waiting' | 'failed' | 'paused';

/** One set on one cluster. */
export interface Installation {
  cluster: string;
  set: string;
  state: State;
  reason: string;
  message: string;
  revision?: string;
  pinned?: boolean;
  drift?: string;
  /** The conditions of its lifecycle holds, if the set has any. */
  holds?: Pick<Condition, 'type' | 'status' | 'reason' | 'message'>[];
  resources: ResourceStatus[];
}

export interface SetSummary extends Record<State, number> {
  name: string;
  revision?: string;
  /** A problem of the set itself or of its rollout, rather than of one cluster. */
  problem?: { reason: string; message: string };
  /** Why a Directory is not at its repository's newest commit. Its last good build is in use. */
  stale?: { reason: string; message: string };
  rollout?: RolloutStatus;
  /** The user may not read the set, so this sums up only what its bindings report. */
  unread?: true;
  /** Its clusters in namespaces that the user may not read. The counts are then the set's own, and include them. */
  unreadClusters?: number;
  /** The deletions and waves that wait for an approval, each with the command that approves it. */
  approvals?: (PendingApproval & { command: string })[];
}

export interface FleetReport {
  /** Everything in scope is ready, apart from paused clusters. */
  ready: boolean;
  sets: SetSummary[];
  installations: Installation[];
  failures: ProblemGroup[];
  waits: ProblemGroup[];
  drift: ProblemGroup[];
  /** The holds that keep an upgrade waiting, and those that give no protection. Absent if there are none. */
  holds?: ProblemGroup[];
  /** The clusters on which two sets with one role are installed unasked. Absent if there are none. */
  roles?: ProblemGroup[];
  catalogs: { name: string; ready: boolean; message: string }[];
  otherSets: { cluster: string; set: string; why: string }[];
}

const NOT_OBSERVED = { reason: 'Progressing', message: 'The controller has not reported on its latest change' };

/** Sums up the statuses of the sets and bindings, for `outfitter status`. */
export function reportOn(objects: FleetObjects, scope: ReportScope): FleetReport {
  const fleet = indexOf(objects);
  const { namespace } = scope;
  const isInScope = ({ metadata }: KubeObject): boolean => namespace === undefined || metadata.namespace === namespace;
  const namespaces = new Set([...objects.sets, ...objects.clusters].map(({ metadata }) => metadata.namespace));
  const displayName = ({ metadata }: KubeObject): string =>
    scope.qualified ? keyOf(metadata) : namespaces.size > 1 ? relativeName(metadata, namespace ?? '') : metadata.name;
  const clusters = new Map(
    objects.clusters.filter((one) => scope.chooses?.(one) ?? true).map((one) => [keyOf(one.metadata), one]),
  );
  const isNamed = (set: NamespacedName): boolean =>
    scope.sets.length === 0 || scope.sets.includes(set.name) || scope.sets.includes(keyOf(set));
  const named = objects.sets.filter(({ metadata }) => isNamed(metadata));
  const reports: { summary: SetSummary; found: Installation[] }[] = named.flatMap((set) => {
    const found = installationsOf(fleet, set, (key) => {
      const cluster = clusters.get(key);
      return cluster && (isInScope(set) || isInScope(cluster)) ? displayName(cluster) : undefined;
    }).map((one) => ({ ...one, set: displayName(set) }));
    const isListed = found.length > 0 || (isInScope(set) && !scope.chooses);
    const beyond = scope.isPartial && !scope.chooses ? countsBeyond(set, found.length) : undefined;
    return isListed ? { summary: { ...summaryOf(set, displayName(set), found), ...beyond }, found } : [];
  });
  for (const unread of unreadSetsOf(objects).filter(({ set }) => isNamed(set))) {
    const name = keyOf(unread.set);
    const found = reportedBy(unread, (key) => {
      const cluster = clusters.get(key);
      return cluster && isInScope(cluster) ? displayName(cluster) : undefined;
    }).map((one) => ({ ...one, set: name }));
    if (found.length > 0) reports.push({ summary: { name, ...talliesOf(found), unread: true }, found });
  }
  const byName = new Intl.Collator('en', { numeric: true });
  const installations = reports
    .flatMap(({ found }) => found)
    .sort((a, b) => byName.compare(a.cluster, b.cluster) || byName.compare(a.set, b.set));
  const sets = reports.map(({ summary }) => summary).sort((a, b) => byName.compare(a.name, b.name));
  const inState = (...states: State[]): Installation[] => installations.filter(({ state }) => states.includes(state));
  const isDone = ({ rollout, problem, stale, approvals, waiting, failed }: SetSummary): boolean =>
    scope.chooses !== undefined ||
    (!problem && !stale && !approvals && waiting + failed === 0 && (rollout?.phase ?? 'Complete') === 'Complete');
  const holds = groupedProblems(
    installations.flatMap(({ cluster, set, holds: own = [] }) =>
      own
        .filter(({ status, reason }) => status !== 'True' || reason === 'Holding')
        .map(({ type, reason, message }) => ({ cluster, set, reason: `${type} ${reason}`, message })),
    ),
  );
  const roles = groupedProblems(
    [...clusters.values()].filter(isInScope).flatMap((cluster) => {
      const installed = fleet
        .setsOn(cluster)
        .flatMap(({ set, binding }) => (binding?.status?.resources?.some(({ applied }) => applied) ? set : []));
      return installed.flatMap((set) => {
        const { role } = rivalOf(set, installed, cluster) ?? {};
        const message = `Several installed sets provide ${role}. If that is meant, annotate the Cluster ${Annotation.sharedRoles}=${role}`;
        return role ? { cluster: displayName(cluster), set: displayName(set), reason: 'RoleShared', message } : [];
      });
    }),
  );
  return {
    ready: inState('waiting', 'failed').length === 0 && sets.every(isDone),
    sets,
    installations,
    failures: groupedProblems(inState('failed')),
    waits: groupedProblems(inState('waiting', 'paused')),
    drift: groupedProblems(
      installations.flatMap((one) => (one.drift ? { ...one, reason: 'Drifted', message: one.drift } : [])),
    ),
    holds: holds.length > 0 ? holds : undefined,
    roles: roles.length > 0 ? roles : undefined,
    catalogs: objects.catalogs.filter(isInScope).map((catalog) => {
      const { status, message = 'Not fetched yet' } = findCondition(catalog.status?.conditions, 'Ready') ?? {};
      return { name: displayName(catalog), ready: status === 'True', message };
    }),
    otherSets: (scope.explain ? [...clusters.values()].filter(isInScope) : []).flatMap((cluster) =>
      named.flatMap((set) => {
        const isOn = installations.some((one) => one.cluster === displayName(cluster) && one.set === displayName(set));
        const why = isOn ? undefined : whyNotSelected(fleet, set, cluster);
        return why ? { cluster: displayName(cluster), set: displayName(set), why } : [];
      }),
    ),
  };
}

function installationsOf(
  fleet: FleetIndex,
  set: ResourceSet,
  displayNameOf: (cluster: string) => string | undefined,
): Omit<Installation, 'set'>[] {
  const { metadata, status } = set;
  // Until the controller has observed the set's generation, the revision in its status is out of date.
  const revision =
    status?.observedGeneration === metadata.generation ? (status?.rollout?.revision ?? status?.revision) : undefined;
  return fleet.membersOf(nameOf(set), true).flatMap((member) => {
    const cluster = displayNameOf(member.key);
    if (cluster === undefined) return [];
    const pause = member.pause ?? pauseOf({ set });
    return installationOf(cluster, member.binding, pause, member.retained ?? obstacleOf(member, set, revision));
  });
}

/** Without the set, its revision is unknown, so each binding is taken at its word. */
function reportedBy(
  { bindings }: UnreadSet,
  displayNameOf: (cluster: string) => string | undefined,
): Omit<Installation, 'set'>[] {
  return [...bindings].flatMap(([key, binding]) => {
    const cluster = displayNameOf(key);
    if (cluster === undefined) return [];
    const { conditions, observedGeneration } = binding.status ?? {};
    const [ready, paused] = [findCondition(conditions, 'Ready'), findCondition(conditions, 'Paused')];
    const behind = observedGeneration === binding.metadata.generation && ready ? undefined : NOT_OBSERVED;
    const obstacle = behind ?? (ready?.status === 'True' ? undefined : ready);
    return installationOf(cluster, binding, paused?.status === 'True' ? paused.message : undefined, obstacle);
  });
}

function installationOf(
  cluster: string,
  binding: Binding | undefined,
  pause: string | undefined,
  notReady: SetSummary['problem'],
): Omit<Installation, 'set'> {
  const { spec, status: own } = binding ?? {};
  const held = own?.heldPrune && findCondition(own.conditions, 'Pruned');
  const obstacle = pause ? { reason: 'Paused', message: pause } : (notReady ?? held);
  const { reason, message } = obstacle ?? findCondition(own?.conditions, 'Ready') ?? { reason: '', message: '' };
  const state: State = pause ? 'paused' : !obstacle ? 'ready' : isFailure(reason) ? 'failed' : 'waiting';
  const drifted = findCondition(own?.conditions, 'Drifted');
  const drift = drifted?.status === 'True' ? drifted.message : undefined;
  const { appliedRevision, resources = [] } = own ?? {};
  const pinned = spec?.revision ? true : undefined;
  const reported = holdConditionsIn(own?.conditions).map(({ type, status: is, reason: why, message: text }) => ({
    type,
    status: is,
    reason: why,
    message: text,
  }));
  const holds = reported.length > 0 ? reported : undefined;
  return { cluster, state, reason, message, revision: appliedRevision, pinned, drift, holds, resources };
}

function talliesOf(found: Installation[]): Record<State, number> {
  const tally = (state: State): number => found.filter((one) => one.state === state).length;
  return { ready: tally('ready'), waiting: tally('waiting'), failed: tally('failed'), paused: tally('paused') };
}

/** The set's own counts, if it has more clusters than were `seen`. They count a paused cluster as ready or waiting. */
function countsBeyond({ spec, status }: ResourceSet, seen: number): Partial<SetSummary> | undefined {
  const { matched = 0, ready = 0, failed = 0 } = status?.clusters ?? {};
  if (!spec.namespaceSelector || matched <= seen) return undefined;
  return { ready, failed, waiting: matched - ready - failed, paused: 0, unreadClusters: matched - seen };
}

function summaryOf(set: ResourceSet, name: string, found: Installation[]): SetSummary {
  const { metadata, status } = set;
  const problem = status?.observedGeneration !== metadata.generation ? NOT_OBSERVED : ownFaultOf(set);
  const current = findCondition(status?.conditions, 'DirectoriesCurrent');
  const stale =
    current?.status === 'False' && !problem ? { reason: current.reason, message: current.message } : undefined;
  const approvals = status?.approvals?.map((one) => ({ ...one, command: `${approveCommand(set)} --id ${one.id}` }));
  return { name, revision: status?.revision, ...talliesOf(found), problem, stale, rollout: status?.rollout, approvals };
}

/** Why the set is not on the cluster. Undefined for a set of another namespace that has no `namespaceSelector`. */
function whyNotSelected(fleet: FleetIndex, set: ResourceSet, cluster: Cluster): string | undefined {
  const { namespace, labels } = cluster.metadata;
  const { clusterSelector, namespaceSelector } = set.spec;
  if (set.metadata.namespace !== namespace) {
    if (!namespaceSelector) return undefined;
    if (!fleet.isFleetNamespace(set.metadata.namespace))
      return `its namespace is not a --fleet-namespace of the controller`;
    const found = fleet.namespaces?.get({ namespace: '', name: namespace });
    const mismatch = mismatchOf(namespaceSelector, found?.metadata.labels);
    if (mismatch) return `namespace ${namespace} ${mismatch}`;
  }
  if (!isLive(set) || !isLive(cluster)) return `the ${isLive(set) ? 'Cluster' : 'set'} is being deleted`;
  if (!clusterSelector) return 'it has no clusterSelector, and no binding names the cluster';
  return `the Cluster ${mismatchOf(clusterSelector, labels) ?? 'matches, and has no binding yet'}`;
}
