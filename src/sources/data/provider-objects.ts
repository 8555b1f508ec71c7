import {
  CLUSTER_GROUP,
  CLUSTER_VERSIONS,
  providerGroupOf,
  type Cluster,
  type ProviderRole,
} from '../../api/cluster.js';
import { groupOf, keyOf, type KubeObject } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import type { KubeClient } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { hasCode } from '../../kube/errors.js';
import { OnDemand, type OnDemandOptions } from '../../kube/on-demand.js';
import { CRDS, pathOf, type ResourceType } from '../../kube/paths.js';
import { LoadingCache } from '../../lib/cache.js';
import type { JsonObject } from '../../lib/json.js';
import { Dependencies, type Track } from '../../runtime/dependencies.js';
import { createLog } from '../../runtime/log.js';

export interface ProviderObjectsOptions extends Omit<OnDemandOptions, 'type'> {
  dependencies: Dependencies;
  /** Ends the watches. */
  signal: AbortSignal;
}

const FOUND_MS = 60_000;
const NOT_FOUND_MS = 500;

/** A Cluster's infrastructure and control plane objects. A kind is watched from the first time that it is needed. */
export class ProviderObjects {
  private readonly types = new LoadingCache<ResourceType | Problem>(500, (type) => ({
    ttl: isProblem(type) ? NOT_FOUND_MS : FOUND_MS,
  }));
  private readonly watched = new Map<string, OnDemand<KubeObject>>();

  constructor(private readonly options: ProviderObjectsOptions) {}

  /** The object is null if the Cluster has none in that role, and is not about to get one. */
  async read(cluster: Cluster, role: ProviderRole, track: Track): Promise<{ object: JsonObject | null } | Problem> {
    const ref = cluster.spec?.[`${role}Ref`];
    if (!ref?.name) {
      if (!cluster.spec?.topology) return { object: null };
      return newProblem('WaitingForCluster', `The Cluster's topology has not set ${role}Ref yet`);
    }
    const group = providerGroupOf(ref, role);
    // The reference's own namespace is ignored: a Cluster must not reach into another tenant's.
    const name = { namespace: cluster.metadata.namespace, name: ref.name };
    const described = `The Cluster's ${role}, ${ref.kind} ${ref.name},`;
    try {
      const type = await this.types.fetch(`${ref.apiVersion ?? group}/${ref.kind}`, () =>
        this.findType(group, ref.kind, ref.apiVersion?.split('/')[1]),
      );
      if (isProblem(type)) return { ...type, message: `${described} ${type.message}` };
      track(inputKey(type, keyOf(name)));
      const object = await this.collection(type).get(name);
      if (!object) return newProblem('WaitingForCluster', `${described} does not exist yet`);
      return { object: object as unknown as JsonObject };
    } catch (error) {
      if (!hasCode(error, 403)) throw error;
      return newProblem('SourceUnreadable', `${described} cannot be read: ${error.message}`);
    }
  }

  /** Only a kind whose CRD has a contract label is a provider's. Otherwise a Cluster could point a template at a Secret. */
  private async findType(group: string, kind: string, asked: string | undefined): Promise<ResourceType | Problem> {
    const { client } = this.options;
    const notProvider = `is not a provider's kind: no CRD for it has a label ${CLUSTER_GROUP}/${CLUSTER_VERSIONS.join(' or /')}`;
    if (!group.includes('.')) return newProblem('SourceUnreadable', notProvider);
    const discovery = new Discovery(client);
    const versions = await discovery.versions(group);
    const kindByVersion = await Promise.all(versions.map((version) => discovery.find(`${group}/${version}`, kind)));
    const plural = kindByVersion.find((served) => served?.namespaced)?.plural;
    if (!plural) return newProblem('WaitingForCluster', 'is of a kind that is not installed');
    const crd = await client.get<KubeObject>(pathOf(CRDS, { name: `${plural}.${group}` }), { metadata: 'object' });
    const labels = CLUSTER_VERSIONS.map((contract) => crd?.metadata.labels?.[`${CLUSTER_GROUP}/${contract}`]);
    const offered = labels.find(Boolean)?.split('_');
    if (!offered) return newProblem('SourceUnreadable', notProvider);
    const served = versions.filter((_version, index) => kindByVersion[index]);
    const version = [asked, ...offered.sort(newestFirst)].find((candidate) => candidate && served.includes(candidate));
    if (!version) return newProblem('SourceUnreadable', 'is not served in any version that its contract label names');
    return { apiVersion: `${group}/${version}`, plural };
  }

  private collection(type: ResourceType): OnDemand<KubeObject> {
    const { dependencies, signal } = this.options;
    const key = `${type.apiVersion}/${type.plural}`;
    const known = this.watched.get(key);
    if (known) return known;
    const objects = new OnDemand<KubeObject>({ ...this.options, type });
    objects.versions.onChange(({ object }) => dependencies.changed(inputKey(type, keyOf(object.metadata))));
    this.watched.set(key, objects);
    void objects.versions.run(signal);
    return objects;
  }
}

/** Provider objects for a command, which watches nothing. */
export function providersReadOnce(client: KubeClient): ProviderObjects {
  const dependencies = new Dependencies();
  const log = createLog('silent');
  return new ProviderObjects({ client, dependencies, log, signal: AbortSignal.abort() });
}

function inputKey({ apiVersion, plural }: ResourceType, name: string): string {
  return `${groupOf(apiVersion)}/${plural}/${name}`;
}

function newestFirst(a: string, b: string): number {
  return rankOfVersion(b) - rankOfVersion(a);
}

/** Kubernetes ranks stable versions above beta and beta above alpha, and each of those by number. */
function rankOfVersion(version: string): number {
  const [, major = 0, level = 'stable', minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(version) ?? [];
  return ['alpha', 'beta', 'stable'].indexOf(level) * 1e6 + Number(major) * 1e3 + Number(minor);
}

/** Another of Cluster API's own kinds, in the version of its Clusters. Undefined if it is not installed. */
export async function discoverClusterApiType(client: KubeClient, kind: string): Promise<ResourceType | undefined> {
  const { apiVersion } = await discoverClusterType(client);
  const served = await new Discovery(client).find(apiVersion, kind);
  return served && { apiVersion, plural: served.plural };
}

/** The best version of Cluster that the management cluster serves. */
export async function discoverClusterType(client: KubeClient): Promise<ResourceType> {
  const served = await new Discovery(client).versions(CLUSTER_GROUP);
  const version = CLUSTER_VERSIONS.find((candidate) => served.includes(candidate));
  if (!version)
    throw new Error(`Cluster API is not installed: ${CLUSTER_GROUP} has no ${CLUSTER_VERSIONS.join(' or ')}`);
  return { apiVersion: `${CLUSTER_GROUP}/${version}`, plural: 'clusters' };
}
