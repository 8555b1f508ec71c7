import { performance } from 'node:perf_hooks';
import PQueue from 'p-queue';

const IDLE_MS = 100;

/**
 * A concurrency limit that bounds CPU load. If the process goes idle while some work runs, that work is only waiting, say
 * for a cluster that fell silent, so it gives up its slot and runs on.
 */
export class Slots {
  private readonly queue: PQueue;

  /** No work keeps its slot for longer than `maxHoldMs`. */
  constructor(
    concurrency: number,
    private readonly maxHoldMs = Infinity,
  ) {
    this.queue = new PQueue({ concurrency });
  }

  get waiting(): number {
    return this.queue.size;
  }

  /** The highest priority goes first. `work` must not reject, and returns undefined if there is nothing left to do. */
  add(work: () => Promise<unknown> | undefined, priority: number): void {
    const hold = async (): Promise<void> => {
      const running = work();
      if (running) await this.untilDoneOrIdle(running);
    };
    void this.queue.add(hold, { priority });
  }

  clear(): void {
    this.queue.clear();
  }

  private untilDoneOrIdle(running: Promise<unknown>): Promise<void> {
    const start = performance.eventLoopUtilization();
    return new Promise((resolve) => {
      const free = (): void => {
        clearInterval(timer);
        // A long queue of work that needs no I/O must not keep the probes and the lease waiting.
        setImmediate(resolve);
      };
      const timer = setInterval(() => {
        const { idle, active } = performance.eventLoopUtilization(start);
        if (idle >= IDLE_MS * 0.8 || idle + active >= this.maxHoldMs) free();
      }, IDLE_MS);
      void running.then(free);
    });
  }
}

/** For which namespace a download runs, and from which host. */
export interface Download {
  namespace: string;
  host: string;
}

interface Waiter extends Download {
  since: number;
  start: () => void;
}

/**
 * A hard limit on concurrent downloads, shared so that a silent server or one tenant cannot take all slots. A host gets
 * half of them at most, and the last one is for a namespace and a host that have none. A namespace or a host that has
 * held a slot goes behind the others for as long as it held it.
 */
export class FairSlots {
  private readonly running = new Set<Waiter>();
  private readonly waiting = new Set<Waiter>();
  private readonly behindUntil = new Map<string, number>();

  constructor(private readonly size: number) {}

  /** `signal` ends the wait, with its reason as the error. It does not end the work. */
  async run<T>(download: Download, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const slot = await new Promise<Waiter>((resolve, reject) => {
      signal?.throwIfAborted();
      const waiter: Waiter = { ...download, since: performance.now(), start: () => resolve(waiter) };
      signal?.addEventListener('abort', () => this.waiting.delete(waiter) && reject(signal.reason), { once: true });
      this.waiting.add(waiter);
      this.fill();
    });
    const started = performance.now();
    try {
      return await work();
    } finally {
      this.release(slot, performance.now() - started);
    }
  }

  private release(slot: Waiter, heldMs: number): void {
    const now = performance.now();
    this.running.delete(slot);
    for (const key of keysOf(slot)) {
      this.behindUntil.set(key, Math.max(this.behindUntil.get(key) ?? 0, now + heldMs));
    }
    const [longestWaiting] = this.waiting;
    for (const [key, until] of this.behindUntil) {
      if (until < (longestWaiting?.since ?? now)) this.behindUntil.delete(key);
    }
    this.fill();
  }

  private fill(): void {
    while (this.running.size < this.size) {
      const allowed = [...this.waiting].filter((waiter) => this.mayStart(waiter));
      if (allowed.length === 0) return;
      const next = allowed.reduce((first, other) => (this.rankOf(other) < this.rankOf(first) ? other : first));
      this.waiting.delete(next);
      this.running.add(next);
      next.start();
    }
  }

  private mayStart({ namespace, host }: Download): boolean {
    const others = [...this.running];
    const free = this.size - others.length;
    const onHost = others.filter((other) => other.host === host).length;
    return free > onHost && (free > 1 || !others.some((other) => other.namespace === namespace));
  }

  private rankOf(waiter: Waiter): number {
    return keysOf(waiter).reduce((sum, key) => sum + Math.max(waiter.since, this.behindUntil.get(key) ?? 0), 0);
  }
}

function keysOf({ namespace, host }: Download): string[] {
  return [`namespace ${namespace}`, `host ${host}`];
}
