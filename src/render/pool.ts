import { performance } from 'node:perf_hooks';
import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { Piscina } from 'piscina';
import { overLimit, type Limits } from '../api/limits.js';
import { isProblem, newProblem, type Problem } from '../api/reasons.js';
import { describeEntry } from '../api/set.js';
import { IN_MEMORY_BOUND, LoadingCache } from '../lib/cache.js';
import { digestOf, exactJson, sha256 } from '../lib/json.js';
import { packageFile } from '../lib/package-files.js';
import {
  contentsOf,
  type Catalog,
  type RenderJob,
  type RenderResult,
  type Source,
  type SourceFile,
} from '../manifests/job.js';
import { RetryGate, type WorkId } from '../runtime/backoff.js';
import type { Requester } from '../runtime/fair-slots.js';
import { KeyedQueue } from '../runtime/keyed-queue.js';
import type { CatalogFiles } from '../sources/catalog/format.js';
import { sizeOfBodies, TaskSender, type RenderReply, type RenderTask } from './transfer.js';

const THREADS = 4;
const SHORT_RENDER_MS = 200;
const IDLE_THREAD_MS = 30_000;
const OBJECT_BYTES = 512;

/** With less than this share of a core, the process was frozen or starved. */
const MIN_CPU_SHARE = 0.5;

/** How long a result for a single cluster is cached. While the cluster's Pods come up, each status change brings a reconcile. */
const OWN_RESULT_MS = 10_000;

/**
 * Renders on other threads: a megabyte of YAML takes a second to parse, and a runaway input must be ended from outside.
 * A job waits in its set's queue, then in the shared one. So a set uses one thread at a time, and one set on a thousand
 * clusters cannot crowd out the others.
 */
export class RenderPool {
  private readonly threads: Piscina;
  private readonly setQueues = new KeyedQueue();
  /** A thread takes 25 MiB, so this runs one job at a time, and one more beside each slow job. */
  private readonly queue = new PQueue({ concurrency: 1 });
  private readonly slowJobs = new Set<WorkId>();
  private readonly results = new LoadingCache<RenderResult>(IN_MEMORY_BOUND);
  private readonly checked = new LRUCache<string, { problem?: Problem }>({ max: 10_000 });
  private readonly retries = new RetryGate();
  private readonly sender = new TaskSender();
  private readonly fingerprints = new WeakMap<Source, string>();
  private isClosed = false;

  constructor(private readonly limits: Limits) {
    this.threads = new Piscina({
      filename: packageFile('dist/workers/render.js'),
      workerData: { limits },
      minThreads: 1,
      maxThreads: THREADS,
      idleTimeout: IDLE_THREAD_MS,
      recordTiming: false,
      // Otherwise a thread blocks between jobs, and nothing in its caches would expire.
      atomics: 'disabled',
      resourceLimits: { maxOldGenerationSizeMb: limits.maxRenderMemoryMib, maxYoungGenerationSizeMb: 12 },
    });
  }

  /** Resolves to undefined if `superseded` is true by the time the job could start. */
  async render(
    { set, priority }: Requester,
    job: RenderJob,
    superseded: () => boolean,
  ): Promise<RenderResult | undefined> {
    const sources = this.fingerprint(job.sources);
    const key = sha256(sources + exactJson(variableParts(job)));
    const id = { key, group: `${set} ${sources}` };
    const settled = this.results.get(key) ?? this.retries.pendingProblem(id);
    if (settled) return settled;
    return this.inSetQueue({ set, priority }, async () => {
      // The job ahead in the queue may have had the same input.
      const cached = this.results.get(key);
      if (cached || superseded()) return cached;
      return this.renderAndCache(id, set, job);
    });
  }

  /** The first problem in the sources that shows without a cluster. The thread caches them parsed for the first render. */
  async check(set: string, sources: Source[]): Promise<Problem | undefined> {
    const key = this.fingerprint(sources);
    const id = { key, group: key };
    const settled = this.checked.get(key) ?? this.retries.pendingProblem(id);
    const result =
      settled ?? (await this.inSetQueue({ set }, () => this.run<object>(id, 'check', sources, listEntries(sources))));
    const verdict: { problem?: Problem } = isProblem(result) ? { problem: result } : result;
    if (!verdict.problem?.retry) this.checked.set(key, verdict);
    return verdict.problem;
  }

  readCatalog(name: string, files: CatalogFiles): Promise<Catalog | Problem> {
    const key = digestOf([...files].map(([path, content]) => [path, sha256(content)]));
    return this.inSetQueue({ set: `AddonCatalog ${name}` }, () =>
      this.run<Catalog>({ key, group: key }, 'catalog', files, 'reading it'),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.threads.destroy();
  }

  private async renderAndCache(id: WorkId, set: string, job: RenderJob): Promise<RenderResult> {
    const send = (task: RenderTask): Promise<RenderReply> =>
      this.run<RenderReply>(id, 'render', task, listEntries(job.sources));
    const { result, ownSize } = await this.sender.render(set, job, send);
    if (isTransient(result)) return result;
    const objects = 'objects' in result ? result.objects : [];
    // Only a job with `inputs` has a result that is for a single cluster.
    const size = (job.inputs ? ownSize : sizeOfBodies(objects)) + OBJECT_BYTES * (objects.length + 2);
    this.results.set(id.key, result, { size, ttl: job.inputs && OWN_RESULT_MS });
    return result;
  }

  private fingerprint(sources: Source[]): string {
    for (const source of sources)
      if (!this.fingerprints.has(source)) this.fingerprints.set(source, fingerprintSource(source));
    return sha256(sources.map((source) => this.fingerprints.get(source)).join());
  }

  private inSetQueue<T>({ set, priority }: Requester, work: () => Promise<T>): Promise<T> {
    return this.setQueues.add(set, work, priority);
  }

  private run<T extends object>(id: WorkId, name: string, task: unknown, subject: string): Promise<T | Problem> {
    const work = (): Promise<T | Problem> => {
      const timer = setTimeout(() => this.setSlow(id, true), SHORT_RENDER_MS);
      return this.againIfStalled<T>(name, task, subject).finally(() => {
        clearTimeout(timer);
        this.setSlow(id, false);
      });
    };
    return this.retries.run(id, () => this.queue.add(work));
  }

  private setSlow(id: WorkId, isSlow: boolean): void {
    if (isSlow) this.slowJobs.add(id);
    else this.slowJobs.delete(id);
    this.queue.concurrency = Math.min(1 + this.slowJobs.size, THREADS);
  }

  /** A time limit that passed while the process hardly ran says nothing about the input, and must not halt a rollout. */
  private async againIfStalled<T extends object>(name: string, task: unknown, subject: string): Promise<T | Problem> {
    const started = performance.now();
    const usage = process.cpuUsage();
    const result = await this.onThread<T>(name, task, subject);
    if (!isTransient(result)) return result;
    const { user, system } = process.cpuUsage(usage);
    const wasStalled = (user + system) / 1000 < (performance.now() - started) * MIN_CPU_SHARE;
    return wasStalled ? this.onThread<T>(name, task, subject) : result;
  }

  private async onThread<T>(name: string, task: unknown, subject: string): Promise<T | Problem> {
    // Once closed, Piscina would start a new thread for the task, and the process would not end.
    if (this.isClosed) throw new Error('the rendering threads have been closed');
    const overrun = new AbortController();
    const timer = setTimeout(() => overrun.abort(), this.limits.maxRenderMs);
    try {
      return (await this.threads.run(task, { name, signal: overrun.signal })) as T;
    } catch (error) {
      const outOfMemory = (error as NodeJS.ErrnoException).code === 'ERR_WORKER_OUT_OF_MEMORY';
      if (!outOfMemory && !overrun.signal.aborted) throw error;
      const limit = overLimit(outOfMemory ? 'maxRenderMemoryMib' : 'maxRenderMs', this.limits);
      // A thread's memory also contains what it has parsed for other sets, so the memory limit too may not be hit again.
      return { ...newProblem('RenderFailed', `${subject}: ${limit}`), retry: 'backoff' } satisfies Problem;
    } finally {
      clearTimeout(timer);
    }
  }
}

function isTransient(result: object): boolean {
  return isProblem(result) && result.retry !== undefined;
}

function listEntries(sources: Source[]): string {
  return sources.map(({ entry }) => describeEntry(entry)).join(', ');
}

/** What a result depends on beside its sources. With no `inputs` nothing is a template, and the values do not count. */
function variableParts({ sources: _sources, values, inputs, charts = {}, ...rest }: RenderJob): unknown[] {
  const outputs = Object.entries(charts).map(([place, output]) => [
    place,
    { ...output, files: withoutTexts(output.files), again: withoutTexts(output.again) },
  ]);
  // No template sees a Cluster's status or resourceVersion, and a change to those must not count as a new input.
  const { namespace, name, labels, annotations } = inputs?.cluster.metadata ?? {};
  const seen = inputs && [{ ...inputs, cluster: [namespace, name, labels, annotations, inputs.cluster.spec] }, values];
  return [rest, seen, outputs];
}

/** The order of keys counts, since `#each` shows it. */
function fingerprintSource(source: Source): string {
  const contents = contentsOf(source).map((content) => ({ ...content, files: withoutTexts(content.files) }));
  return sha256(exactJson([source.entry, contents, 'versions' in source && source.valuesTemplate?.digest]));
}

/** A file's digest stands for its text. */
function withoutTexts(files: SourceFile[] = []): unknown {
  return files.map(({ text: _text, ...rest }) => rest);
}
