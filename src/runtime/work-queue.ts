import { performance } from 'node:perf_hooks';
import { backoff } from './backoff.js';
import type { Log } from './log.js';
import { Slots } from './slots.js';

/** `done` waits for the next change. `retry` backs off up to `maxMs`. `recheck` comes back behind all real changes. */
export type Outcome = { next: 'done' } | { next: 'retry'; maxMs: number } | { next: 'recheck'; afterMs: number };

export const DONE: Outcome = { next: 'done' };

/** The higher goes first. */
export const Priority = { recheck: 0, change: 10, urgent: 20 } as const;

export interface WorkQueueOptions<T> {
  keyOf: (item: T) => string;
  /** `superseded` tells whether `add` was called for the item meanwhile, and so is sure to run once more. */
  run: (item: T, superseded: () => boolean, priority: number) => Promise<Outcome>;
  /** That of an addition. `atStart`: it came before `start`, as all that exists does. Default: that of a change. */
  priorityOf?: (item: T, atStart: boolean) => number;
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

const FAILED: Outcome = { next: 'retry', maxMs: 30_000 };
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Runs one item per key at a time, and merges the additions of a key that come before its turn. */
export class WorkQueue<T> {
  onRun: ((result: 'done' | 'retry' | 'error', seconds: number) => void) | undefined;
  private readonly entries = new Map<string, Entry<T>>();
  private readonly runs = new Set<Promise<void>>();
  private readonly slots: Slots;
  private state: 'new' | 'started' | 'stopped' = 'new';

  constructor(private readonly options: WorkQueueOptions<T>) {
    this.slots = new Slots(options.concurrency);
  }

  get waiting(): number {
    return this.slots.waiting;
  }

  start(): void {
    if (this.state !== 'new') return;
    this.state = 'started';
    const due = [...this.entries.values()].filter(({ ticket }) => ticket);
    const ranked = due.map((entry) => ({ entry, priority: this.priorityOf(entry.item, true) }));
    for (const { entry, priority } of ranked.sort((a, b) => b.priority - a.priority))
      this.line(entry, (entry.ticket = { priority }));
  }

  /** For a changed input, so it also clears the back-off. */
  add(item: T, priority = this.priorityOf(item, false)): void {
    const entry = this.entryOf(item);
    entry.failures = 0;
    entry.outdated = true;
    this.enqueue(entry, priority);
  }

  /** Gathers a burst of changes into one run, at most `ms` after the first. */
  addAfter(item: T, ms: number): void {
    this.schedule(this.entryOf(item), ms, Priority.change);
  }

  /** Starts nothing more, and resolves when what is running has ended. */
  async stop(): Promise<void> {
    this.state = 'stopped';
    this.slots.clear();
    for (const entry of this.entries.values()) clearTimeout(entry.timer?.handle);
    await Promise.all(this.runs);
  }

  private priorityOf(item: T, atStart: boolean): number {
    return this.options.priorityOf?.(item, atStart) ?? Priority.change;
  }

  private entryOf(item: T): Entry<T> {
    const key = this.options.keyOf(item);
    const entry = this.entries.get(key) ?? { item, failures: 0, running: false, outdated: false };
    this.entries.set(key, entry);
    return entry;
  }

  private schedule(entry: Entry<T>, ms: number, priority: number): void {
    const due = performance.now() + ms;
    if (this.state === 'stopped' || (entry.timer && entry.timer.due <= due)) return;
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
    if (this.state !== 'started') return;
    this.slots.add(() => {
      if (entry.ticket !== ticket) return undefined;
      entry.ticket = undefined;
      const run = this.run(entry, ticket.priority).finally(() => this.runs.delete(run));
      this.runs.add(run);
      return run;
    }, ticket.priority);
  }

  private async run(entry: Entry<T>, priority: number): Promise<void> {
    const key = this.options.keyOf(entry.item);
    entry.running = true;
    entry.outdated = false;
    const started = performance.now();
    const outcome = await this.options
      .run(entry.item, () => entry.outdated, priority)
      .catch((err: unknown): Outcome => {
        if (this.state !== 'stopped') this.options.log.error({ key, err }, 'reconcile failed, and will be tried again');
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
