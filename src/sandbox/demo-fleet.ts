import { setTimeout as sleep } from 'node:timers/promises';
import type { Binding } from '../api/binding.js';
import { CLUSTER_GROUP } from '../api/cluster.js';
import { findCondition } from '../api/conditions.js';
import { BINDING_KIND, SET_KIND } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import type { RolloutStatus } from '../api/rollout.js';
import type { ResourceSet } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import { CONFIG_MAPS, pathOf } from '../kube/paths.js';
import { stringAt } from '../lib/json.js';
import type { Clock } from '../runtime/timings.js';
import { connectTo, formatKubeconfig } from './access.js';
import type { ApiServer } from './api-server.js';
import type { Sandbox } from './sandbox.js';
import { kubeconfigSecret, readPackagedObjects, seed, standInClusterCrd } from './seed.js';

export const DEMO_LABELS = { cni: 'flannel', cloud: 'aws' };
export const DEMO_SETS = 'examples/built-in-addons.yaml';
export const CANARY = 'east';

const POD_CIDRS = { east: '10.10.0.0/16', west: '10.20.0.0/16' };
const CLUSTERS = { apiVersion: `${CLUSTER_GROUP}/v1beta2`, plural: 'clusters' };
const DAEMON_SETS = { apiVersion: 'apps/v1', plural: 'daemonsets' };
const FLANNEL_SET = pathOf(SET_KIND, { namespace: 'default', name: 'flannel' });
const FLANNEL = pathOf(DAEMON_SETS, { namespace: 'kube-flannel', name: 'kube-flannel-ds' });
const FLANNEL_CONFIG = pathOf(CONFIG_MAPS, { namespace: 'kube-flannel', name: 'kube-flannel-cfg' });
const CLOUD_PROVIDER = pathOf(DAEMON_SETS, { namespace: 'kube-system', name: 'aws-cloud-controller-manager' });
const CLOUD_PROVIDER_SET = 'cloud-provider-aws';
const TIMEOUT_MS = 60_000;

type DaemonSet = { spec: { template: { spec: { containers: [{ image: string; args: string[] }] } } } };

interface DemoCluster {
  name: string;
  podCidr: string;
  server: ApiServer;
  connection: Connection;
}

/** The add-ons of one workload cluster, as read back from its own API server. */
export interface DemoAddons {
  cluster: string;
  kubernetes: string;
  flannelNetwork: string;
  flannelImage: string;
  /** The problem is that the add-on has no version for this Kubernetes version. */
  cloudProvider: { image: string; clusterNameFlag: string } | Problem;
}

/** The demo's management cluster and two workload clusters, and the steps that the demo takes on them. */
export class DemoFleet {
  private readonly connection: Connection;

  private constructor(
    readonly management: ApiServer,
    readonly workloads: DemoCluster[],
    private readonly signal: AbortSignal,
    private readonly clock: Clock,
  ) {
    this.connection = connectTo(management.access);
  }

  static async start(sandbox: Sandbox, signal: AbortSignal): Promise<DemoFleet> {
    const starting = Object.entries(POD_CIDRS).map(async ([name, podCidr]) => {
      const server = await sandbox.startServer(name);
      return { name, podCidr, server, connection: connectTo(server.access) };
    });
    const [management, workloads] = await Promise.all([sandbox.startServer('management'), Promise.all(starting)]);
    return new DemoFleet(management, workloads, signal, sandbox.clock);
  }

  /** Creates the CRDs, the sets, and the Clusters, which no set selects yet. */
  async populate(): Promise<void> {
    await seed(this.connection, [standInClusterCrd(), ...(await readPackagedObjects('crds'))]);
    for (const { name, podCidr, server } of this.workloads) {
      const spec = { clusterNetwork: { pods: { cidrBlocks: [podCidr] } } };
      const metadata = { name, labels: { tier: name === CANARY ? 'canary' : 'production' } };
      const cluster = { apiVersion: CLUSTERS.apiVersion, kind: 'Cluster', metadata, spec };
      await seed(this.connection, [cluster, kubeconfigSecret(name, formatKubeconfig(server.access))]);
    }
    await seed(this.connection, await readPackagedObjects(DEMO_SETS));
  }

  /** Labels the Clusters, and waits until each has a binding for each set that is Ready, or never will be. */
  async labelClusters(): Promise<void> {
    const patch = { metadata: { labels: DEMO_LABELS } };
    for (const { name } of this.workloads)
      await this.connection.client.mergePatch(pathOf(CLUSTERS, { namespace: 'default', name }), patch);
    const expected = this.workloads.length * (await readPackagedObjects(DEMO_SETS)).length;
    await this.waitFor('the add-ons to arrive', async () => {
      const bindings = await this.bindings();
      const notReady = bindings
        .filter((binding) => !missingCloudProvider(binding))
        .map(({ status }) => findCondition(status?.conditions, 'Ready'))
        .filter((ready) => ready?.status !== 'True');
      const isDone = bindings.length === expected && notReady.length === 0;
      return isDone ? bindings : pending(notReady[0]?.message ?? 'a binding is missing');
    });
  }

  async readBack(): Promise<DemoAddons[]> {
    const bindings = await this.bindings();
    return Promise.all(this.workloads.map((cluster) => readInstalled(cluster, bindings)));
  }

  /** Deletes Flannel's DaemonSet on a cluster. Resolves to the milliseconds that the repair took. */
  async deleteFlannel(cluster: string): Promise<number> {
    const client = this.workloads.find(({ name }) => name === cluster)?.connection.client;
    if (!client) throw new Error(`the demo has no cluster ${cluster}`);
    const { uid } = (await client.request<KubeObject>('GET', FLANNEL)).metadata;
    const started = this.clock();
    await client.delete(FLANNEL, uid);
    await this.waitFor('the repair', async () => {
      const daemonSet = await client.get<KubeObject>(FLANNEL);
      return daemonSet && daemonSet.metadata.uid !== uid ? daemonSet : pending('the DaemonSet is still gone');
    });
    return this.clock() - started;
  }

  /**
   * Gives the Flannel set a canary wave, and then a revision that API servers reject. Resolves once that has halted.
   */
  async publishBadRevision(): Promise<RolloutStatus> {
    const { client } = this.connection;
    const waitForPhase = (phase: string): Promise<RolloutStatus> =>
      this.waitFor(`the phase ${phase}`, async () => {
        const { rollout } = (await client.request<ResourceSet>('GET', FLANNEL_SET)).status ?? {};
        return rollout?.phase === phase ? rollout : pending(rollout?.message ?? 'the set has no rollout');
      });
    const waves = [{ name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } } }];
    await client.mergePatch(FLANNEL_SET, { spec: { rollout: { waves } } });
    await waitForPhase('Complete');
    const operations = [{ op: 'add', path: '/spec/minReadySeconds', value: -10 }];
    await client.mergePatch(FLANNEL_SET, { spec: { patches: [{ target: { kind: 'DaemonSet' }, operations }] } });
    return waitForPhase('Halted');
  }

  async bindings(): Promise<Binding[]> {
    return (await this.connection.client.list<Binding>(pathOf(BINDING_KIND))).items;
  }

  close(): void {
    for (const { connection } of this.workloads) connection.close();
    this.connection.close();
  }

  /** Repeats `check` until it returns something other than a problem. */
  private async waitFor<T extends object>(what: string, check: () => Promise<T | Problem>): Promise<T> {
    const deadline = this.clock() + TIMEOUT_MS;
    for (;;) {
      const result = await check();
      if (!isProblem(result)) return result;
      if (this.clock() > deadline) throw new Error(`gave up waiting for ${what}: ${result.message}`);
      await sleep(25, undefined, { signal: this.signal });
    }
  }
}

function pending(message: string): Problem {
  return newProblem('Progressing', message);
}

/** The demo runs on the kube-apiserver that it finds, which may be too old or too new for the cloud provider. */
function missingCloudProvider({ spec, status }: Binding): Problem | undefined {
  const ready = findCondition(status?.conditions, 'Ready');
  if (spec.setName !== CLOUD_PROVIDER_SET || ready?.reason !== 'NoMatchingVersion') return undefined;
  return newProblem('NoMatchingVersion', ready.message);
}

async function readInstalled({ name, connection }: DemoCluster, bindings: Binding[]): Promise<DemoAddons> {
  const { client } = connection;
  await connection.readVersion();
  const config = await client.request('GET', FLANNEL_CONFIG);
  const [flannel] = (await client.request<DaemonSet>('GET', FLANNEL)).spec.template.spec.containers;
  const [missing] = bindings
    .filter(({ spec }) => spec.clusterName === name)
    .flatMap((binding) => missingCloudProvider(binding) ?? []);
  return {
    cluster: name,
    kubernetes: connection.version,
    flannelNetwork: stringAt(JSON.parse(stringAt(config, 'data', 'net-conf.json') ?? '{}'), 'Network') ?? '',
    flannelImage: flannel.image,
    cloudProvider: missing ?? (await readCloudProvider(connection)),
  };
}

async function readCloudProvider({ client }: Connection): Promise<DemoAddons['cloudProvider']> {
  const [{ image, args }] = (await client.request<DaemonSet>('GET', CLOUD_PROVIDER)).spec.template.spec.containers;
  return { image, clusterNameFlag: args.find((arg) => arg.startsWith('--cluster-name=')) ?? '' };
}
