import { describe, expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test as base } from '../../support/fixtures.js';
import { condition, configMap, daemonSet, deployment, job, namespace } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, livingServer, nodeOf } from '../../support/workloads.js';

const test = base.extend<any>({
  living: livingServer(5),
  /** A scenario whose cluster has five nodes, and controllers for its workloads. */
  w: async ({ s, living }, use) => {
    const hold = (held) => living.workloads.hold(s.id, held);
    await use(await Object.assign(s, { a: living.server, hold }).prepare());
  },
});

const start = (s, content, spec?) => Promise.all([s.source(content), s.cluster(), s.set(spec)]);
const creations = (s, name) => s.a.writes(`${s.id}/jobs/${name}`).filter(({ code }) => code === 201);

function forWindows(name) {
  const agent = daemonSet(name);
  Object.assign(agent.spec.template.spec, { nodeSelector: { 'kubernetes.io/os': 'windows' } });
  return agent;
}

describe.skipIf(!CONTROLLER_MANAGER)('with the real controller manager', () => {
  test.for(['Reconcile', 'ApplyOnce'])("a %s binding's health follows its pods", async (strategy, { w }) => {
    await w.hold((pod) => nodeOf(pod) > 'node-1');
    await start(w, [daemonSet('cni')], { strategy });
    const binding = await w.until('Progressing', { message: `DaemonSet ${w.id}/cni: 2 of 5 pods ready` });
    expect(['Applied', 'Healthy'].map((type) => condition(binding, type).status)).toEqual(['True', 'False']);
    await w.hold(() => false);
    await w.until('Applied');
    await w.untilSet('Ready');
    await w.hold((pod) => nodeOf(pod) === 'node-4');
    await w.until('Progressing', { message: '4 of 5 pods ready' });
    expect(w.a.writes(`${w.id}/daemonsets`)).toHaveLength(1);
  });

  test('after healthTimeout it is Unhealthy, which is a failure, and an upgrade starts the wait again', async ({
    w,
  }) => {
    await w.hold(({ spec }) => spec.containers[0].image !== 'web:3');
    await start(w, [deployment('web', 2, 'web:1')], { healthTimeout: '8s' });
    await w.until('Unhealthy', { message: `Deployment ${w.id}/web: 0 of 2 pods ready` });
    expect((await w.untilSet('Unhealthy')).status.clusters).toMatchObject({ ready: 0, failed: 1 });
    await w.event('Unhealthy');
    await w.source([deployment('web', 2, 'web:2')]);
    await w.until('Progressing');
    await w.source([deployment('web', 2, 'web:3')]);
    await w.until('Applied');
  });

  test.for([
    ['DaemonSet', (image) => daemonSet('app', image)],
    ['Deployment', (image) => deployment('app', 2, image)],
    ['StatefulSet', (image) => ({ ...deployment('app', 2, image), kind: 'StatefulSet' })],
  ])("a %s is never Ready at a revision on the strength of the last one's pods", async ([, make]: any, { w }) => {
    const before = await w.installed([make('app:1')]);
    await w.hold(({ spec }) => spec.containers[0].image === 'app:2');
    await w.source([make('app:2')]);
    const seen = new Set();
    await expect
      .poll(async () => {
        const [binding] = await w.bindings();
        if (binding.status.appliedRevision !== before.status.appliedRevision) seen.add(condition(binding).reason);
        return condition(binding).message;
      })
      .toMatch(/\d of \d pods/);
    expect([...seen]).toEqual(['Progressing']);
    await w.hold(() => false);
    await w.untilUpdated(before);
  });

  test('a DaemonSet that fits no node is Ready and says so, and the Nodes are read only then', async ({ w }) => {
    const nodeReads = () => w.a.requests('/api/v1/nodes').length;
    await w.installed([daemonSet('cni')]);
    // Until its controller has seen the DaemonSet, the Nodes are read for that reason.
    await w.barrier();
    const reads = nodeReads();
    await w.hold((pod) => nodeOf(pod) === 'node-4');
    await w.until('Progressing', { message: '4 of 5 pods ready' });
    await w.hold(() => false);
    expect(condition(await w.until('Applied'), 'Healthy').message).toBe('');
    await w.barrier();
    expect(nodeReads()).toBe(reads);

    await w.source([daemonSet('cni'), forWindows('agent')]);
    const message = `DaemonSet ${w.id}/agent: it wants no pods`;
    expect(condition(await w.until('Healthy', { type: 'Healthy', message })).status).toBe('True');
    await w.untilSet('Ready');
    await expect.poll(nodeReads).toBeGreaterThan(reads);
  });

  test('a Job is healthy when it is complete, and Unhealthy at once when it has failed', async ({ w }) => {
    await w.hold(() => true);
    await start(w, [job('setup')]);
    await w.until('Progressing', { message: `Job ${w.id}/setup: it is not complete` });
    await w.hold(() => false);
    await w.until('Applied');
    await w.hold(() => true);
    await w.source([job('slow', { activeDeadlineSeconds: 1 })]);
    await w.until('Unhealthy', { message: `Job ${w.id}/slow: it has failed: Job was active longer` });
  });

  test('a finished Job with a TTL of 0 is not run again, whatever else happens, until it changes', async ({ w: s }) => {
    const content = (version, image?) => [
      job('once', { ttlSecondsAfterFinished: 0 }, image),
      configMap('addon', { version }),
    ];
    const spec = { prune: true, deletionPolicy: 'Delete' };
    const before = await s.installed(content('1'), spec);
    await expect.poll(() => s.live('Job', 'once')).toBeUndefined();
    await s.restart('SIGKILL', () => s.source(content('2')));
    await s.untilUpdated(before);
    await s.set({}, 'renamed');
    await s.remove();
    await s.label(null);
    await expect.poll(() => s.bindings({ set: 'renamed' })).toEqual([]);
    await s.label('in');
    await s.until('Applied', { set: 'renamed' });
    expect(creations(s, 'once')).toHaveLength(1);
    await s.source(content('2', 'example.com/task:2'));
    await expect.poll(() => creations(s, 'once')).toHaveLength(2);
  });

  test('a deleted Namespace comes back with all that was in it', async ({ w }) => {
    const inside = { namespace: w.name('space') };
    await w.installed([
      namespace(inside.namespace),
      configMap('addon', {}, inside),
      daemonSet('cni', undefined, inside),
    ]);
    const uid = async () => (await w.a.get('DaemonSet', 'cni', inside.namespace))?.metadata.uid;
    const before = await uid();
    await w.a.delete('Namespace', inside.namespace);
    await expect.poll(async () => (await uid()) ?? before, { timeout: 90_000 }).not.toBe(before);
    await w.until('Applied');
    expect(await w.a.get('ConfigMap', 'addon', inside.namespace)).toBeDefined();
  });

  test('the rules that Kubernetes fills into an aggregated ClusterRole are not drift', async ({ w }) => {
    const role = (name, labels, rest) => ({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: w.name(name), labels },
      ...rest,
    });
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
    const aggregationRule = { clusterRoleSelectors: [{ matchLabels: { [w.id]: 'part' } }] };
    await w.installed([role('all', {}, { aggregationRule, rules: [] }), role('part', { [w.id]: 'part' }, { rules })]);
    await expect.poll(async () => (await w.a.get('ClusterRole', w.name('all'))).rules).toEqual(rules);
    await w.barrier();
    expect(w.a.writes(w.name('all'))).toHaveLength(1);
  });
});

test('a DaemonSet on a cluster with no nodes is healthy', async ({ s }) => {
  expect(condition(await s.installed([daemonSet('cni')]), 'Healthy').status).toBe('True');
});

test('a DaemonSet that wants no Pod says nothing until the first node joins', async ({ own, sandbox }) => {
  const server = await startAudited(sandbox, 'joining');
  const s = await own({ servers: { a: server }, timings: { pollMs: 500 } });
  await s.installed([forWindows('agent')]);
  await server.patch('DaemonSet', 'agent', s.id, { status: { observedGeneration: 1 } }, '/status');
  const reads = server.requests('/api/v1/nodes').length;
  await expect.poll(() => server.requests('/api/v1/nodes').length).toBeGreaterThan(reads + 1);
  expect(condition(await s.until('Applied'), 'Healthy')).toMatchObject({ status: 'True', message: '' });
  await server.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'first' } });
  expect(condition(await s.until('Healthy', { type: 'Healthy', message: 'it wants no pods' })).status).toBe('True');
  await server.process.stop();
});

test('a custom resource counts by its conditions', async ({ s }) => {
  const apiVersion = `${s.id}.example.com/v1`;
  const report = (...conditions) => s.a.patch(`${apiVersion} Thing`, 'thing', s.id, { status: { conditions } });
  await s.installed([
    standInCrd(`${s.id}.example.com`, 'Thing', ['v1']),
    { apiVersion, kind: 'Thing', metadata: { name: 'thing' } },
  ]);
  await report({ type: 'Ready', status: 'False', message: 'waiting for a certificate' });
  await s.until('Progressing', { message: `Thing ${s.id}/thing: it is not ready: waiting for a certificate` });
  await report({ type: 'Stalled', status: 'True', reason: 'BadIssuer' });
  await s.until('Unhealthy', { message: 'it is stalled: BadIssuer' });
  await report({ type: 'Ready', status: 'True' });
  await s.until('Applied');
});

test('health is Unknown while the cluster cannot be reached', async ({ s, proxies }) => {
  const proxy = await proxies.tcp(s.a);
  await Promise.all([s.source([daemonSet('cni')]), s.cluster('a', { access: proxy.access }), s.set()]);
  await s.until('Applied');
  proxy.close();
  expect(condition(await s.until('ClusterUnreachable'), 'Healthy').status).toBe('Unknown');
});
