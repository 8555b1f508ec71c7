// Health by outcome: a CNI or a cloud provider works only if the cluster's Nodes get from it what they need.
import type { KubeObject } from '../api/object.js';
import { stringAt, valueAt } from '../lib/json.js';
import { conditionWith, type HealthResult } from './checks.js';

/** A Node that lacks what the provider of `role` gives it. */
export interface NodeWait extends Pick<HealthResult, 'why' | 'since'> {
  role: 'cni' | 'cloud-provider';
}

const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';

/** The kubelet opens with these words whatever the container runtime's own reason is. */
const NO_NETWORK = 'container runtime network not ready';

/** What one Node waits for. A Node that is being deleted needs nothing. */
export function findNodeWaits(node: KubeObject): NodeWait[] {
  if (node.metadata.deletionTimestamp) return [];
  return [waitForNetwork(node), waitForCloudProvider(node)].filter((wait) => wait !== undefined);
}

function waitForNetwork(node: KubeObject): NodeWait | undefined {
  const notReady = conditionWith(node, 'Ready', 'False');
  const lacksPlugin = stringAt(notReady, 'message')?.includes(NO_NETWORK);
  const condition = lacksPlugin ? notReady : conditionWith(node, 'NetworkUnavailable', 'True');
  if (!condition) return undefined;
  const cause = lacksPlugin ? 'its kubelet has no network plugin that is ready' : 'it reports NetworkUnavailable';
  return {
    role: 'cni',
    why: `Node ${node.metadata.name}: it waits for its network, since ${cause}`,
    since: stringAt(condition, 'lastTransitionTime'),
  };
}

function waitForCloudProvider(node: KubeObject): NodeWait | undefined {
  const taints = valueAt(node, 'spec', 'taints');
  const isTainted = Array.isArray(taints) && taints.some((taint) => stringAt(taint, 'key') === UNINITIALIZED);
  if (!isTainted) return undefined;
  return {
    role: 'cloud-provider',
    why: `Node ${node.metadata.name}: it still has the taint ${UNINITIALIZED}, so see the cloud provider's log`,
    since: node.metadata.creationTimestamp,
  };
}
