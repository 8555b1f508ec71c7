import { randomBytes } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { approval } from '../../support/approvals.js';
import { ADOPT, appliedByCore, coreCrds } from '../../support/core.js';
import { test } from '../../support/fixtures.js';
import { asAccount, CHART, freshCluster, HOME, runPod, unusedRights } from '../../support/own-chart.js';
import { HELM } from '../../support/programs.js';
import { notifier } from '../../support/receiver.js';
import { configMap, manifests, Scenario } from '../../support/scenario.js';

const PROVIDERS = 'infrastructure.cluster.x-k8s.io';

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

      await notifier(s, {});
      await expect.poll(async () => (await s.get('AddonNotifier', 'chat')).status).toBeDefined();
      // Each set that leaves a cluster is added to its history.
      for (const set of ['first', 'second']) {
        await s.source([configMap(set)], set);
        await s.set({ resources: [s.ref(set)] }, set);
        await s.until('Applied', { set });
        await s.remove(set);
      }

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
      expect(await set()).toMatchObject({
        metadata: { uid },
        spec: { provides: ['cni'], resources: [{ version: '0.28.9' }] },
      });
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
