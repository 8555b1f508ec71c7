import { afterEach, expect, test, vi } from 'vitest';
import { DialLimiter } from '../../../src/clusters/dial-limiter.js';

afterEach(() => void vi.useRealTimers());

test.for([
  ['none has succeeded yet', [], 400],
  ['they are fast', [100, 100, 100], 150],
  ['one slow server among fast ones', [100, 4000, 100], 150],
  ['they are all slow', [3000, 4000, 3000], 4500],
  ['the overload has passed', [...Array(15).fill(4000), ...Array(8).fill(100)], 150],
] as const)('how long a silent attempt keeps its slot: %s', ([, times, expected]) => {
  const dials = new DialLimiter();
  for (const ms of times) dials.succeeded(ms);
  expect(dials.patienceMs).toBe(expected);
});

test('an overload is forgotten, even if nothing has connected since', () => {
  vi.useFakeTimers();
  const dials = new DialLimiter();
  dials.succeeded(4000);
  vi.advanceTimersByTime(30_000);
  expect(dials.patienceMs).toBe(400);
});
