// Each released controller installs a mixed fleet, and the working tree's controller takes it over.
// The tests of one release share that fleet and run in order.
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { Sandbox } from '../../../src/sandbox/sandbox.js';
import { readPackagedObjects } from '../../../src/sandbox/seed.js';
import { approval } from '../../support/approvals.js';
import { startController } from '../../support/controller.js';
import { coreCrds } from '../../support/core.js';
import { SEARCH } from '../../support/paths.js';
import { HELM, KUSTOMIZE, skipOrFail } from '../../support/programs.js';
import { released, RELEASES, whyNoRelease } from '../../support/released.js';
import { Remotes, writeTree } from '../../support/remotes.js';
import { base64, eventually, Scenario } from '../../support/scenario.js';
import { clusterCrd, startAudited } from '../../support/servers.js';
import { followInventoryReads, markUnreconciled, untilReconciled } from '../../support/upgrade/barriers.js';
import { CLUSTERS, installFirstFleet, REASONS, statusOf, WITH_VALUES } from '../../support/upgrade/first-fleet.js';
import { addonObjects, allWrites, followWrites, reports } from '../../support/upgrade/observations.js';
import {
  EDITED,
  heldObjects,
  installSecondFleet,
  lifecycleObjects,
  SECOND_SETS,
} from '../../support/upgrade/second-fleet.js';

const missing = Object.entries({ helm: HELM[4], kustomize: KUSTOMIZE }).find(([, program]) => !program);
const obstacle = RELEASES.map(whyNoRelease).find(Boolean) ?? (missing && `${missing[0]} is not installed`);

test('the releases are at hand', ({ skip }) => {
  if (obstacle) {
    skipOrFail(obstacle);
    skip(obstacle);
  }
  expect(obstacle, `The upgrade test cannot run: ${obstacle}`).toBeUndefined();
});

const UPGRADES = RELEASES.map((commit, index) => ({ commit, name: commit.slice(0, 7), isFirst: index === 0 }));

describe.skipIf(obstacle).for(UPGRADES)('after an upgrade from $name, the controller', ({ commit, isFirst }) => {
  const sets = [...Object.keys(REASONS), ...(isFirst ? [] : SECOND_SETS)];
  const stops: (() => unknown)[] = [];
  let s, remotes, core, before, newWrites;

  async function start(options?) {
    const controller = await startController(s.management.info.controllerAccess, options);
    stops.unshift(() => controller.stop('SIGKILL'));
    s.controller = controller;
  }

  async function stop() {
    expect([await s.controller.stop(), s.controller.errors()]).toEqual([0, []]);
  }

  /** Waits for exactly these writes. An audit log gets a request only after its answer has gone out. */
  async function expectWrites(wanted, arrange = (writes) => writes) {
    const found: any = { a: [], b: [] };
    await eventually(() => {
      for (const [cluster, writes] of Object.entries<any>(newWrites())) found[cluster].push(...writes);
      expect({ a: arrange(found.a), b: arrange(found.b) }).toEqual(wanted);
    }, 10_000);
  }

  /** Waits until a whole barrier passes with no write for the fleet. */
  function untilAtRest() {
    return eventually(async () => {
      const writes = allWrites(s);
      await s.barrier();
      expect(allWrites(s)).toEqual(writes);
    });
  }

  /** A status can still change when a grace ends, such as that before a prune. The releases do not log their timers. */
  async function untilTimersHaveRun() {
    await s.timersHaveRun(s.controller);
    await untilAtRest();
  }

  /** Deletes a ConfigMap, and resolves to its data once it is back. */
  async function repaired(cluster, name) {
    await s[cluster].delete('ConfigMap', name, s.id);
    await expect.poll(() => s.live('ConfigMap', name, s[cluster])).toBeDefined();
    return s.data(name, s[cluster]);
  }

  beforeAll(async () => {
    const release = await released(commit);
    const sandbox = await Sandbox.start(SEARCH);
    stops.unshift(() => sandbox.stop());
    remotes = await new Remotes().start();
    stops.unshift(() => remotes.stop());
    const servers = await Promise.all(['management', ...CLUSTERS].map((name) => startAudited(sandbox, name)));
    stops.unshift(() => servers.forEach((server) => server.close()));
    const [management, a, b]: any[] = servers;
    await management.apply([clusterCrd(), ...coreCrds(), ...release.crds, ...(isFirst ? [] : lifecycleObjects())]);
    await management.createNamespace('fleet');
    s = await new Scenario(management, 'fleet', a, b).prepare();

    await start({ program: release.program });
    core = await installFirstFleet(s, remotes);
    if (!isFirst) await installSecondFleet(s, remotes);
    await untilAtRest();
    await stop();
    before = {
      objects: await addonObjects(s),
      reports: await reports(s, core),
      held: isFirst ? [] : await heldObjects(s),
    };
    newWrites = followWrites(s);

    await markUnreconciled(s);
    await management.apply(await readPackagedObjects('crds'));
    await start();
    await untilReconciled(s);
  }, 900_000);

  afterEach(() => expect(s.controller.errors()).toEqual([]));

  afterAll(async () => {
    for (const end of stops) await end();
  });

  test('writes no add-on object, runs no hook and keeps the generated values', async () => {
    const names = Object.keys(before.objects);
    expect(names.filter((name) => /^a ConfigMap (pre|post)-/.test(name))).toEqual([
      'a ConfigMap post-install',
      'a ConfigMap pre-install',
    ]);
    expect(names.filter((name) => name.includes(' DaemonSet '))).toHaveLength(4);
    expect(before.objects['a Secret generated'].data).not.toEqual(before.objects['b Secret generated'].data);

    expect(newWrites()).toEqual({ a: [], b: [] });
    expect(await addonObjects(s)).toEqual(before.objects);
  });

  test("starts no rollout, asks for no approval, and keeps each Ready reason and each revision id but a corrected add-on's", async () => {
    expect(Object.keys(before.reports.bindings)).toHaveLength(sets.length * CLUSTERS.length);
    expect(before.reports.bindings).toHaveProperty([s.name('written')]);
    expect(before.reports.sets[s.name('staged')].rollout).toMatchObject({ phase: 'Halted', wave: 'canary' });
    expect(before.reports.rolloutsStarted).not.toEqual([]);

    const old = before.reports.sets[s.name('corrected')].revision;
    const { revision } = await statusOf(s, 'corrected');
    expect(revision !== old, 'the add-on was corrected between the releases').toBe(isFirst);
    const expected = JSON.parse(JSON.stringify(before.reports).replaceAll(old, revision));
    if (isFirst) delete expected.sets[s.name('corrected')].ready.lastTransitionTime;
    await untilTimersHaveRun();
    // A status may have gained fields.
    expect(await reports(s, core)).toMatchObject(expected);
  }, 300_000);

  test('writes nothing once it has migrated its own Secrets and statuses, nor after a restart', async () => {
    await untilTimersHaveRun();
    const writes = allWrites(s);
    await s.barrier();
    await stop();

    const untilRead = followInventoryReads(s, sets);
    await start();
    await untilRead();
    await untilTimersHaveRun();
    expect(allWrites(s)).toEqual(writes);
    expect(newWrites()).toEqual({ a: [], b: [] });
  }, 300_000);

  test('repairs deleted objects, with the values of each cluster and binding', async () => {
    expect(await repaired('a', 'with-values')).toEqual({ site: 'north', token: 'token-of-a', size: 'small' });
    expect(await repaired('b', 'with-values')).toEqual({ site: 'north', token: 'token-of-b', size: 'large' });
    expect(await repaired('a', 'chart-settings')).toEqual({ level: 'high' });
    await expectWrites({ a: ['create with-values', 'create chart-settings'], b: ['create with-values'] });
    expect((await addonObjects(s))['a Secret generated']).toEqual(before.objects['a Secret generated']);
  });

  test('prunes an object that the release installed', async () => {
    await s.source([WITH_VALUES], 'pruning');
    for (const cluster of CLUSTERS) await expect.poll(() => s.live('ConfigMap', 'dropped', s[cluster])).toBeUndefined();
    await expectWrites({ a: ['delete dropped'], b: ['delete dropped'] });
  });

  describe('restarted with the Git server and the chart repository down, so that it has only what is stored,', () => {
    beforeAll(async () => {
      await stop();
      remotes.down = true;
      await markUnreconciled(s);
      await start();
      await untilReconciled(s);
    });

    test('repairs each cluster of the halted rollout to the revision that it has', async () => {
      expect(await repaired('a', 'staged')).toEqual({ version: '2' });
      expect(await repaired('b', 'staged')).toEqual({ version: '1' });
      await repaired('b', 'staged-chart');
      await expectWrites({ a: ['create staged'], b: ['create staged', 'create staged-chart'] });
      await eventually(async () => {
        const now = await reports(s, core);
        expect(now.sets[s.name('staged')].rollout).toMatchObject(before.reports.sets[s.name('staged')].rollout);
      });
    });

    test("repairs from the catalog's stored commit", async () => {
      expect(await repaired('a', 'from-git')).toEqual({ cluster: s.name('a'), level: 'low' });
      await expectWrites({ a: ['create from-git'], b: [] });
    });

    test("uninstalls the sets with deletionPolicy Delete, and runs the chart's delete hooks", async () => {
      // Nothing is deleted until the other sets can be rendered, so only this set's chart stays out of reach.
      writeTree(remotes.folder, { 'charts/app-1.0.0.tgz': null });
      remotes.down = false;
      await s.remove('chart');
      const chart = [
        'create pre-delete',
        'delete chart-facts',
        'delete chart-settings',
        'delete generated',
        'create post-delete',
      ];
      // The chart's own objects are deleted in parallel.
      const arrange = (writes) => [writes[0], ...writes.slice(1, -1).sort(), writes.at(-1)];
      await expectWrites({ a: chart, b: chart }, arrange);
      await s.remove('pruning');
      await expectWrites({ a: ['delete with-values'], b: ['delete with-values'] });
      for (const set of ['chart', 'pruning'])
        for (const cluster of CLUSTERS) expect(await s.inventory(set, s[cluster])).toBeUndefined();
    });

    test('has touched nothing else by the time it stops', async () => {
      await stop();
      expect(newWrites()).toEqual({ a: [], b: [] });
      const uninstalled = / (chart-facts|chart-settings|generated|with-values|dropped)$/;
      const recreated = / (staged|staged-chart|from-git|pre-delete|post-delete)$/;
      const versions = (objects, ...ignored) =>
        Object.entries<any>(objects)
          .filter(([name]) => !ignored.some((pattern) => pattern.test(name)))
          .map(([name, { metadata }]) => `${name} ${metadata.resourceVersion}`);
      expect(versions(await addonObjects(s), recreated)).toEqual(versions(before.objects, recreated, uninstalled));
    });
  });

  describe.skipIf(isFirst)('with what the second release added,', () => {
    const password = async (cluster, name) => (await s.live('Secret', name, s[cluster]))?.data.password;
    const passwordBefore = (cluster, name) => before.objects[`${cluster} Secret ${name}`].data.password;

    /** Gives the approval that the set was waiting for before the upgrade. */
    async function approveAsBefore(set, action) {
      const { approvals } = before.reports.sets[s.name(set)];
      expect(approvals).toMatchObject([{ action }]);
      expect((await statusOf(s, set)).approvals).toMatchObject(approvals);
      await approval(s, approvals[0].id, set);
    }

    beforeAll(async () => {
      await markUnreconciled(s);
      await start();
      await untilReconciled(s);
    });

    test('has never lifted a lifecycle hold', async () => {
      await s.until('Holding', { set: 'holds', cluster: 'a', type: 'UpgradeHold' });
      await s.until('Armed', { set: 'holds', cluster: 'b', type: 'UpgradeHold' });
      expect(before.held.filter(({ holds }) => holds.length > 0)).toHaveLength(6);
      expect(await heldObjects(s)).toEqual(before.held);
    });

    test('brings a deleted Secret back with the password that was in use', async () => {
      expect(passwordBefore('b', 'vault-random')).toBe(base64(EDITED));
      const names = ['vault-random', 'vault-looked-up', 'manual-random'];
      for (const cluster of CLUSTERS) {
        for (const name of names) {
          await s[cluster].delete('Secret', name, s.id);
          await expect.poll(() => password(cluster, name)).toBeDefined();
          expect(await password(cluster, name), `${name} on ${cluster}`).toBe(passwordBefore(cluster, name));
        }
      }
      const created = names.map((name) => `create ${name}`);
      await expectWrites({ a: created, b: created });
    });

    test('repairs from a version range and from both kinds of folder', async () => {
      expect(await repaired('a', 'ranged')).toEqual({ version: '1.1.0' });
      expect(await repaired('b', 'from-folder')).toEqual({ built: 'no' });
      expect(await repaired('b', 'kustomized-settings')).toEqual({ built: 'yes' });
      await expectWrites({ a: ['create ranged'], b: ['create from-folder', 'create kustomized-settings'] });
    });

    test('takes the approval of the wave that waited', async () => {
      expect(await s.data('manual-settings', s.b)).toEqual({ level: '1' });
      await approveAsBefore('manual', 'Wave');
      await s.untilSet('Ready', 'manual');
      expect(await s.data('manual-settings', s.b)).toEqual({ level: '2' });
      const sorted = (writes) => writes.toSorted();
      await expectWrites({ a: [], b: ['patch manual-random', 'patch manual-settings'] }, sorted);
    });

    test('takes the approvals of the deletions that were held', async () => {
      await approveAsBefore('emptied', 'Prune');
      for (const cluster of CLUSTERS) await expect.poll(() => s.data('held-prune', s[cluster])).toBeUndefined();
      await expectWrites({ a: ['delete held-prune'], b: ['delete held-prune'] });
      await approveAsBefore('mistyped', 'Uninstall');
      for (const cluster of CLUSTERS) await expect.poll(() => s.data('held-uninstall', s[cluster])).toBeUndefined();
      await expectWrites({ a: ['delete held-uninstall'], b: ['delete held-uninstall'] });
    });

    test('keeps a looked-up password through the next upgrade of its chart, which runs its hooks', async () => {
      await s.patch('ClusterResourceSet', 'vault', { spec: { values: { chartValues: { vault: { level: 3 } } } } });
      for (const cluster of CLUSTERS) {
        await expect.poll(() => s.data('vault-post-upgrade', s[cluster])).toEqual({ level: '3' });
        expect(await password(cluster, 'vault-looked-up')).toBe(passwordBefore(cluster, 'vault-looked-up'));
        expect(await password(cluster, 'vault-random')).not.toBe(passwordBefore(cluster, 'vault-random'));
      }
    });
  });
});
