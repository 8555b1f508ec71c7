// Helm's `tpl` has the engine and the Sprig functions that the Helm add-on provider has.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { setSpec } from '../../../src/api/set.js';
import { readYamlValue } from '../../../src/manifests/yaml/reader.js';
import { fromGoTemplate } from '../../../src/migrate/go-template.js';
import { planMigration } from '../../../src/migrate/migration.js';
import { folderOf } from '../../support/command.js';
import { HELM } from '../../support/programs.js';
import { CLUSTER, HEAD, render } from '../../support/render.js';
import { mustRun } from '../../support/run.js';

/** A folder with checkouts of repositories that publish HelmChartProxies. */
const PUBLISHED = process.env.OUTFITTER_PROXIES;

const OWN = [
  'a: {{ index .Cluster.metadata.labels "on" }} # typed\nb: "{{ .Cluster.metadata.labels.on }}"\nc:\n- {{ .Cluster.metadata.labels.count | default "1" }}',
  'text: "{{ .Cluster.spec.clusterNetwork.pods.cidrBlocks }}"\nlist: {{ .Cluster.spec.clusterNetwork.pods.cidrBlocks }}',
  'a: {{ .Cluster.metadata.name | upper }}\nb: {{ .Cluster.metadata.labels.on | upper | lower | trim }}',
  'a: {{ .Cluster.metadata.labels.on | replace "e" "x" }}\nb: {{ contains "al" .Cluster.metadata.labels.on }}',
  'windows: {{ hasKey .Cluster.metadata.labels "windows" }}',
  'name: "{{ .ControlPlane.metadata.name }}-a"\nall: {{ .Cluster.spec.clusterNetwork.pods.cidrBlocks | join "," }}',
  'pools:{{range $i, $c := .Cluster.spec.clusterNetwork.pods.cidrBlocks }}\n- cidr: {{ $c }}\n  at: {{ $i }}{{end}}',
  'a: 1\n# Once known\n{{- if and .Cluster.spec.controlPlaneEndpoint.host .Cluster.spec.controlPlaneEndpoint.port }}\nport: "{{ .Cluster.spec.controlPlaneEndpoint.port }}"\n{{- end }}\nb: 2',
];

const CLUSTERS = [
  { ...CLUSTER, metadata: { ...CLUSTER.metadata, labels: { on: 'false', count: '3' } } },
  {
    metadata: { ...CLUSTER.metadata, labels: { on: 'text', windows: '', 'cni-windows': '' } },
    spec: { ...CLUSTER.spec, controlPlaneEndpoint: { host: 'east.example.com', port: 6443 } },
  },
];

/** The values from the converted templates and from Go, on each cluster. */
async function valuesOf(templates: string[]) {
  const controlPlane = { metadata: { name: 'plane' } };
  const folder = folderOf({
    'Chart.yaml': 'apiVersion: v2\nname: oracle\nversion: 1.0.0',
    'values.yaml': JSON.stringify({
      templates,
      contexts: CLUSTERS.map((Cluster) => ({ Cluster, ControlPlane: controlPlane })),
    }),
    'templates/all.yaml':
      'texts:{{ range $t := .Values.templates }}{{ range $.Values.contexts }}\n- {{ tpl $t . | toJson }}{{ end }}{{ end }}',
  });
  const { texts }: any = readYamlValue(
    await mustRun(HELM[4], ['template', folder], { env: { HOME: folder } }),
    DEFAULT_LIMITS,
  );
  const ours = templates.flatMap((source) => {
    const { template, obstacles } = fromGoTemplate(source);
    return CLUSTERS.map((cluster) => {
      const { spec, message } = render(`${HEAD}spec:\n${template.replace(/^/gm, '  ')}\n`, {
        inputs: { cluster, controlPlane },
      });
      return obstacles[0] ?? message ?? spec;
    });
  });
  return { ours, theirs: texts.map((text) => readYamlValue(text, DEFAULT_LIMITS)) };
}

test.skipIf(!HELM[4])('converted templates give the values that Go gives', async () => {
  const { ours, theirs } = await valuesOf(OWN);
  expect(ours).toEqual(theirs);
});

test.skipIf(!HELM[4] || !PUBLISHED)('so do the published ones in OUTFITTER_PROXIES', async () => {
  const templates = readdirSync(PUBLISHED!, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name.endsWith('.yaml'))
    .flatMap(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8').split(/^---/m))
    .filter((text) => /^kind: HelmChartProxy/m.test(text))
    .flatMap((text) => parseAllDocuments(text)[0].toJS().spec.valuesTemplate ?? [])
    // As clusterctl does, for variables that are not set.
    .map((template) => template.replace(/\$\{\w+:-"?(.*?)"?\}/g, '$1'));
  expect(templates).not.toEqual([]);
  const { ours, theirs } = await valuesOf([...new Set<string>(templates)]);
  expect(ours).toEqual(theirs);
});

test.skipIf(!PUBLISHED)('every HelmChartProxy in OUTFITTER_PROXIES becomes a valid set', async () => {
  const proxies = readdirSync(PUBLISHED!, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile() && entry.name.endsWith('.yaml'))
    .flatMap(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8').split(/^---/m))
    .filter((text) => /^kind: HelmChartProxy/m.test(text))
    // As clusterctl does. A variable with no default gets a version, which also serves as a name.
    .map((text) => text.replace(/\$\{\w+(?::[-=]"?(.*?)"?)?\}/g, (_all, fallback = 'v1.0.0') => fallback));
  const objects = [...new Set(proxies)]
    .map((text) => parseAllDocuments(text)[0].toJS())
    .filter(({ spec }) => spec.chartName);
  expect(objects).not.toEqual([]);
  for (const proxy of objects) {
    const { name, namespace = 'default' } = proxy.metadata;
    // Stands in for what `migrate` reads from a cluster.
    const installed = {
      cluster: 'east',
      namespace: proxy.spec.namespace ?? 'default',
      name: proxy.spec.releaseName ?? 'app-1700000000',
      version: '1.0.0',
    };
    const { conversions } = await planMigration({
      objects: [proxy],
      releases: [{ proxy: { name, namespace: proxy.metadata.namespace }, ...installed }],
    });
    expect(conversions, `${namespace}/${name}`).toMatchObject([{ obstacles: [], set: { kind: 'ClusterResourceSet' } }]);
    expect(setSpec.safeParse(conversions[0]!.set!.spec).error).toBeUndefined();
  }
});
