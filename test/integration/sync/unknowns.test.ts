// An error, or data that cannot be read, never passes for "nothing" or "fine".
import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { packDocument } from '../../../src/kube/secret-store.js';
import { test } from '../../support/fixtures.js';
import { base64, condition, configMap, daemonSet, manifests } from '../../support/scenario.js';

const TIDY = { prune: true, deletionPolicy: 'Delete' };
const refuse = (response) => response.writeHead(500).end('{"message":"etcd is away"}');

async function behindProxy(s, proxies, content, spec = {}) {
  const proxy = await proxies.http(s.a);
  await Promise.all([s.source(content), s.cluster('a', { access: proxy.access }), s.set(spec)]);
  await s.until('Applied');
  return proxy;
}

const verdicts = (binding, ...types) => types.map((type) => condition(binding, type).status);

test('a deleted object whose read fails is Unknown, and is put back when the read works', async ({ s, proxies }) => {
  const proxy = await behindProxy(s, proxies, [configMap('addon')]);
  proxy.intercept = ({ url }, response) => url.endsWith('/configmaps/addon') && refuse(response);
  await s.a.delete('ConfigMap', 'addon', s.id);
  const binding = await s.until('CheckFailed', { message: `ConfigMap ${s.id}/addon cannot be read: etcd is away` });
  expect(verdicts(binding, 'Ready', 'Drifted')).toEqual(['Unknown', 'Unknown']);
  await s.untilSet('CheckFailed');
  proxy.intercept = undefined;
  await s.until('Applied');
  expect(await s.uid('addon')).toBeDefined();
});

test('drift whose dry run is refused is Unknown in a set with ignoreFields, and is tried again', async ({
  s,
  proxies,
}) => {
  const ignoreFields = [{ paths: ['/data/free'] }];
  const proxy = await behindProxy(s, proxies, [configMap('addon', { key: 'ours' })], { ignoreFields });
  proxy.intercept = ({ url }, response) => url.includes('dryRun') && refuse(response);
  await s.a.patch('ConfigMap', 'addon', s.id, { data: { key: 'theirs' } });
  await s.until('CheckFailed', { type: 'Drifted', message: 'its dry run is refused: etcd is away' });
  proxy.intercept = undefined;
  await expect.poll(() => s.data('addon')).toEqual({ key: 'ours' });
});

test('health that cannot be read is Unknown, and is read again', async ({ s, proxies }) => {
  const proxy = await behindProxy(s, proxies, [daemonSet('cni')], { strategy: 'ApplyOnce' });
  proxy.intercept = ({ url }, response) => url.endsWith('/daemonsets/cni') && refuse(response);
  await s.a.patch('DaemonSet', 'cni', s.id, { status: { observedGeneration: 1 } }, '/status');
  expect(verdicts(await s.until('CheckFailed'), 'Ready', 'Healthy')).toEqual(['Unknown', 'Unknown']);
  proxy.intercept = undefined;
  await s.until('Applied');
});

test('a cluster that cannot be reached is not said to have no drift', async ({ s, proxies }) => {
  (await behindProxy(s, proxies, [configMap('addon')])).close();
  expect(verdicts(await s.until('ClusterUnreachable'), 'Drifted')).toEqual(['Unknown']);
});

test.for([
  ['damaged', base64('not gzip')],
  ['in a later format', packDocument({ format: 99 })],
])(
  "while another set's inventory is %s, its objects are neither overwritten nor deleted",
  async ([, damage], { s }) => {
    const store = (content) =>
      s.a.patch('Secret', s.inventoryName('other'), 'kube-system', { data: { 'record.json.gz': content } });
    await s.source([configMap('theirs', { by: 'other' }), configMap('shared')], 'other');
    await s.set({ resources: [s.ref('other')] }, 'other');
    await s.installed([configMap('own'), configMap('shared')], TIDY);
    await s.until('Applied', { set: 'other' });
    // The inventory is then all that is known of the other set.
    await s.set({ resources: [s.ref('other')], strategy: 'Reconcile', suspend: true }, 'other');
    await s.source([configMap('theirs', { by: 'other' })], 'other');
    const whole = packDocument(await s.inventory('other'));
    await store(damage);

    await s.source([configMap('own')]);
    await s.until('PruneHeld', {
      type: 'Pruned',
      message: `cannot be read (Secret kube-system/${s.inventoryName('other')}`,
    });
    await s.source([configMap('own', { updated: 'yes' }), configMap('new'), configMap('theirs', { by: 'set' })]);
    await s.until('RecordUnreadable', { message: `ConfigMap ${s.id}/theirs` });
    expect([await s.data('own'), await s.uid('new')]).toEqual([{ updated: 'yes' }, expect.any(String)]);
    await store(whole);
    await s.until('Conflict', { message: s.name('other') });
    expect([await s.data('theirs'), s.deleted()]).toEqual([{ by: 'other' }, []]);
  },
);

test("two sets that each made an object while the other's inventory was unreadable do not fight over it", async ({
  s,
}) => {
  const store = (content) =>
    s.a.patch('Secret', s.inventoryName('other'), 'kube-system', { data: { 'record.json.gz': content } });
  await s.source([configMap('theirs'), configMap('contested', { by: 'other' })], 'other');
  await s.set({ resources: [s.ref('other')] }, 'other');
  await s.installed([configMap('own')]);
  await s.until('Applied', { set: 'other' });
  const whole = packDocument(await s.inventory('other'));
  await store(base64('not gzip'));
  await s.a.delete('ConfigMap', 'contested', s.id);
  await s.until('RecordUnreadable', { set: 'other' });
  await s.source([configMap('own'), configMap('contested', { by: 'set' })]);
  await expect.poll(() => s.data('contested')).toEqual({ by: 'set' });
  await store(whole);
  await s.until('Conflict', { message: `belongs to ClusterResourceSet ${s.namespace}/${s.name('other')}` });
  await s.until('Applied', { set: 'other' });
  expect(await s.data('contested')).toEqual({ by: 'other' });
});

test('an uninstall waits for a finalizer in its last stage', async ({ s }) => {
  await s.installed([configMap('addon', {}, { finalizers: ['example.com/hold'] })], TIDY);
  await s.delete('ClusterResourceSet', 'set');
  await s.until('Uninstalling', { message: `Waiting for the finalizers of ConfigMap ${s.id}/addon` });
  expect((await s.untilSet('Uninstalling')).message).toContain(`has yet to leave ${s.name('a')}`);
  await s.a.patch('ConfigMap', 'addon', s.id, { metadata: { finalizers: null } });
  await s.event('Uninstalled');
});

test('a prune that waits for a finalizer fails after healthTimeout, and says what to do', async ({ s }) => {
  const held = configMap('held', {}, { finalizers: ['example.com/hold'] });
  await s.installed([configMap('own'), held], { ...TIDY, healthTimeout: '1s' });
  await s.source([configMap('own')]);
  await s.until('PruneFailed', { message: 'Start the controller that holds them' });
  await s.a.patch('ConfigMap', 'held', s.id, { metadata: { finalizers: null } });
  await s.until('Applied');
});

test('an inventory that would outgrow its Secret only with the writes is refused before any of them', async ({ s }) => {
  const names = Array.from(
    { length: 5000 },
    () =>
      randomBytes(157)
        .toString('base64')
        .toLowerCase()
        .replace(/[^a-z0-9]/g, '0')
        .slice(0, 208) + randomBytes(20).toString('hex'),
  );
  const parts = [0, 1, 2];
  for (const part of parts)
    await s.source(
      manifests(...names.filter((_, index) => index % 3 === part).map((name) => configMap(name))),
      `p${part}`,
    );
  await s.cluster();
  await s.set({ resources: parts.map((part) => s.ref(`p${part}`)) });
  await s.until('ApplyFailed', {
    message: "over a Secret's 1 MiB with its 5000 objects, so none is written",
    timeout: 90_000,
  });
  expect(s.a.writes(s.id)).toEqual([]);
  const objects = names.map((name) => ({ name, pending: randomBytes(16).toString('hex') }));
  expect(Buffer.byteLength(packDocument({ objects }), 'base64'), 'it fits before the writes').toBeLessThan(1024 * 1024);
});
