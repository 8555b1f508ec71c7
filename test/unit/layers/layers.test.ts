import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { findLayerFaults, listVariants, wantedBy } from '../../../src/api/variants.js';
import { describeMoves } from '../../../src/commands/diff/moves.js';
import { traceValues } from '../../../src/commands/values/trace.js';
import { mirroredImage } from '../../../src/manifests/mirrors.js';
import { forCluster, hasSameEffect } from '../../../src/revisions/cluster-revision.js';
import { decodeRevision, encodeRevision } from '../../../src/revisions/format.js';
import { buildValueFiles, toFoundValueFiles } from '../../../src/sources/directory/value-files.js';
import { MemoryTree } from '../../../src/sources/remote/tree.js';
import { listSamples } from '../../../src/workspace/samples.js';

const layer = (env, more = {}) => ({ name: env, clusterSelector: { matchLabels: { env } }, ...more });
const cluster = (labels, annotations?): any => ({ metadata: { name: 'east', namespace: 'n', labels, annotations } });
const ADDON = { kind: 'Addon', name: 'cni', version: '1.0.0', extraVersions: [{ version: '2.0.0' }] };
const CHART = { kind: 'HelmChart', name: 'app', chart: { version: '1.x' } };
const FOLDER = { kind: 'Directory', name: 'apps', path: 'base' };
const DATA = { kind: 'ConfigMap', name: 'data' };
const sourceRef = { kind: 'AddonCatalog', name: 'git' };

const revision = (spec = {}, files?: any, more = {}): any => ({
  id: 'aaaaaaaaaa',
  spec: { resources: [DATA], ...spec },
  sources: [{ entry: DATA, files: [] }],
  valuesFrom: [],
  valueFiles: files ? [toFoundValueFiles(Object.entries(files))] : [],
  ...more,
});

test('each distinct version and path is one variant, and an extra version does not defeat a layer that is below it', () => {
  const layers = [
    layer('dev', { entries: { cni: { version: '2.x' }, app: { version: '2.0.0' }, apps: { path: 'dev' } } }),
    layer('test', { entries: { app: { version: '2.0.0' }, apps: { path: 'base' } } }),
    layer('prod', { entries: { cni: { version: '1.0.0' } } }),
  ];
  const variants = listVariants({ resources: [ADDON, CHART, FOLDER], layers } as any);
  expect(variants.map(({ entry, layers }) => [wantedBy(entry), entry.extraVersions?.length, layers])).toEqual([
    ['1.0.0', 1, []],
    ['1.x', undefined, []],
    ['base', undefined, ['test']],
    ['2.x', 1, ['dev']],
    ['2.0.0', undefined, ['dev', 'test']],
    ['dev', undefined, ['dev']],
    ['1.0.0', 0, ['prod']],
  ]);
});

test.for([
  [{ cin: { version: '1' } }, 'entries.cin: the set has no entry of that name. It has cni, apps, data'],
  [{ constructor: { version: '1' } }, 'the set has no entry of that name'],
  [{ cni: { path: 'x' } }, 'Addon cni has no path'],
  [{ apps: { version: '1' } }, 'Directory apps has no version'],
  [{ data: { version: '1' } }, 'ConfigMap data has no version'],
  [{ cni: {} }, 'give a version or a path'],
])('the entries %j are refused', ([entries, message]: any) => {
  const spec: any = { resources: [ADDON, FOLDER, DATA], layers: [layer('dev', { entries })] };
  expect(findLayerFaults(spec)).toMatchObject([{ message: expect.stringContaining(message) }]);
});

const FILE = { sourceRef, path: 'v/{{cluster.labels.env}}.yaml' };
const PATCH = { target: { kind: 'A' }, merge: { a: 1 } };
const prod = (more) => ({ layers: [layer('prod', more)] });

test.for([
  ["another layer's values", revision(), revision({ layers: [layer('dev', { values: { a: 1 } })] }), true],
  ["its own layer's values", revision(), revision(prod({ values: { a: 1 } })), false],
  [
    'a value that its layer overrides',
    revision({ values: { a: 1 }, ...prod({ values: { a: 3 } }) }),
    revision({ values: { a: 2 }, ...prod({ values: { a: 3 } }) }),
    true,
  ],
  ['a value that moves into the set', revision(prod({ values: { a: 1 } })), revision({ values: { a: 1 } }), true],
  [
    'a value that moves into a file',
    revision({ values: { a: 1 } }),
    revision({ valueFiles: [FILE] }, { 'v/prod.yaml': { a: 1 } }),
    true,
  ],
  ['a patch that moves into the set', revision(prod({ patches: [PATCH] })), revision({ patches: [PATCH] }), true],
  [
    'a null that drops defaults',
    revision(prod({ values: { a: { b: 1 } } })),
    revision({ values: { a: null }, ...prod({ values: { a: { b: 1 } } }) }),
    false,
  ],
  ['a type', revision({ values: { a: 1 } }), revision({ values: { a: '1' } }), false],
  [
    "another cluster's file",
    revision({ valueFiles: [FILE] }, { 'v/prod.yaml': {} }),
    revision({ valueFiles: [FILE] }, { 'v/prod.yaml': {}, 'v/dev.yaml': { a: 1 } }),
    true,
  ],
  ['a file that it needs and lacks', revision({ valueFiles: [FILE] }, {}), revision({ valueFiles: [FILE] }, {}), false],
  ['prune', revision(), revision({ prune: true }), false],
  ["its layer's mirror", revision(), revision(prod({ mirrors: [{ from: 'a.io', to: 'b.io' }] })), false],
  ["the controller's mirror", revision(), revision({}, undefined, { mirrors: [{ from: 'a.io', to: 'b.io' }] }), false],
])('whether production is the same after a change of %s', ([, before, after, isSame]: any) => {
  expect(hasSameEffect(before, after, cluster({ env: 'prod' }))).toBe(isSame);
});

test.for([
  [{ into: 'a.b' }, { env: 'dev' }, { path: 'v/dev.yaml', values: { a: { b: { n: 1 } } } }],
  [{ path: './v//{{cluster.labels.env}}.yaml' }, { env: 'dev' }, { path: 'v/dev.yaml' }],
  [{}, { env: 'prod' }, { reason: 'SourceNotFound', message: expect.stringContaining('v/prod.yaml does not exist') }],
  [{}, {}, { message: expect.stringContaining('cluster.labels.env is missing') }],
  [{ optional: true }, { env: 'prod' }, { values: {} }],
  [{ optional: true }, {}, { values: {} }],
  [{ optional: true, path: '{{cluster.lables.env}}' }, {}, { message: expect.stringContaining('is missing') }],
  [
    { path: 'v/{{cluster.annotations.up}}.yaml' },
    {},
    { message: expect.stringContaining('must stay within one name') },
  ],
  [
    { path: '{{cluster.kubernetesMinor}}.yaml' },
    {},
    { message: expect.stringContaining('only what is in the Cluster') },
  ],
])('the value file %j for the labels %j', ([item, labels, picked]: any) => {
  const all = revision({ valueFiles: [{ ...FILE, ...item }] }, { 'v/dev.yaml': { n: 1 } });
  expect(forCluster(all, cluster(labels, { up: '../v/dev' })).pickedFiles).toMatchObject([picked]);
});

const CLEAN = 'replicas: 3\nimage: {tag: "1.30"}\nbig: 9007199254740993\nlist: [é]\n';
const build = (files, item = {}) => {
  const tree = new MemoryTree(
    new Map(Object.entries<any>(files).map(([path, text]) => [path, text === 'link' ? text : Buffer.from(text)])),
  );
  return buildValueFiles({ limits: DEFAULT_LIMITS } as any, tree, { ...FILE, ...item } as any);
};

test.for([
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['a byte order mark', `\ufeff${CLEAN}`],
  ['UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  ['comments and markers', `# Production\n---\n${CLEAN}...\n`],
  ['two documents', `replicas: 1\n---\n${CLEAN}`],
  ['JSON', '{"list": ["é"], "replicas": 3, "big": 9007199254740993, "image": {"tag": "1.30"}}'],
])('a value file with %s gives the same', async ([, text]) => {
  expect(await build({ 'v/dev.yaml': text })).toEqual([
    { path: 'v/dev.yaml', text: '{"big":9007199254740993,"image":{"tag":"1.30"},"list":["é"],"replicas":3}' },
  ]);
});

test.for([
  [{ 'v/dev.yaml': 'a: 1\n b: 2' }, 'v/dev.yaml, line 1: invalid YAML'],
  [{ 'v/dev.yaml': '- a' }, 'must be a map'],
  [{ 'v/dev.yaml': '<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> other\n' }, 'invalid YAML'],
  [{ 'v/dev.yaml': 'link' }, 'symbolic link'],
  [{ v: 'link' }, 'symbolic link'],
  [{ 'v/dev.yml': 'a: 1' }, 'no file in the repository matches'],
])('the value files %j are refused', async ([files, message]: any) => {
  await expect(build(files)).rejects.toThrow(message);
});

test('a path finds every file that it can stand for, and no other', async () => {
  const files = Object.fromEntries(
    ['a/eu-x.yaml', 'b/us-y.yaml', 'b/eu.yaml', '.git/eu-x.yaml', 'a/b/eu-x.yaml'].map((path) => [path, '']),
  );
  const path = '/{{cluster.name}}/{{cluster.labels.[example.com/region]}}-{{cluster.labels.env}}.yaml';
  expect((await build(files, { path })).map((file) => file.path)).toEqual(['a/eu-x.yaml', 'b/us-y.yaml']);
});

test('a stored revision has its variants, value files and mirrors', () => {
  const sources = [
    { entry: DATA, files: [] },
    { entry: DATA, variant: 'v', files: [] },
  ];
  const stored = revision({ valueFiles: [FILE] }, { 'v/dev.yaml': { n: 2n ** 60n } }, { sources, mirrors: [] });
  expect(decodeRevision(encodeRevision(stored))).toEqual({ ...stored, archives: new Map() });
});

test("a layer's mirror wins over a longer one of the controller's, and leaves the others", () => {
  const lists = [
    [
      { from: 'quay.io/cilium', to: 'own.io' },
      { from: 'ghcr.io', to: 'own.io' },
    ],
    [{ from: 'quay.io/', to: 'site.io/quay/' }],
  ];
  expect(['quay.io/cilium/a:1', 'ghcr.io/b', 'c'].map((image) => mirroredImage(image, lists))).toEqual([
    'site.io/quay/cilium/a:1',
    'own.io/b',
    'c',
  ]);
});

test('there is a sample for each layer and each value file, and every one has a file that it needs', () => {
  const clusterSelector = { matchExpressions: [{ key: 'env', operator: 'Exists' }] };
  const layers = [{ name: 'eu', clusterSelector: { matchLabels: { region: 'eu' } } }];
  const samples = listSamples(
    revision({ clusterSelector, layers, valueFiles: [FILE] }, { 'v/dev.yaml': {}, 'v/prod.yaml': {} }),
    'n',
  );
  expect(samples.map(({ cluster }) => cluster.metadata.labels)).toEqual([
    { env: 'dev' },
    { env: 'dev', region: 'eu' },
    { env: 'prod' },
  ]);
  expect(samples[2].name).toBe('a sample cluster with env=prod');
});

test('a move names the layers, and a downgrade in so many words', () => {
  const at = (version, ...layers) => ({ selection: { layers }, entries: [{ ...ADDON, version }] });
  expect(describeMoves(at('1.10.0', 'dev', 'eu'), at('1.9.0', 'prod', 'eu'))).toEqual([
    'moves from the layer dev to the layer prod',
    'Addon cni is downgraded from 1.10.0 to 1.9.0',
  ]);
  expect(describeMoves(at('1.9.0'), at('1.10.0'))).toEqual([]);
});

test('each value is traced to its place, with what it overrode', () => {
  const placed = [
    { place: 'low', values: { map: { kept: 1, over: 1 }, gone: { a: 1 }, list: [1, 2], 'a.b': 1, text: 'x' } },
    { place: 'mid', values: { map: { over: 2 }, text: { now: 'map' } } },
    { place: 'top', values: { map: { over: 3 }, gone: null, list: [3], text: {} } },
  ];
  expect(traceValues(placed as any)).toEqual([
    { path: 'a\\.b', value: 1, from: 'low' },
    { path: 'gone', value: null, from: 'top', overrode: [{ path: 'gone.a', value: 1, from: 'low' }] },
    { path: 'list', value: [3], from: 'top', overrode: [{ value: [1, 2], from: 'low' }] },
    { path: 'map.kept', value: 1, from: 'low' },
    {
      path: 'map.over',
      value: 3,
      from: 'top',
      overrode: [
        { value: 2, from: 'mid' },
        { value: 1, from: 'low' },
      ],
    },
    { path: 'text.now', value: 'map', from: 'mid', overrode: [{ path: 'text', value: 'x', from: 'low' }] },
  ]);
});
