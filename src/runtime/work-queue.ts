import { performance } from 'node:perf_hooks';
import PQueue from 'p-queue';
import { backoff } from './backoff.js';
import type { Log } from './log.js';

/** `done` waits for the next change. `retry` backs off up to `maxMs`. `recheck` comes back behind all real changes. */
export type Outcome = { next: 'done' } | { next: 'retry'; maxMs: number } | { next: 'recheck'; afterMs: number };

export const DONE: Outcome = { next: 'done' };

export interface WorkQueueOptions<T> {
  keyOf: (item: T) => string;
  /** `superseded` tells whether `add` was called for the item meanwhile, and so is sure to run once more. */
  run: (item: T, superseded: () => boolean) => Promise<Outcome>;
  concurrency: number;
  log: Log;
}

interface Entry<T> {
  item: T;
  failures: number;
  running: boolean;
  /** An input has changed since the last run began. */
  outdated: boolean;
  /** The entry's one valid place in the queue, or its claim to one once the current run ends. */
  ticket?: { priority: number };
  timer?: { handle: NodeJS.Timeout; due: number };
}

const Priority = { recheck: 0, change: 1 } as const;
const FAILED: Outcome = { next: 'retry', maxMs: 30_000 };
const PATIENCE_MS = 100;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Runs one item per key at a time, and merges the additions of a key that come before its turn. */
export class WorkQueue<T> {
  onRun: ((result: 'done' | 'retry' | 'error', seconds: number) => void) | undefined;
  private readonly entries = new Map<string, Entry<T>>();
  private readonly runs = new Set<Promise<void>>();
  private readonly slots: PQueue;
  private stopped = false;

  constructor(private readonly options: WorkQueueOptions<T>) {
    this.slots = new PQueue({ concurrency: options.concurrency, autoStart: false });
  }

  get waiting(): number {
    return this.slots.size;
  }

  start(): void {
    this.slots.start();
  }

  /** For a changed input, so it also clears the back-off. */
  add(item: T): void {
    const entry = this.entryOf(item);
    entry.failures = 0;
    entry.outdated = true;
    this.enqueue(entry, Priority.change);
  }

  /** Gathers a burst of changes into one run, at most `ms` after the first. */
  addAfter(item: T, ms: number): void {
    this.schedule(this.entryOf(item), ms, Priority.change);
  }

  /** Starts nothing more, and resolves when what is running has ended. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.slots.clear();
    for (const entry of this.entries.values()) clearTimeout(entry.timer?.handle);
    await Promise.all(this.runs);
  }

  private entryOf(item: T): Entry<T> {
    const key = this.options.keyOf(item);
    const entry = this.entries.get(key) ?? { item, failures: 0, running: false, outdated: false };
    this.entries.set(key, entry);
    return entry;
  }

  private schedule(entry: Entry<T>, ms: number, priority: number): void {
    const due = performance.now() + ms;
    if (this.stopped || (entry.timer && entry.timer.due <= due)) return;
    clearTimeout(entry.timer?.handle);
    entry.timer = { due, handle: setTimeout(() => this.enqueue(entry, priority), Math.min(ms, MAX_TIMER_MS)) };
  }

  private enqueue(entry: Entry<T>, priority: number): void {
    clearTimeout(entry.timer?.handle);
    entry.timer = undefined;
    if (entry.ticket && entry.ticket.priority >= priority) return;
    entry.ticket = { priority };
    if (!entry.running) this.line(entry, entry.ticket);
  }

  private line(entry: Entry<T>, ticket: { priority: number }): void {
    if (this.stopped) return;
    void this.slots.add(async () => {
      if (entry.ticket !== ticket) return;
      entry.ticket = undefined;
      const run = this.run(entry).finally(() => this.runs.delete(run));
      this.runs.add(run);
      await doneOrMerelyWaiting(run);
    }, ticket);
  }

  private async run(entry: Entry<T>): Promise<void> {
    const key = this.options.keyOf(entry.item);
    entry.running = true;
    entry.outdated = false;
    const started = performance.now();
    const outcome = await this.options
      .run(entry.item, () => entry.outdated)
      .catch((err: unknown): Outcome => {
        if (!this.stopped) this.options.log.error({ key, err }, 'reconcile failed, and will be tried again');
        return FAILED;
      });
    entry.running = false;
    this.onRun?.(
      outcome === FAILED ? 'error' : outcome.next === 'retry' ? 'retry' : 'done',
      (performance.now() - started) / 1000,
    );
    if (outcome.next !== 'retry') entry.failures = 0;
    if (entry.ticket) this.line(entry, entry.ticket);
    else if (outcome.next === 'retry') this.schedule(entry, backoff(++entry.failures, outcome.maxMs), Priority.recheck);
    else if (outcome.next === 'recheck') this.schedule(entry, outcome.afterMs, Priority.recheck);
    else if (!entry.timer) this.entries.delete(key);
  }
}

/**
 * The slots bound the load on this process. A run during which the process has stood idle is only waiting, say for a
 * cluster that fell silent, so it gives up its slot. Its key stays taken until it ends.
 */
function doneOrMerelyWaiting(run: Promise<void>): Promise<void> {
  const start = performance.eventLoopUtilization();
  return new Promise((resolve) => {
    const free = (): void => {
      clearInterval(timer);
      resolve();
    };
    const timer = setInterval(() => {
      if (performance.eventLoopUtilization(start).idle >= PATIENCE_MS * 0.8) free();
    }, PATIENCE_MS);
    void run.then(free);
  });
}
