import { expect, test } from 'vitest';
import { buildWriteAhead, commitInventory } from '../../../src/inventory/commit.js';
import {
  asOrphaned,
  asUninstalling,
  diffInventory,
  installedObjects,
  pruneBaseline,
} from '../../../src/inventory/delta.js';
import { objectKey } from '../../../src/inventory/objects.js';
import { dropped, EARLIER, ENTRY, inventory, namesIn, NOW, placed, recorded, wanted } from '../../support/plan.js';

const ONCE = { strategy: 'ApplyOnce' };
const SECOND = { kind: 'Secret', name: 'second' };
const FOREIGN = { owned: undefined, foreign: true };
const [a, b, a2] = [placed('a'), placed('b'), placed('a', { hash: 'v2' })];
const both = (more?) => inventory([recorded('a'), recorded('b')], more);
const droppedIn = ({ objects }) => namesIn(objects.filter((object) => object.dropped));

test.for([
  ['a first install writes all', undefined, wanted([a, b]), ['a', 'b'], []],
  ['a set at rest writes nothing', both(), wanted([a, b]), [], []],
  ['only what has changed is written', both(), wanted([a2, b]), ['a'], []],
  [
    'a write that was cut off is sent again, even after a revert',
    inventory([recorded('a', { pending: 'v2' })]),
    wanted([a]),
    ['a'],
    [],
  ],
  ['an object that leaves the set is dropped', both(), wanted([a]), [], ['b']],
  ['a drop lasts until it is dealt with', inventory([dropped('b')]), wanted([]), [], ['b']],
  ['an object that comes back is written', inventory([dropped('a')]), wanted([a]), ['a'], ['a']],
  [
    'another version of a kind is the same object',
    inventory([recorded('Pool p')]),
    wanted([placed('Pool p', { apiVersion: 'example.com/v2', hash: 'v2' })]),
    ['p'],
    [],
  ],
  ['a move to another entry drops nothing', both(), wanted([a, { ...b, entry: SECOND, entries: [SECOND] }]), [], []],
  [
    'an object with no claim is forgotten, not dropped',
    inventory([recorded('b', { claim: undefined })]),
    wanted([]),
    [],
    [],
  ],
  ['after a release the rest is claimed anew, and nothing is dropped', asOrphaned(both()), wanted([a]), ['a'], []],
  [
    'nothing is dropped after a release that did not reach the inventory',
    both({ installation: '1' }),
    wanted([a], { installation: '2' }),
    [],
    [],
  ],
  ['a switch to Reconcile sends all and drops nothing', both(ONCE), wanted([a]), ['a'], []],
  ['a new prefix in takeOverFrom sends all', both(), wanted([a, b], { takeOverFrom: ['kubectl'] }), ['a', 'b'], []],
  [
    'a prefix fewer sends nothing',
    both({ takeOverFrom: ['kubectl', 'flux'] }),
    wanted([a, b], { takeOverFrom: ['flux'] }),
    [],
    [],
  ],
  ['ApplyOnce ignores changes to an applied entry', both(ONCE), wanted([a2, placed('c')], ONCE), [], []],
  ['ApplyOnce remembers across a release', asOrphaned(both(ONCE)), wanted([a, b], ONCE), [], []],
  [
    'ApplyOnce finishes an entry without repeating it',
    inventory([recorded('a')], { ...ONCE, entries: [] }),
    wanted([a2, b], ONCE),
    ['b'],
    [],
  ],
  [
    'ApplyOnce drops the objects of an entry that has left',
    both(ONCE),
    wanted([], { ...ONCE, listed: [SECOND], entries: [] }),
    [],
    ['a', 'b'],
  ],
  ['ApplyOnce takes them back with their entry', inventory([dropped('a')], ONCE), wanted([], ONCE), [], []],
])('%s', ([, before, want, toApply, drops]: any) => {
  const delta = diffInventory(before, want);
  expect([namesIn(delta.toApply), droppedIn(delta.base)]).toEqual([toApply, drops]);
});

test.for([
  ['deletes what the set has claimed or dropped', inventory([recorded('a'), dropped('b')]), ['a', 'b']],
  ['leaves what ApplyOnce found', inventory([recorded('a', { ...FOREIGN, claim: undefined })], ONCE), []],
  ['leaves what was released', asOrphaned(inventory([recorded('a'), dropped('b')])), []],
  [
    'leaves what ApplyOnce had released and came back to',
    diffInventory(asOrphaned(both(ONCE)), wanted([], ONCE)).base,
    [],
  ],
])('an uninstall %s', ([, before, expected]: any) => {
  expect(droppedIn(asUninstalling(before))).toEqual(expected);
});

test('an uninstall leaves what ApplyOnce had let go of while the cluster was unreachable', () => {
  const { base } = diffInventory(both({ ...ONCE, installation: '1' }), wanted([], { ...ONCE, installation: '2' }));
  expect(droppedIn(asUninstalling(base))).toEqual([]);
});

test('a set that comes back in the middle of its uninstall starts afresh', () => {
  expect(namesIn(diffInventory(asUninstalling(both(ONCE)), wanted([a, b], ONCE)).toApply)).toEqual(['a', 'b']);
});

test.for([
  [
    'are those written and still wanted',
    inventory([recorded('a'), dropped('b'), recorded('c', { hash: undefined })]),
    ['a'],
  ],
  ['include what Reconcile found', inventory([recorded('a', FOREIGN)]), ['a']],
  ['leave out what ApplyOnce found', inventory([recorded('a', FOREIGN)], ONCE), []],
  ['are none after a release', asOrphaned(both()), []],
])('installed objects %s', ([, before, expected]: any) => {
  expect(namesIn(installedObjects(before))).toEqual(expected);
});

test.for([
  ['notes an input that is empty while nothing is dropped', both(), [recorded('a')], ['x'], { emptyInputs: ['x'] }],
  ['does not note an input that empties with a drop', both(), [dropped('a')], ['x'], { sizeBeforeDrop: 2 }],
  [
    'keeps an input that was empty before the drop',
    both({ emptyInputs: ['x'] }),
    [dropped('a')],
    ['x', 'y'],
    { emptyInputs: ['x'], sizeBeforeDrop: 2 },
  ],
  ['forgets an input that has content again', both({ emptyInputs: ['x'] }), [dropped('a')], [], { sizeBeforeDrop: 2 }],
  ['keeps the size from before the first drop', both({ sizeBeforeDrop: 9 }), [dropped('a')], [], { sizeBeforeDrop: 9 }],
  ['forgets the size once the prune is over', both({ sizeBeforeDrop: 9 }), [recorded('a')], [], {}],
])("a prune's baseline %s", ([, before, objects, empty, expected]: any) => {
  expect(pruneBaseline(before, objects, empty)).toEqual(expected);
});

function writeAhead(before, want) {
  const delta = diffInventory(before, want);
  return buildWriteAhead(delta, delta.toApply);
}

test.for([
  ['a new object is pending before it is written', undefined, a, { pending: 'v1', hash: undefined, uid: undefined }],
  ['an update keeps the UID and the last hash', both(), a2, { pending: 'v2', hash: 'v1', uid: 'uid-a', owned: true }],
  ['an update keeps the object found', inventory([recorded('a', FOREIGN)]), a2, { foreign: true }],
  [
    'an object that comes back is neither dropped nor approved',
    inventory([dropped('a', { approved: true })]),
    a,
    { dropped: undefined, approved: undefined },
  ],
])('%s', ([, before, object, expected]: any) => {
  const [known]: any = writeAhead(before, wanted([object])).objects;
  expect(Object.fromEntries(Object.keys(expected).map((key) => [key, known[key]]))).toEqual(expected);
});

test('an object of an unknown kind is not recorded, and keeps its entry unapplied', () => {
  expect(writeAhead(inventory(), wanted([{ ...a, plural: undefined }]))).toMatchObject({
    objects: [],
    entries: [{ applied: false }],
  });
});

const HOOKS = { releases: [{ entry: ENTRY, run: { phase: 'post' } }] };

test.for([
  [
    'a full write gives the revision',
    both(),
    wanted([a2, b]),
    { a: 'owned' },
    {
      revision: 'new',
      entries: [{ applied: true, lastAppliedTime: NOW }],
      objects: [{ hash: 'v2', pending: undefined }, {}],
    },
  ],
  [
    'a refusal keeps the earlier revision',
    both(),
    wanted([a2, b]),
    {},
    { revision: 'old', entries: [{ applied: false }], objects: [{ hash: 'v1', pending: 'v2' }, {}] },
  ],
  [
    'hooks under way keep the earlier revision',
    both(HOOKS),
    wanted([a2, b]),
    { a: 'owned' },
    { revision: 'old', entries: [{ applied: false }] },
  ],
  [
    'an unchanged entry keeps its time',
    both(),
    wanted([a, b]),
    {},
    { revision: 'new', entries: [{ lastAppliedTime: EARLIER }] },
  ],
  [
    'an entry that has left is forgotten',
    both(),
    wanted([], { listed: [SECOND], entries: [SECOND] }),
    {},
    { entries: [SECOND] },
  ],
  [
    'a write with no news of the origin keeps it',
    inventory([recorded('a', FOREIGN)]),
    wanted([a2]),
    { a: undefined },
    { objects: [{ foreign: true, owned: undefined }] },
  ],
  [
    'Reconcile claims what it found, and does not own it',
    both(),
    wanted([a2, b]),
    { a: 'found' },
    { objects: [{ foreign: true, owned: undefined, claim: 1 }, {}] },
  ],
  [
    'ApplyOnce has no claim on what it found',
    inventory([recorded('a', { hash: undefined })], { ...ONCE, entries: [] }),
    wanted([a], ONCE),
    { a: 'found' },
    { objects: [{ foreign: true, claim: undefined }] },
  ],
  [
    'ApplyOnce drops what it never created and no longer renders',
    inventory([recorded('a'), recorded('b', { uid: undefined, hash: undefined, pending: 'v1' })], {
      ...ONCE,
      entries: [],
    }),
    wanted([a], ONCE),
    {},
    { objects: [{ claim: 1 }, { dropped: true }] },
  ],
  [
    "an empty source does not use up ApplyOnce's one time",
    undefined,
    wanted([], ONCE),
    {},
    { entries: [{ applied: false }] },
  ],
  ['ApplyOnce with nothing to do keeps its revision', both(ONCE), wanted([], ONCE), {}, { revision: 'old' }],
])('%s', ([, before, want, ownerships, expected]: any) => {
  const applied: any = Object.entries(ownerships).map(([name, ownership]) => [
    `/ConfigMap/net/${name}`,
    { uid: 'u', ownership },
  ]);
  expect(commitInventory(diffInventory(before, want), writeAhead(before, want), new Map(applied), NOW)).toMatchObject(
    expected,
  );
});

test.for([
  ['stays under its entry in the same namespace', { namespace: 'net' }, 'net', 'cni'],
  ['is retired under a name that inventories store, once its chart moves', { namespace: 'net' }, 'other', 'cni in net'],
  ['stays under its entry if it has no stored render', undefined, 'other', 'cni'],
])('a release %s', ([, render, namespace, name]: any) => {
  const before = inventory([], { releases: [{ entry: ENTRY, render }] });
  const { base } = diffInventory(before, wanted([], { releases: [{ entry: ENTRY, namespace }] }));
  expect(base.releases).toEqual([{ entry: { kind: ENTRY.kind, name }, render }]);
});

test('an object that loses its secret stays sensitive until it is written', () => {
  const delta = diffInventory(inventory([recorded('a', { sensitive: true })]), wanted([a2]));
  const writeAhead = buildWriteAhead(delta, delta.toApply);
  const after = (applied) => commitInventory(delta, writeAhead, new Map(applied), NOW).objects[0]?.sensitive;
  expect([after([]), after([[objectKey(a2), { uid: 'a' }]])]).toEqual([true, undefined]);
});
