// An object whose admission depends on another in the same update.
import { expect, onTestFinished } from 'vitest';
import { startWebhook, untilDenied } from '../../support/admission.js';
import { addonWrites } from '../../support/backups.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { configMap, daemonSet, manifests } from '../../support/scenario.js';

const APPLIED = { type: 'Applied' };
const RBAC = 'rbac.authorization.k8s.io';
const roleBinding = (name) => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'RoleBinding',
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'view' },
});
const role = (...verbs) => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'Role',
  metadata: { name: 'agent' },
  rules: [{ apiGroups: [''], resources: ['pods'], verbs }],
});
const account = (name) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } });
const image = async (s) => (await s.live('DaemonSet', 'agent')).spec.template.spec.containers[0].image;
const running = (version) => [configMap('settings', { version }), daemonSet('agent', `agent:${version}`)];

async function start(s, content) {
  await Promise.all([s.source(content), s.cluster(), s.set()]);
  await s.until('Applied', APPLIED);
  const before = addonWrites(s).length;
  return () => addonWrites(s).slice(before);
}

test('an update brings the RoleBinding that a webhook demands, and diff does not call that a failure', async ({
  s,
}) => {
  const written = await start(s, running('1'));
  const deny = async () => !(await s.live('RoleBinding', 'reader')) && 'it needs a right';
  await s.a.apply(await startWebhook(s, onTestFinished, 'serviceaccounts', deny));
  await untilDenied(s, expect, account('probe'));
  const update = [...running('2'), account('guarded'), roleBinding('reader')];

  const input = manifests(configMap(s.name('source'), { 'all.yaml': manifests(...update) }));
  const diff = await commandIn(s, ['diff', '-f', '-'], { input, env: { COLUMNS: '400' } });
  expect(diff.stdout).toContain(`it fails unless writing RoleBinding ${s.id}/reader gets it admitted`);

  await s.source(update);
  await s.until('Applied', { ...APPLIED, message: 'Applied 4 objects' });
  expect([written()[0], await image(s)]).toEqual(['patch reader', 'agent:2']);
});

test('a workload that a webhook denies for good keeps its rights and its settings', async ({ s }) => {
  const written = await start(s, [...running('1'), role('get', 'list')]);
  await s.a.apply(await startWebhook(s, onTestFinished, 'daemonsets', () => 'the image is not signed'));
  await untilDenied(s, expect, daemonSet('probe'));
  await s.source([...running('2'), role('get'), roleBinding('reader')]);
  await s.until('ApplyFailed', { message: 'the image is not signed' });
  expect(written()).toEqual(['patch reader']);
});

test("an object that the set's own webhook denies does not keep back that webhook's new version", async ({ s }) => {
  let knowsIt = false;
  const webhook = await startWebhook(s, onTestFinished, 'serviceaccounts', () => !knowsIt && 'an unknown field');
  await start(s, [...running('1'), webhook]);
  await untilDenied(s, expect, account('probe'));
  await s.source([...running('2'), webhook, account('guarded')]);
  await s.until('ApplyFailed', { message: 'an unknown field' });
  expect(await image(s)).toBe('agent:2');
  knowsIt = true;
  await s.until('Applied', { ...APPLIED, message: 'Applied 4 objects' });
});

async function guardImages(s, expression, paramKind?) {
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const resourceRules = [{ apiGroups: ['apps'], apiVersions: ['v1'], resources: ['daemonsets'], operations: ['*'] }];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': s.id } };
  const policy = { paramKind, matchConstraints: { resourceRules, namespaceSelector }, validations: [{ expression }] };
  const paramRef = paramKind && { name: 'allowed', parameterNotFoundAction: 'Deny' };
  const binding = { policyName: s.id, validationActions: ['Deny'], paramRef };
  const kinds = { ValidatingAdmissionPolicy: policy, ValidatingAdmissionPolicyBinding: binding };
  for (const [kind, spec] of Object.entries(kinds)) {
    await s.a.apply({ apiVersion, kind, metadata: { name: s.id }, spec });
    onTestFinished(() => s.a.delete(`${apiVersion} ${kind}`, s.id));
  }
  await untilDenied(s, expect, daemonSet('probe'));
}

const IMAGE = 'object.spec.template.spec.containers[0].image';

test('an update changes the parameter that a policy reads, and then the workload', async ({ s }) => {
  const allowed = (name) => configMap('allowed', { image: name });
  await start(s, [daemonSet('agent', 'agent:1'), allowed('agent:1')]);
  await guardImages(s, `${IMAGE} == params.data.image`, { apiVersion: 'v1', kind: 'ConfigMap' });
  await s.source([daemonSet('agent', 'agent:2'), allowed('agent:2')]);
  await expect.poll(() => image(s)).toBe('agent:2');
});

test("a ConfigMap that is not the policy's parameter is not written for a workload that it denies", async ({ s }) => {
  const allowed = configMap('allowed', { image: 'agent:1' });
  const written = await start(s, [...running('1'), allowed]);
  await guardImages(s, `${IMAGE} == params.data.image`, { apiVersion: 'v1', kind: 'ConfigMap' });
  await s.source([...running('2'), allowed]);
  await s.until('ApplyFailed', { message: 'denied request' });
  expect(written()).toEqual([]);
});

test('nothing is written if a policy that reads only the object denies it', async ({ s }) => {
  const written = await start(s, running('1'));
  await guardImages(s, `${IMAGE} == 'agent:1'`);
  await s.source([...running('2'), roleBinding('reader')]);
  await s.until('ApplyFailed', { message: 'denied request' });
  expect(written()).toEqual([]);
});

test('a node port moves from one Service to another', async ({ s }) => {
  const service = (name, spec, nodePort?) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name },
    spec: { ...spec, ports: [{ port: 80, nodePort }] },
  });
  onTestFinished(() => s.a.deleteAll('Service', s.id));
  await start(s, [service('old', { type: 'NodePort' }, 30017)]);
  await s.source([service('new', { type: 'NodePort' }, 30017), service('old', { type: 'NodePort' }, 30018)]);
  await s.until('Applied', { ...APPLIED, message: 'Applied 2 objects' });
  expect((await s.live('Service', 'new')).spec.ports[0].nodePort).toBe(30017);
});
