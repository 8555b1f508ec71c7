/** Varies a delay by up to 20% either way, so that what failed together is not retried together. */
export function jitter(ms: number): number {
  return Math.round(ms * (0.8 + Math.random() * 0.4));
}

/** The wait after this many failures in a row. It doubles from a quarter of a second. */
export function backoff(failures: number, maxMs: number): number {
  return jitter(Math.min(250 * 2 ** Math.max(failures - 1, 0), maxMs));
}

export interface StrikeRule {
  /** This many failures in a row cost no wait. */
  free: number;
  firstMs: number;
  maxMs: number;
  /** After this long without a failure, the count starts again. */
  forgetMs: number;
}

/** A back-off for a failure that comes back after each apparent success. Only time resets it. */
export class Strikes {
  total = 0;
  private inARow = 0;
  private lastAt = -Infinity;

  constructor(private readonly rule: StrikeRule) {}

  /** Counts a failure, and returns the wait for it. */
  add(now = performance.now()): number {
    const { free, firstMs, maxMs, forgetMs } = this.rule;
    this.inARow = now - this.lastAt > forgetMs ? 1 : this.inARow + 1;
    this.lastAt = now;
    this.total++;
    return this.inARow <= free ? 0 : jitter(Math.min(firstMs * 2 ** (this.inARow - free - 1), maxMs));
  }
}
