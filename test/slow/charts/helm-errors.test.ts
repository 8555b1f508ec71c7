import { dirname } from 'node:path';
import { create } from 'tar';
import { describe, expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { vetChart } from '../../../src/charts/fetch/archive.js';
import { Helm } from '../../../src/charts/helm/helm.js';
import { SHOW_SECRETS } from '../../../src/manifests/redact.js';
import { Programs } from '../../../src/runtime/program.js';
import { folderOf } from '../../support/command.js';
import { HELM } from '../../support/programs.js';

const VALUES = { token: 'Zq7 hunter: "x', map: { Kx9key: 1 }, pin: 48213, list: ['Zq7'], replicaCuont: 1 };
const SECRETS = /Zq7|hunter|Kx9|48,?213|WnE3|'Z'/i;
const HELPERS = `{{ define "app.check" }}{{ semverCompare ">1" .Values.token }}{{ end }}
{{ define "app.advice" }}app: architecture
  Choose either standalone or replication{{ end }}`;

/** The message for a chart that fails with VALUES, from the real Helm. */
async function failure(major, files, tainted: any = { names: ['replicaCuont'] }) {
  const all = { 'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n', 'templates/_help.tpl': HELPERS, ...files };
  const cwd = folderOf(Object.fromEntries(Object.entries(all).map(([path, text]) => [`app/${path}`, text])));
  const chart = await vetChart(await create({ cwd, gzip: true }, ['app']).concat(), DEFAULT_LIMITS);
  const programs = new Programs({ PATH: dirname(HELM[major]) }, DEFAULT_LIMITS, new AbortController().signal);
  const request: any = { place: 'HelmChart app', release: 'app', namespace: 'default', values: JSON.stringify(VALUES) };
  const result: any = await new Helm(programs).render(
    chart,
    { ...request, tainted },
    { set: 'set', cluster: 'a', version: 'v1.34.0', apis: ['v1'], revision: 1 },
  );
  expect(result).toMatchObject({ reason: 'RenderFailed' });
  expect(result.retry).toBeUndefined();
  expect(SECRETS.exec(result.message)?.[0]).toBe(tainted ? undefined : 'Zq7');
  expect(result.message.endsWith(SHOW_SECRETS)).toBe(result.message.includes('[hidden]'));
  return result.message;
}

const TEMPLATES = [
  [
    '{{ fail (printf "bad token %q, see the docs" .Values.token) }}',
    '(app/templates/a.yaml:1:3): bad token "[hidden]", see the docs',
  ],
  ['{{ fail (printf "invalid: %s" (upper .Values.token)) }}', '): invalid: [hidden]'],
  ['{{ fail (print "bad token " (trunc 3 .Values.token)) }}', 'bad token [hidden]'],
  ['{{ fail (print "bad token " (b64enc .Values.token)) }}', 'bad token [hidden]'],
  ['{{ fail (print "bad token " (repeat 2000 .Values.token)) }}', 'bad token [hidden]...'],
  ['{{ fail (print "bad values " (toYaml .Values)) }}', 'bad values [hidden]'],
  ['{{ required (printf "user %v needs a password." .Values.pin) .Values.none }}', '[hidden] needs a password.'],
  ['{{ required "a password is needed (see \\"auth\\")" .Values.none }}', 'a password is needed (see "auth")'],
  ['{{ fail (include "app.advice" .) }}', 'app: architecture Choose either standalone or replication'],
  ['{{ b64dec .Values.token | fail }}', 'illegal base64 data'],
  ['{{ b64dec .Values.pin }}', 'at <.Values.pin>: wrong type for value; expected string; got float64'],
  ['{{ mustFromJson .Values.token }}', "error calling mustFromJson: invalid character '[hidden]' looking for"],
  ['{{ semverCompare .Values.token "1.0.0" }}', 'error calling semverCompare: improper constraint: '],
  [
    '{{ include "app.check" . }}',
    '_help.tpl:1:27: executing "app.check" at <semverCompare ">1" .Values.token>: error calling semverCompare: invalid semantic version',
  ],
  ['{{ mustRegexMatch (print "(" .Values.token) "a" }}', 'error parsing regexp'],
  ['{{ .Values.a.b }}', 'at <.Values.a.b>: nil pointer evaluating interface {}.b'],
  ['{{ range .Values.token }}{{ end }}', "range can't iterate over [hidden]"],
  ['{{ tpl (print "{{ " .Values.token " }}") . }}', 'function "[hidden]" not defined'],
  ['{{ tpl (print "{{ .Values." (first .Values.list) ".a }}") . }}', 'at <[hidden]>: nil pointer'],
  ['{{ include .Values.token . }}', 'error calling include'],
  ['{{ nope }}', 'parse error at (app/templates/a.yaml:1): function "nope" not defined'],
  [
    'a: 1\nb: {{ .Values.token }}',
    'YAML parse error on app/templates/a.yaml: error converting YAML to JSON: yaml: line 2: mapping values are not allowed',
  ],
  ['a: *{{ first .Values.list }}', "unknown anchor '[hidden]' referenced"],
  ['{{ first .Values.list }}', 'cannot unmarshal string into Go value'],
];

const SCHEMAS: [object, string][] = [
  [
    { properties: { token: { pattern: '^\\d+$' } } },
    "app: - at '/token': '[hidden]' does not match pattern '^\\\\d+$'",
  ],
  [{ properties: { token: { enum: ['a b', 'c'] } } }, "at '/token': value must be one of 'a b', 'c'"],
  [{ properties: { token: { maxLength: 3 } } }, 'maxLength: got [hidden], want 3'],
  [{ properties: { pin: { maximum: 5 } } }, "at '/pin': maximum: got [hidden], want 5"],
  [{ properties: { list: { items: { type: 'integer' } } } }, "at '/list/0': got string, want integer"],
  [
    { properties: { map: { additionalProperties: { type: 'string' } } } },
    "at '/map/[hidden]': got number, want string",
  ],
  [{ properties: { map: { additionalProperties: false } } }, "additional properties '[hidden]' not allowed"],
  [{ properties: { map: { propertyNames: { pattern: '^a' } } } }, "invalid propertyName '[hidden]'"],
  [
    { properties: { token: {}, map: {}, pin: {}, list: {} }, additionalProperties: false },
    "'replicaCuont' not allowed",
  ],
  [{ required: ['needed'] }, "at '': missing property 'needed'"],
  [
    { $schema: 'http://json-schema.org/draft-07/schema#', properties: { token: { format: 'email' } } },
    'is not valid email',
  ],
];

describe.for([3, 4].filter((major) => HELM[major]))('with secret values, Helm %i', (major) => {
  test.for(TEMPLATES)('names the cause and no value for %s', async ([template, cause]) => {
    expect(await failure(major, { 'templates/a.yaml': template })).toContain(cause);
  });

  test.for(SCHEMAS)('names the rule and no value for the schema %j', async ([schema, cause]) => {
    expect(await failure(major, { 'values.schema.json': JSON.stringify(schema) })).toContain(cause);
  });

  test('hides what it shows without them', async () => {
    const files = { 'templates/a.yaml': '{{ fail .Values.token }}' };
    expect(await failure(major, files)).toContain('a.yaml:1:3): [hidden]');
    expect(await failure(major, files, null)).toContain(VALUES.token);
  });
});
