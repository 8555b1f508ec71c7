import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { REFUSED, staged, version } from '../../support/rollouts.js';
import { configMap, daemonSet } from '../../support/scenario.js';

const after = (s, ...sets) => ({ dependsOn: sets.map((set) => ({ name: s.name(set) })) });
const base = (s, spec = {}) => s.set({ resources: [s.ref('base')], ...spec }, 'base');

/** Plays the DaemonSet's controller. */
async function reportReady(s, numberReady, name = 'base') {
  const { generation } = (await s.live('DaemonSet', name)).metadata;
  const status = { desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberReady, numberAvailable: numberReady };
  await s.a.patch('DaemonSet', name, s.id, { status: { ...status, observedGeneration: generation } }, '/status');
}

test('an install waits until the named set exists, is bound and is Ready on that cluster', async ({ s }) => {
  await Promise.all([s.source([configMap('addon')]), s.cluster(), s.set(after(s, 'base'))]);
  await s.until('DependencyNotReady', { message: `ClusterResourceSet ${s.name('base')} does not exist` });
  await base(s, { clusterSelector: undefined });
  await s.until('DependencyNotReady', { message: 'is not bound to this cluster' });
  await base(s);
  await s.until('DependencyNotReady', { message: `is not ready: ConfigMap ${s.name('base')} does not exist` });
  expect(s.a.writes(s.id)).toEqual([]);
  await s.source([configMap('base')], 'base');
  await s.until('Applied');
});

test('the end of a chain names the set that has failed at its head', async ({ s }) => {
  await Promise.all([
    s.cluster(),
    base(s),
    ...['second', 'third', 'source'].map((name) => s.source([configMap(name)], name)),
  ]);
  await s.set({ ...after(s, 'base'), resources: [s.ref('second')] }, 'second');
  await s.set({ ...after(s, 'second'), resources: [s.ref('third')] }, 'third');
  await s.set(after(s, 'third'));
  await s.until('DependencyNotReady', {
    message: `it waits for ${s.name('base')}, which has failed: ConfigMap ${s.name('base')} does not exist`,
  });
  await s.source([configMap('base')], 'base');
  await s.until('Applied');
});

test('an unhealthy dependency holds an upgrade, and holds neither a repair nor a set that has nothing to change', async ({
  s,
}) => {
  await s.source([daemonSet('base')], 'base');
  await base(s);
  await s.installed([configMap('addon', { version: '1' })], after(s, 'base'));
  await reportReady(s, 0);
  await s.until('Progressing', { set: 'base' });
  await s.barrier();
  await s.until('Applied');
  await s.source([configMap('addon', { version: '2' })]);
  await s.until('DependencyNotReady', { message: '0 of 1 pods ready' });
  await s.a.delete('ConfigMap', 'addon', s.id);
  await expect.poll(() => s.data('addon')).toEqual({ version: '1' });
  await reportReady(s, 1);
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
});

test('the update of an Unhealthy set does not wait for the health of a dependency, which may depend on it', async ({
  s,
}) => {
  await s.source([daemonSet('base')], 'base');
  await base(s);
  await s.installed([configMap('addon', { version: '1' }), daemonSet('own')], {
    ...after(s, 'base'),
    healthTimeout: '1s',
  });
  await reportReady(s, 0);
  await s.until('Progressing', { set: 'base' });
  await s.source([configMap('addon', { version: '2' }), daemonSet('own')]);
  await s.until('DependencyNotReady');
  await reportReady(s, 0, 'own');
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
});

test('a dependency that is Ready at an older revision does not count', async ({ s }) => {
  await s.source([configMap('base', { version: '1' })], 'base');
  await base(s);
  await s.installed([configMap('addon', { version: '1' })], after(s, 'base'));
  await base(s, { suspend: true });
  await s.until('Paused', { set: 'base', type: 'Paused' });
  await s.source([configMap('base', { version: '2' })], 'base');
  await s.source([configMap('addon', { version: '2' })]);
  await s.until('DependencyNotReady');
  await base(s);
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
});

test('an object can move to the set that its own depends on', async ({ s }) => {
  await s.source([configMap('base')], 'base');
  await base(s);
  await s.installed([configMap('addon'), configMap('moves', { in: 'set' })], { ...after(s, 'base'), prune: true });
  await s.source([configMap('base'), configMap('moves', { in: 'base' })], 'base');
  await s.until('Conflict', { set: 'base' });
  await s.source([configMap('addon', { changed: 'too' })]);
  await s.event('PruneSkipped');
  expect([await s.data('moves'), s.deleted()]).toEqual([{ in: 'base' }, []]);
});

test('a cycle is named on the sets and the bindings, until it is broken', async ({ s }) => {
  await Promise.all([s.source([configMap('addon')]), s.source([configMap('base')], 'base'), s.cluster()]);
  await s.set(after(s, 'base'));
  await base(s, after(s, 'set'));
  const message = `dependsOn forms a cycle: ${s.name('set')} -> ${s.name('base')} -> ${s.name('set')}`;
  await s.until('DependencyCycle', { message });
  expect((await s.untilSet('DependencyCycle')).message).toBe(message);
  await base(s);
  await s.untilSet('Ready');
});

test('a running rollout of the dependency holds an upgrade, and a halted one only where it has been', async ({ s }) => {
  const dependent = (name) => s.source([configMap('dependent', { version: name })], 'dependent');
  await dependent('1');
  await s.set({ resources: [s.ref('dependent')], ...after(s, 'set') }, 'dependent');
  const r = await staged(s, { soak: '1h' });
  await s.untilSet('Ready', 'dependent');
  await s.source(version('2'));
  await r.phase('Soaking');
  await dependent('2');
  await expect.poll(() => s.data('dependent')).toEqual({ version: '2' });
  await s.until('DependencyNotReady', { set: 'dependent', cluster: 'b' });

  await s.source(version('3', REFUSED));
  await r.phase('Halted');
  await expect.poll(() => s.data('dependent', s.b)).toEqual({ version: '2' });
  await dependent('3');
  await expect.poll(() => s.data('dependent', s.b)).toEqual({ version: '3' });
  await s.until('DependencyNotReady', { set: 'dependent' });
});
