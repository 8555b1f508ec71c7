// Arranges the fleet's report for the page.
import { clusterOfBinding, setOfBinding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import { keyOf } from '../api/object.js';
import { entriesOf, strategyOf, type ResourceSet } from '../api/set.js';
import { followCauses, type KnownCause, type ProblemGroup } from '../reports/causes.js';
import { buildFleetReport, type FleetReport, type SetSummary } from '../reports/fleet-report.js';
import { mayStillFail, type Installation } from '../reports/installations.js';
import { findWaveForLabels } from '../rollout/waves.js';
import type { FleetObjects } from '../workspace/fleet-objects.js';
import { HttpError } from './errors.js';
import type { Cell, ClusterDetail, ClusterRow, Overview, SetView } from './protocol.js';

export interface FleetView {
  overview: Overview;
  rows: ClusterRow[];
  /** What the next view needs to give its causes the same ids. */
  knownCauses: Partial<Record<CauseKind, KnownCause[]>>;
}

type CauseKind = Overview['causes'][number]['kind'];

/**
 * The report of `outfitter status`, arranged as a matrix. No field of a spec that could contain a user's values is
 * copied.
 */
export function buildFleetView(
  objects: FleetObjects,
  namespace?: string,
  isPartial = false,
  before?: FleetView,
): FleetView {
  const report = buildFleetReport(objects, { namespace, isPartial, sets: [], explain: false, qualified: true });
  const sets = new Map(objects.sets.map((set) => [keyOf(set.metadata), set]));
  const rows = emptyRows(objects.clusters, namespace, report.installations);
  for (const installation of report.installations) {
    const row = rows.get(installation.cluster);
    if (row) row.cells[installation.set] = buildCell(installation, sets.get(installation.set), row.labels);
  }
  const { knownCauses, ...causes } = followFleetCauses(report, before?.knownCauses ?? {});
  return { overview: { ...buildOverview(report, sets), ...causes }, rows: [...rows.values()], knownCauses };
}

/** A row for each cluster in the namespace, and for each other cluster that has one of the namespace's sets. */
function emptyRows(
  clusters: Cluster[],
  namespace: string | undefined,
  installations: Installation[],
): Map<string, ClusterRow> {
  const served = new Set(installations.map(({ cluster }) => cluster));
  const rows = new Map<string, ClusterRow>();
  for (const { metadata, spec } of clusters) {
    const key = keyOf(metadata);
    const isShown = namespace === undefined || metadata.namespace === namespace || served.has(key);
    const isDeleting = metadata.deletionTimestamp ? true : undefined;
    if (isShown)
      rows.set(key, { key, labels: metadata.labels ?? {}, kubernetes: spec?.topology?.version, isDeleting, cells: {} });
  }
  return rows;
}

function buildCell(
  installation: Installation,
  set: ResourceSet | undefined,
  clusterLabels: ClusterRow['labels'],
): Cell {
  const { state, reason, message, revision, pinned, drift, resources } = installation;
  const versions = resources
    .filter(({ version }) => version)
    .map(({ name, chart, version = '' }) => ({ name, chart, version }));
  const rollout = set?.spec.rollout;
  const wave = rollout && !pinned ? findWaveForLabels(rollout, clusterLabels).name : undefined;
  return { state, reason, message, revision, pinned, drift, versions, wave };
}

function followFleetCauses(
  { failures, roles = [], strays = [], holds = [], drift, waits, installations }: FleetReport,
  before: FleetView['knownCauses'],
): Pick<Overview, 'causes' | 'affected'> & Pick<FleetView, 'knownCauses'> {
  const isHolding = ({ reason }: ProblemGroup): boolean => reason.endsWith(' Holding');
  const byKind: [CauseKind, ProblemGroup[]][] = [
    ['failed', [...failures, ...roles, ...strays]],
    ['held', holds.filter(isHolding)],
    ['drifted', drift],
    ['waiting', [...waits, ...holds.filter((hold) => !isHolding(hold))]],
  ];
  const unwell = new Set(installations.filter(mayStillFail).map(({ cluster, set }) => `${cluster} ${set}`));
  const causes: Overview['causes'] = [];
  const knownCauses: FleetView['knownCauses'] = {};
  for (const [kind, groups] of byKind) {
    const current = new Set(groups.flatMap(({ clusters }) => clusters));
    const isUnwell = (cluster: string, sets: string[] = []): boolean =>
      kind === 'failed' ? sets.some((set) => unwell.has(`${cluster} ${set}`)) : current.has(cluster);
    const followed = followCauses(before[kind] ?? [], groups, isUnwell);
    knownCauses[kind] = followed.known;
    causes.push(...followed.groups.map(({ isNew: _isNew, ...group }) => ({ ...group, kind })));
  }
  const affected = Object.values(knownCauses)
    .flat()
    .map(({ id, clusters }) => [id, clusters] as const);
  return { causes, affected: Object.fromEntries(affected), knownCauses };
}

function buildOverview(
  report: FleetReport,
  sets: ReadonlyMap<string, ResourceSet>,
): Omit<Overview, 'causes' | 'affected'> {
  // The page names a controller that has stopped once, and not for each of its sets.
  const withoutStopped = (summary: SetSummary): SetSummary =>
    report.stopped?.includes(summary.unattended ?? '') ? { ...summary, unattended: undefined } : summary;
  return {
    sets: report.sets.map((summary) => buildSetView(sets.get(summary.name), withoutStopped(summary))),
    catalogs: report.catalogs,
    stopped: report.stopped,
  };
}

export function describeCluster(objects: FleetObjects, key: string): ClusterDetail {
  const clusters = objects.clusters.filter(({ metadata }) => keyOf(metadata) === key);
  if (clusters.length === 0) throw new HttpError(404, `There is no Cluster ${key}`);
  const bindings = objects.bindings.filter((binding) => keyOf(clusterOfBinding(binding)) === key);
  const report = buildFleetReport({ ...objects, clusters, bindings }, { sets: [], explain: true, qualified: true });
  const installations = report.installations.map((installation) => {
    const binding = bindings.find((candidate) => keyOf(setOfBinding(candidate)) === installation.set);
    return { ...installation, health: findCondition(binding?.status?.conditions, 'Healthy') };
  });
  return { installations, otherSets: report.otherSets, strays: report.strays?.map(({ message }) => message) };
}

/** `set` is undefined if the user may not read it. */
function buildSetView(set: ResourceSet | undefined, summary: SetSummary): SetView {
  if (!set) return { ...summary, entries: [] };
  const entries = entriesOf(set.spec).map(({ kind, name }) => ({ kind, name }));
  const waves = set.spec.rollout && (set.spec.rollout.waves ?? []);
  return { ...summary, strategy: strategyOf(set.spec), entries, waves };
}
