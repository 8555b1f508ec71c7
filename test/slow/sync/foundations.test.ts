// The roles cni and cloud-provider. These tests have servers of their own, since such a role concerns a whole cluster.
import { expect } from 'vitest';
import { NEEDED } from '../../support/addons.js';
import { approval, untilHeld } from '../../support/approvals.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test as base } from '../../support/fixtures.js';
import { annotated, API, configMap, daemonSet, deployment, manifests } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';

const test = base.extend<any>({
  pair: [
    async ({ sandbox }, use) => use(await Promise.all(['a', 'b'].map((name) => startAudited(sandbox, name)))),
    { scope: 'file' },
  ],
  s: async ({ own, pair: [a, b] }, use) => {
    const s = await own({ servers: { a, b }, timings: { guardQuietMs: 300, pruneGraceMs: 100, retrySoonMs: 200 } });
    s.clusterSpec = { clusterNetwork: { pods: { cidrBlocks: ['10.1.0.0/16'] } } };
    await use(s);
    await s.controller.stop('SIGKILL');
    for (const server of [a, b])
      for (const namespace of ['kube-system', 'kube-flannel', s.id])
        for (const kind of ['DaemonSet', 'Secret']) await server.deleteAll(kind, namespace);
  },
});

const FLANNEL = { resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.x' }] };
const KINDNET = { resources: [{ kind: 'Addon', name: 'kindnet', version: '1.x' }] };
const VSPHERE = { resources: [{ kind: 'Addon', name: 'cloud-provider-vsphere', version: '1.x' }], values: NEEDED };
const DELETE = { deletionPolicy: 'Delete' };
const AGENT = 'DaemonSet kube-flannel/kube-flannel-ds';

const applied = (s, pair = {}) => s.until('Applied', { type: 'Applied', ...pair });
const flannelOn = (server) => server.get('DaemonSet', 'kube-flannel-ds', 'kube-flannel');
const having = async (s) => [(await flannelOn(s.a)) ? 'a' : [], (await flannelOn(s.b)) ? 'b' : []].flat();
const fileOf = (name, spec) => ({ apiVersion: API, kind: 'ClusterResourceSet', metadata: { name }, spec });

async function flannelOnBoth(s, spec = {}) {
  await Promise.all([s.cluster('a'), s.cluster('b'), s.set({ ...FLANNEL, ...DELETE, ...spec })]);
  await Promise.all(['a', 'b'].map((cluster) => applied(s, { cluster })));
}

async function wipeStatus(s) {
  const target = ['clusterresourcesets.outfitter.cluster.x-k8s.io', s.name('set'), '-n', s.namespace];
  await s.management.kubectl(['patch', ...target, '--subresource=status', '--type=merge', '-p', '{"status":null}']);
  expect((await s.get('ClusterResourceSet', 'set')).status?.deletions).toBeUndefined();
}

test('a set inherits the role of a built-in CNI, for clashes, dependencies and lint', async ({ s }) => {
  await Promise.all([s.cluster(), s.source([configMap('app')])]);
  await s.set({ dependsOn: [{ provides: 'cni' }] }, 'app');
  await s.until('DependencyNotReady', { set: 'app', message: 'No other set provides cni' });
  await s.set(FLANNEL);
  await applied(s);
  await applied(s, { set: 'app' });
  expect((await s.inventory()).provides).toEqual(['cni']);
  await s.set(KINDNET, 'second');
  await s.until('RoleConflict', { set: 'second', message: 'take the cluster out of that set, which deletes nothing' });
  await s.remove();
  await s.until('RoleConflict', { set: 'second', message: `To switch, delete ${AGENT}. Only if` });
  // Nor does the role arrive by an edit of a set that is installed.
  await s.set({ resources: [s.ref(), ...KINDNET.resources] }, 'app');
  await s.until('RoleConflict', { set: 'app' });
  expect(await s.a.get('DaemonSet', 'kindnet', 'kube-system')).toBeUndefined();

  const usual = { clusterSelector: { matchLabels: { cni: 'any' } }, strategy: 'Reconcile' };
  const cwd = folderOf({
    'sets.yaml': manifests(fileOf('one', { ...usual, ...FLANNEL }), fileOf('two', { ...usual, ...KINDNET })),
  });
  const { stdout, stderr } = await commandIn(s, ['lint', '.'], { cwd });
  expect(stdout + stderr).toContain('two also provides cni');
});

test('add-ons that get a role while they run side by side are not rewritten, and are still repaired', async ({
  s,
  remotes,
}) => {
  const addon = (name, more = '') => ({
    [`${name}/addon.yaml`]: `name: ${name}\ndescription: A CNI\nversions: [{version: 1.0.0}]\n${more}`,
    [`${name}/templates/agent.yaml`]: manifests(daemonSet(name)),
  });
  const names = ['first', 'second'];
  await remotes.push({ ...addon('first'), ...addon('second') });
  await Promise.all([s.catalog(remotes), s.cluster()]);
  for (const name of names)
    await s.set({ ...DELETE, resources: [{ kind: 'Addon', name, version: '1.x', catalog: 'platform' }] }, name);
  const revisions = () => Promise.all(names.map(async (set) => (await applied(s, { set })).status.appliedRevision));
  const [before, writes] = [await revisions(), s.a.writes(`/namespaces/${s.id}/`)];

  await remotes.push({ ...addon('first', 'provides: [cni]'), ...addon('second', 'provides: [cni]') });
  for (const name of names) {
    await expect.poll(async () => (await s.inventory(name)).provides).toEqual(['cni']);
    await expect.poll(async () => (await s.get('ClusterResourceSet', name)).status.inheritedRoles).toEqual(['cni']);
    expect((await s.get('ClusterResourceSet', name)).status.approvals).toBeUndefined();
  }
  expect([await revisions(), s.a.writes(`/namespaces/${s.id}/`)]).toEqual([before, writes]);
  expect((await commandIn(s, ['status'])).stdout).toContain('RoleShared: 1 cluster');
  await s.a.deleteAll('DaemonSet', s.id);
  await expect.poll(() => s.a.list('DaemonSet', s.id)).toHaveLength(2);
});

test('a CNI leaves one cluster unasked, and the second waits for an approval, even if the status is lost', async ({
  s,
}) => {
  await flannelOnBoth(s);
  await s.label(null, 'a');
  await expect.poll(() => s.bindings()).toEqual([]);
  await s.label(null, 'b');
  const { message } = await untilHeld(s, AGENT);
  expect(message).toContain(`${s.name('b')}. Only one cluster in ten minutes may lose a CNI`);
  await s.restart('SIGKILL', () => wipeStatus(s));
  const { id } = await untilHeld(s, "The set's status was lost");
  await s.until('WaitingForApproval', { cluster: 'b' });
  expect(await having(s)).toEqual(['b']);
  await approval(s, id);
  await expect.poll(() => having(s)).toEqual([]);
});

test("the deletion of a CNI's set is held, as diff predicts, and repairs go on until it is approved", async ({ s }) => {
  await flannelOnBoth(s);
  const cwd = folderOf({ 'other.yaml': manifests(configMap('unrelated')) });
  const { stdout } = await commandIn(s, ['diff', '-f', '.', '--delete', s.name('set')], { cwd });
  expect(stdout).toContain('would wait for approval');
  await s.restart('SIGKILL', async () => {
    await s.delete('ClusterResourceSet', 'set');
    await wipeStatus(s);
  });
  const { message } = await untilHeld(s, AGENT);
  expect(message).toContain(`2 of 2 clusters would lose the set: ${s.name('a')}, ${s.name('b')}`);
  await s.until('WaitingForApproval', { message: 'give the set deletionPolicy: Orphan' });
  expect((await commandIn(s, ['status'])).stdout).toContain(`outfitter approve ${s.name('set')}`);
  await s.a.delete('DaemonSet', 'kube-flannel-ds', 'kube-flannel');
  await expect.poll(() => having(s)).toEqual(['a', 'b']);
  expect(await commandIn(s, ['approve', s.name('set')])).toMatchObject({ code: 0 });
  await expect.poll(() => s.get('ClusterResourceSet', 'set')).toBeUndefined();
  expect(await having(s)).toEqual([]);
});

test('deleted bindings are held too, and deletionPolicy Orphan ends the hold on a deleted set', async ({ s }) => {
  for (const name of ['a', 'b']) await s.writeBinding(name, { clusterName: s.name(name) });
  await flannelOnBoth(s, { clusterSelector: undefined });
  await Promise.all(['a', 'b'].map((name) => s.delete('AddonBinding', name)));
  await untilHeld(s, '2 of 2 clusters would lose the set');
  await s.delete('ClusterResourceSet', 'set');
  await s.patch('ClusterResourceSet', 'set', { spec: { deletionPolicy: 'Orphan' } });
  await expect.poll(() => s.get('ClusterResourceSet', 'set')).toBeUndefined();
  expect(await having(s)).toEqual(['a', 'b']);
});

test.for([
  ['its own deletionGuard allows it', { deletionGuard: { maxClusters: '100%' } }, () => undefined, []],
  ['the other Cluster is being deleted', {}, (s) => s.delete('Cluster', 'b'), ['b']],
  ['its namespace is being deleted', {}, (s) => s.management.delete('Namespace', s.namespace), ['a', 'b']],
])("the deletion of a CNI's set is not held if %s", async ([, spec, before, left]: any, { s }) => {
  await flannelOnBoth(s, spec);
  await before(s);
  await s.remove();
  expect(await having(s)).toEqual(left);
});

test("the built-in vSphere provider waits while the cluster has the controller of the provider's own template", async ({
  s,
}) => {
  await s.a.apply(daemonSet('vsphere-cpi'), 'kube-system');
  await s.a.apply(deployment('cloud-controller-manager'), s.id);
  await Promise.all([s.cluster(), s.set(VSPHERE)]);
  await s.until('RoleConflict', {
    message: 'already has DaemonSet kube-system/vsphere-cpi, which provides cloud-provider',
  });
  expect([await s.inventory(), await s.a.list('DaemonSet', 'kube-system')]).toMatchObject([undefined, { length: 1 }]);
  await s.a.delete('DaemonSet', 'vsphere-cpi', 'kube-system');
  const before = await applied(s);

  // Once it is installed, nothing looks for another provider: not an update, and not a restart.
  await s.a.apply(daemonSet('vsphere-cpi'), 'kube-system');
  await s.restart();
  await s.set({ ...VSPHERE, values: { ...NEEDED, verbosity: 4 } });
  await expect.poll(async () => (await applied(s)).status.appliedRevision).not.toBe(before.status.appliedRevision);
});

test('a CNI that something else installed is taken over by a set that renders it, and clashes with any other', async ({
  s,
}) => {
  await s.a.apply(daemonSet('cilium'), s.id);
  const uid = await s.uid('cilium', 'DaemonSet');
  await Promise.all([s.cluster(), s.source([daemonSet('cilium')]), s.set(FLANNEL, 'flannel')]);
  await s.patch('Cluster', 'a', { metadata: annotated('shared-roles', 'csi') });
  await s.until('RoleConflict', { set: 'flannel', message: 'shared-roles=csi,cni' });
  await s.set({ provides: ['cni'], ...DELETE });
  await applied(s);
  expect(await s.uid('cilium', 'DaemonSet')).toBe(uid);
  await s.until('RoleConflict', { set: 'flannel', message: 'leaving it may uninstall all of it' });
  await s.patch('Cluster', 'a', { metadata: annotated('shared-roles', 'csi,cni') });
  await applied(s, { set: 'flannel' });
});

test('the advice for a switch names the CNI, and nothing else that its set brought', async ({ s }) => {
  await Promise.all([s.cluster(), s.source([daemonSet('calico-node'), deployment('database')]), s.set()]);
  await applied(s);
  await s.remove();
  await s.set(FLANNEL, 'flannel');
  await s.until('RoleConflict', {
    set: 'flannel',
    message: `To switch, delete DaemonSet ${s.id}/calico-node. Only if`,
  });
  await s.a.delete('DaemonSet', 'calico-node', s.id);
  await applied(s, { set: 'flannel' });
  expect(await s.live('Deployment', 'database')).toBeDefined();
});
