// Reads what `migrate` converts from a cluster. It reads no Secret but kubeconfigs and Helm's releases.
import { CORE_GROUP } from '../api/core-set.js';
import { keyOf, type KubeObject } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { ignoring } from '../kube/errors.js';
import { pathOf } from '../kube/paths.js';
import { stringAt, valueAt } from '../lib/json.js';
import type { Clock } from '../runtime/timings.js';
import { HELM_GROUP, KUSTOMIZE_GROUP, NOTIFICATION_GROUP, SOURCE_KINDS } from './flux/api.js';
import type { MigrationInput } from './migration.js';
import { readProxyRelease, withInstalledVersions } from './proxy-releases.js';

interface ListFilter {
  /** Default: all namespaces. */
  namespace?: string;
  labelSelector?: string;
}

/** These become notifiers, or are listed as left out. */
const OTHER_KINDS = {
  [NOTIFICATION_GROUP]: ['Alert', 'Provider', 'Receiver'],
  'image.toolkit.fluxcd.io': ['ImageRepository', 'ImagePolicy', 'ImageUpdateAutomation'],
};

type KindLister = (group: string, kind: string, filter: ListFilter) => Promise<KubeObject[]>;

export async function readPredecessors(client: KubeClient, filter: ListFilter, clock: Clock): Promise<MigrationInput> {
  const list = createLister(client);
  const [cores, proxies, ...flux] = await Promise.all([
    list(CORE_GROUP, 'ClusterResourceSet', filter),
    list(CORE_GROUP, 'HelmChartProxy', filter),
    // Someone who may read only Cluster API's kinds can still convert those.
    list(KUSTOMIZE_GROUP, 'Kustomization', filter).catch(ignoring(403)),
    list(HELM_GROUP, 'HelmRelease', filter).catch(ignoring(403)),
  ]);
  const installers = flux.filter((items) => items !== undefined).flat();
  const chosen = new Set(proxies.map(({ metadata }) => keyOf(metadata)));
  const releaseProxies =
    proxies.length > 0 ? await list(CORE_GROUP, 'HelmReleaseProxy', { namespace: filter.namespace }) : [];
  const releases = releaseProxies.map(readProxyRelease).filter(({ proxy }) => chosen.has(keyOf(proxy)));
  const sources = installers.length > 0 ? await readSources(list, filter) : [];
  const configMaps = await readConfigMaps(client, installers);
  return {
    objects: [...cores, ...proxies, ...installers, ...sources, ...configMaps],
    releases: await withInstalledVersions(client, releases, clock),
  };
}

/** Makes a function that lists a kind in the first version that serves it. A kind that is not served has no objects. */
function createLister(client: KubeClient): KindLister {
  const discovery = new Discovery(client);
  return async (group, kind, { namespace, labelSelector }) => {
    for (const version of await discovery.versions(group)) {
      const apiVersion = `${group}/${version}`;
      const served = await discovery.find(apiVersion, kind);
      if (!served) continue;
      const path = pathOf({ apiVersion, ...served }, { namespace });
      return (await client.list<KubeObject>(path, { query: { labelSelector } })).items;
    }
    return [];
  };
}

/** A source may be in any namespace. If the user may not list all of them, only the chosen namespace is read. */
async function readSources(list: KindLister, { namespace }: ListFilter): Promise<KubeObject[]> {
  const listReadable = async (group: string, kind: string): Promise<KubeObject[]> => {
    const everywhere = await list(group, kind, {}).catch(ignoring(403));
    if (everywhere) return everywhere;
    return (await list(group, kind, { namespace }).catch(ignoring(403))) ?? [];
  };
  const lists = Object.entries({ ...SOURCE_KINDS, ...OTHER_KINDS }).flatMap(([group, kinds]) =>
    kinds.map((kind) => listReadable(group, kind)),
  );
  return (await Promise.all(lists)).flat();
}

async function readConfigMaps(client: KubeClient, installers: KubeObject[]): Promise<KubeObject[]> {
  const paths = [...new Set(installers.flatMap(configMapPaths))];
  const configMaps = await Promise.all(paths.map((path) => client.get<KubeObject>(path).catch(ignoring(403))));
  return configMaps.filter((configMap) => configMap !== undefined);
}

/** The API paths of the ConfigMaps from which an installer reads values or variables. */
function configMapPaths(installer: KubeObject): string[] {
  const references =
    valueAt(installer, 'spec', 'valuesFrom') ?? valueAt(installer, 'spec', 'postBuild', 'substituteFrom');
  if (!Array.isArray(references)) return [];
  const { namespace } = installer.metadata;
  return references
    .filter((reference) => stringAt(reference, 'kind') === 'ConfigMap')
    .map((reference) => stringAt(reference, 'name'))
    .filter((name) => name !== undefined)
    .map((name) => pathOf({ apiVersion: 'v1', plural: 'configmaps' }, { name, namespace }));
}
