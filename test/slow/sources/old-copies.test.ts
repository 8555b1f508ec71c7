import { describe, expect } from 'vitest';
import { commandIn } from '../../support/command.js';
import { test as base } from '../../support/fixtures.js';
import { condition, configMap, daemonSet, deployment } from '../../support/scenario.js';
import { CONTROLLER_MANAGER, livingServer } from '../../support/workloads.js';

const test = base.extend<any>({
  living: livingServer(1),
  w: async ({ own, living }, use) => {
    const s = await own({ servers: { a: living.server }, timings: { pruneGraceMs: 200 } });
    await use(Object.assign(s, { hold: (held) => living.workloads.hold(s.id, held) }));
    await s.deleteClusters();
  },
});

const [ONE, TWO, THREE] = ['5h7k2m9bt4', 'c8d6fg2mh5', '9tb4k7m2dc'].map((hash) => `settings-${hash}`);
const mounts = (name) => (pod) => pod.spec.volumes[0].configMap.name === name;
const waiting = (s, message) => s.until('WaitingForWorkload', { type: 'Pruned', message });

function using(name, workload, spec = {}) {
  const { template } = workload.spec;
  const pod = { ...template.spec, volumes: [{ name: 'settings', configMap: { name } }] };
  return [configMap(name), { ...workload, spec: { ...workload.spec, ...spec, template: { ...template, spec: pod } } }];
}

describe.skipIf(!CONTROLLER_MANAGER)("a generated ConfigMap's old copy", () => {
  test('stays while its workloads are stuck, across a restart, and holds up no other prune', async ({ w }) => {
    const app = (name) => [...using(name, deployment('web')), using(name, daemonSet('agent'))[1]];
    // Each prune is at the guard's limit, so the waiting copy must not be counted again.
    const later = ['later', 'later-2', 'later-3'].map((name) => configMap(name));
    const unused = 'unused-5h7k2m9bt4';
    await w.installed([...app(ONE), configMap('plain'), configMap(unused), ...later], {
      prune: true,
      deletionGuard: { maxObjects: 3 },
    });
    await w.hold(mounts(TWO));
    await w.source([...app(TWO), ...later]);
    await waiting(w, `ConfigMap ${w.id}/${ONE} stays until Deployment ${w.id}/web has moved on`);
    expect(w.deleted().sort()).toEqual(['plain', unused]);

    // The DaemonSet has no old Pod left.
    await w.restart('SIGKILL', () => w.hold((pod) => mounts(TWO)(pod) && pod.metadata.labels.app === 'agent'));
    await w.source(app(TWO));
    await expect.poll(() => w.deleted()).toContain('later');
    await waiting(w, `DaemonSet ${w.id}/agent has moved on (0 of 1 pods ready)`);
    expect(w.deleted()).not.toContain(ONE);
    await w.hold(() => false);
    await w.until('Pruned', { type: 'Pruned' });
    expect(w.deleted()).toContain(ONE);
  });

  test('is taken back by a rollback, and holds no rollout of a workload that updates on deletion', async ({ w }) => {
    const rollout = async () => (await w.get('ClusterResourceSet', 'set')).status.rollout;
    const app = (name) => using(name, deployment('web'));
    const first = await w.installed(app(ONE), { prune: true, rollout: { waves: [] } });
    await expect.poll(rollout).toMatchObject({ phase: 'Complete' });
    const uid = await w.uid(ONE);
    await w.hold(mounts(TWO));
    await w.source(app(TWO));
    await w.until('WaitingForRollout', { type: 'Pruned', message: `${ONE} stays until the wave rest has passed` });
    expect(await commandIn(w, ['rollout', 'undo', w.name('set')])).toMatchObject({ code: 0 });
    await expect.poll(() => w.deleted()).toEqual([TWO]);
    expect((await w.until('Applied')).status.appliedRevision).toBe(first.status.appliedRevision);
    expect(await w.uid(ONE)).toBe(uid);

    const store = { ...deployment('store'), kind: 'StatefulSet' };
    const onDelete = (name) => using(name, store, { updateStrategy: { type: 'OnDelete' } });
    await w.source(onDelete(ONE));
    const second = await w.untilUpdated(first);
    await w.source(onDelete(THREE));
    const binding = await waiting(w, `StatefulSet ${w.id}/store has moved on (0 of 1 pods updated)`);
    expect(binding.status.appliedRevision).not.toBe(second.status.appliedRevision);
    expect(condition(binding).status).toBe('True');
    await expect.poll(rollout).toMatchObject({ phase: 'Complete', waves: [{ healthy: 1 }] });
    await w.a.delete('Pod', 'store-0', w.id);
    await expect.poll(() => w.deleted()).toContain(ONE);
  });
});
