import { expect, test } from 'vitest';
import { Annotation } from '../../../src/api/names.js';
import { newProblem } from '../../../src/api/reasons.js';
import {
  decideAfterAttempt,
  decideBeforeAttempt,
  decideBeforeConnecting,
  startTimers,
  timersAfterAttempt,
  viewForFinalizer,
} from '../../../src/sync/prune/finalizer-states.js';

const LIMITS = {
  pruneGraceMs: 3000,
  orphanUnreachableMs: 10_000,
  deleteUnreachableMs: 30_000,
  uninstallTimeoutMs: 60_000,
};
const DELETES = { isMoving: false, pause: undefined, deletes: true, wasInstalled: true, hasTeardown: false };
const ORPHANS = { ...DELETES, deletes: false };

const ATTEMPTS = {
  removed: { outcome: 'removed' },
  deleting: { outcome: 'unfinished', wait: newProblem('Uninstalling', 'deleting') },
  queued: { outcome: 'queued', wait: newProblem('Uninstalling', 'queued') },
  down: { outcome: 'unfinished', wait: newProblem('WaitingForCluster', 'down') },
} as const;

test.for([
  ['nothing', DELETES, { state: 'NeedsCluster' }],
  ['a move', { ...DELETES, isMoving: true }, { state: 'Moved' }],
  ['a move and a pause', { ...DELETES, isMoving: true, pause: 'paused' }, { state: 'Moved' }],
  ['a pause', { ...DELETES, pause: 'paused' }, { state: 'Paused', cause: 'paused', skipsUninstall: true }],
  ['a pause, under Orphan', { ...ORPHANS, pause: 'paused' }, { state: 'Paused', skipsUninstall: false }],
  [
    'a pause, and no install',
    { ...DELETES, wasInstalled: false, pause: 'paused' },
    { state: 'Paused', skipsUninstall: false },
  ],
] as const)('before it connects, a finalizer that finds %s', ([, view, expected]) => {
  expect(decideBeforeConnecting(view)).toMatchObject(expected);
});

test.for([0, 1, 2])('the mark of a move counts on object %i of the set, the Cluster and the binding', (marked) => {
  const [set, cluster, binding] = [0, 1, 2].map((index): any => ({
    metadata: { annotations: index === marked ? { [Annotation.deleteForMove]: '' } : {} },
    spec: { resources: [] },
  }));
  expect(viewForFinalizer(set, cluster, binding).isMoving).toBe(true);
});

test.for([
  [false, 0, { state: 'Removing', isOverdue: false }],
  [true, 0, { state: 'AwaitingTeardown', remainingMs: 3000 }],
  [true, 2999, { state: 'AwaitingTeardown', remainingMs: 1 }],
  [true, 3000, { state: 'Removing', isOverdue: false }],
  [false, 59_999, { state: 'Removing', isOverdue: false }],
  [false, 60_000, { state: 'Removing', isOverdue: true }],
] as const)('with a teardown %s, a finalizer after %i ms is %j', ([hasTeardown, now, expected]) => {
  expect(decideBeforeAttempt({ ...DELETES, hasTeardown }, startTimers(0), LIMITS, now)).toEqual(expected);
});

/** Each row has the outcome of an attempt by the second at which it is made, and the state after each attempt. */
test.for([
  ['succeeds at once', DELETES, { 0: 'removed' }, 'Removed'],
  ['succeeds in its last attempt', DELETES, { 0: 'deleting', 60: 'removed' }, 'Retrying Removed'],
  ['times out', DELETES, { 0: 'deleting', 59: 'deleting', 60: 'deleting' }, 'Retrying Retrying GaveUp'],
  [
    'is queued past its timeout',
    DELETES,
    { 0: 'queued', 100: 'queued', 159: 'deleting', 160: 'deleting' },
    'Retrying Retrying Retrying GaveUp',
  ],
  ['cannot reach its cluster', DELETES, { 0: 'down', 29: 'down', 30: 'down' }, 'Retrying Retrying GaveUp'],
  [
    'loses its cluster',
    DELETES,
    { 0: 'down', 20: 'deleting', 49: 'down', 50: 'down' },
    'Retrying Retrying Retrying GaveUp',
  ],
  ['orphans on an unreachable cluster', ORPHANS, { 0: 'down', 9: 'down', 10: 'down' }, 'Retrying Retrying GaveUp'],
  [
    'orphans what was never installed',
    { ...ORPHANS, wasInstalled: false },
    { 0: 'deleting', 1: 'down' },
    'Retrying NothingToOrphan',
  ],
  ['deletes what was never reported', { ...DELETES, wasInstalled: false }, { 0: 'down' }, 'Retrying'],
] as const)('a finalizer that %s', ([, view, attempts, expected]) => {
  let timers = startTimers(0);
  const states = Object.entries(attempts).map(([second, outcome]) => {
    const now = Number(second) * 1000;
    const { isOverdue } = decideBeforeAttempt(view, timers, LIMITS, now) as any;
    timers = timersAfterAttempt(timers, ATTEMPTS[outcome], now);
    return decideAfterAttempt(view, { ...ATTEMPTS[outcome], isOverdue }, timers, LIMITS, now).state;
  });
  expect(states.join(' ')).toBe(expected);
});
