import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../src/api/limits.js';
import { fromGoTemplate } from '../../src/migrate/go-template.js';
import { migrationOf } from '../../src/migrate/migration.js';
import { readYamlValue } from '../../src/render/yaml/reader.js';
import { CLUSTER, HEAD, render } from '../support/render.js';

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
  ['{{ quote (index .ControlPlane.spec.names 0) }}', '"first"'],
])('%j keeps its meaning', ([source, expected]) => {
  const inputs = {
    cluster: CLUSTER,
    infrastructure: { spec: { region: 'north' } },
    controlPlane: { spec: { names: ['first'] } },
  };
  const { spec, message } = render(`${HEAD}spec: ${fromGoTemplate(source)}\n`, { inputs });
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

test.for([
  [{ version: undefined }, 'needs an exact version'],
  [{ version: '1.x' }, 'needs an exact version'],
  [{ releaseName: undefined }, 'no releaseName'],
  [{ repoURL: 's3://bucket' }, 'spec.resources.0.chart.repository'],
  [{ tlsConfig: { insecureSkipTLSVerify: true } }, 'insecureSkipTLSVerify'],
  [{ newer: true }, 'spec.newer is not known'],
  [
    { valuesTemplate: 'a: b\nc: {{ .Cluster.metadata.name | upper }}' },
    'valuesTemplate, line 2: {{ .Cluster.metadata.name | upper }}: upper has no helper',
  ],
  [{ valuesTemplate: '{{ .Cluster.status.phase }}' }, 'does not see .Cluster.status.phase'],
  [{ valuesTemplate: '{{ $a := 1 }}' }, 'variables outside range'],
  [{ valuesTemplate: '{{ if true }}' }, 'no {{ end }}'],
])('a HelmChartProxy with %j is not converted', ([spec, cause]: any) => {
  expect(migrationOf([proxy(spec)]).conversions).toMatchObject([
    { set: undefined, obstacles: [expect.stringContaining(cause)] },
  ]);
});

test('what a HelmChartProxy loses is named', () => {
  const spec = {
    reconcileStrategy: 'InstallOnce',
    options: { skipCRDs: true, disableHooks: true, timeout: '5m0s' },
    credentials: { secret: { name: 'oci' } },
  };
  const [{ set, notes }] = migrationOf([proxy(spec)]).conversions;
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
