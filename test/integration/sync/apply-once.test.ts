import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { test } from '../../support/fixtures.js';
import { configMap } from '../../support/scenario.js';

const ONCE = { strategy: undefined };

test('it is the default, and neither follows an edit nor repairs', async ({ s }) => {
  await s.installed([configMap('edited', { key: 'old' }), configMap('deleted')], ONCE);
  await s.a.delete('ConfigMap', 'deleted', s.id);
  await s.source([configMap('edited', { key: 'new' }), configMap('deleted'), configMap('added')]);
  await s.cluster('b');
  await expect.poll(() => s.data('edited', s.b)).toEqual({ key: 'new' });
  await expect
    .poll(async () => (await s.untilSet('Ready')).status.clusters)
    .toEqual({ matched: 2, updated: 1, ready: 2, failed: 0 });
  expect((await s.a.list('ConfigMap', s.id)).map(({ data }) => data)).toEqual([{ key: 'old' }]);
});

test('an object that exists is left as it is, and the inventory marks it as foreign', async ({ s }) => {
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'fixed' }, spec: { ports: [{ port: 53 }] } };
  await s.a.apply([configMap('theirs', { key: 'theirs' }), service], s.id);
  const before = await Promise.all([s.live('ConfigMap', 'theirs'), s.live('Service', 'fixed')]);
  const sameAddress = { ...service, spec: { ...service.spec, clusterIP: before[1].spec.clusterIP } };
  const binding = await s.installed(
    [configMap('theirs', { key: 'ours', more: 'ours' }), sameAddress, configMap('new')],
    ONCE,
  );
  expect(await Promise.all([s.live('ConfigMap', 'theirs'), s.live('Service', 'fixed')])).toEqual(before);
  expect((await s.inventory()).objects.map(({ name, foreign }) => [name, foreign])).toEqual([
    ['theirs', true],
    ['fixed', true],
    ['new', undefined],
  ]);
  expect(binding.message).toContain('left 2 alone');
});

test('an object that appears between the read and the write is left as it is too', async ({ s, proxies }) => {
  const proxy = await proxies.http(s.a);
  proxy.intercept = async ({ method }) => {
    if (method === 'PATCH') await s.a.apply(configMap('raced', { theirs: 'x' }), s.id);
  };
  await s.source([configMap('raced', { ours: 'x' })]);
  await s.cluster('a', { access: proxy.access });
  await s.set(ONCE);
  await s.until('Applied');
  expect(await s.data('raced')).toEqual({ theirs: 'x' });
  expect((await s.inventory()).objects).toMatchObject([{ foreign: true }]);
});

test('an entry added later is applied, and an applied one needs its source no more', async ({ s }) => {
  await s.installed([configMap('first')], ONCE);
  await s.delete('ConfigMap', 'source');
  await s.source([configMap('second')], 'added');
  await s.set({ ...ONCE, resources: [s.ref(), s.ref('added'), s.ref('added')] });
  await expect
    .poll(async () => (await s.until('Applied')).status.resources)
    .toMatchObject([{ applied: true }, { applied: true }]);
  expect(await s.live('ConfigMap', 'second')).toBeDefined();
});

test('an entry counts only when all of its objects are in', async ({ s }) => {
  await s.source([configMap('whole')], 'whole');
  await s.source([configMap('good'), configMap('Bad')]);
  await s.cluster();
  await s.set({ ...ONCE, resources: [s.ref('whole'), s.ref()] });
  expect((await s.until('ApplyFailed')).status.resources).toMatchObject([{ applied: true }, { applied: false }]);
  await s.source([configMap('good'), configMap('mended')]);
  await s.until('Applied', { message: 'Applied 3 objects' });
  expect(await s.live('ConfigMap', 'mended')).toBeDefined();
});

test('an empty source does not use up its one time', async ({ s }) => {
  await s.installed('# filled in later\n', ONCE);
  await s.source([configMap('addon')]);
  await expect.poll(() => s.live('ConfigMap', 'addon')).toBeDefined();
});

test('it is not repeated after the label, the set and the Cluster have each gone and come back', async ({ s }) => {
  await s.installed([configMap('addon')], ONCE);
  await s.a.delete('ConfigMap', 'addon', s.id);
  for (const [remove, restore] of [
    [() => s.label(null), () => s.label('in')],
    [() => s.delete('ClusterResourceSet', 'set'), () => s.set(ONCE)],
    [() => s.delete('Cluster', 'a'), () => s.cluster()],
  ] as any) {
    const set = await s.get('ClusterResourceSet', 'set');
    await remove();
    await expect.poll(() => s.bindings()).toEqual([]);
    await expect
      .poll(async () => (await s.get('ClusterResourceSet', 'set'))?.metadata.deletionTimestamp)
      .toBe(set.metadata.deletionTimestamp);
    await restore();
    expect((await s.until('Applied')).status.resources).toMatchObject([{ applied: true }]);
  }
  expect(await s.live('ConfigMap', 'addon')).toBeUndefined();
});

test('a cluster that is rebuilt under its old name gets everything again, once that is approved', async ({ s }) => {
  await s.installed([configMap('addon')], ONCE);
  await s.kubeconfig(s.b.info.controllerAccess);
  await approval(s, (await untilHeld(s, 'the kubeconfig now names')).id);
  await expect.poll(() => s.live('ConfigMap', 'addon', s.b)).toBeDefined();
});

test('a switch to Reconcile brings the objects up to date, and can remove a field', async ({ s }) => {
  await s.installed([configMap('addon', { kept: '1', dropped: '1' }), configMap('deleted')], ONCE);
  await s.a.delete('ConfigMap', 'deleted', s.id);
  await s.source([configMap('addon', { kept: '2' }), configMap('deleted')]);
  await s.set();
  await expect.poll(() => s.data('addon')).toEqual({ kept: '2' });
  await expect.poll(() => s.live('ConfigMap', 'deleted')).toBeDefined();
});
