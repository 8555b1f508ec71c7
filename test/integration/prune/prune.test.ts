import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test } from '../../support/fixtures.js';
import { annotated, configMap, daemonSet, namespace } from '../../support/scenario.js';

const PRUNE = { prune: true };
const [kept, dropped] = [configMap('kept'), configMap('dropped')];

const inInventory = async (s) => (await s.inventory()).objects.map(({ name }) => name);
const untilInventoryIs = (s, ...names) => expect.poll(() => inInventory(s)).toEqual(names);

/** Another set prunes an object from start to finish, so any deletion that was due before has had its time. */
async function pruneElsewhere(s) {
  await s.cluster('b', { labelled: false });
  await s.source([kept, dropped], 'elsewhere');
  await s.set({ ...PRUNE, clusterSelector: undefined, resources: [s.ref('elsewhere')] }, 'elsewhere');
  await s.writeBinding('elsewhere', { clusterName: s.name('b'), setName: s.name('elsewhere') });
  await s.until('Applied', { cluster: 'b', set: 'elsewhere' });
  await s.source([kept], 'elsewhere');
  await expect.poll(() => s.live('ConfigMap', 'dropped', s.b)).toBeUndefined();
}

test('what leaves the source is deleted, in reverse order, and an Event names it', async ({ s }) => {
  await s.installed([kept, dropped, daemonSet('agent')], PRUNE);
  await s.source([kept]);
  expect(await s.event('Pruned')).toBe(`Deleted DaemonSet ${s.id}/agent; ConfigMap ${s.id}/dropped`);
  await untilInventoryIs(s, 'kept');
  expect(s.deleted()).toEqual(['agent', 'dropped']);
  await s.until('Pruned', { type: 'Pruned' });
});

test.for([
  ['bad YAML', (s) => s.source('kind: [ConfigMap'), 'RenderFailed'],
  ['a deleted source', (s) => s.delete('ConfigMap', 'source'), 'SourceNotFound'],
  ['a refused object', (s) => s.source([kept, { ...configMap('new'), unknown: 1 }]), 'ApplyFailed'],
  ['an unknown kind', (s) => s.source([kept, { ...configMap('new'), apiVersion: 'example.com/v1' }]), 'ApplyFailed'],
])('a commit that breaks a pruning set deletes nothing: %s', async ([, commit, reason]: any, { s }) => {
  await s.installed([kept, dropped], PRUNE);
  const uid = await s.uid('dropped');
  await commit(s);
  await s.until(reason);
  await pruneElsewhere(s);
  await s.until('PruneHeld', { type: 'Pruned' });
  await s.source([kept, dropped]);
  await s.until('Applied');
  expect([s.deleted(), await s.uid('dropped')]).toEqual([[], uid]);
});

test('a set that renders nothing prunes nothing and says so, until it renders something', async ({ s }) => {
  await s.installed([kept, dropped], PRUNE);
  await s.source('# nothing\n');
  await s.until('NothingRendered', { type: 'Pruned', message: 'its 2 earlier objects will not be pruned' });
  await s.event('NothingRendered');
  expect((await s.untilSet('NothingRendered')).message).toContain('has become empty: restore that');
  await pruneElsewhere(s);
  expect(s.deleted()).toEqual([]);
  await s.source([kept]);
  await untilInventoryIs(s, 'kept');
  expect(s.deleted()).toEqual(['dropped']);
});

test('a template that is switched off leaves the set Ready', async ({ s }) => {
  await s.installed([kept], { ...PRUNE, resources: [s.ref('source', { template: true })] });
  await s.source('{{#if values.on}}\nkind: ConfigMap\n{{/if}}\n');
  await s.until('NothingRendered', { type: 'Pruned' });
  await s.until('Applied');
});

test('CRDs, Namespaces, volumes and annotated objects are kept', async ({ s }) => {
  const claim = {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'volume' },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  };
  const guarded = [
    standInCrd(`${s.id}.example.com`, 'Thing', ['v1']),
    namespace(s.name('space')),
    claim,
    configMap('in-source', {}, annotated('prune', 'disabled')),
    configMap('misspelt', {}, annotated('prune', 'Disabled')),
    configMap('by-hand'),
  ];
  await Promise.all([s.source([kept, dropped, ...guarded]), s.cluster(), s.set(PRUNE)]);
  await s.until('Applied', { type: 'Applied' });
  await s.a.patch('ConfigMap', 'by-hand', s.id, { metadata: annotated('prune', 'disabled') });
  await s.source([kept]);
  await untilInventoryIs(s, 'kept');
  expect(s.a.writes(s.id).filter(({ verb }) => verb === 'delete')).toMatchObject([{ name: 'dropped' }]);
  expect(await s.event('PruneSkipped')).toContain('a Namespace needs outfitter.cluster.x-k8s.io/prune: enabled');
});

test('an enabled Namespace or CRD is deleted, unless something that stays would go with it', async ({ s }) => {
  const enabled = annotated('prune', 'enabled');
  const group = `${s.id}.example.com`;
  const crd = (kind) => {
    const definition: any = standInCrd(group, kind, ['v1']);
    return { ...definition, metadata: { ...definition.metadata, ...enabled } };
  };
  const staying = [
    configMap('inside', {}, { namespace: s.name('used') }),
    { apiVersion: `${group}/v1`, kind: 'Used', metadata: { name: 'instance' } },
  ];
  const containers = [namespace(s.name('used'), enabled), namespace(s.name('idle'), enabled), crd('Used'), crd('Idle')];
  await s.installed([...staying, ...containers], PRUNE);
  await s.source(staying);
  await s.until('Pruning', { type: 'Pruned', message: `the finalizers of Namespace ${s.name('idle')}` });
  await s.a.finalizeNamespace(s.name('idle'));
  await untilInventoryIs(s, 'inside', 'instance');
  const deletes = s.a.writes(s.id).filter(({ verb }) => verb === 'delete');
  expect(new Set(deletes.map(({ name }) => name))).toEqual(new Set([s.name('idle'), `idles.${group}`]));
  await s.event('PruneSkipped', `ConfigMap ${s.name('used')}/inside would go with it`);
});

test("someone else's object that has taken the name is not deleted", async ({ s }) => {
  await s.installed([kept, dropped], PRUNE);
  await s.restart('SIGKILL', async () => {
    const { labels } = (await s.live('ConfigMap', 'dropped')).metadata;
    await s.a.delete('ConfigMap', 'dropped', s.id);
    await s.a.apply(configMap('dropped', { owner: 'someone else' }, { labels }), s.id);
    await s.source([kept]);
  });
  await untilInventoryIs(s, 'kept');
  expect(await s.data('dropped')).toEqual({ owner: 'someone else' });
});

test('an object that takes the name between the read and the delete is not deleted', async ({ s, proxies }) => {
  const proxy = await proxies.http(s.a);
  await Promise.all([s.source([kept, dropped]), s.cluster('a', { access: proxy.access }), s.set(PRUNE)]);
  await s.until('Applied');
  proxy.intercept = async ({ method }) => {
    if (method !== 'DELETE') return;
    await s.a.delete('ConfigMap', 'dropped', s.id);
    await s.a.apply(configMap('dropped', { owner: 'someone else' }), s.id);
  };
  await s.source([kept]);
  await untilInventoryIs(s, 'kept');
  expect(await s.data('dropped')).toEqual({ owner: 'someone else' });
});

test('an object that was created just before a kill, with no UID in the inventory, does not leak', async ({
  s,
  proxies,
}) => {
  const proxy = await proxies.http(s.a);
  proxy.intercept = ({ method }) => method === 'PUT';
  await Promise.all([s.source([kept, dropped]), s.cluster('a', { access: proxy.access }), s.set(PRUNE)]);
  await expect.poll(() => s.uid('dropped')).toBeDefined();
  await s.restart('SIGKILL', async () => {
    proxy.intercept = undefined;
    await s.source([kept]);
  });
  await expect.poll(() => s.uid('dropped')).toBeUndefined();
});

test('a finalizer holds the earlier stages, so that an operator outlives its resources', async ({ s }) => {
  const thing = { apiVersion: `${s.id}.example.com/v1`, kind: 'Thing', metadata: { name: 'thing' } };
  const crd = standInCrd(`${s.id}.example.com`, 'Thing', ['v1']);
  const finalize = (finalizers) => s.a.patch(`${thing.apiVersion} Thing`, 'thing', s.id, { metadata: { finalizers } });
  await s.installed([crd, thing, daemonSet('operator')], PRUNE);
  await finalize(['example.com/operator']);
  await s.source([crd]);
  await s.until('Pruning', { type: 'Pruned', message: `Waiting for the finalizers of Thing ${s.id}/thing` });
  expect(s.deleted()).toEqual(['thing']);
  await finalize(null);
  await expect.poll(() => s.deleted()).toEqual(['thing', 'operator']);
});

test('an object that moves to another version of its kind is not deleted, and one of a retired version is', async ({
  s,
}) => {
  const group = `${s.id}.example.com`;
  const thing = (name, version) => ({ apiVersion: `${group}/${version}`, kind: 'Thing', metadata: { name } });
  const crd: any = standInCrd(group, 'Thing', ['v2', 'v1']);
  await s.installed([crd, thing('moves', 'v1'), thing('goes', 'v1')], PRUNE);
  crd.spec.versions[1].served = false;
  await s.source([crd, thing('moves', 'v2')]);
  await untilInventoryIs(s, `things.${group}`, 'moves');
  expect(s.deleted()).toEqual(['goes']);
});

test('a refused delete is a failure that names the object, and is tried again', async ({ s, proxies }) => {
  const proxy = await proxies.http(s.a);
  proxy.intercept = ({ method }, response) => method === 'DELETE' && response.writeHead(403).end();
  await Promise.all([s.source([kept, dropped]), s.cluster('a', { access: proxy.access }), s.set(PRUNE)]);
  await s.until('Applied');
  await s.source([kept]);
  await s.until('PruneFailed', { message: `ConfigMap ${s.id}/dropped cannot be deleted` });
  proxy.intercept = undefined;
  await untilInventoryIs(s, 'kept');
  expect(await s.uid('dropped')).toBeUndefined();
});

test.for([
  ['before prune was switched on', {}],
  ['under ApplyOnce', { strategy: 'ApplyOnce' }],
])('what left the source %s is never pruned', async ([, spec], { s }) => {
  await s.installed([kept, dropped], spec);
  await s.source([kept]);
  await s.barrier();
  await s.set(PRUNE);
  await untilInventoryIs(s, 'kept');
  expect(s.deleted()).toEqual([]);
});

test('a set that released a cluster has lost the right to prune', async ({ s }) => {
  await s.installed([kept, dropped], PRUNE);
  await s.label(null);
  await expect.poll(() => s.bindings()).toEqual([]);
  await s.source([kept]);
  await s.label('in');
  await s.until('Pruned', { type: 'Pruned' });
  expect([await inInventory(s), s.deleted()]).toEqual([['kept'], []]);
});

test('what ApplyOnce found there is not pruned after a switch to Reconcile', async ({ s }) => {
  await s.a.apply(dropped, s.id);
  const before = await s.installed([kept, dropped], { strategy: 'ApplyOnce' });
  await s.set(PRUNE);
  await s.untilUpdated(before);
  await s.source([kept]);
  await s.event('PruneSkipped', 'it was there before the set');
  expect(s.deleted()).toEqual([]);
});
