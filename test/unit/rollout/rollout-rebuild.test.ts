import { expect, test } from 'vitest';
import { decideRevisionOrder } from '../../../src/rollout/desired-revision.js';
import { isAheadOfState, positionOf, rebuildRollout } from '../../../src/rollout/rebuild.js';
import { completeRollout, failRollout, startRollout, undoRollout } from '../../../src/rollout/transitions.js';

const FIRST = completeRollout(startRollout(undefined, 'one', [], 100));
const SECOND_BEGUN = startRollout(FIRST, 'two', [], 200);
const SECOND = completeRollout(SECOND_BEGUN);
const THIRD_BEGUN = startRollout(SECOND, 'three', [], 300);
const ROLLED_BACK = failRollout(THIRD_BEGUN, 'it failed', 'Rollback');
const UNDONE = undoRollout(SECOND);
const anew = (revision) => startRollout(undefined, revision, [], 900);
const ALL = ['one', 'two', 'three'];

test.for([[[FIRST, SECOND_BEGUN, SECOND, THIRD_BEGUN, ROLLED_BACK]], [[FIRST, SECOND_BEGUN, SECOND, UNDONE]]])(
  'a cluster is ahead of each earlier state and of no later one: %#',
  ([course]) => {
    const found = course.map((seen) => course.map((state) => isAheadOfState(positionOf(seen), state)));
    expect(found).toEqual(course.map((_seen, seen) => course.map((_state, state) => seen > state)));
  },
);

test.for([
  ['an old copy', FIRST, [SECOND, THIRD_BEGUN], ALL, ['three', 'three', 'two']],
  ['a copy from before a promotion', SECOND_BEGUN, [SECOND], ALL, ['two', 'two', 'two']],
  ['a copy from before a rollback', THIRD_BEGUN, [ROLLED_BACK], ALL, ['three', 'two', 'two']],
  ['a copy from before an undo', SECOND, [UNDONE], ALL, ['two', 'one', 'one']],
  [
    'an old copy that has begun a rollout',
    startRollout(FIRST, 'three', [], 900),
    [SECOND],
    ALL,
    ['three', 'three', 'two'],
  ],
  ['a new state for what runs', anew('two'), [SECOND], ALL, ['two', 'two', 'two']],
  ['a new state for something newer', anew('three'), [THIRD_BEGUN], ALL, ['three', 'three', 'two']],
  ['a new state that took itself for the first', completeRollout(anew('two')), [FIRST], ALL, ['two', 'two', 'one']],
  ['a new state, with the good revision lost', anew('three'), [SECOND], ['three'], ['three', 'three', undefined]],
])('the observed, target and good revisions, rebuilt from %s', ([, state, seen, stored, expected]: any) => {
  const positions = seen.map(positionOf);
  const rebuilt = rebuildRollout(state, positions, new Set(stored), 1000);
  expect([rebuilt.observed, rebuilt.target, rebuilt.lastGood]).toEqual(expected);
  expect([rebuilt.approved, rebuilt.passed, rebuilt.replaces]).toEqual([undefined, [], true]);
  expect(rebuildRollout(rebuilt, positions, new Set(stored), 2000)).toBe(rebuilt);
});

test('a cluster that has seen a newer copy of a source is ahead of a later attempt', () => {
  const mark = (content, fetchedAt) => ({ entry: 'Directory app', asked: 'x', content, fetchedAt });
  const position = positionOf({ ...SECOND, sources: [mark('new', 20)] });
  const rebuilt = rebuildRollout({ ...THIRD_BEGUN, sources: [mark('old', 10)] }, [position], new Set(ALL), 1000);
  expect(rebuilt).toMatchObject({ target: 'two', sources: [mark('new', 20)] });
});

test.for([
  ['the good revision', 'two', 'two'],
  ['an earlier one', 'one', 'two'],
  ['one that the rollout does not know', 'other', 'other'],
])('a cluster that waits for its turn with %s', ([, revision, expected]) => {
  expect(decideRevisionOrder(THIRD_BEGUN, 'fleet/a', { revision } as any)).toEqual({
    revision: expected,
    awaited: 'three',
  });
});
