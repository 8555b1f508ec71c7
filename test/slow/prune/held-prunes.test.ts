import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { configMap, daemonSet, manifests } from '../../support/scenario.js';

const PRUNE = { prune: true };
const HELD = { type: 'Pruned' };
const some = (...names) => names.map((name) => configMap(name));
const twoSources = (s, second = 'second') => ({ ...PRUNE, resources: [s.ref(), s.ref(second)] });

async function withSecondSource(s) {
  await s.source([daemonSet('cni')], 'second');
  return s.installed(some('other'), twoSources(s));
}

test.for([
  ['has no keys', (s) => s.source({}, 'second')],
  ['has only a comment', (s) => s.source('# generated\r\n---\r\n', 'second')],
  ['is an empty List', (s) => s.source('{"apiVersion": "v1", "kind": "List", "items": []}', 'second')],
  ['is replaced by an empty one of another name', (s) => s.source('', 'next').then(() => s.set(twoSources(s, 'next')))],
])('a prune is held when one of two sources %s, and undoing that deletes nothing', async ([, empty]: any, { s }) => {
  await withSecondSource(s);
  await empty(s);
  await s.until('WaitingForApproval', { ...HELD, message: 'has become empty' });
  expect(await untilHeld(s, `1 of 2 objects: DaemonSet ${s.id}/cni`)).toMatchObject({ action: 'Prune' });
  await s.source([daemonSet('cni')], 'second');
  await s.set(twoSources(s));
  expect([(await s.untilSet('Ready')).status.approvals, s.deleted()]).toEqual([undefined, []]);
});

test('a held prune outlasts a restart, holds no update or repair, and one approval serves the fleet once', async ({
  s,
}) => {
  await s.cluster('b');
  await withSecondSource(s);
  await s.until('Applied', { cluster: 'b' });
  const cwd = folderOf({ 'source.yaml': manifests(configMap(s.name('second'))) });
  expect((await commandIn(s, ['diff', '-f', '.'], { cwd })).stdout).toContain(
    'The prune would wait for approval. On 2 clusters',
  );
  await s.source('', 'second');
  const held = await untilHeld(s, 'on 2 clusters');
  await s.restart('SIGKILL', () => s.a.delete('ConfigMap', 'other', s.id));
  await expect.poll(() => s.uid('other')).toBeDefined();
  await s.source([configMap('other', { version: '2' })]);
  await expect.poll(() => s.data('other', s.b)).toEqual({ version: '2' });
  await s.idle();
  expect([await untilHeld(s, 'on 2 clusters'), s.deleted()]).toEqual([held, []]);

  expect(await commandIn(s, ['approve', s.name('set')])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('DaemonSet'),
  });
  await expect
    .poll(() => Promise.all([s.live('DaemonSet', 'cni'), s.live('DaemonSet', 'cni', s.b)]))
    .toEqual([undefined, undefined]);
  await s.untilSet('Ready');

  // A source that stays empty holds no later prune, and one that is emptied again does.
  await s.source(some('another'));
  await expect.poll(() => s.deleted()).toEqual(['cni', 'other']);
  await s.source([daemonSet('cni')], 'second');
  await expect.poll(() => s.uid('cni', 'DaemonSet')).toBeDefined();
  await s.source('', 'second');
  expect((await untilHeld(s)).id).not.toBe(held.id);
});

const SWITCHED = `${manifests(configMap('other'))}{{#if values.token}}\n---\n${manifests(daemonSet('cni'))}{{/if}}\n`;
const values = (s, texts) => s.secret('values', texts, { labels: { 'outfitter.cluster.x-k8s.io/values': 'true' } });
const switched = (s) => ({
  ...PRUNE,
  resources: [s.ref('source', { template: true })],
  valuesFrom: [{ kind: 'Secret', name: s.name('values'), optional: true }],
});

test.for([
  ['loses its keys', (s) => values(s, {})],
  ['has only empty values', (s) => values(s, { token: '' })],
  ['is optional and deleted', (s) => s.delete('Secret', 'values')],
])('a prune is held when a values Secret that an #if reads %s', async ([, empty]: any, { s }) => {
  await values(s, { token: 'abcdef' });
  await s.installed(SWITCHED, switched(s));
  await empty(s);
  await untilHeld(s, `valuesFrom Secret ${s.name('values')} has become empty`);
  expect(s.deleted()).toEqual([]);
});

test('removing one value, or an entry of the set, is meant', async ({ s }) => {
  await Promise.all([values(s, { token: 'abcdef', region: 'east' }), s.source(some('extra'), 'second')]);
  await s.installed(SWITCHED, { ...switched(s), resources: [...switched(s).resources, s.ref('second')] });
  await Promise.all([values(s, { region: 'east' }), s.set(switched(s))]);
  await expect.poll(() => s.deleted()).toEqual(['cni', 'extra']);
});

test('maxObjects holds a large prune and not a small one, and changes no revision', async ({ s }) => {
  const { status } = await s.installed(some('a', 'b', 'c', 'd'), PRUNE);
  await s.set({ ...PRUNE, deletionGuard: { maxObjects: '50%' } });
  expect((await s.untilSet('Ready')).status.revision).toBe(status.appliedRevision);
  await s.source(some('a', 'b'));
  await expect.poll(() => s.deleted().sort()).toEqual(['c', 'd']);
  await s.until('Pruned', HELD);
  // What the same change adds does not dilute it.
  await s.source(some('w', 'x', 'y', 'z'));
  const { id } = await untilHeld(s, '2 of 2 objects');
  await s.until('Applied');
  await approval(s, id);
  await expect.poll(() => s.deleted().sort()).toEqual(['a', 'b', 'c', 'd']);
});
