import { setTimeout as sleep } from 'node:timers/promises';
import type { Binding } from '../api/binding.js';
import { CLUSTER_GROUP } from '../api/cluster.js';
import { stringAt } from '../api/json.js';
import { BINDING_KIND } from '../api/kinds.js';
import type { Connection } from '../clusters/connection.js';
import { CONFIG_MAPS, pathOf } from '../kube/paths.js';
import { findCondition } from '../api/conditions.js';
import { connectTo, kubeconfigOf } from './access.js';
import type { ApiServer } from './api-server.js';
import type { Sandbox } from './sandbox.js';
import { kubeconfigSecret, packagedObjects, seed, standInClusterCrd } from './seed.js';

export const DEMO_LABELS = { cni: 'flannel', cloud: 'aws' };
export const DEMO_SETS = 'examples/built-in-addons.yaml';

export const CANARY = 'east';

const POD_CIDRS = { east: '10.10.0.0/16', west: '10.20.0.0/16' };
const CLUSTERS = { apiVersion: `${CLUSTER_GROUP}/v1beta2`, plural: 'clusters' };
export const DAEMON_SETS = { apiVersion: 'apps/v1', plural: 'daemonsets' };
const NAMESPACE = 'default';
const READY_MS = 60_000;

/** What a workload cluster's own API server says it has. */
export interface Installed {
  cluster: string;
  kubernetes: string;
  flannelNetwork: string;
  flannelImage: string;
  cloudImage: string;
  cloudClusterName: string;
}

/** The demo's management cluster and its two workload clusters. */
export class DemoFleet {
  readonly connection: Connection;

  private constructor(
    readonly management: ApiServer,
    readonly workloads: Map<string, ApiServer>,
  ) {
    this.connection = connectTo(management.access);
  }

  static async start(sandbox: Sandbox): Promise<DemoFleet> {
    const workloads = Object.keys(POD_CIDRS).map(async (name) => [name, await sandbox.startServer(name)] as const);
    const [management, started] = await Promise.all([sandbox.startServer('management'), Promise.all(workloads)]);
    return new DemoFleet(management, new Map(started));
  }

  /** The CRDs, the Clusters, which have not opted in yet, and the sets. */
  async populate(): Promise<void> {
    await seed(this.connection, [standInClusterCrd(), ...(await packagedObjects('crds'))]);
    for (const [name, cidr] of Object.entries(POD_CIDRS)) {
      const access = this.workloads.get(name)?.access;
      const spec = { clusterNetwork: { pods: { cidrBlocks: [cidr] } } };
      const metadata = { name, labels: { tier: name === CANARY ? 'canary' : 'production' } };
      const cluster = { apiVersion: CLUSTERS.apiVersion, kind: 'Cluster', metadata, spec };
      if (access) await seed(this.connection, [cluster, kubeconfigSecret(name, kubeconfigOf(access))]);
    }
    await seed(this.connection, await packagedObjects(DEMO_SETS));
  }

  async label(name: string): Promise<void> {
    await this.connection.client.mergePatch(pathOf(CLUSTERS, { namespace: NAMESPACE, name }), {
      metadata: { labels: DEMO_LABELS },
    });
  }

  /** Waits until each cluster has a Ready binding for each set. */
  async untilReady(signal: AbortSignal): Promise<void> {
    const expected = this.workloads.size * (await packagedObjects(DEMO_SETS)).length;
    await until('the add-ons to arrive', signal, async () => {
      const { items } = await this.connection.client.list<Binding>(pathOf(BINDING_KIND));
      const behind = items
        .map(({ status }) => findCondition(status?.conditions, 'Ready'))
        .filter((ready) => ready?.status !== 'True');
      return items.length === expected && behind.length === 0
        ? { done: true }
        : (behind[0]?.message ?? 'a binding is missing');
    });
  }

  readBack(): Promise<Installed[]> {
    return Promise.all([...this.workloads].map(([name, server]) => installedOn(name, connectTo(server.access))));
  }

  close(): void {
    this.connection.close();
  }
}

/** Waits until `look` finds something. A string says why it has not yet. */
export async function until<T extends object>(
  what: string,
  signal: AbortSignal,
  look: () => Promise<T | string>,
): Promise<T> {
  for (const deadline = Date.now() + READY_MS; ; await sleep(25, undefined, { signal })) {
    const found = await look();
    if (typeof found !== 'string') return found;
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}: ${found}`);
  }
}

async function installedOn(cluster: string, connection: Connection): Promise<Installed> {
  type Container = { image: string; args: string[] };
  const { client } = connection;
  const containerOf = async (namespace: string, name: string): Promise<Container> => {
    type DaemonSet = { spec: { template: { spec: { containers: [Container] } } } };
    return (await client.request<DaemonSet>('GET', pathOf(DAEMON_SETS, { namespace, name }))).spec.template.spec
      .containers[0];
  };
  try {
    await connection.readVersion();
    const config = await client.request(
      'GET',
      pathOf(CONFIG_MAPS, { namespace: 'kube-flannel', name: 'kube-flannel-cfg' }),
    );
    const cloud = await containerOf('kube-system', 'aws-cloud-controller-manager');
    return {
      cluster,
      kubernetes: connection.version,
      flannelNetwork: stringAt(JSON.parse(stringAt(config, 'data', 'net-conf.json') ?? '{}'), 'Network') ?? '',
      flannelImage: (await containerOf('kube-flannel', 'kube-flannel-ds')).image,
      cloudImage: cloud.image,
      cloudClusterName: cloud.args.find((arg) => arg.startsWith('--cluster-name=')) ?? '',
    };
  } finally {
    connection.close();
  }
}
