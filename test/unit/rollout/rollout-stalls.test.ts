import { expect, test } from 'vitest';
import { Label } from '../../../src/api/names.js';
import { decideRevisionOrder, isLeftBehind } from '../../../src/rollout/desired-revision.js';
import { advanceRollout, closeAttempt, nextDeadline } from '../../../src/rollout/progress.js';
import { buildRolloutStatus } from '../../../src/rollout/status.js';
import { completeRollout, failRollout, resumeRollout, startRollout } from '../../../src/rollout/transitions.js';
import { MINUTE, wave } from '../../support/plan.js';

const START = 1_000_000;
const ONE = { maxConcurrent: 1 };
const CANARY = { waves: [wave('canary')] };
const READY = { type: 'Ready', status: 'True', reason: 'Applied', message: 'applied' };
const notReady = (reason) => ({ ...READY, status: 'False', reason, message: `because of ${reason}` });

// How a cluster's controller answers its turn: with conditions, or not at all. `answers` counts the earlier ones.
const healthy = () => [READY];
const silent = () => undefined;
const reporting = (reason) => () => [notReady(reason)];
const pruning = (reason) => () => [READY, { ...notReady(reason), type: 'Pruned' }];
const onlyOnce = (behaviour) => (answers) => (answers === 0 ? behaviour() : undefined);

/** A rollout from `old` to `new` that is woken only by a report or by `nextDeadline`. Only `c0` is a canary. */
class SimulatedRollout {
  now = START;
  activeSince = 0;
  defaultSoakMs = 0;
  state: any = startRollout(completeRollout(startRollout(undefined, 'old', [], 1)), 'new', [], START);
  spec: any;
  members: any[];

  constructor(behaviours, rollout, spec = {}) {
    this.spec = { rollout, ...spec };
    this.members = behaviours.map((behaviour, index) => ({
      key: `n/c${index}`,
      clusterName: `c${index}`,
      labels: { tier: index === 0 ? 'canary' : 'other', [Label.shard]: 'eu' },
      binding: { metadata: {}, spec: {}, status: { appliedRevision: 'old', conditions: [READY] } },
      behaviour,
      answers: 0,
    }));
  }

  /** Goes on until the rollout rests, or for at most this long. */
  run(ms = 24 * 60 * MINUTE) {
    const end = this.now + ms;
    for (;;) {
      do this.state = advanceRollout(this, 'process');
      while (this.members.filter((member) => this.answer(member)).length > 0);
      const next = this.state.failure ? undefined : nextDeadline(this);
      if (next === undefined || next > end) return buildRolloutStatus(this);
      this.now = next;
    }
  }

  answer(member) {
    const { turn } = decideRevisionOrder(this.state, member.key, undefined);
    const conditions =
      turn && turn.ticket !== member.binding.status?.rollout?.ticket && member.behaviour(member.answers);
    if (!conditions) return false;
    member.answers++;
    member.binding.status = { appliedRevision: 'new', conditions, rollout: { ticket: turn.ticket } };
    return true;
  }

  get updated() {
    return this.members.filter(({ answers }) => answers > 0).map(({ clusterName }) => clusterName);
  }
}

const SHARD = 'c0: the shard eu has not answered';

test.for(
  [
    ['whose shard does not run is skipped', silent, 'Complete', SHARD, 10],
    ['whose prune another set holds is skipped', pruning('PruneHeld'), 'Complete', 'c0: because of PruneHeld', 10],
    [
      'whose prune waits for an approval is skipped',
      pruning('WaitingForApproval'),
      'Complete',
      'c0: because of WaitingForApproval',
      10,
    ],
    [
      'whose dependency is not ready is skipped',
      reporting('DependencyNotReady'),
      'Complete',
      'c0: because of DependencyNotReady',
      10,
    ],
    ['whose shard stops in the middle of the update fails', onlyOnce(reporting('Progressing')), 'Halted', SHARD, 21],
    ['whose shard stops before its last report fails', onlyOnce(healthy), 'Halted', SHARD, 11],
    [
      'that is unhealthy and has a held prune fails',
      () => [notReady('Unhealthy'), pruning('PruneHeld')()[1]],
      'Halted',
      'c0: because of Unhealthy',
      1,
    ],
  ].flatMap(([name, ...rest]) => [{}, ONE].map((rollout) => [name, rollout, ...rest])),
)('a cluster %s in bounded time, with the rollout %j', ([, rollout, behaviour, phase, cause, minutes]: any) => {
  const fleet = new SimulatedRollout([behaviour, healthy, healthy], rollout);
  expect(fleet.run(minutes * MINUTE)).toMatchObject({ phase, message: expect.stringContaining(cause) });
});

test.for([
  ['a silent cluster keeps its place for healthTimeout', silent, {}, 10 * MINUTE],
  ['a blocked cluster keeps its place for healthTimeout', pruning('PruneHeld'), { healthTimeout: '1m' }, MINUTE],
  ['a tiny healthTimeout still leaves time to answer', silent, { healthTimeout: '1s' }, 15_000],
])('%s, and then the next has its turn', ([, behaviour, spec, ms]: any) => {
  const fleet = new SimulatedRollout([behaviour, healthy], ONE, spec);
  fleet.run(ms - 1);
  expect(fleet.updated).not.toContain('c1');
  fleet.run();
  expect([fleet.updated.at(-1), fleet.now - START]).toEqual(['c1', ms]);
});

test.for([
  ['a silent canary proves nothing', [silent, healthy], CANARY, {}, 'Held', []],
  ['a canary that has not pruned proves nothing', [pruning('PruneHeld'), healthy], CANARY, {}, 'Held', ['c0']],
  ['a revision that no cluster has taken does not become good', [silent, silent], ONE, {}, 'Held', []],
  [
    'several stalled clusters are skipped one after the other',
    [silent, pruning('PruneHeld'), silent, healthy],
    ONE,
    {},
    'Complete',
    ['c1', 'c3'],
  ],
  [
    'a stopped shard is within maxFailures',
    [onlyOnce(reporting('Progressing')), healthy],
    { ...ONE, maxFailures: 1 },
    {},
    'Complete',
    ['c0', 'c1'],
  ],
  [
    'a slow cluster that keeps answering is waited for',
    [reporting('Progressing'), healthy],
    ONE,
    { healthTimeout: '1h' },
    'Progressing',
    ['c0'],
  ],
  ['a long soak is no silence', [healthy, healthy], { waves: [wave('canary', '2h')] }, {}, 'Complete', ['c0', 'c1']],
])('%s', ([, behaviours, rollout, spec, phase, updated]: any) => {
  const fleet = new SimulatedRollout(behaviours, rollout, spec);
  expect([fleet.run().phase, fleet.updated]).toEqual([phase, updated]);
});

test('a tiny healthTimeout does not fail a cluster whose controller is busy', () => {
  expect(new SimulatedRollout([onlyOnce(healthy)], {}, { healthTimeout: '1s' }).run(9 * MINUTE).phase).toBe(
    'Progressing',
  );
});

test('time with no controller does not count as silence', () => {
  const fleet = new SimulatedRollout([onlyOnce(healthy)], {});
  fleet.run(0);
  fleet.activeSince = fleet.now += 60 * MINUTE;
  expect(fleet.run(9 * MINUTE).phase).toBe('Progressing');
});

test('resume goes on past a cluster whose shard has stopped', () => {
  const fleet = new SimulatedRollout([onlyOnce(reporting('Progressing')), healthy], ONE);
  fleet.run();
  fleet.state = resumeRollout(fleet.state);
  expect(fleet.run().phase).toBe('Complete');
});

test.for([
  ['its shard starts', silent, () => {}],
  ['its prune is done', pruning('PruneHeld'), (status) => status.conditions.pop()],
])('a rollout that a canary holds goes on once %s', ([, behaviour, mend]: any) => {
  const fleet = new SimulatedRollout([behaviour, healthy], CANARY);
  expect(fleet.run().phase).toBe('Held');
  mend(fleet.members[0].binding.status);
  fleet.members[0].behaviour = healthy;
  expect(fleet.run().phase).toBe('Complete');
});

test('a shard that starts late is not failed while it writes', () => {
  const fleet = new SimulatedRollout([silent, healthy], CANARY);
  fleet.run();
  const rollout = { ticket: fleet.state.tickets.first };
  fleet.members[0].binding.status = { appliedRevision: 'old', conditions: [notReady('Progressing')], rollout };
  expect(fleet.run(5000).phase).toBe('Progressing');
});

test('a prune that never starts does not hold the fleet for ever', () => {
  expect(new SimulatedRollout([pruning('Pruning'), healthy], ONE).run().phase).not.toBe('Progressing');
});

test("a cluster that never reported on a set's first revision does not hold the second", () => {
  const fleet = new SimulatedRollout([silent, healthy], ONE);
  delete fleet.members[0].binding.status;
  fleet.state = startRollout(undefined, 'old', [], START);
  fleet.run();
  fleet.state = startRollout(closeAttempt(fleet), 'new', [], fleet.now);
  expect(fleet.run()).toMatchObject({ phase: 'Complete', revision: 'new', message: expect.stringContaining(SHARD) });
});

test.for([
  ['a halt leaves behind a cluster that it never reached', true, 'Halted'],
  ['so does a held wave', true, 'Held'],
  ['so does a pause', true, 'Paused'],
  ['a rollout under way will reach it', false, 'Progressing'],
  ['so will one that soaks', false, 'Soaking'],
  [
    'a cluster that has had its turn is meant to have the target',
    false,
    'Halted',
    { turns: { 'n/c0': { ticket: 1 } } },
  ],
  ['every cluster is meant to have the last good revision', false, 'Paused', { lastGood: 'new' }],
  ['the halt of an earlier revision says nothing of this one', false, 'Halted', { target: 'newer' }],
  ['with no status, the rollout is not taken for stopped', false, undefined],
])('%s', ([, expected, phase, more]: any) => {
  const state = { target: 'new', lastGood: 'old', turns: {}, ...more };
  expect(isLeftBehind(state, phase && { phase, revision: 'new' }, 'n/c0')).toBe(expected);
});

test('a rollback is under way until its clusters are back', () => {
  const rollout = new SimulatedRollout([() => [READY]], {});
  rollout.run();
  rollout.state = failRollout({ ...rollout.state, lastGood: 'old' }, 'it failed', 'Rollback');
  expect(buildRolloutStatus(rollout)).toMatchObject({ phase: 'RolledBack', rollingBack: true });
  rollout.members = [];
  expect(buildRolloutStatus(rollout)).toMatchObject({ phase: 'RolledBack', rollingBack: undefined });
});
