import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { canonicalJson } from '../../../src/lib/json.js';
import { parseObjects } from '../../../src/sandbox/seed.js';
import { test } from '../../support/fixtures.js';
import { CORPUS } from '../../support/paths.js';
import { condition } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, startWorkloads } from '../../support/workloads.js';

/** How long the fleet is left alone. A long run takes in a resync. */
const REST_MS = 1000 * Number(process.env.OUTFITTER_REST_SECONDS ?? 5);
const SOURCE_BYTES = 900_000;

/** A file that fits no ConfigMap becomes one part for each object, as JSON, which is far shorter. */
const partsOf = (text) => (text.length < SOURCE_BYTES ? [text] : parseObjects(text).map(canonicalJson));

test.skipIf(!CORPUS || !CONTROLLER_MANAGER)(
  'with the whole corpus on one cluster, neither rest nor a restart causes a write, not even a dry run',
  { timeout: 400_000 + REST_MS },
  async ({ own, sandbox }) => {
    const server = await startAudited(sandbox, 'corpus');
    await server.createNamespace('monitoring');
    const workloads = await startWorkloads(server, 1);
    const s = await own({ servers: { a: server }, timings: { historyDelayMs: 1 } });
    await s.cluster();
    const files = readdirSync(join(CORPUS!, 'corpus/manifests'));
    for (const file of files) {
      const parts = partsOf(readFileSync(join(CORPUS!, 'corpus/manifests', file), 'utf8'));
      for (const [index, part] of parts.entries()) await s.source(part, `${file}-${index}`);
      const resources = parts.map((_, index) => s.ref(`${file}-${index}`));
      await s.set({ resources, prune: true, targetNamespace: undefined }, file);
    }

    // Four cloud providers want one ClusterRole, and Calico comes in two forms. No APIService has a backend, and
    // no operator runs.
    const isSettled = (binding) =>
      ['Applied', 'Conflict'].includes(condition(binding, 'Applied')?.reason) &&
      (['Healthy', 'Conflict'].includes(condition(binding, 'Healthy').reason) ||
        /^APIService [^;]*$|Calico's operator has not reported/.test(condition(binding, 'Healthy').message));
    const unsettled = async () => {
      const bindings = await s.management.list('AddonBinding', s.namespace);
      return [bindings.length, bindings.filter((binding) => !isSettled(binding)).map(({ status }) => status)];
    };
    await expect.poll(unsettled, { timeout: 300_000, interval: 500 }).toEqual([files.length, []]);
    await expect.poll(() => s.get('AddonHistory', 'a')).toBeDefined();
    const writes = () =>
      [...server.requests(), ...s.management.requests(s.id)].filter(({ verb }) => !/get|list|watch/.test(verb));
    let before;
    do {
      before = writes();
      await s.idle();
    } while (writes().length > before.length);

    await sleep(REST_MS);
    expect(writes()).toEqual(before);
    const inventoryReads = () => server.requests('/secrets/outfitter-').length;
    const reads = inventoryReads();
    await s.restart('SIGKILL');
    await expect.poll(inventoryReads, { timeout: 60_000, interval: 500 }).toBeGreaterThanOrEqual(reads + files.length);
    await s.idle();
    expect(writes()).toEqual(before);
    expect(s.controller.errors()).toEqual([]);
    await workloads.stop();
  },
);
