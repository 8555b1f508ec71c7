// `npm run provider-files -- FOLDER REPOSITORY`: renders the Helm chart as a clusterctl AddonProvider.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_LIMITS } from '../src/api/limits.js';
import { stringAt, valueAt, type JsonObject } from '../src/lib/json.js';
import { packageFile } from '../src/lib/package-files.js';
import { readYaml, readYamlValue } from '../src/manifests/yaml/reader.js';
import { writeYaml } from '../src/manifests/yaml/writer.js';

const NAMESPACE = 'outfitter-system';
const PROVIDER = { 'cluster.x-k8s.io/provider': 'addon-outfitter' };

/** Never remove a released series: clusterctl plans upgrades from this list. */
const RELEASE_SERIES = [{ major: 0, minor: 1, contract: 'v1beta2' }];

const [folder, repository] = process.argv.slice(2);
const chart = packageFile('charts/outfitter');
const version =
  stringAt(readYamlValue(readFileSync(join(chart, 'Chart.yaml'), 'utf8'), DEFAULT_LIMITS), 'appVersion') ?? '';

if (!folder || !repository) fail('give a folder and the repository of the image');
const inSeries = ({ major, minor }: { major: number; minor: number }): boolean =>
  version.startsWith(`${major}.${minor}.`);
if (!RELEASE_SERIES.some(inSeries)) fail(`add the series of ${version} to RELEASE_SERIES`);

const image = `--set-string=image.repository=${repository}`;
const args = ['template', 'outfitter', chart, `--namespace=${NAMESPACE}`, image];
// clusterctl may install into another namespace, and does not rewrite container arguments.
const rendered = execFileSync('helm', args, { encoding: 'utf8' }).replace(
  `--fleet-namespace=${NAMESPACE}`,
  () => '--fleet-namespace=$(POD_NAMESPACE)',
);
const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } };
const written = readYaml(rendered, DEFAULT_LIMITS).map(({ value }) => value as JsonObject);
const objects = [namespace, ...written].map(forClusterctl).map(withAnyLease);
const metadata = {
  apiVersion: 'clusterctl.cluster.x-k8s.io/v1alpha3',
  kind: 'Metadata',
  releaseSeries: RELEASE_SERIES,
};

mkdirSync(folder, { recursive: true });
writeFileSync(join(folder, 'addon-components.yaml'), `${objects.map(writeYaml).join('\n---\n')}\n`);
writeFileSync(join(folder, 'metadata.yaml'), `${writeYaml(metadata)}\n`);

/** Replaces Helm's label and annotations with the provider label, on an object and on its Pod template. */
function forClusterctl(object: JsonObject): JsonObject {
  for (const found of [object.metadata, valueAt(object, 'spec', 'template', 'metadata')]) {
    const own = (found ?? {}) as JsonObject;
    const { 'app.kubernetes.io/managed-by': _helm, ...labels } = (own.labels ?? {}) as JsonObject;
    own.labels = { ...labels, ...PROVIDER };
    if (object.kind === 'CustomResourceDefinition') delete own.annotations;
  }
  return object;
}

/** The Cluster API Operator can rename the Lease, by `cacheNamespace` or `resourceName`, and does not rewrite Roles. */
function withAnyLease(object: JsonObject): JsonObject {
  for (const rule of object.kind === 'Role' ? (object.rules as JsonObject[]) : [])
    if ((rule.resources as string[]).includes('leases')) delete rule.resourceNames;
  return object;
}

function fail(message: string): never {
  process.stderr.write(`error: ${message}\n`);
  process.exit(1);
}
