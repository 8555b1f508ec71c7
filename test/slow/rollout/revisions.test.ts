import { gzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { revisionName, rolloutName } from '../../../src/api/names.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { canary, REFUSED, staged, version } from '../../support/rollouts.js';
import { deployment, manifests, Scenario } from '../../support/scenario.js';

test('after a restart with its source gone, a held cluster is repaired to its own revision, and the halt stands', async ({
  s,
}) => {
  const r = await staged(s);
  await s.source(version('2', REFUSED));
  await r.phase('Halted');
  await s.restart('SIGKILL', () =>
    Promise.all([s.b.delete('ConfigMap', 'addon', s.id), s.delete('ConfigMap', 'source')]),
  );
  await r.has(s.b, '1');
  await s.untilSet('SourceNotFound');
  await s.source(version('2', REFUSED));
  await s.untilSet('RolloutHalted');
  expect([await s.data('addon', s.b), s.controller.errors()]).toEqual([{ version: '1' }, []]);
});

test('onFailure: Rollback restores the last good revision, and applying the unchanged set does not start again', async ({
  s,
}) => {
  const r = await staged(s, { rollout: { onFailure: 'Rollback' }, spec: { healthTimeout: '1s' } });
  const bad = version('2', deployment('agent'));
  await s.source(bad);
  expect(await r.phase('RolledBack', { message: 'Deployment' })).toMatchObject({ revision: r.first });
  await r.has(s.a, '1');
  await expect.poll(() => s.live('Deployment', 'agent')).toBeUndefined();
  const before = s.a.writes(`/namespaces/${s.id}/`).length;
  await s.restart('SIGKILL', () =>
    Promise.all([
      s.source(bad),
      r.apply(),
      s.patch('ClusterResourceSet', 'set', { metadata: { annotations: { synced: 'again' } } }),
    ]),
  );
  await s.barrier();
  expect(await r.command('status')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`Rolled back to revision ${r.first}`),
  });
  expect(s.a.writes(`/namespaces/${s.id}/`)).toHaveLength(before);
  // A revert needs no waves.
  await s.source(version('1'));
  await s.untilSet('Ready');
});

test('the rollout commands pause, resume, undo and list, and change no spec', async ({ s }) => {
  const r = await staged(s);
  const { generation } = (await s.get('ClusterResourceSet', 'set')).metadata;
  expect(await r.command('undo')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no earlier good revision'),
  });
  await r.command('pause');
  await s.source(version('2'));
  const { revision } = await r.phase('Paused');
  expect(await r.command('status', '--timeout=1s')).toMatchObject({ code: 1, stderr: 'error: timed out after 1s\n' });
  expect(await s.data('addon')).toEqual({ version: '1' });
  const following = r.command('status');
  await r.command('resume');
  expect(await following).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/is rolled out[^]*canary +1 +1 +0 +0\nrest +1 +1/),
  });
  expect((await r.command('undo')).stdout).toContain(`${r.first} on all clusters at once`);
  await Promise.all([r.has(s.a, '1'), r.has(s.b, '1')]);
  await Promise.all([s.source(version('2')), r.apply()]);
  expect(await r.command('status')).toMatchObject({ code: 0, stdout: expect.stringContaining('was undone') });
  const diff = await commandIn(s, ['diff', '-f', '-'], { input: JSON.stringify(await s.get('ConfigMap', 'source')) });
  expect(diff.stdout.replace(/\s+/g, ' ')).toContain('its rollout is Undone. Applying it again does not move that');
  expect((await r.command('history')).stdout).toMatch(
    new RegExp(`1 +${r.first} +\\w+ +Current +-\n2 +${revision} +\\w+ +Undone +ConfigMap`),
  );
  expect(JSON.parse((await r.command('history', '--revision=2', '-o', 'json')).stdout)).toMatchObject({
    revision,
    spec: { prune: true },
  });
  await r.command('resume');
  await r.has(s.b, '2');
  expect((await s.get('ClusterResourceSet', 'set')).metadata.generation).toBe(generation);
});

test('a wave with no clusters holds until it is skipped', async ({ s }) => {
  const r = await staged(s, {
    rollout: { waves: [{ ...canary(), clusterSelector: { matchLabels: { tier: 'misspelt' } } }] },
  });
  await s.source(version('2'));
  await r.phase('Held', { message: 'Wave canary has no clusters' });
  expect(await r.command('resume')).toMatchObject({ code: 1 });
  expect(await s.data('addon')).toEqual({ version: '1' });
  await r.command('resume', '--skip-wave');
  await r.has(s.b, '2');
});

test('a pinned cluster keeps its revision, which outlives the history', async ({ s }) => {
  const r = await staged(s, { rollout: { waves: [] } });
  await s.writeBinding('pin', { clusterName: s.name('b'), revision: r.first });
  await s.until('Applied', { cluster: 'b' });
  const revisions = [r.first];
  for (let next = 2; next <= 12; next++) {
    await s.source(version(`${next}`));
    revisions.push((await r.phase('Complete', { not: revisions.at(-1) })).revision);
  }
  const stored = await Promise.all(
    revisions.map((id) => s.management.get('Secret', revisionName(s.name('set'), id), s.namespace)),
  );
  expect(stored.map(Boolean)).toEqual([true, false, ...Array(10).fill(true)]);
  await s.b.delete('ConfigMap', 'addon', s.id);
  await r.has(s.b, '1');
  expect((await s.untilSet('Ready')).status.clusters).toMatchObject({ updated: 1, ready: 2 });
  await s.writeBinding('pin', { clusterName: s.name('b'), revision: revisions[1] });
  await s.until('RevisionNotFound', { cluster: 'b' });
  await s.delete('AddonBinding', 'pin');
  await r.has(s.b, '12');
});

test.for([
  [Buffer.from('damaged'), 'is damaged'],
  [gzipSync('{"format":2}'), 'needs a newer Outfitter'],
])(
  'a position that cannot be read moves no cluster, and its loss sends nothing past the canary: %#',
  async ([content, cause]: any, { s }) => {
    const r = await staged(s, { soak: '1h' });
    await s.source(version('2'));
    await r.phase('Soaking');
    const name = rolloutName(s.name('set'));
    await s.management.patch('Secret', name, s.namespace, { data: { 'rollout.json.gz': content.toString('base64') } });
    await s.until('RolloutUnreadable', { cluster: 'b', message: cause });
    await s.management.delete('Secret', name, s.namespace);
    await r.phase('Soaking');
    await s.until('WaitingForRollout', { cluster: 'b', message: 'in the wave' });
    expect(await s.data('addon', s.b)).toEqual({ version: '1' });
  },
);

test.skipIf(!HELM[4])(
  'a catalog commit and a chart change go through the waves, and held clusters need neither server',
  async ({ own, remotes }) => {
    const s = await own();
    const chartOf = (name) => ({ 'templates/a.yaml': manifests(...version(name)) });
    const secretRef = await s.secretRef(remotes.access);
    const [{ repository }] = [
      await remotes.publish(chartOf('1')),
      await remotes.publish(chartOf('2'), { version: '2.0.0' }),
    ];
    const addon = (...versions) =>
      JSON.stringify({
        name: 'app',
        description: 'An app',
        chart: { repository, name: 'app', namespace: s.id, secretRef },
        versions: versions.map((one) => ({ version: one })),
      });
    await remotes.push({ 'app/addon.yaml': addon('1.0.0') });
    await s.catalog(remotes);
    const r = await staged(s, {
      content: null,
      soak: '1h',
      spec: { resources: [{ kind: 'Addon', name: 'app', version: '*', catalog: 'platform' }] },
    });
    expect((await commandIn(s, ['catalog', 'list', '--catalog=platform'])).stdout).toMatch(/app +1\.0\.0 +An app/);

    // The commit shows in a diff before it is pushed, and is not taken for another team's.
    await s.management.createNamespace(s.id);
    const theirs = { resources: [{ kind: 'Addon', name: 'other', version: '*', catalog: 'theirs' }] };
    await new Scenario(s.management, s.id).set(theirs);
    const cwd = folderOf({ 'addons/app/addon.yaml': addon('1.0.0', '2.0.0') });
    expect(await commandIn(s, ['diff', '-f', 'addons'], { cwd })).toMatchObject({
      // On a busy machine, diff takes long enough to report its progress.
      stderr: expect.stringMatching(/^(Compared \d of \d clusters\n)*$/),
      code: 1,
      stdout: expect.stringMatching(/1 cluster, now[^]*- 1\n +\+ 2[^]*waves canary \(1\), rest \(1\)/),
    });
    await remotes.push({ 'app/addon.yaml': addon('1.0.0', '2.0.0') });
    await r.phase('Soaking');
    await r.has(s.a, '2');
    remotes.down = true;
    await s.restart('SIGKILL', () => s.b.delete('ConfigMap', 'addon', s.id));
    await r.has(s.b, '1');

    // The same version is published again with other content, and the set takes it as a chart of its own.
    await remotes.publish(chartOf('3'));
    remotes.down = false;
    await r.apply({
      resources: [{ kind: 'HelmChart', name: 'app', chart: { repository, name: 'app', version: '1.0.0', secretRef } }],
    });
    await r.has(s.a, '3');
    await s.b.delete('ConfigMap', 'addon', s.id);
    await r.has(s.b, '1');
    await r.command('undo');
    await r.has(s.a, '1');
  },
);
