import { expect, test } from 'vitest';
import { decidePhase } from '../../../src/rollout/cluster-phase.js';
import { completeRollout, startRollout } from '../../../src/rollout/transitions.js';

const NOW = 1_000_000;
const INITIAL = startRollout(undefined, 'old', [], 100);
const GATED = startRollout(completeRollout(INITIAL), 'new', [], 200);
const PROMOTED = completeRollout(GATED);
const TICKET = GATED.tickets.first;

const ASKED = { ticket: TICKET };
const BEGUN = { ...ASKED, begun: true };
const troubledFor = (ms) => ({ ...BEGUN, troubledSince: NOW - ms });

/** A status about the target, with the turn's ticket. */
const report = (reason, more = {}, otherConditions: object[] = []) => ({
  appliedRevision: 'new',
  observedGeneration: 1,
  rollout: { ticket: TICKET },
  conditions: [{ type: 'Ready', status: reason === 'Applied' ? 'True' : 'False', reason }, ...otherConditions],
  ...more,
});
/** A status from before the attempt. */
const oldReport = (reason) => report(reason, { appliedRevision: 'old', rollout: undefined });
const pruning = (reason) => report('Applied', {}, [{ type: 'Pruned', status: 'False', reason }]);
const LACKS_KIND = report('ApplyFailed', { rollout: { ticket: TICKET, awaiting: true } });

test.for([
  ['Waiting', 'a cluster without a turn', { status: oldReport('Applied') }],
  ['Waiting', 'a cluster without a status', {}],
  ['Waiting', 'a failure at the old revision', { status: oldReport('Unhealthy') }],

  ['Updating', 'a turn that is not echoed yet', { turn: ASKED, status: oldReport('Applied') }],
  ['Updating', 'a turn, and a failure at the old revision', { turn: ASKED, status: oldReport('Unhealthy') }],
  ['Updating', 'objects that are starting', { turn: BEGUN, status: report('Progressing') }],
  ['Updating', 'a status of an older spec', { turn: BEGUN, status: report('Applied', { observedGeneration: 0 }) }],
  ['Updating', 'a status that has lost its ticket', { turn: BEGUN, status: report('Applied', { rollout: undefined }) }],
  ['Updating', 'a prune that is under way', { turn: BEGUN, status: pruning('Pruning') }],
  ['Updating', 'a short wait for another set', { turn: BEGUN, status: report('DependencyNotReady') }],
  ['Updating', 'a promoted revision that has yet to arrive', { state: PROMOTED, status: oldReport('Applied') }],

  ['Healthy', 'Ready at the target', { turn: BEGUN, status: report('Applied') }],
  ['Healthy', 'a prune that waits for the wave', { turn: BEGUN, status: pruning('WaitingForRollout') }],
  ['Healthy', 'a first install, which needs no turn', { state: INITIAL, status: oldReport('Applied') }],
  ['Healthy', 'a block that has cleared', { turn: { ...BEGUN, stalled: 'blocked' }, status: report('Applied') }],
  ['Healthy', 'a silence that has ended', { turn: { ...BEGUN, stalled: 'silent' }, status: report('Applied') }],
  [
    'Healthy',
    'an excused cluster that has recovered',
    { turn: { ...BEGUN, excused: true }, status: report('Applied') },
  ],
  [
    'Healthy',
    'silence at a promoted revision',
    { state: PROMOTED, turn: { ...ASKED, stalled: 'silent' }, status: report('Applied', { rollout: undefined }) },
  ],

  ['Skipped', 'a pause', { turn: BEGUN, status: report('Unhealthy'), pause: 'Cluster a is paused' }],
  [
    'Skipped',
    'a fault that the last good revision has too',
    { turn: troubledFor(3000), status: report('SourceNotFound', { rollout: { ticket: TICKET, isOwnFault: true } }) },
  ],
  ['Skipped', 'a role conflict', { turn: BEGUN, status: report('RoleConflict') }],
  ['Skipped', 'a forbidden override', { status: oldReport('OverrideNotAllowed') }],
  ['Skipped', 'a long block', { turn: { ...BEGUN, stalled: 'blocked' }, status: report('DependencyNotReady') }],
  ['Skipped', 'silence before beginning', { turn: { ...ASKED, stalled: 'silent' }, status: oldReport('Applied') }],
  ['Skipped', 'no connection before beginning', { turn: ASKED, status: oldReport('ClusterUnreachable') }],
  ['Skipped', 'no connection for a promoted revision', { state: PROMOTED, status: oldReport('ClusterUnreachable') }],
  ['Skipped', 'no window for a promoted revision', { state: PROMOTED, status: oldReport('WaitingForWindow') }],

  ['Failing', 'a failure within its grace period', { turn: troubledFor(2999), status: report('Unhealthy') }],
  ['Failing', 'no connection after beginning', { turn: troubledFor(0), status: report('ClusterUnreachable') }],
  [
    'Failing',
    'silence after beginning',
    { turn: { ...troubledFor(0), ticket: TICKET + 1, stalled: 'silent' }, status: report('Applied') },
  ],
  ['Failing', 'too many relapses', { turn: { ...troubledFor(0), unstable: true }, status: report('Progressing') }],
  ['Failing', 'a missing kind within healthTimeout', { turn: troubledFor(59_999), status: LACKS_KIND }],
  ['Failing', 'an internal error within healthTimeout', { turn: troubledFor(59_999), status: report('InternalError') }],

  ['Failed', 'a failure past its grace period', { turn: troubledFor(3000), status: report('Unhealthy') }],
  ['Failed', 'a missing kind past healthTimeout', { turn: troubledFor(60_000), status: LACKS_KIND }],

  [
    'Excused',
    'a failure after a resume',
    { turn: { ...troubledFor(3000), excused: true }, status: report('Unhealthy') },
  ],
  ['Excused', 'an update after a resume', { turn: { ...BEGUN, excused: true }, status: report('Progressing') }],
])('%s: %s', ([phase, , { state = GATED, turn, status, pause }]: any) => {
  const member: any = {
    key: 'n/a',
    clusterName: 'a',
    pause,
    binding: { metadata: { generation: 1 }, spec: {}, status },
  };
  const spec: any = { healthTimeout: '1m', rollout: {} };
  const turns = turn ? { [member.key]: turn } : {};
  expect(decidePhase({ state: { ...state, turns }, spec, members: [member], now: NOW }, member)).toBe(phase);
});
