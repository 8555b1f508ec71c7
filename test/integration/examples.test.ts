import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { kubeconfigOf } from '../../src/sandbox/access.js';
import { kubeconfigSecret, standInCrd } from '../../src/sandbox/seed.js';
import { test } from '../support/fixtures.js';
import { ROOT } from '../support/paths.js';
import { base64, condition } from '../support/scenario.js';

// These use names that are fixed by the add-ons, so no other file may install them on the shared servers.
const EXAMPLES = [
  'apply-once.yaml',
  'built-in-addons.yaml',
  'one-cluster-override.yaml',
  'per-cluster-credentials.yaml',
];

const pods = (...cidrBlocks) => ({ clusterNetwork: { pods: { cidrBlocks } } });
const netConf = async (server) =>
  JSON.parse((await server.get('ConfigMap', 'kube-flannel-cfg', 'kube-flannel'))?.data['net-conf.json'] ?? '{}');
const container = async (server, namespace, name) =>
  (await server.get('DaemonSet', name, namespace))?.spec.template.spec.containers[0];

async function applyExample(s, file) {
  const { code, stderr } = await s.management.kubectl(['apply', '-n', s.namespace, '-f', join(ROOT, 'examples', file)]);
  expect([code, stderr]).toEqual([0, '']);
}

/** Its sets would otherwise own the add-ons for the tests that follow. */
async function removeSets(s) {
  const { code } = await s.management.kubectl(['delete', 'addonset', '--all', '-n', s.namespace]);
  expect(code).toBe(0);
}

test('every example is run below', () => {
  expect(readdirSync(join(ROOT, 'examples'))).toEqual(EXAMPLES);
});

test('the examples do what their comments say', async ({ own }) => {
  const s = await own();
  const labels = { cni: 'flannel', priorities: 'standard' };
  for (const [name, server, cloud, cidr] of [
    ['edge-1', s.a, 'vsphere', '10.1.0.0/16'],
    ['edge-2', s.b, 'aws', '10.2.0.0/16'],
  ]) {
    const cluster = {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Cluster',
      metadata: { name, labels: { ...labels, cloud } },
      spec: pods(cidr),
    };
    await s.apply([cluster, kubeconfigSecret(name, kubeconfigOf(server.info.controllerAccess))]);
  }
  for (const file of EXAMPLES) await applyExample(s, file);
  const readiness = async () =>
    (await s.management.list('AddonBinding', s.namespace)).map((binding) => condition(binding)?.status);
  await expect.poll(readiness).toEqual(Array(6).fill('True'));

  expect(await netConf(s.a)).toEqual({ Network: '10.1.0.0/16', EnableNFTables: false, Backend: { Type: 'host-gw' } });
  expect(await netConf(s.b)).toEqual({ Network: '10.2.0.0/16', EnableNFTables: false, Backend: { Type: 'vxlan' } });
  expect((await s.a.get('DaemonSet', 'kube-flannel-ds', 'kube-flannel')).spec.minReadySeconds).toBe(10);
  expect((await container(s.b, 'kube-system', 'aws-cloud-controller-manager')).args).toContain('--cluster-name=edge-2');
  expect((await s.a.get('PriorityClass', 'batch-work')).value).toBe(100);
  expect((await s.a.get('Secret', 'vcenter-credentials', 'kube-system')).data).toEqual({
    'vcenter.example.com.username': base64('edge-1@vsphere.local'),
    'vcenter.example.com.password': base64('an example: "replace" me'),
  });
  await removeSets(s);
});

test('Flannel follows the address families and its values, and refuses values that it cannot use', async ({ own }) => {
  const s = await own();
  const set = (values) => s.set({ resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.9' }], values });
  await s.cluster('a', { spec: pods('fd00:1::/56', '10.5.0.0/16') });
  await set({ interface: 'eth1', nftables: true });
  await expect
    .poll(() => netConf(s.a))
    .toMatchObject({ Network: '10.5.0.0/16', EnableIPv6: true, IPv6Network: 'fd00:1::/56', EnableNFTables: true });
  await expect
    .poll(async () => (await container(s.a, 'kube-flannel', 'kube-flannel-ds'))?.args)
    .toContain('--iface=eth1');
  await s.patch('Cluster', 'a', { spec: pods('fd00:1::/56') });
  await expect.poll(() => netConf(s.a)).toMatchObject({ EnableIPv4: false, IPv6Network: 'fd00:1::/56' });
  await set({ backend: 'vxlna' });
  await s.until('RenderFailed', {
    message: 'Addon flannel: values.backend must be equal to one of the allowed values (vxlan, host-gw, wireguard)',
  });
});

test('the cloud provider follows the Kubernetes version, and stays when none fits', async ({ own }) => {
  const s = await own();
  const group = `${s.id}.example.com`;
  const runs = (version) =>
    s.apply({ apiVersion: `${group}/v1`, kind: 'Plane', metadata: { name: 'a' }, status: { version } });
  const image = async () => (await container(s.a, 'kube-system', 'aws-cloud-controller-manager'))?.image.split(':')[1];
  await s.apply(standInCrd(group, 'Plane', ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }));
  await runs('v1.32.0');
  await s.cluster('a', { spec: { controlPlaneRef: { apiGroup: group, kind: 'Plane', name: 'a' } } });
  await s.set({
    resources: [{ kind: 'Addon', name: 'cloud-provider-aws', version: '1.x' }],
    values: { extraArgs: ['--leader-elect=true'] },
  });
  for (const [kubernetes, version] of [
    ['v1.32.9', '1.32.8'],
    ['v1.33.1-eks-1', '1.33.4'],
    ['v1.34.0', '1.34.3'],
    ['v1.35.0', '1.35.2'],
    ['v1.36.2', '1.36.1'],
  ]) {
    await runs(kubernetes);
    await expect.poll(image).toBe(`v${version}`);
    await expect.poll(async () => (await s.bindings())[0].status?.resources?.[0].version).toBe(version);
  }
  await runs('v1.99.0');
  await s.until('NoMatchingVersion', { message: 'no version in range is for Kubernetes v1.99.0' });
  expect(await image()).toBe('v1.36.1');
});
