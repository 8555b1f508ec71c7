import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openCheckouts, readCheckouts } from '../../../src/commands/diff/offline/checkouts.js';
import { diffCheckouts } from '../../../src/commands/diff/offline/diff.js';
import { folderOf } from '../../support/command.js';

const API = 'outfitter.cluster.x-k8s.io/v1alpha1';
const map = (name, data = {}, more = {}) => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name, ...more },
  data,
});
const text = (...objects) => objects.map((object) => JSON.stringify(object, null, 1)).join('\n---\n');
const cluster = (name, tier) => ({
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'Cluster',
  metadata: { name, labels: { tier } },
});
const setOf = (name, spec) => ({
  apiVersion: API,
  kind: 'ClusterResourceSet',
  metadata: { name },
  spec: { strategy: 'Reconcile', clusterSelector: { matchLabels: { tier: 'a' } }, ...spec },
});
const set = (objects, spec = {}, name = 'web') => [
  map(name, { 'all.yaml': text(...objects) }),
  setOf(name, { resources: [{ kind: 'ConfigMap', name, template: true }], ...spec }),
];

/** A side is the objects of fleet/all.yaml, or all of its files. */
async function diff(before, after) {
  const filesOf = (root, side) =>
    Object.entries(Array.isArray(side) ? { 'fleet/all.yaml': text(...side) } : side).map(([path, content]) => [
      `${root}/${path}`,
      content,
    ]);
  const folder = folderOf(Object.fromEntries([...filesOf('old', before), ...filesOf('new', after)]));
  const [flags, ignore] = [{ filename: [join(folder, 'new/fleet')] }, () => undefined];
  const [base, head] = await openCheckouts(
    flags,
    await readCheckouts(flags, join(folder, 'old'), 'default', ignore),
    ignore,
    new AbortController().signal,
  );
  const options = {
    chooses: () => true,
    concurrency: 1,
    progress: ignore,
    note: ignore,
    showSecrets: false,
    clock: Date.now,
  };
  return diffCheckouts(base, head, { ...options, withSample: true });
}

const actionsOf = (sets) =>
  sets.flatMap(({ groups, problems, unreachable }) => [
    ...groups.flatMap(({ changes }) => changes.map(({ action, object }) => `${action} ${object.split(/[ /]/).at(-1)}`)),
    ...[...problems, ...unreachable].map(({ reason }) => reason),
  ]);

const [A, B] = [map('a'), map('b')];
const KEPT = map('kept', {}, { annotations: { 'outfitter.cluster.x-k8s.io/prune': 'disabled' } });
const NAMESPACE = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'apps' } };
const DELETE = { deletionPolicy: 'Delete' };
const ABSENT = { valuesFrom: [{ kind: 'Secret', name: 'absent' }] };
const OTHER = set([map('other')], {}, 'other');

test.for([
  ['no change', set([A]), set([A]), []],
  ['an edit and a new object', set([A]), set([map('a', { x: '1' }), B]), ['update a', 'create b']],
  ['a dropped object', set([A, B]), set([A]), ['keep b']],
  ['a prune', set([A, B, KEPT]), set([A], { prune: true }), ['delete b', 'keep kept']],
  ['a removed set', [...set([A]), ...OTHER], OTHER, ['keep a']],
  ['a removed set with Delete', [...set([A, NAMESPACE], DELETE), ...OTHER], OTHER, ['delete a', 'keep apps']],
  ['the last set, whose folder is removed', set([A], DELETE), { 'README.md': '' }, ['delete a']],
  ['a renamed set', set([A], DELETE), set([A], DELETE, 'new'), ['keep a']],
  [
    'a relabelled Cluster',
    [...set([A], DELETE), cluster('east', 'a')],
    [...set([A], DELETE), cluster('east', 'b')],
    ['delete a'],
  ],
  ['a removed Cluster', [...set([A], DELETE), cluster('east', 'a')], set([A], DELETE), []],
  ['an unchanged set whose Secret is elsewhere', set([A], ABSENT), set([A], ABSENT), []],
  ['a changed set whose Secret is elsewhere', set([A], ABSENT), set([B], ABSENT), ['NotCompared']],
  [
    'an object that moves to another set',
    [...set([A, B], { prune: true }), ...OTHER],
    [...set([A], { prune: true }), ...set([map('other'), map('b', { x: '1' })], {}, 'other')],
    ['update b', 'keep b'],
  ],
  [
    'a second set that wants other content',
    set([A]),
    [...set([A]), ...set([map('a', { x: '1' })], {}, 'other')],
    ['Conflict'],
  ],
  ['a broken template', set([A]), set([map('a', { x: '{{cluster.nme}}' })]), ['RenderFailed']],
  ['a mended template', set([map('a', { x: '{{cluster.nme}}' })]), set([A]), ['create a']],
])('offline, %s', async ([, before, after, expected]) => {
  expect(actionsOf(await diff(before, after))).toEqual(expected);
});

test('offline, a prune that would wait for an approval is shown as held', async () => {
  const spec = { prune: true, deletionGuard: { maxObjects: 0 } };
  expect(await diff(set([A, B], spec), set([A], spec))).toMatchObject([
    { groups: [{ changes: [{ action: 'delete', held: true }] }] },
  ]);
});

test('a catalog and a Directory are each read from their own checkout, though -f names neither', async () => {
  const git = { url: 'https://127.0.0.1:1/fleet.git', ref: 'main', path: 'addons' };
  const resources = [
    { kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' },
    { kind: 'Directory', name: 'apps', path: 'apps', sourceRef: { kind: 'GitRepository', name: 'repo' } },
  ];
  const side = (level) => ({
    'fleet/all.yaml': text(
      { apiVersion: API, kind: 'AddonCatalog', metadata: { name: 'platform' }, spec: { git } },
      setOf('web', { resources }),
    ),
    'addons/agent/addon.yaml': 'name: agent\ndescription: An agent\nversions: [{version: 1.0.0}]',
    'addons/agent/templates/a.yaml': text(map('a', { level })),
    'apps/b.yaml': text(map('b', { level })),
  });
  expect(actionsOf(await diff(side('1'), side('2')))).toEqual(['update a', 'update b']);
  const emptied = Object.fromEntries(Object.entries(side('1')).filter(([path]) => !path.startsWith('apps')));
  expect((await diff(side('1'), emptied))[0]?.problems).toMatchObject([
    { message: expect.stringContaining('Directory apps') },
  ]);
});

test('a changed secret shows as a change, and neither value shows in any form', async () => {
  const secret = (password) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'cloud', labels: { 'outfitter.cluster.x-k8s.io/values': 'true' } },
    stringData: { password },
  });
  const objects = [map('a', { plain: '{{values.password}}', coded: '{{b64enc values.password}}', open: 'public' })];
  const spec = { valuesFrom: [{ kind: 'Secret', name: 'cloud' }] };
  const old = [secret('old-hunter2'), ...set(objects, spec)];
  for (const after of [[secret('new-hunter2'), ...set(objects, spec)], set([map('a', { open: 'public' })])]) {
    const sets = await diff(old, after);
    expect(actionsOf(sets)).toEqual(['update a']);
    expect(JSON.stringify(sets)).not.toMatch(new RegExp(`hunter2|${btoa('old-hunter2')}|${btoa('new-hunter2')}`));
  }
});
