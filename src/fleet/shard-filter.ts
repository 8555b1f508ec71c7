import { Label } from '../api/names.js';
import type { KubeObject } from '../api/object.js';

/** The part of the work that is one controller's, where several run side by side. */
export interface ShardFilter {
  /**
   * The controller works on the Clusters whose shard label has this value. A controller without a shard works on the
   * Clusters that lack the label, and on the sets and catalogs.
   */
  shard?: string;
  /** The controller works only on the sets and catalogs whose watch-filter label has this value. */
  watchFilter?: string;
}

/** Whether the Cluster is this controller's. A deleted Cluster is the unsharded controller's, which cleans up after it. */
export function isInShard({ shard }: ShardFilter, cluster: KubeObject | undefined): boolean {
  return (cluster?.metadata.labels?.[Label.shard] || undefined) === shard;
}

/** Whether the set or catalog is this controller's. A deleted set is every controller's, so any cleans up after it. */
export function passesWatchFilter({ watchFilter }: ShardFilter, object: KubeObject | undefined): boolean {
  return !watchFilter || !object || object.metadata.labels?.[Label.watchFilter] === watchFilter;
}

/** The labels that a set needs if this controller creates it. */
export function watchFilterLabels({ watchFilter }: ShardFilter): Record<string, string> | undefined {
  return watchFilter ? { [Label.watchFilter]: watchFilter } : undefined;
}

/** Controllers with different filters get different Leases. No part of the name contains a dot. */
export function buildLeaseName({ namespace, shard, watchFilter }: ShardFilter & { namespace?: string }): string {
  const parts = [namespace && `-${namespace}`, watchFilter && `.filter-${watchFilter}`, shard && `.shard-${shard}`];
  return `outfitter${parts.filter(Boolean).join('')}`;
}
