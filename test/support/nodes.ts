// Nodes as a kubelet registers them. No kubelet runs.

export const UNINITIALIZED = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};

export const NO_PLUGIN = {
  type: 'Ready',
  status: 'False',
  reason: 'KubeletNotReady',
  message:
    'container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized',
};

/** What a Node lacks until the provider of each role has done its work, and what it has afterwards. */
const STATES = {
  cni: (server, name, isServed) => {
    const ready = isServed ? { type: 'Ready', status: 'True' } : NO_PLUGIN;
    const conditions = [{ ...ready, lastTransitionTime: new Date().toISOString() }];
    return server.patch('Node', name, undefined, { status: { conditions } }, '/status');
  },
  'cloud-provider': (server, name, isServed) =>
    server.patch('Node', name, undefined, { spec: { taints: isServed ? null : [UNINITIALIZED] } }),
};

export async function joinNode(server, name, lackedRole) {
  await server.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name } });
  await STATES[lackedRole](server, name, false);
}

/** Stands in for a CNI or a cloud provider that works. */
export const serveNode = (server, name, role) => STATES[role](server, name, true);
