import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { readYamlValue } from '../../../src/manifests/yaml/reader.js';
import { fromGoTemplate } from '../../../src/migrate/go-template.js';
import { planMigration } from '../../../src/migrate/migration.js';
import { CLUSTER, HEAD, render } from '../../support/render.js';

const PODS = '.Cluster.spec.clusterNetwork.pods.cidrBlocks';

// The right-hand side is what Go's text/template makes of the left.
test.for([
  ['{{ .Cluster.metadata.name }}', 'east'],
  [`"{{ ${PODS} | join "," }}"`, '"fd00::/56,10.1.0.0/16"'],
  [`x,{{ index ${PODS} 1 }}`, 'x,10.1.0.0/16'],
  ['{{ index .Cluster.metadata.labels "example.com/tier" | quote }}', '"gold"'],
  ['{{ .Cluster.metadata.labels.absent | default "none" }}', 'none'],
  [
    `{{range $i, $cidr := ${PODS} }}\n- c: {{ $cidr }}\n  n: {{ $i }}{{end}}`,
    '[{c: "fd00::/56", n: 0}, {c: 10.1.0.0/16, n: 1}]',
  ],
  [
    `\n{{- range ${PODS} }}\n- {{ . }}@{{ $.Cluster.metadata.name }}\n{{- end }}`,
    '["fd00::/56@east", 10.1.0.0/16@east]',
  ],
  [
    '{{ if eq .Cluster.metadata.name "west" }}a{{ else if ne .InfraCluster.spec.region "x" }}b{{ else }}c{{ end }}',
    'b',
  ],
  [
    '{{/* a comment */}}{{ with .InfraCluster.spec }}{{ .region }}{{ end }}{{ with .InfraCluster.status }}!{{ end }}',
    'north',
  ],
  ['{{ hasKey .Cluster.metadata.labels "example.com/tier" }}', 'true'],
  ['{{ if hasKey .Cluster.metadata.labels "absent" }}a{{ else }}b{{ end }}', 'b'],
  ['{{ quote (index .ControlPlane.spec.names 0) }}', '"first"'],
])('%j keeps its meaning', ([source, expected]) => {
  const inputs = {
    cluster: CLUSTER,
    infrastructure: { spec: { region: 'north' } },
    controlPlane: { spec: { names: ['first'] } },
  };
  const { spec, message } = render(`${HEAD}spec: ${fromGoTemplate(source).template}\n`, { inputs });
  expect(message ?? spec).toEqual(readYamlValue(expected, DEFAULT_LIMITS));
});

const proxy = (spec = {}): any => ({
  apiVersion: 'addons.cluster.x-k8s.io/v1alpha1',
  kind: 'HelmChartProxy',
  metadata: { name: 'app' },
  spec: {
    clusterSelector: { matchLabels: { a: 'b' } },
    repoURL: 'oci://example.com/charts/',
    chartName: 'app',
    version: '1.0.0',
    releaseName: 'app',
    ...spec,
  },
});

const convert = async (spec, releases?): Promise<any[]> =>
  (await planMigration({ objects: [proxy(spec)], releases })).conversions;
const release = (cluster, more): any => ({
  proxy: { name: 'app' },
  cluster,
  namespace: 'default',
  name: 'app',
  ...more,
});

test.for([
  [undefined, undefined, '*'],
  ['1.x', undefined, '1.x'],
  ['${VERSION}', undefined, '${VERSION}'],
  ['1.x', [release('a', { version: '1.2.0' })], '1.2.0'],
  [
    undefined,
    [release('a', { version: 'v1.10.0' }), release('b', { version: 'v1.9.0' }), release('c', { unread: 'down' })],
    'v1.10.0',
  ],
])('the version %j with the releases %j becomes %j', async ([version, releases, expected]) => {
  expect(await convert({ version }, releases)).toMatchObject([
    { obstacles: [], set: { spec: { resources: [{ chart: { version: expected } }] } } },
  ]);
});

test('a version that can be read on no cluster is left to the user', async () => {
  const [{ obstacles }] = await convert({ version: undefined }, [release('a', { unread: 'down' })]);
  expect(obstacles).toEqual(['The installed version could not be read on a: down']);
});

test('each generated release name gets a set that is bound to its cluster alone', async () => {
  const all = await convert({ releaseName: undefined }, [
    release('a', { name: 'app-1' }),
    release('b', { name: 'app-2' }),
  ]);
  expect(
    all.map(({ set: { spec }, companions }) => [spec.clusterSelector, spec.resources[0].name, companions[0].spec]),
  ).toEqual([
    [undefined, 'app-1', { clusterName: 'a', setName: 'app-a' }],
    [undefined, 'app-2', { clusterName: 'b', setName: 'app-b' }],
  ]);
});

test('a draft has the rest of the template, and marks each action that is left', async () => {
  const valuesTemplate = '{{ if hasPrefix "a" "b" }}\na: {{ .Cluster.metadata.name }}\n{{ end }}\nb: {{ now }}';
  const [{ set, obstacles }] = await convert({ valuesTemplate });
  expect([set.spec.resources[0].valuesTemplate, obstacles.length]).toEqual([
    '{{TODO if hasPrefix "a" "b" }}\na: {{cluster.name}}\n{{/if}}\nb: {{TODO now }}',
    2,
  ]);
});

test.for([
  [{ releaseName: undefined }, 'no releaseName'],
  [{ repoURL: 's3://bucket' }, 'spec.resources.0.chart.repository'],
  [{ tlsConfig: { insecureSkipTLSVerify: true } }, 'insecureSkipTLSVerify'],
  [{ newer: true }, 'spec.newer is not known'],
  [
    { valuesTemplate: 'a: b\nc: {{ .Cluster.metadata.name | title }}' },
    'valuesTemplate, line 2: {{ .Cluster.metadata.name | title }}: title has no helper',
  ],
  [{ valuesTemplate: '{{ contains .Cluster.metadata.name "east,west" }}' }, 'looks in a literal'],
  [{ valuesTemplate: '{{ .Cluster.status.phase }}' }, 'does not see .Cluster.status.phase'],
  [{ valuesTemplate: '{{ $a := 1 }}' }, 'variables outside range'],
  [{ valuesTemplate: '{{ index }}' }, 'index has no arguments'],
  [{ valuesTemplate: '{{ if true }}' }, 'no {{ end }}'],
])('a HelmChartProxy with %j is a draft', async ([spec, cause]: any) => {
  expect(await convert(spec)).toMatchObject([{ obstacles: [expect.stringContaining(cause)] }]);
});

test('an empty options field is as none', async () => {
  expect(await convert({ options: null })).toEqual(await convert({}));
});

test('what a HelmChartProxy loses is named', async () => {
  const spec = {
    reconcileStrategy: 'InstallOnce',
    options: { skipCRDs: true, disableHooks: true, timeout: '5m0s' },
    credentials: { secret: { name: 'oci' } },
  };
  const [{ set, notes }] = await convert(spec);
  expect(set).toMatchObject({
    spec: {
      strategy: 'ApplyOnce',
      healthTimeout: '5m0s',
      resources: [{ hooks: 'Skip', namespace: 'default', chart: { repository: 'oci://example.com/charts' } }],
    },
  });
  expect(notes).toEqual([
    expect.stringContaining('options.skipCRDs is left out'),
    expect.stringContaining('Make the Secret app-chart first'),
  ]);
});

test('a HelmChartProxy that logs in over http:// gets plainHTTP', async () => {
  const [{ set }] = await convert({ repoURL: 'http://example.com/charts', credentials: { secret: { name: 'login' } } });
  expect(set).toMatchObject({ spec: { resources: [{ chart: { plainHTTP: true } }] } });
});
