import { expect } from 'vitest';
import { validateObject } from '../../../src/workspace/validation.js';
import { test } from '../../support/fixtures.js';
import { API, configMap } from '../../support/scenario.js';

const source = { kind: 'ConfigMap', name: 'a' };
const addon = { kind: 'Addon', name: 'flannel', version: '0.28.x' };
const chart = (more = {}) => ({
  kind: 'HelmChart',
  name: 'a',
  chart: { repository: 'https://example.com', name: 'a', version: '1.0.0', ...more },
});
const reconciled = (...resources) => ({ strategy: 'Reconcile', resources });
const rollout = (given) => ({ strategy: 'Reconcile', rollout: given });
const wave = (name) => ({ name, clusterSelector: { matchLabels: { a: 'b' } } });
const patches = (operation, target: any = { name: 'a' }) => ({ patches: [{ target, operations: [operation] }] });

test.for([
  [{ clusterSelector: {} }, 'an empty selector would match every cluster'],
  [{ clusterSelector: { matchLabels: {}, matchExpressions: [] } }, 'an empty selector'],
  [{ clusterSelector: { matchExpressions: [{ key: 'a', operator: 'NotIn' }] } }, 'In and NotIn need values'],
  [{ clusterSelector: { matchExpressions: [{ key: 'a', operator: 'Is' }] } }, 'Unsupported value'],
  [{ resources: [] }, 'at least 1 items'],
  [{ resources: [{ ...source, name: '../b' }] }, 'should match'],
  [{ resources: [addon] }, 'must name its strategy'],
  [{ resources: [{ ...addon, version: undefined }], strategy: 'Reconcile' }, 'must give a version'],
  [{ resources: [{ ...addon, template: true }], strategy: 'Reconcile' }, 'template is for a ConfigMap or a Secret'],
  [{ resources: [source, { ...source, template: true }] }, 'two resources of one kind and name'],
  [{ valuesFrom: [{ ...source, name: '{{cluster.name}}', from: 'Set' }] }, 'the name is literal'],
  [{ resources: [chart()] }, 'must name its strategy'],
  [reconciled({ ...chart(), chart: undefined }), 'a HelmChart must give a chart'],
  [reconciled({ ...source, namespace: 'a' }), 'namespace is for a HelmChart or a Directory'],
  [reconciled({ ...source, catalog: 'a' }), 'catalog is for an Addon'],
  [reconciled(chart({ version: '--flag' })), 'should match'],
  [reconciled(chart({ name: '../../etc' })), 'should match'],
  ...['file:///etc', '/etc', '--help', 's3://bucket', 'https://user:password@example.com'].map((repository) => [
    reconciled(chart({ repository })),
    'should match',
  ]),
  [{ prune: true }, 'prune needs strategy: Reconcile'],
  [{ driftPolicy: 'Repair', strategy: 'ApplyOnce' }, 'driftPolicy needs strategy: Reconcile'],
  [{ healthTimeout: '10' }, 'should match'],
  [{ ignoreFields: [{ paths: ['spec.replicas'] }] }, 'should match'],
  [{ targetNamespace: 'Not_A_Namespace' }, 'should match'],
  [patches({ op: '_get', path: '/a' }), 'Unsupported value'],
  [patches({ op: 'move', path: '/a' }), 'move and copy need from'],
  [patches({ op: 'remove', path: 'a' }), 'should match'],
  [patches({ op: 'remove', path: '/a' }, {}), 'at least 1 properties'],
  [patches({ op: 'remove', path: '/a' }, { labelSelector: 'a=b c' }), 'should match'],
  [{ patches: [{ target: { name: 'a' } }] }, 'either operations or merge'],
  [
    { patches: [{ target: { name: 'a' }, merge: {}, operations: [{ op: 'remove', path: '/a' }] }] },
    'either operations or merge',
  ],
  [{ patches: [{ target: { name: 'a' }, merge: 'spec: {}' }] }, 'expected map'],
  [{ rollout: {} }, 'rollout needs strategy: Reconcile'],
  [rollout({ maxConcurrent: 0 }), 'greater than or equal to 1'],
  [rollout({ maxFailures: '5' }), 'should match'],
  [rollout({ waves: [wave('a'), wave('a')] }), 'a name of its own'],
  [rollout({ waves: [{ name: 'a' }, wave('b')] }), 'only the last wave may leave out'],
  [rollout({ waves: [wave('rest')] }), 'only such a wave may be named rest'],
])('the CRD refuses %j, and so does lint', async ([spec, cause]: any, { s }) => {
  const object = JSON.parse(
    JSON.stringify({
      apiVersion: API,
      kind: 'ClusterResourceSet',
      metadata: { name: 'a' },
      spec: { resources: [source], ...spec },
    }),
  );
  expect(validateObject({ object, file: 'file', lineOf: () => 1 })).toHaveLength(1);
  await expect(s.set({ strategy: undefined, ...spec })).rejects.toThrow(cause);
});

test.for([
  ...[
    'ext::sh -c id',
    'file:///etc',
    '/etc',
    '../repo',
    '-u@host:path',
    'ssh://-oProxyCommand=id/x',
    'git@host:-x',
    'https://u:p@example.com/x',
  ].map((url) => ({ url })),
  { url: 'https://example.com/x', ref: '--upload-pack=id' },
])('the CRD refuses a catalog at %j', async (git, { s }) => {
  await expect(
    s.apply({ apiVersion: API, kind: 'AddonCatalog', metadata: { name: s.id }, spec: { git } }),
  ).rejects.toThrow('should match');
});

test('a binding cannot be pointed at another cluster or set', async ({ s }) => {
  await s.writeBinding('mine');
  await expect(s.writeBinding('mine', { clusterName: 'other' })).rejects.toThrow('cannot be changed');
  await expect(s.writeBinding('mine', { setName: 'other' })).rejects.toThrow('cannot be changed');
  await expect(s.writeBinding('mine', { setNamespace: 'other' })).rejects.toThrow('cannot be changed');
});

test('kubectl lists both kinds by short name and category, and explains their fields', async ({ s }) => {
  await s.installed([configMap('addon')]);
  await s.untilSet('Ready');
  const kubectl = async (...args) => (await s.management.kubectl(['-n', s.namespace, ...args])).stdout;
  expect(await kubectl('get', 'addonset', s.name('set'))).toMatch(
    /CLUSTERS +UPDATED +FAILED +READY +REASON.*\n\S+ +1 +1 +0 +True +Ready/,
  );
  expect(await kubectl('get', 'ab')).toMatch(new RegExp(`${s.name('a')} +${s.name('set')} +True +Applied`));
  expect(await kubectl('get', 'outfitter', '-o', 'name')).toMatch(/addonbinding[^]*clusterresourceset/);
  expect(await kubectl('explain', 'addonset.spec.strategy', `--api-version=${API}`)).toContain('Default: ApplyOnce');
});
