import { pickChartOptions, type ChartOptions } from '../../api/chart.js';
import { CATALOG_KIND } from '../../api/names.js';
import { isProblem, type Problem } from '../../api/reasons.js';
import { describeEntry, type ResourceRef } from '../../api/set.js';
import { digestOf } from '../../lib/json.js';
import type { AddonArtifact, AddonVersion, Catalog } from '../../manifests/job.js';
import type { SourceKind } from '../source-kind.js';
import type { Catalogs } from './catalogs.js';
import { versionsOfEntry } from './extra-versions.js';
import { valuesTemplateFile } from './format.js';

export interface AddonReaders {
  catalogs: Pick<Catalogs, 'read'> & Partial<Pick<Catalogs, 'commitOf' | 'fetchedAt'>>;
}

/** An entry gives the same objects for as long as its catalog is the same, so that its revision is not hashed again. */
const artifacts = new WeakMap<ResourceRef, { catalog: Catalog; artifact: AddonArtifact }>();

/** An add-on from a catalog, in every version of the entry's range. A version's chart is fetched when it is needed. */
export const addonKind: SourceKind<AddonReaders> = {
  sourceRef: ({ catalog }) => (catalog === undefined ? undefined : { kind: CATALOG_KIND.kind, name: catalog }),
  async fetch(entry, { metadata }, { catalogs }, track) {
    const options = pickChartOptions(entry);
    // The time is read before the catalog, so that a commit which arrives in between only looks older than it is.
    const fetchedAt = await catalogs.fetchedAt?.(metadata.namespace, entry);
    const catalog = await catalogs.read(metadata.namespace, entry, track);
    if (isProblem(catalog)) return { ...catalog, origin: { ...catalog.origin, source: addonKind.sourceRef(entry) } };
    const artifact = readArtifact(catalog, entry);
    if (isProblem(artifact)) return artifact;
    return {
      ...artifact,
      copy: entry.catalog === undefined ? undefined : { asked: digestOfAsked(entry, options), fetchedAt },
    };
  },
  commitOf: async ({ catalog: name }, { metadata: { namespace } }, { catalogs }, track) =>
    name && catalogs.commitOf?.({ namespace, name }, track),
};

function readArtifact(catalog: Catalog, entry: ResourceRef): AddonArtifact | Problem {
  const known = artifacts.get(entry);
  if (known?.catalog === catalog) return known.artifact;
  const versions = versionsOfEntry(catalog, entry);
  if (isProblem(versions)) return versions;
  const id = { kind: entry.kind, name: entry.name };
  const artifact = {
    versions: versions.map((addon) => withChartOptions(addon, pickChartOptions(entry))),
    valuesTemplate: valuesTemplateFile(id, entry.valuesTemplate, describeEntry(id)),
  };
  artifacts.set(entry, { catalog, artifact });
  return artifact;
}

/** The entry's options override those of the add-on's chart. */
function withChartOptions(addon: AddonVersion, options: ChartOptions): AddonVersion {
  return addon.chart ? { ...addon, chart: { ...addon.chart, ...options } } : addon;
}

/** The digest is stored, and has a place for `hooks` even if that is not set. */
function digestOfAsked(
  { catalog, version = '', extraVersions = [] }: ResourceRef,
  { hooks, ...others }: ChartOptions,
): string {
  return digestOf([catalog, version, hooks, ...Object.entries(others), ...extraVersions]);
}
