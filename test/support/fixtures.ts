import { inject, test as base } from 'vitest';
import { Sandbox } from '../../src/sandbox/sandbox.js';
import { startController } from './controller.js';
import { OUTFITTER, SEARCH } from './paths.js';
import { startHttpProxy, startTcpProxy } from './proxies.js';
import { Remotes } from './remotes.js';
import { Scenario, uniqueName } from './scenario.js';
import { Server } from './servers.js';
import { projectTimings, timingFlags } from './timings.js';

const perFile = { scope: 'file' } as const;
const perWorker = { scope: 'worker' } as const;

/** A namespace on `management` and a controller for it. `timings` adds to, or overrides, the project's. */
export async function openWorld({ management, a, b }, { timings, ...options }: any = {}) {
  const namespace = uniqueName();
  await management.createNamespace(namespace);
  // An earlier release refuses a timing that it does not have.
  const shortened = (options.program ?? OUTFITTER) === OUTFITTER ? projectTimings() : {};
  const start = () =>
    startController(options.access ?? management.info.controllerAccess, {
      ...options,
      flags: [`--namespace=${namespace}`, ...timingFlags({ ...shortened, ...timings }), ...(options.flags ?? [])],
    });
  const world = {
    controller: await start(),
    /** The scenario's `restart` replaces the controller, and runs `meanwhile` while there is none. */
    async scenario() {
      const s: any = await new Scenario(management, namespace, a, b, world.controller).prepare();
      s.restart = async (signal?, meanwhile?) => {
        await world.controller.stop(signal);
        try {
          await meanwhile?.();
        } finally {
          s.controller = world.controller = await start();
        }
      };
      return s;
    },
  };
  return world;
}

/**
 * Removes what a scenario left on the shared servers. A reconcile lists all the inventories of its cluster, and watches
 * all managed objects, so leftovers would make each test slower than the one before.
 */
async function sweep(s, { management, a, b }) {
  const sweepInventories = async (server) => {
    for (const { metadata } of await server.list('Secret', 'kube-system'))
      if (metadata.name.includes(s.namespace)) await server.delete('Secret', metadata.name, 'kube-system');
  };
  await Promise.all([...[management, a, b].map(sweepInventories), a.deleteAll('ConfigMap', s.id)]);
}

/* oxlint-disable no-empty-pattern -- vitest reads a fixture's needs from its first parameter */
export const test = base.extend<any>({
  shared: [
    async ({}, use) => {
      const [management, a, b] = (inject as any)('servers').map((info) => new Server(info));
      await use({ management, a, b });
      for (const server of [management, a, b]) server.close();
    },
    perWorker,
  ],
  /** For API servers that a test restarts, or fills with what would disturb others. */
  sandbox: [
    async ({}, use) => {
      const sandbox = await Sandbox.start(SEARCH);
      await use(sandbox);
      await sandbox.stop();
    },
    perFile,
  ],
  /** Starting a controller costs more than most tests do, so a worker's tests share one. */
  world: [
    async ({ shared }, use) => {
      const world = await openWorld(shared);
      await use(world);
      await world.controller.stop('SIGKILL');
    },
    perWorker,
  ],
  /** A scenario under the worker's controller, which must log no error meanwhile. */
  s: async ({ world, shared }, use) => {
    const first = world.controller;
    const before = first.errors().length;
    const s = await world.scenario();
    await use(s);
    await s.deleteClusters();
    const errors = [...first.errors().slice(before), ...(s.controller === first ? [] : s.controller.errors())];
    for (const kind of ['ClusterResourceSet', 'AddonBinding', 'Event']) await s.management.deleteAll(kind, s.namespace);
    await sweep(s, shared);
    if (errors.length > 0) throw new Error(`the controller logged errors:\n${errors.join('\n')}`);
  },
  /** Makes a scenario with a namespace and a controller of its own, for other flags, timings or servers. */
  own: async ({ shared, onTestFinished }, use) => {
    const scenarios: any[] = [];
    await use(async ({ servers = {}, ...options }: any = {}) => {
      const s = await (await openWorld({ ...shared, ...servers }, options)).scenario();
      s.onFinished = onTestFinished;
      scenarios.push(s);
      return s;
    });
    for (const s of scenarios) await s.controller.stop('SIGKILL');
    for (const s of scenarios) await sweep(s, shared);
  },
  remotes: async ({}, use) => {
    const remotes = await new Remotes().start();
    await use(remotes);
    await remotes.stop();
  },
  proxies: async ({}, use) => {
    const started: any[] = [];
    const keep = (proxy) => (started.push(proxy), proxy);
    await use({
      tcp: async (server, mode?) => keep(await startTcpProxy(server, mode)),
      http: async (server, options?) => keep(await startHttpProxy(server, options)),
    });
    for (const proxy of started) proxy.close();
  },
});
