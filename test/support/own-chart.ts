// Outfitter's own chart on an API server with no kubelet.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { startController } from './controller.js';
import { ROOT } from './paths.js';
import { HELM } from './programs.js';
import { mustRun, run } from './run.js';
import { clusterCrd, startAudited } from './servers.js';

export const CHART = join(ROOT, 'charts/outfitter');
export const HOME = 'outfitter-system';

/** Writes install.yaml and the provider's files into the folder, as a release does. */
export function writeProviderFiles(folder) {
  const args = ['--import=tsx', 'scripts/write-provider-files.ts', folder, 'example.com/outfitter'];
  return mustRun(process.execPath, args, { cwd: ROOT, env: { HOME: folder, PATH: dirname(HELM[4]!) } });
}

/** A management cluster that enforces the restricted Pod Security profile, and has nothing of Outfitter yet. */
export async function freshCluster(sandbox, name, major, crds = [clusterCrd()]) {
  const server: any = await startAudited(sandbox, name);
  onTestFinished(() => server.process.stop());
  const labels = {
    'pod-security.kubernetes.io/enforce': 'restricted',
    'pod-security.kubernetes.io/warn': 'restricted',
  };
  await server.apply([...crds, { apiVersion: 'v1', kind: 'Namespace', metadata: { name: HOME, labels } }]);
  const env = { HOME: mkdtempSync(join(sandbox.folder, 'helm-')), KUBECONFIG: server.info.kubeconfigFile };
  server.helm = async (...args) => {
    const { code, stderr } = await run(HELM[major], [...args, `--namespace=${HOME}`], { env });
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  };
  return server;
}

export async function tokenOf(server, account) {
  const tokens = `${await server.path('ServiceAccount', account, HOME)}/token`;
  return (await server.client.request('POST', tokens, { body: { spec: {} } })).status.token;
}

async function mountAccount(server, sandbox, account) {
  const folder = mkdtempSync(join(sandbox.folder, 'account-'));
  writeFileSync(join(folder, 'token'), await tokenOf(server, account));
  writeFileSync(join(folder, 'ca.crt'), server.info.access.ca);
  return folder;
}

/** Runs the controller as a kubelet would: the Deployment's arguments and environment, and its ServiceAccount's token. */
export async function runPod(server, sandbox) {
  const { metadata, spec } = (await server.get('Deployment', 'outfitter', HOME)).spec.template;
  const [pod] = await server.apply(
    { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: `pod-${Date.now()}` }, spec },
    HOME,
  );
  const folder = await mountAccount(server, sandbox, spec.serviceAccountName);
  const [{ args, env }] = spec.containers;
  const own = Object.fromEntries(
    env.map(({ name, valueFrom }) => [name, pod.metadata[valueFrom.fieldRef.fieldPath.split('.')[1]]]),
  );
  const expanded = args.map((arg) => arg.replace(/\$\((\w+)\)/g, (text, name) => own[name] ?? text));
  const controller = await startController(undefined, {
    flags: [...expanded.slice(1), `--service-account-dir=${folder}`],
    env: { ...own, KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: `${server.process.port}` },
  });
  onTestFinished(() => controller.stop('SIGKILL'));
  return controller;
}

export const asAccount = (server) => server.requests().filter(({ user }) => user.startsWith('system:serviceaccount:'));

const USER_ROLES = /-(viewer|tenant|approver)$/;

export async function unusedRights(server, named = /./) {
  const selector = 'app.kubernetes.io/name=outfitter';
  const roles = (
    await Promise.all(['ClusterRole', 'Role'].map((kind) => server.list(kind, undefined, selector)))
  ).flat();
  const granted = roles
    .flatMap(({ metadata, rules }) => (named.test(metadata.name) && !USER_ROLES.test(metadata.name) ? rules : []))
    .flatMap(({ apiGroups, resources, verbs }) =>
      apiGroups.flatMap((group) => resources.flatMap((one) => verbs.map((verb) => `${verb} ${group}/${one}`))),
    );
  const used = asAccount(server).flatMap(({ verb, apiGroup = '', resource, subresource, code }) =>
    // An apply that creates needs both verbs.
    (code === 201 ? [verb, 'create'] : [verb]).flatMap((one) => [
      `${one} ${apiGroup}/${resource}${subresource ? `/${subresource}` : ''}`,
      `${one} ${apiGroup}/*`,
    ]),
  );
  return granted.filter((right) => !used.includes(right));
}
