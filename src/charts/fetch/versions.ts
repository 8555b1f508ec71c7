import type { ChartRef } from '../../api/chart.js';
import { isProblem, newProblem, type Problem } from '../../api/reasons.js';
import { digestOf } from '../../lib/json.js';
import { firstFew, shorten } from '../../lib/text.js';
import { InputError } from '../../manifests/errors.js';
import { hideValues } from '../../manifests/redact.js';
import { UNTRACKED } from '../../runtime/dependencies.js';
import { ProxySettingError } from '../../runtime/proxy.js';
import { exposesLogin, LOGIN_NEEDS_TLS, secretValuesIn, type RemoteAccess } from '../../sources/remote/access.js';
import type { ChartsOptions } from './downloads.js';
import { locateChart, type ChartAsker } from './locations.js';
import { RegistryChart } from './registry.js';
import { repositoryFile, versionsInIndex } from './repository.js';

const MAX_CAUSE = 600;

/** Lists the versions that repositories have. No chart is downloaded, and each answer is cached for good. */
export class ChartVersions {
  private readonly indexes = new Map<string, Promise<string>>();
  private readonly tags = new Map<string, Promise<string[]>>();

  constructor(private readonly options: Omit<ChartsOptions, 'dependencies'>) {}

  /** The versions at the first place that answers, as a download would find them. */
  async list(ref: ChartRef, asker: Omit<ChartAsker, 'track'>): Promise<string[] | Problem> {
    const locations = await locateChart(this.options, ref, { ...asker, track: UNTRACKED });
    if (isProblem(locations)) return locations;
    const failures: string[] = [];
    for (const { ref: located, access } of locations) {
      try {
        return await this.read(located, access);
      } catch (error) {
        if (!(error instanceof InputError || error instanceof ProxySettingError)) throw error;
        const cause = shorten(hideValues(error.message, secretValuesIn(access)), MAX_CAUSE);
        failures.push(`${ref.name} cannot be listed at ${located.repository}: ${cause}`);
      }
    }
    return newProblem('FetchFailed', firstFew(failures));
  }

  private async read(ref: ChartRef, access: RemoteAccess): Promise<string[]> {
    const { repository, name, plainHTTP } = ref;
    if (repository.startsWith('oci://'))
      return cached(this.tags, digestOf([repository, name, plainHTTP, access]), () =>
        new RegistryChart(`${repository}/${name}`, ref, access, this.options).versions(),
      );
    if (exposesLogin(repository, access, plainHTTP)) throw new InputError(LOGIN_NEEDS_TLS);
    const download = async (): Promise<string> =>
      String(await repositoryFile(repository, 'index.yaml', access, this.options));
    return versionsInIndex(await cached(this.indexes, digestOf([repository, access]), download), name);
  }
}

function cached<T>(known: Map<string, T>, key: string, make: () => T): T {
  const value = known.get(key) ?? make();
  known.set(key, value);
  return value;
}
