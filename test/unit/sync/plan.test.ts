import { expect, test } from 'vitest';
import { diffInventory } from '../../../src/inventory/delta.js';
import { planWrites } from '../../../src/sync/apply/plan.js';
import { checkGates, classifyChange } from '../../../src/sync/gates/gates.js';
import { checkPrune, decidePrune } from '../../../src/sync/prune/decide.js';
import {
  dropped,
  inventory,
  inventoryOf,
  namesIn,
  peerInventories,
  placed,
  recorded,
  wanted,
} from '../../support/plan.js';

const [a, b] = ['a', 'b'].map((name) => placed(name, { hash: 'v2' }));
const installed = inventory([recorded('a'), recorded('b')]);

test.for([
  ['a first install is written at once', undefined, wanted([a, b]), [], ['a', 'b'], false],
  ['an update of several objects is tried first', installed, wanted([a, b]), [], ['a', 'b'], true],
  ['an update of one object is its own check', installed, wanted([a, placed('b')]), [], ['a'], false],
  [
    "a first install over another set's objects is an update",
    undefined,
    wanted([a, b]),
    [inventoryOf('gone', [recorded('a')])],
    ['a', 'b'],
    true,
  ],
  ["another set's object is not written", undefined, wanted([a, b]), [inventoryOf('x', [recorded('a')])], ['b'], false],
  [
    'ApplyOnce tries nothing first',
    inventory([recorded('c')], { strategy: 'ApplyOnce', entries: [] }),
    wanted([a, b], { strategy: 'ApplyOnce' }),
    [],
    ['a', 'b'],
    false,
  ],
])('%s', ([, before, desired, peers, written, dryRunFirst]: any) => {
  const observed = { peers: peerInventories(peers), releases: [], finishedJobs: new Map() };
  const planned = planWrites(diffInventory(before, desired), [], observed);
  expect([namesIn(planned.toWrite), planned.dryRunFirst]).toEqual([written, dryRunFirst]);
});

const pruning = inventory([recorded('a'), dropped('b', { uid: 'b' })]);

test.for([
  ['waits for the apply', true, undefined, undefined, 'PruneHeld'],
  ['deletes', true, undefined, wanted([a]), 'delete'],
  ['orphans if it is off', false, undefined, wanted([a]), 'orphan'],
  ['keeps what left while it was off', true, { dropped: true }, wanted([a]), 'keep'],
  ['never empties a cluster', true, undefined, wanted([]), 'NothingRendered'],
])('a prune %s', ([, prune, keep, applied, expected]: any) => {
  const decision: any = decidePrune({ prune, resources: [] }, keep, applied, pruning);
  expect(decision.wait?.reason ?? decision.action).toBe(expected);
});

const deleting = { delete: [pruning.objects[1]], gone: [], protected: [], awaited: [] };
const peerProblem = { reason: 'PruneHeld', message: 'another set cannot be rendered' };
const guard = { maxObjects: 0, emptyInputs: [], approved: [], command: 'approve it' };

test.for([
  ['goes ahead', deleting, {}, 'no hold'],
  ['waits for a set that may want its objects', deleting, { peerProblem }, 'cannot be rendered'],
  ['that deletes nothing does not wait for that set', { ...deleting, delete: [] }, { peerProblem }, 'no hold'],
  [
    'waits as a whole for one takeover',
    { ...deleting, awaited: [{ recorded: dropped('c'), why: 'waits' }] },
    {},
    'net/c waits',
  ],
  ['past its guard waits for an approval', deleting, { guard }, 'approve it'],
])('a planned prune %s', ([, planned, checks, message]: any) => {
  expect(checkPrune(planned, pruning, checks).wait?.message ?? 'no hold').toContain(message);
});

test('a held prune goes ahead once its digest is approved', () => {
  const { digest } = checkPrune(deleting as any, pruning, { guard }).wait!.toApprove!;
  expect(checkPrune(deleting as any, pruning, { guard: { ...guard, approved: [digest] } })).toEqual({
    isApproved: true,
  });
});

test('the first closed gate holds a change, and the later ones are not asked', async () => {
  const asked: string[] = [];
  const gate =
    (name, hold?) =>
    async ({ change }) => (asked.push(`${name} ${change}`), hold);
  const hold = { reason: 'Progressing', message: 'later', requeueAfter: 5 };
  const input: any = { change: classifyChange(installed, wanted([a])) };
  const gates = [gate('open'), gate('closed', hold), gate('last')];
  expect(await checkGates(gates, input, async () => false)).toBe(hold);
  expect([asked, classifyChange(undefined, wanted([a]))]).toEqual([['open update', 'closed update'], 'install']);
  expect(await checkGates(gates, input, async () => true), 'a login passes').toBeUndefined();
});
