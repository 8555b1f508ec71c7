import { expect, onTestFinished } from 'vitest';
import { ignoring } from '../../../src/kube/errors.js';
import { startController } from '../../support/controller.js';
import { ADOPT, appliedByCore, coreCrds } from '../../support/core.js';
import { test } from '../../support/fixtures.js';
import { canary, version } from '../../support/rollouts.js';
import { API, condition, configMap, daemonSet, manifests, Scenario, uniqueName } from '../../support/scenario.js';
import { clusterCrd, makeManagement, startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, startWorkloads } from '../../support/workloads.js';

const CLUSTERCTL = 'clusterctl.cluster.x-k8s.io';
const typeOf = ({ apiVersion, kind }) => `${apiVersion} ${kind}`;

/** What `clusterctl move` would take from a namespace, by its rules, in groups whose owners are all in earlier groups. */
async function movingGroups(server, namespace) {
  const crds = await server.list('CustomResourceDefinition', undefined, CLUSTERCTL);
  const types = crds.map(({ metadata, spec }) => ({
    apiVersion: `${spec.group}/${spec.versions.find(({ storage }) => storage).name}`,
    kind: spec.names.kind,
    isRoot:
      `${CLUSTERCTL}/move-hierarchy` in metadata.labels ||
      spec.names.kind === 'Cluster' ||
      metadata.name === 'clusterresourcesets.addons.cluster.x-k8s.io',
  }));
  const objects: any[] = [];
  const forced = new Set();
  for (const { isRoot, ...type } of [
    ...types,
    { apiVersion: 'v1', kind: 'Secret' },
    { apiVersion: 'v1', kind: 'ConfigMap' },
  ]) {
    for (const item of await server.list(typeOf(type), namespace)) {
      objects.push({ ...item, ...type });
      const { name, labels = {}, uid } = item.metadata;
      if (isRoot || `${CLUSTERCTL}/move` in labels || name.endsWith('-kubeconfig')) forced.add(uid);
    }
  }
  const groups: any[][] = [];
  for (;;) {
    const placed = new Set(groups.flat().map(({ metadata }) => metadata.uid));
    const next = objects.filter(({ metadata: { uid, ownerReferences = [] } }) => {
      const moves = forced.has(uid) || ownerReferences.length > 0;
      return moves && !placed.has(uid) && ownerReferences.every((owner) => placed.has(owner.uid));
    });
    if (next.length === 0) return groups;
    groups.push(next);
  }
}

async function create(target, { status: _status, ...object }, uids) {
  const { uid, resourceVersion: _version, name, namespace, ownerReferences, ...rest } = object.metadata;
  const metadata = {
    ...rest,
    name,
    ownerReferences: ownerReferences?.map((owner) => ({ ...owner, uid: uids.get(owner.uid) })),
  };
  const body = { ...object, metadata };
  const made = await target.client
    .request('POST', await target.path(typeOf(object as any), undefined, namespace), { body })
    .catch(ignoring(409));
  const update = async () => {
    const { uid: existing, resourceVersion } = (await target.get(typeOf(object as any), name, namespace)).metadata;
    const updated = { ...body, metadata: { ...metadata, uid: existing, resourceVersion } };
    return target.client
      .request('PUT', await target.path(typeOf(object as any), name, namespace), { body: updated })
      .catch(ignoring(409));
  };
  let result = made;
  while (!result) result = await update();
  uids.set(uid, result.metadata.uid);
  return made !== undefined;
}

async function remove(source, object) {
  const where = [typeOf(object), object.metadata.name, object.metadata.namespace];
  await source
    .patch(...where, { metadata: { annotations: { [`${CLUSTERCTL}/delete-for-move`]: '' } } })
    .catch(ignoring(404));
  await source.delete(...where);
  await source.patch(...where, { metadata: { finalizers: null } }).catch(ignoring(404));
}

test.skipIf(!CONTROLLER_MANAGER)(
  "clusterctl move's steps write nothing to a workload cluster, and everything arrives",
  { timeout: 300_000 },
  async ({ sandbox, shared, remotes }) => {
    const namespace = uniqueName();
    const [source, target] = await Promise.all(
      ['source', 'target'].map(async (name) => {
        const crd = clusterCrd();
        const server = await makeManagement(await startAudited(sandbox, name), {
          ...crd,
          metadata: { ...crd.metadata, labels: { [CLUSTERCTL]: '' } },
        });
        await Promise.all([server.apply(coreCrds()), server.createNamespace(namespace)]);
        const [workloads, controller] = await Promise.all([
          startWorkloads(server),
          startController(server.info.controllerAccess),
        ]);
        onTestFinished(() => void Promise.all([workloads.stop(), controller.stop('SIGKILL')]));
        return server;
      }),
    );
    const s = await new Scenario(source, namespace, shared.a, shared.b).prepare();
    const t = Object.assign(new Scenario(target, namespace, shared.a, shared.b), { id: s.id });
    const tidy = { deletionPolicy: 'Delete' };
    await (await appliedByCore(s, [configMap('by-core')], { strategy: 'Reconcile' })).annotate({ [ADOPT]: 'true' });
    await remotes.push({
      'agent/addon.yaml': 'name: agent\ndescription: An agent\nversions: [{version: 1.0.0}]',
      'agent/templates/a.yaml': manifests(daemonSet('agent')),
    });
    const git = { url: remotes.gitUrl, secretRef: await s.secretRef(remotes.access) };
    await s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: 'platform' }, spec: { git } });
    await Promise.all([
      s.source([configMap('once')], 'once'),
      s.source([configMap('own', { level: '{{values.level}}' })], 'own'),
      s.cluster('b'),
    ]);
    await s.set({ ...tidy, strategy: 'ApplyOnce', resources: [s.ref('once')] }, 'once');
    await s.set(
      { ...tidy, prune: true, resources: [{ kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' }] },
      'agent',
    );
    await s.set({ ...tidy, resources: [s.ref('own', { template: true })], values: { level: 'usual' } }, 'own');
    await s.writeBinding('written', { setName: s.name('own'), values: { level: 'special' } });
    const states = async (server) =>
      (await server.list('AddonBinding', namespace)).map((binding) => [
        binding.metadata.name,
        condition(binding)?.reason,
      ]);
    await expect.poll(async () => (await states(source)).map(([, reason]) => reason)).toEqual(Array(8).fill('Applied'));
    await expect.poll(() => s.data('own')).toEqual({ level: 'special' });
    await Promise.all([
      s.source(version('1'), 'staged'),
      s.patch('Cluster', 'a', { metadata: { labels: { tier: 'canary' } } }),
    ]);
    await s.set({ resources: [s.ref('staged')], rollout: { waves: [canary('1h')] } }, 'staged');
    await s.untilSet('Ready', 'staged');
    await s.source(version('2'), 'staged');
    const rolloutOn = async (scenario) => (await scenario.get('ClusterResourceSet', 'staged')).status.rollout;
    await expect.poll(() => rolloutOn(s)).toMatchObject({ phase: 'Soaking' });
    const { message: _until, ...position } = await rolloutOn(s);
    await s.until('WaitingForRollout', { set: 'staged', cluster: 'b' });
    await s.a.delete('ConfigMap', 'once', s.id);
    await expect
      .poll(
        async () =>
          (await movingGroups(source, namespace))[0]!.filter(({ kind }) => /ConfigMap|Secret/.test(kind)).length,
      )
      .toBe(7);
    const [before, writes] = [await states(source), [s.a.writes(s.id), s.b.writes(s.id)]];
    remotes.down = true;

    const pause = (scenario, paused) =>
      Promise.all(['a', 'b'].map((name) => scenario.patch('Cluster', name, { spec: { paused } })));
    await pause(s, true);
    const groups = await movingGroups(source, namespace);
    const uids = new Map();
    for (const group of groups) {
      for (const object of group) {
        const isNew = await create(target, object, uids);
        if (object.kind === 'AddonBinding')
          expect(isNew, `${object.metadata.name} was there before it was moved`).toBe(true);
      }
      // The sets and the paused Clusters are there, and the controller has seen them, before the bindings come.
      if (group === groups[0]) await t.untilSet('Paused', 'once');
    }
    for (const object of groups.toReversed().flat()) await remove(source, object);
    await pause(t, false);

    await expect.poll(() => states(target), { timeout: 60_000 }).toEqual(before);
    await expect
      .poll(() => Promise.all(['AddonBinding', 'ClusterResourceSet'].map((kind) => source.list(kind, namespace))), {
        timeout: 60_000,
      })
      .toEqual([[], []]);
    expect((await t.get('AddonBinding', 'written')).spec.values).toEqual({ level: 'special' });
    expect([s.a.writes(s.id), s.b.writes(s.id)]).toEqual(writes);
    expect(await s.uid('once')).toBeUndefined();
    await expect.poll(() => rolloutOn(t)).toMatchObject(position);
    await s.b.delete('ConfigMap', 'addon', s.id);
    await expect.poll(() => s.data('addon', s.b)).toEqual({ version: '1' });
  },
);
