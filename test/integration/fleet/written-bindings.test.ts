import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { condition, configMap } from '../../support/scenario.js';

const TEMPLATE = [configMap('tuned', { mode: '{{values.mode}}' }), configMap('fixed')];
const templated = (s) => ({ resources: [s.ref('source', { template: true })], values: { mode: 'usual' } });

test('a written binding joins a cluster to a set that has no selector', async ({ s }) => {
  await s.source([configMap('addon')]);
  const cluster = await s.cluster('a', { labelled: false });
  await s.set({ clusterSelector: undefined });
  const [written] = await s.writeBinding('mine');
  const binding = await s.until('Applied');
  expect(binding.metadata).toMatchObject({
    uid: written.metadata.uid,
    generation: 1,
    ownerReferences: [{ uid: cluster.metadata.uid }],
  });
  expect((await s.untilSet('Ready')).status.clusters.matched).toBe(1);
});

test("it takes the generated one's place and gives it back, with no reinstall", async ({ s }) => {
  await s.installed(TEMPLATE, templated(s));
  const { uid } = (await s.live('ConfigMap', 'tuned')).metadata;

  await s.writeBinding('mine', { values: { mode: 'special' } });
  await expect.poll(async () => (await s.until('Applied')).metadata.name).toBe(s.name('mine'));
  expect(await s.live('ConfigMap', 'tuned')).toMatchObject({ metadata: { uid }, data: { mode: 'special' } });

  await s.delete('AddonBinding', 'mine');
  await expect.poll(async () => (await s.until('Applied')).metadata.name).not.toBe(s.name('mine'));
  expect(await s.live('ConfigMap', 'tuned')).toMatchObject({ metadata: { uid }, data: { mode: 'usual' } });
  expect(s.a.writes(`${s.id}/configmaps/fixed`)).toHaveLength(1);
  expect((await s.events()).map(({ reason }) => reason)).not.toContain('Released');
});

test('a second written binding for a pair is a Conflict until the first goes', async ({ s }) => {
  await s.writeBinding('first', { values: { mode: 'first' } });
  await s.installed(TEMPLATE, templated(s));
  await s.writeBinding('a-second', { values: { mode: 'second' } });
  await expect
    .poll(async () => condition(await s.get('AddonBinding', 'a-second')))
    .toMatchObject({ reason: 'Conflict', message: expect.stringContaining(s.name('first')) });
  expect(await s.data('tuned')).toEqual({ mode: 'first' });
  await s.delete('AddonBinding', 'first');
  await expect.poll(() => s.data('tuned')).toEqual({ mode: 'second' });
});

test('a written binding waits for its Cluster and its set, and outlives the set', async ({ s }) => {
  await s.writeBinding('mine');
  await s.until('WaitingForCluster', { message: `Cluster ${s.name('a')} does not exist` });
  await s.cluster('a', { labelled: false });
  await s.until('SetNotFound');
  await s.source([configMap('addon')]);
  await s.set();
  await s.until('Applied');

  await s.delete('ClusterResourceSet', 'set');
  await expect.poll(() => s.get('ClusterResourceSet', 'set')).toBeUndefined();
  expect((await s.until('SetNotFound')).metadata.finalizers).toBeUndefined();
  expect((await s.inventory()).released).toBe(true);
});
