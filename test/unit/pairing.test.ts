import { expect, test } from 'vitest';
import { pairingOf, pauseOf } from '../../src/fleet/pairing.js';
import { binding, cluster, EARLIER, NOW, PAUSED, resourceSet, selector } from '../support/plan.js';

const DELETING = { deletionTimestamp: NOW };
const TYPO = { clusterSelector: selector('flanel') };
const generated = (metadata = {}) => binding('east', { uid: 'auto', ...metadata });
const written = (name, metadata = {}) => binding('east', { name, uid: name, labels: {}, ...metadata });
const [unlabelled, held] = [cluster('east'), resourceSet(TYPO, { held: ['auto', 'mine'] })];
const pausedCluster = { ...unlabelled, spec: { paused: true } };

test.for([
  ['a selected cluster gets a binding', { bindings: [] }, { wanted: true, generate: true }],
  ['its binding is the active one', {}, { wanted: true, active: 'auto' }],
  ['an empty selector selects nothing', { set: resourceSet({ clusterSelector: {} }), bindings: [] }, {}],
  ['a namespace that is not admitted gets no binding', { admitted: false, bindings: [] }, {}],
  [
    'no binding is made before the set has its finalizer',
    { set: resourceSet({}, {}, { finalizers: [] }), bindings: [] },
    { wanted: true },
  ],
  ['no binding is made for a suspended set', { set: resourceSet({ suspend: true }), bindings: [] }, { wanted: true }],
  [
    'deleting the binding of a selected cluster uninstalls nothing',
    { bindings: [generated(DELETING)] },
    { wanted: true, leaving: 'auto' },
  ],
  [
    'a written binding takes the place of the generated one',
    { bindings: [generated(), written('mine')] },
    { wanted: true, active: 'mine', leaving: 'auto' },
  ],
  [
    'a written binding needs no selector',
    { cluster: unlabelled, bindings: [written('mine')] },
    { wanted: true, active: 'mine' },
  ],
  [
    'a copy of a generated binding is a written one',
    { cluster: unlabelled, bindings: [generated({ name: 'copy' })] },
    { wanted: true, active: 'auto' },
  ],
  [
    'the oldest written binding is active',
    { bindings: [written('a'), written('z', { creationTimestamp: EARLIER })] },
    { wanted: true, active: 'z', duplicates: 'a' },
  ],
  [
    'within a second, the one that was taken up stays active',
    { bindings: [written('a', { finalizers: [] }), written('z')] },
    { wanted: true, active: 'z', duplicates: 'a' },
  ],
  [
    'a selected cluster whose written binding is deleted keeps the set',
    { bindings: [written('mine', DELETING)] },
    { wanted: true, generate: true, leaving: 'mine' },
  ],
  [
    'a written binding cannot admit itself',
    { admitted: false, bindings: [written('mine', { finalizers: [] })] },
    { active: 'mine' },
  ],
  ['an unlabelled cluster leaves', { cluster: unlabelled }, { departing: 'auto', leaving: 'auto' }],
  ['a paused Cluster does not leave', { cluster: pausedCluster }, { wanted: true, active: 'auto', departing: 'auto' }],
  [
    'a suspended binding does not leave',
    { cluster: unlabelled, bindings: [binding('east', { uid: 'auto' }, { suspend: true })] },
    { wanted: true, active: 'auto', departing: 'auto' },
  ],
  [
    'a selector edit waits to be judged',
    { set: resourceSet(TYPO) },
    { active: 'auto', departing: 'auto', retained: 'Uninstalling' },
  ],
  [
    'a held cluster keeps its binding',
    { set: held },
    { active: 'auto', departing: 'auto', retained: 'WaitingForApproval' },
  ],
  [
    'deleting a generated binding does not get round a hold',
    { set: held, bindings: [generated(DELETING)] },
    { active: 'auto', departing: 'auto', retained: 'WaitingForApproval' },
  ],
  [
    'a written binding that is no longer admitted is held',
    { set: held, admitted: false, bindings: [written('mine')] },
    { active: 'mine', departing: 'mine', retained: 'WaitingForApproval' },
  ],
  [
    'an allowed cluster leaves',
    { set: resourceSet(TYPO, { allowed: ['auto'] }) },
    { departing: 'auto', leaving: 'auto' },
  ],
  ['deleting a written binding is not held', { set: held, bindings: [written('mine', DELETING)] }, { leaving: 'mine' }],
  ['deleting the set is not held', { set: resourceSet(TYPO, { held: ['auto'] }, DELETING) }, { leaving: 'auto' }],
  [
    'a binding that was never taken up is not held',
    { set: held, bindings: [generated({ finalizers: [] })] },
    { leaving: 'auto' },
  ],
  [
    'a Cluster that is being deleted is not wanted',
    { cluster: cluster('east', 'flannel', DELETING) },
    { leaving: 'auto' },
  ],
  [
    'a Cluster that was made anew has not departed',
    { set: held, cluster: cluster('east', undefined, { uid: 'new' }) },
    { leaving: 'auto' },
  ],
  ['during a move a binding waits for its set', { set: undefined, cluster: pausedCluster }, { active: 'auto' }],
  ['otherwise a generated binding goes with its set', { set: undefined }, { leaving: 'auto' }],
])('%s', ([, view, expected]: any) => {
  const ordinary = { set: resourceSet(), cluster: cluster('east', 'flannel'), bindings: [generated()], admitted: true };
  const { wanted, generate, retained, ...bindings } = pairingOf({ ...ordinary, ...view });
  const uids = Object.entries(bindings).map(([role, some]) => [
    role,
    [some ?? []]
      .flat()
      .map(({ metadata }) => metadata.uid)
      .join(),
  ]);
  const said = [...Object.entries({ wanted, generate, retained: retained?.reason }), ...uids];
  expect(Object.fromEntries(said.filter(([, value]) => value))).toEqual(expected);
});

test.for([
  ["a Cluster's spec", { cluster: pausedCluster }, 'Cluster east'],
  [
    "a Cluster's annotation, even an empty one",
    { cluster: cluster('east', undefined, { annotations: PAUSED }) },
    'Cluster east',
  ],
  ["a set's suspend", { set: resourceSet({ suspend: true }) }, 'ClusterResourceSet network'],
  ["a set's annotation", { set: resourceSet({}, {}, { annotations: PAUSED }) }, 'ClusterResourceSet network'],
  ["a binding's annotation", { binding: written('mine', { annotations: PAUSED }) }, 'AddonBinding mine'],
])('a pause by %s names its object', ([, objects, name]: any) => {
  expect(pauseOf(objects)).toContain(name);
});
