import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import semver from 'semver';
import { describe, expect } from 'vitest';
import { parseObjects, standInCrd } from '../../../src/sandbox/seed.js';
import { CATALOG, controlledBy, lowestOf, NEEDED, NETWORKS, renderAddon, withoutCharts } from '../../support/addons.js';
import { test as base } from '../../support/fixtures.js';
import { serveCharts } from '../../support/makers.js';
import { CORPUS } from '../../support/paths.js';
import { HELM } from '../../support/programs.js';
import { releasedCatalog, RELEASES, whyNoRelease } from '../../support/released.js';
import { base64, condition } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, livingServer, nodeOf } from '../../support/workloads.js';

const test = base.extend<any>({
  server: [async ({ sandbox }, use) => use(await startAudited(sandbox, 'addons')), { scope: 'file' }],
  living: livingServer(3),
});

const names = (isChart) =>
  [...CATALOG].filter(([, [first]]) => (first!.chart !== undefined) === isChart).map(([name]) => name);
const pods = (cidrBlocks) => ({ clusterNetwork: { pods: { cidrBlocks } } });
const APPLIED = { type: 'Applied' };

/** Waits until the binding has applied the set as it is now. */
const applied = (s) =>
  expect
    .poll(
      async () => [
        condition(await s.get('ClusterResourceSet', 'set'), 'ResourcesApplied'),
        (await s.get('ClusterResourceSet', 'set')).metadata.generation,
      ],
      { timeout: 90_000 },
    )
    .toSatisfy(
      ([found, generation]) =>
        found?.status === 'True' && found.reason === 'Applied' && found.observedGeneration === generation,
    );

test.for(names(false))(
  '%s passes strict validation at every version, for IPv4 and dual-stack',
  async (name, { s, server }) => {
    s.sharesRoles = true;
    const group = `${s.id}.example.com`;
    const runs = (version) =>
      s.apply({ apiVersion: `${group}/v1`, kind: 'Plane', metadata: { name: s.id }, status: { version } });
    await s.apply(standInCrd(group, 'Plane', ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }));
    const controlPlaneRef = { apiGroup: group, kind: 'Plane', name: s.id };
    const seen: string[] = [];
    for (const [network, cidrBlocks] of Object.entries(NETWORKS)) {
      await s.cluster('a', { access: server.info.controllerAccess, spec: { controlPlaneRef, ...pods(cidrBlocks) } });
      for (const { version, kubernetes } of CATALOG.get(name)!) {
        await runs(lowestOf(kubernetes));
        await s.set({ resources: [{ kind: 'Addon', name, version }], values: { ...NEEDED, network } });
        await applied(s);
        seen.push((await s.until('Applied', APPLIED)).status.resources[0].version);
      }
    }
    const versions = CATALOG.get(name)!.map(({ version }) => version);
    expect(seen).toEqual([...versions, ...versions]);
    await s.remove();
  },
);

/** More clusters on which the second release worked. */
const SINCE_THE_SECOND = [
  { spec: controlledBy('RKE2ControlPlane') },
  {
    spec: controlledBy('K0sControlPlane'),
    controlPlane: { spec: { k0sConfigSpec: { args: ['--enable-worker', '--kubelet-root-dir=/var/lib/kubelet'] } } },
  },
  { spec: controlledBy('KamajiControlPlane'), values: { controlPlaneLabel: '', runOnControlPlane: true } },
  { values: { server: null, port: 8443 }, infrastructure: { spec: { server: 'VC_1.example.com', thumbprint: 'AB' } } },
  { values: { defaultStorageClass: false, runOnControlPlane: true, insecure: true, thumbprint: 'CD' } },
];

test.for(RELEASES)('a version of %s renders what it did, on a cluster where that worked', async (commit, { skip }) => {
  skip(whyNoRelease(commit) !== undefined, whyNoRelease(commit));
  const catalog = await releasedCatalog(commit);
  const cases = [{}, { spec: controlledBy('KubeadmControlPlane') }, { values: { cacert: 'a\nb\n' } }];
  if (commit !== RELEASES[0]) cases.push(...(SINCE_THE_SECOND as any));
  expect(catalog.size).toBeGreaterThan(0);
  for (const [name, versions] of catalog) {
    const more = name === 'cloud-provider-aws' ? [] : [{ cidrBlocks: NETWORKS['dual-stack'] }];
    for (const options of versions.flatMap(({ version }) => [...cases, ...more].map((one) => ({ ...one, version })))) {
      const [now, then] = [CATALOG, catalog].map((from) => ({
        objects: renderAddon(name, { ...options, catalog: withoutCharts(from) }).objects,
        chartValues: renderAddon(name, { ...options, catalog: from }).chartValues,
      }));
      expect(then!.objects).toBeDefined();
      expect(now, `${name} ${JSON.stringify(options)}`).toEqual(then);
    }
  }
});

test.skipIf(!CONTROLLER_MANAGER)(
  "the cloud controller gets a Pod on RKE2's control plane node, and says so where it gets none",
  async ({ s, living: { server } }) => {
    const labels = { 'node-role.kubernetes.io/control-plane': 'true' };
    await server.patch('Node', 'node-1', undefined, { metadata: { labels } });
    const group = `${s.id}.example.com`;
    const runWith = async (kind) => {
      await s.apply([
        standInCrd(group, kind, ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }),
        { apiVersion: `${group}/v1`, kind, metadata: { name: s.id }, status: { version: 'v1.34.3' } },
      ]);
      const controlPlaneRef = { apiGroup: group, kind, name: s.id };
      await s.cluster('a', { access: server.info.controllerAccess, spec: { controlPlaneRef } });
    };
    await runWith('OtherControlPlane');
    await s.set({ resources: [{ kind: 'Addon', name: 'cloud-provider-aws', version: '1.x' }] });
    await s.until('Progressing', { message: 'aws-cloud-controller-manager: it wants no pods' });
    await runWith('RKE2ControlPlane');
    await expect.poll(async () => (await server.list('Pod', 'kube-system')).map(nodeOf)).toEqual(['node-1']);
    await expect
      .poll(async () => condition((await s.bindings())[0], 'Healthy'))
      .toMatchObject({ status: 'True', message: '' });
  },
);

describe.skipIf(!CORPUS || !HELM[4])("from its maker's chart", () => {
  const OTHER_VALUES = {
    hubble: true,
    kubeProxyReplacement: true,
    flowLogs: true,
    kubeletInsecureTLS: true,
    frr: true,
    windows: true,
    cacert: 'a CA',
    replicas: 3,
  };

  test.for(names(true))(
    '%s is installed, changed, and left alone at a restart',
    { timeout: 300_000 },
    async (name, { own, sandbox, remotes, skip }) => {
      const fitting = CATALOG.get(name)!.filter(({ kubernetes = '*' }) => semver.satisfies('1.34.0', kubernetes));
      const flags = await serveCharts(remotes, fitting, skip);
      const server = await startAudited(sandbox, name);
      const s = await own({ servers: { a: server }, flags });
      const spec = { controlPlaneEndpoint: { host: 'api.example.com', port: 6443 } };
      const set = (values) =>
        s.set({
          resources: [{ kind: 'Addon', name, version: '*' }],
          values: { ...NEEDED, addresses: ['192.0.2.0/28'], ...values },
          prune: true,
        });
      await s.cluster('a', { spec: { ...spec, ...pods(NETWORKS.IPv4) } });
      await set({});
      if (name === 'calico') {
        // Its operator, which does not run here, would create these.
        await s.until('Progressing', { message: 'does not serve Installation' });
        await server.apply(
          parseObjects(readFileSync(join(CORPUS!, 'corpus/manifests/tigera-operator-crds.yaml'), 'utf8')),
        );
      }
      await applied(s);
      await s.cluster('a', { spec: { ...spec, ...pods(NETWORKS['dual-stack']) } });
      await set(OTHER_VALUES);
      await applied(s);
      await s.barrier();
      let writes;
      await s.restart('SIGTERM', async () => (writes = server.writes(s.name('set'))));
      await s.patch('ClusterResourceSet', 'set', { spec: { healthTimeout: '1h' } });
      await applied(s);
      expect(
        server
          .writes(s.name('set'))
          .slice(writes.length)
          .map((write) => write.name),
      ).toEqual([s.inventoryName()]);
      expect(writes.length).toBeGreaterThan(8);
      await server.process.stop();
    },
  );

  test.skipIf(!CONTROLLER_MANAGER)(
    'cert-manager keeps its injected CA through an upgrade, and its CRDs at an uninstall',
    { timeout: 180_000 },
    async ({ own, remotes, living: { server }, skip }) => {
      const s = await own({
        servers: { a: server },
        flags: await serveCharts(remotes, CATALOG.get('cert-manager'), skip),
      });
      const webhook = ['admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration', 'cert-manager-webhook'];
      const install = async (version) => {
        await s.set({
          resources: [{ kind: 'Addon', name: 'cert-manager', version }],
          prune: true,
          deletionPolicy: 'Delete',
        });
        await applied(s);
        expect((await s.until('Applied')).status.resources[0].version).toBe(version);
      };
      await s.cluster();
      await install('1.20.3');
      // Its CA injector, which does not run here, would write this.
      const { webhooks } = await server.get(...webhook);
      webhooks[0].clientConfig.caBundle = base64('a CA');
      await server.patch(...webhook, undefined, { webhooks });
      await install('1.21.1');
      expect((await server.get(...webhook)).webhooks[0].clientConfig.caBundle).toBe(base64('a CA'));
      await s.remove();
      expect(await server.get(...webhook)).toBeUndefined();
      expect(await server.get('CustomResourceDefinition', 'certificates.cert-manager.io')).toBeDefined();
    },
  );
});
