import { setTimeout as sleep } from 'node:timers/promises';
import { test as base } from 'vitest';
import { Sandbox } from '../../../src/sandbox/sandbox.js';
import { SEARCH } from '../../support/paths.js';
import { Remotes } from '../../support/remotes.js';
import { makeManagement, Server } from '../../support/servers.js';
import { SimulatedFleet } from './simulated-fleet.js';

/** Milliseconds from the start of `cause` until it has ended, and `effect` holds. */
export async function timed(cause, effect: any = () => true) {
  const start = performance.now();
  await cause();
  while (!(await effect())) await sleep(5);
  return performance.now() - start;
}

export const RUNS = Number(process.env.OUTFITTER_RUNS ?? 3);

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;
export const ratio = (ms, baseline) => `${seconds(ms)} / ${seconds(baseline)} = ${(ms / baseline).toFixed(2)}`;
export const report = (measure, figure) => process.stdout.write(`» ${measure.padEnd(66)} ${figure}\n`);

/** An API server without the audit log that the tests' have, which costs time. */
export async function startPlain(sandbox, name) {
  const process = await sandbox.startServer(name);
  return new Server({ access: process.access, kubeconfigFile: process.kubeconfigFile }, process);
}

/* oxlint-disable no-empty-pattern -- vitest reads a fixture's needs from its first parameter */
export const test = base.extend<any>({
  sandbox: async ({}, use) => {
    const sandbox = await Sandbox.start(SEARCH);
    await use(sandbox);
    await sandbox.stop();
  },
  management: async ({ sandbox }, use) => {
    const management = await makeManagement(await startPlain(sandbox, 'management'));
    // An API server delays the creation of objects by 2 s while their CRD is less than 5 s old.
    await sleep(6000);
    await use(management);
    management.close();
  },
  remotes: async ({}, use) => {
    const remotes = await new Remotes().start();
    await use(remotes);
    await remotes.stop();
  },
  /** Starts a fleet with no clusters yet. */
  simulate: async ({ management }, use) => {
    const fleets: SimulatedFleet[] = [];
    await use(() => fleets[fleets.push(new SimulatedFleet(management)) - 1].start());
    await Promise.all(fleets.map((fleet) => fleet.stop()));
  },
});
