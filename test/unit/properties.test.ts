// Seeded properties of all that reads a user's text. A failure names its seed, which OUTFITTER_SEEDS runs alone.
import jsonPatch from 'fast-json-patch';
import { expect, test } from 'vitest';
import { canonicalJson, sameJson } from '../../src/api/json.js';
import { DEFAULT_LIMITS as limits } from '../../src/api/limits.js';
import { parseKubeconfig } from '../../src/clusters/kubeconfig.js';
import { InputError } from '../../src/render/errors.js';
import { applyPatches } from '../../src/render/patches.js';
import { readYaml, readYamlValue } from '../../src/render/yaml/reader.js';
import { displayYaml, writeYaml } from '../../src/render/yaml/writer.js';
import { kubeconfigOf } from '../../src/sandbox/access.js';
import { Authority } from '../../src/sandbox/authority.js';
import { awkwardText, awkwardValue, mangled, seeded, seeds } from '../support/random.js';
import { HEAD, render } from '../support/render.js';

const SECRET = 'hunter2';

function forAll(check) {
  for (const seed of seeds(400)) {
    try {
      check(seeded(seed));
    } catch (error: any) {
      throw Object.assign(error, { message: `seed ${seed}: ${error.message}` });
    }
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
  forAll((random) => {
    const value = { value: awkwardValue(random) };
    for (const text of [writeYaml(value), displayYaml(value), canonicalJson(value)]) {
      const saved = random.pick(['', '\ufeff']) + text.replaceAll('\n', random.pick(['\n', '\r\n']));
      expect(canonicalJson(readYamlValue(saved, limits))).toBe(canonicalJson(value));
    }
  });
});

test('YAML: a mangled file is read as JSON values, or refused without being quoted', () => {
  forAll((random) => {
    const whole = `a: &a {b: [${SECRET}, "${SECRET}"]}\nc:\n  <<: *a\n  d: |\n    ${SECRET}\n---\n${displayYaml(awkwardValue(random))}`;
    for (const { value } of resultOf(() => readYaml(mangled(random, whole), limits)) ?? [])
      expect(canonicalJson(readYamlValue(writeYaml(value), limits))).toBe(canonicalJson(value));
  });
});

test('sameJson agrees with canonical JSON', () => {
  forAll((random) => {
    const a = awkwardValue(random, 2);
    const b = random.pick([
      JSON.parse(canonicalJson(a)),
      awkwardValue(random, 2),
      { ...a, gone: undefined },
      { ...a, more: null },
    ]);
    const same = canonicalJson(a) === canonicalJson(b);
    expect([sameJson(a, b), sameJson(b, a)]).toEqual([same, same]);
  });
});

test('templates: toYaml and toJson give any value whole, wherever they stand', () => {
  const text = `${HEAD}spec:\n  inline: {{toYaml values.v}}\n  json: {{toJson values.v}}\n  below:\n    {{toYaml values.v}}\n  list:\n    - {{toYaml values.v}}\n`;
  forAll((random) => {
    const v = [awkwardValue(random)];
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
  forAll((random) => {
    const values = { secret: SECRET, n: 1, list: [awkwardText(random), 2] };
    const { objects, message = '' } = render(mangled(random, whole, insertions), { values });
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
  const tame = (random) => JSON.parse(JSON.stringify(awkwardValue(random)).replace(/__proto__|constructor/g, 'word'));
  forAll((random) => {
    const [before, after] = [0, 1].map(() => ({
      apiVersion: 'v1',
      kind: 'Thing',
      metadata: { name: 'a' },
      spec: { v: tame(random) },
    }));
    const patches: any = [{ target: { kind: 'Thing' }, operations: jsonPatch.compare(before!, after!) }];
    expect(
      applyPatches([{ object: before! }], patches, { place: 'patches', targetNamespace: 'default', limits }),
    ).toEqual([{ object: after }]);
  });
});

test('patches: any operations give the same result twice or a refusal, and change nothing that they are given', () => {
  forAll((random) => {
    const object = { apiVersion: 'v1', kind: 'Thing', metadata: { name: 'a' }, spec: [SECRET, awkwardValue(random)] };
    const pointers = pointersInto(object.spec, '/spec');
    const operations = Array.from({ length: 1 + random.below(3) }, () => ({
      op: random.pick(['add', 'add', 'remove', 'replace', 'move', 'copy', 'test']),
      path: random.pick(pointers),
      from: random.pick(pointers),
      value: awkwardValue(random, 1),
    }));
    const given = canonicalJson([object, operations]);
    const scope = { place: 'patches', targetNamespace: 'default', limits };
    const once = () => canonicalJson(resultOf(() => applyPatches([{ object }], [{ target: {}, operations }], scope)));
    expect([once(), canonicalJson([object, operations])]).toEqual([once(), given]);
  });
});

test('kubeconfigs: a mangled one gives inline credentials for https, or is refused without being quoted', async () => {
  const authority = await Authority.create('test');
  const users = [{ token: SECRET }, await authority.clientCertificate('admin')];
  const files = users.map((user) =>
    kubeconfigOf({ url: 'https://api.example.com:6443', ca: authority.pair.cert, user }),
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
  forAll((random) => {
    const lines = random.pick(files).split('\n');
    const at = random.below(lines.length);
    const field = `${/^ */.exec(lines[at])![0]}${random.pick(fields)}: ${canonicalJson(awkwardValue(random, 1))}`;
    const text = random.pick([
      mangled(random, lines.join('\n')),
      lines.toSpliced(at, random.below(2), field).join('\n'),
    ]);
    const { route, authorization = '' } = resultOf(() => parseKubeconfig(Buffer.from(text))) ?? {
      route: { server: 'https://' },
    };
    expect([route.server, authorization]).toEqual([
      expect.stringMatching(/^https:\/\//),
      expect.stringMatching(/^[ -~]*$/),
    ]);
    const unsafe = random.pick(['exec', 'auth-provider', 'tokenFile', 'client-key', 'client-certificate']);
    const hostile = lines
      .join('\n')
      .replace(/^ {4}user:\n/m, `$&      ${unsafe}: ${writeYaml(`${SECRET}${awkwardText(random)}`)}\n`);
    expect(() => parseKubeconfig(Buffer.from(hostile))).toThrow(`user.${unsafe} `);
  });
});
