// Kustomizations that between them use each kind of reference. Every path ends in a folder that can be built.
import { stringify } from 'yaml';
import { configMap, deployment, manifests, namespace } from './scenario.js';

export const kustomization = (fields) => stringify(fields);

const app: any = deployment('app');
app.spec.template.spec.containers[0].envFrom = [
  { configMapRef: { name: 'settings' } },
  { secretRef: { name: 'login' } },
];

const builtin = (kind, fields) => ({ apiVersion: 'builtin', kind, metadata: { name: kind.toLowerCase() }, ...fields });
const replicas = (count) =>
  `apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app}\nspec: {replicas: ${count}}\n`;
const overlay = (name, fields) => ({
  [`overlays/${name}/kustomization.yaml`]: kustomization({
    namespace: name,
    resources: ['../../base', 'namespace.yaml'],
    ...fields,
  }),
  [`overlays/${name}/namespace.yaml`]: manifests(namespace(name)),
});

export const REPOSITORY = {
  'README.md': { link: 'base' },
  'shared/login.env': 'USER=agent\r\n# a comment\r\nMODE=0644\r\n',
  'shared/logo.png': Buffer.from([0x89, 0x50, 0xff, 0x00, 0xfe]),
  'base/app.yaml': manifests(app),
  'base/settings.conf': 'level = 1\r\n',
  'base/kustomization.yaml': kustomization({
    resources: ['app.yaml'],
    configMapGenerator: [
      { name: 'settings', files: ['settings.conf', 'logo=../shared/logo.png'], literals: ['A=b=c'] },
    ],
    secretGenerator: [{ name: 'login', envs: ['../shared/login.env'] }],
  }),
  'components/metrics/kustomization.yml': kustomization({
    apiVersion: 'kustomize.config.k8s.io/v1alpha1',
    kind: 'Component',
    resources: ['metrics.json'],
    patches: [{ path: 'port.yaml', target: { kind: 'Deployment' } }],
  }),
  'components/metrics/metrics.json': JSON.stringify(configMap('metrics', { port: '9090' })),
  'components/metrics/port.yaml':
    '- {op: add, path: /spec/template/spec/containers/0/ports, value: [{containerPort: 9090}]}',
  ...overlay('patched', {
    namePrefix: 'east-',
    labels: [{ pairs: { site: 'east' }, includeSelectors: true }],
    images: [{ name: 'example.com/agent', newTag: '1.10' }],
    components: ['../../components/metrics'],
    patches: [
      { path: 'replicas.yaml' },
      { patch: '- {op: add, path: /spec/paused, value: true}', target: { name: 'app' } },
    ],
    configMapGenerator: [{ name: 'settings', behavior: 'merge', literals: ['SITE=east'] }],
    replacements: [{ path: 'replacement.yaml' }],
  }),
  'overlays/patched/replicas.yaml': replicas(3),
  'overlays/patched/replacement.yaml': stringify({
    source: { kind: 'ConfigMap', name: 'metrics', fieldPath: 'data.port' },
    targets: [{ select: { kind: 'Deployment' }, fieldPaths: ['metadata.annotations.port'], options: { create: true } }],
  }),
  ...overlay('deprecated', {
    resources: ['namespace.yaml'],
    bases: ['../../base/'],
    commonLabels: { tier: 'old' },
    patchesStrategicMerge: [replicas(2), './replicas.yaml'],
    patchesJson6902: [
      { target: { group: 'apps', version: 'v1', kind: 'Deployment', name: 'app' }, path: 'history.json' },
    ],
    configurations: ['labels.yaml'],
    generatorOptions: { disableNameSuffixHash: true },
  }),
  'overlays/deprecated/replicas.yaml': replicas(4),
  'overlays/deprecated/history.json': '[{"op": "add", "path": "/spec/revisionHistoryLimit", "value": 2}]',
  'overlays/deprecated/labels.yaml': 'commonLabels: [{kind: Deployment, path: metadata/annotations, create: true}]',
  ...overlay('plugins', {
    generators: ['generator.yaml'],
    transformers: [
      '../../transformers',
      'suffix.yaml',
      manifests(
        builtin('SuffixTransformer', {
          metadata: { name: 'inline' },
          suffix: '-a',
          fieldSpecs: [{ kind: 'Deployment', path: 'metadata/name' }],
        }),
      ),
    ],
  }),
  'overlays/plugins/generator.yaml': manifests(
    builtin('ConfigMapGenerator', { metadata: { name: 'more' }, files: ['generator.yaml', 'kustomization.yaml'] }),
  ),
  'overlays/plugins/suffix.yaml': manifests(
    builtin('SuffixTransformer', { suffix: '-b', fieldSpecs: [{ kind: 'Deployment', path: 'metadata/name' }] }),
  ),
  'overlays/plugins/replicas.yaml': replicas(5),
  'transformers/kustomization.yaml': kustomization({ resources: ['patch.yaml'] }),
  'transformers/patch.yaml': manifests(builtin('PatchTransformer', { path: 'replicas.yaml' })),
};

export const OVERLAYS = ['patched', 'deprecated', 'plugins'].map((name) => `overlays/${name}`);

/** What a commit has in place of a file that is in Git LFS. */
export const LFS_POINTER = `version https://git-lfs.github.com/spec/v1\noid sha256:${'4d7a'.repeat(16)}\nsize 12345\n`;
