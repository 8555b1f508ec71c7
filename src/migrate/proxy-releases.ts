// Finds what the Helm add-on provider has installed. A HelmReleaseProxy has the release's name, but only the version
// that was asked for, which may be a range.
import PQueue from 'p-queue';
import { isExactVersion } from '../api/chart.js';
import type { Cluster } from '../api/cluster.js';
import { CORE_GROUP } from '../api/core-set.js';
import type { KubeObject } from '../api/object.js';
import { isProblem } from '../api/reasons.js';
import { readHelmRelease } from '../charts/release/helm-storage.js';
import type { KubeClient } from '../kube/client.js';
import { stringAt } from '../lib/json.js';
import { messageOf } from '../lib/text.js';
import type { Clock } from '../runtime/timings.js';
import { connectReadOnly } from '../workspace/connect.js';

export const PROXY_LABEL = `helmreleaseproxy.${CORE_GROUP}/helmchartproxy-name`;

const CONCURRENCY = 16;

/** One HelmChartProxy's release on one cluster. */
export interface ProxyRelease {
  proxy: { name: string; namespace: string };
  cluster: string;
  namespace: string;
  /** The release's name. Absent until the provider has generated it. */
  name?: string;
  version?: string;
  /** Why the version could not be read. */
  unread?: string;
}

export function readProxyRelease(releaseProxy: KubeObject): ProxyRelease {
  const { labels, namespace } = releaseProxy.metadata;
  const version = stringAt(releaseProxy, 'spec', 'version');
  return {
    proxy: { name: labels?.[PROXY_LABEL] ?? '', namespace },
    cluster: stringAt(releaseProxy, 'spec', 'clusterRef', 'name') ?? '',
    namespace: stringAt(releaseProxy, 'spec', 'namespace') ?? 'default',
    name: stringAt(releaseProxy, 'spec', 'releaseName'),
    version: version && isExactVersion(version) ? version : undefined,
  };
}

/** Fills in the versions from Helm's release Secrets on the workload clusters. */
export function withInstalledVersions(
  management: KubeClient,
  releases: ProxyRelease[],
  clock: Clock,
): Promise<ProxyRelease[]> {
  const read = async (release: ProxyRelease): Promise<ProxyRelease> => {
    const { proxy, cluster, namespace, name, version } = release;
    if (version || !name) return release;
    const metadata = { name: cluster, namespace: proxy.namespace };
    const connection = await connectReadOnly(management, { metadata } as Cluster, clock);
    if (isProblem(connection)) return { ...release, unread: connection.message };
    try {
      return { ...release, version: (await readHelmRelease(connection.client, { namespace, name }))?.version };
    } catch (error) {
      return { ...release, unread: messageOf(error) };
    } finally {
      connection.close();
    }
  };
  return new PQueue({ concurrency: CONCURRENCY }).addAll(releases.map((release) => () => read(release)));
}
