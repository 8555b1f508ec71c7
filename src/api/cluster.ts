import type { Json } from '../lib/json.js';
import type { Condition } from './fields.js';
import { groupOf, keyOf, type KubeObject, type NamespacedName } from './object.js';

export const CLUSTER_GROUP = 'cluster.x-k8s.io';

/** The Cluster API versions that Outfitter reads, best first. */
export const CLUSTER_VERSIONS = ['v1beta2', 'v1beta1'] as const;

/** v1beta1 gives `apiVersion`; v1beta2 gives `apiGroup`. */
export interface ProviderRef {
  apiVersion?: string;
  apiGroup?: string;
  kind: string;
  name: string;
}

export type ProviderRole = 'infrastructure' | 'controlPlane';

export interface AvailabilityGate {
  conditionType: string;
}

/** The fields of a Cluster that Outfitter reads. */
export interface Cluster extends KubeObject {
  spec?: {
    paused?: boolean;
    clusterNetwork?: {
      pods?: { cidrBlocks?: string[] };
      services?: { cidrBlocks?: string[] };
      serviceDomain?: string;
    };
    controlPlaneEndpoint?: { host?: string; port?: number };
    controlPlaneRef?: ProviderRef;
    infrastructureRef?: ProviderRef;
    availabilityGates?: AvailabilityGate[];
    topology?: {
      version?: string;
      variables?: { name: string; value: Json }[];
      classRef?: { name: string; namespace?: string };
      /** v1beta1 has these in place of `classRef`. */
      class?: string;
      classNamespace?: string;
    };
  };
  /** v1beta1 has conditions of an older shape, and puts the standard ones under `v1beta2`. */
  status?: { conditions?: Condition[]; v1beta2?: { conditions?: Condition[] } };
}

export function providerGroupOf({ apiGroup, apiVersion }: ProviderRef, role: ProviderRole): string {
  const groupOfVersion = apiVersion ? groupOf(apiVersion) : undefined;
  return apiGroup ?? groupOfVersion ?? `${role.toLowerCase()}.${CLUSTER_GROUP}`;
}

/** The Cluster's standard conditions. `statusWith` makes a status with other conditions in the same place. */
export function clusterConditions({ apiVersion, status }: Cluster): {
  conditions: Condition[];
  statusWith: (conditions: Condition[]) => NonNullable<Cluster['status']>;
} {
  return apiVersion.endsWith('/v1beta1')
    ? { conditions: status?.v1beta2?.conditions ?? [], statusWith: (conditions) => ({ v1beta2: { conditions } }) }
    : { conditions: status?.conditions ?? [], statusWith: (conditions) => ({ conditions }) };
}

/** The conditions in which Cluster API sums up a Cluster's Machines. */
export const MACHINE_CONDITIONS = ['ControlPlaneMachinesReady', 'WorkerMachinesReady'];

/** Whether a Machine is not ready. That is so from before its Node joins until the Node works. */
export function hasUnreadyMachines(cluster: Cluster | undefined): boolean {
  const conditions = cluster ? clusterConditions(cluster).conditions : [];
  return conditions.some(({ type, status }) => MACHINE_CONDITIONS.includes(type) && status !== 'True');
}

/** The name of the tracked input that changes with `hasUnreadyMachines`. */
export function machinesInput(cluster: NamespacedName): string {
  return `the Machines of Cluster ${keyOf(cluster)}`;
}
