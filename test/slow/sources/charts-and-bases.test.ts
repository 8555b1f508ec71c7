import { once } from 'node:events';
import { readFileSync, renameSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { directoriesName, rolloutName } from '../../../src/api/names.js';
import { isVersionFor } from '../../../src/sources/remote/ranges.js';
import { addonWrites, wipeStatus } from '../../support/backups.js';
import { untilBuild } from '../../support/builds.js';
import { settings, useChart } from '../../support/charts.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { kustomization } from '../../support/kustomizations.js';
import { HELM, KUSTOMIZE, REGISTRY } from '../../support/programs.js';
import { configMap, eventually, manifests } from '../../support/scenario.js';

const sourceRef = { kind: 'AddonCatalog', name: 'platform' };
const under = (folder, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [`${folder}/${path}`, text]));
const untilData = (s, name, data, server = s.a) =>
  eventually(async () => expect(await s.data(name, server)).toEqual(data));

describe.skipIf(!HELM[4])("a chart in a repository's folder", () => {
  test('has its dependencies and files of values, and is new only when its files change', async ({ own, remotes }) => {
    const s = await own({ flags: [`--ca-file=${remotes.folder}/ca.crt`] });
    const library = (version) =>
      remotes.publish(
        { 'templates/a.yaml': manifests(configMap('library', { version })) },
        { name: 'library', version },
      );
    const { repository } = await library('1.0.0');
    await library('1.1.0');
    const dependencies = (version) => ({
      dependencies: [
        { name: 'library', version, repository },
        { name: 'near', version: '1.0.0', repository: 'file://../near' },
      ],
    });
    await remotes.push({
      ...under('charts/app', {
        'Chart.yaml': manifests({ apiVersion: 'v2', name: 'app', version: '1.0.0', ...dependencies('1.x') }),
        'Chart.lock': manifests(dependencies('1.0.0')),
        '.helmignore': '*.md\n',
        'values.yaml': 'size: 1\nzone: none',
        ...settings('{size: "{{ .Values.size }}", zone: "{{ .Values.zone }}", host: "{{ .Values.host }}"}'),
        'templates/login.yaml':
          'apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {a: {{ randAlpha 20 }}}',
      }),
      ...under('charts/near', {
        'Chart.yaml': 'apiVersion: v2\nname: near\nversion: 1.0.0',
        'templates/a.yaml': manifests(configMap('near', { a: 'b' })),
      }),
      'production.yaml': 'size: 3',
    });
    const chart = { sourceRef, path: 'charts/app', valuesFiles: ['charts/app/values.yaml', 'production.yaml'] };
    await Promise.all([s.catalog(remotes), s.cluster()]);
    await s.set({
      resources: [{ kind: 'HelmChart', name: 'app', chart, substitute: { domain: '{{cluster.name}}' } }],
      values: { chartValues: { app: { host: 'app.${domain}' } } },
      rollout: {},
    });
    const host = `app.${s.name('a')}`;
    await untilData(s, 'settings', { size: '3', zone: 'none', host });
    await s.untilSet('Ready');
    expect([await s.data('library'), await s.data('near')]).toEqual([{ version: '1.0.0' }, { a: 'b' }]);
    const state = async () => [
      (await s.get('ClusterResourceSet', 'set')).status.revision,
      (await s.live('Secret', 'login')).data,
    ];
    const before = await state();

    await untilBuild(
      s,
      'Built',
      (await remotes.push({ 'charts/app/README.md': 'More', 'other.yaml': 'a: 1' })).slice(0, 7),
    );
    await remotes.push({ 'charts/app/Chart.lock': null });
    await untilBuild(s, 'RenderFailed', 'library has the range 1.x, and no Chart.lock');
    expect(await state()).toEqual(before);

    await remotes.push({
      'charts/app/Chart.lock': manifests(dependencies('1.0.0')),
      'production.yaml': 'size: 4',
    });
    await untilData(s, 'settings', { size: '4', zone: 'none', host });
    await s.untilSet('Ready');
    await s.restart('SIGKILL', () => (remotes.down = true));
    await s.cluster('b');
    await untilData(s, 'library', { version: '1.0.0' }, s.b);
  });
});

describe.skipIf(!KUSTOMIZE)('a remote base', () => {
  test("is fetched with no other host's login, reaches no file of the repository, and is stored with the build", async ({
    own,
    remotes,
  }) => {
    const s = await own({ flags: ['--max-source-bytes=1000000'] });
    const logins: string[] = [];
    const tls = Object.fromEntries(
      [
        ['cert', 'tls.crt'],
        ['key', 'tls.key'],
      ].map(([name, file]) => [name, readFileSync(join(remotes.folder, file))]),
    );
    const other = createServer(tls, (request, response) => {
      logins.push(request.headers.authorization ?? '');
      response.writeHead(401, { 'www-authenticate': 'Basic realm="other"' }).end();
    });
    await once(other.listen(0, '127.0.0.1'), 'listening');
    remotes.stops.push(() => other.close().closeAllConnections());
    const otherUrl = `https://127.0.0.1:${(other.address() as any).port}/a/b`;

    await remotes.push({
      'base/kustomization.yaml': kustomization({
        configMapGenerator: [{ name: 'settings', literals: ['a=1', 'b=1'] }],
        generatorOptions: { disableNameSuffixHash: true },
      }),
      'escape/kustomization.yaml': kustomization({ resources: ['../../../repository/app/own.yaml'] }),
      'large/kustomization.yaml': kustomization({ resources: ['large.yaml'] }),
      'large/large.yaml': `# ${'a'.repeat(1_100_000)}`,
    });
    await remotes.git('tag', 'v1');
    const app = (base) =>
      remotes.push({
        base: null,
        'app/own.yaml': manifests(configMap('own')),
        'app/kustomization.yaml': kustomization({
          resources: ['own.yaml', base],
          configMapGenerator: [{ name: 'settings', behavior: 'merge', literals: ['b=2'] }],
        }),
      });
    await app(`${remotes.gitUrl}//base?ref=v1`);
    await Promise.all([s.catalog(remotes), s.cluster()]);
    await s.set({ resources: [{ kind: 'Directory', name: 'app', sourceRef, path: 'app' }], prune: true });
    await untilBuild(s, 'Built');
    await untilData(s, 'settings', { a: '1', b: '2' });

    for (const [base, reason, cause] of [
      [`${remotes.gitUrl}//escape?ref=v1`, 'RenderFailed', 'lies outside the repository'],
      [`${remotes.gitUrl}//large?ref=v1`, 'RenderFailed', 'max-source-bytes'],
      [`${remotes.gitUrl}//base`, 'RenderFailed', 'only a Git repository with ?ref='],
      [`${otherUrl}//base?ref=main`, 'FetchFailed', `${otherUrl} cannot be fetched`],
    ]) {
      await app(base);
      await untilBuild(s, reason, cause);
    }
    expect(new Set(logins)).toEqual(new Set(['']));

    await s.restart('SIGKILL', () => (remotes.down = true));
    await s.cluster('b');
    await untilData(s, 'settings', { a: '1', b: '2' }, s.b);
  });

  test.for([
    ['no rollout', undefined],
    ['a rollout', {}],
  ])('whose ref has moved waits for a commit, whatever is lost, with %s', async ([, rollout], { own, remotes }) => {
    const s = await own();
    const base = (a) => ({ 'base/kustomization.yaml': kustomization({ resources: ['a.yaml'] }), 'base/a.yaml': a });
    await remotes.push(base(manifests(configMap('settings', { a: '1' }))));
    await remotes.git('branch', 'stable');
    await remotes.push({
      'app/kustomization.yaml': kustomization({ resources: [`${remotes.gitUrl}//base?ref=stable`] }),
    });
    const app = { kind: 'Directory', name: 'app', sourceRef, path: 'app' };
    await Promise.all([s.catalog(remotes), s.cluster(), s.set({ resources: [app], rollout })]);
    await s.untilSet('Ready');
    // The clusters must learn of a commit that changes no object, too.
    const commit = await remotes.push({ 'README.md': 'More' });
    const { revision } = await untilBuild(s, 'Built', commit.slice(0, 7));
    await s.idle();
    const writes = addonWrites(s);
    await remotes.git('switch', 'stable');
    await remotes.push(base(manifests(configMap('settings', { a: '2' }))));
    await remotes.git('switch', 'main');

    const set = await s.get('ClusterResourceSet', 'set');
    const edited = { ...set, status: undefined, spec: { ...set.spec, resources: [{ ...app, path: 'app/' }] } };
    const preview = await commandIn(s, ['diff', '-f', '-'], { input: manifests(edited) });

    const lose = (nameOf) => s.management.delete('Secret', nameOf(s.name('set')), s.namespace);
    const loseAll = async () => {
      await Promise.all([lose(directoriesName), rollout && lose(rolloutName)]);
      await Promise.all(['AddonCatalog', 'AddonBinding', 'ClusterResourceSet'].map((kind) => wipeStatus(s, kind)));
    };
    for (const loss of [() => lose(directoriesName), loseAll]) {
      await s.restart('SIGKILL', loss);
      await eventually(async () =>
        expect(await s.management.get('Secret', directoriesName(s.name('set')), s.namespace)).toBeDefined(),
      );
      await s.idle();
      await eventually(async () => expect((await s.untilSet('Ready')).status.revision).toBe(revision));
      expect(addonWrites(s)).toEqual(writes);
    }
    expect(preview.stdout).toContain('1 cluster unchanged');

    await remotes.push({});
    await untilData(s, 'settings', { a: '2' });
    expect(s.controller.errors()).toEqual([]);
  });
});

describe.skipIf(!HELM[4])("Helm's rules", () => {
  test('choose the versions in a range', async ({ remotes }) => {
    const versions = [
      '0.9.0',
      '1.0.0-alpha',
      '1.0.0',
      'v1.1.0',
      '1.2',
      '1.2.3+b-1',
      '1.3.0-rc.1',
      '2.0.0-beta',
      '2.0.0',
    ];
    const ranges = [
      '>=1.0.0-alpha',
      '>=1.0.0',
      '!=1.1.0',
      '>=1.0.0, != 1.2.x',
      '1.x',
      '~1.1',
      '^1.0.0-0',
      '>1.1',
      '<=1.2',
      '=>1.1.0 =<2.0.0',
      '1.0.0 - 1.2.3',
      '*',
      '>=0.0.0-0 <2.0.0',
      '0.9.0 || >=1.3.0-0',
      '1.1.0',
      '1.2.3+b-1',
    ];
    const pairs = ranges.flatMap((range) => versions.map((version) => [range, version]));
    const lines = pairs.map(
      ([range, version]) => `# ${range} has ${version}: {{ semverCompare "${range}" "${version}" }}`,
    );
    const chart = await remotes.package({ 'templates/a.yaml': `${lines.join('\n')}\n${manifests(configMap('a'))}` });
    expect(pairs.map(([range, version]) => `# ${range} has ${version}: ${isVersionFor(version, range)}`)).toEqual(
      (await remotes.helm('template', chart)).match(/^# .* has .*/gm),
    );
  });

  test.skipIf(!REGISTRY)("take a registry's v tags, and a chart whose path is not its name", async ({ s, remotes }) => {
    const { repository, push } = await remotes.registry({ secure: false });
    await push(await remotes.package(settings('a: b'), { version: 'v1.1.0' }));
    // The registry keeps a repository in a folder of its name.
    const stored = join(remotes.folder, 'registry/docker/registry/v2/repositories/charts');
    renameSync(join(stored, 'app'), join(stored, 'other'));
    await s.cluster();
    for (const version of ['>=1.0.0-alpha', '1.1.0']) {
      await useChart(s, remotes, { repository, name: 'other', version, plainHTTP: true });
      await s.untilSet('Ready');
    }
    expect(await s.data('settings')).toEqual({ a: 'b' });
  });
});

test("an object that is marked with Flux's driftDetection: disabled is not repaired", async ({ s }) => {
  const exempt = configMap(
    'exempt',
    { a: '1' },
    { annotations: { 'helm.toolkit.fluxcd.io/driftDetection': 'disabled' } },
  );
  await s.installed([exempt, configMap('watched', { a: '1' })]);
  for (const name of ['exempt', 'watched']) await s.a.patch('ConfigMap', name, s.id, { data: { a: 'edited' } });
  await untilData(s, 'watched', { a: '1' });
  await s.barrier();
  expect(await s.data('exempt')).toEqual({ a: 'edited' });
});
