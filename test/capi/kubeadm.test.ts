import { expect } from 'vitest';
import { SHORT_WAITS, startClusterApi, withClusterApi } from '../support/cluster-api/fixtures.js';
import { KUBEADM_PROGRAMS, startKubeadmProviders, withKubeadm } from '../support/cluster-api/kubeadm.js';
import { isInitialized } from '../support/cluster-api/nodes.js';
import { isSkipped } from '../support/cluster-api/programs.js';
import { topology } from '../support/cluster-api/providers.js';
import { CORE_PROGRAMS } from '../support/cluster-api/real.js';
import { PASSWORD, VCENTER_HOST } from '../support/cluster-api/vcenter.js';
import {
  NO_METRICS_PORT,
  VSPHERE_PROGRAMS,
  vsphereFixture,
  vsphereSet,
  writeLogin,
} from '../support/cluster-api/vsphere.js';
import { test as base } from '../support/fixtures.js';
import { base64, condition, configMap, uniqueName } from '../support/scenario.js';
import { startAudited } from '../support/servers.js';

const [OLD, NEW] = ['v1.34.3', 'v1.35.0'];
const HOLD = { lifecycle: { holdUpgrade: true } };
const patiently = { timeout: 180_000 };

const fixtures = base.extend<any>({
  management: [
    async ({ sandbox }, use) => {
      const { server, stop } = await startClusterApi(sandbox, 'management');
      const stopProviders = await startKubeadmProviders(server);
      await use(server);
      await Promise.all([stop(), stopProviders()]);
    },
    { scope: 'file' },
  ],
  /** Makes a scenario beside the providers. Its workload cluster is a bare API server unless one is given. */
  kubeadm: async ({ management, sandbox, own }, use) => {
    let s;
    await use(async (given?) => {
      const a = given ?? (await startAudited(sandbox, uniqueName()));
      s = withKubeadm(withClusterApi(await own({ servers: { management, a, b: a }, timings: SHORT_WAITS })), a.join);
      return s;
    });
    await s.stopMachines();
    if (await s.get('Cluster', 'a')) await s.patch('Cluster', 'a', { spec: { paused: true } });
    const errors = s.controller.errors();
    await s.controller.stop('SIGKILL');
    await s.a.process.stop();
    if (errors.length > 0) throw new Error(`the controller logged errors:\n${errors.join('\n')}`);
  },
  vsphere: vsphereFixture,
});

const SKIPPED = isSkipped('the kubeadm providers', [...CORE_PROGRAMS, ...KUBEADM_PROGRAMS]);
const test = fixtures.skipIf(SKIPPED);
const testOnVsphere = fixtures.skipIf(SKIPPED || isSkipped('the vSphere cloud provider', VSPHERE_PROGRAMS));

const upgradeHold = (s, reason, message = '') => s.until(reason, { type: 'UpgradeHold', message, ...patiently });

/** Shows that Cluster API has seen the new version, and that Outfitter's hold is what it waits for. */
async function expectHeld(s) {
  await expect
    .poll(async () => condition(await s.get('Cluster', 'a'), 'TopologyReconciled').message)
    .toContain('before-upgrade.hook.cluster.cluster.x-k8s.io/outfitter');
  await s.idle();
  expect((await s.controlPlane()).spec.version).toBe(OLD);
}

test('a new cluster gets its set, and a deleted one keeps its control plane until its load balancer is gone', async ({
  kubeadm,
}) => {
  const s = await kubeadm();
  await s.source([configMap('cni')]);
  await s.set({ lifecycle: { teardown: { deleteLoadBalancers: true, uninstall: true } } });
  await s.kubeadmCluster(OLD, 1);
  await s.until('Applied', patiently);
  await s.untilSettled(OLD, 2);
  await s.until('Armed', { type: 'TeardownHold' });

  const metadata = { name: 'shop', finalizers: ['service.kubernetes.io/load-balancer-cleanup'] };
  await s.a.apply(
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } },
    s.id,
  );
  await s.delete('Cluster', 'a');
  await s.until('Holding', { type: 'TeardownHold', message: `${s.id}/shop` });
  await expect.poll(() => s.workers('Machine'), patiently).toHaveLength(1);
  await expect
    .poll(async () => condition(await s.get('Cluster', 'a'), 'Deleting').reason)
    .toBe('WaitingForWorkersDeletion');
  await s.idle();
  expect((await s.controlPlane()).metadata.deletionTimestamp).toBeUndefined();
  expect(await s.uid('cni')).toBeDefined();

  // The test stands in for the cloud provider that has removed the load balancer.
  await s.a.patch('Service', 'shop', s.id, { metadata: { finalizers: null } });
  await expect.poll(() => s.get('Cluster', 'a'), patiently).toBeUndefined();
  await s.event('TeardownDone');
  expect([await s.uid('cni'), await s.workers('Machine')]).toEqual([undefined, []]);
});

test('an upgrade waits for a broken set, and then replaces every Machine', async ({ kubeadm }) => {
  const s = await kubeadm();
  await s.source([configMap('cni')]);
  await s.set(HOLD);
  await s.kubeadmCluster(OLD, 1);
  await s.untilSettled(OLD, 2);
  await s.until('Applied');
  await upgradeHold(s, 'Armed');

  await s.source('not: [yaml');
  await s.upgradeTo(NEW);
  await upgradeHold(s, 'Holding', `The upgrade to ${NEW} is held`);
  await expectHeld(s);
  await s.source([configMap('cni')]);
  await s.untilSettled(NEW, 2);
  await upgradeHold(s, 'Armed');
  await s.event('UpgradeReleased', NEW);
});

test('in the middle of an upgrade a new login arrives, and any other change waits', async ({ kubeadm }) => {
  const s = await kubeadm();
  const login = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'login' },
    stringData: { password: '{{values.password}}' },
  };
  const publish = (level) => s.source([login, configMap('settings', { level })]);
  await Promise.all([publish('1'), writeLogin(s, 'first-password')]);
  await s.set({
    ...HOLD,
    resources: [s.ref('source', { template: true })],
    valuesFrom: [{ kind: 'Secret', name: s.name('login'), from: 'Set' }],
  });
  await s.kubeadmCluster(OLD);
  await s.untilSettled(OLD);
  await s.until('Applied');
  await upgradeHold(s, 'Armed');

  s.machinesBoot = false;
  await s.upgradeTo(NEW);
  await s.untilMachine(NEW);
  await writeLogin(s, 'second-password');
  await expect.poll(async () => (await s.live('Secret', 'login')).data.password).toBe(base64('second-password'));
  await publish('2');
  await s.until('WaitingForUpgrade', { message: `from ${OLD} to ${NEW}` });
  expect(await s.data('settings')).toEqual({ level: '1' });

  s.machinesBoot = true;
  await s.untilSettled(NEW);
  await expect.poll(() => s.data('settings')).toEqual({ level: '2' });
});

/** A cluster on vSphere. Its Machine gets its Node only once the cloud provider has given that a provider ID. */
async function onVsphere({ kubeadm, vsphere }, spec, workers?) {
  const vCenter = await vsphere.startVCenter();
  const s = await kubeadm(await vsphere.startCluster(vCenter));
  const { port, thumbprint } = vCenter;
  await writeLogin(s, PASSWORD);
  await s.set({ ...vsphereSet(s, { server: VCENTER_HOST, port, thumbprint, ...NO_METRICS_PORT }), ...HOLD, ...spec });
  await s.kubeadmCluster(OLD, workers);
  await s.untilSettled(OLD);
  await s.until('Applied', patiently);
  await upgradeHold(s, 'Armed');
  return { s, vCenter };
}

testOnVsphere('a wrong vCenter password holds an upgrade, and names the Node', async ({ vsphere, kubeadm }) => {
  const { s, vCenter } = await onVsphere({ kubeadm, vsphere }, { healthTimeout: '20s' }, 0);
  await vCenter.changePassword('the-new-password');
  await s.patch('Cluster', 'a', { spec: topology(OLD, 1) });
  await expect.poll(() => s.a.list('Node'), patiently).toHaveLength(2);
  const { name } = (await s.a.list('Node')).find((node) => !isInitialized(node)).metadata;
  await s.until('Unhealthy', { message: `Node ${name}`, ...patiently });
  await s.upgradeTo(NEW);
  await upgradeHold(s, 'Holding', `Node ${name}`);
  await expectHeld(s);

  await writeLogin(s, vCenter.password);
  await s.untilSettled(NEW, 2);
  await s.until('Applied', patiently);
});

testOnVsphere(
  'a corrected vCenter password reaches an upgrade that waits for a Node that needs it',
  async ({ vsphere, kubeadm }) => {
    // The update of an Unhealthy set never waits, so the set must not become that. With restartOnChange, the new login
    // changes the DaemonSet too.
    const { s, vCenter } = await onVsphere({ kubeadm, vsphere }, { healthTimeout: '1h', restartOnChange: true });
    s.machinesBoot = false;
    await s.upgradeTo(NEW);
    const { name } = (await s.untilMachine(NEW)).metadata;
    await vCenter.changePassword('the-new-password');
    s.machinesBoot = true;
    await s.until('Progressing', { message: name, ...patiently });
    await expect.poll(() => s.a.provider.logs(), patiently).toContain('Login failure');
    expect(isInitialized(await s.a.get('Node', name))).toBe(false);
    expect((await s.controlPlane()).status.version).toBe(OLD);

    await writeLogin(s, vCenter.password);
    await s.untilSettled(NEW);
    await expect
      .poll(
        async () =>
          (await s.a.list('Pod', 'kube-system', 'component=cloud-controller-manager')).map(
            ({ spec }) => spec.containers[0].image,
          ),
        patiently,
      )
      .toEqual([expect.stringContaining(':v1.35.')]);
    await s.until('Applied', patiently);
  },
);
