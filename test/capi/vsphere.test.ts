import { expect } from 'vitest';
import { standInCrd } from '../../src/sandbox/seed.js';
import { isInitialized } from '../support/cluster-api/nodes.js';
import { isSkipped } from '../support/cluster-api/programs.js';
import { DATACENTER, PASSWORD, VCENTER_HOST } from '../support/cluster-api/vcenter.js';
import {
  NO_METRICS_PORT,
  VSPHERE_PROGRAMS,
  vsphereFixture,
  vsphereSet,
  writeLogin,
} from '../support/cluster-api/vsphere.js';
import { test as base } from '../support/fixtures.js';
import { canary } from '../support/rollouts.js';
import { condition, eventually } from '../support/scenario.js';
import { clusterCrd } from '../support/servers.js';

const WRONG = 'not-the-password';
const REFUSED_LOGIN = 'Login failure';
const patiently = { timeout: 120_000 };

const test = base
  .extend<any>({ vsphere: vsphereFixture })
  .skipIf(isSkipped('the vSphere cloud provider', VSPHERE_PROGRAMS));

/** Writes a provider's object, whose CRD is a stand-in. Resolves to a Cluster's reference to it. */
async function providerObject(s, group, kind, spec, short = 'a') {
  const apiGroup = `${group}.cluster.x-k8s.io`;
  const name = s.name(short);
  await s.apply([
    standInCrd(apiGroup, kind, ['v1beta1'], { 'cluster.x-k8s.io/v1beta1': 'v1beta1' }),
    { apiVersion: `${apiGroup}/v1beta1`, kind, metadata: { name }, spec },
  ]);
  return { apiGroup, kind, name };
}

/** A Cluster, and its VSphereCluster with the spec `infrastructure`. */
async function vsphereCluster(
  s,
  infrastructure,
  { short = 'a', cidrBlocks = ['10.1.0.0/16'], labels = {}, spec = {} } = {},
) {
  const infrastructureRef = await providerObject(s, 'infrastructure', 'VSphereCluster', infrastructure, short);
  await s.cluster(short, { labels, spec: { infrastructureRef, clusterNetwork: { pods: { cidrBlocks } }, ...spec } });
}

/** Stands in for Cluster API, whose Cluster shows a Machine as not ready until its Node works. */
async function reportUnreadyMachine(s) {
  const unready = { type: 'WorkerMachinesReady', status: 'False', reason: 'NotReady', message: '' };
  const patch = { status: { conditions: [{ ...unready, lastTransitionTime: new Date().toISOString() }] } };
  const subresource = clusterCrd().spec.versions.at(-1).subresources?.status ? '/status' : '';
  await s.management.patch('Cluster', s.name('a'), s.namespace, patch, subresource);
}

/** A cluster with one control plane Node, `first`, and the add-on. The vCenter is at its default port unless `listen` says otherwise. */
async function installed({ own, vsphere }, options: any = {}) {
  const {
    listen,
    server = VCENTER_HOST,
    password = PASSWORD,
    addresses,
    cidrBlocks,
    values,
    spec,
    prepare,
    givesCa,
  } = options;
  const vCenter = await vsphere.startVCenter({ port: 443, ...listen });
  const a = await vsphere.startCluster(vCenter);
  const s = await own({ servers: { a } });
  const providerID = await a.join('first', { isControlPlane: true, addresses });
  await prepare?.(vCenter);
  await writeLogin(s, password);
  await vsphereCluster(s, { server, thumbprint: vCenter.thumbprint }, { cidrBlocks });
  await s.set({ ...vsphereSet(s, { ...values, ...(givesCa && { caCert: vCenter.caCert }) }), ...spec });
  await s.until('Applied', { type: 'Applied' });
  return { s, a, vCenter, providerID };
}

test('it initializes Nodes with the rights that the add-on gives it', async ({ own, vsphere }) => {
  const { s, a, providerID } = await installed({ own, vsphere });
  const first = await a.untilInitialized('first');
  expect(first.spec.providerID).toBe(providerID);
  expect(first.metadata.labels['node.kubernetes.io/instance-type']).toMatch(/^vsphere-vm\./);
  const workerID = await a.join('worker', { addresses: ['192.0.2.77'] });
  expect((await a.untilInitialized('worker')).spec.providerID).toBe(workerID);
  await expect
    .poll(async () => (await a.get('Node', 'worker')).status.addresses)
    .toContainEqual({ type: 'InternalIP', address: '192.0.2.77' });
  await s.until('Applied');
  expect(a.provider.logs()).not.toMatch(/forbidden/i);
  expect(s.controller.errors()).toEqual([]);
});

test.for([
  ['IPv6', ['fd00:1::/56'], ['2001:db8::7']],
  ['IPv6 and then IPv4', ['fd00:1::/56', '10.1.0.0/16'], ['2001:db8::7', '192.0.2.7']],
] as const)("a Node's addresses follow pod CIDRs that are %s", async ([, cidrBlocks, wanted], { own, vsphere }) => {
  const { a } = await installed({ own, vsphere }, { cidrBlocks, addresses: ['192.0.2.7', '2001:db8::7'] });
  await a.untilInitialized('first');
  const internalAddresses = async () =>
    (await a.get('Node', 'first')).status.addresses?.filter(({ type }) => type === 'InternalIP');
  await expect.poll(internalAddresses).toEqual(wanted.map((address) => ({ type: 'InternalIP', address })));
});

test('under a hosted control plane it runs on a worker, and initializes that', async ({ own, vsphere }) => {
  const vCenter = await vsphere.startVCenter({ port: 443 });
  const a = await vsphere.startCluster(vCenter);
  const s = await own({ servers: { a } });
  await a.join('worker');
  await writeLogin(s, PASSWORD);
  const controlPlaneRef = await providerObject(s, 'controlplane', 'KamajiControlPlane', { version: 'v1.34.3' });
  await vsphereCluster(s, { server: VCENTER_HOST, thumbprint: vCenter.thumbprint }, { spec: { controlPlaneRef } });
  await s.set(vsphereSet(s));
  await a.untilInitialized('worker');
  await s.until('Applied');
});

test.for([
  ['127.0.0.1', {}],
  [`${VCENTER_HOST}:8443`, { port: 8443 }],
  [`https://${VCENTER_HOST}/sdk`, {}],
  [`https://${VCENTER_HOST}:8443/sdk`, { port: 8443 }],
] as const)("it logs in where a VSphereCluster's server is %s", async ([server, listen], { own, vsphere }) => {
  const { s, a, providerID } = await installed({ own, vsphere }, { server, listen });
  expect((await a.untilInitialized('first')).spec.providerID).toBe(providerID);
  await s.until('Applied');
});

test.for([
  ['::1', 443],
  ['https://[::1]:8443/sdk', 8443],
] as const)('with caCert, it logs in where the server is %s', async ([server, port], { own, vsphere }) => {
  const { s, a } = await installed({ own, vsphere }, { server, listen: { address: '::1', port }, givesCa: true });
  await a.untilInitialized('first');
  await s.until('Applied');
});

test('it ignores the thumbprint of an IPv6 server, and the binding asks for caCert', async ({ own, vsphere }) => {
  const { s, a } = await installed({ own, vsphere }, { server: '::1', listen: { address: '::1' } });
  await expect.poll(() => a.provider.logs(), patiently).toContain('certificate signed by unknown authority');
  await s.until('PrerequisiteMissing', { message: 'caCert' });
});

test("Nodes get their zone and region from the vCenter's tags", async ({ own, vsphere }) => {
  const prepare = async (vCenter) => {
    await vCenter.tag(`/${DATACENTER}`, 'k8s-region', 'north');
    await vCenter.tag(`/${DATACENTER}/host/DC0_C0`, 'k8s-zone', 'north-1');
  };
  const values = { regionCategory: 'k8s-region', zoneCategory: 'k8s-zone' };
  const { a } = await installed({ own, vsphere }, { prepare, values });
  expect((await a.untilInitialized('first')).metadata.labels).toMatchObject({
    'topology.kubernetes.io/region': 'north',
    'topology.kubernetes.io/zone': 'north-1',
  });
});

test('a wrong password makes the binding Unhealthy and names the Node, until it is corrected', async ({
  own,
  vsphere,
}) => {
  const { s, a } = await installed({ own, vsphere }, { password: WRONG, spec: { healthTimeout: '5s' } });
  await expect.poll(() => a.provider.logs(), patiently).toContain(REFUSED_LOGIN);
  const binding = await s.until('Unhealthy', { message: 'first' });
  expect([condition(binding).status, condition(binding, 'Healthy').status]).toEqual(['False', 'False']);
  expect(isInitialized(await a.get('Node', 'first'))).toBe(false);

  await writeLogin(s, PASSWORD);
  await a.untilInitialized('first');
  await s.until('Applied', patiently);
  expect(await s.visibleText()).not.toMatch(new RegExp(`${WRONG}|w0rd`));
});

test('a wrong password halts a rollout at its canary, and the next wave keeps its login', async ({ own, vsphere }) => {
  const vCenter = await vsphere.startVCenter();
  const [a, b] = await Promise.all([vsphere.startCluster(vCenter), vsphere.startCluster(vCenter)]);
  const s = await own({ servers: { a, b } });
  const infrastructure = { server: VCENTER_HOST, thumbprint: vCenter.thumbprint };
  await a.join('canary-1', { isControlPlane: true });
  await b.join('production-1', { isControlPlane: true });
  await writeLogin(s, PASSWORD);
  await vsphereCluster(s, infrastructure, { labels: { tier: 'canary' } });
  await vsphereCluster(s, infrastructure, { short: 'b' });
  // A running cloud provider keeps the login that it has, so only a new Pod tries the new one.
  const set = {
    ...vsphereSet(s, { port: vCenter.port, ...NO_METRICS_PORT }),
    restartOnChange: true,
    healthTimeout: '30s',
  };
  await s.set(set);
  await Promise.all([a.untilInitialized('canary-1'), b.untilInitialized('production-1')]);
  await s.untilSet('Ready');
  await s.set({ ...set, rollout: { waves: [canary('1h')] } });
  const phase = (wanted) =>
    eventually(async () => {
      const { rollout } = (await s.get('ClusterResourceSet', 'set')).status;
      expect(rollout).toMatchObject({ phase: wanted });
      return rollout;
    }, 180_000);
  await phase('Complete');
  const login = async (server) => (await server.get('Secret', 'vsphere-cloud-secret', 'kube-system')).data;
  const good = await login(b);

  await writeLogin(s, WRONG);
  await expect.poll(() => a.provider.started(), patiently).toBe(2);
  await a.join('canary-2');
  await reportUnreadyMachine(s);
  expect((await phase('Halted')).message).toContain('canary-2');
  await expect.poll(() => a.provider.logs(), patiently).toContain(REFUSED_LOGIN);
  await b.join('production-2');
  await b.untilInitialized('production-2');
  expect([await login(b), b.provider.started()]).toEqual([good, 1]);

  await writeLogin(s, PASSWORD);
  await a.untilInitialized('canary-2');
  await s.until('Applied', patiently);
});
