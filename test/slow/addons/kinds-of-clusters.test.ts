// The built-in add-ons on the clusters that people have. The providers' kinds are stand-ins, and no container runs.
import { expect } from 'vitest';
import { parse } from 'yaml';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { CATALOG, controlledBy, NEEDED, NETWORKS, renderAddon, snippetsOf } from '../../support/addons.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test as base } from '../../support/fixtures.js';
import { archiveOf } from '../../support/makers.js';
import { HELM } from '../../support/programs.js';
import { mustRun } from '../../support/run.js';
import { condition, configMap, manifests } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, livingServer, nodeOf } from '../../support/workloads.js';

const test = base.extend<any>({
  server: [async ({ sandbox }, use) => use(await startAudited(sandbox, 'kinds')), { scope: 'file' }],
  living: livingServer(2),
});

const AWS = { kind: 'Addon', name: 'cloud-provider-aws', version: '1.x' };
const CLASS = 'storage.k8s.io/v1 StorageClass';
const DEFAULT = 'storageclass.kubernetes.io/is-default-class';
const WIDE = { env: { COLUMNS: '600' } };

/** Writes a provider's object, and resolves to the Cluster's reference to it. */
async function provider(s, kind, content) {
  const apiGroup = `${s.id}.example.com`;
  await s.apply(standInCrd(apiGroup, kind, ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }));
  await s.apply({ apiVersion: `${apiGroup}/v1`, kind, metadata: { name: s.id }, ...content });
  return { apiGroup, kind, name: s.id };
}

const controlPlane = (s, version, kind = 'KubeadmControlPlane') => provider(s, kind, { status: { version } });

test.skipIf(!CONTROLLER_MANAGER).for(['KamajiControlPlane', 'K0smotronControlPlane'])(
  'under a %s, the cloud provider runs on the workers',
  async (kind, { s, living: { server } }) => {
    for (const node of ['node-0', 'node-1'])
      await server.patch('Node', node, undefined, { metadata: { labels: { 'kubernetes.io/os': 'linux' } } });
    const spec = { controlPlaneRef: await controlPlane(s, 'v1.34.3', kind) };
    await s.cluster('a', { access: server.info.controllerAccess, spec });
    await s.set({ resources: [AWS], deletionPolicy: 'Delete' });
    expect(condition(await s.until('Applied'), 'Healthy')).toMatchObject({ status: 'True', message: '' });
    const nodesWithPods = async () => (await server.list('Pod', 'kube-system')).map(nodeOf).sort();
    await expect.poll(nodesWithPods).toEqual(['node-0', 'node-1']);
    await s.remove();
    await expect.poll(nodesWithPods).toEqual([]);
  },
);

test('a cloud provider is refused under a managed control plane, and nothing is written', async ({ s }) => {
  await s.cluster('a', { spec: { controlPlaneRef: await controlPlane(s, 'v1.34.3', 'AWSManagedControlPlane') } });
  await s.set({ resources: [AWS] });
  await s.until('RenderFailed', { message: 'does not support the control plane AWSManagedControlPlane (EKS)' });
  expect(await s.inventory()).toBeUndefined();
});

test.for([
  ['no rollout', {}],
  ['a rollout', { rollout: { waves: [{ name: 'all', soak: '0s' }] } }],
])(
  'with %s, a cluster a minor version ahead gets a cloud provider, and one more needs a line',
  async ([, more]: any, { s, server }) => {
    const image = async () =>
      (await server.get('DaemonSet', 'aws-cloud-controller-manager', 'kube-system')).spec.template.spec.containers[0]
        .image;
    const spec = { controlPlaneRef: await controlPlane(s, 'v1.36.2') };
    await s.cluster('a', { access: server.info.controllerAccess, spec });
    await s.set({ resources: [AWS], deletionPolicy: 'Delete', ...more });
    expect(condition(await s.until('Applied'), 'Applied').message).not.toContain('behind');

    const note = '1.36.1 is for Kubernetes 1.36.x, and runs one minor version behind on 1.37';
    const check = (to) => commandIn(s, ['upgrade', 'check', '--to', to], WIDE);
    expect(await check('1.37')).toMatchObject({ code: 0, stdout: expect.stringContaining(note) });
    expect(await check('1.38')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('extraVersions: [{version: 1.38.0,'),
    });

    await controlPlane(s, 'v1.37.0');
    await s.until('Applied', { type: 'Applied', message: `Addon cloud-provider-aws: ${note}` });
    await s.until('Applied');
    expect((await commandIn(s, ['outdated'], WIDE)).stdout).toContain(`on ${s.name('a')}, ${note}`);

    await controlPlane(s, 'v1.38.1');
    const { message } = await s.until('NoMatchingVersion');
    expect(await image()).toMatch(/:v1\.36\.1$/);
    const line = parse(message.split('give the entry ')[1]);
    await s.set({ resources: [{ ...AWS, ...line }], deletionPolicy: 'Delete', ...more });
    await expect.poll(image).toMatch(/:v1\.38\.0$/);
    expect(condition(await s.until('Applied'), 'Applied').message).not.toContain('behind');
    await s.remove();
  },
);

test.for(['Reconcile', 'ApplyOnce'])(
  'under %s, a CNI behind closed security groups is installed, and is Ready only while they are open',
  async (strategy, { s, sandbox }) => {
    const server = await startAudited(sandbox, strategy.toLowerCase());
    const groups = (spec) => provider(s, 'AWSCluster', { spec });
    const spec = { infrastructureRef: await groups({}), clusterNetwork: { pods: { cidrBlocks: NETWORKS.IPv4 } } };
    await s.cluster('a', { access: server.info.controllerAccess, spec });
    const flannel = { strategy, resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.9' }] };
    await s.set(flannel);
    const missing = {
      message: "Addon flannel: the AWSCluster's security groups block Flannel between nodes. Open UDP 8472",
    };
    await s.until('PrerequisiteMissing', missing);
    expect(await server.get('DaemonSet', 'kube-flannel-ds', 'kube-flannel')).toBeDefined();

    await s.restart();
    const { apiVersion, kind, metadata, spec: written } = await s.get('ClusterResourceSet', 'set');
    const files = folderOf({
      'set.yaml': manifests({ apiVersion, kind, metadata: { name: metadata.name }, spec: written }),
    });
    expect((await commandIn(s, ['diff', '-f', files], WIDE)).stdout).toContain(missing.message);
    expect((await commandIn(s, ['render', '-f', files], WIDE)).stderr).toContain(missing.message);

    await groups(snippetsOf('flannel')[0].spec);
    await s.until('Applied');
    await groups({});
    await s.until('PrerequisiteMissing', missing);
    await s.set({ ...flannel, values: { skipPrerequisites: ['security-groups'] } });
    await s.until('Applied');
    await s.deleteClusters();
    await server.process.stop();
  },
);

test("a cluster's default StorageClass stays the only one, unless a value asks otherwise", async ({ s, server }) => {
  const annotations = { [DEFAULT]: 'true' };
  await server.apply({
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'local', annotations },
    provisioner: 'example.com/local',
  });
  const defaults = async () =>
    (await server.list(CLASS)).map(({ metadata }) => `${metadata.name} ${metadata.annotations[DEFAULT]}`);
  const set = (values) =>
    s.set({
      resources: [{ kind: 'Addon', name: 'vsphere-csi-driver', version: '3.x' }],
      values: { ...NEEDED, ...values },
      prune: true,
    });
  await s.cluster('a', { access: server.info.controllerAccess });
  await set({});
  await expect.poll(defaults).toEqual(['local true', 'vsphere false']);
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await server.apply({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: s.id }, spec }, 'default');
  expect((await server.get('PersistentVolumeClaim', s.id, 'default')).spec.storageClassName).toBe('local');

  await set({ defaultStorageClass: true });
  await expect.poll(defaults).toEqual(['local true', 'vsphere true']);
  // The set's own default does not count against the class that replaces it.
  await server.delete(CLASS, 'local');
  await set({ storageClass: 'fast' });
  await expect.poll(defaults).toEqual(['fast true']);
});

test.skipIf(!HELM[4])(
  "after a restart with the repository of a built-in add-on's chart down, a new cluster gets the add-on",
  async ({ own, remotes }) => {
    const standIn = {
      'templates/a.yaml': manifests(configMap('from-chart', { name: '{{ .Chart.Name }}' }, { namespace: 'default' })),
    };
    await remotes.publish(standIn, { name: 'cilium', version: '1.20.0' });
    const flags = [
      `--registry-mirror=https://helm.cilium.io=${remotes.url}/charts`,
      `--ca-file=${remotes.folder}/ca.crt`,
    ];
    const s = await own({ flags });
    s.sharesRoles = true;
    await s.set({ resources: [{ kind: 'Addon', name: 'cilium', version: '1.20.0' }], deletionPolicy: 'Delete' });
    const storedCharts = async () =>
      (await s.management.list('Secret', s.namespace))
        .map(({ metadata }) => metadata.name)
        .find((name) => name.startsWith('outfitter-charts-'));
    await expect.poll(storedCharts).toBeDefined();

    await s.restart('SIGKILL', () => {
      remotes.down = true;
      remotes.requests.length = 0;
    });
    await s.cluster();
    await s.until('Applied');
    expect((await s.a.get('ConfigMap', 'from-chart', 'default')).data).toEqual({ name: 'cilium' });
    expect(remotes.requests).toEqual([]);

    // The maker publishes the version again, and the stored archive is lost.
    await remotes.publish(
      { ...standIn, 'templates/b.yaml': manifests(configMap('more')) },
      { name: 'cilium', version: '1.20.0' },
    );
    const writes = s.a.writes(s.name('set'));
    await s.restart('SIGKILL', async () => {
      remotes.down = false;
      await s.management.delete('Secret', await storedCharts(), s.namespace);
    });
    await expect.poll(storedCharts).toBeDefined();
    await s.idle();
    expect(s.a.writes(s.name('set'))).toEqual(writes);
    await s.remove();
  },
);

test.skipIf(!HELM[4]).for([
  ['cilium', 'TalosControlPlane', '/sys/fs/cgroup', '- SYS_MODULE'],
  ['cilium', 'AWSManagedControlPlane', 'cluster-pool-ipv4-cidr: "10.1.0.0/16"', 'ipam: "kubernetes"'],
  ['cilium', 'AzureManagedControlPlane', 'ipam: "cluster-pool"', 'ipam: "kubernetes"'],
  ['aws-ebs-csi-driver', 'K0smotronControlPlane', '/var/lib/k0s/kubelet/plugins', '/var/lib/kubelet'],
  ['azuredisk-csi-driver', 'K0smotronControlPlane', '/var/lib/k0s/kubelet/plugins', '/var/lib/kubelet'],
  ['openstack-cinder-csi', 'K0smotronControlPlane', '/var/lib/k0s/kubelet/plugins', '/var/lib/kubelet'],
])("the maker's chart for %s, under a %s, has %s and not %s", async ([name, kind, wanted, unwanted], { skip }) => {
  const archive = archiveOf(CATALOG.get(name!)!.at(-1), skip);
  const folder = folderOf({
    'values.json': JSON.stringify(renderAddon(name, { spec: controlledBy(kind) }).chartValues),
  });
  const args = ['template', archive, '--namespace=kube-system', '--kube-version=1.34.0', '--values=values.json'];
  const output = await mustRun(HELM[4], args, { cwd: folder, env: { HOME: folder } });
  expect([output.includes(wanted!), output.includes(unwanted!)]).toEqual([true, false]);
});
