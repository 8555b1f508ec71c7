import { writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { digestOf, sha256 } from '../api/json.js';
import { isProblem, shorten, type Problem } from '../api/reasons.js';
import { HIDDEN, SHOW_SECRETS } from '../render/redact.js';
import type { ChartOutput, ChartRequest, SourceFile } from '../render/job.js';
import { ProgramError, type Programs } from '../runtime/program.js';
import { RetryGate, type WorkId } from '../runtime/retry-gate.js';
import { filesOfChart, groupWords, type Chart } from './chart-archive.js';
import { chartTextOf, type ChartText } from './chart-text.js';
import { safeHelmError } from './helm-errors.js';
import { scratchFault } from './scratch-fault.js';

/** What a chart may ask about the cluster that it is for. */
export interface Capabilities {
  /** Who the cluster is. */
  key: string;
  version: string;
  /** Each `group/version` and `group/version/Kind`. */
  apis: readonly string[];
}

/** Its message has no place yet. `fromHelm`: it is what Helm printed, whole, and may repeat any of the values. */
type Failure = Problem & { fromHelm?: boolean };

/** `varies`: these files are only to compare with, since each cluster must get generated keys of its own. */
type Run = { files: SourceFile[]; varies?: boolean } | Failure;

const CACHE_BYTES = 128 * 1024 * 1024;
const FAILURE_MS = 60_000;
const MAX_PARALLEL = 4;
const MAX_CAUSE = 1000;

/** Helm was killed from outside or is not installed. Neither is the chart's doing. */
const DID_NOT_RUN = /^(helm ended with \w+|the program helm is not on the PATH)$/;

/** Renders charts with `helm template`, once for each distinct input. */
export class Helm {
  private readonly runs = new LRUCache<string, Run>({ maxSize: CACHE_BYTES });
  private readonly running = new Map<string, Promise<Run>>();
  private readonly slots = new PQueue({ concurrency: Math.max(Math.min(availableParallelism(), MAX_PARALLEL), 2) });
  private readonly retries = new RetryGate();
  private readonly texts = new LRUCache<string, Promise<ChartText>>({ max: 8, ttl: FAILURE_MS, ttlAutopurge: true });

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
    const run = (): Promise<Run> => this.template(chart, request, args);
    const group = digestOf([chart.digest, release, namespace, place]);
    const shared = await this.once({ key, group }, [], () => withVariance(chart, run));
    if (isProblem(shared)) return this.problemOf(shared, chart, request);
    if (!shared.varies) return { input, files: shared.files };
    const own = await this.once({ key: `${key} ${cluster.key}`, group }, shared.files, run);
    return isProblem(own) ? this.problemOf(own, chart, request) : { input, files: own.files, again: shared.files };
  }

  /** Sets share runs, and the same values may be secret in only one of them. So this is decided for each request. */
  private async problemOf(
    { fromHelm, ...problem }: Failure,
    chart: Chart,
    { place, tainted }: ChartRequest,
  ): Promise<Problem> {
    if (this.showSecrets) return { ...problem, message: `${place}: ${problem.message}` };
    const cause =
      fromHelm && tainted ? safeHelmError(problem.message, await this.textOf(chart), tainted.names) : problem.message;
    const advice = tainted && cause.includes(HIDDEN) ? SHOW_SECRETS : '';
    return { ...problem, message: `${place}: ${shorten(cause, MAX_CAUSE)}${advice}` };
  }

  private textOf(chart: Chart): Promise<ChartText> {
    const text = this.texts.get(chart.digest) ?? filesOfChart(chart).then(chartTextOf);
    this.texts.set(chart.digest, text);
    return text;
  }

  /** A file that is among `common` is kept only there. */
  private once(id: WorkId, common: SourceFile[], work: () => Promise<Run>): Promise<Run> {
    const { key } = id;
    const known = this.runs.get(key);
    if (known) return Promise.resolve(known);
    const remember = (run: Run): Run => {
      if (isProblem(run) && run.retry) return run;
      const files = isProblem(run)
        ? []
        : run.files.map((file, at) => (common[at]?.digest === file.digest ? common[at] : file));
      const size = files.reduce((sum, file, at) => sum + (file === common[at] ? 8 : file.text.length + 256), 2048);
      const kept = isProblem(run) ? run : { ...run, files };
      this.runs.set(key, kept, isProblem(run) ? { size: size + run.message.length, ttl: FAILURE_MS } : { size });
      return kept;
    };
    const started =
      this.running.get(key) ??
      this.retries
        .run(id, work)
        .then(remember)
        .finally(() => this.running.delete(key));
    this.running.set(key, started);
    return started;
  }

  private async template(chart: Chart, { place, values: input }: ChartRequest, args: string[]): Promise<Run> {
    const { programs } = this;
    const all = ['template', ...args, '--include-crds', '--skip-tests', '--values=-'];
    try {
      const printed = await this.slots.add(() =>
        programs.inScratch(async (folder) => {
          await writeFile(join(folder, 'chart.tgz'), chart.archive);
          const env = { KUBECONFIG: '/dev/null' };
          return programs.run({
            program: 'helm',
            args: all,
            folder,
            env,
            input,
            time: 'maxRenderMs',
            output: 'maxRenderBytes',
          });
        }),
      );
      return { files: documentsOf(printed.toString(), place) };
    } catch (error) {
      return failureOf(error);
    }
  }
}

function failureOf(error: unknown): Failure {
  const reason = 'RenderFailed';
  if (!(error instanceof ProgramError)) return { reason, message: scratchFault(error), retry: 'backoff' };
  const { message, limit } = error;
  if (limit === 'maxRenderMs' || limit === 'maxRenderMemoryMib' || DID_NOT_RUN.test(message))
    return { reason, message, retry: 'backoff' };
  return { reason, message, fromHelm: limit === undefined };
}

/** A chart that could generate values is run a second time, to see whether it does. */
async function withVariance({ uses }: Chart, run: () => Promise<Run>): Promise<Run> {
  const first = await run();
  if (isProblem(first) || !(uses.chance || uses.clock)) return first;
  if (uses.clock) await sleep(1000);
  const second = await run();
  if (isProblem(second)) return second;
  const digests = (files: SourceFile[]): string => files.map(({ digest }) => digest).join();
  return { files: first.files, varies: digests(first.files) !== digests(second.files) };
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
