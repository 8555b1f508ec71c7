import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { packDocument } from '../../../src/kube/secret-store.js';
import { test } from '../../support/fixtures.js';
import { annotated, configMap, daemonSet, manifests } from '../../support/scenario.js';

const TIDY = { prune: true, deletionPolicy: 'Delete' };
const own = configMap('own');
const ourKey = (metadata?) => configMap('coredns', { ours: 'added' }, metadata);

async function create(s, object, fieldManager) {
  const path = await s.a.path(object.kind, undefined, s.id);
  return s.a.client.request('POST', path, { body: object, query: { fieldManager } });
}
const byKubeadm = (s) => create(s, configMap('coredns', { Corefile: '.:53 {}' }), 'kubeadm');
const kubectlApply = (s, ...objects) => s.a.kubectl(['apply', '-n', s.id, '-f', '-'], manifests(...objects));
const untilOnlyOwn = (s) =>
  expect.poll(async () => (await s.inventory()).objects.map(({ name }) => name)).toEqual(['own']);

test('a ConfigMap and a Node that a pruning set only added to stay when it drops them, twice', async ({ s }) => {
  // A Node on `a` would keep the other tests' DaemonSets from being healthy.
  await Object.assign(s, { a: s.management }).prepare();
  const node = (labels?) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name: s.id, labels } });
  await Promise.all([byKubeadm(s), create(s, node(), 'kubelet')]);
  await s.installed([own], TIDY);
  for (const round of ['first', 'second']) {
    await s.source([own, ourKey(), node({ round })]);
    await expect.poll(async () => (await s.a.get('Node', s.id)).metadata.labels?.round).toBe(round);
    await s.source([own]);
    await untilOnlyOwn(s);
  }
  expect(await s.event('PruneSkipped')).toContain(`ConfigMap ${s.id}/coredns: it was there before the set`);
  expect([await s.data('coredns'), s.a.writes(s.id).filter(({ verb }) => verb === 'delete')]).toEqual([
    { Corefile: '.:53 {}', ours: 'added' },
    [],
  ]);
});

test('a found object stays through a rename and an uninstall, and what the set made goes', async ({ s }) => {
  await byKubeadm(s);
  await s.installed([own, ourKey()], TIDY);
  await s.set(TIDY, 'renamed');
  await s.remove();
  await s.until('Applied', { set: 'renamed' });
  await s.remove('renamed');
  expect(s.deleted()).toEqual(['own']);
});

test('a found object stays if the controller is killed between writing it and updating the inventory', async ({
  s,
  proxies,
}) => {
  const proxy = await proxies.http(s.a);
  proxy.intercept = ({ method }) => method === 'PUT';
  await create(s, configMap('coredns', { ours: 'theirs' }), 'kubeadm');
  await Promise.all([s.source([own, ourKey()]), s.cluster('a', { access: proxy.access }), s.set(TIDY)]);
  await expect.poll(() => s.data('coredns')).toEqual({ ours: 'added' });
  await s.restart('SIGKILL', () => (proxy.intercept = undefined));
  await s.until('Applied');
  await s.remove();
  expect(s.deleted()).toEqual(['own']);
});

test('a found object that is annotated prune: enabled is deleted', async ({ s }) => {
  await byKubeadm(s);
  await s.installed([own, ourKey(annotated('prune', 'enabled'))], TIDY);
  await s.source([own]);
  await expect.poll(() => s.deleted()).toEqual(['coredns']);
});

test('a found object is not recreated, unless the source also says prune: enabled', async ({ s }) => {
  const frozen = (value, annotations = {}) => ({
    ...configMap(
      'frozen',
      { value },
      { annotations: { ...annotated('recreate', 'enabled').annotations, ...annotations } },
    ),
    immutable: true,
  });
  await create(s, frozen('theirs'), 'kubeadm');
  await Promise.all([s.source([frozen('ours')]), s.cluster(), s.set()]);
  await s.until('ApplyFailed', { message: 'It is not recreated: it was there before the set' });
  await s.source([frozen('ours', annotated('prune', 'enabled').annotations)]);
  await expect.poll(() => s.data('frozen')).toEqual({ value: 'ours' });
});

test('where an early inventory does not say whose an object is, an older one with another writer stays', async ({
  s,
}) => {
  await byKubeadm(s);
  // Timestamps have whole seconds.
  await sleep(1000);
  await s.installed([own, ourKey(), configMap('made')], TIDY);
  await s.restart('SIGKILL', async () => {
    const inventory = await s.inventory();
    const objects = inventory.objects.map(({ owned: _owned, foreign: _foreign, ...object }) => object);
    await s.a.patch('Secret', s.inventoryName(), 'kube-system', {
      data: { 'record.json.gz': packDocument({ ...inventory, objects }) },
    });
    await s.a.patch('ConfigMap', 'coredns', s.id, { metadata: annotated('found', null) });
    await s.a.patch('ConfigMap', 'made', s.id, { data: { theirs: 'added' } });
    await s.source([own]);
  });
  await untilOnlyOwn(s);
  expect(s.deleted()).toEqual(['made']);
});

function agent(env, livenessProbe) {
  const object: any = daemonSet('agent');
  Object.assign(object.spec.template.spec.containers[0], {
    env: env.map((name) => ({ name, value: '1' })),
    livenessProbe,
  });
  return object;
}
const container = async (s) => (await s.live('DaemonSet', 'agent')).spec.template.spec.containers[0];

test("a field that kubectl left causes a refusal that names it, and takeOverFrom makes the object the set's", async ({
  s,
}) => {
  await kubectlApply(s, agent(['KEPT', 'DROPPED'], { httpGet: { port: 80 } }));
  const uid = await s.uid('agent', 'DaemonSet');
  await Promise.all([s.source([own, agent(['KEPT'], { tcpSocket: { port: 80 } })]), s.cluster(), s.set(TIDY)]);
  await s.until('ApplyFailed', { message: 'takeOverFrom: [kubectl-client-side-apply]' });
  await s.set({ ...TIDY, takeOverFrom: ['kubectl'] });
  await s.until('Applied');
  const { env, livenessProbe } = await container(s);
  expect([env, livenessProbe.httpGet, await s.uid('agent', 'DaemonSet')]).toEqual([
    [{ name: 'KEPT', value: '1' }],
    undefined,
    uid,
  ]);
  await s.source([own]);
  await expect.poll(() => s.deleted()).toEqual(['agent']);
});

test('takeOverFrom that is added later removes the leftovers, with no change to the source', async ({ s }) => {
  await kubectlApply(s, agent(['KEPT', 'DROPPED'], undefined));
  const before = await s.installed([agent(['KEPT'], undefined)], TIDY);
  expect((await container(s)).env).toHaveLength(2);
  await s.set({ ...TIDY, takeOverFrom: ['kubectl'] });
  await s.untilUpdated(before);
  expect((await container(s)).env).toHaveLength(1);
  await s.remove();
  expect(s.deleted()).toEqual(['agent']);
});

test.for([
  ['patched', (s) => s.a.kubectl(['label', '-n', s.id, 'configmap', 'coredns', 'edited=yes'])],
  ['applied to', (s) => kubectlApply(s, configMap('coredns', { edited: 'yes' }))],
])("takeOverFrom does not make an object the set's that kubectl only %s", async ([, edit]: any, { s }) => {
  await byKubeadm(s);
  await edit(s);
  await s.installed([own, ourKey()], { ...TIDY, takeOverFrom: ['kubectl'] });
  await s.remove();
  expect([s.deleted(), (await s.data('coredns')).Corefile]).toEqual([['own'], '.:53 {}']);
});
