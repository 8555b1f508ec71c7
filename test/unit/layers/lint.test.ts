import { expect, test } from 'vitest';
import { lintOf } from '../../support/lint.js';
import { configMap } from '../../support/scenario.js';

const FLANNEL = { resources: [{ kind: 'Addon', name: 'flannel', version: '0.28.9' }] };
const layer = (env, more = {}) => ({ name: env, clusterSelector: { matchLabels: { env } }, ...more });
const cluster = (name, env) => ({
  apiVersion: 'cluster.x-k8s.io/v1beta2',
  kind: 'Cluster',
  metadata: { name, labels: { a: 'b', env } },
  spec: { clusterNetwork: { pods: { cidrBlocks: ['10.1.0.0/16'] } } },
});
const DEV = [cluster('east', 'dev'), cluster('west', 'dev')];
const files = (optional?) => ({
  valueFiles: [
    { sourceRef: { kind: 'AddonCatalog', name: 'git' }, path: 'values/{{cluster.labels.env}}.yaml', optional },
  ],
});
const SHARED = { rollout: {}, valuesFrom: [{ kind: 'ConfigMap', name: '{{cluster.labels.env}}' }] };

test.for([
  [
    'a layer with no cluster',
    { layers: [layer('prod')] },
    DEV,
    {},
    /warning all.yaml layer prod matches none.*east has env=dev/,
  ],
  [
    'a layer that cannot match',
    { layers: [{ name: 'x', clusterSelector: { matchLabels: { a: 'c' } } }] },
    [],
    {},
    /warning .* can match no cluster/,
  ],
  [
    'an entry that the set lacks',
    { layers: [layer('dev', { entries: { flanel: { version: '1' } } })] },
    [],
    {},
    /error .*entries.flanel: the set has no entry/,
  ],
  [
    'a misspelt field',
    { layers: [layer('dev', { entries: { flannel: { verison: '1' } } })] },
    [],
    {},
    /error .*Is it version\?/,
  ],
  [
    'a version that the catalog lacks',
    { layers: [layer('dev', { entries: { flannel: { version: '9.x' } } })] },
    [],
    {},
    /error .*9\.x/,
  ],
  [
    'a misspelt value',
    { layers: [layer('dev', { values: { bakend: 'vxlan' } })] },
    DEV,
    {},
    /warning .*values.bakend has no effect/,
  ],
  [
    'a value against the schema',
    { layers: [layer('prod', { values: { backend: 'x' } })] },
    [],
    {},
    /error .*values.backend must be.*env=prod/,
  ],
  [
    'a patch with no target',
    { layers: [layer('dev', { patches: [{ target: { kind: 'A' }, merge: {} }] })] },
    DEV,
    {},
    /error .*Layer dev, patches\[0\]/,
  ],
  [
    'a file that no cluster reads',
    files(true),
    DEV,
    { 'values/dve.yaml': 'backend: vxlan' },
    /warning dve.yaml no Cluster in the files gets this file/,
  ],
  ['a missing file', files(), DEV, { 'values/test.yaml': '' }, /error .*values\/dev.yaml does not exist/],
  ['a broken file', files(), DEV, { 'values/dev.yaml': '- a' }, /error dev.yaml a value file must be a map/],
  [
    'a misspelt key in a file',
    files(),
    [],
    { 'values/dev.yaml': 'bakend: vxlan' },
    /warning dev.yaml values.bakend has no effect/,
  ],
  [
    'a file against the schema',
    files(),
    [],
    { 'values/dev.yaml': '', 'values/prod.yaml': 'backend: 1' },
    /error .*values.backend must be.*env=prod/,
  ],
  [
    'a shared ConfigMap',
    SHARED,
    [...DEV, configMap('dev', { backend: 'vxlan' })],
    {},
    /warning .*ConfigMap dev reaches 2 clusters at once/,
  ],
])('lint finds %s', async ([, spec, others, extra, finding]: any) => {
  const findings = await lintOf({ ...FLANNEL, ...spec }, others, extra);
  const lines = findings.map(({ severity, file, message }) => `${severity} ${file.split('/').at(-1)} ${message}`);
  expect(lines).toContainEqual(expect.stringMatching(finding));
});

test('lint finds nothing in layers and files that are right', async () => {
  const spec = { ...FLANNEL, ...files(), layers: [layer('dev', { values: { nftables: true } })], rollout: {} };
  const own = { valuesFrom: [{ kind: 'ConfigMap', name: '{{cluster.name}}', optional: true }] };
  expect(await lintOf({ ...spec, ...own }, DEV, { 'values/dev.yaml': 'backend: host-gw' })).toEqual([]);
});
