import { expect, test } from 'vitest';
import { claimObjects } from '../../../src/inventory/claims.js';
import { diffInventory } from '../../../src/inventory/delta.js';
import {
  dropped,
  id,
  inventory,
  inventoryOf,
  MANAGER,
  namesIn,
  peerInventories,
  placed,
  recorded,
  wanted,
  writer,
} from '../../support/plan.js';

const OTHER = { hash: 'v2' };
const has = (name, flags = {}, more = {}) => inventoryOf(name, [recorded('a', flags)], more);
const claimed = (before, want, inventories, finished = new Map()) =>
  claimObjects(diffInventory(before, want), peerInventories(inventories), finished);

test.for([
  ['the first set to claim an object owns it', undefined, [], 1, 'written'],
  ['the same content is shared', undefined, [has('x')], 2, 'written'],
  ['other content is a conflict with the owner', undefined, [has('x', OTHER)], 2, 'fleet/x'],
  ['sets that change alike upgrade it', undefined, [has('x', { ...OTHER, pending: 'v1' })], 2, 'written'],
  ["an owner's pending content counts", undefined, [has('x', { pending: 'v2' })], 2, 'fleet/x'],
  ['the lowest claim decides', undefined, [has('y', { claim: 2 }), has('x', OTHER)], 3, 'fleet/x'],
  ['a set that has left is no rival, but keeps its place', undefined, [has('gone', OTHER)], 2, 'written'],
  ['the next live claim owns it after that', undefined, [has('gone'), has('y', { ...OTHER, claim: 2 })], 3, 'fleet/y'],
  ['a set that has dropped it is no rival', undefined, [inventoryOf('x', [dropped('a', OTHER)])], 1, 'written'],
  ['the owner writes in spite of a later claim', { hash: 'v0' }, [has('y', { ...OTHER, claim: 2 })], 1, 'written'],
  ['a sharer has a conflict once the owner changes', { claim: 2 }, [has('x', OTHER)], 2, 'fleet/x'],
  ['a sharer at rest writes nothing', { claim: 2 }, [has('x')], 2, undefined],
  ['a sharer moves up when the owner is gone', { claim: 2 }, [], 1, undefined],
  [
    'a claim made while an inventory was unreadable goes behind it',
    { hash: undefined, pending: 'v1' },
    [has('x', OTHER)],
    2,
    'fleet/x',
  ],
  ['the restored owner keeps its place', { hash: 'v0' }, [has('x', { hash: undefined, pending: 'v2' })], 1, 'written'],
  ['of two that wrote with equal claims, the first by name owns it', { hash: 'v0' }, [has('x', OTHER)], 1, 'written'],
  ['and the other goes behind it', { hash: 'v0' }, [has('first', OTHER)], 2, 'fleet/first'],
  ['a conflict ends when the owner is gone', { claim: 2, hash: undefined, pending: 'v1' }, [], 1, 'written'],
])('%s', ([, own, inventories, claim, outcome]: any) => {
  const { writeAhead, toWrite, conflicts } = claimed(
    own && inventory([recorded('a', own)]),
    wanted([placed('a')]),
    inventories,
  );
  const rivals = conflicts.map(({ message }) => /fleet\/\w+/.exec(message)?.[0]);
  expect([writeAhead.objects[0]?.claim, ...toWrite.map(() => 'written'), ...rivals]).toEqual(
    [claim, outcome ?? []].flat(),
  );
});

test.for([
  ['a conflict leaves the rest to be written', wanted([placed('a'), placed('b')]), ['b']],
  ['a Namespace is always shared', wanted([placed('Namespace n')]), ['n']],
  ['ApplyOnce only creates, so it has no conflict', wanted([placed('a')], { strategy: 'ApplyOnce' }), ['a']],
])('%s', ([, want, expected]: any) => {
  const owner = inventoryOf('x', [recorded('a', OTHER), recorded('Namespace n', OTHER)]);
  expect(namesIn(claimed(undefined, want, [owner]).toWrite)).toEqual(expected);
});

test('a sharer that loses an object no longer counts it as written, so it repairs nothing', () => {
  const { writeAhead } = claimed(inventory([recorded('a', { claim: 2 })]), wanted([placed('a')]), [has('x', OTHER)]);
  expect(writeAhead.objects[0]?.hash).toBeUndefined();
});

test('a Job that has run is not sent again', () => {
  const { toWrite, ran } = claimed(
    undefined,
    wanted([placed('Job net/j')]),
    [],
    new Map([['batch/Job/net/j', { uid: 'u' }]]),
  );
  expect([toWrite, [...ran.values()]]).toEqual([[], [{ uid: 'u' }]]);
});

test('sharers are the live sets that want the very content', () => {
  const others = peerInventories([has('x'), has('y', OTHER), has('gone'), has('z', {}, { released: true })]);
  expect(namesIn(others.sharers(id('a'), 'v1'))).toEqual(['x']);
});

test.for([
  ['an unknown set may be that of an unreadable inventory', 'outfitter/fleet/y', ['secret'], true],
  ['an unknown set is no worry while every inventory can be read', 'outfitter/fleet/y', [], false],
  ['a set with a readable inventory is no worry', 'outfitter/fleet/x', ['secret'], false],
  ['the set itself is no worry', MANAGER, ['secret'], false],
  ['released fields are no worry', 'outfitter/released', ['secret'], false],
  ['another tool is no worry', 'kubeadm', ['secret'], false],
])('%s', ([, manager, unreadable, expected]: any) => {
  const unknownOwner = peerInventories([has('x')], unreadable).unknownOwnerOf(
    { managedFields: [writer(manager)] },
    MANAGER,
  );
  expect(unknownOwner !== undefined).toBe(expected);
});
