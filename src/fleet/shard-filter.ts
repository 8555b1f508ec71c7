import { Label } from '../api/names.js';
import type { KubeObject } from '../api/object.js';

/** The part of the work that is one controller's, where several run side by side. */
export interface ShardFilter {
  /** It works on the Clusters whose shard label has this value. Absent: on those without one, and on sets and catalogs. */
  shard?: string;
  /** It works only on the sets and catalogs whose watch-filter label has this value. */
  watchFilter?: string;
}

/** The unsharded controller cleans up after deleted Clusters. */
export function isInShard({ shard }: ShardFilter, cluster: KubeObject | undefined): boolean {
  return (cluster?.metadata.labels?.[Label.shard] || undefined) === shard;
}

/** Any controller cleans up after a deleted set. */
export function passesFilter({ watchFilter }: ShardFilter, object: KubeObject | undefined): boolean {
  return !watchFilter || !object || object.metadata.labels?.[Label.watchFilter] === watchFilter;
}

/** The labels that a set needs if this controller creates it. */
export function filterLabels({ watchFilter }: ShardFilter): Record<string, string> | undefined {
  return watchFilter ? { [Label.watchFilter]: watchFilter } : undefined;
}

/** Controllers with different filters get different Leases. No part of the name contains a dot. */
export function leaseNameOf({ namespace, shard, watchFilter }: ShardFilter & { namespace?: string }): string {
  const parts = [namespace && `-${namespace}`, watchFilter && `.filter-${watchFilter}`, shard && `.shard-${shard}`];
  return `outfitter${parts.filter(Boolean).join('')}`;
}
