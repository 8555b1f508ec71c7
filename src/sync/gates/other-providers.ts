// Finds the well-known CNIs and cloud controllers on a cluster, whatever installed them.
import type { KubeObject } from '../../api/object.js';
import type { Connection } from '../../clusters/connection.js';
import { CLOUD_CONTROLLER_NAMESPACE, operatedCni, wellKnownRole } from '../../fleet/well-known-providers.js';
import { objectKey, type ObjectId } from '../../inventory/objects.js';
import { pathOf } from '../../kube/paths.js';

export interface OtherProvider extends ObjectId {
  owners: { kind: string; name: string }[];
}

/** For each role, the kinds and namespaces in which its well-known workloads are looked for. */
const PLACES: ReadonlyMap<string, { kind: string; plural: string; namespace?: string }[]> = new Map([
  ['cni', [{ kind: 'DaemonSet', plural: 'daemonsets' }]],
  [
    'cloud-provider',
    [
      { kind: 'DaemonSet', plural: 'daemonsets', namespace: CLOUD_CONTROLLER_NAMESPACE },
      { kind: 'Deployment', plural: 'deployments', namespace: CLOUD_CONTROLLER_NAMESPACE },
    ],
  ],
]);

/** The well-known workloads of the role that do not come from `own`, the set's objects. */
export async function findOtherProviders(
  { client }: Connection,
  role: string,
  own: readonly ObjectId[],
): Promise<OtherProvider[]> {
  const apiVersion = 'apps/v1';
  const listing = (PLACES.get(role) ?? []).map(async ({ kind, plural, namespace }) => {
    const toProvider = ({ metadata }: KubeObject): OtherProvider => ({
      apiVersion,
      kind,
      namespace: metadata.namespace,
      name: metadata.name,
      owners: metadata.ownerReferences ?? [],
    });
    return (await client.list(pathOf({ apiVersion, plural }, { namespace }), { metadata: 'list' }, toProvider)).items;
  });
  const workloads = (await Promise.all(listing)).flat();
  return workloads.filter((workload) => wellKnownRole(workload) === role && !comesFrom(own, workload));
}

/** A workload that an operator has made is the set's own if the set renders that operator, or the workload's owner. */
export function comesFrom(own: readonly ObjectId[], workload: OtherProvider): boolean {
  const isSource = (object: ObjectId): boolean =>
    objectKey(object) === objectKey(workload) ||
    (workload.owners.length > 0 && operatedCni(object) === workload.name) ||
    workload.owners.some(({ kind, name }) => kind === object.kind && name === object.name);
  return own.some(isSource);
}
