import { expect } from 'vitest';
import { parse } from 'yaml';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { commandIn, folderOf, startCommand } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { configMap } from '../../support/scenario.js';

test('status names each cause, says why other sets are not for a cluster, and can wait and watch', async ({
  own,
  proxies,
}) => {
  // It counts all that is in its namespace.
  const s = await own();
  await s.installed([configMap('addon')]);
  await s.set({ clusterSelector: { matchLabels: { tier: 'gold' } } }, 'other');
  for (const name of ['dead-1', 'dead-2']) await s.cluster(name, { access: (await proxies.tcp(s.a, 'reset')).access });
  await Promise.all(['dead-1', 'dead-2'].map((cluster) => s.until('ClusterUnreachable', { cluster })));
  const status = (...args) => commandIn(s, ['status', ...args]);
  const [all, one, late, json] = await Promise.all([
    status(),
    status('--cluster', s.name('a')),
    status('--wait', '--timeout=1s'),
    status('-o', 'json', '-l', `${s.id} in (in)`),
  ]);
  expect(all.stdout).toMatch(/^2 sets on 3 clusters: 1 ready, 2 failed\n[^]*ClusterUnreachable: 2 clusters/);
  expect(one.stdout).toContain(
    `Not for this cluster\n  ${s.name('other')}: the Cluster has no label tier, and needs tier=gold`,
  );
  expect(late).toMatchObject({ code: 1, stdout: all.stdout, stderr: 'error: timed out after 1s\n' });
  expect(JSON.parse(json.stdout)).toMatchObject({ ready: false, sets: [{ ready: 1, failed: 2 }] });

  const watching = startCommand(['status', '--watch', '-n', s.namespace], {
    kubeconfig: s.management.info.kubeconfigFile,
  });
  await expect.poll(() => watching.output.stdout).toContain('2 failed');
  const waiting = status('--wait');
  for (const name of ['dead-1', 'dead-2']) await s.delete('Cluster', name);
  expect(await waiting).toMatchObject({ code: 0, stdout: expect.stringContaining('2 sets on 1 cluster: 1 ready\n') });
  await expect.poll(() => watching.output.stdout).toContain('1 cluster: 1 ready\n');
});

test('status needs the right to read one namespace, and no Secret', async ({ s }) => {
  await s.installed([configMap('addon')]);
  const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: s.id } };
  await s.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: s.id } },
    {
      ...rbac,
      kind: 'Role',
      rules: [{ apiGroups: ['cluster.x-k8s.io', 'outfitter.cluster.x-k8s.io'], resources: ['*'], verbs: ['list'] }],
    },
    {
      ...rbac,
      kind: 'RoleBinding',
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: s.id },
      subjects: [{ kind: 'ServiceAccount', name: s.id }],
    },
  ]);
  const { status } = await s.management.client.request(
    'POST',
    `${await s.management.path('ServiceAccount', s.id, s.namespace)}/token`,
    { body: { spec: {} } },
  );
  // The operator's own kubeconfig may have its CA in a file.
  const config = formatKubeconfig({ ...s.management.info.access, user: { token: status.token } }).replace(
    /certificate-authority-data: .*/,
    'certificate-authority: ca.crt',
  );
  const kubeconfig = `${folderOf({ config, 'ca.crt': s.management.info.access.ca })}/config`;
  expect(await commandIn(s, ['status', s.name('set'), '--context=sandbox'], { kubeconfig })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('1 set on 1 cluster'),
  });
  expect(await commandIn(s, ['status', '-A'], { kubeconfig })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('forbidden'),
  });
});

test("a kubeconfig's `as` is honoured, so an administrator gets only that user's rights", async ({ s }) => {
  const config = parse(formatKubeconfig(s.management.info.access));
  config.users[0].user.as = 'nobody';
  const kubeconfig = `${folderOf({ config: JSON.stringify(config) })}/config`;
  expect(await commandIn(s, ['status'], { kubeconfig })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('User "nobody" cannot'),
  });
});
