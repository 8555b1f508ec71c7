// A stand-in for a kubelet's registration of its Node.
import { eventually } from '../scenario.js';

export const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';
const CONTROL_PLANE = 'node-role.kubernetes.io/control-plane';
const NOT_READY = 'node.kubernetes.io/not-ready';

/** Registers a Ready Node. Without a `providerID` it waits for a cloud provider, as under `--cloud-provider=external`. */
export async function registerNode(server, name, { isControlPlane = false, providerID, systemUUID }: any = {}) {
  const labels = { 'kubernetes.io/os': 'linux', ...(isControlPlane && { [CONTROL_PLANE]: '' }) };
  const taints = [
    ...(isControlPlane ? [{ key: CONTROL_PLANE, effect: 'NoSchedule' }] : []),
    ...(providerID ? [] : [{ key: UNINITIALIZED, value: 'true', effect: 'NoSchedule' }]),
  ];
  const healthy = { Ready: 'True', MemoryPressure: 'False', DiskPressure: 'False', PIDPressure: 'False' };
  const conditions = Object.entries(healthy).map(([type, status]) => ({ type, status }));
  const body = {
    metadata: { name, labels },
    spec: { providerID, taints },
    status: { conditions, nodeInfo: { systemUUID } },
  };
  await server.client.request('POST', '/api/v1/nodes', { body });
  // Admission taints a new Node as not ready, and no controller runs here that would undo it.
  await eventually(async () => {
    const { metadata, spec } = await server.get('Node', name);
    await server.patch('Node', name, undefined, {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: { taints: spec.taints.filter(({ key }) => key !== NOT_READY) },
    });
  });
}

export const isInitialized = (node) => !node.spec.taints?.some(({ key }) => key === UNINITIALIZED);
