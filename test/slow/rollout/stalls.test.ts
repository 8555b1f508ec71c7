// Waits that take real time to run out.
import { describe } from 'vitest';
import { test } from '../../support/fixtures.js';
import { staged, version } from '../../support/rollouts.js';
import { condition, configMap, deployment, eventually } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, startWorkloads } from '../../support/workloads.js';

const ONE_BY_ONE = { rollout: { waves: [], maxConcurrent: 1 }, spec: { healthTimeout: '1s' } };

describe.concurrent('a wait', { timeout: 300_000 }, () => {
  test("for a tenant's broken set costs a rollout one cluster, which is skipped with that cause", async ({
    own,
    expect,
  }) => {
    const s = await own();
    const r = await staged(s, { ...ONE_BY_ONE, content: version('1', configMap('extra')) });
    await s.source('kind: [', 'tenant');
    await s.set({ clusterSelector: undefined, resources: [s.ref('tenant')] }, 'tenant');
    await s.writeBinding('tenant', { setName: s.name('tenant') });
    await s.until('RenderFailed', { set: 'tenant' });
    await s.source(version('2'));
    const { waves } = await r.phase('Complete', { not: r.first, message: `${s.name('tenant')} has RenderFailed` });
    expect([waves, await s.data('addon', s.b)]).toMatchObject([[{ healthy: 1, skipped: 1 }], { version: '2' }]);
    await s.delete('AddonBinding', 'tenant');
    await expect.poll(() => s.deleted()).toEqual(['extra']);
  });

  test('for a shard that does not run costs a rollout one cluster, which is skipped with that cause', async ({
    own,
    expect,
  }) => {
    const s = await own();
    const r = await staged(s, ONE_BY_ONE);
    const shard = (name) =>
      s.patch('Cluster', 'a', { metadata: { labels: { 'outfitter.cluster.x-k8s.io/shard': name } } });
    await shard('absent');
    await s.source(version('2'));
    await r.phase('Complete', { not: r.first, message: `${s.name('a')}: the shard absent has not answered` });
    expect([await s.data('addon'), await s.data('addon', s.b)]).toEqual([{ version: '1' }, { version: '2' }]);
    await shard(null);
    await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
  });

  test.skipIf(!CONTROLLER_MANAGER)(
    'comes between the repairs of replicas that an autoscaler sets',
    async ({ own, sandbox, expect, onTestFinished }) => {
      const server = await startAudited(sandbox, 'scaling');
      const flags = ['--horizontal-pod-autoscaler-sync-period=11s'];
      const workloads = await startWorkloads(server, 0, {
        controllers: ['horizontal-pod-autoscaler-controller'],
        flags,
      });
      onTestFinished(() => workloads.stop());
      const s = await own({ servers: { a: server } });
      const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' };
      const autoscaler = {
        apiVersion: 'autoscaling/v2',
        kind: 'HorizontalPodAutoscaler',
        metadata: { name: 'web' },
        spec: { scaleTargetRef, minReplicas: 3, maxReplicas: 5 },
      };
      await Promise.all([s.source([deployment('web', 1), autoscaler]), s.cluster(), s.set()]);
      const replicas = async () => (await s.live('Deployment', 'web')).spec.replicas;
      await s.until('Conflict', {
        message: 'by kube-controller-manager (/spec/replicas) after each repair',
        timeout: 180_000,
      });
      await expect.poll(replicas).toBe(3);
      const ready = condition((await s.bindings())[0]);
      expect(ready.message).toContain('ignoreFields');
      // The next repair does not make it Ready.
      const repairs = () => s.a.writes(`${s.id}/deployments/web`).length;
      const before = repairs();
      await eventually(async () => expect([repairs(), await replicas()]).toEqual([before + 1, 3]), 90_000);
      expect(condition((await s.bindings())[0])).toMatchObject({
        reason: 'Conflict',
        lastTransitionTime: ready.lastTransitionTime,
      });
      await s.set({ ignoreFields: [{ paths: ['/spec/replicas'] }] });
      await s.until('Applied');
      expect(await replicas()).toBe(3);
    },
  );
});
