// Fixed copies of what a cluster stores. They must open whole in every later version.
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { contentsId, packContents } from '../../../src/inventory/content-packing.js';
import { ContentStore } from '../../../src/inventory/content-store.js';
import { INVENTORY_SECRET } from '../../../src/inventory/store.js';
import { decodeSecret } from '../../../src/kube/secret-store.js';

const packed = (content) => gzipSync(JSON.stringify(content)).toString('base64');
const secretWith = (key, content): any => ({ metadata: { name: 'stored' }, data: { [key]: packed(content) } });

const entry = { kind: 'HelmChart', name: 'app' };
const identity = { apiVersion: 'v1', kind: 'Secret', namespace: 'apps', name: 'admin' };
const render = {
  id: '0123456789abcdef',
  name: 'app',
  namespace: 'apps',
  revision: 2,
  source: 'https://charts.example.com app 1.2.0',
  chart: 'sha256:00',
  input: 'input',
  kubeVersion: 'v1.34.0',
  apis: { 'example.com/v1': true },
  deferred: true,
};
const sources = [
  { entry: 'HelmChart app', asked: 'asked', content: 'content', fetchedAt: 1798761600000, version: '1.2.0' },
];

const CONTENTS_1 = {
  format: 1,
  objects: [
    {
      ...identity,
      plural: 'secrets',
      body: '{"metadata":{"name":"admin"},"apiVersion":"v1","data":{"password":"c2VjcmV0"},"kind":"Secret"}',
      hash: 'hash',
      entry,
      entries: [entry],
      place: 'HelmChart app, templates/admin.yaml',
      sensitive: true,
      release: 'app',
      generated: ['/data/password'],
    },
  ],
};

const INVENTORY_2 = {
  format: 2,
  set: { namespace: 'fleet', name: 'apps' },
  cluster: { namespace: 'fleet', name: 'east' },
  installation: '01234567',
  strategy: 'Reconcile',
  revision: '2222222222',
  entries: [{ ...entry, applied: false, version: '1.2.0', lastAppliedTime: '2026-01-02T03:04:05Z' }],
  objects: [
    {
      ...identity,
      entry,
      uid: 'uid',
      hash: 'hash',
      pending: 'next',
      claim: 1,
      owned: true,
      renewed: true,
      writtenAt: '2026-01-02T03:04:05Z',
    },
  ],
  releases: [
    {
      entry,
      digest: 'digest',
      objects: ['/Secret/apps/admin'],
      deleteHooks: [],
      run: { id: 'run', event: 'upgrade', phase: 'pre', done: 0, current: { ...identity, kind: 'Pod' } },
      render,
      serial: 2,
      stateful: true,
    },
  ],
  contents: { id: '7dd8c667c968f082', withValues: ['/Secret/apps/admin'], lacks: 1 },
  good: { revision: '1111111111', releases: [{ entry, render }], objects: { '/Secret/apps/admin': 'hash' } },
  keep: { revision: '3333333333', dropped: true, objects: ['/ConfigMap/apps/precious'], unsure: true },
  sources,
  position: { observed: '3333333333', target: '2222222222', lastGood: '1111111111', attempt: 9, promotion: 8, sources },
};

test('an inventory in format 2 opens whole', () => {
  expect(decodeSecret(INVENTORY_SECRET, secretWith('record.json.gz', INVENTORY_2))).toEqual(INVENTORY_2);
});

test("a set's objects in format 1 open whole, and an edited copy is not used", async () => {
  const read = (document) =>
    new ContentStore(
      undefined as any,
      INVENTORY_2.set,
      INVENTORY_2.contents,
      secretWith('objects.json.gz', document),
    ).get('/Secret/apps/admin', 'hash');
  expect(await read(CONTENTS_1)).toEqual(CONTENTS_1.objects[0]);
  expect(await read({ format: 1, objects: [{ ...CONTENTS_1.objects[0], sensitive: false }] })).toBeUndefined();
});

test('objects of any size are read back as they were packed', async () => {
  const sized = (name, length) => ({
    ...CONTENTS_1.objects[0]!,
    name,
    body: `{"metadata":{},"a":"é\\"${'x'.repeat(length)}"}`,
  });
  const objects = [sized('a', 50_000), sized('b', 5), sized('c', 50_000), sized('d', 70_000)];
  const data = { 'objects.json.gz': (await packContents(1, objects)).toString('base64') };
  const store = new ContentStore(undefined as any, INVENTORY_2.set, { id: contentsId(objects) }, { data } as any);
  expect(await Promise.all(objects.map(({ name }) => store.get(`/Secret/apps/${name}`, 'hash')))).toEqual(objects);
});
