import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { configMap, daemonSet, manifests } from '../../support/scenario.js';

const TIDY = { prune: true, deletionPolicy: 'Delete' };
const B = { cluster: 'b' };

test("a kubeconfig that leads to another Cluster's API server writes and deletes nothing there", async ({ s }) => {
  await s.cluster('b');
  await s.installed([daemonSet('cni')], TIDY);
  await s.source([configMap('only-for-b')], 'extra');
  await s.set({ ...TIDY, clusterSelector: undefined, resources: [s.ref('extra')] }, 'extra');
  await s.writeBinding('extra', { clusterName: s.name('b'), setName: s.name('extra') });
  await Promise.all([s.until('Applied', B), s.until('Applied', { ...B, set: 'extra' })]);
  const writes = s.a.writes(s.id);

  await s.kubeconfig(s.a.info.controllerAccess, 'b');
  const message = `The kubeconfig leads to the API server of Cluster ${s.name('a')}`;
  await Promise.all(['set', 'extra'].map((set) => s.until('Conflict', { ...B, set, message })));
  const cwd = folderOf({ 'source.yaml': manifests(configMap(s.name('source'), { a: manifests(daemonSet('cni')) })) });
  expect(await commandIn(s, ['diff', '-f', '.'], { cwd })).toMatchObject({
    code: 2,
    stdout: expect.stringContaining('Conflict'),
  });
  await s.label(null, 'b');
  await s.event('UninstallIncomplete', message);
  expect(s.a.writes(s.id)).toEqual(writes);
  await s.until('Applied');

  await s.kubeconfig(s.b.info.controllerAccess, 'b');
  await s.until('Applied', { ...B, set: 'extra' });
});

test('an API server without the inventory that the set had there is named, on an install and on an uninstall', async ({
  s,
}) => {
  await s.installed([daemonSet('cni')], TIDY);
  await s.kubeconfig(s.b.info.controllerAccess);
  await approval(s, (await untilHeld(s, 'the kubeconfig now names')).id);
  await s.event('RecordMissing', `check Secret ${s.name('a')}-kubeconfig`);
  await expect.poll(async () => (await s.bindings())[0].status.server?.address).toBe(s.b.info.controllerAccess.url);
  await s.restart('SIGKILL', async () => {
    await s.b.delete('Secret', s.inventoryName('set'), 'kube-system');
    await s.delete('ClusterResourceSet', 'set');
  });
  await s.event('UninstallIncomplete', 'Nothing was deleted. The API server has no inventory');
  await s.a.delete('Secret', s.inventoryName('set'), 'kube-system');
});

test('of two Clusters for one API server one writes, and the other takes over when that is gone', async ({ s }) => {
  const image = async () => (await s.live('DaemonSet', 'cni')).spec.template.spec.containers[0].image;
  await s.source([daemonSet('cni', 'example.com/{{cluster.name}}')]);
  await Promise.all(['a', 'twin'].map((name) => s.cluster(name)));
  await s.set({ resources: [s.ref('source', { template: true })] });
  await s.untilSet('Conflict');
  await expect.poll(() => s.uid('cni', 'DaemonSet')).toBeDefined();
  const [owner, other] = (await image()).endsWith('twin') ? ['twin', 'a'] : ['a', 'twin'];
  await s.until('Conflict', { cluster: other, message: `Cluster ${s.name(owner)}` });
  await s.barrier();
  expect(s.a.writes(`${s.id}/daemonsets`)).toHaveLength(1);
  await s.delete('Cluster', owner);
  await expect.poll(image).toBe(`example.com/${s.name(other)}`);
});

test('a Cluster that says it replaces the owner takes the API server over in place', async ({ s }) => {
  await s.installed([daemonSet('cni')], TIDY);
  const uid = await s.uid('cni', 'DaemonSet');
  await s.cluster('right');
  const { message } = await s.until('Conflict', { cluster: 'right' });
  const [, annotation] = /annotate this Cluster (\S+)$/.exec(message)!;
  await s.management.kubectl(['annotate', 'cluster', s.name('right'), '-n', s.namespace, annotation]);
  await s.until('Applied', { cluster: 'right' });
  await s.kubeconfig(s.b.info.controllerAccess);
  await s.until('Applied');
  expect([await s.uid('cni', 'DaemonSet'), (await s.inventory()).cluster.name]).toEqual([uid, s.name('right')]);
});
