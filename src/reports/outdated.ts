// Finds the add-ons and charts of which a catalog or a repository has newer versions.
import PQueue from 'p-queue';
import semver from 'semver';
import { isExactVersion, isPackaged, type ChartRef } from '../api/chart.js';
import { versionsOfControlPlane } from '../api/kubernetes-versions.js';
import { keyOf, nameOf } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { sameEntry, type ResourceRef, type ResourceSet } from '../api/set.js';
import {
  chooseVariant,
  layerMirrors,
  listVariants,
  matchingLayers,
  wantedBy,
  type EntryVariant,
} from '../api/variants.js';
import type { ChartAsker } from '../charts/fetch/locations.js';
import { isVersionFor } from '../sources/remote/ranges.js';
import { ChartVersions } from '../charts/fetch/versions.js';
import type { FleetIndex } from '../fleet/fleet-index.js';
import { hasCode } from '../kube/errors.js';
import { valueAt } from '../lib/json.js';
import { messageOf } from '../lib/text.js';
import { UNTRACKED } from '../runtime/dependencies.js';
import { KeyedQueue } from '../runtime/keyed-queue.js';
import { Programs } from '../runtime/program.js';
import { versionsOfEntry } from '../sources/catalog/extra-versions.js';
import {
  describeMinorBehind,
  isMinorBehind,
  reachableVersions,
  type OfferedVersion,
} from '../sources/catalog/versions.js';
import type { LocalCatalogs } from '../workspace/local-catalogs.js';
import type { Workspace } from '../workspace/workspace.js';

/**
 * One Addon or HelmChart entry at one version. An entry whose clusters run several versions has one of these for each.
 */
export interface EntryVersions {
  namespace: string;
  set: string;
  kind: string;
  name: string;
  /** The chart's repository, or the AddonCatalog. Absent for a built-in add-on. */
  source?: string;
  /** The entry's version or range. */
  wanted: string;
  /** The layers that ask for `wanted`. Absent if it is the entry's own. */
  layers?: string[];
  /** What the clusters run. If none reports a version, what the entry resolves to. */
  current?: string;
  clusters: string[];
  /** The highest version that `wanted` admits, if that is newer than `current`. Getting it needs no edit of the set. */
  inRange?: string;
  /** The highest version of all, if that is newer and `wanted` does not admit it. */
  beyondRange?: string;
  /** A still higher version of an add-on, which supports none of the Kubernetes versions that `current` supports. */
  otherKubernetes?: { version: string; kubernetes: string };
  /** Set if the repository of an add-on's chart has a newer version than any in the catalog. */
  newerChart?: { repository: string; name: string; inCatalog: string; version: string };
  /** Set if some clusters run `current` though it is for the minor version of Kubernetes before theirs. */
  minorBehind?: { clusters: string[]; message: string };
  /** Whether there is `inRange`, `beyondRange` or `newerChart`. */
  outdated: boolean;
  /** Why the answer is missing or incomplete. */
  problem?: { reason: string; message: string };
}

type Asker = Omit<ChartAsker, 'track'>;

type NewerVersions = Pick<EntryVersions, 'inRange' | 'beyondRange' | 'otherKubernetes'>;

/** What a catalog or a repository has for an entry. */
interface VersionListing extends Pick<EntryVersions, 'newerChart'> {
  offers: OfferedVersion[];
  /** The versions that the entry resolves to, which are those that clusters would get. */
  resolved: string[];
  problem?: Problem;
}

const PARALLEL_LISTINGS = 8;

/**
 * The newer versions of each add-on and chart in the sets. Each call asks the repositories again. Nothing is written.
 */
export async function findOutdated(
  workspace: Workspace,
  sets: readonly ResourceSet[] = workspace.fleet.sets.all(),
  onProgress?: (done: number, total: number, soFar: EntryVersions[]) => void,
): Promise<EntryVersions[]> {
  const { settings, parts } = workspace;
  const programs = new Programs(settings.env, settings.limits, settings.signal);
  const charts = new ChartVersions({ ...settings, programs, objects: parts.objects });
  const checkEntry = async (set: ResourceSet, variant: EntryVariant): Promise<EntryVersions[]> => {
    const { entry } = variant;
    const asker = { namespace: set.metadata.namespace, mirrors: layerMirrors(set.spec) };
    const listing = isPackaged(entry.chart)
      ? listChartVersions(charts, entry.chart, asker)
      : listAddonVersions(workspace.catalogs, charts, entry, asker);
    const listed = await listing.catch(listingIfForbidden);
    const rows = compareWithListing(workspace.fleet, set, variant, listed);
    for (const row of rows) row.minorBehind = await findMinorBehind(workspace, set, row, listed.offers);
    return rows;
  };
  const sortedSets = sets.toSorted((a, b) => keyOf(a.metadata).localeCompare(keyOf(b.metadata)));
  const checks = sortedSets.flatMap((set) => {
    const versioned = listVariants(set.spec).filter(({ entry }) => entry.kind === 'Addon' || isPackaged(entry.chart));
    return versioned.map((variant) => ({ set, variant }));
  });
  // A repository has one slot at most, so one that hangs does not hold up the others.
  const byRepository = new KeyedQueue();
  const slots = new PQueue({ concurrency: PARALLEL_LISTINGS });
  const finished: EntryVersions[][] = [];
  const results = checks.map(async ({ set, variant }) => {
    const { chart, name } = variant.entry;
    const rows = await byRepository.add(chart?.repository ?? name, () => slots.add(() => checkEntry(set, variant)));
    finished.push(rows);
    onProgress?.(finished.length, checks.length, finished.flat());
    return rows;
  });
  return (await Promise.all(results)).flat();
}

/**
 * The offers that are newer than `current`. A pre-release counts only if the range admits it, or if `current` is one.
 */
export function findNewerVersions(offers: readonly OfferedVersion[], wanted: string, current: string): NewerVersions {
  const currentVersion = parseVersion(current);
  const { kubernetes = '*' } = offers.find(({ version }) => version === current) ?? {};
  const isInRange = ({ version }: OfferedVersion): boolean => isVersionFor(version, wanted);
  const isNewer = ({ version }: OfferedVersion): boolean =>
    currentVersion !== null && parseVersion(version)?.compare(currentVersion) === 1;
  const isEligible = (offer: OfferedVersion): boolean =>
    !isPrerelease(offer.version) || isPrerelease(current) || isInRange(offer);

  const newer = newestFirst(offers).filter(isNewer).filter(isEligible);
  const compatible = newer.filter((offer) => semver.intersects(offer.kubernetes ?? '*', kubernetes));
  const highest = newer[0];
  const highestCompatible = compatible[0];
  return {
    inRange: compatible.find(isInRange)?.version,
    beyondRange: highestCompatible && !isInRange(highestCompatible) ? highestCompatible.version : undefined,
    otherKubernetes:
      highest?.kubernetes && highest !== highestCompatible
        ? { version: highest.version, kubernetes: highest.kubernetes }
        : undefined,
  };
}

/** One result for each version of the entry that is in use. */
function compareWithListing(
  fleet: FleetIndex,
  set: ResourceSet,
  variant: EntryVariant,
  listing: VersionListing,
): EntryVersions[] {
  const { entry } = variant;
  const { offers, resolved, newerChart, problem } = listing;
  const wanted = wantedBy(entry) ?? '';
  const running = clustersByVersion(fleet, set, variant);
  return currentVersions([...running.keys()], resolved, wanted)
    .toSorted((a = '', b = '') => a.localeCompare(b, 'en', { numeric: true }))
    .map((current) => {
      const newer = current ? findNewerVersions(offers, wanted, current) : {};
      return {
        namespace: set.metadata.namespace,
        set: set.metadata.name,
        kind: entry.kind,
        name: entry.name,
        source: entry.chart?.repository ?? entry.catalog,
        wanted,
        layers: variant.variant ? variant.layers : undefined,
        current,
        clusters: running.get(current ?? '')?.sort() ?? [],
        ...newer,
        newerChart,
        outdated: Boolean(newer.inRange ?? newer.beyondRange ?? newerChart),
        problem: problem && { reason: problem.reason, message: problem.message },
      };
    });
}

/** The row's clusters that are one minor version of Kubernetes past what their version of the add-on is for. */
async function findMinorBehind(
  { fleet, parts }: Workspace,
  set: ResourceSet,
  { current, clusters }: EntryVersions,
  offers: readonly OfferedVersion[],
): Promise<EntryVersions['minorBehind']> {
  const offer = offers.find(({ version }) => version === current);
  if (!offer?.allowNextMinor) return undefined;
  const names = new Set(clusters);
  const members = fleet.membersOf(nameOf(set)).filter(({ clusterName }) => names.has(clusterName));
  const reads = members.map(({ cluster, clusterName }) => async () => {
    const controlPlane = cluster && (await parts.providers.read(cluster, 'controlPlane', UNTRACKED));
    const running = versionsOfControlPlane(valueAt(controlPlane, 'object')).running ?? cluster?.spec?.topology?.version;
    return { clusterName, running: running ?? '' };
  });
  const versions = await new PQueue({ concurrency: PARALLEL_LISTINGS }).addAll(reads);
  const ahead = versions.filter(({ running }) => isMinorBehind(offer, running));
  if (!ahead[0]) return undefined;
  const message = describeMinorBehind(offer, ahead[0].running);
  return { clusters: ahead.map(({ clusterName }) => clusterName).sort(), message };
}

/** The names of the clusters that report each version, among those that are to get this variant of the entry. */
function clustersByVersion(
  fleet: FleetIndex,
  set: ResourceSet,
  { entry, variant }: EntryVariant,
): Map<string, string[]> {
  const clusters = new Map<string, string[]>();
  const written = set.spec.resources.find((resource) => sameEntry(resource, entry)) ?? entry;
  for (const { clusterName, labels, binding } of fleet.membersOf(nameOf(set))) {
    if (chooseVariant(written, matchingLayers(set.spec, labels)).variant !== variant) continue;
    const version = binding?.status?.resources?.find((resource) => sameEntry(resource, entry))?.version;
    if (version) clusters.set(version, [...(clusters.get(version) ?? []), clusterName]);
  }
  return clusters;
}

/** The versions to compare the offers with. The list is never empty: an unknown version is `undefined`. */
function currentVersions(running: string[], resolved: string[], wanted: string): (string | undefined)[] {
  if (running.length > 0) return running;
  if (resolved.length > 0) return resolved;
  return [isExactVersion(wanted) ? wanted : undefined];
}

/** A user who may not read one entry's Secret still gets an answer for the others. */
function listingIfForbidden(error: unknown): VersionListing {
  if (!hasCode(error, 403)) throw error;
  return { offers: [], resolved: [], problem: newProblem('SourceUnreadable', messageOf(error)) };
}

async function listChartVersions(charts: ChartVersions, ref: ChartRef, asker: Asker): Promise<VersionListing> {
  const versions = await charts.list(ref, asker);
  if (isProblem(versions)) return { offers: [], resolved: [], problem: versions };
  const offers = newestFirst(versions.map((version) => ({ version })));
  const resolved = versions.includes(ref.version)
    ? ref.version
    : offers.find(({ version }) => isVersionFor(version, ref.version))?.version;
  if (resolved) return { offers, resolved: [resolved] };
  const message = `${ref.name} has no version for "${ref.version}". Its highest is ${offers[0]?.version ?? 'none'}`;
  return { offers, resolved: [], problem: newProblem('NoMatchingVersion', message) };
}

async function listAddonVersions(
  catalogs: LocalCatalogs,
  charts: ChartVersions,
  entry: ResourceRef,
  asker: Asker,
): Promise<VersionListing> {
  const catalog = await catalogs.read(asker.namespace, entry);
  if (isProblem(catalog)) return { offers: [], resolved: [], problem: catalog };
  const listed = catalog.get(entry.name) ?? [];
  const inRange = versionsOfEntry(catalog, entry);
  if (isProblem(inRange)) return { offers: newestFirst(listed), resolved: [], problem: inRange };
  const others = listed.filter(({ version }) => !inRange.some((offer) => offer.version === version));
  const offers = newestFirst([...inRange, ...others]);
  const listing = { offers, resolved: reachableVersions(inRange).map(({ version }) => version) };
  const ref = offers[0]?.chart?.ref;
  if (!ref) return listing;
  const upstream = await listChartVersions(charts, ref, asker);
  const { beyondRange: version } = findNewerVersions(upstream.offers, ref.version, ref.version);
  const { repository, name, version: inCatalog } = ref;
  return {
    ...listing,
    problem: upstream.problem,
    newerChart: version ? { repository, name, inCatalog, version } : undefined,
  };
}

/** Sorts the offers, and leaves out those that are not versions, such as the tag `latest` or the tag of a signature. */
function newestFirst<T extends OfferedVersion>(offers: readonly T[]): T[] {
  const versions: { offer: T; parsed: semver.SemVer }[] = [];
  for (const offer of offers) {
    const parsed = parseVersion(offer.version);
    if (parsed) versions.push({ offer, parsed });
  }
  return versions.sort((a, b) => b.parsed.compare(a.parsed)).map(({ offer }) => offer);
}

/** As for Helm, a version may have a `v` and may lack its patch number. */
function parseVersion(version: string): semver.SemVer | null {
  return semver.parse(/^v?\d+\.\d+$/.test(version) ? `${version}.0` : version, { loose: true });
}

function isPrerelease(version: string): boolean {
  return (parseVersion(version)?.prerelease.length ?? 0) > 0;
}
