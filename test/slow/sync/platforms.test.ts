// What admission or a platform adds to a set's objects is no drift, and what replaces the set's own fields is.
import { expect } from 'vitest';
import { test } from '../../support/fixtures.js';
import { startMutatingWebhook } from '../../support/mutating-webhook.js';
import { daemonSet } from '../../support/scenario.js';

const KIND = 'ValidatingWebhookConfiguration';
const OWN_TERM = { key: 'example.com/skip', operator: 'NotIn', values: ['true'] };
const AKS_TERM = { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] };

const webhookConfiguration = (name, namespaceSelector) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: KIND,
  metadata: { name },
  webhooks: [
    {
      name: 'webhook.example.com',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { service: { namespace: 'default', name: 'none' } },
      namespaceSelector,
    },
  ],
});

const terms = async (s) => (await s.a.get(KIND, s.id)).webhooks[0].namespaceSelector.matchExpressions;

async function setTerms(s, fieldManager, matchExpressions) {
  const body = await s.a.get(KIND, s.id);
  body.webhooks[0].namespaceSelector = { matchExpressions };
  await s.a.client.request('PUT', await s.a.path(KIND, s.id), { body, query: { fieldManager } });
}

test.for([
  ['has terms', [OWN_TERM]],
  ['is empty', undefined],
])("a term that AKS adds stays where a webhook's selector %s, also over a restart", async ([, own]: any, { s }) => {
  await s.installed([webhookConfiguration(s.id, { matchExpressions: own })]);
  const extended = [...(own ?? []), AKS_TERM];
  await setTerms(s, 'admissionsenforcer', extended);
  await s.idle();
  await s.restart();
  await s.idle();
  await s.until('NoDrift', { type: 'Drifted' });
  expect(await terms(s)).toEqual(extended);
  expect(s.a.writes(`validatingwebhookconfigurations/${s.id}`)).toHaveLength(1);
});

test.for([
  ['anyone else adds', 'k9s', [OWN_TERM, AKS_TERM]],
  ["AKS puts in place of the set's", 'admissionsenforcer', [AKS_TERM]],
])('a term that %s is drift', async ([, manager, changed]: any, { s }) => {
  await s.installed([webhookConfiguration(s.id, { matchExpressions: [OWN_TERM] })]);
  await setTerms(s, manager, changed);
  await s.event('DriftRepaired', `was changed by ${manager} (/webhooks/0/namespaceSelector`);
  expect(await terms(s)).toEqual([OWN_TERM]);
});

test("what a mutating webhook does to other fields is no drift, and an edit of the set's own still is", async ({
  s,
}) => {
  let count = 0;
  await startMutatingWebhook(s, ({ operation, object }) => {
    const stamp = { op: 'add', path: '/spec/template/metadata/annotations', value: { stamp: `${count++}` } };
    if (operation !== 'CREATE' || object.metadata.name === 'probe') return [stamp];
    return [
      stamp,
      { op: 'add', path: '/spec/template/spec/containers/0', value: { name: 'sidecar', image: 'example.com/sidecar' } },
      { op: 'add', path: '/spec/template/spec/tolerations/-', value: { key: 'platform', operator: 'Exists' } },
    ];
  });
  const agent: any = daemonSet('agent');
  agent.spec.template.metadata.annotations = {};
  agent.spec.template.spec.tolerations = [{ key: 'own', operator: 'Exists' }];
  await s.installed([agent]);
  await s.idle();
  await s.a.patch('DaemonSet', 'agent', s.id, { spec: { minReadySeconds: 5 } });
  await s.idle();
  expect(s.a.requests(`${s.id}/daemonsets/agent`).filter(({ uri }) => uri.includes('dryRun'))).not.toEqual([]);
  expect(s.a.writes(`${s.id}/daemonsets/agent`)).toHaveLength(1);

  await s.a.kubectl(['-n', s.id, 'set', 'image', 'daemonset/agent', 'agent=example.com/other:2']);
  await s.event('DriftRepaired', 'was changed by kubectl-set (/spec/template/spec/containers/0/image)');
});

test.for([
  ['an argument', { containers: [{ name: 'agent', image: 'example.com/agent:1', args: ['--safe', '--open'] }] }],
  ['a key of its nodeSelector', { nodeSelector: { disabled: 'true' } }],
])('%s that any manager adds to a DaemonSet is drift', async ([, spec], { s }) => {
  const agent: any = daemonSet('agent');
  agent.spec.template.spec.nodeSelector = { 'kubernetes.io/os': 'linux' };
  agent.spec.template.spec.containers[0].args = ['--safe'];
  await s.installed([agent]);
  await s.a.patch('DaemonSet', 'agent', s.id, { spec: { template: { spec } } });
  await s.event('DriftRepaired', 'was changed by tester');
  expect((await s.live('DaemonSet', 'agent')).spec.template.spec).toMatchObject({ containers: [{ args: ['--safe'] }] });
  expect((await s.live('DaemonSet', 'agent')).spec.template.spec.nodeSelector).toEqual({ 'kubernetes.io/os': 'linux' });
});

const service = (port) => ({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'agent' }, spec: { ports: [port] } });

function detailedAgent() {
  const agent: any = daemonSet('agent');
  agent.spec.template.spec.volumes = [{ name: 'data', configMap: { name: 'settings' } }];
  Object.assign(agent.spec.template.spec.containers[0], {
    ports: [{ name: 'http', containerPort: 80 }],
    env: [{ name: 'MODE', value: 'safe' }],
    livenessProbe: { httpGet: { port: 80 } },
  });
  return agent;
}

const POD = '/spec/template/spec';
const CONTAINER = `${POD}/containers/0`;

test.for([
  ["a Service's port", service({ port: 80 }), '/spec/ports/0/port', 81],
  ["a Service's named port", service({ name: 'http', port: 80 }), '/spec/ports/0/port', 81],
  ["a container's named port", detailedAgent(), `${CONTAINER}/ports/0/containerPort`, 81],
  ["a probe's type", detailedAgent(), `${CONTAINER}/livenessProbe`, { exec: { command: ['true'] } }],
  [
    "a variable's source",
    detailedAgent(),
    `${CONTAINER}/env/0`,
    { name: 'MODE', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
  ],
  ["a volume's source", detailedAgent(), `${POD}/volumes/0`, { name: 'data', emptyDir: {} }],
])(
  'an edit that replaces %s is undone, and what others have added stays',
  async ([, object, path, value]: any, { s }) => {
    const edit = (...patch) =>
      s.a.kubectl(['-n', s.id, 'patch', object.kind, 'agent', '--type=json', `--patch=${JSON.stringify(patch)}`]);
    const spec = async () => (await s.live(object.kind, 'agent')).spec;
    await s.installed([object]);
    const sidecar = {
      name: 'sidecar',
      image: 'sidecar',
      ports: [{ containerPort: 9 }],
      env: [{ name: 'A', value: 'b' }],
    };
    const additions = {
      Service: [{ op: 'add', path: '/spec/publishNotReadyAddresses', value: true }],
      DaemonSet: [
        { op: 'add', path: `${POD}/containers/-`, value: sidecar },
        { op: 'add', path: `${CONTAINER}/env/-`, value: { name: 'THEIRS', value: 'stays' } },
      ],
    };
    await edit(...additions[object.kind]);
    const before = await spec();
    expect(await edit({ op: 'replace', path, value })).toMatchObject({ code: 0 });
    await s.event('DriftRepaired');
    expect(await spec()).toEqual(before);
    await s.until('Applied');
  },
);
