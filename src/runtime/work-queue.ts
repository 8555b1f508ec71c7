import { backoff } from './backoff.js';
import { UNTRACKED, type Dependencies } from './dependencies.js';
import type { Log } from './log.js';
import { ConflictError, type ReconcileContext, type ReconcileResult } from './reconcile.js';
import { Slots } from './slots.js';

/** The higher goes first. */
export const Priority = { resync: 0, change: 10, urgent: 20 } as const;

export interface WorkQueueOptions<T> {
  /** The controller's name in logs and metrics. */
  name: string;
  keyOf: (item: T) => string;
  reconcile: (item: T, context: ReconcileContext) => Promise<ReconcileResult>;
  /** `atStart`: the item was added before `start`, as every existing object is. Default: `Priority.change`. */
  priorityOf?: (item: T, atStart: boolean) => number;
  concurrency: number;
  /** Needed if `reconcile` tracks its inputs. */
  dependencies?: Dependencies;
  log: Log;
}

interface QueueEntry<T> {
  item: T;
  failures: number;
  running: boolean;
  /** Whether an input has changed since the last reconcile began. */
  outdated: boolean;
  /** The inputs that were tracked with `later`, and have changed during the running reconcile. */
  changedMeanwhile?: Set<string>;
  /** Why the next reconcile is due. */
  causes: Set<string>;
  /** Set while the item is queued. A higher priority replaces this object, which voids the earlier place in the queue. */
  queued?: { priority: number };
  timer?: { handle: NodeJS.Timeout; due: number };
}

const FAILED: ReconcileResult = { maxBackoff: 30_000 };
const CONFLICTED: ReconcileResult = { maxBackoff: 10_000 };
const MAX_TIMER_MS = 2 ** 31 - 1;
const MAX_CAUSES = 5;

/** Reconciles each key once at a time, and merges the additions of a key that is already queued. */
export class WorkQueue<T> {
  onFinish: ((result: 'done' | 'retry' | 'error', seconds: number) => void) | undefined;
  private readonly entries = new Map<string, QueueEntry<T>>();
  private readonly runs = new Set<Promise<void>>();
  private readonly slots: Slots;
  private state: 'new' | 'started' | 'stopped' = 'new';

  constructor(private readonly options: WorkQueueOptions<T>) {
    this.slots = new Slots(options.concurrency);
  }

  get name(): string {
    return this.options.name;
  }

  get waiting(): number {
    return this.slots.waiting;
  }

  start(): void {
    if (this.state !== 'new') return;
    this.state = 'started';
    const due = [...this.entries.values()].filter(({ queued }) => queued);
    const ranked = due.map((entry) => ({ entry, priority: this.priorityOf(entry.item, true) }));
    for (const { entry, priority } of ranked.sort((a, b) => b.priority - a.priority)) {
      entry.queued = { priority };
      this.dispatch(entry, entry.queued);
    }
  }

  /** Queues an item whose input has changed, and clears its back-off. */
  add(item: T, cause: string, priority = this.priorityOf(item, false)): void {
    const entry = this.ensureEntry(item);
    entry.failures = 0;
    entry.outdated = true;
    this.enqueue(entry, cause, priority);
  }

  /** Batches a burst of changes into one reconcile, at most `ms` after the first. */
  addAfter(item: T, cause: string, ms: number): void {
    this.schedule(this.ensureEntry(item), cause, ms, Priority.change);
  }

  /** The item's name in `Dependencies`. */
  readerOf(item: T): string {
    return `${this.name} ${this.options.keyOf(item)}`;
  }

  /** Starts nothing more, and resolves when the running reconciles have ended. */
  async stop(): Promise<void> {
    this.state = 'stopped';
    this.slots.clear();
    for (const entry of this.entries.values()) clearTimeout(entry.timer?.handle);
    await Promise.all(this.runs);
  }

  private priorityOf(item: T, atStart: boolean): number {
    return this.options.priorityOf?.(item, atStart) ?? Priority.change;
  }

  private ensureEntry(item: T): QueueEntry<T> {
    const key = this.options.keyOf(item);
    const entry = this.entries.get(key) ?? { item, failures: 0, running: false, outdated: false, causes: new Set() };
    this.entries.set(key, entry);
    return entry;
  }

  private schedule(entry: QueueEntry<T>, cause: string, ms: number, priority: number): void {
    const due = performance.now() + ms;
    if (this.state === 'stopped' || (entry.timer && entry.timer.due <= due)) return;
    clearTimeout(entry.timer?.handle);
    entry.timer = { due, handle: setTimeout(() => this.enqueue(entry, cause, priority), Math.min(ms, MAX_TIMER_MS)) };
  }

  private enqueue(entry: QueueEntry<T>, cause: string, priority: number): void {
    clearTimeout(entry.timer?.handle);
    entry.timer = undefined;
    if (entry.causes.size < MAX_CAUSES) entry.causes.add(cause);
    if (entry.queued && entry.queued.priority >= priority) return;
    entry.queued = { priority };
    if (!entry.running) this.dispatch(entry, entry.queued);
  }

  private dispatch(entry: QueueEntry<T>, queued: { priority: number }): void {
    if (this.state !== 'started') return;
    this.slots.add(() => {
      if (entry.queued !== queued) return undefined;
      entry.queued = undefined;
      const run = this.run(entry, queued.priority).finally(() => this.runs.delete(run));
      this.runs.add(run);
      return run;
    }, queued.priority);
  }

  private async run(entry: QueueEntry<T>, priority: number): Promise<void> {
    const key = this.options.keyOf(entry.item);
    const startedAt = performance.now();
    const context = this.createContext(entry, priority);
    context.debug('reconcile started', () => ({ causes: [...entry.causes] }));
    entry.causes.clear();
    entry.running = true;
    entry.outdated = false;
    const result = await this.options.reconcile(entry.item, context).catch((err: unknown) => this.onError(key, err));
    for (const input of entry.changedMeanwhile ?? [])
      this.enqueue(entry, `${input} changed`, this.priorityOf(entry.item, false));
    entry.changedMeanwhile = undefined;
    entry.running = false;
    const ms = performance.now() - startedAt;
    context.debug('reconcile finished', () => ({ ...result, durationMs: Math.round(ms) }));
    this.onFinish?.(classify(result), ms / 1000);
    this.scheduleNext(key, entry, result);
  }

  private onError(key: string, err: unknown): ReconcileResult {
    if (err instanceof ConflictError) return CONFLICTED;
    if (this.state !== 'stopped')
      this.options.log.error({ controller: this.name, key, err }, 'reconcile failed; retrying');
    return FAILED;
  }

  /** Arranges the item's next reconcile, or forgets the item if none is due. */
  private scheduleNext(
    key: string,
    entry: QueueEntry<T>,
    { requeueAfter, maxBackoff, resyncAfter }: ReconcileResult,
  ): void {
    if (maxBackoff === undefined) entry.failures = 0;
    if (requeueAfter !== undefined) this.schedule(entry, 'requeue', requeueAfter, Priority.change);
    if (entry.queued) this.dispatch(entry, entry.queued);
    else if (maxBackoff) this.schedule(entry, 'retry', backoff(++entry.failures, maxBackoff), Priority.resync);
    else if (resyncAfter) this.schedule(entry, 'resync', resyncAfter, Priority.resync);
    else if (!entry.timer) this.entries.delete(key);
  }

  private createContext(entry: QueueEntry<T>, priority: number): ReconcileContext {
    const { name: controller, keyOf, dependencies, log } = this.options;
    const { item } = entry;
    const reader = this.readerOf(item);
    const wake = (input: string, when?: 'later'): void => {
      if (when && entry.running) (entry.changedMeanwhile ??= new Set()).add(input);
      else this.add(item, `${input} changed`);
    };
    const track = dependencies?.begin(reader, wake) ?? UNTRACKED;
    return {
      priority,
      track: (input, when) => {
        if (when === 'never') entry.changedMeanwhile?.delete(input);
        track(input, when);
      },
      changed: (input) => dependencies?.changed(input, reader),
      superseded: () => entry.outdated,
      enqueue: (cause, when = {}) => {
        if (when.afterMs === undefined) this.add(item, cause, when.priority);
        else this.addAfter(item, cause, when.afterMs);
      },
      debug(message, fields) {
        if (log.isLevelEnabled('debug')) log.debug({ controller, key: keyOf(item), ...fields() }, message);
      },
    };
  }
}

function classify(result: ReconcileResult): 'done' | 'retry' | 'error' {
  if (result === FAILED) return 'error';
  return result.maxBackoff === undefined ? 'done' : 'retry';
}

/** A queue of any item, as the manager runs and measures it. */
export type Queue = Pick<WorkQueue<never>, 'name' | 'start' | 'stop' | 'waiting' | 'onFinish'>;
