// What Outfitter keeps on the management cluster may be lost, or a week old.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { revisionName, rolloutName } from '../../../src/api/names.js';
import { approval, untilHeld } from '../../support/approvals.js';
import { addonWrites, backUp, backUpStored, wipeStatus } from '../../support/backups.js';
import { ADDON } from '../../support/catalogs.js';
import { useChart } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { kustomization } from '../../support/kustomizations.js';
import { HELM, KUSTOMIZE } from '../../support/programs.js';
import { canary, staged, version } from '../../support/rollouts.js';
import { annotated, condition, configMap, eventually, manifests } from '../../support/scenario.js';

const chartAt = (release) => ({
  'templates/all.yaml': `${manifests(configMap('chart', { release }), configMap(`only-in-${release}`))}---
apiVersion: v1\nkind: Secret\nmetadata: {name: admin}\nstringData: {password: {{ randAlphaNum 20 }}}\n`,
});
const repositoryAt = (release) => ({
  'app/kustomization.yaml': kustomization({ resources: ['all.yaml'] }),
  'app/all.yaml': manifests(configMap('folder', { release }), configMap(`folder-${release}`)),
  'agent/addon.yaml': ADDON,
  'agent/templates/all.yaml': manifests(configMap('addon', { release })),
});
const MANUAL = { waves: [canary(), { name: 'production', approval: 'Manual' }] };

const releases = (s, server = s.a) =>
  Promise.all(['chart', 'folder', 'addon'].map(async (name) => (await s.data(name, server))?.release));

/** A set with an entry of each kind that is read from a repository, and a function that publishes a release of all. */
async function everyRepository(s, remotes, spec = {}) {
  const publish = async (release) => {
    await remotes.push(repositoryAt(release));
    return remotes.publish(chartAt(release), { version: `1.${release}.0` });
  };
  const secretRef = await s.secretRef(remotes.access);
  const chart = { ...(await publish('1')), version: '1.x', interval: '1s', secretRef };
  const resources = [
    { kind: 'HelmChart', name: 'app', chart },
    { kind: 'Directory', name: 'app', sourceRef: { kind: 'AddonCatalog', name: 'platform' }, path: 'app' },
    { kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' },
  ];
  await Promise.all([s.catalog(remotes), s.cluster(), s.set({ prune: true, resources, ...spec })]);
  await s.until('Applied');
  return publish;
}

async function atRest(s, expected) {
  await expect.poll(() => releases(s), { timeout: 60_000 }).toEqual(expected);
  await expect.poll(() => s.deleted().length, { timeout: 60_000 }).toBe(2);
  await s.until('Pruned', { type: 'Pruned' });
  await s.untilSet('Ready');
}

describe.skipIf(!HELM[4] || !KUSTOMIZE)('an old copy of a repository', () => {
  test.for([
    ['archives', ['charts'], {}],
    ['builds', ['directories'], {}],
    ['catalog', ['catalog'], {}],
    ['archives, builds and catalog under a rollout', ['charts', 'directories', 'catalog'], { rollout: {} }],
    ['everything, with the rollout', ['charts', 'directories', 'catalog', 'rollout', 'revision'], { rollout: {} }],
  ] as const)('changes nothing while that is down: %s', async ([, restored, spec], { own, remotes }) => {
    const s = await own();
    const publish = await everyRepository(s, remotes, spec);
    const restore = await backUpStored(s, ...restored);
    await publish('2');
    await atRest(s, ['2', '2', '2']);
    const writes = addonWrites(s);

    await s.restart('SIGKILL', async () => {
      remotes.down = true;
      await restore();
      await Promise.all(['AddonCatalog', 'AddonBinding', 'ClusterResourceSet'].map((kind) => wipeStatus(s, kind)));
    });
    expect((await s.untilSet('WaitingForSource')).message).toContain('is older than the one in use');
    if ('rollout' in spec) {
      // The clusters are all ready, so only the set shows that it waits.
      const { apiVersion, kind, metadata, spec: applied } = await s.get('ClusterResourceSet', 'set');
      const input = manifests({ apiVersion, kind, metadata: { name: metadata.name }, spec: applied });
      const commands = [['status'], ['rollout', 'status', metadata.name, '--watch=false'], ['diff', '-f', '-']];
      for (const args of commands) {
        const { stdout, stderr } = await commandIn(s, args, { input });
        expect((stdout + stderr).replace(/\s+/g, ' ')).toContain('is older than the one in use');
      }
    }
    await s.a.delete('ConfigMap', 'folder', s.id);
    await expect.poll(() => s.data('folder')).toEqual({ release: '2' });

    remotes.down = false;
    await eventually(() => s.untilSet('Ready'), 90_000);
    expect(addonWrites(s)).toEqual([...writes, 'patch folder']);
    expect(s.controller.errors()).toEqual([]);
  });

  test('is followed once the repository confirms it, as after a revert', async ({ own, remotes }) => {
    const s = await own();
    await everyRepository(s, remotes);
    const restore = await backUpStored(s, 'directories', 'catalog');
    await remotes.push(repositoryAt('2'));
    await expect.poll(() => releases(s)).toEqual(['1', '2', '2']);
    await s.restart('SIGKILL', async () => {
      await remotes.git('reset', '--hard', 'HEAD~');
      await remotes.git('push', '--mirror', join(remotes.folder, 'private/catalog.git'));
      await restore();
    });
    await expect.poll(() => releases(s)).toEqual(['1', '1', '1']);
    await expect.poll(async () => (await s.untilSet('Ready')).status.refetchAfter).toBeUndefined();
  });
});

describe.skipIf(!HELM[4])('a range whose highest version is withdrawn', () => {
  test('stays, also with its archive lost, until the entry names the lower one', async ({ own, remotes }) => {
    const s = await own();
    const lower = await remotes.publish(chartAt('1'), { version: '1.1.0' });
    await remotes.publish(chartAt('2'), { version: '1.2.0' });
    await Promise.all([s.cluster(), useChart(s, remotes, { ...lower, version: '1.x', interval: '1s' })]);
    await s.until('Applied');
    const writes = addonWrites(s);
    rmSync(join(remotes.folder, 'charts/app-1.2.0.tgz'));
    await remotes.helm('repo', 'index', 'charts');
    const message = 'HelmChart app stays at 1.2.0, although the highest version in its range is now 1.1.0';
    await expect
      .poll(async () => condition(await s.get('ClusterResourceSet', 'set'), 'ChartsCurrent'))
      .toMatchObject({ status: 'False', reason: 'VersionWithdrawn', message: expect.stringContaining(message) });

    await s.restart('SIGKILL', async () => {
      for (const { metadata } of await s.management.list('Secret', s.namespace))
        if (metadata.name.startsWith('outfitter-charts-'))
          await s.management.delete('Secret', metadata.name, s.namespace);
    });
    expect((await s.untilSet('WaitingForSource')).message).toContain(message);
    expect(addonWrites(s)).toEqual(writes);
    await useChart(s, remotes, lower);
    await expect.poll(() => s.data('chart')).toEqual({ release: '1' });
  });
});

describe("a rollout's state", () => {
  const deleteState = (s) => s.management.delete('Secret', rolloutName(s.name('set')), s.namespace);

  test.for([
    ['is put back while the controller runs', (_, restore) => restore()],
    [
      'is put back, and the statuses are lost',
      (s, restore) => s.restart('SIGKILL', () => Promise.all([restore(), wipeStatus(s, 'AddonBinding')])),
    ],
    ['is deleted', deleteState],
    [
      'is deleted, and the statuses are lost',
      (s) => s.restart('SIGKILL', () => Promise.all([deleteState(s), wipeStatus(s, 'AddonBinding')])),
    ],
  ])('that %s leaves production where it is, and its approval due', async ([, lose]: any, { own }) => {
    const s = await own();
    const r = await staged(s, { rollout: MANUAL });
    const restore = await backUpStored(s, 'rollout');
    await s.source(version('2'));
    await approval(s, (await untilHeld(s)).id);
    const { revision: second } = await r.phase('Complete', { not: r.first });
    await s.source(version('3'));
    const asked = await untilHeld(s);
    const writes = [addonWrites(s), addonWrites(s, s.b)];

    await lose(s, restore);
    await s.event('RolloutRebuilt');
    const again = await eventually(async () => {
      const held = await untilHeld(s);
      expect(held.id).not.toBe(asked.id);
      expect(await r.phase('WaitingForApproval')).toMatchObject({ lastGoodRevision: second });
      return held;
    });
    expect([addonWrites(s), addonWrites(s, s.b)]).toEqual(writes);
    await approval(s, again.id);
    await r.has(s.b, '3');
    expect(s.controller.errors()).toEqual([]);
  });

  test("and a waiting cluster's status are not needed to keep what a missed revision protects", async ({ own }) => {
    const s = await own();
    const r = await staged(s, { rollout: MANUAL, content: version('1', configMap('precious')) });
    await s.source(version('2', configMap('precious', {}, annotated('prune', 'disabled'))));
    await untilHeld(s);
    await expect.poll(async () => (await s.inventory('set', s.b)).keep?.objects).toHaveLength(1);
    await s.restart('SIGKILL', () => Promise.all([s.source(version('3')), wipeStatus(s, 'AddonBinding')]));
    await r.has(s.a, '3');
    await approval(s, (await untilHeld(s, 'would go to the wave production')).id);
    await r.has(s.b, '3');
    await expect.poll(async () => (await s.inventory('set', s.b)).objects).toHaveLength(1);
    expect(await s.live('ConfigMap', 'precious', s.b)).toBeDefined();
  });

  test("that is deleted does not let a waiting cluster's old inventory take it back", async ({ own }) => {
    const s = await own();
    const r = await staged(s, { rollout: MANUAL });
    const restore = await backUp(s.b, 'kube-system', (name) => name === s.inventoryName());
    await s.source(version('2'));
    await approval(s, (await untilHeld(s)).id);
    await r.phase('Complete', { not: r.first });
    await s.source(version('3'));
    await untilHeld(s);
    await s.restart('SIGKILL', () => Promise.all([restore(), deleteState(s), s.b.delete('ConfigMap', 'addon', s.id)]));
    await s.event('RolloutRebuilt');
    await r.has(s.b, '2');
  });

  test('is not undone to a revision whose Secret is lost', async ({ s }) => {
    const r = await staged(s, { rollout: MANUAL });
    await s.source(version('2'));
    await untilHeld(s);
    await s.management.delete('Secret', revisionName(s.name('set'), r.first), s.namespace);
    expect(await r.command('undo')).toMatchObject({ code: 1, stderr: expect.stringContaining('no longer stored') });
  });
});

describe('a renamed set', () => {
  const waiting = (s) =>
    s.until('WaitingForRollout', { cluster: 'b', set: 'renamed', message: 'what another set has installed' });

  test.for(['Orphan', 'Delete'])(
    'waits for its waves where it changes something, under %s',
    async (deletionPolicy, { own }) => {
      const s = await own();
      const r = await staged(s, { rollout: MANUAL, spec: { deletionPolicy } });
      await s.source(version('2'), 'next');
      const old = await s.get('ClusterResourceSet', 'set');
      const spec = { ...old.spec, resources: [s.ref('next')] };
      const renamed = { apiVersion: old.apiVersion, kind: old.kind, metadata: { name: s.name('renamed') }, spec };
      const diff = await commandIn(s, ['diff', '-f', '-', '--delete', s.name('set')], { input: manifests(renamed) });
      expect(diff.stdout).toContain('goes by the waves canary (1), production (1)');

      await s.apply(renamed);
      await s.until('DependencyNotReady', { set: 'renamed', message: 'waits until that set has given it up' });
      await s.delete('ClusterResourceSet', 'set');
      const { id } = await untilHeld(s, 'wave production', 'renamed');
      await r.has(s.a, '2');
      await waiting(s);
      expect(await s.data('addon', s.b)).toEqual({ version: '1' });
      await approval(s, id, 'renamed');
      await r.has(s.b, '2');
      await s.remove();
      expect(addonWrites(s, s.b)).not.toContain('delete addon');
    },
  );

  test("goes by the objects once the old set's inventory is gone, and waits only while it changes them", async ({
    own,
  }) => {
    const s = await own();
    await staged(s);
    await s.remove();
    for (const server of [s.a, s.b]) await server.delete('Secret', s.inventoryName(), 'kube-system');
    await s.source(version('2'));
    await s.set({ rollout: MANUAL }, 'renamed');
    await untilHeld(s, 'wave production', 'renamed');
    await s.restart('SIGKILL', () => wipeStatus(s, 'AddonBinding'));
    await waiting(s);
    expect(await s.data('addon', s.b)).toEqual({ version: '1' });
    await s.source(version('1'));
    await s.until('Applied', { cluster: 'b', set: 'renamed' });
  });
});

test("a revision's id says nothing of a secret, and its rollout outlasts a new UID", async ({ own }) => {
  const s = await own();
  const { name } = await s.secretRef({ password: 'weak' }, 'weak');
  const spec = { valuesFrom: [{ kind: 'Secret', name, from: 'Set' }] };
  const r = await staged(s, { spec, rollout: MANUAL });
  await s.set({ prune: true, ...spec, clusterSelector: { matchLabels: { no: 'cluster' } } }, 'plain');
  const idOf = async (set) => (await s.get('ClusterResourceSet', set)).status?.revision;
  await expect.poll(() => idOf('plain')).toBe(r.first);

  const changed = { ...(await s.get('Secret', 'weak')), data: { password: btoa('other') } };
  const { uid: _uid, ...metadata } = changed.metadata;
  const input = manifests(
    { ...changed, metadata },
    configMap(s.name('source'), { 'all.yaml': manifests(...version('2')) }),
  );
  const { stdout } = await commandIn(s, ['diff', '-f', '-'], { input });
  const [, foretold] = /Revision (\w+) goes by the waves/.exec(stdout)!;
  await s.restart('SIGTERM', () => Promise.all([s.secretRef({ password: 'other' }, 'weak'), s.source(version('2'))]));
  await expect.poll(() => idOf('set')).toBe(foretold);
  await s.restart('SIGTERM', () => Promise.all([s.secretRef({ password: 'weak' }, 'weak'), s.source(version('1'))]));
  await expect.poll(() => Promise.all([idOf('set'), idOf('plain')])).toEqual([r.first, r.first]);

  // Whoever guesses has the same spec and the same content, but a Secret of their own.
  await s.restart('SIGKILL', async () => {
    await s.delete('Secret', 'weak');
    await s.secretRef({ password: 'weak' }, 'weak');
  });
  await expect.poll(() => idOf('plain')).not.toBe(r.first);
  await s.barrier();
  expect([await idOf('set'), await r.phase('Complete')]).toMatchObject([r.first, { revision: r.first }]);
  expect(
    await s.management.get('Secret', revisionName(s.name('set'), await idOf('plain')), s.namespace),
  ).toBeUndefined();
});
