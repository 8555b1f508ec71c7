import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { readCatalogFiles } from '../../../src/sources/catalog/files.js';
import { buildDirectory } from '../../../src/sources/directory/build.js';
import { MemoryTree } from '../../../src/sources/remote/tree.js';
import { LFS_POINTER } from '../../support/kustomizations.js';

const OBJECT = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n';
const NO_PROGRAMS: any = { limits: DEFAULT_LIMITS };
const treeOf = (files) =>
  new MemoryTree(new Map(Object.entries<string>(files).map(([path, text]) => [path, Buffer.from(text)])));
const refusal = (path) => ({ message: expect.stringContaining(`${path}: it is in Git LFS`) });

test.for([
  { configMapGenerator: [{ name: 'a', files: ['key=large'] }] },
  { secretGenerator: [{ name: 'a', files: ['large'] }] },
  { configMapGenerator: [{ name: 'a', envs: ['large'] }] },
  { resources: ['large'] },
  { patches: [{ path: 'large' }] },
  { transformers: ['large'] },
])('a kustomization with %j is refused if that file is in Git LFS', async (fields) => {
  const tree = treeOf({ 'app/kustomization.yaml': JSON.stringify(fields), 'app/large': LFS_POINTER });
  expect(await buildDirectory(NO_PROGRAMS, tree, { path: 'app' })).toMatchObject({
    ...refusal('app/large'),
    origin: { file: 'app/large' },
  });
});

test.for(['app/crds.yaml', 'app/crds.json', 'app/kustomization.yaml'])(
  'a folder whose %s is in Git LFS is refused',
  async (path) => {
    for (const pointer of [LFS_POINTER, LFS_POINTER.replaceAll('\n', '\r\n')]) {
      const tree = treeOf({ 'app/a.yaml': OBJECT, [path]: pointer });
      expect(await buildDirectory(NO_PROGRAMS, tree, { path: 'app' })).toMatchObject(refusal(path));
    }
  },
);

test('a file in Git LFS that a folder does not use, or a text that quotes a pointer, is no fault', async () => {
  const text = `${OBJECT}data: {example: ${JSON.stringify(LFS_POINTER)}}`;
  const tree = treeOf({ 'app/a.yaml': text, 'app/logo.png': LFS_POINTER, 'other/b.yaml': LFS_POINTER });
  expect(await buildDirectory(NO_PROGRAMS, tree, { path: 'app' })).toEqual([{ path: 'app/a.yaml', text }]);
});

test.for([
  ['agent/addon.yaml', true],
  ['agent/values.yaml.hbs', true],
  ['agent/templates/more/crds.yaml', true],
  ['agent/v2/crds.yaml.hbs', true],
  ['agent/logo.png', false],
  ['agent/examples/large.yaml', false],
  ['agent/templates/notes.md', false],
  ['agent/templates/.old/crds.yaml', false],
] as const)("a catalog's %s in Git LFS is refused: %s", async ([path, isUsed]) => {
  const tree = treeOf({
    'agent/addon.yaml': 'name: agent\nversions: [{version: 1.0.0}, {version: 2.0.0, templates: v2}]',
    'agent/templates/a.yaml': OBJECT,
    [path]: LFS_POINTER,
  });
  const result = await readCatalogFiles(NO_PROGRAMS, tree);
  expect(result instanceof Map ? 'accepted' : result).toEqual(
    isUsed ? { tag: 'Problem', reason: 'InvalidCatalog', ...refusal(path) } : 'accepted',
  );
});
