// Reads what `migrate` converts from a cluster. It reads no Secret but kubeconfigs and Helm's releases.
import { CORE_GROUP } from '../api/core-set.js';
import { keyOf, type KubeObject } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { ignoring } from '../kube/errors.js';
import { pathOf } from '../kube/paths.js';
import { stringAt, valueAt } from '../lib/json.js';
import { HELM_GROUP, KUSTOMIZE_GROUP, SOURCE_KINDS } from './flux/api.js';
import type { MigrationInput } from './migration.js';
import { proxyReleaseOf, withInstalledVersions } from './proxy-releases.js';

interface Where {
  /** Absent: all namespaces. */
  namespace?: string;
  labelSelector?: string;
}

type List = (group: string, kind: string, where: Where) => Promise<KubeObject[]>;

export async function readPredecessors(client: KubeClient, where: Where): Promise<MigrationInput> {
  const list = listerOf(client);
  const [cores, proxies, ...flux] = await Promise.all([
    list(CORE_GROUP, 'ClusterResourceSet', where),
    list(CORE_GROUP, 'HelmChartProxy', where),
    // Someone who may read only Cluster API's kinds can still convert those.
    list(KUSTOMIZE_GROUP, 'Kustomization', where).catch(ignoring(403)),
    list(HELM_GROUP, 'HelmRelease', where).catch(ignoring(403)),
  ]);
  const installers = flux.flatMap((some) => some ?? []);
  const chosen = new Set(proxies.map(({ metadata }) => keyOf(metadata)));
  const releaseProxies =
    proxies.length > 0 ? await list(CORE_GROUP, 'HelmReleaseProxy', { namespace: where.namespace }) : [];
  const releases = releaseProxies.map(proxyReleaseOf).filter(({ proxy }) => chosen.has(keyOf(proxy)));
  const referred =
    installers.length > 0 ? [await readSources(list, where), await readConfigMaps(client, installers)] : [];
  return {
    objects: [...cores, ...proxies, ...installers, ...referred.flat()],
    releases: await withInstalledVersions(client, releases),
  };
}

/** A kind that is not served has no objects. */
function listerOf(client: KubeClient): List {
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

/** A source may be in any namespace that the user can read. */
async function readSources(list: List, { namespace }: Where): Promise<KubeObject[]> {
  const lists = Object.entries(SOURCE_KINDS).flatMap(([group, kinds]) =>
    kinds.map(
      async (kind) =>
        (await list(group, kind, {}).catch(ignoring(403))) ??
        (await list(group, kind, { namespace }).catch(ignoring(403))) ??
        [],
    ),
  );
  return (await Promise.all(lists)).flat();
}

async function readConfigMaps(client: KubeClient, installers: KubeObject[]): Promise<KubeObject[]> {
  const paths = installers.flatMap((installer) => {
    const references =
      valueAt(installer, 'spec', 'valuesFrom') ?? valueAt(installer, 'spec', 'postBuild', 'substituteFrom');
    return (Array.isArray(references) ? references : []).flatMap((reference) => {
      const name = stringAt(reference, 'kind') === 'ConfigMap' && stringAt(reference, 'name');
      return name
        ? pathOf({ apiVersion: 'v1', plural: 'configmaps' }, { name, namespace: installer.metadata.namespace })
        : [];
    });
  });
  const found = await Promise.all([...new Set(paths)].map((path) => client.get<KubeObject>(path).catch(ignoring(403))));
  return found.flatMap((object) => object ?? []);
}
