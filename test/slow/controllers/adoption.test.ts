import { describe, expect } from 'vitest';
import { ADOPT, appliedByCore, coreCrds, hashOf, PAUSED } from '../../support/core.js';
import { openWorld, test as base } from '../../support/fixtures.js';
import { API, condition, configMap, daemonSet } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';
import { CONTROLLER_MANAGER, startWorkloads } from '../../support/workloads.js';

const test = base.extend<any>({
  /** For each version of core's API, a management cluster with garbage collection. */
  hubs: [
    async ({ sandbox }, use) => {
      const stops: any[] = [];
      const start = async (version) => {
        const server = await makeManagement(await startAudited(sandbox, version));
        await server.apply(coreCrds(version));
        stops.push(await startWorkloads(server));
        return [version, server];
      };
      await use(Object.fromEntries(await Promise.all(['v1beta1', 'v1beta2'].map(start))));
      for (const workloads of stops) await workloads.stop();
    },
    { scope: 'file' },
  ],
  worlds: [
    async ({ hubs, shared }, use) => {
      const open = async (version) => [version, await openWorld({ ...shared, management: hubs[version] })];
      const worlds = Object.fromEntries(await Promise.all(Object.keys(hubs).map(open)));
      await use(worlds);
      for (const { controller } of Object.values<any>(worlds)) await controller.stop('SIGKILL');
    },
    { scope: 'file' },
  ],
  /** Makes a scenario in which core has applied a set. With `flags`, even none, it has a controller of its own. */
  withCore: async ({ hubs, worlds, own }, use) => {
    const scenarios: any[] = [];
    await use(async (content, { version = 'v1beta2', flags, ...options }: any = {}) => {
      const s = await (flags ? own({ servers: { management: hubs[version] }, flags }) : worlds[version].scenario());
      scenarios.push(s);
      return { s, core: await appliedByCore(s, content, { version, ...options }) };
    });
    for (const s of scenarios) await s.deleteClusters();
  },
});

const gone = (get) => expect.poll(get).toBeUndefined();
const mirror = (s) => s.get('ClusterResourceSet', 'set');

describe.skipIf(!CONTROLLER_MANAGER)('a core set', () => {
  describe.for(['v1beta1', 'v1beta2'])('of %s', (version) => {
    test('under ApplyOnce is adopted with nothing applied twice, reports back, and reaches a new cluster', async ({
      withCore,
    }) => {
      const content = [configMap('kept'), configMap('removed-by-hand')];
      const { s, core } = await withCore(content, { version, flags: [] });
      await s.a.delete('ConfigMap', 'removed-by-hand', s.id);
      await core.annotate({ [ADOPT]: 'true' });
      await s.until('Applied', { message: 'Applied by the core controller' });
      const { metadata } = await core.get();
      expect(metadata.annotations).toHaveProperty([PAUSED]);
      expect(await mirror(s)).toMatchObject({
        metadata: { ownerReferences: [{ uid: metadata.uid }] },
        spec: core.spec,
      });
      expect(s.a.writes(`/namespaces/${s.id}/`)).toEqual([]);
      await s.cluster('b');
      await expect.poll(() => core.flags('b')).toMatchObject([{ applied: true, hash: hashOf(core.placed(content)) }]);
      expect([await core.flags(), (await s.b.list('ConfigMap', s.id)).length]).toEqual([core.resources, 2]);
      await s.untilSet('Ready');
      const reported = async () => {
        const { status } = await core.get();
        return [{ status }, { status: status?.v1beta2 ?? status }].map(
          (one) => condition(one, 'ResourcesApplied')?.message,
        );
      };
      await expect.poll(reported).toEqual(Array(2).fill('2 of 2 clusters applied'));

      await s.barrier();
      let writes;
      await s.restart('SIGKILL', () => (writes = s.management.writes(s.id)));
      await s.barrier();
      expect(s.management.writes(s.id)).toEqual(writes);
      expect(s.controller.errors()).toEqual([]);
    });

    test("under Reconcile keeps its UIDs, loses a field that core wrote, and is given back with core's binding true", async ({
      withCore,
    }) => {
      const { s, core } = await withCore([configMap('addon', { old: '1', kept: '1' }), daemonSet('cni')], {
        version,
        strategy: 'Reconcile',
      });
      await s.a.patch('ConfigMap', 'addon', s.id, { data: { theirs: '1' } });
      const { uid, generation } = (await s.live('DaemonSet', 'cni')).metadata;
      await core.annotate({ [ADOPT]: 'true' });
      await s.until('Applied');
      const edited = core.placed([configMap('addon', { kept: '2' }), daemonSet('cni')]);
      await s.source(edited);
      await expect.poll(() => s.data('addon')).toEqual({ kept: '2', theirs: '1' });
      await expect.poll(() => core.flags()).toMatchObject([{ applied: true, hash: hashOf(edited) }]);
      await core.annotate({ [ADOPT]: null });
      await expect.poll(async () => (await core.get()).metadata.finalizers).toEqual(['addons.cluster.x-k8s.io']);
      expect([(await core.get()).metadata.annotations, await mirror(s), await s.bindings()]).toEqual([
        undefined,
        undefined,
        [],
      ]);
      expect((await s.live('DaemonSet', 'cni')).metadata).toMatchObject({ uid, generation });
    });

    test('that is deleted while adopted goes, and leaves its sources and its add-ons', async ({ withCore }) => {
      const { s, core } = await withCore([configMap('addon')], { version, strategy: 'Reconcile' });
      await core.annotate({ [ADOPT]: 'true' });
      await s.until('Applied');
      await core.delete();
      await gone(core.get);
      expect([await mirror(s), await core.flags(), s.deleted()]).toEqual([undefined, undefined, []]);
      expect((await s.get('ConfigMap', 'source')).metadata.ownerReferences ?? []).toEqual([]);
    });
  });

  test.for([
    ['a server-side apply, then the prune', ['--server-side', '--field-manager=kustomize-controller'], false],
    ['a client-side apply, then the prune', [], false],
    ['both while the controller is down', ['--server-side'], true],
  ])('moves over in two commits, the second being %s', async ([, flags, isDown]: any, { withCore }) => {
    const { s, core } = await withCore([configMap('removed-by-hand')], { flags: isDown ? [] : undefined });
    await s.a.delete('ConfigMap', 'removed-by-hand', s.id);
    await core.annotate({ [ADOPT]: 'true' });
    await s.until('Applied');
    const { uid } = (await mirror(s)).metadata;
    const commit = async () => {
      const ours = {
        apiVersion: API,
        kind: 'ClusterResourceSet',
        metadata: { name: s.name('set'), annotations: { [ADOPT]: 'true' } },
        spec: core.spec,
      };
      expect(
        (await s.management.kubectl(['apply', '-n', s.namespace, ...flags, '-f', '-'], JSON.stringify(ours))).code,
      ).toBe(0);
      await core.delete();
    };
    await (isDown ? s.restart('SIGKILL', commit) : commit());
    await gone(core.get);
    await s.cluster('b');
    await s.until('Applied', { cluster: 'b' });
    const { metadata } = await mirror(s);
    expect([metadata.uid, metadata.ownerReferences ?? [], metadata.deletionTimestamp]).toEqual([uid, [], undefined]);
    expect([
      (await s.get('ConfigMap', 'source')).metadata.ownerReferences ?? [],
      await s.uid('removed-by-hand'),
    ]).toEqual([[], undefined]);
  });

  test("keeps core's flags for a cluster that is paused throughout the migration", async ({ withCore }) => {
    const { s, core } = await withCore([configMap('removed-by-hand')]);
    await s.a.delete('ConfigMap', 'removed-by-hand', s.id);
    await s.patch('Cluster', 'a', { spec: { paused: true } });
    await core.annotate({ [ADOPT]: 'true' });
    await s.untilSet('Paused');
    await s.set(core.spec);
    await core.delete();
    await gone(core.get);
    await s.patch('Cluster', 'a', { spec: { paused: false } });
    await s.until('Applied');
    expect(await s.uid('removed-by-hand')).toBeUndefined();
  });

  test('follows its edits, and is paused again if someone resumes it', async ({ withCore }) => {
    const { s, core } = await withCore([configMap('addon')]);
    await core.annotate({ [ADOPT]: 'true' });
    await s.until('Applied');
    await s.source(core.placed([configMap('more')]), 'more');
    const clusterSelector = { matchLabels: null, matchExpressions: [{ key: s.id, operator: 'Exists' }] };
    await core.patch({
      metadata: { annotations: { [PAUSED]: null } },
      spec: { clusterSelector, resources: [s.ref(), s.ref('more')] },
    });
    await expect.poll(() => core.flags()).toMatchObject([{ applied: true }, { ...s.ref('more'), applied: true }]);
    expect((await mirror(s)).spec.clusterSelector).toEqual({ matchExpressions: clusterSelector.matchExpressions });
    expect((await core.get()).metadata.annotations).toHaveProperty([PAUSED]);
  });

  test('is not written for while core might run it', async ({ hubs, own, proxies }) => {
    const proxy = await proxies.http(hubs.v1beta2);
    const s = await own({ servers: { management: hubs.v1beta2 }, access: proxy.access });
    const core = await appliedByCore(s, [configMap('addon', { version: '1' })], { strategy: 'Reconcile' });
    await core.annotate({ [ADOPT]: 'true' });
    await s.until('Applied');
    proxy.intercept = ({ method, url }, response) =>
      method === 'PATCH' && url.includes('/addons.cluster') && response.writeHead(503).end();
    await core.annotate({ [PAUSED]: null });
    await s.until('Paused', { type: 'Paused', message: 'is not paused' });
    await s.source(core.placed([configMap('addon', { version: '2' })]));
    await s.barrier();
    expect(await s.data('addon')).toEqual({ version: '1' });
    proxy.intercept = undefined;
    await expect.poll(() => s.data('addon')).toEqual({ version: '2' });
  });

  test('is never touched without the annotation, unless all are adopted, and can still opt out', async ({
    withCore,
  }) => {
    const { s } = await withCore([configMap('addon')]);
    await s.barrier();
    expect(s.management.writes(s.id)).toEqual([]);
    const all = await withCore([configMap('addon')], { flags: ['--adopt-core-sets=all'] });
    await all.s.until('Applied');
    await all.core.annotate({ [ADOPT]: 'false' });
    await all.s.event('GivenBack');
  });

  test('that was paused before stays paused when it is given back', async ({ withCore }) => {
    const { s, core } = await withCore([configMap('addon')]);
    await core.annotate({ [PAUSED]: 'by hand', [ADOPT]: 'true' });
    await s.until('Applied');
    await core.annotate({ [ADOPT]: null });
    await s.event('GivenBack');
    expect((await core.get()).metadata.annotations).toEqual({ [PAUSED]: 'by hand' });
  });

  test.for([
    ['a set of ours has its name', (s) => s.set({ clusterSelector: undefined }), 'has its name already'],
    [
      'it cannot be mirrored',
      (_s, core) => core.patch({ spec: { resources: [{ kind: 'Secret', name: 'Not A Name' }] } }),
      'should match',
    ],
  ])('stays with core, unpaused, if %s', async ([, prepare, text]: any, { withCore }) => {
    const { s, core } = await withCore([configMap('addon')]);
    await prepare(s, core);
    await core.annotate({ [ADOPT]: 'true' });
    await s.event('NotAdopted', text);
    expect((await core.get()).metadata.annotations).toEqual({ [ADOPT]: 'true' });
  });
});
