import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { GREETING } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import {
  environments,
  inTier,
  MANUAL,
  SHOWS_VERSION,
  untilVersions,
  valuesOf,
  versions,
} from '../../support/environments.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { staged } from '../../support/rollouts.js';
import { configMap, deployment, eventually, manifests } from '../../support/scenario.js';

const B = { cluster: 'b' };
const dev = (version) => inTier('canary', { values: { version } });
const production = (version) => inTier('production', { values: { version } });
const CLOSED = { schedule: `0 0 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`, duration: '1h' };

test('later wins, with types, and `values` says where each came from and hides secrets', async ({ s, remotes }) => {
  await remotes.push({ 'values/all.yaml': 'file: 2\nlayer: 2\nlater: 2\nown: 2\nbinding: 2\ngone: 2' });
  await s.catalog(remotes);
  await s.apply(configMap(s.name('own'), { own: '5', binding: '5' }));
  await s.secretRef({ password: 'hunter-4711' }, 'login');
  await s.writeBinding('binding', { values: { binding: [6] } });
  const layer = (name, values) => ({ name, clusterSelector: { matchLabels: { [s.id]: 'in' } }, values });
  await s.installed(SHOWS_VERSION.replace('values.version', 'values'), {
    resources: [s.ref('source', { template: true })],
    values: { set: true, file: 1 },
    valueFiles: [{ sourceRef: { kind: 'AddonCatalog', name: 'platform' }, path: 'values/all.yaml' }],
    layers: [
      layer('first', { layer: 3, later: 3, gone: null }),
      inTier('canary', { values: { set: 0 } }),
      layer('second', { later: 4.5, own: 4 }),
    ],
    valuesFrom: [
      { kind: 'ConfigMap', name: s.name('own') },
      { kind: 'Secret', name: s.name('login') },
    ],
  });
  expect(JSON.parse((await s.data('addon')).version)).toEqual({
    set: true,
    file: 2,
    layer: 3,
    later: 4.5,
    own: '5',
    binding: [6],
    password: 'hunter-4711',
  });
  expect((await s.bindings())[0].status.selection).toEqual({
    layers: ['first', 'second'],
    valueFiles: ['values/all.yaml'],
  });
  expect((await valuesOf(s, 'a')).map(({ path, value, from }) => [path, value, from])).toEqual([
    ['binding', [6], "the binding's values"],
    ['file', 2, 'valueFiles values/all.yaml'],
    ['gone', null, 'layer first'],
    ['later', 4.5, 'layer second'],
    ['layer', 3, 'layer first'],
    ['own', '5', `valuesFrom ConfigMap ${s.name('own')}`],
    ['password', '[hidden]', `valuesFrom Secret ${s.name('login')}`],
    ['set', true, "the set's values"],
  ]);
  await s.management.delete('AddonCatalog', 'platform', s.namespace);
});

test('a wave with no change needs no approval, window or soak, and a wave with one needs them', async ({ s }) => {
  const waves = (soak, windows) => [
    { name: 'none', clusterSelector: { matchLabels: { tier: 'none' } }, optional: true, approval: 'Manual' },
    inTier('canary', { soak }),
    { name: 'production', approval: 'Manual', windows },
  ];
  const r = await environments(s, {}, { waves: waves('0s', [CLOSED]) });
  const writes = r.writesToB();
  await r.apply({ layers: [dev(2)] });
  const { revision } = await r.phase('Complete', { not: r.first });
  await s.untilSet('Ready');
  expect([await versions(s), r.writesToB()]).toEqual([['2', '1'], writes]);

  await r.apply({ layers: [dev(2), production(2)], rollout: { waves: waves('1h', undefined) } });
  const held = await untilHeld(s, 'It changes layer production');
  expect((await r.phase('WaitingForApproval')).waves).toMatchObject([{}, { unchanged: 1 }, { approved: false }]);
  expect((await s.until('Applied')).status.appliedRevision).toBe(revision);
  expect(await valuesOf(s, 'b')).toMatchObject([{ value: 1 }]);
  expect(await valuesOf(s, 'b', '--latest')).toMatchObject([
    { value: 2, from: 'layer production', overrode: [{ value: 1 }] },
  ]);
  await s.restart('SIGKILL');
  await approval(s, held.id);
  await untilVersions(s, '2', '2');
  await r.phase('Complete');

  // Tidying up after a promotion changes no cluster.
  await r.apply({ values: { version: 2 }, rollout: { waves: waves('1h', [CLOSED]) } });
  await s.untilSet('Ready');
});

test("a change to production's layer does not carry past the canary a version that has failed there", async ({ s }) => {
  const content = `${SHOWS_VERSION}{{#if (eq values.version 2)}}\n---\n${manifests(deployment('agent'))}{{/if}}`;
  const r = await environments(s, { healthTimeout: '1s' }, { waves: [inTier('canary')] }, content);
  await r.apply({ values: { version: 2 } });
  const { revision } = await r.phase('Halted');
  await r.apply({ values: { version: 2 }, layers: [inTier('production', { values: { other: 1 } })] });
  await r.phase('Halted', { not: revision });
  expect(await versions(s)).toEqual(['2', '1']);
});

test('a cluster that is relabelled into a Manual wave does not get a layer that awaits approval', async ({ s }) => {
  const r = await environments(s);
  await s.management.createNamespace(s.id);
  await s.cluster('other', { access: s.management.info.controllerAccess, labels: { tier: 'canary' } });
  await s.untilSet('Ready');
  await r.apply({ layers: [dev(2), production(3)] });
  const { id } = await untilHeld(s);
  await s.patch('Cluster', 'a', { metadata: { labels: { tier: null } } });
  await s.until('WaitingForApproval', { message: 'Its labels now choose other layers' });
  expect(await versions(s)).toEqual(['2', '1']);
  await approval(s, id);
  await untilVersions(s, '3', '3');
  await r.phase('Complete');
});

test('a mistyped entry fails the clusters of its layer, and no others', async ({ s }) => {
  const r = await environments(s);
  await r.apply({
    rollout: undefined,
    values: { version: 2 },
    layers: [inTier('production', { entries: { typo: { version: '1' } } })],
  });
  await s.until('InvalidLayer', { ...B, message: 'Layer production: entries.typo' });
  await s.untilSet('InvalidLayer');
  await untilVersions(s, '2', '1');
});

test('a value file that is broken, removed or emptied by a commit prunes nothing unasked', async ({ s, remotes }) => {
  const content = `${SHOWS_VERSION}{{#if values.extra}}\n---\n${manifests(configMap('extra'))}{{/if}}`;
  const sourceRef = { kind: 'AddonCatalog', name: 'platform' };
  const spec = (optional) => ({
    resources: [s.ref('source', { template: true })],
    prune: true,
    values: { version: 0 },
    valueFiles: [{ sourceRef, path: 'values/{{cluster.name}}.yaml', optional }],
  });
  const file = `values/${s.name('a')}.yaml`;
  const GOOD = { [file]: 'version: 1\nextra: true', 'values/other.yaml': '' };
  await remotes.push(GOOD);
  await s.catalog(remotes);
  const first = await s.installed(content, spec(false));

  await remotes.push({ [file]: '# Only a comment is new\r\nextra: true\r\nversion: 1\r\n' });
  await remotes.push({ [file]: 'version: 2\n extra: true' });
  await s.event('RenderFailed', `${file}, line 1: invalid YAML`);
  expect((await s.until('Applied')).status.appliedRevision).toBe(first.status.appliedRevision);

  await remotes.push({ [file]: null });
  await s.until('SourceNotFound', { message: `${file} does not exist` });
  expect(await s.data('addon')).toEqual({ version: '1' });

  for (const change of [() => s.set(spec(true)), () => remotes.push({ [file]: '# version: 1\n' })]) {
    await change();
    await untilHeld(s, 'valueFiles values/{{cluster.name}}.yaml has become empty');
    await remotes.push(GOOD);
    await s.untilSet('Ready');
  }
  expect(s.deleted()).toEqual([]);

  await remotes.push({ [file]: 'version: 1' });
  await expect.poll(() => s.deleted()).toEqual(['extra']);
  await s.management.delete('AddonCatalog', 'platform', s.namespace);
});

test.skipIf(!HELM[4])(
  'layers choose a version and a path; the commands show them, and a relabelled cluster moves with its repositories down',
  async ({ s, remotes }) => {
    const chartAt = (version) => remotes.publish({ ...GREETING, 'values.yaml': `greeting: v${version}` }, { version });
    const chart = { ...(await chartAt('1.0.0')), secretRef: await s.secretRef(remotes.access) };
    for (const version of ['2.0.0', '3.0.0']) await chartAt(version);
    const folder = (version) => manifests(configMap('addon', { version }));
    await remotes.push({ 'base/all.yaml': folder('base'), 'dev/all.yaml': folder('dev') });
    await s.catalog(remotes);
    const resources = [
      { kind: 'HelmChart', name: 'app', chart },
      { kind: 'Directory', name: 'apps', sourceRef: { kind: 'AddonCatalog', name: 'platform' }, path: 'base' },
    ];
    const layers = [inTier('canary', { entries: { app: { version: '2.0.0' }, apps: { path: 'dev' } } })];
    await staged(s, { content: null, rollout: MANUAL, spec: { resources, layers } });
    const greetings = () => Promise.all([s.a, s.b].map(async (server) => (await s.data('settings', server)).greeting));
    expect([await greetings(), await versions(s)]).toEqual([
      ['v2.0.0', 'v1.0.0'],
      ['dev', 'base'],
    ]);

    const { apiVersion, kind, metadata } = await s.get('Cluster', 'a');
    const relabelled = {
      apiVersion,
      kind,
      metadata: { name: metadata.name, labels: { ...metadata.labels, tier: 'other' } },
    };
    const [status, outdated, diff] = await Promise.all([
      commandIn(s, ['status', s.name('set')]),
      commandIn(s, ['outdated', '-o', 'json']),
      commandIn(s, ['diff', '-f', '-'], { input: manifests(relabelled), env: { COLUMNS: '300' } }),
    ]);
    expect(status.stdout).toMatch(/canary +1 +app 2\.0\.0, apps dev/);
    expect(JSON.parse(outdated.stdout).entries).toMatchObject([
      { wanted: '1.0.0', clusters: [s.name('b')], beyondRange: '3.0.0' },
      { wanted: '2.0.0', layers: ['canary'], clusters: [s.name('a')], beyondRange: '3.0.0' },
    ]);
    expect(diff.stdout.split('\n')[0]).toBe(
      `Set ${s.name('set')} on ${s.name('a')}: loses the layer canary; HelmChart app is downgraded from 2.0.0 to 1.0.0`,
    );

    remotes.down = true;
    await s.restart('SIGKILL', () => s.patch('Cluster', 'b', { metadata: { labels: { tier: 'canary' } } }));
    await untilVersions(s, 'dev', 'dev');
    await expect.poll(greetings).toEqual(['v2.0.0', 'v2.0.0']);
    await s.management.delete('AddonCatalog', 'platform', s.namespace);
  },
);

test('diff says that a changed ConfigMap of valuesFrom passes the waves', async ({ s }) => {
  await s.apply(configMap(s.name('shared'), { version: '3' }));
  await environments(s, { valuesFrom: [{ kind: 'ConfigMap', name: s.name('shared') }] });
  const input = manifests(configMap(s.name('shared'), { version: '0' }));
  const { stdout } = await commandIn(s, ['diff', '-f', '-'], { input, env: { COLUMNS: '300' } });
  expect(stdout).toContain('its change reaches 2 clusters at once, with no waves or approvals');
});

test('a relabelled cluster still waits for its wave after the stored rollout and revisions are lost', async ({
  own,
}) => {
  const s = await own();
  const r = await environments(s);
  await s.management.createNamespace(s.id);
  await s.cluster('other', { access: s.management.info.controllerAccess, labels: { tier: 'canary' } });
  await s.untilSet('Ready');
  await r.apply({ layers: [dev(2), production(3)] });
  const before = await untilHeld(s);
  await s.patch('Cluster', 'a', { metadata: { labels: { tier: null } } });
  await s.until('WaitingForApproval');
  expect((await commandIn(s, ['values', s.name('set'), `--cluster=${s.name('a')}`])).stderr).toContain(
    'may not have these yet',
  );

  await s.restart('SIGKILL', async () => {
    for (const { metadata } of await s.management.list('Secret', s.namespace))
      if (metadata.name.startsWith('outfitter-')) await s.management.delete('Secret', metadata.name, s.namespace);
  });
  const { id } = await eventually(async () => {
    const held = await untilHeld(s);
    expect(held.id).not.toBe(before.id);
    return held;
  });
  await s.idle();
  expect(await versions(s)).toEqual(['2', '1']);
  await approval(s, id);
  await untilVersions(s, '3', '3');
});

test('an old restore while the source is unreadable halts no rollout', async ({ own }) => {
  const s = await own();
  const r = await staged(s);
  const stored = async () =>
    (await s.management.list('Secret', s.namespace)).filter(({ metadata }) => metadata.name.startsWith('outfitter-'));
  const backup = await stored();
  await s.source([configMap('addon', { version: '2' })]);
  const { revision } = await r.phase('Complete', { not: r.first });
  await s.idle();

  await s.restart('SIGKILL', async () => {
    for (const { metadata } of await stored()) await s.management.delete('Secret', metadata.name, s.namespace);
    for (const { metadata, type, data } of backup)
      await s.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: metadata.name }, type, data });
    await s.delete('ConfigMap', 'source');
  });
  await s.until('WaitingForSource', { message: `revision ${revision} is lost` });
  await s.source([configMap('addon', { version: '2' })]);
  expect(await r.phase('Complete')).toMatchObject({ revision, lastGoodRevision: revision });
  expect((await s.events()).map(({ reason }) => reason)).not.toContain('RolloutHalted');
});
