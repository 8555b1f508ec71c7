import { performance } from 'node:perf_hooks';
import { LRUCache } from 'lru-cache';
import { isProblem, type Problem } from '../api/reasons.js';
import { upTo } from '../lib/cache.js';

/** Varies a delay by up to 20% either way, so that what failed together is not retried together. */
export function jitter(ms: number): number {
  return Math.round(ms * (0.8 + Math.random() * 0.4));
}

/** The wait after this many failures in a row. It doubles from a quarter of a second. */
export function backoff(failures: number, maxMs: number): number {
  return jitter(Math.min(250 * 2 ** Math.max(failures - 1, 0), maxMs));
}

export interface FailureRule {
  /** This many failures in a row cost no wait. */
  free: number;
  firstMs: number;
  maxMs: number;
  /** After this long without a failure, the count starts again. */
  forgetMs: number;
}

/** A back-off for a failure that comes back after each apparent success. Only time resets it. */
export class FailureBackoff {
  total = 0;
  private inARow = 0;
  private lastAt = -Infinity;

  constructor(private readonly rule: FailureRule) {}

  /** Counts a failure, and returns the wait for it. */
  add(now = performance.now()): number {
    const { free, firstMs, maxMs, forgetMs } = this.rule;
    this.inARow = now - this.lastAt > forgetMs ? 1 : this.inARow + 1;
    this.lastAt = now;
    this.total++;
    return this.inARow <= free ? 0 : jitter(Math.min(firstMs * 2 ** (this.inARow - free - 1), maxMs));
  }
}

/** `key` identifies one job, and `group` all jobs that differ from it only by their cluster. */
export interface WorkId {
  key: string;
  group: string;
}

/** How often a job or a group has failed, and when it may be tried again. */
interface RetryDelay {
  failures: number;
  until: number;
}

const FIRST_DELAY_MS = 2000;
const MAX_DELAY_MS = 30 * 60_000;
const REMEMBERED = 50_000;

/**
 * Spaces out the retries of costly work that ended in a transient Problem, such as a render past its time limit. That
 * Problem is returned for a time that grows with each failure. A group retries one job at a time, with a back-off of its
 * own, so retrying a runaway costs the same on a thousand clusters as on one. A first try is never delayed.
 */
export class RetryGate {
  private readonly failed = new LRUCache<string, RetryDelay & { problem: Problem }>(upTo(REMEMBERED));
  private readonly groups = new LRUCache<string, RetryDelay>(upTo(REMEMBERED));

  constructor(private readonly now: () => number = () => performance.now()) {}

  /** The last Problem, if it is too early to try again. */
  pendingProblem({ key, group }: WorkId): Problem | undefined {
    const last = this.failed.get(key);
    if (!last) return undefined;
    const retryAt = Math.max(last.until, this.groups.get(group)?.until ?? 0);
    return this.now() < retryAt ? last.problem : undefined;
  }

  async run<T extends object>(id: WorkId, work: () => Promise<T | Problem>): Promise<T | Problem> {
    const lastProblem = this.pendingProblem(id);
    if (lastProblem) return lastProblem;
    const failures = (this.failed.get(id.key)?.failures ?? 0) + 1;
    const groupFailures = this.groups.get(id.group)?.failures ?? 0;
    const isRetry = failures > 1;
    if (isRetry) this.groups.set(id.group, { failures: groupFailures, until: Infinity });
    const result = await work().finally(() => {
      if (isRetry) this.groups.delete(id.group);
    });
    if (!isProblem(result) || !result.retry) {
      this.failed.delete(id.key);
      return result;
    }
    this.failed.set(id.key, { problem: result, failures, until: this.now() + delayMs(failures) });
    // The group waits less than the job does, so that one runaway cannot take all of the group's retries.
    const until = this.now() + delayMs(groupFailures + 2) / 2;
    if (isRetry) this.groups.set(id.group, { failures: groupFailures + 1, until });
    return result;
  }
}

function delayMs(failures: number): number {
  return Math.min(FIRST_DELAY_MS * 4 ** (failures - 1), MAX_DELAY_MS);
}
