import { expect } from 'vitest';
import { ADDON, catalog, catalogSays, FILES, useAgent } from '../../support/catalogs.js';
import { test } from '../../support/fixtures.js';
import { canary, staged, version } from '../../support/rollouts.js';
import { base64, configMap } from '../../support/scenario.js';

const forConfigMaps = (expressions) => [{ apiVersion: 'v1', kind: 'ConfigMap', current: 'true', ...expressions }];
const addonWith = (expressions) => ({
  'addons/agent/addon.yaml': `${ADDON}healthChecks: ${JSON.stringify(forConfigMaps(expressions))}\n`,
});

test('a failed expression halts a rollout, and a new check reaches the cluster that is left behind', async ({ s }) => {
  const r = await staged(s, { spec: { healthChecks: forConfigMaps({ failed: "data.version == '2'" }) } });
  const before = r.writesToB();
  await s.source(version('2'));
  const { revision } = await r.phase('Halted', { message: `the expression "failed" is true: data.version == '2'` });
  await r.apply({ healthChecks: forConfigMaps({ failed: 'has(data.version)' }) });
  const behind = await s.until('Unhealthy', { cluster: 'b', message: 'has(data.version)' });
  expect([behind.status.appliedRevision, r.writesToB()]).toEqual([r.first, before]);
  expect((await r.phase('Halted')).revision).toBe(revision);
});

test("under ApplyOnce an add-on's check is watched, outlasts its catalog and a restart, and yields to the set's", async ({
  s,
  remotes,
}) => {
  await remotes.push({
    ...FILES,
    ...addonWith({ failed: 'has(data.broken)' }),
    'addons/agent/templates/nested/plain.yaml': null,
  });
  const once = { strategy: 'ApplyOnce', prune: undefined };
  await Promise.all([catalog(s, remotes), s.cluster(), useAgent(s, once)]);
  await s.until('Applied');
  await remotes.push(addonWith({ failed: 'has(' }));
  await catalogSays(s, 'InvalidCatalog', 'agent/addon.yaml, line 5: healthChecks[0].failed does not compile');
  await s.delete('AddonCatalog', 'catalog');
  await s.restart();
  await s.barrier();
  await s.a.patch('ConfigMap', 'settings', s.id, { data: { broken: 'yes' } });
  await s.until('Unhealthy', { message: 'settings: the expression "failed" is true: has(data.broken)' });
  await useAgent(s, { ...once, healthChecks: [{ apiVersion: 'v1', current: 'true' }] });
  await s.until('Applied');
});

test("a commit that changes only an add-on's check makes no revision, and counts under a rollout", async ({
  s,
  remotes,
}) => {
  await remotes.push(FILES);
  await Promise.all([catalog(s, remotes), s.cluster(), useAgent(s, { rollout: { waves: [canary()] } })]);
  const { status } = await s.until('Applied');
  await remotes.push(addonWith({ current: '1 == 2' }));
  await s.until('Progressing', { message: '"current" is false: 1 == 2' });
  await remotes.push(FILES);
  await s.until('Applied');
  expect((await s.untilSet('Ready')).status.rollout.revision).toBe(status.appliedRevision);
});

test("an error shows none of a Secret's values", async ({ s }) => {
  const data = { password: base64('hunter2-password') };
  await Promise.all([s.source([{ ...configMap('login', data), kind: 'Secret' }]), s.cluster()]);
  await s.set({ healthChecks: [{ apiVersion: 'v1', current: 'bool(string(base64.decode(data.password)))' }] });
  await s.until('Progressing', { message: 'the error is hidden' });
  expect(await s.visibleText()).not.toContain('hunter2');
});

const ENDLESS = `${'[0,1,2,3,4,5,6,7,8,9].all(x, '.repeat(12)}true${')'.repeat(12)}`;
// One allocation far past the heap's limit. On a thread, it would end the controller.
const GREEDY = `['a']${'.map(s, s + s)'.repeat(26)}.all(s, s.split('').size() == 0)`;

test.for([
  ['time', ENDLESS, [], 'over the limit of 1000 milliseconds', '(--max-health-check-ms)'],
  ['memory', GREEDY, ['--max-health-check-ms=60000'], 'over the limit of 128 MiB', '(--max-health-check-memory-mib)'],
])(
  'an expression is ended at the %s limit, and another set stays responsive',
  async ([, current, flags, limit, flag]: any, { own }) => {
    const s = await own({ flags });
    await s.source([configMap('calm', { state: 'up' })], 'calm');
    const healthChecks = forConfigMaps({ current: "data.state == 'up'" });
    await s.set({ resources: [s.ref('calm')], strategy: 'ApplyOnce', healthChecks }, 'calm');
    // If each object were tried, this would take minutes.
    await Promise.all([s.source(Array.from({ length: 60 }, (_, index) => configMap(`c${index}`))), s.cluster()]);
    await s.set({ healthChecks: forConfigMaps({ current }) });
    expect((await s.until('CheckFailed', { message: limit })).message).toContain(flag);
    await s.a.patch('ConfigMap', 'calm', s.id, { data: { state: 'down' } });
    await s.until('Progressing', { set: 'calm', message: '"current" is false' });
    await s.set({ healthChecks: forConfigMaps({}) });
    await s.until('Applied');
  },
);
