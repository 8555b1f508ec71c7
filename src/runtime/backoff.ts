/** Within a fifth either way, so that what failed together does not come back together. */
export function jitter(ms: number): number {
  return Math.round(ms * (0.8 + Math.random() * 0.4));
}

/** The wait after so many failures in a row. It doubles from a quarter of a second. */
export function backoff(failures: number, maxMs: number): number {
  return jitter(Math.min(250 * 2 ** Math.max(failures - 1, 0), maxMs));
}
