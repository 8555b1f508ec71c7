import { performance } from 'node:perf_hooks';

/** For whom a download runs, and from where. */
export interface Party {
  namespace: string;
  host: string;
}

interface Waiter {
  party: Party;
  since: number;
  start: () => void;
}

/**
 * A hard bound on the downloads that run at once, shared so that a silent server or one tenant cannot take it all. A host
 * gets half of the slots at most, and the last slot is for a namespace and a host that have none. Whoever has held a slot
 * goes behind the others for as long again.
 */
export class FairSlots {
  private readonly running = new Set<Waiter>();
  private readonly waiting = new Set<Waiter>();
  private readonly behindUntil = new Map<string, number>();

  constructor(private readonly size: number) {}

  /** `signal` ends the wait, with its reason as the error. It does not end the work. */
  async run<T>(party: Party, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const slot = await this.acquire(party, signal);
    const started = performance.now();
    try {
      return await work();
    } finally {
      this.release(slot, performance.now() - started);
    }
  }

  private acquire(party: Party, signal: AbortSignal | undefined): Promise<Waiter> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const leave = (): void => {
        this.waiting.delete(waiter);
        reject(signal?.reason);
      };
      const start = (): void => {
        signal?.removeEventListener('abort', leave);
        resolve(waiter);
      };
      const waiter: Waiter = { party, since: performance.now(), start };
      signal?.addEventListener('abort', leave, { once: true });
      this.waiting.add(waiter);
      this.fill();
    });
  }

  private release(slot: Waiter, heldMs: number): void {
    const now = performance.now();
    this.running.delete(slot);
    for (const key of keysOf(slot.party)) {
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
      const allowed = [...this.waiting].filter(({ party }) => this.mayStart(party));
      if (allowed.length === 0) return;
      const next = allowed.reduce((first, other) => (this.rankOf(other) < this.rankOf(first) ? other : first));
      this.waiting.delete(next);
      this.running.add(next);
      next.start();
    }
  }

  private mayStart({ namespace, host }: Party): boolean {
    const others = [...this.running].map(({ party }) => party);
    const free = this.size - others.length;
    const onHost = others.filter((other) => other.host === host).length;
    return free > onHost && (free > 1 || !others.some((other) => other.namespace === namespace));
  }

  private rankOf({ party, since }: Waiter): number {
    return keysOf(party).reduce((sum, key) => sum + Math.max(since, this.behindUntil.get(key) ?? 0), 0);
  }
}

function keysOf({ namespace, host }: Party): string[] {
  return [`namespace ${namespace}`, `host ${host}`];
}
