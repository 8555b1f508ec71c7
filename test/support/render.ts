import { DEFAULT_LIMITS } from '../../src/api/limits.js';
import { sha256 } from '../../src/lib/json.js';
import { Renderer } from '../../src/render/renderer.js';

export const HEAD = 'apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n';

export const CLUSTER: any = {
  metadata: { name: 'east', namespace: 'fleet', labels: { 'example.com/tier': 'gold' } },
  spec: {
    clusterNetwork: { pods: { cidrBlocks: ['fd00::/56', '10.1.0.0/16'] }, services: { cidrBlocks: ['10.96.0.0/12'] } },
    controlPlaneEndpoint: { host: '', port: 0 },
    topology: { variables: [{ name: 'size', value: { nodes: 3 } }] },
  },
};

const shared = new Renderer({ limits: DEFAULT_LIMITS, now: () => performance.now() });

/** Renders one file. The result's `spec` is that of the first object. */
export function render(text, { values = {}, template = true, renderer = shared, ...job }: any = {}): any {
  const result = renderer.render({
    sources: [
      {
        entry: { kind: 'ConfigMap', name: 'source' },
        files: [{ place: 'file', text, digest: sha256(text), template }],
      },
    ],
    inputs: { cluster: CLUSTER, kubernetesVersion: 'v1.34.2-eks-1' },
    values: [values],
    secretValues: false,
    setPatches: [],
    bindingPatches: [],
    targetNamespace: 'default',
    ...job,
  });
  return { ...result, spec: result.objects?.[0] && JSON.parse(result.objects[0].body).spec };
}
