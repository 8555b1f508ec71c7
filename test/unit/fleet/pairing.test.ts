import { expect, test } from 'vitest';
import { buildHoldKeys } from '../../../src/api/lifecycle.js';
import { decidePairing } from '../../../src/fleet/pairing.js';
import { whyPaused } from '../../../src/fleet/pauses.js';
import { UNINSTALL_GUARD } from '../../../src/sync/prune/uninstall-verdict.js';
import { binding, cluster, EARLIER, NOW, PAUSED, resourceSet, selector } from '../../support/plan.js';

const DELETING = { deletionTimestamp: NOW };
const TYPO = { clusterSelector: selector('flanel') };
const generated = (metadata = {}) => binding('east', { uid: 'auto', ...metadata });
const written = (name, metadata = {}) => binding('east', { name, uid: name, labels: {}, ...metadata });
const unlabelled = cluster('east');
const held = resourceSet(TYPO, { held: ['auto', 'mine'] });
const pausedCluster = { ...unlabelled, spec: { paused: true } };
const tearingDown = (cni?) =>
  cluster('east', cni, { ...DELETING, annotations: { [buildHoldKeys().teardown]: 'workers' } });

test.for([
  ['a selected cluster gets a binding', { bindings: [] }, { state: 'NeedsBinding' }],
  ['its binding is the active one', {}, { state: 'Bound', active: 'auto' }],
  [
    'an empty selector selects nothing',
    { set: resourceSet({ clusterSelector: {} }), bindings: [] },
    { state: 'Unbound' },
  ],
  ['a namespace that is not admitted gets no binding', { admitted: false, bindings: [] }, { state: 'Unbound' }],
  [
    'no binding is made before the set has its finalizer',
    { set: resourceSet({}, {}, { finalizers: [] }), bindings: [] },
    { state: 'Bound' },
  ],
  ['no binding is made for a suspended set', { set: resourceSet({ suspend: true }), bindings: [] }, { state: 'Bound' }],
  [
    'deleting the binding of a selected cluster uninstalls nothing',
    { bindings: [generated(DELETING)] },
    { state: 'Bound', obsolete: 'auto' },
  ],
  [
    'a written binding takes the place of the generated one',
    { bindings: [generated(), written('mine')] },
    { state: 'Bound', active: 'mine', obsolete: 'auto' },
  ],
  [
    'a written binding needs no selector',
    { cluster: unlabelled, bindings: [written('mine')] },
    { state: 'Bound', active: 'mine' },
  ],
  [
    'a copy of a generated binding is a written one',
    { cluster: unlabelled, bindings: [generated({ name: 'copy' })] },
    { state: 'Bound', active: 'auto' },
  ],
  [
    'the oldest written binding is active',
    { bindings: [written('a'), written('z', { creationTimestamp: EARLIER })] },
    { state: 'Bound', active: 'z', duplicates: 'a' },
  ],
  [
    'within a second, the one that was taken up stays active',
    { bindings: [written('a', { finalizers: [] }), written('z')] },
    { state: 'Bound', active: 'z', duplicates: 'a' },
  ],
  [
    'a selected cluster whose written binding is deleted keeps the set',
    { bindings: [written('mine', DELETING)] },
    { state: 'NeedsBinding', obsolete: 'mine' },
  ],
  [
    'a written binding cannot admit itself',
    { admitted: false, bindings: [written('mine', { finalizers: [] })] },
    { state: 'Unbound', active: 'mine' },
  ],
  ['an unlabelled cluster leaves', { cluster: unlabelled }, { state: 'Leaving', departing: 'auto', obsolete: 'auto' }],
  [
    'a paused Cluster does not leave',
    { cluster: pausedCluster },
    { state: 'LeavingWhenResumed', active: 'auto', departing: 'auto' },
  ],
  [
    'a suspended binding does not leave',
    { cluster: unlabelled, bindings: [binding('east', { uid: 'auto' }, { suspend: true })] },
    { state: 'LeavingWhenResumed', active: 'auto', departing: 'auto' },
  ],
  [
    'a selector edit waits to be judged',
    { set: resourceSet(TYPO) },
    { state: 'Retained', active: 'auto', departing: 'auto', why: 'Uninstalling' },
  ],
  [
    'a held cluster keeps its binding',
    { set: held },
    { state: 'Retained', active: 'auto', departing: 'auto', why: 'WaitingForApproval' },
  ],
  [
    'deleting a generated binding does not get round a hold',
    { set: held, bindings: [generated(DELETING)] },
    { state: 'Retained', active: 'auto', departing: 'auto', why: 'WaitingForApproval' },
  ],
  [
    'a written binding that is no longer admitted is held',
    { set: held, admitted: false, bindings: [written('mine')] },
    { state: 'Retained', active: 'mine', departing: 'mine', why: 'WaitingForApproval' },
  ],
  [
    'an allowed cluster leaves',
    { set: resourceSet(TYPO, { allowed: ['auto'] }) },
    { state: 'Leaving', departing: 'auto', obsolete: 'auto' },
  ],
  [
    'deleting a written binding is not held',
    { set: held, bindings: [written('mine', DELETING)] },
    { state: 'Unbound', obsolete: 'mine' },
  ],
  [
    'deleting the set is not held',
    { set: resourceSet(TYPO, { held: ['auto'] }, DELETING) },
    { state: 'Unbound', obsolete: 'auto' },
  ],
  [
    'a binding that was never taken up is not held',
    { set: held, bindings: [generated({ finalizers: [] })] },
    { state: 'Unbound', obsolete: 'auto' },
  ],
  [
    'a Cluster that is being deleted is not wanted',
    { cluster: cluster('east', 'flannel', DELETING) },
    { state: 'Unbound', obsolete: 'auto' },
  ],
  [
    'a Cluster that was made anew has not departed',
    { set: held, cluster: cluster('east', undefined, { uid: 'new' }) },
    { state: 'Unbound', obsolete: 'auto' },
  ],
  [
    'during a move a binding waits for its set',
    { set: undefined, cluster: pausedCluster },
    { state: 'Unbound', active: 'auto' },
  ],
  ['otherwise a generated binding goes with its set', { set: undefined }, { state: 'Unbound', obsolete: 'auto' }],
  ['a teardown leaves a selected set bound', { cluster: tearingDown('flannel') }, { state: 'Bound', active: 'auto' }],
  [
    'a teardown retains a set that is no longer selected',
    { cluster: tearingDown() },
    { state: 'RetainedForTeardown', active: 'auto', why: 'ClusterDeleting' },
  ],
  [
    'a teardown retains a set that is deleted with the Cluster',
    { cluster: tearingDown('flannel'), set: resourceSet({}, {}, DELETING) },
    { state: 'RetainedForTeardown', active: 'auto', why: 'ClusterDeleting' },
  ],
  [
    'the deletion of a CNI waits to be judged',
    { set: resourceSet({ provides: ['cni'] }, {}, DELETING) },
    { state: 'Retained', active: 'auto', departing: 'auto', why: 'Uninstalling' },
  ],
  [
    'the deletion of a suspended CNI deletes nothing, so it is not judged',
    { set: resourceSet({ provides: ['cni'], suspend: true }, {}, DELETING) },
    { state: 'Unbound', obsolete: 'auto' },
  ],
])('%s', ([, view, expected]: any) => {
  const ordinary = { set: resourceSet(), cluster: cluster('east', 'flannel'), bindings: [generated()], admitted: true };
  const { state, why, ...bindings }: any = decidePairing({ ...ordinary, ...view }, UNINSTALL_GUARD);
  const uids = Object.entries(bindings).map(([role, some]) => [
    role,
    [(some as any) ?? []]
      .flat()
      .map(({ metadata }) => metadata.uid)
      .join(),
  ]);
  const said = [...Object.entries({ state, why: why?.reason }), ...uids];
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
  expect(whyPaused(objects)).toContain(name);
});
