// A set takes over what the real Helm has installed.
import { describe, expect } from 'vitest';
import { addonWrites } from '../../support/backups.js';
import { settings, useChart } from '../../support/charts.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { canary } from '../../support/rollouts.js';
import { configMap, manifests } from '../../support/scenario.js';

const CHART = {
  'values.yaml': 'data: {kept: a}\nextra: true',
  ...settings('{{ toJson .Values.data }}'),
  'templates/extra.yaml': `{{ if .Values.extra }}\n${manifests(configMap('extra'))}{{ end }}`,
};
const given = (app) => ({ prune: true, values: { chartValues: { app } } });

function helm(s, remotes, server, ...flags) {
  const where = [`--namespace=${s.id}`, `--kubeconfig=${server.info.kubeconfigFile}`];
  return remotes.helm('upgrade', '--install', 'app', 'charts/app-1.0.0.tgz', ...where, ...flags);
}

/** Stands in for a program that embeds Helm: what the Helm command has written gets that program's field manager. */
async function passOffAs(s, program) {
  for (const kind of ['ConfigMap', 'Secret']) {
    for (const { metadata } of await s.a.list(kind, s.id)) {
      const managedFields = metadata.managedFields.map((entry) =>
        /^helm$/i.test(entry.manager) ? { ...entry, manager: program } : entry,
      );
      await s.a.patch(kind, metadata.name, s.id, { metadata: { managedFields } });
    }
  }
}

describe.skipIf(!HELM[4])('a Helm release', () => {
  test.for(['secret', 'configmap'])(
    'that two programs have written with the %s driver is taken over whole, and what others added stays',
    async (driver, { s, remotes }) => {
      const chart = await remotes.publish(CHART);
      remotes.env.HELM_DRIVER = driver;
      await helm(s, remotes, s.a, '--server-side=false', '--set=data.first=b');
      await passOffAs(s, 'provider_v1');
      await helm(s, remotes, s.a, '--server-side=false', '--set=data.first=b,data.second=c');
      await passOffAs(s, 'provider_v2');
      await s.a.patch('ConfigMap', 'settings', s.id, { data: { others: 'd' } });

      const data = { first: 'b', second: 'c' };
      await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, given({ data }))]);
      await s.until('Applied');
      expect((await s.inventory()).releases[0].render.revision).toBe(3);
      await useChart(s, remotes, chart, {}, given({ extra: false }));
      await expect.poll(() => s.data('settings')).toEqual({ kept: 'a', others: 'd' });
      await expect.poll(() => s.live('ConfigMap', 'extra')).toBeUndefined();
    },
  );

  async function takeOverInWaves(s, remotes, app) {
    const chart = await remotes.publish(CHART);
    for (const server of [s.a, s.b]) await helm(s, remotes, server);
    await Promise.all([s.cluster('a', { labels: { tier: 'canary' } }), s.cluster('b')]);
    await useChart(s, remotes, chart, {}, { ...given(app), rollout: { waves: [canary('1h')] } });
  }

  test.for([
    ['changes a field', { kept: 'changed' }, { kept: 'changed' }],
    ['only removes a field', { kept: null }, undefined],
  ])('waits for its wave if the takeover %s', async ([, data, expected], { s, remotes }) => {
    await takeOverInWaves(s, remotes, { data });
    await s.until('Applied');
    await s.until('WaitingForRollout', { cluster: 'b', message: 'what it takes over' });
    expect([await s.data('settings'), addonWrites(s, s.b)]).toEqual([expected, []]);
  });

  test('needs no approval for a wave that has got it at once, after a first attempt that changed something', async ({
    s,
    remotes,
  }) => {
    const chart = await remotes.publish(CHART);
    for (const server of [s.a, s.b]) await helm(s, remotes, server);
    await Promise.all([s.cluster('a', { labels: { tier: 'canary' } }), s.cluster('b')]);
    const rollout = { waves: [canary(), { name: 'production', approval: 'Manual' }] };
    await useChart(s, remotes, chart, {}, { ...given({ data: { kept: 'changed' } }), rollout });
    await s.untilSet('WaitingForApproval');
    await useChart(s, remotes, chart, {}, { ...given({}), rollout });
    await s.untilSet('Ready');
  });

  test('is taken over on all clusters at once if that changes nothing', async ({ s, remotes }) => {
    await takeOverInWaves(s, remotes, {});
    await Promise.all([s.until('Applied'), s.until('Applied', { cluster: 'b' })]);
    expect(await s.data('settings', s.b)).toEqual({ kept: 'a' });
  });
});
