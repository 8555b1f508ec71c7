import { expect, test } from 'vitest';
import { diffInventory } from '../../../src/inventory/delta.js';
import { guardPrunes } from '../../../src/sync/prune/pending-actions.js';
import { pruneToApprove } from '../../../src/sync/prune/plan.js';
import { dropped, inventory, LATER, NOW, placed, recorded, wanted } from '../../support/plan.js';

const TEN = 'abcdefghij'.split('');
const doomed = (amount, flags?) => TEN.slice(0, amount).map((name) => dropped(name, flags));
const holdOf = (objects, limits, more?) =>
  pruneToApprove(
    inventory(
      TEN.map((name) => recorded(name)),
      more,
    ),
    objects,
    { emptyInputs: [], ...limits },
  );

test.for([
  ['with no guard a prune of any size goes', doomed(9), {}, undefined],
  ['a prune at the count goes', doomed(3), { maxObjects: 3 }, undefined],
  ['a prune over the count is held', doomed(4), { maxObjects: 3 }, 'deletionGuard.maxObjects is 3'],
  ['a count of 0 holds every prune', doomed(1), { maxObjects: 0 }, 'deletionGuard.maxObjects is 0'],
  ['a prune at the percentage goes', doomed(5), { maxObjects: '50%' }, undefined],
  ['a percentage is not rounded up', doomed(3), { maxObjects: '25%' }, 'deletionGuard.maxObjects is 25%'],
  [
    'new objects do not widen a percentage',
    doomed(3),
    { maxObjects: '50%' },
    'deletionGuard.maxObjects is 50%',
    { sizeBeforeDrop: 4 },
  ],
  [
    'an emptied input holds a prune with no guard',
    doomed(1),
    { emptyInputs: ['Secret s'] },
    'Secret s has become empty',
  ],
  [
    'an input that was empty before holds nothing',
    doomed(1),
    { emptyInputs: ['Secret s'] },
    undefined,
    { emptyInputs: ['Secret s'] },
  ],
  ['an emptied input that deletes nothing needs no approval', [], { emptyInputs: ['Secret s'] }, undefined],
  [
    'what is left of an approved prune goes',
    doomed(4, { approved: true }),
    { maxObjects: 0, emptyInputs: ['Secret s'] },
    undefined,
  ],
  [
    'an approval does not cover an object dropped later',
    [...doomed(4, { approved: true }), dropped('j')],
    { maxObjects: 0 },
    'deletionGuard.maxObjects is 0',
  ],
])('%s', ([, objects, limits, cause, more]: any) => {
  expect(holdOf(objects, limits, more)?.cause).toBe(cause);
});

test('the hold for an emptied input outlasts any number of passes', () => {
  const emptyInputs = ['Secret s'];
  let stored = inventory([recorded('a'), recorded('b')]);
  for (let pass = 0; pass < 3; pass++) {
    stored = diffInventory(stored, wanted([placed('a')], { emptyInputs })).base;
    expect(pruneToApprove(stored, [dropped('b')], { emptyInputs })?.objects).toBe('1 of 2 objects: ConfigMap net/b');
  }
});

test.for([
  ['is the same in any order', doomed(2).reverse(), true],
  ['changes with one object more', doomed(3), false],
  ['changes for objects that were made anew', doomed(2, { uid: 'new' }), false],
])("a prune's digest %s", ([, objects, expected]: any) => {
  expect(holdOf(objects, { maxObjects: 0 })?.digest === holdOf(doomed(2), { maxObjects: 0 })?.digest).toBe(expected);
});

function reporter(clusterName, { applied = 'True', appliedRevision = 'r', pause, ...held }: any = {}): any {
  const heldPrune = { digest: clusterName, since: NOW, cause: 'why', objects: 'what', ...held };
  const status = { heldPrune, appliedRevision, conditions: [{ type: 'Applied', status: applied }] };
  return { clusterName, pause, binding: { status } };
}

const a = reporter('a');
const b = reporter('b');
const idsOf = (members, setUid = 'set') => guardPrunes(setUid, members, [], new Set()).pending.map(({ id }) => id);

test.for([
  ['one cause on many clusters is one action', [a, b], [], [], [1, 0, undefined]],
  ['another cause is another action', [a, reporter('b', { cause: 'other' })], [], [], [2, 0, undefined]],
  ['another revision is another action', [a, reporter('b', { appliedRevision: 's' })], [], [], [2, 0, undefined]],
  ['an approval lets its prunes go', [b, a], idsOf([a, b]), [], [0, 1, ['a', 'b']]],
  ['an approval leaves another action held', [a, reporter('b', { cause: 'other' })], idsOf([a]), [], [1, 1, ['a']]],
  ['an approval does not cover a cluster that joined later', [a, b], idsOf([a]), [], [1, 0, undefined]],
  ['an approval does not cover other objects', [reporter('a', { digest: 'more' })], idsOf([a]), [], [1, 0, undefined]],
  [
    'an approval does not cover the same mistake made again',
    [reporter('a', { since: LATER })],
    idsOf([a]),
    [],
    [1, 0, undefined],
  ],
  ["an approval does not cover another set's prune", [a], idsOf([a], 'other'), [], [1, 0, undefined]],
  [
    "a paused cluster's hold is not up for approval",
    [a, reporter('b', { pause: 'paused' })],
    idsOf([a]),
    [],
    [0, 1, ['a']],
  ],
  [
    "an unreachable cluster's hold is not up for approval",
    [a, reporter('b', { applied: 'Unknown' })],
    idsOf([a]),
    [],
    [0, 1, ['a']],
  ],
  ['an approved prune stays allowed after its approval is spent', [a, b], [], ['a'], [1, 0, ['a']]],
  ['an allowance ends with its hold', [{ clusterName: 'a' }], [], ['a'], [0, 0, undefined]],
])('%s', ([, members, approved, before, expected]: any) => {
  const { pending, used, allowed: prunes } = guardPrunes('set', members, before, new Set(approved));
  expect([pending.length, used.length, prunes]).toEqual(expected);
});

test('an action names its clusters, its cause and what it deletes', () => {
  expect(guardPrunes('set', [b, a], [], new Set()).pending).toEqual([
    {
      id: expect.stringMatching(/^[0-9a-f]{10}$/),
      action: 'Prune',
      message: expect.stringMatching(/2 clusters.*why.*a, b.*what/),
    },
  ]);
});
