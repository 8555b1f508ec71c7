import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { canary, staged, version } from '../../support/rollouts.js';
import { condition } from '../../support/scenario.js';
import { userWith } from '../../support/user-roles.js';

const B = { cluster: 'b' };
const OPEN = { schedule: '* * * * *', duration: '1h' };
/** Opens in five or six months, which is also longer than a timer can be set for. */
const OPENS_AT = new Date(Date.UTC(new Date().getUTCFullYear(), new Date().getUTCMonth() + 6));
const CLOSED = { schedule: `0 0 1 ${OPENS_AT.getUTCMonth() + 1} *`, duration: '1h' };
const NEXT_WINDOW = OPENS_AT.toISOString().replace('.000', '');

const production = (gates) => ({ waves: [canary(), { name: 'production', ...gates }] });

test.skipIf(!HELM[4])('production waits for an approver, who must approve each revision', async ({ s }) => {
  const [r, approver, viewer] = await Promise.all([
    staged(s, { rollout: production({ approval: 'Manual' }) }),
    userWith(s, 'approver'),
    userWith(s, 'viewer'),
  ]);
  await s.source(version('2'));
  const second = await untilHeld(s, 'would go to the wave production');
  const before = r.writesToB();
  expect(second).toMatchObject({ action: 'Wave', wave: 'production' });
  expect([await s.data('addon'), await s.data('addon', s.b)]).toEqual([{ version: '2' }, { version: '1' }]);
  const approve = ['approve', s.name('set')];
  const [status, rollout, refused] = await Promise.all(
    [['status'], ['rollout', 'status', s.name('set'), '--watch=false'], approve].map((args) =>
      commandIn(s, args, viewer),
    ),
  );
  const advised = {
    code: 0,
    stdout: expect.stringContaining(`${approve.join(' ')} -n ${s.namespace} --id ${second.id}`),
  };
  expect([status, rollout]).toMatchObject([advised, advised]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('forbidden') });
  expect(r.writesToB()).toBe(before);

  expect(await commandIn(s, approve, approver)).toMatchObject({ code: 0, stderr: '' });
  await r.has(s.b, '2');
  await r.phase('Complete');
  const used = await s.management.get('AddonApproval', `${s.name('set')}-${second.id}`, s.namespace);
  expect(condition(used).reason).toBe('Used');

  await s.source(version('3'));
  expect((await untilHeld(s)).id).not.toBe(second.id);
  await approval(s, second.id);
  await expect.poll(async () => condition(await s.get('AddonApproval', second.id))?.reason).toBe('NothingHeld');
  await r.phase('WaitingForApproval');
  expect(await s.data('addon', s.b)).toEqual({ version: '2' });
  expect((await s.get('ClusterResourceSet', 'set')).status.clusters.failed).toBe(0);
});

test('a window holds an approved update, also across a restart, and holds no first install or repair', async ({
  s,
}) => {
  const gated = (...windows) => production({ approval: 'Manual', windows });
  const r = await staged(s, { rollout: gated(CLOSED) });
  await s.source(version('2'));
  await approval(s, (await untilHeld(s)).id);
  expect(await r.phase('WaitingForWindow')).toMatchObject({ wave: 'production', nextWindow: NEXT_WINDOW });
  await s.restart('SIGKILL', () => s.b.delete('ConfigMap', 'addon', s.id));
  await r.has(s.b, '1');
  await s.management.createNamespace(s.id);
  await s.cluster('new', { access: s.management.info.controllerAccess });
  await r.has(s.management, '1');
  expect((await s.untilSet('WaitingForWindow')).message).toContain(NEXT_WINDOW);
  expect(await r.command('status', '--watch=false')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(NEXT_WINDOW),
  });

  await r.apply({ rollout: gated(OPEN, { ...OPEN, timeZone: 'Europe/Berln' }) });
  expect((await s.untilSet('InvalidWindow')).message).toContain('"Europe/Berln" is not an IANA time zone');
  await s.until('WaitingForRollout', B);
  expect(await s.data('addon', s.b)).toEqual({ version: '1' });
  await r.apply({ rollout: gated(CLOSED, OPEN) });
  await r.has(s.b, '2');
});

test('diff says that a removed gate releases a wave, and fails for an invalid window', async ({ s }) => {
  await staged(s, { rollout: production({ approval: 'Manual' }) });
  await s.source(version('2'));
  await untilHeld(s);
  const { apiVersion, kind, metadata, spec } = await s.get('ClusterResourceSet', 'set');
  const diff = (rollout) => {
    const input = JSON.stringify({ apiVersion, kind, metadata: { name: metadata.name }, spec: { ...spec, rollout } });
    return commandIn(s, ['diff', '-f', '-', '--summary'], { input });
  };
  const mistyped = production({ windows: [{ ...OPEN, timeZone: 'Europe/Berln' }] });
  expect(await Promise.all([spec.rollout, production({}), mistyped].map(diff))).toMatchObject([
    { code: 1, stdout: expect.stringMatching(/does\s+not\s+move/) },
    { code: 1, stdout: expect.stringMatching(/may\s+release/) },
    { code: 2, stdout: expect.stringContaining('InvalidWindow') },
  ]);
});

/** Flags for Node.js that set a controller's clock, which then runs on. */
const clockAt = (time) => [
  `--import=data:text/javascript,const{now}=Date,ahead=Date.parse('${time}')-now();Date.now=()=>now()+ahead`,
];

test('a window keeps its local time across a change of daylight saving time', async ({ own }) => {
  // Berlin's clocks go back on 28 October 2096, so 02:00 on Saturday is 00:00 UTC before it, and 01:00 UTC after it.
  const nodeFlags = clockAt('2096-10-27T05:00:00Z');
  const s = await own({ nodeFlags });
  const windows = [{ schedule: '0 2 * * SAT', duration: '4h', timeZone: 'Europe/Berlin' }];
  const r = await staged(s, { rollout: production({ windows }) });
  await s.source(version('2'));
  expect(await r.phase('WaitingForWindow')).toMatchObject({ nextWindow: '2096-11-03T01:00:00Z' });
  const restartAt = (time) => s.restart('SIGKILL', () => nodeFlags.splice(0, 1, ...clockAt(time)));

  await s.b.delete('ConfigMap', 'addon', s.id);
  await restartAt('2096-11-03T00:30:00Z');
  await r.has(s.b, '1');
  await s.barrier();
  expect([(await r.phase('WaitingForWindow')).wave, await s.data('addon', s.b)]).toEqual([
    'production',
    { version: '1' },
  ]);

  await restartAt('2096-11-03T00:59:57Z');
  await r.has(s.b, '2');
});

test('a rollback waits for no window and no approval', async ({ s }) => {
  const rollout = (window) => ({ waves: [{ ...canary('1h'), approval: 'Manual', windows: [window] }] });
  const r = await staged(s, { rollout: rollout(OPEN) });
  await s.source(version('2'));
  await approval(s, (await untilHeld(s)).id);
  await r.phase('Soaking');
  await r.apply({ rollout: rollout(CLOSED) });
  await r.phase('Soaking');
  await r.command('undo');
  await r.has(s.a, '1');
});

test('a cluster that missed the rollout waits for its next window, and is repaired meanwhile', async ({ s }) => {
  const rollout = (window) => ({ waves: [{ name: 'all', windows: [window] }] });
  const r = await staged(s, { rollout: rollout(OPEN) });
  await s.patch('Cluster', 'b', { spec: { paused: true } });
  await s.until('Paused', { ...B, type: 'Paused' });
  await s.source(version('2'));
  await r.phase('Complete', { not: r.first });
  await r.apply({ rollout: rollout(CLOSED) });
  await r.phase('Complete');
  await s.b.delete('ConfigMap', 'addon', s.id);
  await s.patch('Cluster', 'b', { spec: { paused: false } });
  await s.until('WaitingForWindow', { ...B, message: NEXT_WINDOW });
  await r.has(s.b, '1');
  await r.phase('Complete', { message: 'Skipped for now' });
  await r.apply({ rollout: rollout(OPEN) });
  await r.has(s.b, '2');
});

test('a binding that oversteps changes and loses nothing, and its cluster is still repaired', async ({ s }) => {
  const text = `apiVersion: v1
kind: ConfigMap
metadata: {name: "{{values.name}}"}
data: {size: "{{values.size}}"}
`;
  const spec = { prune: true, values: { name: 'usual', size: 's' }, resources: [s.ref('source', { template: true })] };
  await s.writeBinding('mine', { values: { name: 'own', size: 'm' } });
  const { status } = await s.installed(text, spec);
  // The set takes back what it had allowed, while no controller runs.
  await s.restart('SIGKILL', async () => {
    await s.set({ ...spec, overrides: { values: ['size'], suspend: false } });
    await s.patch('AddonBinding', 'mine', { spec: { suspend: true } });
    await s.a.delete('ConfigMap', 'own', s.id);
  });
  const refused = await s.until('OverrideNotAllowed', { message: 'do not allow spec.values.name, spec.suspend' });
  await expect.poll(() => s.data('own')).toEqual({ size: 'm' });
  expect([refused.status.appliedRevision, await s.data('usual'), s.deleted()]).toEqual([
    status.appliedRevision,
    undefined,
    [],
  ]);
  await s.patch('AddonBinding', 'mine', { spec: { suspend: null, values: { name: null, size: 'l' } } });
  await expect.poll(() => s.data('usual')).toEqual({ size: 'l' });
});

test('a Manual wave whose only cluster loses its label for a while still needs its approval', async ({ s }) => {
  const r = await staged(s, { rollout: production({ approval: 'Manual' }) });
  await s.source(version('2'));
  const { id } = await untilHeld(s);
  const { labels } = (await s.get('Cluster', 'b')).metadata;
  await s.patch('Cluster', 'b', { metadata: { labels: null } });
  expect(await untilHeld(s, 'has lost its clusters')).toMatchObject({ id });
  await s.patch('Cluster', 'b', { metadata: { labels } });
  await s.until('WaitingForRollout', B);
  expect(await s.data('addon', s.b)).toEqual({ version: '1' });
  await approval(s, id);
  await r.has(s.b, '2');
});
