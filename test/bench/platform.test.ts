// The headline: ten makers' charts, a set for each, on simulated clusters, against the bare runs of Helm.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { countedHelm } from '../support/charts.js';
import { ratio, report, seconds, test, timed } from './support/measure.js';
import { bareHelm, PLATFORM, publishPlatform, setFor } from './support/platform.js';

const SIZE = Number(process.env.OUTFITTER_CLUSTERS ?? 200);
/** The bare runs take the same time for each cluster, so a large fleet's are scaled up from this many. */
const MOST_BARE = Number(process.env.OUTFITTER_BARE_CLUSTERS ?? 200);
const REST_MS = Number(process.env.OUTFITTER_REST_SECONDS ?? 45) * 1000;
const CHANGED = 'ingress-nginx';

const mib = (size) => `${Math.round(size)} MiB`;

test.skipIf(!PLATFORM)('ten charts', async ({ simulate, remotes }) => {
  const charts = PLATFORM!;
  const bindings = SIZE * charts.length;
  const { env, runs } = countedHelm(remotes);
  const fleet = await simulate();
  await publishPlatform(remotes);
  const secretRef = await fleet.s.secretRef(remotes.access);
  const clusters = await fleet.add(SIZE);
  const sample = clusters.slice(0, MOST_BARE);
  const bare = async (some) => ((await bareHelm(some, sample)) * SIZE) / sample.length;
  const untilAllReady = async (amount) => {
    for (const { name } of charts) await fleet.untilReady(amount, name);
  };
  const bareInstall = await bare(charts);
  await fleet.startController({ env });
  await fleet.untilQuiet();

  const install = await timed(async () => {
    for (const chart of charts) await fleet.s.set(setFor(chart, remotes, secretRef), chart.name);
    await untilAllReady(SIZE);
  });
  const untilReady = await fleet.usage();
  await fleet.untilQuiet();
  report('Install / bare Helm', ratio(install, bareInstall));
  report('Runs of Helm for each cluster', (runs('template') / SIZE).toFixed(1));
  report('Processor time until Ready: the controller', seconds(untilReady.cpuSeconds * 1000));
  report('Processor time until Ready: Helm', seconds(untilReady.programSeconds * 1000));
  report('Requests for each binding', ((await fleet.counts()).requests / bindings).toFixed(1));
  report('Reconciles for each binding', ((await fleet.usage()).passes / bindings).toFixed(1));

  const changed = charts.find(({ name }) => name === CHANGED)!;
  const values = { chartValues: { [CHANGED]: { controller: { replicaCount: 2 } } } };
  const bareChange = await bare([changed]);
  const change = await timed(async () => {
    await fleet.s.set({ ...setFor(changed, remotes, secretRef), values }, CHANGED);
    await fleet.untilReady(SIZE, CHANGED);
  });
  await fleet.untilQuiet();
  report(`A change to ${CHANGED} / bare Helm`, ratio(change, bareChange));

  const work = async () => ({ writes: await fleet.writes(), runs: runs('template') });
  // The histories of the change are written within half a minute.
  await sleep(REST_MS);
  const before = { work: await work(), usage: await fleet.usage() };
  await sleep(REST_MS);
  const rested = await fleet.usage();
  expect(await work()).toEqual(before.work);
  report('Resident memory at its peak, and at rest', `${mib(rested.peakMib)}, ${mib(rested.residentMib)}`);
  report('Heap at rest', mib(rested.heapMib));
  report(
    'Share of one core at rest',
    `${(((rested.cpuSeconds - before.usage.cpuSeconds) / REST_MS) * 1e5).toFixed(1)}%`,
  );
  expect(fleet.controller.errors()).toEqual([]);

  await fleet.controller.stop();
  const resync = await timed(async () => {
    await fleet.startController({ env });
    await expect.poll(async () => (await fleet.usage()).passes, { timeout: 900_000 }).toBeGreaterThan(bindings);
    await fleet.untilQuiet();
  });
  expect(await work()).toEqual(before.work);
  report('A restart, with no write and no run of Helm', seconds(resync));
  report('Resident memory at its peak in that restart', mib((await fleet.usage()).peakMib));

  const newCluster = async (moment) => {
    const [added] = await fleet.add(1);
    const has = (key) => async () => (await sleep(50, await fleet.holding(key))).includes(fleet.ports.get(added));
    const waitFor = (key) => timed(() => undefined, has(key));
    const times = await Promise.all([
      waitFor('daemonsets/logging/fluent-bit'),
      waitFor('daemonsets/kube-system/cilium'),
      timed(() => untilAllReady(fleet.ports.size)),
    ]);
    report(`A new cluster ${moment}: Fluent Bit, Cilium, all Ready`, times.map(seconds).join(', '));
  };
  await newCluster('after that');
  await fleet.untilQuiet();
  await fleet.controller.stop();
  await fleet.startController({ env });
  await newCluster('as a restart begins');
});
