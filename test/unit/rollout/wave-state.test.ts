import { expect, test } from 'vitest';
import { judgeWave } from '../../../src/rollout/progress.js';
import { completeRollout, startRollout } from '../../../src/rollout/transitions.js';
import { buildWaves, currentWave } from '../../../src/rollout/waves.js';
import { waveOf } from '../../support/simulated-rollout.js';

const NOW = 1_000_000;
const STATE = startRollout(completeRollout(startRollout(undefined, 'old', [], 100)), 'new', [], 200);
const TICKET = STATE.tickets.first;
const ASKED = { askedBy: 'this process' };

/** A canary that has begun, and reports `reason`. */
const begun = (reason, turn = {}) => ({ tier: 'canary', reason, turn: { ticket: TICKET, begun: true, ...turn } });
const WAITING = { tier: 'canary', reason: 'Applied' };
const SKIPPED = { ...WAITING, pause: 'Cluster is paused' };
const SOAKED = begun('Applied', { soaked: true });
const UNANSWERED = begun('Applied', { soaked: true, ticket: TICKET + 1 });

test.for([
  ['Admitting', 'a cluster has no turn', [SOAKED, WAITING], ASKED],
  ['Admitting', 'a cluster is failing', [SOAKED, begun('Unhealthy', { troubledSince: NOW })], ASKED],
  ['Admitting', 'a cluster has joined a wave that has passed', [WAITING], { passed: ['canary'] }],
  ['Soaking', 'a cluster is updating', [SOAKED, begun('Progressing')], ASKED],
  ['Soaking', 'a healthy cluster has not soaked', [SOAKED, begun('Applied')], ASKED],
  ['NoClusterToTry', 'every cluster is skipped', [SKIPPED], ASKED],
  ['NoClusterToTry', 'a wave with a selector is empty', [], ASKED],
  ['NeedsConfirmation', 'every cluster has soaked', [SOAKED], {}],
  ['NeedsConfirmation', 'only an earlier process has asked', [SOAKED], { askedBy: 'another process' }],
  ['Confirming', 'a cluster has not answered', [SOAKED, UNANSWERED], ASKED],
  ['Confirming', 'a soaked cluster is not healthy now', [begun('Progressing', { soaked: true })], ASKED],
  ['Passed', 'every cluster has confirmed its health', [SOAKED, SOAKED], ASKED],
  ['Passed', 'the other clusters are skipped', [SOAKED, SKIPPED], ASKED],
  ['Passed', 'the other clusters have failed', [SOAKED, begun('Unhealthy', { troubledSince: NOW - 3000 })], ASKED],
  ['Passed', 'only a later wave has clusters that wait', [SOAKED, { ...WAITING, tier: 'other' }], ASKED],
  ['Passed', 'the implicit last wave is empty', [SOAKED], { passed: ['canary'] }],
])('%s: %s', ([expected, , clusters, more]: any) => {
  const state = { ...STATE, turns: {}, ...more };
  const members = clusters.map(({ tier, reason, turn, pause }, index) => {
    const key = `n/c${index}`;
    if (turn) state.turns[key] = turn;
    const conditions = [{ type: 'Ready', status: reason === 'Applied' ? 'True' : 'False', reason }];
    const status = { appliedRevision: turn ? 'new' : 'old', rollout: turn && { ticket: TICKET }, conditions };
    return { key, clusterName: `c${index}`, labels: { tier }, pause, binding: { metadata: {}, spec: {}, status } };
  });
  const snapshot: any = { state, spec: { rollout: { waves: [waveOf('canary')] } }, members, now: NOW };
  const waves = buildWaves(snapshot);
  expect(judgeWave(snapshot, waves, currentWave(state, waves)!, ASKED.askedBy).state).toBe(expected);
});
