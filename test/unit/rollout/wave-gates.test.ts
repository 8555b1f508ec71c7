import { expect, test } from 'vitest';
import { nextDeadline } from '../../../src/rollout/progress.js';
import { pauseRollout, resumeRollout, undoRollout } from '../../../src/rollout/transitions.js';
import { approveWaves, pendingWaves } from '../../../src/rollout/wave-gates.js';
import { closedAt, findWindowFaults } from '../../../src/rollout/windows.js';
import { A, B, C, SimulatedRollout, waveOf } from '../../support/simulated-rollout.js';

const berlin = (schedule, duration) => [{ schedule, duration, timeZone: 'Europe/Berlin' }];
const SATURDAY = berlin('0 2 * * SAT', '4h');
const NIGHTLY = berlin('30 2 * * *', '20m');
const OVERNIGHT = berlin('0 23 * * SAT', '6h');

// In 2027 Berlin skips 02:00 to 03:00 on 28 March (01:00 UTC), and repeats that hour on 31 October (01:00 UTC).
test.for([
  ['just before its start', SATURDAY, '01-02T00:59:59.999', '01-02T01:00'],
  ['at its start', SATURDAY, '01-02T01:00', 'open'],
  ['just before its end', SATURDAY, '01-02T04:59:59.999', 'open'],
  ['at its end', SATURDAY, '01-02T05:00', '01-09T01:00'],
  ['with no time zone', [{ schedule: '0 2 * * SAT', duration: '4h' }], '01-02T01:00', '01-02T02:00'],
  ['the earlier of two', [...SATURDAY, ...NIGHTLY], '01-03T00:00', '01-03T01:30'],
  ['one of two', [...SATURDAY, ...NIGHTLY], '01-03T01:40', 'open'],
  ['longer than its period', berlin('0 * * * *', '90m'), '01-03T01:45', 'open'],
  ['a macro', berlin('@monthly', '1h'), '01-03T00:00', '01-31T23:00'],
  ['a step from a number', berlin('5/20 2 * * *', '1m'), '01-03T01:10', '01-03T01:25'],
  ['a leap day', berlin('0 2 29 2 *', '1h'), '01-03T00:00', '2028-02-29T01:00'],
  ['spring: the next one keeps its local time', SATURDAY, '03-27T05:00', '04-03T00:00'],
  ['spring: a skipped start moves to the end of the gap', NIGHTLY, '03-28T00:59', '03-28T01:00'],
  ['spring: and is open there', NIGHTLY, '03-28T01:19', 'open'],
  ['spring: for its duration', NIGHTLY, '03-28T01:20', '03-29T00:30'],
  ['spring: a window across the change lasts six hours', OVERNIGHT, '03-28T03:59', 'open'],
  ['spring: and no longer', OVERNIGHT, '03-28T04:00', '04-03T21:00'],
  ['autumn: the next one keeps its local time', SATURDAY, '10-30T04:00', '11-06T01:00'],
  ['autumn: a repeated start opens the first time', NIGHTLY, '10-31T00:35', 'open'],
  ['autumn: is not announced again', NIGHTLY, '10-31T01:25', '11-01T01:30'],
  ['autumn: and does not open again', NIGHTLY, '10-31T01:35', '11-01T01:30'],
  ['autumn: a window across the change lasts six hours', OVERNIGHT, '10-31T02:59', 'open'],
  ['autumn: and no longer', OVERNIGHT, '10-31T03:00', '11-06T22:00'],
])('a window: %s', ([, windows, now, expected]: any) => {
  const time = (text) => Date.parse(`${text.startsWith('2028') ? '' : '2027-'}${text}Z`);
  expect(closedAt(windows, time(now))).toEqual(expected === 'open' ? undefined : { opensAt: time(expected) });
});

test.for([
  [{ schedule: '0 2 * SAT' }, 'must have five fields'],
  [{ schedule: '0 0 2 * * SAT' }, 'must have five fields'],
  [{ schedule: '2027-01-01T02:00:00' }, 'must have five fields'],
  [{ schedule: 'CRON_TZ=UTC 0 2 * * *' }, 'use timeZone'],
  [{ schedule: '61 2 * * *' }, 'Invalid value for minute: 61'],
  [{ schedule: '0 2 * * SUX' }, 'is not valid'],
  [{ schedule: '*/0 2 * * *' }, 'is not valid'],
  [{ schedule: '@reboot' }, 'is not valid'],
  [{ schedule: '0 2 30 2 *' }, 'names no day that exists'],
  [{ timeZone: 'Berlin' }, 'is not an IANA time zone'],
  [{ timeZone: 'IST' }, 'is not an IANA time zone'],
  [{ schedule: '0 2 * * SATURDAY' }, 'has three letters'],
  [{ duration: '0s' }, 'must be longer than 0s'],
])('%j is refused, and closes its wave even beside an open window', ([fault, cause]: any) => {
  const always = { schedule: '* * * * *', duration: '1h' };
  const windows = [always, { ...always, ...fault }];
  expect(findWindowFaults({ waves: [{ name: 'production', windows }] })).toEqual([
    { path: ['waves', 0, 'windows', 1, Object.keys(fault)[0]], message: expect.stringContaining(cause) },
  ]);
  expect(closedAt(windows, Date.UTC(2027, 0))).toEqual({});
});

/** Revision B has passed the canary, and has reached the wave `production`. */
function atProduction(gates, more = {}) {
  const waves = [waveOf('canary'), { name: 'production', ...gates }];
  const r = new SimulatedRollout(['canary', 'production', 'production'], { waves, ...more });
  r.publish(B);
  r.round();
  r.round();
  return r;
}

const approve = (r, id = pendingWaves(r)[0]!.id) => (r.state = approveWaves(r, new Set([id])).state);

test('an approval is for one wave in one attempt', () => {
  const r = atProduction({ approval: 'Manual' });
  const { id } = pendingWaves(r)[0]!;
  expect([r.step(1e9).phase, r.admitted]).toEqual(['WaitingForApproval', ['n/c0']]);
  approve(r);
  expect(r.step().waves).toMatchObject([{ approved: undefined }, { approved: true }]);
  expect(approveWaves(r, new Set([id])).used).toHaveLength(1);
  r.state = undoRollout(r.state);
  expect([pendingWaves(r), r.order(r.members[1]).revision]).toEqual([[], A]);
  for (const retry of [() => (r.state = resumeRollout(r.state)), () => r.publish(C)]) {
    retry();
    for (let round = 0; round < 3; round++) r.round();
    approve(r, id);
    expect([r.step().phase, r.admitted]).toEqual(['WaitingForApproval', ['n/c0']]);
  }
});

test('skipping a wave does not approve it, and a paused rollout asks for nothing', () => {
  const r = atProduction({ approval: 'Manual' });
  r.state = pauseRollout(r.state);
  expect(pendingWaves(r)).toEqual([]);
  r.state = resumeRollout(r.state, 'production');
  expect([r.step().phase, r.order(r.members[1]).revision]).toEqual(['WaitingForApproval', A]);
  approve(r);
  expect(r.step().phase).toBe('Complete');
});

test.for(['OverrideNotAllowed', 'ClusterUnreachable'])(
  'a wave whose clusters all have %s still needs its approval',
  (reason) => {
    const r = atProduction({ approval: 'Manual' });
    for (const member of r.members.slice(1)) r.report(member, reason);
    r.state = resumeRollout(r.state, 'production');
    expect(r.step()).toMatchObject({ phase: 'WaitingForApproval', message: expect.stringContaining('2 clusters') });
    expect(r.order(r.members[1]).revision).toBe(A);
    approve(r);
    expect(r.step().phase).toBe('Complete');
  },
);

test('a wave that waits for approval names the versions that its clusters would leave and get', () => {
  const r = atProduction({ approval: 'Manual' });
  const changes = { from: [A], moves: ['Addon cni 1.1.0 -> 1.3.0'], inputs: ['Addon cni'] };
  expect(pendingWaves(r, () => changes)).toMatchObject([
    {
      message: expect.stringMatching(/\(c1, c2\)\. It changes Addon cni\. Addon cni 1\.1\.0 -> 1\.3\.0$/),
      changes: ['Addon cni 1.1.0 -> 1.3.0', 'Addon cni'],
    },
  ]);
});

test('a window that closes in the middle of a wave holds only the clusters that have not started', () => {
  const r = atProduction({ windows: [{ schedule: '0 1 * * *', duration: '10m' }] }, { maxConcurrent: 1 });
  expect(r.step()).toMatchObject({ phase: 'WaitingForWindow', nextWindow: '1970-01-01T01:00:00Z' });
  r.step(3_599_000 - r.now);
  expect([nextDeadline(r), r.admitted]).toEqual([3_600_000, ['n/c0']]);
  r.step(1000);
  r.report(r.members[1], 'Progressing');
  expect(r.step(599_000).phase).toBe('Progressing');
  r.now += 1000;
  expect(r.round()).toMatchObject({ phase: 'WaitingForWindow', nextWindow: '1970-01-02T01:00:00Z' });
  expect(r.members.map(({ has }) => has)).toEqual([B, B, A]);
});

test("a binding that oversteps is skipped, and does not halt the others' rollout", () => {
  const r = atProduction({});
  for (let round = 0; round < 3; round++) r.round(({ key }) => (key === 'n/c2' ? 'OverrideNotAllowed' : undefined));
  expect(r.step()).toMatchObject({ phase: 'Complete', waves: [{}, { healthy: 1, skipped: 1, failed: 0 }] });
});
