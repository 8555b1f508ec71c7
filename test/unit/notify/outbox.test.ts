import { expect, test } from 'vitest';
import { Outbox } from '../../../src/notify/outbox.js';

const SETTLE = 30_000;
const condition = (reason, message = '') => ({
  type: 'Ready',
  status: reason === 'Applied' ? 'True' : 'False',
  reason,
  message,
});

/** Each step is the reasons of three clusters, and the rollout's phase. Resolves to the events after each has lasted so long. */
function tell(steps) {
  const notifier: any = { metadata: { namespace: 'n', name: 'chat' }, spec: {}, status: {} };
  let outbox = new Outbox(SETTLE);
  let now = 0;
  for (const step of steps) {
    if (step === 'restart') {
      outbox = new Outbox(SETTLE);
      continue;
    }
    const [reasons, lastsMs = SETTLE, phase, rollingBack] = step;
    const members = reasons.split(' ').map((reason, index) => ({
      clusterName: `c${index}`,
      binding: {
        metadata: {},
        spec: {},
        status: {
          appliedRevision: 'r',
          rollout: phase && { ticket: 1 },
          conditions: [condition(reason, `${reason} of c${index}`)],
        },
      },
    }));
    const rollout = phase && { phase, rollingBack, revision: 'r', message: phase, waves: [], storedRevisions: ['r'] };
    const conditions = [condition(reasons.split(' ').find((reason) => reason !== 'Applied') ?? 'Applied', 'sum')];
    const set: any = {
      metadata: { namespace: 'n', name: 'cni' },
      spec: { strategy: 'Reconcile', resources: [] },
      status: { revision: 'r', rollout, conditions },
    };
    notifier.status = outbox.update(notifier, [set], () => members, now);
    now += lastsMs;
    if (lastsMs >= SETTLE) notifier.status = outbox.update(notifier, [set], () => members, now);
  }
  return (notifier.status.pending ?? []).map(({ event, clusters }) => `${event} ${clusters.length}`);
}

const WELL = 'Applied Applied Applied';
const FAILING = 'Unhealthy Unhealthy Applied';

test.for([
  ['a failure that passes soon', [[FAILING, 5000], [WELL]], []],
  ['a failure and its end', [[FAILING], [WELL], [WELL]], ['Failed 2', 'Recovered 3']],
  ['a cause that spreads', [['Unhealthy Applied Applied'], ['Unhealthy Unhealthy Unhealthy']], ['Failed 1']],
  ['a cause that changes its reason', [[FAILING], ['ApplyFailed ApplyFailed Applied']], ['Failed 2']],
  ['a cause that is tried again', [[FAILING], ['Progressing Progressing Applied'], [FAILING]], ['Failed 2']],
  ['a second cause', [[FAILING], ['Unhealthy Unhealthy ClusterUnreachable']], ['Failed 2', 'Failed 1']],
  ['restarts', [[FAILING], 'restart', [FAILING], 'restart', [WELL], 'restart', [WELL]], ['Failed 2', 'Recovered 3']],
  ['a failure that a rollout has yet to judge', [[FAILING, SETTLE, 'Progressing']], []],
  [
    'a halt and its repair',
    [
      [FAILING, 0, 'Halted'],
      [FAILING, SETTLE, 'Halted'],
      [WELL, SETTLE, 'Progressing'],
      [WELL, SETTLE, 'Complete'],
    ],
    ['RolloutHalted 2', 'Recovered 3'],
  ],
  ['a rollback whose clusters are not back yet', [[FAILING, 0, 'RolledBack', true]], []],
  ['a rollback that takes long', [[FAILING, SETTLE, 'RolledBack', true]], ['RolledBack 2']],
  [
    'a rollback, which is no recovery',
    [
      [FAILING, 0, 'RolledBack'],
      [FAILING, SETTLE, 'RolledBack'],
      [WELL, SETTLE, 'RolledBack'],
    ],
    ['RolledBack 2'],
  ],
  [
    'a hold that passes soon',
    [
      [WELL, 5000, 'Held'],
      [WELL, SETTLE, 'Complete'],
    ],
    [],
  ],
  ['a hold that lasts', [[WELL, SETTLE, 'Held']], ['RolloutHalted 0']],
] as const)('%s', ([, steps, events]) => {
  expect(tell(steps)).toEqual(events);
});
