// Arranges the fleet's report for the page.
import { createHash } from 'node:crypto';
import { clusterOfBinding, setOfBinding } from '../api/binding.js';
import type { Cluster } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import { keyOf } from '../api/object.js';
import { entriesOf, strategyOf, type ResourceSet } from '../api/set.js';
import { groupingKey, type ProblemGroup } from '../reports/causes.js';
import { buildFleetReport, type FleetReport, type Installation, type SetSummary } from '../reports/fleet-report.js';
import { findWaveForLabels } from '../rollout/waves.js';
import type { FleetObjects } from '../workspace/fleet-objects.js';
import { HttpError } from './errors.js';
import type { CauseGroup, Cell, ClusterDetail, ClusterRow, Overview, SetView } from './protocol.js';

export interface FleetView {
  overview: Overview;
  rows: ClusterRow[];
}

type OverviewCause = Overview['causes'][number];
type Remedy = SetView['remedies'][number];

/**
 * The report of `outfitter status`, arranged as a matrix. No field of a spec that could contain a user's values is
 * copied.
 */
export function buildFleetView(objects: FleetObjects, namespace?: string, isPartial = false): FleetView {
  const report = buildFleetReport(objects, { namespace, isPartial, sets: [], explain: false, qualified: true });
  const sets = new Map(objects.sets.map((set) => [keyOf(set.metadata), set]));
  const rows = emptyRows(objects.clusters, namespace, report.installations);
  for (const installation of report.installations) {
    const row = rows.get(installation.cluster);
    if (row) row.cells[installation.set] = buildCell(installation, sets.get(installation.set), row.labels);
  }
  return { overview: buildOverview(report, sets), rows: [...rows.values()] };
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
    if (isShown) rows.set(key, { key, labels: metadata.labels ?? {}, kubernetes: spec?.topology?.version, cells: {} });
  }
  return rows;
}

function buildCell(
  installation: Installation,
  set: ResourceSet | undefined,
  clusterLabels: ClusterRow['labels'],
): Cell {
  const { state, reason, message, revision, pinned, drift, resources } = installation;
  const versions = resources.filter(({ version }) => version).map(({ name, version = '' }) => ({ name, version }));
  const rollout = set?.spec.rollout;
  const wave = rollout && !pinned ? findWaveForLabels(rollout, clusterLabels).name : undefined;
  return { state, reason, message, revision, pinned, drift, versions, wave };
}

function buildOverview(report: FleetReport, sets: ReadonlyMap<string, ResourceSet>): Overview {
  const causes = (kind: OverviewCause['kind'], groups: ProblemGroup[] = []): OverviewCause[] =>
    groups.map((group) => ({ ...withCauseId(group), kind }));
  // The page names a controller that has stopped once, and not for each of its sets.
  const withoutStopped = (summary: SetSummary): SetSummary =>
    report.stopped?.includes(summary.unattended ?? '') ? { ...summary, unattended: undefined } : summary;
  return {
    sets: report.sets.map((summary) => buildSetView(sets.get(summary.name), withoutStopped(summary))),
    causes: [
      ...causes('failed', report.failures),
      ...causes('failed', report.roles),
      ...causes('held', report.holds),
      ...causes('drifted', report.drift),
      ...causes('waiting', report.waits),
    ],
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
  return { installations, otherSets: report.otherSets };
}

export function withCauseId(group: ProblemGroup): CauseGroup {
  const key = groupingKey({ ...group, cluster: group.clusters[0] ?? '' });
  return { ...group, id: createHash('sha256').update(key).digest('hex').slice(0, 10) };
}

/** `set` is undefined if the user may not read it. */
function buildSetView(set: ResourceSet | undefined, summary: SetSummary): SetView {
  if (!set) return { ...summary, entries: [], remedies: [] };
  const entries = entriesOf(set.spec).map(({ kind, name }) => ({ kind, name }));
  const waves = set.spec.rollout && (set.spec.rollout.waves ?? []);
  return { ...summary, strategy: strategyOf(set.spec), entries, waves, remedies: suggestRemedies(set) };
}

function suggestRemedies({ metadata: { name, namespace }, status }: ResourceSet): Remedy[] {
  const remedy = (purpose: string, verb: string, flags = ''): Remedy => ({
    purpose,
    command: `outfitter rollout ${verb} ${name} -n ${namespace}${flags}`,
  });
  const { phase, lastGoodRevision } = status?.rollout ?? {};
  switch (phase) {
    case 'Halted': {
      const resume = remedy('Go on regardless', 'resume');
      return lastGoodRevision ? [remedy('Return to the last good revision', 'undo'), resume] : [resume];
    }
    case 'Held':
      return [remedy('Skip the wave', 'resume', ' --skip-wave')];
    case 'Paused':
      return [remedy('Go on', 'resume')];
    case 'RolledBack':
    case 'Undone':
      return [remedy('Try the same revision again', 'resume')];
    default:
      return [];
  }
}
