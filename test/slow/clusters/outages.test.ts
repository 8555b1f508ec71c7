// An API server that starts late, goes down, fails its lists, is restored from a backup, or loses our CRDs.
import { expect, onTestFinished } from 'vitest';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { canary, staged, version } from '../../support/rollouts.js';
import { condition, configMap, daemonSet, Scenario, uniqueName } from '../../support/scenario.js';
import { secondManagement } from '../../support/second-management.js';
import { makeManagement, prepareAudited, startAudited } from '../../support/servers.js';

const DELETE = { deletionPolicy: 'Delete' };
const TIDY = { ...DELETE, prune: true };

test('a cluster gets its add-ons when its API server first comes up, and again after that restarts', async ({
  s,
  sandbox,
}) => {
  const server = await prepareAudited(sandbox, 'late');
  await s.source(version('1'));
  await s.cluster('a', { access: server.info.controllerAccess });
  await s.set({ targetNamespace: 'default' });
  await s.until('ClusterUnreachable', { message: 'connection refused' });
  await server.process.start();
  await s.until('Applied');

  await server.process.stop();
  expect(condition(await s.until('ClusterUnreachable'), 'Applied').status).toBe('Unknown');
  await s.source(version('2'));
  await server.process.start();
  await s.until('Applied');
  expect((await server.get('ConfigMap', 'addon', 'default')).data).toEqual({ version: '2' });
  server.close();
});

test("a revision that takes the canary's API server down halts, and stays halted when that is back", async ({
  s,
  sandbox,
}) => {
  s.a = await startAudited(sandbox, 'canary');
  await s.prepare();
  const r = await staged(s, { soak: '1h' });
  await s.source(version('2'));
  await r.has(s.a, '2');
  await s.a.process.stop();
  await r.phase('Halted', { message: 'cannot be reached' });
  await r.apply({ rollout: { waves: [canary()] } });
  await s.a.process.start();
  await s.until('Applied');
  await r.phase('Halted');
  expect(await s.data('addon', s.b)).toEqual({ version: '1' });
  expect(await r.command('resume')).toMatchObject({ code: 0 });
  await r.has(s.b, '2');
});

test.for([
  ['fails', (response) => response.writeHead(500).end()],
  ['is cut off', (response) => (response.writeHead(200).write('{"items":['), response.destroy())],
  ['wrongly comes back empty', (response) => response.end('{"items":[],"metadata":{"resourceVersion":"1"}}')],
])('nothing is uninstalled when listing Clusters %s once', async ([, answer]: any, { own, shared, proxies }) => {
  const proxy = await proxies.http(shared.management);
  const s = await own({ access: proxy.access });
  await s.installed([configMap('addon')], DELETE);
  const { uid } = (await s.until('Applied')).metadata;
  for (const disturb of [() => proxy.cut(), () => s.restart('SIGKILL')]) {
    let lists = 0;
    proxy.intercept = ({ url }, response) =>
      url.includes('/clusters?limit') && lists++ === 0 && (answer(response), true);
    await disturb();
    await expect.poll(() => lists).toBeGreaterThan(0);
    proxy.cut();
    await expect.poll(() => lists).toBeGreaterThan(1);
    await s.barrier();
  }
  expect([(await s.until('Applied')).metadata.uid, s.deleted()]).toEqual([uid, []]);
});

test('a restored management cluster that is one edit behind backs off, says so, and prunes nothing', async ({
  s,
  sandbox,
}) => {
  const server = await makeManagement(await startAudited(sandbox, 'restored'));
  const before = await s.installed([daemonSet('cni', 'example.com/agent:1')], TIDY);
  const copy = await secondManagement(s, server);
  onTestFinished(() => copy.stop());
  await s.source([daemonSet('cni', 'example.com/agent:2'), configMap('added')]);
  await s.untilUpdated(before);
  await copy.start();
  const message = 'Another controller, such as that of a second management cluster';
  await Promise.all([s, copy.s].map((side) => side.until('Conflict', { message, timeout: 90_000 })));
  await Promise.all([s.idle(), s.timersHaveRun(copy.s.controller)]);
  expect(s.a.writes(`${s.id}/daemonsets`).length).toBeLessThan(10);
  expect(s.deleted()).toEqual([]);

  await copy.s.patch('Cluster', 'a', { spec: { paused: true } });
  await expect.poll(async () => condition((await copy.s.bindings())[0], 'Paused').status).toBe('True');
  await expect
    .poll(async () => (await s.live('DaemonSet', 'cni')).spec.template.spec.containers[0].image, { timeout: 60_000 })
    .toBe('example.com/agent:2');
  await s.until('Applied');
});

const crd = (plural) => (server) => server.delete('CustomResourceDefinition', `${plural}.outfitter.cluster.x-k8s.io`);

/** No namespace controller runs, so this deletes the contents as it would, the set before its Clusters. */
async function deleteNamespace(server, s) {
  await server.delete('Namespace', s.namespace);
  await s.delete('AddonBinding', 'written');
  await s.delete('ClusterResourceSet', 'set');
}

test(
  'a set or a binding that goes with its namespace or its CRD orphans',
  { timeout: 240_000 },
  async ({ sandbox, shared }) => {
    const server = await makeManagement(await startAudited(sandbox, 'losing-crds'));
    const controller = await startController(server.info.controllerAccess);
    onTestFinished(() => controller.stop('SIGKILL'));
    for (const sweep of [deleteNamespace, crd('addonbindings'), crd('clusterresourcesets')]) {
      const s = await new Scenario(server, uniqueName(), shared.a, shared.b).prepare();
      await (await makeManagement(server)).createNamespace(s.namespace);
      await Promise.all([s.cluster('b', { labelled: false }), s.writeBinding('written', { clusterName: s.name('b') })]);
      await s.installed([configMap('addon')], DELETE);
      await s.until('Applied', { cluster: 'b' });
      await sweep(server, s);
      await expect.poll(() => s.inventory('set', s.b)).toMatchObject({ released: true });
      await expect
        .poll(async () =>
          (await server.list('CustomResourceDefinition')).filter(({ metadata }) => metadata.deletionTimestamp),
        )
        .toEqual([]);
      expect([s.a, s.b].flatMap((one) => one.writes(s.id)).filter(({ verb }) => verb === 'delete')).toEqual([]);
      await s.deleteClusters();
    }
  },
);
