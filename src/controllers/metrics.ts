import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { BindingStatus } from '../api/binding.js';
import { findCondition } from '../api/conditions.js';
import type { Condition } from '../api/fields.js';
import { holdConditionsIn } from '../api/lifecycle.js';
import type { KubeObject, NamespacedName } from '../api/object.js';
import { isFailure, PROBLEM_REASONS } from '../api/reasons.js';
import { pairOfBinding } from '../fleet/fleet-index.js';
import { passesFilter } from '../fleet/shard-filter.js';
import { shorten } from '../lib/text.js';
import type { Queue } from '../runtime/work-queue.js';
import type { Needs } from './context.js';

type Measured = Needs<'fleet' | 'catalogObjects' | 'tracker' | 'events'>;
const BY_SET = ['set_namespace', 'set'];

type Sample = [labels: Record<string, string>, value: number];

export interface MeasuredBinding extends Pick<BindingStatus, 'conditions' | 'resources'> {
  set: Sample[0];
}

/** For one entry of one set. */
const MAX_VERSIONS = 10;

/**
 * The controller's metrics. No label names a cluster or an object, so the series grow with the sets and not with the
 * fleet. Gauges are read from the caches at each scrape, so none outlives its set. Only the leader reports on the fleet.
 */
export function createMetrics(context: Measured, queues: Queue[], leads: () => boolean): Registry {
  const { fleet, catalogObjects, tracker, events } = context;
  const registry = new Registry();
  const registers = [registry];
  collectDefaultMetrics({ register: registry });
  const gauge = (name: string, help: string, labelNames: string[], samples: () => Sample[]): Gauge =>
    new Gauge({
      name: `outfitter_${name}`,
      help,
      labelNames,
      registers,
      collect() {
        this.reset();
        for (const [labels, value] of samples()) this.inc(labels, value);
      },
    });
  const { share } = fleet;
  const labelsOf = ({ namespace, name }: NamespacedName): Sample[0] => ({ set_namespace: namespace, set: name });
  const central = <T extends KubeObject>(objects: T[]): T[] =>
    share.shard ? [] : ofLeader(objects).filter((object) => passesFilter(share, object));
  const ofLeader = <T>(objects: T[]): T[] => (leads() ? objects : []);
  // A binding to a set that does not exist could name anything.
  const bindings = (): MeasuredBinding[] =>
    ofLeader(fleet.bindings.all()).flatMap((binding) => {
      const { set, cluster } = pairOfBinding(binding);
      return fleet.sets.get(set) && fleet.isOurs({ set, cluster })
        ? { set: labelsOf(set), conditions: binding.status?.conditions, resources: binding.status?.resources }
        : [];
    });

  gauge('leader', 'Whether this process is the leader.', ['shard'], () => [
    [{ ...(share.shard && { shard: share.shard }) }, Number(leads())],
  ]);
  gauge('watches_healthy', 'Whether every watch on the management cluster works.', [], () => [
    [{}, Number(!fleet.trouble)],
  ]);
  gauge('bindings', 'Bindings, by the state and reason of their Ready condition.', [...BY_SET, 'state', 'reason'], () =>
    bindings().map(({ set, conditions }) => [{ ...set, ...stateOf(conditions) }, 1]),
  );
  gauge('bindings_drifted', 'Bindings with drift that has not been repaired.', BY_SET, () =>
    bindings().map(({ set, conditions }) => [set, holds(conditions, 'Drifted')]),
  );
  gauge('holds', 'Bindings with a lifecycle hold, by its condition and reason.', [...BY_SET, 'hold', 'reason'], () =>
    bindings().flatMap(({ set, conditions }) =>
      holdConditionsIn(conditions).map(({ type, reason }): Sample => [{ ...set, hold: type, reason }, 1]),
    ),
  );
  gauge(
    'addon_clusters',
    `Clusters by the version of each add-on and chart. Past an entry's ${MAX_VERSIONS} commonest, the version is other.`,
    [...BY_SET, 'kind', 'addon', 'version'],
    () => versionSamples(bindings()),
  );
  gauge('set_ready', 'Whether a set is Ready.', BY_SET, () =>
    central(fleet.sets.all()).map(({ metadata, status }) => [labelsOf(metadata), holds(status?.conditions, 'Ready')]),
  );
  gauge(
    'directories_current',
    "Whether a set's Directory entries are at their repositories' newest commits.",
    BY_SET,
    () =>
      central(fleet.sets.all())
        .filter(({ status }) => status?.directories)
        .map(({ metadata, status }) => [labelsOf(metadata), holds(status?.conditions, 'DirectoriesCurrent')]),
  );
  gauge(
    'approvals_pending',
    'Deletions and waves that are held until someone approves them.',
    [...BY_SET, 'action'],
    () =>
      central(fleet.sets.all()).flatMap(({ metadata, status }) =>
        (status?.approvals ?? []).map(({ action }): Sample => [{ ...labelsOf(metadata), action }, 1]),
      ),
  );
  gauge('catalog_ready', "Whether a catalog's newest commit is the one in use.", ['catalog_namespace', 'catalog'], () =>
    central(catalogObjects.all()).map(({ metadata, status }) => [
      { catalog_namespace: metadata.namespace, catalog: metadata.name },
      holds(status?.conditions, 'Ready'),
    ]),
  );
  gauge('clusters', 'Workload clusters, by the state of their connection.', ['state'], () =>
    tracker.phases().map((state) => [{ state }, 1]),
  );
  gauge('queue_depth', 'Items waiting in each work queue.', ['loop'], () =>
    ofLeader(queues).map(({ name, waiting }) => [{ loop: name }, waiting]),
  );

  const passes = new Histogram({
    name: 'outfitter_pass_duration_seconds',
    help: 'Duration of reconciles, by controller (the label loop) and result.',
    labelNames: ['loop', 'result'],
    buckets: [0.01, 0.05, 0.25, 1, 5, 30],
    registers,
  });
  for (const queue of queues)
    queue.onFinish = (result, seconds) => passes.observe({ loop: queue.name, result }, seconds);
  const posted = new Counter({
    name: 'outfitter_events_total',
    help: 'Events, such as DriftRepaired and Pruned.',
    labelNames: ['reason'],
    registers,
  });
  events.onRecord = (reason) => posted.inc({ reason });
  return registry;
}

/** A version is read from a workload cluster, and clusters can lag at any number of them, so the series are capped. */
export function versionSamples(bindings: readonly MeasuredBinding[]): Sample[] {
  const entries = new Map<string, { labels: Sample[0]; counts: Map<string, number> }>();
  for (const { set, resources = [] } of bindings) {
    for (const { kind, name, version } of resources) {
      if (version === undefined) continue;
      const labels = { ...set, kind, addon: name };
      const key = JSON.stringify(labels);
      const { counts } = entries.get(key) ?? { counts: new Map<string, number>() };
      entries.set(key, { labels, counts: counts.set(version, (counts.get(version) ?? 0) + 1) });
    }
  }
  return [...entries.values()].flatMap(({ labels, counts }) =>
    [...counts]
      .sort(([a, ofA], [b, ofB]) => ofB - ofA || a.localeCompare(b))
      .map(([version, clusters], rank): Sample => [
        { ...labels, version: rank < MAX_VERSIONS ? shorten(version, 128) : 'other' },
        clusters,
      ]),
  );
}

function stateOf(conditions: Condition[] | undefined): Record<string, string> {
  const { status, reason = '' } = findCondition(conditions, 'Ready') ?? {};
  if (holds(conditions, 'Paused')) return { state: 'paused', reason: 'Paused' };
  if (status === 'True') return { state: 'ready', reason: 'Applied' };
  return {
    state: isFailure(reason) ? 'failed' : 'waiting',
    reason: Object.hasOwn(PROBLEM_REASONS, reason) ? reason : 'Progressing',
  };
}

function holds(conditions: Condition[] | undefined, type: string): number {
  return Number(findCondition(conditions, type)?.status === 'True');
}
