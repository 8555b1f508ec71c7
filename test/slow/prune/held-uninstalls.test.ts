import { expect, onTestFinished } from 'vitest';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { approval, untilHeld } from '../../support/approvals.js';
import { commandIn, folderOf } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { canary } from '../../support/rollouts.js';
import { API, condition, configMap, manifests } from '../../support/scenario.js';
import { projectTimings, timingFlags } from '../../support/timings.js';

const DELETE = { deletionPolicy: 'Delete' };
const TYPO = { clusterSelector: { matchLabels: { typo: 'in' } } };
const NAMES = ['a', 'b', 'c'];

/** A set on three clusters. The third is the management cluster itself. */
async function fleet(s, spec = {}) {
  await s.management.createNamespace(s.id);
  await Promise.all([s.source([configMap('addon')]), s.cluster('a'), s.cluster('b')]);
  await s.cluster('c', { access: s.management.info.controllerAccess });
  await s.set({ ...DELETE, ...spec });
  await Promise.all(NAMES.map((cluster) => s.until('Applied', { cluster })));
  await s.untilSet('Ready');
}

/** The names of the clusters that have the add-on. */
async function having(s) {
  const found = await Promise.all([s.a, s.b, s.management].map((server) => s.live('ConfigMap', 'addon', server)));
  return NAMES.filter((_, index) => found[index]);
}

test('a mistyped selector is held across a restart, repairs go on, and undoing it deletes nothing', async ({ s }) => {
  await fleet(s);
  const spec = { ...(await s.get('ClusterResourceSet', 'set')).spec, ...TYPO };
  const cwd = folderOf({
    'set.yaml': manifests({ apiVersion: API, kind: 'ClusterResourceSet', metadata: { name: s.name('set') }, spec }),
  });
  expect((await commandIn(s, ['diff', '-f', '.'], { cwd })).stdout).toContain(
    'The uninstall would wait for approval. 3 of 3 clusters',
  );

  await s.set({ ...DELETE, ...TYPO });
  const held = await untilHeld(s, `On ${s.name('a')} it deletes up to 1 object: ConfigMap ${s.id}/addon`);
  expect(held.message).toContain('3 of 3 clusters no longer match');
  expect(held.action).toBe('Uninstall');
  await s.until('WaitingForApproval', { message: `outfitter approve ${s.name('set')} -n ${s.namespace}` });
  await s.event('WaitingForApproval');
  expect(await s.controller.metrics()).toContain(
    `approvals_pending{set_namespace="${s.namespace}",set="${s.name('set')}",action="Uninstall"} 1`,
  );
  expect((await commandIn(s, ['status'])).stdout).toContain(`--id ${held.id}`);

  await s.restart('SIGKILL', () => s.a.delete('ConfigMap', 'addon', s.id));
  await expect.poll(() => having(s)).toEqual(NAMES);
  // Nor does deleting a held binding get round the hold.
  await s.management.delete('AddonBinding', (await s.bindings({ cluster: 'b' }))[0].metadata.name, s.namespace);
  await s.idle();
  expect([await untilHeld(s), await having(s)]).toEqual([held, NAMES]);

  await s.set(DELETE);
  expect((await s.untilSet('Ready')).status).toMatchObject({ clusters: { ready: 3 } });
  expect([(await s.get('ClusterResourceSet', 'set')).status.approvals, await having(s)]).toEqual([undefined, NAMES]);
});

test('a user who may only read sets and create approvals approves, and the approval counts once', async ({ s }) => {
  await fleet(s);
  await s.set({ ...DELETE, ...TYPO });
  const { id } = await untilHeld(s, '3 of 3');
  const rbac = 'rbac.authorization.k8s.io';
  const apiGroups = ['outfitter.cluster.x-k8s.io'];
  const metadata = { name: s.id };
  await s.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    {
      apiVersion: `${rbac}/v1`,
      kind: 'Role',
      metadata,
      rules: [
        { apiGroups, resources: ['clusterresourcesets'], verbs: ['get'] },
        { apiGroups, resources: ['addonapprovals'], verbs: ['create'] },
      ],
    },
    {
      apiVersion: `${rbac}/v1`,
      kind: 'RoleBinding',
      metadata,
      roleRef: { apiGroup: rbac, kind: 'Role', name: s.id },
      subjects: [{ kind: 'ServiceAccount', name: s.id, namespace: s.namespace }],
    },
  ]);
  const token = (await s.management.kubectl(['create', 'token', s.id, '-n', s.namespace])).stdout;
  const kubeconfig = `${folderOf({ kubeconfig: formatKubeconfig({ ...s.management.info.access, user: { token } }) })}/kubeconfig`;
  const approve = (...args) => commandIn(s, ['approve', s.name('set'), ...args], { kubeconfig });
  expect(await approve('--id', '0123456789')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`Uninstall ${id}`),
  });
  expect(await approve('--dry-run')).toMatchObject({ code: 0, stdout: expect.stringContaining('3 of 3 clusters') });
  await approval(s, '0123456789');
  await expect.poll(async () => condition(await s.get('AddonApproval', '0123456789'))?.reason).toBe('NothingHeld');
  await approval(s, id, 'mistyped');
  await expect.poll(async () => condition(await s.get('AddonApproval', id))?.reason).toBe('SetNotFound');
  expect(await having(s)).toEqual(NAMES);

  expect(await approve()).toMatchObject({ code: 0, stdout: expect.stringContaining(`Uninstall ${id}`) });
  await expect.poll(() => having(s)).toEqual([]);
  expect(condition(await s.get('AddonApproval', `set-${id}`)).reason).toBe('Used');
  expect(await approve()).toMatchObject({ code: 1, stderr: expect.stringContaining('holds nothing') });

  await fleet(s);
  await s.set({ ...DELETE, ...TYPO });
  expect((await untilHeld(s, '3 of 3')).id).not.toBe(id);
  await s.idle();
  expect(await having(s)).toEqual(NAMES);
});

test('a typo that matches other clusters, or comes while one is paused, is held too', async ({ s }) => {
  await fleet(s);
  await s.cluster('other', { access: null, labelled: false });
  await s.patch('Cluster', 'other', { metadata: { labels: { typo: 'in' } } });
  await s.patch('Cluster', 'b', { spec: { paused: true } });
  await s.set({ ...DELETE, ...TYPO });
  await untilHeld(s, 'A selector edit takes the set off all of its clusters');
  await s.patch('Cluster', 'b', { spec: { paused: false } });
  await s.until('WaitingForApproval', { cluster: 'b' });
  await s.idle();
  expect(await having(s)).toEqual(NAMES);
  await s.remove();
  expect(await having(s)).toEqual([]);
});

test('maxClusters lets one cluster go, holds the next within ten minutes, and holds no update', async ({ s }) => {
  await fleet(s, { deletionGuard: { maxClusters: '10%' } });
  await s.label(null, 'a');
  await expect.poll(() => s.bindings()).toEqual([]);
  await s.restart('SIGKILL', () => s.label(null, 'b'));
  await untilHeld(s, 'deletionGuard.maxClusters is 10%, and 1 other left in the last ten minutes');
  await s.source([configMap('addon', { version: '2' })]);
  await expect.poll(() => s.data('addon', s.management)).toEqual({ version: '2' });
  await s.idle();
  expect([await having(s), await s.data('addon', s.b)]).toEqual([['b', 'c'], undefined]);
  await s.label('in', 'b');
  await s.untilSet('Ready');
  expect(await s.data('addon', s.b)).toEqual({ version: '2' });
});

test('labels that go one after the other are held together, and putting them back one by one loses none', async ({
  s,
}) => {
  await fleet(s, { deletionGuard: { maxClusters: 2 } });
  await s.management.kubectl(['label', 'cluster', '-n', s.namespace, '-l', s.id, `${s.id}-`]);
  await untilHeld(s, '3 of 3');
  await Promise.all(['a', 'b'].map((name) => s.label('in', name)));
  const { id } = await untilHeld(s, `1 of 3 clusters no longer matches: ${s.name('c')}`);
  await s.idle();
  expect(await having(s)).toEqual(NAMES);
  await approval(s, id);
  await expect.poll(() => having(s)).toEqual(['a', 'b']);
});

test('with a rollout, an approved uninstall goes through the waves', async ({ s }) => {
  const rollout = (soak) => ({ rollout: { waves: [canary(soak)] } });
  await fleet(s, rollout('1h'));
  await s.patch('Cluster', 'a', { metadata: { labels: { tier: 'canary' } } });
  await s.set({ ...DELETE, ...TYPO, ...rollout('1h') });
  await approval(s, (await untilHeld(s, '3 of 3')).id);
  await expect.poll(async () => (await s.untilSet('WaitingForRollout')).message).toContain('has soaked until');
  await s.until('WaitingForRollout', { cluster: 'b' });
  await s.idle();
  expect(await having(s)).toEqual(['b', 'c']);
  await s.set({ ...DELETE, ...TYPO, ...rollout('0s') });
  await expect.poll(() => having(s)).toEqual([]);
});

test('a shard holds an uninstall until the main controller allows it', async ({ own }) => {
  const s = await own();
  const flags = [`--namespace=${s.namespace}`, '--shard=east', ...timingFlags(projectTimings())];
  const shard = await startController(s.management.info.controllerAccess, { flags });
  onTestFinished(() => shard.stop('SIGKILL'));
  await fleet(s);
  await s.patch('Cluster', 'a', { metadata: { labels: { 'outfitter.cluster.x-k8s.io/shard': 'east' } } });
  await s.restart('SIGKILL', async () => {
    await s.set({ ...DELETE, ...TYPO });
    await s.until('Uninstalling', { message: 'The main controller has yet to allow the uninstall' });
    await s.timersHaveRun(shard);
  });
  expect(await having(s)).toEqual(NAMES);
  await approval(s, (await untilHeld(s, '3 of 3')).id);
  await expect.poll(() => having(s)).toEqual([]);
});
