// A company's root signs each cluster's CA, and Cluster API writes that CA alone into the kubeconfig.
import { X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { Authority, formatKubeconfig } from '../../../src/sandbox/access.js';
import { command, folderOf } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { test as base } from '../../support/fixtures.js';
import { kubectlPath } from '../../support/paths.js';
import { run } from '../../support/run.js';
import { configMap } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';

const test = base.extend<any>({
  company: [
    async ({ sandbox }, use) => {
      const root = await Authority.create('company');
      const authority = await Authority.create('cluster', root);
      expect(new X509Certificate(authority.pair.cert).issuer).toBe('CN=company');
      const server = await makeManagement(await startAudited(sandbox, 'intermediate', { authority }));
      const unrelated = await Promise.all([Authority.create('sibling', root), Authority.create('cluster')]);
      await use({ server, unrelated: unrelated.map(({ pair }) => pair.cert) });
      server.close();
    },
    { scope: 'file' },
  ],
});

async function kubectlConnects(kubeconfig: string): Promise<boolean> {
  const args = ['--kubeconfig', kubeconfig, '--cache-dir', folderOf(), 'get', '--raw', '/version'];
  return (await run(await kubectlPath(), args)).code === 0;
}

const fileOf = (access): string => join(folderOf({ config: formatKubeconfig(access) }), 'config');

test('a workload cluster is reached with the CAs that kubectl accepts', async ({ company, own, proxies }) => {
  const { server, unrelated } = company;
  const s = await own({ servers: { a: server } });
  expect(await kubectlConnects(fileOf(server.info.access))).toBe(true);
  await s.installed([configMap('addon')]);
  for (const ca of unrelated) {
    const access = { ...server.info.controllerAccess, ca };
    expect(await kubectlConnects(fileOf(access))).toBe(false);
    await s.kubeconfig(access);
    await s.until('ClusterUnreachable', { message: 'certificate' });
    const standIn = await proxies.http(server, { http1: true });
    await s.kubeconfig(standIn.access);
    await s.until('Applied');
  }
});

test.for(['inline', 'in a file'])('so is the management cluster, with its CA %s', async (where, { company }) => {
  const { access } = company.server.info;
  for (const ca of [access.ca, ...company.unrelated]) {
    const inline = formatKubeconfig({ ...access, ca });
    const config =
      where === 'inline' ? inline : inline.replace(/certificate-authority-data: .*/, 'certificate-authority: ca.crt');
    const kubeconfig = join(folderOf({ config, 'ca.crt': ca }), 'config');
    const { stderr } = await command(['status'], { kubeconfig });
    expect(await kubectlConnects(kubeconfig)).toBe(ca === access.ca);
    expect(stderr).toEqual(ca === access.ca ? '' : expect.stringContaining('certificate'));
  }
});

test("and by a Pod's service account", async ({ company: { server } }) => {
  const subjects = [{ kind: 'ServiceAccount', name: 'controller', namespace: 'default' }];
  const roleRef = { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' };
  const metadata = { name: 'controller' };
  await server.apply(
    [
      { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding', metadata, subjects, roleRef },
    ],
    'default',
  );
  const path = `${await server.path('ServiceAccount', 'controller', 'default')}/token`;
  const { token } = (await server.client.request('POST', path, { body: { spec: {} } })).status;
  const controller = await startController(undefined, {
    flags: [`--service-account-dir=${folderOf({ token, 'ca.crt': server.info.access.ca })}`],
    env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: `${server.process.port}` },
  });
  onTestFinished(() => void controller.stop('SIGKILL'));
  expect((await controller.probe('/readyz')).status).toBe(200);
});
