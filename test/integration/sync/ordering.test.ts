import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test } from '../../support/fixtures.js';
import { configMap, daemonSet } from '../../support/scenario.js';

const crd = (s) => standInCrd(`${s.id}.example.com`, 'Widget', ['v1']);
const widget = (s) => ({ apiVersion: `${s.id}.example.com/v1`, kind: 'Widget', metadata: { name: 'one' } });
const objectWrites = (s) => s.a.writes(s.id).filter(({ namespace }) => namespace !== 'kube-system');

test.for(['Reconcile', 'ApplyOnce'])('%s orders objects across sources, in one reconcile', async (strategy, { s }) => {
  const namespace = s.name('new');
  const hooks = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
    metadata: { name: s.id },
  };
  await s.source([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, crd(s)], 'later');
  await s.installed(
    [hooks, widget(s), daemonSet('agent'), { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'early' } }],
    {
      strategy,
      targetNamespace: namespace,
      resources: [s.ref(), s.ref('later')],
    },
  );
  await expect.poll(() => objectWrites(s).map(({ code }) => code)).toEqual(Array(6).fill(201));
  const order = objectWrites(s).map(({ resource }) => resource);
  expect(order.slice(2)).toEqual(['secrets', 'daemonsets', 'widgets', 'validatingwebhookconfigurations']);
  expect((await s.inventory()).objects).toContainEqual(expect.objectContaining({ kind: 'Widget', namespace }));
});

test('a kind that does not exist yet is retried, and does not hold back the operator that will create it', async ({
  s,
}) => {
  await s.source([widget(s), daemonSet('operator')]);
  await s.cluster();
  await s.set();
  const { status } = await s.until('ApplyFailed', {
    message: `the cluster does not serve Widget in ${s.id}.example.com/v1`,
  });
  expect(status.resources).toMatchObject([{ applied: false }]);
  expect(await s.live('DaemonSet', 'operator')).toBeDefined();
  await s.a.apply(crd(s));
  await s.until('Applied');
  expect(s.a.writes(`${s.id}/daemonsets`)).toHaveLength(1);
});

test('so is a namespace that does not exist yet', async ({ s }) => {
  await s.source([configMap('waiting', {}, { namespace: s.name('late') }), daemonSet('operator')]);
  await s.cluster();
  await s.set();
  await s.until('ApplyFailed', { message: `namespaces "${s.name('late')}" not found` });
  expect(await s.live('DaemonSet', 'operator')).toBeDefined();
  await s.a.createNamespace(s.name('late'));
  await s.until('Applied');
});

test('a CRD whose names are taken is not reported as applied', async ({ s }) => {
  await s.a.apply([crd(s), widget(s)], s.id);
  const rival: any = crd(s);
  rival.metadata.name = `rivals.${rival.spec.group}`;
  rival.spec.names.plural = 'rivals';
  await s.source([rival]);
  await s.cluster();
  await s.set();
  expect((await s.until('ApplyFailed')).message).toContain('is already in use');
});

test('a namespace on a cluster-scoped object is ignored, as kubectl ignores it', async ({ s }) => {
  await s.installed([
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: `system:${s.id}`, namespace: 'nowhere' },
    },
  ]);
  expect(await s.a.get('ClusterRole', `system:${s.id}`)).toBeDefined();
  expect((await s.inventory()).objects[0]).not.toHaveProperty('namespace');
});
