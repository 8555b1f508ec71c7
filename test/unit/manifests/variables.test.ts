import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { unusedValues } from '../../../src/charts/helm/values.js';
import { variesByCluster } from '../../../src/manifests/job.js';
import { Renderer } from '../../../src/render/renderer.js';
import { decodeRevision, encodeRevision } from '../../../src/revisions/format.js';
import { render } from '../../support/render.js';
import { holding, MALFORMED, renderWith, sourceWith, SUBSTITUTIONS, VARIABLES } from '../../support/variables.js';

const renderer = new Renderer({ limits: DEFAULT_LIMITS, now: () => 0 });

test.for(SUBSTITUTIONS)('%j becomes %j', ([text, value]) => {
  expect(renderWith(holding({ field: text, list: [text] })).spec).toEqual({ field: value, list: [value] });
});

test.for([...MALFORMED, `${'${a:='.repeat(30)}${'}'.repeat(30)}`])(
  '%s is malformed, which needs no cluster to be found',
  (text) => {
    expect(renderer.check([sourceWith(holding({ list: [text] }), {})])).toMatchObject({
      malformed: true,
      message: expect.stringMatching(/^file, line 1: Thing a: spec.list\[0\]: a \$\{ \} is malformed.*write \$\$\{/),
    });
  },
);

test.for(['a: b', 'a #b', '#a', '*a', '&a b', '!a b', '- a', '|', '---', '.inf', 'a\rother: b', "it's"])(
  'the value %j stays text',
  (v) => {
    const { spec } = renderWith(holding({ plain: '${v}', quoted: '[${v}]', other: 1 }), {}, { values: { v } });
    expect(spec).toEqual({ plain: v, quoted: `[${v}]`, other: 1 });
  },
);

test.for(['"hunter2', '[hunter2', '"hunter2": b', '"hunter2"\r- b', '"hunter2"\rother: b', '[hunter2]\r---\r- b'])(
  'the value %j is refused, and not quoted',
  (v) => {
    const { message } = renderWith(holding({ field: '${v}' }), {}, { values: { v } });
    expect(message).toMatch(/Thing a: spec.field: .* is not valid YAML/);
    expect(message).not.toContain('hunter2');
  },
);

/** What a variable becomes at `path`: without quotes, in quotes, and in kustomize's output. */
function spellingsOf(value, path) {
  const steps = path.split('.');
  const object = steps.reduceRight((inner, step) => (step === '0' ? [inner] : { [step]: inner }), 'HERE');
  const json = JSON.stringify({ ...holding({}), ...object, metadata: { name: 'a', ...object.metadata } });
  const yaml = stringify(JSON.parse(json));
  const files = [
    [yaml.replace('HERE', '$${v}'), 'Directory apps, file a.yaml'],
    [yaml.replace('HERE', '"$${v}"'), 'Directory apps, file a.yaml'],
    [yaml.replace('HERE', '$${v}'), "Directory apps, kustomize's output"],
  ];
  return files.map(([text, place]) => {
    const { objects } = render('', { sources: [sourceWith(text, { v: value }, place)] });
    return steps.reduce((inner, step) => inner[step], JSON.parse(objects[0].body));
  });
}

test.for([
  ['0042', 'spec.values.site', [34, '0042', '0042']],
  ['1.30', 'spec.values.release', [1.3, '1.30', '1.30']],
  ['1e3', 'spec.values.commit', [1000, '1e3', '1e3']],
  ['+4930123', 'spec.values.phone', [4930123, '+4930123', '+4930123']],
  [
    '123456789012345678901',
    'spec.values.id',
    [123456789012345680000, '123456789012345678901', '123456789012345678901'],
  ],
  ['NO', 'spec.values.country', [false, 'NO', false]],
  // Nothing is lost.
  ['3', 'spec.values.count', [3, 3, 3]],
  ['0.5', 'spec.values.ratio', [0.5, 0.5, 0.5]],
  ['False', 'spec.values.enabled', [false, false, false]],
  // The field takes only text.
  ['0042', 'metadata.labels.site', ['0042', '0042', '0042']],
  ['1.31', 'metadata.labels.release', ['1.31', '1.31', '1.31']],
  ['true', 'data.enabled', ['true', 'true', 'true']],
  ['NO', 'data.country', ['NO', 'NO', 'NO']],
  ['1.30', 'spec.containers.0.env.0.value', ['1.30', '1.30', '1.30']],
  // The field takes a number.
  ['0644', 'spec.volumes.0.secret.defaultMode', [420, 420, 420]],
  ['0400', 'spec.volumes.0.secret.items.0.mode', [256, 256, 256]],
  ['0.50', 'spec.containers.0.resources.limits.cpu', [0.5, 0.5, 0.5]],
  ['3.0', 'spec.replicas', [3, 3, 3]],
] as const)("the spelling %s in %s: without quotes, in quotes and in kustomize's output", ([value, path, expected]) => {
  expect(spellingsOf(value, path)).toEqual(expected);
});

test('quotes count for each field, also through an alias, and a key keeps its spelling', () => {
  const text = `apiVersion: example.com/v1
kind: Thing
metadata: {name: a}
spec:
  plain: \${v}
  single: &same '\${v}'
  alias: *same
  tagged: !!str \${v}
  "\${v}": key
`;
  const spec = { plain: 34, single: '0042', alias: '0042', tagged: '0042', '0042': 'key' };
  expect(renderWith(text, { v: '0042' }).spec).toEqual(spec);
});

test('a variable comes from its template, or else from the merged values', () => {
  const object = holding({ a: '${a}', b: '${b}', c: '${c}', d: '${d}', e: '${constructor:=none}' });
  const substitute = { a: '{{cluster.name}}-{{values.a}}', unused: '{{infrastructure.spec}}' };
  const values = { a: 'x', b: 2, c: false, d: { list: ['1'] } };
  expect(renderWith(object, substitute, { values }).spec).toEqual({ ...values, a: 'east-x', e: 'none' });
  expect(renderWith(holding('${unused}'), substitute).needs).toBe('infrastructure');
});

test('an unset variable names its object and field, and says how to escape it', () => {
  const { message, missing } = renderWith(holding({ script: 'echo ${HOME}' }), {});
  expect(message).toMatch(/^file, line 1: Thing a: spec.script: the variable HOME is not set.*write \$\$\{/);
  expect(missing).toBe('values.HOME');
});

test.for([
  [{ a: '{{#if}' }, 'Directory apps: substitute.a, line 1: invalid template'],
  [{ 'a-b': '' }, "Directory apps: substitute.a-b: a variable's name"],
])('the map %j is refused with no cluster', ([substitute, cause]: any) => {
  expect(renderer.check([sourceWith(holding({}), substitute)])?.message).toContain(cause);
});

test('names, types and keys take variables, before patches', () => {
  const object = { ...holding({ '${word}': 1, '${n}': 2 }, { name: '${path##*/}' }), apiVersion: 'example.com/v${n}' };
  const setPatches = [{ target: { name: 'c.tar.gz' }, merge: { spec: { patched: '${n}' } } }];
  const { objects, spec } = renderWith(object, VARIABLES, { setPatches });
  expect([objects[0].apiVersion, spec]).toEqual(['example.com/v3', { Hello: 1, 3: 2, patched: '${n}' }]);
  expect(renderer.check([sourceWith(object, VARIABLES)])).toBeUndefined();
  expect(renderWith(holding({ '${word}': 1, Hello: 2 })).message).toContain('repeats another key');
  expect(renderWith(holding({ '${empty}': 1 })).message).toContain('the key is empty');
  expect(renderWith(holding({}, { name: '${path}' })).message).toContain('metadata.name is not valid');
});

test.for(['labels', 'annotations'])('an object opts out in its %s', (map) => {
  const off = holding('${n} ${a[0]} $$', { [map]: { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' } });
  const { objects } = renderWith({ kind: 'List', items: [off, holding('${n}', { name: 'b' })] });
  expect(objects.map(({ body }) => JSON.parse(body).spec)).toEqual([off.spec, 3]);
});

test('without substitute the text is left alone, and one render serves every cluster', () => {
  const sources = [sourceWith(holding('${n} $$'), undefined)];
  expect(render('', { sources }).spec).toBe('${n} $$');
  expect([variesByCluster(sources), variesByCluster([sourceWith(holding(''), {})])]).toEqual([false, true]);
});

test('with secret values, the objects that have variables are sensitive', () => {
  const sensitive = (secretValues) =>
    renderWith(
      [holding('${v}'), holding('plain', { name: 'b' })],
      {},
      { values: { v: 'a' }, secretValues },
    ).objects.map((one) => one.sensitive);
  expect([sensitive(true), sensitive(false)]).toEqual([
    [true, false],
    [false, false],
  ]);
});

test.for(['${v//a/${v}}', '${v}'.repeat(1000)])('variables cannot grow an object without end (%#)', (text) => {
  expect(renderWith(holding(text), {}, { values: { v: 'a'.repeat(1_000_000) } }).message).toContain('--max-render');
});

test('a value is used if a variable or its template reads it', () => {
  const sources = [sourceWith(holding('${a} ${#b} ${c:=${d}} ${shadowed}'), { shadowed: '{{values.e}}' })];
  expect(unusedValues({ a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, shadowed: 1 }, sources)).toEqual([['f'], ['shadowed']]);
});

function addonWith(substitute): any {
  const files = {
    'a/addon.yaml': JSON.stringify({
      name: 'a',
      description: 'A.',
      values: { size: 2, text: '${size}$$' },
      substitute,
      versions: [{ version: '1.0.0' }],
    }),
    'a/templates/a.yaml': JSON.stringify(holding({ size: '${size}', tag: '${tag}' })),
    'a/templates/b.yaml.hbs': JSON.stringify(holding('${size} {{values.text}}', { name: 'b' })),
  };
  const catalog: any = renderer.catalog(
    new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)])),
  );
  return catalog instanceof Map ? { entry: { kind: 'Addon', name: 'a' }, versions: catalog.get('a') } : catalog;
}

test("an add-on's plain files get variables and its templates do not, also from a stored revision", () => {
  const sources = [addonWith({ tag: 'v{{addon.version}}' }), sourceWith(holding('${size:=1}', { name: 'c' }), {})];
  const spec = { resources: [{ kind: 'ConfigMap' as const, name: 'a' }] };
  const stored = decodeRevision(encodeRevision({ id: 'a', spec, sources, valuesFrom: [], valueFiles: [] }))!.sources;
  for (const given of [sources, stored]) {
    const specs = render('', { sources: given }).objects.map(({ body }) => JSON.parse(body).spec);
    expect(specs).toEqual([{ size: 2, tag: 'v1.0.0' }, '${size} ${size}$$', 1]);
  }
  expect(addonWith({ tag: '{{' }).message).toContain('Addon a: substitute.tag, line 1: invalid template');
});
