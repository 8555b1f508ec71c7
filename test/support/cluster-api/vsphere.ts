// Workload clusters on the vCenter simulator, where the real vSphere cloud provider runs as its add-on installs it.
import { eventually, uniqueName } from '../scenario.js';
import { startAudited } from '../servers.js';
import { startWorkloads } from '../workloads.js';
import { isInitialized, registerNode } from './nodes.js';
import { runPods } from './pod-processes.js';
import { DATACENTER, USERNAME, VCenter, VCENTER_HOST } from './vcenter.js';

export const VSPHERE_PROGRAMS = ['OUTFITTER_VSPHERE_CLOUD_PROVIDER', 'OUTFITTER_VCSIM'];

/** All Nodes share one network here, so two cloud providers could not both serve their metrics. */
export const NO_METRICS_PORT = { extraArgs: ['--secure-port=0'] };

/** Writes the login that `vsphereSet` reads. */
export const writeLogin = (s, password) => s.secretRef({ username: USERNAME, password }, 'login');

/** The spec of a set of the built-in add-on. Its login is part of its revision. */
export const vsphereSet = (s, values = {}) => ({
  resources: [{ kind: 'Addon', name: 'cloud-provider-vsphere', version: '1.x' }],
  values: { datacenter: DATACENTER, ...values },
  valuesFrom: [{ kind: 'Secret', name: s.name('login'), from: 'Set' }],
});

/** A fixture. What it starts is stopped after the test, which fails if a cloud provider has crashed. */
export async function vsphereFixture({ sandbox, task }, use) {
  const stops: (() => Promise<unknown>)[] = [];
  const providers: any[] = [];
  await use({
    async startVCenter(options?) {
      const vCenter = await VCenter.start(sandbox.folder, options);
      stops.push(() => vCenter.stop());
      return vCenter;
    },
    /** An API server whose DaemonSets get Pods from the real kube-controller-manager. */
    async startCluster(vCenter) {
      const server = await startAudited(sandbox, uniqueName());
      const workloads = await startWorkloads(server);
      const provider = runPods(server, {
        image: '/cloud-provider-vsphere:',
        program: process.env.OUTFITTER_VSPHERE_CLOUD_PROVIDER,
        hosts: `127.0.0.1 ${VCENTER_HOST}\n`,
      });
      providers.push(provider);
      stops.push(async () => {
        await Promise.all([provider.stop(), workloads.stop()]);
        server.close();
        await server.process.stop();
      });
      return withNodes(server, vCenter, provider);
    },
  });
  const crashes = providers.flatMap((provider) => provider.crashes());
  await Promise.all(stops.map((stop) => stop()));
  if (task.result?.state === 'fail') for (const provider of providers) console.error(provider.logs().slice(-4000));
  if (crashes.length > 0) throw new Error(`the cloud provider has ended:\n${crashes.join('\n')}`);
}

function withNodes(server, vCenter, provider) {
  return Object.assign(server, {
    provider,
    /** Boots a VM, and registers its Node. Resolves to the provider ID that the Node should get. */
    async join(name, { addresses, isControlPlane }: any = {}) {
      const systemUUID = await vCenter.boot(name, addresses);
      await registerNode(server, name, { isControlPlane, systemUUID });
      return `vsphere://${systemUUID}`;
    },
    /** Resolves to the Node once the cloud provider has lifted its taint. */
    untilInitialized: (name) =>
      eventually(async () => {
        const node = await server.get('Node', name);
        if (!isInitialized(node)) throw new Error(`the Node ${name} is not initialized`);
        return node;
      }, 120_000),
  });
}
