import { randomBytes } from 'node:crypto';
import { cpSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished } from 'vitest';
import { standInCrd } from '../../src/sandbox/seed.js';
import { approval } from '../support/approvals.js';
import { startController } from '../support/controller.js';
import { ADOPT, appliedByCore, coreCrds } from '../support/core.js';
import { test } from '../support/fixtures.js';
import { ROOT } from '../support/paths.js';
import { HELM } from '../support/programs.js';
import { run } from '../support/run.js';
import { configMap, manifests, Scenario } from '../support/scenario.js';
import { clusterCrd, startAudited } from '../support/servers.js';

const CHART = join(ROOT, 'charts/outfitter');
const HOME = 'outfitter-system';
const PROVIDERS = 'infrastructure.cluster.x-k8s.io';

/** A management cluster that enforces the restricted Pod Security profile, and has nothing of Outfitter yet. */
async function freshCluster(sandbox, name, major) {
  const server: any = await startAudited(sandbox, name);
  onTestFinished(() => server.process.stop());
  const labels = {
    'pod-security.kubernetes.io/enforce': 'restricted',
    'pod-security.kubernetes.io/warn': 'restricted',
  };
  await server.apply([clusterCrd(), { apiVersion: 'v1', kind: 'Namespace', metadata: { name: HOME, labels } }]);
  const env = { HOME: mkdtempSync(join(sandbox.folder, 'helm-')), KUBECONFIG: server.info.kubeconfigFile };
  server.helm = async (...args) => {
    const { code, stderr } = await run(HELM[major], [...args, `--namespace=${HOME}`], { env });
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  };
  return server;
}

/** Runs the controller as a kubelet would: the Deployment's arguments and environment, and its ServiceAccount's token. */
async function runPod(server, sandbox) {
  const { metadata, spec } = (await server.get('Deployment', 'outfitter', HOME)).spec.template;
  const [pod] = await server.apply(
    { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name: `pod-${Date.now()}` }, spec },
    HOME,
  );
  const tokens = `${await server.path('ServiceAccount', spec.serviceAccountName, HOME)}/token`;
  const folder = mkdtempSync(join(sandbox.folder, 'account-'));
  writeFileSync(
    join(folder, 'token'),
    (await server.client.request('POST', tokens, { body: { spec: {} } })).status.token,
  );
  writeFileSync(join(folder, 'ca.crt'), server.info.access.ca);
  const [{ args, env }] = spec.containers;
  const own = Object.fromEntries(
    env.map(({ name, valueFrom }) => [name, pod.metadata[valueFrom.fieldRef.fieldPath.split('.')[1]]]),
  );
  const controller = await startController(undefined, {
    flags: [...args.slice(1), `--service-account-dir=${folder}`],
    env: { ...own, KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: `${server.process.port}` },
  });
  onTestFinished(() => controller.stop('SIGKILL'));
  return controller;
}

const asAccount = (server) => server.requests().filter(({ user }) => user.startsWith('system:serviceaccount:'));

async function unusedRights(server) {
  const selector = 'app.kubernetes.io/name=outfitter';
  const roles = (
    await Promise.all(['ClusterRole', 'Role'].map((kind) => server.list(kind, undefined, selector)))
  ).flat();
  const granted = roles
    .flatMap(({ rules }) => rules)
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

describe.skipIf(!HELM[3] && !HELM[4])('the chart', () => {
  test.for([3, 4].filter((major) => HELM[major]))(
    'is installed, upgraded and uninstalled by Helm %i, and its rights are just those that the controller uses',
    { timeout: 300_000 },
    async (major, { sandbox, shared, remotes, proxies }) => {
      const server = await freshCluster(sandbox, `helm-${major}`, major);
      const contract = { 'cluster.x-k8s.io/v1beta2': 'v1' };
      const planes = 'controlplane.cluster.x-k8s.io';
      await server.apply([
        ...coreCrds(),
        standInCrd(PROVIDERS, 'Site', ['v1'], contract),
        standInCrd(planes, 'Plane', ['v1'], contract),
      ]);
      await server.helm('install', 'outfitter', CHART, '--set=addons.flannel.enabled=true');
      const controller = await runPod(server, sandbox);

      // The main job, on the management cluster itself, whose own endpoint never answers.
      const self = await new Scenario(server, 'default', server).prepare();
      const nodeOf = {
        'cluster.x-k8s.io/cluster-name': self.name('a'),
        'cluster.x-k8s.io/cluster-namespace': 'default',
      };
      await server.apply({ apiVersion: 'v1', kind: 'Node', metadata: { name: 'node', annotations: nodeOf } });
      const spec = { clusterNetwork: { pods: { cidrBlocks: ['10.7.0.0/16'] } } };
      await self.cluster('a', { access: (await proxies.tcp(server, 'silent')).access, spec });
      await server.kubectl(['label', 'cluster', self.name('a'), 'outfitter.cluster.x-k8s.io/cni=flannel']);
      const flannel = () => server.get('DaemonSet', 'kube-flannel-ds', 'kube-flannel');
      await expect.poll(flannel).toBeDefined();

      // A catalog whose add-on reads the providers' objects, and a commit that needs fewer Secrets than the one before.
      const s = await new Scenario(server, 'default', shared.a, shared.b).prepare();
      const template = manifests(configMap('agent', { from: '{{infrastructure.kind}} {{controlPlane.kind}}' }));
      await remotes.push({
        'agent/addon.yaml': 'name: agent\ndescription: An agent\nversions: [{version: 1.0.0}]',
        'agent/templates/a.yaml.hbs': template,
        'agent/noise.txt': randomBytes(1_000_000),
      });
      await s.catalog(remotes);
      const core = await appliedByCore(s, [configMap('by-core')], { strategy: 'Reconcile' });
      const refs = {
        infrastructureRef: { apiGroup: PROVIDERS, kind: 'Site', name: 'one' },
        controlPlaneRef: { apiGroup: planes, kind: 'Plane', name: 'one' },
      };
      await s.apply(
        Object.values(refs).map(({ apiGroup, kind, name }) => ({
          apiVersion: `${apiGroup}/v1`,
          kind,
          metadata: { name },
        })),
      );
      await s.cluster('a', { spec: refs });
      await s.set({ resources: [{ kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' }] }, 'agent');
      await expect.poll(() => s.data('agent')).toEqual({ from: 'Site Plane' });
      const commit = await remotes.push({ 'agent/noise.txt': null });
      await expect
        .poll(async () => (await server.get('AddonCatalog', 'platform', 'default')).status.commit)
        .toBe(commit);

      // An adoption, from the annotation to the deletion.
      await core.annotate({ [ADOPT]: 'true' });
      await s.cluster('b', { spec: refs });
      await expect.poll(() => core.flags('b')).toMatchObject([{ applied: true }]);
      await s.source(core.placed([configMap('by-core', { edited: 'yes' })]));
      await expect.poll(() => core.flags()).not.toEqual(core.resources);
      await core.delete();
      await expect.poll(core.get).toBeUndefined();

      await approval(s, '0123456789', 'agent');
      await expect.poll(async () => (await s.get('AddonApproval', '0123456789')).status).toBeDefined();

      // An upgrade changes a CRD and the set's values, and leaves the CNI's version alone.
      const next = join(remotes.folder, 'next');
      cpSync(CHART, next, { recursive: true });
      const crdFile = join(next, 'files/crds/outfitter.cluster.x-k8s.io_addonbindings.yaml');
      writeFileSync(crdFile, readFileSync(crdFile, 'utf8').replace('- ab\n', '- ab\n      - newer\n'));
      const set = () => server.get('ClusterResourceSet', 'flannel', HOME);
      const { uid } = (await set()).metadata;
      await server.helm(
        'upgrade',
        'outfitter',
        next,
        '--reuse-values',
        '--set=addons.flannel.spec.values.backend=host-gw',
      );
      const crd = () => server.get('CustomResourceDefinition', 'addonbindings.outfitter.cluster.x-k8s.io');
      expect((await crd()).spec.names.shortNames).toEqual(['ab', 'newer']);
      expect(await set()).toMatchObject({ metadata: { uid }, spec: { resources: [{ version: '0.28.9' }] } });
      await expect.poll(async () => JSON.stringify(await flannel())).toContain('backend=host-gw');
      await server.kubectl(['label', 'cluster', self.name('a'), 'outfitter.cluster.x-k8s.io/cni-']);
      await expect
        .poll(() => server.list('AddonBinding', 'default', `cluster.x-k8s.io/cluster-name=${self.name('a')}`))
        .toEqual([]);

      // A watch shows in the audit log when it ends.
      expect([await controller.stop(), controller.errors()]).toEqual([0, []]);
      expect(asAccount(server).filter(({ code }) => code === 403)).toEqual([]);
      await expect.poll(() => unusedRights(server)).toEqual([]);

      await server.helm('uninstall', 'outfitter');
      expect(await server.get('Deployment', 'outfitter', HOME)).toBeUndefined();
      expect((await Promise.all([crd(), set(), flannel()])).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([
        undefined,
        undefined,
        undefined,
      ]);
      await server.helm('install', 'outfitter', CHART, '--set=addons.flannel.enabled=true');
      expect((await set()).metadata.uid).toBe(uid);
    },
  );
});

test.skipIf(!HELM[4])(
  "the chart for one namespace needs no right in another, nor core's CRDs",
  async ({ sandbox, shared }) => {
    const server = await freshCluster(sandbox, 'one-namespace', 4);
    await server.createNamespace('team');
    await server.helm(
      'install',
      'outfitter',
      CHART,
      '--set=watchNamespace=team',
      '--set=metrics.dashboard.enabled=true,addons.kindnet.enabled=true',
      '--set=addons.flannel.enabled=true,addons.flannel.spec.prun=true',
    );
    const controller = await runPod(server, sandbox);
    const s = await new Scenario(server, 'team', shared.a).prepare();
    await s.installed([configMap('addon')], { deletionPolicy: 'Delete' });
    await s.remove();
    await expect
      .poll(() => server.list('Event', 'team'))
      .toContainEqual(
        expect.objectContaining({ reason: 'InvalidSet', message: expect.stringMatching(/flannel.*prun/) }),
      );
    expect(await server.list('ClusterResourceSet', 'team')).toMatchObject([{ metadata: { name: 'kindnet' } }]);
    expect([await controller.stop(), asAccount(server).filter(({ code }) => code === 403)]).toEqual([0, []]);
    const { stdout } = await server.kubectl([
      'auth',
      'can-i',
      'get',
      'secrets',
      '-n',
      'default',
      `--as=system:serviceaccount:${HOME}:outfitter`,
    ]);
    expect(stdout).toBe('no\n');
  },
);
