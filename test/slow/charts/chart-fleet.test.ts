// Charts on many clusters, whose API servers are the benchmark's stand-ins.
import { gunzipSync } from 'node:zlib';
import { describe, expect } from 'vitest';
import { SimulatedFleet } from '../../bench/support/simulated-fleet.js';
import { CILIUM, countedHelm, GREETING, publishCilium, settings, useChart } from '../../support/charts.js';
import { test as base } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { condition } from '../../support/scenario.js';

const test = base.extend<any>({
  fleet: async ({ shared }, use) => {
    const fleet = await new SimulatedFleet(shared.management).start();
    await use(fleet);
    await fleet.controller.stop('SIGKILL');
    await fleet.stop();
  },
});

async function appliedOn(fleet, set = 'set') {
  const bindings = await fleet.management.list('AddonBinding', fleet.s.namespace);
  return bindings.filter(
    (one) => one.spec.setName === fleet.s.name(set) && condition(one, 'Applied')?.status === 'True',
  ).length;
}

describe.skipIf(!HELM[4])('on a fleet', () => {
  const size = CILIUM ? 100 : 10;

  test(
    `a restart with ${CILIUM ?? 'a small chart'} on ${size} clusters runs no helm and writes nothing`,
    { timeout: 600_000 },
    async ({ fleet, remotes }) => {
      const { env, runs } = countedHelm(remotes);
      const chart = CILIUM ? await publishCilium(remotes) : await remotes.publish(settings('key: {{ randAlpha 8 }}'));
      await Promise.all([fleet.add(size), fleet.startController({ env })]);
      await useChart(fleet.s, remotes, chart, {
        namespace: 'kube-system',
        valuesTemplate: 'k8sServiceHost: {{cluster.name}}',
      });
      await fleet.s.until('Applied', { cluster: 'c00000', type: 'Applied', timeout: 60_000 });
      await expect.poll(() => appliedOn(fleet), { timeout: 400_000, interval: 2000 }).toBe(size);
      await fleet.untilQuiet();
      await fleet.controller.stop('SIGKILL');
      const counts = async () => {
        const { writes, dryRuns } = await fleet.counts();
        return { writes, dryRuns, runs: runs('template'), downloads: remotes.requests.length };
      };
      const before = await counts();
      await fleet.startController({ env });
      await expect.poll(async () => (await fleet.usage()).passes).toBeGreaterThan(2 * size);
      await fleet.untilQuiet();
      expect(await counts()).toEqual(before);
      // So a new cluster waits for no run but its own.
      await fleet.add(1);
      await expect.poll(() => appliedOn(fleet)).toBe(size + 1);
      expect(runs('template') - before.runs).toBeLessThan(10);
    },
  );

  test('a chart that generates a key takes two runs for each cluster, and no cluster stores a key of another', async ({
    fleet,
    remotes,
  }) => {
    const { env, runs } = countedHelm(remotes);
    const chart = await remotes.publish(settings('{host: {{ .Values.host }}, key: {{ randAlpha 20 }} }'));
    const entry = { namespace: 'kube-system', valuesTemplate: 'host: {{cluster.labels.host}}' };
    await Promise.all([fleet.add(1, { labels: () => ({ host: 'first' }) }), fleet.startController({ env })]);
    await useChart(fleet.s, remotes, chart, entry);
    await fleet.untilReady(1);
    await fleet.add(6, { labels: (index) => ({ host: `own${index}` }) });
    await fleet.untilReady(7);
    // One more run has shown that the chart generates something.
    expect(runs('template')).toBe(2 * 7 + 1);
    // Clusters with the same values, as each other or as an earlier one, still get keys of their own.
    await fleet.add(4, { labels: (index) => ({ host: ['own0', 'first', 'twin', 'twin'][index] }) });
    await fleet.untilReady(11);
    const keys = (await fleet.objects('configmaps/kube-system/settings')).map(({ data }) => data.key);
    expect(new Set(keys).size).toBe(11);
    const stored = (await fleet.objects('secrets/kube-system/')).flatMap(({ data }) => data['release.json.gz'] ?? []);
    const texts = stored.map((content) => gunzipSync(Buffer.from(content, 'base64')).toString());
    expect(texts.map((text) => [keys.filter((key) => text.includes(key)).length, text.includes('"again"')])).toEqual(
      keys.map(() => [1, true]),
    );
  });

  test("a runaway chart on 30 clusters does not hold up another set's chart", async ({ fleet, remotes }) => {
    const { env, runs } = countedHelm(remotes);
    const flags = [`--namespace=${fleet.s.namespace}`, '--max-render-ms=600000'];
    const runaway = await remotes.publish(
      settings('a: {{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}'),
      { name: 'runaway' },
    );
    const chart = await remotes.publish(GREETING);
    await Promise.all([fleet.add(30), fleet.startController({ env, flags })]);
    await useChart(fleet.s, remotes, runaway, { valuesTemplate: 'own: {{cluster.name}}' }, {}, 'runaway');
    await expect.poll(() => runs('template')).toBeGreaterThan(0);
    await useChart(fleet.s, remotes, chart);
    await expect.poll(() => appliedOn(fleet), { timeout: 90_000 }).toBe(30);
    expect(await appliedOn(fleet, 'runaway')).toBe(0);
    await fleet.controller.stop();
  });
});
