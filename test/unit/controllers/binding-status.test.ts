import { expect, test } from 'vitest';
import { buildBindingStatus } from '../../../src/controllers/binding/status.js';
import { dropped, EARLIER, ENTRY, inventory, LATER, NOW, recorded, resourceSet } from '../../support/plan.js';

const { spec } = resourceSet({ prune: true });
const because = (reason, more = {}) => ({ reason, message: `because of ${reason}`, ...more });
const seen = (more = {}): any => ({
  outcome: 'synced',
  spec,
  inventory: inventory([recorded('a')]),
  drift: [],
  unhealthy: [],
  ...more,
});
const UNREACHABLE = { outcome: 'notSynced', problem: because('ClusterUnreachable') };
const PAUSE = { outcome: 'paused', message: 'paused' };
const SICK = { unhealthy: [{ why: '1 of 2 pods ready' }] };
const holding = (digest) => seen({ pruneWait: because('WaitingForApproval', { toApprove: { digest } }) });

/** The last report comes at `now`, and any before it at NOW. */
const after = (reports, now = NOW) =>
  reports.reduce(
    (status, report, index) =>
      buildBindingStatus(status, report, { generation: 1, now: index === reports.length - 1 ? now : NOW }),
    undefined,
  );

test.for([
  [
    'an applied and healthy set is Ready',
    [seen()],
    {
      Ready: 'True Applied',
      Healthy: 'True Healthy',
      Drifted: 'False NoDrift',
      Pruned: 'True Pruned',
      Paused: 'False NotPaused',
    },
  ],
  [
    'a refused update is not Ready, though what runs is healthy',
    [seen({ problem: because('ApplyFailed') })],
    { Ready: 'False ApplyFailed', Applied: 'False ApplyFailed', Healthy: 'True Healthy' },
  ],
  [
    'with nothing installed, health is unknown',
    [seen({ problem: because('RenderFailed'), inventory: undefined })],
    { Healthy: 'Unknown RenderFailed' },
  ],
  ['Pods that are starting are Progressing', [seen(SICK)], { Ready: 'False Progressing', Applied: 'True Applied' }],
  [
    'they still are just before healthTimeout',
    [seen(SICK), seen(SICK)],
    { Ready: 'False Progressing' },
    '2026-01-01T12:09:59Z',
  ],
  [
    'they are Unhealthy at healthTimeout',
    [seen(SICK), seen(SICK)],
    { Ready: 'False Unhealthy' },
    '2026-01-01T12:10:00Z',
  ],
  ['that time starts when health is lost', [seen(), seen(SICK)], { Ready: 'False Progressing' }, LATER],
  [
    'it starts again with an upgrade',
    [seen(SICK), seen({ ...SICK, inventory: inventory([], { entries: [{ ...ENTRY, lastAppliedTime: LATER }] }) })],
    { Ready: 'False Progressing' },
    LATER,
  ],
  [
    'a failed Job is Unhealthy at once',
    [seen({ unhealthy: [{ why: 'failed', final: true }] })],
    { Ready: 'False Unhealthy' },
  ],
  [
    'health that could not be read is Unknown',
    [seen({ unhealthy: [{ why: '500', unknown: true }] })],
    { Ready: 'Unknown CheckFailed', Healthy: 'Unknown CheckFailed' },
  ],
  [
    'a known ailment outweighs an unknown one',
    [seen({ unhealthy: [{ why: '500', unknown: true }, ...SICK.unhealthy] })],
    { Ready: 'False Progressing' },
  ],
  [
    'drift that could not be checked is Unknown',
    [seen({ unchecked: ['500'] })],
    { Ready: 'Unknown CheckFailed', Drifted: 'Unknown CheckFailed' },
  ],
  [
    'drift that is only to be reported leaves it Ready',
    [seen({ drift: ['edited'] })],
    { Ready: 'True Applied', Drifted: 'True Drifted' },
  ],
  [
    'drift that cannot be repaired does not',
    [seen({ drift: ['edited'], unrepaired: because('Conflict') })],
    { Ready: 'False Conflict' },
  ],
  ...['Pruning', 'PruneHeld', 'NothingRendered', 'WaitingForApproval'].map((reason) => [
    `a prune with ${reason} leaves it Ready`,
    [seen({ pruneWait: because(reason) })],
    { Ready: 'True Applied', Pruned: `False ${reason}` },
  ]),
  ['a refused deletion does not', [seen({ pruneWait: because('PruneFailed') })], { Ready: 'False PruneFailed' }],
  [
    'a cluster ahead of its wave is not Ready',
    [seen({ waiting: because('WaitingForRollout') })],
    { Ready: 'False WaitingForRollout', Applied: 'True Applied' },
  ],
  [
    'waiting for a wave hides no ailment',
    [seen({ waiting: because('WaitingForRollout'), ...SICK })],
    { Ready: 'False Progressing' },
  ],
  [
    'a held uninstall shows before all else',
    [seen({ retained: because('WaitingForApproval'), problem: because('RenderFailed') })],
    { Ready: 'False WaitingForApproval' },
  ],
  [
    'conditions go when the set stops asking for them',
    [seen(), seen({ spec: { ...spec, prune: false, driftPolicy: 'Ignore' } })],
    { Drifted: undefined, Pruned: undefined },
  ],
  [
    'a cluster that never answered is not applied',
    [UNREACHABLE],
    { Ready: 'False ClusterUnreachable', Applied: 'False ClusterUnreachable', Drifted: undefined },
  ],
  [
    'nothing is known of a cluster that is lost',
    [seen(), UNREACHABLE, UNREACHABLE],
    {
      Ready: 'False ClusterUnreachable',
      Applied: 'Unknown ClusterUnreachable',
      Healthy: 'Unknown ClusterUnreachable',
      Drifted: 'Unknown ClusterUnreachable',
    },
  ],
  [
    'drift that was seen outlasts the connection',
    [seen({ drift: ['edited'] }), UNREACHABLE],
    { Drifted: 'True Drifted' },
  ],
  [
    'a pause keeps the last report',
    [seen(), PAUSE],
    { Ready: 'True Applied', Healthy: 'True Healthy', Paused: 'True Paused' },
  ],
  [
    'a binding that was paused from the start is not Ready',
    [PAUSE],
    { Ready: 'False Paused', Applied: 'False Paused' },
  ],
])('%s', ([, reports, expected, now]: any) => {
  const { conditions } = after(reports, now);
  const said = Object.fromEntries(conditions.map(({ type, status, reason }) => [type, `${status} ${reason}`]));
  expect(Object.fromEntries(Object.keys(expected).map((type) => [type, said[type]]))).toEqual(expected);
});

test.for([
  [
    'a held prune keeps its time, and so its id',
    [holding('x'), holding('x')],
    'heldPrune',
    { digest: 'x', since: NOW },
  ],
  ['another held prune has another time', [holding('x'), holding('y')], 'heldPrune', { digest: 'y', since: LATER }],
  ['a held prune outlasts the connection', [holding('x'), UNREACHABLE], 'heldPrune', { digest: 'x', since: NOW }],
  ['a held prune goes when it is undone', [holding('x'), seen()], 'heldPrune', undefined],
  [
    'a ticket outlasts its report, and `awaiting` does not',
    [seen({ turn: { ticket: 7, awaiting: true } }), UNREACHABLE],
    'rollout',
    { ticket: 7 },
  ],
  ['the revision outlasts the connection', [seen(), UNREACHABLE], 'appliedRevision', 'old'],
  ['a rebuilt cluster has no revision', [seen(), seen({ inventory: undefined })], 'appliedRevision', undefined],
  [
    'the entries are as the inventory has them',
    [seen()],
    'resources',
    [{ ...ENTRY, applied: true, lastAppliedTime: EARLIER }],
  ],
  [
    'an entry that the inventory lacks is not applied',
    [seen({ inventory: undefined })],
    'resources',
    [{ ...ENTRY, applied: false }],
  ],
])('%s', ([, reports, field, expected]: any) => {
  expect(after(reports, LATER)[field]).toEqual(expected);
});

test.for([
  ['counts no dropped object', inventory([recorded('a'), dropped('b')]), 'Applied 1 object at revision old'],
  [
    'counts apart what ApplyOnce found',
    inventory([recorded('a'), recorded('b', { foreign: true })], { strategy: 'ApplyOnce' }),
    /^Applied 1 object .*left 1 alone/,
  ],
  ['says that nothing is rendered', inventory(), 'renders no objects'],
  ["credits core's work to core", inventory([], { entries: [{ ...ENTRY, fromCore: true }] }), 'core controller'],
])("Ready's message %s", ([, stored, expected]: any) => {
  expect(after([seen({ inventory: stored })]).conditions[0].message).toMatch(expected);
});

test.for([seen(), UNREACHABLE, PAUSE])('what must be kept outlasts a report that found $found', (report) => {
  const keep = { dropped: true };
  expect(buildBindingStatus({ keep }, report as any, { generation: 1, now: NOW }).keep).toEqual(keep);
});

test('each Node has its own healthTimeout, so Nodes that join one after another are no failure', () => {
  const waiting = (since) => seen({ unhealthy: [{ why: 'Node n: it waits', since }] });
  const reason = (since) =>
    after([waiting(NOW), waiting(since)], LATER).conditions.find(({ type }) => type === 'Ready').reason;
  expect([reason(NOW), reason(LATER)]).toEqual(['Unhealthy', 'Progressing']);
});

test("an add-on's notes and unmet prerequisites are in Ready", () => {
  const ready = (more) => after([seen(more)]).conditions.find(({ type }) => type === 'Ready');
  expect(ready({ notes: ['It is one minor behind'] })).toMatchObject({
    status: 'True',
    message: expect.stringMatching(/\. It is one minor behind$/),
  });
  expect(ready({ ...SICK, unmetPrerequisites: ['A port is closed'] })).toMatchObject({
    status: 'False',
    reason: 'PrerequisiteMissing',
    message: 'A port is closed',
  });
});
