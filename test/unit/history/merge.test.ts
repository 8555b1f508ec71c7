import { expect, test } from 'vitest';
import { fitHistories, mergeHistories } from '../../../src/history/merge.js';

const at = (second) => new Date(second * 1000).toISOString();
const change = (second, message, more = {}) => ({
  time: at(second),
  reason: 'NewRevision',
  message,
  objectCount: 1,
  ...more,
});
const of = (...changes): any => ({ namespace: 'n', name: 'set', changes });
const [A, B] = [change(1, 'a'), change(1, 'b')];
const AGAIN = change(5, 'a', { firstTime: at(1), count: 2 });

test.for([
  ['a copy', [A, B], [A, B], [A, B]],
  ['a binding that has lost its older changes', [A, B], [B], [A, B]],
  ['a new binding, in the same second', [B], [A], [B, A]],
  ['a change that was repeated', [A, B], [B, AGAIN], [B, AGAIN]],
  ['a status from a backup', [B, AGAIN], [A, B], [B, AGAIN]],
] as const)('%s', ([, stored, reported, merged]) => {
  expect(mergeHistories([of(...stored), of(...reported)])).toEqual([of(...merged)]);
});

test('the oldest changes of a hundred sets give way, so that the object can be stored', () => {
  const histories = Array.from({ length: 100 }, (_, set) => ({
    ...of(...Array.from({ length: 30 }, (_, index) => change(index * 100 + set, 'x'.repeat(500)))),
    name: `set-${set}`,
  }));
  const fitted = fitHistories(histories);
  expect(JSON.stringify(fitted).length).toBeLessThan(520_000);
  expect(fitted.map(({ changes }) => changes.at(-1))).toEqual(histories.map(({ changes }) => changes.at(-1)));
});
