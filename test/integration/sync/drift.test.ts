import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { condition, configMap, daemonSet, deployment } from '../../support/scenario.js';

const edit = (s, data, name = 'addon') => s.a.patch('ConfigMap', name, s.id, { data });
const image = async (s) => (await s.live('DaemonSet', 'cni'))?.spec.template.spec.containers[0].image;

test("Reconcile restores the CNI's deleted DaemonSet", async ({ s }) => {
  await s.installed([daemonSet('cni')]);
  const uid = await s.uid('cni', 'DaemonSet');
  await s.a.delete('DaemonSet', 'cni', s.id);
  expect(await s.event('DriftRepaired')).toBe(`Put back: DaemonSet ${s.id}/cni was deleted`);
  const restored = await s.uid('cni', 'DaemonSet');
  expect([restored, restored === uid]).toEqual([(await s.inventory()).objects[0].uid, false]);
  await s.until('NoDrift', { type: 'Drifted' });
});

test("ApplyOnce does not restore the CNI's deleted DaemonSet", async ({ s }) => {
  await s.installed([daemonSet('cni')], { strategy: 'ApplyOnce' });
  await s.a.delete('DaemonSet', 'cni', s.id);
  await s.barrier();
  expect(await s.live('DaemonSet', 'cni')).toBeUndefined();
  expect(condition(await s.until('Applied'), 'Drifted')).toBeUndefined();
});

test('an edit is undone, and the Event names the object, the field and who changed it', async ({ s }) => {
  await s.installed([daemonSet('cni')]);
  await s.a.kubectl(['-n', s.id, 'set', 'image', 'daemonset/cni', 'agent=example.com/other:2']);
  expect(await s.event('DriftRepaired')).toBe(
    `Put back: DaemonSet ${s.id}/cni was changed by kubectl-set (/spec/template/spec/containers/0/image)`,
  );
  expect(await image(s)).toBe('example.com/agent:1');
});

test.for([
  ['a removed key', (s) => edit(s, { key: null })],
  ['our label taken off', (s) => s.a.patch('ConfigMap', 'addon', s.id, { metadata: { labels: null } })],
  ['a forced apply', (s) => s.a.apply(configMap('addon', { key: 'theirs' }), s.id)],
  [
    'an edit that also wipes managedFields',
    (s) => s.a.patch('ConfigMap', 'addon', s.id, { metadata: { managedFields: [{}] }, data: { key: 'theirs' } }),
  ],
  [
    "an apply under the set's own name",
    async (s) => {
      const { labels } = (await s.live('ConfigMap', 'addon')).metadata;
      const fieldManager = `outfitter/${s.namespace}/${s.name('set')}`;
      const body = configMap('addon', { key: 'theirs' }, { labels });
      await s.a.client.apply(await s.a.path('ConfigMap', 'addon', s.id), body, { fieldManager });
    },
  ],
])('%s is undone', async ([, change]: any, { s }) => {
  await s.installed([configMap('addon', { key: 'ours' })]);
  await change(s);
  await s.event('DriftRepaired', `ConfigMap ${s.id}/addon was changed`);
  expect(await s.live('ConfigMap', 'addon')).toMatchObject({
    metadata: { labels: { 'outfitter.cluster.x-k8s.io/managed': 'true' } },
    data: { key: 'ours' },
  });
});

test("a changed Secret is put back, and neither side's value is shown", async ({ s }) => {
  await s.installed([
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'keys' }, stringData: { key: 'ours-1234' } },
  ]);
  await s.a.patch('Secret', 'keys', s.id, { stringData: { key: 'theirs-1234' } });
  await s.event('DriftRepaired', '(/data/key)');
  expect(await s.visibleText()).not.toMatch(/ours-1234|theirs-1234|b3Vycy0xMjM0|dGhlaXJzLTEyMzQ/);
});

test("status, and others' own fields, are not drift", async ({ s }) => {
  await s.installed([daemonSet('cni'), configMap('addon', { key: 'ours' })]);
  const writes = s.a.writes(s.id);
  await edit(s, { theirs: 'added' });
  await s.a.patch('DaemonSet', 'cni', s.id, { spec: { minReadySeconds: 5 } });
  await s.a.patch(
    'DaemonSet',
    'cni',
    s.id,
    { status: { observedGeneration: 2, desiredNumberScheduled: 1 } },
    '/status',
  );
  await s.until('Progressing');
  await s.barrier();
  expect(s.a.writes(s.id)).toEqual(writes);
  expect(await s.data('addon')).toEqual({ key: 'ours', theirs: 'added' });
});

test('drift that came while the controller was down is repaired', async ({ s }) => {
  await s.installed([daemonSet('cni'), configMap('addon', { key: 'ours' }), configMap('steady')]);
  await s.restart('SIGKILL', async () => {
    await edit(s, { key: 'theirs' });
    await s.a.delete('DaemonSet', 'cni', s.id);
  });
  await expect
    .poll(async () => [await s.data('addon'), await image(s)])
    .toEqual([{ key: 'ours' }, 'example.com/agent:1']);
  expect(s.a.writes(`${s.id}/configmaps/steady`)).toHaveLength(1);
});

test('drift during a cut connection is repaired when it is back', async ({ s, proxies }) => {
  const proxy = await proxies.tcp(s.a);
  await s.source([configMap('addon', { key: 'ours' })]);
  await s.cluster('a', { access: proxy.access });
  await s.set();
  await s.until('Applied');
  proxy.freeze();
  await edit(s, { key: 'theirs' });
  proxy.cut();
  await expect.poll(() => s.data('addon')).toEqual({ key: 'ours' });
});

test('where watching is forbidden, objects are read instead', async ({ own, proxies }) => {
  const s = await own({ timings: { pollMs: 1000 } });
  const proxy = await proxies.http(s.a);
  proxy.intercept = ({ url }, response) => url.startsWith('/api/v1/configmaps?') && response.writeHead(403).end();
  await s.source([configMap('addon', { key: 'ours' })]);
  await s.cluster('a', { access: proxy.access });
  await s.set();
  await s.until('Applied');
  await edit(s, { key: 'theirs' });
  await expect.poll(() => s.data('addon'), { timeout: 60_000 }).toEqual({ key: 'ours' });
});

test.for([
  ['the source is broken', 'a: [', 'RenderFailed'],
  ['the update is refused', [{ ...daemonSet('cni', 'example.com/agent:2'), unknown: 1 }], 'ApplyFailed'],
])('the installed version is still repaired while %s', async ([, source, reason], { s }) => {
  await s.installed([daemonSet('cni')]);
  await s.source(source);
  await s.until(reason);
  await s.a.delete('DaemonSet', 'cni', s.id);
  await s.event('DriftRepaired');
  expect(await image(s)).toBe('example.com/agent:1');
  await s.until(reason);
});

test('after a restart with a broken source, drift is repaired from what the cluster stores', async ({ s }) => {
  await s.installed([configMap('addon', { key: 'value' })]);
  await s.restart('SIGKILL', () => Promise.all([s.source('a: ['), s.a.delete('ConfigMap', 'addon', s.id)]));
  await s.event('DriftRepaired', `ConfigMap ${s.id}/addon was deleted`);
  await s.until('RenderFailed');
  expect(await s.data('addon')).toEqual({ key: 'value' });
});

test('an object that is being deleted is put back once it is gone', async ({ s }) => {
  await s.installed([configMap('addon')]);
  await s.a.patch('ConfigMap', 'addon', s.id, { metadata: { finalizers: ['example.com/hold'] } });
  await s.a.delete('ConfigMap', 'addon', s.id);
  await s.until('Progressing', { message: 'is being deleted, and is put back once it is gone' });
  await s.a.patch('ConfigMap', 'addon', s.id, { metadata: { finalizers: null } });
  await s.until('Applied');
  expect((await s.live('ConfigMap', 'addon')).metadata.deletionTimestamp).toBeUndefined();
});

test('Report names the drift, once, and leaves it until the policy changes', async ({ s }) => {
  await s.installed([configMap('addon', { key: 'ours' })], { driftPolicy: 'Report' });
  const message = `ConfigMap ${s.id}/addon was changed by tester (/data/key)`;
  await edit(s, { key: 'theirs' });
  await s.until('Drifted', { type: 'Drifted', message });
  expect(await s.event('DriftDetected')).toBe(message);
  await expect.poll(async () => (await s.untilSet('Ready')).status.clusters.drifted).toBe(1);
  await s.restart();
  await s.barrier();
  expect((await s.events()).filter(({ reason }) => reason === 'DriftDetected')).toHaveLength(1);
  expect(await s.data('addon')).toEqual({ key: 'theirs' });
  await edit(s, { key: 'ours' });
  await s.until('NoDrift', { type: 'Drifted' });
  await edit(s, { key: 'theirs' });
  await s.until('Drifted', { type: 'Drifted' });
  await s.set({ driftPolicy: 'Repair' });
  await expect.poll(() => s.data('addon')).toEqual({ key: 'ours' });
});

test('Ignore neither repairs nor reports', async ({ s }) => {
  await s.installed([configMap('addon', { key: 'ours' })], { driftPolicy: 'Ignore' });
  await edit(s, { key: 'theirs' });
  await s.patch('Cluster', 'a', { metadata: { annotations: { note: 'a reason for another reconcile' } } });
  await s.barrier();
  expect(await s.data('addon')).toEqual({ key: 'theirs' });
  expect(condition(await s.until('Applied'), 'Drifted')).toBeUndefined();
});

test('a paused Cluster is not repaired until it is resumed', async ({ s }) => {
  await s.installed([configMap('addon', { key: 'ours' })]);
  await s.patch('Cluster', 'a', { spec: { paused: true } });
  await s.until('Paused', { type: 'Paused' });
  await edit(s, { key: 'theirs' });
  await s.barrier();
  expect(await s.data('addon')).toEqual({ key: 'theirs' });
  await s.patch('Cluster', 'a', { spec: { paused: false } });
  await expect.poll(() => s.data('addon')).toEqual({ key: 'ours' });
});

test('a fight with another controller backs off, names it, and ends when it stops', async ({ s }) => {
  await s.installed([configMap('addon', { key: 'ours' })]);
  await expect
    .poll(async () => {
      await edit(s, { key: 'theirs' });
      return condition((await s.bindings())[0]);
    })
    .toMatchObject({ reason: 'Conflict', message: expect.stringMatching(/by tester \(\/data\/key\).*ignoreFields/) });
  await expect.poll(() => s.data('addon')).toEqual({ key: 'ours' });
  await s.until('Applied');
});

test('an ignored field is sent at creation, and then keeps its live value through repairs and updates', async ({
  s,
}) => {
  const state = async () => {
    const { replicas, template } = (await s.live('Deployment', 'web')).spec;
    return [replicas, template.spec.containers[0].image];
  };
  await Promise.all([s.source([deployment('web', 2, 'web:1')]), s.cluster()]);
  await s.set({ ignoreFields: [{ target: { kind: 'Deployment' }, paths: ['/spec/replicas'] }] });
  await s.until('Applied', { type: 'Applied' });
  expect(await state()).toEqual([2, 'web:1']);
  await s.a.kubectl(['-n', s.id, 'scale', 'deployment/web', '--replicas=7']);
  await s.a.kubectl(['-n', s.id, 'set', 'image', 'deployment/web', 'agent=other']);
  expect(await s.event('DriftRepaired')).not.toContain('replicas');
  expect(await state()).toEqual([7, 'web:1']);
  await s.source([deployment('web', 3, 'web:2')]);
  await expect.poll(state).toEqual([7, 'web:2']);
  await s.set();
  await expect.poll(state).toEqual([3, 'web:2']);
});

test('a field that left ignoreFields while the controller was down is repaired', async ({ s }) => {
  const ignoreFields = [{ paths: ['/data/key'] }];
  const before = await s.installed([configMap('addon', { key: 'ours', version: '1' })], { ignoreFields });
  await edit(s, { key: 'theirs' });
  await s.source([configMap('addon', { key: 'ours', version: '2' })]);
  await s.untilUpdated(before);
  expect(await s.data('addon')).toEqual({ key: 'theirs', version: '2' });
  await s.restart('SIGKILL', () => s.set());
  await expect.poll(() => s.data('addon')).toEqual({ key: 'ours', version: '2' });
});
