// The chart's rules in a real Prometheus that scrapes a real controller. Only their waiting times are taken out.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { folderOf } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { CHART } from '../../support/own-chart.js';
import { PROMETHEUS } from '../../support/programs.js';
import { notifier } from '../../support/receiver.js';
import { REFUSED, staged, version } from '../../support/rollouts.js';
import { launch } from '../../support/run.js';

async function startPrometheus(metricsPort) {
  const probe = createServer();
  await once(probe.listen(0, '127.0.0.1'), 'listening');
  const address = `127.0.0.1:${(probe.address() as any).port}`;
  await once(probe.close(), 'close');
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: ['alerts.yaml'],
    scrape_configs: [{ job_name: 'outfitter', static_configs: [{ targets: [`127.0.0.1:${metricsPort}`] }] }],
  };
  const rules = readFileSync(join(CHART, 'files/alerts.yaml'), 'utf8').replace(/^ +for: .*\n/gm, '');
  const cwd = folderOf({ 'prometheus.yml': JSON.stringify(config), 'alerts.yaml': rules });
  const { child } = launch(
    PROMETHEUS,
    ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`],
    { cwd, env: {} },
  );
  onTestFinished(() => void child.kill('SIGKILL'));
  return async () => {
    const { data }: any = await (await fetch(`http://${address}/api/v1/alerts`)).json();
    return Object.fromEntries(data.alerts.map(({ labels, annotations }) => [labels.alertname, annotations.summary]));
  };
}

test.skipIf(!PROMETHEUS)(
  'a rollback, a held rollout, a dead notifier and a stopped controller each raise an alert',
  { timeout: 240_000 },
  async ({ own }) => {
    const s = await own({ timings: { leasePollMs: 500 } });
    const r = await staged(s, { rollout: { onFailure: 'Rollback' } });
    const alerts = await startPrometheus(s.controller.metricsPort());
    const untilFiring = (...names) =>
      expect.poll(async () => Object.keys(await alerts()).sort(), { timeout: 60_000 }).toEqual(names);
    await untilFiring();

    await s.source(version('2', REFUSED));
    await r.phase('RolledBack');
    await untilFiring('OutfitterRolloutFailed');
    expect((await alerts()).OutfitterRolloutFailed).toContain(
      `outfitter rollout status ${s.name('set')} -n ${s.namespace}`,
    );
    await s.patch('Cluster', 'a', { metadata: { labels: { tier: null } } });
    await s.source(version('3'));
    await untilFiring('OutfitterRolloutHeld');
    await r.command('resume', '--skip-wave');
    await notifier(s, {});
    await untilFiring('OutfitterMessagesNotSent');
    await s.delete('AddonNotifier', 'chat');

    const flags = [`--namespace=${s.namespace}`, '--shard=east', '--leader-elect', '--leader-elect-lease-duration=8s'];
    const shard = await startController(s.management.info.controllerAccess, {
      flags,
      env: { POD_NAMESPACE: s.namespace },
    });
    onTestFinished(() => shard.stop('SIGKILL'));
    await s.patch('Cluster', 'a', { metadata: { labels: { 'outfitter.cluster.x-k8s.io/shard': 'east' } } });
    await expect.poll(async () => (await s.bindings())[0].status.reportedBy.shard).toBe('east');
    await shard.stop('SIGKILL');
    await untilFiring('OutfitterShardStopped');
    await s.controller.stop('SIGKILL');
    await untilFiring('OutfitterHasNoLeader');
  },
);
