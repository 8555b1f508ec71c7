// Updates that `kubectl apply` accepts, and that a plain server-side apply refuses or undoes.
import { expect } from 'vitest';
import { standInCrd } from '../../../src/sandbox/seed.js';
import { commandIn } from '../../support/command.js';
import { test } from '../../support/fixtures.js';
import { base64, configMap, daemonSet, deployment, manifests } from '../../support/scenario.js';

const APPLIED = { type: 'Applied' };
const withSpec = (object, spec) => ({ ...object, spec: { ...object.spec, ...spec } });
const withPod = (container, pod = {}) => {
  const object: any = daemonSet('agent');
  const { spec } = object.spec.template;
  Object.assign(spec, pod, { containers: [{ ...spec.containers[0], ...container }] });
  return object;
};
const podOf = async (s) => (await s.live('DaemonSet', 'agent')).spec.template.spec;
const patchAs = async (s, fieldManager, kind, name, patch) =>
  s.a.client.mergePatch(await s.a.path(kind, name, s.id), patch, { query: { fieldManager } });

async function applied(s, objects, spec = {}) {
  const [before] = await s.bindings();
  await Promise.all([s.source(objects), s.cluster(), s.set(spec)]);
  await expect
    .poll(async () => (await s.until('Applied', APPLIED)).status.appliedRevision)
    .not.toBe(before?.status.appliedRevision);
}

const volume = (source) => withPod({}, { volumes: [{ name: 'other' }, { name: 'data', ...source }] });

test.for([
  ['a Deployment to Recreate', deployment('app'), withSpec(deployment('app'), { strategy: { type: 'Recreate' } })],
  ['a volume with no source to a ConfigMap', volume({}), volume({ configMap: { name: 'a' } })],
])("changing %s drops the server's default, as kubectl does", async ([, before, after]: any, { s }) => {
  const [kind, name] = [before.kind, before.metadata.name];
  await applied(s, [before, configMap('beside', { a: '1' })]);
  const next = [after, configMap('beside', { a: '2' })];
  const input = manifests(configMap(s.name('source'), { 'all.yaml': manifests(...next) }));
  const { stdout } = await commandIn(s, ['diff', '-f', '-'], { input });
  expect(stdout).toContain("the API server's defaults are dropped");
  expect(stdout).not.toContain('image');
  await applied(s, next);
  for (const object of [before, after]) await s.b.kubectl(['apply', '-n', s.id, '-f', '-'], manifests(object));
  expect((await s.live(kind, name)).spec).toEqual((await s.live(kind, name, s.b)).spec);
});

test('a StatefulSet can be changed to OnDelete, which even kubectl refuses', async ({ s }) => {
  const statefulSet = { ...daemonSet('app'), kind: 'StatefulSet' };
  await applied(s, [statefulSet]);
  await applied(s, [withSpec(statefulSet, { updateStrategy: { type: 'OnDelete' } })]);
  expect((await s.live('StatefulSet', 'app')).spec.updateStrategy).toEqual({ type: 'OnDelete' });
});

test('what kubectl made loses a variable and changes its probe, with takeOverFrom', async ({ s }) => {
  const env = [{ name: 'KEPT', value: 'a' }];
  const old = withPod({ env: [...env, { name: 'DROPPED', value: 'b' }], livenessProbe: { httpGet: { port: 80 } } });
  await s.a.kubectl(['apply', '-n', s.id, '-f', '-'], manifests(old));
  await applied(s, [withPod({ env, livenessProbe: { tcpSocket: { port: 80 } } })], { takeOverFrom: ['kubectl'] });
  const [container] = (await podOf(s)).containers;
  expect([container.env, container.livenessProbe.httpGet, container.livenessProbe.tcpSocket]).toEqual([
    env,
    undefined,
    { port: 80 },
  ]);
});

test('of two list items with one key, the last counts', async ({ s }) => {
  const env = [
    { name: 'A', value: 'first' },
    { name: 'B', value: 'b' },
    { name: 'A', value: 'last' },
  ];
  const ports = [
    { containerPort: 80, name: 'web' },
    { containerPort: 80, protocol: 'TCP' },
  ];
  const hostAliases = ['a', 'b'].map((name) => ({ ip: '10.0.0.1', hostnames: [name] }));
  await applied(s, [withPod({ env, ports }, { hostAliases, imagePullSecrets: [{ name: 'pull' }, { name: 'pull' }] })]);
  expect(await podOf(s)).toMatchObject({
    containers: [{ env: env.slice(1), ports: [{ name: 'web' }] }],
    hostAliases: [{ hostnames: ['a', 'b'] }],
    imagePullSecrets: [{ name: 'pull' }],
  });
});

test("a CA that is injected in place of a CRD's placeholder stays", async ({ s }) => {
  const clientConfig = { caBundle: 'Cg==', service: { namespace: s.id, name: 'webhook' } };
  const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  const crd = (release) => withSpec(standInCrd(`${s.id}.example.com`, 'Thing', ['v1'], { release }), { conversion });
  const [name, caBundle] = [`things.${s.id}.example.com`, base64(s.a.info.access.ca)];
  await applied(s, [crd('one')]);
  await patchAs(s, 'cainjector', 'CustomResourceDefinition', name, {
    spec: { conversion: { webhook: { clientConfig: { caBundle } } } },
  });
  await applied(s, [crd('two')]);
  const live = await s.a.get('CustomResourceDefinition', name);
  expect([live.metadata.labels.release, live.spec.conversion.webhook.clientConfig.caBundle]).toEqual(['two', caBundle]);
});

test.for([
  ['pilot-discovery', 'Fail', base64('key')],
  ['kubectl-edit', 'Ignore', ''],
])(
  'a webhook that %s closes is left at %s, and so is an empty key that it fills',
  async ([manager, policy, key], { s }) => {
    const kind = 'ValidatingWebhookConfiguration';
    const webhook = {
      name: 'check.example.com',
      failurePolicy: 'Ignore',
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
      clientConfig: { service: { namespace: s.id, name: 'webhook' } },
    };
    const objects = (release) => [
      {
        apiVersion: 'admissionregistration.k8s.io/v1',
        kind,
        metadata: { name: s.id, labels: { release } },
        webhooks: [webhook],
      },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'tls', labels: { release } }, data: { 'tls.key': '' } },
    ];
    await applied(s, objects('one'));
    await patchAs(s, manager, kind, s.id, { webhooks: [{ ...webhook, failurePolicy: 'Fail' }] });
    await patchAs(s, manager, 'Secret', 'tls', { data: { 'tls.key': base64('key') } });
    await s.barrier();
    await applied(s, objects('two'));
    await s.until('NoDrift', { type: 'Drifted' });
    const live = [
      (await s.a.get(kind, s.id)).webhooks[0].failurePolicy,
      (await s.live('Secret', 'tls')).data['tls.key'],
    ];
    expect(live).toEqual([policy, key]);
    expect((await s.events()).some(({ reason }) => reason === 'DriftRepaired')).toBe(policy === 'Ignore');
  },
);

test('a claim that waits for its first Pod is healthy until one is scheduled', async ({ s }) => {
  const storageClass = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: s.id },
    provisioner: 'example.com/disks',
    volumeBindingMode: 'WaitForFirstConsumer',
  };
  const spec = { storageClassName: s.id, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await s.installed([
    storageClass,
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'data' }, spec },
  ]);
  await s.a.patch('PersistentVolumeClaim', 'data', s.id, {
    metadata: { annotations: { 'volume.kubernetes.io/selected-node': 'one' } },
  });
  expect((await s.until('Progressing')).message).toContain('it is not bound');
});

test('a first install is Progressing while an API server does not take the objects of its new CRD', async ({
  s,
  proxies,
}) => {
  const group = `${s.id}.example.com`;
  let refusals = 0;
  // A stand-in for a second API server, which has not seen the CRD yet.
  const proxy = await proxies.http(s.a);
  proxy.intercept = ({ method, url }, response) =>
    method === 'PATCH' && url.startsWith(`/apis/${group}/`) && ++refusals && response.writeHead(404).end();
  await s.source([
    standInCrd(group, 'Thing', ['v1']),
    { apiVersion: `${group}/v1`, kind: 'Thing', metadata: { name: 'thing' } },
  ]);
  await Promise.all([s.cluster('a', { access: proxy.access }), s.set()]);
  await s.until('Progressing', { message: 'Thing' });
  await expect.poll(() => refusals).toBeGreaterThan(2);
  proxy.intercept = undefined;
  await s.until('Applied');
  expect((await s.events()).filter(({ type }) => type === 'Warning')).toEqual([]);
});

test('a first install is Progressing while its operator may yet create a CRD, and fails at healthTimeout', async ({
  s,
}) => {
  await s.source([
    deployment('operator'),
    { apiVersion: `${s.id}.example.com/v1`, kind: 'Thing', metadata: { name: 'thing' } },
  ]);
  await Promise.all([s.cluster(), s.set()]);
  await s.until('Progressing', { message: 'does not serve Thing' });
  await s.set({ healthTimeout: '1s' });
  await s.until('ApplyFailed', { message: 'does not serve Thing' });
});
