// The real kube-controller-manager, and a stand-in for the kubelets: it reports on Pods and runs no container.
import { dirname, join } from 'node:path';
import { ignoring } from '../../src/kube/errors.js';
import { listAndWatch } from '../../src/kube/watch.js';
import { startChild } from '../../src/sandbox/child.js';
import { findControllerManager } from './paths.js';
import { eventually } from './scenario.js';
import { startAudited } from './servers.js';

const CONTROLLERS = [
  'clusterrole-aggregation-controller',
  'daemonset-controller',
  'deployment-controller',
  'garbage-collector-controller',
  'job-controller',
  'namespace-controller',
  'replicaset-controller',
  'serviceaccount-controller',
  'statefulset-controller',
  'ttl-after-finished-controller',
];

export const CONTROLLER_MANAGER = await findControllerManager();

/** Runs the workload controllers for a server. A Pod is ready, or for a Job has succeeded, unless `hold` says otherwise. */
export async function startWorkloads(server, nodes = 0, more: any = {}) {
  const { kubeconfigFile } = server.info;
  const controllers = CONTROLLERS.concat(more.controllers ?? []).join(',');
  const flags = [
    `--kubeconfig=${kubeconfigFile}`,
    `--controllers=${controllers}`,
    '--kube-api-qps=200',
    ...(more.flags ?? []),
  ];
  const log = join(dirname(kubeconfigFile), 'kube-controller-manager.log');
  const manager = startChild(CONTROLLER_MANAGER!, [...flags, '--leader-elect=false', '--secure-port=0'], log);
  const stopping = new AbortController();
  const holds = new Map<string, (pod) => boolean>();
  const report = async (pod) => {
    const { name, namespace, deletionTimestamp } = pod.metadata;
    const ready = !holds.get(namespace)?.(pod);
    const phase = ready && pod.spec.restartPolicy !== 'Always' ? 'Succeeded' : 'Running';
    const status = ready && phase === 'Running' ? 'True' : 'False';
    const same =
      pod.status.phase === phase && pod.status.conditions?.some((c) => c.type === 'Ready' && c.status === status);
    if (same || deletionTimestamp || pod.status.phase === 'Succeeded') return;
    const conditions = [{ type: 'Ready', status, lastTransitionTime: new Date().toISOString() }];
    await server.patch('Pod', name, namespace, { status: { phase, conditions } }, '/status').catch(ignoring(404));
  };
  const meanwhile = (pod) => void report(pod).catch((error) => stopping.signal.aborted || Promise.reject(error));
  void listAndWatch(
    { client: server.client, locate: () => '/api/v1/pods', trim: (pod) => pod },
    {
      replace: (pods) => pods.forEach(meanwhile),
      event: (type, pod) => type === 'changed' && meanwhile(pod),
      failed() {},
    },
    stopping.signal,
  );
  for (let index = 0; index < nodes; index++) {
    await server.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: `node-${index}` } });
    await server.patch('Node', `node-${index}`, undefined, { spec: { taints: null } });
  }
  await eventually(async () => {
    if (!(await server.get('ServiceAccount', 'default', 'default'))) throw new Error(manager.lastOutput());
  }, 120_000);
  return {
    /** The namespace's Pods for which `held` is true are not ready. */
    async hold(namespace, held) {
      holds.set(namespace, held);
      await Promise.all((await server.list('Pod', namespace)).map(report));
    },
    async stop() {
      stopping.abort();
      await manager.stop();
    },
  };
}

/** The node that a DaemonSet's Pod is for. No scheduler runs, so it is not bound. */
export const nodeOf = (pod) =>
  pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchFields[0]
    .values[0];

/** A fixture for a file: an API server with workload controllers and this many nodes. */
export const livingServer = (nodes) => [
  async ({ sandbox }, use) => {
    const server = await startAudited(sandbox, 'living');
    const workloads = await startWorkloads(server, nodes);
    await use({ server, workloads });
    await workloads.stop();
    server.close();
  },
  { scope: 'file' },
];
