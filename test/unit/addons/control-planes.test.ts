import { describe, expect, test } from 'vitest';
import { CATALOG, controlledBy, renderAddon } from '../../support/addons.js';
import { ofKind, workloadsOf } from '../../support/manifests.js';

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
const PROVIDERS = [...CATALOG.keys()].filter((name) => name.startsWith('cloud-provider-'));
const ON_EVERY_CLOUD = ['cert-manager', 'metallb'];
const ALL = [...CATALOG.keys()];

const under = (kind, options: any = {}, args: string[] = []) => ({
  spec: controlledBy(kind),
  controlPlane: { spec: { k0sConfigSpec: { args } } },
  ...options,
});

describe.for([
  ['KubeadmControlPlane', ALL],
  ['RKE2ControlPlane', ALL],
  ['KThreesControlPlane', ALL],
  ['K0sControlPlane', ALL],
  ['TalosControlPlane', ALL],
  ['KamajiControlPlane', ALL],
  ['K0smotronControlPlane', ALL],
  ['UnknownControlPlane', ALL],
  ['AWSManagedControlPlane', [...ON_EVERY_CLOUD, 'metrics-server', 'calico', 'cilium', 'aws-ebs-csi-driver']],
  ['AzureManagedControlPlane', [...ON_EVERY_CLOUD, 'calico', 'cilium', 'azuredisk-csi-driver']],
  ['AzureASOManagedControlPlane', [...ON_EVERY_CLOUD, 'calico', 'cilium', 'azuredisk-csi-driver']],
  ['GCPManagedControlPlane', ON_EVERY_CLOUD],
  ['ROSAControlPlane', ON_EVERY_CLOUD],
  ['AROControlPlane', ON_EVERY_CLOUD],
  ['OCIManagedControlPlane', [...ON_EVERY_CLOUD, 'metrics-server']],
  ['ScalewayManagedControlPlane', [...ON_EVERY_CLOUD, 'metrics-server']],
] as [string, string[]][])('under a %s', ([kind, supported]) => {
  test('the supported add-ons render, and each other says why not', () => {
    const results = ALL.map((name) => ({ name, ...renderAddon(name, under(kind)) }));
    const rendered = results.filter(({ objects, chartValues }) => objects ?? chartValues);
    expect(rendered.map(({ name }) => name)).toEqual(supported.toSorted());
    for (const { name, message } of results.filter((result) => !rendered.includes(result))) {
      expect(message).toMatch(
        new RegExp(`^Addon ${name}: it does not support the control plane ${kind} \\(\\w+\\): \\w`),
      );
      expect(message).toContain('set the value skipPrerequisites: [control-plane]');
      expect(
        renderAddon(name, under(kind, { values: { skipPrerequisites: ['control-plane'] } })).message,
      ).toBeUndefined();
    }
  });
});

describe.for(PROVIDERS)('%s', (name) => {
  const WORKERS = { 'kubernetes.io/os': 'linux' };
  test.for([
    ['KamajiControlPlane', [], {}, WORKERS],
    ['K0smotronControlPlane', [], {}, WORKERS],
    ['K0sControlPlane', [], {}, WORKERS],
    ['K0sControlPlane', ['--enable-worker=false'], {}, WORKERS],
    ['K0sControlPlane', ['--no-taints', '--enable-worker=true'], {}, { [CONTROL_PLANE]: 'true' }],
    ['K0sControlPlane', ['--single'], {}, { [CONTROL_PLANE]: 'true' }],
    ['TalosControlPlane', [], {}, { [CONTROL_PLANE]: '' }],
    ['KamajiControlPlane', [], { controlPlaneLabel: '' }, { [CONTROL_PLANE]: '' }],
    ['KamajiControlPlane', [], { runOnWorkers: false }, { [CONTROL_PLANE]: '' }],
    ['UnknownControlPlane', [], { runOnWorkers: true }, WORKERS],
    // That value is a CSI driver's, which may be in the same set.
    ['KubeadmControlPlane', [], { runOnControlPlane: false }, { [CONTROL_PLANE]: '' }],
  ] as any)('under a %s with the arguments %j and the values %j selects %j', ([kind, args, values, selector]: any) => {
    const [controller] = workloadsOf(renderAddon(name, under(kind, { values }, args)).objects);
    expect(controller.spec.template.spec.nodeSelector).toEqual(selector);
  });
});

test.for([
  ['KubeadmControlPlane', {}, true],
  ['KamajiControlPlane', {}, false],
  ['K0sControlPlane', {}, false],
  ['KamajiControlPlane', { runOnControlPlane: true }, true],
  ['KubeadmControlPlane', { runOnControlPlane: false }, false],
] as any)('under a %s with %j, the CSI controllers need a control plane node: %s', ([kind, values, needs]: any) => {
  const render = (name) => renderAddon(name, under(kind, { values }));
  const [vsphere] = ofKind(render('vsphere-csi-driver').objects, 'Deployment');
  expect([
    JSON.stringify(render('aws-ebs-csi-driver').chartValues.controller).includes(CONTROL_PLANE),
    render('azuredisk-csi-driver').chartValues.controller.runOnControlPlane,
    JSON.stringify(vsphere.spec.template.spec.affinity).includes(CONTROL_PLANE),
  ]).toEqual([needs, needs, needs]);
});

test.for([
  ['KubeadmControlPlane', [], {}, undefined],
  ['K0smotronControlPlane', [], {}, '/var/lib/k0s/kubelet'],
  ['K0sControlPlane', [], {}, '/var/lib/k0s/kubelet'],
  ['K0sControlPlane', ['--kubelet-root-dir=/var/lib/kubelet'], {}, undefined],
  ['K0sControlPlane', ['--kubelet-root-dir', '/data/kubelet'], {}, '/data/kubelet'],
  ['K0smotronControlPlane', [], { kubeletDir: '/var/lib/kubelet' }, undefined],
] as any)(
  'under a %s with %j and %j, the CSI drivers get the kubelet folder %s',
  ([kind, args, values, folder]: any) => {
    const render = (name) => renderAddon(name, under(kind, { values }, args));
    expect([
      render('aws-ebs-csi-driver').chartValues.node.kubeletPath,
      render('azuredisk-csi-driver').chartValues.linux?.kubelet,
      render('openstack-cinder-csi').chartValues.csi.plugin.nodePlugin.kubeletDir,
    ]).toEqual([folder, folder, folder]);
    const paths = JSON.stringify(ofKind(render('vsphere-csi-driver').objects, 'DaemonSet')).match(
      /\/[\w/]+\/kubelet\b/g,
    );
    expect(paths).toEqual(Array(5).fill(folder ?? '/var/lib/kubelet'));
  },
);

test('on EKS and AKS, Cilium divides the pod CIDRs itself, unless its own values say how', () => {
  const valuesOn = (kind, options = {}) => renderAddon('cilium', under(kind, options)).chartValues;
  const ipam = { mode: 'cluster-pool', operator: { clusterPoolIPv4PodCIDRList: ['10.1.0.0/16'] } };
  expect(valuesOn('AzureManagedControlPlane')).toMatchObject({ ipam, aksbyocni: { enabled: true } });
  expect(valuesOn('AWSManagedControlPlane')).toEqual({ ...valuesOn('KubeadmControlPlane'), ipam });
  const eni = { values: { chartValues: { cilium: { ipam: { mode: 'eni' } } } } };
  expect(valuesOn('AWSManagedControlPlane', eni)).toEqual(valuesOn('KubeadmControlPlane', eni));
  expect(renderAddon('cilium', under('AWSManagedControlPlane', { cidrBlocks: [] })).message).toContain(
    'has no pod CIDR',
  );
});

test('on Talos, Cilium gets lists of capabilities without SYS_MODULE', () => {
  const { securityContext, cgroup } = renderAddon('cilium', under('TalosControlPlane')).chartValues;
  for (const list of ['ciliumAgent', 'cleanCiliumState']) {
    expect(securityContext.capabilities[list]).toContain('NET_ADMIN');
    expect(securityContext.capabilities[list]).not.toContain('SYS_MODULE');
  }
  expect(cgroup).toEqual({ autoMount: { enabled: false }, hostRoot: '/sys/fs/cgroup' });
});
