import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { BindingStatus } from '../api/binding.js';
import { findCondition } from '../api/conditions.js';
import type { Condition } from '../api/fields.js';
import { findHoldConditions } from '../api/lifecycle.js';
import type { KubeObject, NamespacedName } from '../api/object.js';
import { isFailure, PROBLEM_REASONS } from '../api/reasons.js';
import type { ResourceSet } from '../api/set.js';
import { pairOfBinding, type Pair } from '../fleet/fleet-index.js';
import { passesWatchFilter } from '../fleet/shard-filter.js';
import { shorten } from '../lib/text.js';
import type { Queue } from '../runtime/work-queue.js';
import type { ManagerParts } from './context.js';

type Measured = ManagerParts<'fleet' | 'catalogObjects' | 'tracker' | 'events'>;

type MetricLabels = Record<string, string>;
type Sample = [labels: MetricLabels, value: number];

interface GaugeDefinition {
  name: string;
  help: string;
  labelNames: string[];
  /** Called at each scrape. Samples with the same labels are added up. */
  samples: () => Sample[];
}

interface MeasuredBinding extends Pick<BindingStatus, 'conditions' | 'resources'> {
  set: MetricLabels;
}

const BY_SET = ['set_namespace', 'set'];

/** How many versions of one entry of one set get a series of their own. */
const MAX_VERSIONS = 10;

/**
 * The controller's metrics. No label names a cluster or an object, so the series grow with the sets and not with the
 * fleet. Gauges are read from the caches at each scrape, so none outlives its set. Only the leader reports on the
 * fleet.
 */
export function createMetrics(context: Measured, queues: Queue[], leads: () => boolean): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  const gauges = [
    ...processGauges(context, leads),
    ...bindingGauges(context, leads),
    ...centralGauges(context, leads),
    ...workGauges(context, queues, leads),
  ];
  for (const gauge of gauges) registry.registerMetric(createGauge(gauge));
  measureReconciles(registry, queues);
  countEvents(registry, context);
  return registry;
}

function createGauge({ name, help, labelNames, samples }: GaugeDefinition): Gauge {
  return new Gauge({
    name: `outfitter_${name}`,
    help,
    labelNames,
    registers: [],
    collect() {
      this.reset();
      for (const [labels, value] of samples()) this.inc(labels, value);
    },
  });
}

function processGauges({ fleet }: Measured, leads: () => boolean): GaugeDefinition[] {
  const { shard } = fleet.share;
  const shardLabels: MetricLabels = shard ? { shard } : {};
  return [
    {
      name: 'leader',
      help: 'Whether this process is the leader.',
      labelNames: ['shard'],
      samples: () => [[shardLabels, Number(leads())]],
    },
    {
      name: 'watches_healthy',
      help: 'Whether every watch on the management cluster works.',
      labelNames: [],
      samples: () => [[{}, Number(!fleet.trouble)]],
    },
  ];
}

function bindingGauges({ fleet }: Measured, leads: () => boolean): GaugeDefinition[] {
  const bindings = (): MeasuredBinding[] => (leads() ? measureBindings(fleet) : []);
  return [
    {
      name: 'bindings',
      help: 'Bindings, by the state and reason of their Ready condition.',
      labelNames: [...BY_SET, 'state', 'reason'],
      samples: () => bindings().map(({ set, conditions }) => [{ ...set, ...readinessLabels(conditions) }, 1]),
    },
    {
      name: 'bindings_drifted',
      help: 'Bindings with drift that has not been repaired.',
      labelNames: BY_SET,
      samples: () => bindings().map(({ set, conditions }) => [set, oneIfTrue(conditions, 'Drifted')]),
    },
    {
      name: 'holds',
      help: 'Bindings with a lifecycle hold, by its condition and reason.',
      labelNames: [...BY_SET, 'hold', 'reason'],
      samples: () =>
        bindings().flatMap(({ set, conditions }) =>
          findHoldConditions(conditions).map(({ type, reason }): Sample => [{ ...set, hold: type, reason }, 1]),
        ),
    },
    {
      name: 'addon_clusters',
      help: `Clusters by the version of each add-on and chart. Past an entry's ${MAX_VERSIONS} commonest, the version is other.`,
      labelNames: [...BY_SET, 'kind', 'addon', 'version'],
      samples: () => versionSamples(bindings()),
    },
  ];
}

/** The gauges on sets and catalogs, which only the unsharded process reports. */
function centralGauges({ fleet, catalogObjects }: Measured, leads: () => boolean): GaugeDefinition[] {
  const { share } = fleet;
  const reported = <T extends KubeObject>(objects: T[]): T[] =>
    leads() && !share.shard ? objects.filter((object) => passesWatchFilter(share, object)) : [];
  const sets = (): ResourceSet[] => reported(fleet.sets.all());
  return [
    {
      name: 'set_ready',
      help: 'Whether a set is Ready.',
      labelNames: BY_SET,
      samples: () => sets().map((set) => conditionSample(set, 'Ready')),
    },
    {
      name: 'directories_current',
      help: "Whether a set's Directory entries are at their repositories' newest commits.",
      labelNames: BY_SET,
      samples: () =>
        sets()
          .filter(({ status }) => status?.directories)
          .map((set) => conditionSample(set, 'DirectoriesCurrent')),
    },
    {
      name: 'approvals_pending',
      help: 'Deletions and waves that are held until someone approves them.',
      labelNames: [...BY_SET, 'action'],
      samples: () => sets().flatMap(approvalSamples),
    },
    {
      name: 'rollout_phase',
      help: "1 for the phase that a set's rollout is in.",
      labelNames: [...BY_SET, 'phase'],
      samples: () =>
        sets().flatMap(({ metadata, status }): Sample[] =>
          status?.rollout
            ? [[{ set_namespace: metadata.namespace, set: metadata.name, phase: status.rollout.phase }, 1]]
            : [],
        ),
    },
    {
      name: 'controllers_stopped',
      help: 'Shards and other controllers that have bindings, and no longer renew their Lease.',
      labelNames: ['lease'],
      samples: () => (leads() ? [...fleet.lapsedLeases].map((lease) => [{ lease }, 1]) : []),
    },
    {
      name: 'notifier_ready',
      help: "Whether a notifier's receiver takes its messages.",
      labelNames: ['notifier_namespace', 'notifier'],
      samples: () =>
        reported(fleet.notifiers?.all() ?? []).map(({ metadata, status }) => [
          { notifier_namespace: metadata.namespace, notifier: metadata.name },
          oneIfTrue(status?.conditions, 'Ready'),
        ]),
    },
    {
      name: 'catalog_ready',
      help: "Whether a catalog's newest commit is the one in use.",
      labelNames: ['catalog_namespace', 'catalog'],
      samples: () =>
        reported(catalogObjects.all()).map(({ metadata, status }) => [
          { catalog_namespace: metadata.namespace, catalog: metadata.name },
          oneIfTrue(status?.conditions, 'Ready'),
        ]),
    },
  ];
}

function workGauges({ tracker }: Measured, queues: Queue[], leads: () => boolean): GaugeDefinition[] {
  return [
    {
      name: 'clusters',
      help: 'Workload clusters, by the state of their connection.',
      labelNames: ['state'],
      samples: () => tracker.phases().map((state) => [{ state }, 1]),
    },
    {
      name: 'queue_depth',
      help: 'Items waiting in each work queue.',
      labelNames: ['loop'],
      samples: () => (leads() ? queues.map(({ name, waiting }) => [{ loop: name }, waiting]) : []),
    },
  ];
}

function measureReconciles(registry: Registry, queues: Queue[]): void {
  const passes = new Histogram({
    name: 'outfitter_pass_duration_seconds',
    help: 'Duration of reconciles, by controller (the label loop) and result.',
    labelNames: ['loop', 'result'],
    buckets: [0.01, 0.05, 0.25, 1, 5, 30],
    registers: [registry],
  });
  for (const queue of queues)
    queue.onFinish = (result, seconds) => passes.observe({ loop: queue.name, result }, seconds);
}

function countEvents(registry: Registry, { events }: Measured): void {
  const posted = new Counter({
    name: 'outfitter_events_total',
    help: 'Events, such as DriftRepaired and Pruned.',
    labelNames: ['reason'],
    registers: [registry],
  });
  events.onRecord = (reason) => posted.inc({ reason });
}

/** This controller's bindings. Those to a set that does not exist are left out, since they could name anything. */
function measureBindings(fleet: Measured['fleet']): MeasuredBinding[] {
  const isMeasured = (pair: Pair): boolean => fleet.sets.get(pair.set) !== undefined && fleet.isOurs(pair);
  return fleet.bindings
    .all()
    .filter((binding) => isMeasured(pairOfBinding(binding)))
    .map((binding) => ({
      set: setLabels(pairOfBinding(binding).set),
      conditions: binding.status?.conditions,
      resources: binding.status?.resources,
    }));
}

function setLabels({ namespace, name }: NamespacedName): MetricLabels {
  return { set_namespace: namespace, set: name };
}

function conditionSample({ metadata, status }: ResourceSet, type: string): Sample {
  return [setLabels(metadata), oneIfTrue(status?.conditions, type)];
}

function approvalSamples({ metadata, status }: ResourceSet): Sample[] {
  return (status?.approvals ?? []).map(({ action }) => [{ ...setLabels(metadata), action }, 1]);
}

/** A version is read from a workload cluster, and clusters can lag at any number of them, so the series are capped. */
export function versionSamples(bindings: readonly MeasuredBinding[]): Sample[] {
  const entries = new Map<string, { labels: MetricLabels; counts: Map<string, number> }>();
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

function readinessLabels(conditions: Condition[] | undefined): MetricLabels {
  const { status, reason = '' } = findCondition(conditions, 'Ready') ?? {};
  if (oneIfTrue(conditions, 'Paused')) return { state: 'paused', reason: 'Paused' };
  if (status === 'True') return { state: 'ready', reason: 'Applied' };
  return {
    state: isFailure(reason) ? 'failed' : 'waiting',
    reason: Object.hasOwn(PROBLEM_REASONS, reason) ? reason : 'Progressing',
  };
}

function oneIfTrue(conditions: Condition[] | undefined, type: string): number {
  return Number(findCondition(conditions, type)?.status === 'True');
}
