import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { formatKubeconfig } from '../../../src/sandbox/access.js';
import { kubeconfigSecret, parseObjects } from '../../../src/sandbox/seed.js';
import { command } from '../../support/command.js';
import { test as base } from '../../support/fixtures.js';
import { CORPUS } from '../../support/paths.js';
import { API, condition } from '../../support/scenario.js';
import { startAudited } from '../../support/servers.js';
import { coordinates, stored } from '../../support/stored-objects.js';

const MANIFESTS = join(CORPUS ?? '', 'corpus/manifests');
const FILES = CORPUS
  ? readdirSync(MANIFESTS).filter((file) => statSync(join(MANIFESTS, file)).size < 1024 * 1024)
  : ['(no corpus)'];

const VARIABLES = {
  CLUSTER_NAME: 'corpus',
  VSPHERE_SERVER: 'vcenter.example.com',
  CPI_IMAGE_K8S_VERSION: 'v1.34.0',
  KUBERNETES_VERSION: 'v1.34.3',
  CONTROL_PLANE_MACHINE_COUNT: '1',
  WORKER_MACHINE_COUNT: '1',
};

// The manifests bring webhooks and APIServices with no backend, so they get servers of their own.
const test = base.extend<any>({
  servers: [
    async ({ sandbox }, use) => {
      const servers = await Promise.all(['kubectl', 'outfitter'].map((name) => startAudited(sandbox, name)));
      // One manifest expects this namespace to exist.
      for (const server of servers) await server.createNamespace('monitoring');
      await use(servers);
      for (const server of servers) server.close();
    },
    { scope: 'file' },
  ],
});

/** Without a controller manager a Namespace's deletion never ends, so its finalizer is taken off by hand. */
async function remove(server, objects) {
  for (const object of objects.toReversed()) {
    const [type, name, namespace] = coordinates(object);
    const left = await server.delete(type, name, namespace);
    if (object.kind === 'Namespace')
      await server.client.request('PUT', `/api/v1/namespaces/${name}/finalize`, { body: { ...left, spec: {} } });
  }
  for (const object of objects.filter(({ kind }) => kind === 'CustomResourceDefinition')) {
    await expect.poll(() => server.get(...coordinates(object))).toBeUndefined();
  }
}

/** No Job ends here, and a Job gets its own TTL only once its outcome is stored. */
function asWhileRunning(object) {
  if (object.spec?.ttlSecondsAfterFinished === undefined) return object;
  return { ...object, spec: { ...object.spec, ttlSecondsAfterFinished: 7 * 24 * 3600 } };
}

/** A second try finds the kinds that the first one defined. */
async function kubectlApply(server, text) {
  await expect
    .poll(async () => (await server.kubectl(['apply', '--server-side', '-f', '-'], text)).code, { timeout: 60_000 })
    .toBe(0);
}

describe.skipIf(!CORPUS)('the corpus', () => {
  test.for(FILES)('%s is stored as kubectl apply --server-side stores it', async (file, { servers, s }) => {
    const [theirs, ours] = servers;
    const text = readFileSync(join(MANIFESTS, file), 'utf8');
    const objects = parseObjects(text);
    if (file === 'tigera-custom-resources.yaml') {
      const kinds = objects.map(({ kind }) => kind);
      const crds = parseObjects(readFileSync(join(MANIFESTS, 'tigera-operator-crds.yaml'), 'utf8'));
      for (const server of servers) await server.apply(crds.filter(({ spec }: any) => kinds.includes(spec.names.kind)));
    }
    await kubectlApply(theirs, text);
    const expected = (await Promise.all(objects.map((object) => stored(theirs, object)))).map(asWhileRunning);
    const listed = await theirs.kubectl(['get', '-f', '-', '-o', 'name'], text);
    expect(listed.stdout.trim().split('\n')).toHaveLength(objects.length);
    await remove(theirs, objects);

    await s.source(text);
    await s.cluster('a', { access: ours.info.controllerAccess });
    for (const strategy of ['Reconcile', 'ApplyOnce']) {
      const set = strategy.toLowerCase();
      await s.set({ strategy, targetNamespace: undefined }, set);
      await expect
        .poll(async () => condition((await s.bindings({ set }))[0], 'Applied'), { timeout: 60_000 })
        .toMatchObject({ status: 'True' });
      expect(await Promise.all(objects.map((object) => stored(ours, object)))).toEqual(expected);
      await s.delete('ClusterResourceSet', set);
      await expect.poll(() => s.get('ClusterResourceSet', set)).toBeUndefined();
      await remove(ours, objects);
    }
  });

  test.for(['aws', 'vsphere'])(
    "the %s template's sets work with only their apiVersion changed",
    async (provider, { servers, own }) => {
      const [theirs, ours] = servers;
      const s = await own();
      const variables = { ...VARIABLES, NAMESPACE: s.namespace };
      const text = readFileSync(join(CORPUS!, 'corpus/sets', provider, 'cluster-template.yaml'), 'utf8')
        .replace(/\$\{(\w+)(?::[-=]([^}]*))?\}/g, (_whole, name, fallback) => variables[name] ?? fallback ?? 'example')
        .replace(/^apiVersion: addons\.cluster\.x-k8s\.io\/\w+$/gm, `apiVersion: ${API}`);
      // The providers' own kinds are not installed.
      const objects: any[] = parseObjects(text).filter(({ kind }: any) =>
        ['Cluster', 'ClusterResourceSet', 'ConfigMap', 'Secret'].includes(kind),
      );
      await s.apply([...objects, kubeconfigSecret('corpus', formatKubeconfig(ours.info.controllerAccess))]);
      const sets = objects.filter(({ kind }) => kind === 'ClusterResourceSet');
      const applied = async () =>
        (await s.management.list('AddonBinding', s.namespace)).map((binding) => condition(binding, 'Applied'));
      await expect.poll(applied).toMatchObject(sets.map(() => ({ status: 'True' })));
      expect((await s.management.list('Event', s.namespace)).filter(({ reason }) => reason === 'ApplyFailed')).toEqual(
        [],
      );

      const sources = sets
        .flatMap(({ spec }) => spec.resources)
        .map((ref) => objects.find(({ kind, metadata }) => kind === ref.kind && metadata.name === ref.name));
      const all = sources.flatMap((source) => Object.values(source.data ?? source.stringData)).join('\n---\n');
      await kubectlApply(theirs, all);
      for (const object of parseObjects(all)) {
        expect(await stored(ours, object)).toEqual(await stored(theirs, object));
      }
      for (const server of servers) await remove(server, parseObjects(all));
    },
  );
});

test.skipIf(!CORPUS)(
  'two cloud providers that define one ClusterRole get a Conflict, and do not fight',
  async ({ s, sandbox }) => {
    const manifest = (file) => readFileSync(join(CORPUS!, 'corpus/manifests', file), 'utf8');
    s.a = await startAudited(sandbox, 'clouds');
    await s.installed(manifest('ccm-aws.yaml'));
    await s.source(manifest('ccm-openstack.yaml'), 'second');
    await s.set({ resources: [s.ref('second')] }, 'second');
    await s.until('Conflict', { set: 'second', message: 'ClusterRole system:cloud-controller-manager' });
    await s.barrier();
    expect(s.a.writes('clusterroles/system%3Acloud-controller-manager')).toHaveLength(1);
    expect(await s.a.get('DaemonSet', 'openstack-cloud-controller-manager', 'kube-system')).toBeDefined();
    await s.until('Applied');
  },
);

test.skipIf(!CORPUS).for([
  ['aws', 2],
  ['vsphere', 1],
])(
  'migrate turns the core sets of the %s template into sets that the server takes',
  async ([name, amount]: any, { s }) => {
    const file = join(CORPUS!, `corpus/sets/${name}/cluster-template.yaml`);
    const { code, stdout, stderr } = await command(['migrate', '-f', file]);
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout).toMatch(/^# Core sets, in this order\..*\n.*\n# 1\. Have Outfitter adopt them/);
    const filled = (text) =>
      parseObjects(text.replaceAll('${NAMESPACE}', s.namespace).replaceAll('${CLUSTER_NAME}', s.id)) as any[];
    const cores = filled(readFileSync(file, 'utf8')).filter(({ kind }) => kind === 'ClusterResourceSet');
    expect([cores.length, filled(stdout)]).toMatchObject([amount, cores.map((core) => ({ ...core, apiVersion: API }))]);
    await s.apply(filled(stdout));
  },
);
