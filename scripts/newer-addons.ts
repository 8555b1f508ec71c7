// Finds the versions that the makers of a catalog's add-ons have published since. A chart's are those in its repository.
// Those of an add-on made of templates are the tags that all of its images have, so a release with no image is not listed.
import semver from 'semver';
import type { ChartRef } from '../src/api/chart.js';
import { isProblem, type Problem } from '../src/api/reasons.js';
import type { ChartVersions } from '../src/charts/fetch/versions.js';
import type { AddonVersion, Catalog } from '../src/manifests/job.js';
import { newestFirst } from '../src/sources/catalog/versions.js';

export type AddonCheck = { addon: string } & (
  | { state: 'checked'; /** Versions of the chart, if the add-on has one. */ newer: string[]; isChart: boolean }
  | { state: 'failed'; message: string }
);

const VERSIONED_IMAGE = /image: *(\S+)\/([^\s/]+):v?\{\{addon\.version\}\}/g;

export function findNewerAddons(catalog: Catalog, lister: Pick<ChartVersions, 'list'>): Promise<AddonCheck[]> {
  return Promise.all([...catalog].map(([addon, versions]) => checkAddon(addon, versions, lister)));
}

async function checkAddon(
  addon: string,
  versions: AddonVersion[],
  lister: Pick<ChartVersions, 'list'>,
): Promise<AddonCheck> {
  const newest = newestFirst(versions)[0] as AddonVersion;
  const places = newest.chart ? [newest.chart.ref] : findImages(newest);
  if (places.length === 0) return { addon, state: 'failed', message: 'it has no chart, and no image with its version' };

  const listings: (string[] | Problem)[] = await Promise.all(
    places.map((place) => lister.list(place, { namespace: '' })),
  );
  const problem = listings.find((listing) => isProblem(listing));
  if (problem) return { addon, state: 'failed', message: problem.message };
  const [first = [], ...others] = (listings as string[][]).map(releasesIn);
  const published = first.filter((version) => others.every((listing) => listing.includes(version)));
  const pinned = releasesIn(versions.map(({ version, chart }) => chart?.ref.version ?? version));
  const isForEachMinor = newest.kubernetes !== undefined;
  return {
    addon,
    state: 'checked',
    newer: pickNewer(published, pinned, isForEachMinor),
    isChart: Boolean(newest.chart),
  };
}

/** A registry lists an image's tags as it lists a chart's. */
function findImages({ files, version }: AddonVersion): ChartRef[] {
  const matches = files.flatMap(({ text }) => [...text.matchAll(VERSIONED_IMAGE)]);
  return matches.map(([, folder = '', name = '']) => ({ repository: `oci://${folder}`, name, version }));
}

/** Leaves out pre-releases, and tags such as `v1.2.3-arm64`. */
function releasesIn(tags: readonly string[]): string[] {
  return tags.map((tag) => tag.replace(/^v/, '')).filter((tag) => /^\d+\.\d+\.\d+$/.test(tag) && semver.valid(tag));
}

/**
 * The last patch of each minor version that is past the catalog's. Where the versions are for different versions of
 * Kubernetes, the older minor versions in the catalog get their patches too.
 */
function pickNewer(published: string[], pinned: string[], isForEachMinor: boolean): string[] {
  const [highest = '0.0.0'] = semver.rsort([...pinned]);
  const minorOf = (version: string): string => `${semver.major(version)}.${semver.minor(version)}.x`;
  const isWanted = (version: string): boolean => {
    const ofSameMinor = isForEachMinor ? semver.maxSatisfying(pinned, minorOf(version)) : null;
    return semver.gt(version, ofSameMinor ?? highest);
  };
  const isLastPatch = (version: string): boolean => semver.maxSatisfying(published, minorOf(version)) === version;
  return semver.sort([...new Set(published)].filter(isWanted).filter(isLastPatch));
}
