import type { Condition, LabelSelector } from './fields.js';
import type { KubeObject } from './object.js';
import type { Strategy } from './set.js';

export const CORE_GROUP = 'addons.cluster.x-k8s.io';
export const CORE_FINALIZER = CORE_GROUP;

/** The field manager of Cluster API's controller. Many other controllers have that name too. */
export const CORE_MANAGER = 'manager';

export const ADOPTION_MODES = ['annotated', 'all', 'none'] as const;
export type AdoptionMode = (typeof ADOPTION_MODES)[number];

export interface CoreEntry {
  kind: 'ConfigMap' | 'Secret';
  name: string;
}

/** Cluster API's own ClusterResourceSet, in v1beta1 or v1beta2. */
export interface CoreSet extends KubeObject {
  spec?: { clusterSelector?: LabelSelector; resources?: CoreEntry[]; strategy?: Strategy };
  status?: { observedGeneration?: number; conditions?: Condition[]; v1beta2?: { conditions?: Condition[] } };
}

export interface CoreFlag extends CoreEntry {
  applied: boolean;
  hash?: string;
  lastAppliedTime?: string;
}

/** Cluster API's ClusterResourceSetBinding: what core has applied to one cluster. It is named after the Cluster. */
export interface CoreBinding extends KubeObject {
  spec?: { clusterName?: string; bindings?: { clusterResourceSetName: string; resources?: CoreFlag[] }[] };
}
