import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { ownerReferenceTo } from '../../../src/api/object.js';
import { sha256 } from '../../../src/lib/json.js';
import { ADDON, catalog, catalogSays, FILES, release, settings, useAgent } from '../../support/catalogs.js';
import { test } from '../../support/fixtures.js';
import { HELM, SSHD } from '../../support/programs.js';
import { LOGIN, TOKEN } from '../../support/remotes.js';
import { base64 } from '../../support/scenario.js';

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
  async ([, fault, reason, text]: any, { s, remotes }) => {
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
  await catalog(s, remotes, { url }, { ...accessOf('locked', 'host'), password: 'wrong-4712' });
  await catalogSays(s, 'FetchFailed');
  await catalog(s, remotes, { url }, { ...accessOf('locked', 'host'), password: LOGIN.password });
  await catalogSays(s, 'Fetched');
});

test.for([
  ['a bearerToken', (url) => url, { bearerToken: TOKEN }],
  ["a URL with a user name that is not the Secret's", (url) => url.replace('//', '//someone@'), LOGIN],
])('a catalog is fetched with %s', async ([, urlOf, access]: any, { s, remotes }) => {
  const commit = await remotes.push(FILES);
  await catalog(s, remotes, { url: urlOf(remotes.gitUrl) }, { ...access, 'ca.crt': remotes.ca });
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
