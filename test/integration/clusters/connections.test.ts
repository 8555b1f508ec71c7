import { expect } from 'vitest';
import { Authority } from '../../../src/sandbox/access.js';
import { test } from '../../support/fixtures.js';
import { condition, configMap, daemonSet } from '../../support/scenario.js';

const version = (number) => [configMap('addon', { version: `${number}` })];
const warnings = async (s) => (await s.events()).filter(({ type }) => type === 'Warning');

async function through(s, access, content: any = version(1), spec = {}) {
  await s.source(content);
  await s.cluster('a', { access });
  await s.set(spec);
}

/** Access with a ServiceAccount's token, which deleting the account revokes. */
async function tokenAccess(s, name) {
  const rbac = 'rbac.authorization.k8s.io';
  await s.a.apply(
    [
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } },
      {
        apiVersion: `${rbac}/v1`,
        kind: 'ClusterRoleBinding',
        metadata: { name: s.name(name) },
        roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
        subjects: [{ kind: 'ServiceAccount', name, namespace: s.id }],
      },
    ],
    s.id,
  );
  const { status } = await s.a.client.request('POST', `${await s.a.path('ServiceAccount', name, s.id)}/token`, {
    body: { spec: {} },
  });
  return { ...s.a.info.access, user: { token: status.token } };
}

test('rotating the token and revoking the old one is no gap and no fault', async ({ s, proxies }) => {
  const proxy = await proxies.tcp(s.a);
  const { url } = proxy.access;
  await through(s, { ...(await tokenAccess(s, 'old')), url });
  const before = await s.until('Applied');
  const { accepted } = proxy;
  await s.kubeconfig({ ...(await tokenAccess(s, 'new')), url });
  await s.a.delete('ServiceAccount', 'old', s.id);
  await s.source(version(2));
  await expect.poll(() => s.a.writes(`${s.id}/configmaps`).at(-1).user).toBe(`system:serviceaccount:${s.id}:new`);
  expect(await s.data('addon')).toEqual({ version: '2' });
  expect(condition(await s.until('Applied')).lastTransitionTime).toBe(condition(before).lastTransitionTime);
  expect(await warnings(s)).toEqual([]);
  expect(proxy.accepted).toBe(accepted);
});

test('a 401 rereads the Secret and retries, even if the watch has not shown the change', async ({
  shared,
  own,
  proxies,
}) => {
  const management = await proxies.http(shared.management);
  management.intercept = ({ url }) => url.includes('/secrets?') && url.includes('watch=true');
  const s = await own({ access: management.access });
  const workload = await proxies.http(s.a);
  let valid = 'first';
  workload.intercept = ({ headers }, response) =>
    headers.authorization !== `Bearer ${valid}` && response.writeHead(401).end();
  await through(s, { ...workload.access, user: { token: valid } });
  await s.until('Applied');
  await s.kubeconfig({ ...workload.access, user: { token: 'second' } });
  valid = 'second';
  await s.source(version(2));
  await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
  expect(await warnings(s)).toEqual([]);
});

test('rotating the client certificate is no fault', async ({ s }) => {
  await s.installed(version(1));
  await s.kubeconfig({
    ...s.a.info.access,
    user: await new Authority(s.a.info.authority).clientCertificate('rotated'),
  });
  await s.barrier();
  await s.source(version(2));
  await expect.poll(() => s.a.writes(`${s.id}/configmaps`).at(-1).user).toBe('rotated');
  expect(await warnings(s)).toEqual([]);
});

test('refused credentials and an unknown CA are each named', async ({ s }) => {
  await through(s, { ...s.a.info.access, user: { token: 'wrong-token' } });
  await s.until('InvalidKubeconfig', { message: "refuses the kubeconfig's credentials" });
  await s.kubeconfig({ ...s.a.info.controllerAccess, ca: s.b.info.access.ca });
  await s.until('ClusterUnreachable', { message: 'certificate' });
  expect(await s.visibleText()).not.toContain('wrong-token');
});

test.for(['Reconcile', 'ApplyOnce'])(
  '%s: a cut after the first of three objects is not Applied, and resumes unaided',
  async (strategy, { s, proxies }) => {
    const proxy = await proxies.http(s.a);
    proxy.intercept = ({ method, url }) => method === 'PATCH' && url.includes('/configmaps/') && (proxy.cut(), true);
    const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: s.name('first') } };
    await through(s, proxy.access, [namespace, configMap('second'), daemonSet('third')], { strategy });
    const cut = await s.until('ClusterUnreachable');
    expect(condition(cut, 'Applied').status).toBe('False');
    expect(cut.status.appliedRevision).toBeUndefined();
    expect(await s.a.get('Namespace', s.name('first'))).toBeDefined();
    expect((await s.inventory()).entries).toMatchObject([{ applied: false }]);
    proxy.intercept = undefined;
    await s.until('Applied', { message: 'Applied 3 objects' });
    expect(await s.live('DaemonSet', 'third')).toBeDefined();
  },
);

test('all sets on a cluster share one connection, also after a slow handshake', async ({ s, proxies }) => {
  const proxy = await proxies.tcp(s.a, 'late');
  await through(
    s,
    proxy.access,
    Array.from({ length: 150 }, (_, index) => configMap(`n${index}`)),
  );
  await s.source(version(1), 'other');
  await s.set({ resources: [s.ref('other')] }, 'other');
  await Promise.all([s.until('Applied'), s.until('Applied', { set: 'other' })]);
  expect(proxy.accepted).toBeGreaterThan(1);
  await expect.poll(() => proxy.open()).toBe(1);
});

test('an endpoint may speak only HTTP/1.1 and sit under a path', async ({ s, proxies }) => {
  await through(s, (await proxies.http(s.a, { http1: true, prefix: '/k8s/clusters/c-1' })).access);
  await s.until('Applied');
  expect(await s.data('addon')).toEqual({ version: '1' });
});

test('a 429 is retried after its Retry-After, and is no fault', async ({ s, proxies }) => {
  const proxy = await proxies.http(s.a);
  const times: number[] = [];
  proxy.intercept = ({ method }, response) =>
    method === 'PATCH' && times.push(performance.now()) === 1 && response.writeHead(429, { 'retry-after': '2' }).end();
  await through(s, proxy.access);
  await s.until('Applied');
  expect(times[1]! - times[0]!).toBeGreaterThan(1900);
  expect(await warnings(s)).toEqual([]);
});

test('nothing is written before the API server is ready', async ({ s, proxies }) => {
  const proxy = await proxies.http(s.a);
  proxy.intercept = ({ url }, response) => url === '/readyz' && response.writeHead(500).end();
  await through(s, proxy.access);
  await s.until('WaitingForCluster', { message: '/readyz does not pass' });
  proxy.intercept = ({ url }, response) => url.endsWith('/services/kubernetes') && response.writeHead(404).end();
  await s.until('WaitingForCluster', { message: 'the kubernetes Service does not exist' });
  expect(s.a.writes(s.id)).toEqual([]);
  proxy.intercept = undefined;
  await s.until('Applied');
});
