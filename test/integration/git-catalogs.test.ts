import { randomBytes } from 'node:crypto';
import { chmodSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { sha256 } from '../../src/api/json.js';
import { ownerReferenceTo } from '../../src/api/object.js';
import { folderOf } from '../support/command.js';
import { test } from '../support/fixtures.js';
import { HELM, SSHD } from '../support/programs.js';
import { LOGIN } from '../support/remotes.js';
import { mustRun } from '../support/run.js';
import { API, base64, condition, configMap, eventually, manifests } from '../support/scenario.js';

const ADDON = 'name: agent\ndescription: An agent\nvalues: {level: 1}\nversions: [{version: 1.0.0}]\n';
const settings = (release) => `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {release: "${release}", cluster: "{{cluster.name}}"}
`;
const FILES = {
  'README.md': { link: 'elsewhere' },
  'addons/docs/notes.yaml': 'not: [an add-on',
  'addons/agent/addon.yaml': ADDON,
  'addons/agent/templates/settings.yaml.hbs': settings('first'),
  'addons/agent/templates/nested/plain.yaml': manifests(configMap('plain')),
};
const release = (name) => ({ 'addons/agent/templates/settings.yaml.hbs': settings(name) });

async function catalog(s, remotes, git = {}, access = remotes.access) {
  const spec = {
    git: { url: remotes.gitUrl, path: 'addons', secretRef: await s.secretRef(access), ...git },
    interval: '1s',
  };
  await s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.name('catalog') }, spec });
  // Left behind, it would go on asking a port that may be someone else's by then.
  remotes.stops.unshift(() => s.delete('AddonCatalog', 'catalog'));
}

const useAgent = (s, spec = {}) =>
  s.set({
    prune: true,
    resources: [{ kind: 'Addon', name: 'agent', version: '1.x', catalog: s.name('catalog') }],
    ...spec,
  });

function catalogSays(s, reason, text = '') {
  return eventually(async () => {
    const found = await s.get('AddonCatalog', 'catalog');
    expect(condition(found)).toMatchObject({
      reason,
      message: expect.stringContaining(text),
      observedGeneration: found.metadata.generation,
    });
    return found.status;
  });
}

async function installed(s, remotes) {
  const commit = await remotes.push(FILES);
  await Promise.all([catalog(s, remotes), s.cluster(), useAgent(s)]);
  await s.until('Applied');
  return commit;
}

test('a pushed commit reaches the clusters, and status names it', async ({ s, remotes }) => {
  await s.cluster('b');
  const first = await installed(s, remotes);
  expect(await catalogSays(s, 'Fetched')).toMatchObject({
    commit: first,
    addons: [{ name: 'agent', versions: ['1.0.0'] }],
  });
  const commit = await remotes.push({ ...release('second'), 'addons/agent/templates/nested': null });
  for (const cluster of ['a', 'b']) {
    await expect.poll(() => s.data('settings', s[cluster])).toEqual({ release: 'second', cluster: s.name(cluster) });
    await expect.poll(() => s.live('ConfigMap', 'plain', s[cluster])).toBeUndefined();
  }
  expect((await catalogSays(s, 'Fetched')).commit).toBe(commit);
});

test.for([
  [
    'a broken commit',
    (_s, remotes) => remotes.push({ 'addons/agent/templates/nested/plain.yaml': 'a: 1\n b: [' }),
    'InvalidCatalog',
    'file templates/nested/plain.yaml, line',
  ],
  ['a dead server', (_s, remotes) => (remotes.down = true), 'FetchFailed', 'cannot be fetched: unable to access'],
  [
    'a wrong password',
    (s, remotes) => s.secretRef({ ...remotes.access, password: 'wrong-4712' }),
    'FetchFailed',
    'Authentication failed',
  ],
])(
  '%s leaves the last good commit in use, also across a restart',
  async ([, fault, reason, text]: any, { own, remotes }) => {
    const s = await own();
    const commit = await installed(s, remotes);
    await fault(s, remotes);
    await catalogSays(s, reason, text);
    await s.restart('SIGKILL', () => s.a.delete('ConfigMap', 'settings', s.id));
    await s.cluster('b');
    for (const server of [s.a, s.b])
      await expect.poll(() => s.data('settings', server)).toMatchObject({ release: 'first' });
    expect((await catalogSays(s, reason, `Commit ${commit.slice(0, 7)} stays in use`)).commit).toBe(commit);
    await s.until('Pruned', { type: 'Pruned' });
    expect(s.deleted()).toEqual([]);
    expect(await s.visibleText()).not.toMatch(/rd-4711|wrong-4712/);

    remotes.down = false;
    await s.secretRef(remotes.access);
    await remotes.push({ ...FILES, ...release('mended') });
    await expect.poll(() => s.data('settings')).toMatchObject({ release: 'mended' });
  },
);

test.for([
  [
    'a link to a file of the controller',
    { 'addons/agent/templates/token.yaml': { link: '/etc/passwd' } },
    'agent/templates/token.yaml is a symbolic link',
  ],
  ['a link in place of an add-on', { 'addons/other': { link: '/etc' } }, 'other is a symbolic link'],
  ['a link in place of the catalog', { addons: { link: '/etc' } }, 'addons is not a folder'],
  [
    'a path out of the add-on',
    { 'addons/agent/addon.yaml': ADDON.replace('1.0.0', '1.0.0, templates: ../../..') },
    'must name a folder beside addon.yaml',
  ],
  [
    'a chart on the disk',
    { 'addons/agent/addon.yaml': `${ADDON}chart: {repository: "file:///etc", name: a, namespace: a}` },
    'chart.repository',
  ],
  ['no add-ons', { 'addons/agent': null }, 'no folder in it has an addon.yaml'],
  ['no templates', { 'addons/agent/templates': null }, 'has no files in agent/templates/'],
  ['a misspelt file name', { 'addons/agent/templates/more.yaml.hsb': '' }, 'more.yaml.hsb'],
  ['a misspelt field', { 'addons/agent/addon.yaml': `${ADDON}valueSchema: {}` }, 'valueSchema'],
  ['a broken template', { 'addons/agent/templates/more.yaml.hbs': '\n{{#if}' }, 'more.yaml.hbs, line 2'],
  [
    'a broken schema',
    { 'addons/agent/addon.yaml': `${ADDON}valuesSchema: {type: thing}` },
    'Addon agent: valuesSchema',
  ],
])('a commit with %s is refused by name', async ([, change, text], { s, remotes }) => {
  await remotes.push(FILES);
  await remotes.push(change);
  await Promise.all([catalog(s, remotes), s.cluster(), useAgent(s)]);
  expect(await catalogSays(s, 'InvalidCatalog', text)).not.toHaveProperty('commit');
  await s.until('SourceUnreadable', { message: 'has no good commit yet' });
});

test('a ref may be a branch, a tag, a commit or its abbreviation', async ({ s, remotes }) => {
  const first = await remotes.push(FILES);
  await remotes.git('tag', '--annotate', '--message=One', 'v1');
  const second = await remotes.push(release('second'));
  await remotes.git('branch', 'stable/1');
  const third = await remotes.push(release('third'));
  for (const [ref, commit] of [
    ['v1', first],
    ['stable/1', second],
    [first, first],
    [second.slice(0, 8), second],
    [undefined, third],
  ]) {
    await catalog(s, remotes, { ref });
    expect((await catalogSays(s, 'Fetched')).commit).toBe(commit);
  }
  for (const ref of ['nothing', 'abcdef012']) {
    await catalog(s, remotes, { ref });
    await catalogSays(s, 'FetchFailed', `no branch, tag or commit is named ${ref}`);
  }
});

test.skipIf(!SSHD)('SSH works with a key, and refuses an unknown host or user', async ({ s, remotes }) => {
  const commit = await remotes.push(FILES);
  const { url, accessOf } = await remotes.sshd();
  for (const [access, text] of [
    [LOGIN, 'SSH needs a secretRef with the keys identity and known_hosts'],
    [accessOf('user', 'other'), 'Host key verification failed'],
    [accessOf('other', 'host'), 'Permission denied'],
  ]) {
    await catalog(s, remotes, { url }, access);
    await catalogSays(s, 'FetchFailed', text);
  }
  await catalog(s, remotes, { url }, accessOf('user', 'host'));
  expect((await catalogSays(s, 'Fetched')).commit).toBe(commit);
});

test('a missing CA, missing credentials and a Secret that has not opted in are each named', async ({ s, remotes }) => {
  await remotes.push(FILES);
  await catalog(s, remotes, {}, LOGIN);
  await catalogSays(s, 'FetchFailed', 'certificate');
  await catalog(s, remotes, {}, { 'ca.crt': remotes.ca });
  await catalogSays(s, 'FetchFailed', 'it needs a secretRef with a username and a password');
  await s.secret('access', remotes.access);
  await catalogSays(s, 'WrongSecretType', 'outfitter.cluster.x-k8s.io/values');
});

test('a large catalog is kept in parts, a larger one is refused, and at rest nothing is written', async ({
  own,
  remotes,
}) => {
  const s = await own({ flags: [`--ca-file=${join(remotes.folder, 'ca.crt')}`, '--max-source-bytes=4000000'] });
  const noise = (bytes) => ({ 'addons/agent/notes.txt': randomBytes(bytes) });
  const secrets = async () =>
    (await s.management.list('Secret', s.namespace)).filter(({ type }) => type.endsWith('/catalog'));
  await Promise.all([catalog(s, remotes, {}, LOGIN), s.cluster(), useAgent(s)]);
  for (const bytes of [2_000_000, 1_000_000]) {
    await catalogSays(s, 'Fetched', (await remotes.push({ ...FILES, ...noise(bytes) })).slice(0, 7));
  }
  expect(await secrets()).toHaveLength(2);
  await s.untilSet('Ready');
  await s.barrier();
  let writes;
  await s.restart('SIGTERM', () => (writes = s.management.writes(s.id)));
  const asked = remotes.requests.length;
  await expect.poll(() => remotes.requests.length).toBeGreaterThan(asked + 12);
  expect(s.management.writes(s.id)).toEqual(writes);
  await remotes.push(noise(5_000_000));
  await catalogSays(s, 'FetchFailed', '--max-source-bytes');
  await s.restart('SIGKILL');
  await s.cluster('b');
  await s.until('Applied', { cluster: 'b' });
});

test('a snapshot of format 1 is honoured', async ({ s, remotes }) => {
  remotes.down = true;
  await Promise.all([catalog(s, remotes), s.cluster(), useAgent(s)]);
  const files = [
    ['agent/addon.yaml', base64(ADDON)],
    ['agent/templates/a.yaml.hbs', base64(settings('stored'))],
  ];
  const packed = gzipSync(JSON.stringify({ format: 1, commit: 'abcdef0123', path: 'addons', files }));
  const name = `outfitter-catalog-${s.name('catalog')}-${sha256(s.name('catalog')).slice(0, 10)}`;
  await s.apply({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, ownerReferences: [ownerReferenceTo(await s.get('AddonCatalog', 'catalog'))] },
    type: 'outfitter.cluster.x-k8s.io/catalog',
    data: { 'catalog.json.gz': packed.toString('base64'), parts: '' },
  });
  await expect.poll(() => s.data('settings')).toMatchObject({ release: 'stored' });
  await catalogSays(s, 'FetchFailed', 'Commit abcdef0 stays in use');
});

test('an add-on may name fields that others fill in', async ({ s, remotes }) => {
  await installed(s, remotes);
  await remotes.push({
    ...release('second'),
    'addons/agent/addon.yaml': `${ADDON}ignoreFields: [{paths: [/data/cluster]}]`,
  });
  await expect.poll(() => s.data('settings')).toMatchObject({ release: 'second' });
  await s.a.patch('ConfigMap', 'settings', s.id, { data: { cluster: 'theirs', release: 'theirs' } });
  await expect.poll(() => s.data('settings')).toEqual({ cluster: 'theirs', release: 'second' });
});

test('a deleted catalog, or an add-on that leaves it, prunes nothing', async ({ s, remotes }) => {
  await installed(s, remotes);
  await remotes.push({ 'addons/agent/addon.yaml': ADDON.replace('1.0.0', '2.0.0') });
  await s.until('NoMatchingVersion');
  await s.delete('AddonCatalog', 'catalog');
  await s.until('SourceNotFound', { message: `AddonCatalog ${s.name('catalog')} does not exist` });
  expect(s.deleted()).toEqual([]);
});

test.skipIf(!HELM[4])(
  "an add-on may be a chart, with templated values, a schema and the user's overrides",
  async ({ s, remotes }) => {
    const dump =
      'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dump}\ndata: {values: {{ toJson .Values | quote }}}\n';
    const { repository } = await remotes.publish({ 'templates/dump.yaml': dump }, { into: 'private/charts' });
    const chart = JSON.stringify({ repository, name: 'app', namespace: s.id, secretRef: { name: s.name('access') } });
    await remotes.push({
      'addons/agent/addon.yaml': `${ADDON}chart: ${chart}\nvaluesSchema: {properties: {level: {type: integer}}}`,
      'addons/agent/values.yaml.hbs': 'cluster: {{cluster.name}}\nlog: {level: {{values.level}}, format: text}\n',
    });
    await Promise.all([
      catalog(s, remotes),
      s.cluster(),
      useAgent(s, { values: { chartValues: { agent: { log: { format: 'json' } } } } }),
    ]);
    await s.until('Applied');
    expect(JSON.parse((await s.data('dump')).values)).toEqual({
      cluster: s.name('a'),
      log: { level: 1, format: 'json' },
    });
    await s.writeBinding('own', { values: { level: 'high' } });
    await s.until('RenderFailed', { message: 'Addon agent: values.level must be integer' });
  },
);

test('catalogs on silent servers share four processes, and leave one for the rest', async ({
  own,
  remotes,
  proxies,
}) => {
  const s = await own();
  // Stand-ins for Git servers that accept a connection and never answer.
  const silent = await Promise.all([1, 2, 3].map(() => proxies.tcp(s.a, 'silent')));
  const open = () => silent.map((server) => server.open());
  const point = (name: string, url: string) =>
    s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.name(name) }, spec: { git: { url } } });
  for (let index = 0; index < 20; index++) await point(`silent${index}`, `${silent[0].access.url}/${index}.git`);
  await expect.poll(open).toEqual([2, 0, 0]);
  // It is last in line for the silent server when it is given its right address.
  await point('catalog', `${silent[0].access.url}/last.git`);
  await s.barrier();
  await remotes.push(FILES);
  await catalog(s, remotes);
  await catalogSays(s, 'Fetched');
  for (let index = 20; index < 60; index++)
    await point(`silent${index}`, `${silent[1 + (index % 2)].access.url}/a.git`);
  await s.barrier();
  await expect.poll(() => open().reduce((sum, more) => sum + more)).toBe(3);
  expect(silent.reduce((sum, { accepted }) => sum + accepted, 0)).toBe(3);
});

test('the wait for a process does not count against its time', async ({ own, remotes, proxies }) => {
  const s = await own({ flags: ['--max-fetch-ms=4000'] });
  await remotes.push(FILES);
  const silent = await Promise.all([1, 2, 3, 4, 5, 6].map(() => proxies.tcp(s.a, 'silent')));
  for (const [index, { access }] of silent.entries()) {
    const spec = { git: { url: `${access.url}/a.git` } };
    await s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.name(`silent${index}`) }, spec });
  }
  await catalog(s, remotes);
  const first = await eventually(async () => condition(await s.get('AddonCatalog', 'catalog')).reason);
  expect(first).toBe('Fetched');
});

test.for(['objectname', 'objecttype'])(
  'a timeout while Git looks up an %s is named, and is no verdict on the commit',
  async (field, { own, remotes }) => {
    const git = (await mustRun('sh', ['-c', 'command -v git'])).trim();
    // A stand-in for Git, which hangs in that step for as long as the file "slow" is there.
    const script = `#!/bin/sh\ncase "$*" in *${field}*) [ -e "\${0%/*}/slow" ] && sleep 60;; esac\nexec ${git} "$@"\n`;
    const bin = folderOf({ git: script, slow: '' });
    chmodSync(join(bin, 'git'), 0o755);
    const s = await own({ flags: ['--max-fetch-ms=3000'], env: { PATH: `${bin}:${process.env.PATH}` } });
    await remotes.push(FILES);
    await catalog(s, remotes);
    await catalogSays(s, 'FetchFailed', '--max-fetch-ms');
    rmSync(join(bin, 'slow'));
    await catalogSays(s, 'Fetched');
  },
);
