import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { recorded, VALUES } from '../../support/history.js';
import { configMap, eventually } from '../../support/scenario.js';

const changesOf = async (s) =>
  JSON.parse((await commandIn(s, ['history', s.name('set'), '-o', 'json'])).stdout).changes;
const untilReasons = (s, ...reasons) =>
  eventually(async () => expect((await changesOf(s)).map(({ reason }) => reason)).toEqual(reasons));

test('an uninstall adds a line, and the earlier ones stay through it and through a lost binding', async ({ s }) => {
  const first = await s.installed([configMap('addon')], { deletionPolicy: 'Delete' });
  await s.management.patch('AddonBinding', first.metadata.name, s.namespace, { status: null }, '/status');
  await s.until('Applied');
  await s.source([configMap('addon', { key: 'new' })]);
  await untilReasons(s, 'Install', 'NewRevision');
  await s.remove();
  expect((await changesOf(s)).at(-1)).toMatchObject({
    reason: 'Uninstall',
    objects: [{ action: 'delete', object: `ConfigMap ${s.id}/addon` }],
  });
  await s.set();
  await s.until('Applied');
  await s.remove();
  await untilReasons(s, 'Install', 'NewRevision', 'Uninstall', 'Install', 'Uninstall');
  expect((await changesOf(s)).at(-1)).toMatchObject({ message: expect.stringContaining('which stay'), objectCount: 0 });
});

test('it is stored where a move takes it along, and a restart writes none of it again', async ({ own }) => {
  const s = await own({ timings: { historyDelayMs: 200 } });
  const { metadata } = await s.installed([configMap('addon')]);
  await expect
    .poll(() => s.get('AddonHistory', 'a'))
    .toMatchObject({
      metadata: { ownerReferences: [{ kind: 'Cluster', name: s.name('a') }] },
      spec: { sets: [{ changes: [{ reason: 'Install' }] }] },
    });
  // Neither a move nor most restores bring a status along.
  await s.restart('SIGKILL', () =>
    s.management.patch('AddonBinding', metadata.name, s.namespace, { status: null }, '/status'),
  );
  await s.until('Applied');
  await s.idle();
  await untilReasons(s, 'Install');
  expect(s.management.writes('/addonhistories').filter(({ name }) => name === s.name('a'))).toHaveLength(1);
});

test('a source that is put back before its prune leaves no line', async ({ s }) => {
  const objects = Array.from({ length: 9 }, (_, index) => configMap(`addon-${index}`));
  await s.installed(objects, { prune: true, deletionGuard: { maxObjects: 2 } });
  await s.source(objects.slice(8));
  await untilHeld(s);
  await s.source(objects);
  await s.untilSet('Ready');
  await s.idle();
  await untilReasons(s, 'Install');

  await s.source(objects.slice(8));
  await approval(s, (await untilHeld(s)).id);
  await untilReasons(s, 'Install', 'NewRevision', 'Prune');
});

test('a rotated Secret is named as the cluster has it, and not by its template', async ({ s }) => {
  await s.secret('a-login', { password: 'first' }, VALUES);
  const source = 'apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: "{{values.password}}"}';
  await s.installed(source, {
    resources: [s.ref('source', { template: true })],
    valuesFrom: [{ kind: 'Secret', name: '{{cluster.name}}-login' }],
  });
  await s.secret('a-login', { password: 'second' }, VALUES);
  await recorded(s, { reason: 'ClusterInputs', message: expect.stringContaining(`Secret ${s.name('a-login')}`) });
});
