import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect } from 'vitest';
import { sha256 } from '../../../src/lib/json.js';
import { untilBuild } from '../../support/builds.js';
import { command, commandIn, folderOf, withoutProgress } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { fluxType, startSourceController } from '../../support/flux.js';
import { kustomization, LFS_POINTER } from '../../support/kustomizations.js';
import { KUSTOMIZE } from '../../support/programs.js';
import { writeTree } from '../../support/remotes.js';
import { canary } from '../../support/rollouts.js';
import { API, configMap, manifests } from '../../support/scenario.js';
import { makeManagement, startAudited } from '../../support/servers.js';

const directory = (path, kind = 'AddonCatalog', more = {}) => ({
  kind: 'Directory',
  name: path.replaceAll('/', '-'),
  sourceRef: { kind, name: 'platform' },
  path,
  ...more,
});
const app = (level, fields = {}) => ({
  'base/settings.yaml': manifests(configMap('settings', { level })),
  'base/kustomization.yaml': kustomization({ resources: ['settings.yaml'] }),
  'app/kustomization.yaml': kustomization({ resources: ['../base'], ...fields }),
});

async function fromGit({ own, remotes }, files, spec, servers = {}) {
  const s = await own({ servers });
  await remotes.push(files);
  await Promise.all([s.catalog(remotes), s.cluster(), s.set({ prune: true, ...spec })]);
  await s.until('Applied');
  return s;
}

describe.skipIf(!KUSTOMIZE)('a Directory', () => {
  test("shows no value of a Secret that kustomize's error quotes, but to render --show-secrets", async ({
    own,
    remotes,
  }) => {
    const s = await fromGit({ own, remotes }, app('1'), { resources: [directory('app')] });
    for (const [fields, cause] of [
      [{ patches: [{ patch: 'kind: Secret\nstringData:\n  a: hunter2\n b: [' }] }, 'unable to parse SM or JSON patch'],
      [{ secretGenerator: [{ name: 'db', literals: ['a=hunter2', 'hunter3'] }] }, 'invalid literal source'],
    ] as const) {
      await remotes.push(app('2', fields));
      await untilBuild(s, 'RenderFailed', cause);
      expect(await s.event('RenderFailed', cause)).toContain('app/kustomization.yaml: kustomize: ');
    }
    expect(await s.visibleText()).not.toContain('hunter');
    const { apiVersion, kind, metadata, spec } = await s.get('ClusterResourceSet', 'set');
    const cwd = join(remotes.folder, 'work');
    writeTree(cwd, { 'set.yaml': manifests({ apiVersion, kind, metadata: { name: metadata.name }, spec }) });
    const printed = async (...args) => JSON.stringify(await commandIn(s, args, { cwd }));
    for (const args of [
      ['lint', 'set.yaml'],
      ['render', '-f', 'set.yaml', '--cluster', s.name('a')],
    ])
      expect(await printed(...args)).toMatch(/^(?!.*hunter).*invalid literal source: expected/);
    expect(await printed('render', '-f', 'set.yaml', '--cluster', s.name('a'), '--show-secrets')).toContain('hunter3');
  });

  test("keeps its last good build when a generator's file moves to Git LFS", async ({ own, remotes }) => {
    const generator = { name: 'dashboard', files: ['board.json'], options: { disableNameSuffixHash: true } };
    const files = {
      ...app('1', { configMapGenerator: [generator] }),
      'app/board.json': '{}',
      'app/logo.png': LFS_POINTER,
    };
    const s = await fromGit({ own, remotes }, files, { resources: [directory('app')] });
    await remotes.push({ 'app/board.json': LFS_POINTER });
    await untilBuild(s, 'RenderFailed', 'app/board.json: it is in Git LFS');
    await s.a.delete('ConfigMap', 'dashboard', s.id);
    await expect.poll(() => s.data('dashboard')).toEqual({ 'board.json': '{}' });
  });

  test('keeps 0042 and 1.30 as they are given, through kustomize and without it', async ({ own, remotes }) => {
    const workload = (name) => `apiVersion: apps/v1
kind: Deployment
metadata: {name: ${name}}
spec:
  replicas: "\${replicas}"
  selector: {matchLabels: {site: "\${site}"}}
  template:
    metadata: {labels: {site: "\${site}"}}
    spec:
      subdomain: "\${site}"
      containers: [{name: app, image: "\${release}"}]
      volumes: [{name: key, secret: {secretName: key, defaultMode: "\${mode}"}}]
`;
    const files = {
      'built/kustomization.yaml': kustomization({ resources: ['app.yaml'] }),
      'built/app.yaml': workload('built'),
      'plain/app.yaml': workload('plain'),
    };
    const substitute = { site: '0042', release: '1.30', replicas: '3', mode: '0440' };
    const resources = ['built', 'plain'].map((path) => directory(path, 'AddonCatalog', { substitute }));
    const s = await own();
    await remotes.push(files);
    await Promise.all([s.catalog(remotes), s.cluster(), s.set({ resources })]);
    await s.until('Applied', { type: 'Applied' });
    for (const name of ['built', 'plain']) {
      expect((await s.live('Deployment', name)).spec).toMatchObject({
        replicas: 3,
        template: {
          metadata: { labels: { site: '0042' } },
          spec: { subdomain: '0042', containers: [{ image: '1.30' }], volumes: [{ secret: { defaultMode: 0o440 } }] },
        },
      });
    }
  });

  test('follows Git, and a broken commit prunes nothing, also across a restart with the server down', async ({
    own,
    remotes,
  }) => {
    const plain = { 'plain/a.yaml': manifests(configMap('plain')), 'plain/more/b.yaml': manifests(configMap('more')) };
    const s = await fromGit(
      { own, remotes },
      { ...app('1'), ...plain },
      { resources: [directory('app'), directory('plain')] },
    );
    const { revision } = await untilBuild(s, 'Built');
    const unrelated = await remotes.push({ 'README.md': 'Nothing of the set' });
    expect(await untilBuild(s, 'Built', unrelated.slice(0, 7))).toMatchObject({ revision });

    // The object moves to a folder that the same commit breaks.
    const broken = await remotes.push({
      'plain/more': null,
      'app/b.yaml': plain['plain/more/b.yaml'],
      ...app('2', { resources: ['../base', 'c.yaml'] }),
    });
    const message = `Directory app at ${broken.slice(0, 7)}: app/kustomization.yaml, line 3: c.yaml does not exist in the repository. The build at ${unrelated.slice(0, 7)} stays in use`;
    expect((await untilBuild(s, 'RenderFailed', message)).directories).toMatchObject([
      { revision: unrelated, rejected: broken },
      { revision: unrelated },
    ]);
    expect((await commandIn(s, ['status'], { env: { COLUMNS: '400' } })).stdout).toContain(message);
    remotes.down = true;
    await s.restart('SIGKILL', () => s.a.delete('ConfigMap', 'settings', s.id));
    await expect.poll(() => s.data('settings')).toEqual({ level: '1' });
    await s.idle();
    await untilBuild(s, 'RenderFailed', message);

    remotes.down = false;
    await remotes.push({
      'plain/a.yaml': manifests(configMap('new')),
      ...app('2', { resources: ['../base', 'b.yaml'] }),
    });
    await expect.poll(() => s.deleted(), { timeout: 60_000 }).toEqual(['plain']);
    expect(await s.data('settings')).toEqual({ level: '2' });
    await s.event('DirectoryChanged');
    expect(s.controller.errors()).toEqual([]);
  });

  test("is not pruned of an object that moves to another set's broken folder", async ({ own, remotes }) => {
    const files = {
      'one/a.yaml': manifests(configMap('stays')),
      'one/b.yaml': manifests(configMap('moves')),
      'two/a.yaml': manifests(configMap('other')),
    };
    const s = await fromGit({ own, remotes }, files, { resources: [directory('one')] });
    await s.set({ resources: [directory('two')] }, 'two');
    await s.until('Applied', { set: 'two' });
    const uid = await s.uid('moves');
    await remotes.push({ 'one/b.yaml': null, 'two/b.yaml': files['one/b.yaml'], 'two/c.yaml': 'not: [yaml' });
    await untilBuild(s, 'RenderFailed', 'Directory two, file two/c.yaml, line 1: invalid YAML', 'two');
    await s.until('PruneHeld', {
      type: 'Pruned',
      message: `Directory two of ClusterResourceSet ${s.name('two')} is at another commit`,
    });
    await s.idle();
    await remotes.push({ 'two/c.yaml': null });
    await expect.poll(async () => (await s.inventory()).objects).toHaveLength(1);
    expect([await s.uid('moves'), s.deleted()]).toEqual([uid, []]);
  });

  const MOVES = manifests(configMap('moves'));
  const FOLDERS = {
    'one/a.yaml': manifests(configMap('a')),
    'one/b.yaml': MOVES,
    'two/a.yaml': manifests(configMap('b')),
  };
  const MOVE = { 'one/b.yaml': null, 'two/b.yaml': MOVES };
  const suspend = (s, value) => s.patch('ClusterResourceSet', 'two', { spec: { suspend: value } });

  test.for([
    ['a prune', () => undefined, 'Pruned', []],
    ['an uninstall', (s) => s.delete('ClusterResourceSet', 'set'), 'Ready', ['a']],
    ['the prune of a whole entry', (s) => s.set({ prune: true }), 'Pruned', ['a']],
  ])(
    '%s leaves what has moved to the folder of a suspended set',
    async ([, change, type, deleted]: any, { own, remotes }) => {
      const s = await fromGit({ own, remotes }, FOLDERS, { resources: [directory('one')], deletionPolicy: 'Delete' });
      await Promise.all([s.source([configMap('other')]), s.set({ resources: [directory('two')] }, 'two')]);
      await s.until('Applied', { set: 'two' });
      const uid = await s.uid('moves');
      await suspend(s, true);
      await s.until('Paused', { set: 'two', type: 'Paused' });
      // Only for a prune does the set's own folder lose the object. Otherwise nothing but the other folder shows the move.
      const commit = await remotes.push(deleted.length === 0 ? MOVE : { 'two/b.yaml': MOVES });
      await untilBuild(s, 'Built', commit.slice(0, 7));
      await change(s);
      const message = `Directory two of ClusterResourceSet ${s.name('two')} is at another commit`;
      await s.until(type === 'Pruned' ? 'PruneHeld' : 'Uninstalling', { type, message });
      expect(s.deleted()).toEqual([]);
      await suspend(s, false);
      await expect
        .poll(async () => (await s.inventory())?.objects.map(({ name }) => name) ?? [])
        .not.toContain('moves');
      expect([await s.uid('moves'), s.deleted()]).toEqual([uid, deleted]);
    },
  );

  test('a prune leaves what has moved to a set that reads the repository through a slower catalog', async ({
    own,
    remotes,
  }) => {
    const s = await fromGit({ own, remotes }, FOLDERS, { resources: [directory('one')] });
    const { spec } = await s.management.get('AddonCatalog', 'platform', s.namespace);
    const slower = (interval) =>
      s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: 'slower' }, spec: { ...spec, interval } });
    await slower('1h');
    await s.set({ resources: [{ ...directory('two'), sourceRef: { kind: 'AddonCatalog', name: 'slower' } }] }, 'two');
    await s.until('Applied', { set: 'two' });
    const uid = await s.uid('moves');
    await remotes.push(MOVE);
    await s.until('PruneHeld', { type: 'Pruned', message: 'is at another commit of AddonCatalog slower' });
    await slower('1s');
    await expect.poll(async () => (await s.inventory()).objects).toHaveLength(1);
    expect([await s.uid('moves'), s.deleted()]).toEqual([uid, []]);
  });

  test('refuses what is not in the repository, sends no request for it, and keeps the last good build', async ({
    own,
  }) => {
    const s = await own({ flags: ['--max-source-bytes=200000'] });
    const flux = await startSourceController(s);
    const good = await flux.publish(app('1'));
    await Promise.all([s.cluster(), s.set({ prune: true, resources: [directory('app', 'GitRepository')] })]);
    await s.until('Applied');
    const generator = manifests({ apiVersion: 'example.com/v1', kind: 'Shell', metadata: { name: 'run' } });
    const viaPatch = {
      'plugins/kustomization.yaml': kustomization({
        resources: ['patch.yaml'],
        patches: [
          {
            target: { name: 'late' },
            patch: JSON.stringify([{ op: 'add', path: '/path', value: `${flux.url}/late.yaml` }]),
          },
        ],
      }),
      'plugins/patch.yaml': manifests({ apiVersion: 'builtin', kind: 'PatchTransformer', metadata: { name: 'late' } }),
    };
    const cases: [object, string, object?][] = [
      [app('2', { resources: [`${flux.url}/org/repo.git//base`] }), `${flux.url}/org/repo.git//base is remote`],
      [app('2', { patches: [{ path: `${flux.url}/patch.yaml` }] }), `${flux.url}/patch.yaml is remote`],
      [{ ...viaPatch, ...app('2', { transformers: ['../plugins'] }) }, `${flux.url}/late.yaml is remote`],
      [
        { ...app('2', { resources: ['link.yaml'] }), 'app/link.yaml': { link: '../base/settings.yaml' } },
        'app/link.yaml is a symbolic link',
      ],
      [
        app('2', { configMapGenerator: [{ name: 'a', files: [join(folderOf({ own: 'text' }), 'own')] }] }),
        'own is an absolute path',
      ],
      [{ ...app('2'), 'base/settings.yaml': '' }, 'its folder gives no object'],
      [{ ...app('2'), 'base/settings.yaml': `${manifests(configMap('a'))}\n---\na: [` }, 'base/settings.yaml, line'],
      [app('2', { generators: [generator] }), 'Shell in example.com/v1 is a plugin'],
      [
        app('2', { patches: [{ patch: manifests(configMap('other')) }] }),
        'app/kustomization.yaml: kustomize: no resource matches',
      ],
      [app('2'), `and its source says sha256:${'0'.repeat(64)}`, { digest: `sha256:${'0'.repeat(64)}` }],
      [{ ...app('2'), noise: randomBytes(300_000) }, '(--max-source-bytes)'],
      [{ ...app('2'), zeros: Buffer.alloc(1_000_000) }, '(--max-source-bytes)'],
    ];
    for (const [files, cause, artifact] of cases) {
      const revision = await flux.publish(files, artifact);
      const { conditions } = await untilBuild(s, expect.stringMatching(/Failed$/), revision);
      expect(conditions.at(-1).message).toContain(cause);
      expect(conditions.at(-1).message).toContain(`The build at ${good} stays in use`);
    }
    expect(flux.requests.filter((path) => !path.startsWith('/GitRepository/'))).toEqual([]);
    await s.until('Applied');
    expect([await s.data('settings'), s.a.writes(`/namespaces/${s.id}/`).length]).toEqual([{ level: '1' }, 1]);
  });

  test("outlasts Flux's artifact and its source, and a new artifact goes through the waves", async ({ own }) => {
    const s = await own();
    const flux = await startSourceController(s);
    const publish = (level) => flux.publish(app(level), { kind: 'OCIRepository' });
    await Promise.all([publish('1'), s.cluster('a'), s.cluster('b')]);
    await s.patch('Cluster', 'a', { metadata: { labels: { tier: 'canary' } } });
    await s.set({ resources: [directory('app', 'OCIRepository')], rollout: { waves: [canary('1h')] } });
    await s.untilSet('Ready');
    await publish('2');
    await expect.poll(() => s.data('settings')).toEqual({ level: '2' });
    await s.until('WaitingForRollout', { cluster: 'b' });
    flux.expire();
    await s.management.delete(fluxType('OCIRepository'), 'platform', s.namespace);
    await s.restart('SIGKILL', () =>
      Promise.all([s.a, s.b].map((server) => server.delete('ConfigMap', 'settings', s.id))),
    );
    await untilBuild(s, 'SourceNotFound', 'OCIRepository platform does not exist in namespace');
    await expect
      .poll(() => Promise.all([s.data('settings'), s.data('settings', s.b)]))
      .toEqual([{ level: '2' }, { level: '1' }]);
  });

  test('says that the source is not ready while Flux serves an old artifact, and goes on using that', async ({
    own,
  }) => {
    const s = await own();
    const flux = await startSourceController(s);
    const revision = await flux.publish(app('1'));
    const report = (status, message) =>
      s.management.patch(fluxType(), 'platform', s.namespace, {
        status: { conditions: [{ type: 'Ready', status, message }] },
      });
    await report('False', 'authentication required');
    await Promise.all([s.cluster(), s.set({ resources: [directory('app', 'GitRepository')] })]);
    await untilBuild(
      s,
      'FetchFailed',
      `GitRepository platform is not ready: authentication required. The build at ${revision} stays in use`,
    );
    await s.until('Applied');
    await report('True', 'stored artifact');
    await untilBuild(s, 'Built');
  });

  test('says that Flux is absent, and starts by itself once it is there', async ({ own, sandbox }) => {
    const s = await own({ servers: { management: await makeManagement(await startAudited(sandbox, 'no-flux')) } });
    await s.installed([configMap('plain')]);
    expect(s.management.requests('fluxcd')).toEqual([]);
    await s.set({ resources: [directory('app', 'Bucket')] }, 'bucket');
    await s.until('SourceNotFound', { set: 'bucket', message: "Flux's source-controller is not installed" });
    await (await startSourceController(s)).publish(app('1'), { kind: 'Bucket' });
    await s.until('Applied', { set: 'bucket' });
    expect(s.controller.errors()).toEqual([]);
  });

  test("takes a namespace and components, as Flux's Kustomization does", async ({ own, remotes }) => {
    const files = {
      'plain/a.yaml': manifests(configMap('settings', {}, { namespace: 'elsewhere' })),
      'extra/kustomization.yaml': kustomization({
        apiVersion: 'kustomize.config.k8s.io/v1alpha1',
        kind: 'Component',
        commonAnnotations: { extra: 'added' },
      }),
    };
    const s = await own();
    await remotes.push(files);
    const entry = directory('plain', 'AddonCatalog', { namespace: s.id, components: ['../extra'] });
    await Promise.all([s.catalog(remotes), s.cluster(), s.set({ targetNamespace: 'default', resources: [entry] })]);
    await expect
      .poll(async () => (await s.live('ConfigMap', 'settings'))?.metadata.annotations)
      .toEqual({ extra: 'added' });
  });

  test("gets each cluster's own variables, and so does an add-on that is a kustomization", async ({ own, remotes }) => {
    const files = {
      ...app('${cluster_name} in ${region:=nowhere}'),
      'agent/addon.yaml':
        'name: agent\ndescription: An agent\nsubstitute: {own: "{{cluster.name}}"}\nversions: [{version: 1.0.0}]',
      'agent/templates/kustomization.yaml': kustomization({ resources: ['a.yaml'], namePrefix: 'agent-' }),
      'agent/templates/a.yaml': manifests(configMap('settings', { of: '${own}', script: 'echo $${HOME}' })),
    };
    const entry = directory('app', 'AddonCatalog', { substitute: { cluster_name: '{{cluster.name}}' } });
    const agent = { kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' };
    const s = await fromGit({ own, remotes }, files, { resources: [entry, agent], values: { region: 'north' } });
    await s.cluster('b');
    await s.until('Applied', { cluster: 'b' });
    for (const name of ['a', 'b']) {
      expect(await s.data('settings', s[name])).toEqual({ level: `${s.name(name)} in north` });
      expect(await s.data('agent-settings', s[name])).toEqual({ of: s.name(name), script: 'echo ${HOME}' });
    }
  });

  test('that is stored in format 1 is honoured', async ({ own }) => {
    const s = await own();
    await Promise.all([s.cluster(), s.set({ resources: [directory('app')] })]);
    await untilBuild(s, 'SourceNotFound');
    const build = {
      revision: 'abcdef0',
      id: 'abcdef0',
      files: [{ path: 'app', text: app('stored')['base/settings.yaml'] }],
    };
    const asked = 'd2d7acfb5ddc7ef5';
    const packed = gzipSync(JSON.stringify({ format: 1, directories: [{ entry: 'app', asked, build }] }));
    await s.management.patch(
      'Secret',
      `outfitter-directories-${s.name('set')}-${sha256(s.name('set')).slice(0, 10)}`,
      s.namespace,
      {
        data: { 'directories.json.gz': packed.toString('base64') },
      },
    );
    await expect.poll(() => s.data('settings')).toEqual({ level: 'stored' });
    await untilBuild(s, 'SourceNotFound', 'The build at abcdef0 stays in use');
  });

  test('is read from a checkout by lint, render and diff', async ({ own, remotes, sandbox }) => {
    // diff sees the Clusters of all namespaces, so no other test's Cluster may share this API server.
    const s = await fromGit(
      { own, remotes },
      app('1'),
      { resources: [directory('app')] },
      { a: await startAudited(sandbox, 'alone') },
    );
    const { apiVersion, kind, metadata, spec } = await s.get('ClusterResourceSet', 'set');
    const cluster = {
      apiVersion: 'cluster.x-k8s.io/v1beta2',
      kind: 'Cluster',
      metadata: { name: 'local', labels: { [s.id]: 'in' } },
    };
    const cwd = join(remotes.folder, 'work');
    writeTree(cwd, {
      ...app('2'),
      'fleet/set.yaml': manifests({ apiVersion, kind, metadata: { name: metadata.name }, spec }),
      'staging/kustomization.yaml': kustomization({ resources: ['../base'], patches: [{ path: 'patch.yaml' }] }),
      'staging/patch.yaml': `${manifests(configMap('settings', { level: 'other' }))}---\napiVersion: v1\nkind: ConfigMap\nmetadata: {}`,
    });
    expect(await command(['lint', '.'], { cwd })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('No findings in 1 set'),
    });
    const rendered = await command(['render', '-f', 'fleet', '-f', '-'], { cwd, input: manifests(cluster) });
    expect(rendered).toMatchObject({ code: 0, stdout: expect.stringContaining('level: "2"') });
    for (const args of [
      ['-f', '.'],
      ['--source', 'platform=.'],
    ]) {
      const { code, stdout } = await commandIn(s, ['diff', ...args], { cwd });
      expect([code, stdout]).toEqual([1, expect.stringMatching(/settings[^]*level/)]);
    }
    const elsewhere = await commandIn(s, [
      'diff',
      '-f',
      folderOf({ 'set.yaml': manifests({ apiVersion, kind, metadata: { name: metadata.name }, spec }) }),
    ]);
    expect([elsewhere.code, withoutProgress(elsewhere.stderr)]).toEqual([0, '']);
    expect(await commandIn(s, ['diff', '--source', 'platfrom=.'], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('platfrom'),
    });

    writeTree(cwd, { 'base/kustomization.yaml': 'resources:\n- settings.yaml\n- https://example.com/more.yaml' });
    expect(await command(['lint', 'fleet'], { cwd })).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('base/kustomization.yaml:3: error: https://example.com/more.yaml is remote'),
    });
  });
});

describe.skipIf(!KUSTOMIZE)('a catalog', () => {
  const addon = (level) => ({
    ...app(level),
    'addons/agent/addon.yaml': 'name: agent\ndescription: An agent\nversions: [{version: 1.0.0}]',
    'addons/agent/templates/kustomization.yaml': kustomization({
      resources: ['../../../base'],
      configMapGenerator: [{ name: 'own', files: ['own.conf'] }],
    }),
    'addons/agent/templates/own.conf': 'text',
  });
  const agent = { kind: 'Addon', name: 'agent', version: '1.x', catalog: 'platform' };
  const writeCatalog = (s, spec) =>
    s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: 'platform' }, spec });
  const refresh = (s) => commandIn(s, ['catalog', 'refresh', 'platform']);

  test('may follow a Flux source, and have an add-on that is a kustomization', async ({ own }) => {
    const s = await own();
    const flux = await startSourceController(s);
    const first = await flux.publish(addon('1'));
    await writeCatalog(s, { sourceRef: { kind: 'GitRepository', name: 'platform' }, path: 'addons' });
    await Promise.all([s.cluster(), s.set({ resources: [agent] })]);
    await expect.poll(() => s.data('settings')).toEqual({ level: '1' });
    expect(await command(['lint', '.'], { cwd: folderOf(addon('1')) })).toMatchObject({
      code: 0,
      stdout: 'No findings in 1 add-on\n',
    });

    const refreshing = refresh(s);
    const where = [fluxType(), 'platform', s.namespace];
    const asked = async () =>
      (await s.management.get(...where)).metadata.annotations?.['reconcile.fluxcd.io/requestedAt'];
    await expect.poll(asked).toBeDefined();
    await flux.publish({ ...addon('2'), 'base/settings.yaml': null });
    await s.management.patch(...where, { status: { lastHandledReconcileAt: await asked() } });
    const { code, stderr } = await refreshing;
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining(`settings.yaml does not exist in the repository. Commit ${first} stays in use`),
    ]);
    await flux.publish(addon('3'));
    await expect.poll(() => s.data('settings')).toEqual({ level: '3' });
  });

  test('is fetched at once by `catalog refresh`, which waits for the directories too', async ({ own, remotes }) => {
    const s = await own();
    await remotes.push(app('1'));
    await writeCatalog(s, {
      git: { url: remotes.gitUrl, secretRef: await s.secretRef(remotes.access) },
      interval: '1h',
    });
    await s.set({ resources: [directory('app')] });
    await untilBuild(s, 'Built');
    const commit = await remotes.push(app('2'));
    expect(await refresh(s)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`1 folder built at ${commit.slice(0, 7)}`),
    });
    await remotes.push({ 'base/settings.yaml': null });
    expect(await refresh(s)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('settings.yaml does not exist'),
    });
    remotes.down = true;
    expect(await refresh(s)).toMatchObject({ code: 1, stderr: expect.stringContaining('cannot be fetched') });
  });
});
