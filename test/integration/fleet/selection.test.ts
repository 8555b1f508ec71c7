import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { condition, configMap } from '../../support/scenario.js';

test('a label brings the add-ons, to that cluster alone', async ({ s }) => {
  const cluster = await s.cluster('a', { labelled: false });
  await s.cluster('b', { labelled: false });
  await s.source([configMap('addon', { key: 'value' })]);
  await s.set();
  expect((await s.untilSet('NoClusters')).status.clusters).toEqual({ matched: 0, updated: 0, ready: 0, failed: 0 });

  await s.label('in');
  const binding = await s.until('Applied');
  const set = await s.untilSet('Ready');

  const object = await s.live('ConfigMap', 'addon');
  expect(object.data).toEqual({ key: 'value' });
  expect(object.metadata.labels).toEqual({ 'outfitter.cluster.x-k8s.io/managed': 'true' });
  expect(object.metadata.annotations).toBeUndefined();
  expect(object.metadata.managedFields).toMatchObject([
    { manager: `outfitter/${s.namespace}/${s.name('set')}`, operation: 'Apply' },
  ]);
  expect(await s.data('addon', s.b)).toBeUndefined();
  expect(binding.metadata.labels['cluster.x-k8s.io/cluster-name']).toBe(s.name('a'));
  expect(binding.metadata.ownerReferences).toMatchObject([{ kind: 'Cluster', uid: cluster.metadata.uid }]);
  expect(binding.status).toMatchObject({
    appliedRevision: set.status.revision,
    resources: [{ ...s.ref(), applied: true }],
  });
  expect(set.status.clusters).toEqual({ matched: 1, updated: 1, ready: 1, failed: 0 });
  expect(condition(set, 'ResourcesApplied').status).toBe('True');
  await expect.poll(() => s.events()).toMatchObject([{ type: 'Normal', reason: 'Applied' }]);
});

test('the selector can be edited, and takes expressions', async ({ s }) => {
  await s.installed([configMap('addon')]);
  await s.cluster('b');
  await s.label('other', 'b');
  await s.set({ clusterSelector: { matchExpressions: [{ key: s.id, operator: 'In', values: ['other'] }] } });
  await s.until('Applied', { cluster: 'b' });
  await expect.poll(() => s.bindings()).toEqual([]);
  expect(await s.live('ConfigMap', 'addon')).toBeDefined();
});

test('ten sets that reach a new cluster together give ten true bindings', async ({ s }) => {
  const names = Array.from({ length: 10 }, (_, index) => `n${index}`);
  for (const name of names) await s.source([configMap(name)], name);
  for (const [index, name] of names.entries()) {
    await s.set({ resources: [s.ref(name)], strategy: index % 2 ? 'ApplyOnce' : 'Reconcile' }, name);
  }
  await s.cluster();
  for (const set of names) {
    expect((await s.until('Applied', { set })).status.resources).toMatchObject([{ name: s.name(set), applied: true }]);
    expect((await s.inventory(set)).objects).toMatchObject([
      { name: set, uid: (await s.live('ConfigMap', set)).metadata.uid },
    ]);
  }
});

test('the longest names fit', async ({ s }) => {
  const [cluster, set] = ['c'.repeat(200), 's'.repeat(243)];
  await s.source([configMap('addon')]);
  await s.cluster(cluster);
  await s.set({}, set);
  await s.until('Applied', { cluster, set });
  expect((await s.live('ConfigMap', 'addon')).metadata.managedFields[0].manager).toHaveLength(128);
  await expect.poll(() => s.events()).toHaveLength(1);
});

test('a generated binding that is deleted comes back, with no write to the cluster', async ({ s }) => {
  const first = await s.installed([configMap('addon')]);
  const writes = s.a.writes(s.id);
  await s.management.delete('AddonBinding', first.metadata.name, s.namespace);
  await expect.poll(async () => (await s.until('Applied')).metadata.uid).not.toBe(first.metadata.uid);
  expect((await s.until('Applied')).status.resources).toEqual(first.status.resources);
  expect(s.a.writes(s.id)).toEqual(writes);
});

test('a Cluster without a kubeconfig waits, and goes on when it comes', async ({ s }) => {
  await s.source([configMap('addon')]);
  await s.cluster('a', { access: null });
  await s.set();
  await s.until('WaitingForCluster', { message: `Secret ${s.name('a')}-kubeconfig does not exist` });
  expect((await s.untilSet('WaitingForCluster')).status.clusters).toMatchObject({ matched: 1, ready: 0, failed: 0 });
  await s.kubeconfig(s.a.info.controllerAccess);
  await s.until('Applied');
});
