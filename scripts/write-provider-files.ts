// `npm run provider-files -- FOLDER REPOSITORY`: renders the Helm chart for those who install without Helm. It writes
// install.yaml for kubectl, and the two files of a clusterctl AddonProvider.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_LIMITS } from '../src/api/limits.js';
import { isJsonObject, stringAt, valueAt, type JsonObject } from '../src/lib/json.js';
import { packageFile } from '../src/lib/package-files.js';
import { readYaml, readYamlValue } from '../src/manifests/yaml/reader.js';
import { writeYaml } from '../src/manifests/yaml/writer.js';

const NAMESPACE = 'outfitter-system';
const PROVIDER = { 'cluster.x-k8s.io/provider': 'addon-outfitter' };

/** clusterctl plans upgrades from this list, so never remove a series that has been published. */
const RELEASE_SERIES = [
  { major: 0, minor: 1, contract: 'v1beta2' },
  { major: 0, minor: 2, contract: 'v1beta2' },
];

const METADATA = {
  apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
  kind: 'Metadata',
  releaseSeries: RELEASE_SERIES,
};

const CHART = packageFile('charts/outfitter');

main(process.argv.slice(2));

function main([folder, repository]: string[]): void {
  if (!folder || !repository) fail('give a folder and the repository of the image');
  checkVersionHasSeries();
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } };
  const objects = [namespace, ...renderChart(repository)].map(withoutHelm);

  mkdirSync(folder, { recursive: true });
  writeDocuments(join(folder, 'install.yaml'), objects);
  writeDocuments(join(folder, 'addon-components.yaml'), structuredClone(objects).map(forClusterctl).map(withAnyLease));
  writeDocuments(join(folder, 'metadata.yaml'), [METADATA]);
}

function writeDocuments(file: string, documents: JsonObject[]): void {
  writeFileSync(file, `${documents.map(writeYaml).join('\n---\n')}\n`);
}

function checkVersionHasSeries(): void {
  const chartFile = readYamlValue(readFileSync(join(CHART, 'Chart.yaml'), 'utf8'), DEFAULT_LIMITS);
  const version = stringAt(chartFile, 'appVersion') ?? '';
  const hasSeries = RELEASE_SERIES.some(({ major, minor }) => version.startsWith(`${major}.${minor}.`));
  if (!hasSeries) fail(`add the series of ${version} to RELEASE_SERIES`);
}

function renderChart(repository: string): JsonObject[] {
  const image = `--set-string=image.repository=${repository}`;
  const args = ['template', 'outfitter', CHART, `--namespace=${NAMESPACE}`, image];
  // clusterctl may install into another namespace, and does not rewrite container arguments.
  const rendered = execFileSync('helm', args, { encoding: 'utf8' }).replace(
    `--fleet-namespace=${NAMESPACE}`,
    () => '--fleet-namespace=$(POD_NAMESPACE)',
  );
  return readYaml(rendered, DEFAULT_LIMITS).map(({ value }) => value as JsonObject);
}

/** The metadata of an object, and of its Pod template if it has one. */
function listMetadata(object: JsonObject): JsonObject[] {
  return [object.metadata, valueAt(object, 'spec', 'template', 'metadata')].filter(isJsonObject);
}

/** Drops Helm's label and annotation. A CRD keeps the annotation that stops Argo CD from pruning it. */
function withoutHelm(object: JsonObject): JsonObject {
  for (const { labels, annotations } of listMetadata(object)) {
    if (isJsonObject(labels)) delete labels['app.kubernetes.io/managed-by'];
    if (isJsonObject(annotations)) delete annotations['helm.sh/resource-policy'];
  }
  return object;
}

/** clusterctl finds a provider's objects by their label. */
function forClusterctl(object: JsonObject): JsonObject {
  for (const metadata of listMetadata(object)) {
    metadata.labels = { ...(metadata.labels as JsonObject | undefined), ...PROVIDER };
    if (object.kind === 'CustomResourceDefinition') delete metadata.annotations;
  }
  return object;
}

/** The Cluster API Operator can rename the Lease, by `cacheNamespace` or `resourceName`, and does not rewrite Roles. */
function withAnyLease(object: JsonObject): JsonObject {
  if (object.kind !== 'Role') return object;
  for (const rule of object.rules as JsonObject[]) {
    if ((rule.resources as string[]).includes('leases')) delete rule.resourceNames;
  }
  return object;
}

function fail(message: string): never {
  process.stderr.write(`error: ${message}\n`);
  process.exit(1);
}
