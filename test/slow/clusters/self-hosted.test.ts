import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { Authority } from '../../../src/sandbox/access.js';
import { startController } from '../../support/controller.js';
import { test } from '../../support/fixtures.js';
import { configMap, Scenario, uniqueName } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';

/**
 * A scenario whose controller is set up as a Pod of the management cluster would be. `inside` is the in-cluster
 * address: a proxy, so that a test can tell which way a request went.
 */
async function inPod(
  { shared, sandbox, proxies, onTestFinished },
  { flags = () => [], env = {}, kubeconfig = true }: any = {},
) {
  const { management } = shared;
  const s: any = await new Scenario(management, uniqueName(), management).prepare();
  await management.createNamespace(s.namespace);
  const folder = mkdtempSync(join(sandbox.folder, 'account-'));
  writeFileSync(join(folder, 'ca.crt'), management.info.access.ca);
  writeFileSync(join(folder, 'token'), await adminToken(s));
  s.inside = await proxies.tcp(management);
  s.controller = await startController(kubeconfig ? management.info.controllerAccess : undefined, {
    flags: [`--namespace=${s.namespace}`, `--service-account-dir=${folder}`, ...flags(s)],
    env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: new URL(s.inside.access.url).port, ...env },
  });
  onTestFinished(() => s.controller.stop('SIGKILL'));
  s.user = await new Authority(management.info.authority).clientCertificate(s.id);
  await s.source([configMap('addon')]);
  await s.set();
  return s;
}

async function adminToken(s) {
  const subjects = [{ kind: 'ServiceAccount', name: 'controller', namespace: s.namespace }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' };
  await s.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'controller' } },
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name: s.id },
      subjects,
      roleRef,
    },
  ]);
  const path = `${await s.management.path('ServiceAccount', 'controller', s.namespace)}/token`;
  return (await s.management.client.request('POST', path, { body: { spec: {} } })).status.token;
}

function nodeOf(s, cluster) {
  const annotations = {
    'cluster.x-k8s.io/cluster-name': s.name(cluster),
    'cluster.x-k8s.io/cluster-namespace': s.namespace,
  };
  return s.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: s.id, annotations } });
}

const named = (s) => [`--self-hosted-cluster=${s.namespace}/${s.name('a')}`];

test("by its Nodes: an endpoint that never answers is bypassed, with the Cluster's own credentials", async ({
  shared,
  sandbox,
  proxies,
  onTestFinished,
}) => {
  const s = await inPod({ shared, sandbox, proxies, onTestFinished }, { kubeconfig: false });
  await nodeOf(s, 'a');
  const hairpin = await proxies.tcp(s.management, 'silent');
  await s.cluster('a', { access: { ...hairpin.access, user: s.user } });
  await s.until('Applied');
  expect(s.management.writes(`${s.id}/configmaps/addon`)).toMatchObject([{ user: s.id }]);
  expect(s.management.writes(`addonbindings/${s.id}`)[0].user).toBe(`system:serviceaccount:${s.namespace}:controller`);
});

test('by the flag, whatever its CA', async ({ shared, sandbox, proxies, onTestFinished }) => {
  const s = await inPod({ shared, sandbox, proxies, onTestFinished }, { flags: named });
  const hairpin = await proxies.tcp(s.management, 'silent');
  await s.cluster('a', { access: { url: hairpin.access.url, ca: shared.b.info.access.ca, user: s.user } });
  await s.until('Applied');
  expect(hairpin.accepted).toBe(0);
  expect(await s.live('ConfigMap', 'addon')).toBeDefined();
});

test("by the controller's own Pod behind its endpoint", async ({ shared, sandbox, proxies, onTestFinished }) => {
  const namespace = uniqueName();
  await shared.management.createNamespace(namespace);
  const [, pod] = await shared.management.apply(
    [
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'default' } },
      {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'outfitter' },
        spec: { containers: [{ name: 'manager', image: 'outfitter' }] },
      },
    ],
    namespace,
  );
  const env = { POD_NAMESPACE: namespace, POD_NAME: 'outfitter', POD_UID: pod.metadata.uid };
  const s = await inPod({ shared, sandbox, proxies, onTestFinished }, { env });
  const outside = await proxies.tcp(s.management);
  await s.cluster('a', { access: outside.access });
  await s.until('Applied');
  await expect.poll(() => [outside.open(), s.inside.open()]).toEqual([0, 1]);
});

test("a Cluster that shares the management cluster's CA is not taken for it", async ({
  shared,
  sandbox,
  proxies,
  onTestFinished,
}) => {
  const s = await inPod({ shared, sandbox, proxies, onTestFinished });
  await nodeOf(s, 'the-real-one');
  const sibling = await startAudited(sandbox, 'sibling', { authority: new Authority(s.management.info.authority) });
  await sibling.createNamespace(s.id);
  const route = await proxies.tcp(sibling, 'reset');
  await s.cluster('a', { access: route.access });
  await s.until('ClusterUnreachable');
  route.mode = 'pass';
  await s.until('Applied');
  expect(await s.live('ConfigMap', 'addon', sibling)).toBeDefined();
  expect(await s.live('ConfigMap', 'addon', s.management)).toBeUndefined();
  sibling.close();
});

test('nor is a named Cluster whose credentials the management cluster does not know', async ({
  shared,
  sandbox,
  proxies,
  onTestFinished,
}) => {
  const s = await inPod({ shared, sandbox, proxies, onTestFinished }, { flags: named });
  await shared.b.createNamespace(s.id);
  await s.cluster('a', { access: shared.b.info.controllerAccess });
  await s.until('Applied');
  expect(await s.live('ConfigMap', 'addon', shared.b)).toBeDefined();
  expect(await s.live('ConfigMap', 'addon', s.management)).toBeUndefined();
});
