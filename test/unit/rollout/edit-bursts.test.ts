import { expect, test } from 'vitest';
import { EditBursts } from '../../../src/rollout/edit-bursts.js';

test('each edit starts the quiet time anew, up to ten of them', () => {
  const bursts = new EditBursts(1000);
  const waits = [
    ['a', 0],
    ['a', 400],
    ['b', 900],
    ['b', 1900],
    ['c', 9500],
    ['d', 10_000],
  ] as const;
  expect(waits.map(([revision, now]) => bursts.remainingMs('set', revision, now))).toEqual([
    1000, 600, 1000, 0, 500, 0,
  ]);
  bursts.forget('set');
  expect(bursts.remainingMs('set', 'd', 10_000)).toBe(1000);
});
