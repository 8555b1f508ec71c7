// Lets a command render a cluster's sets as they would be after a Kubernetes upgrade.
import semver from 'semver';
import { providerGroupOf, type Cluster } from '../api/cluster.js';
import { droppedBy } from '../api/dropped-apis.js';
import { compareVersions, versionsOfControlPlane, withV } from '../api/kubernetes-versions.js';
import { keyOf } from '../api/object.js';
import type { Connection } from '../clusters/connection.js';
import type { Discovery } from '../kube/discovery.js';
import { stringAt, valueAt } from '../lib/json.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import type { Proposal } from '../workspace/proposal.js';
import type { Workspace } from '../workspace/workspace.js';

type PublicMembers<T> = Pick<T, keyof T>;

/**
 * A view of the connection that reports the Kubernetes version `upgradedTo`, and lacks the APIs which that version
 * drops. Every request still goes to the cluster as it is now.
 */
export function asUpgraded(connection: Connection, upgradedTo: string): Connection {
  const view: PublicMembers<Connection> = {
    version: withV(semver.coerce(upgradedTo)?.version ?? upgradedTo),
    discovery: withoutDroppedApis(connection.discovery, upgradedTo),
    client: connection.client,
    route: connection.route,
    get retired() {
      return connection.retired;
    },
    probe: () => connection.probe(),
    acceptsCredentials: () => connection.acceptsCredentials(),
    readVersion: () => connection.readVersion(),
    describeFailure: (error) => connection.describeFailure(error),
    close: () => connection.close(),
  };
  // The view has every public member. Only the class's private members make the cast necessary.
  return view as Connection;
}

/** Only the two methods that tell a chart which APIs exist answer differently. */
function withoutDroppedApis(discovery: Discovery, upgradedTo: string): Discovery {
  const survives = (api: string): boolean => !droppedBy(api, upgradedTo);
  const view: PublicMembers<Discovery> = {
    everything: async () => (await discovery.everything()).filter(survives),
    serves: async (api) => survives(api) && (await discovery.serves(api)),
    find: (...args) => discovery.find(...args),
    findFirst: (...args) => discovery.findFirst(...args),
    forget: (...args) => discovery.forget(...args),
    versions: (...args) => discovery.versions(...args),
  };
  return view as Discovery;
}

/** The Kubernetes version that the files give a Cluster or its control plane, if that is newer than what it runs. */
export async function findUpgradeInFiles(
  { parts, settings }: Workspace,
  cluster: Cluster,
  connection: Pick<Connection, 'version'>,
): Promise<string | undefined> {
  const target = versionInFiles(settings.proposal, cluster);
  if (!target) return undefined;
  const controlPlane = await parts.providers.read(cluster, 'controlPlane', UNTRACKED);
  const { running = connection.version } = versionsOfControlPlane(valueAt(controlPlane, 'object'));
  return compareVersions(target, running) > 0 ? withV(target) : undefined;
}

function versionInFiles(proposal: Proposal, { metadata, spec }: Cluster): string | undefined {
  const writtenCluster = proposal.clusters.find((written) => keyOf(written.metadata) === keyOf(metadata));
  const ref = spec?.controlPlaneRef;
  const writtenControlPlane =
    ref &&
    proposal.find(providerGroupOf(ref, 'controlPlane'), ref.kind, { namespace: metadata.namespace, name: ref.name });
  return writtenCluster?.spec?.topology?.version ?? stringAt(writtenControlPlane, 'spec', 'version');
}
