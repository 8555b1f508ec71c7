import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { decideHeldDeletion, decideTeardown, heldKinds } from '../../../src/lifecycle/teardown-states.js';

const LIVE: any = { metadata: {} };
const DELETED: any = { metadata: { deletionTimestamp: '2026-03-01T01:00:00Z' } };
const SKIPPING: any = { metadata: { ...DELETED.metadata, annotations: { [Annotation.skipHolds]: 'true' } } };

test.for([
  ['has opted out', SKIPPING, [{}], true, { state: 'Skipped' }],
  ['has opted out and has no teardown', SKIPPING, [], true, { state: 'Skipped' }],
  ['has no teardown', LIVE, [], true, { state: 'NotAsked' }],
  ['loses its last teardown while it is deleted', DELETED, [], true, { state: 'NotAsked' }],
  ['has a teardown', LIVE, [{}], false, { state: 'Armed', extent: 'control-plane' }],
  [
    'has one teardown that keeps workers',
    LIVE,
    [{}, { keepWorkers: true }],
    true,
    { state: 'Armed', extent: 'workers' },
  ],
  ['is deleted with its holds', DELETED, [{}], true, { state: 'Deleting' }],
  ['is deleted before it was armed', DELETED, [{}], false, { state: 'DeletingUnheld' }],
] as const)('a Cluster that %s', ([, cluster, teardowns, isMarked, expected]) => {
  expect(decideTeardown(cluster, teardowns, isMarked)).toEqual(expected);
});

test.for([
  [[], 'kept', false, 0, { state: 'Done' }],
  [[], 'kept', true, 0, { state: 'CacheStale' }],
  [[100], 'kept', false, 99, { state: 'Holding', deadline: 100, remainingMs: 1 }],
  [[100, 200], 'kept', false, 150, { state: 'Holding', deadline: 200, remainingMs: 50 }],
  [[100], 'kept', false, 100, { state: 'TimedOut' }],
  [[100], 'kept', true, 100, { state: 'TimedOut' }],
  [[100], 'going', false, 99, { state: 'BeingBypassed', remainingMs: 1 }],
  [[100], 'going', false, 100, { state: 'Bypassed' }],
  [[100], 'gone', false, 0, { state: 'Bypassed' }],
] as const)(
  'a deletion with the deadlines %j, its control plane %s and a stale cache %s, at %i ms',
  ([deadlines, controlPlane, isCacheStale, now, expected]) => {
    const unfinished = deadlines.map((deadline) => ({ cause: 'a Service is left', deadline }));
    expect(decideHeldDeletion({ unfinished, controlPlane, isCacheStale }, now)).toMatchObject(expected);
  },
);

test.for([
  ['control-plane', ['MachineDeployment', 'MachinePool']],
  ['workers', ['Machine', 'MachineDeployment', 'MachinePool']],
] as const)('a teardown that keeps the %s holds %j', ([extent, kinds]) => {
  expect(heldKinds(extent).map(({ kind }) => kind)).toEqual(kinds);
});
