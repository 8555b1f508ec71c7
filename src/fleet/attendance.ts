// Whether a running controller keeps a status up. A status stands still without one, and would go on saying Ready.
import { Label } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { Reporter } from '../api/reporter.js';
import { isInShard, passesWatchFilter } from './shard-filter.js';

/** The Leases, as `namespace/name`, that no controller holds. */
export type LapsedLeases = ReadonlySet<string>;

type Reporting = KubeObject & { status?: { reportedBy?: Reporter } };

/** The Leases of the controllers that have written these objects' statuses. */
export function leasesBehind(objects: readonly Reporting[]): string[] {
  return objects.map(({ status }) => status?.reportedBy?.lease).filter((lease) => lease !== undefined);
}

export function describeLapsedLease(lease: string): string {
  return `Nobody keeps this status up, since no controller holds the Lease ${lease}. See that it runs`;
}

/** Why nobody keeps the set's status up, if that is so. */
export function whySetIsUnattended(set: Reporting, lapsed: LapsedLeases): string | undefined {
  return whyOutsideFilter(set.status?.reportedBy, set) ?? whyLapsed(set.status?.reportedBy, lapsed);
}

/** Why nobody keeps the binding's status up, if that is so. */
export function whyBindingIsUnattended(
  { binding, set, cluster }: { binding?: Reporting; set?: KubeObject; cluster?: KubeObject },
  lapsed: LapsedLeases,
): string | undefined {
  const reporter = binding?.status?.reportedBy;
  return whyInOtherShard(reporter, cluster) ?? whyOutsideFilter(reporter, set) ?? whyLapsed(reporter, lapsed);
}

function whyInOtherShard(reporter: Reporter | undefined, cluster: KubeObject | undefined): string | undefined {
  if (!reporter || !cluster || isInShard(reporter, cluster)) return undefined;
  const shard = cluster.metadata.labels?.[Label.shard];
  const successor = shard ? `the shard ${shard}` : 'the main controller';
  return `Nobody keeps this status up, since ${successor} has not taken the Cluster over. See that it runs, or correct the label ${Label.shard}`;
}

function whyOutsideFilter(reporter: Reporter | undefined, set: KubeObject | undefined): string | undefined {
  if (!reporter || passesWatchFilter(reporter, set)) return undefined;
  return `Nobody keeps this status up, since the set has left the watch filter ${reporter.watchFilter} and no controller has taken it over. Correct its label ${Label.watchFilter}`;
}

function whyLapsed(reporter: Reporter | undefined, lapsed: LapsedLeases): string | undefined {
  const lease = reporter?.lease;
  return lease !== undefined && lapsed.has(lease) ? describeLapsedLease(lease) : undefined;
}
