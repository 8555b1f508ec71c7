import semver from 'semver';
import { providerGroupOf, type Cluster } from '../api/cluster.js';
import { droppedBy } from '../api/dropped-apis.js';
import { compareVersions, versionsOfControlPlane, withV } from '../api/kubernetes-versions.js';
import { keyOf } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import type { Discovery } from '../kube/discovery.js';
import { stringAt, valueAt } from '../lib/json.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { Workspace } from '../workspace/workspace.js';

/** The same connection, answering with that version and without the APIs that it drops. */
export function asUpgraded(connection: Connection, step: string): Connection {
  const { discovery } = connection;
  const upgraded: Pick<Discovery, 'everything' | 'serves'> = {
    everything: async () => (await discovery.everything()).filter((api) => !droppedBy(api, step)),
    serves: async (api) => !droppedBy(api, step) && (await discovery.serves(api)),
  };
  return Object.assign(Object.create(connection) as Connection, {
    version: withV(semver.coerce(step)?.version ?? step),
    discovery: Object.assign(Object.create(discovery) as Discovery, upgraded),
  });
}

/** The Kubernetes version that the files give a Cluster or its control plane, if that is newer than what it runs. */
export async function upgradeInFiles(
  { parts, settings: { proposal } }: Workspace,
  cluster: Cluster,
  connection: Pick<Connection, 'version'>,
): Promise<string | undefined> {
  const { metadata, spec } = cluster;
  const ref = spec?.controlPlaneRef;
  const written = proposal.clusters.find((one) => keyOf(one.metadata) === keyOf(metadata));
  const plane = ref && proposal.find(providerGroupOf(ref, 'controlPlane'), ref.kind, { ...metadata, name: ref.name });
  const target = written?.spec?.topology?.version ?? stringAt(plane, 'spec', 'version');
  if (!target) return undefined;
  const controlPlane = await parts.providers.read(cluster, 'controlPlane', UNTRACKED);
  const { running = connection.version } = versionsOfControlPlane(valueAt(controlPlane, 'object'));
  return compareVersions(target, running) > 0 ? withV(target) : undefined;
}
