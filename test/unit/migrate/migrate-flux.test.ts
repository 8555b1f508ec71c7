import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { planMigration } from '../../../src/migrate/migration.js';
import { flux, FLUX_GIT } from '../../support/flux-objects.js';
import { HEAD, render } from '../../support/render.js';
import { configMap, deployment } from '../../support/scenario.js';

const CHARTS = flux('HelmRepository', 'charts', { url: 'https://charts.example.com/' });
const kustomization = (name, spec = {}) =>
  flux('Kustomization', name, { sourceRef: { kind: 'GitRepository', name: 'repo' }, path: `./${name}`, ...spec });
const release = (name, spec = {}) =>
  flux('HelmRelease', name, {
    chart: { spec: { chart: 'app', version: '1.x', sourceRef: { kind: 'HelmRepository', name: 'charts' } } },
    ...spec,
  });
const inFlux = (name, data) => configMap(name, data, { namespace: 'flux-system' });

/** `folders` stands in for kustomize: it has what each path builds to. The result is keyed by the old objects' names. */
async function migrate(objects, folders: any = { a: [deployment('web')] }, cluster?): Promise<any> {
  const build = ({ path }) => Promise.resolve(folders[path]);
  const { conversions, ...rest } = await planMigration({ objects: [FLUX_GIT, CHARTS, ...objects], build, cluster });
  return { ...Object.fromEntries(conversions.map((one) => [one.from.name, { ...one, spec: one.set?.spec }])), ...rest };
}

test("a Kustomization becomes a Directory without Flux's objects, and its variables reach its HelmRelease", async () => {
  const spec = {
    prune: true,
    targetNamespace: 'web',
    components: ['../tls'],
    timeout: '3m',
    postBuild: { substitute: { zone: '{{a}}' }, substituteFrom: [{ kind: 'ConfigMap', name: 'vars' }] },
    healthCheckExprs: [{ apiVersion: 'a.io/v1', kind: 'A', current: 'status.ok' }],
    patches: [
      { target: { kind: 'HelmRelease' }, patch: '[{op: add, path: /spec/values/b, value: 2}]' },
      { patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: "${size}"}}' },
      { target: { name: 'w.*' }, patch: '[{op: remove, path: /spec/selector}]' },
    ],
  };
  const kept = configMap('kept', {}, { annotations: { 'kustomize.toolkit.fluxcd.io/force': 'enabled' } });
  const folder = [deployment('web'), kept, release('app', { values: { a: '${size}' } })];
  const { a, app } = await migrate(
    [kustomization('a', spec), inFlux('vars', { size: '3' })],
    { a: folder },
    { name: 'east', namespace: 'fleet' },
  );
  expect([a.obstacles, a.set.metadata, a.spec]).toEqual([
    [],
    { name: 'east-a', namespace: 'fleet' },
    {
      strategy: 'Reconcile',
      prune: true,
      takeOverFrom: ['kustomize-controller'],
      healthTimeout: '3m',
      healthChecks: spec.healthCheckExprs,
      resources: [
        {
          kind: 'Directory',
          name: 'a',
          sourceRef: { kind: 'AddonCatalog', name: 'east-repo' },
          path: 'a',
          namespace: 'web',
          fileRules: 'Flux',
          components: ['../tls'],
          kustomize: { patches: spec.patches },
          substitute: { zone: '\\{{a}}' },
        },
      ],
      valuesFrom: [{ kind: 'ConfigMap', name: 'east-vars', from: 'Set' }],
      patches: [
        { target: { group: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease' }, merge: { $patch: 'delete' } },
        {
          target: { group: '', kind: 'ConfigMap', name: 'kept' },
          merge: { metadata: { annotations: { 'outfitter.cluster.x-k8s.io/recreate': 'enabled' } } },
        },
      ],
    },
  ]);
  expect(a.companions.map(({ spec: own, data }) => own ?? data)).toEqual([
    { size: '3' },
    { git: { url: 'https://git.example.com/repo', ref: 'main' } },
    { clusterName: 'east', setName: 'east-a' },
  ]);
  expect(app.spec.values).toEqual({ chartValues: { app: { a: 3 } } });
});

test('dependencies reach through Kustomizations, and the steps suspend from the top', async () => {
  const objects = [kustomization('b', { dependsOn: [{ name: 'a' }] }), kustomization('a', { wait: true })];
  const folders = {
    a: [release('one'), release('two', { dependsOn: [{ name: 'one' }] })],
    b: [deployment('web'), release('three')],
  };
  const { a, b, two, three, procedures } = await migrate(objects, folders);
  const both = [{ name: 'one' }, { name: 'two' }];
  expect([a.set, two.spec.dependsOn, b.spec.dependsOn, three.spec.dependsOn]).toEqual([
    undefined,
    [{ name: 'one' }],
    both,
    both,
  ]);
  expect(procedures[0].steps[0].commands.join().match(/(?<=fluxcd\.io )\w+/g)).toEqual([
    'b',
    'a',
    'three',
    'one',
    'two',
  ]);
});

test('a Kustomization that installs Flux and applies itself keeps only its other objects', async () => {
  const labels = { 'app.kubernetes.io/part-of': 'flux' };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'buckets.source.toolkit.fluxcd.io', labels },
  };
  const own = [crd, kustomization('a')];
  expect((await migrate([kustomization('a')], { a: own })).a).toMatchObject({ set: undefined, obstacles: [] });
  const { a } = await migrate([kustomization('a')], { a: [...own, deployment('web')] });
  expect(a.spec.patches[1]).toEqual({
    target: { labelSelector: 'app.kubernetes.io/part-of=flux' },
    merge: { $patch: 'delete' },
  });
});

test("with a kubeConfig the set is bound to that Cluster, and the management cluster's own objects are left out", async () => {
  const kubeConfig = { secretRef: { name: 'east-kubeconfig' } };
  const { a, app, own, warning } = await migrate([kustomization('a', { kubeConfig }), release('own')], {
    a: [deployment('web'), CHARTS, release('app')],
  });
  expect([own, warning, a.spec.resources[0].sourceRef]).toEqual([
    undefined,
    expect.stringContaining('1 Flux object with no kubeConfig'),
    { kind: 'GitRepository', name: 'repo' },
  ]);
  expect([a, app].map(({ companions }) => companions[0].spec)).toEqual([
    { clusterName: 'east', setName: 'a' },
    { clusterName: 'east', setName: 'east-app' },
  ]);
});

test.for([
  [[['@git/apps/**', '@artifact/']], 'apps/a'],
  [
    [
      ['@git/apps/base/**', '@artifact/base/'],
      ['@git/apps/a/**', '@artifact/a/'],
    ],
    'apps/a',
  ],
  [
    [
      ['@git/apps/base/**', '@artifact/base/'],
      ['@git/other/a/**', '@artifact/a/'],
    ],
    undefined,
  ],
  [[['@git/apps/a', '@artifact/']], 'apps/a'],
  [[['@git/apps/a/', '@artifact/a/']], 'apps/a'],
  [[['@git/apps/*.yaml', '@artifact/']], undefined],
])('an ExternalArtifact that copies %j is traced to %j', async ([rules, path]: any) => {
  const generator = flux('ArtifactGenerator', 'all', {
    sources: [{ alias: 'git', kind: 'GitRepository', name: 'repo' }],
    artifacts: [{ name: 'apps', copy: rules.map(([from, to]) => ({ from, to })) }],
  });
  const objects = [generator, kustomization('a', { sourceRef: { kind: 'ExternalArtifact', name: 'apps' } })];
  const { a } = await migrate(objects, { 'apps/a': [deployment('web')] });
  expect(a.obstacles.length === 0 ? a.spec.resources[0].path : undefined).toBe(path);
});

test.for([
  ['GitRepository', { url: 'https://git.example.com/repo', ref: { semver: '1.x' } }],
  ['GitRepository', { url: 'https://git.example.com/repo', verify: { mode: 'HEAD' } }],
  ['OCIRepository', { url: 'oci://example.com/repo' }],
  ['Bucket', { bucketName: 'repo' }],
])('a %s with %j stays with Flux, as a copy', async ([kind, spec]: any) => {
  const sourceRef = { kind, name: 'other' };
  const { a } = await migrate([flux(kind, 'other', spec), kustomization('a', { sourceRef })]);
  expect([a.spec.resources[0].sourceRef, a.companions]).toMatchObject([sourceRef, [{ kind, spec }]]);
});

test.for([
  [
    {},
    {
      name: 'app',
      namespace: 'flux-system',
      chart: { repository: 'https://charts.example.com', name: 'app', version: '1.x' },
    },
  ],
  [{ targetNamespace: 'web' }, { name: 'web-app', namespace: 'web' }],
  [
    { releaseName: 'release-name-with-very-long-name-which-is-longer-than-53-characters' },
    { name: 'release-name-with-very-long-name-which-i-788ca0d0d7b0' },
  ],
  [
    { chart: undefined, chartRef: { kind: 'OCIRepository', name: 'oci' } },
    { chart: { repository: 'oci://example.com/charts', name: 'app', version: '1.0.0+1', plainHTTP: true } },
  ],
  [{ install: { disableHooks: true }, upgrade: { disableHooks: true } }, { hooks: 'Skip' }],
])('a HelmRelease with %j has the entry %j', async ([spec, entry]) => {
  const oci = flux('OCIRepository', 'oci', {
    url: 'oci://example.com/charts/app',
    ref: { tag: '1.0.0_1' },
    insecure: true,
  });
  expect((await migrate([oci, release('app', spec)])).app).toMatchObject({
    obstacles: [],
    spec: { resources: [entry] },
  });
});

test("valuesFrom is merged in Flux's order, an empty file has no values, and values win over a targetPath", async () => {
  const valuesFrom = [
    { kind: 'ConfigMap', name: 'base' },
    { kind: 'Secret', name: 'more', valuesKey: 'more.yaml' },
    { kind: 'ConfigMap', name: 'base', valuesKey: 'size', targetPath: 'a.b\\.c' },
    { kind: 'ConfigMap', name: 'base', valuesKey: 'absent', optional: true },
    { kind: 'ConfigMap', name: 'base', valuesKey: 'empty' },
    { kind: 'ConfigMap', name: 'base', valuesKey: 'comments' },
  ];
  const base = { 'values.yaml': 'a: {x: 1, z: 1}', size: '3', empty: '', comments: '# None\n' };
  const { app } = await migrate([
    inFlux('base', base),
    release('app', { valuesFrom, values: { a: { 'b.c': 0, w: 1 } } }),
  ]);
  const values = {
    from1: base,
    from2: { 'more.yaml': 'a: {z: 2}' },
    from3: base,
    from4: base,
    from5: base,
    from6: base,
  };
  expect([render(`${HEAD}spec: ${app.spec.resources[0].valuesTemplate}`, { values }).spec, app.spec.values]).toEqual([
    parse('a: {x: 1, z: 2, b.c: 3}'),
    { chartValues: { app: { a: { 'b.c': 0, w: 1 } } } },
  ]);
});

const SECRET_VARIABLES = { postBuild: { substituteFrom: [{ kind: 'Secret', name: 'vars' }] } };

test.for([
  [kustomization('a', { buildMetadata: ['originAnnotations'] }), 'spec.buildMetadata has no counterpart'],
  [kustomization('a', { newer: true }), 'spec.newer is not known'],
  [kustomization('a', { path: 'unbuilt' }), 'give --source repo=FOLDER'],
  [kustomization('a', { serviceAccountName: 'tenant' }), 'spec.serviceAccountName'],
  [kustomization('a', { kubeConfig: { secretRef: { name: 'other' } } }), "not a Cluster's own Secret"],
  [kustomization('a', { dependsOn: [{ name: 'absent' }] }), 'Kustomization absent, which is not in the input'],
  [
    release('a', { chart: { spec: { chart: './a.tgz', sourceRef: { kind: 'GitRepository', name: 'repo' } } } }),
    'its chart is in GitRepository repo',
  ],
  [release('a', { chart: undefined, chartRef: { kind: 'OCIRepository', name: 'absent' } }), 'is not in the input'],
  [release('a', { install: { disableHooks: true } }), 'only one of install and upgrade'],
  [release('a', { install: { crds: 'Skip' } }), 'spec.install.crds'],
  [release('a', { postRenderers: [{ kustomize: { images: [] } }] }), 'kustomize.images is not converted'],
  [release('a', { valuesFrom: [{ kind: 'Secret', name: 'a', targetPath: 'a[0]' }] }), 'into a list'],
])('draft %# names what is left, and gets no steps', async ([object, cause]: any) => {
  const { a, procedures } = await migrate([object]);
  expect([a.obstacles, procedures]).toEqual([[expect.stringContaining(cause)], []]);
});

test.for([
  [[release('a'), release('a', { suspend: true })], 'HelmRelease flux-system/a is defined twice'],
  [[release('a', { values: [] })], 'HelmRelease flux-system/a is not valid: spec.values: must be a map'],
])('bad input %# is refused', async ([objects, message]: any) => {
  await expect(migrate(objects)).rejects.toThrow(message);
});

test("Flux's overlays among the files do not keep a core set from being converted", async () => {
  const spec = { clusterSelector: { matchLabels: { a: 'b' } }, resources: [{ kind: 'ConfigMap', name: 'a' }] };
  const core: any = {
    apiVersion: 'addons.cluster.x-k8s.io/v1beta2',
    kind: 'ClusterResourceSet',
    metadata: { name: 'a' },
    spec,
  };
  expect(await planMigration({ objects: [core, release('a'), release('a', { suspend: true })] })).toMatchObject({
    conversions: [{ from: { kind: 'ClusterResourceSet' }, obstacles: [] }],
    warning: expect.stringContaining('defined twice'),
  });
});

test.for([
  [{ url: 'http://example.com/a', secretRef: { name: 'login' } }, true],
  [{ url: 'https://example.com/a', secretRef: { name: 'login' } }, false],
  [{ url: 'http://example.com/a' }, false],
] as const)('the source %j gets plainHTTP: %s', async ([spec, isPlain]) => {
  const chart = { spec: { chart: 'app', sourceRef: { kind: 'HelmRepository', name: 'own' } } };
  const { a, app } = await migrate([
    flux('GitRepository', 'own', spec),
    flux('HelmRepository', 'own', spec),
    kustomization('a', { sourceRef: { kind: 'GitRepository', name: 'own' } }),
    release('app', { chart }),
  ]);
  const catalog = a.companions.find(({ kind }) => kind === 'AddonCatalog');
  expect(catalog.spec.git.plainHTTP ?? false).toBe(isPlain);
  expect(app.spec.resources[0].chart.plainHTTP ?? false).toBe(isPlain);
});

test("variables from a Secret stay in a HelmRelease's values, and its set reads the Secret", async () => {
  const values = { host: 'app.${domain}', script: 'echo $$' };
  const { app } = await migrate([kustomization('a', SECRET_VARIABLES)], { a: [release('app', { values })] });
  expect(app).toMatchObject({
    obstacles: [],
    copies: [{ kind: 'Secret', name: 'vars', namespace: 'flux-system', to: { name: 'vars' } }],
    spec: {
      resources: [{ substitute: {} }],
      values: { chartValues: { app: values } },
      valuesFrom: [{ kind: 'Secret', name: 'vars' }],
    },
  });
});

test('one unset variable is one error, and the others are replaced', async () => {
  const chart = {
    spec: { chart: 'app', version: '${version}', sourceRef: { kind: 'HelmRepository', name: '${from}' } },
  };
  const postBuild = { substitute: { version: '1.2.3', from: 'charts' } };
  const { app } = await migrate([kustomization('a', { postBuild })], {
    a: [release('app', { chart, values: { a: '${typo}' } })],
  });
  expect([app.obstacles, app.spec.resources[0].chart]).toEqual([
    [expect.stringMatching(/^the variable typo is not set\. /)],
    { repository: 'https://charts.example.com', name: 'app', version: '1.2.3' },
  ]);
});

test('a set that renders something else than Flux is a draft that shows it', async () => {
  const thing = {
    apiVersion: 'example.com/v1',
    kind: 'Thing',
    metadata: { name: 'a' },
    spec: { version: '${version}' },
  };
  const { a } = await migrate([kustomization('a', { postBuild: { substitute: { version: '1.30' } } })], { a: [thing] });
  expect(a.obstacles).toEqual([expect.stringMatching(/^Thing a differs, .*spec.version: - 1.3 \+ "?1.30/)]);
});

test('Flux itself is left out and listed, and nothing waits for it', async () => {
  const oci = flux('OCIRepository', 'instance', {
    url: 'oci://example.com/charts/flux-instance',
    ref: { tag: '1.0.0' },
  });
  const instance = release('instance', { chart: undefined, chartRef: { kind: 'OCIRepository', name: 'instance' } });
  const policy = { ...flux('HelmRelease', 'app', {}), apiVersion: 'image.toolkit.fluxcd.io/v1', kind: 'ImagePolicy' };
  const result = await migrate([oci, instance, policy, release('app', { dependsOn: [{ name: 'instance' }] })]);
  expect([result.instance, result.app.obstacles, result.app.spec.dependsOn, result.leftOut]).toEqual([
    undefined,
    [],
    undefined,
    ['HelmRelease flux-system/instance: it installs Flux itself', 'ImagePolicy flux-system/app: only Flux acts on it'],
  ]);
});

test('a chart in Git keeps its folder and its files of values', async () => {
  const sourceRef = { kind: 'GitRepository', name: 'repo' };
  const chart = { spec: { chart: './charts/app', sourceRef, valuesFiles: ['./charts/app/values.yaml', 'prod.yaml'] } };
  const { app } = await migrate([release('app', { chart })]);
  expect([app.obstacles, app.spec.resources[0].chart]).toEqual([
    [],
    {
      sourceRef: { kind: 'AddonCatalog', name: 'repo' },
      path: 'charts/app',
      valuesFiles: ['charts/app/values.yaml', 'prod.yaml'],
    },
  ]);
});

test('Alerts for Slack and Teams become one notifier for each receiver, and others are listed', async () => {
  const of = (kind, name, spec, namespace = 'flux-system') => ({
    apiVersion: 'notification.toolkit.fluxcd.io/v1beta3',
    kind,
    metadata: { name, namespace },
    spec,
  });
  const pair = (type, namespace?) => [
    of('Provider', type, { type, secretRef: { name: type } }, namespace),
    of('Alert', type, { providerRef: { name: type }, eventSeverity: type === 'slack' ? 'error' : 'info' }, namespace),
  ];
  const { slack, msteams, leftOut } = await migrate([
    ...pair('slack'),
    ...pair('slack', 'web'),
    ...pair('msteams'),
    ...pair('github'),
  ]);
  expect([slack, msteams].map(({ companions }) => companions.map(({ spec }) => spec))).toEqual([
    [{ format: 'Slack', secretRef: { name: 'slack' }, events: ['RolloutHalted', 'RolledBack', 'Failed', 'Recovered'] }],
    [{ format: 'Teams', secretRef: { name: 'msteams' } }],
  ]);
  expect(slack.copies).toMatchObject([{ namespace: 'flux-system', keys: { url: 'address' } }]);
  expect(leftOut).toEqual(['Provider', 'Alert'].map((kind) => `${kind} flux-system/github: only Flux acts on it`));
});

test('an optional Secret that must be copied is needed, so that the set waits for the copy', async () => {
  const { a } = await migrate([release('a', { valuesFrom: [{ kind: 'Secret', name: 'a', optional: true }] })]);
  expect(a.spec.valuesFrom).toEqual([{ kind: 'Secret', name: 'a', as: 'from1', from: 'Set' }]);
});

test('a release is a draft if it reads a Secret that is named by its encrypted content', async () => {
  const metadata = { name: 'values-57d748968b', namespace: 'flux-system' };
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata,
    data: { 'values.yaml': btoa(`a: encrypted${'0'.repeat(15)}`) },
  };
  const folder = [secret, release('app', { valuesFrom: [{ kind: 'Secret', name: metadata.name }] })];
  const { app } = await migrate([kustomization('a')], { a: folder });
  expect(app.obstacles).toEqual([expect.stringContaining('a hash of its decrypted content')]);
});
