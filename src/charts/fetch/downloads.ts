import { isExactVersion, type ChartRef } from '../../api/chart.js';
import type { Mirror } from '../../api/layers.js';
import { keyOf, type NamespacedName } from '../../api/object.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../../lib/cache.js';
import { digestOf, sha256 } from '../../lib/json.js';
import { firstFew, shorten } from '../../lib/text.js';
import { hostOf } from '../../lib/urls.js';
import { InputError, inputProblem } from '../../manifests/errors.js';
import { hideValues } from '../../manifests/redact.js';
import type { Dependencies, Track } from '../../runtime/dependencies.js';
import { DOWNLOAD_RULES, FairSlots, type Requester } from '../../runtime/fair-slots.js';
import { ProxySettingError } from '../../runtime/proxy.js';
import {
  accessFor,
  exposesLogin,
  LOGIN_NEEDS_TLS,
  secretValuesIn,
  type FetchOptions,
  type RemoteAccess,
} from '../../sources/remote/access.js';
import { vetChart, type Chart } from './archive.js';
import { locateChart, type ChartLocation, type LocationSettings } from './locations.js';
import { RegistryChart } from './registry.js';
import { isRange, isVersionFor } from '../../sources/remote/ranges.js';
import { findInIndex, repositoryFile } from './repository.js';

export interface ChartsOptions extends FetchOptions, LocationSettings {
  dependencies: Dependencies;
}

const WORD_BYTES = 64;
const PARALLEL_DOWNLOADS = 8;
const MAX_CAUSE = 600;

/** However many clusters wait for a chart, a failed download is repeated, and a range resolved, only this often. */
const RECENT_MS = 5000;

/** The set that needs a chart. Its namespace is that of `secretRef`. */
export interface ChartUser extends Pick<Requester, 'priority'> {
  set: NamespacedName;
  /** The prefix of any message. */
  place: string;
  /** The mirrors of the set's layers. */
  mirrors?: readonly Mirror[];
  track: Track;
}

/** Downloads each chart once, and checks that it is what was asked for. */
export class Charts {
  private readonly charts = new LoadingCache<Chart>(IN_MEMORY_BOUND);
  private readonly attempts = new LoadingCache<Chart | Problem>(
    10_000,
    (attempt) => isProblem(attempt) && { ttl: RECENT_MS },
  );
  private readonly vetted = new WeakMap<Buffer, Promise<Chart>>();
  private readonly downloads = new FairSlots(PARALLEL_DOWNLOADS, DOWNLOAD_RULES);

  constructor(private readonly options: ChartsOptions) {}

  /** With `fresh`, the repository is asked even if the chart is in memory. */
  async get(ref: ChartRef, user: ChartUser, fresh = false): Promise<Chart | Problem> {
    const { set, place, mirrors, track } = user;
    const locations = await locateChart(this.options, ref, { namespace: set.namespace, mirrors, track });
    if (isProblem(locations)) return { ...locations, message: `${place}: ${locations.message}` };
    // A chart fetched with one namespace's credentials is never served to another namespace.
    const isPrivate = locations.some((location) => location.ref.secretRef ?? ref.secretRef);
    const key = `chart/${digestOf([ref.repository, locations.map((location) => location.ref), isPrivate && set.namespace])}`;
    const download = (): Promise<Chart | Problem> => this.downloadFromFirst(key, locations, user);
    const known = fresh ? undefined : this.charts.get(key);
    const result = known ?? (await this.attempts.fetch(`${key}/${digestOf(locations)}`, download));
    if (!isProblem(result)) return result;
    track(key);
    return { ...result, message: `${place}: ${result.message}` };
  }

  /** Checks a stored chart, which is trusted no more than a download. */
  restore(place: string, downloaded: Buffer): Promise<Chart | Problem> {
    return this.vet(downloaded).catch((error: unknown) => {
      const problem = inputProblem(error);
      return { ...problem, message: `${place}: ${problem.message}` };
    });
  }

  private vet(downloaded: Buffer): Promise<Chart> {
    const vetting = this.vetted.get(downloaded) ?? vetChart(downloaded, this.options.limits);
    this.vetted.set(downloaded, vetting);
    return vetting;
  }

  private async downloadFromFirst(key: string, locations: ChartLocation[], user: ChartUser): Promise<Chart | Problem> {
    const failures: string[] = [];
    for (const location of locations) {
      const chart = await this.download(location, user);
      if (isProblem(chart)) {
        failures.push(chart.message);
        continue;
      }
      const ttl = isExactVersion(location.ref.version) ? 0 : RECENT_MS;
      this.charts.set(key, chart, { size: bytesInMemory(chart), ttl });
      this.options.dependencies.changed(key);
      return chart;
    }
    return newProblem('FetchFailed', firstFew(failures));
  }

  private async download({ ref, access }: ChartLocation, { set, priority }: ChartUser): Promise<Chart | Problem> {
    const { repository } = ref;
    const job = { namespace: set.namespace, set: keyOf(set), priority, repository, host: hostOf(repository) };
    try {
      if (!isRange(ref.version) && !isExactVersion(ref.version))
        throw new InputError('that is not a version or a range');
      const chart = await this.vet(await this.downloads.run(job, () => this.pull(ref, access)));
      // In a registry, a chart may have any path.
      const hasName = chart.name === ref.name || repository.startsWith('oci://');
      if (!hasName || !isVersionFor(chart.version, ref.version))
        throw new InputError(`it sent the chart ${shorten(`${chart.name} ${chart.version}`, 100)} instead`);
      return chart;
    } catch (error) {
      if (!(error instanceof InputError || error instanceof ProxySettingError)) throw error;
      const cause = shorten(hideValues(error.message, secretValuesIn(access)), MAX_CAUSE);
      return newProblem('FetchFailed', `${ref.name} ${ref.version} cannot be fetched from ${repository}: ${cause}`);
    }
  }

  private async pull(ref: ChartRef, access: RemoteAccess): Promise<Buffer> {
    const { options } = this;
    const { repository, name } = ref;
    if (repository.startsWith('oci://'))
      return new RegistryChart(`${repository}/${name}`, ref, access, options).pull(ref.version);
    if (exposesLogin(repository, access, ref.plainHTTP)) throw new InputError(LOGIN_NEEDS_TLS);
    const index = await repositoryFile(repository, 'index.yaml', access, options);
    const { url, version, digest } = findInIndex(String(index), ref);
    // Some indexes, such as Bitnami's, point into a registry.
    const [, reference] = /^(oci:\/\/[\w.:[\]-]+\/[\w./-]+)(:[\w.+-]+)?$/.exec(url) ?? [];
    if (reference)
      return new RegistryChart(reference, ref, accessFor(reference, repository, access), options).pull(version);
    const archive = await repositoryFile(repository, url, access, options);
    if (digest && digest !== sha256(archive))
      throw new InputError(`the archive has the digest ${sha256(archive)}, and its index says ${digest}`);
    return archive;
  }
}

function bytesInMemory({ downloaded, base, templates, traits }: Chart): number {
  const templateBytes = [...templates.values()].reduce((sum, text) => sum + text.length, 0);
  return downloaded.length + base.length + templateBytes + traits.words.size * WORD_BYTES;
}
