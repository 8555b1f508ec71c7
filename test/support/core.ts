// A stand-in for core's ClusterResourceSet controller: it leaves behind what that would. test/capi runs the real one.
import { ownerReferenceTo } from '../../src/api/object.js';
import { sha256 } from '../../src/lib/json.js';
import { standInCrd } from '../../src/sandbox/seed.js';
import { CORPUS } from './paths.js';
import { manifests } from './scenario.js';
import { realCrd } from './servers.js';

export const ADOPT = 'outfitter.cluster.x-k8s.io/adopt';
export const PAUSED = 'cluster.x-k8s.io/paused';

const CORE_GROUP = 'addons.cluster.x-k8s.io';

const [text, integer] = [{ type: 'string' }, { type: 'integer' }];
const oneOf = (...values) => ({ type: 'string', enum: values });
const listOf = (items) => ({ type: 'array', items });
const objectOf = (properties, ...required) => ({ type: 'object', properties, required });

const ENTRY = { kind: oneOf('ConfigMap', 'Secret'), name: text };
const CONDITION = { type: text, status: text, reason: text, message: text, lastTransitionTime: text };
const conditionsOf = (more = {}) => listOf(objectOf({ ...CONDITION, ...more }, 'type', 'status', 'lastTransitionTime'));
const CONDITIONS = conditionsOf({ observedGeneration: integer });

/** The fields that Outfitter reads and writes. As with the real CRDs, the server drops or refuses any other. */
const STAND_IN_SCHEMAS = {
  ClusterResourceSet: (version) => ({
    spec: objectOf(
      {
        clusterSelector: objectOf({
          matchLabels: { type: 'object', additionalProperties: text },
          matchExpressions: listOf(objectOf({ key: text, operator: text, values: listOf(text) }, 'key', 'operator')),
        }),
        resources: listOf(objectOf(ENTRY, 'kind', 'name')),
        strategy: oneOf('ApplyOnce', 'Reconcile'),
      },
      'clusterSelector',
    ),
    status: objectOf({
      observedGeneration: integer,
      // v1beta1 has conditions of an older shape, and keeps the standard ones apart.
      ...(version === 'v1beta1'
        ? { conditions: conditionsOf(), v1beta2: objectOf({ conditions: CONDITIONS }) }
        : { conditions: CONDITIONS }),
    }),
  }),
  ClusterResourceSetBinding: () => {
    const flag = { ...ENTRY, applied: { type: 'boolean' }, hash: text, lastAppliedTime: text };
    const resources = listOf(objectOf(flag, 'kind', 'name', 'applied'));
    const bindings = listOf(objectOf({ clusterResourceSetName: text, resources }, 'clusterResourceSetName'));
    return { spec: objectOf({ clusterName: text, bindings }, 'clusterName') };
  },
};

function standInCoreCrd(kind, version) {
  const crd: any = standInCrd(CORE_GROUP, kind, [version]);
  const schema = { openAPIV3Schema: objectOf(STAND_IN_SCHEMAS[kind](version)) };
  Object.assign(crd.spec.versions[0], { schema, subresources: { status: {} } });
  return crd;
}

/** Core's two CRDs, serving one version. Without the corpus they are stand-ins. */
export function coreCrds(version = 'v1beta2') {
  return ['ClusterResourceSet', 'ClusterResourceSetBinding'].map((kind) => {
    const crd = CORPUS ? realCrd(`${CORE_GROUP}_${kind.toLowerCase()}s.yaml`) : standInCoreCrd(kind, version);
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
