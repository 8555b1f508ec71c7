// What a cluster's sets cost grows with their number, and not with its square. The cluster is the benchmark's stand-in.
import { SimulatedFleet } from '../../bench/support/simulated-fleet.js';
import { test } from '../../support/fixtures.js';

/** The requests that one cluster gets until a chain of sets is Ready. Its first set comes last, so all the others wait. */
async function requestsForChain(management, length, link) {
  const fleet = await new SimulatedFleet(management).start();
  const { s } = fleet;
  try {
    await Promise.all([fleet.add(1), fleet.startController()]);
    for (let index = length - 1; index >= 0; index--) {
      const name = `link-${index}`;
      const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default' } };
      await s.source([object], name);
      await s.set({ resources: [{ kind: 'ConfigMap', name: s.name(name) }], ...link(index, s) }, name);
    }
    await fleet.untilReady(1, `link-${length - 1}`);
    await fleet.untilQuiet();
    const installed = await fleet.objects('configmaps/default/link-');
    return { installed: installed.length, requests: (await fleet.counts()).requests };
  } finally {
    await fleet.stop();
  }
}

const byName = (index, s) => ({ dependsOn: index > 0 ? [{ name: s.name(`link-${index - 1}`) }] : [] });
const byRole = (index) => ({
  provides: [`role-${index}`],
  dependsOn: index > 0 ? [{ provides: `role-${index - 1}` }] : [],
});
const withRollout = (index, s) => ({ ...byName(index, s), rollout: { waves: [{ name: 'all' }] } });

// The exact count depends on which changes are merged into one reconcile, so the bounds leave room.
test.concurrent.for([
  ['names', byName, 20],
  ['roles', byRole, 20],
  ['names, with rollouts', withRollout, 45],
] as const)(
  'in a chain of 50 sets by %s, each set takes a few requests',
  { timeout: 300_000 },
  async ([kind, link, mostForEach], { shared, expect }) => {
    const [short, long] = await Promise.all([5, 50].map((length) => requestsForChain(shared.management, length, link)));
    console.info(`A chain by ${kind}: ${short.requests} requests for 5 sets, and ${long.requests} for 50`);
    expect([short.installed, long.installed]).toEqual([5, 50]);
    expect(long.requests / 50).toBeLessThanOrEqual(mostForEach);
  },
);
