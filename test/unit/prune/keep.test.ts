import { expect, test } from 'vitest';
import { buildKeep, isKept, keptAfter } from '../../../src/sync/prune/filters.js';
import { id, placed, PRUNE } from '../../support/plan.js';

const marked = (text, value = 'disabled') => placed(text, { policy: { [PRUNE]: value } });

test.for([
  ['prune: disabled in the source is noted', [[marked('a')]], 'a', true],
  ['a misspelt value is noted', [[marked('a', 'disable')]], 'a', true],
  ['prune: enabled is not noted', [[marked('a', 'enabled')]], 'a', false],
  ['the note outlasts the object in the source', [[marked('a')], []], 'a', true],
  ['the note goes with the annotation', [[marked('a')], [placed('a')]], 'a', false],
  ['an object with no namespace is in the target namespace', [[marked('Secret s')]], 'Secret target/s', true],
  ['a note is for one namespace', [[marked('Secret s')]], 'Secret other/s', false],
  [
    'a note is for every version of the kind',
    [[{ ...marked('Pool net/p'), apiVersion: 'example.com/v2' }]],
    'Pool net/p',
    true,
  ],
  ['a cluster-scoped object is matched', [[marked('ClusterRole r')]], 'ClusterRole r', true],
  ['so is one that the source gives a namespace', [[marked('ClusterRole net/r')]], 'ClusterRole r', true],
  ['a name that only ends alike is not matched', [[marked('ClusterRole our-r')]], 'ClusterRole r', false],
  ['a kind that only starts alike is not matched', [[marked('PersistentVolumeClaim v')]], 'PersistentVolume v', false],
])('%s', ([, renders, text, expected]: any) => {
  const keep = renders.reduce((before, objects) => keptAfter(before, objects, 'target'), undefined);
  expect(isKept(new Set(keep), id(text))).toBe(expected);
});

test.for([
  ['nothing to keep leaves no status', false, [], undefined],
  ['prune having been off is noted alone', true, [], { dropped: true }],
  ['objects are noted alone', false, ['k'], { objects: ['k'] }],
])('%s', ([, wasOff, objects, expected]: any) => {
  expect(buildKeep(wasOff, objects)).toEqual(expected);
});
