/** How the jobs of one `FairSlots` share it. */
export interface SharingRules<Job> {
  /** Whether the job may take one of the `free` slots, beside those that run. */
  mayStart(job: Job, running: readonly Job[], free: number): boolean;
  /** The owners on whose behalf the job runs. Each goes behind the others for as long as the job has had its slot. */
  ownersOf(job: Job): string[];
}

interface Waiter<Job> {
  job: Job;
  since: number;
  start: () => void;
}

/** A hard limit on slow jobs, shared so that nobody waits behind another's backlog. The highest priority goes first. */
export class FairSlots<Job extends Pick<Requester, 'priority' | 'begunAt'>> {
  private readonly running = new Set<Waiter<Job>>();
  private readonly waiting = new Set<Waiter<Job>>();
  /** By owner, the time that its waiting jobs count as having come, at the earliest. */
  private readonly behindUntil = new Map<string, number>();

  constructor(
    private readonly size: number,
    private readonly rules: SharingRules<Job>,
  ) {}

  /** `signal` ends the wait, with its reason as the error. Work that has started runs on. */
  async run<T>(job: Job, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const slot = await new Promise<Waiter<Job>>((resolve, reject) => {
      signal?.throwIfAborted();
      const waiter = { job, since: job.begunAt ?? performance.now(), start: () => resolve(waiter) };
      const giveUp = (): void => {
        if (this.waiting.delete(waiter)) reject(signal?.reason);
      };
      signal?.addEventListener('abort', giveUp, { once: true });
      this.waiting.add(waiter);
      this.fill();
    });
    const started = performance.now();
    try {
      return await work();
    } finally {
      this.free(slot, performance.now() - started);
    }
  }

  private free(slot: Waiter<Job>, usedMs: number): void {
    const now = performance.now();
    this.running.delete(slot);
    for (const key of this.rules.ownersOf(slot.job)) {
      this.behindUntil.set(key, Math.max(this.behindUntil.get(key) ?? 0, now + usedMs));
    }
    const [longestWaiting] = this.waiting;
    for (const [key, until] of this.behindUntil) {
      if (until < (longestWaiting?.since ?? now)) this.behindUntil.delete(key);
    }
    this.fill();
  }

  private fill(): void {
    while (this.running.size < this.size) {
      const running = [...this.running].map(({ job }) => job);
      const allowed = [...this.waiting].filter(({ job }) =>
        this.rules.mayStart(job, running, this.size - running.length),
      );
      if (allowed.length === 0) return;
      const next = allowed.reduce((first, other) => (this.compare(other, first) < 0 ? other : first));
      this.waiting.delete(next);
      this.running.add(next);
      next.start();
    }
  }

  private compare(a: Waiter<Job>, b: Waiter<Job>): number {
    const rank = ({ job, since }: Waiter<Job>): number =>
      this.rules.ownersOf(job).reduce((sum, key) => sum + Math.max(since, this.behindUntil.get(key) ?? 0), 0);
    return (b.job.priority ?? 0) - (a.job.priority ?? 0) || rank(a) - rank(b) || a.since - b.since;
  }
}

/** Whose work it is, as a set's `namespace/name`, and the priority of the reconcile that waits for it. */
export interface Requester {
  set: string;
  priority?: number;
  /** When the first of several jobs in a row began, by `performance.now`. All take its place in the queue, so work ends in turn. */
  begunAt?: number;
}

export interface Download extends Partial<Requester> {
  namespace: string;
  host: string;
  repository?: string;
}

/**
 * A host gets half of the slots, and the last one is for a namespace and a host that have none. A registry serves many
 * repositories, so a set and a repository that have no slot may go past its half.
 */
export const DOWNLOAD_RULES: SharingRules<Download> = {
  mayStart(job, running, free) {
    const sharing = (key: keyof Download): number => running.filter((other) => other[key] === job[key]).length;
    const isNewcomer = free > 2 && sharing('set') + sharing('repository') === 0;
    return (free > sharing('host') || isNewcomer) && (free > 1 || sharing('namespace') === 0);
  },
  ownersOf: ({ namespace, host, set = namespace }) => [`namespace ${namespace}`, `host ${host}`, `set ${set}`],
};

/** For work that needs the processor. Half of the slots are for anyone, and the rest for sets that have none. */
export const RUN_RULES: SharingRules<Requester> = {
  mayStart: ({ set }, running, free) => free > running.length || running.every((other) => other.set !== set),
  ownersOf: ({ set }) => [set],
};
