import { writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { digestOf, sha256 } from '../api/json.js';
import { isProblem, shorten, type Problem } from '../api/reasons.js';
import type { ChartOutput, ChartRequest, SourceFile } from '../render/job.js';
import { ProgramError, type Programs } from '../runtime/program.js';
import { groupWords, type Chart } from './chart-archive.js';

/** What a chart may ask about the cluster that it is for. */
export interface Capabilities {
  /** Who the cluster is. */
  key: string;
  version: string;
  /** Each `group/version` and `group/version/Kind`. */
  apis: readonly string[];
}

/** `varies`: these files are only to compare with, since each cluster must get generated keys of its own. */
type Run = { files: SourceFile[]; varies?: boolean } | Problem;

const CACHE_BYTES = 128 * 1024 * 1024;
const FAILURE_MS = 60_000;
const MAX_PARALLEL = 4;
const MAX_CAUSE = 1000;

/** Renders charts with `helm template`, once for each distinct input. */
export class Helm {
  private readonly runs = new LRUCache<string, Run>({ maxSize: CACHE_BYTES });
  private readonly running = new Map<string, Promise<Run>>();
  private readonly slots = new PQueue({ concurrency: Math.max(Math.min(availableParallelism(), MAX_PARALLEL), 2) });

  constructor(private readonly programs: Programs) {}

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
    const shared = await this.once(key, [], () => withVariance(chart, run));
    if (isProblem(shared)) return shared;
    if (!shared.varies) return { input, files: shared.files };
    const own = await this.once(`${key} ${cluster.key}`, shared.files, run);
    return isProblem(own) ? own : { input, files: own.files, again: shared.files };
  }

  /** A file that is among `common` is kept only there. */
  private once(key: string, common: SourceFile[], work: () => Promise<Run>): Promise<Run> {
    const known = this.runs.get(key);
    if (known) return Promise.resolve(known);
    const remember = (run: Run): Run => {
      const files = isProblem(run)
        ? []
        : run.files.map((file, at) => (common[at]?.digest === file.digest ? common[at] : file));
      const size = files.reduce((sum, file, at) => sum + (file === common[at] ? 8 : file.text.length + 256), 2048);
      const kept = isProblem(run) ? run : { ...run, files };
      this.runs.set(key, kept, { size, ttl: isProblem(run) ? FAILURE_MS : 0 });
      return kept;
    };
    const started =
      this.running.get(key) ??
      work()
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
      if (error instanceof ProgramError)
        return { reason: 'RenderFailed', message: `${place}: ${shorten(error.message, MAX_CAUSE)}` };
      throw error;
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
