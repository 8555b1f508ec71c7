import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test } from '../../support/cluster-api/fixtures.js';
import { CAPI, labType } from '../../support/cluster-api/providers.js';
import { commandIn } from '../../support/command.js';
import { HELM } from '../../support/programs.js';
import { annotated, condition, configMap, eventually, manifests } from '../../support/scenario.js';

const CLEANUP = 'service.kubernetes.io/load-balancer-cleanup';
const HELD = ['Cluster teardown', 'MachineDeployment teardown'];

const teardown = (more = {}) => ({ lifecycle: { teardown: { deleteLoadBalancers: true, ...more } } });
const hold = (s, reason, message = '', more = {}) => s.until(reason, { type: 'TeardownHold', message, ...more });
const service = (name, type = 'LoadBalancer', finalizers: string[] = []) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name, finalizers },
  spec: { type, ports: [{ port: 80 }] },
});

/** A Service of the cluster's users, with a cloud provider's finalizer. The result stands in for that provider. */
async function loadBalancer(s, onTestFinished) {
  await s.a.apply(service('shop', 'LoadBalancer', [CLEANUP]), s.id);
  const finish = async () => {
    if (await s.live('Service', 'shop')) await s.a.patch('Service', 'shop', s.id, { metadata: { finalizers: null } });
  };
  onTestFinished(() => finish().then(() => s.a.delete('Service', 'shop', s.id)));
  return finish;
}

async function armed(s, spec = teardown(), replicas = 1) {
  await Promise.all([s.source([configMap('cni')]), s.classCluster({ replicas })]);
  await s.set(spec);
  await s.until('Applied', { type: 'Applied' });
  await hold(s, 'Armed');
}

async function keepsControlPlane(s) {
  await Promise.all([s.idle(), s.clusterApiBarrier()]);
  expect((await s.controlPlane()).metadata.deletionTimestamp).toBeUndefined();
}

test('a deleted Cluster keeps its control plane until its LoadBalancer Services are gone', async ({
  beside,
  onTestFinished,
}) => {
  const s = await beside();
  await armed(s);
  const finish = await loadBalancer(s, onTestFinished);
  await s.a.apply(service('inner', 'ClusterIP'), s.id);
  expect(await s.holds()).toEqual(HELD);
  await s.delete('Cluster', 'a');
  await hold(s, 'Holding', `Waiting for 1 LoadBalancer Service to go: ${s.id}/shop`);
  expect((await s.live('Service', 'shop')).metadata.deletionTimestamp).toBeDefined();
  await expect.poll(() => s.workers('Machine')).toEqual([]);
  expect((await commandIn(s, ['status'])).stdout).toContain('TeardownHold Holding: 1 cluster');
  await s.a.delete('ConfigMap', 'cni', s.id);
  await expect.poll(() => s.uid('cni')).toBeDefined();
  await keepsControlPlane(s);
  await finish();
  await s.untilGone();
  await s.event('TeardownDone');
  await expect.poll(() => s.bindings()).toEqual([]);
  expect(s.deleted()).toEqual(['shop']);
  expect(s.controller.errors()).toEqual([]);
});

test("an Ingress's and a Gateway's load balancers are awaited too, and a set does not put its own back", async ({
  beside,
}) => {
  const s = await beside();
  const ingress = (name, finalizers: string[] = []) => ({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'Ingress',
    metadata: { name, finalizers },
    spec: { defaultBackend: { service: { name: 'shop', port: { number: 80 } } } },
  });
  const crd: any = standInCrd('gateway.networking.k8s.io', 'Gateway', ['v1beta1']);
  crd.metadata.annotations = { 'api-approved.kubernetes.io': 'unapproved, a stand-in' };
  await s.a.apply(crd);
  const metadata = { name: 'edge', finalizers: ['gateway.k8s.aws/alb'] };
  await s.a.apply(
    [
      ingress('shop', ['ingress.k8s.aws/resources']),
      { apiVersion: 'gateway.networking.k8s.io/v1beta1', kind: 'Gateway', metadata },
    ],
    s.id,
  );
  await armed(s);
  await s.source([configMap('cni'), ingress('own')]);
  await expect.poll(() => s.live('networking.k8s.io/v1 Ingress', 'own')).toBeDefined();

  await s.delete('Cluster', 'a');
  await hold(s, 'Holding', `Waiting for 1 Gateway to go: ${s.id}/edge. Waiting for 1 Ingress to go: ${s.id}/shop`);
  await s.a.patch('networking.k8s.io/v1 Ingress', 'shop', s.id, { metadata: { finalizers: null } });
  await keepsControlPlane(s);
  await s.a.patch('gateway.networking.k8s.io/v1beta1 Gateway', 'edge', s.id, { metadata: { finalizers: null } });
  await s.untilGone();
  await s.event('TeardownDone');
  expect(s.deleted().toSorted()).toEqual(['edge', 'own', 'shop']);
  expect(await s.live('networking.k8s.io/v1 Ingress', 'own')).toBeUndefined();
});

test('after the timeout it lets go, and names what is left', async ({ beside, onTestFinished }) => {
  const s = await beside();
  await armed(s, teardown({ timeout: '5s' }));
  await loadBalancer(s, onTestFinished);
  await s.delete('Cluster', 'a');
  await s.untilGone();
  expect(await s.event('TeardownTimedOut')).toContain(`${s.id}/shop`);
});

test('a control plane that is deleted around the hold is reported, and not waited for', async ({
  beside,
  onTestFinished,
}) => {
  const s = await beside();
  await armed(s);
  await loadBalancer(s, onTestFinished);
  const where = [labType('LabControlPlane'), (await s.controlPlane()).metadata.name, s.namespace];
  await s.management.patch(...where, { metadata: { finalizers: ['example.com/provider'] } });
  await s.delete('Cluster', 'a');
  await s.management.delete(...where);
  expect(condition(await hold(s, 'Bypassed', 'shop'), 'TeardownHold').status).toBe('False');
  await s.management.patch(...where, { metadata: { finalizers: null } });
  await s.untilGone();
  expect(await s.event('TeardownBypassed')).toContain('shop');
});

test('keepWorkers keeps the Machines, and lets a single one be deleted', async ({ beside, onTestFinished }) => {
  const s = await beside();
  await armed(s, teardown({ keepWorkers: true }), 2);
  const finish = await loadBalancer(s, onTestFinished);
  await expect.poll(() => s.holds()).toEqual([...HELD, 'Machine machine', 'Machine machine']);
  const [{ metadata }] = await s.workers('Machine');
  await s.management.delete(`${CAPI} Machine`, metadata.name, s.namespace);
  await expect.poll(() => s.management.get(`${CAPI} Machine`, metadata.name, s.namespace)).toBeUndefined();
  await s.delete('Cluster', 'a');
  await hold(s, 'Holding', 'shop');
  await keepsControlPlane(s);
  expect(await s.workers('Machine')).not.toEqual([]);
  await finish();
  await s.untilGone();
});

test('sets are uninstalled after the load balancers, in reverse order, the CNI last, and volumes stay', async ({
  beside,
  onTestFinished,
}) => {
  const s = await beside();
  const uninstall = { lifecycle: { teardown: { uninstall: true } } };
  const claim = {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name: 'data', ...annotated('prune', 'enabled') },
    spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
  };
  await armed(s, { ...teardown({ uninstall: true }), provides: ['cni'] } as any);
  await Promise.all([
    s.source([configMap('operator')], 'operator'),
    s.source([configMap('app'), claim, service('own')], 'app'),
  ]);
  await s.set({ ...uninstall, resources: [s.ref('operator')] }, 'operator');
  await s.set({ ...uninstall, resources: [s.ref('app')], dependsOn: [{ name: s.name('operator') }] }, 'app');
  await s.until('Applied', { set: 'app', type: 'Applied' });
  const finish = await loadBalancer(s, onTestFinished);
  // As one `kubectl delete -f` of the sets and the Cluster would.
  await Promise.all(['app', 'operator', 'set'].map((name) => s.delete('ClusterResourceSet', name)));
  await s.delete('Cluster', 'a');
  await hold(s, 'Holding', 'shop');
  await keepsControlPlane(s);
  expect(s.deleted().sort()).toEqual(['own', 'shop']);
  await finish();
  await s.untilGone();
  expect(s.deleted().slice(2)).toEqual(['app', 'operator', 'cni']);
  expect((await s.live('PersistentVolumeClaim', 'data')).metadata.deletionTimestamp).toBeUndefined();
  await expect.poll(() => s.management.list('ClusterResourceSet', s.namespace)).toEqual([]);
});

test('a teardown touches no server that a wrong kubeconfig names', async ({ beside, onTestFinished }) => {
  const s = await beside();
  await armed(s, teardown({ uninstall: true, timeout: '5s' }));
  await s.management.createNamespace(s.id);
  await s.management.apply(service('not-ours'), s.id);
  onTestFinished(() => s.management.delete('Service', 'not-ours', s.id));
  await s.kubeconfig(s.management.info.controllerAccess);
  await s.until('WaitingForApproval');
  await s.delete('Cluster', 'a');
  await s.untilGone();
  expect(await s.event('TeardownTimedOut')).toContain('Nothing is written or deleted');
  expect([...s.management.writes(`/namespaces/${s.id}/`), ...s.management.writes(s.inventoryName())]).toEqual([]);
  expect((await s.events()).map(({ reason }) => reason)).not.toContain('TeardownDone');
});

test.skipIf(!HELM[4])(
  'a teardown runs the pre-delete hook of a chart whose claim stays',
  async ({ beside, remotes }) => {
    const s = await beside();
    const claim = {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'data' },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    };
    const hook = configMap('leaving', {}, { annotations: { 'helm.sh/hook': 'pre-delete' } });
    const chart = await remotes.publish({ 'templates/all.yaml': manifests(configMap('app'), claim, hook) });
    const resources = [
      { kind: 'HelmChart', name: 'app', chart: { ...chart, secretRef: await s.secretRef(remotes.access) } },
    ];
    await armed(s, { ...teardown({ uninstall: true }), resources } as any);
    await s.delete('Cluster', 'a');
    await s.untilGone();
    expect([await s.uid('leaving'), s.deleted()]).toEqual([expect.any(String), ['app']]);
  },
);

test('nothing is torn down while the Cluster is paused', async ({ beside, onTestFinished }) => {
  const s = await beside();
  await armed(s, teardown({ uninstall: true }));
  const finish = await loadBalancer(s, onTestFinished);
  await s.patch('Cluster', 'a', { spec: { paused: true } });
  await s.delete('Cluster', 'a');
  await Promise.all([s.idle(), s.clusterApiBarrier()]);
  expect([s.deleted(), await s.holds()]).toEqual([[], HELD]);
  await s.patch('Cluster', 'a', { spec: { paused: false } });
  await hold(s, 'Holding', 'shop');
  await finish();
  await s.untilGone();
});

test('a cluster that never came up is not held, and one with no workers says that it has no hold', async ({
  beside,
}) => {
  const s = await beside();
  await Promise.all([s.source([configMap('cni')]), s.set(teardown())]);
  await Promise.all([s.classCluster({ replicas: 0, access: null }), s.classCluster({ short: 'alone', access: null })]);
  await hold(s, 'NoWorkers', '', { cluster: 'alone' });
  await hold(s, 'Armed');
  await Promise.all([s.delete('Cluster', 'a'), s.delete('Cluster', 'alone')]);
  await Promise.all([s.untilGone(), s.untilGone('alone')]);
});

test('dropping keepWorkers, the field or the label, and skip-holds, each leave no hold', async ({ beside }) => {
  const s = await beside();
  await armed(s, teardown({ keepWorkers: true }));
  const skip = (value) => s.patch('Cluster', 'a', { metadata: annotated('skip-holds', value) });
  await s.restart('SIGKILL', () => s.set(teardown()));
  await expect.poll(() => s.holds()).toEqual(HELD);
  for (const [leave, comeBack] of [
    [() => s.restart('SIGKILL', () => s.set()), () => s.set(teardown())],
    [() => s.label(null), () => s.label('in')],
    [() => skip('true'), () => skip(null)],
  ]) {
    await leave!();
    await expect.poll(() => s.holds()).toEqual([]);
    await comeBack!();
    await expect.poll(() => s.holds()).toEqual(HELD);
  }
});

test('a Cluster that is removed by force while the controller is down leaves no held worker', async ({ beside }) => {
  const s = await beside();
  await armed(s, teardown({ keepWorkers: true }));
  await s.restart('SIGKILL', async () => {
    await s.delete('Cluster', 'a');
    await s.patch('Cluster', 'a', { metadata: { finalizers: null } });
  });
  await expect.poll(() => s.holds()).toEqual([]);
});

/** Kills the controller just after a write to one of Cluster API's objects, before it has the answer. */
async function mortal({ beside, proxies, clusterApi }) {
  const proxy = await proxies.http(clusterApi.management);
  const s = await beside({ access: proxy.access });
  const state = { skip: Infinity, isDead: false, deaths: 0 };
  proxy.intercept = (_request, response) => state.isDead && Boolean(response.destroy() ?? true);
  proxy.tamper = (request, _response, answer) => {
    const isHold =
      request.method === 'PATCH' && request.url.startsWith('/apis/cluster.x-k8s.io/') && answer.statusCode === 200;
    if (!isHold || state.skip-- > 0) return false;
    s.controller.signal('SIGKILL');
    Object.assign(state, { isDead: true, deaths: state.deaths + 1 });
    return true;
  };
  const revive = () => s.restart('SIGKILL', () => Object.assign(state, { isDead: false }));
  return { s, state, revive };
}

const EVERYTHING = {
  lifecycle: { holdUpgrade: true, teardown: { deleteLoadBalancers: true, uninstall: true, keepWorkers: true } },
};
const ALL_HOLDS = ['Cluster teardown', 'Cluster upgrade', 'MachineDeployment teardown', 'Machine machine'];

test(
  'a controller that is killed after every write of a hold still ends each step',
  { timeout: 300_000 },
  async ({ beside, proxies, clusterApi, onTestFinished }) => {
    const { s, state, revive } = await mortal({ beside, proxies, clusterApi });
    const despiteDeaths = (check) =>
      eventually(async () => {
        // It may be killed again before it has said that it is ready.
        while (state.isDead) await revive().catch((error) => state.isDead || Promise.reject(error));
        await check();
      }, 120_000);
    await Promise.all([s.source([configMap('cni')]), s.classCluster({ replicas: 1 })]);
    const finish = await loadBalancer(s, onTestFinished);
    state.skip = 0;
    await s.set(EVERYTHING);
    await despiteDeaths(async () =>
      expect([await s.holds(), await s.uid('cni')]).toEqual([ALL_HOLDS, expect.any(String)]),
    );
    await s.upgradeTo('v1.35.0');
    await despiteDeaths(async () => expect((await s.controlPlane()).status.version).toBe('v1.35.0'));
    await despiteDeaths(async () => expect([...new Set(await s.holds())]).toEqual(ALL_HOLDS));
    await s.delete('Cluster', 'a');
    await despiteDeaths(async () => expect((await s.live('Service', 'shop')).metadata.deletionTimestamp).toBeDefined());
    state.isDead = true;
    await despiteDeaths(() => keepsControlPlane(s));
    await finish();
    await despiteDeaths(async () => expect([await s.get('Cluster', 'a'), await s.bindings()]).toEqual([undefined, []]));
    expect(s.deleted()).toEqual(['shop', 'cni']);
    // Writes that are sent side by side can share a death, so only the steps that follow each other are counted on.
    expect(state.deaths).toBeGreaterThanOrEqual(5);
  },
);

test(
  'after a kill at any write of a hold, `holds release` leaves nothing stuck',
  { timeout: 300_000 },
  async ({ beside, proxies, clusterApi }) => {
    const { s, state, revive } = await mortal({ beside, proxies, clusterApi });
    await Promise.all([s.source([configMap('cni')]), s.set(EVERYTHING)]);
    // Four writes arm the holds, and four more release them in a deletion.
    for (let step = 0; step < 8; step++) {
      const short = `c${step}`;
      await s.classCluster({ short, replicas: 1, labelled: false, access: null });
      state.skip = step;
      await s.label('in', short);
      if (step >= 4) {
        await hold(s, 'Armed', '', { cluster: short });
        await s.delete('Cluster', short);
      }
      await expect.poll(() => state.isDead).toBe(true);
      await s.delete('Cluster', short);
      expect(await commandIn(s, ['holds', 'release', '--all'])).toMatchObject({ code: 0 });
      expect(await s.holds(short)).toEqual([]);
      await s.untilGone(short);
      state.skip = Infinity;
      await revive();
    }
  },
);
