import { expect, test } from 'vitest';
import { assessRollout } from '../../../src/commands/rollout/status.js';

const READY = { type: 'Ready', status: 'True', reason: 'Applied', message: 'ready' };
const PROGRESSING = { type: 'Ready', status: 'False', reason: 'Progressing', message: 'progressing' };
const BROKEN = { type: 'Ready', status: 'False', reason: 'SourceNotFound', message: 'no source' };
const FAULT = [BROKEN, { ...BROKEN, type: 'ResourcesApplied' }];
const PAUSED = { type: 'Paused', status: 'True', reason: 'Paused', message: 'paused' };

const rollout = (phase, counts = {}) => ({
  rollout: {
    phase,
    message: phase,
    revision: 'r',
    waves: [{ clusters: 2, healthy: 2, failed: 0, skipped: 0, ...counts }],
  },
});

test.for<[string, object, string, string]>([
  ['no conditions', { conditions: [] }, 'underWay', 'Waiting for the controller to see the change'],
  ['an old status', { observedGeneration: 1 }, 'underWay', 'Waiting for the controller to see the change'],
  ['a pause', { conditions: [READY, PAUSED], ...rollout('Halted') }, 'underWay', 'paused'],
  ['a fault of its own', { conditions: FAULT }, 'failed', 'no source'],
  ['no rollout, ready', {}, 'succeeded', 'ready'],
  ['no rollout, not ready', { conditions: [PROGRESSING] }, 'underWay', 'progressing'],
  ['a rollout in progress', rollout('Progressing'), 'underWay', 'Progressing'],
  ['a halted rollout', rollout('Halted', { healthy: 0 }), 'failed', 'Halted'],
  ['a complete rollout', rollout('Complete'), 'succeeded', 'Complete'],
  [
    'a cluster to go',
    rollout('Complete', { healthy: 1 }),
    'underWay',
    'Waiting for 1 cluster to be healthy at revision r',
  ],
  ['a skipped cluster', rollout('Complete', { healthy: 1, skipped: 1 }), 'succeeded', 'Complete'],
  ['an undo', rollout('Undone'), 'succeeded', 'Undone'],
  ['a rollback', rollout('RolledBack'), 'failed', 'RolledBack'],
])('the state of a set with %s', ([, status, state, message]) => {
  const set: any = {
    metadata: { generation: 2 },
    spec: {},
    status: { observedGeneration: 2, conditions: [READY], ...status },
  };
  expect(assessRollout(set)).toEqual({ state, message });
});
