import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { annotated, configMap, daemonSet, namespace } from '../../support/scenario.js';

const DELETE = { deletionPolicy: 'Delete' };

test.for(['Reconcile', 'ApplyOnce'])(
  'deleting a %s set deletes its objects and its inventory, and its sources stay',
  async (strategy, { s }) => {
    const guarded = [namespace(s.name('space')), configMap('guarded', {}, annotated('prune', 'disabled'))];
    await s.installed([configMap('addon'), daemonSet('agent'), ...guarded], { ...DELETE, strategy });
    await s.remove();
    expect(s.deleted()).toEqual(['agent', 'addon']);
    expect((await s.a.get('Namespace', s.name('space'))).metadata.deletionTimestamp).toBeUndefined();
    expect([await s.inventory(), await s.bindings()]).toEqual([undefined, []]);
    expect((await s.get('ConfigMap', 'source')).metadata).not.toHaveProperty('ownerReferences');
    await s.event('Uninstalled', s.name('a'));
  },
);

test('a cluster that stops matching is uninstalled from alone, and gets the set again when it matches', async ({
  s,
}) => {
  await s.cluster('b');
  await s.installed([configMap('addon')], { ...DELETE, strategy: 'ApplyOnce' });
  await s.until('Applied', { cluster: 'b' });
  await s.label(null);
  await expect.poll(() => s.bindings()).toEqual([]);
  expect(await s.uid('addon')).toBeUndefined();
  expect(await s.live('ConfigMap', 'addon', s.b)).toBeDefined();
  await s.label('in');
  await s.until('Applied');
  expect(await s.uid('addon')).toBeDefined();
});

test('ApplyOnce never deletes what it found there, and does delete an entry that it no longer lists', async ({ s }) => {
  await s.a.apply(configMap('existing'), s.id);
  await s.source([configMap('earlier')], 'earlier');
  const spec = { ...DELETE, strategy: 'ApplyOnce' };
  await s.installed([configMap('existing')], { ...spec, resources: [s.ref(), s.ref('earlier')] });
  await s.set(spec);
  await expect.poll(async () => (await s.bindings())[0].status.resources).toHaveLength(1);
  await s.remove();
  expect(s.deleted()).toEqual(['earlier']);
  expect(s.a.writes(`${s.id}/configmaps/existing`)).toEqual([]);
});

test('a label that comes back during an uninstall stops it', async ({ s }) => {
  await s.installed([configMap('addon'), daemonSet('agent')], DELETE);
  const uid = await s.uid('addon');
  const finalize = (finalizers) => s.a.patch('DaemonSet', 'agent', s.id, { metadata: { finalizers } });
  await finalize(['example.com/hold']);
  await s.label(null);
  await s.until('Uninstalling', { message: 'Waiting for the finalizers' });
  await s.label('in');
  await s.until('Progressing');
  await finalize(null);
  await s.until('Applied');
  expect([await s.uid('addon'), await s.uid('agent', 'DaemonSet')]).toEqual([uid, expect.any(String)]);
});

test('a binding that is deleted or replaced while the cluster still matches uninstalls nothing', async ({ s }) => {
  const generated = await s.installed([configMap('addon')], DELETE);
  await s.management.delete('AddonBinding', generated.metadata.name, s.namespace);
  await expect.poll(async () => (await s.until('Applied')).metadata.uid).not.toBe(generated.metadata.uid);
  await s.writeBinding('own');
  await s.label(null);
  await expect.poll(async () => (await s.until('Applied')).metadata.name).toBe(s.name('own'));
  expect(s.deleted()).toEqual([]);
  await s.delete('AddonBinding', 'own');
  await expect.poll(() => s.deleted()).toEqual(['addon']);
});

test('a set that is deleted while its binding is being made installs nothing', async ({ own, shared, proxies }) => {
  const proxy = await proxies.http(shared.management);
  const s = await own({ access: proxy.access });
  // Another set has the cluster connected already.
  await Promise.all([s.source([configMap('addon')]), s.source([configMap('other')], 'other'), s.cluster()]);
  await s.set({ resources: [s.ref('other')] }, 'other');
  await s.until('Applied', { set: 'other' });
  proxy.intercept = async ({ method, url }) => {
    if (method !== 'POST' || !url.includes('/addonbindings')) return;
    proxy.intercept = undefined;
    await s.remove();
  };
  await s.set(DELETE);
  await expect.poll(() => s.management.writes(s.name('a-')).map(({ verb }) => verb)).toContain('delete');
  expect(await s.uid('addon')).toBeUndefined();
});

const MOVE = { metadata: { annotations: { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' } } };

test.for([
  ['the Cluster is paused', (s) => s.patch('Cluster', 'a', { spec: { paused: true } })],
  ['the set is suspended', (s) => s.patch('ClusterResourceSet', 'set', { spec: { suspend: true } })],
  ['the set is being moved', (s) => s.patch('ClusterResourceSet', 'set', MOVE)],
  [
    'the Cluster is being deleted',
    async (s) => {
      await s.patch('Cluster', 'a', { metadata: { finalizers: ['cluster.cluster.x-k8s.io/test'] } });
      await s.delete('Cluster', 'a');
    },
  ],
])('a deleted set uninstalls nothing when %s', async ([, prepare]: any, { s }) => {
  await s.installed([configMap('addon')], DELETE);
  const writes = s.a.writes(s.id);
  await prepare(s);
  await s.remove();
  expect(s.a.writes(s.id)).toEqual(writes);
});

test.for([
  [
    'the set vanished',
    async (s) => {
      await s.patch('ClusterResourceSet', 'set', { metadata: { finalizers: null } });
      await s.delete('ClusterResourceSet', 'set');
    },
  ],
  [
    'the Cluster was made anew with no labels',
    async (s) => {
      await s.delete('Cluster', 'a');
      await s.cluster('a', { labelled: false });
    },
  ],
])('nothing is uninstalled when %s while the controller was down', async ([, meanwhile]: any, { s }) => {
  await s.installed([configMap('addon')], DELETE);
  await s.restart('SIGKILL', () => meanwhile(s));
  await expect.poll(() => s.bindings()).toEqual([]);
  expect(s.deleted()).toEqual([]);
});

test('deleting a set whose cluster is dead finishes, and an Event says what was left', async ({ own, proxies }) => {
  const s = await own({ timings: { deleteUnreachableMs: 2000 } });
  const proxy = await proxies.tcp(s.a);
  await Promise.all([s.source([configMap('addon')]), s.cluster('a', { access: proxy.access }), s.set(DELETE)]);
  await s.until('Applied');
  proxy.close();
  await s.remove();
  expect(await s.event('UninstallIncomplete')).toMatch(
    `without uninstalling; the objects of ConfigMap ${s.name('source')} may be left. The API server at`,
  );
});

test('a finalizer that never ends holds a deletion only until --uninstall-timeout', async ({ own }) => {
  const s = await own({ flags: ['--uninstall-timeout=8s'] });
  await s.installed([configMap('addon'), daemonSet('agent', undefined, { finalizers: ['example.com/hold'] })], DELETE);
  await s.remove();
  await s.event('UninstallIncomplete', `Gave up and left ConfigMap ${s.id}/addon; DaemonSet ${s.id}/agent`);
  expect(await s.inventory()).toBeUndefined();
});
