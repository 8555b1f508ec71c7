import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { AGENT, agentCatalog } from '../../support/agent-addon.js';
import { settings, useChart } from '../../support/charts.js';
import { commandIn, folderOf } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { configMap, manifests } from '../../support/scenario.js';

const check = (s, to, ...more) => commandIn(s, ['upgrade', 'check', '--to', to, ...more], { env: { COLUMNS: '400' } });
const data = async (s, to, ...more) => JSON.parse((await check(s, to, '-o', 'json', ...more)).stdout);

/** A Cluster whose control plane object has this spec and status. */
async function withControlPlane(s, content) {
  const apiGroup = `${s.id}.example.com`;
  await s.apply(standInCrd(apiGroup, 'Plane', ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }));
  await s.apply({ apiVersion: `${apiGroup}/v1`, kind: 'Plane', metadata: { name: s.name('a') }, ...content });
  await s.cluster('a', { spec: { controlPlaneRef: { apiGroup, kind: 'Plane', name: s.name('a') } } });
}

test('it gives the way through the versions, names a gap, and takes a mended catalog from files', async ({
  own,
  remotes,
}) => {
  const s = await own();
  await remotes.push(agentCatalog(['1.0.0', '1.34.x'], ['2.0.0', '1.35.x'], ['3.0.0', '1.36.x'], ['5.0.0', '1.38.x']));
  await Promise.all([s.catalog(remotes), withControlPlane(s, { status: { version: 'v1.34.3' } }), s.set(AGENT)]);
  await s.until('Applied');
  const writes = [s.a.writes(s.id), s.management.writes(s.name('a'))];

  const fit = await check(s, '1.36');
  expect(fit).toMatchObject({ code: 0, stdout: expect.stringContaining('1 of 1 cluster fit for Kubernetes 1.36') });
  expect(fit.stdout).toContain('Addon agent goes from 1.0.0 to 2.0.0 to 3.0.0. 1 object changed: ConfigMap');
  expect((await check(s, 'v1.34.9')).stdout).toContain('No set would change');
  const gap = await check(s, 'v1.38.1');
  expect(gap).toMatchObject({ code: 1, stdout: expect.stringContaining('no version in range is for Kubernetes 1.37') });
  const mended = folderOf(agentCatalog(['1.0.0', '1.34.x'], ['6.0.0', '>=1.35']));
  expect(await data(s, '1.38', '--catalog', `platform=${mended}`)).toMatchObject({
    fit: true,
    clusters: [{ from: 'v1.34.3' }],
  });
  expect([s.a.writes(s.id), s.management.writes(s.name('a'))]).toEqual(writes);

  const hold = (suspend) => s.set({ ...AGENT, suspend, lifecycle: { holdUpgrade: true } });
  await hold(true);
  expect(await check(s, '1.35')).toMatchObject({ code: 1, stdout: expect.stringContaining('is suspended') });
  await hold(false);
  await s.set({ ...AGENT, strategy: 'ApplyOnce' }, 'once');
  await s.until('Applied', { set: 'once' });
  expect((await check(s, '1.35')).stdout).toContain(
    'ApplyOnce keeps version 1.0.0, which is for Kubernetes 1.34.x and not 1.35',
  );
  await s.management.delete('AddonCatalog', 'platform', s.namespace);
});

test('an object whose API the target drops, and a cluster that cannot be reached, are not fit', async ({ own }) => {
  const s = await own();
  await s.installed([configMap('fine')]);
  await s.cluster('new', { access: null });
  const cidr = { apiVersion: 'networking.k8s.io/v1beta1', kind: 'ServiceCIDR', metadata: { name: 'more' } };
  const files = folderOf({ 'source.yaml': manifests(configMap(s.name('source'), { 'all.yaml': manifests(cidr) })) });
  const problems = async (to) => (await data(s, to, '-f', files)).clusters.map((one) => one.problems);
  const unreachable = [{ reason: 'WaitingForCluster' }];
  expect(await problems('1.36')).toMatchObject([[], unreachable]);
  const message = 'ServiceCIDR more uses networking.k8s.io/v1beta1, which Kubernetes 1.37 drops';
  expect(await problems('1.37')).toMatchObject([[{ reason: 'DroppedAPI', message }], unreachable]);
  expect(await check(s, '1.37', '--cluster', s.name('a'))).toMatchObject({ code: 0 });
  for (const mistake of [['latest'], ['1.35', '-l', 'no=such'], ['1.35', '--cluster', 'nobody']])
    expect(await check(s, ...(mistake as [string]))).toMatchObject({ code: 2, stdout: '' });
});

test("a chart is rendered with the target's version and APIs, and its kubeVersion counts", async ({ own, remotes }) => {
  const s = await own();
  const chart = await remotes.publish({
    'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\nkubeVersion: ">= 1.30.0-0, < 1.36.0-0"\n',
    ...settings('minor: "{{ .Capabilities.KubeVersion.Minor }}"'),
  });
  await Promise.all([s.cluster(), useChart(s, remotes, chart)]);
  await s.until('Applied');
  expect((await check(s, '1.35')).stdout).toContain('1 object changed: ConfigMap');
  expect(await check(s, '1.36')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('HelmChart app: no version in range'),
  });
});

test("templates get the lowest of a control plane's status.versions, and its target", async ({ own }) => {
  const s = await own();
  const versions = [
    { version: 'v1.35.0', replicas: 1 },
    { version: 'v1.34.3', replicas: 2 },
  ];
  await withControlPlane(s, { spec: { version: 'v1.35.0' }, status: { versions } });
  await s.source([configMap('seen', { way: '{{cluster.kubernetesVersion}} {{cluster.targetKubernetesVersion}}' })]);
  await s.set({ resources: [s.ref('source', { template: true })] });
  await expect.poll(() => s.data('seen')).toEqual({ way: 'v1.34.3 v1.35.0' });
});

test('an add-on with no version for the new Kubernetes is still repaired, also after a restart', async ({
  own,
  remotes,
}) => {
  const s = await own();
  await remotes.push(agentCatalog(['1.0.0', '1.34.x']));
  await Promise.all([s.catalog(remotes), withControlPlane(s, { status: { version: 'v1.34.3' } }), s.set(AGENT)]);
  await s.until('Applied');
  await s.restart('SIGKILL', () =>
    Promise.all([withControlPlane(s, { status: { version: 'v1.35.0' } }), s.a.delete('ConfigMap', 'agent', s.id)]),
  );
  await s.until('NoMatchingVersion');
  await expect.poll(() => s.data('agent')).toEqual({ version: '1.0.0' });
  await s.management.delete('AddonCatalog', 'platform', s.namespace);
});
