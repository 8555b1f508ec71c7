// Only a change to a chart or its values replaces what the chart has generated.
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { addonWrites, backUp } from '../../support/backups.js';
import { settings, useChart } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { canary, REFUSED, staged } from '../../support/rollouts.js';
import { base64, configMap, manifests } from '../../support/scenario.js';

const secret = (name, password) =>
  `apiVersion: v1\nkind: Secret\nmetadata: {name: "${name}"}\ndata:\n  password: ${password}\n`;
const RANDOM = '{{ randAlphaNum 20 | b64enc }}';
const lookedUp = (name) =>
  `{{ dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace ${name}) }}`;
const hook = (name, event) => manifests(configMap(name, {}, { annotations: { 'helm.sh/hook': event } }));
const LEVEL = settings('level: "{{ .Values.level }}"');
const WITH_RANDOM = { ...LEVEL, 'templates/admin.yaml': secret('admin', RANDOM) };
const WITH_LOOKUP = { ...LEVEL, 'templates/admin.yaml': secret('admin', lookedUp('"admin"')) };

const BREAKS_RENDER = { 'templates/fail.yaml': '{{ if .Values.unrenderable }}{{ fail "no" }}{{ end }}' };

const given = (app) => ({ prune: true, values: { chartValues: { app } } });
const password = async (s, name = 'admin', server = s.a) => (await s.live('Secret', name, server))?.data.password;
const setPassword = (s, text, name = 'admin') => s.a.patch('Secret', name, s.id, { data: { password: base64(text) } });

/** The repair of another object shows that the controller has seen all that came before. */
async function afterRepair(s) {
  await s.a.delete('ConfigMap', 'settings', s.id);
  await expect.poll(() => s.data('settings')).toBeDefined();
  await s.until('Applied');
}

async function install(s, remotes, files, cluster = {}) {
  const chart = await remotes.publish(files);
  const use = (app, spec = {}) => useChart(s, remotes, chart, {}, { ...given(app), ...spec });
  await Promise.all([s.cluster('a', cluster), use({ level: 1 })]);
  return { use, first: await s.until('Applied') };
}

describe.skipIf(!HELM[4])('a value that a chart generates', () => {
  test("keeps a user's edit after an upgrade that looked it up, and gets that back", async ({ s, remotes }) => {
    const { use, first } = await install(s, remotes, WITH_LOOKUP);
    await use({ level: 2 });
    await s.untilUpdated(first);
    await setPassword(s, 'edited');
    await afterRepair(s);
    expect(await password(s)).toBe(base64('edited'));
    await s.restart('SIGKILL', () => s.a.delete('Secret', 'admin', s.id));
    await expect.poll(() => password(s)).toBe(base64('edited'));
  });

  test('is not written when another Secret of the chart is repaired', async ({ s, remotes }) => {
    await install(s, remotes, { ...WITH_RANDOM, 'templates/other.yaml': secret('other', RANDOM) });
    const other = await password(s, 'other');
    const written = addonWrites(s).length;
    await setPassword(s, 'edited');
    await s.a.delete('Secret', 'other', s.id);
    await s.event('DriftRepaired', 'other');
    expect([await password(s), await password(s, 'other')]).toEqual([base64('edited'), other]);
    expect(addonWrites(s).slice(written)).toEqual(['patch other']);
  });

  test('comes back as it was in use after a patch upgrade of Kubernetes', async ({ s, remotes, proxies }) => {
    // The proxy stands in for an API server of the next patch version.
    const proxy = await proxies.http(s.a);
    const serve = (gitVersion) => {
      proxy.intercept = ({ url }, response) =>
        url === '/version' && response.writeHead(200).end(JSON.stringify({ gitVersion }));
    };
    serve('v1.33.1');
    const files = {
      'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\nkubeVersion: ">=1.20.0-0"\n',
      ...settings('version: {{ .Capabilities.KubeVersion.Version }}'),
      'templates/admin.yaml': secret('admin', RANDOM),
    };
    await install(s, remotes, files, { access: proxy.access });
    const inUse = await password(s);
    await s.restart('SIGTERM', () => serve('v1.33.2'));
    await expect.poll(() => s.data('settings')).toEqual({ version: 'v1.33.2' });
    expect(await password(s)).toBe(inUse);
    await s.a.delete('Secret', 'admin', s.id);
    await expect.poll(() => password(s)).toBe(inUse);
  });

  test('stays through a patch, and diff says when a change of values replaces it', async ({ s, remotes }) => {
    const { use, first } = await install(s, remotes, WITH_RANDOM);
    const inUse = await password(s);
    const diffOf = async (spec) => {
      const set = await s.get('ClusterResourceSet', 'set');
      const input = manifests({ ...set, spec: { ...set.spec, ...spec } });
      return (await commandIn(s, ['diff', '-f', '-'], { input, env: { COLUMNS: '300' } })).stdout;
    };
    const patches = [{ target: { kind: 'Secret' }, operations: [{ op: 'add', path: '/data/more', value: 'eA==' }] }];
    expect(await diffOf({ patches })).not.toContain('generated');
    await use({ level: 1 }, { patches });
    const second = await s.untilUpdated(first);
    expect((await s.live('Secret', 'admin')).data).toEqual({ password: inUse, more: 'eA==' });
    expect(await diffOf(given({ level: 2 }))).toMatch(/Secret \S+\/admin\s+\(its generated values are replaced/);
    await use({ level: 2 }, { patches });
    await s.untilUpdated(second);
    expect(await password(s)).not.toBe(inUse);
  });

  test('defers a render for a new API that would need a new one, and status says so', async ({ own, remotes }) => {
    const s = await own({ timings: { resyncMs: 1000 } });
    const group = `${s.id}.example.com`;
    const { use, first } = await install(s, remotes, {
      ...LEVEL,
      'templates/all.yaml': `{{ $key := randAlphaNum 20 | b64enc }}\n${secret('admin', '{{ $key }}')}
{{ if .Capabilities.APIVersions.Has "${group}/v1" }}\n---\n${secret('copy', '{{ $key }}')}{{ end }}`,
    });
    const inUse = await password(s);
    await s.a.apply(standInCrd(group, 'Thing', ['v1']));
    await s.until('Applied', { message: 'take effect with the next change to the chart or its values' });
    expect([await password(s), await password(s, 'copy')]).toEqual([inUse, undefined]);
    await use({ level: 2 });
    expect((await s.untilUpdated(first)).message).not.toContain('next change');
    expect(await password(s, 'copy')).toBe(await password(s));
  });

  test.for(['deleted', 'put back from before an upgrade'])(
    'stays, and no hook runs again, when the inventory is %s',
    async (loss, { s, remotes }) => {
      const hooks = `${hook('installed', 'post-install')}---\n${hook('upgraded', 'post-upgrade')}`;
      const { use, first } = await install(s, remotes, { ...WITH_RANDOM, 'templates/hooks.yaml': hooks });
      const restore = await backUp(s.a, 'kube-system', (name) => name === s.inventoryName());
      await use({ level: 2 });
      const second = await s.untilUpdated(first);
      const state = async () => [await password(s), await s.uid('installed'), await s.uid('upgraded')];
      const before = await state();
      await s.restart(
        'SIGKILL',
        loss === 'deleted' ? () => s.a.delete('Secret', s.inventoryName(), 'kube-system') : restore,
      );
      await expect.poll(async () => (await s.inventory())?.revision).toBe(second.status.appliedRevision);
      expect(await state()).toEqual(before);
      await afterRepair(s);
      await s.a.delete('Secret', 'admin', s.id);
      await expect.poll(state).toEqual(before);
    },
  );

  const ownSecrets = (s) => (name) => name.includes(`-${s.name('set')}-`);
  async function deleteOwnSecrets(s) {
    for (const { metadata } of await s.a.list('Secret', 'kube-system'))
      if (ownSecrets(s)(metadata.name)) await s.a.delete('Secret', metadata.name, 'kube-system');
  }
  /** The API server notes the time of a write in whole seconds. */
  const inNextSecond = () => sleep(1000);

  test("stays, and nothing goes back, when all of the set's Secrets are replaced by old copies", async ({
    s,
    remotes,
  }) => {
    const { use, first } = await install(s, remotes, { ...WITH_RANDOM, ...BREAKS_RENDER });
    const restore = await backUp(s.a, 'kube-system', ownSecrets(s));
    await inNextSecond();
    await use({ level: 2 });
    const second = await s.untilUpdated(first);
    const inUse = await password(s);
    await s.restart('SIGKILL', async () => {
      await deleteOwnSecrets(s);
      await Promise.all([restore(), use({ level: 2, unrenderable: true })]);
    });
    await s.until('Drifted', { type: 'Drifted', message: 'settings' });
    expect([await password(s), await s.data('settings')]).toEqual([inUse, { level: '2' }]);
    await use({ level: 2 });
    expect((await s.until('Applied')).status.appliedRevision).toBe(second.status.appliedRevision);
    expect(await password(s)).toBe(inUse);
  });

  test("stays, and no hook runs again, when all of the set's Secrets are deleted", async ({ s, remotes }) => {
    await install(s, remotes, { ...WITH_RANDOM, 'templates/hooks.yaml': hook('installed', 'post-install') });
    const before = [await password(s), await s.uid('installed')];
    await s.restart('SIGKILL', () => deleteOwnSecrets(s));
    await expect.poll(async () => (await s.inventory())?.revision).toBeDefined();
    expect([await password(s), await s.uid('installed')]).toEqual(before);
  });

  // The post-upgrade hook is refused, so the revision fails only once its objects have been written.
  const failing = { ...REFUSED, metadata: { ...REFUSED.metadata, annotations: { 'helm.sh/hook': 'post-upgrade' } } };
  const BREAKS = { 'templates/refused.yaml': `{{ if .Values.broken }}\n${manifests(failing)}{{ end }}` };

  async function rolledOut(s, remotes, files, app, spec = {}) {
    const chart = { ...(await remotes.publish(files)), secretRef: await s.secretRef(remotes.access) };
    const resources = [{ kind: 'HelmChart', name: 'app', chart }];
    const rollout = { onFailure: 'Rollback' };
    return staged(s, { content: null, spec: { resources, ...given(app), ...spec }, rollout });
  }

  test('is the first one again after a rollback, and each cluster has its own', async ({ s, remotes }) => {
    const r = await rolledOut(s, remotes, { ...WITH_RANDOM, ...BREAKS }, { level: 1 });
    const before = [await password(s), await password(s, 'admin', s.b)];
    expect(before[0]).not.toBe(before[1]);
    await r.apply(given({ level: 2, broken: true }));
    await r.phase('RolledBack');
    await expect.poll(() => s.data('settings')).toEqual({ level: '1' });
    await s.until('Applied');
    expect([await password(s), await password(s, 'admin', s.b)]).toEqual(before);
    expect(addonWrites(s).filter((write) => write === 'patch admin').length).toBeGreaterThan(2);
  });

  test('is the first one again after an undo, though the inventory was lost meanwhile', async ({ s, remotes }) => {
    const r = await rolledOut(s, remotes, WITH_RANDOM, { level: 1 });
    const inUse = await password(s);
    await r.apply({ ...given({ level: 2 }), rollout: { waves: [canary('1h')] } });
    const { revision } = await r.phase('Soaking');
    await s.restart('SIGKILL', () => s.a.delete('Secret', s.inventoryName(), 'kube-system'));
    await expect.poll(async () => (await s.inventory())?.revision).toBe(revision);
    expect(await r.command('undo')).toMatchObject({ code: 0 });
    await expect.poll(async () => [await password(s), await s.data('settings')]).toEqual([inUse, { level: '1' }]);
  });

  test('is the first one again if the undo finds the inventory lost', async ({ s, remotes }) => {
    const r = await rolledOut(s, remotes, WITH_RANDOM, { level: 1 });
    const inUse = await password(s);
    await r.apply({ ...given({ level: 2 }), rollout: { waves: [canary('1h')] } });
    await r.phase('Soaking');
    await s.restart('SIGKILL', async () => {
      await s.a.delete('Secret', s.inventoryName(), 'kube-system');
      expect(await r.command('undo')).toMatchObject({ code: 0 });
    });
    await expect.poll(() => s.data('settings')).toEqual({ level: '1' });
    await s.until('Applied');
    expect(await password(s)).toBe(inUse);
  });

  test('is the first one again after the rollback of a revision that renamed its Secret', async ({ s, remotes }) => {
    const files = {
      ...LEVEL,
      'templates/admin.yaml': secret('{{ .Values.name }}', lookedUp('.Values.name')),
      'templates/check.yaml': `{{ if .Values.broken }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: never-ready}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: example.com/a}]}}
{{ end }}`,
    };
    const r = await rolledOut(s, remotes, files, { name: 'admin' }, { healthTimeout: '12s' });
    const [inUse, uid] = [await password(s), await s.uid('admin', 'Secret')];
    await r.apply(given({ name: 'renamed', broken: true }));
    await s.until('WaitingForRollout', { type: 'Pruned', message: 'admin stays until the wave canary has passed' });
    await r.phase('RolledBack');
    await expect.poll(() => password(s, 'renamed')).toBeUndefined();
    expect([await password(s), await s.uid('admin', 'Secret')]).toEqual([inUse, uid]);
  });
});
