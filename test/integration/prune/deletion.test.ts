import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { configMap } from '../../support/scenario.js';

const gone = async (s) =>
  [await s.get('ClusterResourceSet', 'set'), ...(await s.bindings())].every((object) => !object);

async function installedOnDeadCluster(s, proxies) {
  const proxy = await proxies.tcp(s.a);
  await s.source([configMap('addon')]);
  await s.cluster('a', { access: proxy.access });
  await s.set();
  await s.until('Applied');
  proxy.close();
  await s.until('ClusterUnreachable');
}

test('deleting a set finishes, and leaves the add-ons and the sources', async ({ s }) => {
  await s.installed([configMap('addon')]);
  const { uid } = (await s.live('ConfigMap', 'addon')).metadata;
  await s.delete('ClusterResourceSet', 'set');
  await expect.poll(() => gone(s)).toBe(true);
  expect((await s.live('ConfigMap', 'addon')).metadata.uid).toBe(uid);
  expect((await s.get('ConfigMap', 'source')).metadata.ownerReferences).toBeUndefined();
  expect(await s.inventory()).toMatchObject({ released: true, entries: [{ applied: true }] });
});

test('deleting a Cluster ends its bindings and its connection, with no write to it', async ({ s, proxies }) => {
  const proxy = await proxies.tcp(s.a);
  await s.source([configMap('addon')]);
  await s.cluster('a', { access: proxy.access });
  await s.set();
  await s.until('Applied');
  const writes = s.a.writes(s.id);
  await s.patch('Cluster', 'a', { metadata: { finalizers: ['cluster.cluster.x-k8s.io/test'] } });
  await s.delete('Cluster', 'a');
  await expect.poll(() => s.bindings()).toEqual([]);
  await s.untilSet('NoClusters');
  await expect.poll(() => proxy.open()).toBe(0);
  expect(s.a.writes(s.id)).toEqual(writes);
});

test("unlabelling a dead cluster takes its failure out of the set's status", async ({ s, proxies }) => {
  await installedOnDeadCluster(s, proxies);
  await s.cluster('b');
  await expect
    .poll(async () => (await s.untilSet('ClusterUnreachable')).status.clusters)
    .toMatchObject({ ready: 1, failed: 1 });
  await s.label(null);
  expect((await s.untilSet('Ready')).status.clusters).toEqual({ matched: 1, updated: 1, ready: 1, failed: 0 });
});

test('deleting a set whose cluster is dead finishes, and an Event says what was left', async ({ s, proxies }) => {
  await installedOnDeadCluster(s, proxies);
  await s.delete('ClusterResourceSet', 'set');
  await expect.poll(() => gone(s)).toBe(true);
  await expect
    .poll(() => s.events())
    .toContainEqual(expect.objectContaining({ type: 'Warning', reason: 'ReleaseSkipped' }));
});

test.for([
  ['a paused Cluster', 'Cluster', 'a', { spec: { paused: true } }],
  ['a suspended set', 'ClusterResourceSet', 'set', { spec: { suspend: true } }],
  [
    'a move',
    'ClusterResourceSet',
    'set',
    { metadata: { annotations: { 'clusterctl.cluster.x-k8s.io/delete-for-move': '' } } },
  ],
])('deleting a set finishes with no write to the cluster: %s', async ([, kind, name, patch], { s }) => {
  await s.installed([configMap('addon')]);
  const writes = s.a.writes(s.id);
  await s.patch(kind, name, patch);
  await s.delete('ClusterResourceSet', 'set');
  await expect.poll(() => gone(s)).toBe(true);
  expect(s.a.writes(s.id)).toEqual(writes);
});

test('a set that vanished while the controller was down leaves no binding, and the cluster is not touched', async ({
  s,
}) => {
  await s.installed([configMap('addon')]);
  const writes = s.a.writes(s.id);
  await s.restart('SIGKILL', async () => {
    await s.patch('ClusterResourceSet', 'set', { metadata: { finalizers: null } });
    await s.delete('ClusterResourceSet', 'set');
  });
  await expect.poll(() => gone(s)).toBe(true);
  expect(s.a.writes(s.id)).toEqual(writes);
});
