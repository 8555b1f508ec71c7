// The rules follow the fields of the AWS provider's v1beta2, and of the OpenStack provider's v1beta1 and v1beta2.
import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { newProblem } from '../../../src/api/reasons.js';
import { AddonAdvisor } from '../../../src/render/addon-advice.js';
import { evaluateHere } from '../../../src/workspace/local-cel.js';
import { CATALOG, controlledBy, NETWORKS, snippetsOf } from '../../support/addons.js';
import { lintOf } from '../../support/lint.js';

// A loaded machine may take longer to compile a rule than a user's command is given.
const LIMITS = { ...DEFAULT_LIMITS, maxHealthCheckMs: 60_000 };
const advisor = new AddonAdvisor({ evaluate: (_asker, task) => evaluateHere(task, LIMITS) });

/** The advice on an add-on, and which of the cluster's inputs were read for it. */
async function advise(name, infrastructure, { values = {}, spec = {}, addon = {}, hasSecrets = false }: any = {}) {
  const network = { clusterNetwork: { pods: { cidrBlocks: NETWORKS.IPv4 } } };
  const cluster = {
    metadata: { name: 'east' },
    spec: { infrastructureRef: { kind: infrastructure.kind }, ...network, ...spec },
  };
  const inputs: any = { cluster, kubernetesVersion: 'v1.36.0' };
  const read: string[] = [];
  const inUse = { entry: { kind: 'Addon', name }, addon: { ...CATALOG.get(name)!.at(-1)!, ...addon } };
  const advice = await advisor.advise([inUse], {
    asker: { set: 'set', cluster: 'east', superseded: () => false },
    inputs,
    readValues: async () => ({ values: [values], hasSecrets }),
    provide: async (input) => {
      read.push(input);
      inputs[input] = infrastructure;
      return infrastructure.problem;
    },
  });
  return { ...advice, read };
}

async function isMetOn(name, infrastructure, options = {}) {
  const { notes, unmetPrerequisites } = await advise(name, infrastructure, options);
  if (notes) throw new Error(notes.join());
  return unmetPrerequisites === undefined;
}

const aws = (network?, metadata?) => ({
  kind: 'AWSCluster',
  ...(metadata && { metadata }),
  spec: network ? { network } : {},
});
const range = (protocol, fromPort, toPort = fromPort) => ({ protocol, fromPort, toPort });
const cni = (...cniIngressRules) => aws({ cni: { cniIngressRules } });
const VXLAN = range('udp', 8472);
const TYPHA = range('tcp', 5473);
const IPIP = { encapsulation: 'IPIP', bgp: true };
const HOSTED = { spec: controlledBy('KamajiControlPlane') };
const DUAL = { clusterNetwork: { pods: { cidrBlocks: NETWORKS['dual-stack'] } } };
const cilium = (own) => ({ values: { chartValues: { cilium: own } } });

test.for([
  ['flannel', 'the default rules', aws(), {}, false],
  ['flannel', 'no rules', aws({ cni: {} }), {}, false],
  ['flannel', 'its port', cni(VXLAN), {}, true],
  ['flannel', 'its port for TCP', cni(range('tcp', 8472)), {}, false],
  ['flannel', 'a range', cni(range('udp', 8000, 9000)), {}, true],
  ['flannel', 'all protocols', cni(range('-1', -1)), {}, true],
  ['flannel', 'groups of its own', aws({ securityGroupOverrides: { node: 'a', controlplane: 'b' } }), {}, true],
  ['flannel', 'a group of its own for the workers alone', aws({ securityGroupOverrides: { node: 'a' } }), {}, false],
  [
    'flannel',
    'more rules for both',
    aws({ additionalNodeIngressRules: [VXLAN], additionalControlPlaneIngressRules: [VXLAN] }),
    {},
    true,
  ],
  ['flannel', 'more rules for the workers', aws({ additionalNodeIngressRules: [VXLAN] }), {}, false],
  ['flannel', 'those and a hosted control plane', aws({ additionalNodeIngressRules: [VXLAN] }), HOSTED, true],
  ['flannel', 'another manager', aws(undefined, { annotations: { 'cluster.x-k8s.io/managed-by': '' } }), {}, true],
  ['flannel', "VXLAN's port for WireGuard", cni(VXLAN), { values: { backend: 'wireguard' } }, false],
  ['flannel', "WireGuard's port", cni(range('udp', 51820)), { values: { backend: 'wireguard' } }, true],
  [
    'flannel',
    'that port alone for two families',
    cni(range('udp', 51820)),
    { values: { backend: 'wireguard' }, spec: DUAL },
    false,
  ],
  ['flannel', 'host-gw', cni(range('-1', -1)), { values: { backend: 'host-gw' } }, false],
  ['flannel', 'the rule turned off', aws(), { values: { skipPrerequisites: ['security-groups'] } }, true],
  ['flannel', 'the rule turned off by a text', aws(), { values: { skipPrerequisites: 'a, security-groups' } }, true],
  ['flannel', 'another rule turned off', aws(), { values: { skipPrerequisites: ['pod-routes'] } }, false],
  ['kindnet', 'all protocols', cni(range('-1', -1)), {}, false],
  ['cilium', 'the default rules', aws(), {}, false],
  ['cilium', "VXLAN's port for Geneve", cni(VXLAN), cilium({ tunnelProtocol: 'geneve' }), false],
  ['cilium', 'a port of its own', cni(range('udp', 4789)), cilium({ tunnelPort: 4789 }), true],
  ['cilium', 'no tunnel', aws(), cilium({ routingMode: 'native' }), true],
  ['calico', 'VXLAN without Typha', cni(range('udp', 4789)), {}, false],
  ['calico', 'the default rules for IPIP', aws(), { values: IPIP }, false],
  ['calico', 'those and Typha', aws({ additionalNodeIngressRules: [TYPHA] }), { values: IPIP, ...HOSTED }, true],
  ['calico', 'BGP without IP-in-IP', cni(TYPHA, range('tcp', 179)), { values: IPIP }, false],
] as any)('%s on an AWSCluster with %s', async ([name, , infrastructure, options, isMet]: any) => {
  expect(await isMetOn(name, infrastructure, options)).toBe(isMet);
});

const openStack = (managedSecurityGroups?, more = {}) => ({
  kind: 'OpenStackCluster',
  spec: { ...(managedSecurityGroups && { managedSecurityGroups }), ...more },
});
const ingress = (protocol?, portRangeMin?, portRangeMax = portRangeMin) =>
  JSON.parse(JSON.stringify({ direction: 'ingress', protocol, portRangeMin, portRangeMax }));
const forAll = (...rules) => openStack({ allNodesSecurityGroupRules: rules });
const UDP = [ingress('udp', 8472)];

test.for([
  ['flannel', 'no managed groups', openStack(), {}, true],
  ['flannel', 'no rules', openStack({}), {}, false],
  ['flannel', "the template's rules", forAll(ingress('tcp', 179), ingress('4')), {}, false],
  ['flannel', 'all traffic allowed', openStack({ allowAllInClusterTraffic: true }), {}, true],
  ['flannel', "v1beta2's rules", openStack({ clusterNodesSecurityGroupRules: UDP }), {}, true],
  ['flannel', 'all UDP ports', forAll(ingress('UDP')), {}, true],
  ['flannel', "UDP's number", forAll(ingress('17', 8000, 9000)), {}, true],
  ['flannel', 'all protocols', forAll(ingress()), {}, true],
  ['flannel', 'an egress rule', forAll({ ...UDP[0], direction: 'egress' }), {}, false],
  ['flannel', 'rules for the workers alone', openStack({ workerNodesSecurityGroupRules: UDP }), {}, false],
  [
    'flannel',
    'rules for each',
    openStack({ workerNodesSecurityGroupRules: UDP, controlPlaneNodesSecurityGroupRules: UDP }),
    {},
    true,
  ],
  ['flannel', 'no port security', openStack({}, { disablePortSecurity: true }), {}, true],
  ['flannel', 'none in v1beta2', openStack({}, { managedNetwork: { enablePortSecurity: false } }), {}, true],
  ['flannel', 'a port for host-gw', forAll(...UDP), { values: { backend: 'host-gw' } }, false],
  ['kindnet', 'a port', forAll(...UDP), {}, false],
  ['cilium', 'no rules', openStack({}), {}, false],
  [
    'calico',
    'all that IPIP needs',
    forAll(ingress('tcp', 179), ingress('4'), ingress('tcp', 5473)),
    { values: IPIP },
    true,
  ],
] as any)('%s on an OpenStackCluster with %s', async ([name, , infrastructure, options, isMet]: any) => {
  expect(await isMetOn(name, infrastructure, options)).toBe(isMet);
});

test.for(['flannel', 'cilium', 'calico', 'kindnet'])(
  "the snippets on %s's page meet its prerequisites",
  async (name) => {
    const snippets = snippetsOf(name).filter(({ kind }) => kind.endsWith('Cluster'));
    expect(snippets).not.toEqual([]);
    for (const snippet of snippets) expect(await isMetOn(name, snippet)).toBe(true);
  },
);

test.for([
  ['vc.example.com:8443', {}, true],
  ['https://vc.example.com:8443/sdk', {}, true],
  ['fd00::1', {}, false],
  ['https://[fd00::1]:8443', {}, false],
  ['fd00::1', { caCert: 'a CA' }, true],
  ['fd00::1', { insecure: true }, true],
  ['fd00::1', { server: 'vc.example.com' }, true],
  ['vc.example.com', { server: '[fd00::1]', thumbprint: 'AB' }, false],
] as any)('a thumbprint for the vCenter %s, with %j, is of use: %s', async ([server, values, isMet]: any) => {
  const infrastructure = { kind: 'VSphereCluster', spec: { server, thumbprint: 'AB' } };
  expect(await isMetOn('cloud-provider-vsphere', infrastructure, { values })).toBe(isMet);
});

test('nothing is read on another provider, or for a rule that is off', async () => {
  expect(await advise('flannel', { kind: 'DockerCluster' })).toEqual({ read: [] });
  expect(await advise('flannel', aws(), { values: { skipPrerequisites: ['security-groups'] } })).toEqual({ read: [] });
  expect((await advise('flannel', aws())).read).toEqual(['infrastructure']);
});

test('a rule that cannot be checked gives a note, which repeats no secret', async () => {
  const problem = newProblem('SourceUnreadable', 'it is forbidden');
  expect(await advise('flannel', { ...aws(), problem })).toEqual({
    notes: ['Addon flannel: its prerequisite security-groups is not checked: it is forbidden'],
    read: ['infrastructure'],
  });
  const addon = { prerequisites: [{ name: 'odd', rule: 'values[values.password]', message: 'no' }] };
  const { notes } = await advise('flannel', aws(), { addon, values: { password: 'hunter2' }, hasSecrets: true });
  expect(notes).toEqual([expect.stringContaining('its prerequisite odd is not checked: its error is hidden')]);
});

const setWith = (name, values = {}) => ({ resources: [{ kind: 'Addon', name, version: '*' }], values });

test('lint warns of an unmet prerequisite, and takes the value that turns it off as used', async () => {
  const others = [
    {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Cluster',
      metadata: { name: 'east', labels: { a: 'b' } },
      spec: {
        ...DUAL,
        infrastructureRef: { apiGroup: 'infrastructure.cluster.x-k8s.io', kind: 'AWSCluster', name: 'east' },
      },
    },
    { apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta2', ...aws(undefined, { name: 'east' }) },
  ];
  expect(await lintOf(setWith('flannel'), others)).toMatchObject([
    { severity: 'warning', message: expect.stringMatching(/^Addon flannel: .* Open UDP 8472 .* \(on east\)$/) },
  ]);
  expect(await lintOf(setWith('flannel', { skipPrerequisites: ['security-groups'] }), others)).toEqual([]);
});

test('lint names the line of a rule that does not compile', async () => {
  const files = {
    'agent/addon.yaml':
      'name: agent\ndescription: a\nversions: [{version: 1.0.0}]\nprerequisites:\n  - name: a\n    rule: 1 +\n    message: b',
    'agent/templates/a.yaml': '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}',
  };
  expect(await lintOf(setWith('flannel'), [], files)).toMatchObject([
    { severity: 'error', line: 6, message: expect.stringContaining('prerequisites[0].rule does not compile') },
  ]);
});

test.for([
  [{ encapsulation: 'IPIP' }, true],
  [{ encapsulation: 'None' }, true],
  [IPIP, false],
  [{ encapsulation: 'VXLANCrossSubnet' }, false],
  [{ encapsulation: 'IPIP', chartValues: { calico: { installation: { calicoNetwork: { bgp: 'Enabled' } } } } }, false],
])('lint refuses Calico with %j: %s', async ([values, isRefused]) => {
  const refusal = {
    severity: 'error',
    message: expect.stringMatching(/needs values.bgp to be true, or .* refuses it$/),
  };
  expect(await lintOf(setWith('calico', values))).toMatchObject(isRefused ? [refusal] : []);
});
