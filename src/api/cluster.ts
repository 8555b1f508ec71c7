import type { Json } from './json.js';
import { groupOf, type KubeObject } from './object.js';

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
    topology?: { variables?: { name: string; value: Json }[] };
  };
}

export function providerGroupOf({ apiGroup, apiVersion }: ProviderRef, role: ProviderRole): string {
  return apiGroup ?? (apiVersion ? groupOf(apiVersion) : `${role.toLowerCase()}.${CLUSTER_GROUP}`);
}
