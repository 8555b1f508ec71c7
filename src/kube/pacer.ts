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

/** With so many replies waiting, a rest is as long as the work before it. With fewer it is shorter. */
const CROWD = 5;

/** In a process that other work keeps busy, a rest ends after so many times its length. */
const MAX_REST = 8;

/**
 * Reads for the clusters that send a lot, in short slices with rests between, the least busy first.
 * However many of them there are, the event loop stays free for the rest.
 */
export class Pacer {
  private readonly waiting = new Set<Backlog>();
  private isScheduled = false;
  private restMs = 0;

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
    // Promises settle between the two, so what the callers do with their replies is timed too.
    setImmediate(() => {
      this.restMs += (performance.now() - started) * Math.min(Math.max(this.waiting.size, 1) / CROWD, 1);
      if (this.restMs < SLICE_MS) return this.resume();
      void rest(this.restMs).then(() => this.resume());
      this.restMs = 0;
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

/** Waits until the process has stood idle for `ms`. Only in idle time do passes that wait give up their slots. */
async function rest(ms: number): Promise<void> {
  const start = performance.eventLoopUtilization();
  for (let passed = { idle: 0, active: 0 }; passed.idle < ms && passed.idle + passed.active < MAX_REST * ms;) {
    await sleep(Math.ceil(ms - passed.idle));
    passed = performance.eventLoopUtilization(start);
  }
}
