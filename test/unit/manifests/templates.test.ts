import { expect, test } from 'vitest';
import { renderName } from '../../../src/manifests/template/name-template.js';
import { seeded } from '../../support/random.js';
import { CLUSTER, HEAD, render } from '../../support/render.js';

const values = {
  one: 1,
  two: 2,
  zero: 0,
  no: false,
  empty: '',
  word: 'a<b>&"c"',
  digits: '0644',
  list: ['x', 'yes'],
  map: { b: 'on', a: [1, { c: 'two\nlines' }] },
  pem: 'first\nsecond\n',
};

test.for([
  ['{{values.one}}', 1],
  ['{{values.no}}', false],
  ['{{values.digits}}', '0644'],
  ['{{values.empty}}', ''],
  ['{{values.one}}{{values.two}}', '12'],
  ['"{{values.one}}"', '1'],
  ["'{{values.word}}'", values.word],
  ['[{{values.one}}, {{quote values.one}}]', [1, '1']],
  ['--flag={{quote values.digits}}', '--flag="0644"'],
  ['{{fromYaml values.digits}}', 420],
  ['{{toJson values.map}}', values.map],
  ['{{quote (toJson values.list)}}', '["x","yes"]'],
  ['{{toYaml values.map}}', values.map],
  ['\n  own: 1\n{{indent (toYaml values.map) 2}}', { own: 1, ...values.map }],
  ['\n  own: 1\n{{indent 2 (toYaml values.map)}}', { own: 1, ...values.map }],
  ['\n  - own\n  {{toYaml values.list}}', ['own', 'x', 'yes']],
  ['\n  - {{toYaml values.map}}', [values.map]],
  ['|\n  {{values.pem}}', values.pem],
  ['|\n{{indent 2 values.pem}}', values.pem],
  ['|\n  key: |\n{{indent 4 values.pem}}\n  next: 1', 'key: |\n  first\n  second\nnext: 1\n'],
  ['|\n  {"a": {{quote values.word}} }', '{"a": "a<b>&\\"c\\"" }\n'],
  ['|\n  {{toYaml values.list}}', '- x\n- "yes"\n'],
  ['{{b64dec (b64enc values.word)}}', values.word],
  ['{{trim "  a b "}}', 'a b'],
  ['[{{upper "aé"}}, {{lower cluster.name}}]', ['AÉ', 'east']],
  [
    '[{{ne 1 2}}, {{ne values.list values.list}}, {{lt values.one values.two}}, {{gt "10" 9}}]',
    [true, false, true, true],
  ],
  ['[{{replace values.digits "4" "$&"}}, {{replace "4" "x" values.digits}}]', ['06$&$&', '06xx']],
  [
    '{{toJson (list (split "a.b" ".") (split "6" values.digits) (split values.empty ","))}}',
    [['a', 'b'], ['0', '44'], []],
  ],
  [
    '[{{contains values.list "yes"}}, {{contains "64" values.digits}}, {{contains values.list "y"}}]',
    [true, true, false],
  ],
  ['{{concat cluster.name "-" values.one}}', 'east-1'],
  ['{{toJson (concat values.list (list values.one values.map) (list))}}', ['x', 'yes', 1, values.map]],
  ['{{sha256 "abc"}}', 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'],
  ['{{default values.none.deeper "fallback"}}', 'fallback'],
  ['{{default "fallback" values.one}}', 1],
  ['[{{default values.zero 5}}, {{default values.no true}}]', [0, false]],
  ['{{required values.one "give one"}}', 1],
  ['{{join values.list ","}} {{join "+" values.list}}', 'x,yes x+yes'],
  ['{{#if (and (eq values.one 1) (not values.none) (or values.none values.two))}}a{{else}}b{{/if}}', 'a'],
  ['{{#if values.none}}a{{else if values.one}}b{{/if}}{{#unless values.none}}c{{/unless}}', 'bc'],
  ['[{{semver cluster.kubernetesVersion ">=1.34"}}, {{semver "<1.34" cluster.kubernetesVersion}}]', [true, false]],
  [
    '\n{{#each values.list as |item|}}\n  - {{@index}}:{{item}}:{{../cluster.name}}\n{{/each}}',
    ['0:x:east', '1:yes:east'],
  ],
  ['\n{{#each cluster.labels}}\n  {{@key}}: {{this}}\n{{/each}}', { 'example.com/tier': 'gold' }],
  ['{{#with cluster.variables.size}}{{nodes}}{{/with}}', 3],
  ['{{cluster.labels.[example.com/tier]}} {{lookup cluster.labels "example.com/tier"}}', 'gold gold'],
  ['[{{cluster.podCIDR}}, {{cluster.podCIDRv4}}, {{cluster.podCIDRv6}}]', ['fd00::/56', '10.1.0.0/16', 'fd00::/56']],
  [
    '[{{cluster.serviceCIDR}}, {{cluster.serviceDomain}}, {{cluster.kubernetesMinor}}]',
    ['10.96.0.0/12', 'cluster.local', '1.34'],
  ],
  ['"\\{{ $labels.x }}"', '{{ $labels.x }}'],
  ['a {{~! gone ~}}\n  b', 'ab'],
])('spec: %j', ([text, expected]: any) => {
  const result = render(`${HEAD}spec: ${text}\n`, { values });
  expect(result.message ?? result.spec).toEqual(expected);
});

test.for([
  ['{{values.none}}', 'values.none is missing'],
  ['{{quote (b64enc values.none)}}', 'values.none is missing'],
  ['{{#if (eq values.none 1)}}{{/if}}', 'values.none is missing'],
  ['{{#each values.none}}{{/each}}', 'values.none is missing'],
  ['{{cluster.endpoint.host}}', 'cluster.endpoint.host is missing'],
  ['{{values.constructor}}', 'values.constructor is missing'],
  ['{{lookup values "constructor"}}', 'the result of (lookup values ...) is missing'],
  ['{{default values.none values.neither}}', 'the result of (default values.none values.neither) is missing'],
  ['{{required values.empty "give one"}}', 'give one'],
  ['{{values.map}}', 'a map stands where text is needed; use toYaml'],
  ['{{quote values.list}}', 'a list stands where text is needed'],
  ['{{#each values.word}}{{/each}}', '#each takes a list or a map'],
  ['{{b64dec values.word}}', 'b64dec was given text that is not base64'],
  ['{{indent values.word -1}}', 'indent takes a text and a whole number'],
  ['{{semver values.word "1"}}', 'semver takes a version and a range'],
  ['{{lt "1.10.0" "1.9.0"}}', 'lt compares numbers. For versions, use semver'],
  ['{{concat values.list "x"}}', 'concat takes either lists or texts'],
  ['{{replace values.word "" "x"}}', 'replace takes a text, what to find in it'],
  ['{{split values.word ""}}', 'split takes a text and a separator that is not empty'],
  ['{{log values.word}}', 'there is no helper "log"'],
  ['{{eq 1}}', 'eq takes 2 arguments'],
  ['{{#values}}{{/values}}', '#values is not a block'],
  ['{{> other}}', 'partials and decorators are not supported'],
  ['{{#if a}}{{/each}}', 'invalid template: a block is closed under another name'],
  ['{{ .Values.x }', 'invalid template'],
  ['{{values.one}}: a: b', 'invalid YAML'],
])('spec: %j fails with the line of the template', ([text, cause]: any) => {
  const lineChangers =
    '{{#each values.list}}\n# {{this}}\n{{/each}}\n{{#if values.no}}\n\n\n{{/if}}\n{{toYaml values.map}}\n';
  const { reason, message } = render(`${HEAD}${lineChangers}spec: ${text}\n`, { values });
  expect([reason, message]).toEqual(['RenderFailed', expect.stringContaining(`file, line 12: ${cause}`)]);
  expect(message).not.toContain('a<b>');
});

test('a value stays a value, wherever it stands', () => {
  const parts = [
    '\n',
    '\n---\n',
    ': ',
    '"',
    "'",
    ' #',
    '\\',
    '- ',
    '{',
    ']',
    ',',
    '*a',
    '&a',
    '|',
    ' ',
    '\t',
    'yes',
    '1',
    '{{x}}',
    '$&',
    '\u2028',
    'é',
  ];
  const text = `${HEAD}spec:
  plain: {{values.v}}
  inside: a{{values.v}}z
  double: "{{values.v}}"
  single: '{{values.v}}'
  flow: [{{values.v}}, {{quote values.v}}]
  block: |-
    a{{values.v}}z
  keyed:
    {{values.v}}: 1
  alone:
    {{toYaml values.v}}
  nested:
    {{toYaml values.m}}
  # {{values.v}}
`;
  const { below, pick } = seeded('values');
  for (let round = 0; round < 500; round++) {
    const v = Array.from({ length: below(6) }, () => pick(parts)).join('');
    const { objects, spec } = render(text, { values: { v, m: { [v]: [v] } } });
    expect(spec).toEqual({
      plain: v,
      inside: `a${v}z`,
      double: v,
      single: v,
      flow: [v, v],
      block: `a${v}z`,
      keyed: { [v]: 1 },
      alone: v,
      nested: { [v]: [v] },
    });
    expect(objects).toHaveLength(1);
  }
});

test("a value cannot replace one of the template's own keys", () => {
  expect(render(`${HEAD}spec: {safe: true, {{values.key}}: false}`, { values: { key: 'safe' } }).message).toContain(
    'repeats another key',
  );
});

test.for([
  ['{{#if values.none}}{{controlPlane.a}}{{/if}}1', undefined],
  ['{{controlPlane.a}}', 'controlPlane'],
  ['{{#with cluster}}{{default @root.infrastructure.a 1}}{{/with}}', 'infrastructure'],
  ['{{cluster.kubernetesMinor}}', 'kubernetesVersion'],
])('%s asks for %s', ([text, needs]) => {
  expect(render(`${HEAD}spec: ${text}`, { inputs: { cluster: CLUSTER } }).needs).toBe(needs);
});

test('a name in valuesFrom sees the cluster, and must come out as a name', () => {
  const name = (text) => renderName(text, { cluster: CLUSTER });
  expect(name('{{cluster.name}}-{{cluster.labels.[example.com/tier]}}')).toBe('east-gold');
  expect(name('{{default cluster.labels.each "each"}}')).toBe('each');
  expect(() => name('{{cluster.podCIDRv4}}')).toThrow('"10.1.0.0/16" is not a valid name');
  expect(() => name('{{values.a}}')).toThrow('values.a is missing');
  expect(() => name('{{#each cluster.labels}}a{{/each}}')).toThrow('a name cannot use blocks');
});
