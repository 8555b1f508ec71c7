import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { newProblem } from '../../../src/api/reasons.js';
import { UpgradeHold } from '../../../src/lifecycle/upgrade-hold.js';
import {
  decideDueUpgrade,
  decideUpgradeProtection,
  decideWhetherDue,
  planUpgradeHold,
} from '../../../src/lifecycle/upgrade-states.js';
import { DEFAULT_TIMINGS } from '../../../src/runtime/timings.js';

const cluster = (metadata = {}, spec: object = { topology: { version: 'v1.35.0' } }): any => ({
  metadata: { namespace: 'n', name: 'c', ...metadata },
  spec,
});
const skipping = (value) => cluster({ annotations: { [Annotation.skipHolds]: value } });
const controlPlaneAt = (version) => ({ object: { spec: { version }, status: { version } } });
const UNREADABLE = newProblem('InternalError', 'forbidden');

test.for([
  ['a set that asks', cluster(), true, { state: 'Protected' }],
  ['no set that asks', cluster(), false, { state: 'NotAsked' }],
  ['a deletion', cluster({ deletionTimestamp: 'now' }), true, { state: 'NotAsked' }],
  ['skip-holds', skipping('true'), true, { state: 'Unprotected', condition: { reason: 'Skipped' } }],
  ['no ClusterClass', cluster({}, {}), true, { state: 'Unprotected', condition: { reason: 'NoClusterClass' } }],
] as const)('the protection of a Cluster with %s', ([, subject, isAsked, expected]) => {
  expect(decideUpgradeProtection(subject, isAsked)).toMatchObject(expected);
});

test.for([
  ['is at the target', cluster(), controlPlaneAt('v1.35.0'), { state: 'Armed', hasControlPlane: true }],
  ['does not exist', cluster(), newProblem('WaitingForCluster', ''), { state: 'Armed', hasControlPlane: false }],
  ['is behind', cluster(), controlPlaneAt('v1.33.1'), { state: 'Due', steps: ['1.34', 'v1.35.0'] }],
  ['is behind, with the version skipped', skipping('1.35'), controlPlaneAt('v1.34.1'), { state: 'Skipped' }],
  ['is behind, with another version skipped', skipping('1.36'), controlPlaneAt('v1.34.1'), { state: 'Due' }],
  ['is unreadable', cluster(), UNREADABLE, { state: 'ControlPlaneUnreadable', isSkipped: false }],
  [
    'is unreadable, with the version skipped',
    skipping('1.35'),
    UNREADABLE,
    { state: 'ControlPlaneUnreadable', isSkipped: true },
  ],
] as const)('an upgrade whose control plane %s', ([, subject, controlPlane, expected]) => {
  expect(decideWhetherDue(subject, controlPlane)).toMatchObject(expected);
});

test.for([
  [
    { obstacles: ['not Ready'], isChecked: false, clearSince: 0 },
    60_000,
    { state: 'Blocked', obstacles: ['not Ready'] },
  ],
  [{ isChecked: false, isCacheStale: true, clearSince: 0 }, 60_000, { state: 'Rechecking' }],
  [{ isCacheStale: true, clearSince: 0 }, 60_000, { state: 'CacheStale' }],
  [{}, 500, { state: 'Settling', clearSince: 500, remainingMs: 10_000 }],
  [{ clearSince: 0 }, 9999, { state: 'Settling', clearSince: 0, remainingMs: 1 }],
  [{ clearSince: 0 }, 10_000, { state: 'Lifted', clearSince: 0 }],
] as const)('a due upgrade with %j at %i ms', ([changes, now, expected]) => {
  const readiness: any = { obstacles: [], isChecked: true, isCacheStale: false, ...changes };
  expect(decideDueUpgrade(readiness, 10_000, now)).toEqual(expected);
});

test.for([
  [{ state: 'Armed', hasControlPlane: true }, 'place', 'Armed'],
  [{ state: 'ControlPlaneUnreadable', problem: UNREADABLE, isSkipped: false }, 'place', 'Holding'],
  [{ state: 'ControlPlaneUnreadable', problem: UNREADABLE, isSkipped: true }, 'lift', 'Holding'],
  [{ state: 'Skipped' }, 'lift', 'Released'],
  [{ state: 'Blocked', obstacles: ['not Ready'] }, 'place', 'Holding'],
  [{ state: 'Rechecking' }, 'leave', undefined],
  [{ state: 'CacheStale' }, 'leave', undefined],
  [{ state: 'Settling', clearSince: 0, remainingMs: 1 }, 'place', 'Holding'],
  [{ state: 'Lifted', clearSince: 0 }, 'lift', 'Released'],
] as const)('in %j the plan is to %s the hold, and to report %s', ([state, hold, reason]) => {
  const plan = planUpgradeHold(state as any, 'v1.35.0', DEFAULT_TIMINGS);
  expect([plan.hold, plan.outcome.condition?.reason]).toEqual([hold, reason]);
});

test('an obstacle restarts the settling time, a recheck does not, and each Event is posted once', async () => {
  const world: any = { events: [] };
  const hold = new UpgradeHold({
    fleet: {},
    providers: { read: async () => controlPlaneAt('v1.34.1') },
    revisions: { read: async () => ({ id: 'a', spec: {}, sources: [] }) },
    dependsOn: { waitFor: async () => (world.set === 'unready' ? 'is not Ready' : undefined) },
    checked: { get: () => (world.set === 'unchecked' ? undefined : {}) },
    cache: { honoursUpgradeHolds: async () => true },
    writer: { annotate: async (_scope, _hold, value) => void (world.isHeld = value !== undefined) },
    events: { record: (_cluster, { reason }) => world.events.push(reason) },
    timings: DEFAULT_TIMINGS,
    clock: () => world.now,
  } as any);
  const name = { namespace: 'n', name: 'cni' };
  const holder: any = { pair: { set: name, cluster: name }, set: { metadata: name, spec: {} } };
  for (const [second, set, isHeld] of [
    [0, 'ready', true],
    [9, 'unready', true],
    [10, 'unready', true],
    [11, 'ready', true],
    [20, 'ready', true],
    [21, 'unchecked', true],
    [21, 'ready', false],
    [22, 'unchecked', false],
    [23, 'ready', false],
  ] as const) {
    Object.assign(world, { now: second * 1000, set });
    await hold.reconcile({ cluster: cluster() }, [holder], () => undefined);
    expect([second, set, world.isHeld]).toEqual([second, set, isHeld]);
  }
  expect(world.events).toEqual(['UpgradeHeld', 'UpgradeReleased']);
});
