import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { condition, configMap } from '../../support/scenario.js';

const annotation = (on) => ({ metadata: { annotations: { 'cluster.x-k8s.io/paused': on ? '' : null } } });
const field = (name) => (on) => ({ spec: { [name]: on } });
const paused = async (s) => condition((await s.bindings())[0], 'Paused')?.status;

test.for([
  ['Cluster', 'a', 'spec.paused', field('paused')],
  ['Cluster', 'a', 'the annotation', annotation],
  ['ClusterResourceSet', 'set', 'suspend', field('suspend')],
  ['ClusterResourceSet', 'set', 'the annotation', annotation],
  ['AddonBinding', 'mine', 'suspend', field('suspend')],
  ['AddonBinding', 'mine', 'the annotation', annotation],
])('%s %s, paused by %s, gets no writes until it is resumed', async ([kind, name, , change]: any, { s }) => {
  await s.writeBinding('mine');
  await s.installed([configMap('addon', { key: 'old' })]);
  await s.patch(kind, name, change(true));
  await expect.poll(() => paused(s)).toBe('True');
  const writes = s.a.writes(s.id);
  await s.source([configMap('addon', { key: 'new' })]);
  await s.barrier();
  expect(s.a.writes(s.id)).toEqual(writes);

  await s.patch(kind, name, change(false));
  await expect.poll(() => s.data('addon')).toEqual({ key: 'new' });
  await expect.poll(() => paused(s)).toBe('False');
});

test('a paused Cluster gets no binding, and its neighbour is not held up', async ({ s }) => {
  await s.source([configMap('addon')]);
  await s.cluster('a', { spec: { paused: true } });
  await s.cluster('b');
  await s.set();
  await s.until('Applied', { cluster: 'b' });
  expect((await s.untilSet('Paused')).message).toContain(`Cluster ${s.name('a')} is paused`);
  expect(await s.bindings()).toEqual([]);
});

test('a paused Cluster keeps its binding when its label goes', async ({ s }) => {
  await s.installed([configMap('addon')]);
  await s.patch('Cluster', 'a', { spec: { paused: true }, metadata: { labels: { [s.id]: null } } });
  await expect.poll(() => paused(s)).toBe('True');
  await s.patch('Cluster', 'a', { spec: { paused: false } });
  await expect.poll(() => s.bindings()).toEqual([]);
});

test('a suspended set says so, and makes no bindings', async ({ s }) => {
  await s.source([configMap('addon')]);
  await s.cluster();
  await s.set({ suspend: true });
  expect(condition(await s.untilSet('Paused'), 'Paused').status).toBe('True');
  await s.barrier();
  expect(await s.bindings()).toEqual([]);
});
