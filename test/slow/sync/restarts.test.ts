import { expect } from 'vitest';
import { useChart } from '../../support/charts.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { configMap, deployment, manifests } from '../../support/scenario.js';

const STAMP = 'outfitter.cluster.x-k8s.io/config-digest';
const stampOf = async (s, server = s.a) =>
  (await s.live('Deployment', 'web', server))?.spec.template.metadata.annotations?.[STAMP];

function web() {
  const workload: any = deployment('web', 0);
  const envFrom = [{ configMapRef: { name: 'settings' } }, { secretRef: { name: 'login' } }];
  workload.spec.template.spec.containers[0].envFrom = envFrom;
  return workload;
}

/** No controller manager runs on these servers, so a Deployment is never healthy. */
async function applied(s, before?, pair = {}) {
  const revision = async () => (await s.bindings(pair))[0]?.status?.appliedRevision ?? before;
  await expect.poll(revision).not.toBe(before);
  return revision();
}

test("a changed Secret rolls its workload, by a stamp that is each cluster's own and that no command shows", async ({
  s,
}) => {
  const content = (pin) => [
    web(),
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'login' }, stringData: { pin } },
  ];
  await Promise.all([s.source(content('1234')), s.cluster(), s.cluster('b')]);
  await s.set({ restartOnChange: true });
  const first = await applied(s);
  await applied(s, undefined, { cluster: 'b' });
  const stamp = await stampOf(s);
  expect(stamp).toMatch(/^hmac-/);
  expect(await stampOf(s, s.b)).not.toBe(stamp);

  const { apiVersion, kind, metadata, spec } = await s.get('ClusterResourceSet', 'set');
  const source = configMap(s.name('source'), { 'all.yaml': manifests(...content('5678')) });
  const cwd = folderOf({
    'all.yaml': manifests({ apiVersion, kind, metadata: { name: metadata.name }, spec }, source),
  });
  for (const verb of ['diff', 'render']) {
    const { stdout } = await commandIn(s, [verb, '-f', '.'], { cwd });
    expect(stdout).toMatch(/config-digest[^]{0,40}\[hidden\]/);
    expect(stdout).not.toMatch(/hmac-/);
  }

  await s.set({ restartOnChange: true }, 'renamed');
  await applied(s, undefined, { set: 'renamed' });
  await s.remove('renamed');
  expect((await s.live('Deployment', 'web')).metadata.generation).toBe(1);
  await s.source(content('5678'));
  await applied(s, first);
  expect(await stampOf(s)).not.toBe(stamp);
});

test.skipIf(!HELM[4])(
  "a chart's workload rolls for another entry but not for generated values, and is repaired from the stored render",
  async ({ s, remotes }) => {
    const chart = await remotes.publish({
      'templates/web.yaml': manifests(web()),
      'templates/hook.yaml': manifests(configMap('hook', {}, { annotations: { 'helm.sh/hook': 'pre-upgrade' } })),
      'templates/login.yaml': `{{- $old := (lookup "v1" "Secret" .Release.Namespace "login").data | default dict }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  user: {{ .Values.user | b64enc }}
  anew: {{ randAlpha 12 | b64enc }}
  kept: {{ $old.kept | default (randAlpha 12 | b64enc) }}
  long: {{ $old.long | default (randAlpha 400 | b64enc) }}`,
    });
    const resources = [{ kind: 'HelmChart', name: 'app', chart: { ...chart, secretRef: { name: s.name('access') } } }];
    const spec = (app) => ({
      restartOnChange: true,
      resources: [...resources, s.ref()],
      values: { chartValues: { app } },
    });
    let revision;
    const after = async (change) => {
      await change;
      revision = await applied(s, revision);
      return stampOf(s);
    };
    const use = (values) => useChart(s, remotes, chart, {}, spec(values));
    await Promise.all([s.source([configMap('settings', { level: '1' })]), s.cluster()]);
    const first = await after(use({ user: 'ann' }));
    const second = await after(s.source([configMap('settings', { level: '2' })]));
    expect(second).not.toBe(first);
    expect(await s.live('ConfigMap', 'hook')).toBeUndefined();

    const before = (await s.live('Secret', 'login')).data;
    expect(await after(use({ user: 'ann', unused: 1 }))).toBe(second);
    expect((await s.live('Secret', 'login')).data).toEqual({
      ...before,
      anew: expect.not.stringContaining(before.anew),
    });
    const third = await after(use({ user: 'bob' }));
    expect(third).not.toBe(second);

    await s.restart(undefined, async () => {
      await s.source('kind: [');
      await s.a.delete('Deployment', 'web', s.id);
    });
    await expect.poll(() => stampOf(s)).toBe(third);
  },
);
