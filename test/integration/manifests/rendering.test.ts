import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { base64, configMap, daemonSet, manifests, SOURCE_TYPE } from '../../support/scenario.js';

const VALUES_LABEL = { labels: { 'outfitter.cluster.x-k8s.io/values': 'true' } };
const template = (s) => [s.ref('source', { template: true })];
const pods = (...cidrBlocks) => ({ clusterNetwork: { pods: { cidrBlocks } } });

test('two clusters with different pod CIDRs each get their own, and follow a change', async ({ s }) => {
  await s.source([configMap('net', { cidr: '{{cluster.podCIDR}}' })]);
  await s.cluster('a', { spec: pods('10.1.0.0/16') });
  await s.cluster('b', { spec: pods('10.2.0.0/16') });
  await s.set({ resources: template(s) });
  await expect.poll(() => s.data('net', s.a)).toEqual({ cidr: '10.1.0.0/16' });
  await expect.poll(() => s.data('net', s.b)).toEqual({ cidr: '10.2.0.0/16' });
  await s.patch('Cluster', 'b', { spec: pods('10.3.0.0/16') });
  await expect.poll(() => s.data('net', s.b)).toEqual({ cidr: '10.3.0.0/16' });
  expect(s.a.writes(`${s.id}/configmaps/net`)).toHaveLength(1);
});

test('one template and a Secret per cluster give each its own vCenter credentials', async ({ s }) => {
  const passwords = { a: 'one: "1"\n---\nkind: Injected', b: '0644' };
  await s.source(
    'apiVersion: v1\nkind: Secret\nmetadata: {name: vcenter}\nstringData:\n  password: {{values.cloud.password}}\n',
  );
  for (const name of ['a', 'b']) {
    await s.secret(`${name}-cloud`, { password: passwords[name] }, VALUES_LABEL);
    await s.cluster(name);
  }
  await s.set({
    resources: template(s),
    valuesFrom: [{ kind: 'Secret', name: '{{cluster.name}}-cloud', as: 'cloud' }],
  });
  const stored = async (server) => (await s.live('Secret', 'vcenter', server))?.data;
  await expect.poll(() => stored(s.a)).toEqual({ password: base64(passwords.a) });
  await expect.poll(() => stored(s.b)).toEqual({ password: base64(passwords.b) });
  await s.secret('b-cloud', { password: 'rotated' }, VALUES_LABEL);
  await expect.poll(() => stored(s.b)).toEqual({ password: base64('rotated') });
});

test("values layer as the set's, then valuesFrom in order, then the binding's", async ({ s }) => {
  await s.source({ b: 'first', c: 'first', d: 'first' }, 'first');
  await s.source({ c: 'second', d: 'second' }, 'second');
  await s.writeBinding('mine', { values: { deep: { d: 'binding', gone: null } } });
  await s.installed([configMap('seen', { all: '{{toJson values.deep}}' })], {
    resources: template(s),
    values: { deep: { a: 'set', b: 'set', gone: 'set' } },
    valuesFrom: [
      s.ref('first', { as: 'deep', from: 'Set' }),
      s.ref('second', { as: 'deep' }),
      s.ref('absent', { optional: true }),
    ],
  });
  expect(JSON.parse((await s.data('seen')).all)).toEqual({ a: 'set', b: 'first', c: 'second', d: 'binding' });
  await s.source({ extra: 'came' }, 'absent');
  await s.source([configMap('seen', { all: '{{values.extra}}' })]);
  await expect.poll(() => s.data('seen')).toEqual({ all: 'came' });
});

test('a plain source keeps {{ }} and ${ } as they are', async ({ s }) => {
  const data = { rule: 'value is {{ $labels.x }} in ${TMP}' };
  await s.installed([configMap('alerts', data)]);
  expect(await s.data('alerts')).toEqual(data);
});

test('an object that names no namespace lands in targetNamespace', async ({ s }) => {
  await s.installed([configMap('here'), configMap(s.id, {}, { namespace: 'kube-public' })]);
  expect(await s.live('ConfigMap', 'here')).toBeDefined();
  expect(await s.a.get('ConfigMap', s.id, 'kube-public')).toBeDefined();
  await s.source([configMap(s.id)], 'other');
  await s.set({ targetNamespace: undefined, resources: [s.ref('other')] }, 'other');
  await expect.poll(() => s.a.get('ConfigMap', s.id, 'default')).toBeDefined();
});

test("a RoleList's items are applied, as are a List's and a JSON array's", async ({ s }) => {
  const rbac = 'rbac.authorization.k8s.io/v1';
  const roles = [{ apiVersion: rbac, kind: 'Role', metadata: { name: 'typed' } }, { metadata: { name: 'bare' } }];
  await s.installed({
    'roles.yaml': manifests({ apiVersion: rbac, kind: 'RoleList', items: roles }),
    'list.yaml': manifests({ apiVersion: 'v1', kind: 'List', items: [configMap('listed')] }),
    'array.json': JSON.stringify([configMap('arrayed')], null, '\t'),
  });
  const names = async (kind) => (await s.a.list(kind, s.id)).map(({ metadata }) => metadata.name);
  expect(await names('Role')).toEqual(['bare', 'typed']);
  expect(await names('ConfigMap')).toEqual(['arrayed', 'listed']);
});

test('a Secret source and a UTF-16 file are read', async ({ s }) => {
  const utf16 = Buffer.from(`\ufeff${manifests(configMap('wide', { word: 'grüß' }))}`, 'utf16le').toString('base64');
  await s.apply({ ...configMap(s.name('wide')), binaryData: { 'wide.yaml': utf16 } });
  await s.secret('hidden', { 'all.yaml': manifests(configMap('hidden')) }, { type: SOURCE_TYPE });
  await s.installed([], { resources: [s.ref('wide'), s.ref('hidden', { kind: 'Secret' })] });
  expect(await s.data('wide')).toEqual({ word: 'grüß' });
  expect(await s.live('ConfigMap', 'hidden')).toBeDefined();
});

test("the set's patches reach every cluster, and a binding's only its own", async ({ s }) => {
  const patch = (path, value) => [{ target: { kind: 'DaemonSet' }, operations: [{ op: 'add', path, value }] }];
  await s.writeBinding('mine', { patches: patch('/spec/template/spec/nodeSelector/own', 'a') });
  await s.installed([daemonSet('agent')], { patches: patch('/spec/template/spec/nodeSelector', { all: 'x' }) });
  await s.cluster('b');
  await s.until('Applied', { cluster: 'b' });
  const selector = async (server) => (await s.live('DaemonSet', 'agent', server)).spec.template.spec.nodeSelector;
  expect(await selector(s.a)).toEqual({ all: 'x', own: 'a' });
  expect(await selector(s.b)).toEqual({ all: 'x' });
});

test("a merge's nulls and directives survive the API server, in a set and in a binding", async ({ s }) => {
  const labelled = (name) => {
    const object: any = configMap(name, { a: 'a', b: 'b', c: 'c' });
    return { ...object, metadata: { ...object.metadata, labels: { role: name } } };
  };
  const pasted = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'not-used' }, data: { a: null } };
  await s.writeBinding('mine', { patches: [{ target: { name: 'kept' }, merge: { data: { b: null } } }] });
  await s.installed([labelled('kept'), labelled('dropped')], {
    patches: [
      { target: { kind: 'ConfigMap' }, merge: pasted },
      { target: { labelSelector: 'role in (dropped, other)' }, merge: { $patch: 'delete' } },
    ],
  });
  expect(await s.data('kept')).toEqual({ c: 'c' });
  expect(await s.data('dropped')).toBeUndefined();
});

test('what a set refers to is labelled for clusterctl move, and gets no owner', async ({ s }) => {
  await s.secret('values', { key: 'value' }, VALUES_LABEL);
  await s.installed([configMap('addon')], { valuesFrom: [s.ref('values', { kind: 'Secret' })] });
  for (const [kind, name] of [
    ['ConfigMap', 'source'],
    ['Secret', 'values'],
  ]) {
    await expect
      .poll(async () => (await s.get(kind, name)).metadata.labels)
      .toHaveProperty(['clusterctl.cluster.x-k8s.io/move']);
    expect((await s.get(kind, name)).metadata.ownerReferences).toBeUndefined();
  }
});

test('Secrets that no set refers to are never read', async ({ s }) => {
  await s.secret('bystander', { key: 'value' });
  await s.installed([configMap('addon')]);
  expect(s.management.requests(s.name('bystander'))).toEqual([]);
  expect(s.management.requests(s.name('source')).length).toBeGreaterThan(0);
});
