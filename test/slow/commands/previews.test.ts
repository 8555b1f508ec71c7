// What `diff`, an approval and the history say, beside what then happens.
import { expect } from 'vitest';
import { approval, untilHeld } from '../../support/approvals.js';
import { settings, useChart } from '../../support/charts.js';
import { command, commandIn, folderOf } from '../../support/command.js';
import { environments, inTier, MANUAL, untilVersions } from '../../support/environments.js';
import { test } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { REFUSED, staged, version } from '../../support/rollouts.js';
import { API, configMap, deployment, manifests } from '../../support/scenario.js';

const WIDE = { env: { COLUMNS: '400' } };
const asWritten = ({ apiVersion, kind, metadata: { name, labels }, spec }) => ({
  apiVersion,
  kind,
  metadata: { name, labels },
  spec,
});
const diff = (s, ...objects) => commandIn(s, ['diff', '-f', '-'], { ...WIDE, input: manifests(...objects) });
const sourceOf = (s, objects, short = 'source') => configMap(s.name(short), { 'all.yaml': manifests(...objects) });

test('while production waits for approval, diff tells a change of valuesFrom from the revision that waits', async ({
  s,
}) => {
  const template = (image) =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\ndata: {replicas: "{{values.replicas}}", image: ${image}}`;
  await s.apply(configMap(s.name('sizes'), { replicas: '3' }));
  await environments(
    s,
    { valuesFrom: [{ kind: 'ConfigMap', name: s.name('sizes') }], values: undefined },
    {},
    template('old'),
  );
  await s.source(template('new'));
  await untilHeld(s);
  const sizes = configMap(s.name('sizes'), { replicas: '0' });
  const { stdout } = await diff(s, sizes);
  const [now, later] = stdout.split(/^(?=Set \S+, 1 cluster, after the wave production is approved$)/m);
  expect(now).toMatch(/2 clusters, now\n[^]*data.replicas\n +- 3\n +\+ 0/);
  expect([now!.includes('data.image'), later!.includes('data.image'), later!.includes('data.replicas')]).toEqual([
    false,
    true,
    false,
  ]);
  expect(later).toContain('2 clusters would change now, 1 would change later');
  await s.apply(sizes);
  await expect.poll(() => s.data('addon', s.b)).toEqual({ replicas: '0', image: 'old' });
});

test('diff says whether a relabelled cluster changes now', async ({ s }) => {
  const r = await environments(s);
  await r.apply({
    layers: [inTier('canary', { values: { version: 2 } }), inTier('production', { values: { version: 3 } })],
  });
  await untilHeld(s);
  const relabelled = async (short, tier) => {
    const cluster = asWritten(await s.get('Cluster', short));
    return (await diff(s, { ...cluster, metadata: { ...cluster.metadata, labels: { [s.id]: 'in', tier } } })).stdout;
  };
  expect(await relabelled('a', 'other')).toMatch(/1 cluster, after .*the wave production is approved/);
  expect(await relabelled('b', 'canary')).toContain('1 cluster would change\n');
});

test('one apply makes one revision, and an approval names all that differs from what its wave runs', async ({
  own,
}) => {
  const s = await own({ timings: { editQuietMs: 5000 } });
  const names = ['one', 'two', 'three'];
  const write = (name, value, ...more) => s.source([configMap(name, { value }), ...more], name);
  for (const name of names) await write(name, '1');
  const r = await staged(s, { content: null, rollout: MANUAL, spec: { resources: names.map((name) => s.ref(name)) } });

  await r.apply({ values: { unused: 1 } });
  for (const name of names) await write(name, '2', ...(name === 'two' ? [REFUSED] : []));
  await r.phase('Halted');
  await r.command('undo');
  await r.phase('Undone');
  await write('two', '3');
  const { id, changes, from, revision } = await untilHeld(s);
  const all = [...names.map((name) => `ConfigMap ${s.name(name)}`), 'spec.values'];
  expect([changes, from]).toEqual([all, [r.first]]);
  const { revisions } = JSON.parse((await r.command('history', '-o', 'json')).stdout);
  expect(revisions).toMatchObject([{ result: 'Good' }, { result: 'Failed', base: r.first }, { base: r.first }]);
  expect(revisions[2].changes).toHaveLength(4);
  expect((await r.command('diff')).stdout).toContain(`from revision 1 (${r.first}) to 3`);
  for (const args of [['status'], ['approve', s.name('set'), '--dry-run']]) {
    const { stdout } = await commandIn(s, args, WIDE);
    for (const text of [...all, `rollout diff ${s.name('set')} -n ${s.namespace} ${r.first} ${revision}`])
      expect(stdout).toContain(text);
  }
  await approval(s, id);
  await r.phase('Complete');
});

test("a mistyped selector's hold says what would be deleted, both selectors and how to undo it", async ({ s }) => {
  await s.cluster('b');
  await s.installed([configMap('addon')], { deletionPolicy: 'Delete' });
  await s.untilSet('Ready');
  await s.set({ deletionPolicy: 'Delete', clusterSelector: { matchLabels: { [s.id]: 'ni' } } });
  const { message } = await untilHeld(s, `ConfigMap ${s.id}/addon`);
  expect(message).toContain(`On ${s.name('a')} it deletes`);
  expect(message).toContain(
    `The clusterSelector was "${s.id}=in" and is now "${s.id}=ni". Putting it back keeps the objects`,
  );
});

test('diff sees an annotation that the files remove', async ({ s }) => {
  await s.source(
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\ndata: {zone: "{{default cluster.annotations.zone "none"}}"}',
  );
  await s.cluster();
  const cluster = asWritten(await s.get('Cluster', 'a'));
  await s.apply({ ...cluster, metadata: { ...cluster.metadata, annotations: { zone: 'east' } } });
  await s.set({ resources: [s.ref('source', { template: true })] });
  await s.until('Applied');
  expect((await diff(s, cluster)).stdout).toMatch(/data.zone\n +- east\n +\+ none/);
});

test("diff agrees that a deleted set's successor can change a value to a valueFrom", async ({ s }) => {
  const withEnv = (variable) => {
    const workload: any = deployment('app', 0);
    workload.spec.template.spec.containers[0].env = [{ name: 'NODE', ...variable }];
    return [workload];
  };
  await Promise.all([s.source(withEnv({ value: 'a' })), s.cluster(), s.set()]);
  await s.until('Applied', { type: 'Applied' });
  const set = asWritten(await s.get('ClusterResourceSet', 'set'));
  await s.remove();
  const successor = [
    sourceOf(s, withEnv({ valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } })),
    { ...set, metadata: { name: s.name('next') } },
  ];
  expect(await diff(s, ...successor)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('1 cluster would change'),
  });
  await s.apply(successor);
  await s.until('Applied', { set: 'next', type: 'Applied' });
});

test('diff on a management cluster that was rebuilt from Git foresees that the waves hold', async ({ s }) => {
  await staged(s, { rollout: MANUAL });
  const set = asWritten(await s.get('ClusterResourceSet', 'set'));
  await s.restart('SIGKILL', async () => {
    for (const { kind, metadata } of [
      ...(await s.management.list('AddonBinding', s.namespace)),
      await s.get('ClusterResourceSet', 'set'),
    ]) {
      await s.management.patch(kind ?? 'AddonBinding', metadata.name, s.namespace, { metadata: { finalizers: null } });
      await s.management.delete(kind ?? 'AddonBinding', metadata.name, s.namespace);
    }
  });
  const files = [sourceOf(s, version('2')), set];
  const { stdout } = await diff(s, ...files);
  expect(stdout).toMatch(
    new RegExp(
      `now\\n  On ${s.name('a')}[^]*after the wave canary has passed, and the wave production is approved\\n  On ${s.name('b')}`,
    ),
  );
  await s.apply(files);
  await untilHeld(s);
  await untilVersions(s, '2', '1');
});

test.skipIf(!HELM[4])(
  'diff says first that a generated value is replaced, and lists a change of labels last',
  async ({ s, remotes }) => {
    const chart = await remotes.publish({
      'templates/a.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {size: "{{ .Values.size }}"}}',
      ...settings('size: "{{ .Values.size }}"'),
      'templates/z.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: z}\ndata: {password: {{ randAlpha 20 }}}',
    });
    await Promise.all([
      s.cluster(),
      useChart(s, remotes, chart, {}, { values: { chartValues: { app: { size: 1 } } } }),
    ]);
    await s.until('Applied');
    const set = asWritten(await s.get('ClusterResourceSet', 'set'));
    const { stdout } = await diff(s, { ...set, spec: { ...set.spec, values: { chartValues: { app: { size: 2 } } } } });
    expect(stdout.match(/(?<=^update ConfigMap \S+\/)\w+/gm)).toEqual(['z', 'settings', 'a']);
    expect(stdout).toContain(`Generated values, such as passwords, are replaced in ConfigMap ${s.id}/z`);
  },
);

test('diff --offline makes a sample that has the label which the selector asks for', async () => {
  const spec = {
    strategy: 'Reconcile',
    clusterSelector: { matchExpressions: [{ key: 'env', operator: 'Exists' }] },
    resources: [{ kind: 'ConfigMap', name: 'source', template: true }],
  };
  const files = (key) =>
    manifests(
      { apiVersion: API, kind: 'ClusterResourceSet', metadata: { name: 'set' }, spec },
      configMap('source', {
        'all.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {${key}: "{{cluster.labels.env}}"}`,
      }),
    );
  const cwd = folderOf({ 'base/all.yaml': files('old'), 'head/all.yaml': files('new') });
  expect(await command(['diff', '--offline', '--base=base', '-f', 'head'], { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('data.new'),
  });
});

test('status names a binding whose set is mistyped', async ({ s }) => {
  await s.installed([configMap('addon')]);
  await s.writeBinding('own', { setName: s.name('sett') });
  await s.until('SetNotFound', { set: 'sett' });
  for (const flags of [[], ['--cluster', s.name('a')]])
    expect((await commandIn(s, ['status', ...flags], WIDE)).stdout).toContain(`It may need setName: ${s.name('set')}`);
});
