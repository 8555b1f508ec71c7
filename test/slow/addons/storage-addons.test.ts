// The CSI drivers, on an API server whose workload controllers are real. No container runs.
import { describe, expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { CATALOG, DRIVERS, lowestOf, NEEDED, snippetsOf } from '../../support/addons.js';
import { test as base } from '../../support/fixtures.js';
import { serveCharts } from '../../support/makers.js';
import { fileIn, workloadsOf } from '../../support/manifests.js';
import { HELM } from '../../support/programs.js';
import { condition, eventually } from '../../support/scenario.js';
import { CONTROLLER_MANAGER, livingServer } from '../../support/workloads.js';

const [DRIVER, CLASS] = ['storage.k8s.io/v1 CSIDriver', 'storage.k8s.io/v1 StorageClass'];

const test = base.extend<any>({
  living: livingServer(1),
  /** Starts a controller that finds the add-on's charts on loopback, for a cluster whose version `runs` sets. */
  start: async ({ own, remotes, living: { server }, skip }, use) => {
    await server.patch('Node', 'node-0', undefined, { metadata: { labels: { 'kubernetes.io/os': 'linux' } } });
    await use(async (name) => {
      const s = await own({ servers: { a: server }, flags: await serveCharts(remotes, CATALOG.get(name), skip) });
      const group = `${s.id}.example.com`;
      const runs = (version) =>
        s.apply({ apiVersion: `${group}/v1`, kind: 'Plane', metadata: { name: s.id }, status: { version } });
      await s.apply(standInCrd(group, 'Plane', ['v1'], { 'cluster.x-k8s.io/v1beta2': 'v1' }));
      await runs('1.34.0');
      await s.cluster('a', { spec: { controlPlaneRef: { apiGroup: group, kind: 'Plane', name: s.id } } });
      const set = (values = {}, spec = {}) =>
        s.set({
          resources: [{ kind: 'Addon', name, version: '*' }],
          values: { ...NEEDED, ...values },
          prune: true,
          deletionPolicy: 'Delete',
          ...spec,
        });
      return { s, server, set, runs };
    });
  },
});

describe.skipIf(!CONTROLLER_MANAGER || !HELM[4])('with the real controller manager', { timeout: 180_000 }, () => {
  test.for(Object.entries(DRIVERS))(
    '%s becomes Ready, gives a new claim its class, and recreates the class to change it',
    async ([name, driver], { start }) => {
      const { s, server, set } = await start(name);
      await set();
      expect(condition(await s.until('Applied'), 'Healthy')).toMatchObject({ status: 'True', message: '' });
      expect(await server.get(DRIVER, driver)).toBeDefined();

      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
      await server.apply({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name }, spec }, 'default');
      const { storageClassName } = (await server.get('PersistentVolumeClaim', name, 'default')).spec;
      expect(await server.list(CLASS)).toMatchObject([{ metadata: { name: storageClassName }, provisioner: driver }]);

      await set({ reclaimPolicy: 'Retain', storageClassParameters: { fsType: 'xfs' } });
      await expect
        .poll(() => server.get(CLASS, storageClassName))
        .toMatchObject({ reclaimPolicy: 'Retain', parameters: { fsType: 'xfs' } });
      await s.remove();
      expect([await server.list(CLASS), await server.list(DRIVER)]).toEqual([[], []]);
    },
  );

  test("Cinder follows a cluster's upgrades, and each version finds its configuration", async ({ start }) => {
    const { s, server, set, runs } = await start('openstack-cinder-csi');
    for (const { version, kubernetes } of CATALOG.get('openstack-cinder-csi')!) {
      await runs(lowestOf(kubernetes));
      await set({ cacert: 'a CA' });
      await eventually(async () => expect((await s.until('Applied')).status.resources[0].version).toBe(version));
      const lists = ['Secret', 'Deployment', 'DaemonSet'].map(async (kind) =>
        (await server.list(kind, 'kube-system')).map((object) => ({ ...object, kind })),
      );
      const objects = (await Promise.all(lists)).flat();
      expect(workloadsOf(objects)).toHaveLength(2);
      for (const workload of workloadsOf(objects)) {
        const plugin = workload.spec.template.spec.containers.find(({ name }) => name === 'cinder-csi-plugin');
        const read = (path) => fileIn(objects, workload, path, plugin);
        const config = read(plugin.env.find(({ name }) => name === 'CLOUD_CONFIG').value);
        const files = [...config.matchAll(/-file = (.*)/g)].map(([, path]) => read(path));
        expect([plugin.image.split(':')[1], ...files]).toEqual([`v${version}`, NEEDED['clouds.yaml'], 'a CA']);
      }
    }
    await s.remove();
  });

  test("the patch on Azure Disk's page stops an old controller first", async ({ start }) => {
    const { s, server, set } = await start('azuredisk-csi-driver');
    await set({}, snippetsOf('azuredisk-csi-driver')[0]);
    await s.until('Applied');
    expect((await server.get('Deployment', 'csi-azuredisk-controller', 'kube-system')).spec.strategy).toEqual({
      type: 'RollingUpdate',
      rollingUpdate: { maxSurge: 0, maxUnavailable: 1 },
    });
    await s.remove();
  });
});
