// A CNI or a cloud provider is judged by the Nodes. The tests stand in for the kubelets and for those programs.
import { expect } from 'vitest';
import { test as base } from '../../support/fixtures.js';
import { joinNode, serveNode } from '../../support/nodes.js';
import { condition, configMap, daemonSet } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';

const test = base.extend<any>({
  server: [async ({ sandbox }, use) => use(await startAudited(sandbox, 'nodes')), { scope: 'file' }],
  /** A scenario whose cluster `a` has no Nodes but its own. */
  n: async ({ own, server }, use) => {
    const s = await own({ servers: { a: server }, timings: { pollMs: 500 } });
    s.sharesRoles = true;
    await use(s);
    await server.deleteAll('Node');
  },
});

const machinesAre = (s, status) => {
  const conditions = [
    { type: 'WorkerMachinesReady', status, reason: 'Test', message: '', lastTransitionTime: new Date().toISOString() },
  ];
  const where = ['Cluster', s.name('a'), s.namespace, { status: { conditions } }];
  // The stand-in CRD has no subresource.
  return s.management.patch(...where, '/status').catch(() => s.management.patch(...where));
};

test.for([
  ['cni', 'Reconcile', 'it waits for its network'],
  ['cloud-provider', 'ApplyOnce', 'it still has the taint node.cloudprovider.kubernetes.io/uninitialized'],
])('a %s under %s is not healthy while a Node waits for it', async ([role, strategy, why], { n: s }) => {
  await joinNode(s.a, 'first', role);
  await Promise.all([s.source([configMap('provider')]), s.source([configMap('plain')], 'plain'), s.cluster()]);
  await s.set({ provides: [role], strategy, healthTimeout: '3s' });
  await s.set({ resources: [s.ref('plain')] }, 'plain');
  const binding = await s.until('Unhealthy', { message: `Node first: ${why}` });
  expect(condition(binding, 'Applied').status).toBe('True');
  await s.until('Applied', { set: 'plain' });

  await s.restart();
  await serveNode(s.a, 'first', role);
  await s.until('Applied');
  expect(s.a.requests('/api/v1/nodes').filter(({ verb }) => verb === 'watch')).toEqual([]);
});

test('a Node that joins later is found while a Machine is not ready, and at rest no Node is read', async ({ n: s }) => {
  await s.installed([configMap('provider')], { provides: ['cloud-provider'] });
  await machinesAre(s, 'False');
  await s.barrier();
  await joinNode(s.a, 'late', 'cloud-provider');
  await s.until('Progressing', { message: 'Node late' });
  await machinesAre(s, 'True');
  await serveNode(s.a, 'late', 'cloud-provider');
  await s.until('Applied');
  await s.idle();
  const reads = s.a.requests('/api/v1/nodes').length;
  await s.idle();
  expect(s.a.requests('/api/v1/nodes')).toHaveLength(reads);
});

test('a provider that fits no Node is not healthy, unless another of its workloads does', async ({ n: s }) => {
  const report = (name, pods) => {
    const counts = ['desiredNumberScheduled', 'updatedNumberScheduled', 'numberReady', 'numberAvailable'];
    const status = { observedGeneration: 1, ...Object.fromEntries(counts.map((count) => [count, pods])) };
    return s.a.patch('DaemonSet', name, s.id, { status }, '/status');
  };
  await s.installed([daemonSet('controller')], { provides: ['cloud-provider'] });
  await report('controller', 0);
  await s.a.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'worker' } });
  await s.until('Progressing', { message: 'no node fits its selector or tolerations, so the set runs nowhere' });
  await s.source([daemonSet('controller'), daemonSet('on-workers')]);
  await expect.poll(() => s.live('DaemonSet', 'on-workers')).toBeDefined();
  await report('on-workers', 1);
  await s.until('Applied');
});

test('a revision under which a Node waits is rolled back at its canary', async ({ n: s }) => {
  const rollout = { waves: [{ name: 'canary', clusterSelector: { matchLabels: { tier: 'canary' } } }] };
  await Promise.all([s.cluster('a', { labels: { tier: 'canary' } }), s.cluster('b')]);
  await s.source([configMap('provider', { version: '1' })]);
  await s.set({ provides: ['cni'], healthTimeout: '2s', rollout: { ...rollout, onFailure: 'Rollback' } });
  await s.untilSet('Ready');
  await joinNode(s.a, 'first', 'cni');
  await s.source([configMap('provider', { version: '2' })]);
  expect((await s.untilSet('RolledBack')).message).toContain('Node first: it waits for its network');
  await expect.poll(() => s.data('provider')).toEqual({ version: '1' });
  expect(s.b.writes(`${s.id}/configmaps`)).toHaveLength(1);
});

test('the health of a first install whose DaemonSet is rejected is Unknown', async ({ n: s }) => {
  await Promise.all([s.source([configMap('settings'), daemonSet('cni', '')]), s.cluster(), s.set()]);
  const binding = await s.until('ApplyFailed');
  expect(await s.live('ConfigMap', 'settings')).toBeDefined();
  expect(condition(binding, 'Healthy')).toMatchObject({ status: 'Unknown', reason: 'ApplyFailed' });
});
