// Puts objects on the sandbox's API servers, and makes the stand-ins for what Cluster API would create.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLUSTER_GROUP } from '../api/cluster.js';
import { DEFAULT_LIMITS } from '../api/limits.js';
import { Label, labelValue } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import type { Discovery } from '../kube/discovery.js';
import { pathOf, type ServedKind } from '../kube/paths.js';
import { canonicalJson, type JsonObject } from '../lib/json.js';
import { packageFile } from '../lib/package-files.js';
import { extractManifests, readObjectIdentity } from '../manifests/manifests.js';
import { readYaml } from '../manifests/yaml/reader.js';

const PACKAGE_ROOT = packageFile('');
const KIND_MS = 30_000;

/** The objects in one of the package's own files, or in all YAML files of one of its folders. */
export async function readPackagedObjects(path: string): Promise<JsonObject[]> {
  const full = join(PACKAGE_ROOT, path);
  const files = path.endsWith('.yaml') ? [full] : (await readdir(full)).map((name) => join(full, name));
  return (await Promise.all(files.map((file) => readFile(file, 'utf8')))).flatMap(parseObjects);
}

export function parseObjects(text: string): JsonObject[] {
  return readYaml(text, DEFAULT_LIMITS)
    .flatMap(extractManifests)
    .map(({ object }) => object);
}

/** Applies objects in the order given, as a user with kubectl would. A kind whose CRD is new is waited for. */
export async function seed(
  { client, discovery }: Connection,
  objects: JsonObject[],
  namespace = 'default',
): Promise<KubeObject[]> {
  const applied: KubeObject[] = [];
  for (const object of objects) {
    const { apiVersion, kind, name, namespace: ownNamespace } = readObjectIdentity(object);
    const served = await waitForKind(discovery, apiVersion, kind);
    const where = { name, namespace: served.namespaced ? (ownNamespace ?? namespace) : undefined };
    const path = pathOf({ apiVersion, plural: served.plural }, where);
    applied.push(await client.apply(path, canonicalJson(object), { fieldManager: 'sandbox', force: 'true' }));
  }
  return applied;
}

async function waitForKind(discovery: Discovery, apiVersion: string, kind: string): Promise<ServedKind> {
  let served = await discovery.find(apiVersion, kind);
  const deadline = performance.now() + KIND_MS;
  while (!served) {
    if (performance.now() > deadline) throw new Error(`the server does not serve ${kind} in ${apiVersion}`);
    await sleep(50);
    served = await discovery.find(apiVersion, kind);
  }
  return served;
}

/** A CRD with no schema. It stands in for a kind of Cluster API or of a provider, neither of which runs here. */
export function standInCrd(group: string, kind: string, versions: string[], labels: JsonObject = {}): JsonObject {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, labels },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  };
}

export function standInClusterCrd(): JsonObject {
  return standInCrd(CLUSTER_GROUP, 'Cluster', ['v1beta2']);
}

/** A Cluster's kubeconfig Secret, as Cluster API writes it. */
export function kubeconfigSecret(clusterName: string, kubeconfig: string): JsonObject {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: `${clusterName}-kubeconfig`, labels: { [Label.clusterName]: labelValue(clusterName) } },
    type: 'cluster.x-k8s.io/secret',
    data: { value: Buffer.from(kubeconfig).toString('base64') },
  };
}
