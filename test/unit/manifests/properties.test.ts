// Properties of everything that reads a user's text. A failure prints its seed and a shrunk counterexample.
import fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import { expect, test } from 'vitest';
import { DEFAULT_LIMITS as limits } from '../../../src/api/limits.js';
import { parseKubeconfig } from '../../../src/clusters/kubeconfig.js';
import { canonicalJson, escapeForYaml, sameJson } from '../../../src/lib/json.js';
import { InputError } from '../../../src/manifests/errors.js';
import { applyPatches } from '../../../src/manifests/patches/patches.js';
import { readYaml, readYamlValue } from '../../../src/manifests/yaml/reader.js';
import { displayYaml, writeYaml } from '../../../src/manifests/yaml/writer.js';
import { Authority, formatKubeconfig } from '../../../src/sandbox/access.js';
import { seeds } from '../../support/random.js';
import { HEAD, render } from '../../support/render.js';

const SECRET = 'hunter2';

/** Pieces of text that YAML, JSON Pointer or JavaScript gives a meaning to. */
const AWKWARD = [
  ...['', ' ', '\n', '\t', '\r', ': ', ' #', '- '],
  ...'--- ... " \' \\ { } [ ] , &a *a ! | > << = ? % @ / ~1 0 -'.split(' '),
  ...'yes N null ~ 0644 1_000 1e3 .inf 12:30 2027-01-05'.split(' '),
  ...['é', '😀', '\u0085', '\u2028', '\ufeff', '__proto__', 'constructor', 'word'],
];

const FEW = { maxLength: 3 };
const awkwardText = fc.string({ unit: fc.constantFrom(...AWKWARD.filter(Boolean)), ...FEW });

/** A JSON value whose keys and strings are awkward. */
function awkwardValue(depth = 3): fc.Arbitrary<any> {
  const scalars = [fc.constantFrom(null, true, false, 0, -7, 1.5, 1e21, 2 ** 40), awkwardText, awkwardText];
  if (depth === 0) return fc.oneof(...scalars);
  const inner = awkwardValue(depth - 1);
  const [list, map] = [fc.array(inner, FEW), fc.array(fc.tuple(awkwardText, inner), FEW).map(Object.fromEntries)];
  return fc.oneof(...scalars, list, list, map, map);
}

/** Picks from a list, or a position in a text, whose length is not known until the property runs. */
const index = fc.noBias(fc.nat());
const pick = (items, at) => items[at % items.length];

/** The text after a few cuts, repeats and insertions. */
function mangled(original: fc.Arbitrary<string>, insertions = AWKWARD) {
  const edit = fc.record({
    position: index,
    // A number repeats that much of the text before the position.
    insert: fc.oneof(fc.constant(''), { arbitrary: fc.constantFrom(...insertions), weight: 2 }, index),
    cut: fc.constantFrom(0, 0, 1, 5),
  });
  const apply = (text, { position, insert, cut }) => {
    const at = position % (text.length + 1);
    const inserted = typeof insert === 'string' ? insert : text.slice(at - (insert % (at + 1)), at);
    return text.slice(0, at) + inserted + text.slice(at + cut);
  };
  return fc
    .tuple(original, fc.array(edit, { minLength: 1, maxLength: 4 }))
    .map(([text, edits]) => edits.reduce(apply, text));
}

/** Checks 100 cases for each seed. No case may pollute Object.prototype. */
function forAll(arbitraries: fc.Arbitrary<any>[], check) {
  for (const seed of seeds(4)) {
    const property = fc.property(fc.tuple(...arbitraries), (values) => void check(...values));
    fc.assert(property, { seed, numRuns: 100 });
  }
  expect(Object.keys(Object.prototype)).toEqual([]);
}

/** The result, or undefined after a refusal. That must be an InputError, and must quote no secret. */
function resultOf(read) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof InputError) || error.message.includes(SECRET)) throw error;
    return undefined;
  }
}

test('YAML: any value reads back as it was written, in each style and with any line ends', () => {
  forAll([awkwardValue(), fc.constantFrom('', '\ufeff'), fc.constantFrom('\n', '\r\n')], (inner, bom, lineEnd) => {
    const value = { value: inner };
    for (const text of [writeYaml(value), displayYaml(value), canonicalJson(value)]) {
      const saved = bom + text.replaceAll('\n', lineEnd);
      expect(canonicalJson(readYamlValue(saved, limits))).toBe(canonicalJson(value));
    }
  });
});

test('YAML: a mangled file is read as JSON values, or refused without being quoted', () => {
  const head = `a: &a {b: [${SECRET}, "${SECRET}"]}\nc:\n  <<: *a\n  d: |\n    ${SECRET}\n---\n`;
  forAll([mangled(awkwardValue().map((value) => head + displayYaml(value)))], (text) => {
    for (const { value } of resultOf(() => readYaml(text, limits)) ?? [])
      expect(canonicalJson(readYamlValue(writeYaml(value), limits))).toBe(canonicalJson(value));
  });
});

test('sameJson agrees with canonical JSON', () => {
  forAll([awkwardValue(2), awkwardValue(2)], (a, other) => {
    for (const b of [JSON.parse(canonicalJson(a)), other, { ...a, gone: undefined }, { ...a, more: null }]) {
      const same = canonicalJson(a) === canonicalJson(b);
      expect([sameJson(a, b), sameJson(b, a)]).toEqual([same, same]);
    }
  });
});

test('templates: toYaml and toJson give any value whole, wherever they stand', () => {
  const text = `${HEAD}spec:\n  inline: {{toYaml values.v}}\n  json: {{toJson values.v}}\n  below:\n    {{toYaml values.v}}\n  list:\n    - {{toYaml values.v}}\n`;
  forAll([awkwardValue()], (value) => {
    const v = [value];
    const { spec, message } = render(text, { values: { v } });
    expect(message ?? canonicalJson(spec)).toBe(canonicalJson({ inline: v, json: v, below: v, list: [v] }));
  });
});

test('templates: a mangled one renders or names its line, and shows no value', () => {
  const whole = `${HEAD}spec:\n  a: {{quote values.secret}}\n  {{#each values.list}}\n  k{{@index}}: {{default this.x (b64enc @root.values.secret)}}\n  {{/each}}\n  {{#if (eq values.n 1)}}b: {{join values.list ","}}{{/if}}\n`;
  const pieces = '{{ }} {{{ }}} {{# {{/ {{> {{* {{^ {{! {{~ ( ) = @ ../ [ ] " | \\ else this . as'.split(' ');
  const words = [
    'toYaml',
    'indent',
    'lookup',
    'fromYaml',
    'b64dec',
    'semver',
    'log',
    'with',
    'constructor',
    '__proto__',
    'null',
    '-1',
  ];
  const insertions = [
    ...pieces,
    ...words.flatMap((word) => [` ${word} `, `{{${word} values.secret}}`, `{{#${word} values}}{{/${word}}}`]),
  ];
  forAll([mangled(fc.constant(whole), insertions), awkwardText], (text, item) => {
    const { objects, message = '' } = render(text, { values: { secret: SECRET, n: 1, list: [item, 2] } });
    expect(objects ? 'rendered' : message).toMatch(/^rendered$|^file, line \d+: /);
    expect(message).not.toContain(SECRET);
  });
});

function pointersInto(value, path) {
  const children = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  const below = children.flatMap(([key, item]) => pointersInto(item, `${path}/${jsonPatch.escapePathComponent(key)}`));
  return [path, `${path}/new`, `${path}/-`, `${path}/9`, `${path}/__proto__/x`, ...below];
}

test('patches: the difference between two values turns one into the other', () => {
  const thing = awkwardValue().map((value) => ({
    apiVersion: 'v1',
    kind: 'Thing',
    metadata: { name: 'a' },
    spec: { v: JSON.parse(JSON.stringify(value).replace(/__proto__|constructor/g, 'word')) },
  }));
  forAll([thing, thing], (before, after) => {
    const patches: any = [{ target: { kind: 'Thing' }, operations: jsonPatch.compare(before, after) }];
    expect(applyPatches([{ object: before }], patches, { owner: 'set', targetNamespace: 'default', limits })).toEqual([
      { object: after },
    ]);
  });
});

test('patches: any operations give the same result twice or a refusal, and change nothing that they are given', () => {
  const operation = fc.record({
    op: fc.constantFrom('add', 'add', 'remove', 'replace', 'move', 'copy', 'test'),
    path: index,
    from: index,
    value: awkwardValue(1),
  });
  forAll([awkwardValue(), fc.array(operation, { minLength: 1, maxLength: 3 })], (value, drawn) => {
    const object = { apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' }, spec: [SECRET, value] };
    const pointers = pointersInto(object.spec, '/spec');
    const operations = drawn.map((one) => ({ ...one, path: pick(pointers, one.path), from: pick(pointers, one.from) }));
    const given = canonicalJson([object, operations]);
    const scope = { owner: 'set', targetNamespace: 'default', limits };
    const once = () => canonicalJson(resultOf(() => applyPatches([{ object }], [{ target: {}, operations }], scope)));
    expect([once(), canonicalJson([object, operations])]).toEqual([once(), given]);
  });
});

test('kubeconfigs: a mangled one gives inline credentials for https, or is refused without being quoted', async () => {
  const authority = await Authority.create('test');
  const users = [{ token: SECRET }, await authority.clientCertificate('admin')];
  const files = users.map((user) =>
    formatKubeconfig({ url: 'https://api.example.com:6443', ca: authority.pair.cert, user }),
  );
  const fields = [
    'server',
    'token',
    'username',
    'client-key-data',
    'tls-server-name',
    'insecure-skip-tls-verify',
    'user',
    'name',
  ];
  const file = fc.constantFrom(...files);
  const withOddField = fc
    .tuple(file, index, fc.constantFrom(...fields), awkwardValue(1), fc.nat(1))
    .map(([text, position, field, value, replaced]) => {
      const lines = text.split('\n');
      const at = position % lines.length;
      return lines.toSpliced(at, replaced, `${/^ */.exec(lines[at])![0]}${field}: ${canonicalJson(value)}`).join('\n');
    });
  forAll([fc.oneof(mangled(file), withOddField)], (text) => {
    const { route, authorization = '' } = resultOf(() => parseKubeconfig(Buffer.from(text))) ?? {
      route: { server: 'https://' },
    };
    expect([route.server, authorization]).toEqual([
      expect.stringMatching(/^https:\/\//),
      expect.stringMatching(/^[ -~]*$/),
    ]);
  });
  const unsafeField = fc.constantFrom('exec', 'auth-provider', 'tokenFile', 'client-key', 'client-certificate');
  forAll([file, unsafeField, awkwardText], (text, unsafe, suffix) => {
    const hostile = text.replace(/^ {4}user:\n/m, `$&      ${unsafe}: ${writeYaml(`${SECRET}${suffix}`)}\n`);
    expect(() => parseKubeconfig(Buffer.from(hostile))).toThrow(`user.${unsafe} `);
  });
});

test('canonical JSON is the same whatever the order of the keys, and is what JSON.stringify gives for sorted ones', () => {
  const plainly = (value) => {
    if (Array.isArray(value)) return `[${value.map(plainly).join()}]`;
    if (typeof value !== 'object' || value === null) return JSON.stringify(value);
    const members = Object.keys(value)
      .sort()
      .map((key) => `${JSON.stringify(key)}:${plainly(value[key])}`);
    return `{${members.join()}}`;
  };
  const key = fc.constantFrom('', 'a', 'b', 'B', '9', '10', 'k:{"x"}', '\\', 'é', 'toJSON');
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof({ maxDepth: 5 }, fc.jsonValue({ maxDepth: 1 }), fc.dictionary(key, tie('tree'), { maxKeys: 3 })),
  }));
  const holds = (value) => {
    const parsed = JSON.parse(JSON.stringify(value));
    expect(canonicalJson(parsed)).toBe(escapeForYaml(plainly(parsed)));
    expect(canonicalJson(JSON.parse(plainly(parsed)))).toBe(canonicalJson(parsed));
  };
  fc.assert(fc.property(tree, holds), { seed: 1, numRuns: 1000 });
});
