// The state of every set on every cluster, read from the statuses of the sets and their bindings. `outfitter status`
// prints this report, and the web view arranges it as a matrix.
import type { PendingApproval } from '../api/approvals.js';
import { clusterOfBinding, setOfBinding } from '../api/binding.js';
import type { AddonCatalog } from '../api/catalog.js';
import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import { Annotation, hasFinalizer } from '../api/names.js';
import { isLive, keyOf, nameOf, relativeName, type KubeObject, type NamespacedName } from '../api/object.js';
import { isFailure } from '../api/reasons.js';
import type { RolloutStatus } from '../api/rollout.js';
import { describeSelectorMismatch } from '../api/selector.js';
import type { ResourceSet } from '../api/set.js';
import { describeLapsedLease, whyBindingIsUnattended, whySetIsUnattended } from '../fleet/attendance.js';
import type { FleetIndex } from '../fleet/fleet-index.js';
import { findOwnFault, findOwnObstacle } from '../fleet/member-state.js';
import { findRivalSet } from '../fleet/role-clashes.js';
import { comparisonCommands, suggestRemedies, type Remedy } from '../rollout/remedies.js';
import { approveCommand } from '../sync/approvals.js';
import { buildFleetIndex, type FleetObjects } from '../workspace/fleet-objects.js';
import { groupProblems, type ProblemGroup, type ProblemOccurrence } from './causes.js';
import {
  describeBinding,
  describeMember,
  NOT_OBSERVED,
  type Installation,
  type InstallationState,
  type ReportedCause,
} from './installations.js';
import { summarizeLayers, type LayerSummary } from './layers.js';
import { explainMissingSet } from './missing-sets.js';
import { findUnreadSets, type UnreadSet } from './unread-sets.js';

export interface ReportScope {
  /** Report the sets in this namespace, and any set on a cluster in it. The default is all namespaces. */
  namespace?: string;
  /** The names of the sets to report. An empty list means all sets. */
  sets: string[];
  /** Filters the clusters. Without a filter, the report has all clusters, and also the sets that have no cluster. */
  chooses?: (cluster: Cluster) => boolean;
  /** Explain for each cluster why the other sets do not select it. */
  explain: boolean;
  /** The objects are those of some namespaces only, so a fleet-wide set may have other clusters too. */
  isPartial?: boolean;
  /** Name everything `namespace/name`, also where the name alone would do. */
  qualified?: boolean;
}

export interface SetSummary extends Record<InstallationState, number> {
  name: string;
  revision?: string;
  /** A problem of the set itself or of its rollout, rather than of one cluster. */
  problem?: ReportedCause;
  /** Why a Directory is not at its repository's newest commit. Its last good build is in use. */
  stale?: ReportedCause;
  rollout?: RolloutStatus;
  layers?: LayerSummary[];
  /** Why no controller keeps the set's status up, if none does. */
  unattended?: string;
  /** The user may not read the set, so this sums up only what its bindings report. */
  unread?: true;
  /**
   * How many of the set's clusters are in namespaces that the user may not read. If there are any, the counts by state
   * come from the set's own status, and include those clusters.
   */
  unreadClusters?: number;
  /** What the set's own status says of its clusters, if some that the user may not read have failed. */
  unreadFailure?: ReportedCause;
  /** The deletions and waves that wait for an approval, each with the commands that approve it and that show it. */
  approvals?: (PendingApproval & { command: string; comparisons: string[] })[];
  /** The commands for a rollout that waits for a person. Absent if there are none. */
  remedies?: Remedy[];
}

export interface FleetReport {
  /** Everything in scope is ready, apart from paused clusters. */
  ready: boolean;
  /** A message for each controller in scope that has stopped, and so left statuses that may be out of date. */
  stopped?: string[];
  sets: SetSummary[];
  installations: Installation[];
  failures: ProblemGroup[];
  waits: ProblemGroup[];
  drift: ProblemGroup[];
  /** The holds that make an upgrade wait, and those that give no protection. Absent if there are none. */
  holds?: ProblemGroup[];
  /**
   * The clusters that have two sets with the same role installed, and do not declare that role as shared. Absent if
   * there are none.
   */
  roles?: ProblemGroup[];
  /** The bindings that name no existing set, and so do nothing. Absent if there are none. */
  strays?: ProblemGroup[];
  catalogs: { name: string; ready: boolean; message: string }[];
  otherSets: { cluster: string; set: string; why: string }[];
}

/** The part of the fleet that a ReportScope picks out, and how the report names its objects. */
interface ReportSubjects {
  fleet: FleetIndex;
  /** The sets that the scope names, in any namespace. */
  sets: ResourceSet[];
  /** The sets that the scope names and that are known only from their bindings. */
  unreadSets: UnreadSet[];
  /** The clusters that pass the scope's filter, in any namespace, by `namespace/name`. */
  clusters: Map<string, Cluster>;
  isInNamespace: (object: KubeObject) => boolean;
  displayName: (object: KubeObject) => string;
}

interface SetReport {
  summary: SetSummary;
  installations: Installation[];
}

const compareNames = new Intl.Collator('en', { numeric: true }).compare;

/** Sums up the statuses of the sets and bindings, for `outfitter status`. */
export function buildFleetReport(objects: FleetObjects, scope: ReportScope): FleetReport {
  const subjects = selectSubjects(objects, scope);
  const reports = [...reportReadSets(subjects, scope), ...reportUnreadSets(subjects)];
  const sets = reports.map(({ summary }) => summary).sort((a, b) => compareNames(a.name, b.name));
  const installations = reports
    .flatMap((report) => report.installations)
    .sort((a, b) => compareNames(a.cluster, b.cluster) || compareNames(a.set, b.set));

  const inState = (...states: InstallationState[]): Installation[] =>
    installations.filter(({ state }) => states.includes(state));
  // A report on chosen clusters does not wait for what a set has left to do on the others.
  const areSetsDone = scope.chooses !== undefined || sets.every(isSetAtRest);
  return {
    ready: inState('waiting', 'failed').length === 0 && areSetsDone,
    stopped: unlessEmpty(describeStoppedControllers(subjects.fleet, sets, installations)),
    sets,
    installations,
    failures: groupProblems(inState('failed')),
    waits: groupProblems(inState('waiting', 'paused')),
    drift: groupDrift(installations),
    holds: unlessEmpty(groupHolds(installations)),
    roles: unlessEmpty(groupSharedRoles(subjects)),
    strays: scope.sets.length === 0 ? unlessEmpty(groupStrayBindings(subjects)) : undefined,
    catalogs: reportCatalogs(subjects, objects.catalogs),
    otherSets: scope.explain ? explainOtherSets(subjects, installations) : [],
  };
}

function selectSubjects(objects: FleetObjects, scope: ReportScope): ReportSubjects {
  const { namespace } = scope;
  const isNamed = (set: NamespacedName): boolean =>
    scope.sets.length === 0 || scope.sets.includes(set.name) || scope.sets.includes(keyOf(set));
  const chosenClusters = objects.clusters.filter((cluster) => scope.chooses?.(cluster) ?? true);
  const namespaces = new Set([...objects.sets, ...objects.clusters].map(({ metadata }) => metadata.namespace));
  return {
    fleet: buildFleetIndex(objects),
    sets: objects.sets.filter(({ metadata }) => isNamed(metadata)),
    unreadSets: findUnreadSets(objects).filter(({ set }) => isNamed(set)),
    clusters: new Map(chosenClusters.map((cluster) => [keyOf(cluster.metadata), cluster])),
    isInNamespace: ({ metadata }) => namespace === undefined || metadata.namespace === namespace,
    displayName: ({ metadata }) => {
      if (scope.qualified) return keyOf(metadata);
      return namespaces.size > 1 ? relativeName(metadata, namespace ?? '') : metadata.name;
    },
  };
}

function reportReadSets(subjects: ReportSubjects, { chooses, isPartial }: ReportScope): SetReport[] {
  const reports: SetReport[] = [];
  for (const set of subjects.sets) {
    const installations = listInstallations(subjects, set);
    const isListedWithoutClusters = subjects.isInNamespace(set) && !chooses;
    if (installations.length === 0 && !isListedWithoutClusters) continue;
    const unattended = whySetIsUnattended(set, subjects.fleet.lapsedLeases);
    const summary = { ...summarizeSet(set, subjects.displayName(set), installations), unattended };
    const ownCounts = isPartial && !chooses ? countWithUnreadClusters(set, installations) : undefined;
    reports.push({ summary: { ...summary, ...ownCounts }, installations });
  }
  return reports;
}

function listInstallations(subjects: ReportSubjects, set: ResourceSet): Installation[] {
  const { fleet, clusters, isInNamespace, displayName } = subjects;
  const installations: Installation[] = [];
  for (const member of fleet.membersOf(nameOf(set), true)) {
    const cluster = clusters.get(member.key);
    if (!cluster || !(isInNamespace(set) || isInNamespace(cluster))) continue;
    installations.push({ cluster: displayName(cluster), ...describeMember(set, member), set: displayName(set) });
  }
  // A cluster that the set is leaving still has its objects, and its uninstall may be stuck.
  for (const binding of fleet.bindingsOfSet(nameOf(set))) {
    const cluster = clusters.get(keyOf(clusterOfBinding(binding)));
    if (!cluster || !(isInNamespace(set) || isInNamespace(cluster))) continue;
    if (findCondition(binding.status?.conditions, 'Ready')?.reason !== 'Uninstalling') continue;
    if (installations.some((listed) => listed.cluster === displayName(cluster))) continue;
    installations.push({
      cluster: displayName(cluster),
      ...describeBinding(binding, undefined),
      set: displayName(set),
    });
  }
  return installations;
}

function reportUnreadSets({ fleet, unreadSets, clusters, isInNamespace, displayName }: ReportSubjects): SetReport[] {
  const reports: SetReport[] = [];
  for (const { set, bindings } of unreadSets) {
    const name = keyOf(set);
    const installations: Installation[] = [];
    for (const [clusterKey, binding] of bindings) {
      const cluster = clusters.get(clusterKey);
      if (!cluster || !isInNamespace(cluster)) continue;
      const unattended = whyBindingIsUnattended({ binding, cluster }, fleet.lapsedLeases);
      installations.push({ cluster: displayName(cluster), ...describeBinding(binding, unattended), set: name });
    }
    if (installations.length === 0) continue;
    reports.push({ summary: { name, ...countStates(installations), unread: true }, installations });
  }
  return reports;
}

function summarizeSet(set: ResourceSet, name: string, installations: Installation[]): SetSummary {
  const { metadata, status } = set;
  const problem = status?.observedGeneration === metadata.generation ? findOwnObstacle(set) : NOT_OBSERVED;
  return {
    name,
    revision: status?.revision,
    ...countStates(installations),
    problem,
    stale: problem ? undefined : whyDirectoriesAreStale(set),
    rollout: status?.rollout,
    layers: summarizeLayers(set.spec, installations),
    approvals: status?.approvals?.map((approval) => ({
      ...approval,
      command: `${approveCommand(set)} --id ${approval.id}`,
      comparisons: comparisonCommands(metadata, approval),
    })),
    remedies: unlessEmpty(suggestRemedies(metadata, status?.rollout)),
  };
}

function whyDirectoriesAreStale({ status }: ResourceSet): ReportedCause | undefined {
  const current = findCondition(status?.conditions, 'DirectoriesCurrent');
  return current?.status === 'False' ? { reason: current.reason, message: current.message } : undefined;
}

function countStates(installations: Installation[]): Record<InstallationState, number> {
  const count = (wanted: InstallationState): number => installations.filter(({ state }) => state === wanted).length;
  return { ready: count('ready'), waiting: count('waiting'), failed: count('failed'), paused: count('paused') };
}

/**
 * The counts in a fleet-wide set's own status, if the set has more clusters than the user could read. The status counts
 * a paused cluster as ready or waiting.
 */
function countWithUnreadClusters({ spec, status }: ResourceSet, read: Installation[]): Partial<SetSummary> | undefined {
  const { matched = 0, ready = 0, failed = 0 } = status?.clusters ?? {};
  if (!spec.namespaceSelector || matched <= read.length) return undefined;
  const { reason = '', message = '' } = findCondition(status?.conditions, 'Ready') ?? {};
  const hasUnreadFailure = failed > countStates(read).failed && isFailure(reason) && !findOwnFault({ status });
  return {
    ready,
    failed,
    waiting: matched - ready - failed,
    paused: 0,
    unreadClusters: matched - read.length,
    unreadFailure: hasUnreadFailure ? { reason, message } : undefined,
  };
}

function isSetAtRest({ rollout, problem, stale, unattended, approvals, waiting, failed }: SetSummary): boolean {
  const isRolledOut = (rollout?.phase ?? 'Complete') === 'Complete';
  return isRolledOut && !problem && !stale && !unattended && !approvals && waiting + failed === 0;
}

/** The message of each lapsed Lease that a set or an installation in the report has. */
function describeStoppedControllers(
  { lapsedLeases }: FleetIndex,
  sets: SetSummary[],
  installations: Installation[],
): string[] {
  const isReported = (stopped: string): boolean =>
    sets.some(({ unattended }) => unattended === stopped) ||
    installations.some(({ message }) => message.startsWith(stopped));
  return [...lapsedLeases].map(describeLapsedLease).filter(isReported);
}

function groupDrift(installations: Installation[]): ProblemGroup[] {
  const drifted = installations.filter(({ drift }) => drift);
  return groupProblems(
    drifted.map(({ cluster, set, drift = '' }) => ({ cluster, set, reason: 'Drifted', message: drift })),
  );
}

/** Groups the holds that make an upgrade wait, and those that give no protection. */
function groupHolds(installations: Installation[]): ProblemGroup[] {
  const occurrences = installations.flatMap(({ cluster, set, holds = [] }) =>
    holds
      .filter(({ status, reason }) => status !== 'True' || reason === 'Holding')
      .map(({ type, reason, message }) => ({ cluster, set, reason: `${type} ${reason}`, message })),
  );
  return groupProblems(occurrences);
}

/** Groups the clusters on which several installed sets provide the same role. */
function groupSharedRoles({ fleet, clusters, isInNamespace, displayName }: ReportSubjects): ProblemGroup[] {
  const occurrences: ProblemOccurrence[] = [];
  for (const cluster of [...clusters.values()].filter(isInNamespace)) {
    const installed = fleet
      .setsOn(cluster)
      .filter(({ binding }) => binding?.status?.resources?.some(({ applied }) => applied))
      .map(({ set }) => set);
    for (const set of installed) {
      const role = findRivalSet(set, installed, cluster)?.role;
      if (!role) continue;
      const message = `Several installed sets provide ${role}. If that is meant, annotate the Cluster ${Annotation.sharedRoles}=${role}`;
      occurrences.push({ cluster: displayName(cluster), set: displayName(set), reason: 'RoleShared', message });
    }
  }
  return groupProblems(occurrences);
}

function groupStrayBindings({ fleet, clusters, isInNamespace, displayName }: ReportSubjects): ProblemGroup[] {
  const occurrences: ProblemOccurrence[] = [];
  for (const binding of fleet.bindings.all().filter(isInNamespace)) {
    const cluster = clusters.get(keyOf(clusterOfBinding(binding)));
    const isStray = findCondition(binding.status?.conditions, 'Ready')?.reason === 'SetNotFound';
    if (!cluster || !isStray || fleet.sets.get(setOfBinding(binding))) continue;
    const bound = fleet.bindingsOfCluster(nameOf(cluster)).filter(hasFinalizer).map(setOfBinding);
    const { message } = explainMissingSet(binding, [...fleet.sets.all().map(nameOf), ...bound]);
    occurrences.push({ cluster: displayName(cluster), set: binding.spec.setName, reason: 'SetNotFound', message });
  }
  return groupProblems(occurrences);
}

function reportCatalogs(
  { isInNamespace, displayName }: ReportSubjects,
  catalogs: AddonCatalog[],
): FleetReport['catalogs'] {
  return catalogs.filter(isInNamespace).map((catalog) => {
    const { status, message = 'Not fetched yet' } = findCondition(catalog.status?.conditions, 'Ready') ?? {};
    return { name: displayName(catalog), ready: status === 'True', message };
  });
}

/** For each cluster, why the sets that are not on it do not select it. */
function explainOtherSets(subjects: ReportSubjects, installations: Installation[]): FleetReport['otherSets'] {
  const { fleet, sets, clusters, isInNamespace, displayName } = subjects;
  const explanations: FleetReport['otherSets'] = [];
  for (const cluster of [...clusters.values()].filter(isInNamespace)) {
    const clusterName = displayName(cluster);
    const onCluster = installations.filter((installation) => installation.cluster === clusterName);
    for (const set of sets) {
      const setName = displayName(set);
      if (onCluster.some((installation) => installation.set === setName)) continue;
      const why = whyNotSelected(fleet, set, cluster);
      if (why) explanations.push({ cluster: clusterName, set: setName, why });
    }
  }
  return explanations;
}

function unlessEmpty<T>(items: T[]): T[] | undefined {
  return items.length > 0 ? items : undefined;
}

/** Why the set is not on the cluster. Undefined for a set of another namespace that has no `namespaceSelector`. */
function whyNotSelected(fleet: FleetIndex, set: ResourceSet, cluster: Cluster): string | undefined {
  const { namespace, labels } = cluster.metadata;
  const { clusterSelector, namespaceSelector } = set.spec;
  if (set.metadata.namespace !== namespace) {
    if (!namespaceSelector) return undefined;
    if (!fleet.isFleetNamespace(set.metadata.namespace))
      return `its namespace is not a --fleet-namespace of the controller`;
    const namespaceObject = fleet.namespaces?.get({ namespace: '', name: namespace });
    const mismatch = describeSelectorMismatch(namespaceSelector, namespaceObject?.metadata.labels);
    if (mismatch) return `namespace ${namespace} ${mismatch}`;
  }
  if (!isLive(set)) return 'the set is being deleted';
  if (!isLive(cluster)) return 'the Cluster is being deleted';
  if (!clusterSelector) return 'it has no clusterSelector, and no binding names the cluster';
  return `the Cluster ${describeSelectorMismatch(clusterSelector, labels) ?? 'matches, and has no binding yet'}`;
}
