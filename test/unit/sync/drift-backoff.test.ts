import { expect, test } from 'vitest';
import { afterDrift, contestedUntil } from '../../../src/sync/drift/backoff.js';

/** The seconds that each repair waits, when the one before it lasted for the given seconds. */
function waits(lasted, isEdit, changeOf: any = () => 'replicas') {
  let backoff: any;
  return [0, ...lasted].map((seconds, index) => {
    const now = (backoff?.repairedAt ?? 0) + seconds * 1000;
    const { due, ...rest } = afterDrift(backoff, changeOf(index), isEdit, now);
    backoff = { ...rest, repairedAt: due };
    return (due - now) / 1000;
  });
}

const times = (amount, value) => Array(amount).fill(value);
const varied = (index) => `field ${index}`;

test.for([
  [
    'eight repairs that are undone at once start a wait, which doubles up to five minutes',
    times(18, 1),
    true,
    [...times(8, 0), 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300],
  ],
  ['deletions at once count', times(9, 1), false, [...times(8, 0), 1, 2]],
  ['differing edits at once count', times(9, 1), true, [...times(8, 0), 1, 2], varied],
  ['a repair that lasts clears the count', [...times(8, 1), 3600, 1], true, [...times(8, 0), 1, 0, 0]],
  ["an autoscaler's edit every 15 s starts a wait", times(8, 15), true, [0, 0, 0, 15, 30, 60, 120, 240, 300]],
  ['also if a repair lands just before its next look', [15, 15, 15, 0.1, 15], true, [0, 0, 0, 15, 30, 60]],
  ["so does a GitOps tool's every ten minutes", times(4, 600), true, [0, 0, 0, 300, 300]],
  ['differing edits 10 s apart are repaired at once', times(12, 10), true, times(13, 0), varied],
  ['deletions 10 s apart are repaired at once', times(12, 10), false, times(13, 0)],
  ['the same edit once an hour is repaired at once', times(12, 3600), true, times(13, 0)],
])('%s', ([, lasted, isEdit, expected, changeOf]: any) => {
  expect(waits(lasted, isEdit, changeOf)).toEqual(expected);
});

test('seeing the same drift again does not put its repair off', () => {
  const backoff = { strikes: 9, repairedAt: 0, change: 'replicas', lastedMs: 50, due: 2050 };
  expect(afterDrift(backoff, 'replicas', true, 1000)).toEqual(backoff);
});

test.for([
  ['a few undone repairs are no Conflict', 2, 50, 0, false],
  ['a fight is a Conflict between its rounds', 8, 50, 9000, true],
  ["so is an autoscaler's, whose next round is later", 3, 15_000, 20_000, true],
  ['the Conflict ends when the other side stays away', 3, 15_000, 60_000, false],
])('%s', ([, strikes, lastedMs, sinceRepairMs, expected]: any) => {
  expect(1000 + sinceRepairMs < contestedUntil({ strikes, repairedAt: 1000, change: '', lastedMs })).toBe(expected);
});
