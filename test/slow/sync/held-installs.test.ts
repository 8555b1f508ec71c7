import { describe, expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { addonWrites } from '../../support/backups.js';
import { settings, useChart } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { configMap, manifests } from '../../support/scenario.js';

describe.skipIf(!HELM[4])('the takeover of a Helm release that has values of its own', () => {
  const CHART = {
    'values.yaml': 'greeting: default\nauth: {password: none}',
    ...settings('all: {{ cat .Values.greeting .Values.auth.password }}'),
  };
  const given = (app) => ({ values: { chartValues: { app } } });

  async function held(s, remotes) {
    const chart = await remotes.publish(CHART);
    const flags = ['--set=greeting=hello,auth.password=zq7secret', `--kubeconfig=${s.a.info.kubeconfigFile}`];
    await remotes.helm('install', 'app', 'charts/app-1.0.0.tgz', `--namespace=${s.id}`, ...flags);
    const use = (spec) => useChart(s, remotes, chart, {}, spec);
    await Promise.all([s.cluster(), use({})]);
    const pending = await untilHeld(s, `auth.password, greeting (see them with: helm get values app -n ${s.id})`);
    expect([pending.action, addonWrites(s)]).toEqual(['Takeover', []]);
    return { use, pending };
  }

  test('is held until the set gives them all, and shows none of them', async ({ s, remotes }) => {
    const { use } = await held(s, remotes);
    // Other tests' Clusters have inventories on this server, and `diff` sees them all.
    await s.source([configMap('ours')]);
    await s.set({}, 'other');
    await s.until('Applied', { set: 'other' });
    const input = manifests(await s.get('ClusterResourceSet', 'set'));
    const env = { COLUMNS: '400' };
    expect((await commandIn(s, ['diff', '-f', '-'], { input, env })).stdout).toContain('helm get values app');
    expect((await commandIn(s, ['status'], { env })).stdout).toContain('Give the set those values');
    await use(given({ greeting: 'hello' }));
    await untilHeld(s, 'does not give: auth.password (see');
    expect(await s.visibleText()).not.toContain('zq7secret');
    await use(given({ greeting: 'hello', auth: { password: 'zq7secret' } }));
    await s.until('Applied');
    expect(await s.data('settings')).toEqual({ all: 'hello zq7secret' });
  });

  test('goes ahead with an approval, which a lost inventory does not need again', async ({ s, remotes }) => {
    const { pending } = await held(s, remotes);
    await s.restart('SIGKILL', () => approval(s, pending.id));
    await s.until('Applied');
    expect(await s.data('settings')).toEqual({ all: 'default none' });
    await s.restart('SIGKILL', () => s.a.delete('Secret', s.inventoryName(), 'kube-system'));
    await expect.poll(async () => (await s.inventory())?.revision).toBeDefined();
    expect((await s.untilSet('Ready')).status.approvals).toBeUndefined();
  });
});

describe('a kubeconfig that names another API server', () => {
  test('gets no install without an approval, also of a set that is new', async ({ s }) => {
    await s.installed([configMap('addon')]);
    await s.kubeconfig(s.b.info.controllerAccess);
    const { action, message, id } = await untilHeld(s, s.b.info.controllerAccess.url);
    expect([action, message]).toEqual(['Reinstall', expect.stringContaining(s.a.info.controllerAccess.url)]);
    await s.source([configMap('other')], 'other');
    await s.set({ resources: [s.ref('other')] }, 'other');
    await untilHeld(s, 'the kubeconfig now names', 'other');
    expect(s.b.writes(s.id)).toEqual([]);

    await approval(s, id);
    await Promise.all([s.until('Applied'), s.until('Applied', { set: 'other' })]);
    expect(addonWrites(s, s.b).sort()).toEqual(['patch addon', 'patch other']);
  });

  test('needs no approval once it is corrected, or if it is only another address', async ({ s, proxies }) => {
    await s.installed([configMap('addon')]);
    await s.kubeconfig(s.b.info.controllerAccess);
    await untilHeld(s);
    const { access } = await proxies.tcp(s.a);
    await s.kubeconfig(access);
    expect((await s.until('Applied')).status.server.address).toBe(access.url);
    expect([(await s.untilSet('Ready')).status.approvals, s.b.writes(s.id)]).toEqual([undefined, []]);
  });
});
