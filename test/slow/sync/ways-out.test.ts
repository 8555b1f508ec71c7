// A wait that cannot end by itself names a command. Each test runs that command as the message gives it.
import { expect, onTestFinished } from 'vitest';
import { startWebhook, untilDenied } from '../../support/admission.js';
import { useChart } from '../../support/charts.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { configMap, manifests } from '../../support/scenario.js';

async function runCommandIn(s, { message }) {
  const [, ...words] = /kubectl .*$/.exec(message)![0].replaceAll("'", '').split(' ');
  expect(await s.a.kubectl(words)).toMatchObject({ code: 0 });
}

test('an object whose deletion never ends is a failure after healthTimeout', async ({ s }) => {
  await s.installed([configMap('addon')], { healthTimeout: '1s' });
  await s.a.patch('ConfigMap', 'addon', s.id, { metadata: { finalizers: ['example.com/never'] } });
  const uid = await s.uid('addon');
  await s.a.delete('ConfigMap', 'addon', s.id);
  await runCommandIn(s, await s.until('ApplyFailed', { message: 'is being deleted' }));
  await s.until('Applied');
  expect(await s.uid('addon')).not.toBe(uid);
});

test('a webhook that has left the set, and keeps back the update that would prune it', async ({ s }) => {
  const webhook = await startWebhook(s, onTestFinished, 'configmaps', () => 'it is frozen');
  await s.installed([configMap('addon', { version: '1' }), webhook], { prune: true });
  await untilDenied(s, expect, configMap('probe'));
  await s.source([configMap('addon', { version: '2' })]);
  await runCommandIn(s, await s.until('ApplyFailed', { message: 'it is frozen' }));
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
});

test.skipIf(!HELM[4])('a delete hook that cannot run, in an uninstall', async ({ s, remotes }) => {
  const metadata = { name: 'thing', annotations: { 'helm.sh/hook': 'pre-delete' } };
  const objects = [configMap('addon'), { apiVersion: 'example.com/v1', kind: 'Unserved', metadata }];
  const chart = await remotes.publish({ 'templates/all.yaml': manifests(...objects) });
  await Promise.all([s.cluster(), useChart(s, remotes, chart, {}, { deletionPolicy: 'Delete' })]);
  await s.until('Applied');
  await s.delete('ClusterResourceSet', 'set');
  await s.until('Uninstalling', { message: 'deletionPolicy: Orphan' });
  await s.patch('ClusterResourceSet', 'set', { spec: { deletionPolicy: 'Orphan' } });
  await s.remove();
  expect(await s.uid('addon')).toBeDefined();
});
