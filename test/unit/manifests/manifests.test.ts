import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { decodeText } from '../../../src/manifests/text.js';
import { Renderer } from '../../../src/render/renderer.js';
import { HEAD, render } from '../../support/render.js';

const plain = (text, options = {}) => render(text, { template: false, ...options });
const patched = (...operations) =>
  plain(`${HEAD}spec: {a: &x {big: 9223372036854775807}, b: *x, list: [1]}`, {
    setPatches: [{ target: { kind: 'Thing' }, operations }],
  });

test.for([
  ['apiVersion: v1\nmetadata: {name: a}', 'line 1: the object has no kind'],
  [`${HEAD}---\n\napiVersion: v1\nkind: Job\nmetadata: {generateName: a-}`, 'line 6: the object has no metadata.name'],
  [
    'apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: {name: a}}\n- {kind: B}',
    'line 5: the object has no apiVersion',
  ],
  [HEAD.replace('name: a', 'name: 123'), 'line 1: metadata.name must be a string'],
  [HEAD.replace('name: a', 'name: ..'), 'line 1: metadata.name is not valid'],
  [HEAD.replace('name: a', 'name: a, namespace: x/y'), 'line 1: metadata.namespace is not valid'],
  [HEAD.replace('v1', '../v1'), 'line 1: apiVersion is not valid'],
  ['just some words', 'line 1: this is not a Kubernetes object'],
  [
    `${HEAD}spec: {{ values.a }}`,
    'line 4: a key is a map or a list; if this is {{ a template }}, set "template: true"',
  ],
  [`${HEAD.replace('Thing', 'Secret')}stringData: {pin: 1234}`, 'line 1: Secret a: stringData.pin must be a string'],
  ['{"apiVersion": "v1",\n"kind": }}', 'line 2: invalid YAML'],
])('%j is refused', ([text, cause]) => {
  expect(plain(text).message).toContain(`file, ${cause}`);
});

test('a kind that merely ends in List is an object, and an empty List is nothing', () => {
  expect(plain(HEAD.replace('Thing', 'AllowList')).objects).toMatchObject([{ kind: 'AllowList' }]);
  expect(plain('apiVersion: v1\nkind: List\nitems: null').objects).toEqual([]);
});

test('the hash ignores key order and comments, and sees content', () => {
  const hash = (spec) => plain(`${HEAD}spec: ${spec}`).objects[0].hash;
  expect(hash('{a: 1, b: 2}')).toBe(hash('{b: 2, a: 1} # note'));
  expect(hash('{a: 1, b: 2}')).not.toBe(hash('{a: 1, b: "2"}'));
});

test('a file is parsed once, for any number of clusters and values', () => {
  let reads = 0;
  const limits = new Proxy(DEFAULT_LIMITS, {
    get: (target, name) => (name === 'maxYamlDepth' && reads++, target[name]),
  });
  const renderer = new Renderer({ limits, now: () => 0 });
  const specFor = (v) => render(`${HEAD}spec: {{values.v}}`, { renderer, values: { v } }).spec;
  expect(specFor('first')).toBe('first');
  const afterFirst = reads;
  expect([specFor('second'), reads]).toEqual(['second', afterFirst]);
  expect(afterFirst).toBeGreaterThan(0);
});

test('text is decoded from UTF-8 and both kinds of UTF-16, and from nothing else', () => {
  const little = Buffer.from('\ufeffgrüß', 'utf16le');
  expect([Buffer.from('\ufeffgrüß'), little, Buffer.from(little).swap16()].map(decodeText)).toEqual([
    'grüß',
    'grüß',
    'grüß',
  ]);
  expect(() => decodeText(Buffer.from('grüß', 'latin1'))).toThrow('not UTF-8');
});

test('a patch changes one alias of an anchor, keeps large integers, and leaves the next render alone', () => {
  const { objects } = patched(
    { op: 'test', path: '/spec/list/0', value: 1 },
    { op: 'copy', from: '/spec/a', path: '/spec/c' },
    { op: 'replace', path: '/spec/a/big', value: null },
    { op: 'move', from: '/spec/list', path: '/spec/x~1y' },
    { op: 'add', path: '/spec/x~1y/-', value: 2 },
  );
  const big = '{"big":9223372036854775807}';
  expect(objects[0].body).toContain(`"spec":{"a":{"big":null},"b":${big},"c":${big},"x/y":[1,2]}`);
  expect(patched({ op: 'remove', path: '/spec/b' }).objects[0].body).toContain(`"spec":{"a":${big},"list":[1]}`);
});

test.for([
  [{ op: 'remove', path: '/spec/none' }, 'remove /spec/none: the path does not exist'],
  [{ op: 'replace', path: '/spec/constructor', value: 1 }, 'the path does not exist'],
  [{ op: 'add', path: '/spec/none/deeper', value: 1 }, 'the parent of the path does not exist'],
  [{ op: 'add', path: '/spec/list/5', value: 1 }, 'the index is past the end'],
  [{ op: 'add', path: '/spec/x' }, 'it needs a value'],
  [{ op: 'add', path: '/__proto__/x', value: 1 }, 'the parent of the path does not exist'],
  [{ op: 'copy', from: '/spec/constructor', path: '/spec/x' }, 'from /spec/constructor does not exist'],
  [{ op: 'test', path: '/spec/list/0', value: 2 }, 'test failed: the value differs'],
  [{ op: 'remove', path: '/kind' }, 'the object has no kind'],
])('the patch %j fails without quoting the object', ([operation, cause]: any) => {
  const { message } = patched(operation);
  expect(message).toMatch(/^The set's patches\[0\]: Thing a: /);
  expect(message).toContain(cause);
  expect(message).not.toContain('9223');
});

test('patches cannot double an object without end', () => {
  const renderer = new Renderer({ limits: { ...DEFAULT_LIMITS, maxRenderBytes: 100_000 }, now: () => 0 });
  const operations = Array.from({ length: 100 }, (_, index) => ({
    op: 'copy',
    from: '/spec',
    path: `/spec/k${index}`,
  }));
  expect(plain(`${HEAD}spec: {}`, { renderer, setPatches: [{ target: { name: 'a' }, operations }] }).message).toContain(
    '--max-render-bytes',
  );
});

test.for([
  ['A=1 B=$(A) A=2 C=$(A)', 'A_SHADOWED_0=1 B=$(A_SHADOWED_0) A=2 C=$(A)'],
  ['A=1 A=$(A):2 A=$(A):3', 'A_SHADOWED_0=1 A_SHADOWED_1=$(A_SHADOWED_0):2 A=$(A_SHADOWED_1):3'],
  ['A=1 B=$$(A) A=$(B)', 'B=$$(A) A=$(B)'],
])('the variables %s expand as they would with their duplicates', ([given, sent]) => {
  const envOf = (text) => text.split(' ').map((pair) => ({ name: pair.split('=')[0], value: pair.split('=')[1] }));
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, spec: { containers: [{ env: envOf(given) }] } };
  expect(render(JSON.stringify(pod), { template: false }).spec.containers[0].env).toEqual(envOf(sent));
});
