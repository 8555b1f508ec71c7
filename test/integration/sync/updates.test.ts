import { expect } from 'vitest';
import { freePort } from '../../../src/sandbox/child.js';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { test } from '../../support/fixtures.js';
import { annotated, configMap, daemonSet, job, namespace } from '../../support/scenario.js';

const APPLIED = { type: 'Applied' };
const RECREATE = annotated('recreate', 'enabled');
const frozen = (version, metadata = {}) => ({ ...configMap('frozen', { version }, metadata), immutable: true });

test('one refused object keeps the whole update from being written', async ({ s }) => {
  await s.installed([configMap('settings', { version: '1' }), daemonSet('cni')]);
  await s.source([configMap('settings', { version: '2' }), configMap('new'), daemonSet('cni', '')]);
  await s.until('ApplyFailed', { message: `DaemonSet ${s.id}/cni` });
  expect([await s.data('settings'), await s.uid('new')]).toEqual([{ version: '1' }, undefined]);
  await s.source([configMap('settings', { version: '2' }), daemonSet('cni', 'agent:2')]);
  await s.until('Applied');
  expect(await s.data('settings')).toEqual({ version: '2' });
});

test('an update may bring a Namespace, a kind, a CRD field and a class along with what needs them', async ({ s }) => {
  const group = `${s.id}.example.com`;
  const crd = (...fields) => {
    const definition: any = standInCrd(group, 'Thing', ['v1']);
    const properties = Object.fromEntries(fields.map((field) => [field, { type: 'string' }]));
    definition.spec.versions[0].schema.openAPIV3Schema = { type: 'object', properties };
    return definition;
  };
  const thing = (fields) => ({ apiVersion: `${group}/v1`, kind: 'Thing', metadata: { name: 'thing' }, ...fields });
  await s.installed([crd('old'), thing({ old: '1' })]);
  const inside = { namespace: s.name('space') };
  const spec = { ...daemonSet('').spec.template.spec, priorityClassName: s.id, serviceAccountName: 'runner' };
  await s.source([
    { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'pod', ...inside }, spec },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'runner', ...inside } },
    { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: s.id }, value: 1 },
    namespace(s.name('space')),
    thing({ old: '1', new: '2' }),
    crd('old', 'new'),
    { apiVersion: `${group}/v1`, kind: 'Other', metadata: { name: 'other' } },
    standInCrd(group, 'Other', ['v1']),
  ]);
  await s.until('Applied', { ...APPLIED, message: 'Applied 8 objects' });
  expect(await s.live(`${group}/v1 Thing`, 'thing')).toMatchObject({ new: '2' });
});

test('an object refused in a new Namespace still holds back all but that Namespace', async ({ s }) => {
  await s.installed([configMap('settings', { version: '1' })]);
  const bad = daemonSet('cni', '', { namespace: s.name('space') });
  await s.source([configMap('settings', { version: '2' }), namespace(s.name('space')), bad]);
  await s.until('ApplyFailed', { message: 'image: Required value' });
  expect(await s.data('settings')).toEqual({ version: '1' });
});

test('an unreachable webhook holds only the objects that it guards', async ({ s }) => {
  await s.installed([configMap('guarded', { version: '1' }), daemonSet('webhook', 'server:1')]);
  const webhook = {
    name: 'guard.example.com',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { url: `https://127.0.0.1:${await freePort()}/` },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': s.id } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['*'] }],
  };
  const kind = 'ValidatingWebhookConfiguration';
  await s.a.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name: s.id },
    webhooks: [webhook],
  });
  await expect.poll(() => s.a.apply(configMap('probe'), s.id).catch(String)).toMatch('failed calling webhook');
  await s.source([configMap('guarded', { version: '2' }), daemonSet('webhook', 'server:2')]);
  await s.until('ApplyFailed', { message: 'guard.example.com' });
  expect((await s.live('DaemonSet', 'webhook')).spec.template.spec.containers[0].image).toBe('server:2');
  await s.a.delete(kind, s.id);
  await expect.poll(() => s.data('guarded')).toEqual({ version: '2' });
});

const selecting = (app, metadata) => ({ ...daemonSet(app), metadata: { name: 'frozen', ...metadata } });
const binding = (name, metadata) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind: 'RoleBinding',
  metadata: { name: 'frozen', ...metadata },
  roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name },
});

test.for([
  ['ConfigMap', 'data', frozen],
  ['DaemonSet', 'spec.selector', selecting],
  ['Job', 'spec.template', (image, metadata) => job('frozen', {}, image, metadata)],
  ['RoleBinding', 'roleRef', binding],
])('an immutable field of a %s names the way out, which works', async ([kind, field, make]: any, { s }) => {
  await Promise.all([s.source([make('one', {}), configMap('other', { version: '1' })]), s.cluster(), s.set()]);
  await s.until('Applied', APPLIED);
  const uid = await s.uid('frozen', kind);
  await s.source([make('two', {}), configMap('other', { version: '2' })]);
  await s.until('ApplyFailed', {
    message: `${field} is immutable. To have it deleted and made anew, annotate it outfitter.cluster.x-k8s.io/recreate: enabled`,
  });
  expect([await s.uid('frozen', kind), await s.data('other')]).toEqual([uid, { version: '1' }]);
  await s.source([make('two', RECREATE), configMap('other', { version: '2' })]);
  await s.until('Applied', APPLIED);
  expect(s.deleted()).toEqual(['frozen']);
  expect((await s.inventory()).objects[0].uid).toBe(await s.uid('frozen', kind));
  await s.event('Recreating', `${kind} ${s.id}/frozen`);
});

test.for([
  ['it is also invalid', [{ ...frozen('2', RECREATE), data: { 'bad key': '' } }], 'a valid config key'],
  ['another object is refused', [frozen('2', RECREATE), daemonSet('cni', '')], 'image: Required value'],
  [
    'it may not be pruned',
    [frozen('2', { annotations: { ...RECREATE.annotations, ...annotated('prune', 'disabled').annotations } })],
    'It is not recreated',
  ],
])('an object is not recreated when %s', async ([, update, message]: any, { s }) => {
  await s.installed([frozen('1', update[0].metadata)]);
  await s.source(update);
  await s.until('ApplyFailed', { message });
  expect([s.deleted(), await s.data('frozen')]).toEqual([[], { version: '1' }]);
});
