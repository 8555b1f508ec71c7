import { setTimeout as sleep } from 'node:timers/promises';
import { inject } from 'vitest';
import { DEFAULT_TIMINGS, type Timings } from '../../src/runtime/timings.js';

/** The waits that the running project shortens, from vitest.config.ts. Only `integration` shortens any. */
export const projectTimings = (): Partial<Timings> => (inject as any)('timings') ?? {};

export const timingFlags = (timings: Partial<Timings>) =>
  Object.entries(timings).map(([name, ms]) => `--timing=${name}=${ms}`);

/** Waits for longer than a prune or an uninstall takes to start, to show that none does. */
export function outlastGrace() {
  const { pruneGraceMs, guardQuietMs } = { ...DEFAULT_TIMINGS, ...projectTimings() };
  return sleep(Math.max(pruneGraceMs, guardQuietMs) + 1000);
}
