import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { revisionName, SecretType, snapshotName } from '../../../src/api/names.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { API, base64, condition, configMap, manifests } from '../../support/scenario.js';

const FILES = {
  'agent/addon.yaml': 'name: agent\ndescription: An agent\nversions: [{version: 1.0.0}]\n',
  'agent/templates/a.yaml': manifests(configMap('addon')),
};

const packed = (content) => gzipSync(JSON.stringify(content)).toString('base64');
const partOf = (name) => `${name}-0123456789-1`;

/** A catalog that finds this snapshot, a set that uses it, and a Cluster. */
async function withSnapshot(s, remotes, content, hasPart = false) {
  const name = snapshotName(s.name('catalog'));
  const data = { 'catalog.json.gz': content, parts: base64(hasPart ? partOf(name) : '') };
  await s.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, type: SecretType.catalog, data });
  const spec = { git: { url: remotes.gitUrl, secretRef: await s.secretRef(remotes.access) }, interval: '1s' };
  await s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.name('catalog') }, spec });
  remotes.stops.unshift(() => s.delete('AddonCatalog', 'catalog'));
  await s.cluster();
  await s.set({ resources: [{ kind: 'Addon', name: 'agent', version: '1.x', catalog: s.name('catalog') }] });
  return name;
}

test.for([
  ['is damaged', base64('no gzip'), false],
  ['is damaged', packed({ format: 1 }), false],
  ['lacks its part in Secret', packed({}), true],
  [
    'abcdef0 cannot be used',
    packed({ format: 1, commit: 'abcdef0123', path: '', files: [['agent/addon.yaml', base64('[')]] }),
    false,
  ],
] as const)(
  'a snapshot of which it must be said "%s" is replaced by the next fetch: %#',
  async ([cause, content, hasPart], { s, remotes }) => {
    await withSnapshot(s, remotes, content, hasPart);
    await s.until('SourceUnreadable', { message: cause });
    await remotes.push(FILES);
    await s.until('Applied');
  },
);

test('a snapshot of a later format is neither overwritten nor passed over', async ({ s, remotes }) => {
  await remotes.push(FILES);
  const content = packed({ format: 2 });
  const name = await withSnapshot(s, remotes, content);
  const cause = `in Secret ${name}, has format 2, which needs a newer Outfitter`;
  await s.until('SourceUnreadable', { message: cause });
  await expect.poll(async () => condition(await s.get('AddonCatalog', 'catalog'))?.message).toContain(cause);
  const input = manifests(await s.get('ClusterResourceSet', 'set'));
  expect((await commandIn(s, ['render', '-f', '-', '--cluster', s.name('a')], { input })).stderr).toContain(cause);
  expect((await s.management.get('Secret', name, s.namespace)).data['catalog.json.gz']).toBe(content);
});

test('a stored revision that is damaged or lacks a part is not taken for one that was never stored', async ({ s }) => {
  const { status } = await s.installed([configMap('addon')], { rollout: {} });
  const name = revisionName(s.name('set'), status.appliedRevision);
  const whole = (await s.management.get('Secret', name, s.namespace)).data['revision.json.gz'];
  const store = (data) => s.management.patch('Secret', name, s.namespace, { data });
  await s.restart('SIGKILL', () => store({ 'revision.json.gz': whole.slice(0, 40) }));
  await s.until('RolloutUnreadable', { message: `in Secret ${name}, is damaged` });
  await store({ parts: base64(partOf(name)) });
  await s.until('RolloutUnreadable', { message: `lacks its part in Secret ${partOf(name)}` });
  const rest = { 'revision.json.gz': whole.slice(40) };
  await s.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: partOf(name) },
    type: SecretType.revision,
    data: rest,
  });
  await s.until('Applied');
});
