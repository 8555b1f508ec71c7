import { expect } from 'vitest';
import { DEFAULT_TIMINGS } from '../../../src/runtime/timings.js';
import { test } from '../../support/fixtures.js';
import { annotated, condition, configMap, daemonSet, namespace } from '../../support/scenario.js';

const TIDY = { prune: true, deletionPolicy: 'Delete' };
const SECOND = { set: 'second' };

/** A second set, with a source of its own. */
async function second(s, content, spec = {}) {
  await s.source(content, 'second');
  await s.set({ resources: [s.ref('second')], ...spec }, 'second');
}

const managers = async (s, name) =>
  (await s.live('ConfigMap', name)).metadata.managedFields.map(({ manager }) => manager);
const managerOf = (s, set) => `outfitter/${s.namespace}/${s.name(set)}`;

test("another controller's label on our Namespace stays when the source changes", async ({ s }) => {
  const space = (version) => [namespace(s.name('space'), { labels: { version } })];
  const before = await s.installed(space('1'));
  await s.a.patch('Namespace', s.name('space'), undefined, { metadata: { labels: { theirs: 'kept' } } });
  await s.source(space('2'));
  await s.untilUpdated(before);
  expect((await s.a.get('Namespace', s.name('space'))).metadata.labels).toMatchObject({ version: '2', theirs: 'kept' });
});

test.for([
  ['the new one first', TIDY, false],
  ['the old one deleted first', TIDY, true],
  ['under Orphan', {}, true],
  ['under ApplyOnce', { strategy: 'ApplyOnce', deletionPolicy: 'Delete' }, false],
])('renaming a set keeps the UIDs: %s', async ([, spec, oldFirst], { s: usual, own }) => {
  // The grace before a delete is what saves the objects of a Delete set that goes first, so that case has the default.
  const { pruneGraceMs } = DEFAULT_TIMINGS;
  const s = oldFirst && spec === TIDY ? await own({ timings: { pruneGraceMs } }) : usual;
  await s.installed([configMap('addon'), daemonSet('cni')], spec);
  const uids = () => Promise.all([s.uid('addon'), s.uid('cni', 'DaemonSet')]);
  const before = await uids();
  if (oldFirst) await s.delete('ClusterResourceSet', 'set');
  await s.set(spec, 'second');
  await s.remove();
  await s.until('Applied', SECOND);
  expect([await uids(), s.deleted()]).toEqual([before, []]);
});

test('a renamed set owns the objects in full: it removes their old fields, and prunes them', async ({ s }) => {
  await s.installed([configMap('addon', { old: '1' }), configMap('dropped')], TIDY);
  await s.set(TIDY, 'second');
  await s.remove();
  await s.source([configMap('addon', { new: '2' })]);
  await expect.poll(() => s.deleted()).toEqual(['dropped']);
  expect([await s.data('addon'), await managers(s, 'addon')]).toEqual([{ new: '2' }, [managerOf(s, 'second')]]);
});

test('a set that takes over from one that released its objects replaces its containers, and does not add to them', async ({
  s,
}) => {
  await s.installed([daemonSet('cni'), configMap('addon', { key: 'value' })]);
  await s.remove();
  expect([await s.data('addon'), await managers(s, 'addon')]).toEqual([{ key: 'value' }, ['outfitter/released']]);
  const other = daemonSet('cni');
  other.spec.template.spec.containers = [{ name: 'other', image: 'other:1' }];
  await second(s, [other]);
  await s.until('Applied', SECOND);
  const { metadata, spec } = await s.live('DaemonSet', 'cni');
  expect([metadata.generation, spec.template.spec.containers]).toMatchObject([2, [{ name: 'other' }]]);
});

test('a set that vanished without releasing its objects holds no claim', async ({ s }) => {
  await s.installed([configMap('addon', { old: '1' })]);
  await second(s, [configMap('addon', { new: '2' })]);
  await s.until('Conflict', SECOND);
  await s.restart('SIGKILL', async () => {
    await s.patch('ClusterResourceSet', 'set', { metadata: { finalizers: null } });
    await s.delete('ClusterResourceSet', 'set');
  });
  await s.until('Applied', SECOND);
  expect(await s.data('addon')).toEqual({ new: '2' });
});

test('a Namespace that two sets render stays when one drops it, and goes with the last', async ({ s }) => {
  const space = (labels) => namespace(s.name('space'), { labels, ...annotated('prune', 'enabled') });
  const live = async () => (await s.a.get('Namespace', s.name('space'))).metadata;
  await s.installed([space({ first: 'yes', team: 'first' }), configMap('one')], TIDY);
  await second(s, [space({ second: 'yes', team: 'second' })], TIDY);
  await s.until('Applied', SECOND);
  await s.barrier();
  expect((await live()).labels).toMatchObject({ first: 'yes', second: 'yes', team: 'second' });
  expect((await s.events()).filter(({ reason }) => reason === 'DriftRepaired')).toEqual([]);
  await s.source([configMap('one')]);
  await s.event('PruneSkipped', `ClusterResourceSet ${s.namespace}/${s.name('second')} wants it`);
  expect((await live()).deletionTimestamp).toBeUndefined();
  await s.delete('ClusterResourceSet', 'second');
  await expect.poll(async () => (await live()).deletionTimestamp).toBeDefined();
  await s.a.finalizeNamespace(s.name('space'));
  await s.event('Uninstalled');
});

test('sets that want the same content share it, upgrade it together, and the last one deletes it', async ({ s }) => {
  const before = await s.installed([configMap('addon', { old: '1' })], TIDY);
  await s.set(TIDY, 'second');
  await s.until('Applied', SECOND);
  await s.source([configMap('addon', { new: '2' })]);
  await Promise.all([s.untilUpdated(before), s.untilUpdated(before, SECOND)]);
  expect(await s.data('addon')).toEqual({ new: '2' });
  await s.a.delete('ConfigMap', 'addon', s.id);
  await expect.poll(() => s.data('addon')).toEqual({ new: '2' });
  await s.remove();
  expect(s.deleted()).toEqual([]);
  await s.remove('second');
  expect(s.deleted()).toEqual(['addon']);
});

test('a set that wants other content gets a Conflict, applies the rest, and takes over when the owner drops the object', async ({
  s,
}) => {
  await s.installed([configMap('addon', { owner: 'first' }), configMap('one')], TIDY);
  const uid = await s.uid('addon');
  await second(s, [configMap('addon', { other: 'second' }), configMap('rest')], TIDY);
  await s.until('Conflict', {
    ...SECOND,
    message: `ConfigMap ${s.id}/addon (ConfigMap ${s.name('second')}, key all.yaml, line 1) belongs to ClusterResourceSet ${s.namespace}/${s.name('set')}`,
  });
  expect(await s.uid('rest')).toBeDefined();
  const writes = s.a.writes(s.id);
  await s.restart();
  await s.barrier();
  expect(s.a.writes(s.id)).toEqual(writes);
  await s.source([configMap('one')]);
  await s.until('Applied', SECOND);
  await s.event('PruneSkipped');
  expect([await s.data('addon'), await s.uid('addon')]).toEqual([{ other: 'second' }, uid]);
});

test('when the owner alone changes a shared object, the other set gets the Conflict and does not undo it', async ({
  s,
}) => {
  await s.installed([configMap('addon', { version: '1' })]);
  await second(s, [configMap('addon', { version: '1' })]);
  await s.until('Applied', SECOND);
  await s.source([configMap('addon', { version: '2' })]);
  await s.until('Conflict', SECOND);
  await s.barrier();
  expect(await s.data('addon')).toEqual({ version: '2' });
  expect((await s.events()).filter(({ reason }) => reason === 'DriftRepaired')).toEqual([]);
});

test('of sets that reach a cluster together with different content, exactly one owns the object', async ({ s }) => {
  const sets = ['p', 'q', 'r', 's', 't'];
  for (const set of sets) {
    await s.source([configMap('addon', { set })], set);
    await s.set({ resources: [s.ref(set)] }, set);
  }
  await s.cluster();
  const reasons = () => Promise.all(sets.map(async (set) => condition((await s.bindings({ set }))[0])?.reason));
  await expect.poll(async () => (await reasons()).filter((reason) => reason === 'Conflict')).toHaveLength(4);
  await s.until('Applied', { set: (await s.data('addon')).set });
  expect(s.a.writes(`${s.id}/configmaps/addon`)).toHaveLength(1);
});

test('an object that another set wants but has yet to write is not pruned', async ({ s }) => {
  await s.installed([configMap('one'), configMap('moves'), configMap('dropped')], TIDY);
  const uid = await s.uid('moves');
  await second(s, [configMap('moves')], { suspend: true });
  await s.source([configMap('one')]);
  await s.until('PruneHeld', { type: 'Pruned', message: `ConfigMap ${s.id}/moves waits to be taken over` });
  await s.patch('ClusterResourceSet', 'second', { spec: { suspend: false } });
  await s.until('Pruned', { type: 'Pruned' });
  expect([await s.uid('moves'), s.deleted()]).toEqual([uid, ['dropped']]);
});

test('a set that cannot be rendered holds the pruning of the others on its cluster', async ({ s }) => {
  await s.installed([configMap('one'), configMap('moves')], TIDY);
  await second(s, 'kind: [');
  await s.source([configMap('one')]);
  await s.until('PruneHeld', { type: 'Pruned', message: `${s.name('second')} has RenderFailed` });
  await s.until('Applied');
  await s.source([configMap('moves')], 'second');
  await s.until('Pruned', { type: 'Pruned' });
  expect(s.deleted()).toEqual([]);
});

test("a set of another controller's namespace keeps its objects", async ({ s, own }) => {
  const other = await own();
  await s.installed([configMap('one'), configMap('shared')], TIDY);
  await other.installed([configMap('shared')], { targetNamespace: s.id });
  await s.source([configMap('one')]);
  await s.event('PruneSkipped', `ClusterResourceSet ${other.namespace}/${other.name('set')} wants it`);
  expect(s.deleted()).toEqual([]);
});
