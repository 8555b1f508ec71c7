// A set's `status.refetchAfter` tells the controllers that keep copies of its sources to ask those again.
import type { AddonCatalog } from '../../api/catalog.js';
import { entriesOf, type ResourceSet } from '../../api/set.js';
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
export function catalogsOf({ spec }: ResourceSet): string[] {
  const sources = entriesOf(spec).map((entry) => SOURCE_KINDS[entry.kind].sourceRef(entry));
  return sources.flatMap((source) => (source?.kind === 'AddonCatalog' ? source.name : []));
}

/** The latest `refetchAfter` among the sets that read the catalog. */
export function refetchAfterFor({ metadata }: AddonCatalog, sets: readonly ResourceSet[]): number | undefined {
  const asking = sets.filter((set) => set.status?.refetchAfter && set.metadata.namespace === metadata.namespace);
  const readers = asking.filter((set) => catalogsOf(set).includes(metadata.name));
  return latest(readers.map(({ status }) => status?.refetchAfter));
}

export function latest(times: readonly (number | undefined)[]): number | undefined {
  const given = times.filter((time) => time !== undefined);
  return given.length > 0 ? given.reduce((a, b) => Math.max(a, b)) : undefined;
}
