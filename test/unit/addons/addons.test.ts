import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { digestOf } from '../../../src/lib/json.js';
import { mirroredImage, mirroredRepository, withImages } from '../../../src/manifests/mirrors.js';
import { parseObjects } from '../../../src/sandbox/seed.js';
import { CATALOG, controlledBy, NETWORKS, pageOf, renderAddon, snippetsOf } from '../../support/addons.js';
import { decoded, fileIn, flagsOf, ofKind, rightsOf, tolerates, workloadsOf } from '../../support/manifests.js';
import { CORPUS, ROOT } from '../../support/paths.js';

// Before you correct a version, add it as it was released to src/revisions/released-addons.json, or a rollout would start.
test('a released version is never removed, and changes in released-addons.json only to correct a fault', () => {
  const digests = [...CATALOG].flatMap(([name, versions]) =>
    versions.map(({ version, kubernetes, values, files, chart }) => [
      `${name} ${version}`,
      digestOf([
        kubernetes,
        values,
        files.map(({ digest }) => digest),
        chart && { ...chart, values: chart.values?.digest },
      ]),
    ]),
  );
  expect(Object.fromEntries(digests)).toEqual(
    JSON.parse(readFileSync(join(ROOT, 'test/unit/addons/released-addons.json'), 'utf8')),
  );
});

test.for([...CATALOG.keys()])('the manual has a page for %s that names each of its values', (name) => {
  const page = pageOf(name);
  for (const value of Object.keys(CATALOG.get(name)![0]!.valuesSchema!.properties!))
    expect(page).toContain(`\`${value}\``);
});

const TAINTS = [
  'node.kubernetes.io/not-ready',
  'node-role.kubernetes.io/control-plane',
  'node.cloudprovider.kubernetes.io/uninitialized',
  'node.cluster.x-k8s.io/uninitialized',
];

// For each add-on: its maker's manifest, and the maker's arguments that ours does not have as they stand.
const MAKERS = [
  ['flannel', 'flannel.yaml', []],
  // These are the program's defaults.
  [
    'kindnet',
    'kindnet.yaml',
    ['--disable-cni=false', '--fastpath-threshold=20', '--ipsec-overlay=false', '--nat64=true'],
  ],
  ['cloud-provider-aws', 'ccm-aws.yaml', []],
  // Ours are the cluster's own, or those of the maker's chart, which is newer than this manifest.
  [
    'cloud-provider-azure',
    'ccm-azure.yaml',
    [
      '--cloud-config=/etc/kubernetes/cloud-config/azure.json',
      '--cluster-cidr=10.244.0.0/16',
      '--cluster-name=k8s',
      '--v=4',
      '--secure-port=10267',
      '--wait-routes=true',
    ],
  ],
  ['cloud-provider-vsphere', 'ccm-vsphere.yaml', []],
  [
    'cloud-provider-openstack',
    'ccm-openstack.yaml',
    ['--v=1', '--cluster-name=$(CLUSTER_NAME)', '--cloud-config=$(CLOUD_CONFIG)'],
  ],
] as any;

describe.for(MAKERS)('%s', ([name, file, otherFlags]: any) => {
  const { objects } = renderAddon(name);

  test('can start on a new node, before the other add-ons', () => {
    for (const workload of workloadsOf(objects)) {
      expect([workload.spec.template.spec.hostNetwork, TAINTS.filter((key) => !tolerates(workload, key))]).toEqual([
        true,
        [],
      ]);
    }
  });

  test.skipIf(!CORPUS)(
    "has the rights, the arguments, the tolerations and the selectors of its maker's manifest",
    () => {
      const theirs = parseObjects(readFileSync(join(CORPUS!, 'corpus/manifests', file), 'utf8'));
      const rights = new Set(rightsOf(objects));
      expect(rightsOf(theirs).filter((right) => !rights.has(right))).toEqual([]);
      const pairs = workloadsOf(theirs)
        .filter(({ metadata }) => !metadata.name.endsWith('-windows'))
        .map((their) => [their, workloadsOf(objects).find(({ metadata }) => metadata.name === their.metadata.name)]);
      expect(pairs.flatMap(([their, our]) => flagsOf(their).filter((flag) => !flagsOf(our).includes(flag)))).toEqual(
        otherFlags,
      );
      for (const [their, our] of pairs) {
        // No supported version of Kubernetes sets the master taint.
        const keys = their.spec.template.spec.tolerations
          .map(({ key }) => key)
          .filter((key) => !key?.endsWith('/master'));
        expect([our.spec.selector, keys.filter((key) => !tolerates(our, key))]).toEqual([their.spec.selector, []]);
      }
    },
  );
});

test('Azure gets every pod CIDR, and needs none without pod networking', () => {
  const flags = (options) => flagsOf(workloadsOf(renderAddon('cloud-provider-azure', options).objects)[0]);
  expect(flags({ cidrBlocks: NETWORKS['dual-stack'] })).toContain('--cluster-cidr=10.1.0.0/16,fd00:1::/56');
  expect(flags({ cidrBlocks: [], values: { podNetworking: false } })).toContain('--configure-cloud-routes=false');
  expect(renderAddon('cloud-provider-azure', { cidrBlocks: [] }).message).toContain('the Cluster has no pod CIDR');
});

test.for([
  [['10.1.0.0/16'], undefined],
  [['fd00::/56'], ['ipv6']],
  [
    ['fd00::/56', '10.1.0.0/16'],
    ['ipv6', 'ipv4'],
  ],
])('vSphere on %j has the address families %j', ([cidrBlocks, families]) => {
  const [config] = ofKind(renderAddon('cloud-provider-vsphere', { cidrBlocks }).objects, 'ConfigMap');
  expect(parse(config.data['vsphere.conf']).vcenter['vcenter.example.com'].ipFamily).toEqual(families);
});

test("OpenStack takes its provider's Secret and cloud name as they are, and says what is missing", () => {
  const infrastructure = { spec: { identityRef: { cloudName: 'north' } } };
  const values = { cloudName: null, cacert: 'a\nb', extraConfig: '[LoadBalancer]\nenabled = false' };
  const [{ data }] = ofKind(renderAddon('cloud-provider-openstack', { infrastructure, values }).objects, 'Secret');
  expect([data['clouds.yaml'], data['ca.crt']].map(decoded)).toEqual(['clouds:\n  openstack: {}\n', 'a\nb']);
  expect(decoded(data['cloud.conf'])).toContain(
    'cloud = "north"\nca-file = /etc/config/ca.crt\n[LoadBalancer]\nenabled = false',
  );
  expect(renderAddon('cloud-provider-openstack', { values: { 'clouds.yaml': null } }).message).toContain(
    "required property 'clouds.yaml'",
  );
});

const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';

describe.for([...CATALOG.keys()].filter((name) => name.startsWith('cloud-provider-')))('%s', (name) => {
  test.for([
    [undefined, undefined, ''],
    ['KubeadmControlPlane', undefined, ''],
    ['RKE2ControlPlane', undefined, 'true'],
    ['KThreesControlPlane', undefined, 'true'],
    ['K0sControlPlane', undefined, 'true'],
    ['OtherControlPlane', 'true', 'true'],
    ['RKE2ControlPlane', '', ''],
  ])('with the control plane %s and the value %j, selects nodes labelled %j', ([kind, controlPlaneLabel, label]) => {
    const controlPlane = { spec: { k0sConfigSpec: { args: ['--enable-worker'] } } };
    const values = { controlPlaneLabel: controlPlaneLabel ?? null };
    const [controller] = workloadsOf(
      renderAddon(name, { values, spec: kind && controlledBy(kind), controlPlane }).objects,
    );
    expect(controller.spec.template.spec.nodeSelector).toEqual({ [CONTROL_PLANE]: label });
  });
});

test.for(['\n', '', ' \r\n'])('OpenStack takes a cacert of %j as none', (cacert) => {
  const { objects } = renderAddon('cloud-provider-openstack', { values: { cacert } });
  const [{ data }] = ofKind(objects, 'Secret');
  expect(Object.keys(data).sort()).toEqual(['cloud.conf', 'clouds.yaml']);
  expect(decoded(data['cloud.conf'])).not.toContain('ca-file');
  expect(objects).toEqual(renderAddon('cloud-provider-openstack').objects);
});

test.for([
  [['fd00::/56'], null, ['ipv6']],
  [['10.1.0.0/16', 'fd00::/56'], null, ['ipv4', 'ipv6']],
  [['fd00::/56', '10.1.0.0/16'], null, ['ipv6', 'ipv4']],
  [['fd00::/56'], ['ipv6', 'ipv4'], ['ipv6', 'ipv4']],
  [[], ['ipv6'], ['ipv6']],
])('AWS on %j with the value %j reads the address families %j', ([cidrBlocks, nodeIPFamilies, families]) => {
  const { objects } = renderAddon('cloud-provider-aws', { cidrBlocks, values: { nodeIPFamilies } });
  const [controller] = workloadsOf(objects);
  const path = /--cloud-config=(\S+)/.exec(flagsOf(controller).join(' '))![1];
  expect(fileIn(objects, controller, path).trim().split('\n')).toEqual([
    '[Global]',
    ...families!.map((family) => `NodeIPFamilies = ${family}`),
  ]);
});

test('AWS has no configuration on IPv4 or when told so, and restarts when the families change', () => {
  const objects = (cidrBlocks, values = {}) => renderAddon('cloud-provider-aws', { cidrBlocks, values }).objects;
  expect(JSON.stringify(objects(NETWORKS.IPv4))).not.toMatch(/cloud-config|NodeIPFamilies/);
  expect(objects([])).toEqual(objects(NETWORKS.IPv4));
  expect(objects(NETWORKS['dual-stack'], { nodeIPFamilies: [] })).toEqual(objects(NETWORKS.IPv4));
  expect(workloadsOf(objects(['fd00::/56']))).not.toEqual(workloadsOf(objects(NETWORKS['dual-stack'])));
});

test.for(['flannel', 'cilium', 'calico'])('the snippets for %s open each port that it needs by default', (name) => {
  const needed = [...pageOf(name).matchAll(/^\| (UDP|TCP) (\d+) .*\| By default/gm)].map(([, protocol, port]) => [
    protocol!.toLowerCase(),
    Number(port),
    Number(port),
  ]);
  const [AWSCluster, OpenStackCluster] = snippetsOf(name);
  const aws = AWSCluster.spec.network.cni.cniIngressRules;
  const openStack = OpenStackCluster.spec.managedSecurityGroups.allNodesSecurityGroupRules;
  expect(needed).not.toEqual([]);
  expect(aws.map((rule) => [rule.protocol, rule.fromPort, rule.toPort])).toEqual(needed);
  expect(openStack.map((rule) => [rule.protocol, rule.portRangeMin, rule.portRangeMax])).toEqual(needed);
});

test('the example of Flannel on AWS opens the same ports as its page', () => {
  const [, patch] = /--patch='(.*)'/.exec(readFileSync(join(ROOT, 'examples/built-in-addons.yaml'), 'utf8'))!;
  expect(JSON.parse(patch!).spec).toEqual(snippetsOf('flannel')[0].spec);
});

test('Calico gets a pool for each family, and a smaller MTU on Azure', () => {
  const network = (options) => renderAddon('calico', options).chartValues.installation.calicoNetwork;
  const dual = network({ cidrBlocks: NETWORKS['dual-stack'] });
  expect([dual.ipPools.map(({ cidr }) => cidr), dual.mtu]).toEqual([NETWORKS['dual-stack'], undefined]);
  expect(network({ cidrBlocks: ['fd00::/56'] }).ipPools).toMatchObject([{ cidr: 'fd00::/56', blockSize: 122 }]);
  const azure = network({ spec: { infrastructureRef: { kind: 'AzureCluster' } } });
  expect(azure).toMatchObject({ mtu: 1350, bgp: 'Disabled', ipPools: [{ encapsulation: 'VXLAN' }] });
  expect(renderAddon('calico', { cidrBlocks: [] }).message).toContain('the Cluster has no pod CIDR');
});

test("Cilium needs the Cluster's endpoint only to replace kube-proxy", () => {
  const values = { kubeProxyReplacement: true };
  expect(renderAddon('cilium').chartValues).toMatchObject({ ipam: { mode: 'kubernetes' }, hubble: { enabled: false } });
  expect(renderAddon('cilium', { values }).message).toContain('cluster.endpoint.host');
  const spec = { controlPlaneEndpoint: { host: 'api.example.com', port: 6443 } };
  expect(renderAddon('cilium', { values, spec }).chartValues).toMatchObject({
    k8sServiceHost: 'api.example.com',
    k8sServicePort: '6443',
  });
});

const MIRRORS = [
  { from: 'docker.io', to: 'mirror.test/hub' },
  { from: 'quay.io', to: 'mirror.test/quay' },
  { from: 'quay.io/cilium/cilium', to: 'oci://mirror.test/own' },
  { from: 'https://charts.test', to: 'oci://mirror.test/charts' },
];

test.for([
  ['nginx:1', 'mirror.test/hub/library/nginx:1'],
  ['maker/app@sha256:ab', 'mirror.test/hub/maker/app@sha256:ab'],
  ['quay.io/cilium/cilium:v1', 'mirror.test/own:v1'],
  ['quay.io/cilium/cilium-envoy:v1', 'mirror.test/quay/cilium/cilium-envoy:v1'],
  ['quay.io.example.com/app', undefined],
  ['quay.io:5000/app', undefined],
  ['localhost/app', undefined],
  ['charts.test/app', undefined],
])('the image %s is mirrored as %s', ([image, mirrored]: any) => {
  expect(mirroredImage(image, [MIRRORS])).toBe(mirrored ?? image);
});

test.for([
  ['oci://quay.io/charts', 'oci://mirror.test/quay/charts'],
  ['https://charts.test/stable', 'oci://mirror.test/charts/stable'],
  ['oci://charts.test/stable', undefined],
])('the repository %s is mirrored as %s', ([repository, mirrored]: any) => {
  expect(mirroredRepository(repository, MIRRORS)).toBe(mirrored ?? repository);
});

test("only containers' images are mirrored, at any depth", () => {
  const image = 'quay.io/app';
  const spec = (container) => ({ image, jobTemplate: { initContainers: [{ image: container, env: [{ image }] }] } });
  expect(withImages({ spec: spec(image) }, (name) => mirroredImage(name, [MIRRORS]))).toEqual({
    spec: spec('mirror.test/quay/app'),
  });
});
