import { inject } from 'vitest';
import type { Timings } from '../../src/runtime/timings.js';

/** The waits that the running project shortens, from vitest.config.ts. */
export const projectTimings = (): Partial<Timings> => (inject as any)('timings') ?? {};

export const timingFlags = (timings: Partial<Timings>) =>
  Object.entries(timings).map(([name, ms]) => `--timing=${name}=${ms}`);
