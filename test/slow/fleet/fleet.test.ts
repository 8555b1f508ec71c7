import { expect } from 'vitest';
import { commandIn } from '../../support/command.js';
import { startController } from '../../support/controller.js';
import { test as base } from '../../support/fixtures.js';
import { HELM } from '../../support/programs.js';
import { API, condition, configMap, Scenario, uniqueName } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';
import { userWith } from '../../support/user-roles.js';

const FLAGS = ['--fleet-namespace=fleet,unused'];

// This controller sees every namespace, so it has a management cluster of its own.
const test = base.extend<any>({
  hub: [
    async ({ sandbox }, use) => {
      const management = await makeManagement(await startAudited(sandbox, 'management'));
      await management.createNamespace('fleet');
      const start = (flags) => startController(management.info.controllerAccess, { flags });
      const hub: any = { management, controller: await start(FLAGS) };
      hub.restart = async (flags) => {
        await hub.controller.stop();
        hub.controller = await start(flags);
      };
      await use(hub);
      await hub.controller.stop('SIGKILL');
    },
    { scope: 'file' },
  ],
  /** One scenario as seen from the fleet namespace and from two tenants, whose Clusters are `a` and `b`. */
  f: async ({ hub, shared }, use) => {
    const fleet = await new Scenario(hub.management, 'fleet', shared.a, shared.b).prepare();
    const [one, two]: any = [uniqueName(), uniqueName()].map((name) =>
      Object.assign(new Scenario(hub.management, name, shared.a, shared.b), { id: fleet.id }),
    );
    for (const { namespace } of [one, two]) await hub.management.createNamespace(namespace);
    const admit = (tenant, value) =>
      hub.management.patch('Namespace', tenant.namespace, undefined, { metadata: { labels: { [fleet.id]: value } } });
    await use({ fleet, one, two, admit, admitted: { matchLabels: { [fleet.id]: 'yes' } } });
    await Promise.all([one.deleteClusters(), two.deleteClusters()]);
    expect(hub.controller.errors()).toEqual([]);
  },
});

const B = { cluster: 'b' };

test("one set serves clusters in many namespaces, with no copies, and with each namespace's own values", async ({
  f,
}) => {
  const { fleet, one, two } = f;
  await fleet.source([
    configMap('addon', { shared: '{{values.shared}}', own: '{{values.own}}', from: '{{cluster.namespace}}' }),
  ]);
  await fleet.source({ shared: 'by the fleet' }, 'shared');
  await Promise.all([
    one.source({ own: 'first' }, 'own'),
    two.source({ own: 'second' }, 'own'),
    one.cluster('a'),
    two.cluster('b'),
  ]);
  // A tenant's object of the same name is not the set's source.
  await one.source([configMap('impostor')]);
  const valuesFrom = [fleet.ref('shared', { from: 'Set' }), fleet.ref('own')];
  await fleet.set({ namespaceSelector: {}, resources: [fleet.ref('source', { template: true })], valuesFrom });
  expect((await one.until('Applied')).spec.setNamespace).toBe('fleet');
  await two.until('Applied', B);
  expect([await fleet.data('addon'), await fleet.data('addon', fleet.b), await fleet.uid('impostor')]).toEqual([
    { shared: 'by the fleet', own: 'first', from: one.namespace },
    { shared: 'by the fleet', own: 'second', from: two.namespace },
    undefined,
  ]);
  await two.delete('ConfigMap', 'own');
  expect((await fleet.untilSet('SourceNotFound')).message).toContain(
    `1 of 2 clusters not ready. ${two.namespace}/${two.name('b')}: `,
  );
  await fleet.remove();
  expect([await one.bindings(), await two.bindings(B)]).toEqual([[], []]);
});

test("a namespace's label admits it, and losing the label uninstalls by the policy", async ({ f }) => {
  const { fleet, one, two, admit, admitted } = f;
  await Promise.all([fleet.source([configMap('addon')]), one.cluster('a'), two.cluster('b')]);
  await fleet.set({ namespaceSelector: admitted, deletionPolicy: 'Delete' });
  await fleet.untilSet('NoClusters');
  await admit(one, 'yes');
  await one.until('Applied');
  expect(await two.bindings(B)).toEqual([]);
  await admit(one, null);
  await expect.poll(() => one.bindings()).toEqual([]);
  expect(fleet.deleted()).toEqual(['addon']);
});

test("a tenant's add-ons reach its own namespace only, and its namespaceSelector is reported", async ({ f }) => {
  const { one, two } = f;
  await Promise.all([one.source([configMap('addon')]), one.cluster('a'), two.cluster('b')]);
  await one.set({ namespaceSelector: {} });
  await two.writeBinding('borrowed', { clusterName: two.name('b'), setNamespace: one.namespace });
  await one.until('Applied');
  await two.until('SetNotFound', B);
  expect((await one.untilSet('NotFleetNamespace')).status.clusters.matched).toBe(1);
  expect(await one.live('ConfigMap', 'addon', one.b)).toBeUndefined();
});

test('a tenant may bind, override and depend on a fleet set only if that admits its namespace', async ({ f }) => {
  const { fleet, one, admit, admitted } = f;
  await fleet.source([configMap('addon', { level: '{{values.level}}' })]);
  await fleet.set({
    namespaceSelector: admitted,
    clusterSelector: undefined,
    resources: [fleet.ref('source', { template: true })],
  });
  await Promise.all([one.cluster('a'), one.source([configMap('app')])]);
  await one.set({ dependsOn: [{ namespace: 'fleet', name: fleet.name('set') }] }, 'app');
  await one.writeBinding('own', { setNamespace: 'fleet', values: { level: 'mine' } });
  await one.until('SetNotFound', { message: `does not exist, or does not admit the namespace ${one.namespace}` });
  await one.until('DependencyNotReady', { set: 'app' });
  await admit(one, 'yes');
  await one.until('Applied', { set: 'app' });
  expect(await fleet.data('addon')).toEqual({ level: 'mine' });
});

test('a controller that is started without its --fleet-namespace uninstalls nothing', async ({ f, hub }) => {
  const { fleet, one } = f;
  await Promise.all([fleet.source([configMap('addon')]), one.cluster('a')]);
  await fleet.set({ namespaceSelector: {}, deletionPolicy: 'Delete' });
  await one.until('Applied');
  const writes = fleet.a.writes(fleet.id);
  await hub.restart([]);
  await fleet.untilSet('NotFleetNamespace');
  await expect.poll(() => one.bindings()).toEqual([]);
  await hub.restart(FLAGS);
  expect(condition(await one.until('Applied'), 'Drifted').status).toBe('False');
  // The inventory gets the id of the new binding.
  expect(fleet.a.writes(fleet.id).slice(writes.length)).toMatchObject([{ name: fleet.inventoryName() }]);
});

test.skipIf(!HELM[4])("the commands give a true answer with the rights of the chart's roles alone", async ({ f }) => {
  const { fleet, one, two } = f;
  await Promise.all([f.admit(one, 'yes'), f.admit(two, 'yes'), fleet.source([configMap('addon')])]);
  await Promise.all([one.cluster('a'), two.cluster('b')]);
  await fleet.set({ namespaceSelector: f.admitted, overrides: { patches: false } });
  const [, , tenant, local, viewer] = await Promise.all([
    one.until('Applied'),
    two.until('Applied', B),
    userWith(one, 'tenant'),
    userWith(fleet, 'viewer'),
    userWith(two, 'viewer', { everywhere: true }),
  ]);
  await fleet.untilSet('Ready');
  // The catalog is paused and its status is written here, as a stand-in for a fetch.
  const metadata = { name: 'own', annotations: { 'cluster.x-k8s.io/paused': '' } };
  await one.apply({
    apiVersion: API,
    kind: 'AddonCatalog',
    metadata,
    spec: { git: { url: 'https://127.0.0.1/none' } },
  });
  await expect.poll(async () => (await one.management.get('AddonCatalog', 'own', one.namespace)).status).toBeDefined();
  const status = { addons: [{ name: 'agent', versions: ['1.9.0', '1.10.0'] }] };
  await one.management.patch('AddonCatalog', 'own', one.namespace, { status }, '/status');

  const set = fleet.name('set');
  const [own, rollout, holds, catalog, counted, all] = await Promise.all([
    commandIn(one, ['status', set, '--wait'], tenant),
    commandIn(one, ['rollout', 'status', set], tenant),
    commandIn(one, ['holds', 'list'], tenant),
    commandIn(one, ['catalog', 'list', '--catalog', 'own'], tenant),
    commandIn(fleet, ['status', set], local),
    commandIn(fleet, ['status', set], viewer),
  ]);
  expect(own).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(`^1 set on 1 cluster: 1 ready[^]*fleet/${set} +1/1`),
  });
  expect(own.stdout).toContain('You may not read');
  expect(rollout).toMatchObject({ code: 1, stderr: expect.stringContaining('get it from namespace fleet') });
  expect(holds).toMatchObject({ code: 0, stdout: expect.stringContaining('There is no hold') });
  expect(catalog).toMatchObject({ code: 0, stdout: expect.stringMatching(/agent +1.10.0/) });
  expect(counted.stdout).toMatch(/2\/2[^]*2 clusters in namespaces that you may not read/);
  expect(all.stdout).toMatch(/^1 set on 2 clusters: 2 ready/);

  // The tenant may edit its binding, and sees why that is refused.
  const [binding] = await one.bindings();
  const patches = [{ target: { kind: 'ConfigMap' }, merge: { data: { a: 'b' } } }];
  await tenant.server.patch('AddonBinding', binding.metadata.name, one.namespace, { spec: { patches } });
  await one.until('OverrideNotAllowed');
  const report = JSON.parse((await commandIn(one, ['status', '-o', 'json'], tenant)).stdout);
  expect(report).toMatchObject({ ready: false, installations: [{ state: 'failed', reason: 'OverrideNotAllowed' }] });
  await expect(tenant.server.list('Secret', one.namespace)).rejects.toThrow('forbidden');
});
