// Flannel on simulated clusters, against the floor. Each time ends when the set's status has every cluster Ready.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { median, ratio, report, RUNS, seconds, test, timed } from './support/measure.js';
import { FLANNEL, FLANNEL_KEY } from './support/simulated-fleet.js';

const SIZES = (process.env.OUTFITTER_CLUSTERS ?? '100,1000').split(',').map(Number);

/** Under a new controller, so that it is as cold as the floor. */
async function installOn(simulate, size, silent?) {
  const fleet = await simulate();
  await fleet.add(size, { silent });
  await fleet.startController();
  await fleet.untilQuiet();
  const answering = silent ? size / 2 : size;
  const time = await timed(() => fleet.s.set(FLANNEL).then(() => fleet.untilReady(answering)));
  const [{ requests }, { cpuSeconds }] = await Promise.all([fleet.counts(), fleet.usage()]);
  expect(await fleet.holding(FLANNEL_KEY)).toHaveLength(answering);
  return { fleet, time, requests, cpuMs: cpuSeconds * 1000 };
}

test('installing and changing', async ({ simulate }) => {
  const installs: number[] = [];
  for (const size of SIZES) {
    const runs: any[] = [];
    for (let run = 0; run < RUNS; run++) {
      const { fleet, ...install } = await installOn(simulate, size);
      // Flannel has objects of six kinds.
      const watching = await timed(
        () => undefined,
        async () => (await sleep(50, await fleet.counts())).watches >= 6 * size,
      );
      await fleet.untilQuiet();
      const installed = await fleet.usage();
      const { requests: allRequests, watches } = await fleet.counts();
      const changed = { ...FLANNEL, values: { interface: 'eth1' } };
      const change = await timed(() => fleet.s.set(changed).then(() => fleet.untilReady(size)));
      await fleet.untilQuiet();
      const mib = Math.max(installed.residentMib, (await fleet.usage()).residentMib);
      await fleet.controller.stop();
      runs.push({
        ...install,
        watching,
        change,
        mib,
        watches,
        allRequests,
        floor: await fleet.floor(size),
      });
      await fleet.stop();
    }
    const usual = (name) => median(runs.map((run) => run[name]));
    report(`${size} clusters, install / floor`, ratio(usual('time'), usual('floor')));
    report(`${size} clusters, one field changed / floor`, ratio(usual('change'), usual('floor')));
    report(`${size} clusters, resident with ${usual('watches')} watches open`, `${Math.round(usual('mib'))} MiB`);
    report(`${size} clusters, the controller's processor time until Ready`, seconds(usual('cpuMs')));
    report(`${size} clusters, from Ready until every drift watch is open`, seconds(usual('watching')));
    const [untilReady, inAll] = ['requests', 'allRequests'].map((name) => (usual(name) / size).toFixed(1));
    report(`${size} clusters, requests to each until Ready, and in all`, `${untilReady}, ${inAll}`);
    installs.push(usual('time'));
  }
  if (SIZES[1]) report(`Install on ${SIZES[1]} clusters / on ${SIZES[0]}`, ratio(installs[1], installs[0]));
});

test('half the fleet silent', async ({ simulate }) => {
  const times = { alone: [] as number[], beside: [] as number[] };
  for (let run = 0; run < RUNS; run++) {
    for (const [name, size, silent] of [
      ['alone', 500],
      ['beside', 1000, (index) => index % 2 === 0],
    ] as any) {
      const { fleet, time } = await installOn(simulate, size, silent);
      times[name].push(time);
      await fleet.stop();
    }
  }
  report('Install on 500 clusters beside 500 silent ones / alone', ratio(median(times.beside), median(times.alone)));
});

test('fifty layers', async ({ simulate }) => {
  const size = SIZES.at(-1)!;
  // Each layer has its own values, range and mirror, and each cluster is in one.
  const layers = Array.from({ length: 50 }, (_, site) => ({
    name: `site-${site}`,
    clusterSelector: { matchLabels: { site: `${site}` } },
    values: { interface: `eth${site}` },
    entries: { flannel: { version: `>=0.28.0 <1.${site}.0` } },
    mirrors: [{ from: 'ghcr.io', to: `site-${site}.example.com` }],
  }));
  const runs = { none: [] as any[], fifty: [] as any[] };
  for (let run = 0; run < RUNS; run++) {
    for (const [name, more] of [
      ['none', {}],
      ['fifty', { layers }],
    ] as const) {
      const fleet = await simulate();
      await fleet.add(size, { labels: (index) => ({ site: `${index % 50}` }) });
      await fleet.startController();
      await fleet.untilQuiet();
      const apply = (values) =>
        timed(() =>
          fleet.s
            .set({ ...FLANNEL, ...more, values, rollout: { waves: [{ name: 'all', soak: '0s' }] } })
            .then(() => fleet.untilReady(size)),
        );
      const install = await apply({});
      await fleet.untilQuiet();
      const change = await apply({ nftables: true });
      await fleet.untilQuiet();
      runs[name].push({ install, change, cpu: (await fleet.usage()).cpuSeconds * 1000 });
      await fleet.stop();
    }
  }
  for (const [key, measure] of Object.entries({ install: 'install', change: 'a rollout', cpu: 'processor time' })) {
    const [fifty, none] = [runs.fifty, runs.none].map((all) => median(all.map((run) => run[key])));
    report(`${size} clusters, ${measure} with 50 layers / with none`, ratio(fifty, none));
  }
});
