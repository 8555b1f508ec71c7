import { expect, onTestFinished } from 'vitest';
import { Authority } from '../../../src/sandbox/access.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { canary, version } from '../../support/rollouts.js';
import { configMap, manifests } from '../../support/scenario.js';

const SHARD = 'outfitter.cluster.x-k8s.io/shard';

/** One more controller for the scenario's namespace, as a user of its own in the audit log. */
async function another({ management, namespace }, name, flag) {
  const user = await new Authority(management.info.authority).clientCertificate(name);
  const flags = [`--namespace=${namespace}`, '--leader-elect', `${flag}=${name}`];
  const controller = await startController(
    { ...management.info.access, user },
    { flags, env: { POD_NAMESPACE: namespace } },
  );
  onTestFinished(() => controller.stop('SIGKILL'));
  return controller;
}

const move = (s, short, shard) => s.patch('Cluster', short, { metadata: { labels: { [SHARD]: shard } } });
const connected = (controller, amount) =>
  expect
    .poll(async () => Number(/clusters\{state="connected"\} (\d+)/.exec(await controller.metrics())?.[1] ?? 0))
    .toBe(amount);

test('a Cluster moves between shards with no write to it, and each works on its own alone', async ({ own }) => {
  const s = await own();
  await s.cluster('b', { labelled: false });
  await move(s, 'b', 'east');
  await s.label('in', 'b');
  await s.installed(version('1'), { prune: true, deletionPolicy: 'Delete' });
  await expect
    .poll(async () => (await s.untilSet('Progressing')).message)
    .toContain('Not applied yet by the shard east');
  expect(await s.bindings({ cluster: 'b' })).toEqual([]);

  const [east, west] = await Promise.all(['east', 'west'].map((name) => another(s, name, '--shard')));
  await s.untilSet('Ready');
  const leases = () => s.management.list('coordination.k8s.io/v1 Lease', s.namespace);
  await expect
    .poll(async () => (await leases()).map(({ metadata }) => metadata.name))
    .toEqual(['east', 'west'].map((name) => `outfitter-${s.namespace}.shard-${name}`));
  const before = s.a.writes(s.id);
  // A shard has no status of another's bindings in memory, and must not take that for a lost one.
  const reported = async () => (await s.bindings({ cluster: 'a' })).map(({ status }) => ({ ...status, reportedBy: 0 }));
  const statuses = await reported();
  for (const [shard, amounts] of [
    ['east', [0, 2, 0]],
    ['west', [0, 1, 1]],
    [null, [1, 1, 0]],
    ['west', [0, 1, 1]],
  ] as any) {
    const reads = s.a.requests(s.inventoryName()).length;
    await move(s, 'a', shard);
    await Promise.all([s.controller, east, west].map((controller, index) => connected(controller, amounts[index])));
    await expect.poll(() => s.a.requests(s.inventoryName()).length).toBeGreaterThan(reads);
  }
  await s.untilSet('Ready');
  expect(s.a.writes(s.id)).toEqual(before);
  expect(await reported()).toEqual(statuses);
  expect(await west.metrics()).toContain('outfitter_leader{shard="west"} 1');

  await s.a.delete('ConfigMap', 'addon', s.id);
  await expect.poll(() => s.data('addon')).toEqual({ version: '1' });
  // The main controller cleans up after a deleted Cluster, and its shard disconnects from it.
  await s.delete('Cluster', 'b');
  await expect.poll(() => s.bindings({ cluster: 'b' })).toEqual([]);
  await connected(east, 0);
  await s.remove();
  expect([await s.data('addon'), await s.data('addon', s.b)]).toEqual([undefined, { version: '1' }]);
  const byShards = s.management.writes(s.namespace).filter(({ user }) => user !== 'outfitter');
  expect(byShards.filter(({ resource }) => resource === 'clusterresourcesets')).toEqual([]);
  expect([s.controller, east, west].flatMap((controller) => controller.errors())).toEqual([]);
});

test("a shard follows a catalog's commits, and takes part in a rollout", async ({ own, remotes }) => {
  const s = await own();
  await another(s, 'east', '--shard');
  const addon = JSON.stringify({ name: 'app', description: 'An app', versions: [{ version: '1.0.0' }] });
  const push = (name) =>
    remotes.push({
      'app/addon.yaml': addon,
      'app/templates/a.yaml': manifests(...version(name)),
      'plain/addon.yaml': addon.replace('app', 'plain'),
      'plain/templates/a.yaml': manifests(configMap('plain', { version: name })),
    });
  await push('1');
  await s.catalog(remotes);
  await Promise.all([s.cluster('a'), s.cluster('b')]);
  await s.patch('Cluster', 'a', { metadata: { labels: { tier: 'canary', [SHARD]: 'east' } } });
  const from = (name) => ({ resources: [{ kind: 'Addon', name, version: '*', catalog: 'platform' }] });
  await Promise.all([s.set({ ...from('app'), rollout: { waves: [canary()] } }), s.set(from('plain'), 'plain')]);
  const found = () => Promise.all([s.data('addon'), s.data('addon', s.b), s.data('plain')]);
  await expect.poll(found).toEqual(Array(3).fill({ version: '1' }));
  await s.untilSet('Ready');
  await push('2');
  await expect.poll(found).toEqual(Array(3).fill({ version: '2' }));
  await s.event('WaveDone', 'Wave canary');
});

test('with --watch-filter a controller leaves the other sets alone', async ({ own }) => {
  const s = await own({ flags: ['--watch-filter=blue'] });
  const label = (short, value) =>
    s.patch('ClusterResourceSet', short, { metadata: { labels: { 'cluster.x-k8s.io/watch-filter': value } } });
  await Promise.all([s.cluster(), s.source(version('1')), s.source([configMap('other')], 'other')]);
  await s.set({ resources: [s.ref('other')] }, 'other');
  await label('other', 'green');
  await s.set();
  await label('set', 'blue');
  await s.untilSet('Ready');
  const { metadata, status } = await s.get('ClusterResourceSet', 'other');
  expect([metadata.finalizers, status, await s.bindings({ set: 'other' })]).toEqual([undefined, undefined, []]);
  await label('other', 'blue');
  await s.until('Applied', { set: 'other' });
});
