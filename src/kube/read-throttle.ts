import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

/** Data that has arrived and waits to be read. */
export interface Backlog {
  /** How much has lately been read from its cluster. */
  readonly load: number;
  /** Reads one chunk, and tells whether there are more. It does not throw. */
  step(): boolean;
}

const SLICE_MS = 4;

/** With this many replies waiting, a pause is as long as the work before it. With fewer it is shorter. */
const FULL_PAUSE_AT = 5;

/** In a process that other work keeps busy, a pause ends after this many times its length. */
const MAX_PAUSE_FACTOR = 8;

/**
 * Reads the replies of clusters that send a lot in short time slices with pauses between, the least busy cluster first.
 * However many such clusters there are, the event loop stays free for other work.
 */
export class ReadThrottle {
  private readonly waiting = new Set<Backlog>();
  private isScheduled = false;
  private pauseMs = 0;

  add(backlog: Backlog): void {
    this.waiting.add(backlog);
    if (!this.isScheduled) this.schedule();
  }

  private schedule(): void {
    this.isScheduled = true;
    let started = 0;
    setImmediate(() => {
      started = performance.now();
      while (this.waiting.size > 0 && performance.now() - started < SLICE_MS) this.step();
    });
    // Promises settle between the two callbacks, so what the callers do with their replies is timed too.
    setImmediate(() => {
      this.pauseMs += (performance.now() - started) * Math.min(Math.max(this.waiting.size, 1) / FULL_PAUSE_AT, 1);
      if (this.pauseMs < SLICE_MS) return this.resume();
      void untilIdleFor(this.pauseMs).then(() => this.resume());
      this.pauseMs = 0;
    });
  }

  private resume(): void {
    this.isScheduled = false;
    if (this.waiting.size > 0) this.schedule();
  }

  private step(): void {
    const next = [...this.waiting].reduce((least, other) => (other.load < least.load ? other : least));
    this.waiting.delete(next);
    if (next.step()) this.waiting.add(next);
  }
}

/** Waits until the process has been idle for `ms`. Waiting reconciles give up their `Slots` only in idle time. */
async function untilIdleFor(ms: number): Promise<void> {
  const start = performance.eventLoopUtilization();
  for (let passed = { idle: 0, active: 0 }; passed.idle < ms && passed.idle + passed.active < MAX_PAUSE_FACTOR * ms;) {
    await sleep(Math.ceil(ms - passed.idle));
    passed = performance.eventLoopUtilization(start);
  }
}
