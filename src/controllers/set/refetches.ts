// A set's `status.refetchAfter` tells the controllers that store copies of its sources to fetch those again.
import type { AddonCatalog } from '../../api/catalog.js';
import { isLive } from '../../api/object.js';
import { entriesOf, type ResourceSet } from '../../api/set.js';
import { whyPaused } from '../../fleet/pauses.js';
import { passesWatchFilter, type ShardFilter } from '../../fleet/shard-filter.js';
import { onlyStatusChanged, type StoreEvent } from '../../kube/store.js';
import { SOURCE_KINDS } from '../../revisions/source-kinds.js';

/** Whether the change to a set may need something to be fetched. */
export function concernsSources(change: StoreEvent<ResourceSet>): boolean {
  return !onlyStatusChanged(change) || asksForRefetch(change);
}

export function asksForRefetch({ before, after }: StoreEvent<ResourceSet>): boolean {
  const asked = after?.status?.refetchAfter;
  return asked !== undefined && asked !== before?.status?.refetchAfter;
}

/** The names of the AddonCatalogs that the set reads. */
export function catalogsReadBy({ spec }: ResourceSet): string[] {
  const sources = entriesOf(spec).map((entry) => SOURCE_KINDS[entry.kind].sourceRef(entry));
  return [...sources, ...(spec.valueFiles ?? []).map(({ sourceRef }) => sourceRef)]
    .filter((source) => source !== undefined)
    .filter(({ kind }) => kind === 'AddonCatalog')
    .map(({ name }) => name);
}

/** The latest `refetchAfter` among the sets that read the catalog. */
export function refetchAfterFor({ metadata }: AddonCatalog, sets: readonly ResourceSet[]): number | undefined {
  const asking = sets.filter((set) => set.status?.refetchAfter && set.metadata.namespace === metadata.namespace);
  const readers = asking.filter((set) => catalogsReadBy(set).includes(metadata.name));
  return latestTime(readers.map(({ status }) => status?.refetchAfter));
}

export function latestTime(times: readonly (number | undefined)[]): number | undefined {
  const known = times.filter((time) => time !== undefined);
  return known.length > 0 ? known.reduce((a, b) => Math.max(a, b)) : undefined;
}

/** Whether this controller is to fetch the set's charts and folders now. */
export function shouldFetchSources(share: ShardFilter, set: ResourceSet): boolean {
  return isLive(set) && passesWatchFilter(share, set) && !whyPaused({ set });
}
