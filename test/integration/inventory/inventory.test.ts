import { gzipSync } from 'node:zlib';
import { expect, onTestFinished } from 'vitest';
import { test } from '../../support/fixtures.js';
import { base64, configMap } from '../../support/scenario.js';

const packed = (content) => gzipSync(JSON.stringify(content)).toString('base64');

function storeInventory(s, data) {
  const metadata = { name: s.inventoryName(), namespace: 'kube-system' };
  return s.a.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata,
    type: 'outfitter.cluster.x-k8s.io/record',
    data: { 'record.json.gz': data },
  });
}

test('the inventory names the revision, the entries and each object', async ({ s }) => {
  const { status, metadata } = await s.installed([configMap('addon')]);
  const { uid } = (await s.live('ConfigMap', 'addon')).metadata;
  expect(await s.inventory()).toEqual({
    format: 2,
    contents: { id: expect.any(String) },
    set: { namespace: s.namespace, name: s.name('set') },
    cluster: { namespace: s.namespace, name: s.name('a') },
    installation: metadata.annotations['outfitter.cluster.x-k8s.io/installation'],
    strategy: 'Reconcile',
    revision: status.appliedRevision,
    entries: [{ ...s.ref(), applied: true, lastAppliedTime: status.resources[0].lastAppliedTime }],
    objects: [
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        namespace: s.id,
        name: 'addon',
        uid,
        hash: expect.any(String),
        fields: expect.any(String),
        writtenAt: expect.any(String),
        claim: 1,
        owned: true,
        entry: s.ref(),
      },
    ],
  });
});

test('an object is in the inventory before it is written, and a kill at that point loses nothing', async ({
  s,
  proxies,
}) => {
  const proxy = await proxies.http(s.a);
  const held = new Promise(
    (resolve) => (proxy.intercept = ({ url }) => url.includes('/configmaps/') && (resolve(url), true)),
  );
  await s.source([configMap('addon')]);
  await s.cluster('a', { access: proxy.access });
  await s.set();
  await held;
  expect(await s.inventory()).toMatchObject({ entries: [{ applied: false }], objects: [{ name: 'addon' }] });
  await s.restart('SIGKILL', () => (proxy.intercept = undefined));
  await s.until('Applied');
  expect(await s.live('ConfigMap', 'addon')).toBeDefined();
});

test('a change that was written but is not in the inventory is undone when the source goes back', async ({
  s,
  proxies,
}) => {
  const proxy = await proxies.http(s.a);
  await s.source([configMap('addon', { version: '1' })]);
  await s.cluster('a', { access: proxy.access });
  await s.set();
  await s.until('Applied');
  proxy.intercept = async ({ method }) => method === 'PUT' && (await s.data('addon')).version === '2';
  await s.source([configMap('addon', { version: '2' })]);
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
  await s.restart('SIGKILL', async () => {
    proxy.intercept = undefined;
    await s.source([configMap('addon', { version: '1' })]);
  });
  await expect.poll(() => s.data('addon')).toEqual({ version: '1' });
});

test('an inventory of format 1 is honoured', async ({ s }) => {
  const set = { namespace: s.namespace, name: s.name('set') };
  const entries = [{ ...s.ref(), applied: true, lastAppliedTime: '2026-01-02T03:04:05Z' }];
  const objects = [
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      namespace: s.id,
      name: 'addon',
      uid: 'u',
      hash: 'h',
      entry: s.ref(),
      foreign: true,
    },
  ];
  await storeInventory(
    s,
    packed({ format: 1, set, strategy: 'ApplyOnce', revision: 'abc', released: true, entries, objects }),
  );
  const { status } = await s.installed([configMap('addon')], { strategy: 'ApplyOnce' });
  expect(status).toMatchObject({ appliedRevision: 'abc', resources: entries });
  expect(await s.live('ConfigMap', 'addon')).toBeUndefined();
  expect(await s.inventory()).toMatchObject({
    format: 2,
    set,
    strategy: 'ApplyOnce',
    revision: 'abc',
    entries,
    objects,
  });
});

test.for([
  ['is damaged', base64('not gzip')],
  ['is damaged', packed({ format: 1, objects: 'none' })],
  ['has format 99, which needs a newer Outfitter', packed({ format: 99 })],
])('an inventory that %s is neither taken for empty nor overwritten', async ([cause, data], { s }) => {
  await storeInventory(s, data);
  // It would hold up other tests' deletions of Namespaces and CRDs.
  onTestFinished(() => s.a.delete('Secret', s.inventoryName(), 'kube-system'));
  await s.source([configMap('addon')]);
  await s.cluster();
  await s.set();
  await s.until('RecordUnreadable', { message: `Secret kube-system/${s.inventoryName()}, ${cause}` });
  expect(s.a.writes(s.id)).toEqual([]);
});

test('a restart writes nothing, in any cluster', async ({ s }) => {
  await s.installed([configMap('addon', { name: '{{cluster.name}}' })], {
    resources: [s.ref('source', { template: true })],
  });
  await s.source([configMap('once')], 'once');
  await s.set({ strategy: 'ApplyOnce', resources: [s.ref('once')] }, 'once');
  await s.set({ resources: [s.ref('missing')] }, 'failing');
  await Promise.all([s.untilSet('Ready'), s.untilSet('Ready', 'once'), s.until('SourceNotFound', { set: 'failing' })]);
  await s.barrier();
  let writes, reads;
  await s.restart('SIGTERM', () => {
    writes = [s.a.writes(s.id), s.management.writes(s.id)];
    reads = s.a.requests(s.id).length;
  });
  await expect.poll(() => s.a.requests(s.id).length).toBeGreaterThanOrEqual(reads + 3);
  await s.barrier();
  expect([s.a.writes(s.id), s.management.writes(s.id)]).toEqual(writes);
});
