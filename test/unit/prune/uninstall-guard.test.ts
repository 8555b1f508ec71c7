import { expect, test } from 'vitest';
import { guardUninstalls } from '../../../src/sync/prune/uninstall-guard.js';
import { checkUninstall } from '../../../src/sync/prune/uninstall-verdict.js';
import { binding, MINUTE, NOW, resourceSet, selector, wave } from '../../support/plan.js';

const START = Date.parse(NOW);
const [OLD, NEW] = ['flannel', 'flanel'].map((cni) => ({ clusterSelector: selector(cni) }));
const max = (maxClusters) => ({ deletionGuard: { maxClusters } });
const ago = (minutes, clusters) => ({ recent: [{ time: new Date(START - minutes * MINUTE).toISOString(), clusters }] });

/** A cluster for each letter. `a` and `b` are canaries. */
const unlabelled = (letters, more = {}) =>
  letters.split('').map((id) => ({
    id,
    clusterName: id,
    labels: { tier: id < 'c' ? 'canary' : 'other' },
    paused: false,
    bySelector: false,
    ...more,
  }));
const deselected = (letters, more = {}) => unlabelled(letters, { bySelector: true, ...more });

function judge(departures, stay, spec = {}, { before, approved = [], ...more }: any = {}) {
  return guardUninstalls({
    setUid: 'set',
    spec: resourceSet({ ...NEW, ...spec }).spec,
    before: { selectors: OLD, ...before },
    departures,
    staying: { all: stay, selected: stay },
    approved: new Set(approved),
    isUnderWay: false,
    isRolloutPaused: false,
    now: START,
    ...more,
  });
}

const summary = ({ status }) =>
  ['allowed', 'waiting', 'held'].flatMap((list) => (status[list] ? `${list} ${status[list].join('')}` : [])).join(', ');

test.for([
  ['Orphan needs no judgement', '', deselected('ab'), 0, { deletionPolicy: 'Orphan' }],
  ['a selector edit that takes all clusters is held with no guard', 'held ab', deselected('ab'), 0],
  ['a wide guard does not lift that', 'held ab', deselected('ab'), 0, max('100%')],
  [
    'clusters that stay only by a binding or the new selector do not lift that',
    'held ab',
    deselected('ab'),
    0,
    {},
    { staying: { all: 5, selected: 0 } },
  ],
  ['paused clusters count towards that', 'held ab', [...deselected('a'), ...deselected('b', { paused: true })], 0],
  [
    'a second edit that takes the last cluster is held while the first is under way',
    'allowed a, held b',
    deselected('ab'),
    0,
    {},
    { before: { allowed: ['a'] } },
  ],
  ["a selector edit that takes a set's only cluster goes", 'allowed a', deselected('a'), 0],
  ['a selector edit that leaves one cluster goes with no guard', 'allowed abc', deselected('abc'), 1],
  ['unlabelling every cluster goes with no guard', 'allowed abc', unlabelled('abc'), 0],
  [
    'an unlabelled cluster goes beside a held selector edit',
    'allowed c, held ab',
    [...deselected('ab'), ...unlabelled('c')],
    0,
  ],
  ['as many as maxClusters go', 'allowed ab', unlabelled('ab'), 8, max(2)],
  ['one more holds them all', 'held abc', unlabelled('abc'), 7, max(2)],
  ['maxClusters bounds selector edits too', 'held abc', deselected('abc'), 7, max(2)],
  ['a percentage is of the clusters before the change', 'allowed ab', unlabelled('ab'), 8, max('20%')],
  ['a percentage is not rounded up', 'held abc', unlabelled('abc'), 7, max('25%')],
  ['one cluster may go under any percentage', 'allowed a', unlabelled('a'), 2, max('1%')],
  ['uninstalls of the last ten minutes count', 'held a', unlabelled('a'), 7, max(2), { before: ago(9, 2) }],
  ['they count towards the size of the fleet too', 'allowed a', unlabelled('a'), 8, max('20%'), { before: ago(9, 1) }],
  ['older ones do not count', 'allowed a', unlabelled('a'), 7, max(2), { before: ago(10, 2) }],
  ['nothing goes under a guard while clusters are still leaving', '', unlabelled('a'), 9, max(2), { isUnderWay: true }],
  [
    'an uninstall that has been allowed stays allowed',
    'allowed a, held bcd',
    unlabelled('abcd'),
    6,
    max(2),
    { before: { allowed: ['a'] } },
  ],
  [
    'a hold does not lapse when the rest is undone',
    'held a',
    unlabelled('a'),
    9,
    max(2),
    { before: { held: ['a', 'b', 'c'], heldSince: NOW } },
  ],
  [
    'nor does the hold of a selector edit',
    'held ab',
    deselected('ab'),
    1,
    {},
    { before: { held: ['a', 'b', 'c'], heldSince: NOW } },
  ],
  [
    'undoing the change clears every list',
    '',
    [],
    10,
    max(2),
    { before: { held: ['a'], waiting: ['b'], allowed: ['c'], heldSince: NOW } },
  ],
])('%s', ([, expected, ...given]: any) => {
  expect(summary(judge(...(given as Parameters<typeof judge>)))).toBe(expected);
});

test('clusters that left together each count against the next', () => {
  const { status: before } = judge(unlabelled('ab'), 8, max(2));
  expect(summary(judge(unlabelled('c'), 7, max(2), { before, now: START + MINUTE }))).toBe('held c');
});

test('unlabelling clusters one by one does not get round the guard, and time does not end the hold', () => {
  let before;
  const results = (
    [
      ['a', 0],
      ['b', 4],
      ['c', 8],
      ['c', 600],
    ] as const
  ).map(([name, minutes]) => {
    const result = judge(unlabelled(name), 7, max(2), { before, now: START + minutes * MINUTE });
    before = result.status;
    return summary(result);
  });
  expect(results).toEqual(['allowed a', 'allowed b', 'held c', 'held c']);
});

test.for([
  ['stay while an edit is held', OLD, deselected('ab'), 0],
  ['stay while an edit has yet to be judged', OLD, deselected('a'), 9, max(2), { isUnderWay: true }],
  ['stay while clusters wait for a wave', OLD, deselected('ac'), 9, { rollout: { waves: [wave('canary')] } }],
  ['are replaced once all of its uninstalls are allowed', NEW, deselected('ab'), 1],
  ['are replaced at once if no cluster leaves', NEW, [], 5],
])('the earlier selectors %s', ([, expected, ...given]: any) => {
  expect(judge(...(given as Parameters<typeof judge>)).status.selectors).toEqual(expected);
});

const hold = judge(deselected('ab'), 0);
const approving = { before: hold.status, approved: [hold.pending?.id], now: START + MINUTE };

test.for([
  ['lets its uninstalls go, in any order', 'allowed ab', deselected('ba'), {}],
  ['must name the id', 'held ab', deselected('ab'), { approved: ['0123456789'] }],
  ['does not cover a cluster more', 'held abc', deselected('abc'), {}],
  ['does not cover other clusters', 'held ac', deselected('ac'), {}],
  [
    'does not cover the same mistake made again',
    'held ab',
    deselected('ab'),
    { before: judge([], 2, {}, { before: hold.status }).status },
  ],
  ['does not cover a set that was made anew', 'held ab', deselected('ab'), { setUid: 'other' }],
])('an approval %s', ([, expected, departures, more]: any) => {
  const result = judge(departures, 0, {}, { ...approving, ...more });
  const isHeld = expected.startsWith('held');
  expect([summary(result), Boolean(result.pending), Boolean(result.used)]).toEqual([expected, isHeld, !isHeld]);
});

test('approved uninstalls stay allowed after the approval is spent', () => {
  const { status: before } = judge(deselected('ab'), 0, {}, approving);
  expect(summary(judge(deselected('ab'), 0, {}, { before }))).toBe('allowed ab');
});

test('an approval does not skip the waves', () => {
  expect(summary(judge(deselected('ab'), 0, { rollout: { maxConcurrent: 1 } }, approving))).toBe(
    'allowed a, waiting b',
  );
});

test('a hold says how many clusters no longer match, and which', () => {
  expect(hold.pending).toMatchObject({
    action: 'Uninstall',
    message: expect.stringContaining('2 of 2 clusters no longer match: a, b'),
  });
});

const WAVES = { waves: [wave('canary', '10m')] };
const pausedA = (rest) => [...deselected('a', { paused: true }), ...deselected(rest)];

/** Each step has the minute, the clusters that have yet to be uninstalled from, and the result. */
function walk(rollout, steps) {
  let before;
  return steps.map(([minute, departures, , more]) => {
    const result = judge(departures, 4, { rollout }, { before, now: START + minute * MINUTE, ...more });
    before = result.status;
    return summary(result);
  });
}

test.for([
  [
    'a wave starts once the one before is gone and has soaked',
    WAVES,
    [
      [0, deselected('abcd'), 'allowed ab, waiting cd'],
      [4, deselected('bcd'), 'allowed b, waiting cd'],
      [20, deselected('cd'), 'waiting cd'],
      [29, deselected('cd'), 'waiting cd'],
      [31, deselected('cd'), 'allowed cd'],
    ],
  ],
  [
    'a wave with no soak still waits for the one before',
    { waves: [wave('canary')] },
    [
      [0, deselected('ac'), 'allowed a, waiting c'],
      [1, deselected('ac'), 'allowed a, waiting c'],
      [2, deselected('c'), 'allowed c'],
    ],
  ],
  [
    'maxConcurrent bounds the uninstalls under way',
    { maxConcurrent: 1 },
    [
      [0, deselected('cba'), 'allowed a, waiting bc'],
      [1, deselected('abc'), 'allowed a, waiting bc'],
      [2, deselected('bc'), 'allowed b, waiting c'],
    ],
  ],
  ['a percentage lets at least one go', { maxConcurrent: '1%' }, [[0, deselected('ab'), 'allowed a, waiting b']]],
  [
    'a paused cluster holds no other back',
    { maxConcurrent: 1 },
    [
      [0, pausedA('bc'), 'allowed ab, waiting c'],
      [1, pausedA('c'), 'allowed ac'],
    ],
  ],
  [
    'a paused rollout starts no uninstall',
    WAVES,
    [
      [0, deselected('ac'), 'waiting ac', { isRolloutPaused: true }],
      [1, deselected('ac'), 'allowed a, waiting c'],
    ],
  ],
  ['a wave with no departure is passed over', WAVES, [[0, deselected('cd'), 'allowed cd']]],
  ['unlabelled clusters wait for no wave', WAVES, [[0, unlabelled('ac'), 'allowed ac']]],
])('%s', ([, rollout, steps]: any) => {
  expect(walk(rollout, steps)).toEqual(steps.map((step) => step[2]));
});

test("a cluster whose shard does not run does not hold the others' uninstalls for ever", () => {
  const steps = [0, 60, 120, 1440].map((minute) => [minute, deselected('ab')]);
  expect(walk({ maxConcurrent: 1 }, steps).at(-1)).toBe('allowed ab');
});

test.for([
  ['leaves at once under Orphan', undefined, { ...NEW, deletionPolicy: 'Orphan' }, { held: ['a'] }],
  ['leaves at once if it is unlabelled and there is no guard', undefined, {}, {}],
  ['leaves at once if the guard is for objects alone', undefined, { deletionGuard: { maxObjects: 1 } }, {}],
  ['waits to be judged under a guard', 'Uninstalling', max(5), {}],
  ['waits to be judged after a selector edit', 'Uninstalling', NEW, {}],
  [
    'waits to be judged after an edit of the namespace selector',
    'Uninstalling',
    { namespaceSelector: selector('x') },
    {},
  ],
  ['waits to be judged if the status is lost', 'Uninstalling', {}, { selectors: undefined }],
  ['waits while only another is allowed', 'Uninstalling', NEW, { allowed: ['b'] }],
  ['waits for an approval', 'WaitingForApproval', NEW, { held: ['a'] }],
  ['waits for its wave', 'WaitingForRollout', NEW, { waiting: ['a'] }],
  ['leaves once it is allowed', undefined, { ...NEW, ...max(1) }, { allowed: ['a'] }],
])('a binding that is no longer selected %s', ([, reason, spec, deletions]: any) => {
  expect(checkUninstall(resourceSet(spec, deletions), binding('a'))?.reason).toBe(reason);
});
