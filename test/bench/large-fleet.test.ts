// Flannel on simulated clusters, against the floor. Each time ends when the set's status has every cluster Ready.
import { expect } from 'vitest';
import { median, ratio, report, test, timed } from './support/measure.js';
import { FLANNEL, FLANNEL_KEY } from './support/simulated-fleet.js';

const RUNS = Number(process.env.OUTFITTER_RUNS ?? 3);

/** Under a new controller, so that it is as cold as the floor. */
async function install(simulate, size, silent?) {
  const fleet = await simulate();
  await fleet.add(size, silent);
  await fleet.startController();
  await fleet.untilQuiet();
  const answering = silent ? size / 2 : size;
  const time = await timed(() => fleet.s.set(FLANNEL).then(() => fleet.untilReady(answering)));
  expect(await fleet.ask('holding', FLANNEL_KEY)).toHaveLength(answering);
  return { fleet, time };
}

test('installing and changing', async ({ simulate }) => {
  const installs: number[] = [];
  for (const size of [100, 1000]) {
    const runs: any[] = [];
    for (let run = 0; run < RUNS; run++) {
      const { fleet, time } = await install(simulate, size);
      await fleet.untilQuiet();
      const installed = await fleet.usage();
      const { requests, watches } = await fleet.ask('counts');
      const changed = { ...FLANNEL, values: { interface: 'eth1' } };
      const change = await timed(() => fleet.s.set(changed).then(() => fleet.untilReady(size)));
      await fleet.untilQuiet();
      const mib = Math.max(installed.residentMib, (await fleet.usage()).residentMib);
      await fleet.controller.stop();
      runs.push({ time, change, mib, watches, requests, floor: await fleet.floor(size) });
      await fleet.stop();
    }
    const usual = (name) => median(runs.map((run) => run[name]));
    report(`${size} clusters, install / floor`, ratio(usual('time'), usual('floor')));
    report(`${size} clusters, one field changed / floor`, ratio(usual('change'), usual('floor')));
    report(`${size} clusters, resident with ${usual('watches')} watches open`, `${Math.round(usual('mib'))} MiB`);
    report(`${size} clusters, requests to each for an install`, (usual('requests') / size).toFixed(1));
    installs.push(usual('time'));
  }
  report('Install on 1000 clusters / on 100', ratio(installs[1], installs[0]));
});

test('half the fleet silent', async ({ simulate }) => {
  const times = { alone: [] as number[], beside: [] as number[] };
  for (let run = 0; run < RUNS; run++) {
    for (const [name, size, silent] of [
      ['alone', 500],
      ['beside', 1000, (index) => index % 2 === 0],
    ] as any) {
      const { fleet, time } = await install(simulate, size, silent);
      times[name].push(time);
      await fleet.stop();
    }
  }
  report('Install on 500 clusters beside 500 silent ones / alone', ratio(median(times.beside), median(times.alone)));
});
