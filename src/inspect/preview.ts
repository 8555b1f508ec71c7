import type { Cluster } from '../api/cluster.js';
import { parseExactJson, stringAt, type JsonObject } from '../api/json.js';
import { keyOf, type NamespacedName } from '../api/object.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { targetNamespaceOf } from '../api/set.js';
import type { Connection } from '../clusters/connection.js';
import type { RenderRequest } from '../engine/cluster-renderer.js';
import type { Pair } from '../fleet/fleet-index.js';
import { pairingOf } from '../fleet/pairing.js';
import { kindKey, placeObjects, type KindScope, type PlacedObject } from '../inventory/objects.js';
import { hideValues } from '../render/redact.js';
import { inStages, isCustomResource } from '../inventory/stages.js';
import type { RenderedObject } from '../render/job.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import { masked, masksFor, type Masked } from './masks.js';
import type { Workspace } from './workspace.js';

export interface PreviewOptions {
  /** Absent: what only the cluster could tell is assumed. */
  connection?: Connection;
  kubernetesVersion?: string;
  showSecrets: boolean;
  /** Told of each assumption. */
  note: (message: string) => void;
}

/** What one set gives one cluster, in the order in which it is written. */
export interface Preview {
  set: NamespacedName;
  revision: string;
  objects: { place: string; hook?: string; object: JsonObject }[];
}

export const ASSUMED_VERSION = 'v1.34.0';

const CLUSTER_SCOPED = new Set(
  `APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle CustomResourceDefinition
  DeviceClass FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration
  Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass ServiceCIDR StorageClass
  ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`.split(
    /\s+/,
  ),
);

export async function preview(workspace: Workspace, pair: Pair, options: PreviewOptions): Promise<Preview | Problem> {
  const view = workspace.fleet.view(pair);
  const { set, cluster } = view;
  if (!set || !cluster) throw new Error(`${keyOf(pair.set)} is not for ${keyOf(pair.cluster)}`);
  const { active: binding } = pairingOf(view);
  const connection = options.connection ?? (await assumedConnection(workspace, cluster, options));
  const request = {
    set,
    cluster,
    binding,
    inventory: undefined,
    connection,
    track: UNTRACKED,
    superseded: () => false,
  };
  const {
    result = { entries: [], objects: [], releases: [] },
    revision,
    secrets,
  } = await workspace.renderer.render(request);
  if (isProblem(result)) return result;
  const placed = await place(result.objects, targetNamespaceOf(set.spec), options.connection);
  if (!Array.isArray(placed)) return { ...placed, message: hideValues(placed.message, secrets) };
  const hooks = result.releases.flatMap((release) => release.hooks);
  const isSensitive = !options.showSecrets && [...placed, ...hooks].some(({ sensitive }) => sensitive);
  const maskOf = isSensitive ? await masksFor(workspace, request, secrets) : undefined;
  const shown = (one: Masked): JsonObject => {
    const body = parseExactJson(one.body);
    const object = (one.sensitive && maskOf ? masked(body, maskOf(one)) : body) as JsonObject;
    return {
      ...object,
      metadata: { ...(object.metadata as JsonObject), ...(one.namespace && { namespace: one.namespace }) },
    };
  };
  const objects = [
    ...inStages(placed)
      .flat()
      .map((one) => ({ place: one.place, object: shown(one) })),
    ...hooks.map((one) => ({ place: one.place, hook: one.events.join(', '), object: shown(one) })),
  ];
  return { set: pair.set, revision, objects };
}

/** It knows the version that the files give, and no API but those that Helm assumes by itself. */
export async function assumedConnection(
  { parts }: Workspace,
  cluster: Cluster,
  { kubernetesVersion, note }: Pick<PreviewOptions, 'kubernetesVersion' | 'note'>,
): Promise<RenderRequest['connection']> {
  const controlPlane = await parts.providers.read(cluster, 'controlPlane', UNTRACKED);
  const given =
    kubernetesVersion ??
    stringAt(controlPlane, 'object', 'spec', 'version') ??
    stringAt(cluster, 'spec', 'topology', 'version');
  return {
    get version(): string {
      if (!given)
        note(
          `Cluster ${cluster.metadata.name} is taken to run ${ASSUMED_VERSION}. Give --kubernetes-version for another`,
        );
      return given ?? ASSUMED_VERSION;
    },
    discovery: { everything: () => Promise.resolve([]) },
  };
}

/** With no cluster to ask, a custom resource whose CRD is not in the set keeps the namespace that it was written with. */
export async function place(
  objects: RenderedObject[],
  targetNamespace: string,
  connection?: Connection,
): Promise<PlacedObject[] | Problem> {
  if (connection) return (await import('../apply/resolve-scope.js')).resolveScope(connection, objects, targetNamespace);
  const builtIn = objects.filter((object) => !isCustomResource(object));
  const scopes = builtIn.map((object): [string, KindScope] => [
    kindKey(object),
    { plural: '', namespaced: !CLUSTER_SCOPED.has(object.kind) },
  ]);
  return placeObjects(objects, new Map(scopes), targetNamespace);
}
