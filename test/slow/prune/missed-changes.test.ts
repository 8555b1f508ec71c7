// What docs/reference/deletion-rules.md promises also holds for a cluster that missed some states of its set.
import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { staged, version } from '../../support/rollouts.js';
import { annotated, configMap } from '../../support/scenario.js';

const TIDY = { prune: true, deletionPolicy: 'Delete' };
const [stays, goes, precious] = ['stays', 'goes', 'precious'].map((name) => configMap(name));
const guarded = configMap('precious', {}, annotated('prune', 'disabled'));
const keepOf = async (s, cluster = 'a') => (await s.bindings({ cluster }))[0].status.keep;
const untilNoted = (s, cluster?) => expect.poll(async () => (await keepOf(s, cluster))?.objects).toHaveLength(1);

/** Each resolves, once the cluster hears nothing, to the function that ends that. */
const ABSENCES = {
  paused: async (s) => {
    await s.patch('Cluster', 'a', { spec: { paused: true } });
    await s.until('Paused', { type: 'Paused' });
    return () => s.patch('Cluster', 'a', { spec: { paused: false } });
  },
  unreachable: async (s) => {
    await s.delete('Secret', 'a-kubeconfig');
    await s.until('WaitingForCluster');
    return () => s.kubeconfig(s.a.info.controllerAccess);
  },
};

test.for([
  ['with the set', () => undefined],
  ['before the set', (s) => untilNoted(s).then(() => s.delete('ConfigMap', 'source'))],
])(
  'prune: disabled that ApplyOnce never wrote protects, with the source deleted %s',
  async ([, meanwhile]: any, { s }) => {
    await s.installed([goes, precious], { strategy: 'ApplyOnce', deletionPolicy: 'Delete' });
    await s.source([goes, guarded]);
    await meanwhile(s);
    await s.remove();
    expect(s.deleted()).toEqual(['goes']);
    await s.event('PruneSkipped', 'the source has given it the annotation');
  },
);

test('prune: disabled protects ahead of its wave', async ({ s }) => {
  const r = await staged(s, { soak: '1h', spec: TIDY, content: version('1', precious) });
  await s.source(version('2', guarded));
  await r.phase('Soaking');
  await s.remove();
  expect([await s.live('ConfigMap', 'precious', s.b), await s.data('addon', s.b)]).toEqual([
    expect.anything(),
    undefined,
  ]);
});

test('an uninstall waits for a broken source that has the annotation', async ({ s }) => {
  await s.installed([goes, precious], TIDY);
  await s.source('kind: [ outfitter.cluster.x-k8s.io/prune: disabled');
  await s.delete('ClusterResourceSet', 'set');
  await s.until('Uninstalling', { message: 'may annotate objects prune: disabled' });
  await s.source([goes, guarded]);
  await s.remove();
  expect(s.deleted()).toEqual(['goes']);
});

test.for(Object.keys(ABSENCES))(
  'an object that was annotated and then dropped stays on a cluster that was %s',
  async (absence, { s }) => {
    await s.installed([stays, goes, precious], TIDY);
    const comeBack = await ABSENCES[absence](s);
    await s.source([stays, goes, guarded]);
    await untilNoted(s);
    await s.source([stays]);
    await comeBack();
    await s.event('PruneSkipped', 'precious');
    await expect.poll(() => keepOf(s)).toBeUndefined();
    expect(s.deleted()).toEqual(['goes']);
  },
);

test.for(Object.keys(ABSENCES))(
  'what left while prune was off stays on a cluster that was %s',
  async (absence, { s }) => {
    await s.installed([stays, goes, precious], TIDY);
    const comeBack = await ABSENCES[absence](s);
    await s.set();
    await expect.poll(() => keepOf(s)).toEqual({ dropped: true });
    await s.source([stays, goes]);
    await s.set(TIDY);
    await comeBack();
    await s.event('PruneSkipped', 'prune was off');
    await expect.poll(() => keepOf(s)).toBeUndefined();
    await s.source([stays]);
    await expect.poll(() => s.deleted()).toEqual(['goes']);
  },
);

test.for(Object.keys(ABSENCES))(
  'a cluster that left under Orphan while it was %s keeps all, though the policy is Delete again',
  async (absence, { s }) => {
    await s.installed([stays], TIDY);
    const comeBack = await ABSENCES[absence](s);
    await s.set({ prune: true });
    await s.label(null);
    await expect.poll(() => keepOf(s)).toMatchObject({ released: true });
    await s.set(TIDY);
    await comeBack();
    await s.event('Released');
    expect(s.deleted()).toEqual([]);
  },
);

test('deleting a Delete set says what it leaves on a paused cluster', async ({ s }) => {
  await s.installed([stays], TIDY);
  await ABSENCES.paused(s);
  await s.remove();
  expect(await s.event('UninstallIncomplete', 'is paused')).toContain(`ConfigMap ${s.name('source')}`);
  expect(s.deleted()).toEqual([]);
});

test('what left while prune was off and the set had a fault stays', async ({ s }) => {
  await s.installed([stays, precious]);
  await s.source([stays, configMap('Not_A_Name')]);
  await s.until('ApplyFailed');
  await s.set(TIDY);
  await s.source([stays]);
  await s.event('PruneSkipped', 'prune was off');
  expect(s.deleted()).toEqual([]);
});

test.for(Object.keys(ABSENCES))(
  'a set that released a cluster that was %s has lost the right to delete',
  async (absence, { s }) => {
    await s.installed([stays, precious], { prune: true });
    const comeBack = await ABSENCES[absence](s);
    await s.remove();
    await comeBack();
    await s.installed([stays], TIDY);
    await s.until('Pruned', { type: 'Pruned' });
    await s.remove();
    expect(s.deleted()).toEqual(['stays']);
  },
);

test('a Cluster that is made anew under its old name, paused and unlabelled, loses nothing', async ({ s }) => {
  await s.installed([stays], TIDY);
  await s.restart('SIGKILL', async () => {
    await s.delete('Cluster', 'a');
    await s.cluster('a', { labelled: false, spec: { paused: true } });
  });
  await s.barrier();
  await s.patch('Cluster', 'a', { spec: { paused: false } });
  await expect.poll(() => s.bindings()).toEqual([]);
  expect(s.deleted()).toEqual([]);
});
