// The released controller installs a mixed fleet, and the working tree's controller takes it over.
// The tests share that fleet and run in order.
import { gunzipSync } from 'node:zlib';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { Sandbox } from '../../src/sandbox/sandbox.js';
import { packagedObjects } from '../../src/sandbox/seed.js';
import { startController } from '../support/controller.js';
import { ADOPT, appliedByCore, coreCrds } from '../support/core.js';
import { SEARCH } from '../support/paths.js';
import { HELM } from '../support/programs.js';
import { released, RELEASES, whyNoRelease } from '../support/released.js';
import { Remotes, writeTree } from '../support/remotes.js';
import { canary } from '../support/rollouts.js';
import { condition, configMap, deployment, eventually, manifests, Scenario } from '../support/scenario.js';
import { clusterCrd, startAudited } from '../support/servers.js';

const CLUSTERS = ['a', 'b'];
const MANAGED = 'outfitter.cluster.x-k8s.io/managed';
const OWN_KINDS = ['ClusterResourceSet', 'AddonBinding', 'AddonCatalog'];
const ADDON_KINDS = [
  'Namespace',
  'ConfigMap',
  'Secret',
  'ServiceAccount',
  'ClusterRole',
  'ClusterRoleBinding',
  'RoleBinding',
  'DaemonSet',
  'Deployment',
];
const NOT_RECONCILED = 'Not reconciled since the upgrade';

/** The Ready reason of each set's bindings on `a` and `b`. `set` is the adopted core set. */
const REASONS = {
  set: ['Applied', 'Applied'],
  once: ['Applied', 'Applied'],
  'built-in': ['Applied', 'Applied'],
  corrected: ['Applied', 'Applied'],
  chart: ['Applied', 'Applied'],
  git: ['Applied', 'Applied'],
  pruning: ['Applied', 'Applied'],
  staged: ['Unhealthy', 'WaitingForRollout'],
};

// A hook that is a ConfigMap ends as soon as it is written, so no kubelet is needed.
const hook = (event) => configMap(event, {}, { annotations: { 'helm.sh/hook': event } });

const CHART = {
  'templates/settings.yaml': manifests(configMap('chart-settings', { level: '{{ .Values.level }}' })),
  'templates/hooks.yaml': manifests(
    ...['pre', 'post'].flatMap((when) => ['install', 'upgrade', 'delete'].map((what) => hook(`${when}-${what}`))),
  ),
  'templates/random-name.yaml': manifests(
    configMap('run-{{ randAlpha 8 | lower }}', {}, { annotations: { 'helm.sh/hook': 'post-install' } }),
  ),
  'templates/facts.yaml': `apiVersion: v1
kind: ConfigMap
metadata: {name: chart-facts}
data:
  dropped: "{{ .Capabilities.APIVersions.Has "policy/v1beta1" }}"
  found: "{{ lookup "v1" "Namespace" "" "default" | len }}"
  upgrade: "{{ .Release.IsUpgrade }}"
`,
  'templates/generated.yaml': `apiVersion: v1
kind: Secret
metadata: {name: generated}
data:
  password: {{ randAlphaNum 24 | b64enc }}
  ca.crt: {{ (genCA "ca" 1).Cert | b64enc }}
`,
};

const CATALOG = {
  'agent/addon.yaml': 'name: agent\ndescription: An agent\nvalues: {level: low}\nversions: [{version: 1.0.0}]\n',
  'agent/templates/settings.yaml.hbs': manifests(
    configMap('from-git', { cluster: '{{cluster.name}}', level: '{{values.level}}' }),
  ),
};

const WITH_VALUES = configMap('with-values', {
  site: '{{values.site}}',
  token: '{{values.cloud.token}}',
  size: '{{values.size}}',
});

const statusOf = async (s, set) => (await s.get('ClusterResourceSet', set)).status;

/** Installs the fleet on the Clusters `a`, which is the canary, and `b`. */
async function installFleet(s, remotes) {
  const core = await appliedByCore(s, [configMap('by-core'), configMap('by-core-removed')]);
  await s.a.delete('ConfigMap', 'by-core-removed', s.id);
  await core.annotate({ [ADOPT]: 'true' });
  await s.cluster('b');
  await s.patch('Cluster', 'a', { metadata: { labels: { tier: 'canary' } } });
  for (const [index, cluster] of CLUSTERS.entries()) {
    await s.patch('Cluster', cluster, { spec: { clusterNetwork: { pods: { cidrBlocks: [`10.${index}.0.0/16`] } } } });
    await s.secretRef({ token: `token-of-${cluster}` }, `${cluster}-cloud`);
  }

  await s.source([configMap('once', { version: '1' }), configMap('once-removed')], 'once');
  await s.set({ strategy: 'ApplyOnce', resources: [s.ref('once')] }, 'once');

  await s.set({ resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.9' }] }, 'built-in');
  // This add-on has been corrected since the release, which changes its set's revision id and none of its objects here.
  await s.set({ resources: [{ kind: 'Addon', name: 'cloud-provider-aws', version: '1.x' }] }, 'corrected');

  const secretRef = await s.secretRef(remotes.access);
  const chartEntry = async (name, files) => ({
    kind: 'HelmChart',
    name,
    chart: { ...(await remotes.publish(files, { name })), secretRef },
    valuesTemplate: 'level: high',
  });
  await s.set({ resources: [await chartEntry('app', CHART)], prune: true, deletionPolicy: 'Delete' }, 'chart');

  await remotes.push(CATALOG);
  await s.catalog(remotes);
  await s.set({ resources: [{ kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' }] }, 'git');

  await s.apply(configMap(s.name('site'), { site: 'north' }));
  await s.source([WITH_VALUES, configMap('dropped')], 'pruning');
  await s.writeBinding('written', { clusterName: s.name('b'), setName: s.name('pruning'), values: { size: 'large' } });
  const pruning = {
    resources: [s.ref('pruning', { template: true })],
    prune: true,
    deletionPolicy: 'Delete',
    values: { size: 'small' },
    valuesFrom: [
      { kind: 'ConfigMap', name: s.name('site'), from: 'Set' },
      { kind: 'Secret', name: '{{cluster.name}}-cloud', as: 'cloud' },
    ],
  };
  await s.set(pruning, 'pruning');

  await s.source([configMap('staged', { version: '1' })], 'staged');
  const stagedChart = await chartEntry('staged', { 'templates/all.yaml': manifests(configMap('staged-chart')) });
  const rollout = { waves: [canary()] };
  await s.set({ resources: [s.ref('staged'), stagedChart], prune: true, healthTimeout: '1s', rollout }, 'staged');
  await s.untilSet('Ready', 'staged');
  await eventually(async () => expect((await statusOf(s, 'staged')).rollout.phase).toBe('Complete'));
  // Nothing runs this Deployment, so the canary never becomes healthy.
  await s.source([configMap('staged', { version: '2' }), deployment('never-ready')], 'staged');
  await s.untilSet('RolloutHalted', 'staged');

  for (const cluster of CLUSTERS) {
    await s.until('Applied', { set: 'built-in', cluster, type: 'Applied' });
    for (const { metadata } of await s[cluster].list('DaemonSet')) {
      const status = { observedGeneration: metadata.generation };
      await s[cluster].patch('DaemonSet', metadata.name, metadata.namespace, { status }, '/status');
    }
  }
  for (const [set, reasons] of Object.entries(REASONS)) {
    for (const [index, cluster] of CLUSTERS.entries()) await s.until(reasons[index], { set, cluster });
    await s.untilSet(set === 'staged' ? 'RolloutHalted' : 'Ready', set);
  }
  await eventually(async () => expect(await core.flags('b')).toMatchObject([{ applied: true }]));

  // A controller that applied the ApplyOnce set again would now have something to write.
  await s.a.delete('ConfigMap', 'once-removed', s.id);
  const { revision } = await statusOf(s, 'once');
  await s.source([configMap('once', { version: '2' }), configMap('once-removed')], 'once');
  await eventually(async () => expect((await statusOf(s, 'once')).revision).not.toBe(revision));
  return core;
}

const byName = (objects, pick) => Object.fromEntries(objects.map((object) => [object.metadata.name, pick(object)]));
const isInventory = ({ namespace, name }) => namespace === 'kube-system' && name?.startsWith('outfitter-');

/** Every add-on object and hook in the workload clusters, whole, with its resourceVersion. */
async function addonObjects(s) {
  const found = {};
  for (const cluster of CLUSTERS) {
    for (const kind of ADDON_KINDS) {
      for (const object of await s[cluster].list(kind)) {
        const { namespace, name, labels } = object.metadata;
        if ((namespace === s.id || labels?.[MANAGED]) && !(kind === 'Secret' && isInventory(object.metadata)))
          found[`${cluster} ${kind} ${name}`] = object;
      }
    }
  }
  return found;
}

/** What the management cluster says of the fleet. Messages are left out, since their wording may change. */
async function reports(s, core) {
  const [sets, bindings, catalogs, secrets] = await Promise.all(
    [...OWN_KINDS, 'Secret'].map((kind) => s.management.list(kind, s.namespace)),
  );
  const common = (object) => {
    const { status, reason, lastTransitionTime } = condition(object);
    return { uid: object.metadata.uid, ready: { status, reason, lastTransitionTime } };
  };
  const stored = (...kinds) =>
    secrets.filter(({ metadata }) => kinds.some((kind) => metadata.name.startsWith(`outfitter-${kind}-`)));
  const { message: _message, ...rollout } = (await statusOf(s, 'staged')).rollout;
  const position = Buffer.from(stored('rollout')[0].data['rollout.json.gz'], 'base64');
  const { observed, target, lastGood, failure, passed, tickets, turns, history } = JSON.parse(
    gunzipSync(position).toString(),
  );
  return {
    sets: byName(sets, (set) => ({ ...common(set), revision: set.status.revision, clusters: set.status.clusters })),
    bindings: byName(bindings, (binding) => {
      const { appliedRevision, resources, rollout: turn, history: changes } = binding.status;
      return { ...common(binding), appliedRevision, resources, turn, changes };
    }),
    catalogs: byName(catalogs, (catalog) => ({ ...common(catalog), commit: catalog.status.commit })),
    rollout,
    position: { observed, target, lastGood, failure, passed, tickets, admitted: Object.keys(turns), history },
    // A controller that could not read one of these might store it anew, and so hide the fault.
    snapshots: byName(stored('catalog', 'revision'), ({ data }) => data),
    coreFlags: await Promise.all(CLUSTERS.map((cluster) => core.flags(cluster))),
  };
}

/**
 * Overwrites the message of every Ready condition, while no controller runs. A controller writes status at the end of
 * a reconcile, so an object whose message is back has been reconciled.
 */
async function markUnreconciled(s) {
  for (const kind of OWN_KINDS) {
    for (const { metadata, status } of await s.management.list(kind, s.namespace)) {
      const conditions = status.conditions.map((one) =>
        one.type === 'Ready' ? { ...one, message: NOT_RECONCILED } : one,
      );
      await s.management.patch(kind, metadata.name, s.namespace, { status: { conditions } }, '/status');
    }
  }
}

async function unreconciled(s) {
  const objects = await Promise.all(OWN_KINDS.map((kind) => s.management.list(kind, s.namespace)));
  return objects
    .flat()
    .filter((object) => condition(object).message.includes(NOT_RECONCILED))
    .map(({ metadata }) => metadata.name);
}

/**
 * Returns a function that lists, for each cluster, the controller's writes since the last call, inventories aside.
 * Each call begins where the last one ended, so a write that comes late fails a later test.
 */
function followWrites(s) {
  const all = (cluster) => s[cluster].writes().filter((write) => !(write.resource === 'secrets' && isInventory(write)));
  const seen = Object.fromEntries(CLUSTERS.map((cluster) => [cluster, all(cluster).length]));
  const news = (cluster) => {
    const writes = all(cluster).slice(seen[cluster]);
    seen[cluster] += writes.length;
    return writes.map(({ verb, code, name }) => `${code === 201 ? 'create' : verb} ${name}`);
  };
  return () => ({ a: news('a'), b: news('b') });
}

const obstacle = whyNoRelease() ?? (HELM[4] ? undefined : 'helm is not installed');

test('the release is at hand', ({ skip }) => {
  if (obstacle && process.env.CI !== 'true') {
    console.warn(`The upgrade test is skipped: ${obstacle}`);
    skip(obstacle);
  }
  expect(obstacle, `The upgrade test cannot run: ${obstacle}`).toBeUndefined();
});

describe.skipIf(obstacle)('after an upgrade from the release, the controller', () => {
  const stops: (() => unknown)[] = [];
  let s, remotes, core, before, newWrites;

  async function start(options?) {
    const controller = await startController(s.management.info.controllerAccess, options);
    stops.unshift(() => controller.stop('SIGKILL'));
    s.controller = controller;
  }

  async function stop() {
    expect([await s.controller.stop(), s.controller.errors()]).toEqual([0, []]);
  }

  /** Waits for exactly these writes. An audit log gets a request only after its answer has gone out. */
  async function expectWrites(wanted, arrange = (writes) => writes) {
    const found: any = { a: [], b: [] };
    await eventually(() => {
      for (const [cluster, writes] of Object.entries<any>(newWrites())) found[cluster].push(...writes);
      expect({ a: arrange(found.a), b: arrange(found.b) }).toEqual(wanted);
    }, 10_000);
  }

  /** Deletes a ConfigMap, and resolves to its data once it is back. */
  async function repaired(cluster, name) {
    await s[cluster].delete('ConfigMap', name, s.id);
    await expect.poll(() => s.live('ConfigMap', name, s[cluster])).toBeDefined();
    return s.data(name, s[cluster]);
  }

  beforeAll(async () => {
    const release = await released(RELEASES[0]);
    const sandbox = await Sandbox.start(SEARCH);
    stops.unshift(() => sandbox.stop());
    remotes = await new Remotes().start();
    stops.unshift(() => remotes.stop());
    const servers = await Promise.all(['management', ...CLUSTERS].map((name) => startAudited(sandbox, name)));
    stops.unshift(() => servers.forEach((server) => server.close()));
    const [management, a, b]: any[] = servers;
    await management.apply([clusterCrd(), ...coreCrds(), ...release.crds]);
    await management.createNamespace('fleet');
    s = await new Scenario(management, 'fleet', a, b).prepare();

    await start({ program: release.program });
    core = await installFleet(s, remotes);
    await stop();
    before = { objects: await addonObjects(s), reports: await reports(s, core) };
    newWrites = followWrites(s);

    await markUnreconciled(s);
    await management.apply(await packagedObjects('crds'));
    await start();
    await eventually(async () => expect(await unreconciled(s)).toEqual([]), 120_000);
  }, 900_000);

  afterEach(() => expect(s.controller.errors()).toEqual([]));

  afterAll(async () => {
    for (const end of stops) await end();
  });

  test('writes no add-on object, runs no hook and keeps the generated values', async () => {
    const names = Object.keys(before.objects);
    expect(names.filter((name) => /^a ConfigMap (pre|post)-/.test(name))).toEqual([
      'a ConfigMap post-install',
      'a ConfigMap pre-install',
    ]);
    expect(names.filter((name) => name.includes(' DaemonSet '))).toHaveLength(4);
    expect(before.objects['a Secret generated'].data).not.toEqual(before.objects['b Secret generated'].data);

    expect(newWrites()).toEqual({ a: [], b: [] });
    expect(await addonObjects(s)).toEqual(before.objects);
  });

  test("keeps every Ready reason, every revision id but a corrected add-on's, and the rollout halted where it was", async () => {
    expect(Object.keys(before.reports.bindings)).toHaveLength(Object.values(REASONS).flat().length);
    expect(before.reports.bindings).toHaveProperty([s.name('written')]);
    expect(before.reports.rollout).toMatchObject({ phase: 'Halted', wave: 'canary' });
    expect(Object.keys(before.reports.snapshots)).toHaveLength(3);

    const [old, { revision }] = [before.reports.sets[s.name('corrected')].revision, await statusOf(s, 'corrected')];
    expect(revision).not.toBe(old);
    const expected = JSON.parse(JSON.stringify(before.reports).replaceAll(old, revision));
    expected.sets[s.name('corrected')].ready.lastTransitionTime = expect.any(String);
    await eventually(async () => expect(await reports(s, core)).toEqual(expected), 10_000);
  });

  test('repairs deleted objects, with the values of each cluster and binding', async () => {
    expect(await repaired('a', 'with-values')).toEqual({ site: 'north', token: 'token-of-a', size: 'small' });
    expect(await repaired('b', 'with-values')).toEqual({ site: 'north', token: 'token-of-b', size: 'large' });
    expect(await repaired('a', 'chart-settings')).toEqual({ level: 'high' });
    await expectWrites({ a: ['create with-values', 'create chart-settings'], b: ['create with-values'] });
    expect((await addonObjects(s))['a Secret generated']).toEqual(before.objects['a Secret generated']);
  });

  test('prunes an object that the release installed', async () => {
    await s.source([WITH_VALUES], 'pruning');
    for (const cluster of CLUSTERS) await expect.poll(() => s.live('ConfigMap', 'dropped', s[cluster])).toBeUndefined();
    await expectWrites({ a: ['delete dropped'], b: ['delete dropped'] });
  });

  describe('restarted with the Git server and the chart repository down, so that it has only what is stored,', () => {
    beforeAll(async () => {
      await stop();
      remotes.down = true;
      await markUnreconciled(s);
      await start();
      await eventually(async () => expect(await unreconciled(s)).toEqual([]), 120_000);
    });

    test('repairs each cluster of the halted rollout to the revision that it has', async () => {
      expect(await repaired('a', 'staged')).toEqual({ version: '2' });
      expect(await repaired('b', 'staged')).toEqual({ version: '1' });
      await repaired('b', 'staged-chart');
      await expectWrites({ a: ['create staged'], b: ['create staged', 'create staged-chart'] });
      await eventually(async () => {
        const { rollout, position } = await reports(s, core);
        expect([rollout, position]).toEqual([before.reports.rollout, before.reports.position]);
      });
    });

    test("repairs from the catalog's stored commit", async () => {
      expect(await repaired('a', 'from-git')).toEqual({ cluster: s.name('a'), level: 'low' });
      await expectWrites({ a: ['create from-git'], b: [] });
    });

    test("uninstalls the sets with deletionPolicy Delete, and runs the chart's delete hooks", async () => {
      // Nothing is deleted until the other sets can be rendered, so only this set's chart stays out of reach.
      writeTree(remotes.folder, { 'charts/app-1.0.0.tgz': null });
      remotes.down = false;
      await s.remove('chart');
      const chart = [
        'create pre-delete',
        'delete chart-facts',
        'delete chart-settings',
        'delete generated',
        'create post-delete',
      ];
      // The chart's own objects are deleted in parallel.
      const arrange = (writes) => [writes[0], ...writes.slice(1, -1).sort(), writes.at(-1)];
      await expectWrites({ a: chart, b: chart }, arrange);
      await s.remove('pruning');
      await expectWrites({ a: ['delete with-values'], b: ['delete with-values'] });
      for (const set of ['chart', 'pruning'])
        for (const cluster of CLUSTERS) expect(await s.inventory(set, s[cluster])).toBeUndefined();
    });

    test('has touched nothing else by the time it stops', async () => {
      await stop();
      expect(newWrites()).toEqual({ a: [], b: [] });
      const uninstalled = / (chart-facts|chart-settings|generated|with-values|dropped)$/;
      const recreated = / (staged|staged-chart|from-git|pre-delete|post-delete)$/;
      const versions = (objects, ...ignored) =>
        Object.entries<any>(objects)
          .filter(([name]) => !ignored.some((pattern) => pattern.test(name)))
          .map(([name, { metadata }]) => `${name} ${metadata.resourceVersion}`);
      expect(versions(await addonObjects(s), recreated)).toEqual(versions(before.objects, recreated, uninstalled));
    });
  });
});
