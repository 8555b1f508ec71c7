import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { base64, configMap } from '../../support/scenario.js';

test('an edit reaches the cluster, and only the changed object is sent', async ({ s }) => {
  const before = await s.installed([configMap('changing', { kept: '1', dropped: '1' }), configMap('steady')]);
  await s.source([configMap('changing', { kept: '2' }), configMap('steady')]);
  await expect.poll(() => s.data('changing')).toEqual({ kept: '2' });
  await expect
    .poll(async () => (await s.until('Applied')).status.appliedRevision)
    .not.toBe(before.status.appliedRevision);
  expect(s.a.writes(`${s.id}/configmaps/steady`)).toHaveLength(1);
});

test("an existing object is taken over, and others' fields stay", async ({ s }) => {
  await s.a.apply(configMap('addon', { ours: 'old', theirs: 'kept' }), s.id);
  await s.installed([configMap('addon', { ours: 'new' })]);
  expect(await s.data('addon')).toEqual({ ours: 'new', theirs: 'kept' });
});

test('a key dropped from stringData leaves the Secret', async ({ s }) => {
  const secret = (stringData) => [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'keys' }, stringData }];
  await s.installed(secret({ kept: 'a', dropped: 'b' }));
  await s.source(secret({ kept: 'a' }));
  await expect.poll(async () => (await s.live('Secret', 'keys')).data).toEqual({ kept: base64('a') });
});

test('an object that leaves the source stays in the cluster, and leaves the inventory', async ({ s }) => {
  await s.installed([configMap('kept'), configMap('dropped')]);
  await s.source([configMap('kept')]);
  await expect.poll(async () => (await s.inventory()).objects.map(({ name }) => name)).toEqual(['kept']);
  expect(await s.live('ConfigMap', 'dropped')).toBeDefined();
});

test('an object exported from another cluster can be applied', async ({ s }) => {
  const [exported] = await s.b.apply(configMap('exported', { key: 'value' }), s.id);
  await s.installed([configMap('exported', { key: 'value' }, exported.metadata)]);
  expect(await s.data('exported')).toEqual({ key: 'value' });
});

test("a Cluster's status, and an input that changes nothing, cause no write", async ({ s }) => {
  await s.installed([configMap('addon')]);
  await s.untilSet('Ready');
  await s.barrier();
  const writes = [s.a.writes(s.id), s.management.writes(s.id)];
  const reads = s.a.requests(s.inventoryName()).length;
  await s.patch('Cluster', 'a', { metadata: { annotations: { note: 'unused' } } });
  await s.patch('ConfigMap', 'source', { metadata: { annotations: { note: 'unused' } } });
  await expect.poll(() => s.a.requests(s.inventoryName()).length).toBeGreaterThan(reads);
  await s.barrier();
  expect([s.a.writes(s.id), s.management.writes(s.id)]).toEqual(writes);
});

test('the debug log says why a binding was reconciled, and what was decided', async ({ s }) => {
  await s.installed([configMap('addon', { key: 'old' })]);
  await s.idle();
  await s.source([configMap('addon', { key: 'new' })]);
  const lines = () =>
    s.controller
      .logs()
      .split('\n')
      .filter((line) => line.includes(s.id) && line.includes('"controller":"binding"'))
      .map((line) => JSON.parse(line));
  await expect.poll(lines).toEqual(
    expect.arrayContaining([
      expect.objectContaining({
        msg: 'reconcile started',
        causes: expect.arrayContaining([`ConfigMap/${s.namespace}/${s.id}-source changed`]),
      }),
      expect.objectContaining({ msg: 'plan', changes: [`update ConfigMap ${s.id}/addon`], holds: [] }),
      expect.objectContaining({ msg: 'reconcile finished', resyncAfter: expect.any(Number) }),
    ]),
  );
});
