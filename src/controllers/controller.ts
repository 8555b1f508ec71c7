import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { BINDING_KIND, CATALOG_KIND, SET_KIND } from '../api/kinds.js';
import type { KubeObject } from '../api/object.js';
import { SelfHosting, type SelfHostingOptions } from '../clusters/self-hosting.js';
import { ClusterTracker } from '../clusters/tracker.js';
import { EventRecorder } from '../kube/events.js';
import type { Informer } from '../kube/informer.js';
import { Dependencies } from '../runtime/dependencies.js';
import { openSources, type SourceSettings } from '../sources/sources.js';
import { BindingLoop } from './binding-loop.js';
import { CatalogLoop } from './catalog-loop.js';
import { ClusterRenderer } from './cluster-renderer.js';
import { Delivery } from './delivery.js';
import { DependsOn } from './depends-on.js';
import { Fleet, type Scope } from './fleet.js';
import { MoveLabels } from './move-labels.js';
import { OwnObjects } from './own-objects.js';
import { Parting } from './parting.js';
import { SetLoop } from './set-loop.js';
import { connectTriggers } from './triggers.js';
import { Visits } from './visits.js';

export interface ControllerSettings extends SourceSettings, Scope {
  concurrency: number;
  uninstallTimeoutMs: number;
  selfHosting: Omit<SelfHostingOptions, 'log'>;
}

export interface Controller {
  /** Why it cannot work at the moment, if it cannot. */
  notReady(): string | undefined;
  stop(): Promise<void>;
}

/** How long work under way may go on after `stop`. The record makes it safe to cut off the rest. */
const GRACE_MS = 5000;

/** Puts the parts together and starts them. */
export async function startController(settings: ControllerSettings): Promise<Controller> {
  const { client, namespace, log } = settings;
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);

  const fleet = new Fleet(client, settings, log);
  const events = new EventRecorder(client, log);
  const dependencies = new Dependencies();
  const moveLabels = new MoveLabels(client, log);
  const sources = await openSources(settings, dependencies, (used) => moveLabels.ensure(used), signal);
  const { secrets, configMaps, revisions, pool } = sources;
  const tracker = new ClusterTracker({ secrets, selfHosting: new SelfHosting({ ...settings.selfHosting, log }), log });

  const informers: Pick<Informer<KubeObject>, 'run' | 'synced' | 'trouble'>[] = [
    fleet.clusters,
    fleet.sets,
    fleet.bindings,
    secrets.versions,
    configMaps.versions,
    sources.catalogObjects,
    ...(fleet.namespaces ? [fleet.namespaces] : []),
  ];
  const cacheTrouble = (): string | undefined => informers.map(({ trouble }) => trouble).find(Boolean);
  const renderer = new ClusterRenderer(sources);
  const visits = new Visits({ fleet, renderer, cacheTrouble, dependencies, events });
  const dependsOn = new DependsOn(fleet, revisions);

  const sets = new OwnObjects(client, SET_KIND, fleet.sets, events);
  const setLoop = new SetLoop({ fleet, sets, revisions, pool, dependsOn, dependencies, log });
  const bindingLoop = new BindingLoop({
    fleet,
    bindings: new OwnObjects(client, BINDING_KIND, fleet.bindings, events),
    tracker,
    visits,
    delivery: new Delivery(visits, renderer, dependsOn),
    parting: new Parting(visits, events, settings.uninstallTimeoutMs),
    dependencies,
    concurrency: settings.concurrency,
    log,
  });
  const cache = sources.catalogObjects;
  const writer = new OwnObjects(client, CATALOG_KIND, cache, events);
  const catalogLoop = new CatalogLoop({ ...sources, cache, writer, dependencies, log });
  connectTriggers(fleet, tracker, dependencies, { pairs: bindingLoop.queue, sets: setLoop.queue });

  const queues = [catalogLoop.queue, setLoop.queue, bindingLoop.queue, moveLabels.queue];
  for (const informer of informers) void informer.run(signal);
  // No work starts on a cache that is not whole: what is missing from it would look deleted.
  void Promise.all(informers.map(({ synced }) => synced)).then(() => {
    log.info({ namespace }, 'caches are synced');
    for (const queue of queues) queue.start();
  });

  return {
    notReady: () => (signal.aborted ? 'stopping' : cacheTrouble()),
    async stop() {
      stopping.abort();
      const finishing = Promise.all(queues.map((queue) => queue.stop())).then(() => events.flush());
      await Promise.race([finishing, sleep(GRACE_MS, undefined, { ref: false })]);
      tracker.stop();
      client.transport.close();
      await pool.close();
    },
  };
}
