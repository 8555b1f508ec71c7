import { CATALOG_KIND } from '../../api/names.js';
import { isProblem } from '../../api/reasons.js';
import { digestOf } from '../../lib/json.js';
import type { SourceKind } from '../source-kind.js';
import { versionsInRange } from './built-in.js';
import { Catalogs } from './catalogs.js';

export interface AddonReaders {
  catalogs: Pick<Catalogs, 'read'> & Partial<Pick<Catalogs, 'commitOf' | 'fetchedAt'>>;
}

/** An add-on from a catalog, in every version of the entry's range. A version's chart is fetched when it is needed. */
export const addonKind: SourceKind<AddonReaders> = {
  sourceRef: ({ catalog }) => (catalog === undefined ? undefined : { kind: CATALOG_KIND.kind, name: catalog }),
  async fetch(entry, { metadata }, { catalogs }, track) {
    const { name, version = '', hooks } = entry;
    // Read first: a commit that arrives meanwhile then only looks older than it is.
    const fetchedAt = await catalogs.fetchedAt?.(metadata.namespace, entry);
    const catalog = await catalogs.read(metadata.namespace, entry, track);
    if (isProblem(catalog)) return { ...catalog, origin: { ...catalog.origin, source: addonKind.sourceRef(entry) } };
    const versions = versionsInRange(catalog, name, version);
    if (isProblem(versions)) return versions;
    return {
      versions: versions.map((one) => (hooks && one.chart ? { ...one, chart: { ...one.chart, hooks } } : one)),
      copy: entry.catalog === undefined ? undefined : { asked: digestOf([entry.catalog, version, hooks]), fetchedAt },
    };
  },
  commitOf: async ({ catalog: name }, { metadata: { namespace } }, { catalogs }, track) =>
    name && catalogs.commitOf?.({ namespace, name }, track),
};
