import { createHash } from 'node:crypto';
import { clusterOfBinding, setOfBinding } from '../api/binding.js';
import { findCondition } from '../api/conditions.js';
import { keyOf } from '../api/object.js';
import { entriesOf, strategyOf, type ResourceSet } from '../api/set.js';
import { causeKeyOf, type ProblemGroup } from '../reports/causes.js';
import { reportOn, type SetSummary } from '../reports/fleet-report.js';
import { waveFor } from '../rollout/waves.js';
import type { FleetObjects } from '../workspace/fleet-objects.js';
import { HttpError } from './errors.js';
import type { Cause, ClusterDetail, Overview, Row, SetView } from './protocol.js';

export interface FleetView {
  overview: Overview;
  rows: Row[];
}

/** The report of `outfitter status`, arranged as a matrix. It takes nothing from a spec that could hold a value. */
export function fleetViewOf(objects: FleetObjects, namespace?: string, isPartial = false): FleetView {
  const report = reportOn(objects, { namespace, isPartial, sets: [], explain: false, qualified: true });
  const sets = new Map(objects.sets.map((set) => [keyOf(set.metadata), set]));
  const served = new Set(report.installations.map(({ cluster }) => cluster));
  const rows = new Map<string, Row>();
  for (const { metadata, spec } of objects.clusters) {
    const key = keyOf(metadata);
    if (namespace === undefined || metadata.namespace === namespace || served.has(key))
      rows.set(key, { key, labels: metadata.labels ?? {}, kubernetes: spec?.topology?.version, cells: {} });
  }
  for (const { cluster, set, state, reason, message, revision, pinned, drift, resources } of report.installations) {
    const [row, rollout] = [rows.get(cluster), sets.get(set)?.spec.rollout];
    if (!row) continue;
    const versions = resources.flatMap(({ name, version }) => (version ? { name, version } : []));
    const wave = rollout && !pinned ? waveFor(rollout, row.labels).name : undefined;
    row.cells[set] = { state, reason, message, revision, pinned, drift, versions, wave };
  }
  const causes = (kind: Overview['causes'][number]['kind'], groups: ProblemGroup[] = []): Overview['causes'] =>
    groups.map((group) => ({ ...causeOf(group), kind }));
  const overview: Overview = {
    sets: report.sets.map((summary) => {
      const set = sets.get(summary.name);
      return set ? setViewOf(set, summary) : { ...summary, entries: [], remedies: [] };
    }),
    causes: [
      ...causes('failed', report.failures),
      ...causes('failed', report.roles),
      ...causes('held', report.holds),
      ...causes('drifted', report.drift),
      ...causes('waiting', report.waits),
    ],
    catalogs: report.catalogs,
  };
  return { overview, rows: [...rows.values()] };
}

export function clusterDetailOf(objects: FleetObjects, key: string): ClusterDetail {
  const clusters = objects.clusters.filter(({ metadata }) => keyOf(metadata) === key);
  if (clusters.length === 0) throw new HttpError(404, `There is no Cluster ${key}`);
  const bindings = objects.bindings.filter((binding) => keyOf(clusterOfBinding(binding)) === key);
  const report = reportOn({ ...objects, clusters, bindings }, { sets: [], explain: true, qualified: true });
  const installations = report.installations.map((one) => {
    const binding = bindings.find((candidate) => keyOf(setOfBinding(candidate)) === one.set);
    return { ...one, health: findCondition(binding?.status?.conditions, 'Healthy') };
  });
  return { installations, otherSets: report.otherSets };
}

export function causeOf(group: ProblemGroup): Cause {
  const key = causeKeyOf({ ...group, cluster: group.clusters[0] ?? '' });
  return { ...group, id: createHash('sha256').update(key).digest('hex').slice(0, 10) };
}

function setViewOf(set: ResourceSet, summary: SetSummary): SetView {
  const entries = entriesOf(set.spec).map(({ kind, name }) => ({ kind, name }));
  const waves = set.spec.rollout && (set.spec.rollout.waves ?? []);
  return { ...summary, strategy: strategyOf(set.spec), entries, waves, remedies: remediesOf(set) };
}

function remediesOf({ metadata: { name, namespace }, status }: ResourceSet): SetView['remedies'] {
  const remedy = (purpose: string, verb: string, flags = ''): SetView['remedies'][number] => ({
    purpose,
    command: `outfitter rollout ${verb} ${name} -n ${namespace}${flags}`,
  });
  const { phase, lastGoodRevision } = status?.rollout ?? {};
  switch (phase) {
    case 'Halted':
      return [
        ...(lastGoodRevision ? [remedy('Return to the last good revision', 'undo')] : []),
        remedy('Go on regardless', 'resume'),
      ];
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
