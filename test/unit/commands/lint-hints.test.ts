// Mistakes that are valid input, and the advice for them.
import { expect, test } from 'vitest';
import { suggestions } from '../../../src/commands/lint/lint.js';
import { DEFAULT_LIMITS } from '../../../src/api/limits.js';
import { readFiles } from '../../../src/workspace/files.js';
import { Proposal } from '../../../src/workspace/proposal.js';
import { folderOf } from '../../support/command.js';
import { lintOf } from '../../support/lint.js';
import { API, configMap, manifests } from '../../support/scenario.js';

const source = (value) =>
  configMap('source', { 'all.yaml': `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  key: "${value}"` });
const TEMPLATE = { resources: [{ kind: 'ConfigMap', name: 'source', template: true }] };
const chart = (valuesTemplate) => [
  {
    kind: 'HelmChart',
    name: 'app',
    chart: { repository: 'https://example.com', name: 'app', version: '1.0.0' },
    valuesTemplate,
  },
];
const binding = (namespace, setName) => ({
  apiVersion: API,
  kind: 'AddonBinding',
  metadata: { name: 'own', namespace },
  spec: { clusterName: 'c', setName },
});
const messagesOf = async (...args: [any, any?]) =>
  (await lintOf(...args)).map(({ severity, message }) => `${severity}: ${message}`);

test.for([
  ['{{ne 1 2}}', []],
  ['{{ .Cluster.metadata.name }}', [/^error: .*Go's template syntax.*write \{\{cluster\.name\}\}/]],
  ['{{- quote .Values.size }}', [/Go's template syntax.*write \{\{values\.size\}\}/]],
] as const)('the template %s', async ([value, expected]) => {
  expect(await messagesOf(TEMPLATE, [source(value)])).toEqual(
    expected.map((pattern) => expect.stringMatching(pattern)),
  );
});

test.for([
  [
    { name: '{{cluster.name}}' },
    '',
    [/^warning: values.chartValues.app.name has \{\{cluster.name\}\}.*valuesTemplate of the entry app/],
  ],
  [{ name: '{{ .Release.Name }}' }, '', []],
  [
    { a: { b: 1 } },
    'a:\n  {{#if values.on}}\n  b: {{cluster.name}}\n  {{/if}}',
    [/^warning: values.chartValues.app.a.b hides that key/],
  ],
  [{ a: { c: 1 } }, 'a:\n  b: {{cluster.name}}', []],
] as const)('the chartValues %j beside the valuesTemplate %j', async ([app, template, expected]) => {
  const found = await messagesOf({ resources: chart(template || undefined), values: { chartValues: { app } } });
  expect(found).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test.for([
  ['team', 'set', [/^warning: AddonBinding own does nothing.*It may need setNamespace: default/]],
  ['default', 'sett', [/It may need setName: set$/]],
  ['team', 'sat', [/setName: set and setNamespace: default/]],
  ['team', 'elsewhere', []],
] as const)('a binding in %s to the set %s', async ([namespace, setName, expected]) => {
  const found = await messagesOf(TEMPLATE, [source('a'), binding(namespace, setName)]);
  expect(found).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test('123 sets with no deletionGuard get one note', async () => {
  const spec = { ...TEMPLATE, clusterSelector: { matchLabels: { a: 'b' } }, strategy: 'Reconcile', prune: true };
  const sets = Array.from({ length: 123 }, (_, index) => ({
    apiVersion: API,
    kind: 'ClusterResourceSet',
    metadata: { name: `s${index}` },
    spec,
  }));
  const files = await readFiles([folderOf({ 'all.yaml': manifests(...sets) })], DEFAULT_LIMITS);
  expect(suggestions(new Proposal(files, 'default'))).toMatchObject([
    { message: expect.stringContaining('and 118 more can delete with no bound') },
  ]);
});
