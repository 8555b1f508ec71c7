import { expect } from 'vitest';
import { findNodeWaits } from '../../src/health/nodes.js';
import { nodeReady, NodeScenario, POD_SUBNET, test } from '../support/node/fixtures.js';
import { NODE_IP, NODE_NAME } from '../support/node/node-config.js';
import { installOutfitter, readyReplicas } from '../support/node/release.js';
import { standInCni } from '../support/node/stand-in-cni.js';
import { condition } from '../support/scenario.js';

/** Nothing listens on this port of the node, as with a load balancer that waits for the CNI. */
const DEAD_PORT = 6443;

test('one label gives a self-hosted cluster with a dead endpoint its CNI, and its node becomes Ready', async ({
  bare: node,
}) => {
  const s = new NodeScenario(node.main, 'default', node.main);
  await installOutfitter(node, 'privileged', { hostNetwork: true });
  // The replicas use the same ports of the host, so one node has room for only one of them.
  const [pod] = await readyReplicas(node, 1);
  expect(pod.status.podIP).toBe(NODE_IP);

  const access = node.accessAt(DEAD_PORT);
  const dial = `fetch('${access.url}').catch(({ cause }) => console.log(cause.code))`;
  const inPod = ['exec', `--namespace=${pod.metadata.namespace}`, pod.metadata.name, '--'];
  expect(await node.kubectl(...inPod, 'node', '--eval', dial)).toBe('ECONNREFUSED\n');
  expect(await node.kubectl(...inPod, 'kustomize', 'version')).toBe('v5.8.1\n');

  // Cluster API annotates each Node with its Cluster.
  const annotations = {
    'cluster.x-k8s.io/cluster-name': s.name('a'),
    'cluster.x-k8s.io/cluster-namespace': s.namespace,
  };
  await node.main.patch('Node', NODE_NAME, undefined, { metadata: { annotations } });
  await s.cluster('a', { access, labelled: false });
  await s.source([standInCni(POD_SUBNET)]);
  await s.set({ targetNamespace: 'kube-system', provides: ['cni'] });
  await node.until(async () => expect(condition(await s.get('ClusterResourceSet', 'set'))).toBeDefined());
  expect(await node.main.list('DaemonSet')).toEqual([]);
  expect(await nodeReady(node)).toMatchObject({
    status: 'False',
    message: expect.stringContaining('cni plugin not initialized'),
  });
  expect(findNodeWaits(await node.main.get('Node', NODE_NAME))).toMatchObject([{ role: 'cni' }]);

  await s.label('in');
  await node.until(async () => expect(await nodeReady(node)).toMatchObject({ status: 'True' }));
  await s.until('Applied');
  expect((await node.main.get('DaemonSet', 'stand-in-cni', 'kube-system')).status).toMatchObject({ numberReady: 1 });
  const [after] = await readyReplicas(node, 1);
  expect([after.metadata.uid, after.status.containerStatuses[0].restartCount]).toEqual([pod.metadata.uid, 0]);
});
