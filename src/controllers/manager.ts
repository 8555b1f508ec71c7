import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Approval } from '../api/approvals.js';
import { APPROVAL_KIND, BINDING_KIND, CATALOG_KIND, SET_KIND } from '../api/names.js';
import { keyOf, nameOf, type NamespacedName } from '../api/object.js';
import { SelfHosting, type SelfHostingOptions } from '../clusters/self-hosting.js';
import { ClusterTracker } from '../clusters/tracker.js';
import { leasesBehind } from '../fleet/attendance.js';
import { pairKey, type Pair } from '../fleet/fleet-index.js';
import { CelPool } from '../health/cel/pool.js';
import { EventRecorder } from '../kube/events.js';
import type { Informer } from '../kube/informer.js';
import { LeaseProbe } from '../kube/lease-probe.js';
import { LeaderElector, type LeaseOptions } from '../kube/lease.js';
import { CheckedBindings } from '../lifecycle/checked-bindings.js';
import { upgradeGate } from '../lifecycle/upgrade-gate.js';
import { ClusterRenderer } from '../render/cluster-renderer.js';
import { Assignments } from '../rollout/assignments.js';
import { RevisionStore } from '../rollout/revision-store.js';
import { rolloutStatesIn } from '../rollout/store.js';
import { Dependencies } from '../runtime/dependencies.js';
import type { Clock, Timings } from '../runtime/timings.js';
import { WorkQueue, type Queue } from '../runtime/work-queue.js';
import { DependsOn } from '../sync/gates/depends-on.js';
import { AdoptionReconciler } from './adoption/reconciler.js';
import { BindingConnections } from './binding/connections.js';
import { FirstInstallsFirst } from './binding/pacing.js';
import { BindingReconciler } from './binding/reconciler.js';
import type { BindingOptions } from './binding/scope.js';
import { followArrivals } from './cache/arrivals.js';
import { FleetCache, type ControllerShare } from './cache/fleet-cache.js';
import { RolloutCache } from './cache/rollout-cache.js';
import { CatalogReconciler } from './catalog.js';
import type { ManagerContext } from './context.js';
import { HistoryReconciler } from './history.js';
import { LifecycleReconciler } from './lifecycle.js';
import { createMetrics } from './metrics.js';
import { MoveLabels } from './move-labels.js';
import { NotifierReconciler } from './notifier.js';
import { ObjectClient } from './object-client.js';
import { SetArchives } from './set/archives.js';
import { BootstrapSets } from './set/bootstrap-sets.js';
import { DeletionGuards } from './set/deletion-guards.js';
import { SetDirectories } from './set/directories.js';
import { SetReconciler } from './set/reconciler.js';
import { Rollouts } from './set/rollouts.js';
import { openSources, type SourceSettings } from './sources.js';
import { rankPair, setUpWatches } from './watches.js';

export interface ControllerSettings extends SourceSettings, ControllerShare {
  concurrency: number;
  uninstallTimeoutMs: number;
  timings: Timings;
  clock: Clock;
  selfHosting: Omit<SelfHostingOptions, 'log'>;
  /** A ConfigMap of sets to create. */
  setsFrom?: NamespacedName;
  /** Without these options there is no leader election. */
  election?: LeaseOptions;
}

export interface Controller {
  /** Why the controller is not ready, if it is not. A standby is ready. */
  notReady(): string | undefined;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** Resolves, to the cause, only if the lease is lost. From then on the controller writes nothing. */
  lost: Promise<string>;
  stop(): Promise<void>;
}

const SET_CONCURRENCY = 8;

/** How long work under way may go on after `stop`. The inventory makes it safe to cut off the rest. */
const GRACE_MS = 2500;

/**
 * Creates the caches and the controllers, and starts them. A standby fills and watches its caches, and does nothing
 * else.
 */
export async function startController(requested: ControllerSettings): Promise<Controller> {
  const { namespace, log } = requested;
  // `stop` ends the watches first, then the renewal of the lease, and last the workers for health checks.
  const stopping = new AbortController();
  const resigning = new AbortController();
  const closing = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const election = requested.election && new LeaderElector(requested.client, requested.election, log, requested.clock);
  const leads = (): boolean => election?.leads ?? true;
  const client = requested.client.writingOnlyIf(leads);
  const settings = { ...requested, client };

  const moveLabels = new MoveLabels(client, log);
  const context = await openContext(settings, moveLabels, leads, signal, closing.signal);
  const { fleet, tracker, events, pool } = context;
  const { informers } = fleet;
  const queues = [...createControllers(settings, context), moveLabels.queue];
  const registry = createMetrics(context, queues, leads);

  const runUntilLeaseIsLost = async (): Promise<string | undefined> => {
    for (const informer of informers) void informer.run(signal);
    // Wait until every cache is synced, or what is missing from one would look deleted.
    await Promise.all(informers.map(({ synced }) => synced));
    log.info({ namespace }, 'caches are synced');
    if (election && !(await election.win(signal))) return undefined;
    if (election) log.info({ identity: requested.election?.identity }, 'leading');
    for (const queue of queues) queue.start();
    return election?.lead(resigning.signal);
  };

  return {
    notReady: () => (signal.aborted ? 'stopping' : fleet.trouble),
    metrics: () => registry.metrics(),
    lost: new Promise((resolve) => void runUntilLeaseIsLost().then((cause) => cause && resolve(cause))),
    async stop() {
      stopping.abort();
      const finishing = Promise.all(queues.map((queue) => queue.stop())).then(() => events.flush());
      if (leads()) await Promise.race([finishing, sleep(GRACE_MS, undefined, { ref: false })]);
      tracker.stop();
      resigning.abort();
      await election?.resign();
      client.transport.close();
      closing.abort();
      await pool.close();
    },
  };
}

/** Creates the caches and the services that the controllers share. `closed` aborts after the last reconcile. */
async function openContext(
  settings: ControllerSettings,
  moveLabels: MoveLabels,
  leads: () => boolean,
  signal: AbortSignal,
  closed: AbortSignal,
): Promise<ManagerContext> {
  const { client, log } = settings;
  const events = new EventRecorder(client, log, settings.clock);
  const dependencies = new Dependencies();
  const sources = await openSources(settings, dependencies, (used) => moveLabels.ensure(used), signal);
  const selfHosting = new SelfHosting({ ...settings.selfHosting, log }, settings.clock);
  const { tunnels } = client.transport;
  const tracker = new ClusterTracker({ ...settings, tunnels, secrets: sources.secrets, selfHosting, mayWrite: leads });
  const sourceInformers = [sources.secrets.versions, sources.configMaps.versions, sources.catalogObjects];
  const fleet = new FleetCache(client, settings, sourceInformers, log);
  const store = new RevisionStore(client);
  const cel = new CelPool(settings.limits, closed);
  const { shard, watchFilter, election } = settings;
  const reporter = { shard, watchFilter, lease: election && keyOf(election.lease) };
  return { ...settings, ...sources, reporter, fleet, tracker, events, dependencies, store, cel, signal };
}

function createControllers(settings: ControllerSettings, context: ManagerContext): Queue[] {
  const { client, fleet, tracker, events, dependencies, revisions, store, clock } = context;
  const rollouts = new RolloutCache(context);
  const dependsOn = new DependsOn(fleet, revisions, rollouts);
  const bindings = new ObjectClient(client, BINDING_KIND, fleet.bindings, events, context.reporter);
  const checked = new CheckedBindings(dependencies);
  const engine = {
    fleet,
    revisions,
    renderer: new ClusterRenderer(context),
    assignments: new Assignments({ revisions, store, rollouts, clock }),
    gates: [dependsOn.gate, upgradeGate(context.providers)],
  };
  const histories = new HistoryReconciler(context);
  const pairs = createBindingController(settings, context, { engine, bindings, checked, histories });
  const lifecycle = new LifecycleReconciler({ ...context, bindings, dependsOn, checked });
  const central = fleet.approvals && createCentralControllers(context, dependsOn, fleet.approvals, settings.setsFrom);
  if (settings.shard || settings.watchFilter) context.catalogs.follow(context.secrets.versions);
  setUpWatches(fleet, tracker, dependencies, { pairs, sets: central?.sets });
  const arrivals = settings.shard ? [followArrivals(context)] : [];
  return [...(central?.all ?? []), ...arrivals, rollouts.queue, pairs, lifecycle.queue, histories.queue];
}

function createBindingController(
  settings: ControllerSettings,
  { fleet, tracker, cel, store, events, dependencies, clock, log }: ManagerContext,
  shared: Pick<BindingOptions, 'engine' | 'bindings' | 'checked' | 'histories'>,
): WorkQueue<Pair> {
  const reconciler: BindingReconciler = new BindingReconciler({
    ...shared,
    revisionStore: store,
    cel,
    connections: new BindingConnections(fleet, tracker, clock),
    events,
    settings,
    pacing: new FirstInstallsFirst(
      { queuedBindings: () => pairs.waiting, untriedClusters: () => tracker.waiting },
      settings.timings.pollMs,
    ),
  });
  const pairs = new WorkQueue<Pair>({
    name: 'binding',
    keyOf: pairKey,
    reconcile: reconciler.reconcile.bind(reconciler),
    priorityOf: (pair, atStart) => rankPair(fleet, pair, atStart, clock()),
    concurrency: settings.concurrency,
    dependencies,
    log,
  });
  return pairs;
}

/** The controllers that only the unsharded process runs. */
function createCentralControllers(
  context: ManagerContext,
  dependsOn: DependsOn,
  approvals: Informer<Approval>,
  setsFrom: NamespacedName | undefined,
): { sets: WorkQueue<NamespacedName>; all: Queue[] } {
  const { client, fleet, events, dependencies, log } = context;
  const sets = new ObjectClient(client, SET_KIND, fleet.sets, events, context.reporter);
  const guards = new DeletionGuards(context, new ObjectClient(client, APPROVAL_KIND, approvals, events));
  const hasSecret = (name: NamespacedName): boolean => context.secrets.versions.get(name) !== undefined;
  const rollouts = new Rollouts({ ...context, states: rolloutStatesIn(client), hasSecret });
  const reconciler = new SetReconciler({ ...context, sets, dependsOn, rollouts, guards });
  const reconcile = reconciler.reconcile.bind(reconciler);
  const queue = new WorkQueue({ name: 'set', keyOf, reconcile, concurrency: SET_CONCURRENCY, dependencies, log });
  followShards(context, queue);
  const all = [
    new CatalogReconciler(context, new ObjectClient(client, CATALOG_KIND, context.catalogObjects, events)).queue,
    queue,
    new SetArchives(context).queue,
    new SetDirectories(context).queue,
    ...(fleet.notifiers ? new NotifierReconciler(context, fleet.notifiers).queues : []),
    setsFrom && new BootstrapSets(context, setsFrom).queue,
    fleet.core && new AdoptionReconciler({ ...context, core: fleet.core }).queue,
  ];
  return { sets: queue, all: all.filter((controller) => controller !== undefined) };
}

/** Lets the sets show that a shard has stopped. With no shards, this sends no request. */
function followShards(
  { client, fleet, reporter, timings, clock, signal }: ManagerContext,
  sets: WorkQueue<NamespacedName>,
): void {
  const ofOthers = (): string[] => leasesBehind(fleet.bindings.all()).filter((lease) => lease !== reporter.lease);
  const probe = new LeaseProbe(client, clock, ofOthers);
  fleet.lapsedLeases = probe.lapsed;
  void probe.follow(timings.leasePollMs, signal, () => {
    for (const set of fleet.sets.all()) sets.add(nameOf(set), 'a shard has stopped or started');
  });
}
