import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { command, commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { recorded, VALUES } from '../../support/history.js';
import { staged, version } from '../../support/rollouts.js';
import { configMap, eventually, manifests, SOURCE_TYPE } from '../../support/scenario.js';

test('a Kubernetes upgrade shows in the history, the Event, the metric and status --version', async ({ own }) => {
  const s = await own();
  s.sharesRoles = true;
  const name = 'cloud-provider-aws';
  const apiGroup = `${s.id}.cluster.x-k8s.io`;
  await s.apply(standInCrd(apiGroup, 'Plane', ['v1beta2'], { 'cluster.x-k8s.io/v1beta2': 'v1beta2' }));
  const runs = (running) =>
    s.apply({
      apiVersion: `${apiGroup}/v1beta2`,
      kind: 'Plane',
      metadata: { name: s.id },
      status: { version: running },
    });
  await runs('v1.33.0');
  await s.cluster('a', { spec: { controlPlaneRef: { apiGroup, kind: 'Plane', name: s.id } } });
  await s.set({ resources: [{ kind: 'Addon', name, version: '*' }], deletionPolicy: 'Delete' });
  const historyOf = async () => (await s.bindings())[0]?.status?.history;
  await expect.poll(historyOf).toMatchObject([{ reason: 'Install', versions: [{ name, to: '1.33.4' }] }]);
  await runs('v1.34.0');
  await eventually(async () =>
    expect((await historyOf())[1]).toMatchObject({
      reason: 'KubernetesUpgrade',
      message: 'The Kubernetes version went from v1.33.0 to v1.34.0',
      versions: [{ name, from: '1.33.4', to: '1.34.3' }],
    }),
  );
  expect(await s.event('Applied', `Addon ${name} 1.33.4 -> 1.34.3`)).toContain('DaemonSet kube-system/');
  expect((await s.controller.metrics()).match(/^outfitter_addon_clusters.*/gm)).toEqual([
    expect.stringContaining(`kind="Addon",addon="${name}",version="1.34.3"} 1`),
  ]);
  const [found, none, ...program] = await Promise.all([
    commandIn(s, ['status', '--version', `${name}@1.34`]),
    commandIn(s, ['status', '--version', '1.33']),
    command(['--version']),
    command(['diff', '--version']),
  ]);
  expect(found.stdout).toMatch(new RegExp(`1.34.3: 1 cluster, .*\\n  ${s.name('a')}`));
  expect(none.stdout.replaceAll('\n', ' ')).toContain(`runs 1.33. In use: ${name} 1.34.3`);
  expect(program.map(({ stdout }) => /^\d+\.\d+\.\d+/.test(stdout))).toEqual([true, true]);

  // An earlier Outfitter left no history, and a new process must not make one up.
  const [{ metadata }] = await s.bindings();
  await s.management.patch('AddonBinding', metadata.name, s.namespace, { status: { history: null } }, '/status');
  await s.restart();
  await s.barrier();
  expect(await historyOf()).toBeUndefined();
  await s.remove();
});

test('rollout diff shows what a revision changed but no secret, and an undo is recorded as a rollback', async ({
  s,
}) => {
  const secrets = (password) =>
    Promise.all([
      s.secret('shared', { password }, VALUES),
      s.secret(
        'hidden',
        { 'all.yaml': manifests(configMap('token', { token: `${password.at(-1)}-of-a-source` })) },
        { type: SOURCE_TYPE },
      ),
    ]);
  await secrets('hunter2');
  const spec = {
    resources: [s.ref(), { kind: 'Secret', name: s.name('hidden') }],
    valuesFrom: [{ kind: 'Secret', name: s.name('shared'), from: 'Set' }],
  };
  const r = await staged(s, { spec, soak: '1h' });
  await Promise.all([secrets('hunter3'), s.source(version('2')), r.apply({ values: { level: 2 } })]);
  await r.has(s.a, '2');
  const { changes } = await eventually(async () => {
    const diff = JSON.parse((await r.command('diff', '1', '-o', 'json')).stdout);
    expect(diff.changes).toHaveLength(4);
    return diff;
  });
  const hidden = ['- [hidden]', '+ [hidden]'];
  expect(changes.map(({ fields }) => fields)).toEqual([
    [{ path: 'values', lines: ['+ level: 2'] }],
    [{ path: 'key all.yaml', lines: expect.arrayContaining(['-   version: "1"', '+   version: "2"']) }],
    [{ path: 'key all.yaml', lines: hidden }],
    [{ path: 'password', lines: hidden }],
  ]);
  const [text, unknown] = await Promise.all([
    r.command('diff', r.first),
    r.command('diff', '1', '99'),
    r.command('undo'),
  ]);
  expect(text.stdout).toContain(`from revision 1 (${r.first})`);
  expect(text.stdout).not.toMatch(/hunter|of-a-source/);
  expect(unknown).toMatchObject({ code: 1, stderr: expect.stringContaining('revision 99 is not in the history') });
  await recorded(s, { reason: 'Rollback', revision: r.first });
});
