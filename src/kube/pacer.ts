import { performance } from 'node:perf_hooks';

/** Data that has arrived and waits to be read. */
export interface Backlog {
  /** How much has lately been read from its cluster. */
  readonly load: number;
  /** Reads one chunk, and tells whether there are more. It does not throw. */
  step(): boolean;
}

const SLICE_MS = 4;

/**
 * Reads for the clusters that send a lot, in short slices and in half of the time at most, the least busy first.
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
      this.restMs += performance.now() - started;
      if (this.restMs < SLICE_MS) return this.resume();
      setTimeout(() => this.resume(), this.restMs);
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
