import { expect, test } from 'vitest';
import { Annotation, Label } from '../../../src/api/names.js';
import { decideHookState, decideRunState, runMark } from '../../../src/charts/hooks/states.js';
import { id, MINUTE, NOW, PRUNE } from '../../support/plan.js';

const hook = (text, more = {}) => ({ ...id(text), body: '{"metadata":{}}', events: ['pre-upgrade'], ...more });
const JOB = hook('Job net/migrate');
const SETTINGS = hook('settings');
const RUN: any = { id: 'now', event: 'upgrade', phase: 'pre', done: 0, retries: 1 };
const CLOCK = { now: Date.parse(NOW) + MINUTE, timeoutMs: 5 * MINUTE };
const COMPLETE = { status: { conditions: [{ type: 'Complete', status: 'True' }] } };

function live(of, run, { metadata = {}, annotations = {}, health, ...rest }: any = {}) {
  const marks = run && { [Annotation.helmHook]: 'pre-upgrade', [Annotation.hookRun]: runMark({ ...RUN, ...run }) };
  const all = { uid: 'uid', creationTimestamp: NOW, annotations: { ...marks, ...annotations }, ...metadata };
  return { object: { apiVersion: of.apiVersion, kind: of.kind, metadata: all, ...rest }, health };
}

const EARLIER_RUN = { id: 'before' };

test.for([
  ['is absent', JOB, undefined, 'due'],
  ['has started', JOB, live(JOB, {}), 'running'],
  ['was started by a set that is one try ahead', JOB, live(JOB, { retries: 2 }), 'running'],
  ['has run for too long', JOB, live(JOB, {}, { metadata: { creationTimestamp: '2026-01-01T11:00:00Z' } }), 'overdue'],
  ['is complete', JOB, live(JOB, {}, COMPLETE), 'succeeded'],
  ['has failed', JOB, live(JOB, {}, { health: { final: true, why: 'it failed' } }), 'failed'],
  ['is left from an earlier run', JOB, live(JOB, EARLIER_RUN, COMPLETE), 'leftOver'],
  ['is left from an earlier try', JOB, live(JOB, { retries: 0 }), 'leftOver'],
  ['is left from the other phase', JOB, live(JOB, { phase: 'post' }), 'leftOver'],
  [
    'is left, and on its way out',
    JOB,
    live(JOB, EARLIER_RUN, { metadata: { deletionTimestamp: NOW } }),
    'beingDeleted',
  ],
  ['is left, and marked to stay', JOB, live(JOB, EARLIER_RUN, { annotations: { [PRUNE]: 'disabled' } }), 'blocked'],
  [
    "is left, and has Flux's label",
    JOB,
    live(JOB, EARLIER_RUN, { metadata: { labels: { [Annotation.fluxPrune]: 'disabled' } } }),
    'blocked',
  ],
  ['is a Job with the name of an ordinary one', JOB, live(JOB, undefined), 'blocked'],
  ["is a Job with the name of the set's own", JOB, { ...live(JOB, undefined), isOwn: true }, 'leftOver'],
  [
    'is the content of an ordinary object',
    SETTINGS,
    live(SETTINGS, EARLIER_RUN, { metadata: { labels: { [Label.managed]: 'true' } } }),
    'succeeded',
  ],
  ['is a Job whose policy keeps the earlier one', { ...JOB, keepsEarlier: true }, live(JOB, EARLIER_RUN), 'leftOver'],
  ['is no Job, and exists', SETTINGS, live(SETTINGS, {}), 'succeeded'],
  ['is no Job, and is left from an earlier run', SETTINGS, live(SETTINGS, EARLIER_RUN), 'leftOver'],
  ['is no Job, and keeps the earlier one', { ...SETTINGS, keepsEarlier: true }, live(SETTINGS, EARLIER_RUN), 'due'],
  ['is a Namespace from an earlier run', hook('Namespace net'), live(hook('Namespace net'), EARLIER_RUN), 'due'],
])('the state of a hook that %s', ([, given, found, expected]: any) => {
  expect(decideHookState(given, RUN, found, CLOCK).name).toBe(expected);
});

test.for([
  [{ done: 0 }, { name: 'underWay', hook: SETTINGS }],
  [{ done: 1 }, { name: 'underWay', hook: JOB }],
  [
    { done: 1, failure: { why: 'it failed' } },
    { name: 'failed', hook: JOB, why: 'it failed' },
  ],
  [{ done: 2 }, { name: 'finished' }],
])('the state of a run with %j', ([run, expected]) => {
  expect(decideRunState({ ...RUN, ...run }, [SETTINGS, JOB])).toEqual(expected);
});
