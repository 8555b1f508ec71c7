// A Cluster under the real kubeadm control plane and bootstrap providers. Its API server is real too, and runs throughout.
// A stand-in plays the infrastructure provider and kubeadm: it registers a Node, with its static Pods, for each Machine.
import { expect } from 'vitest';
import { base64, condition, configMap, eventually, manifests } from '../scenario.js';
import { registerNode } from './nodes.js';
import { CAPI, CLUSTER_NAME, clusterClass, labType, repeat, topology } from './providers.js';
import { KUBEADM, realCrds, startRealManager } from './real.js';

export const KUBEADM_PROGRAMS = KUBEADM.map(({ variable }) => variable);

const MACHINE = `${CAPI} Machine`;
const PATIENCE_MS = 180_000;

/** Adds both providers to a management cluster. Resolves to the function that stops them. */
export async function startKubeadmProviders(server) {
  const crds = KUBEADM.flatMap(realCrds);
  await server.apply(crds);
  for (const { spec } of crds) await eventually(() => server.list(`${spec.group}/v1beta2 ${spec.names.kind}`));
  const stops = await Promise.all(KUBEADM.map((manager) => startRealManager(server, manager)));
  return () => Promise.all(stops.map((stop) => stop()));
}

/** The class `lab`, with kubeadm's kinds for its control plane and its workers' bootstrap data. */
function kubeadmClass() {
  const template = (group, kind, spec) => ({
    apiVersion: `${group}.cluster.x-k8s.io/v1beta2`,
    kind,
    metadata: { name: 'lab' },
    spec: { template: { spec } },
  });
  const ref = ({ apiVersion, kind }) => ({ templateRef: { apiVersion, kind, name: 'lab' } });
  // The provider would reach a stacked etcd through its Pods, which do not run. It never dials an external one.
  const external = {
    endpoints: ['https://127.0.0.1:2379'],
    caFile: '/ca.crt',
    certFile: '/tls.crt',
    keyFile: '/tls.key',
  };
  const controlPlane = template('controlplane', 'KubeadmControlPlaneTemplate', {
    kubeadmConfigSpec: { clusterConfiguration: { etcd: { external } } },
  });
  const bootstrap = template('bootstrap', 'KubeadmConfigTemplate', { format: 'cloud-config' });
  const machine = ref(template('infrastructure', 'LabMachineTemplate', {}));
  return [
    controlPlane,
    bootstrap,
    ...clusterClass({
      controlPlane: { ...ref(controlPlane), machineInfrastructure: machine },
      workers: { machineDeployments: [{ class: 'worker', bootstrap: ref(bootstrap), infrastructure: machine }] },
    }),
  ];
}

/** The provider signs the Cluster's kubeconfig with the CA that it is given, which is that of the API server. */
function certificateSecrets(clusterName, { cert, key }) {
  const pair = { 'tls.crt': base64(cert), 'tls.key': base64(key) };
  return Object.entries({ ca: pair, etcd: { 'tls.crt': base64(cert) }, 'apiserver-etcd-client': pair }).map(
    ([purpose, data]) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: `${clusterName}-${purpose}`, labels: { [CLUSTER_NAME]: clusterName } },
      type: 'cluster.x-k8s.io/secret',
      data,
    }),
  );
}

/** What `kubeadm init` or `kubeadm join` leaves in the cluster for a control plane Node. */
async function runKubeadm(server, nodeName, kubernetesVersion) {
  const ClusterConfiguration = manifests({
    apiVersion: 'kubeadm.k8s.io/v1beta4',
    kind: 'ClusterConfiguration',
    kubernetesVersion,
  });
  if (!(await server.get('ConfigMap', 'kubeadm-config', 'kube-system')))
    await server.apply(configMap('kubeadm-config', { ClusterConfiguration }), 'kube-system');
  for (const component of ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler']) {
    const name = `${component}-${nodeName}`;
    const metadata = {
      name,
      labels: { tier: 'control-plane', component },
      annotations: { 'kubernetes.io/config.mirror': 'static' },
    };
    const spec = { nodeName, containers: [{ name: component, image: `example.com/${component}:1` }] };
    await server.apply({ apiVersion: 'v1', kind: 'Pod', metadata, spec }, 'kube-system');
    const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    await server.patch('Pod', name, 'kube-system', { status }, '/status');
  }
}

/** For a cluster with no cloud provider, whose kubelets know their provider IDs. */
const joinWithoutCloud = (server) => async (name, options) => {
  const providerID = `lab://${name}`;
  await registerNode(server, name, { ...options, providerID });
  return providerID;
};

/**
 * Adds the Cluster `a` to a scenario of `withClusterApi`, and boots its Machines until `stopMachines` is called.
 * `join` registers a Node, and resolves to its Machine's provider ID.
 */
export function withKubeadm(s, join = joinWithoutCloud(s.a)) {
  async function boot({ metadata, spec }) {
    const where = [labType('LabMachine'), spec.infrastructureRef.name, s.namespace];
    const infrastructure = await s.management.get(...where);
    if (!spec.bootstrap.dataSecretName || !infrastructure || infrastructure.status) return;
    const isControlPlane = 'cluster.x-k8s.io/control-plane' in metadata.labels;
    const providerID = await join(metadata.name, { isControlPlane });
    if (isControlPlane) await runKubeadm(s.a, metadata.name, spec.version);
    await s.management.patch(...where, { spec: { providerID }, status: { initialization: { provisioned: true } } });
  }
  const machines = (version?) =>
    s.workers('Machine').then((all) => all.filter(({ spec }) => (version ?? spec.version) === spec.version));
  return Object.assign(s, {
    /** While this is false, a new Machine stays without a Node. */
    machinesBoot: true,
    stopMachines: repeat(async () => {
      for (const machine of await s.management.list(MACHINE, s.namespace)) if (s.machinesBoot) await boot(machine);
    }),
    /** With `workers` it has a MachineDeployment. */
    async kubeadmCluster(version, workers?) {
      await s.apply([...kubeadmClass(), ...certificateSecrets(s.name('a'), s.a.info.authority)]);
      const annotations = {
        'controlplane.cluster.x-k8s.io/skip-coredns': '',
        // Otherwise the provider reads the date through a kubelet.
        'machine.cluster.x-k8s.io/certificates-expiry': '2099-01-01T00:00:00Z',
      };
      const { hostname, port } = new URL(s.a.info.access.url);
      const spec = {
        controlPlaneEndpoint: { host: hostname, port: Number(port) },
        clusterNetwork: { pods: { cidrBlocks: ['10.1.0.0/16'] } },
        topology: { ...topology(version, workers).topology, controlPlane: { replicas: 1, metadata: { annotations } } },
      };
      await s.cluster('a', { access: null, spec });
    },
    /** Resolves to the first Machine of this version, once there is one. */
    untilMachine: (version) =>
      eventually(async () => {
        const [machine] = await machines(version);
        if (!machine) throw new Error(`no Machine has ${version}: ${JSON.stringify((await s.controlPlane())?.status)}`);
        return machine;
      }, PATIENCE_MS),
    /** Resolves once the Cluster has just this many Machines, all of this version and with a Node. */
    untilSettled: (version, count = 1) =>
      eventually(async () => {
        const controlPlane = await s.controlPlane();
        const states = (await machines()).map(({ spec, status }) => `${spec.version} ${status?.phase}`);
        const wanted = [version, 'True', Array.from({ length: count }, () => `${version} Running`)];
        const found = [controlPlane?.status?.version, condition(controlPlane, 'Available')?.status, states];
        expect(found).toEqual(wanted);
      }, PATIENCE_MS),
  });
}
