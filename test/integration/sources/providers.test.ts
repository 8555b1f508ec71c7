import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test } from '../../support/fixtures.js';
import { configMap, eventually } from '../../support/scenario.js';
import { clusterCrd, makeManagement, startAudited } from '../../support/servers.js';

const CONTRACT = { 'cluster.x-k8s.io/v1beta2': 'v1beta1_v1beta2' };
const groupOf = (s) => `${s.id}.example.com`;
const refTo = (s, kind) => ({ apiGroup: groupOf(s), kind, name: s.name('a') });
const provided = (s, kind, content) =>
  s.apply({ apiVersion: `${groupOf(s)}/v1beta1`, kind, metadata: { name: s.name('a') }, ...content });
const install = (s, kind, labels = CONTRACT) =>
  s.apply(standInCrd(groupOf(s), kind, ['v1beta1', 'v1beta2', 'v1'], labels));

async function showing(s, expression, cluster) {
  await s.source([configMap('seen', { value: expression })]);
  await s.cluster('a', cluster);
  await s.set({ resources: [s.ref('source', { template: true })] });
}

test('a binding waits for its control plane object, then goes on by itself and follows it', async ({ s }) => {
  await showing(s, '{{controlPlane.apiVersion}} {{controlPlane.spec.replicas}}', {
    spec: { controlPlaneRef: refTo(s, 'Plane') },
  });
  await s.until('WaitingForCluster', { message: 'is of a kind that is not installed' });
  await install(s, 'Plane');
  await s.until('WaitingForCluster', { message: `Plane ${s.name('a')}, does not exist yet` });
  await provided(s, 'Plane', { spec: { replicas: 3 } });
  await expect.poll(() => s.data('seen')).toEqual({ value: `${groupOf(s)}/v1beta2 3` });
  await provided(s, 'Plane', { spec: { replicas: 5 } });
  await expect.poll(() => s.data('seen')).toEqual({ value: `${groupOf(s)}/v1beta2 5` });
});

test('a provider object that no template uses is neither read nor waited for', async ({ s }) => {
  await install(s, 'Infra');
  await showing(s, '{{cluster.name}}', {
    spec: { infrastructureRef: refTo(s, 'Infra'), controlPlaneRef: refTo(s, 'Plane') },
  });
  await s.until('Applied');
  expect(s.management.requests(groupOf(s))).toEqual([]);
});

test("a kind without a contract label is not a provider's, and is not read", async ({ s }) => {
  await install(s, 'Vault', {} as any);
  await provided(s, 'Vault', { spec: { key: 'private' } });
  await showing(s, '{{infrastructure.spec.key}}', { spec: { infrastructureRef: refTo(s, 'Vault') } });
  await s.until('SourceUnreadable', { message: "is not a provider's kind" });
  expect(s.management.requests(`/namespaces/${s.namespace}/vaults`)).toEqual([]);
});

test("the Kubernetes version is the control plane's, or else the API server's", async ({ s }) => {
  await install(s, 'Plane');
  await showing(s, '{{cluster.kubernetesVersion}} {{cluster.kubernetesMinor}}', {
    spec: { controlPlaneRef: refTo(s, 'Plane') },
  });
  const { gitVersion, major, minor } = await s.a.client.get('/version');
  await expect.poll(() => s.data('seen')).toEqual({ value: `${gitVersion} ${major}.${minor}` });
  await provided(s, 'Plane', { spec: { version: 'v1.31.0' }, status: { version: 'v1.30.2' } });
  await expect.poll(() => s.data('seen')).toEqual({ value: 'v1.30.2 1.30' });
});

test('a management cluster that serves only v1beta1 gives the same context, and can be upgraded', async ({
  sandbox,
  own,
}) => {
  const both = clusterCrd();
  const [beta1, beta2] = ['v1beta1', 'v1beta2'].map((name) => ({
    ...(both.spec.versions.find((v) => v.name === name) ?? both.spec.versions[0]),
    name,
  }));
  const serving = (...versions) => ({ ...both, spec: { ...both.spec, versions } });
  const management = await makeManagement(await startAudited(sandbox, 'older'), serving({ ...beta1, storage: true }));
  const s = await own({ servers: { management } });
  await install(s, 'Infra', { 'cluster.x-k8s.io/v1beta1': 'v1beta1' } as any);
  await provided(s, 'Infra', { spec: { region: 'north' } });
  await showing(s, '{{default infrastructure.spec.region "none"}} {{cluster.podCIDR}} {{cluster.endpoint.port}}', {
    apiVersion: 'cluster.x-k8s.io/v1beta1',
    spec: {
      infrastructureRef: { apiVersion: `${groupOf(s)}/v1beta1`, kind: 'Infra', name: s.name('a') },
      clusterNetwork: { pods: { cidrBlocks: ['10.1.0.0/16'] } },
      controlPlaneEndpoint: { host: 'api.example.com', port: 6443 },
    },
  });
  expect((await s.until('Applied')).metadata.ownerReferences[0].apiVersion).toBe('cluster.x-k8s.io/v1beta1');
  expect(await s.data('seen')).toEqual({ value: 'north 10.1.0.0/16 6443' });

  await management.apply(serving({ ...beta1, storage: false, served: false }, { ...beta2, storage: true }));
  // Discovery can show a new version a moment before it is served.
  await eventually(() => s.cluster('b'));
  await expect
    .poll(async () => (await s.bindings({ cluster: 'b' }))[0]?.metadata.ownerReferences[0].apiVersion)
    .toBe('cluster.x-k8s.io/v1beta2');
  management.close();
});
