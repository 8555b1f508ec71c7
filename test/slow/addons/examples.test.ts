import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { kubeconfigSecret, standInCrd } from '../../../src/sandbox/seed.js';
import { test } from '../../support/fixtures.js';
import { ROOT } from '../../support/paths.js';
import { HELM } from '../../support/programs.js';
import { base64, condition } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';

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

/** An example's sets and Clusters would otherwise own the add-ons and the servers in the tests that follow. */
async function removeSets(s) {
  const { code } = await s.management.kubectl(['delete', 'addonset', '--all', '-n', s.namespace]);
  expect(code).toBe(0);
  await s.management.deleteAll('Cluster', s.namespace);
}

test('every example is run below, or in layers/example.test.ts', () => {
  expect(new Set(readdirSync(join(ROOT, 'examples')))).toEqual(
    new Set([...EXAMPLES, 'gitops', 'helm-chart.yaml', 'staged-rollout.yaml', 'vsphere.yaml']),
  );
});

test('the examples do what their comments say', async ({ s }) => {
  s.sharesRoles = true;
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
    await s.apply([cluster, kubeconfigSecret(name, formatKubeconfig(server.info.controllerAccess))]);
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

test('the rollout example installs at once, and takes a change to the canary first', async ({ own, sandbox }) => {
  // On a cluster where another set has left its Flannel, the first revision would go through the waves too.
  const [a, b] = await Promise.all(['canary', 'production'].map((name) => startAudited(sandbox, name)));
  const s = await own({ servers: { a, b } });
  for (const [name, tier] of [
    ['a', 'canary'],
    ['b', 'production'],
  ]) {
    await s.cluster(name, { spec: pods('10.1.0.0/16') });
    await s.patch('Cluster', name, { metadata: { labels: { cni: 'flannel', tier } } });
  }
  await applyExample(s, 'staged-rollout.yaml');
  const phase = async () =>
    (await s.management.get('ClusterResourceSet', 'network', s.namespace)).status?.rollout?.phase;
  await expect.poll(phase).toBe('Complete');
  await s.management.patch('ClusterResourceSet', 'network', s.namespace, {
    spec: { values: { backend: 'wireguard' } },
  });
  await expect.poll(phase).toBe('Soaking');
  expect([(await netConf(s.a)).Backend.Type, (await netConf(s.b)).Backend.Type]).toEqual(['wireguard', 'vxlan']);
  await removeSets(s);
});

test.skipIf(!HELM[4])('the chart example gives each cluster its values', async ({ own, remotes }) => {
  const s = await own({
    flags: [`--ca-file=${remotes.folder}/ca.crt`, `--registry-mirror=charts.example.com=${remotes.url}/charts`],
  });
  const dump = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dump}\ndata: {{ toJson .Values }}';
  await remotes.publish({ 'templates/dump.yaml': dump }, { name: 'log-agent' });
  await s.cluster();
  await s.patch('Cluster', 'a', { metadata: { labels: { logs: 'central' } } });
  await applyExample(s, 'helm-chart.yaml');
  await expect
    .poll(async () => (await s.a.get('ConfigMap', 'dump', 'logging'))?.data)
    .toEqual({ clusterName: s.name('a'), destination: 'logs.example.com:4317' });
});

test('the vSphere example joins the VSphereCluster and a Secret of each cluster', async ({ s }) => {
  s.sharesRoles = true;
  const infrastructureRef = { apiGroup: `${s.id}.example.com`, kind: 'VSphereCluster', name: 'edge-1' };
  await s.apply([
    standInCrd(infrastructureRef.apiGroup, 'VSphereCluster', ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }),
    {
      apiVersion: `${infrastructureRef.apiGroup}/v1`,
      kind: 'VSphereCluster',
      metadata: { name: 'edge-1' },
      spec: { server: 'vcenter.example.com', thumbprint: '01:02' },
    },
    {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Cluster',
      metadata: { name: 'edge-1', labels: { cloud: 'vsphere' } },
      spec: { infrastructureRef },
    },
    kubeconfigSecret('edge-1', formatKubeconfig(s.a.info.controllerAccess)),
  ]);
  await applyExample(s, 'vsphere.yaml');
  await expect
    .poll(async () => (await container(s.a, 'kube-system', 'vsphere-cloud-controller-manager'))?.image)
    .toMatch(/:v1\.34\./);
  expect((await s.a.get('Secret', 'vsphere-cloud-secret', 'kube-system')).data).toEqual({
    'vcenter.example.com.username': base64('edge-1@vsphere.local'),
    'vcenter.example.com.password': base64('replace-me'),
  });
  expect(
    parse((await s.a.get('ConfigMap', 'vsphere-cloud-config', 'kube-system')).data['vsphere.conf']).vcenter,
  ).toEqual({
    'vcenter.example.com': { server: 'vcenter.example.com', thumbprint: '01:02', datacenters: ['dc-1'] },
  });
  await removeSets(s);
});

test('Flannel follows the address families and its values, and refuses values that it cannot use', async ({ s }) => {
  s.sharesRoles = true;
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

test("the cloud provider follows its cluster's upgrade and not its neighbour's, and stays when none fits", async ({
  s,
}) => {
  s.sharesRoles = true;
  const group = `${s.id}.example.com`;
  const runs = (name, version) =>
    s.apply({ apiVersion: `${group}/v1`, kind: 'Plane', metadata: { name }, status: { version } });
  const images = () =>
    Promise.all(
      [s.a, s.b].map(
        async (server) => (await container(server, 'kube-system', 'aws-cloud-controller-manager'))?.image.split(':')[1],
      ),
    );
  await s.apply(standInCrd(group, 'Plane', ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }));
  for (const name of ['a', 'b']) {
    await runs(name, 'v1.33.1-eks-1');
    await s.cluster(name, { spec: { controlPlaneRef: { apiGroup: group, kind: 'Plane', name } } });
  }
  await s.set({ resources: [{ kind: 'Addon', name: 'cloud-provider-aws', version: '1.x' }] });
  await s.untilSet('Ready');
  expect(await images()).toEqual(['v1.33.4', 'v1.33.4']);
  await runs('a', 'v1.34.0');
  await expect.poll(async () => (await s.bindings())[0].status.resources[0].version).toBe('1.34.3');
  expect(await images()).toEqual(['v1.34.3', 'v1.33.4']);
  await runs('a', 'v1.99.0');
  await s.until('NoMatchingVersion', { message: 'no version in range is for Kubernetes v1.99.0' });
  expect(await images()).toEqual(['v1.34.3', 'v1.33.4']);
});
