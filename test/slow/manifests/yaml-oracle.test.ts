import { expect } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { canonicalJson } from '../../../src/lib/json.js';
import { readYaml } from '../../../src/manifests/yaml/reader.js';
import { writeYaml } from '../../../src/manifests/yaml/writer.js';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test } from '../../support/fixtures.js';
import { kubectlPath } from '../../support/paths.js';
import { run } from '../../support/run.js';

const SCALARS =
  `0644 0o644 0O644 -0644 +0644 0648 089 0 -0 00 0_0 1_000 1__0 _1 1_ 0x1F 0X1f -0x1F 0x 0xG 0x_1 0b101 -0b101 0B1 0b2
  1.0 1.10 1. .5 -.5 +.5 ._5 .5_0 1_0.5 1e3 1E3 1e+3 1e-7 1.e3 .e3 1e 1e400 1e21 12e03 0e0 1.5.2 9007199254740993
  9223372036854775807 -9223372036854775808 y Y n N yes Yes YES yEs no No NO on On ON oN off Off OFF true True TRUE tRUE false
  null Null NULL nUll ~ ~~ 2001-12-14 2001-12-14T21:59:43Z 12:30 1:2:3 190:20:30.15 . .. = + -+ inf NaN .Nan 1,000 10Mi v1 <<`.split(
    /\s+/,
  );

const HEAD = 'apiVersion: example.com/v1\nkind: Blob\nmetadata:\n  name: NAME\n';

const FORMS = {
  scalars: `spec:\n${SCALARS.map((text) => `- ${text}\n`).join('')}`,
  keys: 'spec: {1: a, 0x10: b, yes: c, off: d, 1.5: e, "y": f, 2001-12-14: g, __proto__: {h: i}}\n',
  anchors: 'spec:\n  base: &base {a: 1, b: [x, y]}\n  copy: *base\n  again: &base 2\n  last: *base\n',
  merges:
    'spec:\n  a: &a {x: 1, z: 1}\n  b: &b {x: 2, w: 2}\n  after: {<<: *a, x: 9}\n  before: {x: 9, <<: *a}\n  both: {<<: [*a, *b]}\n  quoted: {"<<": 1}\n',
  repeats: 'spec:\n  a: {x: 1}\n  a: {z: 2}\n',
  tags: 'spec: [!!str 1, !!int "2", !!float 3, !!bool "yes", !!null "", !!binary aGk=, !own 4, !!timestamp 2001-12-14]\n',
  blocks:
    'spec:\n  keep: |+\n    a\n\n  strip: >-\n    a\n    b\n\n     c\n  indented: |2\n     a\n  last: |\n    no newline',
  escapes: 'spec: ["\\x41\\u2028\\u2029", "\\e\\_\\t", "\\U0001F600", \'it\'\'s\', "a\\\n    b"]\n',
  empties: 'spec:\n  a:\n  b: ""\n  c: []\n  d: {}\n  e: [a, ]\n  f: {a, b: }\n',
  flow: 'spec:\n  args: [\n  "a",\n"b"\n]\n  map: {\n  a: 1,\n  b: [2,\n3] }\n  pairs: [a: 1, b]\n',
  quoted: 'spec:\n  nested:\n    text: "one\n  two\n\nthree"\n    other: \'a\n    b\'\n',
  tabs: 'spec:\n  a:\t1\n  b: 2\t# note\n',
  separators: '---\n--- # note\n# only a comment\n---\n\n',
  ended: 'spec: 1\n...\n',
};

const FILES = {
  ...Object.fromEntries(Object.entries(FORMS).map(([name, text]) => [name, HEAD + text])),
  windows: `\ufeff---\n\n---\n${HEAD}spec:\n  mode: 0644\n  enabled: yes\n  text: |\n    a\n    b\n---\n`.replaceAll(
    '\n',
    '\r\n',
  ),
  marks: `${HEAD}spec: 1\n---\n\ufeff${HEAD.replace('NAME', 'NAME-2')}spec: 2\n`,
  json: '{\n\t"apiVersion": "example.com/v1", "kind": "Blob", "metadata": {"name": "NAME"},\n\t"spec": ["a\\/b", "\\ud83d\\ude00", 1.0, 1e2, "yes"]\n}\n{"apiVersion":"example.com/v1","kind":"Blob","metadata":{"name":"NAME-2"},"spec":{"a":"}"}}',
};

/** The stored specs as text, so that a number past 2^53 is compared digit by digit. */
async function storedSpecs(server, s) {
  const items = (await server.client.text('GET', `/apis/${s.id}.example.com/v1/namespaces/${s.id}/blobs`)).replace(
    /(?<=[[,:])-?\d{16,}(?=[\],}])/g,
    '"int $&"',
  );
  return Object.fromEntries(JSON.parse(items).items.map(({ metadata, spec }) => [metadata.name, spec]));
}

test('awkward YAML is stored as kubectl apply --server-side stores it', async ({ s }) => {
  const group = `${s.id}.example.com`;
  const files = Object.entries(FILES).map(([name, text]) => [
    name,
    text.replaceAll('NAME', name).replaceAll('example.com', group),
  ]);
  await Promise.all([s.a, s.b].map((server) => server.apply(standInCrd(group, 'Blob', ['v1']))));
  await s.installed(Object.fromEntries(files));
  for (const [name, text] of files) {
    const { code, stderr } = await s.b.kubectl(['apply', '--server-side', '-n', s.id, '-f', '-'], text);
    expect([name, code, stderr]).toEqual([name, 0, '']);
  }
  const ours = await storedSpecs(s.a, s);
  expect(ours).toEqual(await storedSpecs(s.b, s));
  expect(ours.windows).toEqual({ mode: 420, enabled: true, text: 'a\nb\n' });
  expect(ours.scalars).toContain('int 9223372036854775807');
});

const kubectlReads = async (text) =>
  run(await kubectlPath(), ['patch', '--local', '--type=merge', '-p={}', '-o=json', '-f=-'], {
    input: HEAD + text,
    env: {},
  });

test.for([
  'spec: .inf',
  'spec: {{ x }}',
  'spec: *none',
  'spec: &a [*a]',
  'spec: !!int x',
  'spec: {~: 1}',
  'spec: {<<: 1}',
  'spec: a: b',
  'spec: "a',
  'spec: [a',
  'spec:\n\ta: 1',
  'spec: "\\q"',
  'spec: \x01',
  '--- spec: 1',
])('what kubectl refuses is refused: %j', async (text) => {
  expect((await kubectlReads(text)).code).not.toBe(0);
  expect(() => readYaml(HEAD + text, DEFAULT_LIMITS)).toThrow(expect.objectContaining({ line: expect.any(Number) }));
});

test('kubectl reads what toYaml writes as the same value', async () => {
  const spec = {
    list: [...SCALARS, '', ' a', 'a: b', 'a #b', '---', 'two\nlines\n', '\u0085\u2028\u007f'],
    keys: Object.fromEntries(SCALARS.map((text) => [text, 1e-7])),
  };
  expect(canonicalJson(JSON.parse((await kubectlReads(writeYaml({ spec }))).stdout).spec)).toBe(canonicalJson(spec));
});

test('characters that an apply body cannot hold bare arrive whole', async ({ s }) => {
  await s.installed(
    '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"odd"},"data":{"text":"\\u007f\\u0085\\u2028\\ufeff\\uffff"}}',
  );
  expect(await s.data('odd')).toEqual({ text: '\u007f\u0085\u2028\ufeff\uffff' });
});
