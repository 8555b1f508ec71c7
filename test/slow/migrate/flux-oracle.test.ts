import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { command, folderOf } from '../../support/command.js';
import { flux, FLUX_GIT } from '../../support/flux-objects.js';
import { migrateBesideFlux } from '../../support/flux-oracle.js';
import { kustomization } from '../../support/kustomizations.js';
import { FLUX, KUSTOMIZE } from '../../support/programs.js';
import { mustRun } from '../../support/run.js';
import { configMap, deployment, manifests } from '../../support/scenario.js';

const app = (spec = {}) =>
  flux('Kustomization', 'app', {
    sourceRef: { kind: 'GitRepository', name: 'repo' },
    path: './app',
    interval: '1h',
    prune: true,
    ...spec,
  });
const patch = (target, ...operations) => ({ target, patch: JSON.stringify(operations) });

const web: any = deployment('web', 1, 'example.com/web:1');
const KUSTOMIZED = {
  'app/web.yaml': manifests(web),
  'app/kustomization.yaml': kustomization({
    resources: ['web.yaml'],
    configMapGenerator: [{ name: 'settings', literals: ['a=1'] }],
    images: [
      { name: 'example.com/side', newName: 'mirror.example.com/side', newTag: '2' },
      { name: 'example.com/web', newTag: '2' },
    ],
    replicas: [{ name: 'web', count: 5 }],
  }),
};
const SCRIPT = {
  'app/script.yaml': manifests(configMap('script', { run: 'echo $$ ${zone}' }), configMap('zone', { zone: '${zone}' })),
};
const EAST = { postBuild: { substitute: { zone: 'east' } } };
const onWeb = (...operations) => ({ patches: [patch({ kind: 'Deployment' }, ...operations)] });

describe.skipIf(!FLUX || !KUSTOMIZE)('a converted Kustomization renders what flux build does', () => {
  test.concurrent.for([
    [
      'a patch that names a generated ConfigMap',
      KUSTOMIZED,
      onWeb({
        op: 'add',
        path: '/spec/template/spec/volumes',
        value: [{ name: 'a', configMap: { name: 'settings' } }],
      }),
      '"name":"settings-',
    ],
    [
      'a patch with an image that is mapped',
      KUSTOMIZED,
      onWeb({
        op: 'add',
        path: '/spec/template/spec/containers/-',
        value: { name: 'side', image: 'example.com/side:1' },
      }),
      'mirror.example.com/side:2',
    ],
    ['a patch of replicas', KUSTOMIZED, onWeb({ op: 'replace', path: '/spec/replicas', value: 2 }), '"replicas":5'],
    [
      'images and name affixes',
      KUSTOMIZED,
      {
        images: [{ name: 'example.com/web', newName: 'example.com/other' }],
        namePrefix: 'a-',
        nameSuffix: '-z',
        targetNamespace: 'web',
      },
      'example.com/other:1',
    ],
    [
      'an add under missing annotations',
      KUSTOMIZED,
      onWeb({ op: 'add', path: '/metadata/annotations/a', value: 'b' }),
      '"annotations":{"a":"b"}',
    ],
    [
      'a replace of a missing field',
      KUSTOMIZED,
      onWeb({ op: 'replace', path: '/spec/paused', value: true }),
      '"paused":true',
    ],
    [
      'a patch that turns variables off',
      SCRIPT,
      {
        ...EAST,
        patches: [
          patch(
            { name: 'script' },
            { op: 'add', path: '/metadata/labels', value: { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' } },
          ),
        ],
      },
      'echo $$ ${zone}',
    ],
    ['common metadata', SCRIPT, { ...EAST, force: true, commonMetadata: { labels: { team: 'a' } } }, '"team":"a"'],
    [
      'decryption with nothing encrypted',
      SCRIPT,
      { decryption: { provider: 'sops', secretRef: { name: 'keys' } } },
      'script',
    ],
    [
      'a JSON file and a hidden folder',
      { 'app/.hidden/a.yaml': manifests(configMap('hidden')), 'app/b.json': JSON.stringify(configMap('json')) },
      {},
      'hidden',
    ],
  ] as const)('with %s', async ([, files, spec, expected], { onTestFinished }) => {
    const root = folderOf({ ...files, 'cluster.yaml': manifests(FLUX_GIT, app(spec)) }, onTestFinished);
    const { ofSets, ofFlux, drafts } = await migrateBesideFlux(join(root, 'cluster.yaml'), root, { sources: ['repo'] });
    expect([drafts, ofSets]).toEqual([{}, ofFlux]);
    expect(JSON.stringify(ofSets)).toContain(expected);
  });

  test('with a .sourceignore', async () => {
    const root = folderOf({
      '.sourceignore': '/*\n!/app\n*.test.yaml\n',
      'app/old/.sourceignore': '*\n!kept.yaml\n',
      ...Object.fromEntries(
        ['a', 'b.test', 'old/c', 'old/kept'].map((name) => [
          `app/${name}.yaml`,
          manifests(configMap(name.replace('/', '-'))),
        ]),
      ),
      'cluster.yaml': manifests(FLUX_GIT, app()),
    });
    const seenByFlux = folderOf();
    await mustRun(FLUX, [
      'build',
      'artifact',
      `--path=${root}`,
      `--output=${seenByFlux}/artifact.tgz`,
      `--ignore-paths=/*,!/app,*.test.yaml,/app/old/*,!/app/old/kept.yaml`,
    ]);
    await mustRun('tar', ['-xf', 'artifact.tgz'], { cwd: seenByFlux });
    const { ofSets, ofFlux } = await migrateBesideFlux(join(root, 'cluster.yaml'), root, {
      sources: ['repo'],
      seenByFlux,
    });
    expect([ofSets, Object.keys(Object.values<any>(ofSets)[0]).length]).toEqual([ofFlux, 2]);
  });

  test("from a cluster's folder that is an overlay, into files that render", async () => {
    const cwd = folderOf({
      ...KUSTOMIZED,
      'east.yaml': manifests({ apiVersion: 'cluster.x-k8s.io/v1beta2', kind: 'Cluster', metadata: { name: 'east' } }),
      'clusters/base/kustomization.yaml': kustomization({ resources: ['flux.yaml'] }),
      'clusters/base/flux.yaml': manifests(FLUX_GIT, app({ path: './none' })),
      'clusters/east/kustomization.yaml': kustomization({ resources: ['../base'], patches: [{ path: 'patch.yaml' }] }),
      'clusters/east/patch.yaml': manifests(flux('Kustomization', 'app', { path: './app', namePrefix: 'east-' })),
    });
    const args = ['migrate', '-f', 'clusters/east', '--source=repo=.', '--cluster=east', '--out=moved'];
    expect(await command(args, { cwd })).toMatchObject({ code: 0, stderr: '' });
    expect(await command(args, { cwd })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('moved is not empty'),
    });
    const rendered = await command(['render', '-f', 'moved/sets', 'east.yaml', '--source=east-repo=.'], { cwd });
    expect(rendered.stdout).toContain('name: east-web');
  });
});

/** OUTFITTER_FLUX_REPOSITORIES names a YAML list of `{root, entry, sources}`, with paths from that file's folder. */
const LIST = process.env.OUTFITTER_FLUX_REPOSITORIES;

describe.skipIf(!LIST || !FLUX)("other people's repositories, from OUTFITTER_FLUX_REPOSITORIES", () => {
  test.for(LIST ? parse(readFileSync(LIST, 'utf8')) : [{}])(
    '$entry',
    { timeout: 900_000 },
    async ({ root, entry, sources }: any) => {
      const at = (path) => join(dirname(LIST!), path);
      const { ofSets, ofFlux, drafts, total } = await migrateBesideFlux(at(entry), at(root), { sources });
      console.log(
        `${entry}: ${total - Object.keys(drafts).length} of ${total} converted, ${Object.keys(ofSets).length} compared`,
      );
      expect(ofSets).toEqual(ofFlux);
    },
  );
});
