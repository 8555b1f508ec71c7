import { expect } from 'vitest';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { command, commandIn, folderOf, withoutProgress } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { annotated, API, base64, configMap, daemonSet, manifests, namespace } from '../../support/scenario.js';

const sourceOf = (s, content) =>
  configMap(s.name('source'), { 'all.yaml': typeof content === 'string' ? content : manifests(...content) });
const diff = (s, objects, ...flags) => commandIn(s, ['diff', '-f', '-', ...flags], { input: manifests(...objects) });

async function onBoth(s, content, spec = {}) {
  await s.cluster('b');
  await s.installed(content, spec);
  await s.untilSet('Ready');
}

test('diff shows what would be changed, made, pruned and kept, and writes nothing; the controller then does just that', async ({
  s,
}) => {
  await onBoth(
    s,
    [daemonSet('agent'), configMap('same'), configMap('old'), configMap('guarded', {}, annotated('prune', 'disabled'))],
    { prune: true },
  );
  expect(await diff(s, [await s.get('ConfigMap', 'source')])).toMatchObject({
    code: 0,
    stdout: `${s.name('set')}: 2 clusters unchanged\n`,
  });
  const next = [
    daemonSet('agent', 'example.com/agent:2'),
    configMap('same'),
    namespace(s.name('new')),
    configMap('new', {}, { namespace: s.name('new') }),
  ];
  const writes = () => [s.a, s.b, s.management].map((server) => server.writes(s.id).length);
  await s.barrier();
  const before = writes();
  // As the controller's user, whom the audit log records.
  const kubeconfig = `${folderOf({ config: formatKubeconfig(s.management.info.controllerAccess) })}/config`;
  const { code, stdout, stderr } = await commandIn(s, ['diff', '-f', '-'], {
    input: manifests(sourceOf(s, next)),
    kubeconfig,
  });
  expect([code, withoutProgress(stderr), writes()]).toEqual([1, '', before]);
  expect(stdout.match(/^(Set|create|update|delete|keep) .*/gm)).toEqual([
    `Set ${s.name('set')}, 2 clusters`,
    `delete ConfigMap ${s.id}/old`,
    `update DaemonSet ${s.id}/agent`,
    `create Namespace ${s.name('new')}`,
    `create ConfigMap ${s.name('new')}/new`,
    `keep ConfigMap ${s.id}/guarded`,
  ]);
  expect(stdout).toContain(
    '  spec.template.spec.containers[agent].image\n  - example.com/agent:1\n  + example.com/agent:2\n',
  );
  expect(stdout).not.toContain('\x1b');
  await s.source(next);
  await expect.poll(() => s.deleted()).toEqual(['old']);
  await s.untilSet('Ready');
  expect((await diff(s, [sourceOf(s, next)])).code).toBe(0);
});

test('diff reports a cluster that is unreachable, and what the others would get or refuse', async ({ s, proxies }) => {
  await onBoth(s, [configMap('addon', { level: '1' }), daemonSet('agent')]);
  await s.cluster('dead', { access: (await proxies.tcp(s.a, 'reset')).access });
  const changed = [sourceOf(s, [configMap('addon', { level: '2' }), daemonSet('agent')])];
  const { code, stdout } = await diff(s, changed, '-o', 'json');
  expect([code, JSON.parse(stdout).sets]).toMatchObject([
    2,
    [
      {
        groups: [
          {
            clusters: [s.name('a'), s.name('b')],
            changes: [{ action: 'update', fields: [{ path: 'data.level', lines: ['- 1', '+ 2'] }] }],
          },
        ],
        unreachable: [{ reason: 'ClusterUnreachable', clusters: [s.name('dead')] }],
      },
    ],
  ]);
  expect(await diff(s, changed, '--skip-unreachable')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('2 clusters would change, 1 unreachable'),
  });
  const reselected = { ...daemonSet('other'), metadata: { name: 'agent' } };
  const refused = await diff(s, [sourceOf(s, [reselected])], '--cluster', s.name('a'));
  expect([refused.code, refused.stdout.replace(/\s+/g, ' ')]).toEqual([
    2,
    expect.stringMatching(/ApplyFailed: 1 cluster.*spec.selector is immutable/),
  ]);
});

test('diff shows what a narrower selector or a deleted set would uninstall, and nothing for a rename', async ({
  s,
}) => {
  await onBoth(s, [configMap('addon')], { deletionPolicy: 'Delete' });
  const { spec } = await s.get('ClusterResourceSet', 'set');
  const setOf = (name, more = {}) => ({
    apiVersion: API,
    kind: 'ClusterResourceSet',
    metadata: { name: s.name(name) },
    spec: { ...spec, ...more },
  });
  await s.patch('Cluster', 'a', { metadata: { labels: { only: s.id } } });
  const narrowed = await diff(s, [setOf('set', { clusterSelector: { matchLabels: { only: s.id } } })]);
  expect(narrowed.stdout).toContain(`On ${s.name('b')}\ndelete ConfigMap ${s.id}/addon\n`);
  const renamed = await diff(s, [setOf('renamed')], '--delete', s.name('set'));
  expect(renamed.stdout).toMatch(/keep ConfigMap \S+\/addon\n +\(ClusterResourceSet \S+-renamed wants it/);
  expect(renamed.stdout).not.toContain('delete ');
  const rival = await diff(s, [
    setOf('rival', {
      patches: [{ target: { name: 'addon' }, operations: [{ op: 'add', path: '/data/a', value: 'b' }] }],
    }),
  ]);
  expect([rival.code, rival.stdout]).toEqual([2, expect.stringContaining('Conflict: 2 clusters')]);
});

test('diff and render hide old and new secrets in every form, unless asked', async ({ s }) => {
  const template = (level) => `apiVersion: v1
kind: ConfigMap
metadata: {name: addon}
data:
  level: "${level}"
  config: |
    level = ${level}
    login = {{b64enc (join values.parts ":")}}{{values.password}}
  packed: {{b64enc (toJson values)}}
  digest: {{sha256 values.password}}
---
apiVersion: v1
kind: Secret
metadata: {name: addon}
stringData: {password: "{{values.password}}", fixed: literal-${level}}
`;
  const { name } = await s.secretRef({ password: 'old-password' });
  await s.installed(template('low'), {
    resources: [s.ref('source', { template: true })],
    values: { parts: ['a'] },
    valuesFrom: [{ kind: 'Secret', name }],
  });
  const old = [
    (await s.data('addon')).packed,
    (await s.data('addon')).digest,
    'old-password',
    base64('old-password'),
    base64('literal-low'),
  ];
  const files = [
    sourceOf(s, template('high')),
    { ...(await s.get('Secret', 'access')), data: { password: base64('new-password') } },
  ];
  const shown = (await diff(s, files, '--show-secrets')).stdout;
  const fresh = [...shown.matchAll(/^ +\+ (\S{12,})$/gm)].map(([, value]) => value);
  expect([fresh.length, old.filter((value) => !shown.includes(value))]).toEqual([4, []]);
  const [hidden, rendered] = await Promise.all([
    diff(s, files),
    commandIn(s, ['render', '-f', '-', '--cluster', s.name('a')], { input: manifests(...files) }),
  ]);
  for (const { stdout } of [hidden, rendered]) {
    expect([...old, ...fresh, 'new-password'].filter((value) => stdout.includes(value))).toEqual([]);
    expect(stdout).toContain('level = high');
  }
  expect(hidden.stdout).toContain('data.digest\n  - [hidden]\n  + [hidden]');

  // Another set, which has no secret, renders the ConfigMap: first in the place of this set, then after it has left.
  const set = await s.get('ClusterResourceSet', 'set');
  const spec = { ...set.spec, resources: [s.ref('plain')], valuesFrom: undefined };
  const other = [
    { apiVersion: API, kind: set.kind, metadata: { name: s.name('other') }, spec },
    configMap(s.name('plain'), { 'all.yaml': manifests(configMap('addon', { config: 'none' })) }),
  ];
  const replacing = await diff(s, other, '--delete', s.name('set'));
  await s.remove();
  for (const { stdout } of [replacing, await diff(s, other)]) {
    expect(old.filter((value) => stdout.includes(value))).toEqual([]);
    expect(stdout).toMatch(/data.config\n( {2}- \[hidden\]\n)+ {2}\+ none/);
  }
});

test('render prints what the controller sends', async ({ s }) => {
  const template =
    'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: addon}\ndata: {order: "{{#each values.map}}{{@key}}{{/each}}", version: "{{cluster.kubernetesVersion}}"}';
  const spec = { resources: [s.ref('source', { template: true })], values: { map: { z: 1, a: 2 } } };
  await s.installed(template, spec);
  const set = await s.get('ClusterResourceSet', 'set');
  const input = manifests({ ...set, spec: { ...set.spec, ...spec } });
  const [object] = JSON.parse((await commandIn(s, ['render', '-f', '-', '-o', 'json'], { input })).stdout).items;
  expect([object.data.order, await s.live('ConfigMap', 'addon')]).toMatchObject(['az', object]);
});

test('diff ends with 2 and no stack trace after any error', async ({ s, proxies }) => {
  const kubeconfig = `${folderOf({ config: formatKubeconfig((await proxies.tcp(s.a, 'reset')).access) })}/config`;
  const input = manifests(configMap('a'));
  const results = await Promise.all([
    command(['diff']),
    commandIn(s, ['diff', '-f', 'absent.yaml']),
    commandIn(s, ['diff', '-f', '-'], { input: 'a: [' }),
    commandIn(s, ['diff', '-f', '-', '--context=absent'], { input }),
    commandIn(s, ['diff', '-f', '-'], { input, kubeconfig }),
    commandIn(s, ['diff', '-f', '-'], { input, kubeconfig: s.a.info.kubeconfigFile }),
  ]);
  const causes = [
    'required option',
    'absent.yaml does not exist',
    'stdin:1: invalid YAML',
    'no context "absent"',
    'cannot be reached',
    'Cluster API is not installed',
  ];
  expect(results).toMatchObject(causes.map((cause) => ({ code: 2, stderr: expect.stringContaining(cause) })));
  expect(results.map(({ stderr }) => stderr).join()).not.toMatch(/^\s+at /m);
});

test("diff does not say that a set's first revision goes by waves", async ({ s }) => {
  await s.source([configMap('other')], 'other');
  await Promise.all([s.cluster(), s.set({ resources: [s.ref('other')] }, 'other')]);
  await s.until('Applied', { set: 'other' });
  const spec = {
    clusterSelector: { matchLabels: { [s.id]: 'in' } },
    strategy: 'Reconcile',
    resources: [s.ref()],
    rollout: {},
  };
  const set = { apiVersion: API, kind: 'ClusterResourceSet', metadata: { name: s.name('set') }, spec };
  expect((await diff(s, [set, sourceOf(s, [configMap(s.id)])])).stdout).toContain('This needs no waves');
});
