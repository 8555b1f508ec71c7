import { expect, test } from 'vitest';
import { findInIndex } from '../../../src/charts/fetch/repository.js';
import { questionIn, rewriteTemplate } from '../../../src/charts/helm/rewrite.js';
import { apisAskedAbout, findTextTraits, groupsDefinedIn } from '../../../src/charts/helm/traits.js';
import { chartOverrides, unusedValues } from '../../../src/charts/helm/values.js';
import { sha256 } from '../../../src/lib/json.js';
import { mergeChartValues } from '../../../src/manifests/template/context.js';
import { registryLogin } from '../../../src/sources/remote/access.js';

const ASK = ' | include "outfitter.lookup" | fromToml ';

test.for([
  ['{{ lookup "v1" "A" "" "b" }}', `{{ list "v1" "A" "" "b" ${ASK}}}`],
  ['{{- (lookup $a $b "" "").items | len -}}', `{{- (list $a $b "" ""${ASK}).items | len -}}`],
  ['lookup {{ "lookup }}" }} {{/* lookup */}} {{ .Values.lookup $lookup }}', undefined],
  ['{{ .Values.APIVersions.Has "a" }}', undefined],
])('a call is rewritten, and no other text: %s', ([text, rewritten = text]) => {
  expect(rewriteTemplate(text!, { inTpl: false })).toBe(rewritten);
});

test('only a run that asks has a question', () => {
  expect([questionIn('fail: outfitter-asks-lookup:YQ==;'), questionIn('no')]).toEqual([
    { kind: 'lookup', key: 'YQ==', id: sha256('lookupYQ==') },
    undefined,
  ]);
});

test.for([
  ['{{ .Capabilities.APIVersions.Has "policy/v1" }} "batch/v1"', ['policy/v1']],
  ['{{ $api := "a.io/v1/Thing" }}{{ $.Capabilities.APIVersions.Has $api }}', ['a.io/v1/Thing']],
  ['apiVersion: batch/v1', []],
])('the APIs that %s asks about', ([text, apis]) => {
  expect(apisAskedAbout(findTextTraits(text as string, true))).toEqual(apis);
});

test("a chart's own groups are those of its CRDs and APIServices", () => {
  const texts = [
    'kind: CustomResourceDefinition\nspec:\n  group: a.io',
    'kind: APIService\nspec:\n  group: "b.io"',
    'kind: Other\nspec:\n  group: c.io',
  ];
  expect([...groupsDefinedIn(texts.map((text) => ({ text })))]).toEqual(['a.io', 'b.io']);
});

const VERSIONS = ['1.9.0', '1.10.0', 'v1.11.0+build', '1.12.0-rc.1', '2.0.0'];
const item = (version, indent) =>
  `${indent}- dependencies:\n${indent}  - version: 9.9.9\n${indent}  urls:\n${indent}  - ${version}.tgz\n${indent}  version: "${version}"\n`;
const yamlIndex = (indent) =>
  `apiVersion: v1\nentries:\n  app-two:\n${item('1.99.0', indent)}  app:\n${VERSIONS.map((version) => item(version, indent)).join('')}generated: now\n`;
const INDEXES = [
  yamlIndex('  '),
  yamlIndex('    '),
  `\ufeff${yamlIndex('  ').replaceAll('\n', '\r\n')}`,
  JSON.stringify({ entries: { app: VERSIONS.map((version) => ({ version, urls: [`${version}.tgz`] })) } }),
];

test.for([
  ['1.10.0', '1.10.0'],
  ['1.11.0', 'v1.11.0+build'],
  ['1.x', 'v1.11.0+build'],
  ['>=1.0.0, <1.11.0', '1.10.0'],
  ['~1.12.0-0', '1.12.0-rc.1'],
  ['*', '2.0.0'],
])('the version %s is found as %s in each form of an index', ([version, found]) => {
  for (const index of INDEXES)
    expect(findInIndex(index, { name: 'app', version })).toEqual({ version: found, url: `${found}.tgz` });
});

test.for([
  [INDEXES[0], 'app', 'that version is not found. Its index has 2.0.0, 1.12.0-rc.1'],
  [INDEXES[0], 'ap', 'its index has no chart named ap'],
  ['<html></html>', 'app', 'is not the index of a chart repository'],
])('what an index lacks is named', ([index, name, message]) => {
  expect(() => findInIndex(index, { name, version: '3.x' })).toThrow(message);
});

test.for([
  ['oci://docker.io/a/b', { username: 'u', password: 'p' }],
  [
    'oci://registry-1.docker.io/a',
    { '.dockerconfigjson': '{"auths": {"https://index.docker.io/v1/": {"auth": "dTpw"}}, "credsStore": "x"}' },
  ],
  [
    'oci://example.com/a/b',
    {
      '.dockerconfigjson':
        '{"auths": {"example.com": {"auth": "bm8="}, "example.com/a": {"username": "u", "password": "p"}}}',
    },
  ],
])('the login for %s is found, and a Docker config has none for another host', ([repository, access]: any) => {
  expect(registryLogin(repository, access)).toEqual({ kind: 'password', encoded: 'dTpw' });
  const config = { '.dockerconfigjson': access['.dockerconfigjson'] };
  expect(registryLogin('oci://example.com.example.org/a', config)).toEqual({ kind: 'anonymous' });
});

test.for([
  [[{ app: { a: { b: 1, c: 2 } } }, { app: { a: { b: null } }, other: { d: 1 } }], { a: { b: null, c: 2 } }],
  [[{ app: { a: 1 } }, { app: null }, { app: { b: [2] } }], { b: [2] }],
  [[{ app: { a: 1 } }, null], {}],
])('chartValues are laid over each other with their nulls', ([layers, merged]: any) => {
  expect(
    mergeChartValues(
      chartOverrides(
        layers.map((chartValues) => ({ chartValues })),
        'app',
      ),
    ),
  ).toEqual(merged);
});

test.for([
  ['', ['a', 'b', 'chartValues.other']],
  ['values.b {{@root.values.a}}', ['b', 'chartValues.other']],
  ['{{toYaml values}}', []],
  ['{{toYaml values.chartValues}} {{values.ab}}', ['a', 'b']],
])('with the values template "%s", these values reach nothing', ([text, unused]) => {
  const source: any = { entry: { name: 'app' }, files: [], chart: { values: { text, template: true } } };
  const values = { a: 1, b: 2, chartValues: { app: {}, other: {} } };
  expect(unusedValues(values, [source]).map((path) => path.join('.'))).toEqual(unused);
});
