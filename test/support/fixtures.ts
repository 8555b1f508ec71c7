import { test as base, inject } from 'vitest';
import { Sandbox } from '../../src/sandbox/sandbox.js';
import { startController } from './controller.js';
import { SEARCH } from './paths.js';
import { startHttpProxy, startTcpProxy } from './proxies.js';
import { Remotes } from './remotes.js';
import { Scenario, uniqueName } from './scenario.js';
import { Server } from './servers.js';

const perFile = { scope: 'file' } as const;

/** A namespace on `management` and a controller for it, which a test may stop and start again. */
export async function openWorld({ management, a, b }, options: any = {}) {
  const namespace = uniqueName();
  await management.createNamespace(namespace);
  const start = () =>
    startController(options.access ?? management.info.controllerAccess, {
      ...options,
      flags: [`--namespace=${namespace}`, ...(options.flags ?? [])],
    });
  const world = {
    controller: await start(),
    start,
    scenario: () => new Scenario(management, namespace, a, b, world.controller).prepare(),
  };
  return world;
}

/* oxlint-disable no-empty-pattern -- vitest reads a fixture's needs from its first parameter */
export const test = base.extend<any>({
  shared: [
    async ({}, use) => {
      const [management, a, b] = (inject as any)('servers').map((info) => new Server(info));
      await use({ management, a, b });
      for (const server of [management, a, b]) server.close();
    },
    perFile,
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
  world: [
    async ({ shared }, use) => {
      const world = await openWorld(shared);
      await use(world);
      await world.controller.stop('SIGKILL');
    },
    perFile,
  ],
  /** A scenario under the file's controller, which must log no error meanwhile. */
  s: async ({ world }, use) => {
    const before = world.controller.errors().length;
    const s = await world.scenario();
    await use(s);
    await s.deleteClusters();
    const errors = world.controller.errors().slice(before);
    if (errors.length > 0) throw new Error(`the controller logged errors:\n${errors.join('\n')}`);
  },
  /** Makes a scenario under a controller of its own. `restart` replaces that controller. */
  own: async ({ shared }, use) => {
    const scenarios: any[] = [];
    await use(async ({ servers = {}, ...options }: any = {}) => {
      const world = await openWorld({ ...shared, ...servers }, options);
      const s: any = await world.scenario();
      s.restart = async (signal?, meanwhile?) => {
        await s.controller.stop(signal);
        await meanwhile?.();
        s.controller = await world.start();
      };
      scenarios.push(s);
      return s;
    });
    for (const s of scenarios) await s.controller.stop('SIGKILL');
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
