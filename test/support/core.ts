// Cluster API's controller does not run in the tests. This leaves behind what it would have, by its source.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../src/api/json.js';
import { ownerReferenceTo } from '../../src/api/object.js';
import { objectsIn, standInCrd } from '../../src/sandbox/seed.js';
import { CORPUS } from './paths.js';
import { manifests } from './scenario.js';

export const ADOPT = 'outfitter.cluster.x-k8s.io/adopt';
export const PAUSED = 'cluster.x-k8s.io/paused';

const CORE_GROUP = 'addons.cluster.x-k8s.io';

function realCoreCrd(kind): any {
  return objectsIn(readFileSync(join(CORPUS!, `capi/${CORE_GROUP}_${kind.toLowerCase()}s.yaml`), 'utf8'))[0];
}

/** A stand-in for one of core's CRDs. It takes any content, so it validates and defaults nothing. */
function standInCoreCrd(kind, version) {
  const crd: any = standInCrd(CORE_GROUP, kind, [version]);
  crd.spec.versions[0].subresources = { status: {} };
  return crd;
}

/** Core's two CRDs, serving one version. Without the corpus they are stand-ins. */
export function coreCrds(version = 'v1beta2') {
  return ['ClusterResourceSet', 'ClusterResourceSetBinding'].map((kind) => {
    const crd = CORPUS ? realCoreCrd(kind) : standInCoreCrd(kind, version);
    const versions = crd.spec.versions.filter(({ name }) => name === version).map((one) => ({ ...one, storage: true }));
    return {
      ...crd,
      metadata: { ...crd.metadata, labels: { 'clusterctl.cluster.x-k8s.io': '' } },
      spec: { ...crd.spec, versions },
    };
  });
}

export const hashOf = (content) => `sha256:${sha256(manifests(...content))}`;

/** A core set named `set`, applied to the Cluster `a`. */
export async function appliedByCore(s, content, { strategy = 'ApplyOnce', version = 'v1beta2' } = {}) {
  const apiVersion = `addons.cluster.x-k8s.io/${version}`;
  const [SET, BINDING] = ['ClusterResourceSet', 'ClusterResourceSetBinding'].map((kind) => `${apiVersion} ${kind}`);
  const create = async (server, object, namespace) =>
    server.client.request('POST', await server.path(`${object.apiVersion} ${object.kind}`, undefined, namespace), {
      body: object,
      query: { fieldManager: 'manager' },
    });
  const placed = (objects) =>
    objects.map((object) => ({ ...object, metadata: { ...object.metadata, namespace: s.id } }));
  const spec = { clusterSelector: { matchLabels: { [s.id]: 'in' } }, strategy, resources: [s.ref()] };
  await Promise.all([s.source(placed(content)), s.cluster()]);
  const metadata = { name: s.name('set'), finalizers: ['addons.cluster.x-k8s.io'] };
  const [set] = await s.apply({ apiVersion, kind: 'ClusterResourceSet', metadata, spec });
  const ownerReferences = [ownerReferenceTo({ ...set, apiVersion, kind: 'ClusterResourceSet' })];
  await s.patch('ConfigMap', 'source', { metadata: { ownerReferences } });
  for (const object of placed(content)) await create(s.a, object, s.id);
  const resources = [
    { ...s.ref(), applied: true, hash: hashOf(placed(content)), lastAppliedTime: '2026-01-02T03:04:05Z' },
  ];
  const bindings = [{ clusterResourceSetName: s.name('set'), resources }];
  const binding = {
    apiVersion,
    kind: 'ClusterResourceSetBinding',
    metadata: { name: s.name('a'), ownerReferences },
    spec: { clusterName: s.name('a'), bindings },
  };
  await create(s.management, binding, s.namespace);
  return {
    spec,
    placed,
    resources,
    get: () => s.get(SET, 'set'),
    patch: (patch) => s.patch(SET, 'set', patch),
    annotate: (annotations) => s.patch(SET, 'set', { metadata: { annotations } }),
    delete: () => s.delete(SET, 'set'),
    flags: async (cluster = 'a') => (await s.get(BINDING, cluster))?.spec.bindings[0].resources,
  };
}
