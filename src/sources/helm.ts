import { writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { digestOf, sha256 } from '../api/json.js';
import { isProblem, shorten, type Problem } from '../api/reasons.js';
import type { ChartOutput, ChartRequest, SourceFile } from '../render/job.js';
import { HIDDEN, SHOW_SECRETS } from '../render/redact.js';
import { RetryGate, type WorkId } from '../runtime/backoff.js';
import { LoadingCache } from '../runtime/cache.js';
import { asProgramError, type Programs } from '../runtime/program.js';
import { filesOfChart, groupWords, type Chart } from './chart-archive.js';
import { chartTextOf, safeHelmError, type ChartText } from './helm-errors.js';

/** What a chart may ask about the cluster that it is for. */
export interface Capabilities {
  /** Identifies the cluster. */
  key: string;
  version: string;
  /** Each `group/version` and `group/version/Kind`. */
  apis: readonly string[];
}

/** `fromHelm`: the message is what Helm printed, and may repeat any of the values. */
type Failure = Problem & { fromHelm?: boolean };

/** `varies`: the files are only for comparison, since each cluster must get generated keys of its own. */
type Run = { files: SourceFile[]; size: number; varies?: boolean } | Failure;

const CACHE_BYTES = 128 * 1024 * 1024;
const RUN_BYTES = 2048;
const FAILURE_MS = 60_000;
const MAX_PARALLEL = 4;
const MAX_CAUSE = 1000;

/** Renders charts with `helm template`, once for each distinct input. */
export class Helm {
  private readonly runs = new LoadingCache<Run>(CACHE_BYTES, (run) =>
    isProblem(run) ? !run.retry && { size: RUN_BYTES + run.message.length, ttl: FAILURE_MS } : { size: run.size },
  );
  private readonly slots = new PQueue({ concurrency: Math.max(Math.min(availableParallelism(), MAX_PARALLEL), 2) });
  private readonly retries = new RetryGate();
  private readonly texts = new LoadingCache<ChartText>(8, () => ({ ttl: FAILURE_MS }));

  /** `showSecrets`: errors are neither hidden nor cut. */
  constructor(
    private readonly programs: Programs,
    private readonly showSecrets = false,
  ) {}

  async render(chart: Chart, request: ChartRequest, cluster: Capabilities): Promise<ChartOutput | Problem> {
    const { release, namespace, values, place } = request;
    // A group that the chart never names cannot change what it renders, so clusters that differ in one share a run.
    const named = new Set(groupWords(values));
    const apis = cluster.apis.filter(
      (api) => api.startsWith('v1') || [chart.words, named].some((words) => words.has(api.split('/')[0] ?? '')),
    );
    const args = [
      release,
      'chart.tgz',
      `--namespace=${namespace}`,
      `--kube-version=${cluster.version}`,
      ...apis.map((api) => `--api-versions=${api}`),
    ];
    const input = digestOf([chart.digest, release, namespace, values]);
    const key = digestOf([input, place, args]);
    const group = digestOf([chart.digest, release, namespace, place]);
    const run = (common: SourceFile[] = []): Promise<Run> => this.template(chart, request, args, common);
    const shared = await this.once({ key, group }, () => withVariance(chart, run));
    if (isProblem(shared)) return this.problemOf(shared, chart, request);
    if (!shared.varies) return { input, files: shared.files };
    const own = await this.once({ key: `${key} ${cluster.key}`, group }, () => run(shared.files));
    return isProblem(own) ? this.problemOf(own, chart, request) : { input, files: own.files, again: shared.files };
  }

  /** Sets share runs, and the same values may be secret in only one of them. So this is decided for each request. */
  private async problemOf(
    { fromHelm, ...problem }: Failure,
    chart: Chart,
    { place, tainted }: ChartRequest,
  ): Promise<Problem> {
    if (this.showSecrets) return { ...problem, message: `${place}: ${problem.message}` };
    const textOf = (): Promise<ChartText> =>
      this.texts.fetch(chart.digest, () => filesOfChart(chart).then(chartTextOf));
    const cause = fromHelm && tainted ? safeHelmError(problem.message, await textOf(), tainted.names) : problem.message;
    const advice = tainted && cause.includes(HIDDEN) ? SHOW_SECRETS : '';
    return { ...problem, message: `${place}: ${shorten(cause, MAX_CAUSE)}${advice}` };
  }

  private once(id: WorkId, work: () => Promise<Run>): Promise<Run> {
    return this.runs.fetch(id.key, () => this.retries.run(id, work));
  }

  /** A file that is also in `common` is taken from there, so that it is in memory once. */
  private async template(chart: Chart, request: ChartRequest, options: string[], common: SourceFile[]): Promise<Run> {
    const { programs } = this;
    const args = ['template', ...options, '--include-crds', '--skip-tests', '--values=-'];
    const [env, input] = [{ KUBECONFIG: '/dev/null' }, request.values];
    const helm = async (folder: string): Promise<Buffer> => {
      await writeFile(join(folder, 'chart.tgz'), chart.archive);
      return programs.run({ program: 'helm', args, folder, env, input, time: 'maxRenderMs', output: 'maxRenderBytes' });
    };
    try {
      const documents = documentsOf(String(await this.slots.add(() => programs.inScratch(helm))), request.place);
      const files = documents.map((file, at) => (common[at]?.digest === file.digest ? common[at] : file));
      const size = files.reduce((sum, file, at) => sum + (file === common[at] ? 8 : file.text.length + 256), RUN_BYTES);
      return { files, size };
    } catch (error) {
      const { message, kind } = asProgramError(error);
      return {
        reason: 'RenderFailed',
        message,
        ...(kind === 'transient' ? { retry: 'backoff' } : { fromHelm: kind === 'reported' }),
      };
    }
  }
}

/** A chart that could generate values is run a second time, to see whether it does. */
async function withVariance({ uses }: Chart, run: () => Promise<Run>): Promise<Run> {
  const first = await run();
  if (isProblem(first) || !(uses.chance || uses.clock)) return first;
  if (uses.clock) await sleep(1000);
  const second = await run();
  if (isProblem(second)) return second;
  const digests = (files: SourceFile[]): string => files.map(({ digest }) => digest).join();
  return { ...first, varies: digests(first.files) !== digests(second.files) };
}

/** Helm opens each document with a comment that names its template. */
function documentsOf(printed: string, owner: string): SourceFile[] {
  return printed.split(/^(?=---\n# Source: )/m).map((piece) => {
    const template = /^---\n# Source: (.*)/.exec(piece)?.[1] ?? 'its output';
    // A slice would keep the whole output alive.
    const text = Buffer.from(piece).toString();
    return { place: `${owner}, ${template}`, text, digest: sha256(text), template: false };
  });
}
