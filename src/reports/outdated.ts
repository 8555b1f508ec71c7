import PQueue from 'p-queue';
import semver from 'semver';
import { isExactVersion, type ChartRef } from '../api/chart.js';
import { keyOf, nameOf } from '../api/object.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { entriesOf, sameEntry, type ResourceRef, type ResourceSet } from '../api/set.js';
import { isVersionFor } from '../charts/fetch/repository.js';
import { ChartVersions } from '../charts/fetch/versions.js';
import { hasCode } from '../kube/errors.js';
import { messageOf } from '../lib/text.js';
import type { AddonVersion } from '../manifests/job.js';
import { Programs } from '../runtime/program.js';
import { versionsInRange } from '../sources/catalog/built-in.js';
import { reachableVersions } from '../sources/catalog/format.js';
import type { Workspace } from '../workspace/workspace.js';

/** One Addon or HelmChart entry at one version. An entry whose clusters run several versions has one of these for each. */
export interface EntryVersions {
  namespace: string;
  set: string;
  kind: string;
  name: string;
  /** The chart's repository, or the AddonCatalog. Absent for a built-in add-on. */
  source?: string;
  /** The entry's version or range. */
  wanted: string;
  /** What the clusters run. If none reports a version, what the entry resolves to. */
  current?: string;
  clusters: string[];
  /** The highest version that `wanted` admits, if that is newer than `current`. It needs no edit of the set. */
  inRange?: string;
  /** The highest version of all, if that is newer and `wanted` does not admit it. */
  beyondRange?: string;
  /** A still higher version of an add-on, for none of the Kubernetes versions that `current` is for. */
  otherKubernetes?: { version: string; kubernetes: string };
  /** The repository of an add-on's chart has a newer version than any in the catalog. */
  newerChart?: { repository: string; name: string; inCatalog: string; version: string };
  /** Whether there is `inRange`, `beyondRange` or `newerChart`. */
  outdated: boolean;
  /** Why the answer is missing or incomplete. */
  problem?: { reason: string; message: string };
}

type Offer = Pick<AddonVersion, 'version' | 'kubernetes'>;
type Newer = Pick<EntryVersions, 'inRange' | 'beyondRange' | 'otherKubernetes'>;

/** What a catalog or a repository has for an entry. */
interface Listing extends Pick<EntryVersions, 'newerChart'> {
  offers: Offer[];
  /** What clusters would get of the entry. */
  resolved: string[];
  problem?: Problem;
}

const PARALLEL_LISTINGS = 8;

/** The newer versions of each add-on and chart in the sets. Each call asks the repositories again. It writes nothing. */
export async function findOutdated(
  workspace: Workspace,
  sets: readonly ResourceSet[] = workspace.fleet.sets.all(),
): Promise<EntryVersions[]> {
  const { settings, parts } = workspace;
  const programs = new Programs(settings.env, settings.limits, settings.signal);
  const charts = new ChartVersions({ ...settings, programs, objects: parts.objects });
  const work = sets
    .toSorted((a, b) => keyOf(a.metadata).localeCompare(keyOf(b.metadata)))
    .flatMap((set) =>
      entriesOf(set.spec)
        .filter(({ kind }) => kind === 'Addon' || kind === 'HelmChart')
        .map((entry) => async (): Promise<EntryVersions[]> => {
          const { namespace } = set.metadata;
          const listing = entry.chart
            ? chartListing(charts, entry.chart, namespace)
            : addonListing(workspace, charts, entry, namespace);
          return rowsOf(workspace, set, entry, await listing.catch(forbidden));
        }),
    );
  return (await new PQueue({ concurrency: PARALLEL_LISTINGS }).addAll(work)).flat();
}

/** A pre-release counts only if the range admits it, or if `current` is one. */
export function newerVersions(offers: readonly Offer[], wanted: string, current: string): Newer {
  const now = parse(current);
  const { kubernetes = '*' } = offers.find(({ version }) => version === current) ?? {};
  const admits = ({ version }: Offer): boolean => isVersionFor(version, wanted);
  const newer = newestFirst(offers).filter((offer) => {
    const version = parse(offer.version);
    return (
      now && version?.compare(now) === 1 && (!isPrerelease(offer.version) || isPrerelease(current) || admits(offer))
    );
  });
  const fitting = newer.filter((offer) => semver.intersects(offer.kubernetes ?? '*', kubernetes));
  const [[highest], [best]] = [newer, fitting];
  return {
    inRange: fitting.find(admits)?.version,
    beyondRange: best && !admits(best) ? best.version : undefined,
    otherKubernetes:
      highest?.kubernetes && highest !== best
        ? { version: highest.version, kubernetes: highest.kubernetes }
        : undefined,
  };
}

function rowsOf({ fleet }: Workspace, set: ResourceSet, entry: ResourceRef, listing: Listing): EntryVersions[] {
  const { offers, resolved, newerChart, problem } = listing;
  const wanted = entry.chart?.version ?? entry.version ?? '';
  const running = new Map<string, string[]>();
  for (const { clusterName, binding } of fleet.membersOf(nameOf(set))) {
    const version = binding?.status?.resources?.find((one) => sameEntry(one, entry))?.version;
    if (version) running.set(version, [...(running.get(version) ?? []), clusterName]);
  }
  const known = running.size > 0 ? [...running.keys()] : resolved;
  const versions = known.length > 0 ? known : [isExactVersion(wanted) ? wanted : undefined];
  return versions
    .toSorted((a = '', b = '') => a.localeCompare(b, 'en', { numeric: true }))
    .map((current) => {
      const newer = current ? newerVersions(offers, wanted, current) : {};
      return {
        namespace: set.metadata.namespace,
        set: set.metadata.name,
        kind: entry.kind,
        name: entry.name,
        source: entry.chart?.repository ?? entry.catalog,
        wanted,
        current,
        clusters: running.get(current ?? '')?.sort() ?? [],
        ...newer,
        newerChart,
        outdated: Boolean(newer.inRange ?? newer.beyondRange ?? newerChart),
        problem: problem && { reason: problem.reason, message: problem.message },
      };
    });
}

/** A user who may not read one entry's Secret still gets an answer for the others. */
function forbidden(error: unknown): Listing {
  if (!hasCode(error, 403)) throw error;
  return { offers: [], resolved: [], problem: newProblem('SourceUnreadable', messageOf(error)) };
}

async function chartListing(charts: ChartVersions, ref: ChartRef, namespace: string): Promise<Listing> {
  const versions = await charts.list(ref, namespace);
  if (isProblem(versions)) return { offers: [], resolved: [], problem: versions };
  const offers = newestFirst(versions.map((version) => ({ version })));
  const resolved = versions.includes(ref.version)
    ? ref.version
    : offers.find(({ version }) => isVersionFor(version, ref.version))?.version;
  if (resolved) return { offers, resolved: [resolved] };
  const message = `${ref.name} has no version for "${ref.version}". Its highest is ${offers[0]?.version ?? 'none'}`;
  return { offers, resolved: [], problem: newProblem('NoMatchingVersion', message) };
}

async function addonListing(
  { catalogs }: Workspace,
  charts: ChartVersions,
  entry: ResourceRef,
  namespace: string,
): Promise<Listing> {
  const catalog = await catalogs.read(namespace, entry);
  if (isProblem(catalog)) return { offers: [], resolved: [], problem: catalog };
  const offers = newestFirst(catalog.get(entry.name) ?? []);
  const inRange = versionsInRange(catalog, entry.name, entry.version ?? '');
  if (isProblem(inRange)) return { offers, resolved: [], problem: inRange };
  const listing = { offers, resolved: reachableVersions(inRange).map(({ version }) => version) };
  const ref = offers[0]?.chart?.ref;
  if (!ref) return listing;
  const upstream = await chartListing(charts, ref, namespace);
  const { beyondRange: version } = newerVersions(upstream.offers, ref.version, ref.version);
  const { repository, name, version: inCatalog } = ref;
  return {
    ...listing,
    problem: upstream.problem,
    newerChart: version ? { repository, name, inCatalog, version } : undefined,
  };
}

/** Leaves out what is no version, such as the tag `latest` or a signature's. */
function newestFirst<T extends Offer>(offers: readonly T[]): T[] {
  return offers
    .flatMap((offer) => {
      const parsed = parse(offer.version);
      return parsed ? { offer, parsed } : [];
    })
    .sort((a, b) => b.parsed.compare(a.parsed))
    .map(({ offer }) => offer);
}

/** As for Helm, a version may have a `v` and may lack its patch number. */
function parse(version: string): semver.SemVer | null {
  return semver.parse(/^v?\d+\.\d+$/.test(version) ? `${version}.0` : version, { loose: true });
}

function isPrerelease(version: string): boolean {
  return (parse(version)?.prerelease.length ?? 0) > 0;
}
