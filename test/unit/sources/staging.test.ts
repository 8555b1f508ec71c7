import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { buildDirectory } from '../../../src/sources/directory/build.js';
import { StagedFiles, Staging } from '../../../src/sources/directory/staging.js';
import { MemoryTree } from '../../../src/sources/remote/tree.js';

const OBJECT = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n';
const treeOf = (files) =>
  new MemoryTree(new Map(Object.entries<any>(files).map(([path, one]) => [path, one.is ?? Buffer.from(one)])));
const AROUND = {
  'app/a.yaml': OBJECT,
  'app/link': { is: 'link' },
  vendor: { is: 'submodule' },
  'big.yaml': { is: 'unread' },
};

/** With no programs, it can only refuse, or take manifests as they are. */
const build = (files, spec = { path: 'app' }) => buildDirectory({ limits: DEFAULT_LIMITS } as any, treeOf(files), spec);
const plugin = (kind, fields) => JSON.stringify({ apiVersion: 'builtin', kind, metadata: { name: 'a' }, ...fields });

const PLACES = {
  resources: (to) => ({ resources: [to] }),
  'Resources in another case': (to) => ({ Reſources: [to] }),
  bases: (to) => ({ bases: [to] }),
  components: (to) => ({ components: [to] }),
  crds: (to) => ({ crds: [to] }),
  configurations: (to) => ({ configurations: [to] }),
  openapi: (to) => ({ openapi: { path: to } }),
  patches: (to) => ({ patches: [{ PATH: to }] }),
  patchesJson6902: (to) => ({ patchesJson6902: [{ path: to }] }),
  patchesStrategicMerge: (to) => ({ patchesStrategicMerge: [to] }),
  replacements: (to) => ({ replacements: [{ path: to }] }),
  "a generator's files": (to) => ({ configMapGenerator: [{ name: 'a', files: [`key=${to}`] }] }),
  "a generator's envs": (to) => ({ configMapGenerator: [{ name: 'a', envs: [to] }] }),
  "a generator's env": (to) => ({ configMapGenerator: [{ name: 'a', env: to }] }),
  generators: (to) => ({ generators: [to] }),
  validators: (to) => ({ validators: [to] }),
  'an inline generator': (to) => ({ generators: [plugin('ConfigMapGenerator', { files: [to] })] }),
  PatchTransformer: (to) => ({ transformers: [plugin('PatchTransformer', { path: to })] }),
  PatchStrategicMergeTransformer: (to) => ({
    transformers: [plugin('PatchStrategicMergeTransformer', { paths: [to] })],
  }),
  ReplacementTransformer: (to) => ({
    transformers: [plugin('ReplacementTransformer', { replacements: [{ path: to }] })],
  }),
  ValueAddTransformer: (to) => ({ transformers: [plugin('ValueAddTransformer', { targetFilePath: to })] }),
};

const REFUSALS = {
  'https://example.com/a.yaml': 'https://example.com/a.yaml is remote',
  'https://me:token@example.com/a': 'https://example.com/a is remote',
  'https://example.com/b.yaml?token': 'https://example.com/b.yaml is remote',
  'github.com/org/repo//base': 'github.com/org/repo//base is remote',
  'git@example.com:org/repo': 'git@example.com:org/repo is remote',
  'file:///etc': 'file:///etc is remote',
  '/etc/hostname': '/etc/hostname is an absolute path',
  '../../secret': '../../secret lies outside the repository',
  'link/a.yaml': 'app/link is a symbolic link',
  '../vendor/base': 'vendor is a Git submodule',
  '../big.yaml': '(--max-source-bytes)',
  'A.yaml': 'A.yaml does not exist',
};

test.for(Object.entries(PLACES))('what is not in the repository is refused by name in %s', async ([, place]) => {
  for (const [reference, message] of Object.entries(REFUSALS)) {
    const result = await build({ ...AROUND, 'app/kustomization.yaml': JSON.stringify(place(reference)) });
    expect(result).toMatchObject({
      message: expect.stringContaining(message),
      origin: { file: 'app/kustomization.yaml' },
    });
  }
});

test.for([
  [{ helmCharts: [{ name: 'a' }] }, 'as a HelmChart'],
  [{ generators: [plugin('HelmChartInflationGenerator', {})] }, 'as a HelmChart'],
  [{ generators: [plugin('ksops', { apiVersion: 'viaduct.ai/v1' })] }, 'ksops in viaduct.ai/v1 is a plugin'],
  [{ transformers: [plugin('constructor', {})] }, 'constructor in builtin is a plugin'],
  [{ transformers: [plugin('LabelTransformer', { Kind: 'PatchTransformer' })] }, 'unknown field Kind'],
  [{ resource: ['a.yaml'] }, 'has no field resource'],
  [{ spec: {} }, 'outfitter migrate'],
  [{ resources: [1] }, 'resources.0 must be a path'],
  [{ resources: ['..'] }, '. is a folder with no kustomization.yaml'],
  [{ patches: [{ path: '.' }] }, 'is a folder, where a file is needed'],
  [{ transformers: ['.'] }, 'form a cycle'],
] as const)('the kustomization %j is refused', async ([fields, message]) => {
  const result = await build({ ...AROUND, 'app/kustomization.yaml': JSON.stringify(fields) });
  expect(result).toMatchObject({ reason: 'RenderFailed', message: expect.stringContaining(message) });
});

const SECRET_PLACES = {
  files: (to) => ({ secretGenerator: [{ name: 'a', files: [`key=${to}`] }] }),
  envs: (to) => ({ secretGenerator: [{ name: 'a', envs: [to] }] }),
  env: (to) => ({ secretGenerator: [{ name: 'a', env: to }] }),
  'inline files': (to) => ({ generators: [plugin('SecretGenerator', { files: [to] })] }),
};

test.for(Object.entries(SECRET_PLACES))(
  "what a Secret's generator has in %s is refused without its text, which may be a literal",
  async ([, place]) => {
    for (const [reference, cause] of [
      ['hunter2', 'does not exist'],
      ['/hunter2', 'is an absolute path'],
      ['../../hunter2', 'lies outside the repository'],
      ['https://example.com/hunter2', 'is remote'],
    ]) {
      const { message }: any = await build({ 'app/kustomization.yaml': JSON.stringify(place(reference)) });
      expect(message).toContain(`app/kustomization.yaml, line 1: a file of a Secret's generator ${cause}`);
      expect(message).not.toContain('hunter2');
    }
  },
);

test.for([{ patches: [{ path: 'stringData:\n  a: hunter2' }] }, { patchesStrategicMerge: ['a: hunter2'] }])(
  'a patch in place of a path is not quoted in %j',
  async (fields) => {
    expect(await build({ 'app/kustomization.yaml': JSON.stringify(fields) })).toMatchObject({
      message: 'app/kustomization.yaml, line 1: [hidden] does not exist in the repository',
    });
  },
);

test('a fault in a base names that file and its line', async () => {
  const files = {
    'app/kustomization.yaml': 'resources: [../base]',
    'base/Kustomization': '# A base\nresources:\n- ../app/kustomization.yaml\n- gone.yaml',
  };
  expect(await build(files)).toMatchObject({
    message: 'base/Kustomization, line 4: gone.yaml does not exist in the repository',
    origin: { file: 'base/Kustomization', line: 4 },
  });
});

test('kustomize gets only what is referred to, and no file in place of a checked kustomization', () => {
  const written =
    'resources: [a.yaml, ../other/kustomization.yaml]\npatchesStrategicMerge: ["{/../../../etc/hostname"]';
  const tree = treeOf({
    ...AROUND,
    'app/b.yaml': OBJECT,
    'app/kustomization.yaml': written,
    'other/kustomization.yaml': 'resources: [/etc]',
  });
  const staging = new StagedFiles();
  new Staging(tree, DEFAULT_LIMITS, { built: new Map(), bases: new Map() }, staging).add('app');
  expect([...staging.files.keys()]).toEqual([
    'repository/app/kustomization.yaml',
    'repository/app/a.yaml',
    'other/repository/other/kustomization.yaml',
    'inline/3.yaml',
  ]);
  expect(JSON.parse(staging.files.get('repository/app/kustomization.yaml') as string)).toEqual({
    resources: ['./a.yaml', './../../other/repository/other/kustomization.yaml'],
    patchesStrategicMerge: ['./../../inline/3.yaml'],
  });
});

test('a folder with no kustomization gives its manifests, however they were saved', async () => {
  const files = {
    'app/a.yml': Buffer.from(`\ufeff${OBJECT}`, 'utf16le'),
    'app/deep/b.JSON': '{"apiVersion": "v1"}',
    'app/.github/ci.yaml': 'on: push',
    'app/renovate.json': '{}',
    'app/README.md': { is: 'link' },
    'app/Makefile': 'all:',
  };
  for (const path of ['app', './app/', '/app'])
    expect(await build(files, { path })).toEqual([
      { path: 'app/a.yml', text: OBJECT },
      { path: 'app/deep/b.JSON', text: '{"apiVersion": "v1"}' },
    ]);
});

test.for([
  [{ 'app/README.md': '' }, 'app has no kustomization and no manifest'],
  [{ 'apps/a.yaml': OBJECT }, 'app does not exist in the repository'],
  [{ app: OBJECT }, 'app is a file'],
  [{ 'app/a.yaml': OBJECT, 'app/more': { is: 'link' } }, 'app/more is a symbolic link'],
  [{ 'app/a.yaml': `${OBJECT}sops:\n  mac: ENC[AES256_GCM,data:]` }, 'app/a.yaml: it is encrypted with SOPS'],
  [{ 'app/kustomization.yaml': '', 'app/kustomization.yml': '' }, 'more than one kustomization'],
] as const)('the folder %j is refused', async ([files, message]) => {
  expect(await build(files)).toMatchObject({ message: expect.stringContaining(message) });
});
