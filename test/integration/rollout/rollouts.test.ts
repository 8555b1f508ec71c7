import { expect } from 'vitest';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { canary, REFUSED, staged, version } from '../../support/rollouts.js';
import { condition, configMap, deployment } from '../../support/scenario.js';

test('a change reaches the next wave only after the canary has soaked', async ({ s }) => {
  const r = await staged(s, { soak: '1h' });
  const before = r.writesToB();
  await s.source(version('2'));
  const { revision } = await r.phase('Soaking');
  await r.has(s.a, '2');
  const held = await s.until('WaitingForRollout', { cluster: 'b', message: revision });
  expect([held.status.appliedRevision, condition(held, 'Applied').status, r.writesToB()]).toEqual([
    r.first,
    'True',
    before,
  ]);
  await r.apply({ rollout: { waves: [canary('1s')] } });
  expect(await r.phase('Complete')).toMatchObject({
    revision,
    lastGoodRevision: revision,
    waves: [{ healthy: 1 }, { healthy: 1 }],
  });
  await r.has(s.b, '2');
  await s.event('RolloutComplete', revision);
});

test.for([
  ['the canary refuses', [REFUSED], 'Not_A_Name'],
  ['never becomes healthy', [deployment('agent')], 'Deployment'],
  ['needs a kind that never comes', [{ ...configMap('thing'), apiVersion: 'absent.example.com/v1' }], 'does not serve'],
])('a revision that %s halts at the canary, until a new one comes', async ([, more, cause]: any, { s }) => {
  const r = await staged(s, { spec: { healthTimeout: '2s' } });
  const before = r.writesToB();
  await s.source(version('2', ...more));
  expect(await r.phase('Halted', { message: cause })).toMatchObject({ wave: 'canary', lastGoodRevision: r.first });
  await s.untilSet('RolloutHalted');
  expect(r.writesToB()).toBe(before);
  await s.source(version('3'));
  await r.has(s.b, '3');
});

test('a canary that falls silent during its soak does not pass on its last report', async ({ s, proxies }) => {
  const proxy = await proxies.tcp(s.a);
  const r = await staged(s, { soak: '1h', access: proxy.access });
  await s.source(version('2'));
  await r.phase('Soaking');
  proxy.mode = 'silent';
  proxy.freeze();
  await r.apply({ rollout: { waves: [canary()] } });
  await r.phase('Progressing', { message: 'Wave canary: 1 of 1' });
  await s.barrier();
  proxy.close();
  await r.phase('Halted');
  expect(await s.data('addon', s.b)).toEqual({ version: '1' });
});

test("a change that is published while the first wave's status is stale leaves the second wave waiting", async ({
  s,
  proxies,
}) => {
  const proxy = await proxies.http(s.a);
  const r = await staged(s, { access: proxy.access });
  const stalled: any = {};
  const gate = new Promise((resolve) => Object.assign(stalled, { resolve }));
  proxy.intercept = () => gate;
  await s.source(version('2'));
  await r.phase('Progressing', { not: r.first, message: 'Wave canary: 0 of 1' });
  await s.until('WaitingForRollout', { cluster: 'b' });
  await s.barrier();
  expect([condition((await s.bindings())[0]).status, await s.data('addon', s.b)]).toEqual(['True', { version: '1' }]);
  stalled.resolve(false);
  await r.has(s.b, '2');
});

test('a canary that is unreachable before its wave starts is skipped, and a wave with no healthy cluster holds', async ({
  s,
  proxies,
}) => {
  const proxy = await proxies.tcp(s.a);
  const r = await staged(s, { access: proxy.access });
  proxy.mode = 'reset';
  proxy.cut();
  await s.until('ClusterUnreachable');
  await s.source(version('2'));
  const held = await r.phase('Held', { message: 'No cluster of wave canary is healthy' });
  expect(held.waves[0]).toMatchObject({ skipped: 1, failed: 0 });
  expect(await s.data('addon', s.b)).toEqual({ version: '1' });
  await s.patch('Cluster', 'b', { metadata: { labels: { tier: 'canary' } } });
  await r.phase('Complete', { message: `Skipped for now: ${s.name('a')}` });
  proxy.mode = 'pass';
  await r.has(s.a, '2');
});

test('the canary has pruned before the next wave begins', async ({ s }) => {
  const r = await staged(s, { content: version('1', configMap('extra')) });
  await s.source(version('2'));
  await r.has(s.b, '2');
  expect(await s.data('extra')).toBeUndefined();
});

test('an object that moves to a set whose rollout is held is not pruned meanwhile', async ({ s }) => {
  await s.source([configMap('moving'), configMap('staying')], 'other');
  await s.set({ prune: true, resources: [s.ref('other')] }, 'other');
  const r = await staged(s, { soak: '1h' });
  await s.until('Applied', { set: 'other', cluster: 'b' });
  await s.source(version('2', configMap('moving')));
  await r.phase('Soaking');
  await s.source([configMap('staying')], 'other');
  await s.until('PruneHeld', { set: 'other', cluster: 'b', type: 'Pruned', message: 'waits to be taken over' });
  expect(await s.live('ConfigMap', 'moving', s.b)).toBeDefined();
});

test('a rollout that is added together with a change takes that change through the waves', async ({ s }) => {
  await Promise.all([s.source(version('1')), s.cluster('a'), s.cluster('b')]);
  await s.patch('Cluster', 'a', { metadata: { labels: { tier: 'canary' } } });
  await s.set();
  await s.untilSet('Ready');
  await s.source(version('2'), 'next');
  await s.set({ resources: [s.ref('next')], rollout: { waves: [canary('1h')] } });
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
  await s.until('WaitingForRollout', { cluster: 'b' });
  expect(await s.data('addon', s.b)).toEqual({ version: '1' });
  // Without its rollout the set keeps nothing, and holds nothing back.
  await s.set({ resources: [s.ref('next')] });
  await expect.poll(() => s.data('addon', s.b)).toEqual({ version: '2' });
  const stored = async () =>
    (await s.management.list('Secret', s.namespace)).filter(
      ({ metadata }) => /^outfitter-/.test(metadata.name) && metadata.name.includes(s.id),
    );
  await expect.poll(stored).toEqual([]);
});

test('a new cluster gets the last good revision, and the sets that depend on it, while a rollout is halted', async ({
  s,
}) => {
  await s.source([configMap('dependent')], 'dependent');
  await s.set({ resources: [s.ref('dependent')], dependsOn: [{ name: s.name('set') }] }, 'dependent');
  const r = await staged(s);
  await s.source(version('2', REFUSED));
  await r.phase('Halted');
  await s.management.createNamespace(s.id);
  await s.cluster('new', { access: s.management.info.controllerAccess });
  await r.has(s.management, '1');
  await s.until('Applied', { set: 'dependent', cluster: 'new' });
});

test('a rollout that halts with no good revision does not advise a plain undo', async ({ s }) => {
  await Promise.all([
    s.source(version('1', deployment('never-ready'))),
    s.cluster(),
    s.set({ rollout: { onFailure: 'Rollback' } }),
  ]);
  await s.until('Applied', { type: 'Applied' });
  await s.source(version('2', REFUSED));
  await s.untilSet('RolloutHalted');
  const { stdout } = await commandIn(s, ['rollout', 'status', s.name('set')]);
  expect(stdout).toMatch(/No revision is known to be good[^]*rollout history/);
});
