import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { ChartRef } from '../api/chart.js';
import { digestOf } from '../api/json.js';
import { isProblem, shorten, type Problem } from '../api/reasons.js';
import { hostOf, withoutFinalSlashes } from '../api/urls.js';
import { InputError } from '../render/errors.js';
import { mirroredRepository, type Mirror } from '../render/mirrors.js';
import { hideValues } from '../render/redact.js';
import { LoadingCache } from '../runtime/cache.js';
import type { Dependencies, Track } from '../runtime/dependencies.js';
import { asProgramError, ProgramError } from '../runtime/program.js';
import { FairSlots } from '../runtime/slots.js';
import { vetChart, type Chart } from './chart-archive.js';
import type { DataObjects } from './data-objects.js';
import { readAccess, secretsOf, writeTrust, type FetchOptions, type RemoteAccess } from './remote-access.js';

export interface ChartOptions extends FetchOptions {
  objects: DataObjects;
  dependencies: Dependencies;
  mirrors: readonly Mirror[];
}

const CACHE_BYTES = 128 * 1024 * 1024;
const WORD_BYTES = 64;
const PARALLEL_DOWNLOADS = 8;
const MAX_CAUSE = 600;

/** However many clusters wait for a chart, a failed download is tried again only this often. */
const FAILURE_MS = 5000;

/** Downloads each chart once, with `helm pull`. */
export class Charts {
  private readonly charts = new LRUCache<string, Chart>({ maxSize: CACHE_BYTES });
  private readonly attempts = new LoadingCache<Chart | Problem>(10_000, (one) => isProblem(one) && { ttl: FAILURE_MS });
  private readonly restored = new WeakMap<Buffer, Promise<Chart>>();
  private readonly downloads = new FairSlots(PARALLEL_DOWNLOADS);

  constructor(private readonly options: ChartOptions) {}

  /** `namespace` is that of `ref.secretRef`. `place` is the prefix of any message. */
  async get(place: string, ref: ChartRef, namespace: string, track: Track): Promise<Chart | Problem> {
    const found = await readAccess(this.options.objects, namespace, ref.secretRef, track);
    if (isProblem(found)) return { ...found, message: `${place}: ${found.message}` };
    // A chart fetched with one namespace's credentials is never served to another namespace.
    const key = `chart/${digestOf([ref, ref.secretRef && namespace])}`;
    const download = (): Promise<Chart | Problem> => this.download(key, ref, namespace, found.access);
    const result = this.charts.get(key) ?? (await this.attempts.fetch(`${key}/${digestOf(found.access)}`, download));
    if (!isProblem(result)) return result;
    track(key);
    return { ...result, message: `${place}: ${result.message}` };
  }

  /** Checks a chart from a stored revision, which is trusted no more than a download. */
  async restore(place: string, downloaded: Buffer): Promise<Chart | Problem> {
    const { programs, limits } = this.options;
    const vetting =
      this.restored.get(downloaded) ?? programs.inScratch((folder) => vetChart(downloaded, folder, limits));
    this.restored.set(downloaded, vetting);
    return vetting.catch((error: unknown) => {
      this.restored.delete(downloaded);
      if (error instanceof InputError) return { reason: 'RenderFailed', message: `${place}: ${error.message}` };
      return { reason: 'RenderFailed', message: `${place}: ${asProgramError(error).message}`, retry: 'backoff' };
    });
  }

  private async download(
    key: string,
    ref: ChartRef,
    namespace: string,
    access: RemoteAccess,
  ): Promise<Chart | Problem> {
    const { programs, limits, mirrors, dependencies } = this.options;
    const repository = mirroredRepository(withoutFinalSlashes(ref.repository), mirrors);
    const pull = async (folder: string): Promise<Chart> =>
      vetChart(await this.helmPull(folder, { ...ref, repository }, access), folder, limits);
    try {
      const chart = await this.downloads.run({ namespace, host: hostOf(repository) }, () => programs.inScratch(pull));
      this.charts.set(key, chart, {
        size: chart.downloaded.length + chart.archive.length + chart.words.size * WORD_BYTES,
      });
      dependencies.changed(key);
      return chart;
    } catch (error) {
      const said = (error instanceof InputError ? error : asProgramError(error)).message;
      const cause = shorten(hideValues(said, secretsOf(access)), MAX_CAUSE);
      return {
        reason: 'FetchFailed',
        message: `${ref.name} ${ref.version} cannot be fetched from ${repository}: ${cause}`,
      };
    }
  }

  /** The password goes by a file or by standard input, since other processes can read arguments. */
  private async helmPull(
    folder: string,
    { repository, name, version, plainHTTP }: ChartRef,
    access: RemoteAccess,
  ): Promise<Buffer> {
    const { programs, authority } = this.options;
    const env = { HELM_REGISTRY_CONFIG: join(folder, 'registry.json') };
    const helm = (args: string[], input?: string): Promise<Buffer> =>
      programs.run({ program: 'helm', args, folder, env, input, time: 'maxFetchMs', output: 'maxSourceBytes' });
    const trust = await writeTrust(folder, [access['ca.crt'], authority]);
    const tls = trust ? [`--ca-file=${trust}`] : [];
    const pulled = join(folder, 'pulled');
    const pull = ['pull', `--version=${version}`, `--destination=${pulled}`];
    await mkdir(pulled);
    if (repository.startsWith('oci://')) {
      await writeFile(env.HELM_REGISTRY_CONFIG, registryConfig(repository, access), { mode: 0o600 });
      await helm([...pull, ...(plainHTTP ? ['--plain-http'] : tls), `${repository}/${name}`]);
    } else {
      const login = access.username === undefined ? [] : [`--username=${access.username}`, '--password-stdin'];
      await helm(['repo', 'add', ...login, ...tls, 'source', repository], access.password);
      await helm([...pull, ...tls, `source/${name}`]);
    }
    const [file] = await readdir(pulled);
    if (file === undefined) throw new ProgramError('helm pull wrote no archive');
    return readFile(join(pulled, file));
  }
}

function registryConfig(repository: string, { username, password }: RemoteAccess): string {
  const host = repository.split('/')[2] ?? '';
  const auth = Buffer.from(`${username}:${password}`).toString('base64');
  return JSON.stringify({ auths: username === undefined ? {} : { [host]: { auth } } });
}
