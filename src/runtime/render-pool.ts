import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { Piscina } from 'piscina';
import { canonicalJson, sha256 } from '../api/json.js';
import { overLimit, type Limits } from '../api/limits.js';
import { isProblem, type Problem } from '../api/reasons.js';
import { describeEntry } from '../api/set.js';
import type { CatalogFiles } from '../render/catalog-format.js';
import type { Catalog, RenderJob, RenderResult, Source, SourceFile } from '../render/job.js';
import type { Mirror } from '../render/mirrors.js';
import { Slots } from './slots.js';

const THREADS = 4;
const SHORT_RENDER_MS = 200;
const IDLE_THREAD_MS = 30_000;
const RESULT_BYTES = 64 * 1024 * 1024;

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
  private isClosed = false;

  constructor(
    private readonly limits: Limits,
    mirrors: readonly Mirror[],
  ) {
    this.threads = new Piscina({
      filename: new URL('../runtime/render-thread.js', import.meta.url).href,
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
    return (
      this.results.get(key) ??
      this.inLane(set, async () => {
        const known = this.results.get(key);
        if (known || superseded()) return known;
        const result = await this.run<RenderResult>('render', job, namesOf(job.sources));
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
    const result =
      this.checked.get(key) ?? (await this.inLane(set, () => this.run<object>('check', sources, namesOf(sources))));
    const verdict: { problem?: Problem } = isProblem(result) ? { problem: result } : result;
    this.checked.set(key, verdict);
    return verdict.problem;
  }

  readCatalog(name: string, files: CatalogFiles): Promise<Catalog | Problem> {
    return this.inLane(`AddonCatalog ${name}`, () => this.run<Catalog>('catalog', files, 'reading it'));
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

  private run<T = RenderResult>(name: string, task: unknown, subject: string): Promise<T | Problem> {
    const work = (): Promise<T | Problem> => this.free.add(() => this.onThread<T>(name, task, subject));
    return new Promise((resolve, reject) => this.turns.add(() => work().then(resolve, reject), 0));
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
      return { reason: 'RenderFailed', message: `${subject}: ${limit}` } satisfies Problem;
    } finally {
      clearTimeout(timer);
    }
  }
}

function namesOf(sources: Source[]): string {
  return sources.map(({ entry }) => describeEntry(entry)).join(', ');
}

/** What a result turns on beside its sources. With no `inputs` nothing is a template, and the values do not count. */
function variablesOf({ sources: _sources, values, charts = {}, ...rest }: RenderJob): unknown[] {
  const outputs = Object.values(charts).map(({ input, files, again }) => [input, digestsOf(files), digestsOf(again)]);
  return [rest, rest.inputs && values, outputs];
}

function fingerprint(sources: Source[], ...rest: unknown[]): string {
  const contents = sources.map((source) => [
    source.entry,
    ('versions' in source ? source.versions : [source]).map((one) => ({ ...one, files: digestsOf(one.files) })),
  ]);
  return sha256(canonicalJson([contents, rest]));
}

function digestsOf(files: SourceFile[] = []): unknown {
  return files.map(({ place, digest, template }) => [place, digest, template]);
}
