import { performance } from 'node:perf_hooks';
import PQueue from 'p-queue';

const IDLE_MS = 100;

/**
 * A concurrency limit that bounds CPU load. If the process goes idle while some work runs, that work is only waiting, say
 * for a cluster that fell silent, so it gives up its slot and runs on.
 */
export class Slots {
  private readonly queue: PQueue;

  /** Work gives up its slot after `maxSlotMs` even if the process is busy, and never before `minSlotMs`. */
  constructor(
    concurrency: number,
    private readonly maxSlotMs = Infinity,
    private readonly minSlotMs = (): number => 0,
  ) {
    this.queue = new PQueue({ concurrency });
  }

  get waiting(): number {
    return this.queue.size;
  }

  /** The highest priority goes first. `work` must not reject, and returns undefined if there is nothing left to do. */
  add(work: () => Promise<unknown> | undefined, priority: number): void {
    const occupySlot = async (): Promise<void> => {
      const running = work();
      if (running) await this.untilDoneOrIdle(running);
    };
    void this.queue.add(occupySlot, { priority });
  }

  clear(): void {
    this.queue.clear();
  }

  private untilDoneOrIdle(running: Promise<unknown>): Promise<void> {
    const start = performance.eventLoopUtilization();
    return new Promise((resolve) => {
      const free = (): void => {
        clearInterval(timer);
        // A long queue of work that needs no I/O must not delay the probes and the lease.
        setImmediate(resolve);
      };
      const timer = setInterval(() => {
        const { idle, active } = performance.eventLoopUtilization(start);
        const mayFree = idle >= IDLE_MS * 0.8 || idle + active >= this.maxSlotMs;
        if (mayFree && idle + active >= this.minSlotMs()) free();
      }, IDLE_MS);
      void running.then(free);
    });
  }
}
