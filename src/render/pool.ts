import { performance } from 'node:perf_hooks';
import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { Piscina } from 'piscina';
import { digestOf, exactJson, sha256 } from '../api/json.js';
import { overLimit, type Limits } from '../api/limits.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry } from '../api/set.js';
import type { CatalogFiles } from './catalog-format.js';
import type { Catalog, RenderJob, RenderResult, Source, SourceFile } from './job.js';
import type { Mirror } from './mirrors.js';
import { RetryGate, type WorkId } from '../runtime/retry-gate.js';
import { Slots } from '../runtime/slots.js';

const THREADS = 4;
const SHORT_RENDER_MS = 200;
const IDLE_THREAD_MS = 30_000;
const RESULT_BYTES = 64 * 1024 * 1024;

/** With less than this share of a core, the process was frozen or starved. */
const MIN_CPU_SHARE = 0.5;

/** How long one cluster's own result is kept. While its Pods come up, each change of their status brings a pass. */
const OWN_RESULT_MS = 10_000;

/**
 * Renders on other threads: a megabyte of YAML takes a second to parse, and a runaway input must be ended from outside.
 * Each set has a lane that takes one thread at a time, so one set on a thousand clusters cannot crowd out the others.
 */
export class RenderPool {
  private readonly threads: Piscina;
  private readonly free = new PQueue({ concurrency: THREADS });
  /** A thread takes 25 MiB, so a further one is used only beside a render that takes long. */
  private readonly turns = new Slots(1, SHORT_RENDER_MS);
  private readonly lanes = new Map<string, PQueue>();
  private readonly results = new LRUCache<string, RenderResult>({ maxSize: RESULT_BYTES, ttlAutopurge: true });
  private readonly checked = new LRUCache<string, { problem?: Problem }>({ max: 10_000 });
  private readonly retries = new RetryGate();
  private isClosed = false;

  constructor(
    private readonly limits: Limits,
    mirrors: readonly Mirror[],
  ) {
    this.threads = new Piscina({
      filename: new URL('../render/worker.js', import.meta.url).href,
      workerData: { limits, mirrors },
      minThreads: 1,
      maxThreads: THREADS,
      idleTimeout: IDLE_THREAD_MS,
      recordTiming: false,
      resourceLimits: { maxOldGenerationSizeMb: limits.maxRenderMemoryMib, maxYoungGenerationSizeMb: 16 },
    });
  }

  /** Resolves to undefined if `superseded` holds when the job's turn comes. */
  async render(set: string, job: RenderJob, superseded: () => boolean): Promise<RenderResult | undefined> {
    const key = fingerprint(job.sources, ...variablesOf(job));
    const id = { key, group: `${set} ${fingerprint(job.sources)}` };
    return (
      this.results.get(key) ??
      this.retries.held(id) ??
      this.inLane(set, async () => {
        const known = this.results.get(key);
        if (known || superseded()) return known;
        const result = await this.run<RenderResult>(id, 'render', job, namesOf(job.sources));
        if (isTransient(result)) return result;
        const bodies = 'objects' in result ? result.objects.map(({ body }) => body.length + 512) : [];
        const size = bodies.reduce((sum, more) => sum + more, 1024);
        this.results.set(key, result, { size, ttl: job.inputs && OWN_RESULT_MS });
        return result;
      })
    );
  }

  /** The first fault in the sources that needs no cluster to show. It leaves them parsed for the first cluster. */
  async check(set: string, sources: Source[]): Promise<Problem | undefined> {
    const key = fingerprint(sources);
    const id = { key, group: key };
    const result =
      this.checked.get(key) ??
      this.retries.held(id) ??
      (await this.inLane(set, () => this.run<object>(id, 'check', sources, namesOf(sources))));
    const verdict: { problem?: Problem } = isProblem(result) ? { problem: result } : result;
    if (!verdict.problem?.retry) this.checked.set(key, verdict);
    return verdict.problem;
  }

  readCatalog(name: string, files: CatalogFiles): Promise<Catalog | Problem> {
    const key = digestOf([...files].map(([path, content]) => [path, sha256(content)]));
    return this.inLane(`AddonCatalog ${name}`, () =>
      this.run<Catalog>({ key, group: key }, 'catalog', files, 'reading it'),
    );
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.threads.destroy();
  }

  private inLane<T>(set: string, work: () => Promise<T>): Promise<T> {
    let lane = this.lanes.get(set);
    if (!lane) {
      lane = new PQueue({ concurrency: 1 }).on('idle', () => this.lanes.delete(set));
      this.lanes.set(set, lane);
    }
    return lane.add(work);
  }

  private run<T extends object>(id: WorkId, name: string, task: unknown, subject: string): Promise<T | Problem> {
    const work = (): Promise<T | Problem> => this.free.add(() => this.againIfStalled<T>(name, task, subject));
    return this.retries.run(
      id,
      () => new Promise<T | Problem>((resolve, reject) => this.turns.add(() => work().then(resolve, reject), 0)),
    );
  }

  /** A limit that passed while the process hardly ran says nothing of the input, and must not halt a rollout. */
  private async againIfStalled<T extends object>(name: string, task: unknown, subject: string): Promise<T | Problem> {
    const [started, usage] = [performance.now(), process.cpuUsage()];
    const result = await this.onThread<T>(name, task, subject);
    const { user, system } = process.cpuUsage(usage);
    const wasStalled = (user + system) / 1000 < (performance.now() - started) * MIN_CPU_SHARE;
    return isTransient(result) && wasStalled ? this.onThread<T>(name, task, subject) : result;
  }

  private async onThread<T>(name: string, task: unknown, subject: string): Promise<T | Problem> {
    // Piscina would start a thread for it, and the process would not end.
    if (this.isClosed) throw new Error('the rendering threads have been closed');
    const overrun = new AbortController();
    const timer = setTimeout(() => overrun.abort(), this.limits.maxRenderMs);
    try {
      return (await this.threads.run(task, { name, signal: overrun.signal })) as T;
    } catch (error) {
      const outOfMemory = (error as NodeJS.ErrnoException).code === 'ERR_WORKER_OUT_OF_MEMORY';
      if (!outOfMemory && !overrun.signal.aborted) throw error;
      const limit = overLimit(outOfMemory ? 'maxRenderMemoryMib' : 'maxRenderMs', this.limits);
      // A thread's memory also holds what it has parsed for other sets, so that limit too may not be passed again.
      return { reason: 'RenderFailed', message: `${subject}: ${limit}`, retry: 'backoff' } satisfies Problem;
    } finally {
      clearTimeout(timer);
    }
  }
}

function isTransient(result: object): boolean {
  return isProblem(result) && result.retry !== undefined;
}

function namesOf(sources: Source[]): string {
  return sources.map(({ entry }) => describeEntry(entry)).join(', ');
}

/** What a result turns on beside its sources. With no `inputs` nothing is a template, and the values do not count. */
function variablesOf({ sources: _sources, values, inputs, charts = {}, ...rest }: RenderJob): unknown[] {
  const outputs = Object.values(charts).map(({ input, files, again }) => [input, digestsOf(files), digestsOf(again)]);
  // No template sees a Cluster's status or resourceVersion, and a change to those must not count as a new input.
  const { namespace, name, labels, annotations } = inputs?.cluster.metadata ?? {};
  const seen = inputs && [{ ...inputs, cluster: [namespace, name, labels, annotations, inputs.cluster.spec] }, values];
  return [rest, seen, outputs];
}

/** The order of keys counts, since `#each` shows it. */
function fingerprint(sources: Source[], ...rest: unknown[]): string {
  const contents = sources.map((source) => [
    source.entry,
    ('versions' in source ? source.versions : [source]).map((one) => ({ ...one, files: digestsOf(one.files) })),
  ]);
  return sha256(exactJson([contents, rest]));
}

function digestsOf(files: SourceFile[] = []): unknown {
  return files.map(({ place, digest, template }) => [place, digest, template]);
}
