import { Label } from '../api/names.js';
import type { KubeObject } from '../api/object.js';

/** The part of the work that is one controller's, where several run side by side. */
export interface ShardFilter {
  /** It works on the Clusters whose shard label has this value. Absent: on those without one, and on sets and catalogs. */
  shard?: string;
  /** It works only on the sets and catalogs whose watch-filter label has this value. */
  watchFilter?: string;
}

/** What is left of a Cluster that is gone falls to the controller that is no shard. */
export function isInShard({ shard }: ShardFilter, cluster: KubeObject | undefined): boolean {
  return (cluster?.metadata.labels?.[Label.shard] || undefined) === shard;
}

/** What is left of a set that is gone falls to anyone. */
export function passesFilter({ watchFilter }: ShardFilter, object: KubeObject | undefined): boolean {
  return !watchFilter || !object || object.metadata.labels?.[Label.watchFilter] === watchFilter;
}

/** For a set that this controller makes, and must then work on. */
export function filterLabels({ watchFilter }: ShardFilter): Record<string, string> | undefined {
  return watchFilter ? { [Label.watchFilter]: watchFilter } : undefined;
}

/** Controllers with different shares do not stand in for each other. A dot is in none of the parts. */
export function leaseNameOf({ namespace, shard, watchFilter }: ShardFilter & { namespace?: string }): string {
  const parts = [namespace && `-${namespace}`, watchFilter && `.filter-${watchFilter}`, shard && `.shard-${shard}`];
  return `outfitter${parts.filter(Boolean).join('')}`;
}
