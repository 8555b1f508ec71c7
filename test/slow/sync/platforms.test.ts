// What admission or a platform adds to a set's objects is no drift.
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
  ['a person adds', 'kubectl-edit', [OWN_TERM, AKS_TERM]],
  ["a controller puts in place of the set's", 'admissionsenforcer', [AKS_TERM]],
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
